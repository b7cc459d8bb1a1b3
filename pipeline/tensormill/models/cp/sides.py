"""Side matrices Y_k, each fitted as A D_k' where A is one of CP's factors (coupled factorisation, CMTF).

    minimise  CP's objective + sum_k w_k |Y_k - A_n(k) D_k'|^2 / |Y_k|^2

A mode's equations gain w Y D and w D'D from each of its side matrices. Whenever its factor changes, their D
are solved for again, so no rescaling of the factor can raise the objective.

A row of A that Y lacks gets nothing from it, and neither does a cell of Y that is unobserved. Then each row
has a Gram matrix of its own, as in completion. A sweep reads Y twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels import row_grams
from tensormill.models.cp.completion import CompletionRequirements, RowEquations, triangles_of
from tensormill.models.cp.row_solvers import RowSolver
from tensormill.models.cp.state import CpAnswer, CpState, SideFit
from tensormill.models.shared.least_squares import Equations, constant, squared_error
from tensormill.store.models import SideFactor
from tensormill.store.tensors import TensorData

_PASSES = 8
_LEAST_SHARE = 0.25


class SideMatrix(NamedTuple):
    matrix: TensorData
    """The matrix, on the rows of the tensor's `mode`."""
    mode: int
    weight: float
    """The weight of its squared relative error, beside the tensor's."""
    known: np.ndarray
    """Which of those rows it had."""
    counts: dict[str, int]
    """How many rows were matched, missing and dropped."""

    @property
    def has_gaps(self) -> bool:
        return self.matrix.absent != "zero" or not self.known.all()

    def requirements(self, of_tensor: Requirements) -> Requirements:
        kind = Requirements if self.matrix.absent == "zero" else CompletionRequirements
        return kind(of_tensor.width, of_tensor.dtype)


SideMatrices = Sequence[SideMatrix]


@dataclass(frozen=True)
class Side:
    """A side matrix that is laid out."""

    y: Blocks
    mode: int
    weight: float
    known: Panels | None
    """A column of ones and zeros, if rows are missing."""
    is_complete: bool
    """Whether an absent cell of a known row is zero."""

    def added_to(self, equations: Equations, columns: Panels, norm: float) -> Equations:
        """Return the equations of A, for a tensor of that `norm`, with this matrix's term in them."""
        weight, axis = self.weight * (norm / self.y.norm) ** 2, equations.product.axis
        product = self.y.mttkrp([None, columns], 0).map(np.multiply, weight)
        if not self.is_complete:
            triangles = triangles_of(self.y, [None, columns], 0).recut(axis).map(np.multiply, weight)
        else:
            gram = small(np.multiply, columns.gram(), weight)
            if self.known is None:
                return equations.plus(product, gram)
            width = row_grams.triangle_width(columns.width)
            triangles = self.known.recut(axis).map(np.multiply, small(_triangle, gram), width=width)
        if isinstance(equations, RowEquations):
            triangles = triangles.map(np.add, equations.triangles)
        return RowEquations(equations.product.map(np.add, product), equations.gram, triangles)

    def fit(self, rows: Panels, old: SideFit | None = None, *, nonnegative: bool = False) -> SideFit:
        """Return the best D for A; or if `nonnegative`, `old` moved towards it."""
        product = self.y.mttkrp([rows, None], 1)
        if self.is_complete:
            known = rows if self.known is None else rows.map(np.multiply, self.known)
            equations = Equations(product, known.gram())
        else:
            triangles = triangles_of(self.y, [rows, None], 1)
            equations = RowEquations(product, np.zeros((rows.width,) * 2), triangles)
        if nonnegative:
            start = old.factor if old else constant(product.axis, np.zeros(rows.width))
            new = equations.descended(start, _PASSES)
        else:
            new = equations.exact()
        dots, overlaps = product.column_dots(new), equations.overlaps(new, new.gram())
        return SideFit(new, self.y.scale, small(squared_error, self.y.norm, dots, overlaps))


def _triangle(gram: np.ndarray) -> np.ndarray:
    return np.asarray(gram[np.tril_indices(len(gram))])


def with_room_for(sides: SideMatrices, requirements: Requirements) -> Requirements:
    """Return a tensor's requirements, with a Gram matrix for each row if a side matrix has gaps."""
    if isinstance(requirements, CompletionRequirements) or not any(side.has_gaps for side in sides):
        return requirements
    return CompletionRequirements(**vars(replace(requirements, effort=None)))


def lay_out_sides(x: Blocks, sides: SideMatrices, wanted: Requirements, work: Workspace) -> list[Side]:
    """Lay out each in the memory left by `x` and those before it, and tell `x` their columns' axes."""
    executor, laid_out = work.executor, []
    resources, scratch, taken = executor.resources, executor.scratch, x.plan.memory_plan.memory
    for number, side in enumerate(sides):
        room = max(resources.usable - taken, _LEAST_SHARE * resources.usable)
        executor.resources = replace(resources, memory=resources.limit_for(room))
        side_work = replace(work, scratch=work.scratch / f"side-{number}")
        y = lay_out(side.matrix, side.requirements(wanted), side_work)
        scratch, taken = scratch or executor.scratch, taken + y.plan.memory_plan.memory
        known = None if side.known.all() else x.axes[side.mode].from_array(side.known[:, None])
        laid_out.append(Side(y, side.mode, side.weight, known, side.matrix.absent == "zero"))
    executor.resources, executor.scratch = resources, scratch
    executor.compute([part for side in laid_out if side.known for part in side.known.parts], "known-rows")
    x.side_axes = tuple(side.y.axes[1] for side in laid_out)
    return laid_out


@dataclass(frozen=True)
class Coupled:
    """Another row-solver, with the mode's side matrices added to the equations of a tensor of this `norm`."""

    solver: RowSolver
    mode: int
    sides: Sequence[Side]
    norm: float

    def solve(self, equations: Equations, state: CpState) -> Panels:
        for side, fit in zip(self.sides, state.sides, strict=True):
            if fit and side.mode == self.mode and side.weight:
                equations = side.added_to(equations, fit.factor, self.norm)
        return self.solver.solve(equations, state)


@dataclass(frozen=True)
class SideErrors:
    sides: Sequence[Side]
    nonnegative: bool

    def refreshed(self, state: CpState, mode: int) -> CpState:
        fits = [
            side.fit(state.factors[mode], old, nonnegative=self.nonnegative) if side.mode == mode else old
            for side, old in zip_longest(self.sides, state.sides)
        ]
        return replace(state, sides=fits)

    def added_to(self, fit: Node, state: CpState) -> Node:
        errors = [side.error for side in state.sides if side]
        return small(_with_errors, fit, [side.weight for side in self.sides], *errors)


def _with_errors(fit: dict[str, float], weights: Sequence[float], *errors: float) -> dict[str, float]:
    by_side = {f"side_{number}_error": error**0.5 for number, error in enumerate(errors, 1)}
    return fit | by_side | {"objective": fit["objective"] + float(np.dot(weights, errors))}


def side_factors(
    sides: SideMatrices, answer: CpAnswer, units: Sequence[Panels], order: np.ndarray, work: Workspace
) -> tuple[SideFactor, ...]:
    """Deliver each D, such that Y as given is near `unit @ D'`. `units` have the components in `order`."""
    found = []
    for at, (side, fit) in enumerate(zip(sides, filter(None, answer.sides), strict=True)):
        lengths = gather(answer.factors[side.mode].inner(units[side.mode]), work.executor)
        factor = fit.factor.scaled(lengths[:, np.argsort(order)].diagonal() / fit.scale, order)
        found.append(SideFactor(side.matrix.modes[1], *work.deliver({f"side_factor_{at}": factor})))
    return tuple(found)

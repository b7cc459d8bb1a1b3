"""A side matrix Y, fitted as A D' where A is a factor of the tensor's model and D is its own.

A row of A that Y lacks gets nothing from it, and neither does a cell of Y that is unobserved. Then each row
has a Gram matrix of its own, as in completion. A sweep reads Y twice.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels import row_grams
from tensormill.models.cp.completion import CompletionRequirements, RowEquations, triangles_of
from tensormill.models.cp.state import SideFit
from tensormill.models.shared.least_squares import Equations, constant, squared_error
from tensormill.spec.options.fit import FitOptions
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

    @property
    def has_gaps(self) -> bool:
        return self.matrix.absent != "zero" or not self.known.all()

    def requirements(self, options: FitOptions) -> Requirements:
        kind = Requirements if self.matrix.absent == "zero" else CompletionRequirements
        return kind(options.rank, options.dtype)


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
            triangles = (
                triangles_of(self.y, [None, columns], 0, columns.width).recut(axis).map(np.multiply, weight)
            )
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
            triangles = triangles_of(self.y, [rows, None], 1, rows.width)
            equations = RowEquations(product, np.zeros((rows.width,) * 2), triangles)
        if nonnegative:
            new = equations.descended(
                old.factor if old else constant(product.axis, np.zeros(rows.width)), _PASSES
            )
        else:
            new = equations.exact()
        overlaps = equations.overlaps(new, new.gram())
        return SideFit(
            new, self.y.scale, small(squared_error, self.y.norm, product.column_dots(new), overlaps)
        )


def _triangle(gram: np.ndarray) -> np.ndarray:
    return np.asarray(gram[np.tril_indices(len(gram))])


def with_room_for(sides: Sequence[SideMatrix], requirements: Requirements) -> Requirements:
    """Return a tensor's requirements, with a Gram matrix for each row if a side matrix has gaps."""
    if isinstance(requirements, CompletionRequirements) or not any(side.has_gaps for side in sides):
        return requirements
    return CompletionRequirements(**vars(requirements))


def lay_out_sides(x: Blocks, sides: Sequence[SideMatrix], options: FitOptions, work: Workspace) -> list[Side]:
    """Lay out each in the memory left by `x` and those before it, and tell `x` their columns' axes."""
    executor, laid_out = work.executor, []
    resources, scratch, taken = executor.resources, executor.scratch, x.plan.memory_plan.memory
    for number, side in enumerate(sides):
        room = max(resources.usable - taken, _LEAST_SHARE * resources.usable)
        executor.resources = replace(resources, memory=resources.limit_for(room))
        y = lay_out(
            side.matrix, side.requirements(options), replace(work, scratch=work.scratch / f"side-{number}")
        )
        scratch, taken = scratch or executor.scratch, taken + y.plan.memory_plan.memory
        known = None if side.known.all() else x.axes[side.mode].from_array(side.known[:, None])
        laid_out.append(Side(y, side.mode, side.weight, known, side.matrix.absent == "zero"))
    executor.resources, executor.scratch = resources, scratch
    executor.compute([part for side in laid_out if side.known for part in side.known.parts], "known-rows")
    x.side_axes = tuple(side.y.axes[1] for side in laid_out)
    return laid_out

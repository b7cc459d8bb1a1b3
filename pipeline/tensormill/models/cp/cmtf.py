"""Coupled matrix-tensor factorisation: what side matrices that share CP's factors add to its sweep.

    minimise  CP's objective + sum_k w_k |Y_k - A_n(k) D_k'|^2 / |Y_k|^2

A mode's equations gain w Y D and w D'D from each of its side matrices. Whenever its factor changes, their D
are solved for again, so no rescaling of the factor can raise the objective.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.cp.row_solvers import RowSolver
from tensormill.models.cp.sides import Side, SideMatrix
from tensormill.models.cp.state import CpAnswer, CpState
from tensormill.models.shared.least_squares import Equations
from tensormill.store.models import SideFactor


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
    sides: Sequence[SideMatrix], answer: CpAnswer, units: Sequence[Panels], order: np.ndarray, work: Workspace
) -> tuple[SideFactor, ...]:
    """Deliver each D, such that Y as given is near `unit @ D'`. `units` have the components in `order`."""
    found = []
    for at, (side, fit) in enumerate(zip(sides, filter(None, answer.sides), strict=True)):
        lengths = gather(answer.factors[side.mode].inner(units[side.mode]), work.executor)
        factor = fit.factor.scaled(lengths[:, np.argsort(order)].diagonal() / fit.scale, order)
        found.append(SideFactor(side.matrix.modes[1], *work.deliver({f"side_factor_{at}": factor})))
    return tuple(found)

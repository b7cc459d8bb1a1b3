"""Coupled matrix-tensor factorisation: the ALS loop of CP, with side matrices that share its factors.

    minimise  CP's objective + sum_k w_k |Y_k - A_n(k) D_k'|^2 / |Y_k|^2

A mode's equations gain w Y D and w D'D from each of its side matrices. Whenever its factor changes, their D
are solved for again, so no rescaling of the factor can raise the objective.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import DictState
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.cp.als import Als
from tensormill.models.cp.sides import Side, SideMatrix
from tensormill.models.shared.kruskal import heaviest_first
from tensormill.models.shared.least_squares import Equations
from tensormill.store.models import SideFactor


@dataclass
class CoupledAls(Als):
    results: tuple[str, ...] = ("factors", "grams", "sides")
    sides: Sequence[Side] = field(default_factory=list)

    def start(self, number: int) -> DictState:
        state = super().start(number)
        if number or not self.init or self.init.factors[0].shape[1] < self.options.rank:
            return state
        # Unit columns have lost the model's weights. Without them, the first solves would undo its balance.
        last = self.free_modes[-1]
        state = self.rescaled(state, last, self.loss.equations(self.x, state, last))
        return self.with_factor(state, last, state["factors"][last])

    @property
    def needs_damping(self) -> bool:
        """Side matrices would take over the components that damping has made light."""
        return super().needs_damping and not any(side.weight for side in self.sides)

    def step(self, state: DictState, sweep: int) -> DictState:
        for mode in self.constraints.fixed:  # A non-negative D has not yet reached its optimum.
            state = self._with_sides(state, mode)
        return super().step(state, sweep)

    def update(self, state: DictState, mode: int, equations: Equations, sweep: int) -> DictState:
        for side, (columns, _) in zip(self.sides, state["sides"], strict=True):
            if side.mode == mode and side.weight:
                equations = side.added_to(equations, columns, self.x.norm)
        return super().update(state, mode, equations, sweep)

    def with_factor(self, state: DictState, mode: int, factor: Panels) -> DictState:
        return self._with_sides(super().with_factor(state, mode, factor), mode)

    def measure(self, state: DictState, mode: int, equations: Equations) -> Node:
        weights, errors = [side.weight for side in self.sides], [error for _, error in state["sides"]]
        return small(_with_errors, super().measure(state, mode, equations), weights, *errors)

    def _with_sides(self, state: DictState, mode: int) -> DictState:
        rows, nonnegative = state["factors"][mode], self.options.nonnegative is True
        pairs = zip(self.sides, state.get("sides") or [(None, None)] * len(self.sides), strict=True)
        return state | {
            "sides": [
                side.columns(rows, old[0], nonnegative=nonnegative) if side.mode == mode else old
                for side, old in pairs
            ]
        }


def _with_errors(fit: dict[str, float], weights: Sequence[float], *errors: float) -> dict[str, float]:
    each = {f"side_{number}_error": error**0.5 for number, error in enumerate(errors, 1)}
    return fit | each | {"objective": fit["objective"] + float(np.dot(weights, errors))}


def side_factors(
    sides: Sequence[SideMatrix],
    scales: Sequence[float],
    results: DictState,
    grams: Sequence[np.ndarray],
    units: Sequence[Panels],
    work: Workspace,
) -> tuple[SideFactor, ...]:
    """Each D, such that Y is near `unit @ D'` in its own units. `units` are the canonical factors."""
    order, found = heaviest_first(np.sqrt([gram.diagonal() for gram in grams]).prod(axis=0)), []
    for at, (side, scale) in enumerate(zip(sides, scales, strict=True)):
        lengths = gather(results["factors"][side.mode].inner(units[side.mode]), work.executor)
        factor = results["sides"][at][0].scaled(lengths[:, np.argsort(order)].diagonal() / scale, order)
        found.append(SideFactor(side.matrix.modes[1], *work.deliver({f"side_factor_{at}": factor})))
    return tuple(found)

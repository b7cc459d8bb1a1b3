"""The accelerated solver of CP: the start of `overfactoring`, then successive over-relaxation.

A factor moves omega times the way to its solution. The objective is quadratic in that factor, so any omega
under 2 lowers it, and no trial or further pass is needed. Young's rule gives the best omega from the rate at
which the steps shrink.
"""

from dataclasses import dataclass, replace

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import small
from tensormill.models.cp.overfactoring import has_room, search, search_width
from tensormill.models.cp.plain import PlainCp
from tensormill.models.cp.row_solvers import RowSolver
from tensormill.models.cp.state import CpState
from tensormill.models.shared.least_squares import Equations

_UNTRIED, _LONGEST = 1.6, 1.95
_GRADE = 0.05
"""Omegas are multiples of this, so that rounding, which differs between plans, leaves them alike."""
_LEAST_FALL = 1e-9
"""The ratio of smaller falls in the objective says more about rounding than about the fit."""


@dataclass(frozen=True)
class OverRelaxed:
    mode: int

    def solve(self, equations: Equations, state: CpState) -> Panels:
        if state.is_start or state.relaxation is None:
            return equations.exact()
        return equations.relaxed(state.factors[self.mode], omega=state.relaxation[0])


class SearchedCp(PlainCp):
    """Plain sweeps from the searched start. The error is over all cells, and modes may be non-negative."""

    def start(self, number: int) -> CpState:
        shape, rank = [axis.length for axis in self.x.axes], self.options.rank
        width = search_width(shape, self.nnz, rank)
        if not has_room(shape, width) or (self.init and number == 0):
            return super().start(number)
        with self.x.plan.memory_plan.recycling(self.executor.resources):  # Its arrays suit no sweep.
            factors = search(self.x, rank, width, (self.options.seed, number), self.executor)
        for mode in self.constraints.nonnegative:
            factors[mode] = factors[mode].map(np.abs)
        return replace(self.first_state(factors), is_scaled=not self.constraints.nonnegative)

    def step(self, state: CpState, sweep: int) -> CpState:
        # A look for dead components takes a round trip, so it comes after 1, 2, 4, 8... sweeps.
        if self.constraints.nonnegative and sweep.bit_count() == 1:
            state = self._revived(state)
        return super().step(state, sweep)

    def _revived(self, state: CpState) -> CpState:
        """Return the same model, with each dead component's column of zeros moved to the longest mode.

        Only that mode can revive it, by a row with a positive residual, and a short mode may have none.
        """
        is_zero = np.array([gram.diagonal() == 0 for gram in self.executor.fetch(*state.grams)])
        longest = int(np.argmax([axis.length for axis in self.x.axes]))
        if not (is_moved := is_zero.any(axis=0) & ~is_zero[longest]).any():
            return state
        for mode, factor in enumerate(state.factors):
            columns, level = is_moved & is_zero[mode], factor.axis.length**-0.5
            if mode == longest:
                columns, level = is_moved, 0.0
            state = self.als.with_factor(state, mode, factor.map(_with_level_columns, columns, level))
        return state


def _with_level_columns(panel: np.ndarray, columns: np.ndarray, level: float) -> np.ndarray:
    return np.where(columns, level, panel)


class AcceleratedCp(SearchedCp):
    """For a fit with no constraint, and no side matrix that has a weight."""

    def solver(self, mode: int) -> RowSolver:
        return OverRelaxed(mode)

    def first_state(self, factors: list[Panels]) -> CpState:
        return replace(super().first_state(factors), relaxation=small(first_relaxation))

    def step(self, state: CpState, sweep: int) -> CpState:
        state = super().step(state, sweep)
        relaxation = small(next_relaxation, state.relaxation, state.metrics, sweep, self.noise)
        return replace(state, relaxation=relaxation)

    def finish(self, state: CpState) -> CpState:
        """Give the last mode its exact solution, so that `transform` gives a fitted slice its own row."""
        last = self.modes[-1]
        equations = self.loss.equations(self.x, state, last)
        return self.als.measured(self.als.with_factor(state, last, equations.exact()), last, equations)


def first_relaxation() -> np.ndarray:
    """Return the first sweep's omega. The last objective and squared step are not known yet."""
    return np.array([1.0, np.nan, np.nan])


def next_relaxation(
    relaxation: np.ndarray, metrics: dict[str, float], sweep: int, noise: float
) -> np.ndarray:
    omega, before, last_step = relaxation
    fall, least = before - metrics["objective"], max(_LEAST_FALL, 100 * noise)
    if metrics["objective"] < least:  # An exact model may not be unique, and long steps would wander.
        return first_relaxation()
    if fall < least:
        return np.array([omega, metrics["objective"], np.nan])
    step = fall * omega / (2 - omega)
    if np.isnan(before):
        omega = _UNTRIED
    elif not np.isnan(last_step):
        # Early steps are large, and mostly shrink fast. An omega near 2 would keep them swinging.
        longest = min(_LONGEST, 2 - 4 / (sweep + 12))
        omega = _GRADE * round(min(longest, _best_omega(omega, np.sqrt(step / last_step))) / _GRADE)
    return np.array([omega, metrics["objective"], step])


def _best_omega(omega: float, rate: float) -> float:
    # Steps that shrink as fast as the overshoot allows need none. Distinct components do so exactly, and the
    # margin keeps rounding from deciding that case.
    if rate <= omega - 1 + _GRADE / 2:
        return 1.0
    plain_rate = min(1.0, (rate + omega - 1) ** 2 / (rate * omega**2))
    return float(2 / (1 + np.sqrt(1 - plain_rate)))

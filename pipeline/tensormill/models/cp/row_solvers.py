"""The ways to find one factor from its equations. Each mode that is not fixed gets one, for the whole fit.

`sides.Coupled` and `accelerated.OverRelaxed` are two more. Observed entries need none of their own: their
`RowEquations` are solved through the same methods.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import small
from tensormill.kernels.buffers import allocate
from tensormill.kernels.nonnegative import descend
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.sparsity import L1Penalty, penalised
from tensormill.models.cp.state import CpState
from tensormill.models.shared.algebra import reciprocal, scaled_gram
from tensormill.models.shared.least_squares import Equations

_SCALING_PASSES = 200


class RowSolver(Protocol):
    def solve(self, equations: Equations, state: CpState) -> Panels:
        """Return the mode's new factor. `state` still has the old one."""


class LeastSquares:
    """The exact solution. A ridge is already in the equations."""

    def solve(self, equations: Equations, state: CpState) -> Panels:
        return equations.exact()


@dataclass(frozen=True)
class CoordinateDescent:
    """Non-negative rows, or if `signed` the lasso's, by some passes from the old ones."""

    mode: int
    passes: int
    signed: bool

    def solve(self, equations: Equations, state: CpState) -> Panels:
        return equations.descended(state.factors[self.mode], self.passes, signed=self.signed)


@dataclass(frozen=True)
class Orthogonal:
    """The best orthogonal directions for the old lengths, then the best lengths for those."""

    mode: int

    def solve(self, equations: Equations, state: CpState) -> Panels:
        directions = (equations.product @ small(_lengths, state.grams[self.mode])).polar()
        return directions @ small(_best_lengths, directions.column_dots(equations.product), equations.gram)


@dataclass(frozen=True)
class Penalised:
    """Another solver, under an L1 penalty on this mode or on others."""

    solver: RowSolver
    mode: int
    l1: L1Penalty

    def solve(self, equations: Equations, state: CpState) -> Panels:
        return self.solver.solve(penalised(equations, self.mode, self.l1.prices(state), state.grams), state)


@dataclass(frozen=True)
class Rescaling:
    """Another solver, from old rows that are first `rescaled`: in a start, or `always`."""

    solver: RowSolver
    mode: int
    l1: L1Penalty | None
    always: bool

    def solve(self, equations: Equations, state: CpState) -> Panels:
        if self.always or state.is_start:
            state = rescaled(state, self.mode, equations, self.l1)
        return self.solver.solve(equations, state)


def row_solver(mode: int, rules: Constraints, l1: L1Penalty | None, passes: int, is_first: bool) -> RowSolver:
    """Choose the solver of a mode, which may be the first of a sweep."""
    solver: RowSolver = LeastSquares()
    if mode in rules.nonnegative | rules.sparse:
        solver = CoordinateDescent(mode, passes, signed=mode not in rules.nonnegative)
    elif mode in rules.orthogonal:
        solver = Orthogonal(mode)
    if l1:
        solver = Penalised(solver, mode, l1)
    always = l1 is not None and is_first
    if always or mode in rules.nonnegative | rules.sparse | rules.orthogonal:
        solver = Rescaling(solver, mode, l1, always)
    return solver


def rescaled(state: CpState, mode: int, equations: Equations, l1: L1Penalty | None) -> CpState:
    """Return the state with the best weights for its present directions.

    A solver that only moves from the old rows needs that of a start. Under L1 it is also the step that
    takes a component which is not worth its penalty to exactly zero.
    """
    old, gram = state.factors[mode], state.grams[mode]
    gains = old.column_dots(equations.product)
    if l1:
        gains = small(np.subtract, gains, l1.by_component(state))
    scales = small(_best_scales, gains, equations.overlaps(old, gram))
    return state.with_factor(mode, old @ small(np.diag, scales), small(scaled_gram, gram, scales))


def _best_scales(gains: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """Minimise `s overlaps s' / 2 - s . gains` over s >= 0, from the best s whose entries are equal."""
    common = max(0.0, gains.sum()) / (overlaps.sum() or 1)
    start, scales = np.where(overlaps.diagonal() > 0, common, 1.0), allocate(1, len(gains), np.float64)
    descend(scales, start[None], gains[None], overlaps, _SCALING_PASSES)
    return np.asarray(scales[0, : len(gains)])


def _lengths(gram: np.ndarray) -> np.ndarray:
    return np.diag(np.sqrt(gram.diagonal()))


def _best_lengths(dots: np.ndarray, gram: np.ndarray) -> np.ndarray:
    return np.diag(dots * reciprocal(gram.diagonal()))

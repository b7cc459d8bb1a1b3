"""Bro's line search: before alternate sweeps, try a jump along the way that the factors last moved."""

from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import nodes_of
from tensormill.models.cp.als import Als
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.state import CpState
from tensormill.models.shared.algebra import beyond

_FIRST_SWEEP = 6
_FAILURES_PER_POWER = 4


def extrapolated_sweep(
    als: Als, rules: Constraints, state: CpState, sweep: int, noise: float, executor: Executor
) -> CpState:
    """Sweep from the jump if that lowers the objective. The product that judged it then begins the sweep."""
    if not state.previous:
        is_due = sweep % 2 and sweep + 1 >= _FIRST_SWEEP
        return replace(als.sweep(state), previous=state.factors if is_due else ())
    jump, first = sweep ** (1 / (2 + state.failures // _FAILURES_PER_POWER)), next(iter(als.solvers))
    trial = replace(state, previous=())
    for mode, (new, old) in enumerate(zip(state.factors, state.previous, strict=True)):
        if mode not in rules.fixed | rules.orthogonal:
            move = _up_to_zero if mode in rules.nonnegative | rules.sparse else beyond
            trial = als.with_factor(trial, mode, new.map(move, old, jump - 1))
    trial = als.loss.summarised(trial)
    equations = als.loss.equations(als.x, trial, first)
    both = nodes_of([als.measured(trial, first, equations).metrics, state.metrics])
    tried, current = executor.fetch(*both, keep=nodes_of([trial, vars(equations)]))
    if tried["objective"] < current["objective"] - noise:
        return als.sweep(trial, equations)
    del trial, equations
    return als.sweep(replace(state, previous=(), failures=state.failures + 1))


def _up_to_zero(new: np.ndarray, old: np.ndarray, share: float) -> np.ndarray:
    """Jump so that no entry changes its sign, and no zero is lost."""
    moved = beyond(new, old, share)
    return np.where(np.sign(moved) == np.sign(new), moved, 0)

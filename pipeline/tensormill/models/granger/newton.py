"""The quasi-Newton membership step: limited-memory BFGS over rows that lie on the simplex."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from tensormill.kernels.memberships import onto_simplex

Cost = Callable[[np.ndarray], tuple[float, np.ndarray]]
_REMEMBERED, _MOST_STEPS, _HALVINGS = 8, 100, 20
_ENOUGH = 1e-4
"""The share that a step must reach of the fall that the slope promises (Armijo)."""


def minimise(cost: Cost, shares: np.ndarray, tol: float) -> np.ndarray:
    """Return the shares once a step lowers `cost`, which also gives its gradient, by under a share `tol`."""
    value, gradient = cost(shares)
    pairs: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_REMEMBERED)
    for _ in range(_MOST_STEPS):
        # A share of 0 stays there while its gradient exceeds its row's Lagrange multiplier.
        is_free = (shares > 0) | (gradient < _row_means(gradient, shares > 0))
        if not (slope := _along_rows(gradient, is_free)).any():
            break
        found = _search(cost, shares, value, gradient, _direction(slope, is_free, pairs)) if pairs else None
        if not (found := found or _search(cost, shares, value, gradient, -slope / np.abs(slope).max())):
            break
        step, change, fall = found[0] - shares, found[2] - gradient, value - found[1]
        shares, value, gradient = found
        if fall <= tol * value:
            break
        pairs.append((step, _damped(step, change)))
    return shares


def _row_means(rows: np.ndarray, counted: np.ndarray) -> np.ndarray:
    return np.asarray(np.vecdot(rows, counted) / counted.sum(axis=1))[:, None]


def _along_rows(rows: np.ndarray, is_free: np.ndarray) -> np.ndarray:
    """Return the part that moves only free shares and keeps each row's sum. It has no multipliers."""
    return (rows - _row_means(rows, is_free)) * is_free


def _damped(step: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Return the gradient's change with the positive curvature that BFGS needs: the cost is not convex."""
    change = _along_rows(change, (step != 0) | ~step.any(axis=1, keepdims=True)) * (step != 0)
    length = np.vdot(step, step)
    least = 0.2 * np.sqrt(length * np.vdot(change, change)) + 1e-12 * length
    return change + max(0, least - np.vdot(step, change)) / length * step


def _direction(
    slope: np.ndarray, is_free: np.ndarray, pairs: Sequence[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    direction, weights = -slope, []
    for step, change in reversed(pairs):
        weights.append(np.vdot(step, direction) / np.vdot(step, change))
        direction -= weights[-1] * change
    direction *= np.vdot(*pairs[-1]) / np.vdot(pairs[-1][1], pairs[-1][1])
    for (step, change), weight in zip(pairs, reversed(weights), strict=True):
        direction += (weight - np.vdot(change, direction) / np.vdot(step, change)) * step
    return _along_rows(direction, is_free)


def _search(
    cost: Cost, shares: np.ndarray, value: float, gradient: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, float, np.ndarray] | None:
    for halvings in range(_HALVINGS):
        trial = onto_simplex(shares + direction / 2**halvings)
        if (promised := np.vdot(gradient, trial - shares)) < 0:
            reached, slope = cost(trial)
            if reached < value + _ENOUGH * promised:
                return trial, reached, slope
    return None

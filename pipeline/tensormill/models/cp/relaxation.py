"""How far past each least-squares solution a sweep steps: successive over-relaxation.

A factor moves `length` times the way to its solution. The objective is quadratic in that factor, so any
length under 2 lowers it, and no trial or further pass is needed. Young's rule gives the best length from the
rate at which the steps shrink.
"""

import numpy as np

_UNTRIED, _LONGEST = 1.6, 1.95
_GRADE = 0.05
"""Lengths are multiples of this, so that rounding, which differs between plans, leaves them alike."""
_LEAST_FALL = 1e-9
"""The ratio of smaller falls in the objective says more about rounding than about the fit."""


def first_pace() -> np.ndarray:
    """The next sweep's length, then the last one's objective and squared step, which are not known yet."""
    return np.array([1.0, np.nan, np.nan])


def next_pace(pace: np.ndarray, metrics: dict[str, float], sweep: int, noise: float) -> np.ndarray:
    length, before, last_step = pace
    fall, least = before - metrics["objective"], max(_LEAST_FALL, 100 * noise)
    if metrics["objective"] < least:  # An exact model may not be unique, and long steps would wander.
        return first_pace()
    if fall < least:
        return np.array([length, metrics["objective"], np.nan])
    step = fall * length / (2 - length)
    if np.isnan(before):
        length = _UNTRIED
    elif not np.isnan(last_step):
        # Early steps are large, and mostly shrink fast. A length near 2 would keep them swinging.
        longest = min(_LONGEST, 2 - 4 / (sweep + 12))
        length = _GRADE * round(min(longest, _best_length(length, np.sqrt(step / last_step))) / _GRADE)
    return np.array([length, metrics["objective"], step])


def _best_length(length: float, rate: float) -> float:
    # Steps that shrink as fast as the overshoot allows need none. Distinct components do so exactly, and the
    # margin keeps rounding from deciding that case.
    if rate <= length - 1 + _GRADE / 2:
        return 1.0
    plain_rate = min(1.0, (rate + length - 1) ** 2 / (rate * length**2))
    return float(2 / (1 + np.sqrt(1 - plain_rate)))

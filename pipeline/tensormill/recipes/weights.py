"""Weights applied to a tensor's summed values."""

import numpy as np

from tensormill.kernels.coordinates import Entries, Tally

_LEAST_SQUARABLE = 1e-150


def weigh(values: np.ndarray, weight: str) -> np.ndarray:
    """Return the weighted values. Logarithms keep signs, and `log` leaves sizes below 1 as they are."""
    if weight == "none":
        return values
    if weight == "binary":
        return (values != 0).astype(np.float64)
    size = np.abs(values)
    damped = np.log1p(size) if weight == "log1p" else np.minimum(size, 1) + np.log2(np.maximum(size, 1))
    return np.copysign(damped, values)


def unweigh(values: np.ndarray, weight: str) -> np.ndarray:
    """Return the values that `weigh` was given. Binary ones cannot be undone, and stay as they are."""
    if weight in ("none", "binary"):
        return values
    size = np.abs(values)
    plain = np.expm1(size) if weight == "log1p" else np.where(size > 1, np.exp2(size - 1), size)
    return np.copysign(plain, values)


def slice_squares(entries: Entries, mode: int, scale: float) -> Tally:
    """Return the squared norm of each slice, in units of `scale` so that it cannot overflow."""
    return Tally.of(entries.indices[mode], np.square(entries.values / scale))


def slice_norms(entries: Entries, mode: int) -> Tally:
    """Return the norm of each slice that has a nonzero. It is infinite where float64 cannot hold it."""
    indices, sizes = entries.indices[mode], np.abs(entries.values)
    largest = sizes.max(initial=0) or 1.0
    if sizes.min(initial=largest, where=sizes > 0) >= largest * _LEAST_SQUARABLE:
        found, squares = slice_squares(entries, mode, largest)
    else:
        # In one unit for all, the squares of a slice of small values would vanish.
        found, places = np.unique(indices[sizes > 0], return_inverse=True)
        sizes, largest = sizes[sizes > 0], np.zeros(len(found))
        np.maximum.at(largest, places, sizes)
        squares = np.bincount(places, np.square(sizes / largest[places]))
    with np.errstate(over="ignore"):
        return Tally(found, np.sqrt(squares) * largest)


def divided_by_norms(values: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Return each value over the norm of its slice, unless that is zero."""
    return values / np.where(norms == 0, 1, norms)


def rescale_slices(entries: Entries, mode: int, norms: np.ndarray) -> Entries:
    return Entries(entries.indices, divided_by_norms(entries.values, norms[entries.indices[mode]]))

"""Rank x rank algebra that models share."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from tensormill.store.arrays import AnyArray, chunks_of

_SINGULAR = 1e-13


def hadamard(*matrices: np.ndarray) -> np.ndarray:
    return reduce(np.multiply, matrices)


def ridged(ridge: float, *grams: np.ndarray) -> np.ndarray:
    """Return the elementwise product of `grams`, with its diagonal raised by the share `ridge`."""
    gamma = hadamard(*grams)
    return gamma + ridge * np.diag(gamma.diagonal()) if ridge else gamma


def scaled_gram(gram: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the Gram matrix of the same columns, each times its scale."""
    return np.asarray(gram * np.outer(scales, scales))


def column_norms(grams: Sequence[np.ndarray]) -> np.ndarray:
    """Return the lengths of the columns of the factors with these Gram matrices, as modes x rank."""
    return np.asarray(np.sqrt([gram.diagonal() for gram in grams]))


def reciprocal(values: np.ndarray) -> np.ndarray:
    """Return `1 / values`, and 0 for 0."""
    return np.divide(1.0, values, out=np.zeros(values.shape), where=values != 0)


def x_log_x(values: np.ndarray) -> np.ndarray:
    """Return `values * log(values)`, and 0 for 0."""
    return np.asarray(values * np.log(np.where(values > 0, values, 1)))


def beyond(new: np.ndarray, old: np.ndarray, share: float) -> np.ndarray:
    """Return `new`, with that share of the step from `old` taken again."""
    return new + share * (new - old)


def unfolded(core: np.ndarray, mode: int) -> np.ndarray:
    """Return a Tucker core with one row per component of `mode`."""
    return np.moveaxis(core, mode, 0).reshape(core.shape[mode], -1)


def gram_of(factor: AnyArray) -> np.ndarray:
    """Return the Gram matrix of an array. One that is stored is read a chunk at a time."""
    return np.asarray(sum(np.matmul(chunk.T, chunk, dtype=np.float64) for _, chunk in chunks_of(factor)))


def sums_of(factor: AnyArray) -> np.ndarray:
    """Return the sum of each column's magnitudes."""
    return np.asarray(sum(np.abs(chunk).sum(axis=0, dtype=np.float64) for _, chunk in chunks_of(factor)))


def gram_inverse(gram: np.ndarray) -> np.ndarray:
    """Return the pseudo-inverse of `gram`.

    It is taken at unit diagonal, so that a weak component is not mistaken for a dependent one.
    """
    scales = reciprocal(np.sqrt(gram.diagonal()))
    cosines = scaled_gram(gram, scales)
    np.fill_diagonal(cosines, 1)
    try:
        inverse = np.linalg.inv(cosines)
        if np.abs(inverse).max() * len(gram) * _SINGULAR < 1:
            return scaled_gram(inverse, scales)
    except np.linalg.LinAlgError:
        pass
    return scaled_gram(np.linalg.pinv(cosines, _SINGULAR, hermitian=True), scales)

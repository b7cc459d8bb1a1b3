"""The values a_i' M_k a_i, for every row of a panel and every M_k of a stack, used but never stored.

Such a value is z_i . m_k, where z_i holds the s = rank (rank + 1) / 2 products of two of a_i's entries.
Sums over i and k then cost 2 K s a row if taken directly, and s^2 through a Gram matrix of the z or the m.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel

_CHUNK_ELEMENTS = 1 << 14
_LEAST_CHUNK = 64


@cache
def _pairs(rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair p <= q, and the number of the pair for every p and q."""
    rows, columns = np.triu_indices(rank)
    numbers = np.empty((rank, rank), np.intp)
    numbers[rows, columns] = numbers[columns, rows] = np.arange(len(rows))
    return rows, columns, numbers


def coefficients(matrices: np.ndarray) -> np.ndarray:
    """The m_k."""
    rows, columns, _ = _pairs(matrices.shape[1])
    return np.asarray((matrices[:, rows, columns] + matrices[:, columns, rows]) / (1 + (rows == columns)))


def _chunks(panel: np.ndarray, rank: int, slices: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """The first row of each chunk, with its a_i and its z_i as columns."""
    pairs = rank * (rank + 1) // 2
    step = min(len(panel), max(_LEAST_CHUNK, _CHUNK_ELEMENTS // max(pairs, min(slices, pairs))))
    entries, products, panel = np.empty((rank, step)), np.empty((pairs, step)), frozen(panel)
    for first in range(0, len(panel), step):
        _pair_products(panel, first, entries, products)
        yield first, entries, products


def weighted_grams(panel: np.ndarray, forms: np.ndarray, rank: int) -> np.ndarray:
    """For each k, the sum over i of (a_i' M_k a_i) a_i a_i'. `forms` are the `coefficients`."""
    slices, pairs = forms.shape
    chunks = (products for *_, products in _chunks(panel, rank, slices))
    if 2 * slices < pairs:
        packed = sum((forms @ products) @ products.T for products in chunks)
    else:
        packed = forms @ sum(products @ products.T for products in chunks)
    return np.asarray(packed)[:, _pairs(rank)[2]]


def add_gradients(panel: np.ndarray, forms: np.ndarray, rank: int, out: np.ndarray) -> float:
    """`out[i] += sum((a_i' M_k a_i) (M_k + M_k') a_i)`. Returns the sum of the squared values."""
    slices, pairs = forms.shape
    gram, squares = None if 2 * slices < pairs else forms.T @ forms, 0.0
    for first, entries, products in _chunks(panel, rank, slices):
        weights = forms.T @ (forms @ products) if gram is None else gram @ products
        squares += np.vdot(weights, products)
        _add_derivatives(entries, weights, products, out, first)
    return float(squares)


@kernel
def _pair_products(panel: np.ndarray, first: int, entries: np.ndarray, products: np.ndarray) -> None:
    """Columns past the panel's end are zero."""
    rank, width = entries.shape
    count = min(width, len(panel) - first)
    for p in range(rank):
        for at in range(count):
            entries[p, at] = panel[np.uint64(first + at), p]
        for at in range(count, width):
            entries[p, at] = 0
    pair = 0
    for p in range(rank):
        for q in range(p, rank):
            left, right, own = entries[p], entries[q], products[pair]
            for at in range(width):
                own[at] = left[at] * right[at]
            pair += 1


@kernel
def _add_derivatives(
    entries: np.ndarray, weights: np.ndarray, spare: np.ndarray, out: np.ndarray, first: int
) -> None:
    """The derivative of weights . z by a."""
    rank, width = entries.shape
    for p in range(rank):
        total = spare[p]
        for at in range(width):
            total[at] = 0
        for q in range(rank):
            low, high = min(p, q), max(p, q)
            weight, entry = weights[low * rank - low * (low + 1) // 2 + high], entries[q]
            factor = 2.0 if p == q else 1.0
            for at in range(width):
                total[at] += factor * weight[at] * entry[at]
    for at in range(min(width, len(out) - first)):
        for p in range(rank):
            out[np.uint64(first + at), p] += spare[p, at]

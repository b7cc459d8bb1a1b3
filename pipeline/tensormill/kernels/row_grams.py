"""Least squares over observed entries, in which every row has a Gram matrix of its own.

A row's matrix is kept as its lower triangle, row by row, in one padded row of a wide panel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, frozen, operand, vector_length
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.dense_products import inner_tile
from tensormill.kernels.strips import Runs, Strip
from tensormill.kernels.vectors import broadcast, load, packs_for, store, times

_BATCH = 48
_DEPENDENT = 1e-12
"""A coordinate that the earlier ones explain but for this share is left at zero."""


def triangle_width(rank: int) -> int:
    return rank * (rank + 1) // 2


def add_grams(rank: int, strip: Strip, factors: Sequence[np.ndarray], out: np.ndarray | None) -> np.ndarray:
    """Add `p'p` to `out[i]` for each entry of row i, where p is the product of its rows of `factors`."""
    operands = tuple(operand(factor, factors[0].dtype) for factor in factors)
    width = operands[0].shape[1]
    out = allocate(strip.height, triangle_width(rank), np.float64) if out is None else out
    terms, square = allocate(_BATCH, width, np.float64), allocate(width, width, np.float64)
    _add_grams(strip.runs[:3], operands, rank, out, terms, square, packs_for(vector_length(width)))
    return out


def solve_rows(out: np.ndarray, product: np.ndarray, triangles: np.ndarray, shared: np.ndarray) -> None:
    """Solve `out[i] (triangles[i] + shared) = product[i]` by Cholesky's method."""
    out.fill(0)
    _solve_rows(out, *map(frozen, (product, triangles, shared)))


def descend_rows(
    out: np.ndarray,
    start: np.ndarray,
    product: np.ndarray,
    triangles: np.ndarray,
    shared: np.ndarray,
    passes: int,
    thresholds: np.ndarray | float,
    signed: bool,
) -> None:
    """Do as `nonnegative.descend` does, where row i's Gram matrix is `triangles[i] + shared`."""
    out[:] = start
    penalty = np.full(len(shared), thresholds, np.float64)
    _descend_rows(out, *map(frozen, (product, triangles, shared)), passes, penalty, signed)


def overlaps(rows: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return the sum of `outer(rows[i], rows[i]) * triangles[i]`, as a square."""
    lower = np.zeros((rows.shape[1],) * 2)
    _overlaps(frozen(rows), frozen(triangles), lower)
    return lower + np.tril(lower, -1).T


@kernel
def _add_grams(
    runs: Runs,
    factors: tuple[np.ndarray, ...],
    rank: int,
    out: np.ndarray,
    terms: np.ndarray,
    square: np.ndarray,
    packs: Any,
) -> None:
    starts, rows, indices = runs
    for run in range(len(rows)):
        square.fill(0)
        end: Any = np.int64(starts[run + 1])
        for first in range(np.int64(starts[run]), end, _BATCH):
            count = min(_BATCH, end - first)
            for column in range(0, len(square), len(packs) * PACK):
                for at in range(count):
                    term = broadcast(1, terms, packs)
                    for mode in range(len(factors)):
                        term = times(term, load(factors[mode], indices[first + at, mode], column, packs))
                    store(terms, at, column, term)
            for column in range(0, len(square), len(packs) * PACK):
                inner_tile(terms, terms, square, 0, count, column, column, packs, None)
        for p in range(rank):
            for q in range(p + 1):
                out[rows[run], np.uint64(p * (p + 1) // 2 + q)] += square[p, q]


@subroutine
def _unpack(triangles: np.ndarray, row: int, shared: np.ndarray, gram: np.ndarray) -> None:
    for p in range(len(gram)):
        for q in range(p + 1):
            gram[p, q] = gram[q, p] = triangles[row, np.uint64(p * (p + 1) // 2 + q)] + shared[p, q]


@kernel
def _solve_rows(out: np.ndarray, product: np.ndarray, triangles: np.ndarray, shared: np.ndarray) -> None:
    # Each root on the diagonal is kept as its reciprocal.
    rank = len(shared)
    gram, solution = np.empty((rank, rank)), np.empty(rank)
    for row in range(len(out)):
        _unpack(triangles, row, shared, gram)
        for p in range(rank):
            pivot, wanted = gram[p, p], product[row, p]
            for q in range(p):
                pivot, wanted = pivot - gram[p, q] ** 2, wanted - gram[p, q] * solution[q]
            gram[p, p] = 1 / np.sqrt(pivot) if pivot > _DEPENDENT * gram[p, p] else 0.0
            solution[p] = wanted * gram[p, p]
            for below in range(p + 1, rank):
                rest = gram[below, p]
                for q in range(p):
                    rest -= gram[below, q] * gram[p, q]
                gram[below, p] = rest * gram[p, p]
        for p in range(rank - 1, -1, -1):
            out[row, p] = value = solution[p] * gram[p, p]
            for q in range(p):
                solution[q] -= gram[p, q] * value


@kernel
def _descend_rows(
    out: np.ndarray,
    product: np.ndarray,
    triangles: np.ndarray,
    shared: np.ndarray,
    passes: int,
    thresholds: np.ndarray,
    signed: bool,
) -> None:
    rank = len(shared)
    gram = np.empty((rank, rank))
    for row in range(len(out)):
        _unpack(triangles, row, shared, gram)
        for _ in range(passes):
            for p in range(rank):
                out[row, p], wanted = 0, product[row, p]
                for q in range(rank):
                    wanted -= gram[p, q] * out[row, q]
                excess = (abs(wanted) if signed else wanted) - thresholds[p]
                if excess > 0 and gram[p, p] > 0:
                    out[row, p] = np.copysign(excess, wanted) / gram[p, p]


@kernel
def _overlaps(rows: np.ndarray, triangles: np.ndarray, lower: np.ndarray) -> None:
    for row in range(len(rows)):
        for p in range(len(lower)):
            for q in range(p + 1):
                lower[p, q] += triangles[row, np.uint64(p * (p + 1) // 2 + q)] * rows[row, p] * rows[row, q]

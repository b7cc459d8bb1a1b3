"""Products of tall, narrow panels, summed in float64.

While one side is narrow, OpenBLAS takes 1.5 to 3 times as long. It is used when both are wide.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, frozen, operand, vector_length
from tensormill.kernels.compiling import BLAS_WIDTH, DENSE_TILE, kernel, subroutine
from tensormill.kernels.vectors import add, broadcast, larger, load, minus, packs_for, prefetch, store, times

_CHUNK = 48
"""Rows that pass through every column tile while they are in the first-level cache."""
_AHEAD = 8
"""How many rows ahead a product prefetches the matrix that it adds to."""
_WIDE_CHUNK = 1024
"""Rows that are joined, or widened to float64, for one call of BLAS."""


def column_tiles(width: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the packs of the full column tiles, and of the last tile."""
    tile = min(width, DENSE_TILE) if width % (2 * PACK) == 0 else width
    last = (width - 1) % tile + 1
    # Four rows of one vector are too few sums to keep the multipliers busy, so it joins the tile before it.
    return packs_for(tile), packs_for(last + tile if 4 * last <= tile < width else last)


def _needed_tiles(width: int) -> tuple[tuple[int, ...] | None, tuple[int, ...]]:
    """Like `column_tiles`, with None where the last is the only tile, which is then quicker to compile."""
    full, last = column_tiles(width)
    return full if len(last) * PACK < width else None, last


def multiply(
    panel: np.ndarray, matrix: np.ndarray, out: np.ndarray, base: np.ndarray | None = None, share: float = 1.0
) -> None:
    """Set `out = share * base + panel @ matrix`. All but `matrix` are padded, and `base` may be `out`."""
    if base is None and min(matrix.shape) >= BLAS_WIDTH:
        return multiply_joined([panel[:, : len(matrix)]], matrix, out)
    start = None if base is None else (operand(base), float(share))
    _multiply(operand(panel), operand(matrix, np.float64), out, start, *_needed_tiles(out.shape[1]))
    return None


def multiply_joined(panels: Sequence[np.ndarray], matrix: np.ndarray, out: np.ndarray) -> None:
    """Set `out = hstack(panels) @ matrix`, where only `out` is padded."""
    matrix = operand(matrix, np.float64)
    for rows in _wide_chunks(len(out)):
        chunks = [panel[rows] for panel in panels]
        np.matmul(chunks[0] if len(chunks) == 1 else np.hstack(chunks), matrix, out=out[rows])


def _wide_chunks(height: int) -> Iterator[slice]:
    return (slice(first, first + _WIDE_CHUNK) for first in range(0, height, _WIDE_CHUNK))


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return `left.T @ right`, padded. Half the work is saved when both are one array."""
    symmetric = left is right
    left = operand(left)
    right = left if symmetric else operand(right)
    out = allocate(left.shape[1], right.shape[1], np.float64)
    if min(out.shape) < BLAS_WIDTH:
        _inner(left, right, out, symmetric, *_needed_tiles(out.shape[1]))
        return out
    for rows in [slice(None)] if left.dtype == right.dtype == np.float64 else _wide_chunks(len(left)):
        chunk = left[rows].astype(np.float64, copy=False)
        out += chunk.T @ (chunk if symmetric else right[rows])
    return out


def column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the diagonal of `left.T @ right`, padded."""
    out = allocate(1, left.shape[1], np.float64)
    _column_dots(operand(left), operand(right), out, packs_for(vector_length(out.shape[1])))
    return out[0]


def column_sums(panel: np.ndarray) -> np.ndarray:
    """Return each column's sum of magnitudes, padded."""
    out = allocate(1, panel.shape[1], np.float64)
    _column_sums(operand(panel), out, packs_for(vector_length(out.shape[1])))
    return out[0]


def column_extremes(panel: np.ndarray) -> np.ndarray:
    """Return the greatest magnitude of each column's positive entries, above that of its negative ones."""
    out = np.zeros((2, panel.shape[1]), panel.dtype)
    _column_extremes(panel, *out)
    return out


def scale_columns(panel: np.ndarray, order: np.ndarray, scales: np.ndarray, out: np.ndarray) -> None:
    """Set `out = panel[:, order] * scales`, padded. It may be `panel`."""
    row = np.zeros(out.shape[1])
    _scale_columns(frozen(panel), frozen(order.astype(np.uint32)), frozen(scales), row, out)


@kernel
def _column_extremes(panel: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> None:
    for row in range(len(panel)):
        for column in range(len(positive)):
            positive[column] = max(positive[column], panel[row, column])
            negative[column] = max(negative[column], -panel[row, column])


@kernel
def _scale_columns(
    panel: np.ndarray, order: np.ndarray, scales: np.ndarray, scaled: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(panel)):
        for column in range(len(order)):
            scaled[column] = panel[row, order[column]] * scales[column]
        for column in range(len(scaled)):
            out[row, column] = scaled[column]


@subroutine
def multiply_tile(
    panel: np.ndarray,
    matrix: np.ndarray,
    out: np.ndarray,
    base: tuple[np.ndarray, float] | None,
    first: int,
    end: int,
    column: int,
    packs: Any,
) -> None:
    for row in range(first, end, 4):
        # Past the end the last row is computed again, which saves a loop for the remainder.
        a, b = np.uint64(row), np.uint64(min(row + 1, end - 1))
        c, d = np.uint64(min(row + 2, end - 1)), np.uint64(min(row + 3, end - 1))
        if base is not None:  # The processor does not foresee these reads, which come in bursts.
            for later in range(row + _AHEAD, row + _AHEAD + 4):
                prefetch(base[0], later, column, packs)
        sum_a = sum_b = sum_c = sum_d = broadcast(0, matrix, packs)
        for at in range(len(matrix)):
            weights = load(matrix, at, column, packs)
            sum_a = add(sum_a, times(broadcast(panel[a, at], matrix, packs), weights))
            sum_b = add(sum_b, times(broadcast(panel[b, at], matrix, packs), weights))
            sum_c = add(sum_c, times(broadcast(panel[c, at], matrix, packs), weights))
            sum_d = add(sum_d, times(broadcast(panel[d, at], matrix, packs), weights))
        if base is not None:
            old, share = base[0], broadcast(base[1], matrix, packs)
            sum_a = add(sum_a, times(share, load(old, a, column, packs)))
            sum_b = add(sum_b, times(share, load(old, b, column, packs)))
            sum_c = add(sum_c, times(share, load(old, c, column, packs)))
            sum_d = add(sum_d, times(share, load(old, d, column, packs)))
        store(out, a, column, sum_a)
        store(out, b, column, sum_b)
        store(out, c, column, sum_c)
        store(out, d, column, sum_d)


@kernel
def _multiply(
    panel: np.ndarray, matrix: np.ndarray, out: np.ndarray, base: Any, full: Any, last: Any
) -> None:
    last_column = out.shape[1] - len(last) * PACK
    for first in range(0, len(panel), _CHUNK):
        end = min(first + _CHUNK, len(panel))
        if full is not None:
            for column in range(0, last_column, len(full) * PACK):
                multiply_tile(panel, matrix, out, base, first, end, column, full)
        multiply_tile(panel, matrix, out, base, first, end, last_column, last)


@subroutine
def inner_tile(
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    first: int,
    end: int,
    column: int,
    top: int,
    packs: Any,
    coming: int | None,
) -> None:
    """Add to a tile of `out`. The `coming` rows of `right` are fetched meanwhile, a few at each step."""
    ahead = end
    for row in range(top, len(out), 4):
        if coming is not None:
            for _ in range(min(4 * coming // (len(out) - top) + 1, end + coming - ahead)):
                prefetch(right, ahead, column, packs)
                ahead += 1
        a, b, c, d = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
        sum_a, sum_b = load(out, a, column, packs), load(out, b, column, packs)
        sum_c, sum_d = load(out, c, column, packs), load(out, d, column, packs)
        for at in range(np.uint64(first), np.uint64(end)):
            terms = load(right, at, column, packs)
            sum_a = add(sum_a, times(broadcast(left[at, a], out, packs), terms))
            sum_b = add(sum_b, times(broadcast(left[at, b], out, packs), terms))
            sum_c = add(sum_c, times(broadcast(left[at, c], out, packs), terms))
            sum_d = add(sum_d, times(broadcast(left[at, d], out, packs), terms))
        store(out, a, column, sum_a)
        store(out, b, column, sum_b)
        store(out, c, column, sum_c)
        store(out, d, column, sum_d)


@kernel
def _inner(
    left: np.ndarray, right: np.ndarray, out: np.ndarray, symmetric: bool, full: Any, last: Any
) -> None:
    last_column = out.shape[1] - len(last) * PACK
    for first in range(0, len(left), _CHUNK):
        end = min(first + _CHUNK, len(left))
        if full is not None:
            for column in range(0, last_column, len(full) * PACK):
                inner_tile(left, right, out, first, end, column, column * symmetric, full, end - first)
        inner_tile(left, right, out, first, end, last_column, last_column * symmetric, last, end - first)
    if symmetric:
        for row in range(len(out)):
            for column in range(row):
                out[column, row] = out[row, column]


@kernel
def _column_dots(left: np.ndarray, right: np.ndarray, out: np.ndarray, packs: Any) -> None:
    for first in range(0, len(left), _CHUNK):
        for column in range(0, out.shape[1], len(packs) * PACK):
            total = broadcast(0, out, packs)
            for row in range(first, min(first + _CHUNK, len(left))):
                widened = times(broadcast(1, out, packs), load(left, row, column, packs))
                total = add(total, times(widened, load(right, row, column, packs)))
            store(out, 0, column, add(total, load(out, 0, column, packs)))


@kernel
def _column_sums(panel: np.ndarray, out: np.ndarray, packs: Any) -> None:
    for first in range(0, len(panel), _CHUNK):
        for column in range(0, out.shape[1], len(packs) * PACK):
            total = zero = broadcast(0, out, packs)
            for row in range(first, min(first + _CHUNK, len(panel))):
                negated = minus(zero, load(panel, row, column, packs))
                total = add(total, larger(negated, load(panel, row, column, packs)))
            store(out, 0, column, add(total, load(out, 0, column, packs)))

"""Products of tall, narrow panels, summed in float64.

At these shapes OpenBLAS takes 1.5 to 3 times as long, and it cannot sum float32 rows in float64.
"""

from typing import Any

import numpy as np

from tensormill.kernels.buffers import LANES, allocate, operand, vector_length
from tensormill.kernels.compiling import DENSE_TILE, kernel
from tensormill.kernels.vectors import add, broadcast, lanes_for, load, store, times

_CHUNK = 48
"""Rows that pass through every column tile while they are in the first-level cache."""


def _tiles(width: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Lanes of the full column tiles, and of the last tile."""
    tile = min(width, DENSE_TILE) if width % (2 * LANES) == 0 else width
    return lanes_for(tile), lanes_for((width - 1) % tile + 1)


def multiply(panel: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`out = panel @ matrix`, where `panel` and `out` are padded and `matrix` need not be."""
    _multiply(operand(panel), operand(matrix, np.float64), out, *_tiles(out.shape[1]))


def inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left.T @ right`, padded. Half the work is saved when both are one array."""
    symmetric = left is right
    left = operand(left)
    right = left if symmetric else operand(right)
    out = allocate(left.shape[1], right.shape[1], np.float64)
    _inner(left, right, out, symmetric, *_tiles(out.shape[1]))
    return out


def column_dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The diagonal of `left.T @ right`, padded."""
    out = allocate(1, left.shape[1], np.float64)
    _column_dots(operand(left), operand(right), out, lanes_for(vector_length(out.shape[1])))
    return out[0]


@kernel
def _multiply_tile(
    panel: np.ndarray, matrix: np.ndarray, out: np.ndarray, first: int, end: int, column: int, lanes: Any
) -> None:
    for row in range(first, end, 4):
        # Past the end the last row is computed again, which saves a loop for the remainder.
        a, b = np.uint64(row), np.uint64(min(row + 1, end - 1))
        c, d = np.uint64(min(row + 2, end - 1)), np.uint64(min(row + 3, end - 1))
        sum_a = sum_b = sum_c = sum_d = broadcast(0, matrix, lanes)
        for at in range(len(matrix)):
            weights = load(matrix, at, column, lanes)
            sum_a = add(sum_a, times(broadcast(panel[a, at], matrix, lanes), weights))
            sum_b = add(sum_b, times(broadcast(panel[b, at], matrix, lanes), weights))
            sum_c = add(sum_c, times(broadcast(panel[c, at], matrix, lanes), weights))
            sum_d = add(sum_d, times(broadcast(panel[d, at], matrix, lanes), weights))
        store(out, a, column, sum_a)
        store(out, b, column, sum_b)
        store(out, c, column, sum_c)
        store(out, d, column, sum_d)


@kernel
def _multiply(panel: np.ndarray, matrix: np.ndarray, out: np.ndarray, full: Any, last: Any) -> None:
    last_column = out.shape[1] - len(last) * LANES
    for first in range(0, len(panel), _CHUNK):
        end = min(first + _CHUNK, len(panel))
        for column in range(0, last_column, len(full) * LANES):
            _multiply_tile(panel, matrix, out, first, end, column, full)
        _multiply_tile(panel, matrix, out, first, end, last_column, last)


@kernel
def _inner_tile(
    left: np.ndarray,
    right: np.ndarray,
    out: np.ndarray,
    first: int,
    end: int,
    column: int,
    top: int,
    lanes: Any,
) -> None:
    for row in range(top, len(out), 4):
        a, b, c, d = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
        sum_a, sum_b = load(out, a, column, lanes), load(out, b, column, lanes)
        sum_c, sum_d = load(out, c, column, lanes), load(out, d, column, lanes)
        for at in range(np.uint64(first), np.uint64(end)):
            terms = load(right, at, column, lanes)
            sum_a = add(sum_a, times(broadcast(left[at, a], out, lanes), terms))
            sum_b = add(sum_b, times(broadcast(left[at, b], out, lanes), terms))
            sum_c = add(sum_c, times(broadcast(left[at, c], out, lanes), terms))
            sum_d = add(sum_d, times(broadcast(left[at, d], out, lanes), terms))
        store(out, a, column, sum_a)
        store(out, b, column, sum_b)
        store(out, c, column, sum_c)
        store(out, d, column, sum_d)


@kernel
def _inner(
    left: np.ndarray, right: np.ndarray, out: np.ndarray, symmetric: bool, full: Any, last: Any
) -> None:
    last_column = out.shape[1] - len(last) * LANES
    for first in range(0, len(left), _CHUNK):
        end = min(first + _CHUNK, len(left))
        for column in range(0, last_column, len(full) * LANES):
            _inner_tile(left, right, out, first, end, column, column * symmetric, full)
        _inner_tile(left, right, out, first, end, last_column, last_column * symmetric, last)
    if symmetric:
        for row in range(len(out)):
            for column in range(row):
                out[column, row] = out[row, column]


@kernel
def _column_dots(left: np.ndarray, right: np.ndarray, out: np.ndarray, lanes: Any) -> None:
    for first in range(0, len(left), _CHUNK):
        for column in range(0, out.shape[1], len(lanes) * LANES):
            total = broadcast(0, out, lanes)
            for row in range(first, min(first + _CHUNK, len(left))):
                widened = times(broadcast(1, out, lanes), load(left, row, column, lanes))
                total = add(total, times(widened, load(right, row, column, lanes)))
            store(out, 0, column, add(total, load(out, 0, column, lanes)))

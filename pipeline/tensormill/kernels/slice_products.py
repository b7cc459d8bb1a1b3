"""Products with every slice X_k of a sparse stack: rank work per nonzero, rank^2 per nonempty row of a slice.

A batch of fibres is summed into a buffer that stays in the first-level cache, and goes from there through
a dense kernel.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, operand
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.dense_products import column_tiles, inner_tile, multiply_tile
from tensormill.kernels.slice_strips import SliceStrip
from tensormill.kernels.strips import LOOKAHEAD
from tensormill.kernels.vectors import add, broadcast, load, prefetch, store, times

_BATCH = 32


def mix_slices(strip: SliceStrip, operands: Sequence[np.ndarray], out: np.ndarray | None) -> np.ndarray:
    """Add `sum(X_k @ right @ mixers[k])` to `out`. All are padded, but for the mixers' rows."""
    right, mixers = operands
    out = allocate(strip.height, right.shape[1], np.float64) if out is None else out
    stacked = operand(mixers.reshape(-1, mixers.shape[-1]), np.float64).reshape(*mixers.shape[:2], -1)
    _mix(strip.fibres, operand(right), stacked, out, _buffers(out.shape[1]))
    return out


def compress_slices(strip: SliceStrip, factors: Sequence[np.ndarray], out: np.ndarray) -> np.ndarray:
    """Add `factors[0].T @ X_k @ factors[1]` to `out[k]`, padded."""
    _compress(strip.fibres, *map(operand, factors), out, _buffers(out.shape[1]))
    return out


def _buffers(width: int) -> tuple[Any, ...]:
    return allocate(_BATCH, width, np.float64), allocate(_BATCH, width, np.float64), *column_tiles(width)


@subroutine
def _sum_fibres(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    right: np.ndarray,
    sums: np.ndarray,
    first: int,
    count: int,
    column: int,
    packs: Any,
) -> None:
    entry = np.uint64(starts[first])
    for at in range(count):
        total, end = broadcast(0, sums, packs), np.uint64(starts[np.uint64(first + at + 1)])
        while entry < end:
            prefetch(right, columns[entry + np.uint64(LOOKAHEAD)], column, packs)
            value = broadcast(values[entry], sums, packs)
            total = add(total, times(value, load(right, columns[entry], column, packs)))
            entry += np.uint64(1)
        store(sums, at, column, total)


@subroutine
def _add_rows(
    batch: np.ndarray, rows: np.ndarray, out: np.ndarray, first: int, count: int, column: int, packs: Any
) -> None:
    for at in range(count):
        row = rows[np.uint64(first + at)]
        store(out, row, column, add(load(out, row, column, packs), load(batch, at, column, packs)))


@subroutine
def _take_rows(
    source: np.ndarray, rows: np.ndarray, batch: np.ndarray, first: int, count: int, column: int, packs: Any
) -> None:
    for at in range(count):
        store(batch, at, column, load(source, rows[np.uint64(first + at)], column, packs))


@kernel
def _mix(
    fibres: tuple[np.ndarray, ...], right: np.ndarray, mixers: np.ndarray, out: np.ndarray, buffers: Any
) -> None:
    groups, slices, starts, rows, columns, values = fibres
    sums, mixed, full, last = buffers
    last_column, step = out.shape[1] - len(last) * PACK, len(full) * PACK
    for group in range(len(slices)):
        mixer, end = mixers[slices[group]], np.int64(groups[group + 1])
        for first in range(np.int64(groups[group]), end, _BATCH):
            count = min(_BATCH, end - first)
            for column in range(0, last_column, step):
                _sum_fibres(starts, columns, values, right, sums, first, count, column, full)
            _sum_fibres(starts, columns, values, right, sums, first, count, last_column, last)
            for column in range(0, last_column, step):
                multiply_tile(sums, mixer, mixed, None, np.int64(0), count, column, full)
                _add_rows(mixed, rows, out, first, count, column, full)
            multiply_tile(sums, mixer, mixed, None, np.int64(0), count, last_column, last)
            _add_rows(mixed, rows, out, first, count, last_column, last)


@kernel
def _compress(
    fibres: tuple[np.ndarray, ...], left: np.ndarray, right: np.ndarray, out: np.ndarray, buffers: Any
) -> None:
    groups, slices, starts, rows, columns, values = fibres
    sums, taken, full, last = buffers
    last_column, step, zero = out.shape[1] - len(last) * PACK, len(full) * PACK, np.int64(0)
    for group in range(len(slices)):
        square, end = out[slices[group]], np.int64(groups[group + 1])
        for first in range(np.int64(groups[group]), end, _BATCH):
            count = min(_BATCH, end - first)
            for column in range(0, last_column, step):
                _take_rows(left, rows, taken, first, count, column, full)
                _sum_fibres(starts, columns, values, right, sums, first, count, column, full)
            _take_rows(left, rows, taken, first, count, last_column, last)
            _sum_fibres(starts, columns, values, right, sums, first, count, last_column, last)
            for column in range(0, last_column, step):
                inner_tile(taken, sums, square, zero, count, column, zero, full, None)
            inner_tile(taken, sums, square, zero, count, last_column, zero, last, None)

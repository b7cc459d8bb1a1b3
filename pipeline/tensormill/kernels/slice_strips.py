"""Nonzeros arranged for products with each slice of a stack of matrices."""

from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.buffers import allocate, frozen
from tensormill.kernels.compiling import kernel
from tensormill.kernels.strips import LOOKAHEAD, Runs, Strip

_TILE_BYTES = 1 << 18
_SHORTEST_MEAN_GROUP = 200
_LONG_FIBRE = 24


class SliceStrip(NamedTuple):
    """Fibres `groups[g]:groups[g + 1]` lie in slice `slices[g]` and in one cache-sized tile of rows.

    Fibre f is row `rows[f]` of that slice, and has entries `starts[f]:starts[f + 1]`.
    """

    height: int
    groups: np.ndarray
    slices: np.ndarray
    starts: np.ndarray
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @property
    def fibres(self) -> tuple[np.ndarray, ...]:
        return tuple(map(frozen, self[1:]))


def by_slice(strip: Strip, slices: int, row_bytes: int) -> SliceStrip:
    """Rearrange a strip whose indices are a column and, unless it is of a matrix, a slice."""
    size = len(strip.values)
    most_tiles = max(1, size // (_SHORTEST_MEAN_GROUP * slices))
    shift = (max(1, _TILE_BYTES // row_bytes, -(-strip.height // most_tiles)) - 1).bit_length()
    order, runs = np.argsort(strip.rows, kind="stable"), strip.runs[:3]
    counts = np.zeros(((strip.height >> shift) + 1) * slices, np.int64)
    _deal(order, runs, shift, slices, counts, None)
    occupied = np.flatnonzero(counts)
    ends = np.cumsum(counts)
    rows, sources = np.empty(size, np.uint32), np.empty(size, np.uint32)
    _deal(order, runs, shift, slices, ends - counts, (rows, sources))
    groups, starts = np.zeros(len(occupied) + 1, np.uint32), np.zeros(size + 1, np.uint32)
    count = _into_fibres(ends[occupied], rows, sources, groups, starts)
    columns = np.zeros(size + LOOKAHEAD, strip.indices.dtype)
    columns[:size] = strip.indices[sources, 0]
    return SliceStrip(
        strip.height,
        groups,
        (occupied % slices).astype(np.uint32),
        starts[: count + 1].copy(),
        rows[:count].copy(),
        columns,
        strip.values[sources],
    )


def row_squares(strip: SliceStrip) -> np.ndarray:
    """Return each row's sum of squares, as a padded column."""
    out = allocate(strip.height, 1, np.float64)
    fibres = np.add.reduceat(np.square(strip.values, dtype=np.float64), strip.starts[:-1])
    out[:, 0] = np.bincount(strip.rows, fibres, strip.height)
    return out


@kernel
def _deal(order: np.ndarray, runs: Runs, shift: int, slices: int, cursors: np.ndarray, placed: Any) -> None:
    """Count each group's entries in `cursors`, and write their rows and positions to `placed`, if given."""
    starts, rows, indices = runs
    for run in order:
        for entry in range(starts[run], starts[run + 1]):
            group = (rows[run] >> shift) * slices + (indices[entry, 1] if slices > 1 else 0)
            if placed is not None:
                placed[0][cursors[group]], placed[1][cursors[group]] = rows[run], entry
            cursors[group] += 1


@kernel
def _into_fibres(
    ends: np.ndarray, rows: np.ndarray, sources: np.ndarray, groups: np.ndarray, starts: np.ndarray
) -> int:
    """Order each group's fibres by length, so that their ends are predicted. `rows` becomes one per fibre."""
    first = count = 0
    places = np.empty((2, _LONG_FIBRE + 2), np.int64)
    for group, end in enumerate(ends):
        old_rows, old_sources = rows[first:end].copy(), sources[first:end].copy()
        places[:] = 0
        for is_placing in (False, True):
            begin = 0
            for stop in range(1, end - first + 1):
                if stop < end - first and old_rows[stop] == old_rows[begin]:
                    continue
                kind = min(stop - begin, _LONG_FIBRE) - is_placing
                if is_placing:
                    fibre, entry = count + places[0, kind], first + places[1, kind]
                    rows[fibre], starts[fibre] = old_rows[begin], entry
                    for at in range(stop - begin):
                        sources[entry + at] = old_sources[begin + at]
                places[0, kind] += 1
                places[1, kind] += stop - begin
                begin = stop
            for kind in range(0 if is_placing else _LONG_FIBRE + 1):
                places[0, kind + 1] += places[0, kind]
                places[1, kind + 1] += places[1, kind]
        first, count = end, count + places[0, -1]
        groups[group + 1] = count
    starts[count] = first
    return count

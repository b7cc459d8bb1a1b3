"""Nonzeros arranged for a product along one mode, and the counting sort that arranges them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import SPARSE_TILE, kernel
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.splitting import Selection

LOOKAHEAD = 40
"""The most entries ahead that a product prefetches. `Strip.indices` has this many spare rows."""
RUNS_AHEAD = 6
"""How many runs ahead it prefetches the row that it will add to."""
NEAR_LOOKAHEAD = 16
_LAST_CACHE_BYTES = 1 << 24
_TILE_BYTES = 1 << 18
_SHORTEST_MEAN_RUN = 10
_SMALL_TILE_BYTES, _SMALL_TILE_RUN = 1 << 14, 12
"""A matrix's tiles fit in the first-level cache, if its runs then keep this mean length."""
_LONG_RUN = 64
_CACHED_BYTES = 1 << 22
"""Below this size a factor's rows are near enough that tiling pays only if runs stay four times as long."""

Runs = tuple[np.ndarray, ...]
"""A strip as kernels take it: its starts, rows, indices and values."""
_Source = tuple[np.ndarray, np.ndarray, int, int]
"""A piece's indices, the positions to read (none for all), and the first and end of those."""
_Window = tuple[int, int, int, int, int]


class Strip(NamedTuple):
    """Entries `starts[k]:starts[k + 1]` are a run that adds to row `rows[k]`. A row may have many runs."""

    height: int
    starts: np.ndarray
    rows: np.ndarray
    indices: np.ndarray
    """entries x other modes"""
    values: np.ndarray
    cached: int | None = None
    """The column of `indices`, if any, whose rows come in tiles that stay in the cache."""

    @property
    def runs(self) -> Runs:
        return tuple(map(frozen, (self.starts, self.rows, self.indices, self.values)))


class StripFormat(NamedTuple):
    scale: float
    """Every value is multiplied by this."""
    dtype: str
    row_bytes: int
    """The size of a factor row in the products to come."""
    whole_rows: int | None = None
    """The strips of this mode are not tiled, so that each row is one run."""


def lookahead(factors: Sequence[np.ndarray]) -> int:
    """Return how far ahead to prefetch. Memory answers late, but many wide rows crowd the first cache."""
    is_far = sum(factor.nbytes for factor in factors) > _LAST_CACHE_BYTES
    return LOOKAHEAD if is_far or factors[0].strides[0] * len(factors) <= 256 else NEAR_LOOKAHEAD


def scratch_bytes(order: int) -> int:
    """Return the bytes that a streamed nonzero may take on disk: its strips, with float32 values."""
    return max(40, 4 * order**2 + 4)


def _tiling(shape: Sequence[int], mode: int, height: int, entries: int, row_bytes: int) -> tuple[int, int]:
    """Return the longest other mode, and log2 of how many of its rows can stay in the cache at a time."""
    tiled = max((other for other in range(len(shape)) if other != mode), key=shape.__getitem__)
    shortest = _SHORTEST_MEAN_RUN * (1 if shape[tiled] * row_bytes > _CACHED_BYTES else 4)
    most_tiles = max(1, entries // (shortest * max(height, 1)))
    rows = max(_TILE_BYTES // min(row_bytes, 8 * SPARSE_TILE), -(-shape[tiled] // most_tiles))
    return tiled, (rows - 1).bit_length()


def _small_shift(shape: Sequence[int], tiled: int, height: int, entries: int, row_bytes: int) -> int:
    """Return log2 of a small tile's rows; or 32 where so many tiles are not worth counting."""
    shift = (max(1, _SMALL_TILE_BYTES // min(row_bytes, 8 * SPARSE_TILE)) - 1).bit_length()
    return shift if len(shape) == 2 and (shape[tiled] >> shift) * height <= entries else 32


def _run_lengths(
    sources: Sequence[_Source], shape: Sequence[int], window: _Window, small: int
) -> tuple[np.ndarray, int]:
    """Count entries by tile and row. Return the shift too: `small` if that leaves long runs."""
    *place, height, tiled, shift = window
    counts = np.zeros(((shape[tiled] >> small) + 1, height), np.uint32)
    for source in sources:
        _count(source, (*place, height, tiled, small), counts.reshape(-1))
    if small == shift or counts.sum() >= _SMALL_TILE_RUN * np.count_nonzero(counts):
        return counts.reshape(-1), small
    step = 1 << shift - small
    merged = [counts[first : first + step].sum(0, np.uint32) for first in range(0, len(counts), step)]
    return np.concatenate(merged), shift


def build_strip(
    pieces: Sequence[Entries],
    shape: Sequence[int],
    mode: int,
    rows: range,
    form: StripFormat,
    selection: Selection | None = None,
) -> Strip:
    """Return the `selection`, or all entries, ordered by tile and then by row. They must lie in `rows`.

    The sort is stable, so the entries of a run keep the order, and the locality, that they came with.
    """
    if selection is None:
        assert len(rows) == shape[mode]  # Kernels do not check bounds.
        sizes = [len(piece.values) for piece in pieces]
        selection = Selection(list(map(range, sizes)), sum(sizes))
    unlisted = frozen(np.empty(0, np.uint32))
    sources = [
        (frozen(indices), unlisted, at.start, at.stop)
        if isinstance(at, range)
        else (frozen(indices), frozen(at), 0, len(at))
        for (indices, _), at in zip(pieces, selection.positions, strict=True)
    ]
    height = len(rows)
    tiled, shift = _tiling(shape, mode, shape[mode], selection.among, form.row_bytes)
    entries = sum(end - first for *_, first, end in sources)
    small = min(shift, _small_shift(shape, tiled, height, entries, form.row_bytes))
    shift, small = (32, 32) if mode == form.whole_rows else (shift, small)
    counts, shift = _run_lengths(sources, shape, (mode, rows.start, height, tiled, shift), small)
    window = (mode, rows.start, height, tiled, shift)
    occupied = np.flatnonzero(counts)
    if height * form.row_bytes <= _CACHED_BYTES:
        # While the output stays cached, runs of one length go together, so that their ends are predicted.
        ranks = occupied // max(height, 1) * _LONG_RUN + np.minimum(counts[occupied], _LONG_RUN - 1)
        occupied = occupied[np.argsort(ranks, kind="stable")]
    starts = np.append(np.uint32(0), np.cumsum(counts[occupied], dtype=np.uint32))
    size, cursors = int(starts[-1]), counts
    cursors[occupied] = starts[:-1]
    others = tuple(other for other in range(len(shape)) if other != mode)
    narrow = max(shape[other] for other in others) <= 1 << 16
    indices = np.empty((size + LOOKAHEAD, len(others)), np.uint16 if narrow else np.uint32)
    values = np.empty(size, form.dtype)
    for source, piece in zip(sources, pieces, strict=True):
        _place(source, window, frozen(piece.values), form.scale, others, cursors, indices, values)
    indices[size:] = 0
    is_cached = min(form.row_bytes, 8 * SPARSE_TILE) << shift <= 2 * _TILE_BYTES
    run_rows = (occupied % max(height, 1)).astype(np.uint32)
    return Strip(height, starts, run_rows, indices, values, others.index(tiled) if is_cached else None)


@kernel
def _count(piece: _Source, window: _Window, counts: np.ndarray) -> None:
    (source, listed, begin, end), (mode, first, height, tiled, shift) = piece, window
    rows, tiles = source[mode], source[tiled]
    for at in range(begin, end):
        entry = np.uint64(listed[np.uint64(at)]) if len(listed) else np.uint64(at)
        counts[np.uint64((tiles[entry] >> shift) * height + rows[entry] - first)] += 1


@kernel
def _place(
    piece: _Source,
    window: _Window,
    source_values: np.ndarray,
    scale: float,
    others: tuple[int, ...],
    cursors: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
) -> None:
    (source, listed, begin, end), (mode, first, height, tiled, shift) = piece, window
    rows, tiles = source[mode], source[tiled]
    for at in range(begin, end):
        entry = np.uint64(listed[np.uint64(at)]) if len(listed) else np.uint64(at)
        slot = np.uint64((tiles[entry] >> shift) * height + rows[entry] - first)
        position = cursors[slot]
        cursors[slot] = position + 1
        for column in range(len(others)):
            indices[position, column] = source[np.uint64(others[column]), entry]
        values[position] = source_values[entry] * scale

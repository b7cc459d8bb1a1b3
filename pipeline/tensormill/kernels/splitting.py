"""Dealing entries out to the cells of a grid, and to the threads that share some rows."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.counting import bucket_counts

_TRIAL = 1024
"""So many indices are usually enough to show that they are not in order."""
Positions = range | np.ndarray
"""Some of a piece's entries, in their order."""


class Selection(NamedTuple):
    positions: Sequence[Positions]
    """Those of each piece."""
    among: int
    """How many entries, selected or not, they are spread among."""


def split(entries: Entries, firsts: Sequence[Sequence[int]]) -> list[Entries]:
    """Return the entries of each cell, last mode fastest, with indices counted from the cell's first rows.

    `firsts[mode]` are the rows at which that mode's segments begin.
    """
    grid = [len(rows) for rows in firsts]
    source = Entries(*map(frozen, entries))
    cells = np.zeros(len(source.values), np.uint32)
    for mode, rows in enumerate(firsts):
        if len(rows) > 1:
            _locate(source.indices[mode], np.array(rows, np.uint32), cells)
    pieces, dtype = [], source.values.dtype
    for position, chosen in zip(np.ndindex(*grid), _grouped(cells, math.prod(grid)), strict=True):
        piece = Entries(np.empty((len(grid), len(chosen)), np.uint32), np.empty(len(chosen), dtype))
        corner = np.array([rows[at] for rows, at in zip(firsts, position, strict=True)], np.uint32)
        _take(source, chosen, corner, piece)
        pieces.append(piece)
    return pieces


def _grouped(cells: np.ndarray, count: int) -> list[np.ndarray]:
    """Return the positions at which each of `count` cells occurs."""
    counts = bucket_counts(cells, 0, count)
    ends = np.cumsum(counts)
    order = np.empty(len(cells), np.uint32)
    _group(cells, ends - counts, order)
    return np.split(order, ends[:-1])


def deal(indices: np.ndarray, firsts: Sequence[int]) -> Sequence[Positions]:
    """Return the positions of the indices that lie in each of the segments that begin at `firsts`."""
    if len(firsts) == 1 or not len(indices):
        return [range(len(indices))] * len(firsts)
    if (indices[1:_TRIAL] >= indices[: min(len(indices), _TRIAL) - 1]).all() and (
        indices[1:] >= indices[:-1]
    ).all():
        edges = indices.searchsorted(np.array(firsts, indices.dtype)).tolist()
        return list(map(range, edges, [*edges[1:], len(indices)]))
    segments = np.zeros(len(indices), np.uint32)
    _locate(frozen(indices), np.array(firsts, np.uint32), segments)
    return _grouped(segments, len(firsts))


def share_of(pieces: Sequence[Entries], positions: Sequence[Positions], share: int, shares: int) -> Selection:
    """Return one of `shares` even shares of the entries at `positions`."""
    offsets = np.cumsum([0, *(len(piece.values) for piece in pieces)]).tolist()
    if shares == 1:
        return Selection(positions, offsets[-1])
    before = np.cumsum([0, *map(len, positions)]).tolist()
    first, end = (before[-1] * part // shares for part in (share, share + 1))

    def place(entry: int) -> int:
        at = bisect_right(before, entry) - 1
        return int(offsets[at] + (positions[at][entry - before[at]] if at < len(pieces) else 0))

    own = [
        found[max(0, first - done) : max(0, end - done)]
        for found, done in zip(positions, before, strict=False)
    ]
    return Selection(own, place(end) - place(first))


@kernel
def _locate(indices: np.ndarray, firsts: np.ndarray, cells: np.ndarray) -> None:
    for entry in range(len(indices)):
        segment, span = 0, len(firsts)
        while span > 1:
            half = span // 2
            segment += half * (firsts[segment + half] <= indices[entry])
            span -= half
        cells[entry] = cells[entry] * len(firsts) + segment


@kernel
def _group(cells: np.ndarray, cursors: np.ndarray, order: np.ndarray) -> None:
    for entry in range(len(cells)):
        order[np.uint64(cursors[cells[entry]])] = entry
        cursors[cells[entry]] += 1


@kernel
def _take(entries: Entries, chosen: np.ndarray, corner: np.ndarray, taken: Entries) -> None:
    (source, source_values), (indices, values) = entries, taken
    for mode in range(len(source)):
        rows, first, out = source[mode], corner[mode], indices[mode]
        for at in range(len(chosen)):
            out[at] = rows[chosen[at]] - first
    for at in range(len(chosen)):
        values[at] = source_values[chosen[at]]

"""Dealing entries out to the cells of a grid, and to the threads that share some rows."""

import math
from collections.abc import Sequence

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.counting import bucket_counts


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
    counts = bucket_counts(cells, 0, math.prod(grid))
    ends = np.cumsum(counts)
    order = np.empty(len(cells), np.uint32)
    _group(cells, ends - counts, order)
    pieces, dtype = [], source.values.dtype
    for position, chosen in zip(np.ndindex(*grid), np.split(order, ends[:-1]), strict=True):
        piece = Entries(np.empty((len(grid), len(chosen)), np.uint32), np.empty(len(chosen), dtype))
        corner = np.array([rows[at] for rows, at in zip(firsts, position, strict=True)], np.uint32)
        _take(source, chosen, corner, piece)
        pieces.append(piece)
    return pieces


def share_of(pieces: Sequence[Entries], mode: int, rows: range, share: int, shares: int) -> range:
    """Return the positions, counted through all pieces, that hold an even share of the entries in `rows`."""

    def inside(piece: Entries) -> np.ndarray:
        return np.asarray((piece.indices[mode] >= rows.start) & (piece.indices[mode] < rows.stop))

    before = np.cumsum([0, *(np.count_nonzero(inside(piece)) for piece in pieces)])
    offsets = np.cumsum([0, *(len(piece.values) for piece in pieces)])

    def position(entry: int) -> int:
        if entry == before[-1]:
            return int(offsets[-1])
        at = int(before.searchsorted(entry, "right")) - 1
        return int(offsets[at] + np.flatnonzero(inside(pieces[at]))[entry - before[at]])

    return range(*(position(before[-1] * part // shares) for part in (share, share + 1)))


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

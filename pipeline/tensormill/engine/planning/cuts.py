"""Cutting the rows of one mode into parts of equal work."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tensormill.engine.planning.survey import bucket_shift

_UNEVEN = 0.1
"""A cut is worth mending if it misses its aim by this share of a part."""


class Span(NamedTuple):
    """Rows, and the number of threads that share their entries."""

    rows: range
    threads: int = 1


def ranges_of(edges: Sequence[int]) -> list[range]:
    return [range(*pair) for pair in pairwise(dict.fromkeys(edges))]


def even_parts(edges: Sequence[int], parts: int) -> list[int]:
    """Return `edges`, with each gap cut into that many parts."""
    pairs = pairwise(edges)
    return [*(first + (end - first) * at // parts for first, end in pairs for at in range(parts)), edges[-1]]


class ModeWork:
    """The work along a mode. `costs` are those of the survey's buckets, between which all cuts fall."""

    def __init__(self, costs: np.ndarray, length: int, row_cost: float) -> None:
        self._edges = np.minimum(np.arange(len(costs) + 1) << bucket_shift(length), length)
        self._before, self._row_cost = np.append(0, np.cumsum(costs)) + self._edges * row_cost, row_cost

    def parts(self, rows: range, count: int) -> list[range]:
        """Return `count` parts of `rows`, or fewer where the rows are too few or too uneven."""
        return ranges_of(self._cuts(rows, count)[0].tolist())

    def spans(self, rows: range, threads: int) -> list[Span]:
        """Return a span for each thread, but where a cut would fall within a heavy row, neighbours share."""
        cuts, misses = self._cuts(rows, threads)
        part = np.diff(np.interp([rows.start, rows.stop], self._edges, self._before))[0] / threads
        kept = [0]
        for at in range(1, threads):
            # Shared rows are summed and solved by one thread, so sharing many would cost more than it saves.
            sharing = (cuts[at + 1] - cuts[kept[-1]]) * self._row_cost
            if cuts[kept[-1]] < cuts[at] < rows.stop and misses[at] <= max(_UNEVEN * part, sharing):
                kept.append(at)
        kept.append(threads)
        return [Span(range(int(cuts[first]), int(cuts[end])), end - first) for first, end in pairwise(kept)]

    def _cuts(self, rows: range, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return `count + 1` row numbers, and how much work lies between each and its aim."""
        first, end = np.interp([rows.start, rows.stop], self._edges, self._before)
        aims = np.linspace(first, end, count + 1)
        nearest = np.rint(np.interp(aims, self._before, np.arange(len(self._edges)))).astype(int)
        return self._edges[nearest], np.abs(self._before[nearest] - aims)

"""Second-order paths u - d - v - e - w: three distinct terms, linked by two distinct documents.

Only presence matters, and a path and its reverse count once. For the binary term x document matrix B:

    f = B1,  m = B'1 - 1,  s = Bm,  t = B(m * m),  q_w = sum over v != w of (BB')_wv^2
    in the middle: (s * s - t - q + s) / 2       at an end: BB's - f * s - t - q + s

q takes each pair of bands of terms in turn. The time is that of the pairs of terms within documents, and the
memory two bands and a few numbers for each term and document.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.sparse import coo_array, csr_array

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.overlaps import squared_overlaps
from tensormill.store.tensors import Partition

BAND_ENTRIES = 1 << 21
_SHARED_ENTRIES = 1 << 17
"""Fewer are not worth sharing among threads."""


def path_counts(
    partitions: Sequence[Partition], shape: Sequence[int], executor: Executor, mode: int = 0
) -> np.ndarray:
    """Return the paths through each row of `mode`, as float64. Each path is counted at its three rows."""
    terms, documents = shape[mode], shape[1 - mode]

    def product(side: int, *vectors: np.ndarray) -> np.ndarray:
        shared = executor.share(vectors)
        return executor.over(partitions, _sums, side, shape[side], shared).total("counting paths")

    (m,) = product(1 - mode, np.ones(terms)) - 1
    f, s, t = product(mode, np.ones(documents), m, m * m)
    (onward,) = product(mode, *product(1 - mode, s))
    spans = executor.over(partitions, _span, mode).results()

    def band(rows: range, lane: int) -> Node:
        pieces = [
            Node(_within, executor.load(partition, lane), mode, rows, lane=lane)
            for partition, (first, last) in zip(partitions, spans, strict=True)
            if first < rows.stop and rows.start <= last
        ]
        return Node(_joined, (len(rows), documents), *pieces, lane=lane)

    bands, nodes = _bands(f, executor.resources.workers * executor.resources.threads), []
    for lane, rows in enumerate(bands):
        matrix = band(rows, lane)
        by_row = Node(coo_array.tocsr, matrix, lane=lane)
        total = Node(np.zeros, len(rows), lane=lane)
        for others in bands:
            partner = matrix if others == rows else band(others, lane)
            total = Node(_add_overlaps, total, by_row, partner, lane=lane)
        nodes.append(total)
    executor.compute(nodes, "paths", stage="counting paths")
    q = np.concatenate(executor.values(nodes)) - f * f
    middle, end = (s * s - t - q + s) / 2, onward - f * s - t - q + s
    return np.maximum(middle + end, 0)  # Sums past 2**53 are rounded.


def _present(entries: Entries) -> np.ndarray:
    return entries.indices if entries.values.all() else entries.indices[:, entries.values != 0]


def _sums(entries: Entries, side: int, length: int, vectors: Sequence[np.ndarray]) -> np.ndarray:
    indices = _present(entries).astype(np.intp)
    sums = [np.bincount(indices[side], vector[indices[1 - side]], length) for vector in vectors]
    return np.array(sums, float)


def _span(entries: Entries, mode: int) -> tuple[int, int]:
    rows = entries.indices[mode]
    return (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)


def _bands(entries: np.ndarray, threads: int) -> list[range]:
    """Return bands of rows, with about as many of their `entries` each."""
    ends = np.cumsum(entries)
    count = max(int(ends[-1] // BAND_ENTRIES) + 1, min(threads, int(ends[-1] // _SHARED_ENTRIES)))
    cuts = ends.searchsorted(np.linspace(0, ends[-1], count + 1)[1:-1]).tolist()
    return [range(*pair) for pair in pairwise(sorted({0, *cuts, len(ends)}))]


def _within(entries: Entries, mode: int, rows: range) -> np.ndarray:
    indices = _present(entries)
    kept = (indices[mode] >= rows.start) & (indices[mode] < rows.stop)
    return np.stack([indices[mode][kept] - np.uint32(rows.start), indices[1 - mode][kept]])


def _joined(shape: tuple[int, int], *pieces: np.ndarray) -> coo_array:
    rows, columns = np.concatenate([np.zeros((2, 0), np.uint32), *pieces], axis=1)
    return coo_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _add_overlaps(total: np.ndarray, band: csr_array, others: coo_array) -> np.ndarray:
    return total + squared_overlaps(band, others.tocsc())

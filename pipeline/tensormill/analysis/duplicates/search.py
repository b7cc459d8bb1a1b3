"""Near-duplicates in a collection, as tasks: each document's leader, or all that are near some queries.

Documents are taken in a given order. Each follows the first earlier *leader* that it is near, and is a leader
if there is none. Tasks find each one's first near-duplicate, leader or not, which needs no other task's
answer. The caller then searches again for the few whose first is no leader.
"""

from typing import NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from tensormill.engine.execution.executor import Executor
from tensormill.kernels import near_duplicates
from tensormill.kernels.buffers import frozen
from tensormill.kernels.near_duplicates import Prefixes, Scratch, Texts

_TASK_ROWS = 1 << 13
Arrays = TypeVar("Arrays", Texts, Prefixes)


class Near(NamedTuple):
    """Pairs of a query and a document."""

    queries: np.ndarray
    documents: np.ndarray
    overlaps: np.ndarray
    counts: np.ndarray
    """How many documents are near each query, listed or not."""


def texts_of(words: csr_array, is_figure: np.ndarray) -> Texts:
    arrays = words.indptr.astype(np.int64), words.indices.astype(np.uint32), words.data
    lengths, figures = near_duplicates.totals(*arrays, is_figure)
    return _read_only(Texts(*arrays, lengths, figures, is_figure))


def leaders_of(documents: Texts, least: float, executor: Executor) -> tuple[np.ndarray, np.ndarray]:
    """Return the leader that each document follows, or `NONE`; and its overlap with that one, or 1."""
    prefixes = _read_only(near_duplicates.prefixes_of(documents, least))
    shared = executor.share((documents, prefixes))
    calls = [(shared, least, first, end) for first, end in _tasks(documents)]
    found = executor.map(_first_near, calls, "matching")
    leaders, overlaps = map(np.concatenate, zip(*found, strict=True))
    near_duplicates.follow_leaders(documents, prefixes, least, leaders, overlaps, Scratch.of(documents))
    return leaders, overlaps


def near_each(queries: Texts, documents: Texts, least: float, top: int, executor: Executor) -> Near:
    """Return up to `top` near-duplicates of each query, the largest overlap first."""
    shared = executor.share((queries, documents, near_duplicates.prefixes_of(documents, least)))
    calls = [(shared, least, top, first, end) for first, end in _tasks(queries)]
    return Near(*map(np.concatenate, zip(*executor.map(_near_each, calls, "matching"), strict=True)))


def _tasks(texts: Texts) -> list[tuple[int, int]]:
    """Return at least one range of rows."""
    count = len(texts.lengths)
    return [(first, min(first + _TASK_ROWS, count)) for first in range(0, max(1, count), _TASK_ROWS)]


def _read_only(arrays: Arrays) -> Arrays:
    """Arrays reach a worker writable or not, and a kernel would be compiled for each case."""
    return type(arrays)(*map(frozen, arrays))


def _first_near(
    shared: tuple[Texts, Prefixes], least: float, first: int, end: int
) -> tuple[np.ndarray, np.ndarray]:
    documents, prefixes = _read_only(shared[0]), _read_only(shared[1])
    leaders, overlaps = near_duplicates.first_near(
        documents, prefixes, least, first, end, Scratch.of(documents)
    )
    return leaders, overlaps


def _near_each(shared: tuple[Texts, Texts, Prefixes], least: float, top: int, first: int, end: int) -> Near:
    queries, documents, prefixes = _read_only(shared[0]), _read_only(shared[1]), _read_only(shared[2])
    scratch, nothing, counts = Scratch.of(documents), np.zeros(0, np.int32), np.zeros(end - first, np.int64)
    found, overlaps = [nothing], [np.zeros(0)]
    for row in range(first, end):
        counts[row - first] = count = near_duplicates.near(
            queries, row, documents, prefixes, least, len(documents.lengths), nothing, False, scratch
        )
        best = np.lexsort((scratch.found[:count], -scratch.overlaps[:count]))[:top]
        found.append(scratch.found[best])
        overlaps.append(scratch.overlaps[best])
    rows = np.repeat(np.arange(first, end), counts.clip(max=top))
    return Near(rows, np.concatenate(found), np.concatenate(overlaps), counts)

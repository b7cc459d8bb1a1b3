"""Sorting the entries of (term, document) into a list for each term, or for each document."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tensormill.engine.execution.executor import Executor, identity
from tensormill.ingest.io.exchange import Inbox, inboxes, post
from tensormill.kernels.coordinates import Entries
from tensormill.store import tensors
from tensormill.store.generations import Draft
from tensormill.store.lists import Lists, Segment
from tensormill.store.location import Location
from tensormill.store.tensors import Each
from tensormill.store.term_lists import GROUP

_PARTITIONS_PER_SEGMENT = 2
_MESSAGE = ("u4", "u4", "f4")


def listed(
    partitions: Sequence[Any],
    mode: int,
    sizes: np.ndarray,
    name: str,
    draft: Draft | None,
    executor: Executor,
) -> Lists:
    """Return the lists of the rows of `mode`, which have these `sizes`: in the draft, or else in memory."""
    if draft is None or not partitions:
        loads = executor.over(partitions, identity).results("indexing")
        messages = [_message(entries, mode) for entries in loads]
        return Lists([_segment(messages, range(len(sizes)))])
    segments = (np.cumsum(sizes) - sizes) // (_PARTITIONS_PER_SEGMENT * tensors.PARTITION_ENTRIES)
    cuts, folder = [0, *(np.flatnonzero(np.diff(segments)) + 1).tolist(), len(sizes)], draft.scratch / name
    posting = executor.over(partitions, _post, mode, np.array(cuts), folder, Each(range(len(partitions))))
    mail = inboxes(folder, _MESSAGE, posting.results("indexing"))
    calls = [
        (mail[at], range(*rows), draft.folder, f"{GROUP}/{name}/{at}")
        for at, rows in enumerate(itertools.pairwise(cuts))
    ]
    lists = Lists(executor.map(_write, calls, "indexing"))
    folder.remove()
    return lists


def _message(entries: Entries, mode: int) -> list[np.ndarray]:
    return [entries.indices[mode], entries.indices[1 - mode], entries.values.astype(np.float32)]


def _post(entries: Entries, mode: int, cuts: np.ndarray, folder: Location, number: int) -> np.ndarray:
    columns = _message(entries, mode)
    # Small integers are sorted by their digits, which is several times as quick.
    receivers = cuts[1:].searchsorted(columns[0], "right").astype(np.min_scalar_type(len(cuts)))
    ends = np.cumsum(np.bincount(receivers, minlength=len(cuts) - 1))
    groups = np.split(np.argsort(receivers, kind="stable"), ends[:-1])
    return post(
        folder, number, ([column[group] for column in columns] if len(group) else [] for group in groups)
    )


def _segment(messages: Sequence[Sequence[np.ndarray]], rows: range) -> Segment:
    nothing = [np.zeros(0, dtype) for dtype in _MESSAGE]
    owners, indices, counts = map(np.concatenate, zip(nothing, *messages, strict=True))
    shape = len(rows), int(indices.max(initial=0)) + 1
    matrix = csr_array((counts, (owners - np.uint32(rows.start), indices)), shape)
    return Segment(
        matrix.indptr.astype(np.int64), {"indices": matrix.indices.astype(np.uint32), "counts": matrix.data}
    )


def _write(inbox: Inbox, rows: range, folder: Location, group: str) -> Segment:
    return _segment(list(filter(None, inbox)), rows).stored_in(folder, group)

"""Totals per slice over all buckets, summed a range of rows at a time.

Each bucket posts its own sums, and gets back an answer for each index that it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.exchange import Inbox, Shelf, inboxes, post
from tensormill.kernels.coordinates import Tally
from tensormill.spec.errors import InputError
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.tensors import too_large

RANGE_ROWS = 1 << 22
DROPPED = np.iinfo(np.uint32).max
_TALLY_TYPES = ("u4", "f8")


def ranges_of(length: int) -> list[range]:
    return [range(first, min(first + RANGE_ROWS, length)) for first in range(0, length, RANGE_ROWS)]


def shifted(indices: np.ndarray, first: int) -> np.ndarray:
    """Add `first` to the indices that are not `DROPPED`."""
    return indices + np.uint32(first) * (indices != DROPPED) if first else indices


def post_tally(tally: Tally, ranges: Sequence[range], folder: Location, bucket: int) -> np.ndarray:
    cuts = tally.indices.searchsorted([rows.start for rows in ranges[1:]])
    parts = zip(np.split(tally.indices, cuts), np.split(tally.sums, cuts), strict=True)
    return post(folder / "sums", bucket, (part if len(part[0]) else [] for part in parts))


@dataclass(frozen=True, eq=False)
class Answers:
    """What one bucket is told about its indices in one mode."""

    replies: Inbox
    firsts: np.ndarray | None = None
    """Per range, what to add to answers that are positions within it."""

    def of(self, indices: np.ndarray) -> np.ndarray:
        known, answers = [], []
        for number, reply in enumerate(self.replies):
            if reply:
                known.append(reply[0])
                answers.append(reply[1] if self.firsts is None else shifted(reply[1], self.firsts[number]))
        if not known:
            return np.zeros(len(indices), self.replies.types[1])
        return Tally(np.concatenate(known), np.concatenate(answers)).at(indices)


def renumber_frequent(
    bounds: Sequence[np.ndarray], length: int, least: int, folder: Location, executor: Executor
) -> tuple[Shelf, list[Answers]]:
    """Return the indices whose totals reach `least`; and for each bucket, the new indices or `DROPPED`."""
    sums, ranges = inboxes(folder / "sums", _TALLY_TYPES, bounds), ranges_of(length)
    calls = [(inbox, ranges[number], least, folder, number) for number, inbox in enumerate(sums)]
    counts, kept, replies = zip(*executor.map(_renumber, calls, "dropping"), strict=True)
    shelf = Shelf.of(folder / "kept", ["u4"], kept, counts)
    answers = inboxes(folder / "answers", ("u4", "u4"), replies)
    return shelf, [Answers(inbox, shelf.firsts) for inbox in answers]


def write_norms(
    bounds: Sequence[np.ndarray], norms: StoredArray, folder: Location, executor: Executor
) -> tuple[StoredArray, list[Answers]]:
    """Store each slice's norm, from the norms of its parts that were posted by the chunks of `norms`."""
    sums = inboxes(folder / "sums", _TALLY_TYPES, bounds)
    calls = [(inbox, norms, folder, number) for number, inbox in enumerate(sums)]
    checksums, replies = zip(*executor.map(_write_norms, calls, "writing norms"), strict=True)
    return norms.finished(checksums), list(map(Answers, inboxes(folder / "answers", _TALLY_TYPES, replies)))


def _totals(inbox: Inbox, rows: range, combine: np.ufunc = np.add) -> np.ndarray:
    totals = np.zeros(len(rows))
    for indices, parts in filter(None, inbox):
        places = indices - np.uint32(rows.start)
        totals[places] = combine(totals[places], parts)
    return totals


def _replies(inbox: Inbox, rows: range, answers: np.ndarray) -> Iterator[list[np.ndarray]]:
    return ([tally[0], answers[tally[0] - np.uint32(rows.start)]] if tally else [] for tally in inbox)


def _renumber(
    inbox: Inbox, rows: range, least: int, folder: Location, number: int
) -> tuple[int, np.ndarray, np.ndarray]:
    rows = rows if np.diff(inbox.spans).any() else rows[:0]  # Most ranges of a very long mode are empty.
    kept = np.flatnonzero(_totals(inbox, rows) >= least).astype(np.uint32)
    positions = np.full(len(rows), DROPPED, np.uint32)
    positions[kept] = np.arange(len(kept))
    return (
        len(kept),
        post(folder / "kept", number, [[kept + np.uint32(rows.start)]]),
        post(folder / "answers", number, _replies(inbox, rows, positions)),
    )


def _write_norms(inbox: Inbox, array: StoredArray, folder: Location, number: int) -> tuple[str, np.ndarray]:
    with np.errstate(over="ignore"):
        norms = _totals(inbox, rows := array.chunk_ranges[number], np.hypot)
    if np.isinf(norms).any():
        raise too_large("the norm of a slice")
    if norms.min(initial=1, where=norms > 0) < np.finfo(np.float64).smallest_normal:
        raise InputError(
            "the values are too small: float64 cannot hold a slice's norm below 2.2e-308 exactly enough to "
            "divide by it; multiply them by a constant"
        )
    return array.write_chunk(rows, norms), post(folder / "answers", number, _replies(inbox, rows, norms))

"""Hashes of whole rows at the two ends of a file, with the columns that a tensor does not keep.

Two nights may list the same people in the same order, and differ only in such a column.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from tensormill.store.sources import BEFORE_WINDOW, SourceRecord

FIRST_ROWS, LAST_ROWS = 32, 8
HEAD_BYTES, TAIL_BYTES = 1 << 16, 1 << 13
PARQUET_MAGIC = b"PAR1"
RowLines = Callable[[], Iterator[list[bytes]]]
"""Reads a file's rows as one line each, a block at a time."""


def line_hashes(lines: Iterable[bytes]) -> Iterator[str]:
    """Yield the hash of each line that is not blank."""
    return map(xxhash.xxh32_hexdigest, filter(None, map(bytes.strip, lines)))


def first_lines(head: bytes) -> list[str]:
    return list(line_hashes(head[:HEAD_BYTES].splitlines()[: 4 * FIRST_ROWS]))[:FIRST_ROWS]


def last_lines(tail: bytes) -> list[str]:
    """Hash the last lines of a file's last `TAIL_BYTES`, whose first line may be cut."""
    lines = tail.splitlines()[1 if len(tail) == TAIL_BYTES else 0 :]
    return list(line_hashes(lines[-4 * LAST_ROWS :]))[-LAST_ROWS:]


class Witnesses(NamedTuple):
    """Whether a file still has each of an earlier source's sampled data rows."""

    first: list[bool]
    last: list[bool]
    has_lost_head: bool
    """Whether the first sample is gone, or has moved up in place of lines that are gone."""

    @classmethod
    def find(cls, source: SourceRecord, rows: RowLines) -> "Witnesses":
        # Titles and the header come first, so the last lines of each sample are the surest to be data.
        count, top = min(LAST_ROWS, source.rows), source.lines or []
        samples = [lines[-count:] for lines in (top, source.last_lines or [])]
        wanted, found = {*top, *samples[1]}, set()
        head: list[str] = []
        for lines in rows() if wanted else ():
            hashes = list(line_hashes(lines))
            head += hashes[: 2 * FIRST_ROWS - len(head)]
            found |= wanted.intersection(hashes)
            if found == wanted and len(head) >= len(top):
                break
        first, last = ([line in found for line in sample] for sample in samples)
        places = {line: at for at, line in enumerate(head)}
        has_risen = all(places.get(line, at) < at for at, line in list(enumerate(top))[-count:])
        # Rows that were skipped are not stored, so they can go unnoticed and do no harm.
        has_lost_head = not (source.skipped or found.issuperset(top)) and (has_risen or not any(first))
        if BEFORE_WINDOW in source.skipped and first and last and last.count(True) < first.count(True):
            last = []  # In a file with its newest rows on top, those had left the store already.
        return cls(first, last, has_lost_head)

    def deny(self, found: np.ndarray) -> bool:
        """Return whether rows `found` again by the tensor's columns differ in the file's others."""
        if self.has_lost_head and found[:FIRST_ROWS].all():
            return True  # In a log that repeats itself, later rows have passed for those that rolled off.
        for present, rows in ((self.last, found[-len(self.last) :]), (self.first, found[:FIRST_ROWS])):
            if present and (expected := np.count_nonzero(~rows)) <= len(present) / 2:
                return bool(present.count(False) > expected + len(present) // 4)
        return False


def sample_of(rows: RowLines) -> tuple[list[str], list[str]]:
    """Hash the first and the last rows."""
    head: list[bytes] = []
    tail: list[bytes] = []
    for lines in rows():
        filled = list(filter(bytes.strip, lines))
        head += filled[: FIRST_ROWS - len(head)]
        tail = (tail + filled[-LAST_ROWS:])[-LAST_ROWS:]
    return list(line_hashes(head)), list(line_hashes(tail))

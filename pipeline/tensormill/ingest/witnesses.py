"""Hashes of whole rows at the two ends of a file, with the columns that a tensor does not keep.

Two nights may list the same people in the same order, and differ only in such a column.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import xxhash

from tensormill.ingest.files import BLOCK_BYTES, opened
from tensormill.store.location import Location
from tensormill.store.sources import SourceRecord

FIRST_ROWS, LAST_ROWS = 32, 8
HEAD_BYTES, TAIL_BYTES = 1 << 16, 1 << 13
PARQUET_MAGIC = b"PAR1"


def line_hashes(lines: Iterable[bytes]) -> Iterator[str]:
    """The hash of each line that is not blank."""
    return map(xxhash.xxh32_hexdigest, filter(None, map(bytes.strip, lines)))


def first_lines(head: bytes) -> list[str]:
    return list(line_hashes(head[:HEAD_BYTES].splitlines()[: 4 * FIRST_ROWS]))[:FIRST_ROWS]


def last_lines(tail: bytes) -> list[str]:
    """Of a file's last `TAIL_BYTES`, whose first line may be cut."""
    lines = tail.splitlines()[1 if len(tail) == TAIL_BYTES else 0 :]
    return list(line_hashes(lines[-4 * LAST_ROWS :]))[-LAST_ROWS:]


class Witnesses(NamedTuple):
    """Whether a file still has each of an earlier source's sampled data rows."""

    first: list[bool]
    last: list[bool]

    @classmethod
    def find(cls, source: SourceRecord, file: Location) -> "Witnesses":
        # Titles and the header come first, so the last lines of each sample are the surest to be data.
        count = min(LAST_ROWS, source.rows)
        samples = [(lines or [])[-count:] for lines in (source.lines, source.last_lines)]
        wanted, found = {*samples[0], *samples[1]}, set()
        for lines in _lines(file) if wanted else ():
            found |= wanted.intersection(line_hashes(lines))
            if found == wanted:
                break
        return cls(*([line in found for line in sample] for sample in samples))

    def deny(self, found: np.ndarray) -> bool:
        """Whether rows that were `found` again by the tensor's columns differ in the file's other columns."""
        for present, rows in ((self.last, found[-len(self.last) :]), (self.first, found[:FIRST_ROWS])):
            if present and (expected := np.count_nonzero(~rows)) <= len(present) / 2:
                return bool(present.count(False) > expected + len(present) // 4)
        return False


def _lines(file: Location) -> Iterator[list[bytes]]:
    """The file's lines, or its rows as lines, a block at a time."""
    with opened(file) as stream:
        block, rest = stream.read(BLOCK_BYTES), b""
        if not block.startswith(PARQUET_MAGIC):
            while block:
                *lines, rest = (rest[-HEAD_BYTES:] + block).splitlines(keepends=True)
                yield lines
                block = stream.read(BLOCK_BYTES)
            yield [rest]
            return
    from tensormill.ingest.parquet import rows_as_lines

    yield from rows_as_lines(file)

"""A text file as plain UTF-8 bytes that tasks can read in ranges, cut between records."""

import codecs
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tensormill.ingest.files import BLOCK_BYTES, name_parts, opened, utf8_blocks
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

CHUNK_BYTES = 64 << 20
CHUNK_LINES = 1_250_000
"""A task reads at most about this much."""
MAX_RECORD_BYTES = 8 << 20
_QUOTE = ord('"')


@dataclass(frozen=True)
class TextFile:
    name: str
    plain: Location
    size: int
    start: int
    """Past any byte-order mark."""
    newline: bytes

    @classmethod
    def prepare(cls, file: Location, encoding: str, spare: Location) -> "TextFile":
        """A file that is compressed, or in another encoding, is first copied to `spare`."""
        plain = file
        if name_parts(file)[2] or encoding != "utf-8" or not file.fs.isfile(file.path):
            plain = spare
            with spare.create() as copy:
                for block in utf8_blocks(file, encoding):
                    copy.write(block)
        with opened(plain) as stream:
            head = stream.read(BLOCK_BYTES)
        if b"\0" in head:
            raise InputError(
                f"{file} is not UTF-8 text: for UTF-16 pass --encoding utf-16; save a workbook as CSV"
            )
        start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        newline = b"\r" if b"\r" in head and b"\n" not in head else b"\n"
        return cls(str(file), plain, plain.fs.size(plain.path), start, newline)

    def read(self, start: int, end: int) -> bytes:
        data = self.plain.read(start, end) if start < end else b""
        if len(data) != max(0, end - start):
            raise InputError(f"{self.name} shrank while it was being read")
        return data if self.newline == b"\n" else data.replace(b"\r", b"\n")

    def head(self, lines: int) -> list[bytes]:
        """About that many whole lines from the top, with their ends; fewer if they are long."""
        for limit in (1 << 16, BLOCK_BYTES, MAX_RECORD_BYTES):
            end = min(self.size, self.start + limit)
            found = self.read(self.start, end).splitlines(keepends=True)
            if end == self.size:
                return found[:lines]
            if len(found) > 64:
                break
        if len(found) < 2:
            raise self._too_long(self.start)
        return found[:-1][:lines]

    def line_at(self, offset: int) -> int:
        """Counted only when an error must be placed."""
        blocks = (
            self.read(first, min(first + CHUNK_BYTES, offset)) for first in range(0, offset, CHUNK_BYTES)
        )
        return 1 + sum(block.count(b"\n") for block in blocks)

    def ranges(self, start: int, *, quoted: bool) -> list[tuple[int, int]]:
        """Even byte ranges from `start` on. With `quoted`, none ends inside a quoted field."""
        remaining = self.size - start
        sample = self.read(start, min(self.size, start + (1 << 16)))
        most = min(CHUNK_BYTES, CHUNK_LINES * max(1, len(sample) // (1 + sample.count(b"\n"))))
        count = max(math.ceil(remaining / most), min(4, 16 * remaining // CHUNK_BYTES))
        cuts = list(self._cuts(start, remaining // count, quoted)) if count > 1 else []
        return [(first, end) for first, end in itertools.pairwise([start, *cuts, self.size]) if first < end]

    def _cuts(self, start: int, step: int, quoted: bool) -> Iterator[int]:
        goal, inside, position, line_start = start + step, 0, start, start
        block_bytes = max(1, min(BLOCK_BYTES, step))
        while goal + step // 2 < self.size and position < self.size:
            block = self.read(position, min(self.size, position + block_bytes))
            quotes = np.frombuffer(block, np.uint8) == _QUOTE if quoted and b'"' in block else None
            if (last := block.rfind(b"\n")) >= 0:
                line_start = position + last + 1
            elif position - line_start > MAX_RECORD_BYTES:
                raise self._too_long(line_start)
            if position + len(block) > goal and last >= 0:
                ends = np.flatnonzero(np.frombuffer(block, np.uint8) == ord("\n"))
                before = (
                    np.zeros(len(ends), int) if quotes is None else np.flatnonzero(quotes).searchsorted(ends)
                )
                if position - goal > MAX_RECORD_BYTES:  # No record is so long: the quote was an inch mark.
                    inside = int(before[0])
                free = ends[((inside + before) % 2 == 0) & (position + ends >= goal)]
                if len(free):
                    yield position + int(free[0]) + 1
                    goal = position + int(free[0]) + step
            inside += 0 if quotes is None else int(np.count_nonzero(quotes))
            position += len(block)

    def _too_long(self, offset: int) -> InputError:
        return InputError(
            f"{self.name}, line {self.line_at(offset)}: longer than {MAX_RECORD_BYTES >> 20} MiB"
        )

    def decode(self, data: bytes, offset: int) -> str:
        """`data`, which begins at `offset`, as text."""
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            line = self.line_at(offset) + data.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.name}, line {line}: not UTF-8 text; name the encoding, as in --encoding cp1252"
            ) from None

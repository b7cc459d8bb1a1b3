"""A text file as plain UTF-8 bytes that tasks can read in ranges, cut between records."""

import codecs
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from tensormill.ingest.io.files import BLOCK_BYTES, first_bytes, name_parts, utf8_blocks
from tensormill.ingest.io.quoting import ends_inside_quotes, inside_quotes, without_escapes
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

CHUNK_BYTES = 64 << 20
CHUNK_LINES = 1_250_000
"""A task reads at most about this much."""
READ_BYTES = 4 << 20
"""Memory of this size is reused and stays near the processor, where a whole chunk's would be mapped anew."""
MAX_RECORD_BYTES = 8 << 20
ENCODING_HINT = "name the encoding, as in --encoding cp1252 or utf-16"
WORKBOOKS = ("xlsx", "xlsm", "xls")
_NOT_TEXT = {
    **dict.fromkeys((*WORKBOOKS, "xlsb", "ods", "numbers"), "a workbook; save the sheet as CSV"),
    **dict.fromkeys(("tar", "tgz"), "an archive; unpack it and name the files to read"),
}


@dataclass(frozen=True)
class TextFile:
    name: str
    plain: Location
    size: int
    start: int
    """The first byte after any byte-order mark."""
    newline: bytes
    work_per_byte: int = 1
    """The work that a byte takes, compared with a log's. Ranges are that many times shorter."""
    separator: str | None = None
    """The separator, if it is known and is not to be found or chosen."""
    escaped: bool = False
    """Whether a quote after a backslash is text, and so has no bearing on where the file may be cut."""
    content: bytes | None = field(default=None, repr=False)
    """All the bytes of a short file, while its dialect is being found."""

    @classmethod
    def prepare(
        cls, file: Location, encoding: str, spare: Location, content: bytes | None = None
    ) -> "TextFile":
        """Prepare a file for reading. One that is compressed, or not UTF-8, is first copied to `spare`."""
        plain, (_, extension, compression) = file, name_parts(file)
        if extension in _NOT_TEXT:
            raise InputError(f"{file} is {_NOT_TEXT[extension]}")
        if compression or encoding != "utf-8":
            plain, content = spare, None
            with spare.create() as copy:
                copy.writelines(utf8_blocks(file, encoding))
        head, size = (content, len(content)) if content else (first_bytes(plain, BLOCK_BYTES), plain.size)
        start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        newline = b"\r" if b"\r" in head and b"\n" not in head else b"\n"
        return cls(str(file), plain, size, start, newline, content=content)

    def read(self, start: int, end: int) -> bytes:
        if self.content:
            data = self.content[start:end]
        else:
            data = self.plain.read(start, end) if start < end else b""
        if len(data) != max(0, end - start):
            raise InputError(f"{self.name} shrank while it was being read")
        return data if self.newline == b"\n" else data.replace(b"\r", b"\n")

    def _plain(self, lines: bytes) -> bytes:
        return without_escapes(lines) if self.escaped else lines

    def head(self, lines: int) -> list[bytes]:
        """Return about that many whole lines from the top, with their ends; fewer if they are long."""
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
        """Return the number of the line at `offset`. Lines are counted only when an error must be placed."""
        blocks = (self.read(at, min(at + CHUNK_BYTES, offset)) for at in range(0, offset, CHUNK_BYTES))
        return 1 + sum(block.count(b"\n") for block in blocks)

    def place(self, offset: int, lines: int = 0) -> str:
        """Name the file and the line that lies so many `lines` below `offset`."""
        return f"{self.name}, line {self.line_at(offset) + lines}"

    def ranges(self, start: int, quoted_after: bytes = b"") -> list[tuple[int, int]]:
        """Return even byte ranges from `start`. If fields may be `quoted_after` separators, none is cut."""
        remaining, chunk = self.size - start, max(1, CHUNK_BYTES // self.work_per_byte)
        if remaining <= min(chunk // 16, CHUNK_LINES // self.work_per_byte):
            return [(start, self.size)] if remaining > 0 else []
        sample = self.read(start, min(self.size, start + (1 << 16)))
        line_bytes = max(1, len(sample) // (1 + sample.count(b"\n")))
        most = min(chunk, CHUNK_LINES // self.work_per_byte * line_bytes)
        count = max(math.ceil(remaining / most), min(4, 16 * remaining // chunk))
        if count > 4:
            count += count % 2  # An odd range would be read alone at the end.
        cuts = list(self._cuts(start, remaining // count, quoted_after)) if count > 1 else []
        return [(first, end) for first, end in itertools.pairwise([start, *cuts, self.size]) if first < end]

    def _cuts(self, start: int, step: int, quoted_after: bytes) -> Iterator[int]:
        goal, inside, position = start + step, False, self._clear_of_quotes(start, start + step, quoted_after)
        while goal + step // 2 < self.size and (lines := self._lines_at(position, min(BLOCK_BYTES, step))):
            if position + len(lines) > goal:
                ends = np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n"))
                # No record is that long, so the quote was never closed, as the range's reader will say.
                if quoted_after and position - goal <= MAX_RECORD_BYTES:
                    ends = ends[~inside_quotes(lines, quoted_after, inside)[ends]]
                if len(free := ends[position + ends >= goal]):
                    yield (position := position + int(free[0]) + 1)
                    goal, inside = position + step, False
                    position = self._clear_of_quotes(position, goal, quoted_after)
                    continue
            inside = bool(quoted_after) and ends_inside_quotes(lines, quoted_after, inside)
            position += len(lines)

    def _clear_of_quotes(self, start: int, goal: int, quoted_after: bytes) -> int:
        """Return where to begin looking for a cut at `goal`: there, unless a quoted field could reach it."""
        if goal >= self.size or not quoted_after:
            return goal
        if goal - start <= MAX_RECORD_BYTES:
            return start
        for end in range(goal, goal - MAX_RECORD_BYTES, -BLOCK_BYTES):
            block = self.read(max(start, end - BLOCK_BYTES), end)
            if b'"' in block:
                lines = self._plain(block[block.find(b"\n") + 1 : (after := block.rfind(b"\n") + 1)])
                endings = (ends_inside_quotes(lines, quoted_after, inside) for inside in (False, True))
                return end - len(block) + after if lines and not any(endings) else start
        # One byte back, since a quote at the start of a block would be taken to begin a field.
        return goal - 1

    def blocks(self, start: int, end: int, quoted_after: bytes) -> Iterator[tuple[int, bytes]]:
        """Yield a range in blocks of whole records, with their offsets."""
        while start < end:
            goal = min(end, start + READ_BYTES)
            found = self.read(goal, min(end, goal + (1 << 14))).find(b"\n")
            block = self.read(start, end if found < 0 else goal + found + 1)
            plain = self._plain(block)
            if quoted_after and start + len(block) < end and ends_inside_quotes(plain, quoted_after, False):
                is_free = (np.frombuffer(block, np.uint8) == ord("\n")) & ~inside_quotes(plain, quoted_after)
                free = np.flatnonzero(is_free)
                block = block[: free[-1] + 1] if len(free) else self.read(start, end)
            yield start, block
            start += len(block)

    def _lines_at(self, position: int, about: int) -> bytes:
        """Return `about` so many bytes of whole lines; none if no line ends after `position`."""
        for limit in (about, 1 << 16, MAX_RECORD_BYTES):
            block = self.read(position, min(self.size, position + limit))
            if (end := block.rfind(b"\n") + 1) or position + limit >= self.size:
                return self._plain(block[:end])
        raise self._too_long(position)

    def _too_long(self, offset: int) -> InputError:
        return InputError(f"{self.place(offset)}: longer than {MAX_RECORD_BYTES >> 20} MiB")

    def decode(self, data: bytes, offset: int) -> str:
        """Return `data`, which begins at `offset`, as text."""
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            place = self.place(offset, data.count(b"\n", 0, error.start))
            raise InputError(f"{place}: not UTF-8 text; {ENCODING_HINT}") from None

    def text(self, start: int, end: int) -> str:
        return self.decode(self.read(start, end), start)


@dataclass(frozen=True)
class TextRange:
    """The bytes of a text file that one task reads."""

    file: TextFile
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def read(self) -> bytes:
        return self.file.read(self.start, self.end)

    def place(self, line: int) -> str:
        return self.file.place(self.start, line)

"""Reading a byte range of delimited text into columns of text."""

import csv
import io
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tensormill.ingest.batches import Batch, Notes, Part
from tensormill.ingest.dialects import COMMENT, SPACED_COMMENT, SPACES, Dialect, squeeze
from tensormill.ingest.text_files import TextFile
from tensormill.recipes.columns import matches, to_numpy
from tensormill.spec.errors import InputError

_WRONG_WIDTH = "wrong number of fields"


def delimited_parts(file: TextFile, dialect: Dialect) -> list[Part]:
    return [DelimitedPart(file, dialect, *span) for span in file.ranges(dialect.start, quoted=True)]


@dataclass(frozen=True)
class DelimitedPart:
    file: TextFile
    dialect: Dialect
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        data, comments = self._without_comments(self.file.read(self.start, self.end))
        parsed = None
        if self.dialect.separator == SPACES:
            # Most such files have single spaces, and squeezing takes as long as parsing.
            parsed = None if b"\t" in data else self._parse(data, lenient=False)
            if parsed is None or any(map(_has_empty, parsed[0].values())):
                data, parsed = squeeze(data), None
        parsed = parsed or self._parse(data, lenient=lenient)
        if parsed is None:
            raise self._malformed(data)
        fields, size, skipped = parsed
        if (
            b'"' in data
            and data.rstrip().count(b"\n") >= size + skipped.total() + comments - data.count(b'"') % 2
        ):
            self._check_quotes(data)
        if comments:
            skipped["comment"] += comments
        columns = {
            name: pc.binary_join_element_wise(fields[at], fields[at + 1], " ")
            if at in self.dialect.clocks
            else fields[at]
            for name, at in self.dialect.columns.items()
        }
        batch = Batch(
            columns,
            size,
            lambda row: self._where(data, row),
            Notes(skipped.total(), skipped),
            trust_points=self.dialect.separator != ";",
        )
        self._skip_non_rows(batch)
        yield batch

    def _without_comments(self, data: bytes) -> tuple[bytes, int]:
        """Comments become empty lines, which keeps the numbering. Lines inside quotes must stay."""
        marked = any(
            mark in data and (data.startswith(mark) or b"\n" + mark in data) for mark in (b"#", b"%")
        )
        if not marked or (b'"' in data and self.dialect.separator != SPACES):
            return data, 0
        return SPACED_COMMENT.subn(b"", data)

    def _parse(self, data: bytes, *, lenient: bool) -> tuple[dict[int, pa.Array], int, Counter[str]] | None:
        """Fields by position, the number of rows, and the lines that were not rows; None for bad text."""
        dialect = self.dialect
        skipped: Counter[str] = Counter()

        def on_wrong_width(row: Any) -> str:
            reason = self._not_a_row(row.text)
            skipped[reason] += 1
            return "error" if reason == _WRONG_WIDTH and not lenient else "skip"

        names = [str(at) for at in range(dialect.width)]
        read = (
            names
            if dialect.separator == SPACES
            else [str(at) for at in sorted(set(dialect.columns.values()))]
        )
        if not data.isascii():
            self.file.decode(data, self.start)
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data or b"\n"),
                pyarrow.csv.ReadOptions(use_threads=False, block_size=len(data) + 64, column_names=names),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.separator,
                    newlines_in_values=b'"' in data,
                    invalid_row_handler=on_wrong_width,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(read, pa.string()), include_columns=read
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = {int(name): table[name] for name in read}
        fields = {
            at: own.chunk(0) if own.num_chunks == 1 else own.combine_chunks() for at, own in columns.items()
        }
        return fields, table.num_rows, skipped

    def _not_a_row(self, text: str) -> str:
        if not text.strip(f' \t"{self.dialect.separator}'):
            return "empty row"
        return "comment" if COMMENT.match(text) else _WRONG_WIDTH

    def _skip_non_rows(self, batch: Batch) -> None:
        """Rows of separators alone, and the header again where files were joined."""
        if all(map(_has_empty, batch.columns.values())):
            empty = np.logical_and.reduce([matches(column, r"^\s*$") for column in batch.columns.values()])
            batch.skip(empty, "empty row")
        if header := self.dialect.header:
            repeated = np.ones(batch.size, bool)
            for name, at in sorted(self.dialect.columns.items(), key=lambda column: -column[1]):
                repeated &= to_numpy(pc.ends_with(batch.columns[name], header[at]))
                if not repeated.any():
                    return
                repeated &= to_numpy(pc.equal(pc.utf8_trim(batch.columns[name], " \ufeff"), header[at]))
            batch.skip(repeated, "repeated header")

    def _records(self, data: bytes, *, strict: bool = False) -> Iterator[tuple[int, int, list[str] | None]]:
        """First line, last line and fields, by a slow reader that counts lines. None for broken quoting."""
        lines = io.StringIO(data.decode(), newline="")
        reader, above = csv.reader(lines, delimiter=self.dialect.separator, strict=strict), 0
        while True:
            try:
                fields = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                yield above, reader.line_num - ("end of data" not in str(error)), None
            else:
                if fields:
                    yield above, reader.line_num - 1, fields
            above = reader.line_num

    def _place(self, line: int) -> str:
        return f"{self.file.name}, line {self.file.line_at(self.start) + line}"

    def _where(self, data: bytes, row: int) -> str:
        lines = (line for line, _, fields in self._records(data) if len(fields or ()) == self.dialect.width)
        return self._place(next(itertools.islice(lines, row, None), 0))

    def _check_quotes(self, data: bytes) -> None:
        """A quote that is never closed swallows the rows after it without changing any row's width."""
        for first, last, fields in self._records(data, strict=True):
            if fields is None and last > first:
                raise InputError(
                    f"{self._place(first)}: a quoted field begins here and is not closed properly"
                )

    def _malformed(self, data: bytes) -> InputError:
        self._check_quotes(data)
        for line, _, fields in self._records(data):
            wrong = fields is not None and len(fields) != self.dialect.width
            if fields and wrong and self._not_a_row(self.dialect.separator.join(fields)) == _WRONG_WIDTH:
                return InputError(
                    f"{self._place(line)}: {len(fields)} fields where {self.dialect.width} are expected; "
                    "mend the row, or pass --skip-bad-rows"
                )
        return InputError(f"{self._place(0)}: the rows from here on are not delimited text")


def _has_empty(column: pa.Array) -> bool:
    return bool(pc.min(pc.binary_length(column)).as_py() == 0)

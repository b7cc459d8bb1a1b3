"""Reading a byte range of delimited text into columns of text."""

import codecs
import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tensormill.ingest.errors import LayoutError
from tensormill.ingest.formats.batches import NO_QUOTES_HINT, Batch, Notes, Part, concatenated
from tensormill.ingest.formats.commented_headers import MARKED_LINE
from tensormill.ingest.formats.dialects import COMMENT, SPACED_COMMENT, SPACES, Dialect, squeeze
from tensormill.ingest.io import text_files
from tensormill.ingest.io.quoting import ends_inside_quotes, look_like_rows, standard_quotes, without_escapes
from tensormill.ingest.io.text_files import TextFile, TextRange
from tensormill.recipes.columns import from_buffers, from_numpy, is_text, matches, to_numpy, try_cast
from tensormill.spec.errors import InputError

_CACHED_BYTES = 1 << 18
_TRIAL_BYTES = 1 << 14
COMPILED_BYTES = 128 << 20
"""In a smaller file, a compiled parser would not save the time that loading Numba takes."""
_TEXT_TIMES = 3
"""Fields of text gain less for each byte than integers, so their file must be so many times larger."""
_WRONG_WIDTH = "wrong number of fields"
_UNINDENTED_COMMENT = re.compile(rb"(?=[#%])" + SPACED_COMMENT.pattern, re.MULTILINE)
Candidates = Mapping[str, Sequence[pa.DataType]]
"""The types that each column whose spelling does not matter may come in, instead of text."""


def delimited_parts(file: TextFile, dialect: Dialect, candidates: Candidates | None = None) -> list[Part]:
    file = replace(file, escaped=dialect.escaped, content=None)
    spans = file.ranges(dialect.start, dialect.quoted_after)
    head = b""
    if candidates is not None and file.size > text_files.READ_BYTES:
        head = _typed_head(file, dialect)
    types = _first_types(file, dialect, head, candidates) if head and candidates else {}
    is_digits = bool(head) and not head.strip(b"0123456789\r\n" + dialect.separator.encode())
    integers = is_digits and file.size > COMPILED_BYTES
    compiled = integers or (candidates is not None and file.size > _TEXT_TIMES * COMPILED_BYTES)
    return [DelimitedPart(file, *span, dialect, types, integers, compiled) for span in spans]


def _typed_head(file: TextFile, dialect: Dialect) -> bytes:
    """Return the first lines, or nothing if the file must be read as text."""
    head = file.read(dialect.start, min(file.size, dialect.start + _TRIAL_BYTES))
    # A repeat of a header such as 2001 would pass for a row.
    is_numbered = any(name.strip().lstrip("-")[:1].isdigit() for name in dialect.header or ())
    return b"" if dialect.spans or is_numbered or not head.isascii() else head[: head.rfind(b"\n") + 1]


def _first_types(
    file: TextFile, dialect: Dialect, head: bytes, candidates: Candidates
) -> dict[int, pa.DataType]:
    if (parsed := DelimitedPart(file, 0, 0, dialect, {})._parse(head, lenient=True)) is None or not parsed[1]:
        return {}
    return {
        dialect.columns[name]: kind
        for name, kinds in candidates.items()
        for kind in kinds
        if try_cast(parsed[0][dialect.columns[name]], kind) is not None
    }


@dataclass(frozen=True)
class DelimitedPart(TextRange):
    dialect: Dialect
    types: dict[int, pa.DataType]
    """The types of fields that need not be made text first. A block in which one does not fit is all text."""
    integers: bool = False
    """Whether the file begins with plain integers alone. They keep their spelling, so can be labels too."""
    compiled: bool = False
    """Whether fields of any kind are cut out by a kernel, where the lines are plain."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        """Yield one batch, parsed in blocks that become the chunks of its columns."""
        batches = []
        for start, data in self.file.blocks(self.start, self.end, self.dialect.quoted_after):
            part = replace(self, start=start, end=start + len(data))
            batches.append(batch := part.batch_of(data, lenient=lenient))
            # The text need not stay in memory for an error's sake.
            batch.where = partial(part._find, lenient)
        yield concatenated(batches)

    def _find(self, lenient: bool, row: int) -> str:
        return self.batch_of(self.read(), lenient=lenient).where(row)

    def batch_of(self, data: bytes, *, lenient: bool) -> Batch:
        if not data.isascii():
            self.file.decode(data, self.start)
        data, comments = self._without_comments(data, escaped=self.dialect.escaped)
        if self._has_quotes(data):
            data = standard_quotes(data, self.dialect.quoted_after, escaped=self.dialect.escaped)
        parsed = None
        if self.dialect.separator == SPACES:
            # Most such files have single spaces, and squeezing takes as long as parsing.
            parsed = None if b"\t" in data else self._parse(data, lenient=False)
            if parsed is None or any(map(_has_empty, parsed[0].values())):
                squeezed = squeeze(data, quoted=self.dialect.quoted)
                data, indented = self._without_comments(squeezed, escaped=False)
                comments, parsed = comments + indented, None
        parsed = parsed or self._parse(data, lenient=lenient)
        if parsed is None:
            raise self._malformed(data)
        fields, size, skipped = parsed
        if comments:
            skipped["comment"] += comments
        notes = Notes(skipped.total(), skipped, compiled=self.compiled)
        may_span_lines = self._has_quotes(data) and (
            _count(data.rstrip(), "\n") >= size + skipped.total() - _count(data, '"') % 2
        )
        if may_span_lines and (strays := self._check_quotes(data)):
            notes.stray_quotes, notes.first_stray = len(strays), partial(self.place, strays[0])
        columns = {
            name: pc.binary_join_element_wise(*(fields[at + more] for more in range(span)), " ")
            if (span := self.dialect.spans.get(at))
            else fields[at]
            for name, at in self.dialect.columns.items()
        }
        trust_points = self.dialect.separator != ";"
        batch = Batch(columns, size, partial(self._where, data), notes, trust_points)
        self._skip_non_rows(batch, data)
        return batch

    def _has_quotes(self, data: bytes) -> bool:
        return self.dialect.quoted and b'"' in data

    def _without_comments(self, data: bytes, *, escaped: bool) -> tuple[bytes, int]:
        """Empty and count the comments, which keeps the lines' numbers. Lines inside quotes must stay."""
        marked = self.dialect.commented and any(
            mark in data and (data.startswith(mark) or b"\n" + mark in data) for mark in (b"#", b"%")
        )
        if not marked:
            return data, 0
        kept, inside, done, seen = [], False, 0, 0
        plain = without_escapes(data) if escaped else data
        for match in (MARKED_LINE if self.dialect.has_directives else _UNINDENTED_COMMENT).finditer(data):
            between, seen = plain[seen : match.start()], match.start()
            inside = self.dialect.quoted and ends_inside_quotes(between, self.dialect.quoted_after, inside)
            if not inside:
                kept.append(data[done : match.start()])
                done = seen = match.end()
        return b"".join([*kept, data[done:]]), len(kept)

    def _parse(self, data: bytes, *, lenient: bool) -> tuple[dict[int, pa.Array], int, Counter[str]] | None:
        """Return the fields by position, the number of rows, and the lines skipped; None for bad text."""
        dialect = self.dialect
        skipped: Counter[str] = Counter()
        if self.integers:
            from tensormill.kernels.integer_lines import parse_integer_lines

            if (numbers := parse_integer_lines(data, dialect.separator, dialect.width)) is not None:
                columns = {at: pa.chunked_array([from_numpy(numbers[at])]) for at in dialect.columns.values()}
                return columns, numbers.shape[1], skipped

        def on_wrong_width(row: Any) -> str:
            reason = self._not_a_row(row.text)
            skipped[reason] += 1
            return "error" if reason == _WRONG_WIDTH and not lenient else "skip"

        names, quoted = [str(at) for at in range(dialect.width)], self._has_quotes(data)
        used = [str(at) for at in sorted(set(dialect.columns.values()))]
        read = names if dialect.separator == SPACES else used
        if self.compiled and not quoted and (fields := self._split(data, list(map(int, read)))):
            return fields, len(fields[int(read[0])]), skipped
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data or b"\n"),
                pyarrow.csv.ReadOptions(
                    use_threads=False, block_size=_block_size(data, quoted), column_names=names
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=dialect.separator,
                    quote_char=quoted and '"',
                    newlines_in_values=quoted,
                    invalid_row_handler=on_wrong_width,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types={at: self.types.get(int(at), pa.string()) for at in read},
                    null_values=[],
                    include_columns=read,
                ),
            )
        except pa.ArrowInvalid:
            return replace(self, types={})._parse(data, lenient=lenient) if self.types else None
        return {int(name): table[name] for name in read}, table.num_rows, skipped

    def _split(self, data: bytes, read: list[int]) -> dict[int, pa.Array] | None:
        """Return the fields as Arrow would, or None unless every line is a row that fits the types."""
        from tensormill.kernels.text_fields import split_lines

        found = split_lines(
            data.removeprefix(codecs.BOM_UTF8), self.dialect.separator, self.dialect.width, read
        )
        views = {at: from_buffers(*texts) for at, texts in zip(read, found or (), strict=False)}
        with suppress(pa.ArrowInvalid):
            # Either call copies into Arrow's pool, whose pages need not be faulted in again for each part.
            return {
                at: pa.chunked_array(
                    [view.cast(self.types[at]) if at in self.types else pa.concat_arrays([view])]
                )
                for at, view in views.items()
            }
        return None

    def _not_a_row(self, text: str) -> str:
        if not text.strip(f' \t"{self.dialect.separator}'):
            return "empty row"
        return "comment" if COMMENT.match(text) else _WRONG_WIDTH

    def _skip_non_rows(self, batch: Batch, data: bytes) -> None:
        """Skip rows of separators alone, and the header again where files were joined."""
        if all(map(_has_empty, batch.columns.values())):
            empty = np.logical_and.reduce([matches(column, r"^\s*$") for column in batch.columns.values()])
            batch.skip(empty, "empty row")
        if header := self.dialect.header:
            used = {at: batch.columns[name] for name, at in self.dialect.columns.items()}
            if all(map(is_text, used.values())) and _spell(header, used).any():
                # The columns that are not used tell a header from a row whose labels are the same words.
                every = {str(at): at for at in range(min(len(header), self.dialect.width))}
                part = replace(self, dialect=replace(self.dialect, columns=every), types={})
                whole = part._parse(data, lenient=True)
                assert whole
                batch.skip(_spell(header, whole[0]), "repeated header")

    def _records(self, data: bytes, *, strict: bool = False) -> Iterator[tuple[int, int, list[str] | None]]:
        """Yield each record's first line, last line and fields, slowly. Broken quoting has no fields."""
        lines = io.StringIO(data.decode(), newline="")
        quoting: Any = csv.QUOTE_MINIMAL if self.dialect.quoted else csv.QUOTE_NONE
        reader, above = csv.reader(lines, delimiter=self.dialect.separator, strict=strict, quoting=quoting), 0
        while True:
            try:
                fields = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                # The csv module has one class for all its errors.
                yield above, reader.line_num - ("end of data" not in str(error)), None
            else:
                if fields:
                    yield above, reader.line_num - 1, fields
            above = reader.line_num

    def _where(self, data: bytes, row: int) -> str:
        lines = (line for line, _, fields in self._records(data) if len(fields or ()) == self.dialect.width)
        return self.place(next(itertools.islice(lines, row, None), 0))

    def _check_quotes(self, data: bytes) -> list[int]:
        """Return the lines at which a quoted field begins to take in what look like rows.

        A stray quote swallows the rows after it, often without changing any row's width. If nothing closes
        it, or the record that it makes is no row either, that is an error.
        """
        lines, width, strays = data.splitlines(), self.dialect.width, []
        for first, last, fields in self._records(data, strict=True):
            if last <= first:
                continue
            if fields and not look_like_rows(lines[first : last + 1], self.dialect.separator, width):
                continue
            if fields is None or len(fields) != width:
                problem = "a quoted field begins here and is not closed properly; mend the quote"
                raise LayoutError(f"{self.place(first)}: {problem}", NO_QUOTES_HINT)
            strays.append(first)
        return strays

    def _malformed(self, data: bytes) -> InputError:
        self._check_quotes(data)
        for line, _, fields in self._records(data):
            wrong = fields is not None and len(fields) != self.dialect.width
            if fields and wrong and self._not_a_row(self.dialect.separator.join(fields)) == _WRONG_WIDTH:
                hint = "" if self.dialect.is_positional else ", or pass --skip-bad-rows"
                problem = f"{len(fields)} fields where {self.dialect.width} are expected; mend the row"
                return LayoutError(f"{self.place(line)}: {problem}", hint)
        return InputError(f"{self.place(0)}: the rows from here on are not delimited text")


def _count(data: bytes, character: str) -> int:
    """Count a character, several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _block_size(data: bytes, quoted: bool) -> int:
    """Choose blocks that stay in the cache, which parse a third faster, if each holds a record's end."""
    half = _CACHED_BYTES // 2
    if quoted or any(data.find(b"\n", first, first + half) < 0 for first in range(0, len(data) - half, half)):
        return len(data) + 64
    return _CACHED_BYTES


def _spell(header: list[str], columns: dict[int, pa.Array]) -> np.ndarray:
    """Return the rows whose `columns` all equal the header's."""
    same = np.ones(len(next(iter(columns.values()))), bool)
    for at in sorted(columns.keys() & range(len(header)), reverse=True):
        same &= to_numpy(pc.ends_with(columns[at], header[at]))
        if not same.any():
            break
        same &= to_numpy(pc.equal(pc.utf8_trim(columns[at], " \ufeff"), header[at]))
    return same


def _has_empty(column: pa.Array) -> bool:
    return is_text(column) and bool(pc.min(pc.binary_length(column)).as_py() == 0)

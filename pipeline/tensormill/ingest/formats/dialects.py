"""Finding a delimited file's separator, header and first row from its first lines."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tensormill.ingest.errors import LayoutError, TooFewFieldsError
from tensormill.ingest.formats.column_names import find_columns, fold_name, missing_columns
from tensormill.ingest.formats.commented_headers import DIRECTIVES, MARKED_LINE, names_in_comment
from tensormill.ingest.formats.units import are_units
from tensormill.ingest.io.quoting import has_escapes, inside_quotes, quotes_are_text, standard_quotes
from tensormill.ingest.io.text_files import MAX_RECORD_BYTES, TextFile
from tensormill.recipes.numbers import is_gap
from tensormill.spec.errors import InputError

SPACES = " "
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
_SAMPLE_LINES = 1000
_HEADER_LINES = 100
_DESCRIPTIONS = 2
COMMENT = re.compile(r"\s*[#%]")
SPACED_COMMENT = re.compile(rb"^[ \t]*[#%]+(?: [^\r\n]*)?(?=\r?$)", re.MULTILINE)
"""A comment mark with a space after it. `#python` is a comment only if it is not a full row."""
_NUMERAL = re.compile(r"[-+.]?\d[-+\d.,:/ etz]*", re.IGNORECASE)
"""A number, or a date in digits."""
_PLAIN_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?")
_WORD = re.compile(r"[^\W\d]")

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    width: int
    start: int
    """The byte at which the rows begin."""
    columns: dict[str, int]
    header: list[str] | None = None
    titles: int = 0
    """Lines above the header or the first row."""
    spans: dict[int, int] = field(default_factory=dict)
    """How many fields each column takes whose date has its time of day in the next fields."""
    quoted: bool = True
    commented: bool = True
    """Whether a full row that begins with `# ` is a comment, and not a label such as `# of users`."""
    has_directives: bool = False
    """Whether every line that begins with `#` is a comment."""
    escaped: bool = False
    """Whether the first lines show that a backslash escapes quotes."""
    is_positional: bool = False
    """Whether a row's position is its index, so that none can be skipped."""

    @property
    def quoted_after(self) -> bytes:
        """The separators after which a quote opens a field."""
        return _field_ends(self.separator) if self.quoted else b""

    def remarks(self, file: object) -> list[str]:
        remark = f"{file}: {self.titles} title, header or comment line(s) at the top are not read as rows"
        return [remark] if self.titles else []


def _field_ends(separator: str) -> bytes:
    return b" \t" if separator == SPACES else separator.encode()


class Record(NamedTuple):
    fields: list[str]
    start: int
    end: int
    is_comment: bool

    @property
    def filled(self) -> int:
        return sum(map(bool, self.fields))


def full_rows(records: Sequence[Record], width: int) -> list[list[str]]:
    return [row.fields for row in records if len(row.fields) == width and not row.is_comment]


class Split(NamedTuple):
    separator: str
    width: int
    records: list[Record]

    @property
    def rows(self) -> list[list[str]]:
        return full_rows(self.records, self.width)

    def numeric_columns(self) -> Iterator[bool]:
        """Yield whether each column has only numbers below the first row, which may be a header."""
        rows = self.rows[1:] or self.rows
        return (all(_PLAIN_NUMBER.fullmatch(row[at]) for row in rows) for at in range(self.width))


def squeeze(data: bytes, *, quoted: bool) -> bytes:
    """Turn each run of blanks between fields into one space, and drop those around a line."""
    codes = np.frombuffer(data, np.uint8)
    blank = (codes == ord(" ")) | (codes == ord("\t"))
    line_end = (codes == ord("\n")) | (codes == ord("\r"))
    if quoted and b'"' in data:
        blank &= ~inside_quotes(data, b" \t")
    keep = ~(blank & np.append(True, (blank | line_end)[:-1]))
    codes, blank, line_end = np.where(blank, np.uint8(ord(" ")), codes)[keep], blank[keep], line_end[keep]
    return bytes(codes[~(blank & np.append(line_end[1:], True))].tobytes())


@lru_cache
def _even_rows(separator: str, width: int) -> re.Pattern[bytes]:
    """Return a pattern for lines of so many fields, with no comment and no quote but those around a field."""
    mark = re.escape(separator.encode())
    cell = rb'(?:"[^"\\\r\n]*+"|[^"\r\n%s]*+)' % mark
    return re.compile(
        rb"(?:(?![ \t]*[#%%])%s(?:%s%s){%d}(?:\r?\n|\Z))*+[\r\n]*" % (cell, mark, cell, width - 1)
    )


class Sample:
    """The first lines of a file."""

    def __init__(self, file: TextFile, separator: str | None = None, quotes: bool | None = None) -> None:
        self.file, self.lines, self._quotes = file, file.head(_SAMPLE_LINES), quotes
        self._text = b"".join(self.lines)
        file.decode(self._text, file.start)
        self.has_directives = DIRECTIVES.match(self._text) is not None
        self._comment = MARKED_LINE if self.has_directives else SPACED_COMMENT
        if file.separator:
            separator, self._quotes = file.separator, True
        self.separators: tuple[str, ...] = (separator,) if separator else _SEPARATORS
        self._records: dict[str, list[Record]] = {}
        self._offsets = list(itertools.accumulate(map(len, self.lines), initial=file.start))

    @property
    def is_whole(self) -> bool:
        return self._offsets[-1] == self.file.size

    @property
    def is_empty(self) -> bool:
        return self.is_whole and not any(self._comment.sub(b"", line).strip() for line in self.lines)

    def is_even(self, separator: str) -> bool:
        """Return whether there are several lines, and all are plainly rows of one width."""
        if separator == SPACES or len(self.lines) < 2 or (self._quotes is False and b'"' in self._text):
            return False
        return bool(_even_rows(separator, self.lines[0].count(separator.encode()) + 1).fullmatch(self._text))

    def _is_quoted(self, separator: str) -> bool:
        if self._quotes is not None:
            return self._quotes
        return separator != "\t" or not quotes_are_text(self._text)

    def _is_escaped(self, separator: str) -> bool:
        return self._is_quoted(separator) and has_escapes(self._text, _field_ends(separator))

    def dialect(self, separator: str, width: int, start: int, titles: Sequence[Record]) -> Dialect:
        """Return the dialect of rows that begin at `start`, below `titles`, with no column named yet."""
        return Dialect(
            separator,
            width,
            start,
            {},
            titles=len(titles),
            quoted=self._is_quoted(separator),
            commented=separator == SPACES or any(record.is_comment for record in titles),
            has_directives=self.has_directives,
            escaped=self._is_escaped(separator),
        )

    def records(self, separator: str) -> list[Record]:
        """Return the records that are not empty, with their fields stripped."""
        if separator in self._records:
            return self._records[separator]
        comments = [bool(self._comment.match(line)) for line in self.lines]
        quoted = self._is_quoted(separator)
        text = b"".join(
            (line.replace(b'"', b"") if comment and line.count(b'"') % 2 else line).rstrip(b"\r\n") + b"\n"
            for line, comment in zip(self.lines, comments, strict=True)
        )
        if quoted and b'"' in text:
            text = standard_quotes(text, _field_ends(separator), escaped=self._is_escaped(separator))
        reader = csv.reader(
            io.StringIO((squeeze(text, quoted=quoted) if separator == SPACES else text).decode()),
            delimiter=separator,
            skipinitialspace=True,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        )
        records, first = [], 0
        for fields in reader:
            span = self._offsets[first], self._offsets[reader.line_num]
            records.append(Record([text.strip() for text in fields], *span, comments[first]))
            first = reader.line_num
        self._records[separator] = [record for record in records if record.filled]
        return self._records[separator]

    def separators_for(self, width: int) -> list[str]:
        """Return the separators that could give a line so many fields."""
        return [one for one in self.separators if width < 2 or one == SPACES or one.encode() in self._text]

    def best_split(self, least_width: int) -> Split:
        """Return the separator that gives the most rows one width of at least `least_width`."""
        best: Split | None = None
        for separator in self.separators_for(least_width):
            records = self.records(separator)
            widths = Counter(len(row.fields) for row in records if not row.is_comment)
            if wide := [width for width in widths if width >= least_width]:
                split = Split(separator, max(wide, key=widths.__getitem__), records)
                best = split if best is None else self._better(best, split)
        if best is None:
            problem = f"{self.file.name}: no row has {least_width} fields"
            raise TooFewFieldsError(problem, "; is --separator needed?")
        return best

    def _better(self, first: Split, later: Split) -> Split:
        """Choose a split. Spaces and commas also occur in fields, so a later one must do clearly better."""
        if len(later.rows) > 1.5 * len(first.rows):
            return later
        if len(later.rows) < len(first.rows) or later.width <= first.width:
            return first
        if all(later.numeric_columns()) and not all(first.numeric_columns()):
            return later
        if first.separator in ";|" and later.separator == "," and not any(first.numeric_columns()):
            problem = f"{self.file.name}, line 1: the separator could be {first.separator!r} or ','"
            raise LayoutError(problem, "; pass --separator")
        return first


def _header_fields(record: Record, separator: str, below: Sequence[Record]) -> Iterator[list[str]]:
    """Yield the ways to read a line as a header. One behind a comment mark may be separated unlike rows."""
    behind_mark = names_in_comment(record.fields, spaced=separator == SPACES)
    yield from behind_mark[:-1]
    if not (record.is_comment and separator == SPACES):
        yield record.fields
    yield from behind_mark[-1:]
    width = next((len(row.fields) for row in below if not row.is_comment), 0) if behind_mark else 0
    for names in behind_mark:
        if len(words := re.split(r"[\s,]+", SPACES.join(names))) == width:
            yield words


def headers(sample: Sample, wanted: Sequence[str]) -> Iterator[tuple[Dialect, bool]]:
    """Yield each line near the top that has every wanted name, and whether the rows below agree with it."""
    for separator in sample.separators_for(len(set(map(fold_name, wanted)))):
        records = sample.records(separator)
        for number, record in enumerate(records[:_HEADER_LINES]):
            for header in _header_fields(record, separator, records[number + 1 :]):
                if (columns := find_columns(wanted, header, sample.file.name)) is not None:
                    rows = [row for row in records[number + 1 :] if not row.is_comment]
                    width = _width_under(header, rows)
                    agree = 2 * sum(len(row.fields) == width for row in rows) > len(rows)
                    # A title can mention every name too, and then the real header follows it.
                    is_title = rows and rows[0].fields != header and find_columns(wanted, rows[0].fields, "")
                    dialect = sample.dialect(separator, width, record.end, records[:number])
                    commented = dialect.commented or record.is_comment
                    dialect = replace(dialect, columns=columns, header=header, commented=commented)
                    yield dialect, agree and not is_title


def _by_first_line(sample: Sample, wanted: Sequence[str]) -> Dialect | None:
    """Return what `by_header` would find in an even table under its header, from two of its lines."""
    separators = sample.separators_for(len(set(map(fold_name, wanted))))
    if not (separators and sample.is_even(separator := separators[0])):
        return None
    lines = csv.reader(map(bytes.decode, sample.lines[:2]), delimiter=separator, skipinitialspace=True)
    header, row = ([text.strip() for text in fields] for fields in lines)
    if not (any(header) and any(row)) or names_in_comment(header, spaced=False):
        return None
    if (columns := find_columns(wanted, header, sample.file.name)) is None:
        return None
    if row != header and find_columns(wanted, row, ""):  # The first line is then a title.
        return None
    plain = sample.dialect(separator, len(header), sample.file.start + len(sample.lines[0]), [])
    dialect = replace(plain, columns=columns, header=header)
    return _below_descriptions(sample, dialect) if _is_words(row) else dialect


def by_header(sample: Sample, wanted: Sequence[str]) -> Dialect:
    if plain := _by_first_line(sample, wanted):
        return plain
    first = None
    for dialect, convincing in headers(sample, wanted):
        if convincing:
            return _below_descriptions(sample, dialect)
        first = first or dialect
    if first:
        _check_header_width(sample, first)
        return first
    try:
        separator, width, records = sample.best_split(2)
    except InputError:
        separator, width, records = sample.best_split(1)
    top = next(at for at, row in enumerate(records) if len(row.fields) == width and not row.is_comment)
    commented = (
        (names, record.start)
        for record in ([] if _is_words(records[top].fields) else records[:top])
        for names in _header_fields(record, separator, records[top:])
        if len(names) == width
    )
    names, start = next(commented, (records[top].fields, records[top].start))
    remedy = "; if there is no header, name columns by position, as in 1,2,3:day"
    raise missing_columns(wanted, names, sample.file.place(start), remedy)


def _below_descriptions(sample: Sample, dialect: Dialect) -> Dialect:
    """Move the start of the rows past any further lines of the header, such as units or types.

    Such a line has them above every column of numbers. A row may have `guest` or `K2` there, so they must be
    well known, and two must differ unless the line is marked as a comment.
    """
    records = [row for row in sample.records(dialect.separator) if row.start >= dialect.start]
    rows = [row.fields for row in records[_DESCRIPTIONS:] if len(row.fields) == dialect.width]
    for record in records[:_DESCRIPTIONS] if rows else ():
        if len(record.fields) != dialect.width or not _is_words(record.fields):
            break
        numeric = [at for at in range(dialect.width) if all(_NUMERAL.fullmatch(row[at]) for row in rows)]
        words = {record.fields[at] for at in numeric}
        if not are_units(words) or len(words) < (1 if COMMENT.match(record.fields[0]) else 2):
            break
        dialect = replace(dialect, start=record.end, titles=dialect.titles + 1)
    return dialect


def _check_header_width(sample: Sample, dialect: Dialect) -> None:
    """Stop if the rows agree with each other and none with the header: all would be skipped as bad."""
    below = [row for row in sample.records(dialect.separator) if row.start >= dialect.start]
    widths = Counter(len(row.fields) for row in below if not COMMENT.match(row.fields[0]))
    if widths.total() > 1 and all(len(row.fields) != dialect.width for row in below):
        line = sample.file.line_at(dialect.start - 1)
        # By position a comment is skipped anyway, and --header would take the first row with it.
        flag = "" if COMMENT.match(sample.lines[line - 1].decode()) else " and pass --header"
        raise InputError(
            f"{sample.file.name}, line {line}: the header has {dialect.width} fields, and the rows "
            f"{widths.most_common(1)[0][0]}; mend it, or name columns by their positions in the rows, "
            f"as in 1,2,3:day{flag}"
        )


def _width_under(header: list[str], rows: Sequence[Record]) -> int:
    """Return the header's width, allowing for a separator that ends only the header, or only the rows."""
    widths = Counter(len(row.fields) for row in rows)
    usual = widths.most_common(1)[0][0] if rows else len(header)
    longer = [header] if usual < len(header) else [row.fields for row in rows if len(row.fields) == usual]
    return len(header) if any(any(fields[min(usual, len(header)) :]) for fields in longer) else usual


def by_position(sample: Sample, least_width: int, header: bool | None = None) -> tuple[Dialect, list[Record]]:
    """Return the dialect of a file whose columns are named by their numbers from 1, and its first rows."""
    separator, width, records = sample.best_split(least_width)
    titles = 0
    if sample.has_directives:  # They hold the header, so the first row is never one.
        header = False
    while titles < len(records) - 1 and (
        is_title(records[titles], width) or (header is None and _heads_numbers(records, titles, width))
    ):
        titles += 1
    first_row = titles + 1 if header else titles
    above, rows = records[:first_row], records[first_row:]
    dialect = sample.dialect(separator, width, above[-1].end if header else rows[0].start, above)
    names = above[-1].fields if above and len(above[-1].fields) == width else None
    return replace(dialect, columns={str(at + 1): at for at in range(width)}, header=names), rows


def _heads_numbers(records: list[Record], number: int, width: int) -> bool:
    """Return whether a line near the top has words where the rows have numbers or dates, so is no row."""
    fields = records[number].fields
    full = full_rows(records[number + 1 :], width)
    rows = list(itertools.dropwhile(_is_words, full))
    if number >= _HEADER_LINES or not rows or len(full) - len(rows) > 2:
        return False

    def heads(at: int) -> bool:
        below = [row[at] for row in rows if not is_gap(row[at])]
        return not is_gap(fields[at]) and bool(below) and all(map(_NUMERAL.fullmatch, below))

    if len(fields) == width:
        return _is_words(fields) and any(map(heads, range(width)))
    return _is_words(fields[:1]) and heads(0)


def _is_words(fields: list[str]) -> bool:
    return all(_WORD.search(text) and not _NUMERAL.fullmatch(text) for text in fields if text)


def is_title(record: Record, width: int) -> bool:
    """Return whether it is a comment, or words that are no row. A short line of numbers is a bad row."""
    if record.is_comment or (len(record.fields) != width and COMMENT.match(record.fields[0])):
        return True
    has_words = any(re.search(r"[^\W\d]{2}", text) for text in record.fields)
    return has_words and record.filled == 1 and width > 1

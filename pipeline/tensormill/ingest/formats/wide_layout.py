"""Finding a wide table's header, row labels and columns of numbers from its first lines."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tensormill.ingest.formats.column_names import find_columns, require_columns
from tensormill.ingest.formats.commented_headers import names_in_comment
from tensormill.ingest.formats.dialects import SPACES, Dialect, Record, Sample, is_title
from tensormill.ingest.formats.stacked_headers import StackedHeader, stacked_header
from tensormill.recipes.columns import is_text
from tensormill.recipes.numbers import is_value, is_word, parse_numbers
from tensormill.spec.errors import InputError
from tensormill.spec.modes import is_position
from tensormill.spec.options.ingest import MatrixOptions

TOTAL = r"(?i)^(?:grand )?totals?:?$"
TOTAL_HINT = "pass --totals drop if it sums the others, or --totals keep"


class Layout(NamedTuple):
    """Columns go by their positions from 1."""

    dialect: Dialect
    labels: list[str]
    """The columns that together label a row."""
    cells: list[str]
    margin: list[str]
    """Columns after the last that the first lines fill, such as a separator ending each line makes."""
    names: list[str] | None
    remarks: list[str]
    words: list[str]
    """Columns of text that are not read."""


def find_layout(sample: Sample, options: MatrixOptions) -> Layout:
    separator, width, records = sample.best_split(2)
    used = max(len(row.fields) - _trailing_blanks(row) for row in records if len(row.fields) == width)
    titles = _count_titles(records, used, separator, options.header)
    top, rows = records[titles], [row.fields for row in records[titles + 1 :] if len(row.fields) == width]
    place = sample.file.place(top.start)
    # R leaves out the corner above the row labels.
    lacks_corner = len(top.fields) == width - 1 and used == width
    fields = ["", *top.fields] if lacks_corner else top.fields
    first = (fields + [""] * width)[:used]
    has_header = _is_header(first, rows) if options.header is None else options.header
    commented = _names_above(first, records[:titles], separator) if options.header is None else None
    if commented and has_header is not False:
        # Between spaces, any remark of the right length passes for names.
        has_header = None if separator == SPACES and not sample.has_directives else False
    if has_header is None:
        raise InputError(f"{place}: could be column labels or values; pass --header or --no-header")
    if has_header and (any(top.fields[width:]) or len(fields) < used):
        raise InputError(f"{place}: the header has {len(top.fields)} fields, and the rows {width}")
    start, remarks = top.start, []
    if has_header:
        stack = stacked_header(first, records[:titles], records[titles + 1 :], width)
        start, rows, titles = records[titles + stack.below].end, rows[stack.below :], titles - stack.above
        if len(stack.levels) > 1:
            remarks.append(f"the header has {len(stack.levels)} rows")
    else:
        rows = [first, *rows]
        stack = StackedHeader([commented or [str(at + 1) for at in range(used)]])
        if commented:
            remarks.append("the column labels are from the comment above the rows; --no-header ignores it")
    header = stack.lowest

    labels = _label_columns(options.label_column, header, place, has_header or is_word(first[0]))
    others = [at for at in range(used) if at not in labels]
    unread = {at: "holds text" for at in others if _holds_text(rows, at, whole=sample.is_whole)}
    if options.totals != "keep":
        totals = [at for at in others if any(re.match(TOTAL, level[at]) for level in stack.levels)]
        if totals and options.totals is None:
            raise InputError(f"{place}: total column: {stack.name(totals[0])!r}; {TOTAL_HINT}")
        unread |= dict.fromkeys(totals, "is a total")
    if not (cells := [at for at in others if at not in unread]):
        raise InputError(f"{place}: no column of numbers; for one row per entry, use `ingest table`")
    remarks += [f"column {stack.name(at)!r} {reason} and is not read" for at, reason in unread.items()]
    names = stack.names(cells) if has_header or commented else None
    _refuse_repeats(names or [], cells, place)
    if options.label_column is None and has_header and header[0] and not any(is_word(row[0]) for row in rows):
        late = [at for at, reason in unread.items() if at > cells[0] and reason == "holds text"]
        if late or not _could_be_ids([row[0] for row in rows if row[0]]):
            raise InputError(
                f"{place}: column {header[late[0] if late else 0]!r} may or may not hold the row labels; "
                "name the one that does with --label-column, or pass --label-column 0"
            )
        remarks.append("the numbers in column 1 are row labels; --label-column 0 reads them as values")

    margin, words = range(used, width), [at for at, reason in unread.items() if reason == "holds text"]
    dialect = replace(
        sample.dialect(separator, width, start, records[:titles]),
        columns={str(at + 1): at for at in (*labels, *cells, *margin)},
        header=header if has_header and is_word(header[0]) else None,
        is_positional=not labels,
    )
    return Layout(dialect, _named(labels), _named(cells), _named(margin), names, remarks, _named(words))


def frame_layout(
    columns: list[str], levels: list[str], head: pa.Table, options: MatrixOptions, where: str
) -> Layout:
    """Return a frame's layout. `head` has its first rows: the `columns`, then the `levels` of its index."""
    header, kinds = [*columns, *levels], head.schema.types
    untyped = [at for at in range(len(columns)) if not is_numeric(kinds[at])]
    labels = _label_columns(options.label_column, header, where, 0 in untyped)
    if options.label_column is None and levels:
        labels = list(range(len(columns), len(header)))
    unread = {}
    for at in (at for at in untyped if at not in labels):
        texts = [[cell or ""] for cell in head.column(at).to_pylist()] if is_text(head.column(at)) else None
        if texts is None or _holds_text(texts, 0, whole=False):
            unread[at] = "holds text" if texts else f"holds {kinds[at]}"
    words = _named(unread)
    totals = [at for at, name in enumerate(columns) if at not in labels and re.match(TOTAL, name)]
    if totals and options.totals is None:
        raise InputError(f"{where}: total column: {columns[totals[0]]!r}; {TOTAL_HINT}")
    unread |= dict.fromkeys(totals if options.totals == "drop" else (), "is a total")
    if not (cells := [at for at in range(len(columns)) if at not in unread and at not in labels]):
        raise InputError(f"{where}: no column of numbers; for one row per entry, use `ingest table`")
    _refuse_repeats(names := [columns[at].strip() for at in cells], cells, where)
    remarks = [f"column {columns[at]!r} {reason} and is not read" for at, reason in unread.items()]
    dialect = Dialect("", len(header), 0, {str(at + 1): at for at in (*labels, *cells)}, header)
    return Layout(dialect, _named(labels), _named(cells), [], names, remarks, words)


def is_numeric(kind: pa.DataType) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(check(kind) for check in checks)


def _named(positions: Iterable[int]) -> list[str]:
    return [str(at + 1) for at in positions]


def _names_above(first: list[str], titles: list[Record], separator: str) -> list[str] | None:
    """Return the words of a comment that has a different one for each column, if `first` could be values."""
    values = [cell for cell in first[1:] if is_value(cell)]
    if not values or not first[0] or _are_years(_ascending(sorted(set(values)))):
        return None
    for title in reversed(titles):
        for names in names_in_comment(title.fields, spaced=separator == SPACES):
            if len(names) == len(set(names)) == len(first) and all(map(is_word, names)):
                return names
    return None


def _refuse_repeats(names: list[str], cells: list[int], place: str) -> None:
    """Stop at two columns that share a label, which would be summed."""
    fields: dict[str, int] = {}
    for name, at in zip(names, cells, strict=False):
        if (first := fields.setdefault(unicodedata.normalize("NFC", name), at)) != at:
            raise InputError(
                f"{place}: fields {first + 1} and {at + 1} are both labelled {name!r}; rename one of them"
            )


def _trailing_blanks(row: Record) -> int:
    return next(count for count, field in enumerate(reversed(row.fields)) if field)


def _count_titles(records: list[Record], used: int, separator: str, header: bool | None) -> int:
    """Count the lines above the table, which are words that fill at most half the width."""
    for number, record in enumerate(records[:-1]):
        below = records[number + 1].fields
        # Above a labelled row of values, `% of GDP,2001,2002` is the header.
        is_full = separator != SPACES and record.filled == used and header is not False
        if record.is_comment and is_full and is_word(below[0]) and _is_header(below, []) is None:
            return number
        if header is not False and _heads_values(record.fields, records[-1].fields):
            return number
        sparse = any(map(is_word, record.fields)) and record.filled <= used / 2 and record.filled < used - 1
        is_heading = is_title(record, used) and (record.fields[0] or used > 2)
        if not (is_heading or (sparse and header is not False)):
            return number
    return len(records) - 1


def _heads_values(fields: list[str], row: list[str]) -> bool:
    """Return whether a line is blank at its start, and has a word above each of a row's several values."""
    above = [field for field, cell in zip(fields, row, strict=False) if is_value(cell)]
    return not fields[0] and len(fields) == len(row) and len(above) > 1 and all(map(is_word, above))


def _is_header(fields: list[str], rows: list[list[str]]) -> bool | None:
    """Return whether a line is the header, or None if it could as well be a row of values."""
    corner, cells = fields[0], fields[1:]
    numbers = [cell for cell in cells if is_value(cell)]
    words = [cell for cell in cells if is_word(cell)]
    if corner and not is_word(corner) and not words:
        # Years, or the 0, 1, 2 that pandas writes, may head a table that has no row labels.
        run = _ascending(fields)
        return None if len(run) > 2 and (_are_years(run) or (run == np.arange(len(run))).all()) else False
    if not corner and any(is_word(row[0]) for row in rows):
        return True
    # Words above words describe a row, as a country's code does beside its name.
    if any(is_word(fields[at]) and not _holds_text(rows, at, whole=True) for at in range(1, len(fields))):
        return True if len(words) >= len(numbers) or not is_value(corner) else None
    if rows and not any(map(is_value, rows[0])) and _are_years(_ascending(sorted(set(numbers)))):
        return True  # A year may head several columns, which the next line tells apart.
    run = _ascending(numbers) if len(_ascending(numbers)) else _ascending(numbers[::-1])
    return True if _is_even(run) or _are_years(run) or run.tolist() in ([0, 1], [1, 2]) else None


def _ascending(fields: list[str]) -> np.ndarray:
    """Return the fields as numbers if each is greater than the one before, and otherwise none."""
    values = parse_numbers(pa.array(fields, pa.string()), None)[0]
    return values if (np.abs(values) < 1e15).all() and (np.diff(values) > 0).all() else values[:0]


def _is_even(run: np.ndarray) -> bool:
    return len(run) > 2 and np.allclose(np.diff(run), run[1] - run[0])


def _could_be_ids(fields: list[str]) -> bool:
    """Return whether the fields are distinct whole numbers, or the steps of a scale."""
    return (all(map(str.isdigit, fields)) and len(set(fields)) == len(fields)) or _is_even(_ascending(fields))


def _are_years(run: np.ndarray) -> bool:
    return bool(len(run) and (run % 1 == 0).all() and run[0] >= 1700 and run[-1] <= 2200)


def _label_columns(given: str | None, header: list[str], where: str, usual: bool) -> list[int]:
    if given is None:
        return [0] if usual else []
    # A column's name may have a comma of its own.
    names = [given] if find_columns([given], header, where) else map(str.strip, given.split(","))
    return [at for name in names if (at := _position(name, header, where)) >= 0]


def _position(name: str, header: list[str], where: str) -> int:
    if is_position(name) and int(name) <= len(header):
        return int(name) - 1
    return require_columns([name], header, where)[name]


def _holds_text(rows: list[list[str]], at: int, *, whole: bool) -> bool:
    """Detect codes, units or notes. Unless `rows` are the `whole` table, numbers may follow a few words."""
    if any(is_value(row[at]) for row in rows):
        return False
    words = sum(is_word(row[at]) and any(map(str.isalnum, row[at])) for row in rows)
    return words > (0 if whole else len(rows) / 2)

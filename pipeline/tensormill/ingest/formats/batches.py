"""Columns read from part of a file, with the bookkeeping of which rows are kept and why."""

import itertools
import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from tensormill.recipes.columns import Spelling
from tensormill.recipes.numbers import gaps_among, parse_numbers
from tensormill.spec.errors import InputError

NO_QUOTES_HINT = ", or pass --no-quotes if this file encloses no field in quotes"
NESTED_VALUES = "holds lists or objects; give one row per value"
MAX_UNREAD_NAMED = 1000
_REMEDIES = {
    "decimal": "could have a decimal mark or a thousands mark; pass --decimal . or --decimal ,",
    "date_order": "could be read in more than one order; pass --date-order dmy, mdy or ymd",
    "time_format": "could be epoch seconds, a spreadsheet's day number or a date's digits; "
    "pass --time-format epoch, excel or a pattern such as %d%m%Y",
}


@dataclass
class Notes:
    """What reading some rows has shown."""

    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    shown: set[tuple[str, str, str]] = field(default_factory=set)
    """(option, column, value): a convention that the values prove."""
    assumed: set[tuple[str, str, str]] = field(default_factory=set)
    """Likewise, a usual convention that was taken for want of proof."""
    mirrored: int = 0
    """How many of the rows a symmetric matrix implies and does not list."""
    height: int = 0
    """The number of the last row of a matrix without labels, which may have no entry to show it."""
    doubt: Callable[[], str] | None = None
    """Words for a value that cannot be read until a convention is settled."""
    stray_quotes: int = 0
    """Quoted fields that run over lines which look like rows."""
    first_stray: Callable[[], str] | None = None
    """The file and line of the first. It may be slow."""
    compiled: bool = False
    """Whether the file is so large that compiled kernels save more time than loading them takes."""
    unread: dict[str, str] = field(default_factory=dict)
    """The first files that were skipped whole, each with its reason."""
    packed_facts: list[str] = field(default_factory=list)
    """The `facts` as JSON. One text is far quicker to send and to journal than an object for each file."""

    @property
    def facts(self) -> Iterator[tuple[str, str, Any]]:
        """(file, name, value), in the order of reading: what the ledger of documents is made from."""
        return itertools.chain.from_iterable(map(json.loads, self.packed_facts))

    def state(self, facts: Iterable[tuple[str, str, Any]]) -> None:
        self.packed_facts.append(json.dumps(list(facts)))

    def warnings(self) -> list[str]:
        if self.first_stray is None:
            return []
        more = f", as do {self.stray_quotes - 1:,} more in this file" if self.stray_quotes > 1 else ""
        return [
            f"{self.first_stray()}: a quoted field takes in later lines that look like rows{more}; "
            f"if they are rows, mend the quote{NO_QUOTES_HINT}"
        ]

    def add(self, other: "Notes") -> None:
        self.stray_quotes += other.stray_quotes
        self.first_stray = self.first_stray or other.first_stray
        self.compiled |= other.compiled
        self.rows += other.rows
        self.mirrored += other.mirrored
        self.skipped += other.skipped
        self.shown |= other.shown
        self.assumed |= other.assumed
        self.packed_facts += other.packed_facts
        self.unread.update(itertools.islice(other.unread.items(), MAX_UNREAD_NAMED - len(self.unread)))


@dataclass
class Batch:
    columns: dict[str, pa.Array]
    size: int
    where: Callable[[int], str]
    """The file and line of a row. It may be slow."""
    notes: Notes = field(default_factory=Notes)
    trust_points: bool = True
    names_columns: bool = True
    """Whether errors name the column. They need not if `where` says which field is meant."""
    first_row: int = 0
    """Rows before this batch in the same part of the file."""
    lenient: bool = False
    settled: dict[tuple[str, str], str] = field(default_factory=dict)
    """Conventions by (option, column) that other rows have proved."""

    def __post_init__(self) -> None:
        self.keep = np.ones(self.size, bool)
        self.notes.rows += self.size

    def skip(self, rows: np.ndarray, reason: str) -> None:
        """Leave out `rows`. Each is counted once, under its first reason."""
        if count := int(np.count_nonzero(rows & self.keep)):
            self.notes.skipped[reason] += count
            self.keep &= ~rows

    def reject(self, rows: np.ndarray, column: str, problem: str, hint: str = "") -> None:
        """Stop at the first of `rows`, unless bad rows are to be skipped."""
        if not self.lenient and (bad := rows & self.keep).any():
            row = int(bad.argmax())
            raise InputError(f"{self.where(row)}: {problem}: {self._quote(column, row)}{hint and '; '}{hint}")
        self.skip(rows, problem)

    def kept(self, array: np.ndarray) -> np.ndarray:
        return array if self.keep.all() else array[self.keep]

    def note(self, option: str, column: str, spelling: Spelling) -> None:
        if spelling.shown:
            self.notes.shown.add((option, column, spelling.shown))
        if spelling.assumed:
            self.notes.assumed.add((option, column, spelling.assumed))
        if (row := spelling.doubtful_row) is not None and self.notes.doubt is None:
            self.notes.doubt = lambda: f"{self.where(row)}: {self._quote(column, row)} {_REMEDIES[option]}"

    @contextmanager
    def reading(self, column: str, meaning: str) -> Iterator[None]:
        """Turn the failure of a conversion that a column's type does not allow into an `InputError`."""
        try:
            yield
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid, pa.ArrowTypeError):
            kind = self.columns[column].type
            raise InputError(f"{self.where(0)}: {column} holds {kind}, not {meaning}") from None

    def numbers(
        self, column: str, decimal: str | None, problem: str = "not a finite number"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the column's finite values, and which rows are blank. Anything else is rejected."""
        mark = decimal or self.settled.get(("decimal", column))
        with self.reading(column, "numbers"):
            values, spelling = parse_numbers(self.columns[column], mark, trust_points=self.trust_points)
        self.note("decimal", column, spelling)
        unread = ~np.isfinite(values)
        blank = gaps_among(self.columns[column], unread)
        self.reject(unread & ~blank, column, problem)
        return values, blank

    def values(self, column: str, decimal: str | None, *, has_gaps: bool) -> np.ndarray:
        """Return the values of entries. A blank one is rejected, unless the tensor may have gaps."""
        values, blank = self.numbers(column, decimal)
        if has_gaps:
            self.skip(blank, "no value")
        self.reject(blank, column, "no value", "pass --skip-bad-rows, or --absent unobserved")
        return values

    def _quote(self, column: str, row: int) -> str:
        try:
            value = self.columns[column][row].as_py()
        except OverflowError:  # A time beyond Python's years.
            value = self.columns[column][row].value
        text = "" if value is None else str(value)
        quoted = repr(text if len(text) <= 60 else f"{text[:60]}...")
        return f"{quoted} in column {column}" if self.names_columns else quoted


def concatenated(batches: Sequence[Batch]) -> Batch:
    """Join batches with chunked columns, without copying those."""
    firsts = np.cumsum([0, *(batch.size for batch in batches)]).tolist()

    def where(row: int) -> str:
        at = bisect_right(firsts, row, hi=len(batches)) - 1
        return batches[at].where(row - firsts[at])

    columns = {}
    for name in batches[0].columns:
        parts = [batch.columns[name] for batch in batches]
        kind = parts[0].type if len({part.type for part in parts}) == 1 else pa.string()
        columns[name] = pa.chunked_array([chunk for part in parts for chunk in part.cast(kind).chunks], kind)
    whole = Batch(columns, firsts[-1], where, trust_points=batches[0].trust_points)
    whole.keep, whole.notes = np.concatenate([batch.keep for batch in batches]), Notes()
    for batch in batches:
        whole.notes.add(batch.notes)
    return whole


def numbered(place: str, above: int) -> Callable[[int], str]:
    """Return a `Batch.where` for formats that have no lines."""
    return lambda row: f"{place} {above + row + 1}"


class Part(Protocol):
    """What one task reads of a file."""

    @property
    def size(self) -> int:
        """Its rough size in bytes."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]: ...


@dataclass(frozen=True)
class InOrder:
    """Parts that one task must read in turn, because a row's position is its index."""

    parts: list[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        first_row = 0
        for batch in all_batches(self.parts):  # Skipping a malformed row would shift all that follow.
            batch.first_row = first_row
            first_row += batch.size
            yield batch


def all_batches(parts: Sequence[Part], *, lenient: bool = False) -> Iterator[Batch]:
    return (batch for part in parts for batch in part.batches(lenient=lenient))


def as_arrow(series: Any) -> pa.Array:
    """Return a Polars series as one Arrow array, without the string views that few kernels take."""
    import polars as pl

    return series.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())

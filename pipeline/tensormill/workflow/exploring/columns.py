"""What the columns of a table are for, as far as some of its rows and their names show."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tensormill.analysis.topics.date_columns import are_dates
from tensormill.ingest.formats.batches import as_arrow
from tensormill.ingest.formats.column_names import find_columns, fold_name
from tensormill.ingest.formats.samples import TableSample
from tensormill.recipes.time_bins import MINUTE, bin_numbers, unit_for
from tensormill.recipes.times import TimeRule, parse_times
from tensormill.spec.errors import InputError
from tensormill.spec.modes import ModeColumn, TimeUnit
from tensormill.spec.wording import some_of
from tensormill.store.recipe import Recipe

_NUMBER = r"^[-+]?(?:\d*|\d{1,3}(?:[.,' ]\d{3}){1,2}|\d{1,3}(?:[,' ]\d{3})+)(?:[.,]\d+)?(?:[eE][-+]?\d+)?$"
"""With marks of thousands too, but no date or address of a host."""
_NO_LABEL = r"^\d\d?:\d\d|^[\[{]"
"""A time of day, or a list."""
_EPOCH = r"^(?:[3-9]\d{8}|[12]\d{9})(?:\d{3}){0,3}(?:\.\d+)?$"


def _words(names: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(names.split())})s?\b")


_IDS = _words("id code key user item node station src dst source target from to")
_COUNTS = _words(
    "count n total value amount quantity qty entrie ride rider passenger trip view visit click hit sale unit "
    "case death birth freq frequency volume revenue"
)
_CALENDAR = _words("year month day hour minute week weekday quarter time")
_MEASURES = _words("score price rating weight byte size duration delay distance age goal lat lon")
_PROSE_WORDS, _MOST_BINS, _USUAL_ROWS, _FEWEST_BINS = 8, 6000, 30, 16


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    values: pl.Series
    """Those that are not blank."""
    is_numeric: bool

    @classmethod
    def of(cls, values: pl.Series) -> "Column":
        filled = values.filter(~values.str.to_lowercase().is_in(["", "na", "n/a", "null", "nan"]))
        return cls(values.name, filled, _mostly(filled, _NUMBER))

    @property
    def distinct(self) -> int:
        return self.values.n_unique()

    @property
    def entropy(self) -> float:
        return float(self.values.unique_counts().entropy() or 0)

    def is_called(self, names: re.Pattern[str]) -> bool:
        return bool(names.search(fold_name(re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name))))


def _mostly(values: pl.Series, pattern: str) -> bool:
    return len(values) > 0 and values.str.contains(pattern).sum() >= 0.95 * len(values)


class Choice(NamedTuple):
    options: dict[str, Any]
    """Those of the ingest."""
    reasons: list[str]


def prose_choice(sample: TableSample) -> Choice | None:
    """Return how to read the rows as documents, if a column has long and varied text."""
    lengths = {}
    for column in map(Column.of, sample.rows):
        heads = column.values.str.head(2000)
        # A script without spaces has about a word for every two characters.
        words = heads.str.count_matches(r"\p{L}+\W*\s|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2}").sum()
        if column.distinct > len(column.values) / 2 and not _mostly(heads, r"^[\[{]\s*[\"'\]{\[]"):
            lengths[column.name] = words / len(sample.rows)
    if max(lengths.values(), default=0) < _PROSE_WORDS - 1:
        return None
    options = {"text": [text := max(lengths, key=lengths.__getitem__)]}
    reason = f"Each row is read as a document, whose text is the column {text}. To read a log, give --modes."
    if sample.has_header and (ids := find_columns(["id"], sample.rows.columns, "")):
        values = sample.rows.to_series(ids["id"])
        if values.n_unique() < len(values) or (values == "").any():
            return Choice(options | {"id": "none"}, [reason])
    return Choice(options, [reason])


class LogColumns:
    def __init__(self, sample: TableSample, rule: TimeRule) -> None:
        self._sample, self._rule = sample, rule
        columns = map(Column.of, sample.rows)
        self._columns = [
            one for one in columns if one.distinct > 1 and len(one.values) >= 0.6 * len(sample.rows)
        ]
        self._times = list(filter(self._is_time, self._columns))

    def _is_time(self, column: Column) -> bool:
        if not self._sample.has_header and _mostly(column.values, _EPOCH):
            return True
        recipe = Recipe.parse({"time_format": self._rule.pattern, "date_order": self._rule.date_order})
        if not are_dates(column.name, column.values.to_numpy(), recipe):
            return False
        # A column such as dep_time or wait_time has small numbers, of which some could be years.
        return not column.is_numeric or _mostly(column.values, r"^(?:1[6-9]|20)\d\d$|^\d{5}")

    def _labels(self, *, with_codes: bool) -> list[Column]:
        """Return the columns whose values recur and name something, from the one that tells most."""
        found = []
        for column in self._columns:
            if column in self._times or _mostly(column.values, _NO_LABEL):
                continue
            if column.distinct > 0.9 * len(column.values) and len(column.values) > 20:
                continue
            if not column.is_numeric or self._is_id(column) or (with_codes and _may_be_code(column)):
                found.append(column)
        return sorted(
            found,
            key=lambda one: (one.distinct > len(one.values) / 2, -round(one.entropy, 6), one.is_numeric),
        )

    def _is_id(self, column: Column) -> bool:
        """Return whether it has numbers that are named like ids, or are an end of the edges in a list."""
        if not _mostly(column.values, r"^\d+$"):
            return False
        if column.is_called(_IDS) or re.search("(?i)(?<!pa)(?<!val)id$", column.name):
            return True
        ends = [one for one in self._columns if one not in self._times][:2]
        is_edge_list = (not self._sample.has_header or len(self._sample.rows.columns) <= 4) and len(ends) == 2
        return is_edge_list and not _is_amount(column) and column in ends and _overlap(*ends) > 0

    def _chosen_labels(self, time: Column | None) -> list[Column]:
        """Return up to two. Numbers that merely look like codes are no labels of series that need none."""
        plain = self._best_of(self._labels(with_codes=False))
        return plain if self._are_series(plain, time) else self._best_of(self._labels(with_codes=True))

    def _best_of(self, labels: list[Column]) -> list[Column]:
        pairs = [pair for pair in combinations(labels, 2) if _overlap(*pair) and not self._determines(*pair)]
        if pairs:
            chosen = list(max(pairs, key=lambda pair: _overlap(*pair)))
        else:
            chosen = [*labels[:1], *(one for one in labels[1:] if not self._determines(labels[0], one))][:2]
        return sorted(chosen, key=lambda one: self._sample.rows.columns.index(one.name))

    def _are_series(self, labels: Sequence[Column], time: Column | None) -> bool:
        """Return whether the labels have one row at each step of a regular time, so counts say nothing."""
        if time is None:
            return False
        rows = self._sample.rows
        micros = parse_times(as_arrow(rows[time.name]), self._rule).micros
        key = rows.select(one.name for one in labels).hash_rows() if labels else np.zeros(len(rows))
        steps = (
            pl.DataFrame({"key": key, "time": micros})
            .sort("time")
            .select(pl.col("time").diff().over("key"))["time"]
            .drop_nulls()
        )
        usual = steps.median() if len(steps) >= 0.8 * len(rows) else None
        # Months differ by a tenth.
        return bool(usual) and ((steps / usual - 1).abs() <= 0.11).sum() >= 0.8 * len(steps)

    def _determines(self, first: Column, second: Column) -> bool:
        """Return whether nearly every value of the first has one of the second, as a city has its country."""
        pairs = self._sample.rows.select(first.name, second.name).n_unique()
        return pairs <= first.distinct + 0.05 * min(first.distinct, len(first.values) - first.distinct)

    def _value(self, modes: Sequence[Column]) -> str | None:
        """Return the column to sum, if the table has one row for each cell, with an amount or a measure."""
        numbers = (one for one in self._columns if one.is_numeric and one not in (*modes, *self._times))
        amounts = [one for one in numbers if not (self._is_id(one) or one.is_called(_CALENDAR))]
        counts = [one for one in amounts if one.is_called(_COUNTS)]
        time = next((one for one in modes if one in self._times), None)
        if amounts and self._are_series([one for one in modes if one is not time], time):
            return (counts or amounts)[0].name
        if not counts and len(amounts) == 1 and len(modes) < 3 and not _is_amount(amounts[0]):
            counts = amounts
        if not counts or counts[0].values.str.starts_with("-").any():
            return None
        is_by_cell = self._sample.rows.select({one.name for one in modes}).n_unique() >= 0.99 * len(
            self._sample.rows
        )
        return counts[0].name if is_by_cell or fold_name(counts[0].name) in ("count", "n") else None

    def _unit(self, column: Column, *, is_summed: bool) -> TimeUnit:
        times = parse_times(as_arrow(column.values), self._rule)
        if not times.valid.any():
            return "day"  # Ingest says what is wrong with them.
        moments, uses = np.unique(times.micros[times.valid], return_counts=True)
        first, last = np.quantile(moments, [0.01, 0.99], weights=uses, method="inverted_cdf")
        if last - first < _FEWEST_BINS * 60 * MINUTE:
            return "minute" if last - first < _FEWEST_BINS * 10 * MINUTE else "10min"
        uses = uses * self._sample.size / uses.sum()
        spans = (np.ptp(bin_numbers(moments[[0, -1]], "day")), last - first)
        # Days show the week; hours are for a log that has too few of those.
        most = _MOST_BINS if spans[1] < 28 * 24 * 60 * MINUTE else min(_MOST_BINS, int(spans[0]) + 1)
        usual = 0 if is_summed else min(_USUAL_ROWS, self._sample.size / (2 * _FEWEST_BINS))
        return unit_for(moments, uses, most, usual)

    def choice(self, given: Sequence[str], value: str | None) -> Choice:
        """Return how to read the log, with the modes and the value that are given, if any are."""
        header, by_name = self._sample.rows.columns, {fold_name(one.name): one for one in self._columns}
        if given:
            modes = list(map(ModeColumn.parse, given))
            columns = [by_name.get(fold_name(mode.column)) for mode in modes]
        else:
            time = max(self._times, key=lambda one: (len(one.values), not one.is_numeric), default=None)
            columns = [*self._chosen_labels(time), *([time] if time else [])]
            modes = [ModeColumn(one.name, one.name, None) for one in columns if one]
            if not time and len(modes) < 2:
                raise InputError(
                    f"cannot tell which of the columns {some_of(header)} hold labels and times; name them, "
                    "as in --modes user,item,time:day, or pass --set format=text if each file is a document"
                )
        known = [one for one in columns if one]
        if value is None and known:
            value = self._value(known)
        value = None if value and value.lower() == "none" else value
        labels = [
            at
            for at, one in enumerate(columns)
            if one and one not in self._times and not modes[at].reads_times
        ]
        pairs = [pair for pair in combinations(labels, 2) if _overlap(*(columns[at] for at in pair))]
        for at, (mode, column) in enumerate(zip(modes, columns, strict=True)):
            if column and column in self._times and not mode.reads_times:
                modes[at] = mode = mode._replace(unit=self._unit(column, is_summed=bool(value)))
            if not (given or self._sample.has_header):
                ends = dict(zip(pairs[0], ("source", "target"), strict=True)) if pairs else {}
                modes[at] = mode._replace(name=ends.get(at, "time" if mode.unit else f"column{mode.column}"))
        options: dict[str, Any] = {"modes": list(map(_spelt, modes))}
        options |= {"same": [modes[at].name for at in pairs[0]]} if pairs else {}
        options |= {"value": value} if value else {}
        used = {fold_name(name) for name in (*(mode.column for mode in modes), value or "")}
        amounts = f"sums the column {value}" if value else "counts the rows"
        reasons = [f"The table is read as a log with the modes {', '.join(options['modes'])}, and {amounts}."]
        if unused := [name for name in header if fold_name(name) not in used]:
            reasons.append(
                f"These columns are not used: {some_of(unused)}. --modes and --value choose others."
            )
        return Choice(options, reasons)


def _is_amount(column: Column) -> bool:
    return any(map(column.is_called, (_COUNTS, _MEASURES, _CALENDAR)))


def _may_be_code(column: Column) -> bool:
    """Return whether it has whole numbers of one length, as the codes of a catalogue are."""
    lengths = column.values.str.len_chars()
    return _mostly(column.values, r"^\d{3,}$") and lengths.n_unique() == 1 and not _is_amount(column)


def _overlap(first: Column | None, second: Column | None) -> float:
    """Return the share of the values that two columns have in common, if that makes them one set; else 0."""
    if not (first and second) or min(first.distinct, second.distinct) < 4:
        return 0
    shared = first.values.unique().is_in(second.values.unique().implode()).sum()
    overlap = int(shared) / max(first.distinct, second.distinct)
    return overlap if overlap >= 0.25 else 0


def _spelt(mode: ModeColumn) -> str:
    is_plain = mode.name == mode.column and "=" not in mode.column
    ending = mode.unit or mode.cycle
    return (
        ("" if is_plain else f"{mode.name.replace('=', ' ')}=")
        + mode.column
        + (f":{ending}" if ending else "")
    )

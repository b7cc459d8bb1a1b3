"""Which of the documents' columns hold dates, and reading those. Ingest keeps every column as text."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tensormill.recipes.columns import blank_among, from_strings, is_blank
from tensormill.recipes.times import DAY, TimeRule, Times, parse_times
from tensormill.spec.errors import InputError
from tensormill.store.arrays import AnyArray, chunks_of
from tensormill.store.recipe import Recipe

_DATE_NAME = re.compile(
    r"date|time|year|quarter|month|week|day|period|created|published|posted|(?:^|_)(?:at|ts|sent)$",
    re.IGNORECASE,
)
_NUMBER, _DIGIT, _YEAR = (
    re.compile(r"\s*-?\d+(?:\.\d*)?\s*"),
    re.compile(r"\d"),
    re.compile(r"(?<!\d)[12]\d{3}(?!\d)"),
)
_SAMPLED, _LONGEST_DATE, _LEAST_DATED = 200, 64, 0.75


class Dates(NamedTuple):
    moments: np.ndarray
    """Microseconds since 1970, on the clock of the recipe's time zone."""
    is_dated: np.ndarray
    is_blank: np.ndarray


def date_column(columns: Mapping[str, AnyArray], recipe: Recipe) -> str | None:
    """Return the first column that has dates: `date`, then others with such a name, then the rest."""
    names = sorted(columns, key=lambda name: (name.casefold() != "date", not _DATE_NAME.search(name)))
    return next((name for name in names if are_dates(name, columns[name], recipe)), None)


def are_dates(name: str, column: AnyArray, recipe: Recipe) -> bool:
    """Return whether most of a sample are dates.

    Any number is some moment, and 1.2.10 some day. So those count only under a name such as `year`, and a
    number only if it is not a small one, as a duration or the number of a month is.
    """
    sample, is_named = _sample(column), bool(_DATE_NAME.search(name))
    sign = _DIGIT if is_named else _YEAR
    likely = [text for text in sample if len(text) <= _LONGEST_DATE and sign.search(text)]
    if not is_named:
        likely = [text for text in likely if not _NUMBER.fullmatch(text)]
    if not likely or len(likely) < _LEAST_DATED * len(sample):
        return False
    times = _parsed(from_strings(likely), recipe)
    is_dated, spelling = times.valid, times.spellings.get("time_format")
    if spelling and not (spelling.shown or "").startswith("YYYY"):
        is_dated = is_dated & (np.abs(times.micros) > 1000 * DAY)
    return bool(is_dated.sum() >= _LEAST_DATED * len(sample))


def _sample(column: AnyArray) -> list[str]:
    """Return some values, evenly spaced, of the first chunk that has any."""
    for _, chunk in chunks_of(column):
        filled = chunk[chunk != ""]
        if sample := [text for text in filled[:: -(-len(filled) // _SAMPLED) or 1] if not is_blank(text)]:
            return sample
    return []


def _parsed(values: pa.Array, recipe: Recipe) -> Times:
    """Return the times by the pattern that ingest was given; or without it, if it is another column's."""
    if pattern := recipe.stored.get("time_format"):
        times = parse_times(values, TimeRule(pattern, recipe.date_order))
        if times.valid.any():
            return times
    return parse_times(values, TimeRule(None, recipe.date_order))


def read_dates(name: str, values: pa.Array, recipe: Recipe) -> Dates:
    """Return the dates of a column's distinct `values`, or refuse them if they can be read in two ways."""
    times = _parsed(values, recipe)
    for option, spelling in times.spellings.items():
        if spelling.doubtful_row is not None:
            raise InputError(
                f"dates such as {values[spelling.doubtful_row].as_py()!r} in the column {name!r} can be read "
                f"in several ways: ingest with --{option.replace('_', '-')}, and fit again"
            )
    return Dates(times.wall_clock(recipe.timezone or "UTC"), times.valid, blank_among(values, ~times.valid))

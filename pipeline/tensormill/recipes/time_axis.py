"""Which mode is time, and where its labels lie on an evenly spaced axis."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import IntEnum, auto

import numpy as np

from tensormill.recipes.time_bins import bin_starts
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.period import period
from tensormill.store.modes import Mode

MOST_STEPS = 2_000_000
_SPARSEST = 20
"""An axis with more steps than this for each label is taken for uneven times."""
_TIME_NAMES = ("date", "timestamp", "year", "quarter", "month", "week", "day", "period", "time", "hour")
"""Longer spans come first: beside days, hours are those of a day and come round again."""
_NUMBERED = re.compile(r"([^\W\d]*[ _]?)(-?\d{1,19}(?:\.\d+)?)(?: \[YR\d{4}\])?")
"""Such as 17, t17, X1960 or the World Bank's 1960 [YR1960]."""
_MONTH_CODE = re.compile(r"^(\d{4})[Mm](\d\d?)$")
_SAMPLED_LABELS = 64
_DIGITS, _LETTERS = re.compile(r"\d+"), re.compile(r"[^\W\d]+")
_MOST_STRAYS = 0.25


class _Sign(IntEnum):
    """What may show that a mode is time, from the surest."""

    UNIT = auto()
    DATES = auto()
    NAME_AND_NUMBERS = auto()
    LAST_WITHOUT_LABELS = auto()
    YEARS = auto()
    NAME = auto()
    LAST_WITH_NUMBERS = auto()


_GUESSES = (_Sign.LAST_WITHOUT_LABELS, _Sign.LAST_WITH_NUMBERS)


def time_mode(modes: Sequence[Mode], given: str | None) -> int:
    """Return the place of the mode that is named, or else of the one that is most surely time."""
    names = [mode.name for mode in modes]
    if given is not None:
        return find_mode(given, names)
    if not (signs := _signs(modes)):
        raise InputError(
            f"none of the modes ({', '.join(names)}) is known to be time: "
            "ingest it with a unit, such as time:day, or name it with --time"
        )
    return next(iter(signs))


def time_modes(modes: Sequence[Mode]) -> list[int]:
    """Return the `time_mode`, then the other modes that are time. A numbered last mode alone gives none."""
    signs = _signs(modes)
    known = [at for at, sign in signs.items() if sign not in _GUESSES]
    return list(dict.fromkeys([next(iter(signs)), *known])) if known else []


def _signs(modes: Sequence[Mode]) -> dict[int, _Sign]:
    """Return the signs of the modes that may be time, by place, from the surest."""
    ranked = []
    for at, mode in enumerate(modes):
        name = mode.name.casefold().removesuffix("s")
        span = _TIME_NAMES.index(name) if name in _TIME_NAMES else len(_TIME_NAMES)
        if sign := _sign(mode, is_named=name in _TIME_NAMES, is_last=at == len(modes) - 1):
            # Of several with a unit it is the first, to which an ingest's since and until apply.
            ranked.append((sign, (0, at) if sign == _Sign.UNIT else (span, -at), at))
    return {at: sign for sign, _, at in sorted(ranked)}


def _sign(mode: Mode, *, is_named: bool, is_last: bool) -> _Sign | None:
    if mode.unit:
        return _Sign.UNIT
    sampled = _first_moments(mode) if mode.length else None
    if sampled is None:
        return _Sign.NAME if is_named else None
    if sampled.dtype.kind == "M":
        return _Sign.DATES
    if is_named:
        return _Sign.NAME_AND_NUMBERS
    if _is_calendar(sampled):
        return _Sign.YEARS
    if is_last:
        return _Sign.LAST_WITHOUT_LABELS if mode.labels is None else _Sign.LAST_WITH_NUMBERS
    return None


def _first_moments(mode: Mode) -> np.ndarray | None:
    rows = np.arange(min(mode.length, _SAMPLED_LABELS))
    if (moments := moments_of(mode, rows)) is not None:
        return moments
    strays = among_dates(mode, rows)
    return moments_of(mode, rows[~strays]) if strays.any() else None


def among_dates(mode: Mode, rows: np.ndarray) -> np.ndarray:
    """Return a mask of the few `rows`, such as Average, without which all have `moments_of` as dates.

    Words alone are tried first, and then every label that is not shaped like most.
    """
    labels = mode.texts(rows)
    shapes = np.array([_LETTERS.sub("a", _DIGITS.sub("0", label)) for label in labels])
    (usual, _), *_ = Counter(shapes.tolist()).most_common(1)
    for strays in (np.char.find(shapes, "0") < 0, shapes != usual):
        if 0 < strays.sum() <= len(rows) * _MOST_STRAYS:
            moments = moments_of(mode, rows[~strays])
            if moments is not None and _is_calendar(moments):
                return strays
    return np.zeros(len(rows), bool)


def not_a_date(label: str, mode: Mode) -> InputError:
    """Return the error for a label that `among_dates` finds."""
    return InputError(
        f"{label!r} is not a date, as the other labels of {mode.name} are: mend or remove it in the source"
    )


def _is_calendar(moments: np.ndarray) -> bool:
    return moments.dtype.kind == "M" or bool(((moments >= 1700) & (moments <= 2200)).all())


def moments_of(mode: Mode, rows: np.ndarray) -> np.ndarray | None:
    """Return these rows' labels as dates, or else as numbers; or None if they are neither."""
    if mode.labels is None:
        return rows + float(mode.first_label)
    if mode.unit:
        return bin_starts(mode.texts(rows), mode.unit).astype("M8[us]")
    # Every fit of CP asks which mode is time, and most need not load Arrow for that.
    from tensormill.recipes.columns import from_strings
    from tensormill.recipes.times import TimeRule, parse_times

    labels = [_MONTH_CODE.sub(r"\1-\2", label) for label in mode.texts(rows)]
    numbered = [match for label in labels if (match := _NUMBERED.fullmatch(label))]
    if len(numbered) == len(labels) and len({match[1].casefold() for match in numbered}) == 1:
        numbers = np.array([match[2] for match in numbered], np.float64)
        times = parse_times(from_strings(match[2] for match in numbered), TimeRule())
        spelling = times.spellings.get("time_format")
        are_digits_of_dates = spelling and (spelling.shown or "").startswith("YYYYMM")
        return times.micros.astype("M8[us]") if are_digits_of_dates and times.valid.all() else numbers
    with suppress(ValueError):
        return np.array([period(label)[0] for label in labels], "M8[us]")
    readings = [parse_times(from_strings(labels), TimeRule(None, order)) for order in ("dmy", "mdy", "ymd")]
    dates = [reading.micros.astype("M8[us]") for reading in readings if reading.valid.all()]
    # Read in the wrong order, the firsts of the months would lie in clumps.
    return min(dates, key=lambda moments: _even_steps(moments).max(), default=None)


def steps_of(moments: np.ndarray, name: str, *, weekends: bool = True) -> np.ndarray:
    """Return each one's distance from the earliest, in the longest step that reaches them all.

    Without `weekends`, Monday follows Friday if nothing is dated between them, as at an exchange.
    """
    if len(np.unique(moments)) < len(moments):
        raise InputError(f"two labels of {name} stand for the same time")
    steps = _even_steps(moments)
    if not weekends and moments.dtype.kind == "M":
        days = np.unique(moments.astype("M8[D]"))
        if len(days) == len(moments) and np.is_busday(days).all():
            steps = min(steps, np.busday_count(days[0], moments.astype(days.dtype)), key=np.max)
    if steps.max() >= min(MOST_STEPS, _SPARSEST * len(steps)):
        raise InputError(
            f"the {len(steps):,} times of {name} are not evenly spaced, or lie too far apart: "
            f"ingest them with a wide enough unit, such as {name}:month"
        )
    return steps


def _even_steps(moments: np.ndarray) -> np.ndarray:
    if moments.dtype.kind == "M":
        ticks = [moments.astype(f"M8[{unit}]").astype(np.int64) for unit in ("us", "s", "m", "h", "D", "M")]
    else:
        # Decimals such as 2001.083 and 2001.167 are steps only to within their rounding.
        spans = moments - moments.min()
        least = np.diff(np.unique(spans)).min(initial=spans.max() or 1)
        ranks = np.argsort(np.argsort(spans))
        counted = np.cumsum(np.rint(np.diff(np.sort(spans), prepend=0) / least))[ranks]
        is_even = np.allclose(counted * spans.max() / (counted.max() or 1), spans, rtol=0, atol=least / 8)
        fine = spans if (spans % 1 == 0).all() else spans / spans.max() * 2**50
        ticks = [(counted if is_even else fine).clip(max=2**62).astype(np.int64)]
    distinct = [count - count.min() for count in ticks if len(np.unique(count)) == len(np.unique(ticks[0]))]
    return min((count // max(1, np.gcd.reduce(count)) for count in distinct), key=np.max)


def within(moments: np.ndarray, since: str | None, until: str | None) -> np.ndarray:
    """Return which of them lie in the period, whose ends are included."""
    inside = np.ones(len(moments), bool)
    for end, (text, compare) in enumerate([(since, np.greater_equal), (until, np.less_equal)]):
        try:
            if text is not None:
                is_dated = moments.dtype.kind == "M"
                inside &= compare(moments, np.datetime64(period(text)[end]) if is_dated else float(text))
        except ValueError as error:
            reason = error if is_dated else "the times are numbers, so give a number"
            raise InputError(f"{('since', 'until')[end]}: {reason} (got {text!r})") from None
    return inside

"""Calendar dates in their usual spellings. A log has few distinct ones, so each is read in Python."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np

from tensormill.recipes.columns import ROW_BY_ROW, Spelling

_MONTH_NAMES = "january february march april may june july august september october november december"
_DAY_NAMES = "monday tuesday wednesday thursday friday saturday sunday"
_MONTHS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
_FILLERS = {name[:size] for name in _DAY_NAMES.split() for size in (3, 4, 5, 9)}
_FILLERS |= {"st", "nd", "rd", "th", "of", "at"}
_ALLOWED = re.compile(r"\w[a-z0-9\s,./_\-年月日]{0,60}")
_TOKEN = re.compile(r"[a-z]+|[0-9]+")
_EPOCH = date(1970, 1, 1).toordinal()
_CENTURY_PIVOT = 69


def _date(year: str, month: str | int, day: str = "1") -> date:
    if len(year) not in (2, 4) or len(day) > 2 or len(str(month)) > 2:
        raise ValueError(year)
    century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_PIVOT else 2000
    return date(century + int(year), int(month), int(day))


def _read(text: str, order: str) -> date:
    tokens = [token for token in _TOKEN.findall(text) if token not in _FILLERS]
    words, numbers = list(filter(str.isalpha, tokens)), list(filter(str.isdigit, tokens))
    year_first = bool(numbers) and len(numbers[0]) == 4
    match words, numbers:
        case ["w"], [year, week, *day] if year_first and len(day) < 2:
            return date.fromisocalendar(int(year), int(week), int(day[0]) if day else 1)
        case ["q"], [first, second]:
            year, quarter = (first, second) if year_first else (second, first)
            return _date(year, 3 * int(quarter) - 2)
        case [name], [year] if name in _MONTHS and year_first:
            return _date(year, _MONTHS[name])
        case [name], [first, second] if name in _MONTHS:
            return _date(first, _MONTHS[name], second) if year_first else _date(second, _MONTHS[name], first)
        case [], [digits] if len(digits) == 8:
            return _date(digits[:4], digits[4:6], digits[6:])
        case [], [first, second] if 4 in (len(first), len(second)):
            return _date(first, second) if year_first else _date(second, first)
        case [], [first, _, _] if order != "ymd" or len(first) > 1:
            parts = dict(zip("ymd" if year_first else order, numbers, strict=True))
            return _date(parts["y"], parts["m"], parts["d"])
    raise ValueError(text)


def _day_number(text: str, order: str) -> int | None:
    try:
        return _read(text, order).toordinal() - _EPOCH if _ALLOWED.fullmatch(text) else None
    except (ValueError, OverflowError):
        return None


def _read_only_as(order: str, readings: dict[str, list[int | None]]) -> np.ndarray | bool:
    """Mark the dates that no other order can read, unless one can read a date that this `order` cannot."""
    can_read = {name: np.array([day is not None for day in days]) for name, days in readings.items()}
    ours, others = can_read.pop(order), np.logical_or(*can_read.values())
    return False if (others > ours).any() else ours > others


def parse_dates(texts: Sequence[str], order: str | None) -> tuple[list[int | None], Spelling]:
    """Return days since 1970 for lower-case `texts`, by default in the `order` that reads the most."""
    if order:
        return [_day_number(text, order) for text in texts], ROW_BY_ROW
    readings = {order: [_day_number(text, order) for text in texts] for order in ("dmy", "mdy", "ymd")}
    fewest = min(days.count(None) for days in readings.values())
    best = [order for order, days in readings.items() if days.count(None) == fewest]
    chosen = readings[best[0]]
    if len(best) == 1:
        return chosen, Spelling(best[0], proof=lambda: _read_only_as(best[0], readings))
    if all(days == chosen for days in readings.values()):
        return chosen, ROW_BY_ROW
    differing = [at for at, day in enumerate(chosen) if any(readings[other][at] != day for other in best)]
    # Where dates are written with points, the day comes first.
    doubtful = [at for at in differing if best[0] != "dmy" or texts[at].count(".") < 2]
    return chosen, Spelling(None, min(doubtful, default=None), "dmy" if differing else None)

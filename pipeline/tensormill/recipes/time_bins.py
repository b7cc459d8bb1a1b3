"""Numbering calendar periods, naming them, and finding dates that lie far from the rest."""

from datetime import date, timedelta
from typing import get_args

import numpy as np

from tensormill.kernels.coordinates import Tally
from tensormill.spec.modes import MINUTES, CalendarUnit, Cycle, TimeUnit

MINUTE = 60_000_000
_HOUR = 60 * MINUTE
BINS_PER_YEAR = {"hour": 8766, "day": 365, "week": 52, "month": 12, "quarter": 4, "year": 1}
BINS_PER_YEAR |= {unit: 8766 * 60 // minutes for unit, minutes in MINUTES.items()}
_MONTHS_PER_BIN = {"month": 1, "quarter": 3, "year": 12}
_DAYS_SINCE_MONDAY_IN_1970 = 3
_UNITS: tuple[TimeUnit, ...] = get_args(CalendarUnit)
CYCLE_LABELS: dict[Cycle, list[str]] = {
    "hour_of_day": [str(hour) for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month_of_year": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}


def bin_numbers(wall_clock: np.ndarray, unit: TimeUnit) -> np.ndarray:
    """Return the bin of each time, given in microseconds. Bin 0 holds the first moment of 1970."""
    if unit in MINUTES:  # Single minutes outrun 32 bits in the year 6053.
        return (wall_clock // (MINUTES[unit] * MINUTE)).clip(max=2**31 - 1).astype(np.int32)
    if unit == "hour":
        return (wall_clock // _HOUR).astype(np.int32)
    days = wall_clock // (24 * _HOUR)
    if unit in ("day", "week") or not len(days):
        return ((days + _DAYS_SINCE_MONDAY_IN_1970) // 7 if unit == "week" else days).astype(np.int32)
    # Calendar arithmetic is slow, so it is done once per day and not once per row.
    first = days.min()
    months = np.arange(first, days.max() + 1).astype("M8[D]").astype("M8[M]").astype(np.int32)
    return (months // _MONTHS_PER_BIN[unit]).take(np.subtract(days, first, out=days), mode="clip")


def cycle_places(wall_clock: np.ndarray, cycle: Cycle) -> np.ndarray:
    """Return the place of each time, given in microseconds, among the cycle's `CYCLE_LABELS`."""
    if cycle == "weekday":
        return (bin_numbers(wall_clock, "day") + _DAYS_SINCE_MONDAY_IN_1970) % 7
    return bin_numbers(wall_clock, "hour" if cycle == "hour_of_day" else "month") % len(CYCLE_LABELS[cycle])


def bin_labels(bins: np.ndarray, unit: TimeUnit) -> np.ndarray:
    """Return labels such as 2001-05-14T16, 2001-05-14, 2001-W20 (ISO weeks), 2001-05, 2001-Q2 or 2001."""
    if unit in MINUTES:
        return np.datetime_as_string((bins.astype(np.int64) * MINUTES[unit]).astype("M8[m]")).astype(object)
    if unit == "week":
        weeks = ((date(1970, 1, 1) + timedelta(weeks=number)).isocalendar() for number in bins.tolist())
        return np.array([f"{week.year:04}-W{week.week:02}" for week in weeks], object)
    if unit == "quarter":
        return np.array([f"{1970 + number // 4:04}-Q{number % 4 + 1}" for number in bins.tolist()], object)
    code = {"hour": "h", "day": "D", "month": "M", "year": "Y"}[unit]
    return np.datetime_as_string(bins.astype(np.int64).astype(f"M8[{code}]")).astype(object)


def bin_starts(labels: np.ndarray, unit: TimeUnit) -> np.ndarray:
    """Return the first hour, or minute, of each bin that `bin_labels` has named."""
    if unit == "week":
        labels = np.array([date.fromisoformat(label) for label in labels])
    elif unit == "quarter":
        labels = np.array([f"{label[:-3]}-{3 * int(label[-1]) - 2:02}" for label in labels])
    return labels.astype("M8[m]" if unit in MINUTES else "M8[h]")


def bins_named(labels: np.ndarray, unit: TimeUnit) -> np.ndarray:
    """Return the numbers of the bins that `bin_labels` has named."""
    return bin_numbers(bin_starts(labels, unit).astype("M8[us]").astype(np.int64), unit)


def inner_ends(rows: Tally) -> tuple[int, int]:
    """Return the positions of the first and last bins but for a few rows at either end.

    Few: at most 1% of the rows, or in a small log up to 5 rows and a fifth of it.
    """
    total = rows.sums.sum()
    few = max(total / 100, min(5, total // 5))
    before, after = (int(np.cumsum(rows.sums[::step]).searchsorted(few, "right")) for step in (1, -1))
    return before, len(rows.sums) - 1 - after


def main_span(rows: Tally, unit: TimeUnit) -> tuple[int, int]:
    """Return the first and last bins once a few isolated far-off dates are left out.

    Far off: beyond a gap longer than a year and than twice the span of the rows that are kept.
    """
    bins, (low, high) = rows.indices.astype(np.int64), inner_ends(rows)
    while True:
        reach = max(2 * (bins[high] - bins[low] + 1), BINS_PER_YEAR[unit] + 1)
        gaps = np.flatnonzero(np.diff(bins) > reach)
        wider = int(gaps[gaps < low].max(initial=-1)) + 1, int(gaps[gaps >= high].min(initial=len(bins) - 1))
        if wider == (low, high):
            return int(bins[low]), int(bins[high])
        low, high = wider


def unit_for(moments: np.ndarray, uses: np.ndarray, most_periods: int, usual_count: float) -> TimeUnit:
    """Return the finest unit that gives few periods, and full ones, and is no finer than the dates are.

    `uses` are the records at each of the distinct `moments`. The first and last hundredth of those do not
    count towards the span. Few records are still given two periods, if any unit does that.
    """
    finest = max((at for at, unit in enumerate(_UNITS) if _begin_periods(moments, unit)), default=0)
    ends = np.quantile(moments, [0.01, 0.99], weights=uses, method="inverted_cdf")
    chosen = _UNITS[finest]
    for unit in _UNITS[finest:]:
        if (span := int(np.ptp(bin_numbers(ends, unit))) + 1) == 1:
            break
        chosen, filled = unit, len(np.unique(bin_numbers(moments, unit)))
        if span <= most_periods and uses.sum() >= usual_count * min(span, filled):
            break
    return chosen


def _begin_periods(moments: np.ndarray, unit: TimeUnit) -> bool:
    """Return whether each is the first moment of a period, as dates written like 2001-05 are of months."""
    if len(moments) > len(bins := np.unique(bin_numbers(moments, unit))) * 4:  # A few spellings of each.
        return False
    starts = bin_starts(bin_labels(bins, unit), unit).astype("M8[us]").astype(np.int64)
    return bool(np.isin(moments, starts).all())

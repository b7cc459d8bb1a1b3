"""Changes of the clocks, which move a daily cycle by an hour if the bins are in UTC."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

_ZONES = (
    *("America/New_York", "America/Chicago", "America/Los_Angeles", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "Europe/Berlin", "Europe/Moscow", "Africa/Cairo"),
    *("Asia/Jerusalem", "Asia/Tehran", "Australia/Sydney", "Pacific/Auckland"),
)
"""Between them they have nearly all the dates on which clocks change."""
_HOUR, _WEEK = timedelta(hours=1), timedelta(weeks=1)
_CYCLES = 3
_LEAST_GAIN = 6.0
"""By how many times a bin's squared error a change of the clocks must fit better than none."""


class ClockChange(NamedTuple):
    utc: datetime
    local: datetime
    """What the clocks showed as they were changed. Neither time has a zone."""
    hours: int
    """1 if they went forward, and -1 if back."""


def clock_changes(start: datetime, end: datetime) -> list[ClockChange]:
    """Return the changes of the world's clocks between two times, in order."""
    found, start = set(), max(start, datetime(1970, 1, 1))
    first = start.replace(minute=0, second=0, microsecond=0, tzinfo=UTC)
    weeks = [first + at * _WEEK for at in range((min(end, datetime(2200, 1, 1)) - start) // _WEEK + 2)]
    for zone in map(ZoneInfo, available_timezones().intersection(_ZONES)):

        def offset(moment: datetime, zone: ZoneInfo = zone) -> timedelta:
            return moment.astimezone(zone).utcoffset() or timedelta()

        for week, (before, after) in zip(weeks, pairwise(map(offset, weeks)), strict=False):
            if abs(after - before) == _HOUR:
                hours = (week + at * _HOUR for at in range(_WEEK // _HOUR + 1))
                utc = next(hour for hour in hours if offset(hour) == after).replace(tzinfo=None)
                found.add(ClockChange(utc, utc + before, (after - before) // _HOUR))
    return sorted(change for change in found if start < change.utc <= end)


def local_bins(totals: np.ndarray, moves: list[tuple[int, int]], period: int, day: int) -> np.ndarray:
    """Return each bin's place by the clocks that the log keeps to.

    Each of the `moves` is a bin, and the number of bins by which some clocks change there. It is made if the
    week after it then fits the cycles before it clearly better, and no other move of that week does as well.
    """
    places, roots = np.arange(len(totals)), np.sqrt(totals)
    for at, step in moves:
        earlier = np.arange(max(0, at - _CYCLES * max(period, 7 * day)), at)
        # The last bin may be unfinished.
        week = np.arange(at, min(at + 7 * day, len(totals) - 1))
        if at < day or not len(week):
            continue
        cycle = period if at >= period else day
        profile = _profile(places[earlier] % cycle, roots[earlier], cycle)
        rivals = [other for other, same in moves if same == step and at <= other < week[-1] - day // 2]
        as_it_is, moved, *later = (
            _misfit(roots[week], profile[(places[week] + step * (week >= first)) % cycle])
            for first in (len(totals), at, *rivals)
        )
        if as_it_is - moved > _LEAST_GAIN * moved / len(week) and moved <= min(later, default=moved):
            places[at:] += step
    return places


def _profile(phases: np.ndarray, roots: np.ndarray, period: int) -> np.ndarray:
    """Return the median at each place in the cycle."""
    ordered, counts = roots[np.lexsort((roots, phases))], np.bincount(phases, minlength=period)
    starts = np.cumsum(counts) - counts
    return np.asarray(
        ordered.take([starts + (counts - 1) // 2, starts + counts // 2], mode="clip").mean(axis=0)
    )


def _misfit(roots: np.ndarray, expected: np.ndarray) -> float:
    """Return the squared error of the steps from bin to bin. A holiday or an outage hardly adds to that."""
    return float(np.square(np.diff(roots - expected)).sum())

"""Counts, lists, dates and durations as they stand in a sentence."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from tensormill.recipes.time_bins import bin_starts
from tensormill.spec.modes import TimeUnit
from tensormill.spec.wording import number_of
from tensormill.store.modes import Mode

Amount = float | np.integer
_QUARTERS = ("first", "second", "third", "fourth")
_DURATIONS = (("second", 1, 90), ("minute", 60, 90), ("hour", 3600, 48), ("day", 86_400, np.inf))
"""Each unit, its seconds, and how many of it are too many."""


def clipped(text: str, room: int = 60) -> str:
    text = " ".join(text[: 4 * room].split())
    return text if len(text) <= room else text[: room - 1].rstrip() + "…"


def number(value: Amount) -> str:
    return f"{value:,.0f}" if 100 <= abs(float(value)) < 1e15 else f"{value:.3g}"


def share(part: Amount, whole: Amount) -> str:
    """Return a percentage that is 0% or 100% only if it is exactly so."""
    percent = 100 * part / whole if whole else 0
    if 0 < percent < 0.1 or 99.5 <= percent < 100:
        return "under 0.1%" if percent < 1 else "over 99%"
    return f"{percent:.1f}%" if 0 < percent < 10 else f"{percent:.0f}%"


def joined(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def and_others(names: Sequence[str], total: int | np.integer) -> str:
    """Return the names of some of `total`, with the number of the rest."""
    return joined([*names, number_of(total - len(names), "other")] if total > len(names) else names)


def quoted(words: Sequence[str]) -> str:
    return joined([f"“{clipped(word)}”" for word in words])


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def left_out(summary: Mapping[str, Any], noun: str) -> list[str]:
    """Return a sentence on the records that an ingest skipped, if it skipped any."""
    if not (skipped := summary["rows_skipped"]):
        return []
    total, reason = sum(skipped.values()), max(skipped, key=skipped.get)
    some = "" if skipped[reason] == total else f"{skipped[reason]:,} of them: "
    return [f"This leaves out {number_of(total, noun)} ({some}{reason})."]


def duration(seconds: float) -> str:
    """Return the time, rounded up, so that "within" it is true."""
    name, size = next((name, size) for name, size, most in _DURATIONS if seconds < most * size)
    steps = 10 if size > 60 and seconds < 10 * size else 1
    return f"{(length := np.ceil(seconds / size * steps) / steps):g} {name if length == 1 else name + 's'}"


def period(label: str, unit: TimeUnit) -> str:
    start: datetime = bin_starts(np.array([label], object), unit).astype("M8[m]").item()
    day = f"{start.day} {start:%B} {start.year}"
    names = {
        "day": day,
        "week": f"the week of {day}",
        "month": f"{start:%B} {start.year}",
        "quarter": f"the {_QUARTERS[(start.month - 1) // 3]} quarter of {start.year}",
        "year": str(start.year),
    }
    return names.get(unit, f"{start:%H:%M} on {day}")


def during(first: str, last: str | None, unit: TimeUnit) -> str:
    """Return "in May 2001", "from 4 May to 8 June 2001" or, without a `last` bin, "from May 2001 on"."""
    start = period(first, unit)
    if last is None:
        return f"from {start} on"
    if first == last:
        return f"{'at' if ':' in start else 'on' if unit == 'day' else 'in'} {start}"
    if unit == "week":
        days = bin_starts(np.array([first, last], object), unit).astype("M8[D]") + np.array([0, 6])
        return during(str(days[0]), str(days[1]), "day")
    end = period(last, unit)
    if unit in ("day", "month") and start[-5:] == end[-5:]:
        start = start[:-5]
    return f"from {start} to {end}"


def over(periods: Mode, first: int = 0, last: int = -1) -> str:
    """Return the time from one row of a mode of periods to another."""
    assert periods.unit
    labels = periods.texts()
    return during(labels[first], labels[last], periods.unit)


def spanned(periods: Mode) -> str:
    """Return the time of all the periods. Days would overstate it where the last week is not full."""
    return f"in the weeks {over(periods)}" if periods.unit == "week" and periods.length > 1 else over(periods)


def during_seconds(first: int, last: int) -> str:
    """Return the days of two times, which are seconds since 1970."""
    first_day, last_day = np.array([first, last], "M8[s]").astype("M8[D]").astype(str)
    return during(first_day, last_day, "day")

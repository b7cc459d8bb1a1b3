"""When a part of a log is busiest: in one stretch of time, or at a place in the day, the week or the year."""

import calendar
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from tensormill.analysis.findings.finding import Series
from tensormill.analysis.findings.sentences import number, over
from tensormill.recipes.time_bins import BINS_PER_YEAR, CYCLE_LABELS, bin_starts, cycle_places
from tensormill.spec.modes import Cycle
from tensormill.store.modes import Mode

_CYCLES: dict[Cycle, tuple[int, float]] = {
    "hour_of_day": (8766, 365),
    "weekday": (365, 52),
    "month_of_year": (12, 1),
}
"""How many of its places, and how many whole cycles, a year has."""
_LEAST_CYCLES, _LEAST_RATIO = 3, 1.25
_LEAST_GAIN = 12
"""In log-likelihood. The best of the stretches that are tried gains less by chance."""


class Timing(NamedTuple):
    words: str
    bins: np.ndarray
    """A mask of the time bins."""
    profile: Series | None = None
    """If they recur, the part's share at each place in the cycle."""


def _cycles(time: Mode) -> Iterator[tuple[Cycle, np.ndarray]]:
    """Yield each cycle that the bins can show and that recurs, with each bin's place in it."""
    assert time.unit
    per_year = BINS_PER_YEAR[time.unit]
    starts = bin_starts(time.texts(), time.unit).astype("M8[us]").astype(np.int64)
    for cycle, (places, turns) in _CYCLES.items():
        if per_year >= places and time.length / per_year * turns >= _LEAST_CYCLES:
            yield cycle, cycle_places(starts, cycle)


def _in_cycle(cycle: Cycle, first: int, last: int) -> str:
    if cycle == "hour_of_day":
        return f"between {first:02}:00 and {(last + 1) % 24:02}:00"
    if cycle == "month_of_year":
        start, end = calendar.month_name[first + 1], calendar.month_name[last + 1]
        return f"in {start} of each year" if first == last else f"from {start} to {end} of each year"
    start, end = calendar.day_name[first], calendar.day_name[last]
    named = {(0, 4): "on weekdays", (5, 6): "at weekends", (first, first): f"on {start}s"}
    return named.get((first, last), f"from {start}s to {end}s")


def _gains(inside: np.ndarray, among: np.ndarray, part: float, whole: float) -> np.ndarray:
    """Return the log-likelihood gained by a higher share of its own for each candidate, if that is large."""
    expected = among * part / whole
    is_raised = inside * (whole - among) > _LEAST_RATIO * (part - inside) * among
    gains = rel_entr(inside, expected) + rel_entr((part - inside).clip(0), (part - expected).clip(1e-9))
    return np.where(is_raised & (among < 0.9 * whole), gains, 0)


def timing(part: np.ndarray, whole: np.ndarray, time: Mode) -> Timing | None:
    """Return the times at which the `part` has most clearly more than its share of the `whole`, if any."""
    totals, best, found = (part.sum(), whole.sum()), float(_LEAST_GAIN), None
    for ratio in (1.1, 1.25, 1.5, 2, 4):  # The stretch with the largest excess over so many times its share.
        excess = np.append(0, np.cumsum(part - ratio * whole * totals[0] / totals[1]))
        end = int(np.argmax(excess - np.minimum.accumulate(excess)))
        first = end - int(np.argmin(excess[end::-1]))
        if (gain := _gains(part[first:end].sum(), whole[first:end].sum(), *totals).item()) > best:
            bins = np.arange(time.length)
            best = gain
            found = Timing(over(time, first, end - 1), (bins >= first) & (bins < end))
    for cycle, places in _cycles(time):
        size = len(CYCLE_LABELS[cycle])
        firsts, lengths = np.indices((size, size - 1)).reshape(2, -1)
        runs = (np.arange(size) - firsts[:, None]) % size <= lengths[:, None]
        inside, among = (np.bincount(places, amounts, size) for amounts in (part, whole))
        gains = _gains(runs @ inside, runs @ among, *totals)
        if gains[at := gains.argmax()] > best:
            words = _in_cycle(cycle, firsts.item(at), (firsts.item(at) + lengths.item(at)) % size)
            shares = np.divide(100 * inside, among, out=np.zeros(size), where=among > 0)
            caption, names = f"percent of the log by {cycle.replace('_', ' ')}", CYCLE_LABELS[cycle]
            profile = Series(caption, names[0], names[-1], shares, runs[at])
            best, found = gains[at], Timing(words, runs[at][places], profile)
    return found


def rhythms(amounts: np.ndarray, time: Mode, unit: str) -> list[str]:
    """Return a sentence for the day and for the week, if the whole log's amounts differ much within them."""
    sentences = []
    for cycle, places in _cycles(time):
        means = np.bincount(places, amounts) / np.bincount(places)
        low, high = int(means.argmin()), int(means.argmax())
        is_clear = means[high] > 1.5 * means[low] >= 0 and amounts.sum() >= 100 * len(means)
        if is_clear and cycle != "month_of_year":
            most, least = number(means[high]), number(means[low])
            sentences.append(
                f"The mean per {time.unit} is highest {_in_cycle(cycle, high, high)} ({most} {unit}), and "
                f"lowest {_in_cycle(cycle, low, low)} ({least})."
            )
    return sentences

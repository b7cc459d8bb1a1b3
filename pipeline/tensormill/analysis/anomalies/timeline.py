"""A time mode's calendar: its cycle, its gaps, and what is usual in a series at each bin."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from tensormill.recipes.time_axis import among_dates, moments_of, not_a_date, steps_of
from tensormill.spec.errors import InputError
from tensormill.store.modes import Mode

_LEAST_BINS = 8
_KNOWN_PERIODS = {"day": (7,), "hour": (168, 24)}
_TRIED_PERIODS = (*range(2, 32), 48, 52, 96, 168, 336, 672)
_LEAST_CYCLES = 3
_NEARLY_EMPTY = 0.05
_MISSED_CELLS = 10
"""Empty bins are a gap if they would usually hold this many cells. Fewer may be missing by chance."""
_NEIGHBOURS = {"cycles": 9, "bins": 15}


def clock_of(mode: Mode, *, is_sorted_text: bool) -> np.ndarray:
    """Return each row's distance from the earliest, in bins. A table's labels skip bins that had no rows."""
    rows = np.arange(mode.length)
    _check_length(mode, mode.length)
    if (moments := None if mode.unit else moments_of(mode, rows)) is not None:
        return steps_of(moments, mode.name)
    if not mode.unit and (strays := among_dates(mode, rows)).any():
        raise not_a_date(mode.texts(rows[strays])[0], mode)
    if is_sorted_text and not mode.unit:
        raise InputError(
            f"the labels of {mode.name} are neither dates nor numbers, so their order is unknown"
        )
    return rows


def _check_length(mode: Mode, bins: int) -> None:
    if bins < _LEAST_BINS:
        raise InputError(
            f"{mode.name} has {bins} bin(s) with data, and what is usual can be told only from "
            f"{_LEAST_BINS} or more: use narrower bins"
        )


def runs_of(mask: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(first, end) for first, end in edges.reshape(-1, 2).tolist()]


def phase_means(series: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """Return, at each bin, the mean of the bins that share its place in the cycle."""
    return np.asarray(np.bincount(phases, series)[phases] / np.bincount(phases)[phases])


def _period(clock: np.ndarray, volume: np.ndarray, unit: str | None) -> int:
    """Return the calendar's cycle, or else the one that explains most volume for the means that it takes."""
    known = _KNOWN_PERIODS.get(unit or "")
    possible = [period for period in known or _TRIED_PERIODS if _LEAST_CYCLES * period <= clock.max() + 1]
    if known:
        # However few the days, nightfall is no shift.
        return max(possible, default=min(known) if unit == "hour" else 1)
    roots = np.sqrt(volume / (volume.max() or 1))

    def cost(period: int) -> float:
        left = np.square(roots - phase_means(roots, clock % period)).mean()
        return float(len(roots) * np.log(left + 1e-12) + 3 * period + (15 if period > 1 else 0))

    return min([1, *possible], key=cost)


class Timeline(NamedTuple):
    """The bins of a time mode. Its methods take series with one row for each of the `observed` bins."""

    clock: np.ndarray
    period: int
    observed: np.ndarray
    """The rows that lie in no gap, in order of time."""
    gaps: list[np.ndarray]
    busy: float
    """In effect, the share of a cycle's bins that hold its volume."""

    @classmethod
    def of(cls, mode: Mode, clock: np.ndarray, cells: np.ndarray, volume: np.ndarray) -> "Timeline":
        period, order = _period(clock, volume, mode.unit), np.argsort(clock)
        phases = clock % period
        typical = np.asarray(ndimage.median(cells, phases, np.arange(period)))[phases]
        expected = phase_means(cells, phases)
        quiet = [order[run] for run in runs_of((cells <= _NEARLY_EMPTY * typical)[order])]
        gaps = [rows for rows in quiet if expected[rows].sum() >= _MISSED_CELLS]
        observed = order[~np.isin(order, np.concatenate([order[:0], *gaps]))]
        _check_length(mode, len(observed))
        cycle = phase_means(volume[observed], phases[observed])
        return cls(clock, period, observed, gaps, cycle.mean() ** 2 / (np.square(cycle).mean() or 1))

    @property
    def phases(self) -> np.ndarray:
        return np.asarray(self.clock[self.observed] % self.period)

    def usual(self, series: np.ndarray) -> np.ndarray:
        """Return the running median of bins at the same place in the cycle. It follows a step at once."""
        usual, phases = _running(series, _NEIGHBOURS["bins"], 50), self.phases
        for phase in range(self.period) if self.period > 1 else ():
            if len(bins := np.flatnonzero(phases == phase)) >= _LEAST_CYCLES:
                usual[bins] = _running(series[bins], _NEIGHBOURS["cycles"], 50)
        return usual

    def level(self, series: np.ndarray) -> np.ndarray:
        """Return the size of the busy bins nearby, whatever their place in the cycle."""
        window = max(_NEIGHBOURS["bins"], _NEIGHBOURS["cycles"] * self.period // 2)
        return _running(series, window, 75 if self.period <= 7 else 90)


def _running(series: np.ndarray, window: int, percentile: int) -> np.ndarray:
    window = min(window, len(series))
    window -= 1 - window % 2
    columns = series.reshape(len(series), -1).T
    filtered = [ndimage.percentile_filter(column, percentile, window, mode="mirror") for column in columns]
    return np.transpose(filtered).reshape(series.shape)

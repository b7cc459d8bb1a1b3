"""A time mode's calendar: its evenly spaced bins, their names, and their cycle."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tensormill.analysis.anomalies.clocks import clock_changes, local_bins
from tensormill.kernels.episodes import LEAST_RATIO, Spans
from tensormill.recipes.time_axis import among_dates, moments_of, not_a_date, steps_of
from tensormill.spec.errors import InputError
from tensormill.store.modes import Mode

_LEAST_BINS = 8
_TRIED_PERIODS = (*range(2, 32), 48, 52, 96, 168, 336, 672)
_LEAST_CYCLES = 3
_SEARCHED_BINS = 4096
_MINUTE, _HOUR, _DAY = 60_000_000, 3_600_000_000, 86_400_000_000
_BINS_IN_A_YEAR = {7: 52, 28: 12, 29: 12, 30: 12, 31: 12, 89: 4, 90: 4, 91: 4, 92: 4}
"""By the days in a bin."""


def _clock_of(mode: Mode, *, is_sorted_text: bool) -> np.ndarray:
    """Return each row's distance from the earliest, in bins. A table's labels skip bins that had no rows."""
    rows = np.arange(mode.length)
    check_length(mode, mode.length)
    if (moments := None if mode.unit else moments_of(mode, rows)) is not None:
        return steps_of(moments, mode.name)
    if not mode.unit and (strays := among_dates(mode, rows)).any():
        raise not_a_date(mode.texts(rows[strays])[0], mode)
    if is_sorted_text and not mode.unit:
        raise InputError(
            f"the labels of {mode.name} are neither dates nor numbers, so their order is unknown"
        )
    return rows


def check_length(mode: Mode, bins: int) -> None:
    if bins < _LEAST_BINS:
        raise InputError(
            f"{mode.name} has {bins} bin(s) with data, and what is usual can be told only from "
            f"{_LEAST_BINS} or more: use narrower bins"
        )


def runs_of(mask: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(first, end) for first, end in edges.reshape(-1, 2).tolist()]


def _best_period(totals: np.ndarray, periods: tuple[int, ...]) -> int:
    """Return the cycle that explains most for the means that it takes. Differences are free of any trend."""
    roots = np.sqrt(totals[:_SEARCHED_BINS] / (totals[:_SEARCHED_BINS].max() or 1))
    steps = np.diff(np.minimum(roots, np.quantile(roots, 0.98)))

    def cost(period: int) -> float:
        phases = np.arange(len(steps)) % period
        left = np.square(steps - (np.bincount(phases, steps) / np.bincount(phases))[phases]).mean()
        return float(len(steps) * np.log(left + 1e-12) + 3 * period + (15 if period > 1 else 0))

    return min([1, *(period for period in periods if _LEAST_CYCLES * period <= len(roots))], key=cost)


@dataclass(frozen=True, eq=False)
class Timeline:
    """Bins are numbered from the earliest. A table's labels skip those that had no rows, but these do not."""

    mode: Mode
    clock: np.ndarray
    """The bin of each row of the mode."""
    period: int = 1
    foreseen: Mapping[int, int] = field(default_factory=dict)
    """The bins that the calendar makes low (-1) or high (1), although the cycle does not: hours that the
    clocks skipped or repeated, and the quiet weekends of a log that is too short to show its week."""

    @classmethod
    def of(cls, mode: Mode, *, is_sorted_text: bool) -> "Timeline":
        return cls(mode, _clock_of(mode, is_sorted_text=is_sorted_text))

    def with_cycle_of(self, totals: np.ndarray) -> "Timeline":
        """Return it with the calendar's cycle, or else with the one that the bins' totals show."""
        step = self._step
        if step and _DAY % step == 0:
            # However few the days, nightfall is no drop.
            day = _DAY // step
            return replace(self, period=7 * day if self.bins >= _LEAST_CYCLES * 7 * day else day)
        periods = (_BINS_IN_A_YEAR.get(step // _DAY, 1),) if step and step >= 7 * _DAY else _TRIED_PERIODS
        return replace(self, period=_best_period(totals, periods))

    def by_the_calendar(self, totals: np.ndarray) -> "Timeline":
        """Return it with its `foreseen` bins, and in local time if the totals follow a change of the clocks.

        A skipped hour is then an empty bin, and the two hours that the clocks show alike share one.
        """
        step = self._step
        if not step or _DAY % step:
            return self
        times = self._moment(0).astype("M8[us]") + np.arange(self.bins) * np.timedelta64(step, "us")
        places, is_low = np.arange(self.bins), self._quiet_weekends(times, totals)
        if _HOUR % step == 0:
            hour, changes = _HOUR // step, clock_changes(times[0].item(), times[-1].item())
            utc, local = (
                times.searchsorted(np.array([change[at] for change in changes], "M8[us]")) for at in (0, 1)
            )
            moves = [(int(at), change.hours * hour) for at, change in zip(utc, changes, strict=True)]
            places = local_bins(totals, moves, self.period, self.day)
            # Bins in local time have the skipped hour already.
            for at, change in zip(local, changes, strict=True):
                is_low[at : at + hour] |= change.hours > 0 and not totals[at : at + hour].any()
        signs = np.bincount(places) - 1
        signs[places[is_low]] = -1
        foreseen = {at: int(signs[at]) for at in np.flatnonzero(signs).tolist()}
        return replace(self, clock=places[self.clock], foreseen=foreseen)

    def explains(self, first: int, last: int, sign: int) -> bool:
        """Return whether a run of low or high bins is foreseen, but for at most an evening and a morning."""
        known = sum(first <= at <= last and each == sign for at, each in self.foreseen.items())
        return last - first + 1 - known <= min(2 * known, 2 * self.day // 3)

    def _quiet_weekends(self, times: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """Return which bins are of a weekend, if the cycle does not allow for them and all are quiet."""
        days = times.astype("M8[D]")
        is_weekend = ~np.is_busday(days)
        if self.period == 7 * self.day or is_weekend.all():
            return np.zeros(self.bins, bool)
        usual = totals[~is_weekend].mean()
        are_quiet = all(LEAST_RATIO * totals[run].mean() < usual for run in runs_of(is_weekend))
        return np.asarray(is_weekend & are_quiet)

    @cached_property
    def bins(self) -> int:
        return int(self.clock.max()) + 1

    @property
    def spans(self) -> Spans:
        depth = 9 if self.period == 1 else 7 if self.period <= 7 else 5
        return Spans(self.period, depth, max(12, (4 if self.period <= 7 else 3) * self.period))

    @property
    def day(self) -> int:
        """The bins in a day, or in what a long cycle of plain numbers suggests is one; at least 1."""
        if self._step:
            return max(1, _DAY // self._step)
        return 1 if self.period < 24 or self.period % 24 else self.period // (1 if self.period % 7 else 7)

    @property
    def is_daily(self) -> bool:
        """Whether its bins are days or shorter, for all that is known."""
        return self._step <= _DAY

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.clock, kind="stable")

    @cached_property
    def _moments(self) -> np.ndarray | None:
        """The rows' dates or numbers, in order of time."""
        moments = moments_of(self.mode, np.arange(self.mode.length))
        return None if moments is None else moments[self._order]

    @cached_property
    def _step(self) -> int:
        """The length of a bin in microseconds, or 0 if the labels are no dates."""
        if self._moments is None or self._moments.dtype.kind != "M":
            return 0
        bins = np.diff(self.clock[self._order]).clip(1)
        return int(np.median(np.diff(self._moments.astype(np.int64)) // bins))

    @cached_property
    def _labels(self) -> dict[int, str]:
        return dict(zip(self.clock.tolist(), self.mode.texts().tolist(), strict=True))

    def _moment(self, at: int) -> np.datetime64:
        assert self._moments is not None
        before = self.clock[self._order].searchsorted(at, "right") - 1
        moment, bins = self._moments[before], at - int(self.clock[self._order[before]])
        if bins and self._step >= 28 * _DAY:
            return np.datetime64(moment, "M") + bins * round(self._step / _DAY / 30.4)
        return np.datetime64(moment + np.timedelta64(bins * self._step, "us"))

    def label(self, at: int) -> str:
        """Return a bin's label, or its date or number if it had no rows and so has none."""
        if at in self._labels:
            return self._labels[at]
        if self._step:
            return str(np.datetime_as_string(self._moment(at), "auto"))
        assert self._moments is not None
        return f"{np.interp(at, self.clock[self._order], self._moments):.15g}"

    def place_in_cycle(self, at: int) -> str:
        """Return words such as " on a Friday", or none if the cycle has no name."""
        if not self._step or self.period == 1:
            return ""
        moment = self._moment(at).astype("M8[s]").item()
        if self._step > _DAY:
            return " at that time of year"
        if self.period == self.day:
            return f" at {moment:%H:%M}"
        weekday = ("Mon", "Tues", "Wednes", "Thurs", "Fri", "Satur", "Sun")[moment.weekday()]
        return f" on a {weekday}day" + (f" at {moment:%H:%M}" if self.day > 1 else "")

    def length(self, bins: int) -> str:
        """Return words such as "3 days"."""
        minutes = self._step * bins / _MINUTE
        if 0 < self._step < _DAY and minutes % 1 == 0:
            count, unit = (
                (minutes / 60, "hour") if minutes >= 60 and minutes % 30 == 0 else (minutes, "minute")
            )
        else:
            count, unit = bins, self.mode.unit or ("day" if self._step == _DAY else "bin")
        return f"{count:,.10g} {unit}{'' if count == 1 else 's'}"

"""How rare a value is among those that came before it."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, special

from tensormill.analysis.anomalies.timeline import Timeline

TESTS = 5
"""How many kinds of test share the rate of false alarms."""
_LEAST_SCALE = 0.02
_LEAST_FIRST = {True: 84, False: 20}
"""How many bins are judged by one another: of days or less, and of longer bins."""
_REFITS = 16
"""A tail is fitted again whenever the values have grown by one part in this many."""


class Tail(NamedTuple):
    """An exponential fit to the highest eighth of some values. The very highest may be what is sought,
    so they are counted but their sizes are not used.
    """

    threshold: float
    share: float
    scale: float
    support: int

    @classmethod
    def of(cls, values: np.ndarray, least_scale: float, busy: float = 1) -> "Tail":
        """Fit the tail. Only the `busy` share of the values can be high, and the eighth is of those."""
        return cls.of_counts(np.sort(values), np.ones(len(values), int), least_scale, busy)

    @classmethod
    def of_counts(cls, values: np.ndarray, counts: np.ndarray, least_scale: float, busy: float = 1) -> "Tail":
        """Fit the tail to ascending values, each of which occurs so many times."""
        total = int(counts.sum())
        count = max(int(total * busy / 8), min(total // 2, 14))
        ignored = max(1, count // 5)
        threshold, cap = values[np.cumsum(counts).searchsorted([total - count, total - ignored])]
        # This is the likeliest scale if of the ignored values it is known only that they pass the next.
        scale = counts @ (values.clip(threshold, cap) - threshold) / (count - ignored)
        return cls(threshold, (count + 1) / total, max(scale, least_scale), count - ignored)

    def rarity(self, values: np.ndarray) -> np.ndarray:
        """Return -log10 of the chance of a value as high, allowing for the error of the scale."""
        beyond = (values - self.threshold).clip(0) / (self.scale * self.support)
        return np.asarray((beyond > 0) * -np.log10(self.share) + self.support * np.log10(1 + beyond))


def among_earlier(values: np.ndarray, first: int, least_scale: float, busy: float = 1) -> np.ndarray:
    """Return each value's rarity by the tail of those before it. The `first` are judged by one another."""
    rarity, done, known = np.zeros(len(values)), 0, min(first, len(values))
    while done < len(values) and known >= 4:
        end = known + 1 + known // _REFITS
        rarity[done:end] = Tail.of(values[:known], least_scale, busy).rarity(values[done:end])
        done = known = end
    return rarity


def by_student(z: np.ndarray, freedom: np.ndarray | int) -> np.ndarray:
    """Return -log10 of the chance of a z as high."""
    return np.asarray(-np.log10(special.stdtr(freedom, -z).clip(1e-300)))


def trailing(series: np.ndarray, window: int, percentile: int, first: int) -> np.ndarray:
    """Return a percentile of the `window` values before each. The `first` take the window around them."""
    window = min(window, len(series))
    ending = ndimage.percentile_filter(series, percentile, window, origin=(window - 1) // 2)
    around = ndimage.percentile_filter(series[: max(first, window)], percentile, window, mode="mirror")
    return np.concatenate([around, ending[len(around) - 1 : -1]])


class Past:
    """Judges series by their own past, in the bins where the log is running."""

    def __init__(self, timeline: Timeline, is_running: np.ndarray, usual: np.ndarray) -> None:
        self._bins, (self._period, self._depth, _) = np.flatnonzero(is_running), timeline.spans
        self._first = max(
            _LEAST_FIRST[timeline.is_daily], (12 if self._period <= 7 else self._depth) * self._period
        )
        cycle = usual[self._bins[: self._period]]
        self._busy = cycle.mean() ** 2 / np.square(cycle).mean() if cycle.any() else 1

    def rarity(self, series: np.ndarray, least_scale: float) -> np.ndarray:
        rarity = np.zeros(len(series))
        rarity[self._bins] = among_earlier(series[self._bins], self._first, least_scale, self._busy)
        return rarity

    def usual(self, series: np.ndarray) -> np.ndarray:
        """Return the median of the earlier bins at the same place in the cycle."""
        usual, phases = series.copy(), self._bins % self._period
        for phase in np.unique(phases):
            bins = self._bins[phases == phase]
            usual[bins] = trailing(series[bins], self._depth, 50, self._first // self._period)
        return usual

    def busy_level(self, series: np.ndarray) -> np.ndarray:
        """Return the size of the busy bins among those shortly before each."""
        level, window = np.zeros(len(series)), max(15, 9 * self._period // 2)
        level[self._bins] = trailing(series[self._bins], window, 75 if self._period <= 7 else 90, self._first)
        return level

    def rarity_of_rise(self, series: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Return the rarity of each bin's rise above what is usual, against the size of recent busy bins.

        So a rise counts the same on a Sunday as on a Monday. Its root is judged, as bursts have heavy tails.
        """
        level = 1 + self.busy_level(series)
        roots = np.sqrt(1 + (series - usual).clip(0) / level)
        # Counts are never smoother than Poisson's.
        return self.rarity(roots, max(0.25 / np.sqrt(level[self._bins[0]]), _LEAST_SCALE))

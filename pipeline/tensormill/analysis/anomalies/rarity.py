"""How rare a value is among its peers, and where a series steps to another level."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from tensormill.analysis.anomalies.timeline import Timeline, phase_means

LEAST_PEERS = 8
_BATCHES = range(3, 11)
"""The least and the most batches of bins on each side of a step."""
_BATCHES_IN_ALL = 24
_DEPTH = 3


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
        count = max(int(len(values) * busy / 8), min(len(values) // 2, 14))
        highest, ignored = np.sort(values)[::-1][: count + 1], max(1, count // 5)
        # Of exponential values, these are independent and exponential too.
        spacings = (-np.diff(highest) * np.arange(1, count + 1))[ignored:]
        return cls(highest[-1], (count + 1) / len(values), max(spacings.mean(), least_scale), len(spacings))

    def rarity(self, values: np.ndarray) -> np.ndarray:
        """Return -log10 of the chance of a value as high, allowing for the error of the scale."""
        beyond = (values - self.threshold).clip(0) / (self.scale * self.support)
        return np.asarray((beyond > 0) * -np.log10(self.share) + self.support * np.log10(1 + beyond))


class Rises:
    """How far a series lies above what is usual, against the size of its busy bins nearby.

    A rise counts the same on a Sunday as on a Monday. Its square root is judged, since bursts have heavy
    tails. `grain` is the least step of the values: a series of small counts is never smoother than that.
    """

    def __init__(self, series: np.ndarray, timeline: Timeline, grain: float) -> None:
        self.series, self.usual = series, timeline.usual(series)
        self.excess, self._level = (series - self.usual).clip(0), timeline.level(series) + grain
        least_scale = float(np.median(grain / self._level)) / 5
        self._tail = Tail.of(self._roots(self.excess), least_scale, timeline.busy)

    def _roots(self, excess: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.sqrt(1 + excess / self._level))

    def rarity(self, excess: np.ndarray | float | None = None) -> np.ndarray:
        """Return the rarity of each bin's own excess, or of another in its place."""
        return self._tail.rarity(self._roots(self.excess if excess is None else excess))


def steps(series: np.ndarray, timeline: Timeline) -> Iterator[tuple[int, float, float, float]]:
    """Yield each step: its first bin at the new level, the levels before and after, and its chance.

    The chance is that of so clear a step anywhere in a stationary series. Steps come from binary segmentation
    of the square roots, with the cycle divided out. The last bin may be unfinished, and is left out.
    """
    roots, period = np.sqrt(series[:-1]), timeline.period
    cycle = phase_means(roots, timeline.phases[:-1])
    batch = period * max(1, len(roots) // (_BATCHES_IN_ALL * period))
    least, spans = batch * _BATCHES.start, [(0, len(roots))]
    for _ in range(_DEPTH):
        spans, earlier = [], spans
        for first, end in earlier:
            if end - first < 2 * least or not roots[first:end].any():
                continue
            at = first + _best_cut(roots[first:end], cycle[first:end], least)
            spans += [(first, at), (at, end)]
            early, late = (min(room // batch, _BATCHES[-1]) for room in (at - first, end - at))
            window = slice(at - early * batch, at + late * batch)
            sums, weights = (values[window].reshape(-1, batch).sum(axis=1) for values in (roots, cycle))
            chance = _chance_of_step(sums / weights.clip(1e-3 * batch * cycle.mean()), early)
            before, after = (float(side.mean()) for side in np.split(series[window], [early * batch]))
            yield at, before, after, chance * 2 * len(roots) / batch


def _best_cut(roots: np.ndarray, cycle: np.ndarray, least: int) -> int:
    sums, weights = np.cumsum(roots), np.cumsum(cycle)
    spreads = np.sqrt((weights * (weights[-1] - weights)).clip(1e-9 * weights[-1] ** 2))
    sizes = np.abs(sums - weights * sums[-1] / weights[-1]) / spreads
    inner = sizes[least - 1 : len(roots) - least]
    return least + int(np.argmax(inner >= inner.max() * (1 - 1e-9)))


def _chance_of_step(means: np.ndarray, early: int) -> float:
    """Return the chance by Student's t; or 1 if a line fits better, since steady growth is no step."""
    count, is_late = len(means), np.arange(len(means)) >= early
    left = np.square(means - phase_means(means, is_late.astype(int))).sum()
    line = np.polynomial.Polynomial.fit(np.arange(count), means, 1)(np.arange(count))
    if np.square(means - line).sum() <= left:
        return 1.0
    error = np.sqrt((left / (count - 2) + 1e-12) * (1 / early + 1 / (count - early)))
    return float(2 * special.stdtr(count - 2, -abs(means[early:].mean() - means[:early].mean()) / error))

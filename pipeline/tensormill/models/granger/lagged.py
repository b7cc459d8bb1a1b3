"""Standardised series, and their lagged copies a few series at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.kernels.segments import subtract_baselines

TILE_ELEMENTS = 1 << 21
"""About the most that one dense array of a task holds."""
_TASKS = 8
COLLINEAR = 1e-10
"""A variable that others explain to within this share adds nothing to a regression."""
_GAUSSIAN_JARQUE_BERA = 9.2
"""Gaussian values pass this once in a hundred times."""


class Baselines(NamedTuple):
    """The shifts, trends and seasons of standardised series."""

    pieces: np.ndarray
    """As `fit_pieces` writes them."""
    periods: np.ndarray
    seasons: np.ndarray
    """As `fit_seasons` writes them."""
    swells: np.ndarray
    """How much each season grows with the level."""
    spreads: np.ndarray
    """The deviation of what each baseline leaves, or 1."""

    @property
    def counts(self) -> np.ndarray:
        """How many pieces each has."""
        return np.asarray(np.count_nonzero(self.pieces[:, :, 0], axis=1))

    @property
    def exist(self) -> np.ndarray:
        """Whether each has a piece or a season."""
        return np.asarray(self.counts + self.periods > 0)

    def among(self, rows: np.ndarray) -> "Baselines":
        return Baselines(*(array[rows] for array in self))

    def taken_off(self, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Return the series, whose columns are at these `steps`, less their baselines."""
        subtract_baselines(left := np.array(values, order="C"), np.array(steps), *self)
        return left


@dataclass(frozen=True, eq=False)
class Series:
    """Sparse counts stay sparse: a series is centred only as it is read."""

    values: csr_array | np.ndarray
    """Series x time. If dense they are standardised already, with NaN in their gaps."""
    has_gaps: bool
    """Whether absent entries are gaps, and not zeros."""
    means: np.ndarray
    deviations: np.ndarray
    is_spiky: np.ndarray
    """Whether each is clearly not Gaussian."""
    times: np.ndarray
    """The column at each step of the time axis, or -1 at a step that was skipped."""
    hidden: np.ndarray
    """Positions in `times` that no regression predicts."""
    baselines: Baselines | None = None
    """They are taken off as a series is read, and it is standardised again."""
    steps: np.ndarray | None = None
    """The step at which the baselines are taken for each column. It stays when `times` are shuffled."""
    level: np.ndarray | None = None
    """For each column, the level that most series share, if they share one."""
    shares_level: np.ndarray | None = None
    """Whether each is one of those."""

    @classmethod
    def of(cls, values: csr_array, has_gaps: bool, times: np.ndarray) -> "Series":
        """Measure the series, of which none may be constant."""
        (count, length), stored = values.shape, np.diff(values.indptr)
        points, starts = stored if has_gaps else np.full(count, length), values.indptr[:-1]
        sizes = np.maximum.reduceat(np.abs(values.data), starts)  # Squares of values past 1e154 overflow.
        centred = values.data / np.repeat(sizes, stored)
        means = np.add.reduceat(centred, starts) / points
        centred -= np.repeat(means, stored)
        power, central = centred.copy(), []
        for order in (2, 3, 4):
            power *= centred
            central.append((np.add.reduceat(power, starts) + (points - stored) * (-means) ** order) / points)
        second, third, fourth = central
        is_spiky = are_spiky(points, second, third, fourth)
        series = cls(values, has_gaps, means * sizes, np.sqrt(second) * sizes, is_spiky, times, times[:0])
        if count * length > max(2 * values.nnz, TILE_ELEMENTS):
            return series
        del centred, power
        dense = np.empty((count, length))
        for rows in batches(np.arange(count), length):
            dense[rows] = series._standardised(rows)
        return replace(series, values=dense)

    def among(self, rows: np.ndarray) -> "Series":
        names = ("values", "means", "deviations", "is_spiky")
        baselines = self.baselines.among(rows) if self.baselines else None
        arrays = {name: getattr(self, name)[rows] for name in names}
        return replace(self, baselines=baselines, shares_level=self.has_level[rows], **arrays)

    @cached_property
    def has_baseline(self) -> np.ndarray:
        return self.baselines.exist if self.baselines else np.zeros(len(self), bool)

    @property
    def has_level(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.shares_level is None else self.shares_level

    @property
    def units(self) -> np.ndarray:
        """What a change of 1 in each series, as it is read, stands for."""
        return self.deviations * self.baselines.spreads if self.baselines else self.deviations

    @property
    def nbytes(self) -> int:
        values = self.values
        stored = [values] if isinstance(values, np.ndarray) else [values.data, values.indices, values.indptr]
        return sum(array.nbytes for array in (*stored, *(self.baselines or ())))

    def __len__(self) -> int:
        return len(self.means)

    @cached_property
    def _is_in_order(self) -> bool:
        return np.array_equal(self.times, np.arange(self.values.shape[1]))

    def _standardised(self, rows: np.ndarray) -> np.ndarray:
        dense = self.values[rows]
        if isinstance(stored := dense, csr_array):
            dense = np.full(stored.shape, np.nan if self.has_gaps else 0.0)
            dense[np.repeat(np.arange(len(rows)), np.diff(stored.indptr)), stored.indices] = stored.data
            dense -= self.means[rows, None]
            dense /= self.deviations[rows, None]
        if (
            self.baselines
            and self.steps is not None
            and len(chosen := np.flatnonzero(self.has_baseline[rows]))
        ):
            dense[chosen] = self.baselines.among(rows[chosen]).taken_off(dense[chosen], self.steps)
        return np.asarray(dense)

    def read(self, rows: np.ndarray) -> np.ndarray:
        """Return these series, standardised, at every step, with NaN in the gaps."""
        dense = self._standardised(rows)
        if self._is_in_order:
            return dense
        if not dense.size:  # Every step of this span was skipped.
            return np.full((len(rows), len(self.times)), np.nan)
        return np.where(self.times < 0, np.nan, dense[:, self.times])

    def windows(self, rows: np.ndarray, lags: int) -> np.ndarray:
        """Return at how many times each of these has its value and all its lags."""
        counts = []
        for batch in batches(rows, len(self.times)):
            missed = np.pad(np.isnan(self.read(batch)), ((0, 0), (1, 0))).cumsum(axis=1)
            counts.append((missed[:, lags + 1 :] == missed[:, : -lags - 1]).sum(axis=1))
        return np.concatenate(counts)

    def lagged(self, rows: np.ndarray, lags: int) -> np.ndarray:
        """Return `[i, u, t]`: series `rows[i]`, u steps before the t-th predicted time, u = 0 to `lags`."""
        return self.with_lags(self.read(rows), lags)

    def with_lags(self, values: np.ndarray, lags: int) -> np.ndarray:
        """Return the same of any `values` that have a column for every step."""
        windows = np.lib.stride_tricks.sliding_window_view(values, len(self.times) - lags, axis=1)
        predicted = np.convolve(self.times < 0, np.ones(lags + 1), "valid") == 0
        predicted[self.hidden[self.hidden >= lags] - lags] = False
        # With no time left, as may happen once they are shuffled, one of gaps keeps every mean defined.
        if not predicted.any():
            return np.full((len(values), lags + 1, 1), np.nan)
        return windows[:, ::-1] if predicted.all() else windows[:, ::-1].compress(predicted, axis=2)

    def lagged_level(self, lags: int) -> np.ndarray:
        """Return `lagged` of the common level, as of one series."""
        assert self.level is not None
        return self.with_lags(self.level[None, self.times], lags)

    def lagged_in_spans(self, rows: np.ndarray, lags: int) -> Iterator[np.ndarray]:
        """Yield `lagged(rows, lags)`, cut along time into pieces of at most a tile."""
        span = max(1, TILE_ELEMENTS // (len(rows) * (lags + 1)))
        if len(self.times) - lags <= span:
            yield self.lagged(rows, lags)
            return
        rows, places = np.unique(rows, return_inverse=True)
        by_time = self.values[rows].tocsc() if isinstance(self.values, csr_array) else None
        for first in range(0, len(self.times) - lags, span):
            times = self.times[first : first + span + lags]
            columns, hidden = times[times >= 0], self.hidden - first
            piece = Series(
                self.values[np.ix_(rows, columns)] if by_time is None else by_time[:, columns].tocsr(),
                self.has_gaps,
                self.means[rows],
                self.deviations[rows],
                self.is_spiky[rows],
                np.where(times >= 0, np.cumsum(times >= 0) - 1, -1),
                hidden[hidden < len(times)],
                self.baselines.among(rows) if self.baselines else None,
                None if self.steps is None else self.steps[columns],
            )
            yield piece.lagged(places, lags)


def are_spiky(points: np.ndarray, second: np.ndarray, third: np.ndarray, fourth: np.ndarray) -> np.ndarray:
    """Return whether series with these central moments are clearly not Gaussian (Jarque and Bera 1980)."""
    excess = np.maximum(0, fourth / second**2 - 3)
    return np.asarray(points / 6 * (third**2 / second**3 + excess**2 / 4) > _GAUSSIAN_JARQUE_BERA)


def batches(rows: np.ndarray, elements_each: int, most: int = TILE_ELEMENTS) -> list[np.ndarray]:
    """Cut `rows` into batches of about a tile. The cuts depend on the data alone, as the answer must."""
    step = min(most, max(1, TILE_ELEMENTS // elements_each))
    return [rows[first : first + step] for first in range(0, len(rows), step)]


def tasks_of(rows: np.ndarray, elements_each: int, least: int, most: int = TILE_ELEMENTS) -> list[np.ndarray]:
    """Return `batches` for several workers, as long as each has the `least` rows that are worth a task."""
    return batches(rows, elements_each, min(most, max(least, -(-len(rows) // _TASKS))))


def complete(lagged: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Zero the times at which a series lacks a lag. Also return 1 at the others, or None if none lacks."""
    missing = np.isnan(lagged).any(axis=1)
    if not missing.any():
        return lagged, None
    return np.where(missing[:, None], 0, lagged), 1.0 - missing

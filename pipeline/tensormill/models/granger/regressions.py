"""Each series' regression on its candidate parents, held in panels as covariances of their lags."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.kernels.masked_ridge import Fit, forms_of, regress, regress_again
from tensormill.models.granger.lagged import Series, batches, tasks_of
from tensormill.models.granger.pairwise import Tests
from tensormill.spec.options.granger import GrangerOptions

_FEWEST_ROWS, _PANEL_ROWS = 32, 512


class Solution(NamedTuple):
    coefficients: np.ndarray
    """Series x parents x lags, standardised."""
    costs: np.ndarray
    """The variance that each series' regression leaves, plus its ridge penalty."""
    variances: np.ndarray
    """The variance that it had to explain."""


@dataclass(frozen=True, eq=False)
class Regressions:
    parents: np.ndarray
    """Each series, and then its candidates. A spare slot repeats the series, with zero moments."""
    significant: np.ndarray
    panels: list[np.ndarray]
    """The rows of each part of `moments`."""
    moments: list[Node]
    ridge: float
    executor: Executor

    @classmethod
    def of(cls, shared: Node, tests: Tests, options: GrangerOptions, executor: Executor) -> "Regressions":
        """Multiply out the lags of each series and of its strongest sources in the `tests`."""
        lags, width, ridge = options.lags, options.candidates, options.ridge
        assert lags
        assert ridge is not None
        parents = np.column_stack([np.arange(len(tests.sources)), tests.sources[:, :width]])
        significant = np.pad(tests.q[:, :width] <= options.fdr, ((0, 0), (1, 0)))
        panels = tasks_of(np.arange(len(parents)), (parents.shape[1] * lags) ** 2, _FEWEST_ROWS, _PANEL_ROWS)
        moments = [Node(covariances, shared, parents[rows], lags, lane=at) for at, rows in enumerate(panels)]
        executor.compute(moments, "moments", stage="multiplying lags")
        return cls(parents, significant, panels, moments, ridge, executor)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def _parents_by_panel(self) -> list[Node]:
        nodes = [Node(np.array, self.parents[rows], lane=at) for at, rows in enumerate(self.panels)]
        self.executor.compute(nodes, "parents")
        return nodes

    def forms(self, fits: list[Node]) -> list[Node]:
        """Return for each panel the errors of its fit, as forms in the masks."""
        pairs = zip(self.moments, fits, strict=True)
        return [Node(forms_of, moments, fit[0], lane=at) for at, (moments, fit) in enumerate(pairs)]

    def fits(self, solution: Solution) -> list[Node]:
        parts = ((solution.coefficients[rows], solution.costs[rows]) for rows in self.panels)
        return [Node(tuple, part, lane=at) for at, part in enumerate(parts)]

    def refits(self, fits: list[Node], before: Node | np.ndarray, shares: Node) -> list[Node]:
        """Return for each panel the ridge step for `shares`, from the `fits` to those `before`."""
        parts = zip(fits, self.moments, self._parents_by_panel, strict=True)
        return [Node(_refit, *part, before, shares, self.ridge, lane=at) for at, part in enumerate(parts)]

    def solve(self, clusters: np.ndarray) -> Solution:
        """Return the ridge regression of each series on those of its parents that share its cluster."""
        pairs = zip(self.moments, self._parents_by_panel, strict=True)
        nodes = [Node(_solve, *pair, clusters, self.ridge, lane=at) for at, pair in enumerate(pairs)]
        return Solution(*map(np.concatenate, zip(*self.executor.fetch(*nodes), strict=True)))

    def among(self, members: np.ndarray) -> "Regressions":
        """Return those of the ascending `members`, numbered from 0, without their parents outside."""
        numbers = np.full(len(self), -1)
        numbers[members] = np.arange(len(members))
        parents = numbers[self.parents[members]]
        inside, panels, moments = parents >= 0, [], []
        for rows, part in zip(self.panels, self.moments, strict=True):
            if len(kept := np.flatnonzero(numbers[rows] >= 0)):
                panels.append(numbers[rows[kept]])
                moments.append(Node(_restricted, part, kept, inside[panels[-1]], lane=part.lane))
        self.executor.compute(moments, "moments")
        parents, significant = np.where(inside, parents, parents[:, :1]), self.significant[members] & inside
        return Regressions(parents, significant, panels, moments, self.ridge, self.executor)


def covariances(series: Series, parents: np.ndarray, lags: int) -> np.ndarray:
    """Return for each row of `parents` the covariances of their lags and, last, of the first of them now."""
    size = parents.shape[1] * lags + 1
    moments = np.empty((len(parents), size, size))
    # Batches that stay in the cache.
    for rows in batches(np.arange(len(parents)), 16 * size * len(series.times)):
        moments[rows] = _covariances_over_time(series, parents[rows], lags)
    return _restricted(moments, slice(None), (parents != parents[:, :1]) | (np.arange(parents.shape[1]) == 0))


def _covariances_over_time(series: Series, parents: np.ndarray, lags: int) -> np.ndarray:
    """Return each covariance over the times that have both values and the target, so no gap is filled in."""
    products = sums = points = np.zeros((1, 1, 1))
    has_gaps = False
    for lagged in series.lagged_in_spans(parents.ravel(), lags):
        lagged = lagged.reshape(*parents.shape, *lagged.shape[1:])
        earlier = lagged[:, :, 1:].reshape(len(parents), -1, lagged.shape[-1])
        values = np.concatenate([earlier, lagged[:, :1, 0]], axis=1)
        totals = values.sum(axis=2, keepdims=True)
        if np.isnan(totals).any():
            seen, has_gaps = ~np.isnan(values), True
            seen = (seen & seen[:, -1:]).astype(np.float64)
            values = np.where(seen, values, 0)
            sums, points = sums + values @ seen.mT, points + seen @ seen.mT
        else:
            sums, points = sums + totals, points + values.shape[2]
        products = products + values @ values.mT
    means = sums / points.clip(1)
    moments = products / points.clip(1) - means * means.mT
    if not has_gaps:
        return moments
    # With gaps the matrix can be indefinite, which would let a regression's error fall without end.
    scales, axes = np.linalg.eigh(moments)
    return axes * np.abs(scales)[:, None] @ axes.mT


def _restricted(moments: np.ndarray, rows: np.ndarray | slice, slots: np.ndarray) -> np.ndarray:
    terms = np.repeat(slots, (moments.shape[1] - 1) // slots.shape[1], axis=1)
    terms = np.pad(terms, ((0, 0), (0, 1)), constant_values=True)
    return moments[rows] * (terms[:, :, None] & terms[:, None])


def _refit(
    fit: Fit, moments: np.ndarray, parents: np.ndarray, before: np.ndarray, shares: np.ndarray, ridge: float
) -> Fit:
    """Fit again only the series that have moved, or one of whose parents has."""
    stale = np.flatnonzero((shares != before).any(axis=1)[parents].any(axis=1))
    return regress_again(fit, stale, moments, parents, shares, ridge)


def _solve(moments: np.ndarray, parents: np.ndarray, clusters: np.ndarray, ridge: float) -> Solution:
    # To each series there are two kinds of parent: with no share in its cluster, and with all of it.
    kinds = (clusters[parents] == clusters[parents[:, :1]]).astype(np.int64)
    return Solution(*regress(moments, kinds, np.array([[0.0], [1.0]]), ridge), moments[:, -1, -1].copy())

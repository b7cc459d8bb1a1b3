"""Granger's F test of every ordered pair of series, with false-discovery control.

Target y is regressed on a constant and its own p lags, and then also on a source's p lags:

    F = ((RSS_0 - RSS_1) / p) / (RSS_1 / (n - 2p - 1))

where n counts the times at which that pair has all of these values. The sums of products of a tile of pairs
are matrix products, and both regressions come from eliminating one variable after another.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy import special

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.models.granger.lagged import COLLINEAR, TILE_ELEMENTS, Series, batches, complete, tasks_of
from tensormill.models.granger.second_tests import checked_p

_FEWEST_TARGETS, _TARGETS = 32, 256
_CACHED_PAIRS = 1 << 16


class Tests(NamedTuple):
    """Per target, its strongest sources, strongest first. A slot without a test holds the target itself."""

    sources: np.ndarray
    f: np.ndarray
    p: np.ndarray
    q: np.ndarray
    """Benjamini and Hochberg's adjusted p, over all tests. NaN where there is no test."""
    effect: np.ndarray
    """The sum of the source's standardised coefficients."""
    tested: int


def granger_tests(
    series: Series, shared: Node, targets: np.ndarray, lags: int, kept: int, fdr: float, executor: Executor
) -> Tests:
    """Test every series as a cause of each of `targets`. `shared` is `series`, on the workers."""
    panels = tasks_of(targets, len(series.times) * (lags + 2), _FEWEST_TARGETS, _TARGETS)
    by_panel = executor.map(_strongest, [(shared, rows, lags, kept) for rows in panels], "testing pairs")
    *found, counts = zip(*by_panel, strict=True)
    (sources, f, p, effect), tested = map(np.concatenate, found), sum(counts)
    passed = np.nonzero((q := _adjusted(p, tested)) <= fdr)
    pairs, checked = np.column_stack([targets[passed[0]], sources[passed]]), p.copy()
    checked[passed] = checked_p(series, shared, pairs, p[passed], lags, executor)
    if (checked > p).any():
        q = _adjusted(checked, tested)
    return Tests(sources, f, p, q, effect, tested)


def _adjusted(p: np.ndarray, tested: int) -> np.ndarray:
    """Return q. Tests that were not kept count as failures, which can only lower the rate of false edges."""
    order = np.argsort(p, axis=None)[: np.count_nonzero(~np.isnan(p))]
    scaled = p.ravel()[order] * tested / np.arange(1, len(order) + 1)
    q = np.full(p.shape, np.nan)
    q.ravel()[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return q


def _strongest(
    series: Series, targets: np.ndarray, lags: int, kept: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, int]:
    predicted, seen = complete(series.lagged(targets, lags))
    pairs = min(_CACHED_PAIRS, 2 * TILE_ELEMENTS // (lags + 2) ** 2)
    tiles = batches(np.arange(len(series)), len(series.times) * (lags + 1), max(1, pairs // len(targets)))
    held: list[np.ndarray] = []
    tested = 0
    for sources in tiles:
        gain, freedom, effect = _regressions(predicted, seen, *complete(series.lagged(sources, lags)[:, 1:]))
        # Bartlett's corrected likelihood ratio orders tests of unequal freedom almost as their p would.
        strength = np.log1p(gain) * (freedom + lags / 2 - 1)
        strength[np.isnan(strength) | (freedom < 1) | (targets[:, None] == sources)] = -1
        tested += int(np.count_nonzero(strength >= 0))
        held.append(np.stack(np.broadcast_arrays(strength, sources, gain, freedom, effect)))
        if sources is tiles[-1] or sum(part.shape[2] for part in held) > 8 * kept:
            joined = np.concatenate(held, axis=2)
            best = np.argpartition(-joined[0], min(kept, joined.shape[2]) - 1, axis=1)[:, :kept]
            held = [np.take_along_axis(joined, best[None], axis=2)]
    order = np.argsort(-held[0][0], axis=1, kind="stable")
    strength, sources, gain, freedom, effect = np.take_along_axis(held[0], order[None], axis=2)
    f = np.where(strength < 0, np.nan, gain * freedom / lags)
    sources = np.where(strength < 0, targets[:, None], sources).astype(np.int64)
    return sources, f, special.fdtrc(lags, freedom.clip(1), f), effect.copy(), tested


def _regressions(
    targets: np.ndarray, targets_seen: np.ndarray | None, sources: np.ndarray, sources_seen: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return for each target and source RSS_0 / RSS_1 - 1, the residual freedom, and the source's effect.

    The variables are the constant, the target's lags, the source's lags and the target. Where one side has
    no gaps, the other's sums are the same for all of its pairs, and broadcast.
    """
    lags, ones = sources.shape[1], np.ones((1, targets.shape[2]))
    left = {0: ones if targets_seen is None else targets_seen, 2 * lags + 1: targets[:, 0]}
    left |= {lag: targets[:, lag] for lag in range(1, lags + 1)}
    right = {lags + 1 + lag: sources[:, lag] for lag in range(lags)}
    present, target = ones if sources_seen is None else sources_seen, 2 * lags + 1
    sums = {}
    for pair in combinations_with_replacement(range(target + 1), 2):
        first, second = sorted(pair, key=right.__contains__)
        if second in left:
            sums[pair] = (left[first] * left[second]) @ present.T
        elif first in left:
            sums[pair] = left[first] @ right[second].T
        else:
            sums[pair] = left[0] @ (right[first] * right[second]).T
    points, least = sums[0, 0], [COLLINEAR * sums[at, at] for at in range(target + 1)]
    # Eliminated like one more variable, ones at the source's lags end as minus the sum of its coefficients.
    summing: dict[int, np.ndarray | float] = {**dict.fromkeys(right, 1.0), target: 0.0}
    for pivot in range(target):
        if pivot == lags + 1:
            without = sums[target, target]
        inverse = 1 / np.where(sums[pivot, pivot] > least[pivot], sums[pivot, pivot], np.inf)
        for row in range(pivot + 1, target + 1):
            factor = sums[pivot, row] * inverse
            for column in range(row, target + 1):
                sums[row, column] = sums[row, column] - factor * sums[pivot, column]
            if pivot in right:
                summing[row] = summing[row] - factor * summing[pivot]
    without = np.where(without > least[target], without, np.nan)  # Nothing is left to explain.
    gain = without / np.clip(sums[target, target], 1e-15 * without, without) - 1
    return gain, points - target, -np.asarray(summing[target])

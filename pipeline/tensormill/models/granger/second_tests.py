"""Second tests, for the pairs of which F's tail is too thin.

Where both series have spikes, one coincidence can explain nearly everything. Wooldridge's score test takes
its variance from the products themselves, but needs dozens of coincidences; so they are also counted.
Where both wander, F is not F-distributed: it is again once one more lag of each is fitted but not tested
(Toda and Yamamoto 1995). Where both are merely autocorrelated, F is too large by a share that falls with the
number of points, and is scaled back.
"""

import numpy as np
from scipy import ndimage, special

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.models.granger.lagged import COLLINEAR, Series, batches

_EXCESS, _SLIGHT, _CORRELATED_LAGS = 10, 0.1, 8
"""In simulations F's excess, times the points, is up to 10 times the summed products of autocorrelations."""
_FEW_MEMORIES = 25
"""A random walk's points, times one minus its autocorrelation, pass this about once in 300 times."""
_NEARBY = 21
"""Steps over which a rate of spikes is taken. With many more, two bursts that overlap would pass."""


def checked_p(
    series: Series, shared: Node, pairs: np.ndarray, plain: np.ndarray, lags: int, executor: Executor
) -> np.ndarray:
    """Return for each (target, source) the `plain` p of its F test, or a larger one if that is too small."""
    if not len(pairs):
        return plain
    rows, places = np.unique(pairs, return_inverse=True)
    found = [_autocorrelations(series.read(batch)) for batch in batches(rows, len(series.times))]
    points, correlations, wanders = map(np.concatenate, zip(*found, strict=True))
    overlap = sum(at_lag[places].prod(axis=1) for at_lag in correlations.T)
    excess = np.where(overlap > _SLIGHT, _EXCESS * overlap + lags - 1, 0) / points[places].min(axis=1)
    p = plain ** (1 / (1 + excess))  # Far in the tail, log p is about proportional to F.
    are_spiky, both_wander = series.is_spiky[pairs].all(axis=1), wanders[places].all(axis=1)
    for spare, chosen in enumerate([are_spiky & ~both_wander, both_wander]):
        tasks = batches(pairs[chosen], len(series.times) * lags // 4 + 1)
        if again := executor.map(_retest, [(shared, task, lags, spare) for task in tasks], "testing again"):
            p[chosen] = np.maximum(p[chosen], np.concatenate(again))
    return p


def _autocorrelations(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each series' pairs of consecutive points, its first autocorrelations, and whether it wanders.

    It does if it is clearly autocorrelated, and over a span that it does not hold many times.
    """
    changes, seen, filled = np.diff(values), 1.0 - np.isnan(values), np.nan_to_num(values)
    points = np.count_nonzero(~np.isnan(changes), axis=1).clip(1)
    correlations = [
        np.vecdot(filled[:, lag:], filled[:, :-lag]) / np.vecdot(seen[:, lag:], seen[:, :-lag]).clip(1)
        for lag in range(1, _CORRELATED_LAGS + 1)
    ]
    forgetting = np.nansum(changes**2, axis=1) / (2 * points)  # One minus the autocorrelation.
    wanders = (forgetting * points < _FEW_MEMORIES) & (1 - forgetting > 1.5 / np.sqrt(points))
    return points, np.transpose(correlations), wanders


def _retest(series: Series, pairs: np.ndarray, lags: int, spare: int) -> np.ndarray:
    tiles = batches(pairs, len(series.times) * 2 * (lags + spare + 1))
    return np.concatenate([_retest_tile(series, tile, lags, spare) for tile in tiles])


def _retest_tile(series: Series, pairs: np.ndarray, lags: int, spare: int) -> np.ndarray:
    values = _variables(series, pairs, lags, spare)
    known, rest = values[:, : -lags - 1], values[:, -lags - 1 :]
    rest -= rest @ known.mT @ _inverse(known) @ known
    tested, target = rest[:, :-1], rest[:, -1:]
    scores, whole = tested @ target.mT, np.square(target).sum(axis=(1, 2))
    explained, robust = ((scores.mT @ _inverse(rows) @ scores).ravel() for rows in (tested, tested * target))
    freedom = values[:, 0].sum(axis=1) - values.shape[1] + 1
    left = (1 - explained / np.where(whole > 0, whole, np.inf)).clip(0, 1)
    p = np.where(freedom > 0, special.betainc(freedom.clip(1) / 2, lags / 2, left), 1)
    either = np.minimum(special.chdtrc(lags, robust.clip(0)), _coincidence_p(tested, target, values[:, :1]))
    return np.maximum(p, series.is_spiky[pairs].all(axis=1) * (2 * either).clip(max=1))


def _variables(series: Series, pairs: np.ndarray, lags: int, spare: int) -> np.ndarray:
    """Return for each pair the constant, the lags that are only fitted, those tested, and the target.

    All are zero at a time that lacks any of them.
    """
    target, source = (series.lagged(rows, lags + spare) for rows in pairs.T)
    fitted = [np.ones_like(target[:, :1]), target[:, 1:], source[:, lags + 1 :]]
    values = np.concatenate([*fitted, source[:, 1 : lags + 1], target[:, :1]], axis=1)
    np.copyto(values, 0, where=np.isnan(values).any(axis=1, keepdims=True))
    return values


def _coincidence_p(sources: np.ndarray, target: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Return the chance that so many of a lag's spikes meet the target's, if shuffled among nearby times."""
    causes, effects = (values > values.std(axis=2, keepdims=True) for values in (sources, target))
    window = np.ones(_NEARBY)
    nearby, points = (ndimage.convolve1d(1.0 * mask, window, mode="constant") for mask in (effects, seen))
    trials, hits = causes.sum(axis=2), (causes & effects).sum(axis=2)
    chance = np.vecdot(causes, nearby / points.clip(1)) / trials.clip(1)
    return special.bdtrc(hits - 1, trials, chance.clip(0, 1)).min(axis=1) * sources.shape[1]


def _inverse(rows: np.ndarray) -> np.ndarray:
    """Return the pseudo-inverse of their Gram matrix."""
    return np.linalg.pinv(rows @ rows.mT, COLLINEAR, hermitian=True)

"""The level that most series share at the same time, such as a log's days off.

    x_i(t) = loading_i f(t) + noise_i(t)

If f lasts, each series' past tells of it, and so predicts every other series. The sum of the series weighted
by loading / noise variance holds all that they tell of f. Given that sum's past, a series
predicts another only by what is its own.

Series that drive one another are correlated too, but their surprises are not. So who shares the level is
judged on what each series' last two values leave, and a hub is no part of its followers' level.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tensormill.models.granger.lagged import COLLINEAR, Series, are_spiky, batches
from tensormill.models.shared.algebra import reciprocal

_FEWEST = 3
"""The level of two series is no more than the pair itself."""
_CLEAR = 2
"""The standard errors from which a correlation counts."""
_LASTING = 0.5
"""The standard errors by which a lasting level's past helps three series in four."""
_LEAST_NOISE = 0.1
"""The share of a series' variance that is always its own, so that no one series becomes the level."""
_PASSES, _SAMPLED = 4, 8
_COPIES = 4
"""A pass holds several copies of its series, so it takes a tile divided by this."""


def with_common_level(series: Series) -> Series:
    """Return the series with the level that most of them share; or the same object, if they share none."""
    if len(series) < _FEWEST:
        return series
    tiles = batches(np.arange(len(series)), _COPIES * len(series.times))
    weights, scores, _ = _one_factor(partial(_surprises, series), tiles, _first_weights(series))
    shares = np.abs(scores) > _CLEAR
    if shares.sum() < max(_FEWEST, len(series) // 2 + 1):
        return series
    tiles = batches(np.flatnonzero(shares), _COPIES * len(series.times))
    weights, _, total = _one_factor(series.read, tiles, weights)
    # A gap is no drop: where series are missing, the others count for more.
    present = sum(np.abs(weights[rows]) @ ~np.isnan(series.read(rows)) for rows in tiles)
    level = total * reciprocal(np.asarray(present))
    if _is_passing_noise(series, tiles, weights, level):
        return series
    return replace(series, level=level[series.times >= 0], shares_level=shares)


def _is_passing_noise(
    series: Series, tiles: list[np.ndarray], weights: np.ndarray, level: np.ndarray
) -> bool:
    """Return whether the level is Gaussian, and its last value tells most series no more than their own do.

    Such shared shocks make no edge, and allowing for them would only hide true ones.
    """
    centred = level[series.times >= 0] - level[series.times >= 0].mean()
    if are_spiky(np.array(len(centred)), *(np.mean(centred**order) for order in (2, 3, 4))):
        return False
    scores = []
    for rows in tiles:
        values = series.read(rows)
        own, common = (_beyond_past(target, values) for target in (values, np.roll(level, 1)))
        points = np.count_nonzero(~np.isnan(own), axis=1).clip(1)
        scores.append(np.sign(weights[rows]) * np.nansum(own * common, axis=1) / np.sqrt(points))
    low, high = np.quantile(np.concatenate(scores), [0.25, 0.75])
    return bool(low < _LASTING and high > -_LASTING)


def _surprises(series: Series, rows: np.ndarray) -> np.ndarray:
    values = series.read(rows)
    return _beyond_past(values, values)


def _beyond_past(target: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return what each series' last two `values` leave of `target`, at unit variance, with NaN at gaps."""
    padded = np.pad(values, ((0, 0), (2, 0)), constant_values=np.nan)
    is_gap = np.isnan(values + padded[:, 1:-1] + padded[:, :-2])
    left, last, earlier = (np.where(is_gap, 0, each) for each in (target, padded[:, 1:-1], padded[:, :-2]))
    for rest, known in ((left, last), (earlier, last), (left, earlier)):
        rest -= known * (np.vecdot(rest, known) / np.vecdot(known, known).clip(COLLINEAR))[:, None]
    variances = np.vecdot(left, left) / np.count_nonzero(~is_gap, axis=1).clip(1)
    left /= np.sqrt(variances.clip(COLLINEAR))[:, None]
    left[is_gap] = np.nan
    return left


def _first_weights(series: Series) -> np.ndarray:
    """Return the principal component of a few series' surprises. In a plain sum, opposite signs cancel."""
    sample = np.unique(np.linspace(0, len(series) - 1, _SAMPLED).astype(np.int64))
    tiles, weights = batches(sample, _COPIES * len(series.times)), np.zeros(len(series))

    def read(rows: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_surprises(series, rows))

    products = np.block([[left @ read(rows).T for rows in tiles] for left in map(read, tiles)])
    weights[sample] = np.linalg.eigh(products)[1][:, -1]
    return weights


def _one_factor(
    read: Callable[[np.ndarray], np.ndarray], tiles: list[np.ndarray], weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each series' weight in the factor, its loading in standard errors, and the weighted sum.

    Each pass takes a series' correlation with the weighted sum of the others for its loading.
    """
    weights, scores = weights.copy(), np.zeros(len(weights))
    total = np.asarray(sum(weights[rows] @ np.nan_to_num(read(rows)) for rows in tiles))
    for _ in range(_PASSES):
        before, total = total, np.zeros_like(total)
        for rows in tiles:
            seen = ~np.isnan(values := read(rows))
            values = np.where(seen, values, 0)
            others = seen * before - weights[rows, None] * values
            sizes = np.sqrt(np.vecdot(values, values) * np.vecdot(others, others))
            loadings = np.vecdot(values, others) * reciprocal(sizes)
            weights[rows] = loadings / (1 - loadings**2).clip(_LEAST_NOISE)
            scores[rows] = loadings * np.sqrt(seen.sum(axis=1))
            total += weights[rows] @ values
    return weights, scores, total

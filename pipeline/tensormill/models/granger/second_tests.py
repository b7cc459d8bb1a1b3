"""Second tests, for the pairs of which F's tail is too thin.

Where both series have spikes, one coincidence can explain nearly everything. Wooldridge's score test takes
its variance from the products themselves, but needs dozens of coincidences; so they are also counted.
Where both wander, F is not F-distributed: it is again once one more lag of each is fitted but not tested
(Toda and Yamamoto 1995). Where both are merely autocorrelated, F is too large by a share that falls with the
number of points, and is scaled back. Where either had a baseline, they may be large at the same times, as
after nearby starts; and where both have a cycle, at the same frequencies. The points then count for less.
Where the source shares the common level, that level's past is fitted too; and so is its sine wave, if it is
mostly one.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, special

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.models.granger.lagged import COLLINEAR, Series, batches, tasks_of
from tensormill.models.shared.algebra import reciprocal

_EXCESS, _SLIGHT, _CORRELATED_LAGS = 10, 0.1, 8
"""In simulations F's excess, times the points, is up to 10 times the summed products of autocorrelations."""
_FEW_MEMORIES = 25
"""A random walk's points, times one minus its autocorrelation, pass this about once in 300 times."""
_FEWEST_PAIRS = 64
_WAVE = 0.3
"""The share of the variance from which one sine wave makes a cycle."""
_PURE_WAVE = 0.5
"""The share from which it is fitted. A short autoregression often has less, and would lose true edges."""
_SWING = 0.4
"""The first autocorrelation from which a series may hold a slow swing."""
_SPAN = 7
"""Steps over which a variance is taken."""
_NEARBY = 21
"""Steps over which a rate of spikes is taken. With many more, two bursts that overlap would pass."""


class _Terms(NamedTuple):
    """What a second test regresses on."""

    lags: int
    spare: int
    """Further lags, which are fitted but not tested."""
    has_level: bool
    has_wave: bool


def checked_p(
    series: Series, shared: Node, pairs: np.ndarray, plain: np.ndarray, lags: int, executor: Executor
) -> np.ndarray:
    """Return for each (target, source) the `plain` p of its F test, or a larger one if that is too small."""
    if not len(pairs):
        return plain
    rows, places = np.unique(pairs, return_inverse=True)
    found = [_autocorrelations(series.read(batch)) for batch in batches(rows, 4 * len(series.times))]
    points, correlations, wanders, cycles, frequencies = map(np.concatenate, zip(*found, strict=True))
    overlap = sum(at_lag[places].prod(axis=1) for at_lag in correlations.T)
    excess = np.where(overlap > _SLIGHT, _EXCESS * overlap + lags - 1, 0) / points[places].min(axis=1)
    p = plain ** (1 / (1 + excess))  # Far in the tail, log p is about proportional to F.
    both_cycle = np.asarray(cycles[places].all(axis=1))
    are_uneven = series.is_spiky[pairs].all(axis=1) | series.has_baseline[pairs].any(axis=1) | both_cycle
    waves = np.where(both_cycle, frequencies[places[:, 1]], 0)
    needs = np.column_stack([wanders[places].all(axis=1), series.has_level[pairs[:, 1]], waves > 0])
    for spare, has_level, has_wave in product((0, 1), (False, True), (False, True)):
        chosen = (needs == (spare, has_level, has_wave)).all(axis=1) & (are_uneven | needs.any(axis=1))
        tasks = tasks_of(np.flatnonzero(chosen), len(series.times) * lags // 4 + 1, _FEWEST_PAIRS)
        terms = _Terms(lags, spare, has_level, has_wave)
        calls = [(shared, pairs[task], both_cycle[task], waves[task], terms) for task in tasks]
        if again := executor.map(_retest, calls, "testing again"):
            p[chosen] = np.maximum(p[chosen], np.concatenate(again))
    return p


def _autocorrelations(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each series' consecutive points, its autocorrelations, whether it wanders, and its `_cycles`.

    It wanders if it is clearly autocorrelated, and over a span that it does not hold many times.
    """
    changes, seen, filled = np.diff(values), 1.0 - np.isnan(values), np.nan_to_num(values)
    points = np.count_nonzero(~np.isnan(changes), axis=1).clip(1)
    correlations = [
        np.vecdot(filled[:, lag:], filled[:, :-lag]) / np.vecdot(seen[:, lag:], seen[:, :-lag]).clip(1)
        for lag in range(1, _CORRELATED_LAGS + 1)
    ]
    forgetting = np.nansum(changes**2, axis=1) / (2 * points)  # One minus the autocorrelation.
    wanders = (forgetting * points < _FEW_MEMORIES) & (1 - forgetting > 1.5 / np.sqrt(points))
    # A slow swing under noise is like a cycle: its correlations fade more slowly than an autoregression's.
    first, second, third = correlations[:3]
    swings = (first > _SWING) & (second + third > first**2 + first**3)
    cycles, frequencies = _cycles(filled, points, first)
    return points, np.transpose(correlations), wanders, swings | cycles, frequencies


def _cycles(values: np.ndarray, points: np.ndarray, memories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return whether one wave holds much of each series, or stands out in what its last value leaves.

    In white noise one stands out about one time in ten. `memories` are the first autocorrelations.
    Also return the frequency of a wave that holds most of the series, or 0.
    """
    length = fft.next_fast_len(2 * values.shape[1], real=True)
    power = np.abs(fft.rfft(values, length)) ** 2
    repeats = power.argmax(axis=1) * values.shape[1] / length
    shares = np.where(repeats > 1.5, 2 * power.max(axis=1) * reciprocal(points * power.mean(axis=1)), 0)
    frequencies = np.where(shares > _PURE_WAVE, _peaks(power) / length, 0)
    power *= 1 + memories[:, None] * (memories[:, None] - 2 * np.cos(2 * np.pi * fft.rfftfreq(length)))
    return (shares > _WAVE) | (power.max(axis=1) > (np.log(points) + 2) * power.mean(axis=1)), frequencies


def _peaks(power: np.ndarray) -> np.ndarray:
    """Return where each spectrum peaks, between its bins: at the top of a parabola through three of them."""
    bins = power.argmax(axis=1).clip(1, power.shape[1] - 2)
    below, at, above = np.sqrt(np.take_along_axis(power, bins[:, None] + np.arange(-1, 2), axis=1)).T
    return np.asarray(bins + ((above - below) * reciprocal(2 * (2 * at - below - above))).clip(-1, 1))


def _retest(
    series: Series, pairs: np.ndarray, both_cycle: np.ndarray, waves: np.ndarray, terms: _Terms
) -> np.ndarray:
    variables = (2 + terms.has_level) * (terms.lags + terms.spare + 1) + 2 * terms.has_wave
    tiles = batches(np.arange(len(pairs)), len(series.times) * variables)
    return np.concatenate(
        [_retest_tile(series, pairs[tile], both_cycle[tile], waves[tile], terms) for tile in tiles]
    )


def _retest_tile(
    series: Series, pairs: np.ndarray, both_cycle: np.ndarray, waves: np.ndarray, terms: _Terms
) -> np.ndarray:
    values, lags = _variables(series, pairs, waves, terms), terms.lags
    known, rest = values[:, : -lags - 1], values[:, -lags - 1 :]
    sources = rest[both_cycle, :-1]
    if terms.spare or terms.has_level or terms.has_wave:
        sources = _residuals(sources, known[both_cycle, 1 + lags + terms.spare :])
    rest = _residuals(rest, known)
    tested, target, seen = rest[:, :-1], rest[:, -1:], values[:, :1]
    scores, inverse, whole = tested @ target.mT, _inverse(tested), np.square(target).sum(axis=(1, 2))
    points, overlaps = seen.sum(axis=(1, 2)), np.zeros((2, len(pairs)))
    if (some := series.has_baseline[pairs].any(axis=1)).any():
        overlaps[0, some] = _overlap_in_time(tested[some], inverse[some], target[some])
    if (some := both_cycle).any():
        overlaps[1, some] = _overlap_in_frequency(sources, inverse[some], target[some])
    freedom = points / (points * overlaps.max(axis=0)).clip(1) - values.shape[1] + 1
    if series.baselines:  # Means by phase that were taken off both series leave the pair fewer dimensions.
        periods = series.baselines.periods[pairs]
        freedom -= np.where(periods.all(axis=1), np.gcd(*periods.T) - 1, 0)
    left = (1 - (scores.mT @ inverse @ scores).ravel() * reciprocal(whole)).clip(0, 1)
    p = np.where(freedom > 0, special.betainc(freedom.clip(1) / 2, lags / 2, left), 1)
    if (some := series.is_spiky[pairs].all(axis=1)).any():
        tested, target, scores = tested[some], target[some], scores[some]
        robust = special.chdtrc(lags, (scores.mT @ _inverse(tested * target) @ scores).ravel().clip(0))
        either = np.minimum(robust, _coincidence_p(tested, target, seen[some]))
        p[some] = np.maximum(p[some], (2 * either).clip(max=1))
    return p


def _overlap_in_time(sources: np.ndarray, inverse: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the error's share at a time, averaged by the sources' leverage. F takes it for 1 / points.

    That is measured time by time, with the error of a fit that leaves the time out, so that one coincidence
    cannot explain itself; and over spans, with the target, which a fit that is lucky cannot shrink.
    """
    solving = inverse @ sources
    leverages = (solving * sources).sum(axis=1)
    errors = np.square((target - target @ solving.mT @ sources)[:, 0] / (1 - leverages).clip(COLLINEAR))
    nearby = ndimage.uniform_filter1d(np.square(target[:, 0]), _SPAN)
    overlaps = [
        np.vecdot(leverages, squares) * reciprocal(leverages.sum(axis=1) * squares.sum(axis=1))
        for squares in (errors, nearby)
    ]
    return np.asarray(np.max(overlaps, axis=0))


def _overlap_in_frequency(sources: np.ndarray, inverse: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the same by frequency, which gives the scores' variance if the sources were shifted at random.

    They are the sources as they were. Less what the target's past explains, they would have lost the cycle.
    """
    length = fft.next_fast_len(target.shape[2], real=True)
    spectra, power = fft.rfft(sources, length), np.abs(fft.rfft(target[:, 0], length)) ** 2
    leverages = np.vecdot((inverse @ spectra).mT, spectra.mT).real
    return np.asarray(
        np.vecdot(leverages, power) * reciprocal(power.sum(axis=1)) / (length * sources.shape[1])
    )


def _variables(series: Series, pairs: np.ndarray, waves: np.ndarray, terms: _Terms) -> np.ndarray:
    """Return for each pair the constant, the terms that are only fitted, the lags tested, and the target.

    All are zero at a time that lacks any of them. `waves` are the sources' frequencies.
    """
    lags, spare, has_level, has_wave = terms
    target, source = (series.lagged(rows, lags + spare) for rows in pairs.T)
    fitted = [np.ones_like(target[:, :1]), target[:, 1:], source[:, lags + 1 :]]
    if has_level:
        fitted.append(np.broadcast_to(series.lagged_level(lags + spare), source.shape)[:, 1:])
    if has_wave:
        steps = series.with_lags(np.arange(len(series.times))[None], lags + spare)[:, :1]
        angles = 2 * np.pi * waves[:, None, None] * steps
        fitted += [np.sin(angles), np.cos(angles)]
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


def _residuals(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    return np.asarray(rows - rows @ known.mT @ _inverse(known) @ known)


def _inverse(rows: np.ndarray) -> np.ndarray:
    """Return the pseudo-inverse of their Gram matrix."""
    return np.linalg.pinv(rows @ rows.mT, COLLINEAR, hermitian=True)

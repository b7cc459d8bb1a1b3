"""Which series can be fitted, and with how many lags."""

import numpy as np
from scipy.sparse import csr_array, eye_array

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.models.granger.gathering import STEP
from tensormill.models.granger.lagged import Series, batches
from tensormill.models.granger.pairwise import granger_tests
from tensormill.models.granger.regressions import covariances
from tensormill.spec.options.granger import CONSTANT, TOO_FEW_POINTS, GrangerOptions
from tensormill.store.arrays import loaded
from tensormill.store.tensors import TensorData

_POINTS_PER_LAG = 8
SAMPLED_TARGETS, SAMPLED_PARENTS = 32, 32
_CHEAP = 3
"""The price of a series' own lags, for want of which the tests are too eager; and of the others' first, for
which later ones would stand in."""
_ECHO = 0.05
"""Of what the others' first lags save, the share that a later lag may owe to causes left out."""
_NOTHING = 1e-8


def usable_series(tensor: TensorData, options: GrangerOptions) -> tuple[Series | None, np.ndarray]:
    """Return the `gathered` series that vary over enough points, and why each row is left out, or 0."""
    indices, data = tensor.partitions[0].load()
    values, has_gaps = csr_array((data, tuple(indices)), tensor.shape), tensor.absent == "unobserved"
    steps = loaded(tensor.modes[1].columns[STEP])
    times = np.full(steps[-1] + 1, -1)
    times[steps] = np.arange(len(steps))
    sizes = abs(values).max(axis=1).toarray()
    if options.difference:
        values = _changes(values, has_gaps, follows := np.diff(steps, prepend=-2) == 1)
        times[steps] = np.where(follows, np.cumsum(follows) - 1, -1)
    stored, length = np.diff(values.indptr), values.shape[1]
    reasons = np.full(len(stored), CONSTANT, np.int8)
    if values.nnz:
        low, high = (extreme(axis=1, explicit=has_gaps).toarray() for extreme in (values.min, values.max))
        reasons[high / 2 - low / 2 > 1e-13 * sizes] = 0
    reasons[(stored if has_gaps else np.full(len(stored), length)) < options.min_points] = TOO_FEW_POINTS
    return None if reasons.all() else Series.of(values[reasons == 0], has_gaps, times), reasons


def _changes(values: csr_array, has_gaps: bool, follows: np.ndarray) -> csr_array:
    """Return the differences, with a column for each time that `follows` the one before it."""
    length = len(follows)
    operator = (eye_array(length) - eye_array(length, k=1)).tocsc()[:, follows]
    changes = csr_array(values @ operator)
    if has_gaps:
        changes.sort_indices()  # Or each look-up below would scan its whole series.
        seen = csr_array((np.ones(values.nnz), values.indices, values.indptr), values.shape)
        both = (seen @ abs(operator) == 2).nonzero()
        changes = csr_array((changes[both] if len(both[0]) else [], both), changes.shape)
    return changes


def most_lags(steps: int, options: GrangerOptions) -> int:
    """Return the highest order that `choose_lags` tries on a time axis of so many steps."""
    return max(1, min(options.max_lags, (steps - 1) // _POINTS_PER_LAG))


def choose_lags(series: Series, shared: Node, options: GrangerOptions, executor: Executor) -> int:
    """Return the order at which a sample of the series has the least extended BIC (Chen and Chen 2008).

    Each series takes only the terms that pay for themselves. Plain BIC would charge it for all the series
    at each lag, and so miss a late effect of a few.
    """
    targets = np.unique(np.linspace(0, len(series) - 1, SAMPLED_TARGETS).astype(np.int64))
    orders = range(1, most_lags(len(series.times), options) + 1)
    points = {lags: series.windows(targets, lags) for lags in orders}
    supported = [lags for lags, found in points.items() if np.median(found) >= _POINTS_PER_LAG * lags]
    if (most := max(supported, default=1)) == 1:
        return 1
    targets, counts = (array[points[most] >= np.median(points[most])] for array in (targets, points[most]))
    width = min(SAMPLED_PARENTS, int(counts.min()) // 6)
    tests = granger_tests(series, shared, targets, most, width, 0.05, executor)
    # Spikes coincide by chance at some lag or other.
    sources = np.where(series.is_spiky[targets, None] & ~(tests.q <= 0.05), targets[:, None], tests.sources)
    if series.baselines:  # Or the times before a series starts would count as evidence for more lags.
        counts = np.where(series.has_baseline[targets], counts * _active_shares(series, targets), counts)
    moments = covariances(series, np.column_stack([targets, sources]), most)
    slots, earlier = np.divmod(np.arange(moments.shape[1] - 1), most)
    prices = np.where((slots > 0) & (earlier > 0), np.log(counts[:, None] * float(len(series)) ** 2), _CHEAP)
    offered = [(slots == 0) & (earlier == 0), *(earlier < lags for lags in orders[:most])]
    offers = [np.where(terms, prices, np.inf) for terms in offered]
    by_itself, *savings = _forward_selection(moments, offers, counts)
    echoes = _ECHO * (savings[0] - by_itself) if width < len(series) - 1 else 0
    price_per_lag = np.log(counts.mean()) + len(targets) / 2 + echoes
    return int(np.argmax(savings - np.array(orders[:most]) * price_per_lag)) + 1


def _active_shares(series: Series, rows: np.ndarray) -> np.ndarray:
    """Return the share of its points that each series is worth: 1 if Gaussian, less if it falls silent."""
    shares = []
    for batch in batches(rows, len(series.times)):
        sizes = np.abs(series.read(batch))
        shares.append(np.pi / 2 * np.nanmean(sizes, axis=1) ** 2)  # Their variance is 1.
    return np.concatenate(shares).clip(1 / len(series.times), 1)


def _forward_selection(moments: np.ndarray, offers: list[np.ndarray], points: np.ndarray) -> np.ndarray:
    """Return the criterion's total fall as regressions take their best terms at each list of prices."""
    rows, size = np.arange(len(moments)), moments.shape[1]
    variances, with_target = moments.diagonal(axis1=1, axis2=2).copy(), moments[:, -1].copy()
    taken, savings = np.zeros((len(rows), 0, size)), np.zeros(len(offers))
    for at, prices in enumerate(offers):
        while True:
            free = np.where(variances[:, :-1] > _NOTHING, variances[:, :-1], np.inf)
            left = variances[:, -1:].clip(0)
            ratios = ((left - with_target[:, :-1] ** 2 / free).clip(0) + _NOTHING) / (left + _NOTHING)
            gains = -(points - taken.any(axis=2).sum(axis=1) - 2)[:, None] * np.log(ratios) - prices
            best = gains.argmax(axis=1)
            if not (gain := gains[rows, best].clip(0)).any():
                break
            savings[at:] += gain.sum()
            term = moments[rows, best] - np.einsum("rs,rst->rt", taken[rows, :, best], taken)
            term *= ((gain > 0) / np.sqrt(free[rows, best]))[:, None]
            taken = np.concatenate([taken, term[:, None]], axis=1)
            variances -= term**2
            with_target -= term * term[:, -1:]
    return savings

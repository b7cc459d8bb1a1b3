"""What a graph's edges say of an assignment of its nodes: which views bear it out, and how it looks."""

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.models.communities.block_model import BlockModel
from tensormill.models.communities.views import Views
from tensormill.models.shared.algebra import reciprocal

_DEVIATIONS = 2
"""The standard deviations by which a community's weight in a view must exceed what is expected."""
_PICTURE_BINS = 128


def judged(views: Views, assignment: np.ndarray, rank: int, executor: Executor) -> tuple[np.ndarray, float]:
    """Return each view's influence on each community, and the mean of the views' modularities.

    Influence is the weight within a community that is clearly more than the view's rate between communities
    would give, with all views at one norm. CP's own view factor would credit noise for its mean.
    """
    units, groups = views.margins.mean_weights[:, None], assignment % (rank + 1)
    blocks = BlockModel.of(views.edges, views.margins, assignment, rank, executor)
    inside, volumes = blocks.inside[:, :rank] * units / 2, blocks.volumes * units
    squares = executor.over(views.edges, _squares).tallies("weighting")[0].dense(len(units))[:, None]
    totals = volumes.sum(axis=1, keepdims=True) / 2
    sizes = np.bincount(groups, minlength=rank)[:rank].astype(np.float64)
    pairs = sizes * (sizes - 1) / 2
    others = max(1.0, len(groups) * (len(groups) - 1) / 2 - pairs.sum())
    expected = (totals - inside.sum(axis=1, keepdims=True)).clip(0) / others * pairs
    deviations = np.sqrt(expected * squares * reciprocal(totals))
    excess = (inside - expected - _DEVIATIONS * deviations).clip(0) * reciprocal(np.sqrt(squares))
    shares = inside * reciprocal(totals) - (volumes[:, :rank] * reciprocal(2 * totals)) ** 2
    return excess * reciprocal(excess.sum(axis=0)), float(shares.sum() / np.count_nonzero(totals))


def _squares(edges: Entries) -> list[Tally]:
    return [Tally.of(edges.indices[2], edges.values**2)]


def adjacency(views: Views, order: np.ndarray, chosen: np.ndarray, executor: Executor) -> np.ndarray:
    """Return, for the `chosen` views, the mean weight between bins of the nodes in this `order`."""
    count = min(len(order), _PICTURE_BINS)
    bins = np.argsort(order) * count // len(order)
    slots = np.full(len(views.margins.totals), len(chosen))
    slots[chosen] = np.arange(len(chosen))
    shape, sizes = (len(chosen) + 1, count, count), np.bincount(bins)
    binned = executor.over(views.edges, _binned, executor.share(bins), executor.share(slots), shape)
    sums = binned.total("picturing")[:-1]
    return np.asarray((sums + sums.transpose(0, 2, 1)) / np.outer(sizes, sizes))


def _binned(edges: Entries, bins: np.ndarray, slots: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    source, target, view = edges.indices
    cells = np.ravel_multi_index((slots[view], bins[source], bins[target]), shape)
    return np.bincount(cells, edges.values, np.prod(shape)).reshape(shape)

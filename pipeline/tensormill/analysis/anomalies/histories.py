"""What a tensor's own entries say of each time slice and of each entity, summed on the engine."""

from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.engine.arrays.blocks import PerStrip, RowsOf, StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.histories import best_splits, excess_blocks, grouped
from tensormill.kernels.strips import Strip
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_LEAST_ACTIVE_BINS = 5
"""The fewest bins with entries that a change needs on each side."""


class Excess(NamedTuple):
    """Per slice, how its entries exceed the model at the usual activities, as shares of the tensor's norm."""

    block: np.ndarray
    """The norm of the best rank-one fit to the square roots of the excess."""
    largest: np.ndarray
    total: np.ndarray
    cells: np.ndarray
    lead: np.ndarray
    """The largest of the block's loads. It is 1 if a mode has one row there, as in a mass mailing."""
    members: np.ndarray
    """slices x other modes x labels: the block's leading rows, and then -1."""


class Splits(NamedTuple):
    """Per entity that has a long enough history, the cut at which its mix of communities differs most."""

    rows: np.ndarray
    ratio: np.ndarray
    """The log likelihood ratio of two mixes against one."""
    communities: np.ndarray
    correlation: np.ndarray
    moved: np.ndarray
    left: np.ndarray
    joined: np.ndarray
    """A column of the model, or its rank for partners that are in none."""
    before: np.ndarray
    after: np.ndarray
    """The share of `joined` in the mix."""
    evidence: np.ndarray
    """n m / (n + m), of the active bins on the two sides."""
    turnover: np.ndarray
    turn: np.ndarray
    """How many bins of the time mode lie before the cut."""


def _whole_rows(tensor: TensorData, mode: int, width: int, work: Workspace) -> StripBlocks:
    x = lay_out(tensor, Requirements(width, whole_rows=mode), work)
    assert isinstance(x, StripBlocks)
    return x


def _collected(parts: PerStrip, work: Workspace) -> list[np.ndarray]:
    """Join what each strip gives: its own numbers of some rows, and arrays with a row for each."""
    pairs = zip(parts.strips, gather(parts, work.executor), strict=True)
    pieces = [(rows.astype(np.int64) + strip.rows.start, *others) for strip, (rows, *others) in pairs]
    return [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]


class Slices:
    """A tensor's time slices. Every figure is a share of its norm, so no size of values can overflow."""

    def __init__(self, tensor: TensorData, model: ModelData, time: int, work: Workspace) -> None:
        self._time, self._work = time, work
        self._x = x = _whole_rows(tensor, time, len(model.component_ids), work)
        self._factors = [axis.from_array(factor) for axis, factor in zip(x.axes, model.factors, strict=True)]
        work.executor.compute([part for panels in self._factors for part in panels.parts], "factors")
        rows, sums = _collected(x.map(_slice_sums, time, x.norm), work)
        self.cells, self.volume, self._squares = self._on_all_bins(rows, sums).T

    def residuals(self, activities: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
        """Return each slice's distance from the model. `overlaps` multiplies the other modes' Grams."""
        products = gather(self._x.mttkrp(self._factors, self._time), self._work.executor) / self._x.norm
        squares = self._squares + (activities * (activities @ overlaps - 2 * products)).sum(axis=1)
        return np.asarray(np.sqrt(squares.clip(0)))

    def excess(self, usual: np.ndarray, labels: int) -> Excess:
        x, time = self._x, self._time
        reads = [RowsOf(panels, mode) for mode, panels in enumerate(self._factors) if mode != time]
        expected = RowsOf(x.axes[time].from_array(usual), time)
        rows, facts, members = _collected(x.map(_excess, time, x.norm, labels, expected, *reads), self._work)
        return Excess._make([*self._on_all_bins(rows, facts).T, self._on_all_bins(rows, members, -1)])

    def _on_all_bins(self, rows: np.ndarray, values: np.ndarray, fill: int = 0) -> np.ndarray:
        filled = np.full((self._x.axes[self._time].length, *values.shape[1:]), fill, values.dtype)
        filled[rows] = values
        return filled


def _slice_sums(strip: Strip, norm: float) -> tuple[np.ndarray, np.ndarray]:
    bins, sizes = np.repeat(strip.rows, np.diff(strip.starts)), np.abs(strip.values, dtype=np.float64) / norm
    sums = np.column_stack([np.bincount(bins, sizes**power, strip.height) for power in range(3)])
    return (rows := np.unique(strip.rows)), sums[rows].astype(np.float64)


def _excess(
    strip: Strip, norm: float, labels: int, usual: np.ndarray, *factors: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    groups = grouped(strip, factors, usual.shape[1])
    facts, members = np.zeros((len(groups.rows), 5)), np.full((len(groups.rows), len(factors), labels), -1)
    entries = groups.starts, groups.places, groups.values / norm, groups.stack
    excess_blocks(*entries, usual[groups.rows], facts, members)
    firsts = np.cumsum([0, *map(len, factors[:-1])])
    return groups.rows, facts, np.maximum(members - firsts[:, None], -1)


def splits(
    tensor: TensorData, model: ModelData, mode: int, time: int, timeline: Timeline, work: Workspace
) -> Splits:
    """Return the best cut of each entity of `mode`. Its partners are the rows of the others but time."""
    weights = np.abs(model.arrays["weights"])
    x = _whole_rows(tensor, mode, len(weights) + 1, work)
    others = [at for at in range(len(x.axes)) if at != mode]
    factors = {at: x.axes[at].from_array(model.factors[at]) for at in others if at != time}
    scaled, width = weights / (weights.max() or 1), len(weights) + 1
    partners = [RowsOf(factor.map(_shares, scaled, width=width), at) for at, factor in factors.items()]
    calendar = others.index(time), work.executor.share(timeline.clock), timeline.period - 1
    rows, facts = _collected(x.map(_splits, mode, width, *calendar, *partners), work)
    return Splits(rows, *facts.T)


def _shares(panel: np.ndarray, weights: np.ndarray) -> np.ndarray:
    sizes = np.square(panel * weights)
    sizes = np.column_stack([sizes, ~sizes.any(axis=1)])
    return np.asarray(sizes / sizes.sum(axis=1, keepdims=True))


def _splits(
    strip: Strip, width: int, time: int, clock: np.ndarray, least_span: int, *memberships: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    groups = grouped(strip, memberships, width, (time, clock.argsort().argsort()))
    facts = np.zeros((len(groups.rows), len(Splits._fields) - 1))
    entries = groups.starts, groups.times, groups.places, groups.values, groups.stack
    best_splits(*entries, np.sort(clock), _LEAST_ACTIVE_BINS, least_span, facts)
    has_cut = facts[:, -1] > 0
    return groups.rows[has_cut], facts[has_cut]

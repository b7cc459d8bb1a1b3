"""Pairs of labels that take a whole component of a log, and the log with those counted less.

Under any loss, a pair with a tenth of all the messages is worth a component. That tells a reader nothing that
a count of pairs does not, and leaves one component fewer for the rest.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import gather
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp.defaults import is_of_records
from tensormill.models.shared.solver import Aligned
from tensormill.recipes.time_axis import time_modes
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_TAKEN, _NEARLY_TAKEN = 0.5, 0.4
"""Shares of a component's squared norm. Where one pair forces a new fit, those close to it go with it."""
_LEAST_CUT = 0.5
_ROWS_PER_COMPONENT = 4
"""In a shorter mode it is natural for a component to have a single label."""


class HeavyPair(NamedTuple):
    rows: dict[int, int]
    """Its row in each of two modes."""
    scale: float
    """What its entries are multiplied by."""
    either: bool = False
    """Whether those are all the entries of either row. A hub that sends and gets much passes for a pair."""

    def has(self, indices: np.ndarray) -> np.ndarray:
        matches = [indices[mode] == row for mode, row in self.rows.items()]
        return np.asarray(np.any(matches, axis=0) if self.either else np.all(matches, axis=0))

    def described(self, modes: Sequence[Mode]) -> dict[str, Any]:
        labels = {modes[at].name: modes[at].texts(np.array([row]))[0] for at, row in self.rows.items()}
        return {
            "labels": labels,
            "rows": list(self.rows.values()),
            "scale": self.scale,
            "either": self.either,
        }


def pairs_among(model: ModelData, modes: Sequence[Mode], aligned: Aligned) -> list[HeavyPair]:
    """Return the pairs that `model` counted less, in the rows of new slices. Row -1 is one that they lack."""
    names, pairs = [mode.name for mode in model.modes], []
    for described in model.metrics.get("heavy_pairs", ()):
        rows = dict.fromkeys(map(names.index, described["labels"]), -1)
        for at, row, label in zip(rows, described["rows"], described["labels"].values(), strict=True):
            matched = aligned[at]  # The mode that is projected has none, and goes by its labels.
            if len(
                places := np.flatnonzero(
                    np.equal(matched.rows, row) if matched else modes[at].texts() == label
                )
            ):
                rows[at] = int(places[0])
        pairs.append(HeavyPair(rows, described["scale"], described["either"]))
    return pairs


def counted_less(entries: Entries, pairs: Sequence[HeavyPair]) -> Entries:
    values = entries.values.copy()
    for pair in pairs:
        values[pair.has(entries.indices)] *= pair.scale
    return Entries(entries.indices, values)


def with_pairs_counted_less(tensor: TensorData, pairs: Sequence[HeavyPair], executor: Executor) -> TensorData:
    return executor.measured(tensor.map(counted_less, pairs)) if pairs else tensor


def _pair_modes(tensor: TensorData, rank: int) -> list[int]:
    """Return the two modes between which a log's events run, or none if it is no such log."""
    modes = tensor.modes
    if tensor.recipe.text is not None or not is_of_records(tensor):
        return []
    times = time_modes(modes)
    ends = [at for at, mode in enumerate(modes) if at not in times and (times or mode.label_set)]
    if not times and not ends and tensor.recipe.counts_rows:
        ends = list(range(len(modes)))
    ends = sorted(sorted(ends, key=lambda at: -modes[at].length)[:2])
    is_long = len(ends) == 2 and all(modes[at].length >= _ROWS_PER_COMPONENT * rank for at in ends)
    return ends if is_long else []


def heavy_pairs(
    tensor: TensorData, weights: np.ndarray, factors: Sequence[Panels], executor: Executor
) -> list[HeavyPair]:
    """Return the pairs that take components of this model, whose columns have unit length.

    Each is scaled to the level of its component's next pair, and at least halved.
    """
    if not (ends := _pair_modes(tensor, len(weights))):
        return []
    rows, largest, second = np.stack([_two_largest(factors[at], executor) for at in ends], axis=1)
    peaks = largest.prod(axis=0)
    if (peaks**2).max() < _TAKEN:
        return []
    columns, pairs = np.flatnonzero(peaks**2 >= _NEARLY_TAKEN), []
    for column in columns:
        scale = min(_LEAST_CUT, float((second[:, column] / largest[:, column]).max()))
        pairs.append(HeavyPair(dict(zip(ends, map(int, rows[:, column]), strict=True)), _rounded(scale)))
    sizes = np.sqrt(executor.over(tensor, _squares, pairs, tensor.norm).total()) * tensor.norm
    are_hubs = sizes < (weights * peaks)[columns] / 2
    pairs = [
        pair._replace(scale=_LEAST_CUT, either=True) if is_hub else pair
        for pair, is_hub in zip(pairs, are_hubs, strict=True)
    ]
    return joined(pairs)


def joined(pairs: Sequence[HeavyPair]) -> list[HeavyPair]:
    """Return each pair once, with the product of its scales."""
    distinct: dict[tuple[Any, ...], HeavyPair] = {}
    for pair in pairs:
        earlier = distinct.get(key := (*pair.rows.items(), pair.either))
        distinct[key] = pair._replace(scale=pair.scale * earlier.scale) if earlier else pair
    return list(distinct.values())


def _rounded(scale: float) -> float:
    """Return a power of two, so that rounding, which differs between plans, leaves the data alike."""
    return float(2.0 ** np.floor(np.log2(max(scale, 2**-10))))


def _squares(entries: Entries, pairs: Sequence[HeavyPair], unit: float) -> np.ndarray:
    return np.array([np.square(entries.values[pair.has(entries.indices)] / unit).sum() for pair in pairs])


def _two_largest(factor: Panels, executor: Executor) -> np.ndarray:
    """Return three rows: where each column's largest magnitude is, that magnitude, and the next."""
    parts = gather(factor.axis.each(_panel_leaders, factor, factor.axis.ranges, factor.width), executor)
    rows, sizes = np.concatenate(parts, axis=1)
    first, second = np.argsort(-sizes, axis=0, kind="stable")[:2]
    columns = np.arange(factor.width)
    return np.array([rows[first, columns], sizes[first, columns], sizes[second, columns]])


def _panel_leaders(panel: np.ndarray, rows: range, width: int) -> np.ndarray:
    """Return the rows of each column's two largest magnitudes, and those magnitudes."""
    sizes, columns = np.abs(panel[:, :width], dtype=np.float64), np.arange(width)
    leaders = np.empty((2, 2, width))
    for place in range(2):
        at = sizes.argmax(axis=0)
        leaders[:, place] = rows.start + at, sizes[at, columns]
        sizes[at, columns] = 0
    return leaders

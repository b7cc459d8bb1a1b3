"""The entries of a selection, which tasks make from the whole tensor's whenever they are read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, merge
from tensormill.store.recipe import Recipe
from tensormill.store.selections import Cut, places_in
from tensormill.store.tensors import (
    Measure,
    Partition,
    Selection,
    StoredPartition,
    TensorData,
    in_memory,
    too_large,
)

_UNKNOWN = Measure(0, 0, "", 0, 0)


def selected(selection: Selection, executor: Executor) -> TensorData:
    """Return the selection as a tensor, from one pass over the partitions that can hold its first rows."""
    whole, cut = selection.whole, selection.cut
    source = replace(whole, partitions=[part for part in whole.partitions if _rows_of(part, cut)])
    is_stored = all(isinstance(part, StoredPartition) for part in source.partitions)
    if not (cut.is_summed and source.partitions):
        partitions = executor.measured(source.map(cut.apply)).partitions
    elif is_stored and cut.kept[0] == 0:
        executor.check_sees_store(whole)
        partitions = executor.derive(_slabs(source.partitions, cut), _checked)
    else:
        partitions = in_memory(_checked(executor.over(source, _sums, cut).total("summing", _added)))
    summary = whole.summary and whole.summary | {"remarks": [*whole.summary["remarks"], _remark(selection)]}
    tensor = TensorData(
        selection.modes, partitions, whole.absent, _recipe(selection), summary, selection=selection
    )
    tensor.refuse_overflow()
    return tensor


def _rows_of(partition: Partition, cut: Cut) -> range:
    """Return the rows of the first mode, as the selection numbers them, that the partition may hold."""
    ends = np.array([partition.measure.first_row, partition.measure.last_row + 1])
    return range(*places_in(cut.rows[0], ends))


def _added(parts: Sequence[Entries]) -> Entries:
    return Entries(*merge(*Entries.joined(parts)))


def _sums(entries: Entries, cut: Cut) -> Entries:
    return Entries(*merge(*cut.apply(entries)))


def _checked(sums: Entries) -> Entries:
    if not np.isfinite(sums.values).all():
        raise too_large("a sum")
    return sums.where(sums.values != 0)


@dataclass(frozen=True, eq=False)
class _Slab:
    """The sums of a range of the first mode. A store is sorted by that, so few partitions hold them."""

    sources: Sequence[Partition]
    cut: Cut
    rows: range
    measure: Measure = _UNKNOWN

    def load(self) -> Entries:
        total: list[Entries] = []
        for source in self.sources:
            entries = self.cut.apply(source.load())
            inside = (entries.indices[0] >= self.rows.start) & (entries.indices[0] < self.rows.stop)
            total = [_added([*total, entries.where(inside)])]
        return total[0]


def _slabs(partitions: Sequence[Partition], cut: Cut) -> list[Partition]:
    spans = [_rows_of(partition, cut) for partition in partitions]
    firsts, ends = np.array([(span.start, span.stop) for span in spans]).T
    return [
        _Slab(
            [partitions[at] for at in np.flatnonzero((firsts < end) & (ends > first)).tolist()],
            cut,
            range(first, end),
        )
        for first, end in pairwise([*np.unique(firsts).tolist(), int(ends.max())])
    ]


def _recipe(selection: Selection) -> Recipe:
    """Return the whole tensor's recipe, less the columns that have been summed over."""
    recipe, cut = selection.whole.recipe, selection.cut
    if cut.is_summed and len(recipe.modes) == len(cut.rows):
        recipe = recipe.updated(modes=[recipe.modes[at] for at in cut.kept])
    return recipe.updated(by=None) if cut.is_summed and recipe.by else recipe


def _remark(selection: Selection) -> str:
    (rows, kept), words = selection.cut, []
    for at, mode in enumerate(selection.whole.modes):
        if len(rows[at]) < mode.length:
            words.append(f"{len(rows[at]):,} of the {mode.length:,} rows of {mode.name} were selected")
        if at not in kept:
            words.append(f"{mode.name} was summed over")
    return f"after ingest, {'; '.join(words) or 'all was selected'}"

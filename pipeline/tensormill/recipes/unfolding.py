"""A tensor as a matrix, whose partitions are rearranged only as they are loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.kernels.coordinates import Entries, distinct
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.store.modes import Mode
from tensormill.store.ragged import COLUMN, is_ragged, offsets_of, stacked
from tensormill.store.tensors import Measure, Partition, TensorData

SEPARATOR = " / "


def as_matrix(tensor: TensorData, rows: str | None, executor: Executor) -> TensorData:
    """The unfolding along the mode `rows`, by default the first. A ragged tensor's slices are stacked."""
    mode = find_mode(rows, [own.name for own in tensor.modes]) if rows else 0
    if len(tensor.modes) == 2 and mode:
        raise InputError("unfold is for tensors with 3 or more modes; this one is a matrix already")
    if len(tensor.modes) == 2:
        return tensor
    if not mode and tensor.recipe.reader == "text" and not is_ragged(tensor.modes):
        return stacked(tensor)  # A document lies in one slice, so the columns are the documents themselves.
    if not mode and is_ragged(tensor.modes):
        return replace(stacked(tensor), modes=(stacked_rows(tensor.modes), tensor.modes[COLUMN]))
    return _unfolded(tensor, mode, executor)


def stacked_rows(modes: Sequence[Mode]) -> Mode:
    """The ragged mode, for a matrix: that has no mode of slices, so a column names each row's."""
    rows, _, slices = modes
    owners = np.repeat(slices.texts(), np.diff(offsets_of(rows)))
    return replace(rows, ragged_over=None, columns={**rows.columns, slices.name: owners})


def _fibres(entries: Entries, mode: int) -> np.ndarray:
    return distinct(np.delete(entries.indices, mode, axis=0))[0]


def _unfolded(tensor: TensorData, mode: int, executor: Executor) -> TensorData:
    """One column for each combination of the other modes that has an entry: the others could be 2^63."""
    if not tensor.nnz:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    loads = [executor.load(own, lane) for lane, own in enumerate(tensor.partitions)]
    seen = executor.fetch(*(Node(_fibres, own, mode, lane=own.lane) for own in loads), name="unfolding")
    fibres, places = distinct(np.concatenate(seen, axis=1))
    numbers = np.split(places, np.cumsum([own.shape[1] for own in seen]))
    others = [own for at, own in enumerate(tensor.modes) if at != mode]
    parts = [own.texts(rows) for own, rows in zip(others, fibres, strict=True)]
    labels = reduce(lambda head, tail: head + SEPARATOR + tail, parts)
    columns = Mode(SEPARATOR.join(own.name for own in others), len(labels), labels)
    partitions = [
        _Unfolded(own, mode, own_columns, own.measure)
        for own, own_columns in zip(tensor.partitions, numbers, strict=False)
    ]
    rows = replace(tensor.modes[mode], label_set=None)
    return replace(tensor, modes=(rows, columns), partitions=partitions)


@dataclass(frozen=True, eq=False)
class _Unfolded:
    source: Partition
    mode: int
    columns: np.ndarray
    """The column of each of the partition's own fibres."""
    measure: Measure

    def load(self) -> Entries:
        indices, values = self.source.load()
        places = distinct(np.delete(indices, self.mode, axis=0))[1]
        return Entries(np.stack([indices[self.mode], self.columns[places]]), values)

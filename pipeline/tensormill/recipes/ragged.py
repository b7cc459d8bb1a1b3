"""Making an ordinary tensor of three modes ragged: each slice keeps just the rows that it uses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, group_starts
from tensormill.spec.errors import InputError
from tensormill.spec.modes import MAX_MODE_LENGTH
from tensormill.store.arrays import take
from tensormill.store.modes import Mode
from tensormill.store.ragged import COLUMN, ROW, SLICE, is_ragged
from tensormill.store.tensors import Measure, Partition, TensorData


def _pairs(indices: np.ndarray, roles: Sequence[int]) -> np.ndarray:
    return np.asarray(indices[roles[SLICE]].astype(np.int64) << 32 | indices[roles[ROW]])


def _distinct(pairs: np.ndarray) -> np.ndarray:
    pairs.sort()
    return np.asarray(pairs[group_starts(pairs[np.newaxis])])


def _pairs_in(partition: Partition, roles: Sequence[int]) -> np.ndarray:
    return _distinct(_pairs(partition.load().indices, roles))


@dataclass(frozen=True, eq=False)
class _Renumbered:
    source: Partition
    roles: Sequence[int]
    rows: np.ndarray
    """The new row of each of the source's distinct (slice, row) pairs."""
    measure: Measure

    def load(self) -> Entries:
        indices, values = self.source.load()
        renumbered = indices[list(self.roles)]
        renumbered[ROW] = self.rows[np.unique(_pairs(indices, self.roles), return_inverse=True)[1]]
        return Entries(renumbered, values)


def as_ragged(
    tensor: TensorData, executor: Executor, roles: Sequence[int] = (ROW, COLUMN, SLICE)
) -> TensorData:
    """`roles` are the modes of the rows, the columns and the slices. The entries stay where they are."""
    if is_ragged(tensor.modes):
        return tensor
    if tensor.origin:
        executor.check_sees([tensor.origin.manifest])
    found = executor.map(_pairs_in, [(part, roles) for part in tensor.partitions], "finding rows")
    pairs = _distinct(np.concatenate([np.zeros(0, np.int64), *found]))
    if len(pairs) > MAX_MODE_LENGTH:
        raise InputError(f"the slices have {len(pairs):,} rows in all; the limit is {MAX_MODE_LENGTH:,}")
    partitions = [
        _Renumbered(part, roles, rows, replace(part.measure, first_row=int(rows[0]), last_row=int(rows[-1])))
        for part, own in zip(tensor.partitions, found, strict=True)
        if len(rows := pairs.searchsorted(own).astype(np.uint32))
    ]
    shared, columns, slices = (tensor.modes[at] for at in roles)
    used, places = np.unique(pairs & 0xFFFFFFFF, return_inverse=True)
    ragged = Mode(
        shared.name,
        len(pairs),
        shared.texts(used)[places],
        slice_norms=None if shared.slice_norms is None else take(shared.slice_norms, used)[places],
        ragged_over=SLICE,
        row_offsets=(pairs >> 32).searchsorted(np.arange(slices.length + 1)),
        columns={name: take(column, used)[places] for name, column in shared.columns.items()},
    )
    return replace(tensor, modes=(ragged, columns, slices), partitions=partitions)

"""Making an ordinary tensor of three modes ragged: each slice keeps just the rows that it uses."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, group_starts
from tensormill.spec.errors import InputError
from tensormill.spec.modes import MAX_MODE_LENGTH
from tensormill.store.arrays import take
from tensormill.store.modes import Mode
from tensormill.store.ragged import COLUMN, ROW, SLICE, is_ragged
from tensormill.store.tensors import Each, TensorData


def _pairs(indices: np.ndarray, roles: Sequence[int]) -> np.ndarray:
    return np.asarray(indices[roles[SLICE]].astype(np.int64) << 32 | indices[roles[ROW]])


def _distinct(pairs: np.ndarray) -> np.ndarray:
    pairs.sort()
    return np.asarray(pairs[group_starts(pairs[np.newaxis])])


def _pairs_in(entries: Entries, roles: Sequence[int]) -> np.ndarray:
    return _distinct(_pairs(entries.indices, roles))


def _renumbered(entries: Entries, roles: Sequence[int], rows: np.ndarray) -> Entries:
    """Return the entries with new rows. `rows` has one for each of their distinct (slice, row) pairs."""
    indices = entries.indices[list(roles)]
    indices[ROW] = rows[np.unique(_pairs(entries.indices, roles), return_inverse=True)[1]]
    return Entries(indices, entries.values)


def as_ragged(
    tensor: TensorData, executor: Executor, roles: Sequence[int] = (ROW, COLUMN, SLICE)
) -> TensorData:
    """`roles` are the modes of the rows, the columns and the slices. The entries stay where they are."""
    if is_ragged(tensor.modes):
        return tensor
    if tensor.origin:
        executor.check_sees([tensor.origin.manifest])
    found = executor.over(tensor, _pairs_in, roles).results("finding rows")
    pairs = _distinct(np.concatenate([np.zeros(0, np.int64), *found]))
    if len(pairs) > MAX_MODE_LENGTH:
        raise InputError(f"the slices have {len(pairs):,} rows in all; the limit is {MAX_MODE_LENGTH:,}")
    tensor = replace(tensor, partitions=list(compress(tensor.partitions, map(len, found))))
    rows = Each(pairs.searchsorted(held).astype(np.uint32) for held in found if len(held))
    measures = [
        replace(part.measure, first_row=int(new[0]), last_row=int(new[-1]))
        for part, new in zip(tensor.partitions, rows, strict=True)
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
    return replace(tensor.map(_renumbered, roles, rows, measures=measures), modes=(ragged, columns, slices))

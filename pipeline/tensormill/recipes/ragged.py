"""Making an ordinary tensor of three modes ragged: each slice keeps just the rows that it uses."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, distinct
from tensormill.recipes.unfolding import combinations_in
from tensormill.spec.errors import InputError
from tensormill.spec.modes import MAX_MODE_LENGTH
from tensormill.store.arrays import take
from tensormill.store.modes import Mode
from tensormill.store.ragged import COLUMN, ROW, SLICE, is_ragged
from tensormill.store.tensors import TensorData


def _renumbered(entries: Entries, roles: Sequence[int], rows: np.ndarray) -> Entries:
    """Return the entries with new rows. `rows` has one for each of their distinct (slice, row) pairs."""
    indices = entries.indices[list(roles)]
    indices[ROW] = rows[distinct(indices[[SLICE, ROW]])[1]]
    return Entries(indices, entries.values)


def as_ragged(
    tensor: TensorData, executor: Executor, roles: Sequence[int] = (ROW, COLUMN, SLICE)
) -> TensorData:
    """Return a ragged view, in the same partitions. `roles` are the modes of rows, columns and slices."""
    if is_ragged(tensor.modes):
        return tensor
    (owners, old_rows), rows = combinations_in(tensor, [roles[SLICE], roles[ROW]], executor, "finding rows")
    if len(owners) > MAX_MODE_LENGTH:
        raise InputError(f"the slices have {len(owners):,} rows in all; the limit is {MAX_MODE_LENGTH:,}")
    measures = [
        replace(part.measure, first_row=int(new[0]), last_row=int(new[-1])) if len(new) else part.measure
        for part, new in zip(tensor.partitions, rows, strict=True)
    ]
    filled = compress(tensor.map(_renumbered, roles, rows, measures=measures).partitions, map(len, rows))
    shared, columns, slices = (tensor.modes[at] for at in roles)
    used, places = np.unique(old_rows.astype(np.int64), return_inverse=True)
    ragged = Mode(
        shared.name,
        len(owners),
        shared.texts(used)[places],
        slice_norms=None if shared.slice_norms is None else take(shared.slice_norms, used)[places],
        ragged_over=SLICE,
        row_offsets=owners.searchsorted(np.arange(slices.length + 1)),
        columns={name: take(column, used)[places] for name, column in shared.columns.items()},
    )
    return replace(tensor, modes=(ragged, columns, slices), partitions=list(filled))

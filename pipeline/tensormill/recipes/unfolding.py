"""A tensor as a matrix, whose partitions are rearranged only as they are loaded."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from tensormill.kernels.coordinates import Entries, distinct
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.store.modes import Mode
from tensormill.store.ragged import COLUMN, is_ragged, offsets_of, stacked
from tensormill.store.tensors import Each, TensorData

if TYPE_CHECKING:  # `show` needs the separator, and Dask would take a fifth of its time.
    from tensormill.engine.execution.executor import Executor

SEPARATOR = " / "


def as_matrix(tensor: TensorData, rows: str | None, executor: "Executor") -> TensorData:
    """Return the unfolding along the mode `rows`, by default the first. Ragged slices are stacked."""
    mode = find_mode(rows, [named.name for named in tensor.modes]) if rows else 0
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
    """Return the ragged mode, for a matrix: that has no mode of slices, so a column names each row's."""
    rows, _, slices = modes
    owners = np.repeat(slices.texts(), np.diff(offsets_of(rows)))
    return replace(rows, ragged_over=None, columns={**rows.columns, slices.name: owners})


def _unfolded(tensor: TensorData, mode: int, executor: "Executor") -> TensorData:
    """Return a view with a column for each combination of the other modes that occurs: all could be 2^63."""
    if not tensor.nnz:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    others = [at for at in range(len(tensor.modes)) if at != mode]
    fibres, numbers = combinations_in(tensor, others, executor)
    parts = [tensor.modes[at].texts(rows) for at, rows in zip(others, fibres, strict=True)]
    labels = reduce(lambda head, tail: head + SEPARATOR + tail, parts)
    columns = Mode(SEPARATOR.join(tensor.modes[at].name for at in others), len(labels), labels)
    rows = replace(tensor.modes[mode], label_set=None)
    return replace(tensor.map(_in_columns, mode, others, numbers), modes=(rows, columns))


def _in_columns(entries: Entries, mode: int, others: list[int], columns: np.ndarray) -> Entries:
    places = distinct(entries.indices[others])[1]
    return Entries(np.stack([entries.indices[mode], columns[places]]), entries.values)


def combinations_in(
    tensor: TensorData, modes: list[int], executor: "Executor", stage: str | None = None
) -> tuple[np.ndarray, Each]:
    """Return the `distinct` combinations of indices in these modes, and the numbers of each partition's."""
    seen = executor.over(tensor, _combinations, modes).results(stage)
    found, numbers = distinct(np.concatenate([np.zeros((len(modes), 0), np.uint32), *seen], axis=1))
    return found, Each(np.split(numbers, np.cumsum([part.shape[1] for part in seen], dtype=int))[:-1])


def _combinations(entries: Entries, modes: list[int]) -> np.ndarray:
    return distinct(entries.indices[modes])[0]

"""A ragged tensor from a list of matrices that share their columns."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.api.arrays.from_arrays import Labels, describe_modes, from_array, library_of
from tensormill.api.arrays.to_arrays import all_entries
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.spec.kinds import Kind
from tensormill.spec.options.ingest import Absent
from tensormill.store.modes import Mode
from tensormill.store.ragged import ROW, SLICE, numbered_within, slices_of
from tensormill.store.tensors import Measure, MemoryPartition, TensorData

_NAMES = ("row", "column", "slice")


def is_slices(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(len(getattr(item, "shape", ())) == 2 for item in value)


def from_slices(
    slices: Sequence[Any], names: Sequence[str] | None, labels: Labels, absent: Absent
) -> TensorData:
    """Return the ragged tensor of these matrices. The labels of its rows are one sequence per slice."""
    shapes = [np.shape(matrix) for matrix in slices]
    for at, shape in enumerate(shapes):
        if len(shape) != 2 or shape[1:] != shapes[0][1:]:
            found = f"slice {at} has shape {shape}" + (f", and slice 0 has {shapes[0]}" if at else "")
            raise InputError(f"slices must be matrices with the same columns: {found}")
    offsets = np.cumsum([0, *(height for height, _ in shapes)])
    try:
        matrix = from_array(_stacked(slices, absent), None, None, absent)
    except InputError:
        _name_bad_slice(slices, absent)
        raise
    pieces = [partition.load() for partition in matrix.map(_with_slices, offsets).partitions]
    partitions = [MemoryPartition(entries, Measure.of(entries)) for entries in pieces]
    return TensorData(_modes(offsets, matrix.shape[1], names, labels), partitions, absent)


def _with_slices(entries: Entries, offsets: np.ndarray) -> Entries:
    slices = slices_of(offsets, entries.indices[ROW]).astype(np.uint32)
    return Entries(np.vstack([entries.indices, slices]), entries.values)


def stacked_for(kind: Kind, source: Any) -> Any:
    """Stack a list of matrices of one shape, if the kind of model fits no ragged tensor."""
    if (axis := kind.stacks_along) is None or not is_slices(source) or len(set(map(np.shape, source))) > 1:
        return source
    import scipy.sparse

    (rows, columns, slices), values = all_entries(from_slices(source, None, None, "zero"))
    shape = list(np.shape(source[0]))
    indices = [rows % shape[ROW], columns]
    indices.insert(axis, slices)
    shape.insert(axis, len(source))
    return scipy.sparse.coo_array((values, tuple(indices)), shape=tuple(shape))


def _name_bad_slice(slices: Sequence[Any], absent: Absent) -> None:
    for at, matrix in enumerate(slices):
        try:
            if np.shape(matrix)[0]:
                from_array(matrix, None, None, absent)
        except InputError as error:
            raise InputError(f"slice {at} is unusable: {error}") from None


def _stacked(slices: Sequence[Any], absent: Absent) -> Any:
    if all(library_of(matrix) in ("numpy", "builtins") for matrix in slices):
        return np.ma.concatenate(slices)
    import scipy.sparse

    def as_scipy(matrix: Any) -> Any:
        if library_of(matrix) == "scipy":
            return matrix
        if not matrix.shape[0]:
            return scipy.sparse.coo_array(matrix.shape)
        indices, values = all_entries(from_array(matrix, None, None, absent))
        return scipy.sparse.coo_array((values, tuple(indices)), shape=matrix.shape)

    return scipy.sparse.vstack(list(map(as_scipy, slices)))


def _modes(offsets: np.ndarray, width: int, names: Sequence[str] | None, labels: Labels) -> tuple[Mode, ...]:
    heights = np.diff(offsets)
    if names is None:
        is_complete = isinstance(labels, Mapping) and len(labels) == 3 and set(labels) != set(_NAMES)
        names = list(labels) if is_complete else _NAMES  # type: ignore[arg-type]
    shape = (int(offsets[-1]), width, len(heights))
    key: Any = describe_modes(shape, names, None)[ROW].name if isinstance(labels, Mapping) else ROW
    given: Any = dict(labels) if isinstance(labels, Mapping) else list(labels or [None] * 3)
    if (by_slice := given.get(key) if isinstance(given, dict) else given[key]) is not None:
        lengths = [-1 if isinstance(one, str) or not isinstance(one, Sized) else len(one) for one in by_slice]
        if lengths != heights.tolist():
            raise InputError("the labels of the rows must be one sequence per slice, as long as it has rows")
        given[key] = [label for one in by_slice for label in one]
    rows, *others = describe_modes(shape, names, given)
    if rows.labels is None:
        rows = replace(rows, labels=numbered_within(offsets))
    return (replace(rows, ragged_over=SLICE, row_offsets=offsets), *others)

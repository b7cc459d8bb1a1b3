"""A ragged tensor from a list of matrices that share their columns."""

from collections.abc import Mapping, Sequence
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
    """The labels of the rows are one sequence per slice."""
    shapes = [np.shape(own) for own in slices]
    for at, shape in enumerate(shapes):
        if len(shape) != 2 or shape[1:] != shapes[0][1:]:
            raise InputError(
                f"slices must be matrices with the same columns: slice {at} has shape {shape}"
                + f", and slice 0 has {shapes[0]}" * bool(at)
            )
    offsets = np.cumsum([0, *(height for height, _ in shapes)])
    try:
        matrix = from_array(_stacked(slices, absent), None, None, absent)
    except InputError:
        _name_bad_slice(slices, absent)
        raise
    partitions = []
    for indices, values in (partition.load() for partition in matrix.partitions):
        entries = Entries(np.vstack([indices, slices_of(offsets, indices[ROW]).astype(np.uint32)]), values)
        partitions.append(MemoryPartition(entries, Measure.of(entries)))
    return TensorData(_modes(offsets, matrix.shape[1], names, labels), partitions, absent)


def stacked_for(kind: Kind, source: Any) -> Any:
    """To a model that fits no ragged tensor, a list of matrices of one shape is a regular one."""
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
    for at, own in enumerate(slices):
        try:
            if np.shape(own)[0]:
                from_array(own, None, None, absent)
        except InputError as error:
            raise InputError(f"slice {at} is unusable: {error}") from None


def _stacked(slices: Sequence[Any], absent: Absent) -> Any:
    if all(library_of(own) in ("numpy", "builtins") for own in slices):
        return np.ma.concatenate(slices)
    import scipy.sparse

    def as_scipy(own: Any) -> Any:
        if library_of(own) == "scipy":
            return own
        if not own.shape[0]:
            return scipy.sparse.coo_array(own.shape)
        indices, values = all_entries(from_array(own, None, None, absent))
        return scipy.sparse.coo_array((values, tuple(indices)), shape=own.shape)

    return scipy.sparse.vstack(list(map(as_scipy, slices)))


def _modes(offsets: np.ndarray, width: int, names: Sequence[str] | None, labels: Labels) -> tuple[Mode, ...]:
    heights = np.diff(offsets)
    if names is None:
        is_complete = isinstance(labels, Mapping) and len(labels) == 3 and set(labels) != set(_NAMES)
        names = list(labels) if is_complete else _NAMES  # type: ignore[arg-type]
    shape = (int(offsets[-1]), width, len(heights))
    key: Any = describe_modes(shape, names, None)[ROW].name if isinstance(labels, Mapping) else ROW
    given: Any = dict(labels) if isinstance(labels, Mapping) else list(labels or [None] * 3)
    if (own := given.get(key) if isinstance(given, dict) else given[key]) is not None:
        if [
            -1 if isinstance(one, str) or not hasattr(one, "__len__") else len(one) for one in own
        ] != heights.tolist():
            raise InputError("the labels of the rows must be one sequence per slice, as long as it has rows")
        given[key] = [label for one in own for label in one]
    rows, *others = describe_modes(shape, names, given)
    if rows.labels is None:
        rows = replace(rows, labels=numbered_within(offsets))
    return (replace(rows, ragged_over=SLICE, row_offsets=offsets), *others)

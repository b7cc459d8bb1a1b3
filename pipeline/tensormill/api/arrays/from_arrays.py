"""Tensors from the arrays of other libraries."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tensormill.kernels.coordinates import Entries, merge
from tensormill.spec.errors import InputError
from tensormill.spec.modes import MAX_MODE_LENGTH, MAX_ORDER
from tensormill.spec.options.ingest import Absent
from tensormill.store.modes import Mode
from tensormill.store.tensors import DaskPartition, Measure, Partition, TensorData, in_memory, too_large

Labels = Sequence[Sequence[Any] | None] | Mapping[str, Sequence[Any]] | None


def library_of(value: Any) -> str:
    """Return the package of the value's type, which tells it apart without importing any library."""
    return type(value).__module__.partition(".")[0]


def from_array(array: Any, modes: Sequence[str] | None, labels: Labels, absent: Absent) -> TensorData:
    if absent not in ("zero", "unobserved"):
        raise InputError(f"absent must be 'zero' or 'unobserved' (got {absent!r})")
    if isinstance(array, list | tuple):
        try:
            array = np.asarray(array)
        except ValueError:
            raise InputError("cannot make a tensor from lists of different lengths") from None
    library, type_name = library_of(array), type(array).__name__
    if library == "tensorly" or (library == "pyttb" and type_name not in ("tensor", "sptensor")):
        raise InputError(f"a {type_name} holds factors, not entries; `tm.model` takes CP models")
    if library == "dask" and not hasattr(array, "chunks"):
        raise InputError(f"cannot make a tensor from a Dask {type_name}: give its to_frame(), with modes")
    if not hasattr(array, "shape") or library in ("pandas", "polars", "pyarrow"):
        raise InputError(f"cannot make a tensor from a {type_name}: a Series needs a MultiIndex, or texts")
    if not 2 <= len(array.shape) <= MAX_ORDER or not all(0 < side <= MAX_MODE_LENGTH for side in array.shape):
        raise InputError(
            f"a tensor has 2 to {MAX_ORDER} modes of 1 to {MAX_MODE_LENGTH:,} rows (got {array.shape})"
        )
    described = describe_modes([int(side) for side in array.shape], modes, labels)
    is_lazy, origin = library == "dask", [0] * len(described)
    partitions = _dask_partitions(array, absent) if is_lazy else in_memory(_entries(array, origin, absent))
    tensor = TensorData(described, partitions, absent)
    tensor.refuse_overflow()
    return tensor


def describe_modes(shape: Sequence[int], names: Sequence[str] | None, labels: Labels) -> tuple[Mode, ...]:
    if names is None:
        is_complete = isinstance(labels, Mapping) and len(labels) == len(shape)
        names = list(labels) if is_complete else [f"mode{at + 1}" for at in range(len(shape))]  # type: ignore[arg-type]
    names = [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]
    if len({name.casefold() for name in names if name}) != len(shape) or len(names) != len(shape):
        raise InputError(f"{len(shape)} modes need {len(shape)} different names (got {names})")
    if isinstance(labels, Mapping) and (unknown := set(labels) - set(names)):
        raise InputError(f"labels are given for {sorted(unknown)}, but the modes are {names}")
    given = [labels.get(name) for name in names] if isinstance(labels, Mapping) else labels
    given = [None] * len(shape) if given is None else given
    if len(given) != len(shape):
        raise InputError(f"labels has {len(given)} items, but there are {len(shape)} modes")
    modes = []
    for name, length, texts in zip(names, shape, given, strict=True):
        if isinstance(texts, set | frozenset | Mapping):
            raise InputError(f"the labels of {name} must be a sequence, in the order of its rows")
        if texts is not None and len(texts) != length:
            raise InputError(f"{name} has {length:,} rows, but {len(texts):,} labels")
        modes.append(Mode(name, length, None if texts is None else _texts(name, texts)))
    return tuple(modes)


def _texts(name: str, labels: Sequence[Any]) -> np.ndarray:
    try:
        texts = [label.decode() if isinstance(label, bytes) else str(label) for label in labels]
        "".join(texts).encode()  # A lone surrogate could be neither stored nor printed.
    except UnicodeError as error:
        raise InputError(f"a label of {name} is not Unicode text: {error}") from None
    return np.array(texts, object)


def _coordinates(array: Any, absent: Absent) -> tuple[Sequence[np.ndarray], np.ndarray]:
    library = library_of(array)
    if library == "pyttb" and hasattr(array, "subs"):
        return list(array.subs.reshape(-1, len(array.shape)).T), array.vals.ravel()
    if library == "sparse":
        if array.fill_value != 0:
            raise InputError(f"a sparse array's fill value must be 0 (got {array.fill_value})")
        array = array.asformat("coo")
        return array.coords, array.data
    if library == "scipy":
        array = array.tocoo()
        return array.coords, array.data
    dense = np.ma.asarray(array.double() if library == "pyttb" else array)
    if absent == "zero" and np.ma.is_masked(dense):
        raise InputError("masked entries are not zeros: pass absent='unobserved', or fill them")
    where = np.nonzero(dense.data if absent == "zero" else ~np.ma.getmaskarray(dense))
    return where, np.asarray(dense.data)[where]


def _entries(array: Any, offsets: Sequence[int], absent: Absent) -> Entries:
    coordinates, values = _coordinates(array, absent)
    if values.dtype.kind not in "biuf":
        raise InputError(f"values must be real numbers (got {values.dtype})")
    indices = np.empty((len(offsets), len(values)), np.uint32)
    for mode, (rows, length, offset) in enumerate(zip(coordinates, array.shape, offsets, strict=True)):
        if len(rows) and not 0 <= rows.min() <= rows.max() < length:
            raise InputError(f"an index of mode {mode} lies outside 0 to {length - 1}")
        indices[mode] = rows
        indices[mode] += np.uint32(offset)
    if not (finite := np.isfinite(values)).all():
        cell = tuple(indices[:, finite.argmin()].tolist())
        raise InputError(f"the entry at {cell} is {values[finite.argmin()]}, not a finite number")
    with np.errstate(over="ignore"):
        indices, values = merge(indices, values.astype(np.float64))
    if not (finite := np.isfinite(values)).all():
        raise too_large(f"the entry at {tuple(indices[:, finite.argmin()].tolist())}")
    if absent == "zero" and not (nonzero := values != 0).all():
        return Entries(indices, values).where(nonzero)
    return Entries(indices, values)


def _dask_partitions(array: Any, absent: Absent) -> list[Partition]:
    import dask

    corners = itertools.product(*(np.cumsum([0, *sizes[:-1]]).tolist() for sizes in array.chunks))
    chunks = zip(array.to_delayed().ravel(), corners, strict=True)
    held = dask.persist(*(dask.delayed(_entries)(chunk, corner, absent) for chunk, corner in chunks))
    measures = dask.compute(*(dask.delayed(Measure.of)(entries) for entries in held))
    return [partition for partition in map(DaskPartition, held, measures) if partition.measure.nnz]

"""Tensors as the arrays of other libraries."""

import itertools
import math
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.store.tensors import DaskPartition, TensorData


def _joined(pieces: Sequence[Entries], order: int) -> Entries:
    indices = np.concatenate([np.zeros((order, 0), np.int64), *(piece.indices for piece in pieces)], axis=1)
    return Entries(indices, np.concatenate([np.zeros(0), *(piece.values for piece in pieces)]))


def all_entries(tensor: TensorData) -> Entries:
    return _joined([partition.load() for partition in tensor.partitions], len(tensor.modes))


def _coo(entries: Entries, shape: Sequence[int]) -> Any:
    import sparse

    if math.prod(shape) >= 2**63:
        raise InputError(
            f"sparse.COO cannot hold the shape {tuple(shape)}, whose product passes 2**63; use to_coo()"
        )
    return sparse.COO(*entries, shape=tuple(shape), has_duplicates=False)


def to_sparse(tensor: TensorData) -> Any:
    return _coo(all_entries(tensor), tensor.shape)


def _slab(first: int, end: int, shape: tuple[int, ...], *pieces: Entries) -> Any:
    indices, values = _joined(pieces, len(shape))
    inside = (indices[0] >= first) & (indices[0] < end)
    indices = indices[:, inside]
    indices[0] -= first
    return _coo(Entries(indices, values[inside]), (end - first, *shape[1:]))


def to_dask(tensor: TensorData) -> Any:
    import dask
    import dask.array

    shape, token = tensor.shape, uuid.uuid4().hex
    loads = []
    for at, part in enumerate(tensor.partitions):
        name = f"loader-{token}-{at}"
        load = part.delayed if isinstance(part, DaskPartition) else dask.delayed(part.load, name=name)()
        loads.append((part.measure, load))
    cuts = sorted({0, shape[0], *(measure.first_row for measure, _ in loads)})
    meta, slabs = _coo(_joined([], len(shape)), (0,) * len(shape)), []
    for first, end in itertools.pairwise(cuts):
        touching = [load for measure, load in loads if measure.first_row < end and measure.last_row >= first]
        slab = dask.delayed(_slab)(first, end, shape, *touching)
        slabs.append(dask.array.from_delayed(slab, (end - first, *shape[1:]), meta=meta))
    return dask.array.concatenate(slabs)

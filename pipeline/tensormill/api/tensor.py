"""The public tensor."""

import os
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from tensormill.api.arrays import to_arrays
from tensormill.api.arrays.from_arrays import Labels, from_array
from tensormill.api.arrays.from_slices import from_slices, is_slices
from tensormill.api.labelled import Labelled
from tensormill.spec.errors import InputError, hiding_credentials
from tensormill.spec.options.ingest import Absent
from tensormill.store.generations import Generation, drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.reading import read_store
from tensormill.store.tensors import TensorData, commit_tensor, read_tensor

if TYPE_CHECKING:
    import pandas as pd


class Tensor(Labelled):
    """A labelled sparse tensor. If it is in a store, its entries are read only when needed."""

    def __init__(self, data: TensorData) -> None:
        super().__init__(data.modes)
        self.data = data
        self.nnz, self.norm, self.absent = data.nnz, data.norm, data.absent
        self.summary: dict[str, Any] = deepcopy(data.summary)
        """What ingest read, merged and skipped."""

    def __repr__(self) -> str:
        return f"<Tensor {self._size()}, {self.nnz:,} nonzeros>"

    def _repr_html_(self) -> str:
        from tensormill.api.html import of_modes

        return of_modes(repr(self)[1:-1], self._modes)

    @hiding_credentials()
    def save(self, url: PathLike, *, overwrite: bool = False) -> "Tensor":
        """Write a store, and return the tensor as opened from it."""
        root = Location.of(url)
        if self.data.origin:
            self.data.origin.copy_to(root, overwrite=overwrite)
        else:
            with drafting(root, "tensor", overwrite=overwrite) as draft:
                commit_tensor(draft, self.data)
        return Tensor(read_tensor(Generation.open(root)))

    def to_pandas(self) -> "pd.DataFrame":
        """Return a row for each entry: its label in each mode, and its "value"."""
        from tensormill.api.arrays.to_frames import entries_frame

        return entries_frame(self.data)

    def to_coo(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices (modes x nonzeros, from 0) and values, for a shape of any size."""
        return to_arrays.all_entries(self.data)

    def to_sparse(self) -> Any:
        """Return a `sparse.COO`, which is also what TensorLy's sparse backend takes."""
        return to_arrays.to_sparse(self.data)

    def to_scipy(self) -> Any:
        """Return a `scipy.sparse.coo_array`."""
        import scipy.sparse

        indices, values = self.to_coo()
        return scipy.sparse.coo_array((values, tuple(indices)), shape=self.shape)

    def to_slices(self) -> list[Any]:
        """Return a `scipy.sparse.csr_array` for each slice of a ragged tensor."""
        import scipy.sparse

        if (offsets := self.row_offsets) is None:
            raise InputError("this tensor is not ragged; index to_sparse() for its slices")
        indices, values = self.to_coo()
        stack = scipy.sparse.csr_array((values, tuple(indices[:2])), shape=self.shape[:2])
        return [stack[first:end] for first, end in pairwise(offsets)]

    def to_dask(self) -> Any:
        """Return a lazy Dask array of `sparse.COO` chunks, cut along the first mode."""
        return to_arrays.to_dask(self.data)

    def to_pyttb(self) -> Any:
        """Return a `pyttb.sptensor`."""
        import pyttb

        if not self.nnz:
            return pyttb.sptensor(shape=self.shape)
        indices, values = self.to_coo()
        return pyttb.sptensor(indices.T, values[:, None], self.shape)


@hiding_credentials()
def as_tensor(
    array: Any, *, modes: Sequence[str] | None = None, labels: Labels = None, absent: Absent = "zero"
) -> Tensor:
    """Make a tensor from `sparse`, SciPy, NumPy, pyttb or a Dask array of those, with its values as given.

    Duplicate coordinates are summed. `labels` has one sequence per mode, in a list or by mode name.
    A list of matrices is a ragged tensor (row, column, slice), whose rows have a sequence per slice.

    >>> tm.tensor(np.eye(2), labels={"who": ["ana", "ben"], "what": ["tea", "rice"]})
    <Tensor 2 who x 2 what, 2 nonzeros>
    """
    is_path = isinstance(array, str | os.PathLike)
    source = read_store(Generation.open(Location.of(array))) if is_path else array
    if isinstance(source, TensorData):
        source = Tensor(source)
    elif isinstance(source, ModelData | Labelled) and not isinstance(source, Tensor):
        raise InputError(f"{array} is a model, where a tensor is needed")
    if not isinstance(source, Tensor):
        return Tensor((from_slices if is_slices(source) else from_array)(source, modes, labels, absent))
    if modes is not None or labels is not None or absent not in ("zero", source.absent):
        raise InputError("modes, labels and absent apply to arrays; this is a tensor already")
    return source

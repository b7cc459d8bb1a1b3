"""The public tensor."""

import os
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from tensormill.api.arrays import to_arrays
from tensormill.api.arrays.from_arrays import Labels
from tensormill.api.arrays.from_labelled import from_any
from tensormill.api.labelled import Labelled, mode_at
from tensormill.spec.errors import InputError, hiding_credentials
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.ingest import Absent
from tensormill.spec.options.selection import SelectionOptions
from tensormill.store.generations import Generation, drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.reading import read_store
from tensormill.store.tensors import Selection, TensorData, commit_tensor, read_tensor

if TYPE_CHECKING:
    import pandas as pd

    from tensormill import _TensorKeywords


class Tensor(Labelled):
    """A labelled sparse tensor. If it is in a store, its entries are read only when needed."""

    def __init__(self, data: TensorData | Selection) -> None:
        super().__init__(data.modes)
        self._data = data if isinstance(data, TensorData) else None
        self.selection = Selection.of(data) if isinstance(data, TensorData) else data
        self.absent = self.selection.whole.absent

    @property
    def data(self) -> TensorData:
        return self._data or self.data_on(ComputeOptions.parse({}))

    def data_on(self, where: ComputeOptions) -> TensorData:
        """Return `data`. A selection that has not been used yet makes its one pass there."""
        if self._data is None:
            from tensormill.engine.execution.session import session
            from tensormill.recipes.selected_entries import selected

            with session(where) as executor:
                self._data = selected(self.selection, executor)
        return self._data

    @property
    def nnz(self) -> int:
        return self.data.nnz

    @property
    def norm(self) -> float:
        return self.data.norm

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What ingest read, merged and skipped."""
        return deepcopy(self.data.summary)

    def __repr__(self) -> str:
        entries = "not yet read" if self._data is None else f"{self.nnz:,} nonzeros"
        return f"<Tensor {self._size()}, {entries}>"

    def sel(self, labels: Mapping[str, Any] | None = None, /, **by_mode: Any) -> "Tensor":
        """Return the rows with these labels, lazily. Every mode stays, and its rows keep their order.

        A mode takes a label or a list. Times and numbers also take a `slice`, which includes both its ends,
        and times a period such as "2024-03".
        """
        return self.narrowed(SelectionOptions.parse({"where": {**(labels or {}), **by_mode}}))

    def sum(self, *modes: int | str | list[int | str] | tuple[int | str, ...]) -> "Tensor":
        """Return the sum over these modes, lazily."""
        if not (
            given := [mode for item in modes for mode in (item if isinstance(item, list | tuple) else [item])]
        ):
            raise InputError(f"name the modes to sum over, of {', '.join(self.modes)}")
        names = [self.modes[mode_at(self._modes, mode)] for mode in given]
        return self.narrowed(SelectionOptions.parse({"sum": names}))

    def narrowed(self, options: SelectionOptions) -> "Tensor":
        """Return what `where` and `sum` leave of it."""
        if not options.step:
            return self
        from tensormill.recipes.selection import narrowed

        return Tensor(narrowed(self.selection, options))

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
            from tensormill.api.provenance import marks_of
            from tensormill.recipes.raw_amounts import standalone

            with drafting(root, "tensor", overwrite=overwrite) as draft:
                draft.made_from.append(marks_of(self.data))
                commit_tensor(draft, standalone(self.data))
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
    array: Any,
    *,
    modes: Sequence[str] | None = None,
    labels: Labels = None,
    absent: Absent | None = None,
    **options: Unpack["_TensorKeywords"],
) -> Tensor:
    """Make a tensor from `sparse`, SciPy, NumPy, pyttb or a Dask array of those, with its values as given.

    Duplicate coordinates are summed. `labels` has one sequence per mode, in a list or by mode name.
    A list of matrices is a ragged tensor (row, column, slice), whose rows have a sequence per slice.

    A frame with `modes` takes the `options` of `ingest_table`, such as `value`. Without them it is a wide
    table, as for `ingest_matrix`. A list of strings is a corpus, as for `ingest_text`. A Series with a
    MultiIndex and a DataArray keep their names and labels, and NaN in those or a wide table is unobserved.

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
        return Tensor(from_any(source, modes, labels, absent, dict(options)))
    if options or modes is not None or labels is not None or absent not in (None, "zero", source.absent):
        raise InputError("modes, labels and absent apply to arrays; this is a tensor already")
    return source

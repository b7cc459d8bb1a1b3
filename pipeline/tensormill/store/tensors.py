"""Tensors: COO partitions with their modes, recipe and summary, in memory or in a store."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
import xxhash

from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import DamagedStoreError, InputError
from tensormill.spec.options.ingest import Absent
from tensormill.store.arrays import StoredArray, checksum
from tensormill.store.contents import Contents, read_contents, write_contents
from tensormill.store.file_marks import no_marks
from tensormill.store.generations import Draft, Generation
from tensormill.store.location import Location
from tensormill.store.modes import Mode, read_modes, write_modes
from tensormill.store.recipe import Recipe
from tensormill.store.selections import Cut

PARTITION_ENTRIES = 1 << 20
"""The size that writers aim for."""
MAX_NORM = 1e300
"""It leaves room in float64 for the sum of all values, and for weights that exceed the norm."""


def too_large(amount: str, limit: str = "a float64 can hold") -> InputError:
    """Return the error for finite values from which too large an `amount` is made."""
    return InputError(
        f"the values are too large: {amount} is more than {limit}; divide them by a constant, or remove "
        "any that stand for a missing value"
    )


@dataclass(frozen=True)
class Measure:
    """What is known of a partition without loading it."""

    nnz: int
    norm: float
    checksum: str
    first_row: int
    last_row: int
    """The least and greatest index in the first mode."""

    @classmethod
    def of(cls, entries: Entries) -> "Measure":
        # Scaled, since squares of values past 1e154 overflow.
        largest = float(max(entries.values.max(initial=0), -entries.values.min(initial=0)))
        scaled = entries.values / (largest or 1)
        norm = largest * math.sqrt(np.square(scaled, out=scaled).sum())
        digest, rows = _combined(map(checksum, [*entries.indices, entries.values])), entries.indices[0]
        return cls(len(scaled), norm, digest, *((int(rows.min()), int(rows.max())) if len(rows) else (0, 0)))


class Partition(Protocol):
    @property
    def measure(self) -> Measure: ...

    def load(self) -> Entries: ...


@dataclass(frozen=True, eq=False)
class MemoryPartition:
    entries: Entries
    measure: Measure

    def load(self) -> Entries:
        return self.entries


@dataclass(frozen=True, eq=False)
class DaskPartition:
    """A chunk of a Dask array, converted and held where it was computed."""

    delayed: Any
    measure: Measure

    def load(self) -> Entries:
        entries: Entries = self.delayed.compute()
        return entries


class Each(tuple[Any, ...]):
    """An argument of a map over partitions that has one item for each of them."""


def arguments_at(number: int, args: Sequence[Any]) -> tuple[Any, ...]:
    """Return the `args` that the partition with this number gets."""
    return tuple(arg[number] if isinstance(arg, Each) else arg for arg in args)


@dataclass(frozen=True, eq=False)
class MappedPartition:
    """`function(entries, *args)` of another partition, computed whenever it is loaded.

    If the source or an argument is a lazy value, only an executor can load it.
    """

    source: Any
    function: Callable[..., Entries]
    args: tuple[Any, ...]
    measure: Measure

    def load(self) -> Entries:
        return self.function(self.source.load(), *self.args)


def in_memory(entries: Entries) -> list[Partition]:
    """Cut `entries` into partitions of the usual size."""
    (indices, values), step = entries, PARTITION_ENTRIES
    pieces = [
        Entries(indices[:, at : at + step].copy(), values[at : at + step])
        for at in range(0, len(values), step)
    ]
    return [MemoryPartition(piece, Measure.of(piece)) for piece in pieces]


@dataclass(frozen=True)
class StoredPartition:
    arrays: tuple[StoredArray, ...]
    """An index array per mode, then the values."""
    shape: tuple[int, ...]
    measure: Measure

    @classmethod
    def write(cls, folder: Location, number: int, entries: Entries, shape: tuple[int, ...]) -> Self:
        paths = _array_paths(f"entries/{number}", len(shape))
        arrays = map(partial(StoredArray.write, folder), paths, [*entries.indices, entries.values])
        return cls(tuple(arrays), shape, Measure.of(entries))

    def load(self) -> Entries:
        values = self.arrays[-1].read().astype(np.float64, copy=False)
        indices = np.empty((len(self.shape), len(values)), np.uint32)
        for array, row, length in zip(self.arrays, indices, self.shape, strict=False):
            # Kernels trust their indices, so this is the one place where they are checked.
            if array.read(out=row).max(initial=0) >= length:
                place = array.generation / array.path
                raise DamagedStoreError(f"damaged store: {place} indexes past {length}")
        return Entries(indices, values)


def partition_in(folder: Location | None, number: int, entries: Entries, shape: tuple[int, ...]) -> Partition:
    """Return the entries as written to `folder`; without one, in memory."""
    if folder:
        return StoredPartition.write(folder, number, entries, shape)
    return MemoryPartition(entries, Measure.of(entries))


def _array_paths(group: str, order: int) -> list[str]:
    return [*(f"{group}/indices_{mode}" for mode in range(order)), f"{group}/values"]


def _combined(parts: Iterable[str]) -> str:
    return xxhash.xxh3_64_hexdigest(" ".join(parts).encode())


@dataclass(frozen=True, eq=False)
class Selection:
    """A part of a tensor, perhaps summed over some modes, whose entries are yet to be read."""

    whole: "TensorData"
    cut: Cut
    modes: tuple[Mode, ...]
    steps: tuple[dict[str, Any], ...]
    """The `SelectionOptions` that led to it, in order."""

    @classmethod
    def of(cls, tensor: "TensorData") -> "Selection":
        """Return the selection that made the tensor, or one of all of it."""
        everything = Cut(tuple(map(range, tensor.shape)), tuple(range(len(tensor.modes))))
        return tensor.selection or cls(tensor, everything, tensor.modes, ())


@dataclass(frozen=True, eq=False)
class TensorData:
    """No coordinate occurs twice, within a partition or across them."""

    modes: tuple[Mode, ...]
    partitions: Sequence[Partition]
    absent: Absent = "zero"
    recipe: Recipe = field(default_factory=Recipe)
    summary: dict[str, Any] = field(default_factory=dict)
    origin: Generation | None = None
    made_from: np.ndarray = field(default_factory=no_marks)
    """The `file_marks` of its sources, if it has no `origin` to keep them."""
    selection: Selection | None = None
    """If it was selected from another tensor, which alone has the `origin`, the marks and the contents."""
    contents: Contents | None = None
    """The text of the documents, which are its second mode."""

    @property
    def whole(self) -> "TensorData":
        return self.selection.whole if self.selection else self

    def selected_contents(self) -> list[tuple[Contents, np.ndarray | None]] | None:
        """Return each segment of the whole's contents, with the rows that it has here unless it has all.

        No text outlives its selection: a document whose slice was left out has the row -1, which is blank,
        and a selection of terms has no contents.
        """
        whole = self.whole
        if not whole.contents or not self.selection:
            return whole.contents and [(part, None) for part in whole.contents.split()]
        cut, firsts = self.selection.cut, whole.contents.texts.firsts
        if cut.kept[:2] != (0, 1) or self.shape[0] < whole.shape[0]:
            return None
        rows = np.asarray(cut.rows[1], np.int64)
        is_kept = np.full(len(rows), tuple(map(len, cut.rows[2:])) == whole.shape[2:])
        for partition in () if is_kept.all() else self.partitions:
            is_kept[partition.load().indices[1]] = True
        groups = np.split(np.arange(len(rows)), rows.searchsorted(firsts[1:-1]))
        parts = zip(whole.contents.split(), groups, firsts, strict=False)
        return [(part, np.where(is_kept[at], rows[at] - first, -1)) for part, at, first in parts if len(at)]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(mode.length for mode in self.modes)

    @property
    def nnz(self) -> int:
        return sum(partition.measure.nnz for partition in self.partitions)

    @property
    def norm(self) -> float:
        return math.hypot(*(partition.measure.norm for partition in self.partitions))

    @property
    def fingerprint(self) -> str:
        """A hash that changes with the shape, the coordinates or the values."""
        return _combined([str(self.shape), self.absent, *(part.measure.checksum for part in self.partitions)])

    @property
    def is_weighted(self) -> bool:
        """Whether ingest has weighted the values, or normalised a mode."""
        modes = (*self.modes, *self.whole.modes)
        return self.recipe.weight != "none" or any(mode.slice_norms is not None for mode in modes)

    def map(
        self, function: Callable[..., Entries], *args: Any, measures: Iterable[Measure] | None = None
    ) -> "TensorData":
        """Return a lazy view whose partitions are `function(entries, *args)` of these. Views compose.

        Each partition keeps its measure, unless it is given another here or by `Executor.measured`.
        """
        measures = [partition.measure for partition in self.partitions] if measures is None else measures
        partitions = [
            MappedPartition(partition, function, arguments_at(number, args), measure)
            for number, (partition, measure) in enumerate(zip(self.partitions, measures, strict=True))
        ]
        return replace(self, partitions=partitions)

    def refuse_overflow(self) -> None:
        if self.norm > MAX_NORM:
            raise too_large("their norm", f"{MAX_NORM:g}, beyond which a fit would overflow float64")

    def refuse_unobserved(self, method: str, remedy: str = "") -> None:
        if self.absent != "zero":
            raise InputError(
                f"{method} reads an absent entry as zero, but this tensor's absent entries are unobserved; "
                f"if they are zeros, ingest again with --absent zero{remedy}"
            )


def write_partitions(
    folder: Location, partitions: Sequence[Partition], shape: tuple[int, ...]
) -> tuple[list[dict[str, Any]], list[StoredArray]]:
    """Write those that are not in `folder` yet, one at a time; return all their descriptions and arrays."""
    stored = [
        partition
        if isinstance(partition, StoredPartition) and partition.arrays[0].generation == folder
        else StoredPartition.write(folder, number, partition.load(), shape)
        for number, partition in enumerate(partitions)
    ]
    described = [{"group": part.arrays[0].path.rpartition("/")[0], **vars(part.measure)} for part in stored]
    return described, [array for part in stored for array in part.arrays]


def read_partitions(
    described: Sequence[dict[str, Any]], generation: Generation, modes: Sequence[Mode]
) -> list[StoredPartition]:
    return [
        StoredPartition(
            tuple(generation.arrays[path] for path in _array_paths(part["group"], len(modes))),
            tuple(mode.length for mode in modes),
            Measure(**{name: value for name, value in part.items() if name != "group"}),
        )
        for part in described
    ]


def commit_tensor(
    draft: Draft,
    tensor: TensorData,
    sources: dict[str, Any] | None = None,
    source_arrays: Iterable[StoredArray] = (),
) -> None:
    tensor.refuse_overflow()
    partitions, entry_arrays = write_partitions(draft.folder, tensor.partitions, tensor.shape)
    modes, mode_arrays = write_modes(draft.folder, tensor.modes)
    contents, text_arrays = write_contents(draft.folder, tensor.contents)
    description = {
        "format": "COO",
        "shape": tensor.shape,
        "number_of_stored_values": tensor.nnz,
        "absent": tensor.absent,
        "modes": modes,
        "partitions": partitions,
        "recipe": tensor.recipe.stored,
        "summary": tensor.summary,
        "sources": sources,
    }
    draft.commit(description | contents, [*mode_arrays, *entry_arrays, *source_arrays, *text_arrays])


def read_tensor(generation: Generation) -> TensorData:
    description = generation.description
    modes = read_modes(description["modes"], generation.arrays)
    partitions = read_partitions(description["partitions"], generation, modes)
    recipe = Recipe.parse(description["recipe"])
    tensor = TensorData(modes, partitions, description["absent"], recipe, description["summary"], generation)
    return replace(tensor, contents=read_contents(description, generation.arrays))

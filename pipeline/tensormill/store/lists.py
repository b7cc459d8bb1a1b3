"""A list of values for each row, such as a document's bytes or a term's documents, read by the row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tensormill.store.arrays import AnyArray, StoredArray, loaded, stored_in, take_ranges
from tensormill.store.location import Location

_OFFSETS = "offsets"
_HELD_BYTES = 16 << 20


class Segment(NamedTuple):
    """Some rows, which one task writes. Row i has `offsets[i]:offsets[i + 1]` of each column."""

    offsets: AnyArray
    columns: dict[str, AnyArray]

    @property
    def rows(self) -> int:
        return int(self.offsets.shape[0]) - 1

    @property
    def arrays(self) -> list[Any]:
        return [self.offsets, *self.columns.values()]

    def loaded(self) -> "Segment":
        return Segment(loaded(self.offsets), {name: loaded(array) for name, array in self.columns.items()})

    def stored_in(self, folder: Location | None, group: str) -> "Segment":
        """Return it as written to `folder`, unless it is there already or there is none."""
        if folder is None:
            return self
        columns: dict[str, AnyArray] = {
            name: stored_in(folder, f"{group}/{name}", array, paged=True)
            for name, array in self.columns.items()
        }
        return Segment(stored_in(folder, f"{group}/{_OFFSETS}", self.offsets), columns)


@dataclass(frozen=True, eq=False)
class Lists:
    segments: Sequence[Segment]

    @cached_property
    def firsts(self) -> np.ndarray:
        """The row at which each segment begins, and then the number of rows."""
        return np.cumsum([0, *(segment.rows for segment in self.segments)])

    @cached_property
    def _offsets(self) -> dict[int, np.ndarray]:
        return {}

    @property
    def nbytes(self) -> int:
        arrays = (array for segment in self.segments for array in segment.arrays)
        return sum(array.shape[0] * array.dtype.itemsize for array in arrays)

    def take(self, rows: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """Return each of these rows' part of every column."""
        numbers = self.firsts.searchsorted(rows, "right") - 1
        taken: list[tuple[np.ndarray, ...]] = [()] * len(rows)
        for number in set(numbers.tolist()):
            segment, places = self.segments[number], np.flatnonzero(numbers == number)
            if number not in self._offsets:
                self._offsets[number] = loaded(segment.offsets)
            offsets, local = self._offsets[number], rows[places] - self.firsts[number]
            parts = [
                take_ranges(array, offsets[local], offsets[local + 1]) for array in segment.columns.values()
            ]
            for at, lists in zip(places.tolist(), zip(*parts, strict=True), strict=True):
                taken[at] = lists
        return taken

    def loaded(self) -> "Lists":
        return Lists([segment.loaded() for segment in self.segments])

    def loaded_if_small(self) -> "Lists":
        """Load them unless they are large, so that they stay valid if their store is replaced."""
        return self.loaded() if self.nbytes <= _HELD_BYTES else self

    def write(self, folder: Location, group: str) -> tuple[list[dict[str, str]], list[StoredArray]]:
        """Write the segments that are not in `folder` yet. Return their descriptions and arrays."""
        stored = [segment.stored_in(folder, f"{group}/{at}") for at, segment in enumerate(self.segments)]
        described = [
            {name: array.path for name, array in zip((_OFFSETS, *one.columns), one.arrays, strict=True)}
            for one in stored
        ]
        return described, [array for segment in stored for array in segment.arrays]

    @classmethod
    def read(cls, described: Sequence[Mapping[str, str]], arrays: Mapping[str, StoredArray]) -> "Lists":
        found: list[dict[str, AnyArray]] = [
            {name: arrays[path] for name, path in paths.items()} for paths in described
        ]
        return cls([Segment(columns.pop(_OFFSETS), columns) for columns in found])

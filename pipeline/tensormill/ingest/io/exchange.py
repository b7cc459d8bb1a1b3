"""Passing arrays from every task of one stage to every task of the next, through scratch files."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tensormill.store.location import Location

_WORD = 8
LABEL_TYPES = ("i8", "u1")
"""A `Dictionary` as a message."""


def post(folder: Location, sender: int, messages: Iterable[Sequence[np.ndarray]]) -> np.ndarray:
    """Write one message, which may be empty, for each receiver in turn. Returns their bounds in the file."""
    bounds = [0]
    with (folder / str(sender)).create() as stream:
        for arrays in messages:
            lengths = [np.array([len(array) for array in arrays], np.int64)] if arrays else []
            for array in (*lengths, *arrays):
                stream.write(np.ascontiguousarray(array).data)
                stream.write(bytes(-array.nbytes % _WORD))
            bounds.append(stream.tell())
    return np.array(bounds)


@dataclass(frozen=True, eq=False)
class Inbox:
    folder: Location
    types: Sequence[str]
    spans: np.ndarray
    """Per sender, the first and end bytes of its message."""

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        return map(self.message, range(len(self.spans)))

    def message(self, sender: int) -> list[np.ndarray]:
        first, end = self.spans[sender].tolist()
        if first == end:
            return []
        data, offset, arrays = (self.folder / str(sender)).read(first, end), _WORD * len(self.types), []
        for dtype, length in zip(self.types, np.frombuffer(data, np.int64, len(self.types)), strict=True):
            arrays.append(array := np.frombuffer(data, dtype, length, offset))
            offset += array.nbytes + -array.nbytes % _WORD
        return arrays


def inboxes(folder: Location, types: Sequence[str], bounds: Sequence[np.ndarray]) -> list[Inbox]:
    """Return each receiver's inbox, from what each sender's `post` returned."""
    return [Inbox(folder, types, np.stack(ends, axis=1)) for ends in itertools.pairwise(np.stack(bounds).T)]


@dataclass(frozen=True, eq=False)
class Shelf:
    """A long sequence of which each task of a stage has posted one part."""

    parts: Inbox
    firsts: np.ndarray
    """The row at which each part begins, and then the length."""

    @classmethod
    def of(
        cls, folder: Location, types: Sequence[str], bounds: Sequence[np.ndarray], counts: Sequence[int]
    ) -> "Shelf":
        return cls(inboxes(folder, types, bounds)[0], np.cumsum([0, *counts]))

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def holding(self, rows: np.ndarray) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
        """Yield each part that has some of the ascending `rows`, with their places in it."""
        cuts = rows.searchsorted(self.firsts)
        for part in np.flatnonzero(np.diff(cuts)).tolist():
            yield self.parts.message(part), rows[cuts[part] : cuts[part + 1]] - self.firsts[part]

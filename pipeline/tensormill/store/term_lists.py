"""What a text index holds besides its factors: the counts by term and by document, and any encodings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.coordinates import Entries
from tensormill.store.arrays import AnyArray, StoredArray, loaded_if_small, stored_in
from tensormill.store.lists import Lists, Segment
from tensormill.store.location import Location
from tensormill.store.tensors import Measure, Partition

GROUP = "lists"
_LISTS = ("by_term", "by_document", "by_aside_term")
_ARRAYS = ("lengths", "aside_terms", "encodings")


class TermLists(NamedTuple):
    """Each of the lists has the columns `indices`, in ascending order, and `counts`."""

    by_term: Lists
    by_document: Lists
    lengths: AnyArray
    """The sum of each document's counts."""
    aside_terms: AnyArray
    """The terms of the text that was set aside, sorted. The model need not have them."""
    by_aside_term: Lists
    encodings: AnyArray | None = None
    """Each document's vector from a sentence encoder, of unit length."""

    def partitions(self) -> list[Partition]:
        """Return the counts as entries of (term, document)."""
        last_term, lists = int(self.by_term.firsts[-1]) - 1, self.by_document
        return [
            _Documents(segment, first, Measure(segment.columns["counts"].shape[0], 0, "", 0, last_term))
            for segment, first in zip(lists.segments, lists.firsts.tolist(), strict=False)
        ]

    def write(self, folder: Location) -> tuple[dict[str, Any], list[StoredArray]]:
        """Write what is not in `folder` yet. Return their description, and all their arrays."""
        described: dict[str, Any] = {}
        written: list[StoredArray] = []
        for name in _LISTS:
            described[name], arrays = getattr(self, name).write(folder, f"{GROUP}/{name}")
            written += arrays
        for name in _ARRAYS:
            if (array := getattr(self, name)) is not None:
                written.append(stored_in(folder, f"{GROUP}/{name}", array, paged=name == "aside_terms"))
                described[name] = written[-1].path
        return described, written

    @classmethod
    def read(cls, described: Mapping[str, Any], arrays: Mapping[str, StoredArray]) -> "TermLists":
        parts: dict[str, Any] = {name: Lists.read(described[name], arrays) for name in _LISTS}
        parts |= {name: arrays[described[name]] for name in _ARRAYS if name in described}
        return cls(**parts)

    def detached(self) -> "TermLists":
        """Return these with all that is small in memory."""
        parts: dict[str, Any] = {name: getattr(self, name).loaded_if_small() for name in _LISTS}
        parts |= {name: loaded_if_small(getattr(self, name)) for name in _ARRAYS}
        return TermLists(**parts)


@dataclass(frozen=True, eq=False)
class _Documents:
    segment: Segment
    first: int
    measure: Measure

    def load(self) -> Entries:
        offsets, columns = self.segment.loaded()
        rows = np.arange(self.first, self.first + self.segment.rows, dtype=np.uint32)
        indices = np.stack([np.asarray(columns["indices"]), np.repeat(rows, np.diff(np.asarray(offsets)))])
        return Entries(indices, np.asarray(columns["counts"], np.float64))

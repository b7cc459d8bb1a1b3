"""The text of documents, which a tensor keeps so that an index can quote it and find phrases in it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormill.store.arrays import AnyArray, StoredArray, loaded
from tensormill.store.lists import Lists, Segment
from tensormill.store.location import Location
from tensormill.store.sources import Dictionary

UTF8 = "utf8"


class Contents(NamedTuple):
    """Each document's UTF-8 bytes. Both have the same segments."""

    texts: Lists
    asides: Lists
    """The parts of each text that are not counted as its terms but can be searched: URLs, quotations."""

    @classmethod
    def of(cls, texts: tuple[AnyArray, AnyArray], asides: tuple[AnyArray, AnyArray]) -> "Contents":
        """Each is the offsets and the bytes of a `Dictionary`, in memory or stored."""
        return cls(*(Lists([Segment(offsets, {UTF8: utf8})]) for offsets, utf8 in (texts, asides)))

    @classmethod
    def joined(cls, parts: Sequence["Contents"]) -> "Contents":
        """Return the documents of each part in turn."""
        by_field = zip(*parts, strict=True)
        return cls(*(Lists([one for lists in field for one in lists.segments]) for field in by_field))

    def split(self) -> list["Contents"]:
        """Return one part for each segment."""
        pairs = zip(self.texts.segments, self.asides.segments, strict=True)
        return [Contents(Lists([texts]), Lists([asides])) for texts, asides in pairs]

    def detached(self, load: Callable[[Lists], Lists] = Lists.loaded_if_small) -> "Contents":
        return Contents(*map(load, self))

    def stored_in(self, folder: Location | None, number: int) -> "Contents":
        """Return a part of one segment as written to `folder`, under a `number` of its own."""
        stored = (
            Lists([segment.stored_in(folder, f"{name}/{number}")])
            for name, lists in self._asdict().items()
            for segment in lists.segments
        )
        return Contents(*stored)

    def only(self, rows: np.ndarray) -> "Contents":
        """Return these documents, in memory and as one segment. Row -1 is a blank one."""

        def gathered(lists: Lists) -> Dictionary:
            parts, sizes = (
                [utf8 for (utf8,) in lists.take(rows[rows >= 0])],
                np.zeros(len(rows) + 1, np.int64),
            )
            sizes[1:][rows >= 0] = list(map(len, parts))
            return Dictionary(np.cumsum(sizes), np.concatenate([np.zeros(0, np.uint8), *parts]))

        return Contents.of(*map(gathered, self))

    def texts_at(self, rows: np.ndarray) -> list[str]:
        return [utf8.tobytes().decode() for (utf8,) in self.texts.take(rows)]

    def asides_at(self, rows: np.ndarray) -> list[str]:
        return [utf8.tobytes().decode() for (utf8,) in self.asides.take(rows)]


def strings_of(lists: Lists) -> Dictionary:
    """Return the texts or the asides of a part that has one segment."""
    ((offsets, columns),) = lists.segments
    return Dictionary(loaded(offsets), loaded(columns[UTF8]))


def write_contents(folder: Location, contents: Contents | None) -> tuple[dict[str, Any], list[StoredArray]]:
    """Return what the contents add to a manifest, and their arrays in `folder`."""
    if contents is None:
        return {}, []
    written = {name: lists.write(folder, name) for name, lists in contents._asdict().items()}
    described = {name: segments for name, (segments, _) in written.items()}
    return {"contents": described}, [array for _, arrays in written.values() for array in arrays]


def read_contents(description: Mapping[str, Any], arrays: Mapping[str, StoredArray]) -> Contents | None:
    if not (described := description.get("contents")):
        return None
    return Contents(*(Lists.read(described[name], arrays) for name in Contents._fields))

"""What a store remembers of each file, so that an append can know it again and find its documents."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensormill.store.arrays import StoredArray
from tensormill.store.contents import Contents
from tensormill.store.generations import Generation
from tensormill.store.location import Location

LEDGER = "sources/ledger"
"""An array of JSON. In the manifest, a large folder would slow every command that opens the store."""
GAP_END = "|"


class FileEntry(NamedTuple):
    """A file that is one document, perhaps within an archive."""

    path: str
    source: str
    language: str
    size: int
    kind: str | None
    checksum: str = ""
    first: int = 0
    documents: int = 0
    """Its rows in the document mode: several if it was split, and none if it was skipped."""
    start: int = 0
    length: int = 0
    """Where its own text lies in the text of its document, which may begin with a title."""
    gaps: str = ""
    """If it was split, the white space around its excerpts, each followed by `GAP_END`."""
    metadata: Sequence[str] = ()
    is_parsed: bool = False
    is_far: bool = False
    """Whether it was set aside for a far-off date."""
    unread: str = ""


class TableEntry(NamedTuple):
    path: str
    source: str = ""
    language: str = ""
    size: int = 0
    checksum: str = ""
    first: int = 0
    documents: int = 0
    has_ids: bool = False
    kept: Sequence[str] = ()
    parts: Sequence[tuple[int, list[int]]] = ()
    """Each part's size, and the documents of each of its batches. A term's usual word depends on these."""
    numbers: Sequence[int] = ()
    """If its rows were split and had no ids, the number of the first and of the one after the last."""
    skipped: Sequence[tuple[str, int]] = ()
    shown: Sequence[tuple[str, str, str]] = ()
    remarks: Sequence[str] = ()


Entry = FileEntry | TableEntry


@dataclass(frozen=True)
class Ledger:
    files: list[FileEntry]
    tables: list[TableEntry]
    sources: dict[str, list[str]]
    """By language, or under "" if the files were given without one, the given files in order."""
    places: dict[str, list[str]]
    """Likewise the folders, which end in a slash, and the wildcards that they were found by."""
    cells: dict[str, str]
    """The path of each array that has something of every document which its columns may lack."""

    @property
    def entries(self) -> list[Entry]:
        return [*self.tables, *self.files]

    def write(self, folder: Location) -> StoredArray:
        columns = {"files": _by_field(self.files), "tables": _by_field(self.tables)}
        encoded = json.dumps(vars(self) | columns, separators=(",", ":")).encode()
        return StoredArray.write(folder, LEDGER, np.frombuffer(encoded, np.uint8))

    @classmethod
    def read(cls, generation: Generation) -> "Ledger":
        stored = json.loads(generation.arrays[LEDGER].read().tobytes())
        files, tables = _entries(FileEntry, stored["files"]), _entries(TableEntry, stored["tables"])
        return cls(files, tables, stored["sources"], stored["places"], stored["cells"])


def _by_field(entries: Sequence[Entry]) -> dict[str, Any]:
    return dict(zip(entries[0]._fields, zip(*entries, strict=True), strict=True)) if entries else {}


def _entries(kind: Any, by_field: dict[str, list[Any]]) -> list[Any]:
    columns = [by_field[name] for name in kind._fields] if by_field else []
    return list(map(kind._make, zip(*columns, strict=True)))


class StoredTexts(NamedTuple):
    """The stored text of the documents from the row `first` on."""

    contents: Contents
    first: int = 0

    def around(self, entries: Sequence[Entry]) -> "StoredTexts":
        """Return only the segments that hold these files' documents, which are all that a task is sent."""
        ends = [row for entry in entries for row in (entry.first, entry.first + entry.documents - 1)]
        firsts = self.contents.texts.firsts + self.first
        low, high = firsts.searchsorted([min(ends), max(ends)], "right") - 1
        return StoredTexts(Contents.joined(self.contents.split()[low : high + 1]), int(firsts[low]))

    def at(self, rows: Sequence[int]) -> list[str]:
        return self.contents.texts_at(np.array(rows, np.int64) - self.first)

    def of_files(self, entries: Sequence[FileEntry]) -> list[str]:
        """Return each file's text as it was extracted."""
        texts = iter(self.at([one.first + at for one in entries for at in range(one.documents)]))
        found = []
        for entry in entries:
            *before, after = entry.gaps.split(GAP_END)[:-1] or ["", ""]
            whole = "".join([gap + next(texts) for gap in before]) + after
            found.append(whole[entry.start : entry.start + entry.length])
        return found

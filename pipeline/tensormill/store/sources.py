"""Each source's raw contribution: its rows before any label is numbered, dropped or weighted.

Ingest builds the tensor from these pieces, so a source can be replaced without reading the others.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location

BEFORE_WINDOW = "before the window"
"""Why the rows that a rolling window has dropped count as skipped."""


class Dictionary(NamedTuple):
    """Labels as Arrow holds them. Zarr's own string type would be decoded one label at a time."""

    offsets: np.ndarray
    utf8: np.ndarray


@dataclass(frozen=True, eq=False)
class Rows:
    codes: list[np.ndarray]
    """Per mode, int32: a position in the mode's dictionary, a time bin, or an index as the file has it."""
    dictionaries: dict[int, Dictionary]
    values: np.ndarray | None
    """None when each row counts 1."""
    instants: dict[int, np.ndarray]
    """Per time mode, exact times in microseconds, kept only to recognise repeated rows."""

    def __len__(self) -> int:
        return len(self.codes[0])


@dataclass(frozen=True)
class Piece:
    arrays: dict[str, StoredArray]
    segments: list[tuple[int, int]]
    """(source number, rows) in the order of the rows."""

    @classmethod
    def write(cls, folder: Location, name: str, rows: Rows, segments: list[tuple[int, int]]) -> "Piece":
        contents = {f"codes_{mode}": codes for mode, codes in enumerate(rows.codes)}
        contents |= {f"instants_{mode}": instants for mode, instants in rows.instants.items()}
        for mode, dictionary in rows.dictionaries.items():
            contents |= {f"label_offsets_{mode}": dictionary.offsets, f"label_utf8_{mode}": dictionary.utf8}
        if rows.values is not None:
            contents["values"] = rows.values
        group = f"sources/{name}"
        # What belongs to no mode, such as the text of documents, is paged as a store will want it.
        paged = {f"label_utf8_{at}" for at in rows.dictionaries if at >= len(rows.codes)}
        arrays = {
            key: StoredArray.write(folder, f"{group}/{key}", array, paged=key in paged)
            for key, array in contents.items()
        }
        return cls(arrays, segments)

    def rows_of(self, sources: Collection[int]) -> np.ndarray:
        """Return a mask of the rows that come from those sources."""
        return np.repeat([at in sources for at, _ in self.segments], [rows for _, rows in self.segments])

    def _modes(self, prefix: str) -> list[int]:
        return [int(key.removeprefix(prefix)) for key in self.arrays if key.startswith(prefix)]

    def stored_dictionary(self, mode: int) -> tuple[StoredArray, StoredArray]:
        return self.arrays[f"label_offsets_{mode}"], self.arrays[f"label_utf8_{mode}"]

    def dictionary(self, mode: int) -> Dictionary:
        return Dictionary(*(array.read() for array in self.stored_dictionary(mode)))

    def dictionary_size(self, mode: int) -> tuple[int, int]:
        """Return the number of its labels, and of their bytes."""
        offsets, utf8 = self.stored_dictionary(mode)
        return offsets.shape[0] - 1, utf8.shape[0]

    def load(self, *, labels: bool = True) -> Rows:
        return Rows(
            [self.arrays[f"codes_{mode}"].read() for mode in self._modes("codes_")],
            {mode: self.dictionary(mode) for mode in self._modes("label_offsets_") if labels},
            self.arrays["values"].read() if "values" in self.arrays else None,
            {mode: self.arrays[f"instants_{mode}"].read() for mode in self._modes("instants_")},
        )

    def description(self) -> dict[str, Any]:
        return {"group": self.arrays["codes_0"].path.rpartition("/")[0], "segments": self.segments}


@dataclass(frozen=True)
class SourceRecord:
    name: str
    bytes: int
    checksum: str | None = None
    """A hash of its bytes, unpacked."""
    lines: list[str] | None = None
    last_lines: list[str] | None = None
    """Hashes of its first and last lines or rows, which tell a corrected file from another of its name."""
    displaced: bool = False
    """Whether another source has taken its name."""
    label: str | None = None
    """What its name was read as, if a mode comes from it."""
    rows: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    shown: list[tuple[str, str, str]] = field(default_factory=list)
    assumed: list[tuple[str, str, str]] = field(default_factory=list)
    """(option, column, value): conventions that its values prove, and those taken for want of proof."""
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StoredSources:
    files: list[SourceRecord]
    codes: list[str]
    index_base: int
    pieces: list[Piece]
    mapped: list[int]
    """The modes whose labels came from a map."""
    first_bin: int | None = None
    """The time bin before which a window has dropped all rows. None of those can come back."""
    withdrawn: Sequence[str] = ()
    """The paths and patterns that the last append withdrew, and that the next one may name again."""

    def description(self) -> dict[str, Any]:
        pieces = [piece.description() for piece in self.pieces]
        return vars(self) | {"files": list(map(vars, self.files)), "pieces": pieces}

    @classmethod
    def read(cls, description: Mapping[str, Any], arrays: Mapping[str, StoredArray]) -> "StoredSources":
        groups = by_group(arrays)
        files = [SourceRecord(**file) for file in description["files"]]
        pieces = [Piece(groups[piece["group"]], piece["segments"]) for piece in description["pieces"]]
        mapped, first_bin = description.get("mapped", []), description.get("first_bin")
        codes, withdrawn = description["codes"], description.get("withdrawn", ())
        return cls(files, codes, description["index_base"], pieces, mapped, first_bin, withdrawn)


def by_group(arrays: Mapping[str, StoredArray]) -> dict[str, dict[str, StoredArray]]:
    """Return a generation's arrays by the path of their group, and then by their name."""
    groups: dict[str, dict[str, StoredArray]] = {}
    for path, array in arrays.items():
        group, _, name = path.rpartition("/")
        groups.setdefault(group, {})[name] = array
    return groups

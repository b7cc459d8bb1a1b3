"""A mode's name and labels, as both tensors and models keep them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tensormill.spec.modes import TimeUnit
from tensormill.store.arrays import AnyArray, StoredArray, loaded, loaded_if_small, stored_in, take
from tensormill.store.location import Location

_SCALARS = ("name", "length", "first_label", "unit", "label_set", "ragged_over")
_ARRAYS = ("labels", "slice_norms", "row_offsets")


@dataclass(frozen=True, eq=False)
class Mode:
    name: str
    length: int
    labels: np.ndarray | StoredArray | None = None
    """Text, or None when rows are just numbered, from `first_label`."""
    first_label: int = 0
    unit: TimeUnit | None = None
    """The bin of a time mode."""
    label_set: str | None = None
    """Modes that name one set here have the same labels."""
    slice_norms: np.ndarray | StoredArray | None = None
    """What each slice was divided by, if this mode was normalised."""
    ragged_over: int | None = None
    row_offsets: np.ndarray | StoredArray | None = None
    """In a ragged mode, slice k of mode `ragged_over` owns rows `row_offsets[k]:row_offsets[k + 1]`."""
    columns: Mapping[str, AnyArray] = field(default_factory=dict)
    """What else is known of each row, such as a document's title."""

    def texts(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the labels of `rows`, or of every row, as an array of `str`."""
        if self.labels is None:
            numbers = np.arange(self.length) if rows is None else rows.astype(np.int64)
            return (numbers + self.first_label).astype(np.dtypes.StringDType()).astype(object)
        return loaded(self.labels) if rows is None else take(self.labels, rows)

    def arrays(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _ARRAYS if getattr(self, name) is not None}

    def detached(self, load: Callable[[AnyArray], AnyArray] = loaded_if_small) -> "Mode":
        """Return the mode with its arrays in memory: by default, unless they are large."""
        contents: dict[str, Any] = {name: load(array) for name, array in self.arrays().items()}
        columns = {name: load(array) for name, array in self.columns.items()}
        return replace(self, **contents, columns=columns)


def write_modes(
    folder: Location, modes: Sequence[Mode], group: str = "", *, paged: bool = False
) -> tuple[list[dict[str, Any]], list[StoredArray]]:
    """Write the modes' arrays, a shared one once; return their descriptions and those arrays."""
    written: dict[int, StoredArray] = {}

    def path_of(array: AnyArray, path: str) -> str:
        if id(array) not in written:
            written[id(array)] = stored_in(folder, group + path, array, paged=paged)
        return written[id(array)].path

    descriptions = []
    for number, mode in enumerate(modes):
        description = {name: getattr(mode, name) for name in _SCALARS}
        description |= {name: path_of(array, f"{name}_{number}") for name, array in mode.arrays().items()}
        if mode.columns:  # Their names come from users' files, so they are numbered in paths.
            description["columns"] = {
                name: path_of(array, f"columns_{number}/{at}")
                for at, (name, array) in enumerate(mode.columns.items())
            }
        descriptions.append(description)
    return descriptions, list(written.values())


def read_modes(
    descriptions: Sequence[Mapping[str, Any]], arrays: Mapping[str, StoredArray]
) -> tuple[Mode, ...]:
    modes = []
    for mode in descriptions:
        contents: Any = {key: arrays[value] if key in _ARRAYS else value for key, value in mode.items()}
        contents["columns"] = {name: arrays[path] for name, path in mode.get("columns", {}).items()}
        modes.append(Mode(**contents))
    return tuple(modes)

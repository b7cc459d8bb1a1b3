"""What a tensor and a model have in common: named modes with labelled rows."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex, overload

import numpy as np

from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.store.arrays import loaded
from tensormill.store.modes import Mode
from tensormill.store.ragged import ROW, is_ragged, offsets_of


def mode_at(modes: Sequence[Mode], reference: int | str) -> int:
    if isinstance(reference, str):
        return find_mode(reference, [mode.name for mode in modes])
    if reference not in range(-len(modes), len(modes)):
        raise InputError(f"there is no mode {reference}: there are {len(modes)}, counted from 0")
    return int(reference) % len(modes)


class Labels(Sequence[np.ndarray]):
    """One array of `str` per mode, by number or by name, each read when it is first asked for."""

    def __init__(self, modes: Sequence[Mode]) -> None:
        self._modes = modes
        self._read: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self._modes)

    @overload
    def __getitem__(self, mode: SupportsIndex | str) -> np.ndarray: ...
    @overload
    def __getitem__(self, mode: slice) -> list[np.ndarray]: ...
    def __getitem__(self, mode: SupportsIndex | str | slice) -> np.ndarray | list[np.ndarray]:
        if isinstance(mode, slice):
            return [self[at] for at in range(len(self))[mode]]
        at = mode_at(self._modes, mode) if isinstance(mode, str) else range(len(self))[mode]
        if at not in self._read:
            self._read[at] = read_only(self._modes[at].texts())
        return self._read[at]

    def __repr__(self) -> str:
        return f"<labels of {', '.join(f'{mode.name} ({mode.length:,})' for mode in self._modes)}>"


class Factors(list[np.ndarray]):
    """A list of one array per mode, which also takes a mode's name."""

    def __init__(self, arrays: Iterable[np.ndarray] = (), modes: Sequence[Mode] = ()) -> None:
        super().__init__(arrays)
        self._names = [mode.name for mode in modes]

    @overload
    def __getitem__(self, mode: SupportsIndex | str) -> np.ndarray: ...
    @overload
    def __getitem__(self, mode: slice) -> list[np.ndarray]: ...
    def __getitem__(self, mode: SupportsIndex | str | slice) -> np.ndarray | list[np.ndarray]:
        return super().__getitem__(find_mode(mode, self._names) if isinstance(mode, str) else mode)


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


class Labelled:
    def __init__(self, modes: Sequence[Mode]) -> None:
        self.modes = tuple(mode.name for mode in modes)
        self.shape = tuple(mode.length for mode in modes)
        self.labels = Labels(modes)
        self._modes = modes

    @property
    def row_offsets(self) -> np.ndarray | None:
        """If the first mode is ragged, slice k has its rows `row_offsets[k]:row_offsets[k + 1]`."""
        return read_only(offsets_of(self._modes[ROW])) if is_ragged(self._modes) else None

    def columns(self, mode: int | str) -> dict[str, np.ndarray]:
        """Return what else is known of each row of `mode`, such as a person's `name`."""
        known = self._modes[mode_at(self._modes, mode)].columns
        return {name: read_only(loaded(column)) for name, column in known.items()}

    def _size(self) -> str:
        return " x ".join(f"{length:,} {name}" for name, length in zip(self.modes, self.shape, strict=True))

"""The .map files that hold the labels of a .tns file."""

import re
from typing import Any

import numpy as np

from tensormill.analysis.scanning import Scan
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.store.location import Location
from tensormill.store.modes import Mode

_LABELS_PER_PIECE = 1 << 16
_UNFIT_FOR_A_MAP = re.compile(r"[\r\n]|^\s|\s$|^$")


def _last_rows(entries: Entries) -> np.ndarray:
    return np.asarray(entries.indices.max(axis=1, initial=0), np.int64)


def map_files(scan: Scan, target: Location) -> dict[Location, Mode]:
    """Return the modes that need a map, by the file in which `ingest tns` looks for it."""
    stem = re.sub(r"(\.tns)?(\.gz)?$", "", target.name, count=1, flags=re.IGNORECASE)
    modes, last = scan.tensor.modes, np.zeros(len(scan.tensor.modes), np.int64)
    if any(mode.labels is None for mode in modes):  # Such a mode needs one to keep empty rows at its end.
        last = np.max(list(scan.stream(_last_rows)), axis=0)
    maps = {
        target.parent / f"{stem}.mode-{at + 1}-{re.sub(r'[^A-Za-z0-9_-]', '_', mode.name)}.map": mode
        for at, mode in enumerate(modes)
        if mode.labels is not None or last[at] + 1 < mode.length
    }
    is_map = re.compile(rf"{re.escape(stem)}(?i:\.mode-\d+(-.+)?\.map)").fullmatch
    for name in filter(is_map, target.parent.children()):
        if (stale := target.parent / name) not in maps:
            raise OutputExistsError(f"{stale} would be read as this tensor's labels; remove it first")
    return maps


def write_map(mode: Mode, stream: Any) -> None:
    mode = mode.detached()
    for first in range(0, mode.length, _LABELS_PER_PIECE):
        labels = mode.texts(np.arange(first, min(first + _LABELS_PER_PIECE, mode.length)))
        if lossy := list(filter(_UNFIT_FOR_A_MAP.search, labels)):
            raise InputError(
                f"a .map file cannot hold the label {lossy[0]!r}: it is blank, padded or has a line break; "
                "export as Parquet"
            )
        stream.write(("\n".join(labels) + "\n").encode())

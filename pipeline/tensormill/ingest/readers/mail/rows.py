"""A tensor's rows, stored with the message that each came from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.assembly.scanning import RawMode, Scan
from tensormill.ingest.formats.batches import as_arrow
from tensormill.recipes.columns import to_dictionary
from tensormill.spec.modes import TimeUnit
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.sources import Dictionary, Rows

Coded = tuple[np.ndarray, Dictionary | None]


def with_time(modes: list[RawMode], unit: TimeUnit | None) -> list[RawMode]:
    return [*modes, RawMode("time", "time", unit=unit)] if unit else modes


def dictionary_of(numbers: np.ndarray, labels: pl.Series) -> Coded:
    is_used = np.bincount(numbers, minlength=len(labels)) > 0
    return (np.cumsum(is_used, dtype=np.int32) - 1)[numbers], to_dictionary(as_arrow(labels.filter(is_used)))


def coded_rows(modes: Sequence[Coded], values: np.ndarray) -> Rows:
    codes = [column.astype(np.int32, copy=False) for column, _ in modes]
    return Rows(codes, {at: labels for at, (_, labels) in enumerate(modes) if labels}, values, {})


def keep_rows(scan: Scan, folder: Location, name: str, rows: Rows, messages: np.ndarray) -> None:
    scan.store(folder, name, rows, [])
    stored = StoredArray.write(folder, f"sources/{name}/message", messages.astype(np.uint32))
    scan.pieces[-1].arrays["message"] = stored

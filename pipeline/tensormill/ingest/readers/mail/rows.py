"""A tensor's rows, stored with the message that each came from."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from tensormill.ingest.assembly.scanning import Scan
from tensormill.recipes.columns import to_dictionary
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.sources import Dictionary, Rows

Coded = tuple[np.ndarray, Dictionary | None]


def as_arrow(texts: pl.Series) -> pa.Array:
    return texts.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())


def dictionary_of(numbers: np.ndarray, labels: pl.Series) -> Coded:
    is_used = np.bincount(numbers, minlength=len(labels)) > 0
    return (np.cumsum(is_used, dtype=np.int32) - 1)[numbers], to_dictionary(as_arrow(labels.filter(is_used)))


def keep_rows(
    scan: Scan,
    folder: Location,
    name: str,
    modes: Sequence[Coded],
    values: np.ndarray,
    messages: np.ndarray,
    beside: dict[int, Dictionary] | None = None,
) -> None:
    codes = [own.astype(np.int32, copy=False) for own, _ in modes]
    dictionaries = {at: own for at, (_, own) in enumerate(modes) if own} | (beside or {})
    scan.store(folder, name, Rows(codes, dictionaries, values, {}), [])
    scan.pieces[-1].arrays["message"] = StoredArray.write(
        folder, f"sources/{name}/message", messages.astype(np.uint32)
    )

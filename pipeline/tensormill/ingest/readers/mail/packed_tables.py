"""Tables of integers and text as a few Zarr arrays: a list of their texts, and an array for each table.

That array is int64, and holds one column after another. Text is a position in the list, and never null.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_dictionary, to_dictionary
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.sources import Dictionary

Packed = dict[str, StoredArray]
Schemas = Mapping[str, pl.Schema]
_NULL = np.iinfo(np.int64).min


def pack(tables: Mapping[str, pl.DataFrame], schemas: Schemas, folder: Location, group: str) -> Packed:
    arrays, texts = {}, list[pa.Array]()
    for name, schema in schemas.items():
        numbers = np.empty((len(schema), len(tables[name])), np.int64)
        for row, column in zip(numbers, tables[name].select(*schema).cast(schema), strict=True):
            row[:] = _codes(column, texts) if column.dtype == pl.String else _signed(column)
        arrays[name] = numbers.ravel()
    arrays |= to_dictionary(pa.concat_arrays(texts))._asdict()
    return {name: StoredArray.write(folder, f"{group}/{name}", array) for name, array in arrays.items()}


def _codes(column: pl.Series, texts: list[pa.Array]) -> np.ndarray:
    """Add the column's distinct values to the `texts`, and return its positions among them all."""
    # Arrow gets views and not copies: an mbox's path stands beside all its messages.
    views = column.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    encoded, before = pc.dictionary_encode(views), sum(map(len, texts))
    texts.append(encoded.dictionary.cast(pa.large_string()))
    return pl.Series(encoded.indices).to_numpy().astype(np.int64) + before


def _signed(column: pl.Series) -> np.ndarray:
    signed = column.reinterpret(signed=True) if column.dtype == pl.UInt64 else column.cast(pl.Int64)
    return signed.fill_null(_NULL).to_numpy()


def unpacked(arrays: Packed, schemas: Schemas) -> dict[str, pl.DataFrame]:
    texts = pl.Series(from_dictionary(Dictionary(*(arrays[name].read() for name in Dictionary._fields))))

    def column(name: str, dtype: pl.DataType, numbers: np.ndarray) -> pl.Series:
        if dtype == pl.String:
            return texts.gather(numbers).alias(name)
        signed = pl.Series(name, numbers).scatter(np.flatnonzero(numbers == _NULL), None)
        return signed.reinterpret(signed=False) if dtype == pl.UInt64 else signed.cast(dtype)

    return {
        name: pl.DataFrame(
            list(map(column, schema, schema.values(), arrays[name].read().reshape(len(schema), -1)))
        )
        for name, schema in schemas.items()
    }

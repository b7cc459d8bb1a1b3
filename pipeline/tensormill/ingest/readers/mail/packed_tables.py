"""Tables of integers and text as a few Zarr arrays: a list of their texts, and an array for each table.

That array is int64, and holds one column after another. Text is a position in the list.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tensormill.ingest.formats.batches import as_arrow
from tensormill.recipes.columns import from_dictionary, to_dictionary
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.sources import Dictionary

Packed = dict[str, StoredArray]
Schemas = Mapping[str, pl.Schema]
_NULL = np.iinfo(np.int64).min


def pack(tables: Mapping[str, pl.DataFrame], schemas: Schemas, folder: Location, group: str) -> Packed:
    tables = {name: tables[name].select(*schema).cast(schema) for name, schema in schemas.items()}
    columns = (column for table in tables.values() for column in table if column.dtype == pl.String)
    texts = pl.concat(column.unique(maintain_order=True) for column in columns).unique(maintain_order=True)
    texts = texts.drop_nulls()

    def numbers(column: pl.Series) -> np.ndarray:
        if column.dtype == pl.String:
            column = column.replace_strict(texts, np.arange(len(texts)), default=None, return_dtype=pl.Int64)
        signed = column.reinterpret(signed=True) if column.dtype == pl.UInt64 else column.cast(pl.Int64)
        return signed.fill_null(_NULL).to_numpy()

    arrays = {name: np.concatenate(list(map(numbers, table))) for name, table in tables.items()}
    arrays |= to_dictionary(as_arrow(texts))._asdict()
    return {name: StoredArray.write(folder, f"{group}/{name}", array) for name, array in arrays.items()}


def unpacked(arrays: Packed, schemas: Schemas) -> dict[str, pl.DataFrame]:
    texts = pl.Series(from_dictionary(Dictionary(*(arrays[name].read() for name in Dictionary._fields))))

    def column(name: str, dtype: pl.DataType, numbers: np.ndarray) -> pl.Series:
        signed = pl.Series(name, numbers).replace(_NULL, None)
        if dtype == pl.String:
            return texts.gather(signed).alias(name)
        return signed.reinterpret(signed=False) if dtype == pl.UInt64 else signed.cast(dtype)

    return {
        name: pl.DataFrame(
            list(map(column, schema, schema.values(), arrays[name].read().reshape(len(schema), -1)))
        )
        for name, schema in schemas.items()
    }

"""Reading row groups of a Parquet file into typed columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet

from tensormill.ingest.batches import Batch, Part, numbered
from tensormill.ingest.dialects import find_columns, missing_columns
from tensormill.ingest.files import opened
from tensormill.spec.errors import InputError
from tensormill.spec.modes import is_position
from tensormill.store.location import Location

_BATCH_ROWS = 1 << 20
_BYTES_PER_ROW = 32


@contextmanager
def _reading(file: Location, name: str) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with opened(file, seeks=True) as stream:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    except pa.ArrowException as error:
        raise InputError(f"cannot read {name} as Parquet: {error}") from None


def parquet_parts(file: Location, wanted: Sequence[str]) -> list[Part]:
    name = str(file)
    with _reading(file, name) as reader:
        schema, metadata = reader.schema_arrow, reader.metadata
    header = [str(at + 1) for at in range(len(schema))] if is_position(wanted[0]) else schema.names
    if (places := find_columns(wanted, header, name)) is None:
        raise missing_columns(wanted, header, name)
    for column, at in places.items():
        if pa.types.is_nested(schema.types[at]):
            raise InputError(f"{name}: {column} holds lists or objects; give one row per value")
    fields = {column: schema.names[at] for column, at in places.items()}
    parts: list[Part] = []
    groups, first_row, rows = [], 0, 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        if rows >= _BATCH_ROWS // 2 or group == metadata.num_row_groups - 1:
            parts.append(ParquetPart(name, file, fields, groups, first_row, rows * _BYTES_PER_ROW))
            groups, first_row, rows = [], first_row + rows, 0
    return parts


@dataclass(frozen=True)
class ParquetPart:
    name: str
    file: Location
    fields: dict[str, str]
    groups: list[int]
    first_row: int
    size: int

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        above = self.first_row
        with _reading(self.file, self.name) as reader:
            for rows in reader.iter_batches(
                _BATCH_ROWS, self.groups, list(set(self.fields.values())), use_threads=False
            ):
                columns = {name: _plain(rows[field]) for name, field in self.fields.items()}
                yield Batch(columns, len(rows), numbered(f"{self.name}, row", above))
                above += len(rows)


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return column.cast(pa.large_string()) if is_bytes or pa.types.is_string_view(column.type) else column

"""Reading row groups of a Parquet file into typed columns."""

import itertools
from collections.abc import Collection, Iterator, Sequence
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
_MAX_SHARES = 16
"""Of the tasks that share a row group, each must decode the rows before its own."""


@contextmanager
def _reading(file: Location, name: str) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with opened(file, seeks=True) as stream:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    except pa.ArrowException as error:
        raise InputError(f"cannot read {name} as Parquet: {error}") from None


def parquet_header(file: Location, wanted: Sequence[str]) -> list[str]:
    with _reading(file, str(file)) as reader:
        return _header(reader.schema_arrow, wanted)


def _header(schema: pa.Schema, wanted: Sequence[str]) -> list[str]:
    return [str(at + 1) for at in range(len(schema))] if is_position(wanted[0]) else list(schema.names)


def parquet_parts(
    file: Location, wanted: Sequence[str], nested: Collection[str] = (), batch_bytes: int | None = None
) -> list[Part]:
    """`nested` columns may hold lists. `batch_bytes` is for rows that are long, and slow to work on."""
    name = str(file)
    with _reading(file, name) as reader:
        schema, metadata = reader.schema_arrow, reader.metadata
    header = _header(schema, wanted)
    if (places := find_columns(wanted, header, name)) is None:
        raise missing_columns(wanted, header, name)
    for column, at in places.items():
        if column not in nested and pa.types.is_nested(schema.types[at]):
            raise InputError(f"{name}: {column} holds lists or objects; give one row per value")
    fields = {column: schema.names[at] for column, at in places.items()}
    parts: list[Part] = []
    groups, first_row, rows, size = [], 0, 0, 0
    for group in range(metadata.num_row_groups):
        groups.append(group)
        rows += metadata.row_group(group).num_rows
        size = size + metadata.row_group(group).total_byte_size if batch_bytes else rows * _BYTES_PER_ROW
        if size >= (batch_bytes or _BATCH_ROWS * _BYTES_PER_ROW) // 2 or group == metadata.num_row_groups - 1:
            step, shares = _BATCH_ROWS, 1
            if batch_bytes:
                step = max(1, min(rows * batch_bytes // max(1, size), _BATCH_ROWS // 16))
                shares = min(_MAX_SHARES, -(-rows // step))
            cuts = [-(-rows // step) * share // shares for share in range(shares + 1)] if rows else []
            parts += [
                ParquetPart(name, file, fields, groups, first_row, size // shares, step, span)
                for span in itertools.pairwise(cuts)
            ]
            groups, first_row, rows, size = [], first_row + rows, 0, 0
    return parts


@dataclass(frozen=True)
class ParquetPart:
    name: str
    file: Location
    fields: dict[str, str]
    groups: list[int]
    first_row: int
    size: int
    step: int
    span: tuple[int, int]
    """Its first and end batches, of `step` rows each."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        above, (first, end) = self.first_row, (own * self.step + self.first_row for own in self.span)
        with _reading(self.file, self.name) as reader:
            for rows in reader.iter_batches(
                self.step, self.groups, list(set(self.fields.values())), use_threads=False
            ):
                if above >= end:
                    break
                if above >= first:
                    columns = {name: _plain(rows[field]) for name, field in self.fields.items()}
                    yield Batch(columns, len(rows), numbered(f"{self.name}, row", above))
                above += len(rows)


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return column.cast(pa.large_string()) if is_bytes or pa.types.is_string_view(column.type) else column

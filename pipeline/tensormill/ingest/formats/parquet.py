"""Reading row groups of a Parquet file into typed columns."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from tensormill.ingest.formats.batches import NESTED_VALUES, Batch, Part, numbered
from tensormill.ingest.formats.column_names import find_columns, require_columns
from tensormill.ingest.formats.partition_columns import partition_columns, partition_values, with_values
from tensormill.ingest.io.files import opened
from tensormill.ingest.io.row_samples import FIRST_ROWS, LAST_ROWS, line_hashes
from tensormill.recipes.columns import from_strings, joined, try_cast
from tensormill.spec.errors import InputError
from tensormill.spec.modes import FILE_COLUMN, ModeColumn, is_position
from tensormill.store.location import Location

_BATCH_ROWS = 1 << 20
_BYTES_PER_ROW = 32
_MAX_SHARES = 16
"""The most tasks that share a row group, since each must decode the rows before its own."""
_SAMPLED_GROUP_BYTES = 4 << 20
"""The last rows can only be reached by decoding their whole row group, so a larger one is not sampled."""


@contextmanager
def _reading(file: Location) -> Iterator[pyarrow.parquet.ParquetFile]:
    try:
        with opened(file, seeks=True) as stream:
            # In nanoseconds, an INT96 time outside 1677 to 2262 would wrap around.
            yield pyarrow.parquet.ParquetFile(
                stream, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
            )
    except pa.ArrowException as error:
        raise InputError(f"cannot read {file} as Parquet: {error}") from None


def parquet_header(file: Location, wanted: Sequence[str]) -> list[str]:
    with _reading(file) as reader:
        header = _header(reader.schema_arrow, wanted)
    if is_position(wanted[0]):
        return header
    path = str(file)
    return header + [name for name in partition_columns(path) if not find_columns([name], header, path)]


def stated_zones(schema: pa.Schema, modes: Sequence[ModeColumn], name: str) -> set[str]:
    """Return the time zones of the time modes' columns. UTC is left out: writers give it to any instant."""
    columns = [mode.column for mode in modes if mode.reads_times and mode.column != FILE_COLUMN]
    places = (find_columns([column], _header(schema, columns), name) or {} for column in columns)
    zones = {getattr(schema.types[at], "tz", None) for place in places for at in place.values()}
    return {zone for zone in zones if zone and zone not in ("UTC", "Etc/UTC", "+00:00")}


def _sampled_rows(reader: pyarrow.parquet.ParquetFile) -> tuple[list[str], list[str]]:
    """Hash the first and the last rows, with all their columns."""
    if not reader.metadata.num_rows:
        return [], []
    last_group = reader.num_row_groups - 1
    is_small = reader.metadata.row_group(last_group).total_byte_size <= _SAMPLED_GROUP_BYTES
    last = reader.read_row_group(last_group, use_threads=False) if is_small else None
    first = next(reader.iter_batches(FIRST_ROWS, use_threads=False)) if last is None or last_group else last
    last_lines = [] if last is None else _as_lines(last.slice(max(0, len(last) - LAST_ROWS)))
    return list(line_hashes(_as_lines(first.slice(0, FIRST_ROWS)))), list(line_hashes(last_lines))


def rows_as_lines(file: Location) -> Iterator[list[bytes]]:
    """Yield all rows, a batch at a time, as `_sampled_rows` hashes them."""
    with _reading(file) as reader:
        yield from map(_as_lines, reader.iter_batches(use_threads=False))


def _as_lines(rows: pa.RecordBatch | pa.Table) -> list[bytes]:
    """Return the rows' plain values, joined. Lists and records are left out."""
    fields = []
    for column in rows.columns:
        if pa.types.is_timestamp(column.type):  # Its text would depend on the database of zones.
            column = column.cast(pa.int64())
        with suppress(pa.ArrowException):
            fields.append(plain(column).cast(pa.large_string()))
    if not fields:
        return []
    lines = pc.binary_join_element_wise(*fields, from_strings([","])[0], null_handling="replace")
    return list(lines.cast(pa.large_binary()).to_pylist())


def _header(schema: pa.Schema, wanted: Sequence[str]) -> list[str]:
    return [str(at + 1) for at in range(len(schema))] if is_position(wanted[0]) else list(schema.names)


class OpenedParquet(NamedTuple):
    parts: list[Part]
    zones: set[str]
    """The time zones that the columns of time modes state."""
    sampled_rows: tuple[list[str], list[str]] | None


def open_parquet(
    file: Location,
    wanted: Sequence[str],
    modes: Sequence[ModeColumn] = (),
    *,
    nested: Collection[str] = (),
    batch_bytes: int | None = None,
    sample: bool = False,
) -> OpenedParquet:
    """Cut a file into parts. `nested` columns may hold lists. `batch_bytes` is for long, slow rows."""
    name = str(file)
    with _reading(file) as reader:
        schema, metadata = reader.schema_arrow, reader.metadata
        sampled_rows = _sampled_rows(reader) if sample else None
    header = _header(schema, wanted)
    of_folders = partition_values(wanted, name).items()
    values = {column: value for column, value in of_folders if not find_columns([column], header, name)}
    places = require_columns([column for column in wanted if column not in values], header, name)
    for column, at in places.items():
        if column not in nested and pa.types.is_nested(schema.types[at]):
            raise InputError(f"{name}: {column} {NESTED_VALUES}")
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
                ParquetPart(file, fields, groups, first_row, size // shares, step, span)
                for span in itertools.pairwise(cuts)
            ]
            groups, first_row, rows, size = [], first_row + rows, 0, 0
    return OpenedParquet(with_values(parts, values), stated_zones(schema, modes, name), sampled_rows)


@dataclass(frozen=True)
class ParquetPart:
    file: Location
    fields: dict[str, str]
    groups: list[int]
    first_row: int
    size: int
    step: int
    span: tuple[int, int]
    """Its first and end batches, of `step` rows each."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        above, (first, end) = self.first_row, (batch * self.step + self.first_row for batch in self.span)
        with _reading(self.file) as reader:
            # Spark and Hive write instants as INT96, in UTC.
            instants = {column.path for column in reader.schema if column.physical_type == "INT96"}
            read = list(set(self.fields.values()))
            for rows in reader.iter_batches(self.step, self.groups, read, use_threads=False):
                if above >= end:
                    break
                if above >= first:
                    columns = {
                        name: rows[field].cast(pa.timestamp("us", "UTC"))
                        if field in instants
                        else plain(rows[field])
                        for name, field in self.fields.items()
                    }
                    yield Batch(columns, len(rows), numbered(f"{self.file}, row", above))
                above += len(rows)


def plain(column: pa.Array) -> pa.Array:
    """Return the column in a type that every step takes: no dictionary, view, bytes or extension."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if isinstance(column.type, pa.BaseExtensionType):
        is_uuid = column.type.extension_name == "arrow.uuid"
        column = joined(column).storage
        if is_uuid:
            return _uuid_text(column)
    if column.type == pa.binary(16) and try_cast(column, pa.large_string()) is None:
        return _uuid_text(joined(column))
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return column.cast(pa.large_string()) if is_bytes or pa.types.is_string_view(column.type) else column


def _uuid_text(column: pa.Array) -> pa.Array:
    """Spell ids of 16 bytes as 8-4-4-4-12 hexadecimal digits."""
    octets = column.buffers()[1][16 * column.offset : 16 * (column.offset + len(column))]
    digits = np.frombuffer(octets.to_pybytes().hex().encode(), np.uint8).reshape(-1, 32)
    text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    spelt = pa.Array.from_buffers(pa.binary(36), len(column), [None, pa.py_buffer(text)])
    ids = spelt.cast(pa.large_string())
    return pc.if_else(column.is_valid(), ids, None) if column.null_count else ids

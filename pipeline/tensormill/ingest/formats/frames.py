"""Reading pandas, Polars, Arrow and Dask frames into the typed columns that Parquet gives."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import narwhals as nw
import pyarrow as pa
from narwhals.dependencies import is_dask_dataframe, is_pandas_dataframe

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.formats.batches import NESTED_VALUES, Batch
from tensormill.ingest.formats.column_names import require_columns
from tensormill.ingest.formats.pandas_columns import columns_at, index_labels, spelt
from tensormill.ingest.formats.parquet import plain
from tensormill.recipes.columns import joined
from tensormill.spec.errors import InputError
from tensormill.spec.modes import is_position
from tensormill.store.location import Location

BATCH_ROWS = 1 << 20
_BYTES_PER_ROW = 32
_HEAD_ROWS = 1000


class Reading(NamedTuple):
    """Which columns of a frame to read, and how."""

    places: Mapping[str, int]
    """By the name that a batch gives it, each column's position in the header."""
    nested: Collection[str] = ()
    """The columns that may hold lists."""
    coded: Collection[str] = ()
    """The columns that stay categorical, if they are."""
    cells_per_row: int = 1
    batch_bytes: int | None = None
    """For long, slow rows."""


@dataclass(frozen=True)
class FramePart:
    name: str
    load: Callable[[], pa.Table]
    rows: int
    size: int
    first_row: int = 0

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        table = self.load()
        columns = dict(zip(table.column_names, map(joined, table.columns), strict=True))
        yield Batch(columns, self.rows, partial(_place, self.name, self.first_row))


def _place(name: str, first_row: int, row: int) -> str:
    return f"{name}, row {first_row + row} (from 0)"


class Frame:
    """A frame of any library. narwhals hides the differences, but for the indexes and names of pandas."""

    def __init__(self, native: Any, name: str = "the frame") -> None:
        self.name, self.is_dask = name, is_dask_dataframe(native)
        self.levels: list[str] = []
        """The names of the index's levels, which are empty if they have none."""
        if self.is_dask or is_pandas_dataframe(native):
            self._rows, self.columns = native, index_labels(native.columns)
            index = (native._meta if self.is_dask else native).index
            self.levels = ["" if level is None else spelt(level) for level in index.names]
            return
        try:
            self._rows = nw.from_native(pa.table(native) if isinstance(native, pa.RecordBatch) else native)
        except (TypeError, nw.exceptions.DuplicateError) as error:
            raise InputError(f"cannot read {name}: {' '.join(str(error).split())}") from None
        self.columns = self._rows.collect_schema().names()

    def header(self, wanted: Sequence[str] = ()) -> list[str]:
        """Return the names of the columns and then of the index, or positions if such are `wanted`."""
        if not (wanted and is_position(wanted[0])):
            return [*self.columns, *("" if level in self.columns else level for level in self.levels)]
        for name in wanted:
            if name in self.columns and self.columns.index(name) != int(name) - 1:
                raise InputError(
                    f"{self.name} has a column named {name}, but a number means a position, from 1: "
                    "give the columns other names, as pandas' add_prefix does"
                )
        return [str(at + 1) for at in range(len(self.columns))]

    def places(self, wanted: Sequence[str]) -> dict[str, int]:
        return require_columns(wanted, self.header(wanted), self.name)

    def head(self, reading: Reading) -> pa.Table:
        """Return the first rows. Of a Dask frame, they are those of its first partition."""
        if self.is_dask:
            return _table(self._rows.partitions[0].head(_HEAD_ROWS), reading, self.name)
        return _table(*_collected(self._rows.head(_HEAD_ROWS), reading), self.name)

    def parts(
        self, reading: Reading, executor: Executor | None = None, spare: Location | None = None
    ) -> list[FramePart]:
        """Cut the rows into parts for the executor's tasks, or without one for the caller.

        Workers, and the partitions of a Dask frame, pass the columns on through files at `spare`. So no
        rows go through the scheduler, and a partition is computed once, however often it is read.
        """
        if self.is_dask and executor and spare:
            import dask

            rows, reading = _projected(self._rows, reading)
            store = dask.delayed(
                partial(_stored, reading=reading, name=self.name), name="copying", pure=False
            )
            tasks = [
                store(one, dask.delayed(spare / str(at), traverse=False))
                for at, one in enumerate(rows.to_delayed())
            ]
            found = [part for parts in executor.compute_delayed(tasks, "copying") for part in parts]
        elif executor and spare and not executor.resources.shares_memory:
            found = _stored(self._rows, spare, reading, self.name)
        else:
            found = list(_parts(self._rows.compute() if self.is_dask else self._rows, reading, self.name))
        parts, first_row = [], 0
        for part in found:
            parts.append(replace(part, first_row=first_row))
            first_row += part.rows
        return parts


def _narrowed(reading: Reading, width: int) -> tuple[list[int], Reading]:
    """Return the columns that are read, and the reading of a frame that has only those."""
    kept = sorted({at for at in reading.places.values() if at < width})
    moved = {at: new for new, at in enumerate(kept)}
    places = {name: moved.get(at, at - width + len(kept)) for name, at in reading.places.items()}
    return kept, reading._replace(places=places)


def _projected(rows: Any, reading: Reading) -> tuple[Any, Reading]:
    """Select from a Dask frame, so that its own reader skips the other columns."""
    kept, narrowed = _narrowed(reading, len(rows.columns))
    return (rows[list(rows.columns[kept])], narrowed) if kept and rows.columns.is_unique else (rows, reading)


def _collected(rows: Any, reading: Reading) -> tuple[Any, Reading]:
    if not isinstance(rows, nw.LazyFrame):
        return rows, reading
    kept, narrowed = _narrowed(reading, len(rows.collect_schema()))
    return rows.select(nw.nth(kept)).collect(), narrowed


def _parts(rows: Any, reading: Reading, name: str) -> Iterator[FramePart]:
    rows, reading = _collected(rows, reading)
    step, row_bytes = max(1, BATCH_ROWS // reading.cells_per_row), _BYTES_PER_ROW * reading.cells_per_row
    by_position = getattr(rows, "iloc", rows)
    if reading.batch_bytes and len(rows):
        spaced = list(range(0, len(rows), max(1, len(rows) // _HEAD_ROWS)))  # Arrow's slices take no step.
        sample = _table(by_position[spaced], reading, name)
        row_bytes = max(1, sample.nbytes // len(sample))
        step = max(1, min(step // 16, reading.batch_bytes // row_bytes))
    for first in range(0, len(rows), step):
        some = by_position[first : first + step]
        yield FramePart(name, partial(_table, some, reading, name), len(some), len(some) * row_bytes)


def _table(rows: Any, reading: Reading, name: str) -> pa.Table:
    if isinstance(rows, nw.DataFrame):
        kept, reading = _narrowed(reading, rows.shape[1])
        for key, kind in (rows := rows[:, kept]).schema.items():
            if kind in (nw.Object, nw.Int128, nw.UInt128):  # Arrow has no such types.
                raise InputError(f"{name}: {key} holds {kind}; cast it to text or to a usual number")
        column_of = rows.to_arrow().column
    else:
        column_of = columns_at(rows, set(reading.places.values())).__getitem__
    columns = {}
    for key, at in reading.places.items():
        column = joined(column_of(at))
        if key not in reading.nested and pa.types.is_nested(column.type):
            raise InputError(f"{name}: {key} {NESTED_VALUES}")
        try:
            if pa.types.is_dictionary(column.type):
                column = pa.DictionaryArray.from_arrays(column.indices, plain(column.dictionary), safe=False)
            if not (key in reading.coded and pa.types.is_dictionary(column.type)):
                column = column.cast(pa.string()) if pa.types.is_null(column.type) else plain(column)
        except pa.ArrowException as error:
            raise InputError(f"{name}: cannot read {key}: {error}") from None
        columns[key] = column
    return pa.table(columns)


def _stored(rows: Any, folder: Location, reading: Reading, name: str) -> list[FramePart]:
    """Write the rows as Arrow files, and return parts that read those."""
    parts = []
    for number, part in enumerate(_parts(rows, reading, name)):
        table, file = part.load(), folder / str(number)
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with file.create() as stream, pa.ipc.new_stream(stream, table.schema, options=options) as writer:
            writer.write_table(table)
        parts.append(replace(part, load=partial(_read, file)))
    return parts


def _read(file: Location) -> pa.Table:
    return pa.ipc.open_stream(file.read()).read_all()


def first_rows(parts: Sequence[FramePart], count: int = _HEAD_ROWS) -> pa.Table:
    """Return up to `count` rows of the first part, which show the types of the columns."""
    if not parts:
        return pa.table({})
    load = parts[0].load
    if isinstance(load, partial) and load.func is _table:  # Only those rows need be converted.
        return _table(load.args[0].head(count), *load.args[1:])
    return load().slice(0, count)

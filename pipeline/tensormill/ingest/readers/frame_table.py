"""Frames as the sources of `ingest table`."""

from dataclasses import replace

import pyarrow as pa
import xxhash

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import Inputs
from tensormill.ingest.assembly.labels import cleaned
from tensormill.ingest.assembly.scanning import Convert, Source
from tensormill.ingest.formats.frames import Frame, Reading, first_rows
from tensormill.ingest.formats.parquet import stated_zones
from tensormill.ingest.io.memory import limit_tasks
from tensormill.spec.errors import InputError
from tensormill.spec.options.ingest import TableOptions
from tensormill.store.input_files import FrameFile
from tensormill.store.location import Location

_MARK = "first rows"


def open_frames(
    inputs: Inputs, options: TableOptions, convert: Convert, spare: Location, executor: Executor
) -> dict[int, Source]:
    """Return the sources by number, and note in their records how each begins."""
    if options.uses_file_names:
        raise InputError("a frame has no file name for @file: give it a column instead")
    limit_tasks(executor, len(options.columns))  # Before a Dask frame is computed.
    others = {options.value, *(mode.column for mode in options.columns if mode.reads_times)}
    sources = {}
    for number, file in inputs.files.items():
        assert isinstance(file, FrameFile)
        frame = Frame(file.given.native, str(file))
        reading = Reading(frame.places(options.wanted), coded=set(options.wanted) - others)
        head = first_rows(parts := frame.parts(reading, executor, spare / str(number)))
        if options.rewritten != "add":
            _refuse_repeat(head, frame.name, inputs)
        given = inputs.sources[number]
        given.record = replace(given.record, checksum=_mark(head))
        zones = stated_zones(head.schema, options.columns, frame.name)
        sources[number] = Source(file, list(parts), convert, zones=zones)
    return sources


def _mark(rows: pa.Table) -> str:
    labels = [cleaned(column.combine_chunks()).to_pylist() for column in rows.columns if len(rows)]
    return f"{_MARK}:{len(rows)}:{xxhash.xxh3_128_hexdigest(repr(labels).encode())}"


def _refuse_repeat(head: pa.Table, name: str, inputs: Inputs) -> None:
    """Stop if an earlier frame is given again, perhaps grown, since its rows would count twice."""
    for source in inputs.earlier.files if inputs.earlier else ():
        kind, *facts = (source.checksum or "").split(":")
        if kind == _MARK and source.rows and _mark(head.slice(0, int(facts[0]))) == source.checksum:
            raise InputError(
                f"{name} begins with the same rows as an earlier source, {source.name!r}: give only the new "
                "rows, or pass rewritten='add' to count them all"
            )

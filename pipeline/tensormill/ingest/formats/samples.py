"""Some rows of a table in any format, with every column as text, for when nobody has named its columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tensormill.ingest.formats.batches import Part
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import table_format, table_text
from tensormill.ingest.formats.dialects import SPACES, Dialect, Sample, by_position, full_rows
from tensormill.ingest.formats.json_lines import json_keys, json_parts
from tensormill.ingest.formats.parquet import open_parquet, parquet_header
from tensormill.spec.options.base import borrowed
from tensormill.spec.options.ingest import TableOptions
from tensormill.store.location import Location
from tensormill.store.scratch import temporary_folder

_HOW_TO_READ = borrowed(TableOptions, ("encoding", "sheet", "separator", "quotes"))
_RUNS, _RUN_ROWS = 20, 500
"""Rows are taken in runs, so that those which repeat a neighbour's labels still do."""


class TableSample(NamedTuple):
    rows: pl.DataFrame
    """Without a header, the columns are named by their positions from 1."""
    has_header: bool
    size: float
    """About how many rows the whole table has."""
    is_spaced: bool = False
    """Whether spaces part its columns although its lines have another separator, as a server's log may."""


def sample_table(file: Location, given: Mapping[str, Any], *, is_whole: bool = False) -> TableSample:
    """Return rows from the start, the middle and the end of the table; or with `is_whole`, all of them.

    `given` may have the `encoding`, `sheet`, `separator` and `quotes` of an ingest.
    """
    how: Any = _HOW_TO_READ.parse({name: given[name] for name in _HOW_TO_READ.model_fields if name in given})
    with temporary_folder() as spare:
        parts, has_header, is_spaced = _parts(file, how, spare / "table")
        chosen = parts if is_whole else [parts[at] for at in evenly(len(parts), 3)]
        frames = [frame for part in chosen for frame in _frames(part)]
    if not frames:
        return TableSample(pl.DataFrame(), has_header, 0)
    rows = pl.concat(frames)
    size = len(rows) * sum(part.size for part in parts) / (sum(part.size for part in chosen) or 1)
    if not is_whole and len(rows) > _RUNS * _RUN_ROWS:
        rows = pl.concat(rows.slice(first, _RUN_ROWS) for first in evenly(len(rows) - _RUN_ROWS + 1, _RUNS))
    return TableSample(rows.select(pl.all().str.strip_chars().fill_null("")), has_header, size, is_spaced)


def evenly(length: int, count: int) -> list[int]:
    """Return at most `count` places among so many, with the first and the last."""
    return np.unique(np.linspace(0, length - 1, min(length, count)).round().astype(int)).tolist()


def _frames(part: Part) -> Iterator[pl.DataFrame]:
    for batch in part.batches(lenient=True):
        columns = {name: pl.Series(column) for name, column in batch.columns.items()}
        nested = [pl.lit("[]").alias(name) for name, column in columns.items() if column.dtype.is_nested()]
        yield pl.DataFrame(columns).with_columns(nested).filter(batch.keep).cast(pl.String, strict=False)


def _parts(file: Location, how: TableOptions, spare: Location) -> tuple[Sequence[Part], bool, bool]:
    """Return the parts, and what a `TableSample` says of their header and their spaces."""
    if (kind := table_format(file)) == "parquet":
        names = parquet_header(file, [""])
        return open_parquet(file, names, nested=names).parts, True, False
    text = table_text(file, how.encoding, spare, how.sheet)
    if kind == "jsonl":
        return (json_parts(text, keys, keys) if (keys := json_keys(text)) else []), True, False
    if (sample := Sample(text, how.separator, how.quotes)).is_empty:
        return [], False, False
    dialect, records = by_position(sample, 2 if _has_separator(sample) else 1)
    is_spaced = _is_spaced(sample, dialect, len(records))
    if is_spaced:
        sample.separators = (SPACES,)
        dialect, records = by_position(sample, dialect.width)
    if dialect.header is None and _is_header(full_rows(records, dialect.width)):
        dialect, _ = by_position(sample, dialect.width, header=True)
    if header := dialect.header:
        named = {name: at for at, name in enumerate(header) if name and header.count(name) == 1}
        dialect = replace(dialect, columns=named)
    return delimited_parts(text, dialect), bool(header), is_spaced


def _is_spaced(sample: Sample, dialect: Dialect, rows: int) -> bool:
    """Return whether spaces part nearly every line, the first too, into far more fields than `dialect`."""
    if dialect.header or dialect.separator == SPACES or SPACES not in sample.separators:
        return False
    widths = [len(record.fields) for record in sample.records(SPACES)]
    return widths[0] >= 2 * dialect.width + 1 and widths.count(widths[0]) >= 0.9 * rows


def _has_separator(sample: Sample) -> bool:
    """Return whether the first line has several fields. Prose under one heading has them only lower down."""
    return any(
        len(records[0].fields) > 1 or (separator != SPACES and len(records[-1].fields) > 1)
        for separator in sample.separators_for(2)
        if (records := sample.records(separator))
    )


def _is_header(rows: Sequence[list[str]]) -> bool:
    """Return whether the first of these rows has short words, of which none recurs below."""
    first, below = rows[0], {field for row in rows[1:] for field in row}
    return all(len(name) < 40 and name[:1].isalpha() and name not in below for name in first if name)

"""Some rows of a table in any format, with every column as text, for when nobody has named its columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tensormill.ingest.formats.batches import Part
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import table_format, table_text
from tensormill.ingest.formats.dialects import SPACES, Sample, by_position, full_rows
from tensormill.ingest.formats.json_lines import json_keys, json_parts
from tensormill.ingest.formats.parquet import open_parquet, parquet_header
from tensormill.store.location import Location
from tensormill.store.scratch import temporary_folder

_RUNS, _RUN_ROWS = 20, 500
"""Rows are taken in runs, so that those which repeat a neighbour's labels still do."""


class TableSample(NamedTuple):
    rows: pl.DataFrame
    """Without a header, the columns are named by their positions from 1."""
    has_header: bool
    size: float
    """About how many rows the whole table has."""


def sample_table(file: Location, encoding: str = "utf-8", *, is_whole: bool = False) -> TableSample:
    """Return rows from the start, the middle and the end of the table; or with `is_whole`, all of them."""
    with temporary_folder() as spare:
        parts, has_header = _parts(file, encoding, spare / "table")
        chosen = parts if is_whole else [parts[at] for at in evenly(len(parts), 3)]
        frames = [frame for part in chosen for frame in _frames(part)]
    if not frames:
        return TableSample(pl.DataFrame(), has_header, 0)
    rows = pl.concat(frames)
    size = len(rows) * sum(part.size for part in parts) / (sum(part.size for part in chosen) or 1)
    if not is_whole and len(rows) > _RUNS * _RUN_ROWS:
        rows = pl.concat(rows.slice(first, _RUN_ROWS) for first in evenly(len(rows) - _RUN_ROWS + 1, _RUNS))
    return TableSample(rows.select(pl.all().str.strip_chars().fill_null("")), has_header, size)


def evenly(length: int, count: int) -> list[int]:
    """Return at most `count` places among so many, with the first and the last."""
    return np.unique(np.linspace(0, length - 1, min(length, count)).round().astype(int)).tolist()


def _frames(part: Part) -> Iterator[pl.DataFrame]:
    for batch in part.batches(lenient=True):
        columns = {name: pl.Series(column) for name, column in batch.columns.items()}
        nested = [pl.lit("[]").alias(name) for name, column in columns.items() if column.dtype.is_nested()]
        yield pl.DataFrame(columns).with_columns(nested).filter(batch.keep).cast(pl.String, strict=False)


def _parts(file: Location, encoding: str, spare: Location) -> tuple[Sequence[Part], bool]:
    if (kind := table_format(file)) == "parquet":
        names = parquet_header(file, [""])
        return open_parquet(file, names, nested=names).parts, True
    text = table_text(file, encoding, spare)
    if kind == "jsonl":
        return (json_parts(text, keys, keys) if (keys := json_keys(text)) else []), True
    if (sample := Sample(text)).is_empty:
        return [], False
    dialect, records = by_position(sample, 2 if _has_separator(sample) else 1)
    rows = full_rows(records, dialect.width)
    if dialect.header is None and _is_header(rows):
        dialect, _ = by_position(sample, dialect.width, header=True)
    if header := dialect.header:
        named = {name: at for at, name in enumerate(header) if name and header.count(name) == 1}
        dialect = replace(dialect, columns=named)
    return delimited_parts(text, dialect), bool(header)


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

"""Tables as CSV or Parquet, in which text stays text."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import polars as pl

from tensormill.spec.wording import unlike

Encoded = tuple[int, Any]
"""A count of rows, and those rows ready to be written: an Arrow table for Parquet, and otherwise bytes."""


def encoded(frame: pl.DataFrame, kind: str, is_first: bool) -> Encoded:
    if kind == "parquet":
        return frame.height, frame.to_arrow(compat_level=pl.CompatLevel.oldest())
    text = frame.write_csv(separator="," if kind == "csv" else " ", include_header=kind == "csv" and is_first)
    return frame.height, text.encode()


def write_encoded(pieces: Iterable[Encoded], kind: str, stream: Any) -> int:
    """Write the pieces as one table, and return the number of its rows."""
    total, writer = 0, None
    with ExitStack() as stack:
        for rows, content in pieces:
            total += rows
            if kind == "parquet":
                from pyarrow.parquet import ParquetWriter

                writer = writer or stack.enter_context(ParquetWriter(stream, content.schema))
                writer.write_table(content)
            else:
                stream.write(content)
    return total


def write_frames(frames: Iterable[pl.DataFrame], kind: str, stream: Any) -> int:
    return write_encoded((encoded(frame, kind, at == 0) for at, frame in enumerate(frames)), kind, stream)


def frame_of(piece: Mapping[str, Any], kind: str = "parquet") -> pl.DataFrame:
    """Return the columns as a frame for a file of that `kind`. Object arrays are text; NaN is no value."""
    columns = [cells(column, kind) if column.dtype == object else column for column in piece.values()]
    return pl.DataFrame(dict(zip(cells(piece, kind), columns, strict=True)), nan_to_null=True)


def stamped(frame: pl.DataFrame, run_id: str) -> pl.DataFrame:
    """Return the frame with a last column that names the run."""
    return frame.with_columns(pl.lit(run_id).alias(unlike("run_id", frame.columns)))


def frames_of(pieces: Iterable[Mapping[str, Any]], kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    return (stamped(frame_of(piece, kind), run_id) for piece in pieces)


def cells(texts: Any, kind: str) -> pl.Series:
    """Return text cells. In CSV, what a spreadsheet would take for a formula or sign gets an apostrophe.

    So does text that looks as if it had one already, which keeps different labels different.
    """
    series = pl.Series(list(texts), dtype=pl.String)
    if kind != "csv":
        return series
    return ("'" + series).zip_with(series.str.contains(r"^'*(?:\s*[=+\-@]|[\t\r])"), series)

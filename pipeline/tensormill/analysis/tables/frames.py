"""Tables as CSV or Parquet, in which text stays text."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import polars as pl

from tensormill.spec.wording import unlike


def write_frames(frames: Iterator[pl.DataFrame], kind: str, stream: Any) -> int:
    rows = 0
    with ExitStack() as stack:
        writer = None
        for number, frame in enumerate(frames):
            rows += frame.height
            if kind == "parquet":
                import pyarrow.parquet

                table = frame.to_arrow(compat_level=pl.CompatLevel.oldest())
                writer = writer or stack.enter_context(pyarrow.parquet.ParquetWriter(stream, table.schema))
                writer.write_table(table)
            else:
                is_csv = kind == "csv"
                text = frame.write_csv(
                    separator="," if is_csv else " ", include_header=is_csv and number == 0
                )
                stream.write(text.encode())
    return rows


def frame_of(piece: Mapping[str, Any], kind: str = "parquet") -> pl.DataFrame:
    """Return the columns as a frame for a file of that `kind`. Object arrays are text; NaN is no value."""
    columns = [cells(column, kind) if column.dtype == object else column for column in piece.values()]
    return pl.DataFrame(dict(zip(cells(piece, kind), columns, strict=True)), nan_to_null=True)


def frames_of(pieces: Iterable[Mapping[str, Any]], kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    """Yield the frame of each piece, with a last column that names the run."""
    for piece in pieces:
        frame = frame_of(piece, kind)
        yield frame.with_columns(pl.lit(run_id).alias(unlike("run_id", frame.columns)))


def cells(texts: Any, kind: str) -> pl.Series:
    """In CSV, text that a spreadsheet would take for a formula or a sign gets an apostrophe in front.

    So does text that looks as if it had one already, which keeps different labels different.
    """
    series = pl.Series(list(texts), dtype=pl.String)
    if kind != "csv":
        return series
    return ("'" + series).zip_with(series.str.contains(r"^'*(?:\s*[=+\-@]|[\t\r])"), series)

"""Tables as CSV or Parquet, in which text stays text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import polars as pl

from tensormill.spec.wording import unlike


def as_columns(rows: Sequence[Mapping[str, Any]], types: Mapping[str, Any]) -> dict[str, Any]:
    """A piece for `write_table`, from rows in which any value may be None."""
    columns = {name: [row[name] for row in rows] for name in types}
    return {
        name: np.array(own, object) if types[name] is str else pl.Series(own, dtype=types[name])
        for name, own in columns.items()
    }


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


def frames_of(pieces: Iterable[Mapping[str, np.ndarray]], kind: str, run_id: str) -> Iterator[pl.DataFrame]:
    """Each piece has the same columns, of which object arrays are text. NaN becomes an empty cell."""
    for piece in pieces:
        columns = {name: cells(own, kind) if own.dtype == object else own for name, own in piece.items()}
        frame = pl.DataFrame(dict(zip(cells(columns, kind), columns.values(), strict=True)), nan_to_null=True)
        yield frame.with_columns(pl.lit(run_id).alias(unlike("run_id", frame.columns)))


def cells(texts: Any, kind: str) -> pl.Series:
    """In CSV, text that a spreadsheet would take for a formula or a sign gets an apostrophe in front.

    So does text that looks as if it had one already, which keeps different labels different.
    """
    series = pl.Series(list(texts), dtype=pl.String)
    if kind != "csv":
        return series
    return ("'" + series).zip_with(series.str.contains(r"^'*(?:\s*[=+\-@]|[\t\r])"), series)

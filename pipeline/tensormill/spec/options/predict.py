"""The options of `predict`."""

from typing import Annotated, Any

from pydantic import Field

from tensormill.spec.options.base import ComputeOptions, Names, Positional, Tables, WriteOptions, borrowed
from tensormill.spec.options.ingest import TableOptions

READING = (
    *("format", "separator", "quotes", "sheet", "header", "encoding"),
    *("time_format", "date_order", "skip_bad_rows"),
)
"""The options that `predict` shares with `ingest table`."""
_ReadingOptions: Any = borrowed(TableOptions, READING)


class PredictOptions(_ReadingOptions, WriteOptions, ComputeOptions):
    files: Annotated[Tables, Positional] = Field(
        min_length=1, description="Tables with a row for each cell, and a column of labels for each mode."
    )
    modes: Names | None = Field(
        None,
        description="The column of each of the model's modes, in its order. Numbers are positions, from 1. "
        "Default: those that its tensor was read from, or else the modes' names.",
    )

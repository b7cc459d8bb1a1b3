"""Small steps on Arrow columns that every reader of values shares."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SPACES = r"[\s\xA0]*"
_BLANKS = rf"^{_SPACES}(?i:|na|n/a|#n/a|null|none|nat|\\n|\.\.){_SPACES}$"
_TRIAL_ROWS = 64


class Spelling(NamedTuple):
    """How a column's values were taken, where there is more than one way."""

    shown: str | None = None
    """The convention that the values themselves prove, if they do."""
    doubtful_row: int | None = None
    """A row whose meaning depends on a convention that nothing has settled."""
    assumed: str | None = None
    """The usual convention, if it was taken without proof: other rows may yet prove another."""


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def joined(column: pa.Array) -> pa.Array:
    """A column may come in chunks, which most steps take as they are."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def from_numpy(numbers: np.ndarray) -> pa.Array:
    """Unlike `pa.array`, this does not import pandas."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def to_numpy(column: pa.Array) -> np.ndarray:
    """Unlike Arrow's own conversion, this does not import pandas when there is no null."""
    column = joined(column)
    if column.null_count or not len(column):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).astype(bool)
    return np.from_dlpack(column)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return to_numpy(pc.match_substring_regex(text, pattern).fill_null(False))


def try_cast(text: pa.Array, target: Any) -> pa.Array | None:
    """`text` as `target`, with null for the empty string; None if anything else does not fit."""
    # A failing cast is slow, so a few rows go first.
    for part in (text[:_TRIAL_ROWS], text):
        if pc.min(pc.binary_length(part)).as_py() == 0:
            part = pc.if_else(pc.equal(part, ""), None, part)
        try:
            result = part.cast(target)
        except pa.ArrowInvalid:
            return None
    return result


def is_blank(text: str) -> bool:
    return re.match(_BLANKS, text) is not None


def blank_among(column: pa.Array, unread: np.ndarray) -> np.ndarray:
    """Which of the `unread` rows say that there is no value, rather than hold a wrong one."""
    blank = np.zeros(len(column), bool)
    if unread.any():
        rest = column.filter(pa.array(unread))
        blank[unread] = to_numpy(rest.is_null()) | (matches(rest, _BLANKS) if is_text(rest) else False)
    return blank

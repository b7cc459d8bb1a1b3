"""Small steps on Arrow columns that every reader of values shares."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.store.sources import Dictionary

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
    proof: Callable[[], np.ndarray | bool] | None = None
    """Marks rows such that any part of the column which has one of them would be taken the same way."""


ROW_BY_ROW = Spelling(proof=lambda: True)
"""The spelling of values that are each read without regard to the others."""


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def joined(column: pa.Array) -> pa.Array:
    """Return the column in one chunk. Most steps need not call this, and take chunks as they are."""
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def from_numpy(numbers: np.ndarray) -> pa.Array:
    """Convert to Arrow without importing pandas, as `pa.array` would."""
    buffer = pa.py_buffer(np.ascontiguousarray(numbers))
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, buffer])


def to_numpy(column: pa.Array) -> np.ndarray:
    """Convert to NumPy. Unlike Arrow's own conversion, this imports pandas only if there is a null."""
    column = joined(column)
    is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    if column.null_count or not (len(column) or is_whole):
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_boolean(column.type):
        return np.from_dlpack(column.cast(pa.uint8())).astype(bool)
    return np.from_dlpack(column)


def from_strings(texts: Iterable[str]) -> pa.Array:
    """Convert to Arrow without pandas. Half a surrogate pair, being no character, becomes `?`."""
    return from_utf8([text.encode("utf-8", "replace") for text in texts])


def from_utf8(texts: list[bytes]) -> pa.Array:
    offsets = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=offsets[1:])
    return from_buffers(offsets, b"".join(texts))


def from_buffers(offsets: np.ndarray, utf8: np.ndarray | bytes) -> pa.Array:
    kind = pa.StringArray if offsets.dtype == np.int32 else pa.LargeStringArray
    return kind.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(utf8))


def string_buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return offsets from 0, and the bytes. A null is the empty string."""
    if not len(text):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    text = joined(text).cast(pa.large_string())
    text = text.fill_null(from_utf8([b""])[0]) if text.null_count else text
    _, offsets, utf8 = text.buffers()
    ends = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    return ends - ends[0], np.frombuffer(utf8, np.uint8)[ends[0] : ends[-1]]


def positions_in(values: pa.Array, known: pa.Array) -> np.ndarray:
    """Return where each value first stands in `known`, or -1."""
    places = pc.index_in(values, value_set=known)
    return to_numpy(pc.fill_null(places, from_numpy(np.array([-1], np.int32))[0]))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern)
    return to_numpy(found.fill_null(False) if found.null_count else found)  # A Python scalar imports pandas.


def try_cast(text: pa.Array, target: Any) -> pa.Array | None:
    """Return `text` as `target`, with null for the empty string; None if anything else does not fit."""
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
    """Return which of the `unread` rows say that there is no value, rather than hold a wrong one."""
    blank = np.zeros(len(column), bool)
    if unread.any():
        rest = column.filter(pa.array(unread))
        blank[unread] = to_numpy(rest.is_null()) | (matches(rest, _BLANKS) if is_text(rest) else False)
    return blank


def to_dictionary(labels: pa.Array) -> Dictionary:
    return Dictionary(*string_buffers(labels))


def from_dictionary(dictionary: Dictionary) -> pa.Array:
    return from_buffers(*dictionary)

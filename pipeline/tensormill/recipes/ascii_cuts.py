"""Cutting text at ASCII spaces and punctuation, and numbering the distinct pieces."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_buffers, from_strings, string_buffers
from tensormill.recipes.numbering import KEY_BYTES, numbered_spans

_CACHED_BYTES = 1 << 18
"""Text whose temporaries stay in the cache."""


class Pieces(NamedTuple):
    """Every piece of some texts, in order."""

    documents: np.ndarray
    codes: np.ndarray
    distinct: pa.Array
    """The piece of each code, in order of first appearance."""


def cut_at_ascii(texts: pa.Array) -> Pieces:
    """Cut at all of ASCII but letters, digits and the apostrophe, for which a grave accent may stand."""
    offsets, utf8 = _padded(texts)
    if not len(bounds := _bounds(utf8)):
        return Pieces(np.zeros(0, np.int32), np.zeros(0, np.int32), from_strings([]))
    documents = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(bounds.searchsorted(offsets)) // 2)
    return Pieces(documents, *numbered_spans(utf8, bounds, 2))


def _padded(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the buffers of a copy with spaces around each text: they part texts, and a key can be read."""
    nothing, room, space = from_strings(["", " " * KEY_BYTES, " "])
    filled = from_buffers(*string_buffers(texts))
    return string_buffers(pc.binary_join_element_wise(nothing, filled, room, space))


def _bounds(utf8: np.ndarray) -> np.ndarray:
    """Return the start and the end of each piece in turn, and make each grave accent an apostrophe."""
    is_bound = np.zeros(len(utf8), bool)
    for first in range(0, len(utf8), _CACHED_BYTES):
        window = utf8[first : first + _CACHED_BYTES + 1]
        window[window == ord("`")] = ord("'")
        # Subtraction wraps around, so one comparison tests a range.
        is_letter, is_digit = (window | 0x20) - ord("a") < 26, window - ord("0") < 10
        is_inside = is_letter | is_digit | (window == ord("'")) | (window > 127)
        is_bound[first + 1 : first + len(window)] = is_inside[1:] != is_inside[:-1]
    return np.flatnonzero(is_bound)

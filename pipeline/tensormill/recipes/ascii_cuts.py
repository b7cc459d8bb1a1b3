"""Cutting text at ASCII spaces and punctuation, and numbering the distinct pieces.

Arrow numbers integers several times faster than strings, and most pieces are short enough to be one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_buffers, from_numpy, from_strings, string_buffers, to_numpy

_KEY_BYTES = 8
_KEY_MASKS = np.array([(1 << 8 * length) - 1 for length in range(_KEY_BYTES + 1)], np.uint64)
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
    bounds = _bounds(utf8)
    pieces_and_gaps = from_buffers(bounds, utf8) if len(bounds) else from_strings([])
    starts, lengths = bounds[::2], bounds[1::2] - bounds[::2]
    keys = np.ndarray(max(0, len(utf8) - _KEY_BYTES + 1), "<u8", utf8, strides=1)[starts]
    keys &= _KEY_MASKS.take(lengths, mode="clip")
    # A long piece's key is its number among the long ones, above a zero byte, with which no piece begins.
    long = np.flatnonzero(lengths > _KEY_BYTES)
    keys[long] = _numbered(pieces_and_gaps.take(from_numpy(2 * long)))[0].astype(np.uint64) << 8
    codes, count = _numbered(from_numpy(keys))
    places = np.empty(count, np.int32)
    places[codes] = np.arange(0, len(bounds), 2, dtype=np.int32)
    documents = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(bounds.searchsorted(offsets)) // 2)
    return Pieces(documents, codes, pieces_and_gaps.take(from_numpy(places)))


def _padded(texts: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the buffers of a copy with spaces around each text: they part texts, and a key can be read."""
    nothing, room, space = from_strings(["", " " * _KEY_BYTES, " "])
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


def _numbered(values: pa.Array) -> tuple[np.ndarray, int]:
    encoded = pc.dictionary_encode(values)
    return to_numpy(encoded.indices), len(encoded.dictionary)

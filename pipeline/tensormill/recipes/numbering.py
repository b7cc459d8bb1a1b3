"""Numbering the distinct ones among very many short strings, in order of first appearance.

Arrow's `dictionary_encode` does the same, but waits for memory at each string once its table has outgrown
the cache. Here a string is a 64-bit key, the table holds only places, and many keys are looked up at once.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_buffers, from_numpy, string_buffers, to_numpy

KEY_BYTES = 8
_FILLINGS = np.array([(1 << 64) - (1 << 8 * length) for length in range(KEY_BYTES + 1)], np.uint64)
_LONG = 0xFE
"""The first byte of a long string's key. UTF-8 never has it, nor the 0xFF that fills a short one's."""
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)
_MOST_SLOT_BITS = 20
_CACHED_KEYS = 1 << 16
"""Keys whose temporaries stay in the cache."""


def numbered(strings: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return each string's code, and the string of each code."""
    offsets, utf8 = string_buffers(strings)
    return numbered_spans(np.append(utf8, np.zeros(KEY_BYTES, np.uint8)), offsets, 1)


def numbered_spans(utf8: np.ndarray, bounds: np.ndarray, step: int) -> tuple[np.ndarray, pa.Array]:
    """Number every `step`th of the strings between `bounds`. `KEY_BYTES` more must follow the last."""
    codes = _first_places(_keys(utf8, bounds, step))
    distinct = np.flatnonzero(codes == np.arange(len(codes), dtype=np.int32))
    by_place = np.empty(len(codes), np.int32)
    by_place[distinct] = np.arange(len(distinct))
    for window in _windows(len(codes)):
        codes[window] = by_place.take(codes[window])
    return codes, from_buffers(bounds, utf8).take(from_numpy(step * distinct))


def _keys(utf8: np.ndarray, bounds: np.ndarray, step: int) -> np.ndarray:
    """Return a short string's own bytes, and for a long one its number among the long ones."""
    starts, ends = bounds[:-1:step], bounds[1::step]
    at_each_byte = np.ndarray(len(utf8) - KEY_BYTES + 1, "<u8", utf8, strides=1)
    keys, is_long = np.empty(len(starts), np.uint64), np.empty(len(starts), bool)
    for window in _windows(len(keys)):
        lengths = ends[window] - starts[window]
        keys[window] = at_each_byte[starts[window]] | _FILLINGS.take(lengths, mode="clip")
        is_long[window] = lengths > KEY_BYTES
    long = np.flatnonzero(is_long)
    encoded = pc.dictionary_encode(from_buffers(bounds, utf8).take(from_numpy(step * long)))
    keys[long] = to_numpy(encoded.indices).astype(np.uint64) << 8 | _LONG
    return keys


def _first_places(keys: np.ndarray) -> np.ndarray:
    """Return where each key first occurs."""
    bits = min(_MOST_SLOT_BITS, len(keys).bit_length() + 1)
    table, firsts = np.full(1 << bits, len(keys), np.int32), np.arange(len(keys), dtype=np.int32)
    is_ousted = np.empty(len(keys), bool)
    for window in _windows(len(keys)):
        slots = (keys[window] * _GOLDEN_RATIO >> 64 - bits).view(np.int64)
        new = np.flatnonzero(table.take(slots) == len(keys))
        np.minimum.at(table, slots.take(new), firsts[window].take(new))
        firsts[window] = table.take(slots)
        is_ousted[window] = keys.take(firsts[window]) != keys[window]
    # Arrow numbers the few keys whose slot an earlier one has taken. Each new code is the largest so far.
    ousted = np.flatnonzero(is_ousted)
    codes = to_numpy(pc.dictionary_encode(from_numpy(keys.take(ousted))).indices)
    is_first = np.diff(np.maximum.accumulate(codes), prepend=-1) > 0
    firsts[ousted] = ousted[is_first].take(codes)
    return firsts


def _windows(length: int) -> Iterator[slice]:
    return (slice(first, first + _CACHED_KEYS) for first in range(0, length, _CACHED_KEYS))

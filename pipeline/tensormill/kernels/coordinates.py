"""Sorting and merging coordinates, in NumPy alone so that ingest need not load Numba.

Nothing here forms one linear index: the product of a shape may pass 2**63.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_CACHED_ENTRIES = 1 << 16
"""Entries whose temporaries stay in the cache."""


class Entries(NamedTuple):
    indices: np.ndarray
    """modes x entries, uint32"""
    values: np.ndarray
    """float64"""

    @classmethod
    def joined(cls, pieces: Sequence["Entries"]) -> "Entries":
        indices, values = zip(*pieces, strict=True)
        return cls(np.concatenate(indices, axis=1), np.concatenate(values))

    def where(self, kept: np.ndarray) -> "Entries":
        return Entries(self.indices.compress(kept, axis=1), self.values[kept])


class _Digit(NamedTuple):
    """Where a key lies in a packed word."""

    row: int
    lowest: int
    shift: int
    bits: int


def _packings(keys: np.ndarray, position_bits: int) -> list[list[_Digit]]:
    """Group the keys, last first, so that each group fits one 64-bit word above an entry's position."""
    words: list[list[_Digit]] = [[]]
    used = position_bits
    for row in reversed(range(len(keys))):
        lowest = int(keys[row].min())
        bits = (int(keys[row].max()) - lowest).bit_length()
        if used + bits > 64:
            words.append([])
            used = position_bits
        words[-1].append(_Digit(row, lowest, min(used, 63), bits))
        used += bits
    return words


def _pack(keys: np.ndarray, digits: Sequence[_Digit]) -> np.ndarray:
    words = np.arange(keys.shape[1], dtype=np.uint64)
    for first in range(0, len(words), _CACHED_ENTRIES):
        window = slice(first, first + _CACHED_ENTRIES)
        for digit in digits:
            shifted = (keys[digit.row, window] - np.uint32(digit.lowest)).astype(np.uint64)
            shifted <<= np.uint64(digit.shift)
            words[window] |= shifted
    return words


def _unpack(words: np.ndarray, digits: Sequence[_Digit]) -> np.ndarray:
    keys = np.empty((len(digits), len(words)), np.uint32)
    for first in range(0, len(words), _CACHED_ENTRIES):
        window = slice(first, first + _CACHED_ENTRIES)
        for digit in digits:
            key = keys[digit.row, window]
            key[:] = words[window] >> np.uint64(digit.shift)
            key &= np.uint32((1 << digit.bits) - 1)
            key += np.uint32(digit.lowest)
    return keys


def _positions(words: np.ndarray, position_bits: int) -> np.ndarray:
    return np.asarray(words & np.uint64((1 << position_bits) - 1)).view(np.int64)


def sort_order(keys: np.ndarray) -> np.ndarray:
    """Return the stable lexicographic order of the columns of `keys` (uint32).

    NumPy sorts 64-bit words with SIMD, several times faster than it finds an order. So each pass packs
    as many keys as fit above the entry's position, and sorts the words.
    """
    order = np.arange(keys.shape[1])
    position_bits = len(order).bit_length()
    for number, digits in enumerate(_packings(keys, position_bits) if len(order) else []):
        words = _pack(keys.take(order, axis=1) if number else keys, digits)
        words.sort()
        order = order[_positions(words, position_bits)]
    return order


def group_starts(keys: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of the sorted `keys` that differ from the one before."""
    differs = np.zeros(keys.shape[1], bool)
    differs[:1] = True
    for key in keys:
        differs[1:] |= key[1:] != key[:-1]
    return differs


def distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct columns of `keys` in order, and each column's place among them."""
    order = sort_order(keys)
    starts, places = group_starts(keys[:, order]), np.empty(len(order), np.uint32)
    places[order] = np.cumsum(starts) - 1
    return keys.take(order[starts], axis=1), places


def merge(keys: np.ndarray, amounts: np.ndarray, *, add: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Sort by `keys`, and for equal keys sum the `amounts` (along their last axis) or keep the first."""
    if not keys.shape[1]:
        return keys, amounts
    position_bits = keys.shape[1].bit_length()
    digits, *more = _packings(keys, position_bits)
    if more:
        order = sort_order(keys)
        return merge_sorted(keys.take(order, axis=1), amounts.take(order, axis=-1), add=add)
    # One word holds every key, so the sorted keys are read from it instead of gathered.
    words = _pack(keys, digits)
    if (words[1:] > words[:-1]).all():
        return merge_sorted(keys, amounts, add=add)
    words.sort()
    first = np.empty(len(words), bool)
    first[0] = True
    for at in range(0, len(words), _CACHED_ENTRIES):
        window = words[at : at + _CACHED_ENTRIES + 1]
        first[at + 1 : at + len(window)] = (window[1:] ^ window[:-1]) >= np.uint64(1 << position_bits)
    if (least := amounts.min()) != amounts.max():
        amounts = amounts.take(_positions(words, position_bits), axis=-1)
    elif add and least == 1 and amounts.size == len(words):
        # Each entry counts 1, so a group's sum is its length.
        starts = np.flatnonzero(first)
        counts = np.full(len(starts), len(words) - starts[-1], amounts.dtype)
        np.subtract(starts[1:], starts[:-1], out=counts[:-1], casting="unsafe")
        words = words.take(starts)
        del starts  # With less held at once, the heap is reused and not faulted in again.
        return _unpack(words, digits), counts.reshape(*amounts.shape[:-1], -1)
    words, amounts = words[first], _per_group(amounts, first, add)
    return _unpack(words, digits), amounts


def merge_sorted(keys: np.ndarray, amounts: np.ndarray, *, add: bool = True) -> tuple[np.ndarray, np.ndarray]:
    first = group_starts(keys)
    return (keys, amounts) if first.all() else (keys.compress(first, axis=1), _per_group(amounts, first, add))


def _per_group(amounts: np.ndarray, first: np.ndarray, add: bool) -> np.ndarray:
    merged = amounts.compress(first, axis=-1)
    if add:
        # Most groups have one entry, for which `reduceat` is slow.
        later = np.flatnonzero(~first)
        groups = later - np.arange(1, len(later) + 1)
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that values are finite.
            for totals, terms in zip(np.atleast_2d(merged), np.atleast_2d(amounts), strict=True):
                np.add.at(totals, groups, terms[later])
    return merged


def count_before(keys: np.ndarray, bound: Sequence[int]) -> int:
    """Count the columns of the sorted `keys` that come before `bound`, which may be a prefix of a key."""
    low, high = 0, keys.shape[1]
    for key, value in zip(keys, bound, strict=False):
        window, needle = key[low:high], np.uint32(value)
        low, high = low + int(window.searchsorted(needle)), low + int(window.searchsorted(needle, "right"))
    return low


class Tally(NamedTuple):
    """A sum for each index that occurs, so its size never follows the length of a mode."""

    indices: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, indices: np.ndarray, amounts: np.ndarray | None = None) -> "Tally":
        if not len(indices):
            return cls(indices, np.zeros(0))
        lowest = indices.min()
        if (span := int(indices.max()) - int(lowest)) >= 2**32:
            found, places = np.unique(indices, return_inverse=True)
            return cls(found, np.bincount(places, amounts).astype(np.float64))
        if span > 4 * len(indices):
            offsets = (indices - lowest).astype(np.uint32, copy=False)[np.newaxis]
            (found,), sums = merge(offsets, np.ones(len(indices)) if amounts is None else amounts)
            return cls(found.astype(indices.dtype) + lowest, sums)
        sums = np.bincount(np.subtract(indices, lowest, dtype=np.intp), amounts)
        present = np.flatnonzero(sums)
        return cls((present + lowest).astype(indices.dtype), sums[present].astype(np.float64))

    @classmethod
    def total(cls, tallies: Sequence["Tally"]) -> "Tally":
        indices, sums = zip(*tallies, strict=True)
        return cls.of(np.concatenate(indices), np.concatenate(sums))

    def at(self, indices: np.ndarray) -> np.ndarray:
        """Return the sums of `indices`, and 0 for those that do not occur."""
        if not len(self.indices):
            return np.zeros(len(indices))
        if (length := int(indices.max(initial=0)) + 1) > 8 * len(indices):
            places = self.indices.searchsorted(indices)
            return self.sums.take(places, mode="clip") * (self.indices.take(places, mode="clip") == indices)
        return self.dense(length).take(indices)

    def dense(self, length: int) -> np.ndarray:
        sums, end = np.zeros(length, self.sums.dtype), self.indices.searchsorted(length)
        sums[self.indices[:end]] = self.sums[:end]
        return sums

    def heaviest(self, count: int) -> "Tally":
        if len(self.sums) <= count:
            return self
        places = np.sort(np.argpartition(self.sums, -count)[-count:])
        return Tally(self.indices[places], self.sums[places])

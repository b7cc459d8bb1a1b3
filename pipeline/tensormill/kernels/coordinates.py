"""Sorting and merging coordinates, in NumPy alone so that ingest need not load Numba.

Nothing here forms one linear index: the product of a shape may pass 2**63.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Entries(NamedTuple):
    indices: np.ndarray
    """modes x entries, uint32"""
    values: np.ndarray
    """float64"""


def sort_order(keys: np.ndarray) -> np.ndarray | None:
    """The stable lexicographic order of the columns of `keys` (uint32), or None if they are in order.

    NumPy sorts 64-bit words with SIMD, several times faster than it finds an order. So each pass packs
    as many keys as fit above the entry's position, and sorts the words.
    """
    count = keys.shape[1]
    if count < 2:
        return None
    position_bits = (count - 1).bit_length()
    order, word, used = None, np.arange(count, dtype=np.uint64), position_bits
    for key in keys[::-1]:
        lowest = key.min()
        bits = int(key.max() - lowest).bit_length()
        if used + bits > 64:
            order = _refine(order, word, position_bits)
            word, used = np.arange(count, dtype=np.uint64), position_bits
        if bits:
            digits = np.subtract(key if order is None else key[order], lowest, dtype=np.uint64)
            digits <<= np.uint64(used)
            word |= digits
            used += bits
    return _refine(order, word, position_bits)


def _refine(order: np.ndarray | None, word: np.ndarray, position_bits: int) -> np.ndarray | None:
    if (word[1:] > word[:-1]).all():
        return order
    word.sort()
    word &= np.uint64((1 << position_bits) - 1)
    positions = word.view(np.int64)
    return positions if order is None else order[positions]


def group_starts(keys: np.ndarray) -> np.ndarray:
    """For sorted `keys`, a mask of the columns that differ from the one before."""
    differs = np.zeros(keys.shape[1], bool)
    differs[:1] = True
    for key in keys:
        differs[1:] |= key[1:] != key[:-1]
    return differs


def merge(keys: np.ndarray, amounts: np.ndarray, *, add: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Sort by `keys`, and for equal keys sum the `amounts` (along their last axis) or keep the first."""
    if (order := sort_order(keys)) is not None:
        keys, amounts = keys.take(order, axis=1), amounts.take(order, axis=-1)
    return merge_sorted(keys, amounts, add=add)


def merge_sorted(keys: np.ndarray, amounts: np.ndarray, *, add: bool = True) -> tuple[np.ndarray, np.ndarray]:
    first = group_starts(keys)
    if first.all():
        return keys, amounts
    starts = np.flatnonzero(first)
    with np.errstate(over="ignore", invalid="ignore"):  # Callers check that values are finite.
        merged = np.add.reduceat(amounts, starts, axis=-1) if add else amounts.take(starts, axis=-1)
    return keys.take(starts, axis=1), merged


def count_before(keys: np.ndarray, bound: Sequence[int]) -> int:
    """How many columns of the sorted `keys` come before `bound`, which may be a prefix of a key."""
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
        if int(indices.max()) - int(lowest) > 4 * len(indices):
            distinct, inverse = np.unique(indices, return_inverse=True)
            return cls(distinct, np.bincount(inverse, amounts).astype(np.float64))
        sums = np.bincount(indices - lowest, amounts)
        present = np.flatnonzero(sums)
        return cls((present + lowest).astype(indices.dtype), sums[present].astype(np.float64))

    @classmethod
    def total(cls, tallies: Sequence["Tally"]) -> "Tally":
        indices, sums = zip(*tallies, strict=True)
        return cls.of(np.concatenate(indices), np.concatenate(sums))

    def dense(self, length: int) -> np.ndarray:
        sums = np.zeros(length)
        sums[self.indices] = self.sums
        return sums

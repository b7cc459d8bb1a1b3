"""Counting and numbering fibres: the groups of entries that differ in one mode only."""

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel

_REGISTER_BITS = 10
_SKIPPED_BITS = 64 - _REGISTER_BITS


def sketch_fibres(indices: np.ndarray) -> np.ndarray:
    """Per mode, the least hash of a fibre in each register. Sketches combine by their minimum."""
    lowest = np.full((len(indices), 1 << _REGISTER_BITS), 1 << _SKIPPED_BITS, np.uint64)
    _sketch(frozen(indices), _multipliers(len(indices)), lowest)
    return lowest


def estimate_fibres(sketch: np.ndarray) -> np.ndarray:
    """The number of fibres along each mode, to about 3%."""
    least = np.ldexp(sketch.astype(np.float64), -_SKIPPED_BITS).mean(axis=1)
    # A register keeps the least of a Poisson number of uniform draws, whose mean is (1 - exp(-n)) / n.
    draws = np.geomspace(1 / sketch.shape[1], 1e12, 1000)
    return np.asarray(sketch.shape[1] * np.interp(1 / least, draws / -np.expm1(-draws), draws))


def number_fibres(indices: np.ndarray, leaf: int) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's fibre along `leaf`, and the position of each fibre's first entry."""
    count = indices.shape[1]
    multipliers = _multipliers(len(indices))
    multipliers[leaf] = 0
    numbers, firsts = np.empty(count, np.uint32), np.empty(count, np.uint32)
    table = np.zeros(1 << (2 * count).bit_length(), np.uint32)
    return numbers, firsts[: _number(frozen(indices), leaf, multipliers, table, numbers, firsts)].copy()


def _multipliers(order: int) -> np.ndarray:
    return np.random.SeedSequence(order).generate_state(order, np.uint64) | np.uint64(1)


@kernel
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ (value >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@kernel
def _combine(indices: np.ndarray, entry: int, multipliers: np.ndarray) -> np.uint64:
    total = np.uint64(1)
    for mode in range(len(indices)):
        total += multipliers[mode] * indices[mode, entry]
    return total


@kernel
def _sketch(indices: np.ndarray, multipliers: np.ndarray, lowest: np.ndarray) -> None:
    for entry in range(indices.shape[1]):
        total = _combine(indices, entry, multipliers)
        for mode in range(len(indices)):
            mixed = _mix(total - multipliers[mode] * indices[mode, entry])
            register, rest = mixed >> np.uint64(_SKIPPED_BITS), mixed & np.uint64((1 << _SKIPPED_BITS) - 1)
            if rest < lowest[mode, register]:
                lowest[mode, register] = rest


@kernel
def _number(
    indices: np.ndarray,
    leaf: int,
    multipliers: np.ndarray,
    table: np.ndarray,
    numbers: np.ndarray,
    firsts: np.ndarray,
) -> int:
    """Open addressing; a slot holds a fibre's number plus one."""
    found, mask = 0, np.uint64(len(table) - 1)
    for entry in range(indices.shape[1]):
        slot = (_mix(_combine(indices, entry, multipliers)) >> np.uint64(32)) & mask
        while table[slot]:
            first, same = firsts[table[slot] - 1], True
            for mode in range(len(indices)):
                same &= (mode == leaf) | (indices[mode, first] == indices[mode, entry])
            if same:
                break
            slot = (slot + np.uint64(1)) & mask
        if not table[slot]:
            firsts[found] = entry
            found += 1
            table[slot] = found
        numbers[entry] = table[slot] - 1
    return found

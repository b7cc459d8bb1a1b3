"""Counting and numbering fibres: the groups of entries that differ in one mode only."""

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel, subroutine

_REGISTER_BITS = 10
_SKIPPED_BITS = 64 - _REGISTER_BITS
_BATCH = 1024
"""Entries that are hashed together, in SIMD registers, before any is looked up."""
_ROOM = 16
"""Only long fibres are numbered, so a table is first tried that many times smaller than the entries."""


def sketch_fibres(indices: np.ndarray) -> np.ndarray:
    """Return, per mode, the least hash of a fibre in each register. Sketches combine by their minimum."""
    lowest = np.full((len(indices), 1 << _REGISTER_BITS), 1 << _SKIPPED_BITS, np.uint64)
    _sketch(frozen(indices), _multipliers(len(indices)), lowest, np.empty((2, _BATCH), np.uint64))
    return lowest


def estimate_fibres(sketch: np.ndarray) -> np.ndarray:
    """Return the number of fibres along each mode, to about 3%."""
    least = np.ldexp(sketch.astype(np.float64), -_SKIPPED_BITS).mean(axis=1)
    # A register keeps the least of a Poisson number of uniform draws, whose mean is (1 - exp(-n)) / n.
    draws = np.geomspace(1 / sketch.shape[1], 1e12, 1000)
    return np.asarray(sketch.shape[1] * np.interp(1 / least, draws / -np.expm1(-draws), draws))


def number_fibres(indices: np.ndarray, leaf: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each entry's fibre along `leaf`, and the indices of each fibre, which are 0 in that mode."""
    count, multipliers = indices.shape[1], _multipliers(len(indices))
    multipliers[leaf] = 0
    others = tuple(frozen(rows) for mode, rows in enumerate(indices) if mode != leaf)
    numbers, hashes = np.empty(count, np.uint32), np.empty(_BATCH, np.uint64)
    for most in (count // _ROOM, count):
        table = np.zeros(1 << (2 * most).bit_length(), np.uint32)
        fibres = np.empty((most, len(others)), np.uint32)
        if (found := _number(frozen(indices), others, multipliers, hashes, table, numbers, fibres)) >= 0:
            break
    return numbers, np.insert(fibres[:found].T, leaf, 0, axis=0)


def renumbered(numbers: np.ndarray, new: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the indices of a matrix: `new[numbers]` above `columns`."""
    out = np.empty((2, len(numbers)), np.uint32)
    _renumber(frozen(numbers), frozen(new), out[0])
    out[1] = columns
    return out


def _multipliers(order: int) -> np.ndarray:
    return np.random.SeedSequence(order).generate_state(order, np.uint64) | np.uint64(1)


@kernel
def _renumber(numbers: np.ndarray, new: np.ndarray, out: np.ndarray) -> None:
    for entry in range(len(numbers)):
        out[entry] = new[numbers[entry]]


@subroutine
def _mix(value: np.uint64) -> np.uint64:
    value = (value ^ (value >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return (value ^ (value >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)


@subroutine
def _combine(indices: np.ndarray, first: int, multipliers: np.ndarray, out: np.ndarray) -> None:
    for at in range(len(out)):  # Filling a slice takes longer to compile.
        out[at] = 1
    for mode in range(len(indices)):
        rows, multiplier = indices[mode, first : first + len(out)], multipliers[mode]
        for at in range(len(out)):
            out[at] += multiplier * rows[at]


@kernel
def _sketch(indices: np.ndarray, multipliers: np.ndarray, lowest: np.ndarray, work: np.ndarray) -> None:
    for first in range(0, indices.shape[1], _BATCH):
        count = min(_BATCH, indices.shape[1] - first)
        totals, hashes = work[0, :count], work[1, :count]
        _combine(indices, first, multipliers, totals)
        for mode in range(len(indices)):
            rows, multiplier, registers = (
                indices[mode, first : first + count],
                multipliers[mode],
                lowest[mode],
            )
            for at in range(count):
                hashes[at] = _mix(totals[at] - multiplier * rows[at])
            for at in range(count):
                register = hashes[at] >> np.uint64(_SKIPPED_BITS)
                rest = hashes[at] & np.uint64((1 << _SKIPPED_BITS) - 1)
                if rest < registers[register]:
                    registers[register] = rest


@kernel
def _number(
    indices: np.ndarray,
    others: tuple[np.ndarray, ...],
    multipliers: np.ndarray,
    hashes: np.ndarray,
    table: np.ndarray,
    numbers: np.ndarray,
    fibres: np.ndarray,
) -> int:
    """Number fibres in a hash table of their numbers plus one. Return the count, or -1 if out of room."""
    found, mask = 0, np.uint64(len(table) - 1)
    for first in range(0, len(numbers), _BATCH):
        count = min(_BATCH, len(numbers) - first)
        _combine(indices, first, multipliers, hashes[:count])
        for at in range(count):
            hashes[at] = (_mix(hashes[at]) >> np.uint64(32)) & mask
        for at in range(count):
            entry, slot = np.uint64(first + at), hashes[at]
            while table[slot]:
                number, same = np.uint32(table[slot] - 1), True
                for mode in range(len(others)):
                    same &= fibres[number, mode] == others[mode][entry]
                if same:
                    break
                slot = (slot + np.uint64(1)) & mask
            if not table[slot]:
                if found == len(fibres):
                    return -1
                for mode in range(len(others)):
                    fibres[found, mode] = others[mode][entry]
                found += 1
                table[slot] = found
            numbers[entry] = table[slot] - 1
    return found

"""Non-negative and L1-penalised least squares for many rows that share one Gram matrix (HALS).

Coordinate descent is serial within a row, so a tile of rows is transposed and takes one row to a SIMD slot.
"""

from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, frozen, operand
from tensormill.kernels.compiling import DENSE_TILE, kernel, subroutine
from tensormill.kernels.vectors import (
    add,
    broadcast,
    larger,
    load,
    minus,
    packs_for,
    store,
    times,
    transposed,
)


def descend(
    out: np.ndarray,
    start: np.ndarray,
    product: np.ndarray,
    gram: np.ndarray,
    passes: int,
    thresholds: np.ndarray | float = 0.0,
    signed: bool = False,
) -> None:
    """From `start`, lower `a gram a' / 2 - a . product[i] + thresholds . |a|` for each row a of `out`.

    Unless `signed`, a stays at or above zero. A column with no say in the error stays as it is.
    """
    entries, wanted = np.split(allocate(2 * out.shape[1], DENSE_TILE, np.float64, zeroed=False), 2)
    operands = operand(start, out.dtype), operand(product, np.float64), frozen(gram)
    penalty = np.full(len(gram), thresholds, np.float64)
    _descend(out, *operands, penalty, signed, passes, entries, wanted, packs_for(DENSE_TILE), packs_for(PACK))


@subroutine
def _turn(
    source: np.ndarray, rows: Any, column: int, target: np.ndarray, to: Any, at: int, four: Any
) -> None:
    """Copy four rows of `source`, from `column` on, to the columns from `at` on of four rows of `target`."""
    turned = transposed(
        load(source, rows[0], column, four),
        load(source, rows[1], column, four),
        load(source, rows[2], column, four),
        load(source, rows[3], column, four),
    )
    for number in range(PACK):
        store(target, to[number], at, turned[number])


@subroutine
def _shrunk(value: Any, upper: float, lower: float, like: np.ndarray, packs: Any) -> Any:
    zero = broadcast(0, like, packs)
    above, below = minus(value, broadcast(upper, like, packs)), minus(broadcast(lower, like, packs), value)
    return minus(larger(above, zero), larger(below, zero))


@subroutine
def _pass(entries: np.ndarray, wanted: np.ndarray, rank: int, steps: Any, packs: Any) -> None:
    """Update each coordinate once. Four share the loads of the others, then take in each other's values."""
    scales, pulls, within, upper, lower = steps
    for first in range(0, rank, PACK):
        p, q, r, s = np.uint64(first), np.uint64(first + 1), np.uint64(first + 2), np.uint64(first + 3)
        a = times(broadcast(scales[p], entries, packs), load(wanted, p, 0, packs))
        b = times(broadcast(scales[q], entries, packs), load(wanted, q, 0, packs))
        c = times(broadcast(scales[r], entries, packs), load(wanted, r, 0, packs))
        d = times(broadcast(scales[s], entries, packs), load(wanted, s, 0, packs))
        for other in range(np.uint64(rank)):
            values = load(entries, other, 0, packs)
            a = add(a, times(broadcast(pulls[p, other], entries, packs), values))
            b = add(b, times(broadcast(pulls[q, other], entries, packs), values))
            c = add(c, times(broadcast(pulls[r, other], entries, packs), values))
            d = add(d, times(broadcast(pulls[s, other], entries, packs), values))
        for at in range(np.uint64(first), np.uint64(first + PACK)):
            new = _shrunk(a, upper[at], lower[at], entries, packs)
            store(entries, at, 0, new)
            a = add(b, times(broadcast(within[at, 0], entries, packs), new))
            b = add(c, times(broadcast(within[at, 1], entries, packs), new))
            c = add(d, times(broadcast(within[at, 2], entries, packs), new))


@kernel
def _descend(
    out: np.ndarray,
    start: np.ndarray,
    product: np.ndarray,
    gram: np.ndarray,
    thresholds: np.ndarray,
    signed: bool,
    passes: int,
    entries: np.ndarray,
    wanted: np.ndarray,
    packs: Any,
    four: Any,
) -> None:
    rank, width, last = len(gram), out.shape[1], len(out) - 1
    scales, upper, lower = np.zeros(width), np.zeros(width), np.zeros(width)
    pulls, within = np.zeros((width, width)), np.zeros((width, PACK))
    for p in range(rank):
        if gram[p, p] > 0:
            scales[p] = 1 / gram[p, p]
        else:
            pulls[p, p] = 1
        upper[p] = thresholds[p] * scales[p]
        lower[p] = -upper[p] if signed else -np.inf
        for q in range(rank):
            if p - p % PACK <= q < p:
                within[q, p - q - 1] = -scales[p] * gram[p, q]
            elif q != p:
                pulls[p, q] = -scales[p] * gram[p, q]
    for first in range(0, len(out), entries.shape[1]):
        # Past the end the last row is solved again, which saves a loop for the remainder.
        for at in range(0, entries.shape[1], PACK):
            row = first + at
            rows = min(row, last), min(row + 1, last), min(row + 2, last), min(row + 3, last)
            for p in range(0, width, PACK):
                _turn(start, rows, p, entries, (p, p + 1, p + 2, p + 3), at, four)
                _turn(product, rows, p, wanted, (p, p + 1, p + 2, p + 3), at, four)
        for _ in range(passes):
            _pass(entries, wanted, rank, (scales, pulls, within, upper, lower), packs)
        for at in range(0, entries.shape[1], PACK):
            row = first + at
            rows = min(row, last), min(row + 1, last), min(row + 2, last), min(row + 3, last)
            for p in range(0, width, PACK):
                _turn(entries, (p, p + 1, p + 2, p + 3), at, out, rows, p, four)

"""A sparse tensor, unfolded along one mode, times the Kronecker product of the other modes' factors."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, operand, vector_length
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.dense_products import inner_tile
from tensormill.kernels.strips import NEAR_LOOKAHEAD, Runs, Strip
from tensormill.kernels.vectors import add, broadcast, load, packs_for, prefetch, store, times

_FIBRES = 32
"""Gathered before their outer products are summed, in registers."""


def kronecker_product(
    ranks: Sequence[int], strip: Strip, factors: Sequence[np.ndarray], out: np.ndarray | None = None
) -> np.ndarray:
    """Add `value * kron(factors[m][index[m]])` to `out[i]` for each entry of row i; padded, float64.

    Neighbouring entries that differ in the last index alone share one outer product.
    """
    operands = tuple(operand(factor, np.float64) for factor in factors)
    out = allocate(strip.height, math.prod(ranks), np.float64) if out is None else out
    height, width = math.prod(ranks[:-1]), operands[-1].shape[1]
    lefts, rights = allocate(_FIBRES, height, np.float64), allocate(_FIBRES, width, np.float64)
    scratch = lefts, rights, allocate(-(-height // PACK) * PACK, width, np.float64)
    _accumulate(strip.runs, operands, np.array(ranks), scratch, out, packs_for(vector_length(width)))
    return out


@kernel
def _accumulate(
    runs: Runs,
    factors: tuple[np.ndarray, ...],
    ranks: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    out: np.ndarray,
    packs: Any,
) -> None:
    starts, rows, indices, values = runs
    lefts, rights, tile = scratch
    leaf, step = len(factors) - 1, len(packs) * PACK
    last, size = factors[leaf], np.uint64(1)
    for run in range(len(rows)):
        entry, end, count = np.int64(starts[run]), np.int64(starts[run + 1]), 0
        while entry < end:
            stop, is_alike = entry + 1, True
            while stop < end and is_alike:
                for mode in range(leaf):
                    is_alike &= indices[np.uint64(stop), mode] == indices[np.uint64(entry), mode]
                stop += is_alike
            for column in range(0, last.shape[1], step):
                total = broadcast(0, last, packs)
                for at in range(np.uint64(entry), np.uint64(stop)):
                    prefetch(last, indices[at + np.uint64(NEAR_LOOKAHEAD), leaf], column, packs)
                    row = load(last, indices[at, leaf], column, packs)
                    total = add(total, times(broadcast(values[at], last, packs), row))
                store(rights, count, column, total)
            size = _kronecker_row(factors, ranks, indices, np.uint64(entry), lefts, np.uint64(count))
            entry, count = stop, count + 1
            if count == len(lefts) or entry == end:
                for column in range(0, last.shape[1], step):
                    inner_tile(lefts, rights, tile, 0, count, column, 0, packs, None)
                count = 0
        rank, target = np.uint64(ranks[leaf]), rows[run]
        for line in range(size):
            for place in range(rank):
                out[target, line * rank + place] += tile[line, place]
                tile[line, place] = 0


@subroutine
def _kronecker_row(
    factors: tuple[np.ndarray, ...],
    ranks: np.ndarray,
    indices: np.ndarray,
    entry: Any,
    out: np.ndarray,
    at: Any,
) -> Any:
    """Write the Kronecker product of an entry's rows of all factors but the last, and return its length.

    It grows in place, so each part is written before the first is lost.
    """
    out[at, 0], size = 1, np.uint64(1)
    for mode in range(len(factors) - 2, -1, -1):
        factor, row, rank = factors[mode], indices[entry, mode], np.uint64(ranks[mode])
        if size == 1:
            scale = out[at, 0]
            for place in range(rank):
                out[at, place] = scale * factor[row, place]
        else:
            for column in range(ranks[mode] - 1, -1, -1):
                scale, first = factor[row, np.uint64(column)], np.uint64(column) * size
                for place in range(size):
                    out[at, first + place] = scale * out[at, place]
        size *= rank
    return size

"""The sparse product: MTTKRP at any order, which at order 2 is sparse times dense."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tensormill.kernels.buffers import allocate, operand, vector_length
from tensormill.kernels.compiling import SPARSE_TILE, inlined, kernel
from tensormill.kernels.strips import RUNS_AHEAD, Runs, Strip, lookahead
from tensormill.kernels.vectors import add, broadcast, load, packs_for, prefetch, store, times

_BATCH = 64
"""Terms summed in the factors' type before they join the float64 total."""
_PREFETCH_BYTES = 1 << 18
"""A factor smaller than this stays in the cache, where prefetching it only costs instructions."""
_PAIRED_PACKS = 4
"""Rows this narrow are summed two entries at a time, or each addition would wait for the one before."""
_ONE = np.uint64(1)


def mttkrp(strip: Strip, factors: Sequence[np.ndarray], out: np.ndarray | None = None) -> np.ndarray:
    """Add `value * prod(factors[m][index[m]])` to `out[i]` for each entry of row i; padded, float64."""
    operands = tuple(operand(factor, factors[0].dtype) for factor in factors)
    width = operands[0].shape[1]
    out = allocate(strip.height, width, np.float64) if out is None else out
    distant = sum(
        (factor.nbytes > _PREFETCH_BYTES and mode != strip.cached) << mode
        for mode, factor in enumerate(operands)
    )
    fetching = distant, lookahead(operands)
    passes, step = -(-width // SPARSE_TILE), vector_length(width)
    edges = [width // step * done // passes * step for done in range(passes + 1)]
    for column, end in pairwise(edges):
        _accumulate(strip.runs, operands, fetching, out, column, packs_for(end - column))
    return out


@inlined
def _term(
    indices: np.ndarray,
    values: np.ndarray,
    entry: np.uint64,
    factors: tuple[np.ndarray, ...],
    fetching: tuple[int, int],
    column: int,
    packs: Any,
) -> Any:
    modes, (distant, entries_ahead) = np.uint64(len(factors)), fetching
    # A branch between the multiplications would keep a whole row of them in registers, and spill the sums.
    for mode in range(len(factors)):
        if distant >> mode & 1:
            ahead = (entry + np.uint64(entries_ahead)) * modes + np.uint64(mode)
            prefetch(factors[mode], indices[ahead], column, packs)
    term = broadcast(values[entry], factors[0], packs)
    for mode in range(len(factors)):
        term = times(term, load(factors[mode], indices[entry * modes + np.uint64(mode)], column, packs))
    return term


@kernel
def _accumulate(
    runs: Runs, factors: tuple[np.ndarray, ...], fetching: Any, out: np.ndarray, column: int, packs: Any
) -> None:
    """Add to some columns of `out`. `fetching` has a bit for each factor to prefetch, and how far ahead."""
    starts, rows, indices, values = runs
    flat = indices.reshape(-1)
    for run in range(len(rows)):
        prefetch(out, rows[min(run + RUNS_AHEAD, len(rows) - 1)], column, packs)
        entry, end = np.uint64(starts[run]), np.uint64(starts[run + 1])
        while entry < end:
            stop = min(entry + np.uint64(_BATCH), end) if factors[0].itemsize < out.itemsize else end
            total = other = broadcast(0, factors[0], packs)
            if len(packs) <= _PAIRED_PACKS:
                while entry + _ONE < stop:
                    total = add(total, _term(flat, values, entry, factors, fetching, column, packs))
                    other = add(other, _term(flat, values, entry + _ONE, factors, fetching, column, packs))
                    entry += _ONE + _ONE
                total = add(total, other)
            while entry < stop:
                total = add(total, _term(flat, values, entry, factors, fetching, column, packs))
                entry += _ONE
            store(out, rows[run], column, add(load(out, rows[run], column, packs), total))

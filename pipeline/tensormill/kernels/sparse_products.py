"""The sparse product: MTTKRP at any order, which at order 2 is sparse times dense."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tensormill.kernels.buffers import allocate, frozen, operand, vector_length
from tensormill.kernels.compiling import SPARSE_TILE, kernel
from tensormill.kernels.strips import LOOKAHEAD, Strip
from tensormill.kernels.vectors import add, broadcast, lanes_for, load, prefetch, store, times

_BATCH = 256
"""Terms summed in the factors' type before they join the float64 total."""


_PREFETCH_BYTES = 1 << 18
"""A factor smaller than this stays in the cache, where prefetching it only costs instructions."""


def mttkrp(strip: Strip, factors: Sequence[np.ndarray], out: np.ndarray | None = None) -> np.ndarray:
    """`out[i] += sum(value * prod(factors[m][index[m]]))` over the entries of row i; padded, float64."""
    operands = tuple(operand(factor, factors[0].dtype) for factor in factors)
    width = operands[0].shape[1]
    out = allocate(strip.height, width, np.float64) if out is None else out
    arrays = [frozen(array) for array in (strip.starts, strip.rows, strip.indices, strip.values)]
    distant = sum((factor.nbytes > _PREFETCH_BYTES) << mode for mode, factor in enumerate(operands))
    passes, step = -(-width // SPARSE_TILE), vector_length(width)
    edges = [width // step * done // passes * step for done in range(passes + 1)]
    for column, end in pairwise(edges):
        _accumulate(*arrays, operands, distant, out, column, lanes_for(end - column))
    return out


@kernel
def _accumulate(
    starts: np.ndarray,
    rows: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    factors: tuple[np.ndarray, ...],
    distant: int,
    out: np.ndarray,
    column: int,
    lanes: Any,
) -> None:
    """`distant` has a bit set for each factor whose rows are worth prefetching."""
    flat, modes = indices.reshape(-1), len(factors)
    for run in range(len(rows)):
        prefetch(out, rows[min(run + 2, len(rows) - 1)], column, lanes)
        entry, end = np.int64(starts[run]), np.int64(starts[run + 1])
        while entry < end:
            stop = min(entry + _BATCH, end)
            total = broadcast(0, factors[0], lanes)
            while entry < stop:
                term = broadcast(values[np.uint64(entry)], factors[0], lanes)
                for mode in range(modes):
                    if distant >> mode & 1:
                        prefetch(
                            factors[mode], flat[np.uint64((entry + LOOKAHEAD) * modes + mode)], column, lanes
                        )
                    row = flat[np.uint64(entry * modes + mode)]
                    term = times(term, load(factors[mode], row, column, lanes))
                total = add(total, term)
                entry += 1
            store(out, rows[run], column, add(load(out, rows[run], column, lanes), total))

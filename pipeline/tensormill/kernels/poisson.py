"""The two steps of Poisson CP: a pass over the counts, and the multiplicative update of a factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, operand, vector_length
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.strips import RUNS_AHEAD, Runs, Strip, lookahead
from tensormill.kernels.vectors import (
    add,
    broadcast,
    larger,
    load,
    log,
    minus,
    over,
    packs_for,
    prefetch,
    row_sum,
    smaller,
    store,
    times,
)

_BATCH = 256
"""Logarithms are taken this many at a time, in SIMD registers. One at a time they triple a pass."""
_LOG_PACKS = packs_for(16)
_FLOOR = 1e-12
"""No entry falls below this share of its row, so a count is never impossible and no number is subnormal."""
_REVIVED = 0.01
"""An entry that should double gets this share at least, and one that should grow less, less in proportion.
From near the floor it would take so many sweeps that the fit seemed to have converged."""


def add_ratios(
    log_column: int, strip: Strip, factors: Sequence[np.ndarray], out: np.ndarray | None
) -> np.ndarray:
    """Add `p * value / m` to `out[i]` for each entry of row i.

    The last of `factors` has the strip's own rows, p is the product of an entry's rows of the others, and m
    is the model's value. Unless it is 0, `log_column` of a row gets the sum of `value * log(m)`.
    """
    *others, factor = (operand(factor, factors[0].dtype) for factor in factors)
    out = allocate(strip.height, max(factor.shape[1], log_column + 1), np.float64) if out is None else out
    batch, packs = np.empty((2, _BATCH)), packs_for(factor.shape[1])
    operands = strip.runs, tuple(others), lookahead(others), factor
    out[:1, log_column] += _add_ratios(*operands, out, batch, bool(log_column), packs)
    return out


def multiply_rows(
    out: np.ndarray,
    old: np.ndarray,
    older: np.ndarray,
    ratios: np.ndarray,
    totals: np.ndarray,
    inertia: float,
) -> None:
    """Set `out = old * ratios / totals`, with that share of the step from `older` to `old` taken again.

    `totals` are the sums of p over all cells of a row.
    """
    work = allocate(3, len(totals), np.float64)
    np.divide(1, totals, out=work[0, : len(totals)], where=totals > 0)
    work[1, : len(totals)] = _FLOOR
    operands = operand(old), operand(older), operand(ratios, np.float64)
    _multiply_rows(out, *operands, work, inertia, packs_for(vector_length(out.shape[1])))


@kernel
def _add_ratios(
    runs: Runs,
    factors: tuple[np.ndarray, ...],
    entries_ahead: int,
    factor: np.ndarray,
    out: np.ndarray,
    batch: np.ndarray,
    takes_logs: bool,
    packs: Any,
) -> float:
    starts, rows, indices, values = runs
    flat, modes, one = indices.reshape(-1), len(factors), broadcast(1, out, packs)
    logs, run = 0.0, 0
    for first in range(0, len(values), _BATCH):
        end = min(first + _BATCH, len(values))
        while starts[run] < end:
            ahead = rows[min(run + RUNS_AHEAD, len(rows) - 1)]
            prefetch(out, ahead, 0, packs)
            prefetch(factor, ahead, 0, packs)
            row, total = times(one, load(factor, rows[run], 0, packs)), load(out, rows[run], 0, packs)
            for entry in range(max(first, starts[run]), min(end, starts[run + 1])):
                term = one  # In float64, since a product of probabilities can underflow float32.
                for mode in range(modes):
                    prefetch(factors[mode], flat[np.uint64((entry + entries_ahead) * modes + mode)], 0, packs)
                    term = times(term, load(factors[mode], flat[np.uint64(entry * modes + mode)], 0, packs))
                model = batch[0, np.uint64(entry - first)] = row_sum(times(term, row))
                if model > 0:
                    total = add(total, times(term, broadcast(values[np.uint64(entry)] / model, out, packs)))
            store(out, rows[run], 0, total)
            run += 1
        run -= starts[run] > end  # The next batch has the rest of it.
        if takes_logs:
            logs += _weighted_logs(values, first, end, batch)
    return logs


@subroutine
def _weighted_logs(values: np.ndarray, first: int, end: int, batch: np.ndarray) -> float:
    """Return the sum of `values` times the logarithms of the positive numbers in the batch's first row."""
    for at in range(end - first):
        batch[1, at] = values[np.uint64(first + at)] if batch[0, at] > 0 else 0.0
    for at in range(end - first, _BATCH):
        batch[0, at] = batch[1, at] = 0.0
    total = broadcast(0, batch, _LOG_PACKS)
    for at in range(0, _BATCH, len(_LOG_PACKS) * PACK):
        total = add(total, times(load(batch, 1, at, _LOG_PACKS), log(load(batch, 0, at, _LOG_PACKS))))
    return float(row_sum(total))


@kernel
def _multiply_rows(
    out: np.ndarray,
    old: np.ndarray,
    older: np.ndarray,
    ratios: np.ndarray,
    work: np.ndarray,
    inertia: float,
    packs: Any,
) -> None:
    """The rows of `work` are the scales, the floors, and room for a row's counts."""
    zero, one, step = broadcast(0, work, packs), broadcast(1, work, packs), len(packs) * PACK
    for row in range(len(out)):
        counts = lifted = zero
        for p in range(0, out.shape[1], step):
            counts = add(counts, times(load(ratios, row, p, packs), load(old, row, p, packs)))
        count = row_sum(counts)
        for p in range(0, out.shape[1], step):
            ratio, entry = load(ratios, row, p, packs), times(one, load(old, row, p, packs))
            wanted = smaller(minus(times(ratio, load(work, 0, p, packs)), one), one)
            least = larger(load(work, 1, p, packs), times(broadcast(_REVIVED, work, packs), wanted))
            growth = smaller(minus(over(entry, load(older, row, p, packs)), one), one)
            moved = times(times(entry, ratio), add(one, times(broadcast(inertia, work, packs), growth)))
            moved = larger(moved, times(broadcast(count, work, packs), least))
            store(work, 2, p, moved)
            lifted = add(lifted, moved)
        total = row_sum(lifted)
        # The row's total stays that of its counts.
        share = broadcast(count / total if total else 0.0, work, packs)
        for p in range(0, out.shape[1], step):
            store(out, row, p, times(times(load(work, 2, p, packs), share), load(work, 0, p, packs)))

"""The two steps of Poisson CP: a pass over the counts, and the multiplicative update of a factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import allocate, frozen, operand
from tensormill.kernels.compiling import kernel
from tensormill.kernels.strips import LOOKAHEAD, Runs, Strip
from tensormill.kernels.vectors import add, broadcast, load, packs_for, prefetch, row_sum, store, times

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
    is the model's value. Unless it is 0, `log_column` gets the sum of `value * log(m)`.
    """
    *others, factor = (operand(factor, factors[0].dtype) for factor in factors)
    out = allocate(strip.height, max(factor.shape[1], log_column + 1), np.float64) if out is None else out
    _add_ratios(strip.runs, tuple(others), factor, out, log_column, packs_for(factor.shape[1]))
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
    scales = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    _multiply_rows(out, frozen(old), frozen(older), operand(ratios, np.float64), scales, inertia)


@kernel
def _add_ratios(
    runs: Runs,
    factors: tuple[np.ndarray, ...],
    factor: np.ndarray,
    out: np.ndarray,
    log_column: int,
    packs: Any,
) -> None:
    starts, rows, indices, values = runs
    flat, modes, one = indices.reshape(-1), len(factors), broadcast(1, out, packs)
    for run in range(len(rows)):
        ahead = rows[min(run + 2, len(rows) - 1)]
        prefetch(out, ahead, 0, packs)
        prefetch(factor, ahead, 0, packs)
        row, total, logs = times(one, load(factor, rows[run], 0, packs)), load(out, rows[run], 0, packs), 0.0
        for entry in range(np.int64(starts[run]), np.int64(starts[run + 1])):
            term = one  # In float64, since a product of probabilities can underflow float32.
            for mode in range(modes):
                prefetch(factors[mode], flat[np.uint64((entry + LOOKAHEAD) * modes + mode)], 0, packs)
                term = times(term, load(factors[mode], flat[np.uint64(entry * modes + mode)], 0, packs))
            value, model = values[np.uint64(entry)], row_sum(times(term, row))
            if model > 0:
                total = add(total, times(term, broadcast(value / model, out, packs)))
                if log_column:
                    logs += value * np.log(model)
        store(out, rows[run], 0, total)
        out[rows[run], log_column] += logs


@kernel
def _multiply_rows(
    out: np.ndarray,
    old: np.ndarray,
    older: np.ndarray,
    ratios: np.ndarray,
    scales: np.ndarray,
    inertia: float,
) -> None:
    counts = np.empty(len(scales))
    for row in range(len(out)):
        count = lifted = 0.0
        for p in range(len(scales)):
            count += old[row, p] * ratios[row, p]
        for p in range(len(scales)):
            least = count * max(_FLOOR, _REVIVED * min(ratios[row, p] * scales[p] - 1, 1.0))
            growth = old[row, p] / older[row, p] - 1 if old[row, p] < 2 * older[row, p] else 1.0
            counts[p] = max(old[row, p] * ratios[row, p] * (1 + inertia * growth), least)
            lifted += counts[p]
        share = count / lifted if lifted else 0.0  # The row's total stays that of its counts.
        for p in range(out.shape[1]):
            out[row, p] = counts[p] * share * scales[p] if p < len(scales) else 0.0

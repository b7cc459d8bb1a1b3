"""Counts explained by a mixture of topics: each count is shared out in proportion to theta_t beta_wt.

Rows are read `STEP` columns at a time, so one compiled kernel serves any number of topics.
"""

import math
from typing import Any

import numpy as np

from tensormill.kernels.buffers import allocate, frozen, operand, padded_width
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.strips import Runs, Strip
from tensormill.kernels.vectors import add, broadcast, load, packs_for, row_sum, store, times

STEP = 16
STEP_PACKS = packs_for(STEP)


def stepped(rank: int) -> int:
    """Return the width of these kernels' rows."""
    return -(-rank // STEP) * STEP


def widened(matrix: np.ndarray) -> np.ndarray:
    """Pad `matrix` with zeros to the width of these kernels' rows."""
    spare = -matrix.shape[1] % STEP
    return np.pad(matrix, ((0, 0), (0, spare))) if spare else matrix


def stepped_rows(matrix: np.ndarray, dtype: Any) -> np.ndarray:
    return operand(widened(matrix), dtype)


def count_runs(strip: Strip, scale: float) -> Runs:
    """Return the runs of a matrix's strip, with its values as the counts that they were before scaling."""
    counts = strip.values.astype(np.float64) / scale
    return tuple(map(frozen, (strip.starts, strip.rows, strip.indices[:, 0].astype(np.uint32), counts)))


def least_log(dtype: Any) -> float:
    """Return the log of the least weight allowed, so that no product of two underflows."""
    return math.log(np.finfo(dtype).tiny) / 2.5


def settle(
    strip: Strip,
    scale: float,
    topics: np.ndarray,
    alpha: np.ndarray,
    begun: np.ndarray | None,
    rounds: int,
    tolerance: float,
) -> np.ndarray:
    """Return each document's counts by topic, shared out repeatedly until under `tolerance` of them move.

    With gamma = alpha + those counts, theta = gamma has just one fixed point. From a gamma that has `begun`,
    the steps are variational instead: theta = exp(digamma(gamma)).
    """
    topics, rank = stepped_rows(topics, topics.dtype), len(alpha)
    gamma = allocate(strip.height, topics.shape[1], np.float64)
    gamma[:, :rank] = alpha
    if begun is not None:
        gamma[strip.rows, :rank] = begun[strip.rows, :rank]
    floor = 0.0 if begun is None else least_log(topics.dtype)
    scratch = allocate(2, topics.shape[1], topics.dtype)
    given = topics, frozen(alpha), floor, rounds, tolerance
    _settle(count_runs(strip, scale), *given, gamma, scratch, STEP_PACKS)
    gamma[:, :rank] -= alpha
    return np.ascontiguousarray(gamma[:, : padded_width(rank)])


def shared_out(
    strip: Strip, scale: float, factor: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each row's counts by topic, and the sum of count x log(factor . other) over the entries."""
    factor, others = stepped_rows(factor, others.dtype), stepped_rows(others, others.dtype)
    out, scratch = (
        allocate(strip.height, factor.shape[1], np.float64),
        allocate(2, factor.shape[1], factor.dtype),
    )
    return out, _shared_out(count_runs(strip, scale), factor, others, out, scratch, STEP_PACKS)


@subroutine
def _digamma(value: float) -> float:
    """Return digamma, by six steps of its recurrence and then the asymptotic series."""
    steps = 0.0
    for step in range(0, 6, 2):
        steps += (2 * (value + step) + 1) / ((value + step) * (value + step + 1))
    value += 6
    square = 1 / value**2
    series = 1 / 12 - square * (1 / 120 - square * (1 / 252 - square * (1 / 240 - square / 132)))
    return math.log(value) - 0.5 / value - square * series - steps


@kernel
def pull(
    columns: np.ndarray,
    counts: np.ndarray,
    table: np.ndarray,
    scratch: np.ndarray,
    ratios: np.ndarray,
    packs: Any,
) -> None:
    """Set `ratios = counts / (table[columns] @ scratch[0])` and `scratch[1] = ratios @ table[columns]`."""
    for entry in range(len(columns)):
        dot = broadcast(0, table, packs)
        for first in range(0, table.shape[1], STEP):
            dot = add(dot, times(load(table, columns[entry], first, packs), load(scratch, 0, first, packs)))
        total = row_sum(dot)
        ratios[entry] = counts[entry] / total if total else 0  # No topic has a term that the model lacks.
    for first in range(0, table.shape[1], STEP):
        even = odd = broadcast(0, table, packs)
        for entry in range(len(columns)):
            term = times(load(table, columns[entry], first, packs), broadcast(ratios[entry], table, packs))
            even, odd = odd, add(even, term)
        store(scratch, 1, first, add(even, odd))


@kernel
def _settle(
    runs: Runs,
    table: np.ndarray,
    alpha: np.ndarray,
    floor: float,
    rounds: int,
    tolerance: float,
    gammas: np.ndarray,
    scratch: np.ndarray,
    packs: Any,
) -> None:
    starts, rows, columns, counts = runs
    ratios, theta, pulled = np.empty(len(counts), table.dtype), scratch[0], scratch[1]
    for run in range(len(rows)):
        gamma, entries = gammas[rows[run]], slice(starts[run], starts[run + 1])
        for _ in range(rounds):
            total = gamma.sum()
            if floor:
                shift = _digamma(total)
                for topic in range(len(alpha)):
                    theta[topic] = math.exp(max(_digamma(gamma[topic]) - shift, floor))
            else:
                for topic in range(len(alpha)):
                    theta[topic] = gamma[topic] * (1 / total)
            pull(columns[entries], counts[entries], table, scratch, ratios, packs)
            change = 0.0
            for topic in range(len(alpha)):
                value = alpha[topic] + theta[topic] * pulled[topic]
                change, gamma[topic] = change + abs(value - gamma[topic]), value
            if change < tolerance * total:
                break


@kernel
def _shared_out(
    runs: Runs, factor: np.ndarray, table: np.ndarray, out: np.ndarray, scratch: np.ndarray, packs: Any
) -> float:
    starts, rows, columns, counts = runs
    ratios, log_likelihood = np.empty(len(counts), table.dtype), 0.0
    for run in range(len(rows)):
        row, entries = rows[run], slice(starts[run], starts[run + 1])
        for topic in range(factor.shape[1]):
            scratch[0, topic] = factor[row, topic]
        pull(columns[entries], counts[entries], table, scratch, ratios, packs)
        for topic in range(factor.shape[1]):
            out[row, topic] += scratch[0, topic] * scratch[1, topic]
        for entry, count in enumerate(counts[entries]):
            if ratios[entry]:
                log_likelihood += count * math.log(count / ratios[entry])
    return log_likelihood

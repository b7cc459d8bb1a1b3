"""Variational inference of documents' topic proportions under a logistic normal prior.

A document has means m and variances v of its T log-odds. With N tokens and d = m - mu, its bound is

    sum_w x_w log(exp(m) . beta_w) - N log sum exp(m + v/2) - d'Pd/2 - v . diag(P)/2 + sum(log v)/2

A step shares the tokens out among the topics, and then raises the lower bound that this leaves, which touches
the true one and needs no further pass over the words. Its direction is Newton's with the diagonal of P, a
diagonal-plus-rank-one solve, and the whole of P sets its length. So a step costs T^2 and not T^3.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.buffers import allocate, frozen
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.mixtures import STEP, STEP_PACKS, count_runs, pull, stepped_rows
from tensormill.kernels.strips import Runs, Strip
from tensormill.kernels.vectors import add, broadcast, load, store, times

_HALVINGS = 12
_LONGEST_STEP = 8.0
"""In log-odds. It keeps the exponentials of a trial finite."""
# The rows of a document's working matrix: exp(m); its tokens by topic; m; v; exp(m + v/2); Pd;
# the step in m, and P times it; the step in v; and a spare one.
_ODDS, _TOKENS, _MEANS, _VARIANCES, _RATES, _FORCE, _MOVE, _TURN, _WIDEN, _SPARE, _ROWS = range(11)


class Prior(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray


def ascend(
    strip: Strip,
    scale: float,
    topics: np.ndarray,
    prior: Prior,
    begun: np.ndarray | None,
    steps: int,
    tolerance: float,
) -> tuple[np.ndarray, float]:
    """Return padded rows of m and then v, and the total of sum(log v)/2 - N log sum exp(m + v/2).

    A document stops once a step gains under `tolerance`. One whose row is zero, or that has not `begun`,
    starts at the prior, and an empty one stays zero.
    """
    topics, beliefs = stepped_rows(topics, np.float64), allocate(strip.height, 2 * len(prior.mean), float)
    if begun is not None:
        beliefs[:] = begun
    given = topics, frozen(prior.mean), stepped_rows(prior.precision, np.float64), steps, tolerance
    work = allocate(_ROWS, topics.shape[1], np.float64)
    return beliefs, _ascend(count_runs(strip, scale), *given, beliefs, work, STEP_PACKS)


@kernel
def _ascend(
    runs: Runs,
    topics: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    steps: int,
    tolerance: float,
    beliefs: np.ndarray,
    work: np.ndarray,
    packs: Any,
) -> float:
    starts, rows, terms, counts = runs
    rank, total, ratios = len(mean), 0.0, np.empty(len(counts))
    for run in range(len(rows)):
        belief, entries, tokens = beliefs[rows[run]], slice(starts[run], starts[run + 1]), 0.0
        is_new = belief[rank] == 0
        for t in range(rank):
            work[_MEANS, t] = mean[t] if is_new else belief[t]
            work[_VARIANCES, t] = 1 / precision[t, t] if is_new else belief[rank + t]
            work[_RATES, t] = math.exp(work[_MEANS, t] + work[_VARIANCES, t] / 2)
            work[_MOVE, t] = work[_MEANS, t] - mean[t]
        _turn(precision, work, packs)
        for t in range(rank):
            work[_FORCE, t] = work[_TURN, t]
        for _ in range(steps):
            for t in range(rank):
                work[_ODDS, t] = math.exp(work[_MEANS, t])
            pull(terms[entries], counts[entries], topics, work, ratios, packs)
            tokens = 0.0
            for t in range(rank):
                work[_TOKENS, t] *= work[_ODDS, t]
                tokens += work[_TOKENS, t]
            if not tokens:  # The model knows none of its terms.
                break
            _aim(precision, tokens, work)
            _turn(precision, work, packs)
            if _advance(precision, tokens, work) < tolerance:
                break
        rate = 0.0
        for t in range(rank):
            belief[t], belief[rank + t] = work[_MEANS, t], work[_VARIANCES, t]
            rate += work[_RATES, t]
            total += math.log(work[_VARIANCES, t]) / 2
        total -= tokens * math.log(rate)
    return total


@subroutine
def _turn(precision: np.ndarray, work: np.ndarray, packs: Any) -> None:
    for first in range(0, work.shape[1], STEP):
        even = odd = broadcast(0, work, packs)
        for t in range(len(precision)):
            term = times(load(precision, t, first, packs), broadcast(work[_MOVE, t], work, packs))
            even, odd = odd, add(even, term)
        store(work, _TURN, first, add(even, odd))


@subroutine
def _rate(work: np.ndarray, rank: int) -> float:
    total = 0.0
    for t in range(rank):
        total += work[_RATES, t]
    return total


@subroutine
def _aim(precision: np.ndarray, tokens: float, work: np.ndarray) -> None:
    """Find Newton's steps. That in m inverts diag(curvature) - N pp' by Sherman and Morrison's formula."""
    rank, along, slack = len(precision), 0.0, 0.0
    scale = 1 / _rate(work, rank)
    for t in range(rank):
        share = work[_RATES, t] * scale
        expected = tokens * share
        # A topic far below its tokens would overshoot, since an exponential steepens on the way.
        extra = precision[t, t] + max(0.0, work[_TOKENS, t] - expected) / 2
        inverse = 1 / (expected + extra)
        work[_MOVE, t] = (work[_TOKENS, t] - expected - work[_FORCE, t]) * inverse
        work[_SPARE, t] = expected * inverse
        along += share * work[_MOVE, t]
        slack += share * extra * inverse
        best = 1 / (precision[t, t] + expected)
        work[_WIDEN, t] = (best - work[_VARIANCES, t]) / (1 + expected * best * best / 2)
    for t in range(rank):
        work[_MOVE, t] += work[_SPARE, t] * (along / slack)


@subroutine
def _advance(precision: np.ndarray, tokens: float, work: np.ndarray) -> float:
    """Take the steps, halved until they raise the bound, and return the gain."""
    rank, rate = len(precision), _rate(work, len(precision))
    slope = bend = drift = square = longest = cost = 0.0
    for t in range(rank):
        move = work[_MOVE, t]
        slope += (work[_TOKENS, t] - work[_FORCE, t]) * move
        bend += work[_TURN, t] * move
        drift += work[_RATES, t] * move
        square += work[_RATES, t] * move * move
        longest = max(longest, abs(move))
        cost += precision[t, t] * work[_WIDEN, t] / 2
    drift, length, part = drift / rate, 0.0, 1.0
    if longest:
        length = (slope - tokens * drift) / (bend + tokens * max(0.0, square / rate - drift * drift))
        length = max(0.0, min(length, 1.0, _LONGEST_STEP / longest))
    for _ in range(_HALVINGS):
        gain, tried = length * (slope - length * bend / 2) - part * cost, 0.0
        for t in range(rank):
            widen = part * work[_WIDEN, t]
            work[_SPARE, t] = work[_RATES, t] * math.exp(length * work[_MOVE, t] + widen / 2)
            tried += work[_SPARE, t]
            gain += math.log(1 + widen / work[_VARIANCES, t]) / 2
        gain -= tokens * math.log(tried / rate)
        if gain >= 0:
            for t in range(rank):
                work[_MEANS, t] += length * work[_MOVE, t]
                work[_FORCE, t] += length * work[_TURN, t]
                work[_VARIANCES, t] += part * work[_WIDEN, t]
                work[_RATES, t] = work[_SPARE, t]
            return gain
        length, part = length / 2, part / 2
    return 0.0

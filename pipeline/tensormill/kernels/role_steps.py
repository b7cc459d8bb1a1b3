"""DEDICOM's steps for one slice and for one row, each taken for all of them in one call."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.kernels.buffers import PACK, allocate, frozen
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.vectors import add, broadcast, load, packs_for, store, times

_TIE = 1e-9
"""Of two minima that are equal but for rounding the greater is taken, so that the plan has no say."""
_NEGLIGIBLE = 1e-14


def improve_activity(
    activity: np.ndarray,
    flow: np.ndarray,
    gram: np.ndarray,
    compressed: np.ndarray,
    *,
    signed: bool,
    ridge: np.ndarray | None = None,
) -> np.ndarray:
    """Lower `<G M G, M> - 2 <Y_k, M>`, where `M = diag(d_k) R diag(d_k)`, for every row d_k of `activity`.

    That is a quartic in any one entry of d_k, so each goes in turn to its global minimum. A `ridge` adds
    each column's squared length, times its entry of that.
    """
    result = np.array(activity, np.float64, order="C")
    ridge = np.zeros(len(flow)) if ridge is None else ridge
    _improve_activity(result, *map(frozen, (flow, flow.T, gram, compressed, ridge)), signed)
    return result


def combine(out: np.ndarray, panels: Sequence[np.ndarray], scales: Sequence[np.ndarray | float]) -> None:
    """Set `out = sum(panel * scale)` in one pass. The first scale is per column; all else is padded."""
    table = allocate(len(scales), out.shape[1], np.float64)
    table[:, : np.size(scales[0])] = np.broadcast_arrays(*scales)
    _combine(out, tuple(map(frozen, panels)), table, packs_for(PACK))


@kernel
def _combine(out: np.ndarray, panels: tuple[np.ndarray, ...], scales: np.ndarray, packs: Any) -> None:
    for row in range(len(out)):
        for column in range(0, out.shape[1], PACK):
            total = broadcast(0, scales, packs)
            for at in range(len(panels)):
                term = times(load(scales, at, column, packs), load(panels[at], row, column, packs))
                total = add(total, term)
            store(out, row, column, total)


@subroutine
def _polished(t: float, c1: float, c2: float, c3: float, c4: float) -> float:
    """Return `t` after a Newton step, which restores the digits that the closed form cancels."""
    curvature = 2 * c2 + t * (6 * c3 + 12 * c4 * t)
    return t - (c1 + t * (2 * c2 + t * (3 * c3 + 4 * c4 * t))) / curvature if curvature > 0 else t


@subroutine
def _quartic_minimum(now: float, c1: float, c2: float, c3: float, c4: float, least: float) -> float:
    """Return the t >= `least` at which `c1 t + c2 t^2 + c3 t^3 + c4 t^4` is lowest; at worst `now`."""
    high = low = -c1 / (2 * c2) if c2 > 0 else now
    if c4 > 0 and c4 * c1 * c1 >= _NEGLIGIBLE * c2 * c2 * c2:
        # The outer roots of the derivative, which is u^3 + 3 p u + 2 q in u = t + shift.
        shift = c3 / (4 * c4)
        p, q = c2 / (6 * c4) - shift * shift, shift * (shift * shift - c2 / (4 * c4)) + c1 / (8 * c4)
        if q * q + p * p * p >= 0:
            root = -math.copysign((abs(q) + math.sqrt(q * q + p * p * p)) ** (1 / 3), q)
            high = low = (root - p / root if root else 0.0) - shift
        else:
            radius = math.sqrt(-p)
            cosine = math.cos(math.acos(max(-1.0, min(1.0, q / (p * radius)))) / 3)
            high = 2 * radius * cosine - shift
            low = -radius * (cosine + math.sqrt(3 * (1 - cosine * cosine))) - shift
    best, lowest = now, np.inf
    for guess in (_polished(high, c1, c2, c3, c4), _polished(low, c1, c2, c3, c4), now):
        t = max(guess, least)
        value = t * (c1 + t * (c2 + t * (c3 + t * c4)))
        if value + _TIE * abs(value) < lowest:
            best, lowest = t, value
    return best


@kernel
def _improve_activity(
    activity: np.ndarray,
    flow: np.ndarray,
    backflow: np.ndarray,
    gram: np.ndarray,
    compressed: np.ndarray,
    ridge: np.ndarray,
    signed: bool,
) -> None:
    """Minimise over each entry p of each row in turn.

    With it at t, M is M0 + t (e_p u' + v e_p') + t^2 R_pp e_p e_p'. Below, g is column p of G.
    """
    rank = len(flow)
    u, v, dg = np.empty(rank), np.empty(rank), np.empty(rank)
    for k in range(len(activity)):
        d, y = activity[k], compressed[k]
        for p in range(rank):
            now, d[p] = d[p], 0.0
            gu = gv = data = 0.0
            for q in range(rank):
                u[q], v[q], dg[q] = flow[p, q] * d[q], backflow[p, q] * d[q], gram[p, q] * d[q]
                gu, gv = gu + gram[p, q] * u[q], gv + gram[p, q] * v[q]
                data += y[p, q] * u[q] + y[q, p] * v[q]
            overlap = squares = diagonal = 0.0
            for q in range(rank):
                gram_u = gram_v = sent = received = 0.0
                for s in range(rank):
                    gram_u, gram_v = gram_u + gram[q, s] * u[s], gram_v + gram[q, s] * v[s]
                    sent, received = sent + flow[q, s] * dg[s], received + backflow[q, s] * dg[s]
                overlap += d[q] * (received * gram_u + sent * gram_v)
                squares += u[q] * gram_u + v[q] * gram_v
                diagonal += dg[q] * sent
            within, size = flow[p, p], gram[p, p]
            d[p] = _quartic_minimum(
                now,
                2 * (overlap - data),
                2 * within * (diagonal - y[p, p]) + size * squares + 2 * gu * gv + ridge[p],
                2 * within * size * (gu + gv),
                (within * size) ** 2,
                -np.inf if signed else 0.0,
            )

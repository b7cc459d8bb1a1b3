"""Turning DEDICOM's roles within their span, by Levenberg-Marquardt.

Where roles overlap, alternating steps find the span of A at once and then crawl, because A can turn only if
R and D turn with it. Within the span, with A T for A, the error needs just G = A'A and the Y_k = A'X_kA.
So T, R and D can move together without a pass over the data, at about 4 K rank^5 a step.
"""

from typing import NamedTuple

import numpy as np

from tensormill.models.dedicom.penalty import ridges
from tensormill.models.dedicom.slices import Span, mixers, summed_products
from tensormill.models.shared.algebra import reciprocal

FIRST_DAMPING = 1e-3
_LEAST_DAMPING, _MOST_DAMPING = 1e-8, 1.0
_MOST_STEPS = 30
_MOST_ELEMENTS = 1 << 22


class Turn(NamedTuple):
    matrix: np.ndarray
    flow: np.ndarray
    activity: np.ndarray
    gain: float
    damping: float


def affordable_steps(work: float, slices: int, rank: int) -> int:
    """Return the steps that `work` multiplications, and memory, allow. One slice has nothing to turn."""
    if slices == 1 or (slices + 4 * rank) * rank**3 > _MOST_ELEMENTS:
        return 0
    return min(_MOST_STEPS, int(work // ((4 * slices + 3 * rank) * rank**5 + 200 * slices * rank**2)))


def _damped(matrix: np.ndarray, damping: float) -> np.ndarray:
    """Add Marquardt's damping to the diagonal, and 1 for an unknown with no effect, which then stays."""
    sizes = np.einsum("...ii->...i", matrix)
    return np.asarray(matrix + (damping * sizes + (sizes <= 0))[..., None] * np.eye(sizes.shape[-1]))


def _step(span: Span, penalty_weight: float, damping: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the changes to T, R and D. Each d_k touches only one slice, so all are eliminated first."""
    flow, d, g, compressed = span
    (slices, rank), size = d.shape, flow.size
    m, p, q, h = mixers(flow, d), flow * d[:, None, :], d[:, :, None] * flow, mixers(g, d)
    gm, mg, gq, pg, outer = g @ m, m @ g, g @ q, p @ g, d[:, :, None] * d[:, None, :]
    residual = compressed - gm @ g

    def over_slices(left: np.ndarray, right: np.ndarray, order: str) -> np.ndarray:
        return np.einsum(order, np.tensordot(left, right, (0, 0))).reshape(size, size)

    crossed = over_slices(gm, mg, "aebc->abce")
    t_t = np.kron(g, (mg @ m.mT + m.mT @ gm).sum(axis=0)) + crossed + crossed.T
    t_r = np.einsum("ap,pbq->abpq", g, np.tensordot(d, mg * d[:, None, :], (0, 0)))
    t_r += np.einsum("aq,qpb->abpq", g, np.tensordot(d, gm * d[:, :, None], (0, 0)))
    t_r = t_r.reshape(size, size)
    shared = np.block([[t_t, t_r], [t_r.T, over_slices(h, h, "acbe->abce")]])
    d_t = _outers(g, pg @ m.mT + q.mT @ gm) + _outers(gq.mT, mg.mT) + _outers(pg, gm)
    d_r = (_outers(g, pg) + _outers(gq.mT, g)) * outer.reshape(slices, 1, size)
    d_shared = np.concatenate([d_t, d_r], axis=2)
    d_d = g * (pg @ p.mT + q.mT @ gq) + gq * pg + (gq * pg).mT
    t_slope = summed_products(residual.mT, m.mT) + summed_products(residual, m)
    slope = np.append(t_slope, (outer * residual).sum(0))
    d_slope = ((residual * p).sum(axis=2) + (residual * q).sum(axis=1))[..., None]

    ridge = ridges(flow, d, g, penalty_weight)
    shared += np.diag(np.append(np.zeros(size), ridge.flow))
    d_d += np.diag(ridge.activity)
    slope -= np.append(g * ridge.roles, ridge.flow * flow)
    d_slope -= (ridge.activity * d)[..., None]

    inverse = np.linalg.inv(_damped(d_d, damping))
    coupling = inverse @ d_shared
    reduced = _damped(shared, damping) - summed_products(d_shared, coupling)
    change = np.linalg.solve(reduced, slope - summed_products(coupling, d_slope)[:, 0])
    turn, flow_change = change.reshape(2, rank, rank)
    return turn, flow_change, (inverse @ d_slope)[..., 0] - coupling @ change


def _outers(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return, for each slice and row, the flattened outer product of that row of both."""
    products = left[..., :, None] * right[..., None, :]
    return products.reshape(*products.shape[:2], -1)


def _moved(span: Span, penalty_weight: float, damping: float) -> tuple[Span, np.ndarray]:
    """Return the span after one step, with unit columns in A T and in D; and that T."""
    turn, flow, activity = _step(span, penalty_weight, damping)
    turn, flow, activity = turn + np.eye(len(turn)), flow + span.flow, activity + span.activity
    role_norms = np.sqrt(np.abs(((span.gram @ turn) * turn).sum(axis=0)))
    time_norms = np.linalg.norm(activity, axis=0)
    turn, activity = turn * reciprocal(role_norms), activity * reciprocal(time_norms)
    flow = flow * np.outer(role_norms * time_norms, role_norms * time_norms)
    return Span(flow, activity, turn.T @ span.gram @ turn, turn.T @ span.compressed @ turn), turn


def best_turn(span: Span, penalty_weight: float, damping: float, steps: int, least_gain: float) -> Turn:
    """Take steps for as long as one takes `least_gain` off the squared error and the penalty."""
    matrix = np.eye(len(span.flow))
    first = merit = span.merit(penalty_weight)
    for _ in range(steps):
        moved, turn = _moved(span, penalty_weight, damping)
        if (gain := moved.merit(penalty_weight) - merit) > least_gain:
            span, matrix, merit = moved, matrix @ turn, merit + gain
            damping = max(damping / 5, _LEAST_DAMPING)
        elif gain > -least_gain or damping == _MOST_DAMPING:
            break
        else:
            damping = min(damping * 4, _MOST_DAMPING)
    return Turn(matrix, span.flow, span.activity, merit - first, damping)

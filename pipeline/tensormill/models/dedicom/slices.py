"""DEDICOM's small algebra: the flow R and the activity D, given G = A'A and every Y_k = A'X_kA."""

from typing import NamedTuple

import numpy as np

from tensormill.kernels.role_steps import improve_activity
from tensormill.models.dedicom.penalty import ridges
from tensormill.models.shared.algebra import gram_inverse, reciprocal

_SOLVED = 1e-26
"""A squared residual this far below the right-hand side's is rounding."""


class Span(NamedTuple):
    """R, D, G and the Y_k: a model and its data, as seen through A."""

    flow: np.ndarray
    activity: np.ndarray
    gram: np.ndarray
    compressed: np.ndarray

    def merit(self, penalty_weight: float) -> float:
        """Return what the model takes off the squared error, less its penalty."""
        forward = mixers(self.flow, self.activity)
        explained = float(np.vdot(2 * self.compressed - self.gram @ forward @ self.gram, forward))
        return explained - ridges(self.flow, self.activity, self.gram, penalty_weight).value


class Rules(NamedTuple):
    nonnegative: bool
    signed_activity: bool
    flow_steps: int = 2


def mixers(flow: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Return the stack of M_k = D_k R D_k."""
    return np.asarray(activity[:, :, None] * activity[:, None, :] * flow)


def summed_products(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return the sum of `left[k].T @ right[k]`."""
    return np.asarray(left.reshape(-1, left.shape[-1]).T @ right.reshape(-1, right.shape[-1]))


def improve_flow(span: Span, ridge: np.ndarray, rules: Rules) -> np.ndarray:
    """Take steps of conjugate gradients on sum(H_k R H_k) + ridge * R = sum(D_k Y_k D_k); H_k = D_k G D_k.

    The preconditioner is exact if the roles are orthogonal, and also if their activity never changes.
    """
    flow, activity, gram, compressed = span
    overlaps, wanted = mixers(gram, activity), mixers(compressed, activity).sum(axis=0)
    sizes, total = activity**2 * gram.diagonal(), overlaps.sum(axis=0)
    scales, norms = reciprocal(np.sqrt(sizes.T @ sizes + ridge)), np.sqrt(total.diagonal())
    inverse = gram_inverse(total) * np.outer(norms, norms)

    def system(matrix: np.ndarray) -> np.ndarray:
        return np.asarray(summed_products(overlaps, matrix @ overlaps) + ridge * matrix)

    def along(step: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
        image = system(step)
        curvature = np.vdot(step, image)
        length = min(max(np.vdot(step, residual) / curvature, 0), longest) if curvature > 0 else 0
        return flow + length * step, residual - length * image

    residual = wanted - system(flow)
    if rules.nonnegative:
        flow, residual = along(np.maximum(flow + residual * scales**2, 0) - flow, 1)
        scales = scales * (flow > 0)
    before, direction, previous = (flow, residual), np.zeros(flow.shape), np.inf
    for _ in range(rules.flow_steps):
        if np.vdot(scaled := scales * residual, scaled) <= _SOLVED * np.sum((scales * wanted) ** 2):
            break
        guided = scales * (inverse @ scaled @ inverse)
        if (size := np.vdot(guided, residual)) <= 0:
            break
        direction, previous = guided + size / previous * direction, size
        flow, residual = along(direction, np.inf)
    if rules.nonnegative:
        clipped, (flow, residual) = np.maximum(flow, 0), before
        flow = np.maximum(along(clipped - flow, 1)[0], 0)
    return flow


def update_slices(
    span: Span, diagonal: np.ndarray | float, strength: float, error_weight: float, rules: Rules
) -> tuple[np.ndarray | float, ...]:
    """Update R, then every D_k. D keeps unit columns, and R their scale.

    Return R, D, the M_k, the M_k', S with its ridge, S^+, 2 <X, model> - |model|^2, and |X|^2 P.
    """
    flow, activity, gram, compressed = span
    is_stack, weight = len(activity) > 1, strength * error_weight
    if is_stack:
        activity = activity * compressed.any(axis=(1, 2)).reshape(-1, 1)  # Zeros fit an empty slice.
    filled = compressed + diagonal * activity.any(axis=1).reshape(-1, 1, 1)
    flow = improve_flow(Span(flow, activity, gram, filled), ridges(flow, activity, gram, weight).flow, rules)
    if is_stack:
        ridge = ridges(flow, activity, gram, weight).activity
        activity = improve_activity(activity, flow, gram, filled, signed=rules.signed_activity, ridge=ridge)
        norms = np.linalg.norm(activity, axis=0)
        flow, activity = flow * np.outer(norms, norms), activity * reciprocal(norms)
    del filled

    forward, backward = mixers(flow, activity), mixers(flow.T, activity)
    system = summed_products(backward, gram @ backward) + summed_products(forward, gram @ forward)
    explained = float(2 * np.vdot(compressed, forward) - np.vdot(system, gram) / 2)
    penalty = ridges(flow, activity, gram, strength)
    system += np.diag(error_weight * penalty.roles)
    return flow, activity, forward, backward, system, gram_inverse(system), explained, penalty.value

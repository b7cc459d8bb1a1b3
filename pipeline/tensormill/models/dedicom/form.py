"""The canonical form of a DEDICOM model."""

from typing import NamedTuple

import numpy as np

from tensormill.engine.executor import Executor
from tensormill.engine.loop import gather
from tensormill.engine.panels import Panels
from tensormill.models.algebra import reciprocal
from tensormill.models.dedicom.slices import mixers
from tensormill.models.kruskal import heaviest_first, leading_signs
from tensormill.models.rotation import varimax

_SETTLED = 1e-12
_ALONE = 0.9
_CANCELLING = 2


class RoleForm(NamedTuple):
    weights: np.ndarray
    roles: Panels
    flow: np.ndarray
    activity: np.ndarray
    congruence: np.ndarray
    """Of the traffic that each pair of roles sends."""


def _fourth_powers(panel: np.ndarray) -> np.ndarray:
    return np.asarray(np.square(np.square(panel)).sum(axis=0, dtype=np.float64))


def lone_roles(form: RoleForm, ids: np.ndarray, executor: Executor) -> list[str]:
    """A warning of roles whose weight lies mostly on a skipped diagonal, where there is nothing to fit."""
    shares = gather(form.roles.total(_fourth_powers), executor)
    lone = ids[(shares > _ALONE) & (np.abs(form.flow.diagonal()) > form.weights / 2)]
    return [
        f"role {number} is nearly one label alone, so its flow to itself lies on the skipped diagonal and "
        "is only a guess; for broader roles, ingest with --weight log"
        for number in lone
    ]


def cancelling_flows(form: RoleForm, norm: float) -> list[str]:
    """A warning if the flows, taken one at a time, are far larger than the data."""
    squares = form.activity**2
    ratio = np.sqrt(np.vdot((form.flow / norm) ** 2, squares.T @ squares))
    return [
        f"degenerate roles: their flows are {ratio:.1f} times the size of the data and largely cancel, "
        "so do not interpret them; lower the rank or fit with --nonnegative"
    ] * bool(ratio > _CANCELLING)


def mostly_positive(activity: np.ndarray) -> np.ndarray:
    """A slice is the same with d_k as with -d_k."""
    return np.asarray(np.where(activity.sum(axis=1, keepdims=True) < 0, -activity, activity) + 0.0)


def _agreeing_signs(activity: np.ndarray) -> np.ndarray:
    """Signs for the columns of D, such that none goes against the sum of the others."""
    overlaps, signs = activity.T @ activity, np.ones(activity.shape[1])
    np.fill_diagonal(overlaps, 0)
    while (agreement := signs * (overlaps @ signs)).min() < -_SETTLED:
        signs[agreement.argmin()] *= -1
    return signs


def canonical(
    roles: Panels, flow: np.ndarray, activity: np.ndarray, executor: Executor, nonnegative: bool
) -> RoleForm:
    """Unit columns whose largest entries are positive, in order of weight. R takes the scale and the signs.

    One slice determines only the span of A, so unless that must stay non-negative it is rotated.
    """
    gram = gather(roles.gram(), executor)
    if len(activity) == 1 and not nonnegative:
        turn = varimax(roles, gram, executor)
        back = turn.T @ gram * activity
        roles, flow, gram = roles @ turn, back @ flow @ back.T, turn.T @ gram @ turn
        activity = np.ones(activity.shape)
    role_scales = np.sqrt(gram.diagonal().clip(0)) * leading_signs(roles, executor)
    time_scales = np.linalg.norm(activity, axis=0) * _agreeing_signs(activity)
    flow = flow * np.outer(role_scales * time_scales, role_scales * time_scales) + 0.0
    largest = np.abs(flow).max() or 1.0
    squares = (flow / largest) ** 2
    weights = largest * np.sqrt((squares + squares.T).sum(axis=0) / 2)
    order = heaviest_first(weights)
    to_units = np.diag(reciprocal(role_scales) * (weights > 0))[:, order]
    activity = mostly_positive(activity * reciprocal(time_scales) * (weights > 0))[:, order]
    flow, gram = flow[np.ix_(order, order)], to_units.T @ gram @ to_units
    sent = mixers(flow / largest, activity)
    overlaps = gram * np.einsum("kps,kqs->pq", sent @ gram, sent)
    scales = reciprocal(np.sqrt(np.maximum(overlaps.diagonal(), 0)))
    congruence = overlaps * np.outer(scales, scales)
    return RoleForm(np.minimum.accumulate(weights[order]), roles @ to_units, flow, activity, congruence)

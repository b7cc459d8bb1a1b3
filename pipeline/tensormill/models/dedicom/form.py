"""The canonical form of a DEDICOM model."""

from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import gather
from tensormill.kernels.role_traffic import member_sums, summed_mixer, traffic_from, traffic_weights
from tensormill.models.dedicom.slices import mixers
from tensormill.models.shared.algebra import reciprocal, scaled_gram
from tensormill.models.shared.kruskal import heaviest_first, leading_signs
from tensormill.models.shared.rotation import varimax

_SETTLED = 1e-12
_ALONE = 0.9
_CANCELLING = 2


class RoleForm(NamedTuple):
    weights: np.ndarray
    sizes: np.ndarray
    """The norm of each role's row and column of R. One that is no label's strongest has no weight."""
    roles: Panels
    flow: np.ndarray
    activity: np.ndarray
    traffic: np.ndarray
    congruence: np.ndarray
    """The cosine between what each pair of roles sends."""


def _fourth_powers(panel: np.ndarray) -> np.ndarray:
    return np.asarray(np.square(np.square(panel)).sum(axis=0, dtype=np.float64))


def lone_roles(form: RoleForm, ids: np.ndarray, executor: Executor) -> list[str]:
    """Warn of roles whose weight lies mostly on a skipped diagonal, where there is nothing to fit."""
    shares = gather(form.roles.total(_fourth_powers), executor)
    lone = ids[(shares > _ALONE) & (np.abs(form.flow.diagonal()) > form.sizes / 2)]
    return [
        f"role {number} is nearly one label alone, so its flow to itself lies on the skipped diagonal and "
        "is only a guess; for broader roles, ingest with --weight log"
        for number in lone
    ]


def cancelling_flows(form: RoleForm, norm: float) -> list[str]:
    """Warn if the flows, taken one at a time, are far larger than the data."""
    squares = form.activity**2
    ratio = np.sqrt(np.vdot((form.flow / norm) ** 2, squares.T @ squares))
    if ratio <= _CANCELLING:
        return []
    return [
        f"degenerate roles: their flows are {ratio:.1f} times the size of the data and largely cancel, "
        "so do not interpret them; lower the rank or fit with --nonnegative"
    ]


def mostly_positive(activity: np.ndarray) -> np.ndarray:
    """Flip each d_k whose sum is negative, which leaves its slice the same."""
    return np.asarray(np.where(activity.sum(axis=1, keepdims=True) < 0, -activity, activity) + 0.0)


def _agreeing_signs(activity: np.ndarray) -> np.ndarray:
    """Return signs for the columns of D, such that none goes against the sum of the others."""
    overlaps, signs = activity.T @ activity, np.ones(activity.shape[1])
    np.fill_diagonal(overlaps, 0)
    while (agreement := signs * (overlaps @ signs)).min() < -_SETTLED:
        signs[agreement.argmin()] *= -1
    return signs


def canonical(
    roles: Panels,
    flow: np.ndarray,
    activity: np.ndarray,
    executor: Executor,
    nonnegative: bool,
    skips_diagonal: bool,
) -> RoleForm:
    """Return the model with unit columns whose largest entries are positive, in order of traffic.

    R takes the scale and the signs. One slice determines only the span of A, so A is then rotated, unless it
    must stay non-negative.
    """

    def traffic_of(roles: Panels, flow: np.ndarray, activity: np.ndarray) -> np.ndarray:
        mixer = summed_mixer(flow, activity)
        return traffic_from(gather(roles.total(member_sums, mixer), executor), mixer, skips_diagonal)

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
    sizes = largest * np.sqrt((squares + squares.T).sum(axis=0) / 2)
    to_units = np.diag(np.where(sizes > 0, reciprocal(role_scales), 0))
    activity = mostly_positive(activity * np.where(sizes > 0, reciprocal(time_scales), 0))
    weights = traffic_weights(traffic_of(roles @ to_units, flow, activity))
    by_size = heaviest_first(sizes)
    order = by_size[heaviest_first(weights[by_size])]
    to_units, activity, flow = to_units[:, order], activity[:, order], flow[np.ix_(order, order)]
    roles, gram = roles @ to_units, to_units.T @ gram @ to_units
    # A label with equal loadings goes to the first of those roles, which may now be another.
    traffic = traffic_of(roles, flow, activity)
    weights = np.minimum.accumulate(traffic_weights(traffic))
    sent = mixers(flow / largest, activity)
    overlaps = gram * np.einsum("kps,kqs->pq", sent @ gram, sent)
    congruence = scaled_gram(overlaps, reciprocal(np.sqrt(np.maximum(overlaps.diagonal(), 0))))
    return RoleForm(weights, sizes[order], roles, flow, activity, traffic, congruence)

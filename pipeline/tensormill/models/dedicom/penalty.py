"""A ridge that keeps R[p, q] small where the data does not determine it.

R[p, q] reaches the data only as d_kp R[p, q] d_kq. If roles p and q are active at different times, it can
grow without end for next to no gain. With unit columns in A and D, and K slices that hold data, let

    P = STRENGTH / K  sum_{p != q} R[p, q]^2 / |X|^2

Between roles that are evenly active, the data's own hold on R[p, q] is 1 / K, so there P counts for little.
The diagonal needs no ridge, as a role always meets itself, and nor does a single slice.

The fit minimises E (1 + P), where E is its relative squared error, so an exact model is not biased. As the
logarithm is concave, a step from (E0, P0) that lowers E + P E0 / (1 + P0) lowers that product too.
"""

from typing import NamedTuple

import numpy as np

STRENGTH = 0.03


class Ridges(NamedTuple):
    """A penalty, and its derivatives by the squares of each entry of R, column of D and column of A."""

    value: float
    flow: np.ndarray
    activity: np.ndarray
    roles: np.ndarray


def strength_for(filled_slices: int) -> float:
    return STRENGTH / filled_slices if filled_slices > 1 else 0.0


def ridges(flow: np.ndarray, activity: np.ndarray, gram: np.ndarray, weight: float) -> Ridges:
    """Penalise by `weight` the squares off R's diagonal, as they would be with unit columns in A and D."""
    role_squares, time_squares = gram.diagonal(), np.einsum("kp,kp->p", activity, activity)
    sizes = role_squares * time_squares
    between = np.full(flow.shape, weight)
    np.fill_diagonal(between, 0)
    # Weighted first: an entry that has no penalty may be too large to square.
    squares = (np.sqrt(between) * flow) ** 2
    slopes = (squares + squares.T) @ sizes
    on_flow = between * sizes * sizes[:, None]
    return Ridges(float(slopes @ sizes) / 2, on_flow, slopes * role_squares, slopes * time_squares)

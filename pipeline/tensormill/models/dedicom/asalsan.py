"""ASALSAN (Bader, Harshman and Kolda 2007): the sweep that fits X_k = A D_k R D_k A'.

A is n x rank, R is rank x rank, and D is K x rank. With M_k = D_k R D_k, G = A'A and Y_k = A'X_kA, a sweep is

    A   = N S^+,    N = sum_k X_k A M_k' + X_k' A M_k,    S = sum_k M_k G M_k' + M_k' G M_k
    R   from  sum_k (D_k G D_k) R (D_k G D_k) = sum_k D_k Y_k D_k,  by conjugate gradients
    D_k from  G, R and Y_k,  a slice at a time

each with the ridges of `penalty`. N S^+ holds one of A's two copies fixed and may overshoot, so it is only a
target, and `search` chooses how far A moves towards it.

An unobserved diagonal is filled with the model's, a_i' M_k a_i, as a correction to N and the Y_k. Left free,
it lets a role shrink to one label and grow without end. So a label's diagonal is filled only up to the size
of its observed traffic, and the excess counts as error.

A sweep reads the nonzeros three times. It holds up to seven n x rank matrices, and a few K x rank x rank.
"""

from dataclasses import dataclass, replace

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.slice_blocks import SliceBlocks
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import Saved
from tensormill.kernels import role_steps
from tensormill.models.dedicom.slices import Rules, Span, mixers, update_slices
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.least_squares import Equations, Small

_ROW_PASSES = 3


class Dedicom(Saved):
    """A, R and D, and what the objective adds to their error."""

    roles: Panels
    flow: Node
    activity: Node
    diagonal_squares: Node
    """The squared norms of the filled diagonal and of its excess."""
    penalty: Node
    """|X|^2 P"""


class Estimate(Saved):
    model: Dedicom
    previous_roles: Panels
    gram: Node
    compressed: Node
    """The Y_k."""
    target: Panels
    """N S^+"""
    target_squares: Node
    metrics: Node


@dataclass
class Asalsan:
    x: SliceBlocks
    diagonal_limits: Panels | None
    """Each label's observed traffic, if the diagonal is unobserved."""
    penalty_strength: float

    def step(self, old: Estimate, stride: float, momentum: float, rules: Rules) -> Estimate:
        """Update A, then R, then D."""
        a = _update_roles(old, stride, momentum, rules)
        new = self.given_roles(a, old.model.flow, old.model.activity, self.error_weight(old), rules)
        return replace(new, previous_roles=old.model.roles)

    def given_roles(self, a: Panels, r: Small, d: Small, weight: Node | float, rules: Rules) -> Estimate:
        """Update R, then D, and find their error and the next target. `weight` is an `error_weight`."""
        g, y, y_diagonal = a.gram(), self.x.compressed(a), self._compressed_diagonal(a, r, d)
        span = small(Span, r, d, g, y)
        updated = small(update_slices, span, y_diagonal, self.penalty_strength, weight, rules)
        # The new R and D, the M_k and M_k', and S and S^+. With those, N is one pass over the data.
        r, d, m, m_transposed, s, s_inverse, explained, penalty = (updated[at] for at in range(8))

        n, diagonal_squares = self._plus_diagonal(self.x.mixed(a, [m_transposed, m]), a, m)
        target = Equations(n, s).descended(a, _ROW_PASSES) if rules.nonnegative else n @ s_inverse

        model, y = Dedicom(a, r, d, diagonal_squares, penalty), small(np.add, y, y_diagonal)
        metrics = small(_metrics, self.x.norm, explained, diagonal_squares, penalty)
        return Estimate(model, a, g, y, target, target.column_dots(target), metrics)

    def error_weight(self, estimate: Estimate) -> Node:
        """Return E / (1 + P), by which the penalty is multiplied in the next step."""
        return small(_error_weight, self.x.norm, estimate.metrics, estimate.model.penalty)

    def _compressed_diagonal(self, a: Panels, r: Small, d: Small) -> Node | float:
        limits = self.diagonal_limits
        return self.x.compressed_diagonal(a, limits, small(mixers, r, d)) if limits else 0.0

    def _plus_diagonal(self, n: Panels, a: Panels, m: Node) -> tuple[Panels, Node]:
        limits = self.diagonal_limits
        return self.x.plus_diagonal(n, a, limits, m) if limits else (n, small(np.zeros, 2))


def _update_roles(old: Estimate, stride: float, momentum: float, rules: Rules) -> Panels:
    """Return A + stride (target - A) + momentum (A - the previous A)."""
    a, weights = old.model.roles, (stride, 1 - stride + momentum, -momentum)
    calls = a.axis.calls(old.target_squares, weights, rules, old.target, a, old.previous_roles)
    return a.axis.fill(a.width, _mix, calls)


def _mix(
    out: np.ndarray, squares: np.ndarray, weights: tuple[float, ...], rules: Rules, *terms: np.ndarray
) -> None:
    """Sum the weighted `terms`. The target is brought to unit columns, which keeps the scale in R."""
    role_steps.combine(out, terms, (weights[0] * reciprocal(np.sqrt(squares)), *weights[1:]))
    if rules.nonnegative:
        np.maximum(out, 0, out=out)


def _metrics(norm: float, explained: float, diagonal_squares: np.ndarray, penalty: float) -> dict[str, float]:
    whole, excess = diagonal_squares
    error = max(0.0, float(1 - (explained + whole - excess) / norm**2))
    objective = error * (1 + penalty / norm**2)
    return {"objective": objective, "relative_error": objective**0.5}


def _error_weight(norm: float, metrics: dict[str, float], penalty: float) -> float:
    return metrics["objective"] / (1 + penalty / norm**2) ** 2

"""ASALSAN (Bader, Harshman and Kolda 2007): the sweep that fits DEDICOM.

With M_k = D_k R D_k, G = A'A and Y_k = A'X_kA, a sweep moves A towards

    N S^+,    N = sum_k X_k A M_k' + X_k' A M_k,    S = sum_k M_k G M_k' + M_k' G M_k

with momentum, and then improves R and each D_k from G and the Y_k. That step for A holds one of its two
copies fixed, so it may overshoot: a sweep that raises the error is taken again, shorter.

An unobserved diagonal is filled with the model's own, a_i' M_k a_i, as a correction to N and the Y_k.
A sweep reads the nonzeros three times. It holds three versions of A twice, N, and a few K x rank x rank.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.executor import Executor
from tensormill.engine.graph import Node, small
from tensormill.engine.loop import State, nodes_of
from tensormill.engine.panels import Panels, summed
from tensormill.engine.slice_blocks import SliceBlocks
from tensormill.kernels import dense_products, quadratic_forms, role_steps
from tensormill.models.algebra import gram_inverse, reciprocal
from tensormill.models.cp import unit_columns
from tensormill.models.role_slices import Rules, improve_slices, outer_rows, summed_products
from tensormill.models.warm_start import WarmStart
from tensormill.spec.dedicom_options import DedicomOptions

_MOST_MOMENTUM = 0.9
_FLOW_STEPS = 2
_UNSIGNED_SWEEPS = 5
_RETREATS = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 256, 0)


class Slices(NamedTuple):
    """What the steps on A need to know of R and D."""

    flow: np.ndarray
    activity: np.ndarray
    forward: np.ndarray
    """The M_k."""
    backward: np.ndarray
    system: np.ndarray
    """S"""
    inverse: np.ndarray
    forms: np.ndarray
    explained: float
    """2 <X, model> - |model|^2"""


def _slices(
    flow: np.ndarray,
    activity: np.ndarray,
    gram: np.ndarray,
    compressed: np.ndarray,
    diagonal: np.ndarray | None,
    rules: Rules,
) -> Slices:
    filled = compressed
    if diagonal is not None:
        filled = compressed + diagonal * compressed.any(axis=(1, 2), keepdims=True)
    flow, activity = improve_slices(flow, activity, gram, filled, rules)
    outer = outer_rows(activity)
    forward, backward = outer * flow, outer * flow.T
    system = summed_products(backward, gram @ backward) + summed_products(forward, gram @ forward)
    explained = 2 * np.vdot(compressed, forward) - np.vdot(system, gram) / 2
    forms = np.zeros(0) if diagonal is None else quadratic_forms.coefficients(forward)
    return Slices(flow, activity, forward, backward, system, gram_inverse(system), forms, float(explained))


def _forms(flow: np.ndarray, activity: np.ndarray) -> np.ndarray:
    return quadratic_forms.coefficients(outer_rows(activity) * flow)


def _with_diagonal(
    product: np.ndarray, roles: np.ndarray, forms: np.ndarray, rank: int
) -> tuple[np.ndarray, float]:
    product = product.copy()
    return product, quadratic_forms.add_gradients(roles, forms, rank, product)


def _metrics(norm: float, explained: float, diagonal_squares: float) -> dict[str, float]:
    error = max(0.0, float(1 - (explained + diagonal_squares) / norm**2))
    return {"objective": error, "relative_error": error**0.5}


def _move(
    out: np.ndarray,
    target: np.ndarray,
    squares: np.ndarray,
    roles: np.ndarray,
    previous: np.ndarray,
    stride: float,
    momentum: float,
    clip: bool,
) -> None:
    """The target is brought to unit columns, which keeps the scale in R."""
    dense_products.multiply(target, np.diag(stride * reciprocal(np.sqrt(squares))), out)
    role_steps.add_multiples(out, roles, 1 - stride + momentum, previous, -momentum, clip=clip)


@dataclass
class Asalsan:
    x: SliceBlocks
    executor: Executor
    options: DedicomOptions
    skips_diagonal: bool
    init: WarmStart | None
    noise: float
    results: tuple[str, ...] = ("roles", "flow", "activity")

    def start(self, number: int) -> State:
        rank, slices = self.options.rank, self.x.slices
        roles = self.x.axes[0].random(rank, (self.options.seed, number))
        roles = roles.map(np.power, 8)
        flow, activity = np.zeros((rank, rank)), np.full((slices, rank), slices**-0.5)
        rules = Rules(self.options.nonnegative, False, 10)
        return self._settled(unit_columns(roles), flow, activity, rules) | {"run": 0}

    def step(self, state: State, sweep: int) -> State:
        (before,) = self.executor.fetch(state["metrics"])
        nonnegative, run = self.options.nonnegative, state["run"]
        rules = Rules(nonnegative, not nonnegative and sweep >= _UNSIGNED_SWEEPS, _FLOW_STEPS)
        momentum = min(_MOST_MOMENTUM, run / (run + 3))
        tries = [(1.0, momentum)] * bool(momentum) + [(s, 0.0) for s in _RETREATS]
        for number, (stride, momentum) in enumerate(tries):
            parts = zip(*(state[name].parts for name in ("target", "roles", "previous")), strict=True)
            calls = [
                (target, state["squares"], roles, previous, stride, momentum, nonnegative)
                for target, roles, previous in parts
            ]
            roles = self.x.axes[0].fill(self.options.rank, _move, calls)
            result = self._settled(roles, state["flow"], state["activity"], rules)
            result |= {"previous": state["roles"], "run": 0 if number else run + 1}
            (after,) = self.executor.fetch(result["metrics"], keep=nodes_of(result), name="sweep")
            if after["objective"] <= before["objective"] + self.noise:
                return result
        return state

    def _settled(
        self, roles: Panels, flow: Node | np.ndarray, activity: Node | np.ndarray, rules: Rules
    ) -> State:
        """The state at these roles: better R and D, their error, and where A goes next."""
        x, rank, lanes = self.x, roles.width, roles.axis.lanes
        diagonal, diagonal_squares = None, 0.0
        if self.skips_diagonal:
            forms = small(_forms, flow, activity)
            diagonal = summed(
                [
                    Node(quadratic_forms.weighted_grams, part, forms, rank, lane=lane)
                    for part, lane in zip(roles.parts, lanes, strict=True)
                ],
                None,
            )
        slices = small(_slices, flow, activity, roles.gram(), x.compressed(roles), diagonal, rules)
        flow, activity, forward, backward, system, inverse, forms, explained = (slices[at] for at in range(8))
        product = x.mixed(roles, [backward, forward])
        if self.skips_diagonal:
            pairs = [
                Node(_with_diagonal, *own, forms, rank, lane=lane)
                for *own, lane in zip(product.parts, roles.parts, lanes, strict=True)
            ]
            product = Panels(roles.axis, rank, [pair[0] for pair in pairs])
            diagonal_squares = summed([pair[1] for pair in pairs], None)
        if rules.nonnegative:
            calls = [(*own, system) for own in zip(roles.parts, product.parts, strict=True)]
            target = roles.axis.fill(rank, role_steps.nonnegative_rows, calls)
        else:
            target = product @ inverse
        return {
            "roles": roles,
            "previous": roles,
            "target": target,
            "squares": target.column_dots(target),
            "flow": flow,
            "activity": activity,
            "metrics": small(_metrics, x.norm, explained, diagonal_squares),
        }

"""ASALSAN (Bader, Harshman and Kolda 2007): the sweep that fits DEDICOM.

With M_k = D_k R D_k, G = A'A and Y_k = A'X_kA, a sweep moves A, with momentum, to

    N S^+,    N = sum_k X_k A M_k' + X_k' A M_k,    S = sum_k M_k G M_k' + M_k' G M_k

and then improves R and each D_k from G and the Y_k. That step for A holds one of its two copies fixed,
so it may overshoot: a sweep that raises the error is taken again, shorter.

An unobserved diagonal is filled with the model's own, a_i' M_k a_i, as a correction to N and the Y_k.
A sweep reads the nonzeros three times. It holds up to seven n x rank matrices, and a few K x rank x rank.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.executor import Executor, held
from tensormill.engine.graph import Node, small
from tensormill.engine.loop import State, nodes_of
from tensormill.engine.panels import Panels
from tensormill.engine.slice_blocks import SliceBlocks
from tensormill.kernels import role_steps
from tensormill.models.algebra import gram_inverse, reciprocal
from tensormill.models.role_slices import Rules, improve_slices, mixers, summed_products
from tensormill.models.role_starts import continued, neighbourhoods
from tensormill.models.warm_start import WarmStart
from tensormill.spec.dedicom_options import DedicomOptions

_MOST_MOMENTUM = 0.9
_STRIDES = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 256, 0)
_FLOW_STEPS, _FIRST_FLOW_STEPS = 2, 10
_UNSIGNED_SWEEPS = 5
"""Activity that turns negative while the roles are still vague leads to poor minima."""


class _Slices(NamedTuple):
    flow: np.ndarray
    activity: np.ndarray
    forward: np.ndarray
    """The M_k."""
    backward: np.ndarray
    system: np.ndarray
    """S"""
    inverse: np.ndarray
    explained: float
    """2 <X, model> - |model|^2"""


def _slices(
    flow: np.ndarray,
    activity: np.ndarray,
    gram: np.ndarray,
    compressed: np.ndarray,
    diagonal: np.ndarray | float,
    rules: Rules,
) -> _Slices:
    flow, activity = improve_slices(flow, activity, gram, compressed, diagonal, rules)
    forward, backward = mixers(flow, activity), mixers(flow.T, activity)
    system = summed_products(backward, gram @ backward) + summed_products(forward, gram @ forward)
    explained = 2 * np.vdot(compressed, forward) - np.vdot(system, gram) / 2
    return _Slices(flow, activity, forward, backward, system, gram_inverse(system), float(explained))


def _metrics(norm: float, explained: float, diagonal_squares: float) -> dict[str, float]:
    error = max(0.0, float(1 - (explained + diagonal_squares) / norm**2))
    return {"objective": error, "relative_error": error**0.5}


def _move(
    out: np.ndarray,
    target: np.ndarray,
    roles: np.ndarray,
    previous: np.ndarray,
    squares: np.ndarray,
    stride: float,
    momentum: float,
    nonnegative: bool,
) -> None:
    """The target is brought to unit columns, which keeps the scale in R."""
    scales = (stride * reciprocal(np.sqrt(squares)), 1 - stride + momentum, -momentum)
    role_steps.combine(out, (target, roles, previous), scales)
    if nonnegative:
        np.maximum(out, 0, out=out)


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
        options, signed_from = self.options, _UNSIGNED_SWEEPS
        start = neighbourhoods(self.x, options, number)
        if self.init and number == 0:
            start, signed_from = continued(self.init, start, self.x, options), 0
        state = self._settled(*start, self._rules(not signed_from, _FIRST_FLOW_STEPS))
        return state | {"previous": state["roles"], "run": 0, "signed_from": signed_from}

    def step(self, state: State, sweep: int) -> State:
        """`run` counts the sweeps since one overshot, and momentum grows with it."""
        (before,) = self.executor.fetch(state["metrics"])
        rules, run = self._rules(sweep >= state["signed_from"], _FLOW_STEPS), state["run"]
        tries = [(1.0, min(_MOST_MOMENTUM, run / (run + 3)))] * bool(run) + [(own, 0.0) for own in _STRIDES]
        panels = list(zip(*(state[name].parts for name in ("target", "roles", "previous")), strict=True))
        for number, (stride, momentum) in enumerate(tries):
            calls = [(*own, state["squares"], stride, momentum, rules.nonnegative) for own in panels]
            roles = self.x.axes[0].fill(self.options.rank, _move, calls)
            result = self._settled(roles, state["flow"], state["activity"], rules)
            (after,) = self.executor.fetch(result["metrics"], keep=nodes_of(result), name="sweep")
            if after["objective"] <= before["objective"] + self.noise:
                result |= {"previous": state["roles"], "run": 0 if number else run + 1}
                return state | result | {"metrics": held(after)}
        return state

    def _rules(self, is_signed: bool, flow_steps: int) -> Rules:
        return Rules(self.options.nonnegative, is_signed and not self.options.nonnegative, flow_steps)

    def _settled(
        self, roles: Panels, flow: Node | np.ndarray, activity: Node | np.ndarray, rules: Rules
    ) -> State:
        """The state at these roles: better R and D, their error, and where A goes next."""
        x = self.x
        diagonal = (
            x.compressed_diagonal(roles, small(mixers, flow, activity)) if self.skips_diagonal else 0.0
        )
        slices = small(_slices, flow, activity, roles.gram(), x.compressed(roles), diagonal, rules)
        flow, activity, forward, backward, system, inverse, explained = (slices[at] for at in range(7))
        product = x.mixed(roles, [backward, forward])
        product, squares = x.plus_diagonal(product, roles, forward) if self.skips_diagonal else (product, 0.0)
        if rules.nonnegative:
            calls = [(*own, system) for own in zip(roles.parts, product.parts, strict=True)]
            target = roles.axis.fill(roles.width, role_steps.nonnegative_rows, calls)
        else:
            target = product @ inverse
        return {
            "roles": roles,
            "flow": flow,
            "activity": activity,
            "target": target,
            "squares": target.column_dots(target),
            "metrics": small(_metrics, x.norm, explained, squares),
        }

"""ASALSAN (Bader, Harshman and Kolda 2007): the sweep that fits DEDICOM.

With M_k = D_k R D_k, G = A'A and Y_k = A'X_kA, a sweep moves A, with momentum, to

    N S^+,    N = sum_k X_k A M_k' + X_k' A M_k,    S = sum_k M_k G M_k' + M_k' G M_k

and then improves R and each D_k from G and the Y_k. That step for A holds one of its two copies fixed,
so it may overshoot: a sweep that raises the error is taken again, shorter. Every few sweeps, and
before the fit ends, A is turned within its span (`turns`).

An unobserved diagonal is filled with the model's own, a_i' M_k a_i, as a correction to N and the Y_k.
Left free, it lets a role shrink to one label and grow without end. So a label's diagonal is filled only up
to the size of its observed traffic, and the excess counts as error.

Every step also has the ridges of `penalty`, which keeps undetermined entries of R small.

A sweep reads the nonzeros three times. It holds up to seven n x rank matrices, and a few K x rank x rank.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.slice_blocks import SliceBlocks
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import DictState
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels import role_steps
from tensormill.models.dedicom.penalty import ridges
from tensormill.models.dedicom.slices import Rules, improve_slices, mixers, summed_products
from tensormill.models.dedicom.starts import continued, everyone, neighbourhoods
from tensormill.models.dedicom.turns import FIRST_DAMPING, Span, affordable_steps, best_turn
from tensormill.models.shared.algebra import gram_inverse, reciprocal
from tensormill.models.shared.least_squares import Equations
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.dedicom import DedicomOptions

_ROW_PASSES = 3
_MOST_MOMENTUM = 0.9
_STRIDES = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 256, 0)
_FLOW_STEPS, _FIRST_FLOW_STEPS = 2, 10
_TURN_SWEEPS = 10
_OPENING_SWEEPS = 5


class _Slices(NamedTuple):
    flow: np.ndarray
    activity: np.ndarray
    forward: np.ndarray
    """The M_k."""
    backward: np.ndarray
    system: np.ndarray
    """S, with the penalty's ridge."""
    inverse: np.ndarray
    explained: float
    """2 <X, model> - |model|^2"""
    penalty: float
    """|X|^2 P"""


def _slices(
    flow: np.ndarray,
    activity: np.ndarray,
    gram: np.ndarray,
    compressed: np.ndarray,
    diagonal: np.ndarray | float,
    strength: float,
    error_weight: float,
    rules: Rules,
) -> _Slices:
    flow, activity = improve_slices(
        flow, activity, gram, compressed, diagonal, strength * error_weight, rules
    )
    forward, backward = mixers(flow, activity), mixers(flow.T, activity)
    system = summed_products(backward, gram @ backward) + summed_products(forward, gram @ forward)
    explained = 2 * np.vdot(compressed, forward) - np.vdot(system, gram) / 2
    ridge = ridges(flow, activity, gram, strength)
    system += np.diag(error_weight * ridge.roles)
    inverse = gram_inverse(system)
    return _Slices(flow, activity, forward, backward, system, inverse, float(explained), ridge.value)


def _metrics(norm: float, explained: float, diagonal_squares: np.ndarray, penalty: float) -> dict[str, float]:
    whole, excess = diagonal_squares
    error = max(0.0, float(1 - (explained + whole - excess) / norm**2))
    objective = error * (1 + penalty / norm**2)
    return {"objective": objective, "relative_error": objective**0.5}


def _error_weight(norm: float, metrics: dict[str, float], penalty: float) -> float:
    """E / (1 + P), by which the penalty is multiplied in the next step."""
    return metrics["objective"] / (1 + penalty / norm**2) ** 2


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
    turn_work: float
    """The multiplications that turns may spend, for each sweep."""
    penalty_strength: float
    results: tuple[str, ...] = ("roles", "flow", "activity", "diagonal_squares", "penalty")

    def start(self, number: int) -> DictState:
        """No kind of start is the best on all data, so three take turns.

        The first is plain. But roles that may cancel while they are still vague often collapse into one, so
        the others open with their activity non-negative, and the second, if the data is, with every part.
        """
        kind, is_warm = number % 3, bool(self.init) and number == 0
        # Over signed values, the sums of uniform roles cancel, and non-negative flows could not begin.
        is_uniform = not (kind or is_warm) and self.x.is_nonnegative
        start = (everyone if is_uniform else neighbourhoods)(self.x, self.options, number)
        if self.init and is_warm:
            start = continued(self.init, start, self.x, self.options)
        opening = {
            "opening": _OPENING_SWEEPS * bool(kind),
            "opens_nonnegative": self.x.is_nonnegative and kind == 1,
        }
        limits = self.x.traffic() if self.skips_diagonal else None
        rules = self._rules(opening, 0)._replace(flow_steps=_FIRST_FLOW_STEPS)
        # The penalty's weight follows from the error, which is not known yet.
        state = self._settled(*start, limits, 0.0, rules)
        turning = {"turned": 0, "wait": _TURN_SWEEPS, "damping": FIRST_DAMPING}
        return state | opening | turning | {"previous": state["roles"], "run": 0}

    def step(self, state: DictState, sweep: int) -> DictState:
        before = self._error(state)
        state = self._moved(state, before, rules := self._rules(state, sweep))
        gain, since = before - self._error(state), sweep + 1 - state["turned"]
        is_ending = self.options.tol and gain <= self.options.tol * before + self.noise
        if is_ending and sweep <= state["opening"] and state["opening"]:
            # No fit ends in its opening. It takes two sweeps for a free target to be found and reached.
            return self.step(self.step(state | {"opening": 0}, sweep), sweep)
        if since >= state["wait"] or is_ending:
            work = max(since, _TURN_SWEEPS) * self.turn_work
            if steps := affordable_steps(work, self.x.slices, self.options.rank):
                state = self._turned(state, steps, gain + self.noise, rules) | {"turned": sweep + 1}
        return state

    def _moved(self, state: DictState, error: float, rules: Rules) -> DictState:
        """`run` counts the sweeps since one overshot, and momentum grows with it."""
        run = state["run"]
        tries = [(1.0, min(_MOST_MOMENTUM, run / (run + 3)))] * bool(run) + [(own, 0.0) for own in _STRIDES]
        panels = list(zip(*(state[name].parts for name in ("target", "roles", "previous")), strict=True))
        weight = self._error_weight(state)
        for number, (stride, momentum) in enumerate(tries):
            calls = [(*own, state["squares"], stride, momentum, rules.nonnegative) for own in panels]
            roles = self.x.axes[0].fill(self.options.rank, _move, calls)
            result = self._settled(roles, state["flow"], state["activity"], state["limits"], weight, rules)
            if self._error(result) <= error + self.noise:
                return state | result | {"previous": state["roles"], "run": 0 if number else run + 1}
        return state

    def _turned(self, state: DictState, steps: int, sweep_gain: float, rules: Rules) -> DictState:
        """A turn costs another sweep, so it must gain more than one. If not, the next waits longer."""
        least, span = sweep_gain * self.x.norm**2, small(Span, *(state[name] for name in Span._fields))
        weight = self._error_weight(state)
        penalty_weight = small(np.multiply, self.penalty_strength, weight)
        (turn,) = self.executor.fetch(
            small(best_turn, span, penalty_weight, state["damping"], steps, least / 10)
        )
        if turn.gain > least:
            roles, flow, activity = state["roles"] @ turn.matrix, turn.flow, turn.activity
            if rules.nonnegative:
                roles, flow, activity = roles.map(np.maximum, 0), flow.clip(0), activity.clip(0)
            result = self._settled(roles, flow, activity, state["limits"], weight, rules)
            if self._error(result) < self._error(state) - self.noise:
                return state | result | {"previous": roles, "wait": _TURN_SWEEPS, "damping": turn.damping}
        return state | {"wait": 2 * state["wait"], "damping": turn.damping}

    def _error(self, state: DictState) -> float:
        """Computes `state`, and keeps its metrics here so that no one has to ask the workers again."""
        (metrics,) = self.executor.fetch(state["metrics"], keep=nodes_of(state), name="sweep")
        state["metrics"] = held(metrics)
        return float(metrics["objective"])

    def _error_weight(self, state: DictState) -> Node:
        return small(_error_weight, self.x.norm, state["metrics"], state["penalty"])

    def _rules(self, state: DictState, sweep: int) -> Rules:
        is_opening = sweep < state["opening"]
        nonnegative = self.options.nonnegative or (is_opening and state["opens_nonnegative"])
        return Rules(nonnegative, not (nonnegative or is_opening), _FLOW_STEPS)

    def _settled(
        self,
        roles: Panels,
        flow: Node | np.ndarray,
        activity: Node | np.ndarray,
        limits: Panels | None,
        error_weight: Node | float,
        rules: Rules,
    ) -> DictState:
        """The state at these roles: better R and D, their error, and where A goes next."""
        x = self.x
        diagonal = x.compressed_diagonal(roles, limits, small(mixers, flow, activity)) if limits else 0.0
        gram, compressed = roles.gram(), x.compressed(roles)
        slices = small(
            _slices, flow, activity, gram, compressed, diagonal, self.penalty_strength, error_weight, rules
        )
        flow, activity, forward, backward, system, inverse, explained, penalty = (
            slices[at] for at in range(8)
        )
        product = x.mixed(roles, [backward, forward])
        product, squares = (
            x.plus_diagonal(product, roles, limits, forward) if limits else (product, small(np.zeros, 2))
        )
        if rules.nonnegative:
            target = Equations(product, system).descended(roles, _ROW_PASSES)
        else:
            target = product @ inverse
        return {
            "roles": roles,
            "flow": flow,
            "activity": activity,
            "limits": limits,
            "diagonal_squares": squares,
            "penalty": penalty,
            "gram": gram,
            "compressed": small(np.add, compressed, diagonal),
            "target": target,
            "squares": target.column_dots(target),
            "metrics": small(_metrics, x.norm, explained, squares, penalty),
        }

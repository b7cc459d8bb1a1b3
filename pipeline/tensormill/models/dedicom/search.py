"""A run of ASALSAN's sweeps, with what makes it safe and quick: an opening, a line search, and turns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tensormill.engine.arrays.slice_blocks import SliceBlocks
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import State, nodes_of
from tensormill.models.dedicom.asalsan import Asalsan, Dedicom, Estimate
from tensormill.models.dedicom.slices import Rules, Span
from tensormill.models.dedicom.starts import continued, everyone, neighbourhoods
from tensormill.models.dedicom.turns import FIRST_DAMPING, affordable_steps, best_turn
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.dedicom import DedicomOptions

_MOST_MOMENTUM = 0.9
_STRIDES = (1, 1 / 2, 1 / 4, 1 / 16, 1 / 256, 0)
_FIRST_FLOW_STEPS = 10
_TURN_SWEEPS = 10
_OPENING_SWEEPS = 5


class Run(State):
    estimate: Estimate
    opening: int
    """The number of sweeps in which D is non-negative, and if `opens_nonnegative` A and R too."""
    opens_nonnegative: bool
    streak: int = 0
    """The sweeps since one overshot. Momentum grows with it."""
    last_turn: int = 0
    turn_interval: int = _TURN_SWEEPS
    damping: float = FIRST_DAMPING


@dataclass
class Search(Algorithm[Run, Dedicom]):
    x: SliceBlocks
    executor: Executor
    options: DedicomOptions
    init: WarmStart | None
    skips_diagonal: bool
    penalty_strength: float
    turn_work: float
    """The multiplications that turns may spend, for each sweep."""

    def __post_init__(self) -> None:
        self.noise = 1e-14 if self.options.dtype == "float64" else 1e-9

    @cached_property
    def asalsan(self) -> Asalsan:
        limits = self.x.traffic() if self.skips_diagonal else None
        self.executor.compute(nodes_of(limits), "start")
        return Asalsan(self.x, limits, self.penalty_strength)

    def start(self, number: int) -> Run:
        """Begin in one of three ways, in rotation, since none is the best on all data.

        The first is plain. But roles that may cancel while they are still vague often collapse into one, so
        the others open with their activity non-negative, and the second, if the data is, with every part.
        """
        x, kind, init = self.x, number % 3, self.init if number == 0 else None
        # Over signed values, the sums of uniform roles cancel, and non-negative flows could not begin.
        if kind == 0 and not init and x.is_nonnegative:
            start = everyone(x, self.asalsan.diagonal_limits or x.traffic(), self.options, number)
        else:
            start = neighbourhoods(x, self.options, number)
        if init:
            start = continued(init, start, x, self.options)
        opening, opens_nonnegative = _OPENING_SWEEPS if kind else 0, x.is_nonnegative and kind == 1
        rules = self._rules(opening > 0, opens_nonnegative)._replace(flow_steps=_FIRST_FLOW_STEPS)
        # The penalty's weight follows from the error, which is not known yet.
        return Run(self.asalsan.given_roles(*start, 0.0, rules), opening, opens_nonnegative)

    def step(self, run: Run, sweep: int) -> Run:
        before = self._objective(run.estimate)
        rules = self._rules(sweep < run.opening, run.opens_nonnegative)
        run = self._line_search(run, before, rules)
        gain = before - self._objective(run.estimate)
        is_ending = self.options.tol and gain <= self.options.tol * before + self.noise
        if is_ending and run.opening and sweep <= run.opening:
            # No fit ends in its opening. It takes two sweeps for a free target to be found and reached.
            return self.step(self.step(replace(run, opening=0), sweep), sweep)
        if (waited := sweep + 1 - run.last_turn) >= run.turn_interval or is_ending:
            work = max(waited, _TURN_SWEEPS) * self.turn_work
            if steps := affordable_steps(work, self.x.slices, self.options.rank):
                run = self._turn(replace(run, last_turn=sweep + 1), steps, gain + self.noise, rules)
        return replace(run, metrics=run.estimate.metrics)

    def answer(self, run: Run) -> Dedicom:
        return run.estimate.model

    def _line_search(self, run: Run, objective: float, rules: Rules) -> Run:
        """Sweep with momentum, and then with ever shorter strides, until the `objective` does not rise."""
        moves = [(stride, 0.0) for stride in _STRIDES]
        if run.streak:
            moves.insert(0, (1.0, min(_MOST_MOMENTUM, run.streak / (run.streak + 3))))
        for overshoots, (stride, momentum) in enumerate(moves):
            trial = self.asalsan.step(run.estimate, stride, momentum, rules)
            if self._objective(trial) <= objective + self.noise:
                return replace(run, estimate=trial, streak=0 if overshoots else run.streak + 1)
        return run

    def _turn(self, run: Run, steps: int, sweep_gain: float, rules: Rules) -> Run:
        """Turn A within its span, if that gains more than the sweep it costs. If not, wait twice as long."""
        old, least = run.estimate, sweep_gain * self.x.norm**2
        span = small(Span, old.model.flow, old.model.activity, old.gram, old.compressed)
        weight = self.asalsan.error_weight(old)
        penalty_weight = small(np.multiply, self.penalty_strength, weight)
        (turn,) = self.executor.fetch(small(best_turn, span, penalty_weight, run.damping, steps, least / 10))
        if turn.gain > least:
            roles, flow, activity = old.model.roles @ turn.matrix, turn.flow, turn.activity
            if rules.nonnegative:
                roles, flow, activity = roles.map(np.maximum, 0), flow.clip(0), activity.clip(0)
            trial = self.asalsan.given_roles(roles, flow, activity, weight, rules)
            if self._objective(trial) < self._objective(old) - self.noise:
                return replace(run, estimate=trial, turn_interval=_TURN_SWEEPS, damping=turn.damping)
        return replace(run, turn_interval=2 * run.turn_interval, damping=turn.damping)

    def _objective(self, estimate: Estimate) -> float:
        """Compute the `estimate`, and keep its metrics here so that no one has to ask the workers again."""
        (metrics,) = self.executor.fetch(estimate.metrics, keep=nodes_of(estimate), name="sweep")
        estimate.metrics = held(metrics)
        return float(metrics["objective"])

    def _rules(self, is_opening: bool, opens_nonnegative: bool) -> Rules:
        nonnegative = self.options.nonnegative or (is_opening and opens_nonnegative)
        return Rules(nonnegative, signed_activity=not (nonnegative or is_opening))

"""The one loop of alternating least squares for CP, into which each mode's constraint plugs a row-solver.

    minimise  (|X - sum_r w_r a1_r x ... x aN_r|^2 + ridge * sum_r w_r^2) / |X|^2
              + 2 l1 sum_{sparse n} sum_r (w_r / |X|) |an_r|_1 / sqrt(I_n),      with unit columns an_r

Factor n is I_n x rank. For each mode in turn, with G_m = A_m'A_m and Gamma the elementwise product of
the other modes' G, the rows of A_n solve

    A_n (Gamma + ridge * diag(Gamma)) = mttkrp(X, n)

exactly, or under the mode's constraint. The weights stay inside the factors until the end, which saves a
pass over each. A sweep reads the nonzeros once per mode, or twice in all if they form long fibres. It holds
the factors twice (before and after), and one product.

The accelerated solver begins from `cp_search`, and steps past each solution as `relaxation` says.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import DictState
from tensormill.engine.fitting.state import nodes_of
from tensormill.kernels.buffers import allocate
from tensormill.kernels.nonnegative import column_sums, descend
from tensormill.models.cp.completion import ObservedCells
from tensormill.models.cp.constraints import Constraints, starting_factors
from tensormill.models.cp.overfactoring import has_room, search, search_width
from tensormill.models.cp.relaxation import first_pace, next_pace
from tensormill.models.cp.sparsity import Prices, penalised, penalties, spreads
from tensormill.models.shared.algebra import hadamard
from tensormill.models.shared.kruskal import metrics, unit_columns
from tensormill.models.shared.least_squares import Equations, objective_noise
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.cp import CpOptions

_FIRST_EXTRAPOLATION = 6
_FAILURES_PER_POWER = 4
_PREPARING_SWEEPS = 6
_CENTRED = 0.9
_DAMPING = 30.0
"""Under such a ridge a sweep is nearly a power iteration, which finds what many observations share."""
_MOST_PASSES = 10
_FREE_WORK = 1 << 16
"""Multiplications that take no longer than scheduling a solve does."""
_SCALING_PASSES = 200


@dataclass(frozen=True)
class AllCells:
    """The squared error over every cell: an absent entry is zero."""

    ridge: float = 0.0
    density: float = 1.0
    """The share of the cells that the model was fitted to, which scales its penalties."""

    def summary(self, _state: DictState) -> DictState:
        return {}

    def equations(self, x: Blocks, state: DictState, mode: int) -> Equations:
        others = [gram for at, gram in enumerate(state["grams"]) if at != mode]
        return Equations(x.mttkrp(state["factors"], mode), small(_ridged, self.ridge * self.density, *others))

    def metrics(self, x: Blocks, state: DictState, mode: int, equations: Equations) -> Node:
        dots = equations.product.column_dots(state["factors"][mode])
        return small(metrics, x.norm, self.ridge, dots, *state["grams"])


@dataclass
class Als:
    """A model with more terms, such as coupled matrices, overrides `update`, `with_factor` and `measure`."""

    x: Blocks
    options: CpOptions
    executor: Executor
    init: WarmStart | None = None
    constraints: Constraints = field(default_factory=Constraints)
    loss: AllCells | ObservedCells = field(default_factory=AllCells)
    nnz: int = 0
    results: tuple[str, ...] = ("factors", "grams")

    def __post_init__(self) -> None:
        self.noise = objective_noise(self.options.dtype)

    @property
    def is_accelerated(self) -> bool:
        return isinstance(self.loss, AllCells) and self.options.accelerates

    def start(self, number: int) -> DictState:
        options, shape = self.options, [axis.length for axis in self.x.axes]
        width = search_width(shape, self.nnz, options.rank)
        if self.is_accelerated and has_room(shape, width) and not (self.init and number == 0):
            with self.x.plan.memory_plan.recycling(self.executor.resources):  # Its arrays suit no sweep.
                found = search(self.x, options.rank, width, (options.seed, number), self.executor)
            return self.first_state(found) | {"is_scaled": True}
        state = self.first_state(starting_factors(self.x.axes, options, number, self.init, self.constraints))
        earlier = self.init.model.options if self.init and number == 0 else {}
        is_warm = earlier.get("l1") and earlier["rank"] >= self.options.rank
        dense = replace(self, constraints=replace(self.constraints, sparse=frozenset()))
        if self.needs_damping and not (self.init and number == 0):
            state = replace(dense, loss=replace(self.loss, ridge=_DAMPING))._prepared(state)
        if self.constraints.sparse and not is_warm:
            # A random start explains so little that an L1 penalty would end every component at once.
            state = dense._prepared(state)
        return self._described(state, state["factors"]) if self.constraints.sparse else state

    def first_state(self, factors: Sequence[Panels]) -> DictState:
        pace = {"pace": small(first_pace)} if self.is_accelerated else {}
        return self._described({"failures": 0} | pace, factors)

    @property
    def needs_damping(self) -> bool:
        """A positive start follows the data's mean. Lacking one, it settles on single observations."""
        is_centred = isinstance(self.loss, ObservedCells) and self.loss.variation > _CENTRED
        return is_centred and not self.constraints.nonnegative

    def _prepared(self, state: DictState) -> DictState:
        for sweep in range(_PREPARING_SWEEPS):
            state = self._sweep(state, sweep)
            self.executor.compute(nodes_of(state), "start")
        return state

    def step(self, state: DictState, sweep: int) -> DictState:
        equations, before = None, state["factors"]
        if "previous" in state:
            state, equations = self._extrapolate(state, sweep)
        state = self._sweep(state, sweep, equations)
        if self.options.extrapolate and sweep % 2 and sweep + 1 >= _FIRST_EXTRAPOLATION:
            state["previous"] = before
        if "pace" in state:
            state["pace"] = small(next_pace, state["pace"], state["metrics"], sweep, self.noise)
        return state

    def finish(self, state: DictState) -> DictState:
        """The last mode gets its solution itself, so that `transform` gives a fitted slice its own row."""
        if "pace" not in state:
            return state
        last = self.free_modes[-1]
        equations = self.loss.equations(self.x, state, last)
        state = self.with_factor(state, last, equations.exact())
        return state | {"metrics": self.measure(state, last, equations)}

    def update(self, state: DictState, mode: int, equations: Equations, sweep: int) -> DictState:
        """`state` with a new factor for `mode`."""
        rules = self.constraints
        descends = mode in rules.nonnegative | rules.sparse
        is_unscaled = sweep == 0 and (descends or mode in rules.orthogonal)
        if is_unscaled or (rules.sparse and mode == self.free_modes[0]):
            state = self.rescaled(state, mode, equations)
        old, thresholds = state["factors"][mode], None
        if rules.sparse:
            equations, thresholds = penalised(equations, mode, self._prices(state), state["grams"])
        if descends:
            signed = mode not in rules.nonnegative
            new = equations.descended(old, self._passes(old), thresholds or 0.0, signed=signed)
        elif mode in rules.orthogonal:
            new = equations.orthogonal(state["grams"][mode])
        elif sweep and "pace" in state:
            new = equations.relaxed(old, state["pace"][0])
        else:
            new = equations.exact()
        if sweep == 0 and mode != self.free_modes[-1] and not (rules.sparse or "is_scaled" in state):
            # A poor start explains so little that products of such factors could underflow.
            new = unit_columns(new)
        return self.with_factor(state, mode, new)

    def measure(self, state: DictState, mode: int, equations: Equations) -> Node:
        """The metrics of `state`. `equations` are the tensor's own for `mode`, at the other factors."""
        fit = self.loss.metrics(self.x, state, mode, equations)
        if not self.constraints.sparse:
            return fit
        return small(_with_penalty, fit, self.x.norm, small(penalties, self._prices(state), *state["grams"]))

    @property
    def free_modes(self) -> list[int]:
        """In the order of a sweep. A signed mode goes first, since it can give a start the data's sign."""
        free = (mode for mode in range(len(self.x.axes)) if mode not in self.constraints.fixed)
        return sorted(free, key=self.constraints.nonnegative.__contains__)

    def _sweep(self, state: DictState, sweep: int, first: Equations | None = None) -> DictState:
        for mode in self.free_modes:
            equations, first = first or self.loss.equations(self.x, state, mode), None
            state = self.update(state, mode, equations, sweep)
        state = state | self.loss.summary(state)
        return state | {"metrics": self.measure(state, mode, equations)}

    def _described(self, state: DictState, factors: Sequence[Panels]) -> DictState:
        state = state | {name: [None] * len(factors) for name in ("factors", "grams", "spreads")}
        for mode, factor in enumerate(factors):
            state = self.with_factor(state, mode, factor)
        return state

    def with_factor(self, state: DictState, mode: int, factor: Panels) -> DictState:
        new: dict[str, Any] = {"factors": factor, "grams": factor.gram()}
        if mode in self.constraints.sparse:
            new["spreads"] = small(spreads, factor.total(column_sums), new["grams"])
        return _replaced(state, mode, **new)

    def _passes(self, factor: Panels) -> int:
        """Of coordinate descent: as many as cost a fraction of the product, whatever the plan."""
        work = self.nnz * (len(self.x.axes) - 1) * factor.width // 8 + _FREE_WORK
        return min(_MOST_PASSES, 1 + work // (factor.axis.length * factor.width**2))

    def _prices(self, state: DictState) -> Node:
        strength = self.options.l1 * self.x.norm * self.loss.density**0.5
        return small(Prices.of, strength, [axis.length for axis in self.x.axes], *state["spreads"])

    def rescaled(self, state: DictState, mode: int, equations: Equations) -> DictState:
        """With the best weights for the present directions.

        A solver that only moves from the old rows needs that of a start. Under L1 it is also the step that
        takes a component which is not worth its penalty to exactly zero.
        """
        old, grams = state["factors"][mode], state["grams"]
        gains = old.column_dots(equations.product)
        if self.constraints.sparse:
            gains = small(np.subtract, gains, small(penalties, self._prices(state), *grams))
        scales = small(_best_scales, gains, equations.overlaps(old, grams[mode]))
        scaled, gram = old @ small(np.diag, scales), small(_scaled_gram, grams[mode], scales)
        return _replaced(state, mode, factors=scaled, grams=gram)

    def _extrapolate(self, state: DictState, sweep: int) -> tuple[DictState, Equations | None]:
        """Bro's line search. If the trial is kept, the product that judged it also begins the sweep."""
        state, rules, first = dict(state), self.constraints, self.free_modes[0]
        jump, trial = sweep ** (1 / (2 + state["failures"] // _FAILURES_PER_POWER)), state
        for mode, (new, old) in enumerate(zip(state["factors"], state.pop("previous"), strict=True)):
            if mode not in rules.fixed | rules.orthogonal:
                beyond = _up_to_zero if mode in rules.nonnegative | rules.sparse else _beyond
                trial = self.with_factor(trial, mode, new.map(beyond, old, jump))
        trial = trial | self.loss.summary(trial)
        equations = self.loss.equations(self.x, trial, first)
        tried, current = self.executor.fetch(
            self.measure(trial, first, equations),
            state["metrics"],
            keep=nodes_of([trial, vars(equations)]),
        )
        if tried["objective"] < current["objective"] - self.noise:
            return trial, equations
        return state | {"failures": state["failures"] + 1}, None


def _replaced(state: DictState, mode: int, **items: Any) -> DictState:
    return state | {name: [*state[name][:mode], own, *state[name][mode + 1 :]] for name, own in items.items()}


def _ridged(ridge: float, *grams: np.ndarray) -> np.ndarray:
    gamma = hadamard(*grams)
    return gamma + ridge * np.diag(gamma.diagonal()) if ridge else gamma


def _beyond(new: np.ndarray, old: np.ndarray, jump: float) -> np.ndarray:
    return old + jump * (new - old)


def _up_to_zero(new: np.ndarray, old: np.ndarray, jump: float) -> np.ndarray:
    """No entry changes its sign, and no zero is lost."""
    beyond = _beyond(new, old, jump)
    return np.where(np.sign(beyond) == np.sign(new), beyond, 0)


def _best_scales(gains: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """The s >= 0 with the least `s overlaps s' / 2 - s . gains`, from the best s whose entries are equal."""
    common = max(0.0, gains.sum()) / (overlaps.sum() or 1)
    start, scales = np.where(overlaps.diagonal() > 0, common, 1.0), allocate(1, len(gains), np.float64)
    descend(scales, start[None], gains[None], overlaps, _SCALING_PASSES)
    return np.asarray(scales[0, : len(gains)])


def _scaled_gram(gram: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.asarray(gram * np.outer(scales, scales))


def _with_penalty(fit: dict[str, float], norm: float, each: np.ndarray) -> dict[str, float]:
    return fit | {"objective": fit["objective"] + 2 * float(each.sum()) / norm**2}

"""CP of counts by Poisson likelihood (CP-APR; Chi and Kolda 2012).

    maximise  sum_nonzeros x log m - sum_cells m,    where m = sum_r a1_r x ... x aN_r and every A_n >= 0

For each mode in turn, with p the product of a nonzero's rows in the other modes and s that of their column
sums:

    Phi[i] = sum_{nonzeros of row i} p x / m,    A_n = A_n * Phi / s

Such steps are short and keep their direction, so each also repeats most of the one before, until the
objective rises. The objective is the Kullback-Leibler divergence of the model from the counts, per count. A
sweep reads the nonzeros once per mode: the pass that measures its result also begins the next. It holds
the factors three times, since it needs those of the sweep before last.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor, added
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import State, gather, nodes_of
from tensormill.kernels import poisson
from tensormill.kernels.coordinates import Entries
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.merging import merged
from tensormill.models.cp.overfactoring import search_width
from tensormill.models.cp.starts import starting_factors
from tensormill.models.cp.state import CpAnswer
from tensormill.models.shared.agreement import sketch_of
from tensormill.models.shared.algebra import hadamard, reciprocal, x_log_x
from tensormill.models.shared.kruskal import metrics
from tensormill.models.shared.least_squares import Small
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.errors import InputError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.tensors import TensorData

_LEAST_START = 1e-9
"""The least entry of a warm start, since a multiplicative update cannot move a zero."""
_MOST_INERTIA = 0.95
_SEARCH_SWEEPS = 15


class Counts(NamedTuple):
    total: float
    logs: float
    """The sum of x log x."""

    @classmethod
    def of(cls, tensor: TensorData, executor: Executor) -> "Counts":
        """Add up the counts, and refuse what cannot be counts."""
        total, logs, negative = added([np.zeros(3), *executor.over(tensor, _count).results()]).tolist()
        if negative:
            raise InputError(
                f"the Poisson loss is for counts, but {negative:,.0f} of {tensor.nnz:,} entries are negative"
            )
        return cls(total, logs)


def _count(entries: Entries) -> np.ndarray:
    positive = entries.values[entries.values > 0]
    return np.array([positive.sum(), positive @ np.log(positive), (entries.values < 0).sum()])


def ratios(x: Blocks, factors: Sequence[Panels], mode: int, *, logs: bool = False) -> Panels:
    """Return Phi, and with `logs` a further column whose sum is that of x log m."""
    rank = factors[mode].width
    log_column, width = (rank, rank + 1) if logs else (0, rank)
    return x.reweighted_mttkrp(partial(poisson.add_ratios, log_column), factors, mode, width)


def multiplied(
    old: Panels, phi: Panels, totals: Small, older: Panels | None = None, inertia: Node | float = 0.0
) -> Panels:
    """Return `old * phi / totals`, with the share `inertia` of the step from `older` taken again."""
    calls = old.axis.calls(old, older or old, phi, totals, inertia)
    return old.axis.fill(old.width, poisson.multiply_rows, calls)


class AprState(State):
    factors: list[Panels]
    previous: list[Panels]
    """The factors before the last sweep."""
    sums: list[Node]
    """The sums of each factor's columns."""
    phi: Panels
    """The first mode's Phi at these factors."""
    gains: Node | int = 0
    """The number of sweeps since the objective last rose."""


@dataclass
class Apr(Algorithm[AprState, CpAnswer]):
    x: Blocks
    options: CpOptions
    executor: Executor
    init: WarmStart | None
    constraints: Constraints
    counts: Counts
    nnz: int

    def __post_init__(self) -> None:
        self.noise = 1e-14 if self.options.dtype == "float64" else 1e-8
        # The pass that measures has a wider result, so a short mode goes first.
        free = set(range(len(self.x.axes))) - self.constraints.fixed
        self._order = sorted(free, key=lambda mode: (self.x.axes[mode].length, mode))

    def start(self, number: int) -> AprState:
        if self.options.accelerates and not (self.init and number == 0):
            return self._first_state(self._searched(number))
        factors = starting_factors(self.x.axes, self.options, number, self.init, self.constraints)
        for mode in self.constraints.fixed:
            if min(gather(factors[mode].each(np.min), self.executor)) < 0:
                raise InputError("the Poisson loss cannot keep a mode fixed whose rows in init are negative")
        if self.init and number == 0:
            for mode in self._order:
                factors[mode] = factors[mode].map(np.maximum, _LEAST_START)
            weights = self.init.weights(self.options.rank)
            shares = np.maximum(weights * reciprocal(weights.max(keepdims=True)), _LEAST_START)
            factors[self._order[0]] = factors[self._order[0]].scaled(shares)
        return self._first_state(factors)

    def _searched(self, number: int) -> list[Panels]:
        """Return the factors of a wider model after a few sweeps, merged down to the rank."""
        width = search_width([axis.length for axis in self.x.axes], self.nnz, self.options.rank)
        wider = self.options.model_copy(update={"rank": width})
        state = self._first_state(starting_factors(self.x.axes, wider, number, None, self.constraints))
        for sweep in range(_SEARCH_SWEEPS):
            state = self.step(state, sweep)
            self.executor.compute(nodes_of(state), "start")
        return merged(state.factors, self.options.rank, self.executor)

    def _first_state(self, factors: list[Panels]) -> AprState:
        sums = [factor.column_sums() for factor in factors]
        return AprState(factors, factors, sums, ratios(self.x, factors, self._order[0]))

    def step(self, state: AprState, sweep: int) -> AprState:
        factors, sums, first = list(state.factors), list(state.sums), self._order[0]
        inertia = small(_inertia, state.gains)
        for mode in self._order:
            phi = state.phi if mode == first else ratios(self.x, factors, mode)
            totals = small(hadamard, *sums[:mode], *sums[mode + 1 :])
            factors[mode] = multiplied(factors[mode], phi, totals, state.previous[mode], inertia)
            sums[mode] = factors[mode].column_sums()
        phi = ratios(self.x, factors, first, logs=True)
        fit = small(_likelihood, self.counts, self.x.scale, phi.total(_last_column_sum), *sums)
        gains = small(_gains, state.gains, state.metrics, fit)
        return AprState(factors, state.factors, sums, phi, gains, metrics=fit)

    def sketch(self, state: AprState) -> Node:
        return sketch_of(state.factors)

    def answer(self, state: AprState) -> CpAnswer:
        return CpAnswer(state.factors)

    def verdict(self, answer: CpAnswer) -> tuple[Sequence[Node], dict[str, float]]:
        """Return the Gram matrices of a finished fit, and how far it is from optimal and from the data."""
        x, factors, breaches = self.x, answer.factors, list[float]()
        sums = gather([factor.column_sums() for factor in factors], self.executor)
        # The objective of the model of independence, in which a cell follows from its labels' totals.
        independent = self.counts.logs / self.counts.total - math.log(self.counts.total)
        for mode, factor in enumerate(factors):
            phi, totals = ratios(x, factors, mode), hadamard(*sums[:mode], *sums[mode + 1 :])
            by_panel = factor.each(_violation, phi, totals, x.scale) if mode in self._order else []
            of_rows = factor.total(_entropy, phi, self.counts.total * x.scale)
            entropy, *found = self.executor.fetch(of_rows, *by_panel, name="checking")
            independent, breaches = independent + entropy, breaches + found
        grams, dots = [factor.gram() for factor in factors], x.mttkrp(factors, 0).column_dots(factors[0])
        (fit,) = self.executor.fetch(small(metrics, x.norm, 0.0, dots, *grams), keep=nodes_of(grams))
        facts = {"kkt_violation": max(breaches), "relative_error": fit["relative_error"]}
        return grams, facts | {"independent_objective": independent}


def _gains(count: int, before: dict[str, float] | None, after: dict[str, float]) -> int:
    return 0 if before and after["objective"] > before["objective"] else count + 1


def _inertia(gains: int) -> float:
    """Return the share of the last step to repeat, by Nesterov's schedule."""
    return min(_MOST_INERTIA, max(0.0, (gains - 1) / (gains + 2)))


def _last_column_sum(panel: np.ndarray) -> float:
    return float(panel[:, -1].sum())


def _likelihood(counts: Counts, scale: float, logs: float, *sums: np.ndarray) -> dict[str, float]:
    """Return the metrics. `logs` and `sums` are those of the tensor times `scale`."""
    likelihood = (logs - float(hadamard(*sums).sum())) / scale - counts.total * math.log(scale)
    return {"objective": (counts.logs - likelihood) / counts.total - 1, "log_likelihood": likelihood}


def _entropy(rows: np.ndarray, phi: np.ndarray, total: float) -> float:
    """Return these rows' part of the entropy of a mode's totals. A row's total is its product with Phi."""
    return -float(x_log_x((rows * phi).sum(axis=1) / total).sum())


def _violation(rows: np.ndarray, phi: np.ndarray, totals: np.ndarray, scale: float) -> float:
    """Return the KKT violation: at an optimum, each entry's expected count or else its slope is zero."""
    return float(np.abs(np.minimum(rows * totals / scale, 1 - phi * reciprocal(totals))).max())

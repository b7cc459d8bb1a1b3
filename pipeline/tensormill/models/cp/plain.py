"""The plain solver of CP: how a fit starts, and which row-solvers and terms its sweeps have."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import nodes_of
from tensormill.models.cp.als import AllCells, Als, Term
from tensormill.models.cp.completion import ObservedCells
from tensormill.models.cp.constraints import Constraints
from tensormill.models.cp.extrapolation import extrapolated_sweep
from tensormill.models.cp.row_solvers import RowSolver, rescaled, row_solver
from tensormill.models.cp.sides import Coupled, Side, SideErrors
from tensormill.models.cp.sparsity import L1Penalty
from tensormill.models.cp.starts import starting_factors
from tensormill.models.cp.state import CpAnswer, CpState
from tensormill.models.shared.agreement import sketch_of
from tensormill.models.shared.least_squares import objective_noise
from tensormill.models.shared.warm_start import WarmStart
from tensormill.spec.options.cp import CpOptions

_PREPARING_SWEEPS = 6
_CENTRED = 0.9
_DAMPING = 30.0
"""Under such a ridge a sweep is nearly a power iteration, which finds what many observations share."""
_MOST_PASSES = 10
_FREE_WORK = 1 << 16
"""Multiplications that take no longer than scheduling a solve does."""


@dataclass
class PlainCp(Algorithm[CpState, CpAnswer]):
    x: Blocks
    options: CpOptions
    executor: Executor
    init: WarmStart | None = None
    constraints: Constraints = field(default_factory=Constraints)
    loss: AllCells | ObservedCells = field(default_factory=AllCells)
    nnz: int = 0
    sides: Sequence[Side] = ()

    def __post_init__(self) -> None:
        self.noise = objective_noise(self.options.dtype)
        strength, rules = self.options.l1 * self.x.norm * self.loss.density**0.5, self.constraints
        self.l1 = L1Penalty(self.x, rules.sparse, strength) if rules.sparse else None
        # A signed mode goes first, since it can give a start the data's sign.
        free = (mode for mode in range(len(self.x.axes)) if mode not in rules.fixed)
        self.modes = sorted(free, key=rules.nonnegative.__contains__)
        terms: list[Term] = [self.l1] if self.l1 else []
        if self.sides:
            terms.append(SideErrors(self.sides, nonnegative=self.options.nonnegative is True))
        self.als = Als(self.x, self.loss, {mode: self.solver(mode) for mode in self.modes}, terms)

    def solver(self, mode: int) -> RowSolver:
        # Coordinate descent takes as many passes as cost a fraction of the product, whatever the plan.
        rank = self.options.rank
        work = self.nnz * (len(self.x.axes) - 1) * rank // 8 + _FREE_WORK
        passes = min(_MOST_PASSES, 1 + work // (self.x.axes[mode].length * rank**2))
        solver = row_solver(mode, self.constraints, self.l1, passes, is_first=mode == self.modes[0])
        return Coupled(solver, mode, self.sides, self.x.norm) if self.sides else solver

    def start(self, number: int) -> CpState:
        axes, rank, init = self.x.axes, self.options.rank, self.init if number == 0 else None
        state = self.first_state(starting_factors(axes, self.options, number, self.init, self.constraints))
        if self._needs_damping and not init:
            state = self._prepared(state, replace(self.loss, ridge=_DAMPING))
        if self.l1:
            if not (init and init.model.options.get("l1") and init.model.options["rank"] >= rank):
                # A random start explains so little that the penalty would end every component at once.
                state = self._prepared(state, self.loss)
            state = self.als.refreshed(state, *range(len(axes)))
        if self.sides and init and init.factors[0].shape[1] >= rank:
            # Unit columns have lost the model's weights, and the first solves would undo its balance.
            last = self.modes[-1]
            state = rescaled(state, last, self.loss.equations(self.x, state, last), self.l1)
            state = self.als.with_factor(state, last, state.factors[last])
        return state

    def first_state(self, factors: list[Panels]) -> CpState:
        state = CpState(factors, [factor.gram() for factor in factors], is_scaled=self.l1 is not None)
        return self.als.refreshed(state, *range(len(factors)))

    def step(self, state: CpState, sweep: int) -> CpState:
        # A fixed mode's side factor, if non-negative, has not yet reached its optimum.
        state = self.als.refreshed(state, *self.constraints.fixed)
        if self.options.extrapolate:
            return extrapolated_sweep(self.als, self.constraints, state, sweep, self.noise, self.executor)
        return self.als.sweep(state)

    def sketch(self, state: CpState) -> Node:
        return sketch_of(state.factors)

    def answer(self, state: CpState) -> CpAnswer:
        return CpAnswer(state.factors, state.grams, state.sides)

    def verdict(self, answer: CpAnswer) -> tuple[Sequence[Node], dict[str, float]]:
        """Return the Gram matrices of a finished fit, and what `transform` needs to know of its data."""
        if isinstance(self.loss, AllCells):
            return answer.grams, {}
        facts = {"observed": self.loss.observed, "observed_mean": self.loss.mean / self.x.scale}
        return answer.grams, facts | {"observed_variation": self.loss.variation}

    @property
    def _needs_damping(self) -> bool:
        """Whether a positive start has no mean to follow, and would settle on single observations."""
        is_centred = isinstance(self.loss, ObservedCells) and self.loss.variation > _CENTRED
        # Side matrices would take over the components that damping has made light.
        return is_centred and not self.constraints.nonnegative and not any(side.weight for side in self.sides)

    def _prepared(self, start: CpState, loss: AllCells | ObservedCells) -> CpState:
        """Return the start that a few sweeps of this `loss` lead to, with no L1 penalty."""
        als = replace(self, loss=loss, constraints=replace(self.constraints, sparse=frozenset())).als
        state = replace(start, is_scaled=False)
        for _ in range(_PREPARING_SWEEPS):
            state = als.sweep(state)
            self.executor.compute(nodes_of(state), "start")
        return replace(state, is_start=True, is_scaled=start.is_scaled)

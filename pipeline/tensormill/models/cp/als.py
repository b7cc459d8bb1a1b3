"""A sweep of alternating least squares for CP (Kolda and Bader 2009): product, solve, normalise, Gram.

    minimise  (|X - sum_r w_r a1_r x ... x aN_r|^2 + ridge * sum_r w_r^2) / |X|^2,    with unit columns an_r

Factor A_n is I_n x rank. For each mode in turn, with Gamma the elementwise product of the other modes' Gram
matrices A_m'A_m, the mode's row-solver finds the rows of

    A_n (Gamma + ridge * diag(Gamma)) = mttkrp(X, n)

exactly, or under its constraint. The weights stay inside the factors until the end, which saves a pass over
each. A sweep reads the nonzeros once per mode, or twice in all if they form long fibres. It holds the factors
twice (before and after), and one product.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.models.cp.completion import ObservedCells
from tensormill.models.cp.row_solvers import RowSolver
from tensormill.models.cp.state import CpState
from tensormill.models.shared.algebra import ridged
from tensormill.models.shared.kruskal import metrics, unit_columns
from tensormill.models.shared.least_squares import Equations


@dataclass(frozen=True)
class Als:
    x: Blocks
    loss: "AllCells | ObservedCells"
    solvers: Mapping[int, RowSolver]
    """By mode, in the order of a sweep. A fixed mode has none."""
    terms: Sequence["Term"] = ()

    def sweep(self, state: CpState, first: Equations | None = None) -> CpState:
        """Solve once for each factor. `first` are the first mode's equations, if they are known."""
        for mode, solver in self.solvers.items():
            equations, first = first or self.loss.equations(self.x, state, mode), None
            factor = solver.solve(equations, state)
            factor = self.normalised(state, mode, factor)
            state = self.with_factor(state, mode, factor)
        return self.measured(replace(self.loss.summarised(state), is_start=False), mode, equations)

    def normalised(self, state: CpState, mode: int, factor: Panels) -> Panels:
        """Return unit columns in a first sweep, where products of a poor start's factors could underflow."""
        keeps_weights = not state.is_start or state.is_scaled or mode == list(self.solvers)[-1]
        return factor if keeps_weights else unit_columns(factor)

    def with_factor(self, state: CpState, mode: int, factor: Panels) -> CpState:
        """Return the state with this factor and its Gram matrix."""
        return self.refreshed(state.with_factor(mode, factor, factor.gram()), mode)

    def refreshed(self, state: CpState, *modes: int) -> CpState:
        """Return the state with every term brought up to date with the factors of these modes."""
        for term, mode in product(self.terms, modes):
            state = term.refreshed(state, mode)
        return state

    def measured(self, state: CpState, mode: int, equations: Equations) -> CpState:
        """Return the state with its metrics, which follow from any mode's equations without a pass."""
        fit = self.loss.metrics(self.x, state, mode, equations)
        for term in self.terms:
            fit = term.added_to(fit, state)
        return replace(state, metrics=fit)


@dataclass(frozen=True)
class AllCells:
    """The squared error over every cell: an absent entry is zero."""

    ridge: float = 0.0
    density: float = 1.0
    """The share of the cells that the model was fitted to, which scales its penalties."""

    def equations(self, x: Blocks, state: CpState, mode: int) -> Equations:
        others = state.grams[:mode] + state.grams[mode + 1 :]
        return Equations(x.mttkrp(state.factors, mode), small(ridged, self.ridge * self.density, *others))

    def summarised(self, state: CpState) -> CpState:
        return state

    def metrics(self, x: Blocks, state: CpState, mode: int, equations: Equations) -> Node:
        dots = equations.product.column_dots(state.factors[mode])
        return small(metrics, x.norm, self.ridge, dots, *state.grams)


class Term(Protocol):
    """A further term of the objective: an L1 penalty, or the errors of side matrices."""

    def refreshed(self, state: CpState, mode: int) -> CpState:
        """Return the state with what this term derives from the factor of `mode`."""

    def added_to(self, fit: Node, state: CpState) -> Node:
        """Return the metrics `fit` with this term in their objective."""

"""Clusters of series that predict themselves (Ruan, Jin, Lee and Huang 2009).

    minimise  J = sum_ik P_ik E_ik + ridge |Phi|^2 + size_penalty sum_k n_k^2,     n_k = sum_i P_ik

Each row of P lies on the simplex. E_ik is the error of predicting series i with its coefficients Phi_i, each
other parent j scaled by P_jk. A sweep lowers J in P, and then solves for Phi, series by series.

The first sweep has the Phi of one undivided cluster. That of the starting clusters would lack the very
coefficients that could justify a move.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm, Outcome, iterate
from tensormill.engine.fitting.state import State, gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.independent_sets import Children, move_independent_sets
from tensormill.kernels.memberships import cost
from tensormill.models.granger.newton import minimise
from tensormill.models.granger.regressions import Regressions, Solution
from tensormill.models.granger.spectral import affinities, embedding, filled, halves, spectral_clusters
from tensormill.spec.options.granger import GrangerOptions


class _Memberships(State):
    shares: np.ndarray | Node
    """P, which is series x clusters."""
    fits: list[Node]
    """Phi and the costs, by panel."""


def hard_cost(solution: Solution, clusters: np.ndarray, size_penalty: float) -> float:
    return float(solution.costs.sum() + size_penalty * np.square(np.bincount(clusters)).sum())


@dataclass(eq=False)
class Decomposition(Algorithm[_Memberships, np.ndarray | Node]):
    regressions: Regressions
    options: GrangerOptions
    init: np.ndarray | None = None
    """Earlier memberships, with zeros in the rows and columns that are new."""
    pieces: int = 0
    """How many clusters the series of a bipartition are expected to hold in the end."""
    x, noise = None, 1e-12

    @cached_property
    def undivided(self) -> Solution:
        return self.regressions.solve(np.zeros(len(self.regressions), np.int64))

    @cached_property
    def size_penalty(self) -> float:
        """The given one, or one by which a cluster must hold more of the others' help than chance would."""
        if self.options.size_penalty is not None:
            return self.options.size_penalty
        alone, whole = self.regressions.solve(np.arange(len(self.regressions))), self.undivided
        saved = alone.costs.sum() - whole.costs.sum()
        # Halves that are to be split again need not be even: of three clusters, one takes two.
        return 2 / max(2, self.pieces) * max(0.0, float(saved)) / len(self.regressions) ** 2

    @cached_property
    def _affinity(self) -> csr_array:
        return affinities(self.regressions.parents, self.undivided.coefficients)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return embedding(self._affinity, self.options.rank)

    @cached_property
    def _family(self) -> Node:
        parents, significant = self.regressions.parents, self.regressions.significant
        return self.regressions.executor.share((parents, Children.of(parents, significant)))

    def first_clusters(self, number: int) -> np.ndarray:
        rank, rows = self.options.rank, np.arange(len(self.regressions))
        if rank == 1:
            return np.zeros_like(rows)
        if self.init is not None and not number:
            earlier = np.where(self.init.any(axis=1), self.init.argmax(axis=1), rows % rank)
            return filled(earlier, self._affinity, rank)
        if self.pieces > 2 and not number:
            return halves(self._affinity, self.pieces)
        return spectral_clusters(self._vectors, (self.options.seed, number) if number else None)

    def start(self, number: int) -> _Memberships:
        shares = np.eye(self.options.rank)[self.first_clusters(number)]
        return _Memberships(shares, self.regressions.fits(self.undivided))

    def step(self, state: _Memberships, sweep: int) -> _Memberships:
        before, options, forms = state.shares, self.options, self.regressions.forms(state.fits)
        shares = small(_moved, self._family, before, self.size_penalty, options.method, options.tol, *forms)
        fitted_to = before if sweep else np.ones((len(self.regressions), 1))
        fits = self.regressions.refits(state.fits, fitted_to, shares)
        costs = [Node(np.sum, fit[1], lane=fit.lane) for fit in fits]
        return _Memberships(shares, fits, metrics=small(_metrics, shares, self.size_penalty, *costs))

    def answer(self, state: _Memberships) -> np.ndarray | Node:
        return state.shares

    def run(self, work: Workspace) -> Outcome[np.ndarray]:
        """Return the outcome, whose results are the shares."""
        outcome = iterate(self, self.options, work)
        return Outcome(gather(outcome.results, work.executor), outcome.history, outcome.metrics)


def _moved(
    family: tuple[np.ndarray, Children],
    shares: np.ndarray,
    size_penalty: float,
    method: str,
    tol: float,
    *panels: np.ndarray,
) -> np.ndarray:
    if method == "mwis":
        return move_independent_sets(panels, *family, shares, size_penalty)
    return minimise(partial(cost, np.concatenate(panels), family[0], size_penalty=size_penalty), shares, tol)


def _metrics(shares: np.ndarray, size_penalty: float, *costs: float) -> dict[str, float]:
    return {"objective": float(sum(costs) + size_penalty * np.square(shares.sum(axis=0)).sum())}

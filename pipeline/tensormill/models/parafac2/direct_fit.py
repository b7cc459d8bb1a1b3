"""PARAFAC2 by direct fitting (Kiers, ten Berge and Bro 1999).

    minimise  sum_k |X_k - U_k H S_k V'|^2 / |X|^2,  where U_k'U_k = I and S_k = diag(W[k])

Slice X_k is rows_k x columns, V is columns x rank, H is rank x rank and W is slices x rank. A sweep is

    U_k  = polar(X_k V S_k H')
    W[k] = diag(H' U_k' X_k V) (H'H * V'V)^+
    H    = (sum_k U_k' X_k V S_k) (W'W * V'V)^+
    V    = (sum_k X_k' U_k H S_k) (H'H * W'W)^+

A slice of fewer rows than the rank is fitted as if it had rows of zeros below it. A sweep reads the nonzeros
twice, and holds two matrices as tall as all slices together. Only V, H and W pass from one to the next.
"""

from dataclasses import dataclass, replace

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.ragged_blocks import RaggedBlocks
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import Saved, State, nodes_of
from tensormill.models.parafac2.bases import Projected
from tensormill.models.shared.algebra import beyond, gram_of
from tensormill.models.shared.kruskal import leading_signs, metrics, unit_columns
from tensormill.models.shared.least_squares import constant, inverse, objective_noise, solved
from tensormill.models.shared.rotation import varimax
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.svd.solver import rough_factors
from tensormill.spec.options.parafac2 import Parafac2Options
from tensormill.store.ragged import COLUMN, SLICE

_PLAIN_SWEEPS = 2
_VARIMAX_STEPS = 15


class Factors(Saved):
    v: Panels
    w: Panels
    h: Node


class Momentum(State):
    factors: Factors
    previous: Factors
    streak: int = 0
    """The sweeps since momentum last failed."""


@dataclass
class DirectFit(Algorithm[Momentum, Factors]):
    x: RaggedBlocks
    options: Parafac2Options
    executor: Executor
    init: WarmStart | None

    def __post_init__(self) -> None:
        self.noise = objective_noise(self.options.dtype)

    def _sweep(self, old: Factors) -> tuple[Factors, Node]:
        """Return the factors after the four updates, and their metrics."""
        u, v_gram = Projected.of(self.x, old.v).bases(old.h, old.w), old.v.gram()
        w = solved(old.w, u.w_product(old.h), [small(gram_of, old.h), v_gram], self.options.nonnegative)
        w_gram = w.gram()
        h = small(np.matmul, u.h_product(w), small(inverse, w_gram, v_gram))
        grams, product = [small(gram_of, h), w_gram], self.x.mttkrp([u.times(h, w), None], COLUMN)
        v = solved(old.v, product, grams, self.options.nonnegative)
        return Factors(v, w, h), small(metrics, self.x.norm, 0.0, product.column_dots(v), v.gram(), *grams)

    def step(self, state: Momentum, sweep: int) -> Momentum:
        """Sweep from a little beyond the state (Nesterov's momentum), or if that gains too little, from it.

        So the objective never rises, and only a plain sweep ends a fit.
        """
        if (streak := state.streak) >= _PLAIN_SWEEPS:
            assert state.metrics
            new, fit = self._sweep(_extrapolated(state.factors, state.previous, (streak - 1) / (streak + 2)))
            after, before = self.executor.fetch(fit, state.metrics, keep=nodes_of(new), name="sweep")
            if after["objective"] < before["objective"] * (1 - (self.options.tol or 0)) - self.noise:
                return Momentum(new, state.factors, streak + 1, metrics=fit)
            streak = 0
        new, fit = self._sweep(state.factors)
        return Momentum(new, state.factors, streak + 1, metrics=fit)

    def start(self, number: int) -> Momentum:
        options, axes = self.options, self.x.axes
        v, w = (axes[mode].random(options.rank, (options.seed, number, mode)) for mode in (COLUMN, SLICE))
        h = np.eye(options.rank)
        if self.init and not number:
            (v, w), parts = inherited(self.init).fill_in([v, w]), self.init.model.arrays
            w = unit_columns(w)
            if "h" in parts and parts["weights"].all() and len(parts["h"]) == len(h):
                h = parts["h"] * (parts["weights"] / parts["weights"][0])
        else:
            w = constant(axes[SLICE], np.ones(options.rank))
            if not number:
                v = rough_factors(self.x.matrix, options, self.executor)[COLUMN]
                # Every rotation fits alike so far, and the components of sparse data lie near the simplest.
                (gram,) = self.executor.fetch(v.gram(), keep=v.parts)
                v = v @ varimax(v, gram, self.executor, _VARIMAX_STEPS)
        if options.nonnegative:
            v = v.scaled(leading_signs(v, self.executor)).map(np.maximum, 0)
        factors = Factors(unit_columns(v), w, small(identity, h))
        return Momentum(factors, factors)

    def answer(self, state: Momentum) -> Factors:
        return state.factors


def inherited(init: WarmStart) -> WarmStart:
    """Return the warm start of V and W alone, which determine the bases."""
    return replace(init, factors=init.factors[COLUMN:])


def _extrapolated(new: Factors, old: Factors, jump: float) -> Factors:
    v, w = new.v.map(beyond, old.v, jump), new.w.map(beyond, old.w, jump)
    return Factors(v, w, small(beyond, new.h, old.h, jump))

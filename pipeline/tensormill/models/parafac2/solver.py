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

from tensormill.engine.arrays.panels import Axis, Panels
from tensormill.engine.arrays.ragged_blocks import RaggedBlocks, lay_out_ragged
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import DictState, iterate_dicts
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.parafac2 import projection, slicing
from tensormill.models.parafac2.bases import Projected
from tensormill.models.shared.kruskal import canonical, diagnose, leading_signs, metrics, unit_columns
from tensormill.models.shared.least_squares import constant, inverse, objective_noise, solved
from tensormill.models.shared.rotation import varimax
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.models.svd import solver as svd
from tensormill.spec.options.parafac2 import Parafac2Options
from tensormill.store.models import ModelData
from tensormill.store.ragged import COLUMN, SLICE, stacked
from tensormill.store.tensors import TensorData

_PLAIN_SWEEPS = 2
_VARIMAX_STEPS = 15
_TOL, _PARALLEL_TOL = 1e-6, 1e-3
"""On text, later sweeps gain next to nothing by making H ill-conditioned, which harms retrieval."""


def _beyond(new: np.ndarray, old: np.ndarray, jump: float) -> np.ndarray:
    return new + jump * (new - old)


def _gram(matrix: np.ndarray) -> np.ndarray:
    return np.asarray(matrix.T @ matrix)


@dataclass
class DirectFit:
    x: RaggedBlocks
    options: Parafac2Options
    executor: Executor
    init: WarmStart | None
    noise: float
    results: tuple[str, ...] = ("v", "w", "h")

    def start(self, number: int) -> DictState:
        options, axes = self.options, self.x.axes
        v, w = (axes[mode].random(options.rank, (options.seed, number, mode)) for mode in (COLUMN, SLICE))
        h = np.eye(options.rank)
        if self.init and not number:
            v, w, h = _warm(self.init, v, w)
        else:
            w = constant(axes[SLICE], np.ones(options.rank))
            if not number:
                v = svd.rough_factors(self.x.matrix, options, self.executor)[COLUMN]
                # Every rotation fits alike so far, and the components of sparse data lie near the simplest.
                (gram,) = self.executor.fetch(v.gram(), keep=v.parts)
                v = v @ varimax(v, gram, self.executor, _VARIMAX_STEPS)
        if options.nonnegative:
            v = v.scaled(leading_signs(v, self.executor)).map(np.maximum, 0)
        return {"v": unit_columns(v), "w": w, "h": small(identity, h), "run": 0}

    def step(self, state: DictState, sweep: int) -> DictState:
        """Sweep from a little beyond the state (Nesterov's momentum), or if that gains too little, from it.

        So the objective never rises, and only a plain sweep ends a fit. `run` counts sweeps since the last.
        """
        (v, w, h), run = (state[name] for name in self.results), state["run"]
        if run >= _PLAIN_SWEEPS:
            (old_v, old_w, old_h), jump = state["previous"], (run - 1) / (run + 2)
            trial = self._sweep(
                v.map(_beyond, old_v, jump), w.map(_beyond, old_w, jump), small(_beyond, h, old_h, jump)
            )
            after, before = self.executor.fetch(
                trial["metrics"], state["metrics"], keep=nodes_of(trial), name="sweep"
            )
            if after["objective"] < before["objective"] * (1 - (self.options.tol or 0)) - self.noise:
                return trial | {"previous": [v, w, h], "run": run + 1}
            run = 0
        return self._sweep(v, w, h) | {"previous": [v, w, h], "run": run + 1}

    def _sweep(self, v: Panels, w: Panels, h: Node) -> DictState:
        bases, v_gram = Projected.of(self.x, v).bases(h, w), v.gram()
        w = solved(w, bases.w_product(h), [small(_gram, h), v_gram], self.options.nonnegative)
        w_gram = w.gram()
        h = small(np.matmul, bases.h_product(w), small(inverse, w_gram, v_gram))
        grams = [small(_gram, h), w_gram]
        product = self.x.mttkrp([bases.times(h, w), None], COLUMN)
        v = solved(v, product, grams, self.options.nonnegative)
        fit = small(metrics, self.x.norm, 0.0, product.column_dots(v), v.gram(), *grams)
        return {"v": v, "w": w, "h": h, "metrics": fit}


def _shared(init: WarmStart) -> WarmStart:
    """The bases follow from the rest, so only V and W are handed down."""
    return replace(init, factors=init.factors[COLUMN:])


def _warm(init: WarmStart, v: Panels, w: Panels) -> tuple[Panels, Panels, np.ndarray]:
    (v, w), parts, h = _shared(init).fill_in([v, w]), init.model.arrays, np.eye(v.width)
    if "h" in parts and parts["weights"].all() and len(parts["h"]) == len(h):
        h = parts["h"] * (parts["weights"] / parts["weights"][0])
    return v, unit_columns(w), h


class Parafac2Solver(Solver[Parafac2Options]):
    cut = staticmethod(slicing.sliced)

    def requirements(self, tensor: TensorData, options: Parafac2Options) -> Requirements:
        starting = svd.SvdSolver().requirements(stacked(tensor), options)
        return Requirements(
            options.rank, options.dtype, copies=max(starting.copies, 4 + (options.starts > 1))
        )

    def fit(
        self, tensor: TensorData, options: Parafac2Options, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        if options.tol is None:
            options = options.model_copy(update={"tol": _PARALLEL_TOL if tensor.recipe.parallel else _TOL})
        x, executor = lay_out_ragged(tensor, self.requirements(tensor, options), work), work.executor
        noise = objective_noise(options.dtype)
        outcome = iterate_dicts(DirectFit(x, options, executor, init, noise), options, work)
        found = [outcome.results.pop(name) for name in ("v", "w")]
        whole = Axis((0, options.rank), (None,), "float64", shares_memory=False)
        found.append(whole.from_array(gather(outcome.results["h"], executor)))
        grams = gather([own.gram() for own in found], executor)
        weights, (v, w, unit), congruence = canonical(found, grams, executor)
        del found
        # Any rotation of H can pass to the bases. The symmetric H leaves each U_k nearest to U_k H.
        _, values, vectors = np.linalg.svd(gather(unit, executor))
        h = vectors.T * values @ vectors * (weights > 0)
        bases = Projected.of(x, v).bases(h * weights, w)
        u, overlaps = bases.times(np.eye(options.rank), None), bases.overlaps(h * weights, w)
        sums, v_gram = executor.fetch(overlaps, v.gram(), keep=nodes_of([u, v, w]))
        error = metrics(x.norm, 0.0, sums[-1], sums[:-1], v_gram)["relative_error"]
        ids, lineage = lineage_of(init and _shared(init), [v, w], executor)
        return ModelData(
            "parafac2",
            tensor.modes,
            work.deliver_factors((u, v, w)),
            {"weights": weights / x.scale, "h": h, "component_ids": ids},
            outcome.history,
            outcome.metrics | lineage | {"relative_error": error},
            diagnose(weights, congruence, ids),
        )

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        return projection.new_rows(model, model.arrays["h"], tensor, mode, aligned, work)

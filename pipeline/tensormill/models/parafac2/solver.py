"""PARAFAC2: its requirements and its canonical form. `direct_fit` fits it."""

import numpy as np

from tensormill.engine.arrays.panels import Axis
from tensormill.engine.arrays.ragged_blocks import lay_out_ragged
from tensormill.engine.fitting.loop import iterate
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.parafac2 import projection, slicing
from tensormill.models.parafac2.bases import Projected
from tensormill.models.parafac2.direct_fit import DirectFit, inherited
from tensormill.models.shared.kruskal import canonical, diagnose, metrics
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.models.svd import solver as svd
from tensormill.spec.options.parafac2 import Parafac2Options
from tensormill.store.models import ModelData
from tensormill.store.ragged import stacked
from tensormill.store.tensors import TensorData

_TOL, _PARALLEL_TOL = 1e-6, 1e-3
"""On text, later sweeps gain next to nothing by making H ill-conditioned, which harms retrieval."""


class Parafac2Solver(Solver[Parafac2Options]):
    cut = staticmethod(slicing.sliced)

    def requirements(self, tensor: TensorData, options: Parafac2Options) -> Requirements:
        starting = svd.SvdSolver().requirements(stacked(tensor), options)
        copies = max(starting.copies, 5 if options.starts > 1 else 4)
        return Requirements(options.rank, options.dtype, copies=copies)

    def fit(
        self, tensor: TensorData, options: Parafac2Options, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        if options.tol is None:
            options = options.model_copy(update={"tol": _PARALLEL_TOL if tensor.recipe.parallel else _TOL})
        x, executor = lay_out_ragged(tensor, self.requirements(tensor, options), work), work.executor
        outcome = iterate(DirectFit(x, options, executor, init), options, work)
        whole = Axis((0, options.rank), (None,), "float64", shares_memory=False)
        found = [outcome.results.v, outcome.results.w, whole.from_array(gather(outcome.results.h, executor))]
        _, weights, (v, w, unit), congruence = canonical(found, [part.gram() for part in found], executor)
        del found, outcome.results
        # Any rotation of H can pass to the bases. The symmetric H leaves each U_k nearest to U_k H.
        _, values, vectors = np.linalg.svd(gather(unit, executor))
        h = vectors.T * values @ vectors * (weights > 0)
        bases = Projected.of(x, v).bases(h * weights, w)
        u, overlaps = bases.times(np.eye(options.rank), None), bases.overlaps(h * weights, w)
        sums, v_gram = executor.fetch(overlaps, v.gram(), keep=nodes_of([u, v, w]))
        error = metrics(x.norm, 0.0, sums[-1], sums[:-1], v_gram)["relative_error"]
        ids, lineage = lineage_of(init and inherited(init), [v, w], executor)
        outcome.metrics |= lineage | {"relative_error": error}
        arrays = {"weights": weights / x.scale, "h": h, "component_ids": ids}
        stored, warnings = work.deliver_factors((u, v, w)), diagnose(weights, congruence, ids)
        return ModelData("parafac2", tensor.modes, stored, arrays, outcome.history, outcome.metrics, warnings)

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        return projection.new_rows(model, model.arrays["h"], tensor, mode, aligned, work)

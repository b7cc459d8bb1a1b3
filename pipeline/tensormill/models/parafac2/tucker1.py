"""Tucker1: one orthonormal basis V for the columns, and for each slice whatever rows fit it best.

    minimise  sum_k |X_k - U_k S_k V'|^2,  where V'V = I and S_k = diag(sigma * W[k])

V and sigma are those of the SVD of the stacked slices. X_k V is split into unit columns U_k, which need not
be orthogonal, and their norms S_k. The cost is that of the SVD.
"""

from dataclasses import replace

import numpy as np

from tensormill.engine.arrays.ragged_blocks import lay_out_ragged
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.parafac2 import projection, slicing
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.models.svd import solver as svd
from tensormill.spec.options.parafac2 import Tucker1Options
from tensormill.store.models import ModelData
from tensormill.store.ragged import COLUMN, SLICE, stacked
from tensormill.store.tensors import TensorData


class Tucker1Solver(Solver[Tucker1Options]):
    cut = staticmethod(slicing.sliced)

    def requirements(self, tensor: TensorData, options: Tucker1Options) -> Requirements:
        return svd.SvdSolver().requirements(stacked(tensor), options)

    def fit(
        self, tensor: TensorData, options: Tucker1Options, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        x = lay_out_ragged(tensor, self.requirements(tensor, options), work)
        values, (u, v), outcome = svd.decompose(x.matrix, options, work, init)
        w = x.squares(u).map(np.sqrt)
        factors = (x.times_slices(u, w.map(reciprocal)), v, w)
        shared = init and replace(init, factors=init.factors[COLUMN:SLICE])
        ids, lineage = lineage_of(shared, [v], work.executor)
        arrays, metrics = {"weights": values, "component_ids": ids}, outcome.metrics | lineage
        stored, warnings = work.deliver_factors(factors), svd.rank_warnings(values)
        return ModelData("tucker1", tensor.modes, stored, arrays, outcome.history, metrics, warnings)

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        return projection.new_rows(model, None, tensor, mode, aligned, work)

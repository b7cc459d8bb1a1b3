"""New slices, or new columns, against a PARAFAC2 or Tucker1 model that stays fixed."""

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.arrays.ragged_blocks import RaggedBlocks, lay_out_ragged
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.models.parafac2.bases import Projected
from tensormill.models.parafac2.slicing import check_slices
from tensormill.models.shared.algebra import gram_of, reciprocal
from tensormill.models.shared.least_squares import constant, placed, settled, solved
from tensormill.models.shared.solver import Aligned
from tensormill.store.models import ModelData
from tensormill.store.ragged import COLUMN, SLICE
from tensormill.store.tensors import TensorData


def new_rows(
    model: ModelData, h: np.ndarray | None, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
) -> np.ndarray:
    """Return rows of W for new slices, or of V for new columns. Without an `h`, the model is Tucker1."""
    check_slices(tensor)
    weights = model.arrays["weights"]
    if not tensor.norm:
        return np.zeros((tensor.shape[mode], len(weights)))
    x = lay_out_ragged(tensor, Requirements(len(weights)), work)
    u, v, w = placed(x.axes, aligned)
    if u and w:
        rows = _columns(x, model, np.eye(u.width) if h is None else h, u, w, work.executor)
    else:
        rows = _slices(x, model, h, v, work.executor)
    return np.array(gather(rows.scaled(reciprocal(weights * x.scale)), work.executor))


def _columns(
    x: RaggedBlocks, model: ModelData, h: np.ndarray, u: Panels, w: Panels, executor: Executor
) -> Panels:
    product = x.mttkrp([x.times_slices(u @ h, w), None], COLUMN)
    grams, nonnegative = [h.T @ h, gram_of(model.factors[SLICE])], model.options.get("nonnegative", False)
    executor.compute(product.parts, "projecting")
    start = constant(x.axes[COLUMN], np.zeros(u.width))
    return settled(lambda v: solved(v, product, grams, nonnegative), start, executor)


def _slices(x: RaggedBlocks, model: ModelData, h: np.ndarray | None, v: Panels, executor: Executor) -> Panels:
    projected = Projected.of(x, v)
    if h is None:
        return x.squares(projected.product).map(np.sqrt)
    nonnegative = model.options["nonnegative"]
    grams = [h.T @ h, gram_of(model.factors[COLUMN])]
    executor.compute(projected.roots, "projecting")
    start = constant(x.axes[SLICE], model.arrays["weights"] / model.arrays["weights"][0])
    return settled(
        lambda w: solved(w, projected.bases(h, w).w_product(h), grams, nonnegative), start, executor
    )

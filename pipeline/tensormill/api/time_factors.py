"""A model's components as series over its time mode."""

from dataclasses import replace

import numpy as np

from tensormill.analysis.summaries.base import summary_of
from tensormill.api.arrays.from_arrays import from_array
from tensormill.api.tensor import Tensor
from tensormill.recipes.time_axis import time_mode
from tensormill.store.models import ModelData


def time_factors(model: ModelData, time: str | None) -> Tensor:
    """Return the component x time matrix, labelled by the components' ids."""
    at, summary = time_mode(model.modes, time), summary_of(model)
    factor = np.concatenate([chunk for _, chunk in summary.loadings(at)])
    tensor = from_array(factor.T, ["component", "time"], [summary.columns(at).ids.tolist(), None], "zero")
    return Tensor(replace(tensor, modes=(tensor.modes[0], model.modes[at]), made_from=model.made_from))

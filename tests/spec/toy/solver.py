"""A toy model of one component: the product of the tensor's marginal distributions."""

import numpy as np
from tests.spec.toy.options import MarginOptions

from tensormill.models.shared.solver import Solver
from tensormill.store.models import ModelData


def _margins(entries, shape, power):
    indices, values = entries
    return [np.bincount(rows, values**power, length) for rows, length in zip(indices, shape, strict=True)]


class MarginSolver(Solver[MarginOptions]):
    def fit(self, tensor, options, work, init):
        found = work.executor.over(tensor, _margins, tensor.shape, options.power).results()
        margins = [sum(parts) for parts in zip(*found, strict=True)]
        total = margins[0].sum()
        factors = tuple(margin[:, None] / total for margin in margins)
        return ModelData("margins", tensor.modes, factors, {"weights": np.array([total])})

"""A toy model of one component: the product of the tensor's marginal distributions."""

import numpy as np
from tests.spec.toy.options import MarginOptions

from tensormill.models.shared.solver import Solver
from tensormill.store.models import ModelData


def _margins(partition, shape, power):
    indices, values = partition.load()
    return [np.bincount(rows, values**power, length) for rows, length in zip(indices, shape, strict=True)]


class MarginSolver(Solver[MarginOptions]):
    def fit(self, tensor, options, work, init):
        calls = [(partition, tensor.shape, options.power) for partition in tensor.partitions]
        margins = [sum(parts) for parts in zip(*work.executor.map(_margins, calls, "summing"), strict=True)]
        total = margins[0].sum()
        factors = tuple(margin[:, None] / total for margin in margins)
        return ModelData("margins", tensor.modes, factors, {"weights": np.array([total])})

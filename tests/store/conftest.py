import numpy as np
import pytest

import tensormill as tm

LABELS = {"who": ["ana", "ben", "chen"], "what": ["x", "y"], "when": ["mon", "tue", "wed", "thu"]}


@pytest.fixture(params=["tensor", "model"])
def make(request):
    """Makes a small tensor or model whose every number follows from `level`."""

    def tensor(level=1.0):
        return tm.tensor(np.arange(1, 25).reshape(3, 2, 4) * level, labels=LABELS)

    def model(level=1.0):
        factors = [np.arange(2.0 * len(labels)).reshape(-1, 2) * level for labels in LABELS.values()]
        return tm.model(([2 * level, level], factors), labels=LABELS)

    return {"tensor": tensor, "model": model}[request.param]


@pytest.fixture
def contents():
    """Everything that a tensor or a model holds, as plain lists."""

    def read(subject):
        arrays = subject.to_coo() if isinstance(subject, tm.Tensor) else [subject.weights, *subject.factors]
        return [subject.modes, *(array.tolist() for array in (*arrays, *subject.labels))]

    return read

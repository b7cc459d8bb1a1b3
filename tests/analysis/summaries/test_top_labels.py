import numpy as np
import pytest

import tensormill as tm
from support import random_sparse


@pytest.mark.parametrize(("top", "labels"), [(1, "c"), (2, "ca"), (3, "cad"), (99, "cade")])
def test_components_go_by_magnitude_then_by_row_and_omit_zeros(top, labels):
    loadings = dict(zip("abcde", [0.5, 0.0, -0.9, 0.5, 0.1], strict=True))
    model = tm.model(([7], [np.c_[list(loadings.values())], [[1]]]), labels={"who": "abcde", "what": "x"})
    (component,) = tm.show(model, top=top)["components"]
    assert (component["component"], component["weight"]) == (1, 7)
    assert component["modes"]["who"] == [{"label": label, "loading": loadings[label]} for label in labels]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_a_tensor_shows_shares_of_the_squared_norm(spread, scale):
    dense = random_sparse((9, 8, 7), 0.6)
    shares = np.square(dense).sum(axis=(0, 2)) / np.square(dense).sum()
    assert tm.show(dense * scale, top=3)["modes"]["mode2"] == [
        {"label": str(row), "share": pytest.approx(shares[row])} for row in np.argsort(-shares)[:3]
    ]


def test_an_empty_tensor_shows_nothing():
    assert tm.show(np.zeros((2, 2)))["modes"] == {"mode1": [], "mode2": []}

"""Stores that format 1 wrote must open for ever, so `format-1.zip` is never regenerated.

It holds this invented log by month, and an exact rank-2 model of it:

    sender,recipient,time,count
    ana,Zoë,2024-01-05,1
    ana,Zoë,2024-01-09,2
    ana,Zoë,2024-03-02,4
    007,ana,2024-03-20,2
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tensormill as tm
from support import cells
from tensormill.cli.views.render import render

ARCHIVE = Path(__file__).with_name("format-1.zip")
PEOPLE, MONTHS = ["007", "Zoë", "ana"], ["2024-01", "2024-02", "2024-03"]


@pytest.fixture(params=["unpacked", "zipped"])
def url(request, tmp_path):
    if request.param == "zipped":
        return lambda name: f"zip://{name}::{ARCHIVE}"
    shutil.unpack_archive(ARCHIVE, tmp_path)
    return lambda name: tmp_path / name


def test_the_tensor(url):
    x = tm.open(url("tensor.zarr"))
    assert (x.modes, x.shape, x.absent) == (("sender", "recipient", "time"), (3, 3, 3), "zero")
    assert [labels.tolist() for labels in x.labels] == [PEOPLE, PEOPLE, MONTHS]
    assert cells(x) == {
        ("ana", "Zoë", "2024-01"): 3,
        ("ana", "Zoë", "2024-03"): 4,
        ("007", "ana", "2024-03"): 2,
    }
    assert "4 rows from 1 file" in render(tm.info(x, verify=True))


def test_the_model(url):
    model = tm.open(url("model.zarr"))
    assert [labels.tolist() for labels in model.labels] == [PEOPLE, PEOPLE, MONTHS]
    np.testing.assert_allclose(model.weights, [5, 2])
    expected = [[[0, 1], [0, 0], [1, 0]], [[0, 0], [1, 0], [0, 1]], [[0.6, 0], [0, 0], [0.8, 1]]]
    np.testing.assert_allclose(model.factors, expected, atol=1e-12)
    np.testing.assert_allclose(model.transform(url("tensor.zarr")), expected[2], atol=1e-12)
    assert model.relative_error == pytest.approx(0, abs=1e-7)
    assert len(model.history["seconds"]) == 3
    assert "cp of rank 2" in render(tm.info(url("model.zarr"), verify=True))

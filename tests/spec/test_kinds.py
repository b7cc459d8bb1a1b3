"""A new model is its own files and one entry in `KINDS`."""

import json
import pkgutil

import numpy as np
import polars as pl
import pytest
from tests.spec.toy.options import MarginOptions

import tensormill as tm
from tensormill.cli.main import invoke
from tensormill.spec.kinds import KINDS, Kind

TOY = Kind("margins", "Fit a toy.", MarginOptions, solver="tests.spec.toy.solver:MarginSolver")
COUNTS = np.array([[1, 2, 0], [3, 0, 4]])
JOB = """
[[steps]]
name = "fit"
command = "fit margins"
input = "x.zarr"
output = "job.zarr"
rank = 1
power = 2

[[steps]]
command = "export"
input = "job.zarr"
output = "job.csv"
"""


@pytest.fixture
def toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(KINDS, TOY.name, TOY)
    tm.tensor(COUNTS, labels={"who": ["ana", "ben"], "what": ["x", "y", "z"]}).save("x.zarr")
    yield
    vars(tm).pop(TOY.name, None)


def printed(capsys, line):
    assert invoke(line.split()) == 0
    return capsys.readouterr().out


@pytest.mark.usefixtures("toy")
def test_a_new_kind_is_fitted_shown_exported_and_reported(where, tmp_path):
    model = tm.margins("x.zarr", 1, output="m.zarr", **where)
    assert (model.kind, model.weights.tolist()) == ("margins", [10])
    assert tm.show("m.zarr", top=1)["components"][0]["modes"]["who"] == [{"label": "ben", "loading": 0.7}]
    tm.export("m.zarr", "m.csv")
    assert pl.read_csv("m.csv")["loading"].to_list() == [0.3, 0.7, 0.4, 0.2, 0.4]
    assert tm.report("m.zarr", "m.html")["figures"] == ["components"]
    assert "ben" in (tmp_path / "m.html").read_text()
    with pytest.raises(tm.InputError, match="a margins model takes no new slices"):
        model.transform(COUNTS)


@pytest.mark.usefixtures("toy")
def test_a_new_kind_has_flags_a_plan_and_a_job_step(capsys, tmp_path):
    assert "margins of rank 1" in printed(capsys, "fit margins x.zarr --rank 1 --power 2 -o m.zarr")
    assert "component 1, weight 30" in printed(capsys, "show m.zarr")
    assert json.loads(printed(capsys, "fit margins x.zarr --rank 1 --dry-run --json"))["nnz"] == 4
    (tmp_path / "job.toml").write_text(JOB)
    for status in ("done", "skipped"):
        assert [step["status"] for step in tm.run("job.toml")["steps"]] == [status] * 2
    assert pl.read_csv("job.csv")["weight"].to_list() == [30] * 5


@pytest.mark.usefixtures("toy")
def test_a_store_of_an_unknown_kind_is_still_shown():
    tm.margins("x.zarr", 1, output="m.zarr")
    del KINDS[TOY.name]
    assert tm.show("m.zarr")["components"][0]["weight"] == 10


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_target_exists(kind):
    for target in filter(None, (kind.solver, kind.summary, kind.view, kind.text, kind.upgrade)):
        assert pkgutil.resolve_name(target)

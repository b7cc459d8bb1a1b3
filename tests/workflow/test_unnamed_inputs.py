"""A step runs again when something changes that it reads without being told to."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tensormill as tm
from tensormill.workflow import unnamed_inputs
from tensormill.workflow.jobs import read_job

pytestmark = pytest.mark.usefixtures("project")
STEP = '[[steps]]\nname = "{}"\ncommand = "{}"\ninput = "{}"\noutput = "{}"\n'


def save_tensor(seed):
    values = np.random.default_rng(seed).poisson(3, (5, 5, 12))
    return tm.tensor(values, modes=["a", "b", "day"]).save("data/x.zarr", overwrite=True)


def runs(job="job.toml"):
    """Whether the job's last step runs, as a dry run has foretold."""
    foretold, step = (tm.run(job, dry_run=dry)["steps"][-1] for dry in (True, False))
    assert (foretold["status"] == "would run") == (step["status"] == "done")
    return step["status"] == "done", step["result"].get("warnings")


@pytest.fixture(params=[("anomalies", "found.csv"), ("report", "time.svg")], ids=lambda step: step[0])
def command(request):
    tm.cp(save_tensor(0), 1, output="data/m.zarr")
    Path("job.toml").write_text(STEP.format("last", request.param[0], "data/m.zarr", request.param[1]))
    return request.param[0]


def test_a_step_follows_its_models_tensor(command):
    assert [runs(), runs()] == [(True, []), (False, [])]
    save_tensor(1)
    has_run, (warning,) = runs()
    assert has_run
    assert "tensor was not found" in warning
    shutil.rmtree("data/x.zarr")
    assert not runs()[0]
    save_tensor(0)
    assert runs() == (True, [])


@pytest.mark.parametrize("command", [("report", "time.svg")], indirect=True)
def test_a_report_is_made_again_once_a_damaged_tensor_is_mended(command):
    next(Path("data/x.zarr").rglob("entries/0/values/c/0")).write_bytes(b"damaged")
    assert runs()[1][0].startswith("No anomalies are marked")
    save_tensor(0)
    assert runs() == (True, [])


@pytest.mark.parametrize("command", [("anomalies", "found.csv")], indirect=True)
def test_a_job_finds_the_tensor_beside_a_model_that_has_moved(command):
    shutil.move("data", "moved")
    Path("job.toml").write_text(Path("job.toml").read_text().replace("data/", "moved/"))
    assert runs() == (True, [])


def test_a_dry_run_sees_that_an_earlier_step_would_replace_the_tensor():
    Path("logs/a.csv").write_text("a,b,day\n" + "".join(f"{at % 3},{at % 4},{at % 11}\n" for at in range(90)))
    tm.cp(tm.ingest_table("logs/a.csv", "x.zarr", modes="a,b,day"), 1, output="m.zarr")
    ingest = (
        STEP.format("first", "ingest table", "logs/a.csv", "x.zarr") + 'modes = "a,b,day"\noverwrite = true\n'
    )
    Path("job.toml").write_text(ingest + STEP.format("last", "anomalies", "m.zarr", "found.csv"))
    assert runs() == (True, [])
    with open("logs/a.csv", "a") as log:
        log.write("1,1,1\n")
    assert runs()[0]


def test_naming_a_default_column_counts_as_an_option():
    Path("a.csv").write_text("text,body\nred fox,blue hen\nred,hen\n")
    tm.svd(tm.ingest_text("a.csv", "x.zarr", text="body"), 1, output="index.zarr")
    step = STEP.format("last", "transform", "index.zarr", "v.csv") + 'files = "a.csv"\n'
    Path("job.toml").write_text(step)
    assert tm.run("job.toml")["steps"][0]["result"]["known_share"] == 1
    Path("job.toml").write_text(step + 'text = "text"\n')
    assert tm.run("job.toml")["steps"][0]["result"]["known_share"] == 0


def test_another_version_of_a_spacy_pipeline_is_a_change(monkeypatch):
    Path("job.toml").write_text(STEP.format("last", "ingest text", "logs", "x.zarr") + 'spacy = "any"\n')
    (step,) = read_job("job.toml", {}).steps
    before = unnamed_inputs.surroundings(step, {})
    monkeypatch.setattr(unnamed_inputs, "version", lambda name: "2.0")
    assert unnamed_inputs.surroundings(step, {}) != before

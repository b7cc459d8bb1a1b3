import json
import subprocess
import sys
from pathlib import Path

import pytest
from tests.remote.processes import wait_until

import tensormill as tm
from support import assert_same_model
from tensormill.cli.main import invoke

pytestmark = pytest.mark.usefixtures("project")
ENDLESS = {"max_iter": 10**6, "starts": 1, "checkpoint_seconds": 10**6}


def states(record):
    return [entry["status"] for entry in (record, *record["steps"])]


def wait_for_a_checkpoint():
    wait_until(lambda: list(Path("out").glob("m.zarr/checkpoints/*/commits/0*")))


class Resumed(Exception):
    pass


def resumes_after(settings):
    """The sweep after which the job's fit goes on."""

    def note(stage, done, total, detail):
        assert stage != "fitting"
        if stage == "resuming":
            raise Resumed(int(detail.split()[-1]))

    with pytest.raises(Resumed) as raised, tm.listening(note):
        tm.run("job.toml", settings)
    return raised.value.args[0]


def test_a_detached_run_stops_at_its_last_sweep_and_its_workers_stay(cluster, capfd):
    workers = set(cluster.scheduler.workers)
    settings = ENDLESS | {"checkpoint_seconds": 1}
    run_id = tm.submit("job.toml", settings, scheduler=cluster)["run_id"]
    wait_for_a_checkpoint()
    with pytest.raises(tm.InputError):
        tm.run("job.toml", log="gone.csv")  # Its record is now the latest.
    capfd.readouterr()
    assert invoke(["cancel", "job.toml", "--json"]) == 0
    record = json.loads(capfd.readouterr().out)
    assert (record["run_id"], states(record)) == (run_id, ["cancelled", "done", "cancelled", "pending"])
    assert tm.cancel(record["record"]) == record
    assert not list(Path("out").rglob("*.cancel"))
    assert record["steps"][1]["progress"].startswith("fitting")
    assert resumes_after(settings) > 0
    assert set(cluster.scheduler.workers) == workers


def test_a_cancelled_run_saves_a_checkpoint_and_the_next_gives_the_whole_fit(monkeypatch):
    monkeypatch.setattr("tensormill.workflow.records.CANCEL_SECONDS", 0.01)
    monkeypatch.setattr("tensormill.workflow.cancelling.WAIT_SECONDS", 0.2)

    def cancel_after_one_sweep(stage, done, *_):
        if (stage, done) == ("fitting", 1):
            # The run would otherwise take the progress of the wait for its own, and might stop within it.
            with tm.listening(lambda *_: None), pytest.raises(tm.RunError, match="has not stopped"):
                tm.cancel("job.toml")

    with tm.listening(cancel_after_one_sweep), pytest.raises(KeyboardInterrupt):
        tm.run("job.toml", starts=1)
    record = tm.run("job.toml", starts=1)
    assert states(record) == ["done", "skipped", "done", "done"]
    assert record["steps"][1]["result"]["resumed_from"]["sweep"] == 2
    assert_same_model(tm.open("out/m.zarr"), tm.cp("out/x.zarr", 2, max_iter=4, tol=0, starts=1))


def test_a_run_in_the_foreground_exits_with_130():
    settings = [f"--set={name}={value}" for name, value in (ENDLESS | {"checkpoint_seconds": 0.1}).items()]
    line = [sys.executable, "-m", "tensormill", "run", "job.toml", *settings, "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as run:
        try:
            wait_for_a_checkpoint()
            assert tm.cancel("out/.tensormill/runs")["status"] == "cancelled"
            assert (json.loads(run.communicate(timeout=60)[0])["error"], run.returncode) == ("cancelled", 130)
        finally:
            run.kill()


def test_there_must_be_a_record():
    with pytest.raises(tm.InputError, match="no record"):
        tm.cancel("job.toml")

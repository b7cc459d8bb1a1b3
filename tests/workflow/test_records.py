import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import fsspec
import polars as pl
import pytest
from tests.remote.processes import wait_until

import tensormill as tm
from support import assert_same_model, command, local_cluster, on_sweep

pytestmark = pytest.mark.usefixtures("project")


def states(record):
    return [entry["status"] for entry in (record, *record["steps"])]


def test_the_record_follows_the_run_and_its_id_is_in_the_export(project):
    seen = []
    with on_sweep(lambda _: seen.append(states(tm.status("job.toml")))):
        record = tm.run("job.toml", seed=3)
    assert seen[0] == ["running", "done", "running", "pending"]
    assert Path(record["record"]).parent == project / "out/.tensormill/runs"
    assert json.loads(Path(record["record"]).read_text()) == record
    assert (states(record), record["settings"]) == (["done"] * 4, {"seed": 3})
    times = [record["started"], *(step["started"] for step in record["steps"]), record["finished"]]
    assert times == sorted(times)
    assert set(pl.read_csv("out/factors.csv")["run_id"]) == {record["run_id"]}


def test_status_finds_the_latest_run_of_its_own_job():
    first, second = tm.run("job.toml"), tm.run("job.toml")
    Path("other.toml").write_text(Path("job.toml").read_text())
    other = tm.run("other.toml", overwrite=True)
    assert (tm.status("job.toml"), tm.status("out/.tensormill/runs")) == (second, other)
    assert tm.status("job.toml", run_id=first["run_id"]) == tm.status(first["record"]) == first
    Path("odd.json").write_text("[1]")
    for source, message in [("logs", "no record"), ("odd.json", "not the record"), ("no.json", "not exist")]:
        with pytest.raises(tm.InputError, match=message):
            tm.status(source)


def test_failures_and_refusals_are_recorded():
    with pytest.raises(tm.InputError):
        tm.run("job.toml", modes="sender,nobody")
    record = tm.status("job.toml")
    assert states(record) == ["failed", "failed", "pending", "pending"]
    assert "nobody" in record["error"] and "nobody" in record["steps"][0]["error"]
    with pytest.raises(tm.InputError):
        tm.run("job.toml", log="gone.csv")
    assert "no file matches" in tm.status("job.toml")["error"]


def test_the_job_or_the_caller_chooses_where_records_go(project):
    Path("job.toml").write_text('records = "${out}/history"\n' + Path("job.toml").read_text())
    assert Path(tm.run("job.toml")["record"]).parent == project / "out/history"
    assert tm.run("job.toml", records=f"memory://{project}") == tm.status(f"memory://{project}")
    with pytest.raises(tm.InputError, match=r"records: .*inside"):
        tm.run("job.toml", records="out/x.zarr/runs")


def test_a_job_without_outputs_keeps_records_in_the_users_state_folder(project, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(project / "state"))
    tm.tensor([[1]]).save("x.zarr")
    Path("job.toml").write_text('[[steps]]\ncommand = "info"\ninput = "x.zarr"')
    assert Path(tm.run("job.toml")["record"]).parent == project / "state/tensormill/runs"


@pytest.mark.parametrize("whole", [True, False])
def test_credentials_reach_neither_records_nor_receipts(project, whole):
    url = f"memory://ana:hunter2@host{project}/a.csv"
    fsspec.filesystem("memory").pipe_file(url, Path("logs/a.csv").read_bytes())
    text = Path("job.toml").read_text().replace('out = "out"', 'out = "out"\nword = ""')
    Path("job.toml").write_text(text if whole else text.replace("${log}", url.replace("hunter2", "${word}")))
    tm.run("job.toml", {"log": url} if whole else {"word": "hunter2"})
    written = [file.read_text() for file in Path("out/.tensormill").rglob("*.json")]
    assert len(written) == 4
    assert "hunter2" not in "".join(written)


def test_a_silent_run_on_another_host_has_died(monkeypatch):
    monkeypatch.setattr("tensormill.workflow.records.HEARTBEAT_SECONDS", 0.01)

    def beats(sweep):
        before = tm.status("out/.tensormill/runs")["updated"]
        wait_until(lambda: tm.status("out/.tensormill/runs")["updated"] > before)
        wait_until(lambda: f"fitting {sweep}/4" in str(tm.status("job.toml")["steps"][1]["progress"]))

    with on_sweep(beats):
        record = tm.run("job.toml") | {"status": "running", "finished": None, "host": "elsewhere"}
    for change, expected in [({}, "running"), ({"updated": "2020-01-01T00:00:00+00:00"}, "died")]:
        Path("run.json").write_text(json.dumps(record | change))
        assert tm.status("run.json")["status"] == expected


KILLED = """
import os, tensormill as tm
with tm.listening(lambda stage, done, *_: (stage, done) == ("fitting", 3) and os.kill(os.getpid(), 9)):
    tm.run("job.toml", checkpoint_seconds=0)
"""


def test_a_killed_run_has_died_and_the_next_resumes_it():
    assert subprocess.call([sys.executable, "-c", KILLED]) == -9
    assert states(tm.status("job.toml")) == ["died", "done", "died", "pending"]
    record = tm.run("job.toml")
    assert states(record) == ["done", "skipped", "done", "done"]
    assert record["steps"][1]["result"]["resumed_from"]["sweep"] >= 2


def test_a_detached_job_outlives_its_submitter_on_a_cluster_of_one_thread(project):
    os.mkfifo("pipe.csv")  # Holds the job back until its submitter has gone.
    os.chdir("logs")  # The workers' folder is not the submitter's.
    with local_cluster(workers=1) as cluster:
        os.chdir(project)
        settings = ["--set", "log=pipe.csv", "--set", "out=far", "--records", "history"]
        done = command(
            "run", "job.toml", *settings, "--scheduler", cluster.scheduler_address, "--detach", "--json"
        )
        assert done.returncode == 0, done.stderr
        assert json.loads(done.stdout)["status"] == tm.status("history")["status"] == "running"
        Path("pipe.csv").write_text(Path("logs/a.csv").read_text())
        wait_until(lambda: tm.status("history")["status"] != "running")
        assert states(json.loads(command("status", "history", "--json").stdout)) == ["done"] * 4
        assert_same_model(tm.open("far/m.zarr"), tm.cp("far/x.zarr", 2, max_iter=4, tol=0))

        address, long = cluster.scheduler_address, {"out": "long", "max_iter": 12, "checkpoint_seconds": 0}
        record = tm.submit("job.toml", long, scheduler=address)
        wait_until(lambda: list(Path("long").glob("m.zarr/checkpoints/*/commits/0*")))
        os.kill(record["pid"], signal.SIGKILL)  # The worker, which its nanny starts again.
        wait_until(lambda: tm.status(record["record"])["finished"])
        record = tm.status(record["record"])
        assert states(record) == ["done", "skipped", "done", "done"]
        assert record["steps"][1]["result"]["resumed_from"]

        wrong = {"log": "pipe.csv", "out": "wrong", "modes": "sender,nobody"}
        failing = tm.submit("job.toml", wrong, scheduler=cluster.scheduler_address)["record"]
        Path("pipe.csv").write_text(Path("logs/a.csv").read_text())
        assert "nobody" in wait_until(lambda: tm.status(failing)["error"])
        with pytest.raises(tm.RunError, match="cannot see"):
            tm.submit("job.toml", scheduler=cluster.scheduler_address, records=f"memory://{project}")


def test_a_job_is_checked_before_it_is_handed_over(cluster):
    with pytest.raises(tm.InputError, match="no file matches"):
        tm.submit("job.toml", scheduler=cluster.scheduler_address, log="gone.csv")
    for no_cluster in ("", "threads"):
        with pytest.raises(tm.InputError, match="needs --scheduler"):
            tm.submit("job.toml", scheduler=no_cluster)


def test_a_job_whose_input_the_workers_lack_is_not_submitted(cluster, project):
    url = f"memory://{project}/a.csv"  # Each process has its own memory.
    fsspec.filesystem("memory").pipe_file(url, Path("logs/a.csv").read_bytes())
    with pytest.raises(tm.RunError, match=r"could not start.*no file matches"):
        tm.submit("job.toml", scheduler=cluster, log=url)

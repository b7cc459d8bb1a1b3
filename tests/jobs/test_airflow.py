"""jobs/airflow_dag.py on a real Airflow, whose `airflow` command is on the PATH."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from tests.remote.processes import environment, own_machine, wait_for, wait_until

import tensormill as tm
from support import ROOT, assert_same_model

pytestmark = [pytest.mark.daemons, pytest.mark.timeout(1200)]
DAG = "tensormill_nightly"
LOG = "a,b,c\n" + "".join(f"a{n % 7},b{n % 11},c{n * n % 5}\n" for n in range(200))
JOB = """
[[steps]]
command = "ingest table"
input = "log.csv"
output = "x.zarr"
modes = "a,b,c"

[[steps]]
command = "fit cp"
input = "@step1"
output = "m.zarr"
rank = 2
loss = "squares"
starts = 1
max_iter = {sweeps}
tol = 0
checkpoint_seconds = 0.05
"""
SETTINGS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    "AIRFLOW__CORE__PARALLELISM": "1",
    "AIRFLOW__API__HOST": "127.0.0.1",
    "AIRFLOW__API__WORKERS": "1",
    "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "false",
    "SCARF_ANALYTICS": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
    "no_proxy": "*",
}
DAEMONS = "airflow db migrate; airflow api-server & airflow dag-processor & airflow scheduler & wait"


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    assert shutil.which("airflow"), "put the `airflow` command of Airflow 3 on the PATH"
    home = tmp_path_factory.mktemp("airflow")
    source = (ROOT / "jobs/airflow_dag.py").read_text()
    changes = {
        "/srv/tensormill/nightly.toml": str(home / "job/job.toml"),
        "minutes=5": "seconds=1",
        '"0 2 * * *"': "None",
    }
    for old, new in changes.items():
        assert old in source
        source = source.replace(old, new)
    (home / "dags").mkdir()
    (home / "dags/airflow_dag.py").write_text(source)
    variables = SETTINGS | {"AIRFLOW_HOME": home, "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false"}

    def query(sql, *values):
        with closing(sqlite3.connect(f"file:{home}/airflow.db?mode=ro", uri=True, timeout=60)) as database:
            return database.execute(sql, values).fetchall()

    def run(*line):
        subprocess.run([*there, *map(str, line)], env=environment(**variables), check=True)

    def ending(run_id):
        """The DAG's last state, and how many tries its task took."""
        states = "select state from dag_run where run_id = ? and state in ('success', 'failed')"
        ((state,),) = wait_until(lambda: query(states, run_id), 600, 0.5)
        return state, query("select max(try_number) from task_instance where run_id = ?", run_id)[0][0]

    with own_machine(DAEMONS, log := home / "log", **variables) as there:
        wait_for(log, "Application startup complete")
        wait_until(lambda: query("select 1 from serialized_dag where dag_id = ?", DAG), pause=0.5)
        yield SimpleNamespace(home=home, run=run, query=query, ending=ending)


@pytest.fixture
def folder(airflow):
    shutil.rmtree(folder := airflow.home / "job", ignore_errors=True)
    folder.mkdir()
    (folder / "log.csv").write_text(LOG)
    return folder


def begin_fit(airflow, folder, run_id, sweeps):
    """Start a run of the DAG, and return the job's record once its fit has a checkpoint."""
    (folder / "job.toml").write_text(JOB.format(sweeps=sweeps))
    airflow.run("airflow", "dags", "trigger", DAG, "--run-id", run_id)
    wait_until(lambda: list(folder.glob("m.zarr/checkpoints/*/commits/0*")), 300, 0.01)
    return tm.status(folder / "job.toml")


def test_a_killed_fit_is_retried_and_resumes(airflow, folder):
    airflow.run("bash", "-c", 'kill -9 "$0"', begin_fit(airflow, folder, "killed", 2000)["pid"])
    assert airflow.ending("killed") == ("success", 2)
    record = tm.status(folder / "job.toml")
    tensor, model = record["steps"]
    assert (tensor["status"], model["result"]["resumed_from"]["sweep"] > 0) == ("skipped", True)
    expected = tm.cp(folder / "x.zarr", 2, loss="squares", starts=1, tol=0, max_iter=2000)
    assert_same_model(tm.open(folder / "m.zarr"), expected)
    (task_log,) = airflow.home.glob("logs/*/run_id=killed/*/attempt=2.log")
    assert f"Returned value was: {record['run_id']}" in task_log.read_text()
    assert {json.loads(line)["level"] for line in task_log.read_text().splitlines()} == {"info"}


def test_bad_input_is_not_retried(airflow, folder):
    (folder / "job.toml").write_text(JOB.format(sweeps=1).replace("log.csv", "gone.csv"))
    airflow.run("airflow", "dags", "trigger", DAG, "--run-id", "bad")
    assert airflow.ending("bad") == ("failed", 1)
    (task_log,) = airflow.home.glob("logs/*/run_id=bad/*/attempt=1.log")
    assert "no file matches" in task_log.read_text()


def test_a_cancelled_run_is_not_retried(airflow, folder):
    begin_fit(airflow, folder, "cancelled", 10**7)
    airflow.run("tensormill", "cancel", folder / "job.toml")
    assert airflow.ending("cancelled") == ("failed", 1)


def test_a_task_that_airflow_stops_ends_its_fit(airflow, folder):
    record = begin_fit(airflow, folder, "stopped", 10**7)
    (folder / "job.toml").write_text(JOB.format(sweeps=1))
    airflow.run("airflow", "tasks", "clear", DAG, "--yes", "--only-running")
    wait_until(lambda: tm.status(record["record"])["finished"], pause=0.5)
    assert tm.status(record["record"])["status"] == "interrupted"

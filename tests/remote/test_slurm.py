"""The Slurm recipe as docs/clusters.md gives it, on a real Slurm of one node."""

import json
import os
import re
import subprocess
import sys

import psutil
import pytest
from tests.remote.processes import RECIPES, environment, own_machine, running, wait_for, wait_until

import tensormill as tm
from support import assert_same_model, random_sparse

pytestmark = [pytest.mark.daemons, pytest.mark.timeout(900)]
SCHEDULER = "tls://127.0.0.1:8786"
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=batch Nodes=ALL Default=YES
"""
DAEMONS = """
cd "$(dirname "$SLURM_CONF")"
mungekey --keyfile munge.key
munged --foreground --force --key-file "$PWD/munge.key" --socket "$PWD/munge.socket" \
    --pid-file "$PWD/munge.pid" --seed-file "$PWD/munge.seed" &
until [ -S munge.socket ]; do sleep 0.1; done
slurmctld -D & slurmd -D & wait
"""
JOB = """
[[steps]]
command = "fit cp"
input = "x.zarr"
output = "m.zarr"
rank = 2
max_iter = 150
tol = 0
checkpoint_seconds = 0
"""
LOOK = """
import json, sys, distributed
client = distributed.Client(sys.argv[1])
client.wait_for_workers(2)
scheduler = client.scheduler_info()
workers = [{key: w[key] for key in ("services", "local_directory")} for w in scheduler["workers"].values()]
print(json.dumps([scheduler["services"]["dashboard"], workers]))
"""
PAGE = """
import http.client, sys
(page := http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))).request("GET", "/health")
print(page.getresponse().status)
"""


@pytest.fixture
def login_node(tmp_path, certificates, monkeypatch):
    """The words that run a command there, after `source tls.sh`."""
    host = os.uname().nodename.partition(".")[0]
    (tmp_path / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=tmp_path))
    monkeypatch.setenv("SLURM_CONF", str(tmp_path / "slurm.conf"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with own_machine(DAEMONS, tmp_path / "slurm.log") as there:
        wait_for(tmp_path / "slurm.log", "slurmd started")
        yield [*there, "bash", "-c", 'source "$0" "$1" && exec "${@:2}"', RECIPES / "tls.sh", certificates]


def test_a_fit_outlives_a_cancelled_job_and_the_recipe_leaves_none_behind(login_node, certificates, tmp_path):
    def run(*line):
        done = subprocess.run(
            [*login_node, *map(str, line)], env=environment(), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jobs():
        return run("squeue", "--noheader", "--format=%i").split()

    x = tm.tensor(random_sparse((20, 15, 10))).save(tmp_path / "x.zarr")
    (tmp_path / "job.toml").write_text(JOB)
    flags = [
        "--host=127.0.0.1",
        "--jobs=2",
        "--cores=1",
        "--memory=2GiB",
        "--walltime=00:20:00",
        "--queue=batch",
    ]
    with running(
        [*login_node, sys.executable, RECIPES / "slurm.py", *flags], log := tmp_path / "recipe.log"
    ) as outer:
        wait_for(log, SCHEDULER)
        # The fit begins while the jobs still wait in the queue.
        run(
            "tensormill",
            "fit",
            "cp",
            "x.zarr",
            "--rank=2",
            "--max-iter=5",
            "--tol=0",
            "-o",
            "first.zarr",
            "--scheduler",
            SCHEDULER,
        )
        assert_same_model(tm.open(tmp_path / "first.zarr"), tm.cp(x, 2, max_iter=5, tol=0))

        port, workers = json.loads(run(sys.executable, "-c", LOOK, SCHEDULER))
        for page in (port, *(worker["services"]["dashboard"] for worker in workers)):
            assert run(sys.executable, "-c", PAGE, page) == "404\n"
        assert all(f"/tensormill-dask-{os.getuid()}/" in worker["local_directory"] for worker in workers)

        record = json.loads(
            run("tensormill", "run", "job.toml", "--detach", "--json", "--scheduler", SCHEDULER)
        )
        wait_until(lambda: list(tmp_path.glob("m.zarr/checkpoints/*/commits/0*")))
        driver = re.findall(r"\d+", run("scontrol", "pidinfo", record["pid"]))[0]
        run("scancel", driver)
        # The run's process id means nothing outside its namespace, so only its own word counts.
        wait_until(lambda: tm.status(record["record"])["finished"], 600)
        assert tm.status(record["record"])["steps"][0]["result"]["resumed_from"]["sweep"] > 0
        assert_same_model(tm.open(tmp_path / "m.zarr"), tm.cp(x, 2, max_iter=150, tol=0))

        assert len(jobs()) == 1
        (recipe,) = psutil.Process(outer.pid).children()
        recipe.terminate()
        assert outer.wait(60) == 0
        wait_until(lambda: not jobs(), pause=0.5)
    assert "Traceback" not in log.read_text()
    logs = "".join(file.read_text() for file in [log, *tmp_path.glob("slurm-*.out")])
    assert not any(key.read_text().splitlines()[1] in logs for key in certificates.glob("*.key"))


def test_the_recipe_ends_if_slurm_refuses_its_jobs(login_node):
    line = [*login_node, sys.executable, RECIPES / "slurm.py", "--host=127.0.0.1", "--jobs=2", "--queue=none"]
    done = subprocess.run(line, env=environment(), capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (1, "")
    assert "invalid partition" in done.stderr.partition("Slurm refused the job")[2]

"""The clusters of `--workers` and cluster/local.sh work for their owner, and for nobody else."""

import asyncio
import http.client
import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import dask
import psutil
import pytest
from distributed import Security
from distributed.comm import parse_address
from distributed.comm.registry import get_backend
from tests.remote.processes import (
    RECIPES,
    as_client,
    environment,
    free_port,
    listening,
    running,
    wait_for,
    wait_until,
)

import tensormill as tm
from support import assert_same_model, random_sparse
from tensormill.engine.execution.connecting import client_of, connected
from tensormill.spec.options.base import ComputeOptions

DENSE = random_sparse((20, 15, 10))
FIT = {"rank": 2, "max_iter": 3, "tol": 0}
JOB = """
[[steps]]
command = "fit cp"
input = "x.zarr"
output = "m.zarr"
rank = 2
max_iter = 3
tol = 0
"""


def is_answered(address, security):
    """Whether the Dask server at `address` greets a client. Dask's `connect` would keep trying."""

    async def greet():
        scheme, place = parse_address(address)
        connector = get_backend(scheme).get_connector()
        comm = await connector.connect(place, **security.get_connection_args("client"))
        try:
            await comm.write({})
            return await comm.read()
        finally:
            comm.abort()

    with suppress(OSError):
        return bool(asyncio.run(greet()))
    return False


def status_of(port, page):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        connection.request("GET", page)
        return connection.getresponse().status


def assert_closed_to_others(client, sockets):
    """`sockets` are all on which the cluster of `client`, with its one worker, listens."""
    scheduler = client.scheduler_info()
    ((address, worker),) = scheduler["workers"].items()
    ports = [int(each.rpartition(":")[2]) for each in (scheduler["address"], address, worker["nanny"])]
    web_ports = [each["services"]["dashboard"] for each in (scheduler, worker)]
    assert sockets == {("127.0.0.1", port) for port in ports + web_ports}

    owner, other = client.security, Security.temporary()
    # It trusts this cluster, so that the refusal is the server's.
    stranger = Security(
        tls_ca_file=owner.tls_ca_file,
        tls_client_cert=other.tls_client_cert,
        tls_client_key=other.tls_client_key,
    )
    for port in ports:
        assert is_answered(f"tls://127.0.0.1:{port}", owner)
        assert not is_answered(f"tls://127.0.0.1:{port}", stranger)
        assert not is_answered(f"tls://127.0.0.1:{port}", other)
        assert not is_answered(f"tcp://127.0.0.1:{port}", Security(require_encryption=False))
    pages = ["/health", "/metrics", "/status", "/info/main/logs.html", "/json/identity.json"]
    assert {status_of(port, page) for port in web_ports for page in pages} == {404}

    scratch = Path(worker["local_directory"]).parent.parent
    assert scratch.stat().st_mode & 0o777 == 0o700
    return scratch


def test_new_workers(tmp_path):
    before = listening(psutil.Process())
    meant_for_another = as_client(tmp_path) | {"distributed.comm.require-encryption": True}
    settings = meant_for_another | {"temporary-directory": str(tmp_path / "not/yet")}
    with dask.config.set(settings), connected(ComputeOptions(workers=1)) as client:
        scratch = assert_closed_to_others(client, listening(psutil.Process()) - before)
        assert scratch.parent == tmp_path / "not/yet"
        assert "stealing" not in client.cluster.scheduler.extensions
        targets = client.run(lambda dask_worker: dask_worker.memory_manager.memory_target_fraction)
        assert list(targets.values()) == [0.7]
    assert not scratch.exists()


def test_new_workers_serve_the_dashboard_on_loopback_if_asked():
    pytest.importorskip("bokeh")
    port, before, told = free_port(), listening(psutil.Process()), []
    options = ComputeOptions(workers=1, dashboard=port)
    with tm.listening(lambda *event: told.append(event[-1])), connected(options):
        assert {host for host, _ in listening(psutil.Process()) - before} == {"127.0.0.1"}
        assert status_of(port, "/status") == 200
    assert told == [f"http://127.0.0.1:{port}/status"]


def test_the_dashboard_needs_bokeh(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with pytest.raises(tm.InputError, match="needs bokeh"):
        tm.cp(DENSE, 1, workers=1, dashboard=0)


IMPATIENT = """
from tensormill.cli.main import main
from tensormill.engine.execution import membership
membership.SILENT_SECONDS = 2
main()
"""


def workers_of(run):
    return [child for child in psutil.Process(run.pid).children() if "spawn_main" in str(child.cmdline())]


def test_sigterm_ends_a_fit_and_its_frozen_worker(tmp_path):
    tm.tensor(DENSE).save(tmp_path / "x.zarr")
    fit = ["fit", "cp", tmp_path / "x.zarr", "-o", tmp_path / "m.zarr", "--rank=2", "--tol=0"]
    line = [sys.executable, "-c", IMPATIENT, *fit, "--max-iter=1000000", "--workers=1", "--threads=1"]
    with running(line, log := tmp_path / "log", TMPDIR=tmp_path) as run:
        wait_for(log, "fitting")
        (worker,) = workers_of(run)
        worker.send_signal(signal.SIGSTOP)
        wait_for(log, "has been silent")
        run.terminate()
        assert run.wait(60) == 143
        assert not worker.is_running()
    assert "Traceback" not in log.read_text()
    assert not list(tmp_path.glob("dask-*"))


def test_sigterm_while_workers_start(tmp_path):
    tm.tensor(DENSE).save(tmp_path / "x.zarr")
    fit = ["fit", "cp", tmp_path / "x.zarr", "-o", tmp_path / "m.zarr", "--rank=2", "--workers=1"]
    with running([sys.executable, "-m", "tensormill", *fit], log := tmp_path / "log") as run:
        (worker,) = wait_until(lambda: workers_of(run), pause=0.01)
        run.terminate()
        assert run.wait(60) == 143
        assert not worker.is_running()
    assert log.read_text().strip() == "error: terminated"


@pytest.fixture
def keys_at(tmp_path, monkeypatch):
    """Gives the folder of the certificates for a port, in a home of the test's own."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return lambda port: tmp_path / f"home/.local/state/tensormill/cluster-{os.uname().nodename}-{port}"


def leave_behind(keys):
    """What a killed cluster leaves."""
    keys.mkdir(parents=True)
    with subprocess.Popen(["true"]) as ended:
        (keys / "scheduler.pid").write_text(f"{ended.pid}\n")


def test_the_local_cluster(tmp_path, keys_at, monkeypatch):
    port, log, model = free_port(), tmp_path / "log", tm.cp(DENSE, **FIT)
    leave_behind(keys := keys_at(port))
    with running([RECIPES / "local.sh", "--nthreads", 1], log, PORT=port) as script:
        wait_for(log, "Registered to")
        with closing(client_of(f"tls://127.0.0.1:{port}")) as client:
            scratch = assert_closed_to_others(client, listening(psutil.Process(script.pid)))
        with dask.config.set(as_client(tmp_path / "meant for another")):
            assert_same_model(tm.cp(DENSE, **FIT, scheduler=f"tcp://127.0.0.1:{port}"), model)

        second = subprocess.run([RECIPES / "local.sh"], env=environment(PORT=port), capture_output=True)
        assert second.returncode == 1
        assert b"already have a cluster" in second.stderr

        tm.tensor(DENSE).save(tmp_path / "x.zarr")
        (tmp_path / "job.toml").write_text(JOB)
        record = tm.submit(tmp_path / "job.toml", scheduler=f"localhost:{port}")["record"]
        while tm.status(record)["status"] == "running":
            time.sleep(0.05)
        assert_same_model(tm.open(tmp_path / "m.zarr"), model)

        with monkeypatch.context() as another_user, pytest.raises(tm.InputError, match="Only its owner"):
            another_user.setenv("HOME", str(tmp_path / "another home"))
            tm.cp(DENSE, **FIT, scheduler=f"tls://127.0.0.1:{port}")

        started = psutil.Process(script.pid).children(recursive=True)
        assert keys.stat().st_mode & 0o777 == 0o700
        secrets = [key.read_text().splitlines()[1] for key in keys.glob("*.key")]
        shown = log.read_text() + str([(process.cmdline(), process.environ()) for process in started])
        assert len(secrets) == 3
        assert not any(secret in shown for secret in secrets)

        servers = psutil.Process(script.pid).children()
        script.terminate()
        script.wait(60)
        assert not any(process.is_running() for process in servers)
    assert not keys.exists()
    assert not scratch.exists()
    with pytest.raises(tm.RunError, match="check that it is running"):  # So that a recipe retries.
        tm.cp(DENSE, **FIT, scheduler=f"tls://127.0.0.1:{port}")


def test_the_keys_of_a_killed_cluster_do_not_hide_a_plain_one(cluster, keys_at):
    leave_behind(keys_at(cluster.scheduler.port))
    with closing(client_of(cluster.scheduler_address)) as client:
        assert client.scheduler.address == cluster.scheduler_address

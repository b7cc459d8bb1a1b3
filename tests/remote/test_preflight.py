"""A cluster that cannot do the work is refused before any task runs. Every process is a real one."""

import os
import shutil
import signal
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from distributed import Client
from tests.remote.processes import DASK, ON_LOOPBACK, free_port, running, wait_for

import tensormill as tm
from support import local_cluster, on_sweep

X = [[[1, 2], [3, 4]]]


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster(workers=0) as cluster:
        yield cluster


@pytest.fixture
def installed(request, tmp_path):
    """A PYTHONPATH on which tensormill differs from ours, and the words for that."""
    (site := tmp_path / "site").mkdir()
    if request.param == "version":
        (record := site / "tensormill-0.0.1.dist-info").mkdir()
        (record / "METADATA").write_text("Name: tensormill\nVersion: 0.0.1\n")
        return site, "runs tensormill 0.0.1"
    if request.param == "checkout":
        shutil.copytree(Path(tm.__file__).parent, site / "tensormill")
        (site / "tensormill/more.py").write_text("MORE = 1\n")
        return site, "runs tensormill revision"
    (site / "tensormill.py").write_text("raise ModuleNotFoundError('No module named tensormill')")
    return site, "has no usable tensormill"


@contextmanager
def worker(address, log, **variables):
    line = [*DASK, "worker", address, "--no-nanny", "--nthreads", 1, *ON_LOOPBACK]
    with running(line, log, **variables) as process:
        wait_for(log, "Registered to")
        yield process


@pytest.mark.parametrize("installed", ["version", "checkout", "none"], indirect=True)
def test_a_worker_with_other_code(scheduler, installed, tmp_path):
    (site, words), address = installed, scheduler.scheduler_address
    with worker(address, tmp_path / "log", PYTHONPATH=site):
        with pytest.raises(tm.RunError, match=rf"worker tcp://127\S+ {words}"):
            tm.cp(X, 1, output=tmp_path / "m.zarr", scheduler=address)
        assert scheduler.scheduler.n_tasks == 0
    assert not (tmp_path / "m.zarr").exists()


@pytest.mark.parametrize("installed", ["checkout"], indirect=True)
def test_a_worker_with_other_code_that_joins_a_fit(installed, tmp_path):
    site, words = installed

    def join(sweep):
        if sweep == 1:
            stack.enter_context(worker(address, tmp_path / "late", PYTHONPATH=site))

    with ExitStack() as stack, on_sweep(join), pytest.raises(tm.RunError, match=words):
        address = stack.enter_context(local_cluster(workers=1)).scheduler_address
        tm.cp(X, 1, max_iter=5000, tol=0, scheduler=address)


@pytest.mark.parametrize("installed", ["checkout", "none"], indirect=True)
def test_a_scheduler_with_other_code(installed, tmp_path):
    (site, words), port = installed, free_port()
    with (
        running([*DASK, "scheduler", "--port", port, *ON_LOOPBACK], tmp_path / "log", PYTHONPATH=site),
        worker(address := f"tcp://127.0.0.1:{port}", tmp_path / "log"),
        pytest.raises(tm.RunError, match=f"the scheduler {words}"),
    ):
        tm.cp(X, 1, scheduler=address)


def test_a_frozen_worker(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.preflight.ANSWER_SECONDS", 1)
    with worker(scheduler.scheduler_address, tmp_path / "log") as process:
        os.kill(process.pid, signal.SIGSTOP)
        with pytest.raises(tm.RunError, match="has not answered"):
            tm.cp(X, 1, scheduler=scheduler.scheduler_address)


def test_a_worker_without_access_to_the_bucket(scheduler, bucket, tmp_path):
    tm.tensor(X).save(f"{bucket}/x.zarr")
    with worker(scheduler.scheduler_address, tmp_path / "log", AWS_ACCESS_KEY_ID=""):
        with pytest.raises(tm.RunError, match=rf"cannot see {bucket}/x.zarr.*credentials"):
            tm.cp(f"{bucket}/x.zarr", 1, scheduler=scheduler.scheduler_address)
        assert scheduler.scheduler.n_tasks == 0


@pytest.mark.parametrize("hidden", ["input", "output"])
def test_workers_that_cannot_see_a_path(cluster, log_file, tmp_path, hidden):
    private = f"memory://{tmp_path}"  # Each process has its own memory.
    folders = {"input": tmp_path, "output": tmp_path, hidden: private}
    x = tm.ingest_table(log_file, tmp_path / "first.zarr", modes="a,b,c")
    x.save(f"{folders['input']}/x.zarr")
    tm.export(x, f"{folders['input']}/x.csv")
    where = {"output": f"{folders['output']}/new.zarr", "scheduler": cluster.scheduler_address}
    with pytest.raises(tm.RunError, match=r"cannot see memory://.*it is not there"):
        tm.ingest_table(f"{folders['input']}/x.csv", modes="a,b,c", **where)
    with pytest.raises(tm.RunError, match=r"cannot see memory://.*it is not there"):
        tm.cp(f"{folders['input']}/x.zarr", 1, **where)


@pytest.mark.parametrize("weighting", ["tf-idf", "higher-order", None])
def test_terms_are_not_counted_in_a_store_that_workers_cannot_see(cluster, tmp_path, weighting):
    x = tm.tensor(X[0]).save(f"memory://{tmp_path}/x.zarr")
    count = partial(tm.svd, rank=1, weighting=weighting) if weighting else tm.paths
    with pytest.raises(tm.RunError, match=r"cannot see memory://.*it is not there"):
        count(x, scheduler=cluster.scheduler_address)


@pytest.mark.usefixtures("spread")
def test_a_client_that_cannot_see_a_store_does_not_stop_a_look_at_it(cluster, tmp_path):
    x = tm.tensor(np.arange(1.0, 601).reshape(10, 6, 10)).save(f"memory://{tmp_path.name}/x.zarr")
    expected = tm.show(x)
    with Client(cluster):
        assert tm.show(x) == expected
        assert tm.export(x, tmp_path / "x.csv")["rows"] == 600
    with pytest.raises(tm.RunError, match="cannot see memory://"):
        tm.show(x, scheduler=cluster.scheduler_address)

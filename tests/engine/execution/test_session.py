"""Where a call runs, and what Dask's own tools see of it."""

import io
import pickle
import threading

import dask
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.diagnostics import Profiler, ProgressBar
from distributed import Client, LocalCluster, Security

import tensormill as tm
from support import assert_same_model, local_cluster, random_sparse
from tensormill.engine.execution.session import session
from tensormill.spec.options.base import ComputeOptions

pytestmark = pytest.mark.usefixtures("spread")
DENSE = random_sparse((20, 15, 10))
FIT = {"rank": 2, "max_iter": 3, "tol": 0}


def place_of(**options):
    """Where a call with these options runs its tasks."""
    with session(ComputeOptions.parse(options)) as executor:
        if not executor.resources.shares_memory:
            return "cluster"
        threads = set(executor.map(threading.get_ident, [()] * 20, "asking"))
        return "caller" if threads == {threading.get_ident()} else f"{executor.resources.threads} threads"


def test_every_form_of_scheduler_gives_the_same_model(cluster):
    expected = tm.cp(DENSE, **FIT)
    with Client(cluster, set_as_default=False) as client:
        for scheduler in (client, cluster, "threads", "synchronous"):
            assert_same_model(tm.cp(DENSE, **FIT, scheduler=scheduler), expected)
        assert place_of(scheduler=client) == place_of(scheduler=cluster) == "cluster"
        assert client.submit(abs, -1).result() == 1  # Neither was closed.


def test_a_cluster_object_brings_its_certificates_and_they_stay_out_of_what_is_written(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\nx,y\ny,z\n")
    (tmp_path / "job.toml").write_text(
        '[[steps]]\ncommand = "ingest table"\ninput = "log.csv"\noutput = "x.zarr"\nmodes = "a,b"\n'
        '[[steps]]\ncommand = "fit cp"\ninput = "@step1"\noutput = "m.zarr"\nrank = 1\nmax_iter = 2\n'
        '[[steps]]\ncommand = "report"\ninput = "@step2"\noutput = "report.html"\n'
    )
    security = Security.temporary()
    in_process = {"processes": False, "n_workers": 1, "host": "127.0.0.1", "protocol": "tls"}
    no_pages = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(**in_process, **no_pages, security=security) as cluster:
        assert tm.run(tmp_path / "job.toml", scheduler=cluster)["status"] == "done"
        sent = pickle.loads(pickle.dumps(ComputeOptions(scheduler=cluster))).scheduler
        assert (type(sent), sent) == (str, cluster.scheduler_address)
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert security.tls_client_key.splitlines()[1].encode() not in written


def test_an_option_comes_before_dasks_configuration_and_that_before_an_active_client(cluster):
    with Client(cluster):
        assert place_of() == "cluster"
        assert place_of(scheduler="threads", threads=3) == "3 threads"
        assert place_of(scheduler="sync", threads=3) == "caller"
        with dask.config.set(scheduler="threads", num_workers=5):
            assert (place_of(), place_of(threads=3)) == ("5 threads", "3 threads")
            assert place_of(scheduler=cluster) == "cluster"
        with dask.config.set(scheduler="single-threaded"):
            assert place_of() == "caller"
    with Client(cluster, set_as_default=False) as client:
        assert place_of(threads=3) == "3 threads"
        with dask.config.set(scheduler=client):
            assert place_of() == "cluster"
        with client.as_current():
            assert place_of() == "cluster"
    with dask.config.set(scheduler="processes"), pytest.warns(tm.TensormillWarning, match="uses threads"):
        assert place_of(threads=3) == "3 threads"


def test_what_cannot_be_a_scheduler(cluster):
    (closed := Client(cluster, set_as_default=False)).close()
    for given, words in [(3, "expected an address"), ("processes", "workers"), (closed, "is closed")]:
        with pytest.raises(tm.InputError, match=words):
            tm.cp(DENSE, 1, scheduler=given)
    with pytest.raises(tm.InputError, match="dashboard needs workers"):
        tm.cp(DENSE, 1, dashboard=0)
    (ended := local_cluster(workers=0)).close()
    with pytest.raises(tm.RunError, match="cannot reach"):
        tm.cp(DENSE, 1, scheduler=ended)


def test_an_active_client_without_workers_does_not_hold_up_a_look_at_a_tensor(tmp_path, monkeypatch):
    x = tm.tensor(np.arange(1.0, 601).reshape(10, 6, 10)).save(tmp_path / "x.zarr")
    expected, stages = tm.show(x), []
    monkeypatch.setattr("tensormill.engine.execution.roster.WORKER_WAIT_SECONDS", 1)
    with local_cluster(workers=0) as empty, Client(empty), tm.listening(lambda *told: stages.append(told[0])):
        assert tm.show(x) == expected
        assert tm.export(x, tmp_path / "x.csv")["rows"] == 600
    assert "waiting for a worker" not in stages


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_dasks_diagnostics_see_every_sweep_and_a_call_draws_one_bar(scheduler):
    def tasks_in(sweeps):
        with Profiler() as profiler, ProgressBar(out=(drawn := io.StringIO()), dt=0.001):
            tm.cp(DENSE, 2, max_iter=sweeps, tol=0, threads=2, scheduler=scheduler)
            assert len(Callback.active) == 2
        assert drawn.getvalue().count("\n") == 1
        assert "100% Completed" in drawn.getvalue()
        return len(profiler.results)

    assert tasks_in(12) >= tasks_in(2) + 10

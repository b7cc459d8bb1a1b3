import os
import signal
import socket
import subprocess
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from distributed import Client
from tests.remote.processes import wait_until

import tensormill as tm
from support import MODELS, assert_same_model, local_cluster, on_sweep, random_sparse
from tensormill.engine.execution.lineage import Record
from tensormill.engine.execution.session import session
from tensormill.spec.options.base import ComputeOptions

pytestmark = pytest.mark.usefixtures("spread")
DENSE = random_sparse((20, 15, 10))
SQUARE = random_sparse((12, 12, 3), 0.3)


def scheduler_load(dask_scheduler):
    return len(dask_scheduler.tasks)


def test_an_active_client_is_used(cluster):
    with Client(cluster) as client:
        tasks = []
        with on_sweep(lambda _: tasks.append(client.run_on_scheduler(scheduler_load))):
            tm.cp(DENSE, 2, max_iter=2, tol=0)
    assert min(tasks) > 0


@pytest.mark.parametrize("name", MODELS)
def test_the_caller_remembers_a_bounded_number_of_graphs(cluster, name, monkeypatch):
    monkeypatch.setattr("tensormill.engine.fitting.loop._SWEEPS_PER_ANCESTRY", 2)
    monkeypatch.setattr("tensormill.engine.fitting.loop._SECONDS_PER_ANCESTRY", 0)
    records, counts, begin = weakref.WeakSet(), [], Record.__init__
    monkeypatch.setattr(Record, "__init__", lambda record, *args: records.add(record) or begin(record, *args))
    with on_sweep(lambda _: counts.append(len(records))):
        getattr(tm, name)(SQUARE, 2, max_iter=12, tol=0, starts=1, scheduler=cluster.scheduler_address)
    assert 0 < min(counts[10:]) <= min(counts[2:4]) + 1


def test_two_fits_share_a_client(cluster):
    def fit(seed):
        return tm.cp(random_sparse((20, 15, 10), seed=seed), 3, seed=seed, max_iter=8, tol=0)

    alone = [fit(seed) for seed in range(2)]
    with Client(cluster), ThreadPoolExecutor(2) as pool:
        for together, expected in zip(pool.map(fit, range(2)), alone, strict=True):
            assert_same_model(together, expected)


@pytest.mark.parametrize(("names", "when"), [(MODELS, 1), (["cp"], 3)])
def test_fits_that_share_a_client_outlive_a_killed_worker(names, when, monkeypatch):
    monkeypatch.setattr("tensormill.engine.fitting.loop._SWEEPS_PER_ANCESTRY", 2)
    monkeypatch.setattr("tensormill.engine.fitting.loop._SECONDS_PER_ANCESTRY", 0)

    def fit(name, **where):
        return getattr(tm, name)(SQUARE, 2, max_iter=when + 2, tol=0, starts=1, **where)

    def fit_through_the_kill(name):
        with on_sweep(lambda sweep: sweep == when and kill.wait()):
            return fit(name)

    alone = [fit(name, threads=1) for name in names]
    with local_cluster() as private, Client(private), ThreadPoolExecutor(len(names)) as pool:
        kill = Barrier(len(names), lambda: os.kill(private.workers[0].pid, signal.SIGKILL), timeout=120)
        for model, reference in zip(pool.map(fit_through_the_kill, names), alone, strict=True):
            assert_same_model(model, reference)


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.connecting.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(tm.RunError, match=address):
            tm.cp(DENSE, 2, scheduler=address)


def process_once_two_have_come(folder):
    (folder / str(os.getpid())).touch()
    time.sleep(0.2 if len(os.listdir(folder)) < 2 else 0)
    return {os.getpid()}


def test_a_worker_that_joins_during_a_pass_gets_tasks(tmp_path):
    with local_cluster(workers=1) as private, Client(private), session(ComputeOptions()) as executor:
        private.scale(2)
        calls = [(executor.share(tmp_path),)] * 200
        assert len(executor.map_reduce(process_once_two_have_come, calls, union, "asking")) == 2


def once_progress_is_shown(number, shown):
    wait_until(lambda: number < 5 or shown.exists(), 30)
    return {number}


def test_a_pass_with_one_total_shows_its_progress(cluster, tmp_path):
    def listen(_, done, total, __):
        if 0 < done < total:
            (tmp_path / "shown").touch()

    with tm.listening(listen), session(ComputeOptions(scheduler=cluster.scheduler_address)) as executor:
        calls = [(number, tmp_path / "shown") for number in range(6)]
        assert executor.map_reduce(once_progress_is_shown, calls, union, "asking") == set(range(6))


def union(parts):
    return set().union(*parts)


def test_a_killed_worker_of_a_call_leaks_no_semaphore():
    code = (
        "import os\n"
        "from tensormill.engine.execution.session import session\n"
        "from tensormill.spec.options.base import ComputeOptions\n"
        "from numcodecs import Blosc\n"
        "with session(ComputeOptions(workers=1)) as executor:\n"
        "    (pid,) = executor.map(lambda: Blosc().encode(b'text') and os.getpid(), [()], 'packing')\n"
        "    os.kill(pid, 9)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "leaked" not in done.stderr

import socket
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import pytest
from distributed import Client

import tensormill as tm
from support import assert_same_model, local_cluster, on_sweep, random_sparse

pytestmark = pytest.mark.usefixtures("spread")
DENSE = random_sparse((20, 15, 10))


def scheduler_load(dask_scheduler):
    return len(dask_scheduler.tasks)


def test_an_active_client_is_used(cluster):
    with Client(cluster) as client:
        tasks = []
        with on_sweep(lambda _: tasks.append(client.run_on_scheduler(scheduler_load))):
            tm.cp(DENSE, 2, max_iter=2, tol=0)
    assert min(tasks) > 0


def test_the_scheduler_holds_a_bounded_number_of_tasks(cluster):
    tasks = []
    with on_sweep(lambda _: tasks.append(len(cluster.scheduler.tasks))):
        tm.cp(DENSE, 2, max_iter=300, tol=0, scheduler=cluster.scheduler_address)
    assert median(tasks[200:]) <= 1.5 * median(tasks[:60])


def test_two_fits_share_a_client(cluster):
    def fit(seed):
        return tm.cp(random_sparse((20, 15, 10), seed=seed), 3, seed=seed, max_iter=8, tol=0)

    alone = [fit(seed) for seed in range(2)]
    with Client(cluster), ThreadPoolExecutor(2) as pool:
        for together, own in zip(pool.map(fit, range(2)), alone, strict=True):
            assert_same_model(together, own)


@pytest.mark.parametrize("when", [3, 23])
def test_a_fit_outlives_a_killed_worker(when):
    with local_cluster() as own:

        def kill(sweep):
            if sweep == when:
                own.workers[0].process.process.kill()

        with on_sweep(kill):
            model = tm.cp(DENSE, 2, max_iter=26, tol=0, scheduler=own.scheduler_address)
    assert_same_model(model, tm.cp(DENSE, 2, max_iter=26, tol=0))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    monkeypatch.setattr("tensormill.engine.connecting.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(tm.RunError, match=address):
            tm.cp(DENSE, 2, scheduler=address)

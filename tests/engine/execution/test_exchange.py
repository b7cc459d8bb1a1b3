"""Sweeps on a cluster: what the scheduler sees, what stays on the workers, and what a lost one costs."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from operator import add

import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.remote.processes import free_port, wait_until

import tensormill as tm
from support import MODELS, assert_same_model, local_cluster, on_sweep, random_sparse
from tensormill.engine.execution import wiring
from tensormill.engine.execution.exchange import Seating
from tensormill.engine.execution.graph import Node
from tensormill.engine.execution.session import session
from tensormill.engine.execution.wiring import PLUGIN
from tensormill.spec.options.base import ComputeOptions

pytestmark = pytest.mark.usefixtures("spread")
DENSE = random_sparse((20, 15, 10))
SQUARE = random_sparse((12, 12, 3), 0.3)
FIXED = {"rank": 3, "max_iter": 8, "tol": 0}
ROWS = 5000
"""An array of so many numbers is too large to stay with the caller."""


@contextmanager
def sweeping(cluster, **options):
    with Client(cluster, **options), session(ComputeOptions()) as executor, executor.sweeping():
        yield executor


@pytest.fixture(scope="module")
def private():
    with local_cluster(threads=2) as running:
        yield running


@pytest.fixture
def victim(private):
    """The process of one of two workers, once the last victim has been replaced."""
    with Client(private) as client:
        client.wait_for_workers(2)
        return min(client.run(os.getpid).values())


def holdings(dask_worker):
    runs = dask_worker.plugins[PLUGIN].runs if PLUGIN in dask_worker.plugins else ()
    return len(runs), len(dask_worker.state.tasks), len(dask_worker.data), dask_worker.state.nbytes


def assert_emptied(cluster):
    with Client(cluster, set_as_default=False) as client:
        for _ in range(300):
            if (found := set(client.run(holdings).values())) == {(0, 0, 0, 0)}:
                break
            time.sleep(0.1)
    assert found == {(0, 0, 0, 0)}


def mix(salt, *arrays):
    return np.full(ROWS, hash((salt, *(int(array[0]) for array in arrays))) % 1_000_003)


def follow_random_graphs(executor, seed, between=lambda turn: None):
    """Fetch and hold parts of a growing graph, while dropping some of its nodes."""
    generator, pairs = np.random.default_rng(seed), []
    for turn in range(6):
        for number in range(12):
            sources = [pairs[at] for at in generator.integers(0, len(pairs), 3)] if pairs else []
            lane = [None, 0, 1, 2, 3, 4][generator.integers(6)]
            node = Node(mix, number, *(node for node, _ in sources), lane=lane)
            node.keep = number % 5 == 0
            pairs.append((node, mix(number, *(value for _, value in sources))))
        pairs = [pair for pair in pairs[:-1] if generator.random() < 0.6] + pairs[-1:]
        nodes, expected = zip(*(pairs[at] for at in generator.integers(0, len(pairs), 3)), strict=True)
        np.testing.assert_array_equal(executor.fetch(*nodes, keep=[pairs[-1][0]]), expected)
        between(turn)
    np.testing.assert_array_equal(executor.fetch(*(node for node, _ in pairs)), [value for _, value in pairs])


@pytest.mark.parametrize("direct", [None, False], ids=["direct", "through the scheduler"])
def test_any_graph_keeps_its_values(private, direct):
    with sweeping(private, direct_to_workers=direct) as executor:
        check = given(st.integers(0, 10_000))(lambda seed: follow_random_graphs(executor, seed))
        settings(max_examples=8)(check)()


def test_any_graph_keeps_its_values_when_runs_end_in_between(private):
    with sweeping(private) as executor:
        for seed in range(4):
            follow_random_graphs(executor, seed, lambda turn: turn in (2, 3, 5) and executor.close())


@pytest.mark.parametrize("name", MODELS)
def test_sweeps_give_the_scheduler_no_task(cluster, name):
    counts = []
    with on_sweep(lambda _: counts.append(cluster.scheduler.n_tasks)):
        getattr(tm, name)(SQUARE, 2, max_iter=6, tol=0, starts=1, scheduler=cluster.scheduler_address)
    assert len(counts) == 6
    assert len(set(counts)) == 1


def test_tasks_are_named_by_fit_and_stage(cluster):
    names = set()
    with on_sweep(lambda _: names.update(map(key_split, list(cluster.scheduler.tasks)))):
        tm.cp(DENSE, **FIXED, scheduler=cluster.scheduler_address)
    assert {"cp-sweeps", "cp-cell"} <= names


def test_dask_counts_what_stays_on_a_worker_until_its_handle_goes(private):
    def counted():
        with Client(private, set_as_default=False) as client:
            return sorted(held_bytes for *_, held_bytes in client.run(holdings).values())

    assert_emptied(private)
    with sweeping(private) as executor:
        executor.compute([node := Node(np.ones, ROWS, lane=0)], "ones")
        assert counted() == [0, 8 * ROWS]
        assert executor.fetch(Node(np.sum, node, lane=2)) == [ROWS]
        assert min(counted()) >= 8 * ROWS, "the reader keeps its copy"
        del node
        executor.compute([other := Node(np.ones, 10, lane=0)], "ones")
        assert counted() == [0, 80]
    assert other.held
    assert_emptied(private)


def full_disk(*_):
    raise OSError(28, "No space left on device")


def test_an_error_reaches_the_caller_as_it_is_and_the_run_goes_on(private):
    with sweeping(private) as executor:
        executor.compute([ones := Node(np.ones, ROWS, lane=0)], "ones")
        with pytest.raises(OSError, match="No space left"):
            executor.fetch(Node(add, ones, Node(full_disk, ones, lane=2), lane=0))
        assert executor.fetch(Node(lambda array: array.sum(), ones, lane=2)) == [ROWS]


@pytest.mark.filterwarnings("error::tensormill.TensormillWarning")
def test_a_busy_worker_is_not_given_up(private, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.roster.GIVE_UP_SECONDS", 2)
    with sweeping(private) as executor:
        assert executor.fetch(Node(str, Node(time.sleep, 4, lane=0), lane=2)) == ["None"]


@pytest.mark.parametrize(("number", "fate"), [(signal.SIGKILL, "lost"), (signal.SIGSTOP, "silent for 3 s")])
def test_a_fit_outlives_a_worker_and_says_so(private, victim, number, fate, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.roster.GIVE_UP_SECONDS", 3)
    with (
        pytest.warns(tm.TensormillWarning, match=f"{fate}.*repeats its sweeps"),
        on_sweep(lambda sweep: sweep == 4 and os.kill(victim, number)),
    ):
        model = tm.cp(DENSE, **FIXED, scheduler=private.scheduler_address)
    assert_same_model(model, tm.cp(DENSE, **FIXED))
    assert list(model.history["sweep"]) == list(range(1, 9))


def test_sweeps_outlive_all_their_workers():
    with local_cluster(workers=1) as cluster, Client(cluster), session(ComputeOptions()) as executor:
        executor.compute([block := Node(np.ones, ROWS, lane=0)], "layout", stage="laying out")
        with executor.sweeping():
            executor.compute([factor := Node(add, block, block, lane=0)], "sweep")
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            assert executor.fetch(Node(np.dot, block, factor, lane=0)) == [2 * ROWS]


def test_cancelled_data_is_not_taken_for_a_lost_worker(private):
    with Client(private) as client, session(ComputeOptions()) as executor:
        executor.compute([block := Node(np.ones, ROWS, lane=0)], "layout", stage="laying out")
        client.cancel(block.result.future)
        with executor.sweeping(), pytest.raises(tm.RunError, match="tasks were cancelled"):
            executor.fetch(Node(np.sum, block, lane=0))


def test_an_interrupt_ends_the_wait_for_a_frozen_worker(private, victim, tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.membership.SILENT_SECONDS", 1)

    def freeze(sweep):
        if sweep == 4:
            os.kill(victim, signal.SIGSTOP)
            threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()

    # A test run that was started in the background is deaf to interrupts.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), on_sweep(freeze):
            tm.cp(DENSE, **FIXED, output=tmp_path / "m.zarr", scheduler=private.scheduler_address)
    finally:
        signal.signal(signal.SIGINT, handler)
        os.kill(victim, signal.SIGCONT)
    assert_emptied(private)


def test_a_run_that_is_lost_again_and_again_is_an_error(private, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.cluster.MOST_ATTEMPTS", 2)

    def leave():
        from distributed import Worker

        (worker,) = Worker._instances
        for run in list(worker.plugins[PLUGIN].runs):
            worker.loop.add_callback(worker.plugins[PLUGIN].leave, run)
        time.sleep(0.2)

    with sweeping(private) as executor, pytest.raises(tm.RunError, match=r"2 attempts: worker .* has left"):
        executor.fetch(Node(leave, lane=0))


def test_a_worker_that_cannot_send_says_so_even_if_it_awaits_nothing(private, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.cluster.MOST_ATTEMPTS", 1)

    def cut_off(dask_worker):
        async def refuse(_):
            await asyncio.sleep(0.1)
            raise OSError("no route")

        for host in dask_worker.plugins[PLUGIN]._hosts.values():
            host.stream_to = refuse

    for is_forwarded in (False, True):
        with sweeping(private) as executor:
            executor.compute([ones := Node(np.ones, ROWS, lane=0)], "ones")
            Client.current().run(cut_off)
            with pytest.raises(tm.RunError, match=r"cannot reach another worker \(no route"):
                executor.fetch(Node(np.sum, ones if is_forwarded else Node(np.copy, ones, lane=0), lane=2))


def test_a_worker_that_returns_to_its_address_is_known_to_have_lost_its_values():
    with (
        local_cluster(workers=1, worker_port=free_port()) as cluster,
        sweeping(cluster, direct_to_workers=False) as executor,
    ):
        executor.compute([ones := Node(np.ones, ROWS, lane=0)], "ones")
        ((address, victim),) = Client.current().run(os.getpid).items()
        ((name, task),) = cluster.scheduler.tasks.items()
        first = task.run_id
        os.kill(victim, signal.SIGKILL)
        wait_until(lambda: task.run_id != first and task.state == "processing")
        assert Client.current().run(wiring._has_joined, name[0]) == {address: True}
        with pytest.warns(tm.TensormillWarning, match="repeats its sweeps"):
            assert executor.fetch(Node(np.sum, ones, lane=0)) == [ROWS]


@pytest.mark.parametrize("first", range(3))
def test_small_arrays_stay_among_the_workers_that_a_plan_uses(first):
    seating = Seating("abc", 2, first)
    assert {seating.home_of(lane) for lane in (None, 0, 1)} == {"abc"[first]}
    assert sorted(map(seating.home_of, range(6))) == list("aabbcc")


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_a_traceback_keeps_nothing_on_the_workers(private, error):
    def stop(_):
        raise error

    with Client(private) as client:
        with pytest.raises(error) as kept, on_sweep(stop):
            tm.cp(DENSE, **FIXED, scheduler=client)
        assert_emptied(private)
    assert kept.traceback


def test_a_killed_client_leaves_nothing_behind(private):
    code = (
        "import os, sys, numpy as np, tensormill as tm\n"
        "from tensormill.engine.planning import plan\n"
        "plan.SERIAL_SECONDS['cluster'] = 0\n"
        "with tm.listening(lambda stage, *_: stage == 'fitting' and os.kill(os.getpid(), 9)):\n"
        "    tm.cp(np.random.default_rng(0).random((20, 15, 10)), 3, scheduler=sys.argv[1])"
    )
    done = subprocess.run([sys.executable, "-c", code, private.scheduler_address], check=False)
    assert done.returncode == -signal.SIGKILL
    assert_emptied(private)

"""Clusters that start empty, grow and shrink, and workers that fall silent."""

import os
import signal
import time
from types import SimpleNamespace

import pytest
from distributed import Client
from tests.remote.processes import wait_until

import tensormill as tm
from support import assert_same_model, local_cluster, on_sweep, random_sparse
from tensormill.engine.execution import membership
from tensormill.engine.execution.membership import Membership
from tensormill.engine.execution.session import session
from tensormill.spec.options.base import ComputeOptions

DENSE = random_sparse((20, 15, 10))
FIT = {"rank": 2, "max_iter": 6, "tol": 0}


@pytest.mark.usefixtures("spread")
def test_an_adaptive_cluster_starts_grows_keeps_its_workers_and_then_lets_them_go(monkeypatch):
    monkeypatch.setattr(membership, "ENTRIES_PER_THREAD", 10)
    monkeypatch.setattr(membership, "GROWTH_SECONDS", 120)
    held, working = [], set()

    def after(sweep):
        time.sleep(0.1)  # Dask alone retires workers that are idle for so long.
        held.append(set(workers))
        if sweep == 6:
            working.update(address for address, worker in workers.items() if worker.has_what)

    with local_cluster(workers=0) as cluster, Client(cluster, set_as_default=False) as client:
        cluster.adapt(minimum=0, maximum=2, interval="20ms", wait_count=1)
        workers = cluster.scheduler.workers
        with on_sweep(after):
            model = tm.cp(DENSE, **FIT, scheduler=client)
        wait_until(lambda: not workers)
    assert len(working) == 2
    assert held == [working] * 6
    assert_same_model(model, tm.cp(DENSE, **FIT))


def test_a_reservation_ends_with_its_client():
    with local_cluster(workers=0) as cluster:
        target = cluster.scheduler.adaptive_target
        with Client(cluster, set_as_default=False) as client:
            (reserving := Membership(client).reserving()).__enter__()
            assert (target(), cluster.scheduler.adaptive_target()) == (0, 1)
        wait_until(lambda: cluster.scheduler.adaptive_target() == 0)
        reserving.__exit__(None, None, None)


def test_a_pass_gives_a_frozen_worker_up_as_soon_as_its_time_to_live_has_passed(monkeypatch):
    monkeypatch.setattr(membership, "SILENT_SECONDS", 1)
    with local_cluster() as cluster, Client(cluster) as client, session(ComputeOptions()) as executor:
        cluster.scheduler.periodic_callbacks["worker-ttl"].stop()
        cluster.scheduler.worker_ttl = 5
        victim = min(client.run(os.getpid).values())
        os.kill(victim, signal.SIGSTOP)
        assert victim not in executor.map(os.getpid, [()] * 2, "asking")


def test_a_worker_that_stays_paused_is_named_once(monkeypatch):
    monkeypatch.setattr(membership, "SILENT_SECONDS", 0)
    monkeypatch.setattr(membership.preflight, "check_versions", lambda *_: None)
    members = Membership(SimpleNamespace())
    with pytest.warns(tm.TensormillWarning, match="worker a has been paused") as warned:
        for beat, other in enumerate(["paused", "running", "paused"]):
            members.review(
                {"a": {"last_seen": beat, "status": "paused"}, "b": {"last_seen": beat, "status": other}}
            )
    assert len(warned) == 1


def test_a_silent_worker_is_named_once_and_no_last_checkpoint_waits_for_it(monkeypatch):
    monkeypatch.setattr(membership, "SILENT_SECONDS", 0)
    monkeypatch.setattr(membership.preflight, "check_versions", lambda *_: None)
    monkeypatch.setattr(Membership, "_on_scheduler", lambda *_: None)
    members = Membership(SimpleNamespace())
    members.review({"a": {"last_seen": 1}, "b": {"last_seen": 1}})
    with pytest.warns(tm.TensormillWarning, match="worker b has been silent") as warned:
        members.review({"a": {"last_seen": 2}, "b": {"last_seen": 1}})
        members.review({"a": {"last_seen": 3}, "b": {"last_seen": 1}})
    assert len(warned) == 1
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        members.review({"a": {"last_seen": 4}})
        with pytest.raises(KeyboardInterrupt):
            members.review({"a": {"last_seen": 5}, "b": {"last_seen": 1}})

"""What a dry run says of a cluster, against what the workers count."""

import numpy as np
import pytest
import scipy.sparse
from distributed import Client

import tensormill as tm
from support import assert_same_model, on_sweep, random_sparse
from tensormill.cli.views.render import render
from tensormill.engine.execution.wiring import PLUGIN
from tensormill.engine.planning import plan as planning

pytestmark = pytest.mark.usefixtures("spread")
PLAIN = {"rank": 8, "solver": "plain", "max_iter": 4, "tol": 0}


def sent_bytes(dask_worker):
    return sum(run.sent_bytes for run in dask_worker.plugins[PLUGIN].runs.values())


def fit_and_traffic(x, cluster):
    """A model, and the bytes that its last sweep sent between the workers."""
    totals = []
    with (
        Client(cluster, set_as_default=False) as client,
        on_sweep(lambda _: totals.append(sum(client.run(sent_bytes).values()))),
    ):
        model = tm.cp(x, **PLAIN, scheduler=client)
    return model, totals[-2] - totals[-3]


def scattered(shape, count):
    generator = np.random.default_rng(0)
    indices = tuple(generator.integers(0, side, count) for side in shape)
    return tm.tensor(scipy.sparse.coo_array((generator.random(count), indices), shape))


def test_the_plan_gives_the_traffic_of_blocks_that_touch_all_their_rows(cluster, monkeypatch):
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 10**6)
    x = scattered((5000, 4000, 1000), 60_000)
    plan = tm.cp(x, **PLAIN, dry_run=True, scheduler=cluster.scheduler_address)
    assert fit_and_traffic(x, cluster)[1] == pytest.approx(plan["network_bytes_per_sweep"], rel=0.05)


def test_rows_that_a_worker_does_not_touch_are_not_sent(cluster):
    x = scattered((5000, 4000, 4000), 800)
    plan = tm.cp(x, **PLAIN, dry_run=True, scheduler=cluster.scheduler_address)
    model, traffic = fit_and_traffic(x, cluster)
    assert traffic < plan["network_bytes_per_sweep"] / 5
    assert_same_model(model, tm.cp(x, **PLAIN))


def test_the_plan_names_what_every_worker_holds_whole(cluster):
    x, where = tm.tensor(random_sparse((60, 50, 3))), {"scheduler": cluster.scheduler_address}
    plan = tm.cp(x, **PLAIN, dry_run=True, **where)
    assert plan["whole_copies"] == {"the factor of mode2": 50 * 64, "the factor of mode3": 3 * 64}
    assert "each worker    holds all of the factor of mode2" in render(plan)
    scored = tm.cp(x, **PLAIN, complete=True, holdout=0.1, dry_run=True, **where)
    assert scored["whole_copies"]["the model, while it is scored"] == (60 + 50 + 3) * 64
    roles = tm.dedicom(random_sparse((40, 40, 3)), 2, dry_run=True, **where)
    assert roles["whole_copies"]["the roles of mode1"] == 40 * 8
    assert tm.cp(x, **PLAIN, dry_run=True)["whole_copies"] == {}


def test_a_fit_that_leaves_a_worker_out_says_so_and_gives_the_same_model(cluster, monkeypatch):
    monkeypatch.setitem(planning.SERIAL_SECONDS, "cluster", 1e-9)  # So the exchange's cost decides.
    x = scattered((5000, 4000, 1000), 800)
    plan = tm.cp(x, **PLAIN, dry_run=True, scheduler=cluster.scheduler_address)
    assert "sweeps on      1 of them, since more would be slower" in render(plan)
    model, traffic = fit_and_traffic(x, cluster)
    assert traffic == plan["network_bytes_per_sweep"] == 0
    assert_same_model(model, tm.cp(x, **PLAIN))


@pytest.mark.usefixtures("held_in")
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_factors_that_come_back_a_few_rows_at_a_time_are_the_same(cluster, monkeypatch, dtype):
    x, options = scattered((61, 23, 5), 400), PLAIN | {"rank": 3, "max_iter": 1, "dtype": dtype}
    whole = tm.cp(x, **options, scheduler=cluster.scheduler_address)
    monkeypatch.setattr("tensormill.engine.arrays.panels.FETCHED_ELEMENTS", 30)
    pieced = tm.cp(x, **options, scheduler=cluster.scheduler_address)
    for found, expected in zip(pieced.factors, whole.factors, strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)

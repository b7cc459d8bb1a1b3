import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import assert_same_model, on_sweep, random_sparse
from tensormill.engine.arrays import layout
from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning import memory_plan
from tensormill.engine.planning.cuts import ModeWork
from tensormill.engine.planning.memory_plan import MemoryPlan, Requirements, plan_memory
from tensormill.engine.planning.plan import choose_plan
from tensormill.engine.planning.survey import Survey, bucket_shift
from tensormill.kernels import recycling
from tensormill.kernels.coordinates import Entries


def plan_for(indices, shape, nnz, requirements):
    """For 16 threads, and `nnz` entries that lie as the sample `indices` do."""
    survey = Survey.of(Entries(indices.astype(np.uint32), np.ones(indices.shape[1])), shape, 1.0)
    counts = [buckets * (nnz // indices.shape[1]) for buckets in survey.counts]
    survey = survey._replace(counts=counts, fibres=survey.fibres // np.uint64(nnz // indices.shape[1]))
    return choose_plan(
        shape, nnz, survey, requirements, MemoryPlan(0), Resources(1, 16, 2**40, shares_memory=True)
    )


@given(
    st.lists(st.sampled_from([0, 1, 5, 1000]), min_size=1, max_size=30), st.integers(1, 9), st.integers(1, 3)
)
def test_spans_cover_their_rows_and_use_every_thread(costs, threads, segments):
    work = ModeWork(np.array(costs), len(costs), 1.0)
    for rows in work.parts(range(len(costs)), segments):
        spans = work.spans(rows, threads)
        assert [row for span in spans for row in span.rows] == list(rows)
        assert all(span.rows for span in spans)
        assert sum(span.threads for span in spans) == threads


@pytest.mark.parametrize("hub", [0, 20_000, 49_999])
def test_a_heavy_row_is_shared_unless_rows_must_be_whole(hub):
    shape, indices = (50_000,) * 3, np.random.default_rng(0).integers(0, 50_000, (3, 100_000))
    indices[0, ::3] = hub

    def largest_share(requirements):
        (cell,) = plan_for(indices, shape, 10**8, requirements).cells
        assert len({job.lane for job in cell.jobs[0]}) == len(cell.jobs[0])
        return max(np.isin(indices[0], job.rows).mean() / job.shares for job in cell.jobs[0])

    assert largest_share(Requirements(32)) < 1.15 / 16
    assert largest_share(Requirements(32, whole_rows=0)) > 1 / 3


@pytest.mark.parametrize(("nnz", "lanes"), [(400_000, range(2, 5)), (10**8, [16])])
def test_a_small_tensor_takes_few_of_many_threads(nnz, lanes):
    indices = np.random.default_rng(0).integers(0, 10_000, (3, 100_000))
    (cell,) = plan_for(indices, (10_000,) * 3, nnz, Requirements(16, products_only=True)).cells
    assert len(cell.jobs[0]) in lanes


@pytest.mark.parametrize(("planned", "is_recycled"), [(0.3, True), (0.7, False)])
def test_arrays_are_recycled_only_with_memory_to_spare(planned, is_recycled, monkeypatch):
    monkeypatch.setattr(memory_plan, "_panel_memory", lambda *args: planned * args[-1].usable)
    seen = []
    with on_sweep(lambda _: seen.append(bool(recycling._pools))):
        tm.cp(random_sparse((5, 4, 3), 0.5), 2, max_iter=1, tol=0)
    assert seen == [is_recycled]
    assert not recycling._pools


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (tm.cp, {}),
        (tm.cp, {"nonnegative": True}),
        (tm.cp, {"loss": "poisson"}),
        (tm.cp, {"complete": True}),
        (tm.dedicom, {"starts": 1}),
        (tm.tucker, {}),
    ],
)
def test_sharing_heavy_rows_changes_no_model(fit, options, held_in, request, monkeypatch):
    dense = np.abs(random_sparse((60, 60, 30), 0.01))
    dense[7], dense[:, 50] = np.abs(random_sparse((2, 60, 30), 0.9))
    options = options | {"rank": 2, "max_iter": 4, "tol": 0}
    reference, plans, choose = fit(dense, **options, threads=1), [], layout.choose_plan
    request.getfixturevalue("spread")
    monkeypatch.setattr("tensormill.engine.planning.plan._fibre_mode", lambda *_: (None, 0))
    monkeypatch.setattr(layout, "choose_plan", lambda *args: plans.append(choose(*args)) or plans[-1])
    assert_same_model(fit(dense, **options, threads=6), reference)
    shares = {job.shares for job in plans[0].cells[0].jobs[0]}
    assert (len(shares) > 1) == (held_in != "on disk")


def sweeping_workers(nnz, requirements, memory=2**40):
    """How many of 16 one-thread workers sweep `nnz` even entries in 100,000 x 100,000 x 1,000."""
    shape, resources = (100_000, 100_000, 1000), Resources(16, 1, memory, shares_memory=False)
    buckets = [((side - 1) >> bucket_shift(side)) + 1 for side in shape]
    survey = Survey([np.full(count, nnz / count) for count in buckets], None, True)
    memory = plan_memory(shape, nnz, requirements, resources)
    plan = choose_plan(shape, nnz, survey, requirements, memory, resources)
    assert plan.memory_plan.memory <= resources.usable
    return len({cell.lane for cell in plan.cells})


def test_workers_are_left_out_while_they_would_slow_a_sweep():
    counts = [sweeping_workers(10**power, Requirements(16, effort=1)) for power in range(5, 10)]
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (1, 16)


def test_a_model_of_unknown_effort_takes_every_worker():
    assert sweeping_workers(10**6, Requirements(16, effort=1)) < 16
    assert sweeping_workers(10**6, Requirements(16)) == 16


def test_workers_whose_memory_is_needed_are_not_left_out():
    wanted = Requirements(16, effort=1)
    assert sweeping_workers(10**6, wanted, memory=600 * 2**20) > sweeping_workers(10**6, wanted)

"""Lazy views of a tensor, and passes over them."""

import weakref
from operator import attrgetter

import numpy as np
import pytest

import tensormill as tm
from support import random_sparse
from tensormill.engine.execution import graph
from tensormill.engine.execution.session import session
from tensormill.kernels.coordinates import Entries
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.location import Location
from tensormill.store.tensors import Each

DENSE = random_sparse((20, 15, 10))


def scaled(entries, factor):
    return Entries(entries.indices, entries.values * factor)


def from_row(entries, first):
    kept = entries.indices[0] >= first
    return Entries(entries.indices[:, kept], entries.values[kept])


def value_sum(entries):
    return entries.values.sum()


@pytest.fixture
def x(spread):
    return tm.tensor(DENSE).data


@pytest.fixture
def executor(where):
    with session(ComputeOptions.parse(where)) as executor:
        yield executor


def test_views_compose_and_are_measured_on_request(x, executor):
    view = x.map(scaled, executor.share(3.0)).map(from_row, 12)
    assert view.nnz == x.nnz
    measured = executor.measured(view)
    assert 1 < len(measured.partitions) < len(x.partitions)
    assert measured.nnz == np.count_nonzero(DENSE[12:])
    assert measured.norm == pytest.approx(3 * np.linalg.norm(DENSE[12:]))
    assert executor.over(measured, value_sum).total() == pytest.approx(3 * DENSE[12:].sum())


def test_each_partition_gets_its_own_argument_and_results_keep_their_order(x, executor):
    view = x.map(scaled, Each(range(len(x.partitions))))
    expected = [number * partition.load().values for number, partition in enumerate(x.partitions)]
    np.testing.assert_equal([partition.load().values for partition in view.partitions], expected)
    np.testing.assert_equal(executor.over(view, attrgetter("values")).results(), expected)
    np.testing.assert_equal(list(executor.over(view, attrgetter("values")).stream()), expected)


def test_a_chain_of_views_is_one_task_that_keeps_and_spills_no_step(x, tmp_path, monkeypatch):
    made, spilled = [], []

    def step(entries):
        assert sum(earlier() is not None for earlier in made) <= 1
        made.append(weakref.ref(values := entries.values + 1))
        return Entries(entries.indices, values)

    monkeypatch.setattr(graph, "spill", lambda values, *_: spilled.extend(values) or values)
    with session(ComputeOptions(threads=1)) as executor:
        executor.scratch = Location.of(tmp_path)
        sums = executor.over(x.map(step).map(step).map(step), value_sum)
        assert len(graph.fuse(graph.trace(sums.nodes).shape)) == len(x.partitions)
        assert sorted(sums.results()) == sorted(spilled)
    assert len(made) == 3 * len(x.partitions)


@pytest.mark.parametrize("count", [0, 5, 2001])
def test_many_brief_calls_share_tasks_and_keep_their_order(executor, count):
    totals = [0]
    with tm.listening(lambda stage, done, total, detail: totals.append(total)):
        results = executor.map_brief(divmod, ((at, 7) for at in range(count)), "dividing")
    assert results == [divmod(at, 7) for at in range(count)]
    assert max(totals) <= count // 2 if count > 1000 else max(totals) == count

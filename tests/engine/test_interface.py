"""The engine as a new model meets it."""

from dataclasses import dataclass

import numpy as np
import pytest

import tensormill as tm
from support import dense_mttkrp, random_sparse
from tensormill.engine.arrays.blocks import Blocks, RowsOf
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm, iterate
from tensormill.engine.fitting.state import State, gather
from tensormill.engine.fitting.workspace import workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.fit import FitOptions

pytestmark = pytest.mark.usefixtures("spread")


@pytest.fixture
def work(where, held_in):
    with workspace(ComputeOptions(**where)) as running:
        yield running


@pytest.fixture
def executor(work):
    return work.executor


class Subspace(State):
    basis: Panels
    triangle: Node | None = None


@dataclass
class PowerIteration(Algorithm[Subspace, Subspace]):
    """Subspace iteration on X'X: its R factors converge to the squared singular values."""

    x: Blocks
    rank: int
    noise = 0.0

    def start(self, number):
        return Subspace(self.x.axes[1].random(self.rank, (number,)))

    def step(self, state, sweep):
        image = self.x.mttkrp([None, state.basis], 0)
        basis, triangle = self.x.mttkrp([image, None], 1).qr()
        return Subspace(basis, triangle, metrics=small(negative_trace, triangle))

    def answer(self, state):
        return state


def negative_trace(triangle):
    return {"objective": -float(triangle.trace())}


def test_power_iteration_finds_the_leading_singular_vectors(work, executor):
    dense = random_sparse((60, 40), 0.3) * 0.4 ** np.arange(40)
    x = lay_out(tm.tensor(dense).data, Requirements(3), work)
    outcome = iterate(PowerIteration(x, 3), FitOptions(rank=3, tol=0, max_iter=30), work)
    _, values, right = np.linalg.svd(dense)
    np.testing.assert_allclose(
        np.sqrt(gather(outcome.results.triangle, executor).diagonal()) / x.scale, values[:3]
    )
    np.testing.assert_allclose(
        np.abs(right[:3] @ gather(outcome.results.basis, executor)), np.eye(3), atol=1e-8
    )
    assert list(outcome.history["sweep"]) == list(range(1, 31))


@pytest.mark.parametrize("shape", [(30, 7), (9, 25, 4), (3, 1, 12, 6), (2, 2, 3)])
def test_mttkrp_matches_the_dense_product(work, executor, shape):
    dense = random_sparse(shape, 0.5)
    arrays = [np.random.default_rng(side).normal(size=(side, 3)) for side in shape]
    x = lay_out(tm.tensor(dense).data, Requirements(3), work)
    factors = [axis.from_array(array) for axis, array in zip(x.axes, arrays, strict=True)]
    for mode in range(len(shape)):
        product = gather(x.mttkrp(factors, mode), executor) / x.scale
        np.testing.assert_allclose(product, dense_mttkrp(dense, arrays, mode), atol=1e-12)


def test_dense_algebra_on_panels(work, executor):
    x = lay_out(tm.tensor(random_sparse((50, 50)) * (np.arange(50) < 9)).data, Requirements(4), work)
    first, second = np.random.default_rng(0).normal(size=(2, 50, 4))
    a, b = x.axes[0].from_array(first), x.axes[1].from_array(second)
    left, _, right = np.linalg.svd(first, full_matrices=False)
    for lazy, expected in [
        (a.gram(), first.T @ first),
        (a.inner(b), first.T @ second),
        (a.column_dots(b), (first * second).sum(axis=0)),
        (a.map(np.subtract, b), first - second),
        (a.times(second[:4, :2], 2), first @ second[:4, :2]),
        (a.total(np.sum), first.sum()),
        (a.polar(), left @ right),
        (a.recut(b.axis), first),
    ]:
        np.testing.assert_allclose(gather(lazy, executor), expected, atol=1e-12)
    np.testing.assert_array_equal(*gather([axis.random(4, (7,)) for axis in x.axes], executor))


def model_at_nonzeros(strip, left, right):
    rows = np.repeat(strip.rows, np.diff(strip.starts))
    return (left[rows] * right[strip.indices[: len(rows), 0]]).sum(axis=1)


def weighted_sum(strip, state):
    return float(strip.values @ state)


def test_a_kernel_keeps_state_per_strip(work, executor):
    dense = random_sparse((30, 20))
    left, right = (np.random.default_rng(side).normal(size=(side, 2)) for side in dense.shape)
    x = lay_out(tm.tensor(dense).data, Requirements(2), work)
    reads = [RowsOf(x.axes[mode].from_array(array), mode) for mode, array in enumerate([left, right])]
    state = x.map(model_at_nonzeros, 0, *reads)
    assert sum(map(len, gather(state, executor))) == np.count_nonzero(dense)
    total = gather(x.map(weighted_sum, 0, state).total(), executor)
    assert total / x.scale == pytest.approx((dense * (left @ right.T)).sum())


def test_a_model_can_demand_whole_slices(work, executor):
    x = lay_out(tm.tensor(random_sparse((7, 6, 4), 0.9)).data, Requirements(2, whole_rows=2), work)
    assert sorted(row for strip in x.strips[2] for row in strip.rows) == [0, 1, 2, 3]


def test_a_factor_of_the_wrong_height_never_reaches_a_kernel(work, executor):
    x = lay_out(tm.tensor(random_sparse((30, 20))).data, Requirements(2), work)
    with pytest.raises(ValueError, match="20 rows"):
        x.mttkrp([None, x.axes[0].random(2, (0,))], 0)

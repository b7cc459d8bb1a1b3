"""Inputs on which factorisation tools tend to fail. These are the cases for CP."""

import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from support import assert_same_model, random_sparse, reconstruct
from tensormill.kernels import sparse_products

DENSE = random_sparse((12, 10, 8), 0.4)
FIXED = {"max_iter": 10, "tol": 0}


@pytest.fixture(params=["cp"])
def fit(request):
    return getattr(tm, request.param)


def coo(indices, values, shape):
    return scipy.sparse.coo_array((values, tuple(np.asarray(indices))), shape=shape)


def test_memory_follows_nonzeros_and_factors(fit):
    shape, generator = (15_000, 15_000, 10_000), np.random.default_rng(0)
    x = tm.tensor(coo([generator.integers(0, side, 1000) for side in shape], np.ones(1000), shape))
    fit(x, 8, max_iter=1)  # Compiling allocates too.
    tracemalloc.start()
    try:
        model = fit(x, 8, **FIXED)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 6 * sum(factor.nbytes for factor in model.factors)


def test_huge_indices_are_refused_with_the_memory_that_they_need(fit):
    x = tm.tensor(coo([[0, 1], [0, 1], [5, 1_700_000_000]], [1.0, 2.0], (2, 2, 1_700_000_001)))
    with pytest.raises(tm.InputError, match=r"needs at least [\d,.]+ TB.*labels or bins"):
        fit(x, 500)


def test_a_shape_whose_product_overflows_is_exact(fit):
    last = 3_000_000 - 1
    x = tm.tensor(
        coo([[0, 7, last], [last, 0, 7], [7, last, 0]], [2.0**33 + 1, 2.0**32, 2.0**31], (last + 1,) * 3)
    )
    model = fit(x, 1, starts=3, tol=1e-14)
    assert model.weights == pytest.approx([2**33 + 1], rel=1e-12)
    assert model.relative_error == pytest.approx((5 / 21) ** 0.5)
    assert [factor.argmax() for factor in model.factors] == [0, last, 7]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("rank", [5, 40])
def test_excess_rank_gives_a_finite_model(fit, rank, dtype):
    model = fit(np.ones((2, 3, 4)), rank, dtype=dtype)
    np.testing.assert_allclose(reconstruct(model.weights, model.factors), 1, atol=1e-5)
    assert model.relative_error < 1e-3


@pytest.mark.usefixtures("spread")
def test_empty_slices_get_zero_rows(fit, where):
    padded = np.zeros((30, 10, 20))
    padded[5:17, :, 12:] = DENSE
    model = fit(padded, 3, **FIXED, **where)
    assert np.flatnonzero(model.factors[0].any(axis=1)).tolist() == list(range(5, 17))
    assert np.flatnonzero(model.factors[2].any(axis=1)).tolist() == list(range(12, 20))
    assert np.isfinite(model.weights).all()


@pytest.mark.usefixtures("spread")
def test_more_threads_than_nonzeros(fit):
    model = fit(coo([[3], [0], [8]], [-2.0], (5, 1, 9)), 1, threads=7)
    assert reconstruct(model.weights, model.factors)[3, 0, 8] == pytest.approx(-2)
    assert model.relative_error < 1e-7


def test_no_entries_is_an_error(fit):
    with pytest.raises(tm.InputError, match="no nonzero entries"):
        fit(np.zeros((2, 3, 4)), 1)


def test_dead_components_are_reported(fit):
    dense = np.zeros((2, 2, 2))
    dense[0, 0, 0] = 1
    with pytest.warns(tm.TensormillWarning, match="1 of 2 components are dead"):
        model = fit(dense, 2, init=tm.model((np.ones(2), [np.eye(2)] * 3)))
    assert model.weights.tolist() == [1, 0]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-4)])
@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1, 1e20, 1e200])
def test_scale_changes_only_the_weights(fit, scale, dtype, tolerance):
    reference, model = fit(DENSE, 3, **FIXED), fit(DENSE * scale, 3, dtype=dtype, **FIXED)
    assert model.weights / scale == pytest.approx(reference.weights, rel=tolerance)
    for own, other in zip(model.factors, reference.factors, strict=True):
        assert own.dtype == dtype
        np.testing.assert_allclose(own, other, atol=tolerance)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_count_of_one_is_seen_beside_a_billion(fit, dtype):
    x = coo([[0, 1]] * 3, [1e9, 1.0], (2, 2, 2))
    start = tm.model((np.ones(2), [np.eye(2)] * 3))
    assert fit(x, 2, dtype=dtype, init=start).weights == pytest.approx([1e9, 1], rel=1e-6)


def test_duplicates_in_two_files_are_summed(fit, tmp_path):
    indices = np.argwhere(DENSE)
    for name, share in (("a.tns", 0.25), ("b.tns", 0.75)):
        table = np.column_stack([indices + 1, share * DENSE[tuple(indices.T)]])
        np.savetxt(tmp_path / name, table, "%d %d %d %.17g")
    x = tm.ingest_tns(tmp_path / "*.tns", tmp_path / "x.zarr")
    assert_same_model(fit(x, 3, **FIXED), fit(DENSE, 3, **FIXED))


def test_one_seed_gives_one_model_in_any_process(fit, tmp_path):
    x = tm.tensor(DENSE).save(tmp_path / "x.zarr")
    code = (
        "import sys, tensormill as tm, tensormill.engine.plan as plan\n"
        "plan.SERIAL_SECONDS = dict.fromkeys(plan.SERIAL_SECONDS, 0)\n"
        f"tm.{fit.__name__}('x.zarr', 3, seed=5, workers=int(sys.argv[1]), output=sys.argv[1], **{FIXED})"
    )
    for workers in ("1", "4"):
        environment = os.environ | {"PYTHONHASHSEED": workers}
        subprocess.run([sys.executable, "-c", code, workers], cwd=tmp_path, env=environment, check=True)
        assert_same_model(tm.open(tmp_path / workers), fit(x, 3, seed=5, **FIXED))


@pytest.mark.usefixtures("spread")
def test_a_delayed_task_changes_no_bit(fit, monkeypatch):
    monkeypatch.setattr("tensormill.engine.plan.BLOCK_ENTRIES", 100)
    reference, product, delays = fit(DENSE, 3, threads=3, **FIXED), sparse_products.mttkrp, []

    def late(*args):
        delays.append(0.005 * (len(delays) % 7 == 0))
        time.sleep(delays[-1])
        return product(*args)

    monkeypatch.setattr(sparse_products, "mttkrp", late)
    assert_same_model(fit(DENSE, 3, threads=3, **FIXED), reference, tolerance=0)
    assert any(delays)


def test_a_warm_start_leaves_its_model_unchanged(fit):
    first = fit(DENSE, 3, max_iter=2)
    second = fit(DENSE, 3, init=first, **FIXED)
    assert second.relative_error < first.relative_error
    assert_same_model(first, fit(DENSE, 3, max_iter=2), tolerance=0)

"""Inputs on which factorisation tools tend to fail. Where the right result is CP's alone, so is the test."""

import os
import subprocess
import sys
import time
import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from support import MODELS, assert_same_model, on_sweep, random_sparse, reconstruct
from tensormill.kernels import sparse_products

DENSE = random_sparse((12, 12, 8), 0.4)
FIXED = {"max_iter": 10, "tol": 0, "starts": 1}


@pytest.fixture(params=MODELS)
def fit(request):
    return getattr(tm, request.param)


def coo(indices, values, shape):
    return scipy.sparse.coo_array((values, tuple(np.asarray(indices))), shape=shape)


@pytest.mark.parametrize(("name", "copies"), [*zip(MODELS, (6, 4, 20, 16, 16, 8), strict=True)])
def test_memory_follows_nonzeros_and_factors(name, copies):
    """DEDICOM's skipped diagonal would take 1.2 GB."""
    shape, generator, fit = (15_000, 15_000, 10_000), np.random.default_rng(0), getattr(tm, name)
    x = tm.tensor(coo([generator.integers(0, side, 1000) for side in shape], generator.random(1000), shape))
    rank = 16 if name == "svd" else 4
    fit(x, rank, **FIXED | {"max_iter": 1})  # Compiling allocates too.
    tracemalloc.start()
    try:
        model = fit(x, rank, **FIXED)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < copies * sum(factor.nbytes for factor in model.factors)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cp", r"rank 2 needs at least [\d,.]+ GB.*labels or bins"),
        ("tucker", r"rank 2,2,2 needs at least [\d,.]+ GB.*labels or bins"),
        ("parafac2", r"need at least [\d,.]+ GB.*labels or bins"),
        ("tucker1", r"need at least [\d,.]+ GB.*labels or bins"),
        ("dedicom", r"rank 2 needs at least [\d,.]+ GB.*labels or bins"),
    ],
)
def test_huge_indices_are_refused_with_the_memory_that_they_need(name, message):
    x = tm.tensor(coo([[0, 1], [0, 1], [5, 1_700_000_000]], [1.0, 2.0], (2, 2, 1_700_000_001)))
    with pytest.raises(tm.InputError, match=message):
        getattr(tm, name)(x, 2, memory_limit="8GB")


@pytest.mark.parametrize("name", MODELS)
def test_a_shape_whose_product_overflows_is_exact(name):
    """A mode that the model compacts is the longest, to keep the factors small."""
    ragged = (2**30, 2**17, 2**16)
    shape = {"svd": (9, 2**30, 2**30), "parafac2": ragged, "tucker1": ragged}.get(name, (2**21,) * 3)
    row, column = shape[0] - 1, shape[1] - 1
    x = coo([[0, 7, row], [0, 7, column], [shape[2] - 1, 0, 7]], [1.0, 2.0, 2.0**33 + 1], shape)
    model = getattr(tm, name)(x, 1, **FIXED | {"max_iter": 1})
    assert model.weights == pytest.approx([2**33 + 1], rel=1e-12)
    rows = [factor.argmax() for factor in model.factors]
    if name == "svd":
        assert (rows[0], model.labels[1][rows[1]]) == (row, f"{column} / 7")
    else:
        assert rows[1:] == [column, 7]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("rank", [5, 40])
def test_excess_rank_gives_a_finite_model(rank, dtype):
    model = tm.cp(np.ones((2, 3, 4)), rank, dtype=dtype)
    np.testing.assert_allclose(reconstruct(model.weights, model.factors), 1, atol=1e-5)
    assert model.relative_error < 1e-3


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
@pytest.mark.parametrize(
    "options",
    [{"l1": 0.01, "nonnegative": True}, {"loss": "poisson"}, {"complete": True}],
    ids=str,
)
def test_every_kind_of_cp_stays_sparse_and_finite(options):
    """The first tensor would take 27 TB if dense, and the second has more components than rows."""
    far, values = 15_000, [1.0, 2.0, 2.0**33 + 1]
    model = tm.cp(coo([[0, 7, far]] * 3, values, (far + 1,) * 3), 1, **options, **FIXED)
    largest, absent = model.predict([[far] * 3, [1, 2, 3]]) / values[-1]
    assert largest == pytest.approx(1, rel=0.05)
    assert absent == pytest.approx(1 / 3 * ("complete" in options), abs=0.05)  # Completion gives the mean.
    model = tm.cp(np.linspace(1, 1.01, 18).reshape(2, 3, 3), 4, **options, **FIXED)
    assert np.ptp(reconstruct(model.weights, model.factors)) < 0.2


@pytest.mark.usefixtures("spread")
def test_empty_slices_get_zero_rows(where):
    padded = np.zeros((30, 12, 20))
    padded[5:17, :, 12:] = DENSE
    model = tm.cp(padded, 3, **FIXED, **where)
    assert np.flatnonzero(model.factors[0].any(axis=1)).tolist() == list(range(5, 17))
    assert np.flatnonzero(model.factors[2].any(axis=1)).tolist() == list(range(12, 20))
    assert np.isfinite(model.weights).all()


@pytest.mark.usefixtures("spread")
def test_more_threads_than_nonzeros():
    model = tm.cp(coo([[3], [0], [8]], [-2.0], (5, 1, 9)), 1, threads=7)
    assert reconstruct(model.weights, model.factors)[3, 0, 8] == pytest.approx(-2)
    assert model.relative_error < 1e-7


def test_no_entries_is_an_error(fit):
    with pytest.raises(tm.InputError, match="no nonzero entries"):
        fit(np.zeros((3, 3, 4)), 1)


def test_dead_components_are_reported():
    dense = np.zeros((2, 2, 2))
    dense[0, 0, 0] = 1
    with pytest.warns(tm.TensormillWarning, match="1 of 2 components are dead"):
        model = tm.cp(dense, 2, init=tm.model((np.ones(2), [np.eye(2)] * 3)))
    assert model.weights.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e-200, "float64"), (1e200, "float64"), (1e-20, "float32"), (1e20, "float32")]
)
def test_scale_changes_only_the_weights(fit, scale, dtype):
    reference, model = fit(DENSE, 3, **FIXED), fit(DENSE * scale, 3, dtype=dtype, **FIXED)
    tolerance = 1e-9 if dtype == "float64" else 1e-3
    assert model.weights / scale == pytest.approx(reference.weights, rel=tolerance)
    for name in {"flow", "core"} & set(model.parts):
        np.testing.assert_allclose(model.parts[name] / scale, reference.parts[name], atol=10 * tolerance)
    for factor, other in zip(model.factors, reference.factors, strict=True):
        assert factor.dtype == dtype
        np.testing.assert_allclose(factor, other, atol=tolerance)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_count_of_one_is_seen_beside_a_billion(dtype):
    x = coo([[0, 1]] * 3, [1e9, 1.0], (2, 2, 2))
    start = tm.model((np.ones(2), [np.eye(2)] * 3))
    assert tm.cp(x, 2, dtype=dtype, init=start).weights == pytest.approx([1e9, 1], rel=1e-6)


def test_duplicates_in_two_files_are_summed(fit, tmp_path):
    indices = np.argwhere(DENSE)
    for name, share in (("a.tns", 0.25), ("b.tns", 0.75)):
        table = np.column_stack([indices + 1, share * DENSE[tuple(indices.T)]])
        np.savetxt(tmp_path / name, table, "%d %d %d %.17g")
    x = tm.ingest_tns(tmp_path / "*.tns", tmp_path / "x.zarr")
    assert_same_model(fit(x, 3, **FIXED), fit(DENSE, 3, **FIXED))


@pytest.mark.parametrize(("workers", "names"), [(None, MODELS), (4, ["cp"])])
def test_one_seed_gives_one_model_in_any_process(workers, names, tmp_path):
    x = tm.tensor(DENSE).save(tmp_path / "x.zarr")
    code = (
        "import tensormill as tm, tensormill.engine.planning.plan as plan\n"
        "plan.SERIAL_SECONDS['cluster'] = 0\n"
        f"for name in {names}: getattr(tm, name)('x.zarr', 3, workers={workers}, output=name, **{FIXED})"
    )
    environment = os.environ | {"PYTHONHASHSEED": str(len(names))}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    for name in names:
        assert_same_model(tm.open(tmp_path / name), getattr(tm, name)(x, 3, **FIXED))


def test_an_interrupted_fit_resumes(fit, tmp_path):
    dense, options = random_sparse((200, 200, 3), 0.05), FIXED | {"max_iter": 4}

    def interrupt(sweep):
        if sweep == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(interrupt):
        fit(dense, 3, output=tmp_path / "m", **options)
    model = fit(dense, 3, output=tmp_path / "m", **options)
    assert tm.info(model)["resumed_from"]["sweep"] == 2
    assert_same_model(model, fit(dense, 3, **options))


@pytest.mark.usefixtures("spread")
def test_a_delayed_task_changes_no_bit(monkeypatch):
    monkeypatch.setattr("tensormill.engine.planning.plan.BLOCK_ENTRIES", 100)
    reference, product, delays = tm.cp(DENSE, 3, threads=3, **FIXED), sparse_products.mttkrp, []

    def late(*args):
        delays.append(0.005 * (len(delays) % 7 == 0))
        time.sleep(delays[-1])
        return product(*args)

    monkeypatch.setattr(sparse_products, "mttkrp", late)
    assert_same_model(tm.cp(DENSE, 3, threads=3, **FIXED), reference, tolerance=0)
    assert any(delays)


def test_a_warm_start_leaves_its_model_unchanged(fit):
    first, twin = (fit(DENSE, 3, **FIXED | {"max_iter": 2}) for _ in range(2))
    assert fit(DENSE, 3, init=first, **FIXED).relative_error < first.relative_error + 1e-12
    assert_same_model(first, twin, tolerance=0)

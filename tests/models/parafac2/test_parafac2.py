"""PARAFAC2 and Tucker1, against dense references, TensorLy and planted answers."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from tensorly.decomposition import parafac2
from tensorly.parafac2_tensor import parafac2_to_slices

import tensormill as tm
from support import assert_same_model, random_sparse
from tensormill.kernels import small_matrices

HEIGHTS = (0, 1, 2, 50, 7, 0, 0, *[2] * 14, *[6] * 14, 90, 3, 0)
SLICES = [random_sparse((height, 11), 0.6, at) for at, height in enumerate(HEIGHTS)]
FIXED = {"max_iter": 4, "tol": 0}


@pytest.fixture(params=["parafac2", "tucker1"])
def fit(request):
    return getattr(tm, request.param)


def planted(seed, noise=0.0, count=20):
    generator = np.random.default_rng(seed)
    v = generator.random((14, 3)) * (generator.random((14, 3)) < 0.5)
    w, h = generator.random((count, 3)) + 0.2, np.eye(3) + 0.2 * generator.normal(size=(3, 3))
    loadings = [np.linalg.qr(generator.normal(size=(generator.integers(6, 20), 3)))[0] @ h for _ in w]
    slices = [u * weights @ v.T for u, weights in zip(loadings, w, strict=True)]
    return [x + noise * generator.normal(size=x.shape) for x in slices], (np.vstack(loadings), v, w)


def bases(model):
    return [model.factors[0][first:end] for first, end in pairwise(model.row_offsets)]


def rebuilt(model):
    (_, v, w), h = model.factors, model.parts.get("h", np.eye(model.rank))
    return np.vstack([u @ h * (row * model.weights) @ v.T for u, row in zip(bases(model), w, strict=True)])


def true_error(model, slices):
    return np.linalg.norm(np.vstack(slices) - rebuilt(model)) / np.linalg.norm(np.vstack(slices))


def congruences(found, given):
    found, given = (factor / np.linalg.norm(factor, axis=0) for factor in (found, given))
    return np.abs(found.T @ given).max(axis=0)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_planted_factors_are_recovered(nonnegative):
    slices, factors = planted(int(nonnegative))
    model = tm.parafac2(slices, 3, nonnegative=nonnegative, max_iter=150)
    u, v, w = model.factors
    assert model.relative_error < 1e-4
    for found, given in zip((u @ model.parts["h"], v, w), factors, strict=True):
        assert congruences(found, given).min() > 0.9999
    assert not nonnegative or min(v.min(), w.min()) >= 0


def test_sparse_components_are_found_in_a_few_sweeps():
    """Each row has three of its topic's eight columns, and each slice has two of the four topics."""
    generator = np.random.default_rng(0)
    topics = [generator.choice(generator.permutation(4)[:2], 6) for _ in range(200)]
    rows = generator.permuted(np.broadcast_to(np.arange(8) < 3, (200, 6, 8)), axis=2)
    slices = (np.eye(4)[topics][..., np.newaxis] * rows[:, :, np.newaxis]).reshape(200, 6, 32)
    model = tm.parafac2(list(slices), 4, max_iter=3, tol=0)
    assert congruences(model.factors[1], np.repeat(np.eye(4), 8, axis=0)).min() > 0.98


def test_the_model_is_that_of_tensorly():
    slices, _ = planted(2, noise=0.01, count=8)
    model = tm.parafac2(slices, 3, tol=1e-12)
    theirs = parafac2_to_slices(parafac2(slices, 3, init="svd", tol=1e-12, random_state=0))
    np.testing.assert_allclose(rebuilt(model), np.vstack(theirs), atol=1e-4)
    np.testing.assert_allclose(np.vstack(parafac2_to_slices(model.to_tensorly())), rebuilt(model), atol=1e-12)


def test_a_sweep_follows_the_equations():
    start = tm.parafac2(SLICES, 4, max_iter=1, tol=0)
    (_, v, w), h = start.factors, start.parts["h"] * start.weights
    targets = [x @ v * weights @ h.T for x, weights in zip(SLICES, w, strict=True)]
    u = [np.matmul(*np.linalg.svd(target, full_matrices=False)[::2]) for target in targets]
    y = np.array([basis.T @ x for basis, x in zip(u, SLICES, strict=True)])
    w = np.einsum("kij,ir,jr->kr", y, h, v) @ np.linalg.inv(h.T @ h * (v.T @ v))
    h = np.einsum("kij,jr,kr->ir", y, v, w) @ np.linalg.inv(w.T @ w * (v.T @ v))
    v = np.einsum("kij,ir,kr->jr", y, h, w) @ np.linalg.inv(w.T @ w * (h.T @ h))
    model = tm.parafac2(SLICES, 4, max_iter=1, tol=0, init=start)
    left = np.square(y - np.einsum("ir,jr,kr->kij", h, v, w)).sum() - np.square(y).sum()
    assert model.history["objective"][0] == pytest.approx(1 + left / np.square(np.vstack(SLICES)).sum())
    assert congruences(model.factors[1], v) == pytest.approx(1)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_short_slices_fit_with_a_true_error_that_never_rises(nonnegative):
    model = tm.parafac2(SLICES, 5, max_iter=15, tol=0, nonnegative=nonnegative)
    assert model.relative_error == pytest.approx(true_error(model, SLICES), abs=1e-12)
    assert model.relative_error < model.history["relative_error"][-1]
    assert (np.diff(model.history["objective"]) <= 1e-14).all()
    assert not model.factors[2][np.array(HEIGHTS) == 0].any()
    for u in bases(model):
        assert np.linalg.svd(u, compute_uv=False) == pytest.approx(1, abs=1e-6)


def test_tucker1_splits_the_svd_of_the_stacked_slices():
    model, (u, values, v) = tm.tucker1(SLICES, 4), np.linalg.svd(np.vstack(SLICES))
    assert model.weights == pytest.approx(values[:4])
    np.testing.assert_allclose(rebuilt(model), u[:, :4] * values[:4] @ v[:4], atol=1e-9)
    assert model.relative_error == pytest.approx(true_error(model, SLICES))
    assert np.array([np.linalg.norm(u, axis=0) for u in bases(model) if len(u)]) == pytest.approx(1)


@pytest.mark.usefixtures("spread")
def test_every_place_gives_one_model(fit, where):
    assert_same_model(fit(SLICES, 4, **FIXED, **where), fit(SLICES, 4, threads=1, **FIXED))


@pytest.mark.usefixtures("spread")
def test_slices_may_span_many_panels(fit):
    assert_same_model(fit(SLICES, 4, threads=9, **FIXED), fit(SLICES, 4, threads=1, **FIXED))


def test_beyond_memory_gives_the_same_model(fit, held_in, monkeypatch):
    model = fit(SLICES, 4, threads=2, max_iter=4, tol=0)
    monkeypatch.undo()
    assert_same_model(model, fit(SLICES, 4, threads=1, max_iter=4, tol=0))


def test_a_regular_tensor_is_cut_along_the_named_mode(fit):
    dense = random_sparse((5, 8, 9), 0.9)
    assert_same_model(fit(dense, 3, **FIXED), fit(list(dense.transpose(2, 0, 1)), 3, **FIXED))
    x = tm.tensor(dense, modes=["user", "item", "week"])
    model = fit(x, 3, slices="user", columns="item", **FIXED)
    assert model.modes == ("week", "item", "user")
    assert_same_model(model, fit(list(dense.transpose(0, 2, 1)), 3, **FIXED))
    np.testing.assert_allclose(model.transform(x), model.transform(list(dense.transpose(0, 2, 1))))


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones((3, 4)), {}, "3 modes"),
        (np.ones((2, 3, 4)), {"rank": 5}, "rank of at most 3"),
        (np.ones((2, 3, 4)), {"slices": "mode1", "columns": "mode1"}, "both"),
        (SLICES, {"slices": "row"}, "ragged"),
    ],
)
def test_what_cannot_be_fitted_is_refused(fit, x, options, message):
    with pytest.raises(tm.InputError, match=message):
        fit(x, **{"rank": 2} | options)


def test_components_beyond_the_rank_of_the_data_are_reported(fit):
    with pytest.warns(tm.TensormillWarning, match=r"2 of 3 components are dead|has rank 1"):
        model = fit(np.ones((2, 3, 4)), 3)
    np.testing.assert_allclose(rebuilt(model), 1)


def test_a_slice_of_ones_is_fitted_beside_billions():
    slices, _ = planted(0)
    model = tm.parafac2([x * (1e9 if at else 1) for at, x in enumerate(slices)], 3, max_iter=150)
    np.testing.assert_allclose(rebuilt(model)[: len(slices[0])], slices[0], atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}, None])
def test_training_slices_and_columns_project_to_their_own_rows(options):
    slices, _ = planted(0, noise=0.01, count=8)
    model = tm.tucker1(slices, 3) if options is None else tm.parafac2(slices, 3, tol=1e-13, **options)
    new = model.transform([slices[4][::-1], np.zeros((0, 14)), slices[7]])
    np.testing.assert_allclose(new, [model.factors[2][4], np.zeros(3), model.factors[2][7]], atol=1e-5)
    np.testing.assert_allclose(model.transform(slices[4]), new[:1], atol=1e-7)
    columns = model.transform([x[:, 2:5] for x in slices], "column")
    np.testing.assert_allclose(columns, model.factors[1][2:5], atol=1e-5)


def test_new_data_is_matched_by_label_and_weighted_as_before():
    counts = [np.ceil(np.abs(random_sparse((height, 6), 0.7, height))) for height in (5, 7)]
    terms = [list("abcde"), list("abcdefg")]
    labels = {"term": terms, "document": list("uvwxyz"), "language": ["en", "es"]}
    model = tm.tucker1(tm.tensor(counts, labels=labels), 3, weighting="log-entropy")
    labels |= {"term": [terms[1][::-1], [*terms[0], "?"]], "language": ["es", "en"]}
    x = tm.tensor([counts[1][::-1], np.vstack([counts[0], np.ones(6)])], labels=labels)
    with pytest.warns(tm.TensormillWarning, match="1 of 13 labels of term"):
        np.testing.assert_allclose(model.transform(x, "document"), model.factors[1], atol=1e-9)
    np.testing.assert_allclose(model.transform(counts, "document"), model.factors[1], atol=1e-9)
    np.testing.assert_allclose(model.transform(counts[1]), model.factors[2][1:], atol=1e-9)


def test_a_warm_start_goes_on_and_keeps_its_ids():
    slices, _ = planted(0, noise=0.01)
    first = tm.parafac2(slices, 3)
    second = tm.parafac2(slices, 3, init=first)
    assert len(second.history) < 5 < len(first.history)
    assert second.component_ids.tolist() == [1, 2, 3]
    assert max(tm.info(second)["drift"]) < 1e-4


def test_exported_loadings_rebuild_the_slices(tmp_path):
    model = tm.parafac2(SLICES, 4, **FIXED, output=tmp_path / "m.zarr")
    tm.export(model, tmp_path / "m.parquet")
    table = pl.read_parquet(tmp_path / "m.parquet")
    rows, v, w = (table.filter(mode=name)["loading"].to_numpy().reshape(-1, 4) for name in model.modes)
    np.testing.assert_allclose(rows * np.repeat(w, HEIGHTS, axis=0) * model.weights @ v.T, rebuilt(model))


@pytest.mark.parametrize("shape", [(70, 5, 5), (13, 2, 7), (2, 5, 5)])
def test_batches_of_small_matrices_get_their_singular_vectors(shape):
    batch = random_sparse(shape, 0.5)
    rows = small_matrices.orthogonal_rows(batch)
    np.testing.assert_allclose(rows.mT @ rows, batch.mT @ batch, atol=1e-12)
    np.testing.assert_allclose(rows @ rows.mT * (1 - np.eye(shape[1])), 0, atol=1e-12)


@pytest.mark.parametrize("least", [1, 1e-9])
def test_the_root_of_a_tall_slice_keeps_its_faint_directions(least):
    generator, values = np.random.default_rng(0), np.geomspace(2, least, 8)
    left, right = (np.linalg.qr(generator.normal(size=(height, 8)))[0] for height in (900, 8))
    (root,) = small_matrices.roots((left * values @ right)[np.newaxis])
    assert np.linalg.svd(root, compute_uv=False) == pytest.approx(values, rel=1e-6)

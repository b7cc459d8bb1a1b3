import gzip
import json

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import assert_same_model, on_sweep, random_sparse, reconstruct


def zipf_counts(shape, entries, seed=0):
    generator = np.random.default_rng(seed)
    indices = [(side ** generator.random(entries)).astype(int) - 1 for side in shape]
    return scipy.sparse.coo_array((np.ones(entries), indices), shape=shape).toarray()


def with_spectrum(values, shape, seed=0):
    generator = np.random.default_rng(seed)
    left, right = (np.linalg.qr(generator.normal(size=(side, len(values))))[0] for side in shape)
    return left * values @ right.T


def assert_is_svd(model, dense, tolerance=1e-6):
    exact = np.linalg.svd(dense, compute_uv=False)
    np.testing.assert_allclose(model.weights, exact[: model.rank], rtol=tolerance, atol=1e-13 * exact[0])
    live = model.weights > 1e-9 * exact[0]
    left, right = (factor[:, live] for factor in model.factors)
    for factor in (left, right):
        np.testing.assert_allclose(factor.T @ factor, np.eye(live.sum()), atol=10 * tolerance)
    np.testing.assert_allclose(dense @ right / model.weights[live], left, atol=10 * tolerance)
    error = np.linalg.norm(dense - reconstruct(model.weights, model.factors)) / np.linalg.norm(dense)
    assert model.relative_error == pytest.approx(error, abs=max(1e-7, tolerance))
    assert model.converged


def test_known_answers():
    rows = "100100000 101000000 110000000 011010000 011200000 010010000 010010000 001100000 010000001"
    deerwester = np.array([list(row) for row in f"{rows} 000001110 000000111 000000011".split()], float)
    published = [3.34, 2.54, 2.35, 1.64, 1.50, 1.31, 0.85, 0.56, 0.36]
    assert tm.svd(deerwester, 9).weights.round(2).tolist() == published
    assert tm.svd([[4, 11, 14], [8, 7, -2]], 2).weights ** 2 == pytest.approx([360, 90])


@pytest.mark.parametrize("shape", [(900, 400), (400, 900)])
@pytest.mark.parametrize("rank", [1, 20, 70])
def test_zipf_counts_match_the_exact_svd(shape, rank):
    dense = zipf_counts(shape, 20_000)
    model = tm.svd(dense, rank)
    assert_is_svd(model, dense)
    assert (model.factors[0][np.abs(model.factors[0]).argmax(axis=0), np.arange(rank)] > 0).all()
    assert not model.factors[0][~dense.any(axis=1)].any()
    assert not model.factors[1][~dense.any(axis=0)].any()


@pytest.mark.parametrize("spread", [3e-6, 1e-5, 3e-5, 1e-4, 1e-3, 1e-2])
@pytest.mark.parametrize(("copies", "rank"), [(70, 5), (70, 9), (200, 50), (20, 12)])
def test_values_in_a_cluster_wider_than_a_block_are_within_the_tolerance(copies, rank, spread):
    values = np.r_[9, 5 + 5 * spread * np.linspace(1, 0, copies), np.linspace(3, 0.1, 400 - copies)]
    model = tm.svd(with_spectrum(values, (450, 420)), rank)
    np.testing.assert_allclose(model.weights, values[:rank], rtol=1e-6)


@pytest.mark.parametrize("spread", [0, 1e-9, 1e-7, 1e-5])
@pytest.mark.parametrize(("copies", "rank"), [(3, 10), (8, 20), (30, 40), (70, 90), (70, 30)])
def test_repeated_values_are_all_found(copies, rank, spread):
    values = np.r_[9, 8, 5 + 5 * spread * np.linspace(0, 1, copies), np.linspace(4.5, 0.1, 400 - copies)]
    dense = with_spectrum(values, (450, 420))
    assert_is_svd(tm.svd(dense, rank), dense)


def test_a_tight_tolerance_gives_exact_vectors():
    dense = random_sparse((900, 600), 0.03)
    exact, found = (
        np.linalg.svd(dense, full_matrices=False)[2][:20].T,
        tm.svd(dense, 20, tol=1e-12).factors[1],
    )
    assert np.linalg.norm(found - exact * np.sign((found * exact).sum(axis=0)), axis=0).max() < 1e-9


def test_copies_of_one_block_and_the_identity():
    dense = scipy.linalg.block_diag(*[zipf_counts((20, 15), 60)] * 25)
    assert_is_svd(tm.svd(dense, 60), dense)
    assert_is_svd(tm.svd(np.eye(400), 50), np.eye(400))


@pytest.mark.parametrize("values", [np.r_[1e9, np.linspace(1, 0.01, 300)], 0.5 ** np.arange(301.0)])
def test_values_far_below_the_first_keep_their_accuracy(values):
    dense = np.diag(values)[np.random.default_rng(0).permutation(301)]
    assert tm.svd(dense, 30).weights == pytest.approx(values[:30], rel=1e-6, abs=0)


@given(st.integers(1, 150), st.integers(1, 150), st.integers(1, 150), st.floats(0.01, 1), st.integers(0, 99))
def test_any_small_matrix(height, width, rank, density, seed):
    dense = np.ceil(random_sparse((height, width), density, seed))
    dense[0, 0] = 1
    assert_is_svd(tm.svd(dense, min(rank, height, width), seed=seed), dense)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(4, 3), (300, 500)])
def test_excess_rank(shape, dtype):
    with pytest.warns(tm.TensormillWarning, match="has rank 1,"):
        model = tm.svd(np.ones(shape), 3, dtype=dtype)
    assert model.weights == pytest.approx([np.prod(shape) ** 0.5, 0, 0])
    np.testing.assert_allclose(reconstruct(model.weights, model.factors), 1, rtol=1e-5)
    with pytest.raises(tm.InputError, match=f"rank of at most {min(shape)}"):
        tm.svd(np.ones(shape), min(shape) + 1)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-4)])
@pytest.mark.parametrize("scale", [1e-200, 1e20])
def test_scale_changes_only_the_weights(scale, dtype, tolerance):
    dense = zipf_counts((300, 200), 5000)
    reference, model = tm.svd(dense, 5), tm.svd(dense * scale, 5, dtype=dtype)
    assert model.weights / scale == pytest.approx(reference.weights, rel=tolerance)
    for factor, other in zip(model.factors, reference.factors, strict=True):
        assert factor.dtype == dtype
        np.testing.assert_allclose(factor, other, atol=tolerance)


@pytest.mark.usefixtures("spread")
def test_every_plan_gives_one_answer(where, held_in, tmp_path):
    dense = random_sparse((12, 140) if held_in == "on disk" else (150, 130), 0.1)
    model = tm.svd(dense, 4, max_iter=2, tol=0, output=tmp_path / "m", **where)
    assert len(model.history) == 2
    assert_same_model(model, tm.svd(dense, 4, max_iter=2, tol=0, output=tmp_path / "one", threads=1))


@pytest.mark.parametrize("stop", [1, 3, 5])
def test_an_interrupted_fit_resumes(stop, tmp_path):
    dense = with_spectrum(np.r_[[2.0] * 12, np.linspace(1.9, 1, 388)], (400, 420))

    def interrupt(sweep):
        if sweep == stop:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(interrupt):
        tm.svd(dense, 15, output=tmp_path / "m")
    model = tm.svd(dense, 15, output=tmp_path / "m")
    assert tm.info(model)["resumed_from"]["sweep"] == stop
    assert_same_model(model, tm.svd(dense, 15))


def test_a_fit_that_is_cut_short_says_so_and_its_error_is_true():
    dense = random_sparse((500, 400), 0.1)
    with pytest.warns(tm.TensormillWarning, match="max_iter"):
        model = tm.svd(dense, 10, max_iter=1)
    error = np.linalg.norm(dense - reconstruct(model.weights, model.factors)) / np.linalg.norm(dense)
    assert not model.converged
    assert model.relative_error == pytest.approx(error, rel=1e-12)


@pytest.mark.usefixtures("spread")
@pytest.mark.parametrize("mode", [None, "b", "3"])
def test_an_unfolding(mode, where):
    dense, at = random_sparse((9, 8, 7), 0.1), {None: 0, "b": 1, "3": 2}[mode]
    model = tm.svd(tm.tensor(dense, modes=list("abc")), 5, unfold=mode, **where)
    unfolded = np.moveaxis(dense, at, 0)
    assert model.labels[1].tolist() == [f"{i} / {j}" for i, j in np.argwhere(unfolded.any(axis=0))]
    assert_is_svd(model, unfolded[:, unfolded.any(axis=0)])


def test_folding_in_gives_the_stored_vectors():
    dense = zipf_counts((200, 300), 4000)
    model = tm.svd(dense, 6)
    np.testing.assert_allclose(model.transform(dense[:, :9]), model.factors[1][:9], atol=1e-6)
    np.testing.assert_allclose(model.transform(dense[:9], mode=0), model.factors[0][:9], atol=1e-6)


def test_a_warm_start_keeps_ids_and_misses_nothing_new():
    dense = zipf_counts((300, 200), 5000)
    grown = scipy.linalg.block_diag(dense, [[1e4]])
    model = tm.svd(grown, 4, init=tm.svd(dense, 4))
    assert_is_svd(model, grown)
    assert model.component_ids.tolist() == [5, 1, 2, 3]


def test_refusals():
    with pytest.raises(tm.InputError, match="no nonzero entries"):
        tm.svd(np.zeros((2, 3)), 1)
    with pytest.raises(tm.InputError, match="--absent zero"):
        tm.svd(tm.tensor(scipy.sparse.eye_array(3), absent="unobserved"), 1)


def test_newsgroups_agree_with_arpack(data):
    from sklearn.feature_extraction.text import TfidfVectorizer

    with gzip.open(data / "text/news20/docs.jsonl.gz") as lines:
        matrix = TfidfVectorizer(min_df=2).fit_transform(json.loads(line)["text"] for line in lines).T
    reference = scipy.sparse.linalg.svds(matrix, 64, return_singular_vectors=False, rng=0)
    np.testing.assert_allclose(tm.svd(matrix, 64).weights, np.sort(reference)[::-1], rtol=1e-6)

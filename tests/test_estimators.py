import doctest
import subprocess
import sys

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sparse
from sklearn import decomposition
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import tensormill as tm
from tensormill import estimators
from tensormill.estimators import CP, LDA, TruncatedSVD

GENERATOR = np.random.default_rng(0)
SHARES, ROWS, COLUMNS = (GENERATOR.normal(size=(length, 2)) for length in (40, 5, 4))
SAMPLES = np.einsum("ir,jr,kr->ijk", SHARES, ROWS, COLUMNS)
TOPICS = np.arange(60) % 3
COUNTS = GENERATOR.poisson(np.where(np.arange(30) % 3 == TOPICS[:, None], 3.0, 0.05))


class LDAOfWholeNumbers(LDA):
    """The checks' data are fractions, which LDA refuses. With this tag they round them."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags


@pytest.mark.filterwarnings("ignore:Can't check dok")
@parametrize_with_checks([CP(nonnegative=True, max_iter=5), TruncatedSVD(), LDAOfWholeNumbers(2, max_iter=5)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_cp_is_the_fit_of_tm_cp_and_describes_new_samples():
    fitted = CP(2, n_init=2, tol=1e-12, random_state=3).fit(SAMPLES[:30])
    model = tm.cp(SAMPLES[:30], 2, starts=2, tol=1e-12, seed=3)
    assert fitted.model_.options == model.options
    rebuilt = np.einsum("ir,rj,rk->ijk", fitted.transform(SAMPLES[30:]), *fitted.components_)
    np.testing.assert_allclose(rebuilt, SAMPLES[30:], atol=1e-4)


def test_the_svd_is_scikit_learns():
    matrix = scipy.sparse.csr_array(COUNTS.astype(float))
    ours, theirs = (
        TruncatedSVD(3, tol=1e-10),
        decomposition.TruncatedSVD(3, algorithm="arpack", random_state=0),
    )
    found, expected = (np.abs(svd.fit(matrix[:50]).transform(matrix[50:])) for svd in (ours, theirs))
    np.testing.assert_allclose(found, expected, atol=1e-6)
    np.testing.assert_allclose(ours.singular_values_, theirs.singular_values_)
    np.testing.assert_allclose(np.abs(ours.components_), np.abs(theirs.components_), atol=1e-6)


@pytest.mark.parametrize("kind", [np.asarray, sparse.COO.from_numpy], ids=["numpy", "sparse"])
def test_a_search_finds_the_rank_that_a_classifier_needs(kind):
    classes = SHARES[:, np.argmin(np.linalg.norm(ROWS, axis=0) * np.linalg.norm(COLUMNS, axis=0))] > 0
    pipeline = make_pipeline(CP(), LogisticRegression())
    search = GridSearchCV(pipeline, {"cp__n_components": [1, 2]}, cv=2, error_score="raise")
    search.fit(kind(SAMPLES), classes)
    assert search.best_params_ == {"cp__n_components": 2}
    assert search.best_score_ > 0.85


def test_a_search_finds_the_number_of_topics_by_their_score():
    search = GridSearchCV(LDA(n_init=3), {"n_components": [1, 2, 3]}, cv=2, error_score="raise")
    best = search.fit(scipy.sparse.csr_array(COUNTS)).best_estimator_
    assert len(set(zip(best.transform(COUNTS).argmax(axis=1), TOPICS, strict=True))) == best.n_components == 3
    np.testing.assert_allclose(best.components_.sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    "estimator", [CP(nonnegative=True), TruncatedSVD(), LDA(3)], ids=["cp", "svd", "lda"]
)
def test_a_dask_array_of_sparse_chunks_is_not_densified(estimator):
    """`sparse` refuses to become a dense array unasked."""
    lazy = da.from_array(sparse.COO.from_numpy(COUNTS), chunks=(25, 30))
    np.testing.assert_allclose(estimator.fit_transform(lazy), estimator.transform(COUNTS), atol=1e-5)


def test_a_frame_comes_back_with_its_index():
    frame = pd.DataFrame(COUNTS, [f"d{at}" for at in range(60)], [f"w{at}" for at in range(30)])
    found = TruncatedSVD().set_output(transform="pandas").fit_transform(frame)
    assert (list(found.index), list(found)) == (list(frame.index), ["truncatedsvd0", "truncatedsvd1"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CP(options={"seed": 1}).fit(SAMPLES), "set the parameter random_state"),
        (lambda: CP(options={"extrapolat": True}).fit(SAMPLES), "did you mean 'extrapolate'"),
        (lambda: CP(nonnegative=[0]).fit(SAMPLES), "give modes by name"),
        (lambda: CP().fit(tm.tensor(SAMPLES)), "to_sparse"),
        (lambda: CP().fit(SAMPLES).transform(SAMPLES[:, :, 0]), r"shape \(5,\), but had \(5, 4\)"),
        (lambda: TruncatedSVD().fit(sparse.COO.from_numpy(SAMPLES)), "takes samples x features"),
        (lambda: LDA().fit(COUNTS / 2), "raw counts are needed"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(tm.InputError, match=message):
        call()


def test_the_examples_run():
    assert doctest.testmod(estimators) == (0, 5)


def test_only_the_estimators_need_scikit_learn():
    code = "import sys; sys.modules['sklearn'] = None; from tensormill import cp, estimators"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert failed.stderr.endswith('pip install "tensormill[scikit-learn]"\n')

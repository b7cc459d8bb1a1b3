import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfTransformer

import tensormill as tm

COUNTS = np.random.default_rng(0).poisson(0.8, (30, 12)) * (np.arange(30) != 5)[:, None] * 1.0


def entropy_weights(counts):
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    return 1 + (shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1) / np.log(counts.shape[1] + 1)


def fitted_matrix(model):
    return model.factors[0] * model.weights @ model.factors[1].T


def test_tf_idf_is_that_of_scikit_learn(spread, where):
    expected = TfidfTransformer(sublinear_tf=True).fit_transform(COUNTS.T).toarray().T
    np.testing.assert_allclose(
        fitted_matrix(tm.svd(COUNTS, 12, weighting="tf-idf", **where)), expected, atol=1e-9
    )


@pytest.mark.parametrize(("name", "local"), [("log-entropy", np.log1p), ("binary-entropy", np.sign)])
def test_entropy_weights_apply_to_the_fit_and_to_new_counts(spread, name, local):
    model = tm.svd(COUNTS, 12, weighting=name, weight_exponent=1.8, unit_length=False)
    expected = local(COUNTS) * entropy_weights(COUNTS)[:, None] ** 1.8
    np.testing.assert_allclose(fitted_matrix(model), expected, atol=1e-9)
    np.testing.assert_allclose(model.transform(COUNTS[:, 3:5]), model.factors[1][3:5], atol=1e-9)
    assert not model.transform(np.zeros((30, 1))).any()


def test_a_document_is_a_combination_of_the_other_modes():
    flat, cube = (tm.svd(counts, 4, weighting="log-entropy") for counts in (COUNTS, COUNTS.reshape(30, 4, 3)))
    np.testing.assert_allclose(cube.weights, flat.weights)


def test_only_text_is_weighted_by_default(tmp_path):
    assert "term_weights" not in tm.svd(COUNTS, 2).parts
    (file := tmp_path / "d.csv").write_text("id,text\na,rain rain\nb,rain snow\n")
    plain = tm.ingest_text(file, tmp_path / "x.zarr")
    parallel = tm.ingest_text(output=tmp_path / "p.zarr", parallel={"en": file, "de": file})
    schemes = [
        tuple(tm.info(tm.svd(x, 1))["input"]["weighting"]["scheme"].values()) for x in (plain, parallel)
    ]
    assert schemes == [("log-entropy", 1, True), ("binary-entropy", 1.8, False)]


def test_weights_are_never_applied_twice_or_ignored(tmp_path):
    (tmp_path / "x.tns").write_text("1 1 2\n2 2 3\n")
    x = tm.ingest_tns(tmp_path / "x.tns", tmp_path / "x.zarr", weight="log")
    with pytest.raises(tm.InputError, match="needs raw counts"):
        tm.svd(x, 1, weighting="tf-idf")
    with pytest.raises(tm.InputError, match="needs a weighting"):
        tm.svd(COUNTS, 1, weight_exponent=2)

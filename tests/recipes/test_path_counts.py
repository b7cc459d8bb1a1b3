import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy.sparse import coo_array
from scipy.special import softmax

import tensormill as tm
from tensormill.cli.main import invoke
from tensormill.models.topics import gibbs

COUNTS = np.random.default_rng(0).poisson(0.6, (14, 20))


def enumerated(counts):
    """Each path u - d - v - e - w, walked once."""
    paths, holds = np.zeros(len(counts)), [set(np.flatnonzero(column)) for column in np.transpose(counts)]
    for first, second in itertools.combinations(holds, 2):
        for path in itertools.product(first, first & second, second):
            paths[list(path)] += len(set(path)) == 3
    return paths


def test_known_answers():
    chain, ring = (
        [[term in text for text in texts] for term in "ABCD"]
        for texts in (["AB", "BC", "CD"], ["ABC", "BCD", "AD"])
    )
    found = [tm.paths(np.array(counts, float)) for counts in (chain, ring)]
    assert [(result["counts"], result["paths"]) for result in found] == [
        ([1, 2, 2, 1], 2),
        ([8, 7, 7, 8], 10),
    ]


@given(
    arrays(int, array_shapes(min_dims=2, max_dims=2, max_side=7), elements=st.integers(0, 2)).filter(np.any)
)
def test_the_closed_form_equals_enumeration(counts):
    assert tm.paths(counts)["counts"] == enumerated(counts).tolist()


@pytest.mark.usefixtures("spread")
def test_bands_and_partitions_add_up(where, monkeypatch):
    monkeypatch.setattr("tensormill.recipes.path_counts.BAND_ENTRIES", 30)
    assert tm.paths(COUNTS.reshape(14, 4, 5), **where)["counts"] == enumerated(COUNTS).tolist()


def test_huge_indices_are_refused_with_the_memory_that_they_need():
    x = coo_array(([1.0, 2.0], ([0, 1], [5, 1_700_000_000])))
    with pytest.raises(tm.InputError, match=r"would take [\d.]+ GB"):
        tm.paths(x, memory_limit="8GB")


def test_the_weighting_gives_each_term_its_share_of_the_paths():
    paths, model = enumerated(COUNTS), tm.svd(COUNTS, 3, weighting="higher-order", unit_length=False)
    weighted = COUNTS * model.parts["term_weights"][:, None]
    np.testing.assert_allclose(weighted.sum(axis=1), paths / paths.sum() * COUNTS.sum())
    np.testing.assert_allclose(model.weights, np.linalg.svd(weighted)[1][:3])
    np.testing.assert_allclose(model.transform(COUNTS), model.factors[1], atol=1e-6)


@pytest.mark.parametrize("kind", ["raw", "rescaled"])
def test_higher_order_lda_samples_by_the_paths_of_each_topic(kind, monkeypatch):
    calls, sample = [], gibbs.sample
    monkeypatch.setattr(gibbs, "sample", lambda *args: calls.append(args) or sample(*args))
    tm.lda(COUNTS, 16, higher_order=kind, max_iter=2, tol=0)
    tokens, labels, table, chances, _ = calls[-1]
    parts = np.zeros((16, *COUNTS.shape))
    np.add.at(parts, (labels, tokens.terms, np.repeat(tokens.documents, np.diff(tokens.starts))), 1)
    assert 0 < chances.itself.sum() < 16
    for topic, part in enumerate(parts):
        paths = enumerated(part)
        scale = part.sum() / max(paths.sum(), 1) if kind == "rescaled" else 1
        np.testing.assert_allclose(
            table[:, topic], paths * scale if paths.any() else part.sum(axis=1), rtol=1e-6
        )
        assert chances.totals[topic] == pytest.approx(table[:, topic].sum() + 14 * chances.eta)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("labelled"), ["Gas", "law", " gas", "LAW"] * 4 + [""] * 4
    texts = [" ".join(np.repeat([f"w{term:02}" for term in range(14)], column)) for column in COUNTS.T]
    (folder / "x.csv").write_text("kind,text\n" + "".join(map("{},{}\n".format, labels, texts)))
    tm.ingest_text(folder / "x.csv", folder / "x.zarr")
    return folder / "x.zarr"


@pytest.mark.parametrize("method", ["multinomial", "bernoulli", "higher-order"])
def test_naive_bayes_equals_a_dense_reference(method, labelled, where, tmp_path):
    import polars as pl

    scores, present = [], COUNTS > 0
    for of_class in (COUNTS[:, :16:2], COUNTS[:, 1:16:2]):
        uses, paths = of_class.sum(axis=1), enumerated(of_class)
        chances = (
            (1 + paths) / (2 + paths.sum() / 3)
            if method == "higher-order"
            else (1 + (of_class > 0).sum(1)) / 10
        )
        by_presence = np.log(chances) @ present + np.log(1 - chances) @ ~present
        scores.append(
            np.log((1 + uses) / (14 + uses.sum())) @ COUNTS if method == "multinomial" else by_presence
        )
    tm.classify(labelled, label="Kind", method=method, held_out=0, output=tmp_path / "c.csv", **where)
    table = pl.read_csv(tmp_path / "c.csv")
    assert table["predicted"].to_list() == np.array(["Gas", "law"])[np.argmax(scores, axis=0)].tolist()
    np.testing.assert_allclose(table["probability"], softmax(scores, axis=0).max(axis=0))


def test_the_commands_report(labelled, capsys):
    assert not invoke(["classify", str(labelled), "--label", "kind", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["classes"], result["held_out_documents"]) == ({"Gas": 8, "law": 8}, 4)
    assert list(result["predicted"]) == ["17", "18", "19", "20"]
    assert not invoke(["classify", str(labelled), "--label", "kind"]) + invoke(["paths", str(labelled)])
    assert f"{enumerated(COUNTS).sum() / 3:,.0f}" in capsys.readouterr().out
    with pytest.raises(tm.InputError, match="did you mean 'kind'"):
        tm.classify(labelled, label="kinds")


def test_held_out_documents_are_not_trained_on(tmp_path):
    """Each has a word of its own, which would give its class away."""
    (tmp_path / "x.csv").write_text("kind,text\n" + "".join(f"{at % 2},w{at}\n" for at in range(20)))
    accuracy = tm.classify(tm.ingest_text(tmp_path / "x.csv", tmp_path / "x.zarr"), label="kind")["accuracy"]
    assert set(accuracy.values()) == {0.5}

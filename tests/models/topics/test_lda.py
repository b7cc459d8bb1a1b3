import csv
import json
import shlex
from functools import partial

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.special import digamma, gammaln
from scipy.stats import chisquare

import tensormill as tm
from support import assert_same_model, resumed
from tensormill.cli.main import invoke
from tensormill.kernels.buffers import allocate
from tensormill.kernels.gibbs import Chances, Tokens, sample
from tensormill.models.topics import lda
from tensormill.models.topics.lda import merged

METHODS = [{"inference": "gibbs"}, {"inference": "variational"}, {"higher_order": "rescaled"}]
FIXED = {"max_iter": 4, "tol": 0}  # The fourth sweep learns the priors.
BOTH_MODELS = pytest.mark.parametrize("fit", [tm.lda, partial(tm.ctm, lda_sweeps=2)], ids=["lda", "ctm"])


def planted(documents, terms, alpha, length=60, seed=0):
    generator = np.random.default_rng(seed)
    topics, shares = generator.dirichlet([0.1] * terms, len(alpha)), generator.dirichlet(alpha, documents)
    return generator.multinomial(length, shares @ topics).T, topics.T, shares


SMALL = planted(40, 14, [0.3] * 3, 30)[0] * (np.arange(40) != 7)


@pytest.mark.parametrize("inference", ["gibbs", "variational"])
def test_planted_topics_and_priors_are_recovered(inference):
    alpha = np.array([0.5, 0.3, 0.2, 0.1])
    counts, topics, shares = planted(800, 150, alpha)
    model = tm.lda(counts, 4, inference=inference)
    distances = np.abs(topics[:, :, None] - model.factors[0][:, None]).sum(axis=0) / 2
    assert linear_sum_assignment(distances)[1].tolist() == [0, 1, 2, 3]  # The largest comes first.
    assert distances.diagonal().max() < 0.08
    assert np.abs(model.factors[1] - shares).mean() < 0.04
    assert model.parts["alpha"] == pytest.approx(alpha, abs=0.05 if inference == "gibbs" else 0.12)
    assert 0.05 < tm.info(model)["eta"] < 0.2
    np.testing.assert_allclose([*model.factors[0].sum(axis=0), *model.factors[1].sum(axis=1)], 1, rtol=1e-5)


def test_one_start_parts_twenty_planted_topics():
    """Without spare topics, some are nearly always found as one."""
    counts, topics, _ = planted(1000, 600, [0.08] * 20, 80)
    found = tm.lda(counts, 20, max_iter=30, tol=0).factors[0]
    distances = np.abs(topics[:, :, None] - found[:, None]).sum(axis=0) / 2
    assert distances[linear_sum_assignment(distances)].max() < 0.25


@pytest.mark.parametrize("inference", ["gibbs", "variational"])
def test_a_toy_corpus_keeps_its_two_topics(inference):
    model = tm.lda(np.kron(np.eye(2), 1 - np.eye(4)), 2, inference=inference)
    assert model.factors[1].argmax(axis=1).tolist() in ([0] * 4 + [1] * 4, [1] * 4 + [0] * 4)
    assert model.factors[1].max(axis=1).min() > 0.8


def test_twins_and_unused_topics_are_merged_by_their_shares():
    topics = np.array([[0.9, 0.1, 0], [0, 0, 1], [0.7, 0.3, 0], [0, 1, 0]]).T
    found = merged(topics, np.array([0.3, 0.6, 0.1, 0]), 2)
    np.testing.assert_allclose(found.T, [[0.85, 0.15, 0], [0, 0, 1]], atol=1e-9)


@pytest.mark.parametrize("rank", [3, 37])
def test_a_token_is_drawn_with_its_collapsed_chances(rank):
    """Of many documents alike, each with two tokens, the first is drawn given the second."""
    generator, copies = np.random.default_rng(0), 20_000
    table = allocate(2, -(-rank // 16) * 16, np.float32)
    table[:, :rank] = generator.integers(1, 5, (2, rank))
    chances = Chances(0.2 + generator.random(rank), 0.3, 5 + 4 * generator.random(rank), np.ones(rank))
    tokens = Tokens(np.arange(copies), 2 * np.arange(copies + 1), np.tile(np.uint32([1, 0]), copies))
    drawn = sample(tokens, np.tile(np.uint16([2, 1]), copies), table, chances, 5)
    itself, other = np.eye(rank)[[2, 1]]
    odds = (other + chances.alpha) * (table[1, :rank] - itself + 0.3) / (chances.totals - itself)
    assert (
        chisquare(np.bincount(drawn.labels[::2], minlength=rank), copies * odds / odds.sum()).pvalue > 0.001
    )
    assert drawn.sizes.tolist() == np.bincount(drawn.labels).tolist()


@pytest.mark.parametrize("priors", [{}, {"alpha": 0.05, "eta": 0.01}])
def test_the_bound_never_falls(priors):
    bound = tm.lda(SMALL, 5, inference="variational", max_iter=40, tol=0, **priors).history["bound"]
    assert np.diff(bound).min() > -1e-9 * abs(bound[-1])
    assert bound[-1] > bound[0]


def test_the_bound_of_one_topic_is_the_exact_evidence():
    model, uses = tm.lda(SMALL, 1, inference="variational", eta=0.3, **FIXED), SMALL.sum(axis=1)
    evidence = (gammaln(uses + 0.3) - gammaln(0.3)).sum() + gammaln(14 * 0.3) - gammaln(uses.sum() + 14 * 0.3)
    assert model.history["bound"][-1] == pytest.approx(evidence, rel=1e-10)


def test_the_bound_equals_a_dense_reference(monkeypatch):
    states, step = [], lda.Variational.step
    monkeypatch.setattr(lda.Variational, "step", lambda *args: states.append(step(*args)) or states[-1])
    model = tm.lda(SMALL, 3, inference="variational", alpha=0.2, eta=0.1, **FIXED)
    lambdas, gamma = (
        states[-2].topics.parts[0].result[:, :3].T + 0.1,
        states[-1].gamma.parts[0].result[:, :3],
    )
    bound, weights = 0, []
    for dirichlets, prior in ((lambdas, 0.1), (gamma, 0.2)):
        logs, width = (
            digamma(dirichlets) - digamma(dirichlets.sum(axis=1, keepdims=True)),
            dirichlets.shape[1],
        )
        bound += ((prior - dirichlets) * logs + gammaln(dirichlets) - gammaln(prior)).sum()
        bound += (gammaln(width * prior) - gammaln(dirichlets.sum(axis=1))).sum()
        weights.append(np.exp(logs))
    assert model.history["bound"][-1] == pytest.approx(
        bound + (SMALL.T * np.log(weights[1] @ weights[0])).sum()
    )


@pytest.fixture(scope="module")
def references():
    return [tm.lda(SMALL, 3, held_out=0.2, threads=1, **FIXED, **method) for method in METHODS]


@pytest.mark.parametrize(
    ("method", "where"), [(0, "threads"), (1, "cluster"), (2, "cluster")], indirect=["where"]
)
def test_the_workers_do_not_change_the_model(method, references, where, spread):
    model, reference = tm.lda(SMALL, 3, held_out=0.2, **FIXED, **METHODS[method], **where), references[method]
    assert_same_model(model, reference)
    assert tm.info(model)["perplexity"] == pytest.approx(tm.info(reference)["perplexity"])
    np.testing.assert_allclose(model.parts["coherence"], reference.parts["coherence"])


@pytest.mark.parametrize(
    ("method", "held_in"),
    [(0, "memory"), (0, "on disk"), (1, "on disk"), (2, "streamed")],
    indirect=["held_in"],
)
def test_an_interrupted_fit_resumes_wherever_it_is_held(method, references, held_in, tmp_path):
    model = resumed(tm.lda, 2, SMALL, 3, held_out=0.2, output=tmp_path / "m", **FIXED, **METHODS[method])
    assert_same_model(model, references[method])


@BOTH_MODELS
def test_empty_documents_are_never_the_ones_left_to_fit(fit):
    counts = np.zeros((4, 100))
    counts[:, 3] = 5
    with pytest.raises(tm.InputError, match="of 1 documents leaves none"):
        fit(counts, 2, held_out=0.8)
    counts[:, 4:8] = 5
    assert tm.info(fit(counts, 2, held_out=0.8, **FIXED))["held_out_documents"] == 4


@BOTH_MODELS
def test_a_vast_shape_and_counts_past_32_bits_are_exact(fit):
    last = 2**30 - 1
    x = coo_array(([1.0, 2, 2**33 + 1], ([0, 7, 8], [0, 7, last], [last, 0, 7])), (9, last + 1, last + 1))
    model = fit(x, 1, eta=0.5, **FIXED)
    assert (tm.info(model)["tokens"], model.shape) == (2**33 + 4, (9, 3))
    assert model.factors[0][[0, 1, 7], 0] * (2**33 + 8.5) == pytest.approx([1.5, 0.5, 2.5])


def test_held_out_documents_are_not_fitted_and_uniform_topics_score_the_vocabulary():
    model = tm.lda(5 * np.eye(20), 1, held_out=0.25, eta=0.01, **FIXED)
    assert np.sort(model.factors[0][:, 0]) == pytest.approx(np.repeat([0.01, 5.01], [5, 15]) / 75.2)
    assert tm.info(model)["perplexity"] == pytest.approx(75.2 / 0.01, rel=1e-5)
    uniform = tm.lda(np.ones((14, 3)), 1, **FIXED)
    assert tm.evaluate(uniform, documents=SMALL)["perplexity"] == pytest.approx(14, rel=1e-5)


def test_coherence_is_the_mean_npmi_of_the_leading_terms():
    counts = planted(70, 40, [0.3] * 3, 30)[0]
    model, present = tm.lda(counts, 3, inference="variational", **FIXED), (counts > 0) / 1
    for topic, score in zip(model.factors[0].T, model.parts["coherence"], strict=True):
        rows = present[np.argsort(-topic)[:10]]
        pairs = [(np.mean(a * b), a.mean() * b.mean()) for at, a in enumerate(rows) for b in rows[:at]]
        assert score == pytest.approx(np.mean([np.log(p / q) / -np.log(p) if p else -1 for p, q in pairs]))


def test_new_documents_are_treated_as_the_fitted_ones(references):
    model = references[0]
    np.testing.assert_allclose(model.transform(SMALL[:, ::-1]), model.factors[1][::-1], atol=1e-6)
    prior = model.parts["alpha"] / model.parts["alpha"].sum()
    np.testing.assert_allclose(
        [model.factors[1][7], *model.transform(np.zeros((14, 2)))], [prior] * 3, rtol=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_one_token_and_excess_topics_give_a_finite_model(method):
    model = tm.lda([[0, 1], [0, 0]], 5, max_iter=17, tol=0, **method)
    np.testing.assert_allclose([*model.factors[0].sum(axis=0), *model.factors[1].sum(axis=1)], 1, rtol=1e-5)


def test_huge_counts_are_not_sampled():
    counts = np.array([[1e10, 0], [1e9, 0], [0, 1e9], [0, 1]])
    model = tm.lda(counts, 2, eta=1e-3)
    assert tm.info(model)["inference"] == "variational"
    assert model.factors[0][2:, 1] == pytest.approx([1, 1e-9], rel=0.01)
    with pytest.raises(tm.InputError, match="too many to sample"):
        tm.lda(counts, 2, inference="gibbs")


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (-SMALL, {}, "not negative"),
        (SMALL / 2, {}, "one is [0-9.]*5"),
        (1e20 * SMALL, {}, "at most 2"),
        (0 * SMALL, {}, "no nonzero entries"),
        (SMALL, {"weighting": "tf-idf"}, "weighting"),
        (SMALL, {"held_out": 0.001}, "leaves none"),
        (SMALL, {"higher_order": "raw", "inference": "variational"}, "needs inference gibbs"),
    ],
)
def test_what_is_not_counts_is_refused(counts, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.lda(counts, 2, **options)


@pytest.mark.parametrize("inference", ["gibbs", "variational"])
def test_a_warm_start_keeps_the_topics(inference):
    counts = planted(200, 60, [0.2] * 3)[0]
    first = tm.lda(counts, 3, max_iter=60, tol=0)
    model = tm.lda(counts, 3, init=first, seed=1, inference=inference, **FIXED)
    assert max(tm.info(model)["drift"]) < 0.01


def test_from_real_text_to_words_and_new_text(data, tmp_path, monkeypatch, capsys):
    def run(line):
        assert not invoke(shlex.split(line))
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    texts = data / "text/ir/med/docs.jsonl.gz"
    tm.ingest_text(texts, "x.zarr")
    assert "perplexity" in run("fit lda x.zarr --rank 12 --held-out 0.1 -o m.zarr")
    assert "patients" in run("show m.zarr")
    model = tm.open("m.zarr")
    assert model.converged
    topic = model.transform("Autistic children and their mothers")[0].argmax()
    words = json.loads(run("show m.zarr --json"))["components"][topic]["modes"]["term"]
    assert "children" in [entry["word"] for entry in words]
    with pytest.warns(tm.TensormillWarning, match="dropped: zzzz"):
        np.testing.assert_allclose(*model.transform(["zzzz", ""]))
    run(f"transform m.zarr {texts} -o t.csv")
    with open("t.csv") as lines:
        rows = [row[1:-1] for row in csv.reader(lines)][1:]
    np.testing.assert_allclose(np.array(rows, float), model.factors[1], atol=1e-5)
    assert "1,033 held-out documents" in run("evaluate m.zarr --documents x.zarr")

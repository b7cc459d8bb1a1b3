import csv

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import logsumexp, softmax

import tensormill as tm
from support import assert_same_model, on_sweep
from tensormill.cli.views.render import render

RANK = 6
FIXED = {"max_iter": 5, "tol": 0, "lda_sweeps": 2}
CORRELATION = np.eye(RANK)
CORRELATION[[0, 1, 2, 3, 4, 5], [1, 0, 3, 2, 5, 4]] = 0.8, 0.8, 0.6, 0.6, -0.6, -0.6


def planted(documents, terms, words):
    """Counts, topics and log-odds."""
    generator = np.random.default_rng(0)
    topics = generator.dirichlet(np.full(terms, 0.05), RANK).T
    odds = generator.multivariate_normal(np.linspace(0.4, -0.4, RANK), 2 * CORRELATION, documents)
    return generator.multinomial(words, softmax(odds, axis=1) @ topics.T).T, topics, odds


SMALL = planted(60, 14, 25)[0]
SMALL[:, 7] = SMALL[3] = 0


@pytest.fixture(scope="module")
def recovered():
    counts, topics, odds = planted(1500, 200, 150)
    model = tm.ctm(counts, RANK)
    distances = np.abs(topics[:, :, None] - model.factors[0][:, None]).sum(axis=0) / 2
    places = linear_sum_assignment(distances)
    return model, places[1], distances[places], odds


@pytest.fixture(scope="module")
def small():
    return tm.ctm(SMALL, 3, threads=1, **FIXED)


def test_planted_topics_and_correlations_are_recovered(recovered):
    model, order, distances, odds = recovered
    assert model.converged
    assert distances.max() < 0.06
    assert np.abs(model.factors[1][:, order] - softmax(odds, axis=1)).mean() < 0.03
    expected = np.corrcoef((odds - odds.mean(axis=1, keepdims=True)).T)
    np.testing.assert_allclose(model.parts["correlation"][np.ix_(order, order)], expected, atol=0.1)


def test_the_graph_joins_the_planted_pairs(recovered, tmp_path):
    model, order, *_ = recovered
    shown = tm.show(model)
    joined = [{edge["source"], edge["target"]} for edge in shown["edges"]]
    assert joined == [set(order[:2] + 1), set(order[2:4] + 1)]
    assert "topics that go together" in render(shown)
    tm.export(model, tmp_path / "edges.csv", part="edges")
    with open(tmp_path / "edges.csv") as stream:
        assert [{int(row["source"]), int(row["target"])} for row in csv.DictReader(stream)] == joined
    assert tm.export(model, tmp_path / "all.csv", part="correlation")["rows"] == RANK**2


def test_proportions_maximise_the_bound_as_a_general_optimiser_finds_it(small):
    topics, mean, precision = small.factors[0], small.parts["mean"], np.linalg.inv(small.parts["covariance"])

    def loss(point, counts):
        m, v = point[:3], np.exp(point[3:])
        words = counts @ np.log(topics @ np.exp(m)) - counts.sum() * logsumexp(m + v / 2)
        return ((m - mean) @ precision @ (m - mean) + v @ np.diag(precision) - np.log(v).sum()) / 2 - words

    for counts, found in zip(SMALL.T[:8], small.factors[1], strict=False):
        best = minimize(loss, np.zeros(6), (counts,)).x
        np.testing.assert_allclose(found, softmax(best[:3] + np.exp(best[3:]) / 2), atol=0.01)


@pytest.mark.parametrize(
    ("counts", "rank"),
    [(SMALL, 4), (SMALL, 1), (SMALL[:, :2], 7), (SMALL[:1] + 1, 2), (SMALL * 10**9 + np.eye(14, 60), 3)],
    ids=["usual", "one topic", "more topics than documents", "one term", "ones beside billions"],
)
def test_the_bound_never_falls(counts, rank):
    model = tm.ctm(counts, rank, max_iter=30, tol=0, lda_sweeps=3)
    assert np.diff(model.history["objective"]).max() < 1e-12
    np.testing.assert_allclose(model.factors[0].sum(axis=0), 1)
    np.testing.assert_allclose(model.factors[1].sum(axis=1), 1)
    assert np.linalg.eigvalsh(model.parts["correlation"]).min() > -1e-9


def test_the_bound_is_just_below_the_likelihood():
    """With the priors' terms taken out of the objective, and the likelihood by quadrature."""
    counts = SMALL[:, SMALL.any(axis=0)]
    model, last = (tm.ctm(counts, 2, **FIXED | {"max_iter": sweeps}) for sweeps in (20, 21))
    topics, mean, covariance = model.factors[0], model.parts["mean"], model.parts["covariance"]
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    gaps = mean[0] - mean[1] + nodes * np.sqrt(np.array([1, -1]) @ covariance @ [1, -1])
    chances = topics @ softmax([gaps, 0 * gaps], axis=0)
    likelihood = logsumexp(counts.T @ np.log(chances), b=weights / weights.sum(), axis=1).sum()
    shrinkage = 2 - np.linalg.slogdet(covariance)[1] - np.trace(np.linalg.inv(covariance))
    priors = 0.01 * np.log(topics).sum() + (1 + 0.05 * counts.shape[1]) * shrinkage / 2
    bound = -last.history["objective"][-1] * counts.sum() - priors
    assert 0 < (likelihood - bound) / counts.shape[1] < 2.5


@pytest.mark.parametrize(
    ("where", "held_in"),
    [("threads", "memory"), ("threads", "on disk"), ("cluster", "streamed")],
    indirect=True,
)
def test_the_workers_do_not_change_the_model(small, where, spread, held_in):
    model = tm.ctm(SMALL, 3, **FIXED, **where)
    assert_same_model(model, small)
    np.testing.assert_allclose(model.parts["covariance"], small.parts["covariance"], atol=1e-9)


def test_float32_gives_nearly_the_same_model(small):
    model = tm.ctm(SMALL, 3, dtype="float32", **FIXED)
    assert [factor.dtype for factor in model.factors] == [np.float32] * 2
    assert_same_model(model, small, 1e-4)


def test_a_stopped_fit_goes_on_from_its_checkpoint_on_other_threads(small, spread, tmp_path):
    def stop(sweep):
        if sweep == 4:
            raise ZeroDivisionError

    with on_sweep(stop), pytest.raises(ZeroDivisionError):
        tm.ctm(SMALL, 3, output=tmp_path / "m.zarr", checkpoint_seconds=0, threads=1, **FIXED)
    model = tm.ctm(SMALL, 3, output=tmp_path / "m.zarr", threads=2, **FIXED)
    assert tm.info(model)["resumed_from"]["sweep"] == 3
    assert_same_model(model, small)


def test_a_fit_stopped_in_its_start_goes_on_from_there(small, tmp_path):
    heard = []

    def stop_once(stage, done, *_):
        if stage in ("trying spare topics", "finding first topics"):
            heard.append((stage.split()[1], done))
            if heard == [("spare", 1), ("spare", 2), ("first", 1)]:
                raise KeyboardInterrupt

    with tm.listening(stop_once):
        with pytest.raises(KeyboardInterrupt):
            tm.ctm(SMALL, 3, output=tmp_path / "m", **FIXED)
        assert_same_model(tm.ctm(SMALL, 3, output=tmp_path / "m", **FIXED), small)
    assert heard[3:] == [("first", 2)]
    assert not (tmp_path / "m/checkpoints").exists()


def test_new_documents_are_treated_as_the_fitted_ones(small):
    np.testing.assert_allclose(small.transform(SMALL[:, 5:9]), small.factors[1][5:9], atol=1e-12)
    np.testing.assert_allclose(small.transform(np.zeros((14, 1)))[0], small.factors[1][7])


def test_a_warm_start_keeps_the_topics_and_their_ids(recovered):
    model = recovered[0]
    again = tm.ctm(planted(1500, 200, 150)[0][:, :400], RANK, init=model)
    np.testing.assert_allclose(again.factors[0], model.factors[0][:, again.component_ids - 1], atol=0.03)


def test_held_out_text_is_predicted_nearly_as_well_as_by_the_truth():
    counts, topics, odds = planted(400, 200, 150)
    truth = np.exp(-(counts * np.log(topics @ softmax(odds, axis=1).T + 1e-300)).sum() / counts.sum())
    assert tm.info(tm.ctm(counts, RANK, held_out=0.25))["perplexity"] == pytest.approx(truth, rel=0.08)


def test_the_higher_order_weighting_changes_the_topics_and_not_what_is_matched(small):
    model = tm.ctm(SMALL, 3, weighting="higher-order", **FIXED)
    assert np.diff(model.history["objective"]).max() < 0
    assert np.abs(model.factors[0] - small.factors[0]).max() > 0.01
    np.testing.assert_allclose(model.transform(SMALL), model.factors[1], atol=1e-12)
    overlaps = [[pair["overlap"] for pair in tm.match(fitted)["pairs"][:5]] for fitted in (model, small)]
    assert overlaps[0] == overlaps[1]


@pytest.mark.parametrize("counts", [SMALL - 1, SMALL / 2, 0 * SMALL])
def test_what_is_not_counts_is_refused(counts):
    with pytest.raises(tm.InputError, match=r"raw counts|no nonzero"):
        tm.ctm(counts, 3)

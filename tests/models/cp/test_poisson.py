"""Poisson CP against dense arithmetic and pyttb."""

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, dense_mttkrp, reconstruct, resumed

RANK = 3
FIXED = {"loss": "poisson", "max_iter": 4, "tol": 0}
GENERATOR = np.random.default_rng(0)
RATES = reconstruct(np.full(RANK, 30), [GENERATOR.random((side, RANK)) ** 4 for side in (20, 12, 9)])
COUNTS = np.pad(GENERATOR.poisson(RATES), ((1, 0), (0, 0), (0, 0))).astype(float)


def likelihood(weights, factors):
    rates = reconstruct(weights, factors)
    return COUNTS[COUNTS > 0] @ np.log(rates[COUNTS > 0]) - rates.sum()


def violation(model):
    rates, breaches = reconstruct(model.weights, model.factors), []
    ratios = np.divide(COUNTS, rates, out=np.zeros(rates.shape), where=COUNTS > 0)
    shares = [factor / factor.sum(axis=0) for factor in model.factors]
    masses = model.weights * np.prod([factor.sum(axis=0) for factor in model.factors], axis=0)
    for mode, share in enumerate(shares):
        breaches.append(np.abs(np.minimum(share * masses, 1 - dense_mttkrp(ratios, shares, mode))).max())
    return max(breaches)


@pytest.fixture(scope="module")
def best():
    return tm.cp(COUNTS, RANK, loss="poisson", tol=1e-13, max_iter=3000)


@pytest.fixture(scope="module")
def early():
    return tm.cp(COUNTS, RANK, threads=1, **FIXED)


def test_reported_figures_are_the_dense_ones(early):
    rates, facts = reconstruct(early.weights, early.factors), tm.info(early)
    assert facts["log_likelihood"] == pytest.approx(likelihood(early.weights, early.factors))
    assert facts["kkt_violation"] == pytest.approx(violation(early))
    assert early.relative_error == pytest.approx(np.linalg.norm(COUNTS - rates) / np.linalg.norm(COUNTS))
    assert rates.sum() == pytest.approx(COUNTS.sum())
    assert min(factor.min() for factor in early.factors) == early.factors[0][0].max() == 0


def test_the_defaults_reach_the_optimum_and_are_no_worse_than_pyttbs(best):
    import pyttb

    usual = tm.cp(COUNTS, RANK, loss="poisson")
    assert violation(best) < 1e-4
    assert violation(usual) < 2e-3
    start = pyttb.ktensor([np.asfortranarray(GENERATOR.random((side, RANK))) for side in COUNTS.shape])
    theirs = pyttb.cp_apr(tm.tensor(COUNTS).to_pyttb(), RANK, init=start, maxiters=12, printitn=0)[0]
    assert tm.info(usual)["log_likelihood"] > likelihood(theirs.weights, theirs.factor_matrices) - 1e-4


def test_an_optimum_is_kept_by_warm_starts_fixed_modes_and_projection(best):
    assert_same_model(tm.cp(COUNTS, RANK, init=best, **FIXED | {"max_iter": 1}), best, 1e-5)
    refitted = tm.cp(COUNTS[:, :, :5], RANK, init=best, fixed="1,2", loss="poisson", tol=1e-13)
    columns = refitted.component_ids - 1
    np.testing.assert_allclose(refitted.factors[0], best.factors[0][:, columns], atol=1e-12)
    expected = (best.weights * best.factors[2])[:5, columns]
    np.testing.assert_allclose(refitted.weights * refitted.factors[2], expected, atol=1e-2)
    np.testing.assert_allclose(best.transform(COUNTS[:, :, :5]), best.factors[2][:5], atol=1e-4)


def test_zeros_of_a_start_do_not_stick(best):
    factors = [factor.copy() for factor in best.factors]
    factors[1][factors[1].argmax(axis=0), range(RANK)] = factors[2][0] = 0
    model = tm.cp(COUNTS, RANK, init=(best.weights, factors), loss="poisson", tol=1e-10)
    assert tm.info(model)["log_likelihood"] == pytest.approx(tm.info(best)["log_likelihood"], abs=1e-2)


@pytest.mark.parametrize(("scale", "dtype"), [(1e-200, "float64"), (1e200, "float64"), (1e20, "float32")])
def test_scale_changes_only_the_weights(early, scale, dtype):
    model = tm.cp(COUNTS * scale, RANK, dtype=dtype, **FIXED)
    assert model.weights / scale == pytest.approx(early.weights, rel=1e-4)
    assert model.history["objective"] == pytest.approx(early.history["objective"], rel=1e-4)


def test_a_count_of_one_is_seen_beside_a_billion():
    counts = np.zeros((2, 2, 2))
    counts[0, 0, 0], counts[1, 1, 1] = 1e9, 1
    start = (np.ones(2), [np.eye(2)] * 3)
    assert tm.cp(counts, 2, init=start, **FIXED).weights == pytest.approx([1e9, 1], rel=1e-2)


@pytest.mark.usefixtures("spread")
def test_threads_and_clusters_agree(early, where):
    model = tm.cp(COUNTS, RANK, **FIXED, **where)
    assert_same_model(model, early)
    assert tm.info(model)["kkt_violation"] == pytest.approx(tm.info(early)["kkt_violation"])


@pytest.mark.parametrize(("shape", "rank"), [((3, 4, 300), 3), ((3, 2, 300, 2), 4)])
def test_fibres_give_the_model_of_strips(shape, rank, where, request, monkeypatch):
    counts = np.random.default_rng(0).poisson(2.0, shape).astype(float)
    options = {"loss": "poisson", "solver": "plain", "max_iter": 6, "tol": 0}
    monkeypatch.setattr("tensormill.engine.planning.plan._fibre_mode", lambda *_: (None, 0))
    reference = tm.cp(counts, rank, **options, threads=1)
    request.getfixturevalue("spread")
    for leaf in (0, 2):  # The shortest mode, whose pass takes the logarithms, may be the leaf too.
        monkeypatch.setattr("tensormill.engine.planning.plan._fibre_mode", lambda *_, leaf=leaf: (leaf, 0))
        model = tm.cp(counts, rank, **options, **where)
        assert_same_model(model, reference)
        np.testing.assert_allclose(model.history["objective"], reference.history["objective"], rtol=1e-11)


def test_an_interrupted_fit_resumes_however_it_is_held(early, held_in, tmp_path):
    assert_same_model(resumed(tm.cp, 3, COUNTS, RANK, output=tmp_path / "m", **FIXED), early)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.arange(-2.0, 6).reshape(2, 2, 2), {}, "2 of 7 entries are negative"),
        (tm.tensor(COUNTS, absent="unobserved"), {}, "ingest again with --absent zero"),
        (COUNTS, {"l1": 0.1, "ridge": 1}, "cannot be combined with ridge or l1"),
        (COUNTS, {"fixed": "mode1", "init": [-np.ones((side, 1)) for side in COUNTS.shape]}, "are negative"),
        (0 * COUNTS, {}, "no nonzero entries"),
    ],
)
def test_what_cannot_be_counts_is_refused(x, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.cp(x, 1, loss="poisson", **options)


def test_the_counts_of_a_text_tensor_are_not_weighted(tmp_path):
    (tmp_path / "notes.csv").write_text("text,author\nred red red fox,ana\nblue fox fox,ben\nred hen,ben\n")
    x = tm.ingest_text(tmp_path / "notes.csv", tmp_path / "x", by="author")
    model = tm.cp(x, 1, **FIXED)
    assert reconstruct(model.weights, model.factors).sum() == pytest.approx(x.to_coo()[1].sum())

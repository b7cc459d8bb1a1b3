"""CP from observed entries: dense optimality conditions, planted answers and held-out error."""

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from support import assert_same_model, dense_mttkrp, reconstruct, resumed
from tensormill.models.cp.holdout import HeldOut

RANK, SHAPE = 3, (16, 12, 9)
FIXED = {"max_iter": 2, "tol": 0, "holdout": 0.2}
GENERATOR = np.random.default_rng(0)
TRUTH = reconstruct(np.ones(RANK), [(GENERATOR.normal(size=(side, RANK)) + 0.5).clip(0) for side in SHAPE])
NOISY = TRUTH + 0.1 * GENERATOR.normal(size=SHAPE)
SEEN = GENERATOR.random(SHAPE) < 0.5
SEEN[0] = False


def observed(dense, seen=SEEN):
    return tm.tensor(
        scipy.sparse.coo_array((dense[seen], np.nonzero(seen)), dense.shape), absent="unobserved"
    )


@pytest.fixture(scope="module")
def early():
    return tm.cp(observed(NOISY), RANK, threads=1, **FIXED)


def test_a_planted_tensor_is_recovered_from_observations_that_include_zeros():
    model = tm.cp(observed(TRUTH), RANK, starts=2)
    fitted = reconstruct(model.weights, model.factors)
    np.testing.assert_allclose(fitted[1:], TRUTH[1:], atol=0.02)
    assert 0.2 < fitted[0].mean() / TRUTH.mean() < 1  # A slice that was never observed.


@pytest.mark.parametrize(
    "options", [{"ridge": 0.01}, {"nonnegative": True, "extrapolate": True}, {"l1": 0.01}]
)
def test_optimality_conditions_hold(options):
    model = tm.cp(observed(NOISY), RANK, tol=1e-13, max_iter=2000, **options)
    weights, factors, norm = model.weights, model.factors, np.linalg.norm(NOISY[SEEN])
    residual = (reconstruct(weights, factors) - NOISY) * SEEN
    assert model.relative_error == pytest.approx(np.linalg.norm(residual) / norm)
    prices = [options.get("l1", 0) * norm * (SEEN.mean() / side) ** 0.5 for side in SHAPE]
    penalties = [price * np.abs(factor).sum(axis=0) for price, factor in zip(prices, factors, strict=True)]
    ridge, means = tm.info(model)["ridge"] * SEEN.mean(), weights * np.prod([a.mean(0) for a in factors], 0)
    levels = means + (NOISY[SEEN].mean() - means.sum()) / RANK
    for mode, factor in enumerate(factors):
        slope = dense_mttkrp(residual, factors, mode) - ridge * levels * dense_mttkrp(
            np.ones(SHAPE), factors, mode
        )
        slope += (ridge * weights + sum(penalties) - penalties[mode]) * factor
        at_zero = (-slope if "nonnegative" in options else np.abs(slope)) - prices[mode]
        assert np.where(factor, np.abs(slope + prices[mode] * np.sign(factor)), at_zero).max() < 1e-6 * norm
    np.testing.assert_allclose(model.transform(observed(NOISY), 1), factors[1], atol=1e-5)


def test_the_objective_is_no_worse_than_tensorlys():
    from tensorly.decomposition import parafac

    theirs = reconstruct(*parafac(NOISY * SEEN, RANK, mask=SEEN, n_iter_max=60, random_state=0))
    ours = tm.cp(observed(NOISY), RANK, ridge=0, tol=1e-10, starts=3, max_iter=60).relative_error
    assert ours <= np.linalg.norm((theirs - NOISY)[SEEN]) / np.linalg.norm(NOISY[SEEN])


def test_held_out_entries_are_scored_and_never_fitted(early):
    held = np.zeros(SHAPE, bool)
    held[SEEN] = HeldOut(0.2, 0).has(np.array(np.nonzero(SEEN), np.uint32))
    facts, errors = tm.info(early), reconstruct(early.weights, early.factors) - NOISY
    assert (facts["held_out"], facts["observed"]) == (held.sum(), (SEEN & ~held).sum())
    assert held.sum() / SEEN.sum() == pytest.approx(0.2, abs=0.03)
    assert facts["held_out_rmse"] == pytest.approx(np.sqrt(np.mean(errors[held] ** 2)))
    baseline = NOISY[held] - NOISY[SEEN & ~held].mean()
    assert facts["baseline_rmse"] == pytest.approx(np.sqrt(np.mean(baseline**2)))
    assert_same_model(tm.cp(observed(NOISY + 9 * held), RANK, **FIXED), early)
    assert tm.info(tm.cp(observed(NOISY), RANK, seed=1, **FIXED))["baseline_rmse"] != facts["baseline_rmse"]


def test_rows_without_entries_do_not_raise_the_ridge():
    wide = observed(*(np.pad(array, ((0, 2000), (0, 0), (0, 0))) for array in (NOISY, SEEN)))
    facts = tm.info(tm.cp(wide, RANK, **FIXED | {"max_iter": 25}))
    assert facts["held_out_rmse"] < 0.2 * facts["baseline_rmse"]


def test_absent_zeros_are_left_out_on_request(early):
    assert_same_model(tm.cp(NOISY * SEEN, RANK, complete=True, **FIXED), early)


@pytest.mark.parametrize(("scale", "dtype"), [(1e-200, "float64"), (1e200, "float64"), (1e20, "float32")])
def test_scale_changes_only_the_weights_and_errors(early, scale, dtype):
    model, close = tm.cp(observed(NOISY * scale), RANK, dtype=dtype, **FIXED), 1e-4 if scale == 1e20 else 1e-9
    assert model.weights / scale == pytest.approx(early.weights, close)
    assert tm.info(model)["held_out_rmse"] / scale == pytest.approx(tm.info(early)["held_out_rmse"], close)


@pytest.mark.parametrize(("holdout", "nonnegative"), [(0.2, False), (0.8, True)])
def test_rows_with_few_observations_do_not_lose_to_the_mean(data, holdout, nonnegative):
    table = np.loadtxt(data / "tensors/uclaf/user-location-activity.tns.gz")
    x = tm.tensor(scipy.sparse.coo_array((np.log1p(table[:, 3]), tuple(table[:, :3].T.astype(int) - 1))))
    facts = tm.info(tm.cp(x, 4, complete=True, holdout=holdout, nonnegative=nonnegative, max_iter=30, tol=0))
    assert facts["held_out_rmse"] < facts["baseline_rmse"]


def test_centred_data_does_not_settle_on_single_observations():
    generator = np.random.default_rng(0)
    dense = reconstruct(np.ones(RANK), [generator.normal(size=(side, RANK)) for side in (80, 60, 10)])
    x = observed(dense, generator.random(dense.shape) < 0.08)
    facts = tm.info(tm.cp(x, RANK, holdout=0.1, max_iter=30, tol=0))
    assert facts["held_out_rmse"] < 0.1 * facts["baseline_rmse"]


@pytest.mark.usefixtures("spread")
def test_threads_and_clusters_agree(early, where):
    model = tm.cp(observed(NOISY), RANK, **FIXED, **where)
    assert_same_model(model, early)
    for name in ("held_out", "held_out_rmse", "baseline_rmse"):
        assert tm.info(model)[name] == pytest.approx(tm.info(early)[name])


def test_an_interrupted_fit_resumes_however_it_is_held(early, held_in, tmp_path):
    assert_same_model(resumed(tm.cp, 1, observed(NOISY), RANK, output=tmp_path / "m", **FIXED), early)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"holdout": 0.1}, "add complete"),
        ({"complete": True, "holdout": 1e-9}, "takes none of the 8 entries"),
        ({"complete": True, "holdout": 1 - 1e-9}, "takes all of the 8 entries"),
        ({"complete": True, "orthogonal": "mode1"}, "cannot keep a mode orthogonal"),
    ],
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.cp(np.ones((2, 2, 2)), 1, **options)

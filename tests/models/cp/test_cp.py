import numpy as np
import pytest
import pyttb
import tensorly.decomposition
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import assert_same_model, random_sparse, reconstruct
from tensormill.engine.arrays import layout


def planted(shape, weights, seed=0):
    generator = np.random.default_rng(seed)
    factors = [generator.normal(size=(side, len(weights))) for side in shape]
    return reconstruct(np.array(weights, float), [f / np.linalg.norm(f, axis=0) for f in factors])


def dense_of(model):
    return reconstruct(model.weights, model.factors)


def degenerate():
    """Rank 3, but as near as one likes to rank 2, so that no best model of rank 2 exists."""
    dense = np.zeros((2, 2, 2))
    dense[0, 0, 1] = dense[0, 1, 0] = dense[1, 0, 0] = 1
    return dense


@pytest.fixture(scope="module")
def amino(data, tmp_path_factory):
    return tm.ingest_tns(data / "tensors/amino/amino.tns.gz", tmp_path_factory.mktemp("amino") / "x.zarr")


def test_an_outer_product_is_its_own_model():
    model = tm.cp(np.einsum("i,j,k", [1, 2], [3, 4, 5], [2, 3]), 1)
    assert model.weights == pytest.approx([3250**0.5])
    assert model.factors[1][:, 0] == pytest.approx(np.array([3, 4, 5]) / 50**0.5)
    assert model.converged


@pytest.mark.parametrize("shape", [(9, 8, 7), (6, 5, 7, 4), (4, 5, 3, 4, 5)])
def test_planted_components_come_back_in_canonical_form(shape):
    dense = planted(shape, [2, 9, 5])
    model = tm.cp(dense, 3, starts=3)
    assert model.weights == pytest.approx([9, 5, 2], rel=1e-5)
    np.testing.assert_allclose(dense_of(model), dense, atol=1e-5)
    for factor in model.factors:
        assert np.linalg.norm(factor, axis=0) == pytest.approx(1)
    for factor in model.factors[:-1]:
        np.testing.assert_array_equal(factor.max(axis=0), np.abs(factor).max(axis=0))


@pytest.mark.parametrize(("rank", "error"), [(1, 0.596741), (2, 0.363683), (3, 0.025049)])
def test_amino_acids_reach_the_known_error(amino, rank, error):
    model = tm.cp(amino, rank)
    assert model.relative_error == pytest.approx(error, abs=5e-7)
    assert model.converged


def test_amino_acids_have_the_known_spectra(amino):
    _, emission, excitation = tm.cp(amino, 3, extrapolate=True).factors
    peaks = zip(250 + emission.argmax(axis=0), 240 + excitation.argmax(axis=0), strict=True)
    assert sorted(peaks) == [(286, 256), (305, 274), (358, 276)]


@pytest.mark.parametrize("shape", [(12, 10, 8), (7, 6, 5, 4)])
@pytest.mark.parametrize("sweeps", [1, 10])
def test_sweeps_agree_with_pyttb_and_tensorly(shape, sweeps):
    dense = random_sparse(shape, 0.4)
    start = pyttb.ktensor([np.random.default_rng(side).random((side, 4)).copy("F") for side in shape])
    model = tm.cp(dense, 4, init=start, max_iter=sweeps, tol=0)
    first = pyttb.cp_als(pyttb.tensor(dense), 4, init=start.copy(), maxiters=sweeps, stoptol=0, printitn=0)[0]
    second = tensorly.decomposition.parafac(
        dense, 4, init=(np.ones(4), start.copy().factor_matrices), n_iter_max=sweeps, tol=0
    )
    np.testing.assert_allclose(model.weights, first.weights, rtol=1e-8)
    for other in (first.double(), tensorly.cp_to_tensor(second)):
        np.testing.assert_allclose(dense_of(model), other, atol=1e-8)


@given(
    st.lists(st.integers(1, 7), min_size=3, max_size=4), st.integers(1, 8), st.booleans(), st.integers(0, 99)
)
def test_the_error_is_true_and_never_rises(shape, rank, extrapolate, seed):
    dense = random_sparse(shape, 0.5, seed)
    dense.flat[0] = 1
    model = tm.cp(dense, rank, seed=seed, max_iter=15, tol=0, extrapolate=extrapolate)
    true_error = np.linalg.norm(dense - dense_of(model)) / np.linalg.norm(dense)
    assert model.relative_error == pytest.approx(true_error, abs=1e-5)
    assert np.diff(model.history["objective"]).max() < 1e-9
    assert len(model.history) == 15


@pytest.mark.parametrize(
    ("shape", "density", "fibres"),
    [((40, 30, 20), 0.02, False), ((600, 500, 2), 0.004, False), ((4, 300, 3, 2), 0.9, True)],
)
def test_plans_and_schedulers_agree(shape, density, fibres, request, monkeypatch, cluster):
    dense, options = random_sparse(shape, density), {"rank": 5, "tol": 0, "max_iter": 9, "extrapolate": True}
    reference, plans, choose = tm.cp(dense, **options, threads=1), [], layout.choose_plan

    def recording(*args):
        plans.append(choose(*args))
        return plans[-1]

    request.getfixturevalue("spread")
    monkeypatch.setattr(layout, "choose_plan", recording)
    for where in ({"threads": 2}, {"threads": 5}, {"scheduler": cluster.scheduler_address}):
        assert_same_model(tm.cp(dense, **options, **where), reference)
    monkeypatch.setattr("tensormill.engine.planning.plan.BLOCK_ENTRIES", np.count_nonzero(dense) // 6 + 1)
    assert_same_model(tm.cp(dense, **options, threads=2), reference)
    assert len({(plan.axes, plan.cells) for plan in plans}) == 4
    assert (plans[0].leaf is not None) == fibres


def test_the_best_start_is_kept():
    dense = random_sparse((10, 9, 8))
    model = tm.cp(dense, 4, starts=5, max_iter=30, refit=False)
    objectives = model.data.metrics["start_objectives"]
    assert len(set(objectives)) == 5
    assert objectives[0] == tm.cp(dense, 4, max_iter=30, refit=False).history["objective"][-1]
    assert ((dense - dense_of(model)) ** 2).sum() / (dense**2).sum() == pytest.approx(min(objectives))


def test_a_warm_start_goes_on_where_its_model_stopped():
    dense = random_sparse((10, 9, 8))
    halfway = tm.cp(dense, 3, max_iter=5, tol=0, solver="plain")
    whole = tm.cp(dense, 3, max_iter=10, tol=0, solver="plain")
    assert_same_model(tm.cp(dense, 3, init=halfway, max_iter=5, tol=0), whole)


def test_extrapolation_saves_sweeps(amino):
    plain, faster = (tm.cp(amino, 3, solver="plain", extrapolate=flag) for flag in (False, True))
    assert len(faster.history) < 0.7 * len(plain.history)
    assert faster.relative_error == pytest.approx(plain.relative_error, abs=1e-6)


def test_ridge_shrinks_orthogonal_components_by_its_formula():
    dense = np.zeros((3, 3, 3))
    dense[0, 0, 0], dense[1, 1, 1] = 6, 3
    assert tm.cp(dense, 2, ridge=0.5, starts=3, tol=1e-14).weights == pytest.approx([4, 2])


def test_degenerate_components_are_reported_and_ridge_cures_them():
    with pytest.warns(tm.TensormillWarning, match="degenerate components: 1 and 2"):
        tm.cp(degenerate(), 2, max_iter=3000, tol=0)
    assert tm.cp(degenerate(), 2, ridge=0.05).warnings == []


def test_an_unfinished_fit_says_so():
    with pytest.warns(tm.TensormillWarning, match="still changing"):
        assert not tm.cp(random_sparse((10, 9, 8)), 4, max_iter=3).converged


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (lambda: np.eye(3), "3 or more modes"),
    ],
)
def test_tensors_that_the_model_does_not_describe_are_refused(tensor, cause):
    with pytest.raises(tm.InputError, match=cause):
        tm.cp(tensor(), 1)

"""The accelerated solver: its start, and its steps past each solution."""

import tracemalloc

import numpy as np
import pytest
import sparse

import tensormill as tm
from support import assert_same_model, dense_mttkrp, random_sparse, reconstruct, resumed
from tensormill.models.cp.accelerated import first_relaxation, next_relaxation
from tensormill.models.cp.overfactoring import search_width


def blocks(levels, side=4):
    """Disjoint cubes, so that the best model of rank r is the r heaviest."""
    diagonal = np.zeros((len(levels),) * 3)
    np.fill_diagonal(diagonal, levels)
    return np.kron(diagonal, np.ones((side,) * 3))


def planted(shape, rank, seed, lowest=-1.0, noise=0.0):
    generator = np.random.default_rng(seed)
    dense = reconstruct(np.ones(rank), [generator.uniform(lowest, 1, (side, rank)) for side in shape])
    return dense + noise * dense.std() * generator.normal(size=shape)


def test_the_start_finds_the_heaviest_of_many_patterns():
    dense = blocks([3, 1, 1, 4, 1, 1, 1, 5, 1, 1, 1, 1, 1, 1])

    def successes(solver):
        fits = [tm.cp(dense, 3, seed=seed, solver=solver) for seed in range(10)]
        return sum(model.weights == pytest.approx([40, 32, 24]) for model in fits)

    assert successes(None) == 10 > successes("plain")


@pytest.mark.parametrize("seed", range(5))
def test_equal_components_are_all_found(seed):
    assert tm.cp(blocks([1] * 6, side=5), 6, seed=seed).relative_error < 1e-6


def test_collinear_components_take_far_fewer_sweeps_from_one_start():
    dense = planted((20, 18, 16), 3, 0, lowest=0.1, noise=0.01)
    start = tm.cp(dense, 3, max_iter=10, tol=0)
    plain, faster = (
        tm.cp(dense, 3, init=start, max_iter=3000, solver=name) for name in (None, "accelerated")
    )
    assert len(faster.history) < len(plain.history) / 2
    assert faster.relative_error <= plain.relative_error * (1 + 1e-6)


@pytest.mark.parametrize("ridge", [0, 0.1])
def test_the_answer_solves_the_exact_equations_of_every_mode(ridge):
    dense = planted((30, 11, 10), 3, 1, noise=0.3)
    model = tm.cp(dense, 3, ridge=ridge, max_iter=200, tol=0)
    for mode, factor in enumerate(model.factors):
        gamma = np.prod([factor.T @ factor for at, factor in enumerate(model.factors) if at != mode], axis=0)
        solved = factor * model.weights @ (gamma + ridge * np.eye(3))
        np.testing.assert_allclose(solved, dense_mttkrp(dense, model.factors, mode), atol=1e-9)


@pytest.mark.parametrize("options", [{"max_iter": 5, "tol": 0}, {"tol": 1e-3}])
def test_a_fitted_slice_gets_its_own_row_and_the_last_error_is_the_models(options):
    dense = planted((12, 11, 10), 3, 1, lowest=0, noise=0.3)
    model = tm.cp(dense, 3, **options)
    np.testing.assert_allclose(model.transform(dense), model.factors[2], atol=1e-11)
    error = np.linalg.norm(dense - reconstruct(model.weights, model.factors)) / np.linalg.norm(dense)
    assert model.history["relative_error"][-1] == pytest.approx(error, rel=1e-10)


@pytest.mark.parametrize("shape", [(60_000, 50, 40), (20_000,) * 3])
def test_the_search_takes_no_more_memory_than_is_planned_for_factors(shape, monkeypatch):
    monkeypatch.setattr("tensormill.kernels.recycling._LEAST_BYTES", 2**60)
    generator = np.random.default_rng(0)
    x = tm.tensor(sparse.random(shape, nnz=600_000, random_state=generator))
    assert search_width(shape, x.nnz, 16) == 32
    peaks = []
    for solver in ("accelerated", "accelerated", "plain"):  # The first also loads the kernels.
        tracemalloc.start()
        tm.cp(x, 16, max_iter=2, tol=0, solver=solver, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[2] < sum(shape) * 16 * 8 * 1.1


def test_plans_stay_together_on_an_exact_model_that_is_not_unique(spread, monkeypatch):
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 1 << 20)
    dense = planted((40, 30, 20), 2, 0)
    for seed in range(6):
        one, three = (tm.cp(dense, 6, seed=seed, max_iter=40, tol=0, threads=count) for count in (1, 3))
        assert_same_model(one, three, 1e-6)


def test_empty_rows_are_exactly_zero():
    dense = random_sparse((30, 9, 8))
    dense[4] = dense[:, 2] = dense[:, :, 7] = 0
    for sweeps in (1, 6):
        factors = tm.cp(dense, 3, max_iter=sweeps, tol=0).factors
        assert not any(factor[row].any() for factor, row in zip(factors, (4, 2, 7), strict=True))


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: planted((40, 30, 25), 2, seed, noise=0.05),
        lambda seed: planted((40, 30, 25), 4, seed, lowest=0),
        lambda _: blocks([1] * 8, side=5),
        lambda seed: random_sparse((40, 40, 9), 0.02, seed) != 0,
    ],
    ids=["spare components", "exact", "ties", "binary"],
)
def test_plans_agree_where_rounding_could_decide(make, spread, monkeypatch):
    monkeypatch.setattr("tensormill.store.tensors.PARTITION_ENTRIES", 1 << 20)
    for seed in range(8):
        one, three = (tm.cp(make(seed), 4, seed=seed, max_iter=12, tol=0, threads=count) for count in (1, 3))
        assert_same_model(one, three)


def test_a_fit_resumes_with_its_omega(tmp_path, where):
    dense, options = planted((12, 11, 10), 3, 0, lowest=0), {"max_iter": 9, "tol": 0, **where}
    assert_same_model(
        resumed(tm.cp, 5, dense, 3, output=tmp_path / "m.zarr", **options), tm.cp(dense, 3, **options)
    )


@pytest.mark.parametrize(("rate", "omega"), [(0.6, 1.0), (0.6 + 1e-9, 1.0), (0.9, 1.75), (2.0, 1.95)])
def test_omega_follows_how_fast_the_steps_shrink(rate, omega):
    relaxation = first_relaxation()
    for objective in (0.5, 0.49, 0.49 - 0.01 * rate**2):
        relaxation = next_relaxation(relaxation, {"objective": objective}, 100, 1e-15)
    assert relaxation[0] == pytest.approx(omega)


def test_spare_columns_take_no_more_memory_than_the_nonzeros_call_for():
    assert search_width((1000, 1000, 1000), 10**6, 16) == 32
    assert search_width((3 * 10**6,) * 3, 3, 16) == 16


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"l1": 0.1}, "l1"),
        ({"orthogonal": True}, "orthogonal"),
        ({"complete": True}, "complete"),
    ],
)
def test_it_is_refused_where_it_does_not_apply(options, cause):
    with pytest.raises(tm.InputError, match=f"accelerated solver.*{cause}"):
        tm.cp(np.ones((2, 2, 2)), 1, solver="accelerated", **options)


@pytest.mark.parametrize("seed", [1, 5])
def test_a_component_that_dies_in_a_short_mode_is_revived_and_the_objective_still_falls(seed, where):
    generator = np.random.default_rng(0)
    means = reconstruct(np.ones(12), [generator.gamma(2, size=(side, 12)) for side in (2, 30, 80)])
    counts = generator.poisson(5 * means / means.mean())
    model = tm.cp(counts, 13, nonnegative=True, seed=seed, max_iter=20, tol=0, **where)
    assert model.weights.min() > 0.001 * model.weights.max()
    assert (np.diff(model.history["objective"]) <= 0).all()

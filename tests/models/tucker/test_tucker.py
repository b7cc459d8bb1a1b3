"""Tucker by HOOI, against dense references, TensorLy and planted answers."""

import numpy as np
import pytest
import scipy.sparse
from scipy.linalg import subspace_angles
from tensorly import tucker_to_tensor
from tensorly.decomposition import tucker

import tensormill as tm
from support import assert_same_model, random_sparse

DENSE, RANKS = random_sparse((24, 15, 9), 0.3), (3, 4, 2)
FIXED = {"max_iter": 4, "tol": 0}


def rebuilt(model):
    return tucker_to_tensor(model.to_tensorly())


def planted(shape, ranks, noise=0.0):
    generator = np.random.default_rng(0)
    factors = [generator.normal(size=size) for size in zip(shape, ranks, strict=True)]
    dense = tucker_to_tensor((generator.normal(size=ranks), factors))
    return dense + noise * generator.normal(size=shape), factors


@pytest.mark.parametrize(
    ("shape", "ranks"),
    [((20, 15), (3, 3)), ((40, 15, 12), (3, 4, 2)), ((12, 30, 40), (8, 1, 8)), ((6, 5, 7, 8), (2, 2, 3, 2))],
)
def test_planted_subspaces_are_recovered(shape, ranks):
    dense, factors = planted(shape, ranks)
    model = tm.tucker(dense, ranks)
    np.testing.assert_allclose(rebuilt(model), dense, atol=1e-9)
    assert model.converged
    for found, given in zip(model.factors, factors, strict=True):
        assert subspace_angles(found, given).max() < 1e-9


def test_the_model_is_that_of_tensorly():
    dense, _ = planted(DENSE.shape, RANKS, noise=1)
    theirs = tucker_to_tensor(tucker(dense, RANKS, tol=1e-14, random_state=0))
    np.testing.assert_allclose(rebuilt(tm.tucker(dense, RANKS, tol=1e-14)), theirs, atol=1e-5)


def test_sweeps_are_those_of_tensorly_from_one_start():
    start = tm.tucker(DENSE, RANKS, max_iter=1, tol=0)
    theirs = tucker(DENSE, RANKS, n_iter_max=4, tol=0, init=start.to_tensorly())
    np.testing.assert_allclose(
        rebuilt(tm.tucker(DENSE, RANKS, init=start, **FIXED)), tucker_to_tensor(theirs), atol=1e-9
    )


def test_a_tucker_model_starts_no_other_kind():
    with pytest.raises(tm.InputError, match="only a Tucker fit"):
        tm.cp(DENSE, 3, init=tm.tucker(DENSE, RANKS, **FIXED))


def test_the_error_is_true_and_the_form_is_canonical():
    model = tm.tucker(DENSE, "3,4,2", max_iter=12, tol=0)
    assert model.relative_error == pytest.approx(
        np.linalg.norm(DENSE - rebuilt(model)) / np.linalg.norm(DENSE)
    )
    assert (np.diff(model.history["objective"]) < 0).all()
    for mode, factor in enumerate(model.factors):
        slices = np.moveaxis(model.parts["core"], mode, 0).reshape(RANKS[mode], -1)
        squares = np.sort(np.square(slices).sum(axis=1))[::-1]
        np.testing.assert_allclose(slices @ slices.T, np.diag(squares), atol=1e-10)
        np.testing.assert_allclose(factor.T @ factor, np.eye(RANKS[mode]), atol=1e-12)
        assert (factor.max(axis=0) > -factor.min(axis=0)).all()


@pytest.mark.usefixtures("spread")
def test_every_place_gives_one_model(where):
    assert_same_model(tm.tucker(DENSE, RANKS, **FIXED, **where), tm.tucker(DENSE, RANKS, threads=1, **FIXED))


def test_beyond_memory_gives_the_same_model(held_in, monkeypatch):
    model = tm.tucker(DENSE, RANKS, threads=2, **FIXED)
    monkeypatch.undo()
    assert_same_model(model, tm.tucker(DENSE, RANKS, threads=1, **FIXED))


@pytest.mark.parametrize(("shape", "ranks"), [((9, 2, 9), [4, 2, 4]), ((9, 1, 3), [3, 1, 3])])
def test_one_rank_serves_every_mode_that_can_hold_it(shape, ranks):
    assert tm.info(tm.tucker(random_sparse(shape, 1), 4))["ranks"] == ranks


@pytest.mark.parametrize(
    ("rank", "message"),
    [
        ("3,4", "2 numbers"),
        ((3, 4, 10), "has 9 rows"),
        ((7, 2, 3), "other ranks, 6"),
        ("3,0,2", "rank"),
        (True, "number"),
    ],
)
def test_impossible_ranks_are_refused(rank, message):
    with pytest.raises(tm.InputError, match=message):
        tm.tucker(DENSE, rank)


def test_components_beyond_the_rank_of_the_data_are_zero():
    dense = np.zeros((20, 3, 4))
    dense[5:9] = np.pi
    with pytest.warns(tm.TensormillWarning, match="has rank 1"):
        model = tm.tucker(dense, 3)
    np.testing.assert_allclose(rebuilt(model), dense, atol=1e-12)
    assert np.flatnonzero(model.factors[0]).tolist() == [15, 18, 21, 24]


def test_a_one_is_seen_beside_a_billion():
    x = scipy.sparse.coo_array(([1e9 + 1, 1.0], ([0, 7],) * 3), shape=(9, 9, 9))
    assert tm.tucker(x, 2).weights == pytest.approx([1e9, 1], rel=1e-6)


@pytest.mark.parametrize("mode", ["a", "c"])
def test_new_slices_get_their_least_squares_rows(mode):
    dense, _ = planted(DENSE.shape, RANKS)
    model = tm.tucker(tm.tensor(dense, modes="a,b,c"), RANKS)
    shuffled = tm.tensor(dense.transpose(2, 0, 1), modes="c,a,b")
    np.testing.assert_allclose(model.transform(shuffled, mode), model.factors["abc".index(mode)], atol=1e-9)

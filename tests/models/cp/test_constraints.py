"""Constrained CP: optimality conditions from dense arrays, and other libraries' objectives."""

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, dense_mttkrp, random_sparse, reconstruct, resumed
from tensormill.kernels.buffers import allocate
from tensormill.kernels.nonnegative import descend

RANK = 3
TIGHT = {"tol": 1e-14, "max_iter": 3000}
FIXED = {"max_iter": 9, "tol": 0}


def planted(shape=(14, 11, 9), noise=0.05, seed=0):
    generator = np.random.default_rng(seed)
    factors = [generator.random((side, RANK)) * (generator.random((side, RANK)) < 0.6) for side in shape]
    return reconstruct(np.ones(RANK), factors) + noise * generator.normal(size=shape)


DENSE = planted()
KINDS = {
    "nonnegative": {"nonnegative": True},
    "some nonnegative": {"nonnegative": "1,3", "ridge": 0.01},
    "sparse": {"l1": 0.03},
    "one sparse": {"l1": 0.05, "l1_modes": "mode2"},
    "both": {"l1": 0.03, "nonnegative": True, "extrapolate": True},
}


def violation(dense, model, nonnegative=(), sparse=(), l1=0.0, ridge=0.0, fixed=()):
    """The largest breach of the first-order conditions, with the weights in each mode in turn."""
    weights, factors, worst = model.weights, model.factors, 0
    prices = [l1 * np.linalg.norm(dense) / side**0.5 * (at in sparse) for at, side in enumerate(dense.shape)]
    penalties = [price * np.abs(factor).sum(axis=0) for price, factor in zip(prices, factors, strict=True)]
    for mode in set(range(dense.ndim)) - set(fixed):
        factor = factors[mode]
        slope = dense_mttkrp(reconstruct(weights, factors) - dense, factors, mode)
        slope += (ridge * weights + sum(penalties) - penalties[mode]) * factor
        at_zero = -slope if mode in nonnegative else np.abs(slope)
        breach = np.where(factor != 0, np.abs(slope + prices[mode] * np.sign(factor)), at_zero - prices[mode])
        worst = max(worst, breach.max())
    return worst / np.linalg.norm(dense)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("rows", "rank"), [(1, 1), (37, 6), (70, 17)])
def test_a_pass_is_plain_coordinate_descent(rows, rank, signed):
    generator = np.random.default_rng(0)
    (start, product), basis = generator.normal(size=(2, rows, rank)), generator.normal(size=(30, rank))
    gram, thresholds, expected = basis.T @ basis, generator.random(rank), start.copy()
    for column in [*range(rank)] * 2:
        best = expected[:, column] + (product - expected @ gram)[:, column] / gram[column, column]
        size = (np.abs(best) if signed else best) - thresholds[column] / gram[column, column]
        expected[:, column] = np.sign(best) * size.clip(0)
    out = allocate(rows, rank, np.float64) + 1
    descend(out, start, product, gram, 2, thresholds, signed)
    np.testing.assert_allclose(out[:, :rank], expected, atol=1e-12)
    assert not out[:, rank:].any()


@pytest.mark.parametrize(
    ("kind", "nonnegative", "sparse"),
    [*zip(KINDS, [(0, 1, 2), (0, 2), (), (), (0, 1, 2)], [(), (), (0, 1, 2), (1,), (0, 1, 2)], strict=True)],
)
def test_optimality_conditions_hold(kind, nonnegative, sparse):
    options = KINDS[kind]
    model = tm.cp(DENSE, RANK, **options, **TIGHT)
    assert violation(DENSE, model, nonnegative, sparse, options.get("l1", 0), options.get("ridge", 0)) < 1e-6
    assert np.diff(model.history["objective"]).max() < 1e-14
    residual = np.linalg.norm(DENSE - reconstruct(model.weights, model.factors))
    assert model.relative_error == pytest.approx(residual / np.linalg.norm(DENSE))
    for mode, factor in enumerate(model.factors):
        assert factor.min() >= 0 or mode not in nonnegative
        assert (factor == 0).any() == (mode in nonnegative + sparse)
    for mode in range(3):
        np.testing.assert_allclose(model.transform(DENSE, mode), model.factors[mode], atol=1e-5)
    again = tm.cp(DENSE, RANK, init=model, **options, max_iter=1, tol=0)
    assert_same_model(again, model, 1e-5)


@pytest.mark.parametrize("modes", [(1,), (0, 1, 2)])
def test_orthogonal_modes_are_stationary(modes):
    model = tm.cp(DENSE, RANK, orthogonal=[f"mode{mode + 1}" for mode in modes], extrapolate=True, **TIGHT)
    assert np.diff(model.history["objective"]).max() < 1e-14
    assert violation(DENSE, model, fixed=modes) < 1e-6
    for mode in modes:
        factor = model.factors[mode]
        np.testing.assert_allclose(factor.T @ factor, np.eye(RANK), atol=1e-12)
        product = dense_mttkrp(DENSE, model.factors, mode) * model.weights
        np.testing.assert_allclose(product, factor @ product.T @ factor, atol=1e-4)


def test_objectives_are_no_worse_than_tensorlys():
    from tensorly.decomposition import constrained_parafac, non_negative_parafac_hals, parafac

    def error(found):
        return np.linalg.norm(DENSE - reconstruct(*found)) / np.linalg.norm(DENSE) + 1e-7

    ours = tm.cp(DENSE, RANK, nonnegative=True, tol=1e-10)
    assert ours.relative_error <= error(non_negative_parafac_hals(DENSE, RANK, 30))
    assert ours.relative_error <= error(constrained_parafac(DENSE, RANK, 30, non_negative=True))
    start = tm.cp(planted(seed=1), RANK, **FIXED)
    theirs = parafac(
        DENSE, RANK, init=(np.ones(RANK), [factor.copy() for factor in start.factors]), fixed_modes=[0]
    )
    assert tm.cp(DENSE, RANK, init=start, fixed="mode1", tol=1e-10).relative_error <= error(theirs)


def test_fixed_rows_follow_their_labels_and_keep_their_signs_and_ids():
    labels = [
        [f"{letter}{row}" for row in range(side)] for letter, side in zip("abc", DENSE.shape, strict=True)
    ]
    first = tm.cp(tm.tensor(-DENSE, labels=labels), RANK, **FIXED)
    labels[2] = ["new", *labels[2][::-1]]
    dense = np.dstack([np.ones(DENSE.shape[:2]), -DENSE[:, :, ::-1] * np.linspace(9, 1, 11)[:, None] ** 2])
    with pytest.warns(tm.TensormillWarning, match="1 of 10 labels of the fixed mode"):
        model = tm.cp(
            tm.tensor(dense, labels=labels),
            RANK,
            init=first,
            fixed="mode3",
            starts=2,
            nonnegative=True,
            **TIGHT,
        )
    np.testing.assert_allclose(
        model.factors[2][:0:-1], first.factors[2][:, model.component_ids - 1], atol=1e-12
    )
    assert not model.factors[2][0].any()
    assert violation(dense, model, nonnegative=(0, 1), fixed=(2,)) < 1e-6


@pytest.mark.parametrize("free", [0, 2])
def test_a_free_mode_takes_the_signs(free):
    held = [f"mode{mode}" for mode in (1, 2, 3) if mode != free + 1]
    model, mirror = (tm.cp(dense, RANK, nonnegative=held, **FIXED) for dense in (-DENSE, DENSE))
    for mode, (factor, other) in enumerate(zip(model.factors, mirror.factors, strict=True)):
        np.testing.assert_allclose(factor, -other if mode == free else other, atol=1e-9)
    assert model.relative_error < 0.3


def test_a_stronger_l1_gives_more_zeros():
    models = [tm.cp(DENSE, RANK, l1=l1) for l1 in (0.003, 0.02, 0.1)]
    zeros = [sum((factor == 0).sum() for factor in model.factors) for model in models]
    assert 0 < zeros[0] < zeros[1] < zeros[2]


@pytest.mark.parametrize(("dense", "options"), [(DENSE, {"l1": 10}), (-np.abs(DENSE), {"nonnegative": True})])
def test_dead_components_are_reported(dense, options):
    with pytest.warns(tm.TensormillWarning, match="3 of 3 components are dead"):
        model = tm.cp(dense, RANK, **options)
    assert model.relative_error == 1
    assert not any(array.any() for array in (model.weights, *model.factors, model.transform(dense)))


@pytest.mark.parametrize(("scale", "dtype"), [(1e-200, "float64"), (1e20, "float32")])
def test_scale_changes_only_the_weights(scale, dtype):
    reference = tm.cp(DENSE, RANK, **KINDS["both"], **FIXED)
    model = tm.cp(DENSE * scale, RANK, dtype=dtype, **KINDS["both"], **FIXED)
    assert model.weights / scale == pytest.approx(reference.weights, rel=1e-3)
    for factor, other in zip(model.factors, reference.factors, strict=True):
        np.testing.assert_allclose(factor, other, atol=1e-3)
        assert np.array_equal(factor == 0, other == 0)


@pytest.mark.filterwarnings("ignore:.*components are dead")
@pytest.mark.parametrize("options", [{"nonnegative": True}, {"l1": 1e-6}])
def test_excess_rank_gives_a_finite_model(options):
    model = tm.cp(np.ones((2, 3, 3)), 4, **options, max_iter=50, tol=0)
    np.testing.assert_allclose(reconstruct(model.weights, model.factors), 1, atol=1e-2)


MIXED = {
    "nonnegative": "mode1",
    "l1": 0.01,
    "orthogonal": "mode3",
    "extrapolate": True,
    "max_iter": 8,
    "tol": 0,
}
SPARSE = np.pad(np.abs(random_sparse((14, 10, 6), 0.25)), ((2, 0), (0, 0), (0, 1)))


@pytest.fixture(scope="module")
def mixed():
    return tm.cp(SPARSE, RANK, threads=1, **MIXED)


@pytest.mark.usefixtures("spread")
def test_threads_and_clusters_agree(where):
    """From an L1 model, which needs no unpenalised sweeps."""
    options = MIXED | {"max_iter": 1}
    options["init"] = tm.cp(SPARSE, RANK, threads=1, **options)
    model = tm.cp(SPARSE, RANK, **options, **where)
    assert_same_model(model, tm.cp(SPARSE, RANK, threads=1, **options))
    assert not model.factors[0][:2].any()


def test_an_interrupted_fit_resumes_however_it_is_held(mixed, held_in, tmp_path):
    assert_same_model(resumed(tm.cp, 6, SPARSE, RANK, output=tmp_path / "m", **MIXED), mixed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nonnegative": "nobody"}, "there is no mode 'nobody'"),
        ({"nonnegative": True, "orthogonal": "mode2"}, "cannot be both orthogonal and nonnegative"),
        ({"l1": 0.1, "l1_modes": "mode1", "orthogonal": "mode1"}, "cannot be both orthogonal and sparse"),
        ({"l1": 0.1, "orthogonal": True}, "l1 needs a mode"),
        ({"l1_modes": "mode1"}, "give l1"),
        ({"orthogonal": "mode3", "rank": 10}, "9 rows, too few for 10"),
        ({"fixed": "mode1"}, "give init"),
        ({"fixed": "1,2,3"}, "nothing to fit"),
        (
            {"fixed": "mode1", "init": (np.ones(2), [np.ones((side, 2)) for side in DENSE.shape])},
            "which is 2",
        ),
    ],
)
def test_conflicts_are_refused(options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.cp(DENSE, **{"rank": RANK} | options)

import numpy as np
import pytest

import tensormill as tm
from support import assert_same_model, on_sweep, reconstruct

SHAPE, RANK = (14, 11, 6), 3
USERS = [f"u{row}" for row in range(SHAPE[0])]


def planted(seed=0, noise=0.1):
    """A tensor, a side matrix on its first mode, and one on its last."""
    rng = np.random.default_rng(seed)
    factors = [rng.random((length, RANK)) ** 2 for length in SHAPE]
    exact = [reconstruct(np.ones(RANK), factors), *(factors[at] @ rng.random((RANK, 5)) for at in (0, 2))]
    return [array + noise * array.std() * rng.normal(size=array.shape) for array in exact]


DENSE, FIRST, LAST = planted()
X = tm.tensor(DENSE, modes="user,place,activity", labels=[USERS, None, None])


def profile(values=FIRST, users=USERS, **options):
    return tm.tensor(values, modes="user,trait", labels=[users, list("abcde")], **options)


def fit(side, **options):
    return tm.cmtf(options.pop("x", X), RANK, side=side, **({"tol": 0, "max_iter": 12} | options))


def errors(model, *sides):
    """Squared and relative: of the tensor, then of each side matrix over its cells that are not NaN."""
    fitted = [reconstruct(model.weights, model.factors)]
    fitted += [model.factors[side.mode] @ side.factor.T for side in model.sides]
    pairs = zip([DENSE, *sides], fitted, strict=True)
    return np.array([np.nansum((given - fitted) ** 2) / np.nansum(given**2) for given, fitted in pairs])


@pytest.mark.parametrize(
    "options",
    [{}, {"nonnegative": True}, {"orthogonal": "user"}, {"extrapolate": True}, {"l1": 0.01}, {"ridge": 0.01}],
    ids=str,
)
def test_the_objective_is_true_and_never_rises(options):
    sides = {"user": profile(), "activity": 1e6 * LAST}
    model = fit(sides, side_weights="1,3", max_iter=10, **options)
    assert (np.diff(model.history["objective"]) <= 1e-12).all()
    found = errors(model, FIRST, 1e6 * LAST)
    reported = [model.relative_error, *(side["relative_error"] for side in tm.info(model)["sides"])]
    np.testing.assert_allclose(np.square(reported), found, rtol=1e-8)
    if not options.keys() & {"l1", "ridge"}:
        assert model.history["objective"][-1] == pytest.approx(found @ [1, 1, 3])
    if "nonnegative" in options:
        assert min(side.factor.min() for side in model.sides) >= 0


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}], ids=str)
def test_weight_zero_gives_cp(options):
    assert_same_model(
        fit(profile(), side_weights=0, **options), tm.cp(X, RANK, tol=0, max_iter=12, **options)
    )


@pytest.mark.parametrize("gap", ["none", "rows", "cells"])
def test_the_gradient_vanishes_and_gaps_are_not_zeros(gap):
    given = FIRST.copy()
    side = profile()
    if gap == "rows":
        given[:4] = np.nan
        side = profile(np.vstack([FIRST[:3:-1], np.ones(5)]), [*USERS[:3:-1], "stranger"])
    if gap == "cells":
        given[np.random.default_rng(0).random(given.shape) < 0.2] = np.nan
        side = profile(np.ma.masked_invalid(given), absent="unobserved")
    model = fit(side, max_iter=150, extrapolate=True)
    (a, b, c), d = model.factors, model.sides[0].factor
    of_tensor = np.einsum("ijk,jr,kr->ir", DENSE - reconstruct(model.weights, model.factors), b, c)
    residual = np.nan_to_num(given - a @ d.T)
    of_side = residual @ d / np.nansum(given**2)
    gradient = of_tensor * model.weights / np.sum(DENSE**2) + of_side
    assert np.abs(gradient).max() < 0.01 * np.abs(of_side).max()
    np.testing.assert_allclose(residual.T @ a, 0, atol=1e-9)
    (facts,) = tm.info(model)["sides"]
    assert facts["relative_error"] ** 2 == pytest.approx(errors(model, given)[1])
    counts = [facts[f"{name}_rows"] for name in ("matched", "missing", "dropped")]
    assert counts == ([10, 4, 1] if gap == "rows" else [14, 0, 0])


def test_rows_go_by_label_and_either_way_round():
    turned = tm.tensor(FIRST[::-1].T, modes="trait,User", labels=[list("abcde"), USERS[::-1]])
    assert_same_model(fit(turned), fit(profile()))


def test_an_unnamed_matrix_goes_by_its_rows_on_an_unnamed_second_mode():
    square = np.random.default_rng(0).random((11, 11))
    assert_same_model(fit({"mode2": square}, x=DENSE), fit({"place": square}))


def test_a_side_matrix_predicts_rows_that_the_tensor_never_saw():
    seen = np.ma.array(DENSE, mask=np.zeros(SHAPE, bool))
    seen[:3] = np.ma.masked
    x = tm.tensor(seen, modes=X.modes, labels=[USERS, None, None], absent="unobserved")
    model = fit(profile(), x=x, max_iter=60)
    predicted = reconstruct(model.weights, model.factors)[:3]
    assert np.linalg.norm(predicted - DENSE[:3]) < 0.4 * np.linalg.norm(DENSE[:3])
    assert model.predict([("u1", 2, 3)]) == pytest.approx(predicted[1, 2, 3])
    np.testing.assert_allclose(model.transform(x, "place"), model.factors[1], atol=1e-2)


def test_side_matrices_share_the_variation_of_observed_entries():
    model = fit({"user": profile(), "activity": LAST}, side_weights="1,3", complete=True, ridge=0, max_iter=2)
    share = DENSE.var() / np.mean(DENSE**2) / 2
    assert model.history["objective"][-1] == pytest.approx(errors(model, FIRST, LAST) @ [1, share, 3 * share])


def partial_sides():
    return {"user": profile(FIRST[3:], USERS[3:]), "activity": LAST}


@pytest.fixture(scope="module")
def reference():
    return fit(partial_sides(), max_iter=2, threads=1)


def assert_same_coupled(model, reference):
    assert_same_model(model, reference)
    for side, other in zip(model.sides, reference.sides, strict=True):
        np.testing.assert_allclose(side.factor, other.factor, atol=1e-8)


def test_any_plan_gives_the_same_model(reference, where, spread):
    assert_same_coupled(fit(partial_sides(), max_iter=2, **where), reference)


def test_streaming_gives_the_same_model(reference, held_in):
    assert_same_coupled(fit(partial_sides(), max_iter=2), reference)


@pytest.mark.parametrize("change", ["none", "values", "labels"])
def test_a_fit_resumes_only_with_the_same_side_data(reference, tmp_path, change):
    def stop(sweep):
        if sweep == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(stop):
        fit(partial_sides(), max_iter=2, output=tmp_path / "m.zarr")
    changed = {"values": {"activity": LAST + 1}, "labels": {"user": profile(FIRST[3:], USERS[:-3])}}
    model = fit(partial_sides() | changed.get(change, {}), max_iter=2, output=tmp_path / "m.zarr")
    assert ("resumed_from" in tm.info(model)) == (change == "none")
    if change == "none":
        assert_same_coupled(model, reference)


def test_a_warm_start_goes_on_from_its_model():
    first = fit(profile(), max_iter=60)
    again = fit(profile(), max_iter=1, init=first)
    assert again.history["objective"][0] <= first.history["objective"][-1] * (1 + 1e-6)


def test_side_factors_are_stored_shown_and_exported(reference, tmp_path):
    reference.save(tmp_path / "m.zarr")
    model = tm.open(tmp_path / "m.zarr")
    assert_same_coupled(model, reference)
    assert (model.shape, model.sides[0].labels.tolist()) == (SHAPE, list("abcde"))
    assert list(tm.show(model)["components"][0]["modes"]) == [*X.modes, "trait", "mode2"]
    assert tm.export(model, tmp_path / "m.csv")["rows"] == RANK * (sum(SHAPE) + 10)
    assert model.transform(X, "place").shape == (11, RANK)
    assert fit(profile(), dry_run=True)["memory_bytes"] > tm.cp(X, RANK, dry_run=True)["memory_bytes"]


@pytest.mark.parametrize(
    ("side", "options", "message"),
    [
        (FIRST, {}, "say which of those it describes with side_modes"),
        ({"place": FIRST}, {}, "14 rows and place has 11"),
        ({"user": DENSE}, {}, "must be a matrix"),
        (profile(users=range(100, 114)), {}, "shares no label with user"),
        (profile(users=["u0", *USERS[:-1]]), {}, "several rows labelled 'u0'"),
        (profile(0 * FIRST), {}, "only zeros"),
        (profile(), {"side_weights": [1, 2]}, "2 items, for 1 side"),
        (profile(), {"loss": "poisson"}, "no other loss"),
        (profile(FIRST[1:], USERS[1:]), {"orthogonal": "user"}, "its side matrix has gaps"),
        ([], {}, "at least 1"),
    ],
)
def test_what_cannot_be_coupled_is_refused(side, options, message):
    with pytest.raises(tm.InputError, match=message):
        fit(side, **options)


def test_a_job_fits_again_when_a_side_matrix_changes(tmp_path):
    X.save(tmp_path / "x.zarr")
    profile().save(tmp_path / "a.zarr")
    tm.tensor(LAST, modes="activity,kind").save(tmp_path / "b.zarr")
    (job := tmp_path / "job.toml").write_text(
        '[[steps]]\ncommand = "fit cmtf"\ninput = "x.zarr"\nside = ["a.zarr", "b.zarr"]\n'
        'rank = 3\ntol = 0\nmax_iter = 2\noutput = "m.zarr"\n'
    )
    statuses = [tm.run(job)["steps"][0]["status"] for _ in range(2)]
    tm.tensor(LAST + 1, modes="activity,kind").save(tmp_path / "b.zarr", overwrite=True)
    assert [*statuses, tm.run(job)["steps"][0]["status"]] == ["done", "skipped", "done"]

import contextlib
import io
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from scipy import signal, stats

import tensormill as tm
from support import assert_same_model, on_sweep
from tensormill.analysis.known_groups import accuracy
from tensormill.kernels import independent_sets, masked_ridge, memberships

EVERY_PAIR = {"fdr": 1, "ridge": 0}


def simulate(effects, points, seed=0):
    """`effects` is lags x effect x cause."""
    values = np.random.default_rng(seed).normal(size=(points + 50, effects.shape[1]))
    for at in range(len(effects), len(values)):
        values[at] += sum(effect @ values[at - lag] for lag, effect in enumerate(effects, 1))
    return values[50:].T


def rings(clusters, size):
    """Each series follows the two before it in its cluster."""
    ring = 0.45 * np.roll(np.eye(size), 1, axis=0) - 0.35 * np.roll(np.eye(size), 2, axis=0)
    return np.kron(np.eye(clusters), ring)[None]


def with_gaps(values, share, seed=0):
    gaps = np.random.default_rng(seed).random(values.shape) < share
    return tm.tensor(np.ma.array(values, mask=gaps), absent="unobserved"), np.where(gaps, np.nan, values)


def by_edge(model, name):
    return dict(zip(map(tuple, model.parts["edges"].tolist()), model.parts[f"edge_{name}"], strict=True))


def dense_coefficients(model):
    parents, values = model.parts["parents"], model.parts["coefficients"]
    dense = np.zeros((len(parents), len(parents), values.shape[2]))
    np.add.at(dense, (np.arange(len(parents))[:, None], parents), values)
    return dense.transpose(2, 0, 1)


PLANTED, TRUTH = simulate(rings(3, 8), 240), np.arange(24) // 8
SMALL = simulate(rings(1, 4), 90) * [[1], [30], [0.01], [2]] + [[5], [-70], [0], [1000]]


@pytest.mark.parametrize("lags", [1, 3])
def test_coefficients_and_tests_are_those_of_statsmodels(lags):
    from statsmodels.tsa.stattools import grangercausalitytests
    from statsmodels.tsa.vector_ar.var_model import VAR

    model, reference = tm.granger(SMALL, lags=lags, **EVERY_PAIR), VAR(SMALL.T).fit(lags)
    np.testing.assert_allclose(dense_coefficients(model), reference.coefs, rtol=1e-7)
    np.testing.assert_allclose(model.parts["intercepts"], reference.intercept, rtol=1e-7)
    f, p, effect = (by_edge(model, name) for name in ("f", "p", "effect"))
    assert len(f) == 12
    for cause, target in f:
        with contextlib.redirect_stdout(io.StringIO()):
            tests, (_, full, _) = grangercausalitytests(SMALL[[target, cause]].T, [lags])[lags]
        assert (f[cause, target], p[cause, target]) == pytest.approx(tests["ssr_ftest"][:2], rel=1e-7)
        scale = SMALL[cause].std() / SMALL[target].std()
        assert effect[cause, target] == pytest.approx(full.params[lags:-1].sum() * scale, rel=1e-7)


def test_q_is_benjamini_and_hochbergs_and_larger_for_autocorrelated_series():
    for kind, compare in (("white", np.allclose), ("autocorrelated", lambda *q: np.greater(*q).any())):
        parts = tm.granger(noise(kind, np.random.default_rng(0), (6, 400)), lags=1, **EVERY_PAIR).parts
        assert compare(parts["edge_q"], stats.false_discovery_control(parts["edge_p"]) + 1e-12)


def test_each_pair_is_tested_on_the_times_that_it_has():
    x, values = with_gaps(SMALL, 0.1)
    found = by_edge(tm.granger(x, lags=2, **EVERY_PAIR), "p")
    assert len(found) == 12
    for (cause, target), p in found.items():
        caused, other = values[target], values[cause]
        table = np.column_stack([caused[2:], np.ones(88), caused[1:-1], caused[:-2], other[1:-1], other[:-2]])
        table = table[~np.isnan(table).any(axis=1)]
        without, full = (np.linalg.lstsq(table[:, 1:end], table[:, 0])[1][0] for end in (4, 6))
        freedom = len(table) - 5
        assert p == pytest.approx(stats.f.sf((without / full - 1) * freedom / 2, 2, freedom), rel=1e-6)


def test_gaps_do_not_bias_the_coefficients():
    effects = np.array([[[0.6, 0.0], [0.5, 0.4]]])
    x, _ = with_gaps(simulate(effects, 20_000) + 10, 0.3)
    np.testing.assert_allclose(dense_coefficients(tm.granger(x, lags=1, ridge=0)), effects, atol=0.03)


def noise(kind, generator, shape=(30, 80)):
    if kind == "counts":
        return generator.poisson(0.08, shape)
    values = signal.lfilter([1], [1, -{"white": 0, "walks": 1}.get(kind, 0.7)], generator.normal(size=shape))
    return with_gaps(values, 0.2)[0] if kind == "gaps" else values


@pytest.mark.parametrize("kind", ["white", "autocorrelated", "walks", "gaps", "counts"])
def test_independent_noise_seldom_gives_an_edge(kind):
    """At the stated rate, over 4 runs of 20 happen 3 times in 1,000."""
    generator = np.random.default_rng(0)
    models = [tm.granger(noise(kind, generator), lags=1, candidates=1, threads=1) for _ in range(20)]
    assert sum(len(fitted.parts["edges"]) > 0 for fitted in models) <= 4


@pytest.mark.parametrize("kind", ["walks", "counts"])
def test_the_second_tests_let_a_true_edge_through(kind):
    values = noise(kind, np.random.default_rng(1), (6, 400))
    values[4, 1:] += values[2, :-1].copy()
    assert (2, 4) in by_edge(tm.granger(values, lags=2), "f")


def test_a_dozen_echoes_of_rare_events_are_an_edge_and_two_bursts_that_overlap_are_not():
    values = np.random.default_rng(0).poisson(0.02, (30, 600))
    values[4, 1:] += values[2, :-1]
    values[7, 300:308], values[9, 301:309] = 5, 5
    assert values[2].sum() <= 15
    assert tm.granger(values, lags=1).parts["edges"].tolist() == [[2, 4]]


@pytest.mark.parametrize("lags", [1, 2, 4])
def test_the_lag_of_a_single_effect_is_found(lags):
    effects = np.zeros((lags, 6, 6))
    effects[0], effects[-1, 3, 1] = 0.3 * np.eye(6), 0.6
    model = tm.granger(simulate(effects, 300))
    assert (tm.info(model)["lags"], model.parts["edges"].tolist()) == (lags, [[1, 3]])


@pytest.mark.parametrize(
    "options", [{}, {"method": "newton"}, {"hierarchical": True}, {"starts": 3}], ids=str
)
def test_planted_clusters_are_found_despite_gaps(options):
    model = tm.granger(with_gaps(PLANTED, 0.1)[0], rank=3, **options)
    assert accuracy(model.assignment, TRUTH) == 1
    assert not dense_coefficients(model)[:, TRUTH[:, None] != TRUTH].any()
    np.testing.assert_allclose(model.factors[0].sum(axis=1), 1)


@pytest.mark.parametrize("method", ["mwis", "newton"])
@pytest.mark.parametrize("penalties", [{}, {"ridge": 0, "size_penalty": 0}, {"size_penalty": 1}], ids=str)
def test_the_cost_never_rises(method, penalties):
    x, _ = with_gaps(PLANTED[:, :40], 0.1)
    model = tm.granger(x, 4, method=method, lags=2, tol=0, max_iter=4, resamples=0, **penalties)
    costs = model.history["objective"]
    assert method == "newton" or costs[-1] == pytest.approx(tm.info(model)["cost"])
    assert np.diff(costs).max() < 1e-9


def test_the_kernels_follow_the_cost_as_it_is_written():
    generator, lags, ridge, penalty = np.random.default_rng(0), 2, 0.3, 0.02
    parents = (np.arange(7)[:, None] + [0, 1, 3]) % 7
    columns = generator.normal(size=(7, 3 * lags + 1, 30))
    moments, shares = columns @ columns.mT / 30, generator.dirichlet(np.ones(3), 7)
    shares[:4] = np.eye(3)[[0, 0, 1, 2]]
    children = independent_sets.Children.of(parents, generator.random(parents.shape) < 0.5)

    def written(shares, coefficients):
        masks = shares[parents]
        masks[:, 0] = 1
        masked = (masks[:, :, None] * coefficients[..., None]).reshape(7, -1, 3)
        errors = np.square(columns[:, -1:] - masked.mT @ columns[:, :-1]).mean(axis=2)
        return (shares * errors).sum() + penalty * np.square(shares.sum(axis=0)).sum()

    def slopes(function, at):
        steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
        return np.reshape([function(at + step) - function(at - step) for step in steps], at.shape) / 2e-6

    def penalised(coefficients):
        return written(shares, coefficients) + ridge * np.square(coefficients).sum()

    fitted, costs = masked_ridge.regress(moments, parents, shares, ridge)
    assert np.abs(slopes(penalised, fitted)).max() < 1e-7
    assert costs.sum() + penalty * np.square(shares.sum(axis=0)).sum() == pytest.approx(penalised(fitted))

    fitted = generator.normal(size=fitted.shape) * (generator.random((7, 3, 1)) < 0.8)
    forms = masked_ridge.forms_of(moments, fitted)
    value, gradient = memberships.cost(forms, parents, shares, penalty)
    assert value == pytest.approx(written(shares, fitted))
    np.testing.assert_allclose(gradient, slopes(lambda trial: written(trial, fitted), shares), atol=1e-7)
    for start in np.eye(3)[generator.integers(0, 3, (10, 7))]:
        moved = independent_sets.move_independent_sets(
            np.split(forms, [4]), parents, children, start, penalty
        )
        others = [np.where(np.arange(7)[:, None] == row, to, moved) for row in range(7) for to in np.eye(3)]
        assert written(moved, fitted) == min(written(trial, fitted) for trial in [start, *others])


def test_the_moves_repair_a_wrong_start():
    right = tm.granger(PLANTED, 3, lags=1)
    shares = right.factors[0].copy()
    shares[[0, 9, 18]] = np.roll(shares[[0, 9, 18]], 1, axis=1)
    wrong = tm.Model(type(right.data)(**vars(right.data) | {"factors": (shares, right.factors[1])}))
    for method in ("mwis", "newton"):
        assert (
            tm.granger(PLANTED, 3, lags=1, init=wrong, method=method).assignment == right.assignment
        ).all()


def test_a_warm_start_fills_its_new_clusters():
    assert (
        accuracy(tm.granger(PLANTED, 3, lags=1, init=tm.granger(PLANTED, 2, lags=1)).assignment, TRUTH) == 1
    )


def test_the_answer_is_the_same_anywhere_and_in_any_tiles(where, monkeypatch):
    x, options = with_gaps(PLANTED, 0.05)[0], {"lags": 1, "resamples": 1, "max_causes": 2, "candidates": 2}
    reference = tm.granger(x, 3, threads=1, **options)
    for name in ("pairwise._TARGETS", "regressions._PANEL_ROWS", "pairwise._CACHED_PAIRS"):
        monkeypatch.setattr(f"tensormill.models.granger.{name}", 10)
    model = tm.granger(x, 3, **options, **where)
    assert_same_model(model, reference)
    assert "may have more" in model.warnings[0]
    for name, part in reference.parts.items():
        np.testing.assert_allclose(model.parts[name], part, atol=1e-9)


@pytest.mark.parametrize("options", [{"max_iter": 4, "tol": 0}, {"hierarchical": True}], ids=str)
def test_an_interrupted_fit_resumes(options, tmp_path):
    def interrupt(sweep):
        if sweep == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(interrupt):
        tm.granger(PLANTED, 4, lags=1, output=tmp_path / "m", **options)
    model = tm.granger(PLANTED, 4, lags=1, output=tmp_path / "m", **options)
    assert tm.info(model)["resumed_from"]["sweep"] == 2
    assert_same_model(model, tm.granger(PLANTED, 4, lags=1, **options))


def test_stability_tells_clusters_from_chance():
    real, chance = (
        tm.granger(series, 3, lags=1, resamples=8)
        for series in (PLANTED, noise("white", np.random.default_rng(0)))
    )
    assert tm.info(real)["stability"]["mean"] > 0.95 > tm.info(real)["stability"]["shuffled_high"]
    assert not real.warnings
    assert "may be chance" in chance.warnings[-1]
    assert "no edge is significant" in tm.granger(noise("white", np.random.default_rng(0)), 3).warnings[0]


def test_unusable_series_are_listed_and_the_rest_stay_aligned():
    values = np.ma.array(np.insert(PLANTED, [0, 5, 5], 7.3, axis=0))
    values[6, :5], values[6, 5:] = np.arange(5), np.ma.masked
    values[7], values[7, ::2] = PLANTED[0], np.ma.masked
    model = tm.granger(tm.tensor(values, absent="unobserved"), 3)
    assert np.flatnonzero(model.assignment < 0).tolist() == [0, 6, 7]
    assert accuracy(np.delete(model.assignment, [0, 6, 7]), TRUTH) == 1
    assert not np.isin(model.parts["edges"], [0, 6, 7]).any()
    left_out = {why: entry["labels"] for why, entry in tm.show(model)["left_out"].items()}
    assert left_out == {"too few points": ["6", "7"], "constant": ["0"]}


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_scale_changes_nothing(scale):
    assert_same_model(tm.granger(PLANTED * scale, 3, lags=1), tm.granger(PLANTED, 3, lags=1))


@pytest.mark.parametrize("options", [EVERY_PAIR, {"hierarchical": True}, {"method": "newton"}], ids=str)
def test_copies_and_straight_lines_give_a_finite_model(options):
    values = np.vstack([SMALL[[0, 0]], np.roll(SMALL[0], 1), np.arange(90), np.arange(90) % 2])
    model = tm.granger(values, 5 if "hierarchical" in options else 2, **options)
    assert all(np.isfinite(part).all() for part in model.parts.values())
    assert (0, 2) in by_edge(model, "f")


def test_sparse_counts_are_never_dense_as_a_whole(monkeypatch):
    for module in ("lagged", "pairwise"):
        monkeypatch.setattr(f"tensormill.models.granger.{module}.TILE_ELEMENTS", 1 << 16)
    x = tm.tensor(scipy.sparse.random_array((160, 3000), density=0.004, rng=0))
    tm.granger(SMALL, 2)  # Compiling allocates too.
    tracemalloc.start()
    try:
        tm.granger(x, 2, lags=1, candidates=2, max_causes=2, threads=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 160 * 3000 * 8


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (np.zeros((3, 20)), {}, "no nonzero entries"),
        (np.ones((3, 20)), {}, r"0 series can be fitted.*3 \(constant\)"),
        (SMALL, {"rank": 5}, "4 series can be fitted, and rank 5 needs 5"),
        (SMALL, {"since": 86}, "has 4 point.* in this period"),
        (SMALL[:, :9], {"lags": 20}, r"4 \(too few points\)"),
        (SMALL, {"series": "mode2"}, "both the series and the time"),
        (scipy.sparse.coo_array(([1.0], ([5], [5])), (2**30, 90)), {"memory_limit": "2GB"}, "needs at least"),
        (scipy.sparse.coo_array(([1.0], ([1], [5])), (2, 2**30)), {}, "makes them bins"),
    ],
)
def test_what_cannot_be_fitted_is_refused(values, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.granger(values, **options)

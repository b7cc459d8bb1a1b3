import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import assert_same_model, reconstruct
from tensormill.cli.main import invoke
from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.thinning import Thinning
from tensormill.spec.options.rank import RankOptions


def planted(weights, noise, shape=(12, 11, 10), seed=0):
    generator = np.random.default_rng(seed)
    factors = [generator.normal(size=(side, len(weights))) / side**0.5 for side in shape]
    signal = reconstruct(np.array(weights, float), factors)
    return signal + generator.normal(size=shape) * noise * np.sqrt(np.square(signal).mean())


def dense_consistency(dense, model):
    core = dense
    for factor in model.factors:
        core = np.tensordot(core, np.linalg.pinv(factor * model.weights ** (1 / dense.ndim)), (0, 1))
    core[np.diag_indices(model.rank, dense.ndim)] -= 1
    return 100 * (1 - np.square(core).sum() / model.rank)


@pytest.mark.parametrize(("shape", "options"), [((7, 5, 6), {"nonnegative": True}), ((5, 4, 6, 4), {})])
def test_scores_are_those_of_fit_cp_and_of_dense_algebra(shape, options):
    dense, options = np.abs(planted([3, 2, 1], 0.3, shape)), {"max_iter": 12, "tol": 0, **options}
    (row,) = tm.rank(dense, ranks=3, starts=2, **options)["ranks"]
    best = tm.cp(dense, 3, starts=2, **options)
    assert row["relative_error"] == pytest.approx(best.relative_error, rel=1e-9)
    assert row["core_consistency"] == pytest.approx(dense_consistency(dense, best), rel=1e-7)
    cosines = np.prod([factor.T @ factor for factor in best.factors], axis=0)
    assert row["congruence"] == pytest.approx(cosines[np.triu_indices(3, 1)].min())


def test_factor_match_ignores_order_and_sign_but_not_weight():
    from tensormill.engine.arrays.layout import lay_out
    from tensormill.engine.fitting.workspace import workspace
    from tensormill.engine.planning.memory_plan import Requirements
    from tensormill.models.cp.rank_scores import Fit, likeness

    def trial(factors):
        return Fit({}, factors, [factor.T @ factor for factor in factors])

    factors = [np.eye(3)[:, :2]] * 3
    other = [factors[0][:, ::-1] * [-2, 1], -factors[1][:, ::-1], factors[2][:, ::-1]]
    with workspace(RankOptions()) as work:
        x = lay_out(tm.tensor(np.ones((3, 3, 3))).data, Requirements(2), work)
        match, is_found = likeness(x, trial(factors), trial(other), work.executor)
        assert (match, is_found.tolist()) == (pytest.approx((1 + 1 / 2) / 2), [True, True])
        other[0][:, 0] = [0, 1, 2]
        assert likeness(x, trial(factors), trial(other), work.executor).is_found.tolist() == [True, False]


def test_amino_has_three_components(data, tmp_path):
    x = tm.ingest_tns(data / "tensors/amino/amino.tns.gz", tmp_path / "x")
    result = tm.rank(x, ranks="1-6", starts=2, max_iter=50)
    assert result["recommended"] == 3
    assert result["ranks"][2]["core_consistency"] > 99
    assert result["ranks"][5]["core_consistency"] is None  # A mode has only five rows.


@pytest.mark.parametrize(
    ("dense", "rank", "words"),
    [
        (planted([2, 1], 0.5), 2, "no more than noise"),
        (planted([20, 4, 1], 0.05, (20, 18, 16)), 3, "no more than noise"),
        (planted([2, 1], 0) * 1e-20, 2, "no more than noise"),
        (np.ones((2, 3, 4)), 1, "no more than noise"),
        (planted([2, 2, 2, 1, 1], 0.1), 4, "too short"),
        (np.random.default_rng(0).normal(size=(12, 11, 10)), None, "No rank is trustworthy"),
    ],
)
def test_the_recommendation_and_its_reason(dense, rank, words):
    result = tm.rank(dense, ranks="1-4", starts=2, max_iter=40)
    assert result["recommended"] == rank
    assert words in result["reason"]


SHORT = {"ranks": [2, 3], "starts": 2, "max_iter": 2, "tol": 0}


@pytest.fixture(scope="module")
def alone():
    return [pytest.approx(row, rel=1e-7) for row in tm.rank(planted([2, 1], 0.2), **SHORT)["ranks"]]


def test_whole_trials_agree_everywhere(alone, where):
    assert tm.rank(planted([2, 1], 0.2), **SHORT, **where)["ranks"] == alone


def test_trials_on_the_whole_engine_agree(alone, spread, held_in):
    assert tm.rank(planted([2, 1], 0.2), **SHORT, threads=2)["ranks"] == alone


def test_the_command_prints_and_stores_the_sweep(tmp_path, capsys):
    tm.tensor(planted([2, 1], 0.2)).save(x := tmp_path / "x")
    line = ["rank", str(x), "--ranks", "1-3", "--max-iter", "20"]
    assert invoke([*line, "-o", str(tmp_path / "ranks.csv")]) == 0
    assert "Rank 2 has" in capsys.readouterr().out
    assert invoke([*line, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["ranks"]
    assert pl.read_csv(tmp_path / "ranks.csv").drop("reason", "run_id").to_dicts() == rows


@pytest.mark.parametrize("ranks", ["1-3,5", " 5; 1 - 3, ", "1..3 5", [5, "1-3", 2], np.array([1, 2, 3, 5])])
def test_ranks_as_people_type_them(ranks):
    assert RankOptions.parse({"ranks": ranks}).ranks == (1, 2, 3, 5)


@pytest.mark.parametrize("ranks", ["0-3", "3-1", "", "two", "1-999999999", "2.5", "-3", True, 1.5, "1" * 12])
def test_bad_ranks_are_refused(ranks):
    with pytest.raises(tm.InputError, match="ranks"):
        RankOptions.parse({"ranks": ranks})


@given(st.text("0123456789-,.: x", max_size=12))
def test_any_text_gives_ranks_or_a_message(text):
    try:
        ranks = RankOptions.parse({"ranks": text}).ranks
    except tm.InputError:
        return
    assert ranks[0] >= 1
    assert len(ranks) <= 200


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.zeros((3, 3, 3)), "no nonzero"),
        (np.ones((3, 3)), "3 or more modes"),
    ],
)
def test_what_cannot_be_swept(x, words):
    with pytest.raises(tm.InputError, match=words):
        tm.rank(x)


def mixture(rank, shape=(30, 25, 20), seed=0):
    generator = np.random.default_rng(seed)
    factors = [generator.dirichlet(np.full(side, 0.2), rank).T for side in shape]
    return reconstruct(np.geomspace(1, 2, rank), factors)


def counts(rank, **options):
    return np.random.default_rng(1).poisson(1500 * mixture(rank, **options))


def with_gaps(dense):
    return dense * (np.random.default_rng(1).random(dense.shape) < 0.6)


NOISE = np.random.default_rng(2).normal(size=(30, 25, 20))


@pytest.mark.parametrize(
    ("x", "options", "rank", "score"),
    [
        (counts(1), {"loss": "poisson"}, 1, "held_out_log_likelihood"),
        (counts(7), {"loss": "poisson"}, 7, "held_out_log_likelihood"),
        (counts(3) / 8, {"loss": "poisson"}, 3, "held_out_log_likelihood"),
        (mixture(5) + 1e-4 * NOISE, {"nonnegative": True}, 5, "relative_error"),
        (counts(3, shape=(90, 80, 70)), {"nonnegative": True}, 3, "held_out_error"),
        (planted([3, 2, 1], 0.2), {}, 3, "relative_error"),
        (planted([3, 2], 0.1, (2, 9, 8)), {"orthogonal": "1"}, 2, "relative_error"),
        (
            with_gaps(planted([3, 2], 0.1, (15, 14, 13))),
            {"complete": True, "holdout": 0.1},
            2,
            "held_out_rmse",
        ),
    ],
)
def test_auto_finds_a_planted_rank_and_is_then_the_usual_fit(x, options, rank, score):
    model = tm.cp(x, "auto", **options)
    choice = tm.info(model)["rank_choice"]
    assert (choice["recommended"], choice["score"]) == (rank, score)
    assert model.rank == tm.info(model)["options"]["rank"] == choice["recommended"]
    assert_same_model(model, tm.cp(x, model.rank, **options))


def test_noise_gets_the_lowest_rank_and_a_warning():
    with pytest.warns(tm.TensormillWarning) as caught:
        model = tm.cp(NOISE, "AUTO")
    assert any("no rank stood out from noise" in str(warning.message) for warning in caught)
    assert (model.rank, tm.info(model)["rank_choice"]["recommended"]) == (1, None)


def test_the_held_out_likelihood_is_that_of_dense_algebra():
    """At rank 1 the fit is the product of the training counts' margins."""
    dense = counts(2, shape=(6, 5, 4))
    entries = Entries(np.array(dense.nonzero(), np.uint32), dense[dense > 0].astype(float))
    held = np.zeros(dense.shape)
    held[dense > 0] = Thinning(0.2, 0).held(entries)
    margins = [(dense - held).sum(axis=others) + 1 for others in [(1, 2), (0, 2), (0, 1)]]
    chances = reconstruct(np.ones(1), [margin[:, None] / margin.sum() for margin in margins])
    (row,) = tm.rank(dense, ranks=1, loss="poisson")["ranks"]
    assert row["held_out_log_likelihood"] == pytest.approx((held * np.log(chances)).sum() / held.sum())


HELD_OUT = {
    "poisson": (counts(2, shape=(12, 11, 10)), {"loss": "poisson"}),
    "completion": (planted([2, 1], 0.2), {"complete": True}),
}


def held_out_scores(loss, **where):
    x, options = HELD_OUT[loss]
    result = tm.rank(x, **SHORT, **options, **where)
    return [row[name] for row in result["ranks"] for name in (result["score"], "noise_gain", "factor_match")]


@pytest.fixture(scope="module")
def held_out_alone():
    return {name: held_out_scores(name) for name in HELD_OUT}


@pytest.mark.parametrize("loss", HELD_OUT)
def test_held_out_scores_agree_on_any_plan(held_out_alone, loss, spread, held_in):
    assert held_out_scores(loss, threads=2) == pytest.approx(held_out_alone[loss], rel=1e-6)


@pytest.mark.parametrize("loss", HELD_OUT)
def test_held_out_scores_agree_everywhere(held_out_alone, loss, where):
    assert held_out_scores(loss, **where) == pytest.approx(held_out_alone[loss], rel=1e-6)


def as_log(dense, folder):
    rows = np.repeat(np.argwhere(dense), dense[dense > 0], axis=0)
    pl.DataFrame(rows, ["who", "what", "where"], orient="row").write_csv(folder / "log.csv")
    tm.ingest_table(folder / "log.csv", folder / "x", modes="who,what,where")
    return folder / "x"


def test_least_squares_on_a_log_is_judged_on_held_out_events(tmp_path, where):
    x = as_log(dense := 5 * np.kron(np.diag([9, 2, 1]), [[3, 1], [2, 2]])[..., None] * [1, 2], tmp_path)
    held = np.zeros(dense.shape)
    held[dense > 0] = Thinning(0.2, 0).held(Entries(np.uint32(dense.nonzero()), dense[dense > 0] * 1.0))
    model = tm.cp(dense - held, 1)
    error = np.linalg.norm(held - reconstruct(model.weights, model.factors) / 4) / np.linalg.norm(held)
    (row,) = tm.rank(x, ranks=1, nonnegative=True, **where)["ranks"]
    assert row["held_out_error"] == pytest.approx(error, rel=1e-3)


def test_bursts_in_a_real_log_do_not_pass_for_noise(data, tmp_path):
    """Its first two components are single pairs, and far more than two are stable."""
    x = tm.ingest_table(
        data / "graphs/enron/messages.csv.gz", tmp_path / "x", modes="sender,recipient,time:week"
    )
    assert tm.rank(x, ranks="1-4,8", starts=2, nonnegative=True)["recommended"] == 8


def test_the_noise_of_a_component_is_that_of_dense_algebra():
    dense = mixture(2) * np.random.default_rng(3).lognormal(0, 0.3, (30, 25, 20))
    model = tm.cp(dense, 2, starts=2, max_iter=200)
    squares = [np.square(factor) for factor in model.factors]
    residual = dense - reconstruct(model.weights, model.factors)
    variances = np.einsum("ijk,ir,jr,kr->r", np.square(residual), *squares)
    sides = np.array([1 / np.square(square).sum(axis=0) for square in squares])
    blocks = variances / (1 - (sides.sum(axis=0) - 2) / sides.prod(axis=0)) * np.sqrt(sides).sum(axis=0) ** 2
    (row,) = tm.rank(dense, ranks=2, starts=2)["ranks"]
    assert row["noise_gain"] == pytest.approx(blocks.max() / np.square(dense).sum(), rel=1e-3)


def test_noise_that_grows_with_the_values_makes_no_component():
    dense = mixture(3, (60, 50, 40)) * np.random.default_rng(3).lognormal(0, 0.2, (60, 50, 40))
    assert tm.cp(dense, "auto", nonnegative=True).rank == 3


def test_a_busy_pair_is_one_more_component():
    dense = counts(4)
    dense[0, 0] += np.random.default_rng(3).poisson(400, dense.shape[2])
    assert tm.cp(dense, "auto", nonnegative=True).rank == 5


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}])
def test_three_events_cannot_say_what_the_rank_is(tmp_path, options):
    dense = np.einsum("ij,jk->ijk", *[np.eye(3, dtype=int)] * 2)
    entries = Entries(np.uint32(dense.nonzero()), np.ones(3))
    seed = next(seed for seed in range(99) if not Thinning(0.2, seed).held(entries).any())
    with pytest.raises(tm.InputError, match="too few events"):
        tm.cp(as_log(dense, tmp_path), "auto", seed=seed, **options)


def test_rank_has_the_defaults_of_fit_cp(tmp_path, capsys):
    x = as_log(counts(3), tmp_path)
    table = tmp_path / "ranks.csv"
    assert invoke(["rank", str(x), "--ranks", "1-4", "-o", str(table)]) == 0
    assert "Rank 3 has held-out log-likelihood" in capsys.readouterr().out
    (first, *_) = tm.figures(x, ranks=table)["ranks"].to_matplotlib().axes
    assert first.lines[0].get_ydata().tolist() == pl.read_csv(table)["held_out_log_likelihood"].to_list()
    assert tm.rank(x, ranks=1, loss="squares")["score"] == "held_out_error"


def test_fixed_modes_leave_no_rank_to_choose():
    dense = planted([2, 1], 0.2)
    with pytest.raises(tm.InputError, match="fixed modes settle the rank"):
        tm.cp(dense, "auto", fixed="1", init=tm.cp(dense, 1))


def test_components_that_recur_are_counted_in_a_full_table_of_which_nothing_is_held_out(tmp_path):
    dense = planted([3, 2, 1], 0.01)
    cells = dict(zip("ijk", np.nonzero(dense), strict=True))
    pl.DataFrame(cells | {"v": dense.ravel()}).write_parquet(file := tmp_path / "t.parquet")
    found = tm.rank(tm.ingest_table(file, tmp_path / "x", modes="i,j,k", value="v"), ranks="1-3")
    assert (found["score"], [row["found_again"] for row in found["ranks"]]) == ("relative_error", [1, 2, 3])

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import reconstruct
from tensormill.cli.main import invoke
from tensormill.models.cp.rank_choice import recommend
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
    from tensormill.models.cp.rank_sweep import Trial, factor_match

    def trial(factors):
        return Trial({}, factors, [factor.T @ factor for factor in factors])

    factors = [np.eye(3)[:, :2]] * 3
    other = [factors[0][:, ::-1] * [-2, 1], -factors[1][:, ::-1], factors[2][:, ::-1]]
    with workspace(RankOptions()) as work:
        x = lay_out(tm.tensor(np.ones((3, 3, 3))).data, Requirements(2), work)
        assert factor_match(x, trial(factors), trial(other), work.executor) == pytest.approx((1 + 1 / 2) / 2)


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


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"degenerate": True}, "degenerate"), ({"dead": 1}, "dead"), ({"core_consistency": 3}, "disagree")],
)
def test_a_large_gain_does_not_redeem_an_unsound_fit(fault, words):
    row = {"relative_error": 0.5, "gain": 0.2, "noise_gain": 0.01, "core_consistency": 100, "dead": 0}
    row |= {"factor_match": 0.5, "degenerate": False, "starts_at_best": 1}
    rank, reason = recommend([row | {"rank": 1}, row | {"rank": 2} | fault], 2)
    assert rank == 1
    assert words in reason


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
        (tm.tensor(np.ones((3, 3, 3)), absent="unobserved"), "unobserved"),
    ],
)
def test_what_cannot_be_swept(x, words):
    with pytest.raises(tm.InputError, match=words):
        tm.rank(x)

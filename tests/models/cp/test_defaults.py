"""What CP fits when no option says, what it changes before a refit, and what it says of each component."""

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from support import assert_same_model, command, on_sweep, reconstruct
from tensormill.cli.views.render import render
from tensormill.engine.arrays.panels import Axis
from tensormill.engine.fitting.inline import InlineExecutor
from tensormill.engine.fitting.state import gather
from tensormill.models.cp.merging import merged
from tensormill.models.shared.agreement import sketch_of

GROUPS = [(range(10), 3000), (range(10, 22), 2000), (range(22, 30), 1000)]


def log(*extra, seed=0):
    """Three groups that each write among themselves in a week of their own, and `extra` busy pairs."""
    generator, parts = np.random.default_rng(seed), []
    for week, (members, count) in enumerate(GROUPS):
        ends = generator.choice(members, (2, count))
        parts.append([*ends, 7 * week + generator.integers(0, 7, count)])
    for sender, recipient, count in extra:
        parts.append([np.full(count, sender), np.full(count, recipient), generator.integers(0, 21, count)])
    senders, recipients, days = np.concatenate(parts, axis=1)
    names = {"sender": [f"p{at:02}" for at in senders], "recipient": [f"p{at:02}" for at in recipients]}
    return pl.DataFrame(names | {"time": np.datetime64("2024-01-01") + days})


@pytest.fixture
def ingest(tmp_path):
    def ingest(frame, name="x", modes="sender,recipient,time:day", **options):
        frame.write_parquet(file := tmp_path / f"{name}.parquet")
        return tm.ingest_table(file, tmp_path / f"{name}.zarr", modes=modes, **options)

    return ingest


def table_of(dense):
    return pl.DataFrame(dict(zip("ijk", np.nonzero(dense), strict=True)) | {"v": dense[np.nonzero(dense)]})


def chosen(model):
    options = tm.info(model)["options"]
    return options["loss"], options["nonnegative"], options["starts"], options["refit"]


def pair_share(model):
    return np.prod([np.square(factor).max(axis=0) for factor in model.factors[:2]], axis=0).max()


def least_congruence(model):
    return np.prod([factor.T @ factor for factor in model.factors], axis=0).min()


def dense_of(x):
    return x.to_sparse().todense()


def cancelling():
    """A tensor of rank 3 that rank 2 comes ever closer to, with components that grow and cancel."""
    (a, b), (c, d), (e, f) = np.random.default_rng(0).standard_normal((3, 2, 12))
    dense = sum(np.einsum("i,j,k", *columns) for columns in [(a, c, f), (a, d, e), (b, c, e)])
    return dense + 0.05 * np.random.default_rng(1).standard_normal(dense.shape)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (lambda v: np.rint(10 * v), ("poisson", True)),
        (lambda v: v * (v > 0.8), ("poisson", True)),
        (lambda v: v, ("squares", True)),
        (lambda v: v - 0.2, ("squares", False)),
    ],
    ids=["counts", "events with amounts", "measurements", "signed"],
)
def test_a_tables_values_choose_its_loss(ingest, values, expected):
    dense = values(np.random.default_rng(0).random((6, 5, 4)))
    model = tm.cp(ingest(table_of(dense), modes="i,j,k", value="v"), 1)
    assert chosen(model) == (*expected, 4, True)
    error = np.linalg.norm(dense - reconstruct(model.weights, model.factors)) / np.linalg.norm(dense)
    assert model.relative_error == pytest.approx(error)


def test_arrays_keep_least_squares_and_any_named_option_wins(ingest):
    x = ingest(log())
    assert chosen(tm.cp(dense_of(x), 3)) == ("squares", False, 1, True)
    for option in {"loss": "squares"}, {"nonnegative": False}, {"ridge": 0}, {"solver": "plain"}:
        assert chosen(tm.cp(x, 3, **option)) == ("squares", False, 1, False)
    assert chosen(tm.cp(x, 3, nonnegative=True)) == ("squares", True, 1, False)
    assert chosen(tm.cp(x, 3, starts=2, refit=False)) == ("poisson", True, 2, False)
    assert_same_model(tm.cp(x, 3, loss="squares"), tm.cp(dense_of(x), 3))


def test_a_warm_start_keeps_the_loss_of_its_model(ingest):
    x = ingest(log())
    assert chosen(tm.cp(x, 3, init=tm.cp(x, 3))) == ("poisson", True, 1, True)
    assert chosen(tm.cp(x, 3, init=tm.cp(x, 3, loss="squares"))) == ("squares", False, 1, False)


@pytest.mark.parametrize("weighting", [{}, {"weight": "log"}, {"normalize": "time"}])
def test_components_account_for_the_rows_that_made_them(ingest, where, weighting):
    model = tm.cp(ingest(log(), **weighting), 3, max_iter=30, starts=2, **where)
    components = tm.show(model)["components"]
    assert sorted(item["amount"] for item in components) == pytest.approx([1000, 2000, 3000], rel=1e-6)
    assert [(item["unit"], item["found_by"], item["other_starts"]) for item in components] == [
        ("rows", 1, 1)
    ] * 3
    assert "3,000 rows, 50% of all; found by 1 of 1 other start" in render(tm.show(model))


def test_the_deviance_explained_is_beside_that_of_independent_modes(ingest):
    dense = dense_of(x := ingest(log()))
    model = tm.cp(x, 3)
    independent = (
        np.einsum("i,j,k", dense.sum((1, 2)), dense.sum((0, 2)), dense.sum((0, 1))) / dense.sum() ** 2
    )
    left, whole = (
        dense[dense > 0] @ np.log(dense[dense > 0] / fitted[dense > 0])
        for fitted in (reconstruct(model.weights, model.factors), independent)
    )
    assert tm.info(model)["deviance_explained"] == pytest.approx(1 - left / whole)


def test_shares_of_least_squares_are_each_components_product_with_the_data():
    dense = np.random.default_rng(0).random((9, 8, 7))
    model = tm.cp(dense, 3, loss="squares", max_iter=40, tol=0)
    products = model.weights * np.einsum("ijk,ir,jr,kr->r", dense, *model.factors)
    assert tm.info(model)["shares"] == pytest.approx(products / np.square(dense).sum())


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
def test_a_model_of_noise_says_first_how_little_it_explains_and_that_no_start_agrees(tmp_path):
    model = tm.cp(np.random.default_rng(0).standard_normal((30, 30, 30)), 2, starts=2, max_iter=50)
    said = f"{1 - model.relative_error**2:.1%} of the data's squared norm; so it says little of any one cell"
    assert render(tm.show(model)).splitlines()[0] == f"The model explains {said}."
    assert tm.info(model)["found_by"] == [0, 0]
    tm.report(model, tmp_path / "report.html")
    header = (tmp_path / "report.html").read_text().partition("</header>")[0]
    assert said.replace("'", "&#39;") in header


def test_a_pair_that_takes_a_component_is_counted_less_and_named(ingest, where):
    x = ingest(log((30, 31, 4000)))
    assert pair_share(tm.cp(x, 3, loss="poisson")) > 0.9
    model = tm.cp(x, 3, starts=1, **where)
    (pair,) = (facts := tm.info(model))["heavy_pairs"]
    assert (pair["labels"], pair["amount"]) == ({"sender": "p30", "recipient": "p31"}, 4000)
    assert pair_share(model) < 0.5
    assert sum(facts["amounts"]) == pytest.approx(6000 + 4000 * pair["scale"])
    assert sorted(facts["amounts"])[1:] == pytest.approx([2000, 3000])
    residual = dense_of(x) - reconstruct(model.weights, model.factors)
    assert model.relative_error == pytest.approx(np.linalg.norm(residual) / x.norm)
    assert "sender p30 with recipient p31 (4,000 rows) took a whole component" in render(facts)


@pytest.mark.parametrize(
    "options",
    [
        {"modes": "sender,recipient"},
        {"modes": "sender,recipient", "same": "sender,recipient"},
        {"modes": "kind,sender,recipient"},
    ],
)
def test_a_pair_is_counted_less_in_a_log_without_time_too(ingest, options):
    x = ingest(log((30, 31, 4000)).with_columns(kind=pl.int_range(pl.len()) % 2), **options)
    (pair,) = tm.info(tm.cp(x, 3, starts=1))["heavy_pairs"]
    assert (pair["labels"], pair["amount"]) == ({"sender": "p30", "recipient": "p31"}, 4000)


def test_the_report_draws_a_poisson_component_by_its_share_of_the_rows(ingest):
    bars = tm.figures(tm.cp(ingest(log()), 3), anomalies=False)["weights"].to_matplotlib().axes[0].patches
    assert sorted(bar.get_height() for bar in bars) == pytest.approx([100 / 6, 100 / 3, 50])


def test_new_slices_count_a_heavy_pair_as_the_fit_did(ingest):
    model = tm.cp(x := ingest(log((3, 12, 9000))), 3, tol=1e-12)
    assert "heavy_pairs" in tm.info(model)
    for mode, factor in zip(model.modes, model.factors, strict=True):
        np.testing.assert_allclose(model.transform(x, mode=mode), factor, atol=1e-4)


def test_a_hub_that_passes_for_a_pair_with_itself_is_counted_less(ingest):
    spokes = [(*ends, 60) for other in range(31, 71) for ends in ((30, other), (other, 30))]
    x = ingest(log(*spokes), same="sender,recipient")
    assert pair_share(tm.cp(x, 3, refit=False)) > 0.5
    model = tm.cp(x, 3)
    assert [pair["either"] for pair in tm.info(model)["heavy_pairs"]] == [True]
    assert pair_share(model) < 0.5


def test_a_refit_resumes(ingest, tmp_path):
    x, sweeps = ingest(log((30, 31, 4000))), []

    def interrupt(sweep):
        sweeps.append(sweep)
        if sweeps.count(1) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(interrupt):
        tm.cp(x, 3, starts=1, output=tmp_path / "m.zarr")
    assert len(list((tmp_path / "m.zarr/checkpoints").iterdir())) == 1
    assert_same_model(tm.cp(x, 3, starts=1, output=tmp_path / "m.zarr"), tm.cp(x, 3, starts=1))


@pytest.mark.filterwarnings("ignore:the fit was still changing")
def test_components_that_cancel_get_the_least_ridge_that_parts_them(ingest):
    with pytest.warns(tm.TensormillWarning, match="do not interpret"):
        tm.cp(cancelling(), 2, loss="squares")
    of_array, of_table = (
        tm.cp(cancelling(), 2),
        tm.cp(ingest(table_of(cancelling()), modes="i,j,k", value="v"), 2),
    )
    assert -0.85 < least_congruence(of_array) < -0.5 < least_congruence(of_table)
    assert_same_model(of_array, tm.cp(cancelling(), 2, ridge=tm.info(of_array)["refit_ridge"]))
    assert "components cancelled, so the fit has a ridge of" in render(tm.info(of_array))


def test_completion_refuses_entries_that_are_all_alike(ingest):
    x = ingest(log().unique())
    with pytest.raises(tm.InputError, match="every entry is 1, so completion would predict that"):
        tm.cp(x, 2, complete=True)


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
def test_completion_of_nearly_alike_entries_does_not_pass_their_mean_off_as_explained(ingest):
    frame = log().unique()
    model = tm.cp(ingest(pl.concat([frame, frame.sample(30, seed=0)])), 1, complete=True, max_iter=20)
    assert model.relative_error < 0.15
    assert tm.show(model)["explains"].endswith("vary about their mean; so it says little of any one cell")


def test_the_command_says_what_it_chose(ingest, tmp_path):
    ingest(log())
    printed = command("fit", "cp", tmp_path / "x.zarr", "--rank", "3", "-o", tmp_path / "m.zarr").stdout
    assert "Poisson, chosen for this data; --loss squares gives classical CP" in printed
    assert "4 were tried, and another start also found 3 of the best one's 3 components" in printed


def panels(matrix, cuts):
    return Axis((0, *cuts, len(matrix)), (0,) * (len(cuts) + 1), "float64", False).from_array(matrix)


@pytest.mark.parametrize("seed", range(5))
def test_merging_puts_together_the_parts_of_components_that_were_split_along_a_mode(seed):
    generator = np.random.default_rng(seed)
    whole = [generator.gamma(0.3, size=(length, 3)) for length in (20, 15, 10)]
    parts = [np.tile(factor, 2) for factor in whole]
    shares = generator.random(whole[seed % 3].shape)
    parts[seed % 3] *= np.hstack([shares, 1 - shares])
    executor = InlineExecutor()
    found = gather(merged([panels(part, [4]) for part in parts], 3, executor), executor)
    np.testing.assert_allclose(reconstruct(np.ones(3), found), reconstruct(np.ones(3), whole))


@pytest.mark.parametrize(("rows", "tolerance"), [(2048, 1e-12), (30_000, 0.05)])
def test_a_sketch_keeps_cosines_however_its_factor_is_cut(rows, tolerance):
    factor = np.random.default_rng(0).random((rows, 4)) ** 4
    whole, cut = (gather(sketch_of([panels(factor, cuts)]), InlineExecutor())[0] for cuts in ([], [7, 2001]))
    units = factor / np.linalg.norm(factor, axis=0)
    np.testing.assert_allclose(cut, whole, atol=1e-12)
    np.testing.assert_allclose(cut.T @ cut, units.T @ units, atol=tolerance)


def test_the_searched_start_finds_small_groups_that_a_random_one_misses():
    generator, dense = np.random.default_rng(0), np.zeros((80, 80, 8))
    for group, rate in enumerate(np.geomspace(100, 30, 8)):
        members = slice(10 * group, 10 * group + 10)
        dense[members, members] = generator.poisson(rate, (10, 10, 8))
    for options in {"loss": "poisson", "tol": 1e-6}, {"nonnegative": True}:
        searched, plain = (
            tm.info(tm.cp(dense, 8, starts=5, solver=solver, **options))["start_objectives"]
            for solver in ("accelerated", "plain")
        )
        assert np.median(searched) < 0.5 * np.median(plain)


@pytest.mark.parametrize(
    ("file", "modes"),
    [
        ("temporal/email-Eu-core-temporal.txt.gz", "sender=1,recipient=2,time=3:week"),
        ("enron/messages.csv.gz", "sender,recipient,time:month"),
    ],
)
def test_no_component_of_a_real_log_is_one_pair(data, tmp_path, file, modes):
    x = tm.ingest_table(data / "graphs" / file, tmp_path / "x.zarr", modes=modes)
    assert pair_share(tm.cp(x, 8, loss="squares")) > 0.8
    assert pair_share(tm.cp(x, 8)) < 0.5


def test_components_of_real_mail_account_for_every_mail_and_recipient(data, tmp_path):
    mbox = data / "mail/linux-fpga-2019-2020.mbox.gz"
    counts = tm.ingest_mail(mbox, tmp_path / "counts.zarr", weight="none", share=False)
    model = tm.cp(tm.ingest_mail(mbox, tmp_path / "x.zarr"), 4, refit=False)
    dense, terms = dense_of(counts), np.einsum("r,ir,jr,kr->rijk", model.weights, *model.factors)
    expected = terms[:, dense > 0] / terms[:, dense > 0].sum(axis=0) @ dense[dense > 0]
    assert tm.info(model)["amounts"] == pytest.approx(expected)

"""DEDICOM's traffic against dense sums, its counts against the raw rows, and its penalty."""

import shutil
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tensormill as tm
from support import ROOT, on_sweep, random_sparse
from tensormill.cli.views.render import render
from tensormill.kernels.role_traffic import strongest_roles
from tensormill.models.dedicom.penalty import ridges
from tensormill.store.generations import drafting
from tensormill.store.location import Location
from tensormill.store.models import commit_model

pytestmark = pytest.mark.filterwarnings(
    "ignore:the fit was still changing", "ignore:degenerate", "ignore:.*of the weight", "ignore:.*label alone"
)

SAMPLE = ROOT / "jobs/sample/synthetic-mail.csv"
GRAPH = {"modes": "sender,recipient,time:month", "same": "sender,recipient"}
SHORT = {"max_iter": 5, "tol": 0, "starts": 1}


def cells_of(model):
    roles, activity = (
        model.factors[0],
        model.factors[2] if len(model.shape) == 3 else np.ones((1, model.rank)),
    )
    return np.einsum(
        "ip,kp,pq,kq,jq->ijk", roles, activity, model.parts["flow"], activity, roles, optimize=True
    )


def between_roles(model, dense):
    """The observed cells of `dense`, summed by the strongest roles of their row and column."""
    table, sizes = dense.reshape(*dense.shape[:2], -1).sum(axis=2), np.abs(model.factors[0])
    if tm.info(model)["diagonal"] == "skip":
        np.fill_diagonal(table, 0)
    members = np.eye(model.rank)[sizes.argmax(axis=1)] * sizes.any(axis=1, keepdims=True)
    return members.T @ table @ members


def counted_by_pandas(model, rows):
    loadings = pd.DataFrame(model.factors[0], model.labels[0]).abs()
    role = loadings.idxmax(axis=1)[loadings.max(axis=1) > 1e-9]
    counts = pd.crosstab(rows.sender.map(role), rows.recipient.map(role))
    return counts.reindex(index=range(model.rank), columns=range(model.rank), fill_value=0).to_numpy()


def correlation(first, second):
    return np.corrcoef(np.ravel(first), np.ravel(second))[0, 1]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return tm.ingest_table(SAMPLE, tmp_path_factory.mktemp("sample") / "x.zarr", weight="log", **GRAPH)


@pytest.mark.parametrize("form", [{}, {"diagonal": "skip"}, {"nonnegative": True}], ids=str)
@pytest.mark.parametrize("shape", [(12, 12), (12, 12, 4)])
def test_traffic_and_counts_are_sums_of_cells_and_give_the_weights(shape, form):
    dense = random_sparse(shape, 0.6) + 0.3
    dense[3] = dense[:, 3] = 0
    model = tm.dedicom(dense, 3, **SHORT, **form)
    traffic = model.parts["traffic"]
    np.testing.assert_allclose(traffic, between_roles(model, cells_of(model)), atol=1e-9)
    np.testing.assert_allclose(model.parts["counted"], between_roles(model, dense), atol=1e-9)
    np.testing.assert_allclose(model.weights, (abs(traffic).sum(axis=0) + abs(traffic).sum(axis=1)) / 2)
    assert (np.diff(model.weights) <= 0).all()


def test_equal_loadings_go_to_the_first_role_and_rounding_to_none():
    loadings = np.array([[0.5, 0.5 + 1e-13], [0.1, -0.2], [1e-17, 0], [0, 0]])
    assert strongest_roles(loadings).tolist() == [0, 1, 2, 2]


@pytest.mark.parametrize(("nonnegative", "seed"), [(False, 0), (False, 1), (True, 0)])
def test_teams_of_different_seasons_get_no_false_flow(sample, nonnegative, seed):
    model = tm.dedicom(sample, 4, nonnegative=nonnegative, seed=seed, starts=4)
    shown, counts = tm.show(model), counted_by_pandas(model, pd.read_csv(SAMPLE))
    teams = [role["modes"]["sender"][0]["label"].partition("1")[0] for role in shown["components"]]
    assert sorted(teams) == ["design", "finance", "legal", "sales"]
    assert shown["counted"] == counts.tolist()
    assert shown["units"] == {"traffic": "the tensor's weighted values", "counted": "rows"}
    assert correlation(shown["traffic"], counts) > 0.99
    assert shown["disagreement"] is None
    flow = np.abs(shown["flow"])
    assert flow[~np.eye(4, dtype=bool)].max() < flow.diagonal().min() / 2
    assert np.diff(model.history["objective"]).max() < 1e-13


def test_the_ridges_are_the_derivatives_of_a_penalty_that_ignores_the_lengths_of_columns():
    generator = np.random.default_rng(0)
    parts = [generator.normal(size=shape) for shape in ((3, 3), (5, 3), (7, 3))]

    def penalty(flow, activity, roles):
        return ridges(flow, activity, roles.T @ roles, 0.7)

    lengths = np.linalg.norm(parts[1], axis=0) * np.linalg.norm(parts[2], axis=0)
    scaled = parts[0] * np.outer(lengths, lengths)
    value, *slopes = penalty(*parts)
    assert value == pytest.approx(0.7 * np.sum(scaled[~np.eye(3, dtype=bool)] ** 2))
    for at, slope in enumerate(slopes):
        step = 1e-7 * generator.normal(size=parts[at].shape)
        moved = penalty(*parts[:at], parts[at] + step, *parts[at + 1 :]).value
        assert moved - value == pytest.approx(2 * np.vdot(slope * parts[at], step), rel=1e-4)


def test_an_entry_with_no_penalty_may_have_any_size():
    assert ridges(np.array([[1e200, 2], [0, 1]]), np.eye(2), np.eye(2), 1).value == 4


def test_an_exact_flow_between_roles_that_seldom_meet_is_not_shrunk():
    roles, flow = np.kron(np.eye(2), np.full((4, 1), 0.5)), np.array([[2.0, 3], [0.5, 1]])
    activity = np.array([[1, 0.05], [0.8, 0.02], [0.03, 1], [0.06, 0.7]])
    activity /= np.linalg.norm(activity, axis=0)
    model = tm.dedicom(np.einsum("ip,kp,pq,kq,jq->ijk", roles, activity, flow, activity, roles), 2, starts=3)
    np.testing.assert_allclose(model.parts["flow"], flow, atol=1e-3)


def test_empty_slices_do_not_weaken_the_penalty():
    dense = np.abs(random_sparse((9, 9, 3), 0.5))
    first = tm.dedicom(dense, 2, starts=1, tol=1e-12)
    padded = tm.dedicom(np.pad(dense, ((0, 0), (0, 0), (0, 20))), 2, starts=1, tol=1e-12)
    assert padded.history["objective"][-1] == pytest.approx(first.history["objective"][-1], rel=1e-8)


@pytest.mark.parametrize(
    ("options", "unit"),
    [
        ({"weight": "log1p", "normalize": "time", "drop_self_loops": True}, "rows"),
        ({"weight": "log", "value": "size"}, "sums of column size"),
        ({"weight": "binary"}, "nonzero cells"),
        ({"symmetrize": True}, "rows (taken both ways)"),
    ],
)
def test_counts_are_in_the_units_that_they_name(tmp_path, options, unit):
    rows = pd.read_csv(SAMPLE)[:400].assign(size=np.random.default_rng(0).normal(2, 3, 400))
    rows.to_csv(tmp_path / "log.csv", index=False)
    x = tm.ingest_table(tmp_path / "log.csv", tmp_path / "x.zarr", **GRAPH, **options)
    plain = options | {"normalize": None, "weight": "binary" if unit == "nonzero cells" else "none"}
    indices, values = tm.ingest_table(tmp_path / "log.csv", tmp_path / "y.zarr", **GRAPH, **plain).to_coo()
    dense = np.zeros(x.shape)
    dense[tuple(indices)] = values
    model = tm.dedicom(x, 2, **SHORT)
    np.testing.assert_allclose(model.parts["counted"], between_roles(model, dense))
    assert tm.show(model)["units"]["counted"] == unit


def test_mail_is_counted_in_mails_whatever_its_weights(tmp_path, where):
    generator, people = np.random.default_rng(0), [f"p{number}@x.example" for number in range(8)]
    letters = [generator.permutation(people[: 4 + 4 * (at % 2)])[: 2 + at % 3] for at in range(40)]
    letters.append(["far@x.example", "off@x.example"])
    (tmp_path / "in.mbox").write_text(
        "".join(
            f"From x Mon Jan  1 00:00:00 2024\nFrom: {sender}\nTo: {', '.join(recipients)}\n"
            f"Date: 5 {['Jan', 'Feb', 'Mar'][at % 3]} 2024 10:00:00 +0000\n"
            f"Message-ID: <{at}@x>\n\nNote {at}\n\n"
            for at, (sender, *recipients) in enumerate(letters)
        )
    )
    rows = pd.DataFrame([(sender, to) for sender, *recipients in letters for to in recipients])
    model = tm.dedicom(tm.ingest_mail(tmp_path / "in.mbox", tmp_path / "x.zarr"), 2, **SHORT, **where)
    shown = tm.show(model)
    assert (
        shown["counted"] == counted_by_pandas(model, rows.set_axis(["sender", "recipient"], axis=1)).tolist()
    )
    assert shown["counted_without_role"] == len(rows) - np.sum(shown["counted"]) == 1
    assert "counted in the data, in mails" in render(shown)


def test_a_fit_outlives_the_replacement_of_its_tensor(tmp_path):
    x = tm.tensor(np.abs(random_sparse((9, 9, 3), 0.5))).save(tmp_path / "x.zarr")
    with (
        on_sweep(lambda _: shutil.rmtree(tmp_path / "x.zarr", ignore_errors=True)),
        pytest.warns(tm.TensormillWarning, match="traffic was not counted in the data: .* was replaced"),
    ):
        model = tm.dedicom(x, 2, **SHORT)
    assert tm.show(model)["counted"] is None


def test_exports_have_traffic_with_its_counts_and_no_edge_that_the_data_denies(sample, tmp_path):
    data = tm.dedicom(sample, 2, **SHORT).data
    parts = {"traffic": np.array([[9.0, 2], [-1, 4]]), "counted": np.array([[10.0, 3], [6, 5]])}
    model = tm.Model(replace(data, arrays=data.arrays | parts))
    tm.export(model, tmp_path / "t.csv", part="traffic")
    table = pd.read_csv(tmp_path / "t.csv")[["from", "to", "value", "counted"]]
    assert table.to_numpy().tolist() == [[1, 1, 9, 10], [1, 2, 2, 3], [2, 1, -1, 6], [2, 2, 4, 5]]
    tm.export(model, tmp_path / "g.graphml")
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert graph.is_directed()
    assert list(graph.edges(data="weight")) == [("1", "1", 9), ("1", "2", 2), ("2", "2", 4)]
    assert graph.edges["1", "2"]["counted"] == 3
    assert tm.show(model)["asymmetries"] == []
    for words in (render(tm.show(model)), tm.figures(model)["flow"].caption):
        assert f"(correlation {correlation(*parts.values()):.2f}), so rely on the counts" in words


def test_negative_traffic_is_told_from_the_role_that_sends_it():
    ratings = np.zeros((8, 8))
    ratings[:3, 3:6], ratings[3:6, :3], ratings[6, 7] = -2000.25, 100, 7
    model = tm.dedicom(ratings, 2, diagonal="fit", starts=3)
    (pair,) = tm.show(model)["asymmetries"]
    assert pair["from"] == model.component_ids[np.abs(model.factors[0][0]).argmax()]
    assert (pair["counted_sent"], pair["counted_returned"]) == (-18002.25, 900)
    assert pair["net"] == pytest.approx(-18902.25)
    caption = tm.figures(model)["flow"].caption
    assert f"from role {pair['from']} to role {pair['to']}: in the data, -18,002 sent and 900" in caption
    assert "leaves out the 7 counted from or to those with no role" in caption


def test_a_report_spells_out_large_traffic(tmp_path):
    model = tm.dedicom(np.full((3, 3), 2000.25), 1, starts=1)
    tm.report(model, tmp_path / "r.html")
    assert "traffic 18,002<" in (tmp_path / "r.html").read_text()


def test_a_model_stored_without_traffic_shows_no_false_flow_and_keeps_its_ids(sample, tmp_path, monkeypatch):
    with monkeypatch.context() as unpenalised:
        unpenalised.setattr("tensormill.models.dedicom.penalty.STRENGTH", 0)
        fitted = tm.dedicom(sample, 4, starts=4)
    flow, order = fitted.parts["flow"], [3, 0, 2, 1]
    assert np.abs(flow).max() > 5 * flow.diagonal().min()
    arrays = {"weights": np.arange(4.0, 0, -1), "component_ids": np.array([5, 6, 7, 8])}
    factors = tuple(factor[:, order] for factor in fitted.factors)
    with drafting(Location.of(tmp_path / "m.zarr"), "model", overwrite=False) as draft:
        arrays["flow"] = flow[np.ix_(order, order)]
        commit_model(draft, replace(fitted.data, factors=factors, arrays=arrays))
    model = tm.open(tmp_path / "m.zarr")
    shown = tm.show(model)
    assert [role["component"] for role in shown["components"]] == [5, 6, 7, 8]
    for weights in ([role["weight"] for role in shown["components"]], tm.info(model)["weights"]):
        np.testing.assert_allclose(weights, fitted.weights[order])
    assert correlation(shown["traffic"], counted_by_pandas(model, pd.read_csv(SAMPLE))) > 0.99
    assert "holds no counts" in render(shown)
    assert "brackets" not in tm.figures(model)["flow"].caption
    tm.export(model, tmp_path / "t.csv", part="traffic")
    assert pd.read_csv(tmp_path / "t.csv")["counted"].isna().all()
    again = tm.dedicom(sample, 4, init=model)
    leaders = [dict(zip(m.component_ids, m.factors[0].argmax(axis=0), strict=True)) for m in (model, again)]
    assert leaders[0] == leaders[1]
    assert np.abs(again.parts["flow"]).max() < 2 * again.parts["flow"].diagonal().min()


def test_real_matches_are_shown_much_as_they_are_counted(data, tmp_path):
    file, pair = data / "logs/football/results.csv.gz", ["home_team", "away_team"]
    x = tm.ingest_table(file, tmp_path / "x.zarr", modes=[*pair, "date:year"], same=pair)
    model = tm.dedicom(x, 5, starts=1)
    counts = counted_by_pandas(model, pd.read_csv(file)[pair].set_axis(["sender", "recipient"], axis=1))
    assert model.parts["counted"].tolist() == counts.tolist()
    assert correlation(model.parts["traffic"], counts) > 0.8

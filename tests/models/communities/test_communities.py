import csv
import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from support import on_sweep
from tensormill.cli.main import invoke
from tensormill.ingest.readers.small_files import read_groups
from tensormill.models.communities import views as graph_views

GROUPS = np.repeat([0, 1, 2], [30, 20, 10])
QUICK = {"starts": 1, "tol": 0, "max_iter": 4, "rounds": 3}


def view(within=0.6, between=0.03, seen=(0, 1, 2), seed=0):
    rates = np.where((GROUPS[:, None] == GROUPS) & np.isin(GROUPS, seen), within, between)
    upper = np.triu(np.random.default_rng(seed).random(rates.shape) < rates, 1)
    return (upper | upper.T).astype(float)


GRAPH = np.dstack([view(seed=0), view(seed=1)])


def find(graph, rank=3, **options):
    return tm.communities(graph, rank, **({"starts": 2} | options))


@pytest.fixture(scope="module")
def reference():
    return find(GRAPH, **QUICK, threads=1)


def assert_same(model, reference):
    np.testing.assert_array_equal(model.assignment, reference.assignment)
    for factor, other in zip(model.factors, reference.factors, strict=True):
        np.testing.assert_allclose(factor, other, atol=1e-9)


def test_planted_blocks_are_found_and_isolated_nodes_join_the_umbrella():
    model = find(np.pad(GRAPH, ((0, 2), (0, 2), (0, 0))), labels=[*GROUPS, None, np.nan])
    assert model.assignment.tolist() == [*GROUPS, -1, -1]
    assert model.weights.tolist() == [30, 20, 10]
    np.testing.assert_allclose(model.factors[0].sum(axis=1), [1] * 60 + [0] * 2)
    np.testing.assert_allclose(model.factors[1].sum(axis=0), 1)
    counts = {"groups": 3, "labelled": 60, "unlabelled": 2, "unknown": 0}
    assert model.scores == pytest.approx({"nmi": 1, "accuracy": 1, **counts})
    picture = model.parts["adjacency"]
    assert picture.shape == (2, 62, 62)
    assert picture[0, :30, :30].sum() == GRAPH[:30, :30, 0].sum()


@pytest.mark.parametrize(("sizes", "between"), [([100, 10, 5], 0), ([200, 100, 30, 10], 0.005)])
def test_a_large_block_is_not_split_at_the_cost_of_small_ones(sizes, between):
    blocks = np.repeat(range(len(sizes)), sizes)
    rates = np.triu(np.where(blocks[:, None] == blocks, 0.6, between), 1)
    graph = np.random.default_rng(0).random(rates.shape) < rates
    assert find(graph, len(sizes), starts=1).assignment.tolist() == blocks.tolist()


@pytest.mark.parametrize("density", [0.05, 0.8])
def test_a_view_of_noise_gets_little_influence(density):
    model = find(np.dstack([GRAPH, view(density, density, seed=5)]))
    assert model.assignment.tolist() == GROUPS.tolist()
    assert model.factors[1][2].mean() < 0.05


@pytest.mark.parametrize("between", [0, 0.03])
def test_each_view_gets_the_community_that_it_sees(between):
    model = find(np.dstack([view(0.7, between, [number], number) for number in range(3)]))
    assert (model.assignment != GROUPS).sum() <= bool(between)
    assert model.factors[1].diagonal().min() > 0.9


def test_views_that_each_confuse_two_communities_tell_all_three_apart():
    thirds = np.arange(90) // 30
    rates = [np.where((thirds[:, None] == alone) == (alone == thirds), 0.5, 0.03) for alone in (0, 2)]
    graph = np.random.default_rng(0).random((90, 90, 2)) < np.triu(rates, 1).transpose(1, 2, 0)
    assert find(graph, labels=thirds).scores["nmi"] > 0.9


def test_faint_communities_in_a_dense_graph_do_not_merge():
    graph = np.dstack([view(0.7, 0.5, seed=seed) for seed in range(8)])
    assert find(graph, labels=GROUPS).scores["nmi"] > 0.9


def test_the_penalty_empties_the_rows_of_weakly_tied_nodes():
    graph = np.pad(GRAPH, ((0, 1), (0, 1), (0, 0)))
    graph[60, 0] = 0.5
    assert find(graph, rounds=0, l1=0.3).assignment.tolist() == [*GROUPS, -1]
    assert find(graph, l1=0.3).assignment.tolist() == [*GROUPS, 0]


@pytest.mark.parametrize(
    "variant",
    [
        GRAPH * np.triu(np.ones((60, 60)))[..., None],
        np.dstack([np.tril(GRAPH[..., 0]), GRAPH[..., 1]]),
        GRAPH * [1e-20, 1e20],
        GRAPH + 9 * np.eye(60)[..., None],
        [GRAPH[..., 0], GRAPH[..., 1]],
    ],
    ids=["listed once", "one view listed once", "other units", "self-loops", "a list of views"],
)
def test_how_a_graph_is_written_does_not_matter(reference, variant):
    assert_same(find(variant, **QUICK), reference)


def test_a_matrix_is_one_view():
    model = find(GRAPH[..., 0])
    assert (model.assignment.tolist(), model.shape) == (GROUPS.tolist(), (60, 1))


@pytest.fixture
def edges(tmp_path):
    rows = (f"n{a:02},{'ab'[at]},n{b:02}\n" for a, b, at in np.argwhere(GRAPH) if a < b)
    (tmp_path / "edges.csv").write_text("".join(["from,kind,to\n", *rows]))
    return tmp_path / "edges.csv"


@pytest.mark.parametrize(
    "options", [{"modes": "from,to,kind"}, {"modes": "from,kind,to", "same": "from,to"}], ids=str
)
def test_node_modes_are_found_and_their_labels_united(edges, options):
    x = tm.ingest_table(edges, edges.with_suffix(".zarr"), **options)
    model = find(x)
    assert model.labels[0][: x.shape[0]].tolist() == x.labels[0].tolist()
    assert dict(zip(model.labels[0], model.assignment, strict=True)) == {
        f"n{node:02}": group for node, group in enumerate(GROUPS)
    }


def features(rows=slice(None)):
    words = np.random.default_rng(0).random((60, 30)) < np.where(
        GROUPS[:, None] == np.arange(30) % 3, 0.6, 0.05
    )
    return tm.tensor(words[rows], labels=[np.arange(60)[rows], None])


def labelled(graph):
    return tm.tensor(graph, labels=[range(len(graph)), range(len(graph)), None])


def test_features_tell_apart_what_the_edges_cannot():
    graph = np.dstack(
        [view(0.3, 0.3, seed=seed) * ((GROUPS[:, None] == 0) == (GROUPS == 0)) for seed in (0, 1)]
    )
    graph[-1] = graph[:, -1] = 0
    assert find(graph, labels=GROUPS).scores["nmi"] < 0.85
    model = find(graph, features=features(), starts=2, labels=GROUPS)
    assert model.scores["nmi"] > 0.9
    assert model.assignment[-1] == 2


def test_any_plan_gives_the_same_communities(where, spread, monkeypatch):
    monkeypatch.setattr("tensormill.models.communities.graphfuse._ALIKE_SWEEPS", 1)
    options = QUICK | {"features": features(slice(5, None)), "max_iter": 2, "rounds": 1}
    alone = find(labelled(GRAPH), **options, threads=1)
    assert tm.info(alone)["features"] == {"matched_rows": 55, "missing_rows": 5, "dropped_rows": 0}
    assert_same(find(labelled(GRAPH), **options, **where), alone)


def test_streaming_gives_the_same_communities(reference, held_in, monkeypatch):
    monkeypatch.setattr("tensormill.models.communities.solver._needs_scratch", lambda *_: True)
    monkeypatch.setattr("tensormill.engine.execution.graph.SPILLED_BYTES", 2000)
    assert_same(find(GRAPH, **QUICK), reference)


def test_an_interrupted_fit_resumes(reference, tmp_path):
    def stop(sweep):
        if sweep == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), on_sweep(stop):
        find(GRAPH, **QUICK, output=tmp_path / "c.zarr")
    model = find(GRAPH, **QUICK, output=tmp_path / "c.zarr")
    assert tm.info(model)["resumed_from"]["sweep"] == 2
    assert_same(model, reference)


def test_nothing_is_made_dense():
    ends = np.random.default_rng(0).integers(60_000, size=(3, 1000))
    model = find(scipy.sparse.coo_array((np.ones(1000), ends), shape=(60_000,) * 3), **QUICK)
    assert model.factors[0].shape == (60_000, 3)


def test_the_command_reports_stores_and_exports(edges, capsys, monkeypatch):
    monkeypatch.chdir(edges.parent)
    tm.ingest_table(edges, "x.zarr", modes="from,to,kind", same="from,to")
    rows = "".join(f"n{node:02},g{group}\n" for node, group in enumerate(GROUPS[:50]))
    edges.with_name("known.csv").write_text(f"node,label\n{rows}n50,\nelsewhere,g0\n")
    line = ["communities", "x.zarr", "--rank", "3", "--starts", "4", "--labels", "known.csv"]
    assert invoke([*line, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert list(result["assignment"].values()) == (GROUPS + 1).tolist()
    assert [result["scores"][name] for name in ("labelled", "unlabelled", "unknown")] == [50, 10, 1]
    assert invoke([*line, "--dry-run"]) == invoke([*line, "-o", "c.zarr"]) == invoke(["show", "c.zarr"]) == 0
    assert "community 3, 10 nodes" in (printed := capsys.readouterr().out)
    assert printed.count("1.000, and accuracy 1.000") == 2
    assert tm.export("c.zarr", "c.csv")["other_parts"] == ["influence"]
    table = list(csv.DictReader(edges.with_name("c.csv").read_text().splitlines()))
    assert {row["label"]: int(row["community"]) for row in table} == result["assignment"]
    assert tm.export("c.zarr", "v.csv", part="influence")["rows"] == 6
    edges.with_name("job.toml").write_text(
        '[[steps]]\ncommand = "communities"\ninput = "x.zarr"\nrank = 3\nstarts = 4'
    )
    assert tm.run("job.toml")["steps"][0]["result"]["assignment"] == result["assignment"]


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (np.ones((4, 5, 2)), {}, "have 4 and 5 rows"),
        (np.ones((4, 4, 2, 2)), {}, "not 4 modes"),
        (tm.tensor(np.ones((3, 3)), labels=["abc", "xyz"]), {}, "no label in common"),
        (np.zeros((4, 4)), {}, "no edge between two nodes"),
        (np.eye(4), {}, "no edge between two nodes"),
        (-GRAPH, {}, "an edge has -1"),
        (np.ones((2, 2)), {}, "2 nodes cannot form 3"),
        (GRAPH, {"labels": [1, 2]}, "one for each of 60 nodes"),
        (GRAPH, {"labels": {"x": 1}}, "names no node"),
        (GRAPH, {"features": np.ones((7, 2))}, "7 rows and node has 60"),
        (scipy.sparse.coo_array(([1], ([0], [1])), shape=(2**30,) * 2), {"memory_limit": "8GB"}, "at least"),
        (GRAPH, {"init": "c.zarr"}, "take no init"),
    ],
)
def test_what_is_no_graph_is_refused(graph, options, message):
    with pytest.raises(tm.InputError, match=message):
        find(graph, **options)


@pytest.mark.filterwarnings("ignore::tensormill.TensormillWarning")
@pytest.mark.parametrize("rank", [1, 2, 4])
def test_a_graph_without_communities_gives_a_finite_answer(rank):
    model = find(np.dstack([np.ones((4, 4)), np.zeros((4, 4))]), rank, max_iter=20)
    assert all(np.isfinite(factor).all() for factor in model.factors)
    assert model.weights.sum() == 4


@pytest.mark.parametrize(
    "text",
    [
        "node,label\na,x\nb,\n",
        "\ufeffKnown groups\r\n\r\nRole;Group;ID\r\nr; x ;a\r\n\r\nr;;b\r\n",
        "a\tx\nb\t\n",
        "Person,Team\na,x\nb,\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    (tmp_path / "l.csv").write_bytes(text.encode())
    assert read_groups(str(tmp_path / "l.csv"), "ab") == {"a": "x", "b": ""}


def test_numbered_labels_under_any_header(tmp_path):
    (tmp_path / "l.csv").write_text("Paper,Area\n7,1\n8,2\n")
    assert read_groups(str(tmp_path / "l.csv"), {"7", "8"}) == {"7": "1", "8": "2"}


def test_a_series_of_labels_goes_by_its_index():
    shuffled = pd.Series([*GROUPS[:-1], None], dtype="Int64").sample(frac=1, random_state=0)
    scores = find(GRAPH, labels=shuffled).scores
    assert (scores["accuracy"], scores["unlabelled"]) == (1, 1)


def test_a_node_has_one_label(tmp_path):
    (tmp_path / "l.csv").write_text("node,label\na,x\na,y\n")
    with pytest.raises(tm.InputError, match=r"l.csv.*3.*already has the label 'x'"):
        read_groups(str(tmp_path / "l.csv"), "ab")


@given(st.text('ab,;\t"\n\r \xe9', max_size=30), st.booleans())
def test_any_file_of_labels_is_read_or_refused(tmp_path_factory, text, header):
    (file := tmp_path_factory.getbasetemp() / "fuzz.csv").write_text("node,label\n" * header + text)
    try:
        assert all(read_groups(str(file), "ab"))
    except tm.InputError as error:
        message = str(error)
        assert "fuzz.csv" in message


@pytest.mark.parametrize(("name", "rank", "least"), [("aucs", 8, 0.89), ("lazega", 3, 0.62)])
def test_the_defaults_find_known_groups(data, tmp_path, name, rank, least):
    folder = data / "graphs" / "multiview" / name
    x = tm.ingest_table(folder / "edges.csv.gz", tmp_path / "x.zarr", modes="source,target,view")
    assert tm.communities(x, rank, labels=folder / "labels.csv").scores["nmi"] >= least


@pytest.mark.parametrize("in_scratch", [False, True])
def test_views_in_batches_give_the_same_communities(in_scratch, where, monkeypatch):
    graph = np.dstack(
        [view(seed=0), 0 * view(), np.eye(60), 3 * np.triu(view(seed=1)), view(0.05, 0, seed=2)]
    )
    whole = find(graph, **QUICK, threads=1)
    sizes, normalised = [], graph_views._normalised
    monkeypatch.setattr(
        graph_views, "_normalised", lambda *args: sizes.append(len(args[0])) or normalised(*args)
    )
    monkeypatch.setattr(graph_views, "_BYTES_PER_DEGREE", 10**7)  # Room for one view's degrees.
    monkeypatch.setattr(graph_views, "PARTITION_ENTRIES", 500)
    monkeypatch.setattr("tensormill.models.communities.solver._needs_scratch", lambda *_: in_scratch)
    assert_same(find(graph, **QUICK, **where, memory_limit="1200MB"), whole)
    assert len(sizes) > 1
    assert max(sizes) > 1

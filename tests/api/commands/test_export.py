import csv
import os
import threading
import tracemalloc

import networkx as nx
import numpy as np
import polars as pl
import pytest
import scipy.sparse

import tensormill as tm
from support import cells, random_sparse
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location

LABELS = {
    "who": ["007", "a,b", 'say "hi"', "Zoë 🙂", "NA", "#tag", "1e5"],
    "value": list("uvwxyz"),
    "when": ["mon", "tue", "wed", "thu", "fri"],
}
DENSE = random_sparse((7, 6, 5), 0.7) * np.logspace(-20, 20, 5)


@pytest.fixture
def x(spread):
    return tm.tensor(DENSE, labels=LABELS)


@pytest.mark.parametrize("name", ["x.csv", "x.CSV.gz", "x.parquet"])
def test_tables_round_trip_exactly(x, tmp_path, name):
    assert tm.export(x, tmp_path / name)["rows"] == x.nnz
    again = tm.ingest_table(tmp_path / name, tmp_path / "x.zarr", modes=x.modes, value="value_")
    assert cells(again) == cells(x)


@pytest.mark.parametrize("name", ["x.tns", "x.2024.tns.gz"])
def test_tns_round_trips_with_its_maps(x, tmp_path, name):
    assert len(tm.export(x, tmp_path / name)["files"]) == 4
    again = tm.ingest_tns(tmp_path / name, tmp_path / "x.zarr")
    assert (again.modes, cells(again)) == (x.modes, cells(x))


def test_a_remote_name_is_never_read_as_a_pattern(x, tmp_path):
    url = f"memory://{tmp_path}/x[1].csv"
    tm.export(x, url)
    assert cells(tm.ingest_table(url, tmp_path / "x.zarr", modes=x.modes, value="value_")) == cells(x)


def test_tns_keeps_empty_rows_at_either_end(tmp_path):
    x = tm.tensor(np.pad(np.ones((1, 2, 2)), ((2, 3), (0, 0), (1, 0))))
    tm.export(x, tmp_path / "x.tns")
    again = tm.ingest_tns(tmp_path / "x.tns", tmp_path / "x.zarr")
    assert (again.shape, again.to_coo()[0].tolist()) == (x.shape, x.to_coo()[0].tolist())


@pytest.mark.parametrize(("name", "read"), [("m.csv", pl.read_csv), ("m.parquet", pl.read_parquet)])
def test_a_model_is_one_row_per_loading(x, tmp_path, monkeypatch, name, read):
    monkeypatch.setattr("tensormill.analysis.tables.long_tables._ROWS_PER_PIECE", 6)
    model = tm.cp(x, 2, max_iter=2)
    run_id = tm.export(model, tmp_path / name)["run_id"]
    assert run_id != tm.export(model, tmp_path / "again.csv")["run_id"]
    assert read(tmp_path / name).rows() == [
        (mode, label, at + 1, loading, model.weights[at], None, run_id)
        for mode, labels, factor in zip(model.modes, model.labels, model.factors, strict=True)
        for label, row in zip(labels, factor, strict=True)
        for at, loading in enumerate(row)
    ]


def test_large_factors_and_labels_are_never_read_whole(tmp_path, monkeypatch):
    x = tm.tensor(random_sparse((40, 30, 2), 0.3), labels=[[f"r{n}" for n in range(40)], None, None])
    subjects = {"x": x, "m": tm.cp(x, 2, max_iter=2)}
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 14)
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_LABELS", 5)
    read = StoredArray.read

    def read_unless_large(array, out=None):
        assert not array.path.startswith(("factor_0", "labels"))
        return read(array, out)

    def table(subject, name):
        tm.export(subject, tmp_path / name)
        return pl.read_parquet(tmp_path / name).drop("run_id").rows()

    monkeypatch.setattr(StoredArray, "read", read_unless_large)
    for name, subject in subjects.items():
        subject.save(store := tmp_path / name)
        assert tm.show(store, top=9) == tm.show(subject, top=9)
        assert table(store, f"{name}-stored.parquet") == table(subject, f"{name}.parquet")


@pytest.mark.parametrize("protocol", ["", "memory://"])
def test_rival_exports_never_leave_a_tensor_with_the_others_labels(tmp_path, monkeypatch, protocol):
    target, move_to = f"{protocol}{tmp_path}/x.tns", Location.move_to
    ours, theirs = (tm.tensor([[value]], labels=[[label], [label]]) for value, label in enumerate("ab", 1))
    rivals = []

    def move_then_let_the_rival_in(partial, file):
        move_to(partial, file)
        if not rivals:
            rivals.append(threading.Thread(target=lambda: tm.export(theirs, target, overwrite=True)))
            rivals[0].start()
            rivals[0].join(None if protocol else 0.5)  # On disk it waits for our lock.

    monkeypatch.setattr(Location, "move_to", move_then_let_the_rival_in)
    if protocol:
        with pytest.raises(tm.RunError, match="another run"):
            tm.export(ours, target, overwrite=True)
        assert not Location.of(target).exists()
    else:
        tm.export(ours, target, overwrite=True)
        rivals[0].join()
        assert cells(tm.ingest_tns(target, tmp_path / "x.zarr")) == cells(theirs)


@pytest.mark.parametrize("kind", ["tensor", "model"])
def test_labels_stay_text_in_a_spreadsheet(tmp_path, kind):
    risky = ["=1+1", "+4420", "-5", "@SUM(A1)", " =A1", "\t=A1", "'=1+1"]
    labels = {"=mode": [*risky, "a=b", "'tis"], "other": ["o"]}
    column = -np.ones((9, 1))
    subject = (
        tm.tensor(column, labels=labels) if kind == "tensor" else tm.model([column, [[1]]], labels=labels)
    )
    for name in ("out.csv", "out.parquet"):
        tm.export(subject, tmp_path / name)
    with (tmp_path / "out.csv").open(newline="") as file:
        written = {cell for row in csv.reader(file) for cell in row if cell}
    assert {f"'{label}" for label in [*risky, "=mode"]} | {"a=b", "'tis", "-1.0"} <= written
    assert {cell for cell in written if cell.lstrip()[0] in "=+-@"} == {"-1.0"}
    assert set(risky) <= {cell for row in pl.read_parquet(tmp_path / "out.parquet").rows() for cell in row}


@pytest.mark.parametrize(
    ("name", "present"), [("x.csv",) * 2, ("x.parquet",) * 2, ("x.tns",) * 2, ("x.tns", "x.mode-3-when.map")]
)
def test_an_export_replaces_a_file_only_on_request(x, tmp_path, name, present):
    (tmp_path / present).write_text("mine")
    with pytest.raises(tm.OutputExistsError, match=present):
        tm.export(x, tmp_path / name)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    tm.export(x, tmp_path / name, overwrite=True)
    assert (tmp_path / present).read_bytes() != b"mine"


@pytest.mark.parametrize("create", [os.mkdir, os.mkfifo, lambda path: os.symlink(__file__, path)])
def test_only_a_plain_file_is_ever_replaced(x, tmp_path, create):
    create(tmp_path / "x.csv")
    with pytest.raises(tm.OutputExistsError, match="name a file"):
        tm.export(x, tmp_path / "x.csv", overwrite=True)


def test_maps_of_an_earlier_tensor_never_label_a_later_one(x, tmp_path):
    tm.export(x, tmp_path / "x.tns")
    with pytest.raises(tm.OutputExistsError, match=r"x\.mode-1-who\.map would be read"):
        tm.export(DENSE, tmp_path / "x.tns", overwrite=True)


@pytest.mark.parametrize(
    ("subject", "name", "message"),
    [
        (tm.tensor([[1]], labels=[["two\nlines"], None]), "x.tns", "line break"),
        (tm.tensor([[1]], labels=[[" padded"], None]), "x.tns", "export as Parquet"),
        (tm.model([[[1]], [[1]]]), "m.tns", "holds a tensor"),
        (tm.tensor([[1]]), "x.xlsx", "cannot tell a format"),
        (tm.tensor([[1]]), "x.parquet.gz", "cannot compress"),
    ],
)
def test_a_refused_export_leaves_no_file(tmp_path, subject, name, message):
    with pytest.raises(tm.InputError, match=message):
        tm.export(subject, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_memory_follows_nonzeros_and_factors(tmp_path):
    def everything(shape, folder):
        coordinates = np.random.default_rng(0).integers(0, shape, (1000, 3)).T
        x = tm.tensor(scipy.sparse.coo_array((np.ones(1000), tuple(coordinates)), shape)).save(folder / "x")
        model = tm.cp(x, 4, max_iter=3, output=folder / "m")
        assert model.transform(x).shape == (shape[2], 4)
        assert len(tm.show(model)["components"]) == 4
        assert len(tm.show(x)["modes"]) == 3
        for name in ("x.csv", "x.parquet", "x.tns"):
            assert tm.export(x, folder / name)["rows"] == x.nnz
        assert tm.export(model, folder / "m.csv")["rows"] == 4 * sum(shape)

    everything((50, 50, 50), tmp_path / "imports and compiles")
    tracemalloc.start()
    try:
        everything((15_000, 15_000, 10_000), tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 60e6  # One dense slice would take 1.2 GB.
    finally:
        tracemalloc.stop()


def test_a_shape_whose_product_passes_63_bits_is_exact(tmp_path):
    last = 3_000_000 - 1
    indices, values = [[0, 7, last], [last, 7, 0], [5, last, last - 1]], [2.0**40 + 1, 3.0, 2.0]
    x = tm.tensor(scipy.sparse.coo_array((values, indices), (last + 1,) * 3)).save(tmp_path / "x.zarr")
    tm.export(x, tmp_path / "x.tns")
    for tensor in (x, tm.ingest_tns(tmp_path / "x.tns", tmp_path / "again.zarr")):
        assert (tensor.shape, [array.tolist() for array in tensor.to_coo()]) == (x.shape, [indices, values])
    with pytest.raises(tm.InputError, match="to_coo"):
        x.to_sparse()
    (component,) = tm.show(tm.cp(x, 1, max_iter=3), top=1)["components"]
    assert component["weight"] == pytest.approx(values[0], rel=1e-13)
    assert [items[0]["label"] for items in component["modes"].values()] == ["0", str(last), "5"]


def graph_of(subject, tmp_path, **options):
    written = tm.export(subject, tmp_path / "g.graphml", overwrite=True, **options)
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert (written["rows"], written["run_id"]) == (len(graph.edges), graph.graph["run_id"])
    return graph


def test_a_tensor_with_one_set_of_nodes_is_a_directed_graph(spread, tmp_path, where, monkeypatch):
    monkeypatch.setattr("tensormill.analysis.tables.graphml._ROWS_PER_PIECE", 5)
    dense, people = random_sparse((5, 7, 7), 0.4), LABELS["who"]
    x = tm.tensor(dense, labels={"when": LABELS["when"], "from": people, "to": people})
    graph = graph_of(x, tmp_path, **where)
    np.testing.assert_allclose(nx.to_numpy_array(graph, people), dense.sum(0))
    some = graph_of(x.sel({"from": people[1]}), tmp_path)
    assert list(some.edges) == list(graph.out_edges(people[1]))


def test_other_tensors_are_bipartite_even_where_labels_recur(tmp_path):
    graph = graph_of(tm.tensor([[1, 0, 2], [0, 3, 0]], modes=["user", "item"]), tmp_path)
    names = {node: (facts["mode"], facts["label"]) for node, facts in graph.nodes.items()}
    assert not graph.is_directed()
    assert {(*names[a], *names[b], weight) for a, b, weight in graph.edges(data="weight")} == {
        ("user", "0", "item", "0", 1),
        ("user", "0", "item", "2", 2),
        ("user", "1", "item", "1", 3),
    }


def test_a_models_groups_are_the_rows_that_load_on_each_component(tmp_path):
    factors = [[[1, 0], [-0.5, 0.7], [0.01, 0]], [[0, 1], [2, 0]]]
    graph = graph_of(tm.model(factors, labels={"who": ["a", "b", "c"], "what": ["x", "y"]}), tmp_path)
    loadings = {
        hub: {row: edge["loading"] for row, edge in graph[f"component {hub}"].items()} for hub in (1, 2)
    }
    assert loadings == {1: {"a": 1, "b": -0.5, "y": 2}, 2: {"b": 0.7, "x": 1}}
    assert graph.nodes["b"] == {"label": "b", "mode": "who", "component": 2}

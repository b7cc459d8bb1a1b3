"""Frames give what the same rows give in a file."""

import os
import pickle
import tempfile

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import tensormill as tm
from tensormill.engine.execution import session
from tensormill.spec.options.predict import PredictOptions

LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
}
TEXTS = [
    "Cats chase mice at night",
    "Dogs chase cats",
    "Markets fell as banks failed",
    "Banks lend to markets",
]


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("tensormill.ingest.formats.frames.BATCH_ROWS", 64)


@pytest.fixture
def log():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "user": random.choice(np.array(["ann", " bob", "007", "NA", "é", None], object), 200),
            "item": pd.Categorical(random.choice(np.array(["b", "a", None], object), 200), ["z", "b", "a"]),
            "shop": random.choice([10.0, 2.0, np.nan], 200, p=[0.5, 0.45, 0.05]),
            "time": pd.Timestamp("2024-03-08", tz="America/Chicago")
            + pd.to_timedelta(random.integers(0, 96, 200), unit="h"),
            "spent": random.integers(0, 9, 200) / 4,
        }
    )


def contents(x):
    indices, values = x.to_coo()
    counts = {key: value for key, value in x.summary.items() if key.startswith(("rows", "cells"))}
    return x.modes, [list(labels) for labels in x.labels], indices.tolist(), values.tolist(), x.absent, counts


def test_a_frame_is_its_parquet_file(log, convert, where, ingest, tmp_path):
    log.to_parquet(tmp_path / "log.parquet")
    options = {"modes": "user,item,shop,time:day,time:hour_of_day", "value": "spent", "weight": "log"}
    expected = ingest("table", tmp_path / "log.parquet", **options)
    x = tm.tensor(convert(log), **options, **where)
    assert contents(x) == contents(expected)
    assert list(x.labels["item"]) == ["a", "b"]
    assert x.data.recipe.timezone == "America/Chicago"
    assert contents(x.save(tmp_path / "saved.zarr")) == contents(expected)


def test_no_file_is_written_without_an_output(log, convert, tmp_path, monkeypatch):
    (blocked := tmp_path / "file").touch()
    monkeypatch.setattr(tempfile, "tempdir", str(blocked))
    monkeypatch.chdir(tmp_path)
    assert tm.tensor(convert(log), modes=["user", "item"]).shape == (5, 2)
    assert tm.tensor(TEXTS).shape[1] == 4
    assert os.listdir() == ["file"]


def test_partitions_are_computed_on_the_workers_even_after_a_shuffle(log, cluster, ingest):
    frame = dd.from_pandas(log, npartitions=4).shuffle("shop")
    frame = frame.map_partitions(lambda rows: rows.assign(pid=os.getpid()))
    x = ingest("table", frame, modes="pid,time:year", scheduler=cluster.scheduler_address)
    assert x.summary["rows_used"] == 200
    assert str(os.getpid()) not in x.labels["pid"]


def test_a_dask_frame_may_have_empty_partitions(log):
    frame = dd.from_pandas(log.sort_values("spent", ignore_index=True), npartitions=4).query("spent > 1.5")
    expected = tm.tensor(log.query("spent > 1.5"), modes="user,time:day")
    assert contents(tm.tensor(frame, modes="user,time:day")) == contents(expected)


def test_options_travel_without_their_frames(log):
    assert len(pickle.dumps(PredictOptions.parse({"files": log}))) < 1000


def test_indexes_and_odd_columns():
    frame = pd.DataFrame(
        {
            ("a", "b"): pd.Series([1, "1", 1.0, None], dtype=object),
            "band": pd.cut([1, 1, 7, 7], [0, 5, 10]),
            "month": pd.period_range("2024-01", periods=4, freq="M"),
            "spare": [[1], [2], [3], [4]],
        }
    ).set_axis(pd.Index(list("wxyz"), name="key"))
    x = tm.tensor(frame, modes=["a b", "band", "month:quarter", "key"])
    assert contents(x)[1] == [["1"], ["(0, 5]", "(5, 10]"], ["2024-Q1"], ["w", "x", "y"]]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.DataFrame([[1, 2, 3]], columns=list("aab")), {"modes": "a,b"}, "2 columns are named 'a'"),
        (pa.table([[1], [2]], ["a", "a"]), {"modes": "a,b"}, "unique column names"),
        (pd.DataFrame([[5, 6, 7]]), {"modes": [1, 2]}, "a number means a position"),
        (pl.DataFrame({"a": [1], "b": [[2]]}), {"modes": "a,b"}, "b holds lists"),
        (pd.DataFrame({"a": [1], "b": [2]}), {"modes": "a,c"}, "no column 'c' among 'a', 'b'"),
        (pd.DataFrame({"a": [], "b": []}), {"modes": "a,b"}, "no entries in frame 1"),
        (pd.DataFrame({"a": ["x"], "b": ["y"], "n": [1]}), {}, "'b' holds text: name the columns"),
        (pd.DataFrame({"a": [1, 2]}, ["x", "x"]), {}, "row 1 .* 'x' also labels"),
        (pd.crosstab(pd.Series([1, 2]), pd.Series([3, 4]), margins=True), {}, "look like margins"),
        (pl.DataFrame({"a": [object()], "b": [1]}), {"modes": "a,b"}, "a holds Object"),
        (np.eye(2), {"value": "a"}, "not for arrays"),
        (["one text", 2], {}, "document 1 .* is not Unicode text"),
    ],
)
def test_bad_input(frame, options, message):
    with pytest.raises(tm.InputError, match=message):
        tm.tensor(frame, **options)


def test_a_bad_value_is_named_by_its_row(log, convert):
    log.loc[150, ["user", "spent"]] = "ann", np.inf
    with pytest.raises(tm.InputError, match=r"the frame, row 150 \(from 0\): not a finite number"):
        tm.tensor(convert(log), modes="user,time:day", value="spent")


def test_frames_are_appended_but_not_twice(log, tmp_path):
    def append(rows, **options):
        return tm.ingest_table(rows, tmp_path / "x.zarr", modes="user,time:day", append=True, **options)

    append(log[:120])
    assert contents(append(log[120:]))[:5] == contents(tm.tensor(log, modes="user,time:day"))[:5]
    with pytest.raises(tm.InputError, match="begins with the same rows"):
        append(log)
    assert append(log, rewritten="add").summary["rows_read"] == 400
    log.to_parquet(tmp_path / "log.parquet")
    assert append(tmp_path / "log.parquet").summary["rows_read"] == 600
    assert append(log[50:60], withdraw="frame 3").summary["rows_read"] == 410


def test_a_wide_frame_is_its_csv_file(convert, where, ingest, tmp_path):
    values = np.random.default_rng(0).integers(0, 3, (40, 3)).astype(float)
    values[3, 1] = np.nan
    wide = pd.DataFrame(values, columns=["2021", "2020", "2022"]).astype({"2022": int})
    wide.insert(0, "land", [f"land {40 - at}" for at in range(40)])
    wide.to_csv(tmp_path / "wide.csv", index=False)
    expected = ingest("matrix", tmp_path / "wide.csv", header=True)
    assert contents(tm.tensor(convert(wide), **where)) == contents(expected)
    regions = pd.DataFrame({"land": wide["land"], "region": ["north", None] * 20})
    for source in (convert(wide), tmp_path / "wide.csv"):
        x = tm.ingest_matrix(source, header=True, metadata=convert(regions), require="region", **where)
        assert list(x.labels[0]) == list(wide["land"][::2])


def test_margins_can_be_dropped_and_sparse_frames_stay_sparse(log):
    counts = tm.tensor(pd.crosstab(log["user"], log["spent"], margins=True), totals="drop")
    assert counts.to_coo()[1].sum() == log["user"].count()
    dummies = pd.get_dummies(log["shop"], sparse=True)
    x = tm.tensor(dummies)
    assert contents(x)[:5] == contents(tm.tensor(dummies.sparse.to_dense()))[:5]
    assert "rows_read" not in x.summary  # No zero was visited.


def test_labelled_arrays_keep_their_names_and_labels():
    days = pd.date_range("2024-01-01", periods=2, name="day")
    wide = pd.DataFrame([[1.0, 0], [np.nan, 4]], days, pd.Index([7, 10], name="shop"))
    array = xr.DataArray(wide)
    for given in (wide, wide.stack(), array, array.chunk(1)):
        x = tm.tensor(given)
        assert contents(x)[:5] == (
            ("day", "shop"),
            [["2024-01-01", "2024-01-02"], ["7", "10"]],
            [[0, 0, 1], [0, 1, 1]],
            [1, 0, 4],
            "unobserved",
        )
    model = tm.cp(wide.fillna(2), 2, nonnegative=True, seed=0)
    cells = wide.fillna(2).stack().reset_index()
    assert model.predict(cells) == pytest.approx(cells[0], abs=1e-3)


def test_documents_in_a_frame_are_those_of_a_file(convert, where, ingest, tmp_path):
    frame = pd.DataFrame({"id": list("dcba"), "text": TEXTS, "date": pd.date_range("2024-01-30", periods=4)})
    frame.to_parquet(tmp_path / "documents.parquet")
    expected = ingest("text", tmp_path / "documents.parquet", by="date:month")
    x = tm.ingest_text(convert(frame), by="date:month", **where)
    assert contents(x) == contents(expected)
    assert list(x.columns("document")["date"]) == list(expected.columns("document")["date"])


def test_a_long_frame_of_documents_is_sampled_for_its_size(convert):
    frame = pd.DataFrame({"text": ["ship and cargo", "a pear"] * 1500})
    assert tm.ingest_text(convert(frame)).nnz == 4500


def test_a_list_of_strings_is_a_corpus_unless_they_are_paths(write, ingest):
    expected = contents(ingest("text", write("lines.txt", "\n".join(TEXTS)), format="lines"))
    for texts in (TEXTS, pd.Series(TEXTS), pl.Series(TEXTS), pa.array(TEXTS), np.array(TEXTS)):
        assert contents(tm.ingest_text(texts)) == contents(tm.tensor(texts)) == expected
    assert list(tm.tensor(pd.Series(TEXTS, list("abcd"))).labels["document"]) == list("abcd")
    assert tm.ingest_text(parallel={"en": TEXTS, "de": TEXTS}).shape[1:] == (4, 2)
    with pytest.raises(tm.InputError, match="no file matches my notes"):
        tm.ingest_text(["my notes.txt", "old mail/2001"])


def test_predict_takes_the_frame_that_was_ingested(log, convert):
    modes = ["who=user", "time:week", "time:hour_of_day"]
    model = tm.cp(tm.tensor(log, modes=modes), 2, seed=0)
    labels = zip(log["user"], log["time"].dt.strftime("%G-W%V"), log["time"].dt.hour, strict=True)
    expected = model.predict(labels)
    assert np.array_equal(np.isnan(expected), log["user"].isna())
    in_utc = log.assign(time=log["time"].dt.tz_convert("UTC"))
    np.testing.assert_array_equal(model.predict(convert(in_utc)), expected)
    table = tm.predict(model, convert(log)).tables()["predictions"]
    np.testing.assert_array_equal(table["prediction"], expected[~np.isnan(expected)])


def test_transform_reads_a_frame_as_the_model_was_read(log):
    x = tm.tensor(log, modes="user,item,time:day", weight="log")
    model = tm.cp(x, 2, seed=0)
    np.testing.assert_allclose(model.transform(log), model.transform(x))


def test_documents_queries_and_judgements(convert, write):
    index = tm.svd(tm.tensor(pd.Series(TEXTS, list("abcd"))), 2)
    vectors = index.transform(TEXTS)
    frame = convert(pd.DataFrame({"id": list("abcd"), "text": TEXTS}))
    np.testing.assert_allclose(index.transform(frame), vectors, atol=1e-6)
    np.testing.assert_allclose(tm.transform(index, TEXTS).tables()["vectors"][:, 1:], vectors, atol=1e-6)
    tables = {
        "queries": pd.DataFrame({"id": [1, 2], "text": ["cats", "banks"]}),
        "qrels": pd.DataFrame({"query": [1.0, 2.0], "document": ["b", "a"], "relevance": [1, 2]}),
    }
    files = {
        name: write(f"{name}.csv", table.to_csv(index=False, float_format="%g"))
        for name, table in tables.items()
    }
    assert tm.evaluate(index, **{name: convert(table) for name, table in tables.items()}) == tm.evaluate(
        index, **files
    )


def test_labels_and_side_data(convert):
    nodes = list("abcdef")
    edges = pd.DataFrame(
        [(a, b) for a in nodes for b in nodes if (a < "d") == (b < "d")], columns=["from", "to"]
    )
    x = tm.tensor(edges.assign(view="mail"), modes="from,to,view", same="from,to")
    groups = convert(pd.DataFrame({"person": nodes[::-1], "team": list("yyyxxx")}))
    assert tm.communities(x, 2, labels=groups, seed=0).scores["accuracy"] == 1
    side = pd.DataFrame({"age": range(6), "rank": 1.0}, pd.Index(nodes, name="from"))
    assert list(tm.cmtf(x, 2, side=side, seed=0).sides[0].labels) == ["age", "rank"]


def test_a_frame_is_read_on_dasks_configured_scheduler(monkeypatch):
    places, begin = [], session.on_threads
    monkeypatch.setattr(session, "on_threads", lambda given: places.append(given.scheduler) or begin(given))
    with dask.config.set(scheduler="synchronous"):
        tm.tensor(pd.DataFrame({"a": [1, 2], "b": [3, 4]}), modes=["a", "b"])
    assert set(places) == {"synchronous"}

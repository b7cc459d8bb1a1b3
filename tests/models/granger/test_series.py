"""The ways in which series reach a Granger fit, and in which its results leave."""

import json

import networkx as nx
import numpy as np
import polars as pl
import pytest

import tensormill as tm
from support import ROOT
from tensormill.cli.main import invoke

NAMES, YEARS = ["=ana", "ben <&\x01>", "007"], np.arange(1950, 2010)
VALUES = np.random.default_rng(0).integers(0, 6, (3, 60)).astype(float)
VALUES[1, 1:] += 2 * VALUES[0, :-1]
OPTIONS = {"lags": 1, "fdr": 1}


def assert_same_fit(source, values, **options):
    """As that of `values`, in which NaN is a gap, with the rows in any order."""
    model = tm.granger(source, **OPTIONS, **options)
    reference = tm.granger(tm.tensor(np.ma.masked_invalid(values), absent="unobserved"), **OPTIONS)
    np.testing.assert_allclose(model.parts["edge_f"], reference.parts["edge_f"])
    assert model.relative_error == pytest.approx(reference.relative_error)
    return model


def without(gaps):
    return np.where(gaps, np.nan, VALUES)


def ingested(rows, folder, **options):
    pl.DataFrame(rows).sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "rows.csv")
    return tm.ingest_table(folder / "rows.csv", folder / "x.zarr", **options)


@pytest.mark.parametrize("time", ["when:year", "when"])
def test_a_missing_row_of_a_value_column_is_a_gap_and_a_zero_is_a_zero(time, tmp_path):
    gaps = np.random.default_rng(1).random(VALUES.shape) < 0.1
    gaps[:, 20] = True
    who, when = np.nonzero(~gaps)
    rows = {"who": np.take(NAMES, who), "when": YEARS[when], "value": VALUES[who, when]}
    x = ingested(rows, tmp_path, modes=["who", time], value="value")
    assert x.summary["rows_skipped"]["zero"]
    assert "taken as gaps" in assert_same_fit(x, without(gaps)).warnings[0]
    if time == "when:year":
        assert_same_fit(x, np.where(gaps, 0, VALUES), absent="zero")


def test_events_are_summed_over_the_other_modes_and_their_absence_is_a_zero(tmp_path, where):
    who, when = np.repeat(np.indices(VALUES.shape).reshape(2, -1), VALUES.astype(int).ravel(), axis=1)
    rows = {"page": np.arange(len(who)) % 4, "who": np.take(NAMES, who), "when": YEARS[when]}
    assert_same_fit(ingested(rows, tmp_path, modes="page,when:year,who"), VALUES, series="who", **where)


@pytest.mark.parametrize("turned", [False, True])
def test_a_wide_table_is_put_in_order_and_its_skipped_years_are_gaps(turned, tmp_path):
    kept = np.delete(np.arange(60), [7, 30])[::-1]
    table = np.array(
        [["name", *YEARS[kept]], *([name, *row[kept]] for name, row in zip("abc", VALUES, strict=True))]
    )
    np.savetxt(tmp_path / "wide.csv", table.T if turned else table, "%s", ",")
    x = tm.ingest_matrix(tmp_path / "wide.csv", tmp_path / "x.zarr", header=True)
    expected = without(np.isin(np.arange(60), [7, 30]))
    assert assert_same_fit(x, expected).labels[0].tolist() == list("abc")
    assert_same_fit(x, expected[:, 5:41], since=1955, until="1990")
    assert_same_fit(x, np.diff(expected), difference=True)


@pytest.mark.parametrize(
    ("turned", "spelling"), [(False, "%d.%m.%Y"), (True, "%d.%m.%y"), (False, "%Y.%m.%d")]
)
def test_dotted_dates_are_labels_and_monday_follows_friday(turned, spelling, tmp_path):
    days = [day.strftime(spelling) for day in np.busday_offset("2001-02-01", np.arange(60)).tolist()]
    table = np.array([["name", *days], *([name, *row] for name, row in zip("abc", VALUES, strict=True))])
    np.savetxt(tmp_path / "wide.csv", table.T if turned else table, "%s", ";")
    assert_same_fit(tm.ingest_matrix(tmp_path / "wide.csv", tmp_path / "x.zarr"), VALUES)


def test_changes_skip_the_gaps():
    values = without(np.random.default_rng(1).random(VALUES.shape) < 0.1)
    assert_same_fit(
        tm.tensor(np.ma.masked_invalid(values), absent="unobserved"), np.diff(values), difference=True
    )


def test_a_models_time_factors_are_series(tmp_path):
    model = tm.model([np.eye(3), VALUES.T], labels={"who": NAMES, "year": YEARS})
    assert assert_same_fit(model, VALUES).labels["component"].tolist() == ["1", "2", "3"]
    model.save(tmp_path / "cp")
    (tmp_path / "job.toml").write_text('[[steps]]\ncommand = "fit granger"\ninput = "cp"\noutput = "m"')
    assert [tm.run(tmp_path / "job.toml")["steps"][0]["status"] for _ in range(2)] == ["done", "skipped"]


def test_a_long_tables_words_are_not_taken_for_times(tmp_path):
    x = ingested({"who": ["a", "b"], "month": ["Jan", "Feb"]}, tmp_path, modes="who,month")
    with pytest.raises(tm.InputError, match="neither dates nor numbers"):
        tm.granger(x)


def test_the_command_line_fits_shows_and_exports(tmp_path, monkeypatch, capsys):
    def run(line):
        assert invoke(line.split()) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    tm.tensor(np.vstack([VALUES, np.ones(60)]), labels={"who": [*NAMES, "flat"], "year": YEARS}).save(
        "x.zarr"
    )
    assert "3 of 4, over 60 times" in run("fit granger x.zarr --dry-run -o m.zarr")
    assert (
        json.loads(run("fit granger x.zarr --rank 2 --hierarchical --resamples 2 -o m.zarr --json"))["edges"]
        == 1
    )
    assert r"=ana -> ben <&\x01>: effect +0.9" in run("show m.zarr")
    run("export m.zarr -o g.graphml")
    graph = nx.read_graphml("g.graphml")
    assert list(graph.edges) == [("=ana", r"ben <&\x01>")]
    assert [graph.nodes[name]["cluster"] for name in ("=ana", "007", "flat")] == [1, 2, 0]
    assert graph.nodes["flat"]["left_out"] == "constant"
    run("export m.zarr --part edges -o edges.csv")
    assert pl.read_csv("edges.csv")[0, "source"] == "'=ana"
    run("export m.zarr --part coefficients -o coefficients.parquet")
    table = pl.read_parquet("coefficients.parquet").filter(source="=ana", target=NAMES[1])
    assert table["coefficient"].item() == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("header", ["CODE;region", "id;Region"])
def test_metadata_chooses_the_rows_of_a_wide_table(header, tmp_path):
    """By a column that both have, or else by label."""
    keys = "pwnu" if "CODE" in header else ["Peru", "World", "Nepal", "Chad"]
    (tmp_path / "wide.csv").write_text(
        "name,code,2001,2002\nPeru,p,1,2\nWorld,w,3,4\nNepal,n,5,6\nMars,m,7,8\n"
    )
    (tmp_path / "about.csv").write_text(header + "\n{};LA\n{};\n{};NA\n{};AF\n".format(*keys))
    x = tm.ingest_matrix(
        tmp_path / "wide.csv", tmp_path / "x", metadata=tmp_path / "about.csv", require="region"
    )
    assert x.labels[0].tolist() == ["Peru", "Nepal"]
    assert x.summary["rows_skipped"] == {
        "row is not in the metadata": 1,
        "row has no region in the metadata": 1,
    }


def test_the_gdp_job_reports_each_period_with_its_stability(data, tmp_path):
    settings = {"folder": data / "series", "out": tmp_path, "resamples": 1, "rank": 2}
    results = {step["name"]: step["result"] for step in tm.run(ROOT / "jobs/gdp.toml", settings)["steps"]}
    assert results["growth"]["shape"] == [217, 57]
    for year, length in ((1969, 11), (1980, 10), (1990, 10), (1998, 10)):
        shown = results[f"clusters-{year}"]
        assert results[f"model-{year}"]["shape"] == [217, length]
        assert (
            sum(cluster["size"] for cluster in shown["clusters"])
            + shown["left_out"]["too few points"]["count"]
            == 217
        )
        assert 0.2 < shown["stability"]["mean"] < 1
    countries = pl.read_csv(tmp_path / "1998-2007.csv")
    assert countries.filter(label="Korea, Rep.")["stability"].item() > 0
    assert "World" not in countries["label"]

"""Drops, their numbers, and what a later run makes of them."""

import json

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from tensormill.cli.main import invoke

DATES = np.datetime_as_string(np.datetime64("2024-01-01") + np.arange(280))
SHOPS = [f"s{at:02}" for at in range(20)]


def rates():
    return np.outer(np.linspace(50, 400, 20), np.resize([1, 1, 1, 1, 1.2, 0.6, 0.3], 280))


def sales():
    """A storm on a Friday, two shops shut for 50 days, and one shop's good day."""
    means = rates()
    means[:, 102] *= 0.5
    means[[3, 11], 130:180] = 0
    means[5, 220] *= 4
    return np.random.default_rng(0).poisson(means)


def matrix(counts):
    return tm.tensor(counts, labels={"shop": SHOPS, "date": DATES[: counts.shape[1]]})


def ingested(folder, counts, modes="shop,date:day"):
    shop, day = np.nonzero(counts)
    table = {"shop": np.take(SHOPS, shop), "date": DATES[day], "sales": counts[shop, day]}
    pl.DataFrame(table).write_csv(folder / "log.csv")
    return tm.ingest_table(folder / "log.csv", folder / "x", modes=modes, value="sales", overwrite=True)


def spans(findings):
    return sorted(
        (row["time"], row["until"], row["kind"], sorted(row["labels"].get("shop", ()))) for row in findings
    )


def test_a_matrix_has_whole_and_local_drops_with_the_datas_own_numbers(tmp_path, where):
    counts = sales()
    findings = tm.anomalies(ingested(tmp_path, counts), **where)["findings"]
    assert spans(findings) == [
        (DATES[102], DATES[102], "drop", []),
        (DATES[130], DATES[179], "drop", ["s03", "s11"]),
        (DATES[220], DATES[220], "burst", ["s05"]),
    ]
    storm, closure, _ = sorted(findings, key=lambda row: row["time"])
    total, usual = counts[:, 102].sum(), np.median(counts[:, 53:102:7].sum(axis=0))
    assert storm["summary"] == f"{total:,} sales, where {usual:,.0f} is usual on a Friday"
    assert closure["usual"] == pytest.approx(rates()[[3, 11], 130:180].sum(), rel=0.02)
    assert closure["summary"].endswith(f": 0 sales in 50 days, where {closure['usual']:,.0f} is usual")


def test_a_table_with_only_a_time_is_one_series(tmp_path):
    x = ingested(tmp_path, sales(), "date:day")
    assert x.shape == (1, 280)
    assert spans(tm.anomalies(x)["findings"]) == [(DATES[102], DATES[102], "drop", [])]


def test_an_empty_day_of_a_sparse_log_with_many_labels():
    counts = np.zeros((3000, 100))
    counts[::50] = np.random.default_rng(0).poisson(1, (60, 100))
    counts[:, 70] = 0
    first = tm.anomalies(counts)["findings"][0]
    assert (first["kind"], first["time"], first["found"], first["labels"]) == ("drop", "70", 0, {})


@pytest.mark.parametrize("shops", [slice(None), slice(10, 11)])
def test_an_outage_of_a_quarter_of_a_short_log_does_not_hide_itself(shops):
    counts = sales()[:, :22]
    counts[shops, 10:16] = 0
    named = SHOPS[shops] if shops.start else []
    assert spans(tm.anomalies(matrix(counts))["findings"]) == [(DATES[10], DATES[15], "drop", named)]


def test_a_long_closure_is_set_against_the_rate_before_it():
    counts = sales()
    counts[19, 60:] = 0
    (closure,) = (row for row in tm.anomalies(matrix(counts))["findings"] if row["time"] == DATES[60])
    rate = closure["usual"] / 220
    assert rate == pytest.approx(rates()[19].mean(), rel=0.02)
    assert closure["summary"] == f"shop s19: 0 in 220 days, where {rate:.0f} per day was usual before"


def test_what_recurs_in_every_cycle_becomes_usual():
    means = rates()
    means[:, 104::7] = 0
    findings = tm.anomalies(matrix(np.random.default_rng(0).poisson(means)))["findings"]
    assert spans(findings) == [(day, day, "drop", []) for day in DATES[104:132:7]]


@pytest.mark.parametrize(("rest", "named"), [(400, [0, 1]), (600, [])])
def test_labels_are_named_for_a_rise_only_if_the_rest_is_as_usual(rest, named):
    from tensormill.analysis.anomalies.attribution import _moved
    from tensormill.kernels.coordinates import Tally

    usual, found = (np.r_[busy, busy, np.full(200, total / 200)] for busy, total in ((50, 400), (700, rest)))
    share, rows = _moved(Tally(np.arange(202), found), Tally(np.arange(202), usual), 1, 1)
    assert (rows.tolist() if share < 1 else []) == named


@pytest.mark.parametrize("days", [110, 150, 200, 250])
def test_more_data_changes_only_what_was_ongoing(days):
    early, late = (tm.anomalies(matrix(counts))["findings"] for counts in (sales()[:, :days], sales()))
    assert [row["ongoing"] for row in early].count(True) == (days == 150)
    assert [row for row in early if not row["ongoing"]] == [row for row in late if row["until"] < DATES[days]]
    assert {row["id"] for row in early} == {row["id"] for row in late if row["time"] < DATES[days]}


@pytest.mark.parametrize("name", ["found.csv", "found.parquet"])
def test_a_nightly_run_lists_only_what_is_new(tmp_path, capsys, name):
    def night(days):
        ingested(tmp_path, sales()[:, :days])
        assert invoke(["anomalies", str(tmp_path / "x"), "-o", str(tmp_path / name), "--new", "--json"]) == 0
        result = json.loads(capsys.readouterr().out)
        return [row["time"] for row in result["findings"]], result["found"]

    assert [night(days) for days in (110, 140, 200, 230)] == [
        ([DATES[102]], 1),
        ([DATES[130]], 2),
        ([], 2),
        ([DATES[220]], 3),
    ]


def test_new_does_not_replace_another_file(tmp_path):
    (other := tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(tm.InputError, match="not a table of findings"):
        tm.anomalies(matrix(sales()), output=other, new=True)
    assert other.read_text() == "a,b\n1,2\n"


def test_chicagos_holidays_storms_and_closures(data, tmp_path, capsys):
    folder = data / "logs/chicago-l"
    options = {"modes": "station,date:day", "value": "entries"}
    findings = tm.anomalies(tm.ingest_table(folder / "entries.csv.gz", tmp_path / "x", **options))["findings"]
    events = pl.read_csv(folder / "events.csv", schema_overrides={"stations": pl.String})
    drops = [row for row in findings if row["kind"] == "drop"]
    is_found = {True: [], False: []}
    for event in events.filter(pl.col("ratio") < 0.7).to_dicts():
        named = [
            set(row["labels"].get("station", ["all"]))
            for row in drops
            if row["time"] <= event["start"] <= row["until"]
        ]
        is_found[event["kind"] == "closure"].append(
            any(set(event["stations"].split()) <= each for each in named)
        )
    assert np.mean(is_found[False]) >= 0.9
    assert np.mean(is_found[True]) >= 0.8
    assert invoke(["anomalies", str(tmp_path / "x")]) == 0
    assert capsys.readouterr().out.splitlines()[20].endswith("--top lists more")


def test_the_taxi_series_has_findings_in_its_five_known_windows(data, tmp_path):
    x = tm.ingest_table(data / "logs/nyc-taxi.csv.gz", tmp_path / "x", modes="timestamp", value="value")
    days = [row["time"][:10] for row in tm.anomalies(x)["findings"]]
    assert {"2014-11-02", "2014-11-27", "2014-12-24", "2015-01-01", "2015-01-26"} <= set(days)
    assert len(days) < 45

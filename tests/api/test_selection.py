"""`sel` and `sum` against dense arrays and second ingests, and the models of such selections."""

import datetime

import numpy as np
import pandas as pd
import pytest

import tensormill as tm
from mail_support import mbox, message
from support import ROOT, assert_same_model, cells, random_sparse, resumed
from tensormill.cli.main import invoke
from tensormill.spec.options.base import ComputeOptions
from tensormill.store.tensors import StoredPartition

DENSE = np.rint(2 * random_sparse((9, 8, 12), 0.7))
LABELS = {"a": list("abcdefghi"), "b": None, "month": [f"2024-{month:02}" for month in range(1, 13)]}
LOG = ROOT / "jobs/sample/synthetic-mail.csv"
GRAPH = {"modes": "sender,recipient,time:week", "same": "sender,recipient"}
JOB = """
[[steps]]
name = "model"
command = "fit cp"
input = "x"
output = "m"
rank = 2
starts = 1
where = {{ time = "{span}" }}
sum = "recipient"

[[steps]]
command = "anomalies"
input = "@model"
output = "found.csv"
"""


def dense(x):
    indices, values = x.to_coo()
    assert values.all() and np.unique(indices, axis=1).shape == indices.shape
    array = np.zeros(x.shape)
    array[tuple(indices)] = values
    return array


@pytest.fixture(params=["memory", "store"])
def x(request, spread, tmp_path):
    x = tm.tensor(DENSE, labels=LABELS)
    return x.save(tmp_path / "x") if request.param == "store" else x


def test_selections_and_sums_are_those_of_the_array(x, where):
    some = x.sel(a=["h", "b", "c"], month="2024-Q2")
    for view, expected in [
        (some, DENSE[[1, 2, 7], :, 3:6]),
        (some.sel({"a": "c"}, b=slice(2, None)), DENSE[2:3, 2:, 3:6]),
        (some.sum("month"), DENSE[[1, 2, 7], :, 3:6].sum(2)),
        (x.sum("b"), DENSE.sum(1)),
        (x.sum(0), DENSE.sum(0)),
        (x.sum(["a", "b"]), DENSE.sum((0, 1))),
        (x.sum("b").sel(month=["2024-01", "2024-11.."]).sum(-1), DENSE[:, :, [0, 10, 11]].sum((1, 2))),
    ]:
        view.data_on(ComputeOptions.parse(where))
        np.testing.assert_array_equal(dense(view), expected)
        assert (view.nnz, view.norm) == (np.count_nonzero(expected), pytest.approx(np.linalg.norm(expected)))
    assert [labels.tolist() for labels in some.labels[::2]] == [list("bch"), LABELS["month"][3:6]]
    np.testing.assert_array_equal(x.sum("b").to_dask().compute().todense(), DENSE.sum(1))


def test_entries_are_read_only_on_use_and_only_where_the_rows_are(spread, tmp_path, monkeypatch):
    x, loads, load = tm.tensor(DENSE, labels=LABELS).save(tmp_path / "x"), [], StoredPartition.load
    monkeypatch.setattr(StoredPartition, "load", lambda part: loads.append(part) or load(part))
    view = x.sel(a="a").sum("b")
    assert (view.shape, "not yet read" in view._repr_html_(), loads) == ((1, 12), True, [])
    assert view.nnz and view.norm
    assert len(loads) == 1 < len(x.data.partitions)


def test_one_mode_has_figures():
    assert "time" in tm.figures(tm.tensor(DENSE, labels=LABELS).sum("a", "b"))


def test_a_selection_may_be_empty():
    view = tm.tensor(np.pad(np.ones((1, 2, 2)), ((0, 1), (0, 0), (0, 0))), modes=list("abc")).sel(a=1)
    assert view.nnz == view.sum("b").nnz == len(view.to_pandas()) == 0


@pytest.mark.parametrize(
    "month",
    [
        slice("2024-02", "2024-03"),
        slice(datetime.date(2024, 1, 2), pd.Timestamp("2024-03-01")),
        pd.to_datetime(["2024-03-01", "2024-02-01"]),
        np.array(["2024-02-01", "2024-03-01"], "M8[ns]"),
        "2024-02..2024-Q1",
    ],
)
def test_times_are_given_in_any_form(month):
    assert tm.tensor(DENSE, labels=LABELS).sel(month=month).labels["month"].tolist() == ["2024-02", "2024-03"]


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda x: x.sel(a=["b", "cc"]), "a has no label 'cc' .did you mean 'c'"),
        (lambda x: x.sel(a=slice("a", "c")), "a range needs times or numbers"),
        (lambda x: x.sel(a=[]), "no label of a"),
        (lambda x: x.sel(b=slice(0, 4, 2)), "no step"),
        (lambda x: x.sel(month="2023"), "they run from 2024-01 to 2024-12"),
        (lambda x: x.sel(month="May"), "cannot read 'May'"),
        (lambda x: x.sum(), "name the modes"),
        (lambda x: x.sum(0, 1, 2), "at least one mode"),
        (lambda x: tm.svd(x, 1, sum="a,b"), "only month is left"),
        (lambda x: tm.svd(x, 1, sum=1), "name"),
        (lambda x: tm.svd(x, 1, where={1: "a"}), "name"),
        (lambda x: tm.cp(x, 1, where="a"), "MODE=LABEL"),
        (lambda x: tm.anomalies(x.sel(month=["..2024-05", "2024-07.."])), "taken for drops"),
        (lambda _: tm.tensor(DENSE, absent="unobserved").sum(0), "unobserved"),
        (lambda _: tm.tensor(np.full((4, 1), 4e299)).sum(0).nnz, "too large"),
    ],
)
def test_refusals(ask, words):
    with pytest.raises(tm.InputError, match=words):
        ask(tm.tensor(DENSE, labels=LABELS))


def test_a_fit_of_a_selection_is_that_of_the_array(x, where, tmp_path):
    settings = {"max_iter": 6, "tol": 0, "checkpoint_seconds": 0, **where}
    model = resumed(tm.cp, 3, x, 2, where="month=..2024-06", output=tmp_path / "m", **settings)
    assert_same_model(model, tm.cp(DENSE[:, :, :6], 2, **settings))
    assert_same_model(tm.svd(x.sum("b"), 2, **where), tm.svd(DENSE.sum(1), 2))


def test_another_selection_does_not_resume(tmp_path):
    def interrupt(stage, done, *_):
        if (stage, done) == ("fitting", 3):
            raise KeyboardInterrupt

    x, settings = tm.tensor(DENSE, labels=LABELS), {"max_iter": 6, "tol": 0, "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt), tm.listening(interrupt):
        tm.cp(x.sel(month="2024-Q1"), 2, output=tmp_path / "m", **settings)
    model = tm.cp(x.sel(month="2024-Q2"), 2, output=tmp_path / "m", **settings)
    assert_same_model(model, tm.cp(DENSE[:, :, 3:6], 2, **settings))


def without_components(result):
    return result.to_pandas().drop(columns=["component", "from_component"])


def test_a_weighted_marginal_has_the_findings_and_amounts_of_a_second_ingest(tmp_path, where):
    log = pd.read_csv(LOG)
    pd.concat([log, *[log.iloc[[1500]]] * 80]).to_csv(file := tmp_path / "log.csv", index=False)
    since = pd.Timestamp(log.time.sort_values().iloc[300]).to_period("W").start_time.date().isoformat()
    tm.ingest_table(file, tmp_path / "x", modes=GRAPH["modes"], weight="log1p", normalize="recipient")
    again = tm.ingest_table(file, tmp_path / "again", modes="sender,time:week", since=since)
    flags = f"--rank 2 --loss poisson --where time={since}.. --sum recipient --quiet"
    assert invoke(["fit", "cp", str(tmp_path / "x"), "-o", str(tmp_path / "m"), *flags.split()]) == 0
    assert sum(tm.info(tmp_path / "m")["amounts"]) == pytest.approx(again.to_coo()[1].sum())
    found = without_components(tm.anomalies(tmp_path / "m", **where))
    assert len(found)
    pd.testing.assert_frame_equal(found, without_components(tm.anomalies(again)))
    with pytest.raises(tm.InputError, match="not a weighted sum"):
        tm.open(tmp_path / "m").transform(again)
    tm.predict(tmp_path / "m", file, tmp_path / "predicted.csv")
    assert list(pd.read_csv(tmp_path / "predicted.csv").columns[:3]) == ["sender", "time", "prediction"]


def test_a_saved_selection_guards_its_sources_and_claims_no_false_units(tmp_path):
    (file := tmp_path / "log.csv").write_text(LOG.read_text())
    view = tm.ingest_table(file, tmp_path / "x", weight="log1p", **GRAPH).sum("recipient")
    saved = view.save(tmp_path / "sums")
    assert cells(saved) == cells(view)
    assert (tm.anomalies(view).unit, tm.anomalies(saved).unit) == ("events", "")
    with pytest.raises(tm.OutputExistsError, match="is a source"):
        tm.export(saved, file, overwrite=True)


def test_the_messages_and_counts_of_a_model_are_those_of_its_selection(tmp_path):
    generator, messages = np.random.default_rng(0), []
    for number in range(60):
        sender, to = (f"p{at}@x.example" for at in generator.choice(5, 2, replace=False))
        month = f"2001-0{1 + number % 3}"
        messages.append(message(sender, to, date=f"{month}-10T10:{number:02}:00", subject=month))
    (box := tmp_path / "box").write_text(mbox(*messages))
    x = tm.ingest_mail(box, tmp_path / "x")
    model = tm.dedicom(x, 2, where={"time": "2001-02"}, sum="time", max_iter=20, output=tmp_path / "m")
    assert model.parts["counted"].sum() + tm.info(model)["counted_without_role"] == 20
    assert tm.records(tmp_path / "m")["matched"] == tm.records(x.sel(time="2001-02"))["matched"] == 20
    assert set(tm.records(model, role=1, top=60, text=True).to_pandas().subject) == {"2001-02"}


def test_a_job_fits_again_only_when_its_selection_changes(tmp_path):
    tm.ingest_table(LOG, tmp_path / "x", **GRAPH)
    first, *_, middle, _, last = tm.open(tmp_path / "x").labels["time"]

    def statuses(until):
        (tmp_path / "job.toml").write_text(JOB.format(span=f"{first}..{until}"))
        return [step["status"] for step in tm.run(tmp_path / "job.toml")["steps"]]

    assert [statuses(end) for end in (last, last, middle)] == [["done"] * 2, ["skipped"] * 2, ["done"] * 2]
    assert tm.open(tmp_path / "m").labels["time"][-1] == middle


def test_a_range_of_weekdays_or_months():
    days = pd.DataFrame({"t": pd.date_range("2024-01-01", "2024-12-31")})
    x = tm.tensor(days, modes=["t:weekday", "t:month_of_year"])
    part = x.sel(weekday=slice(None, "Fri"), month_of_year=slice("Nov", "Feb"))
    assert part.labels["month_of_year"].tolist() == ["Jan", "Feb", "Nov", "Dec"]
    assert part.to_pandas().value.sum() == ((days.t.dt.day_of_week < 5) & (days.t.dt.month % 11 <= 2)).sum()

import json
from dataclasses import replace
from datetime import UTC
from email.utils import parsedate_to_datetime

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from mail_support import mbox, message, standard_messages
from tensormill.analysis.topics import prevalence
from tensormill.analysis.topics.grouping import grouped, usual_column
from tensormill.analysis.topics.peaks import Moments
from tensormill.cli.main import invoke
from tensormill.spec.modes import ModeColumn
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe

THEMES = {
    "sea": "ship cargo dock tide crew",
    "orchard": "pear plum fruit bark leaf",
    "stage": "actor prop mask",
}
MIXES = {"2020-01": (30, 5, 10), "2020-02": (20, 5, 10), "2020-03": (5, 30, 10), "2020-05": (10, 10, 6)}
MIXES["2020-06"] = (0, 0, 3)
"""Each month's documents on each theme. The last month is all of one, but has only three."""


def stories():
    generator = np.random.default_rng(0)
    for month, counts in MIXES.items():
        for (theme, words), count in zip(THEMES.items(), counts, strict=True):
            for _ in range(count):
                text, day = " ".join(generator.choice(words.split(), 30)), generator.integers(1, 29)
                yield {"text": text, "date": f"{month}-{day:02}", "desk": f"={theme}", "tags": ["all", theme]}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    odd = [{"text": "ship", "date": date} for date in ("", "N/A", "soon", "1901-01-01")]
    rows = [*stories(), *odd, {"text": "the", "date": "2020-01-01"}]
    (file := tmp_path_factory.mktemp("stories") / "s.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return file


@pytest.fixture(scope="module")
def x(file):
    return tm.ingest_text(file, file.parent / "x")


@pytest.fixture(scope="module")
def lda(x, file):
    return tm.lda(x, rank=3, output=file.parent / "lda")


def by_theme(found):
    return {theme: one for one in found["series"] for theme in THEMES if one["words"][0] in THEMES[theme]}


def in_months(model):
    months = np.array([date[:7] for date in model.columns("document")["date"][:-1]] + [""])
    return [months == month for month in MIXES]


@pytest.mark.parametrize("fit", [tm.lda, tm.ctm])
def test_prevalence_is_the_mean_share_and_a_thin_month_is_no_peak(fit, x, where, monkeypatch):
    monkeypatch.setattr(prevalence, "_BLOCK", 50)
    model = fit(x, rank=3, threads=1)
    postings = tm.tensor(x.to_sparse()).data.partitions * 2  # So that a pass has tasks.
    found = tm.show(type(model)(replace(model.data, postings=postings)), **where)["prevalence"]
    assert (found["column"], found["unit"], found["labels"]) == ("date", "month", list(MIXES))
    assert found["documents"] == list(map(sum, MIXES.values()))
    assert found["skipped"] == {"no date": 2, "not a date": 1, "far-off date": 1, "no term": 1}
    assert found["counted"] + 5 == x.shape[1]
    means = [model.factors[1][rows].mean(axis=0) for rows in in_months(model)]
    assert np.transpose([one["shares"] for one in found["series"]]) == pytest.approx(
        np.array(means), abs=1e-6
    )
    series = by_theme(found)
    assert series["orchard"]["peak"] == pytest.approx(
        {"label": "2020-03", "documents": 45, "share": 30 / 45, "elsewhere": 20 / 109}, abs=0.03
    )
    assert series["stage"]["shares"][-1] > 0.9
    assert (series["stage"]["peak"], found["few_documents"]) == (None, [False] * 4 + [True])


def test_each_side_of_an_lsi_component_has_its_squared_cosines(x):
    model = tm.svd(x, rank=3, weighting="none")
    counts = x.to_sparse().todense()
    cosines = counts.T @ model.factors[0] / np.linalg.norm(counts, axis=0).clip(1)[:, None]
    table = tm.show(model).tables()["components"]
    for side, sign in (("positive", 1), ("negative", -1)):
        means = [np.square((sign * cosines[rows]).clip(0)).mean(axis=0) for rows in in_months(model)]
        assert table.filter(side=side)["share"].to_numpy() == pytest.approx(np.ravel(means, "F"), abs=1e-5)
    assert by_theme(tm.show(model)["prevalence"])["orchard"]["peak"]["label"] == "2020-03"


def test_documents_that_are_added_to_an_index_are_counted(x):
    found = tm.show(tm.svd(x, rank=2).add(["ship cargo"]))["prevalence"]
    assert found["skipped"]["no date"] == 3


def test_categories_go_by_size_and_a_list_puts_a_document_in_several(lda):
    found = tm.show(lda, by="TAGS")["prevalence"]
    assert dict(zip(found["labels"], found["documents"], strict=True)) == {
        "all": 154, "sea": 65, "orchard": 50, "stage": 39
    }  # fmt: skip
    assert (found["counted"], found["skipped"]) == (154, {"no tags": 4, "no term": 1})
    assert {theme: one["peak"]["label"] for theme, one in by_theme(found).items()} == {t: t for t in THEMES}


def of_shares(shares):
    """Return the prevalence of one documents x topics array for each month from January 2020."""
    labels = np.datetime_as_string(np.datetime64("2020-01") + np.arange(len(shares))).astype(object)
    parts = [*shares, np.concatenate(shares)]
    sums, squares = (np.array([(part**power).sum(axis=0) for part in parts]) for power in (1, 2))
    documents = np.array(list(map(len, parts)))
    moments = Moments(documents, sums, squares, documents[:-1])
    series = [{"component": at + 1, "side": None, "words": []} for at in range(sums.shape[1])]
    return prevalence.Prevalence(Mode("date", len(labels), labels, unit="month"), series, moments, {})


def test_groups_that_do_not_differ_seldom_have_a_peak():
    generator, alarms = np.random.default_rng(0), 0
    for _ in range(200):
        sizes = generator.integers(3, 80, 32)
        found = of_shares([generator.dirichlet(np.geomspace(0.02, 0.5, 8), size) for size in sizes])
        alarms += any(map(found.peak, range(8)))
    assert alarms <= 0.05 * 200


@pytest.mark.parametrize(
    ("usual", "added", "kind"),
    [
        ("{}", "Re: [list] Ships", "burst"),
        ("{}", "Ship {}", "peak"),
        ("{}", "", "peak"),
        ("news", "sea", "peak"),
    ],
)
def test_one_long_thread_is_a_burst_and_no_peak(usual, added, kind, tmp_path):
    rows = [("sea" if at % 40 < 8 else "stage", 1 + at // 40, usual.format(at)) for at in range(240)]
    rows += [("sea", 3, added.format(at)) for at in range(40)]
    lines = [{"text": THEMES[theme], "date": f"2020-0{month}", "Subject": one} for theme, month, one in rows]
    (file := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, lines)))
    model = tm.lda(tm.ingest_text(file, tmp_path / "x", text="text"), rank=2)
    found = by_theme(tm.show(model)["prevalence"])["sea"]
    assert found[kind] == pytest.approx(
        {"label": "2020-03", "documents": 80, "share": 0.6, "elsewhere": 0.2}, abs=0.08
    )
    assert None in (found["peak"], found["burst"])


def test_a_rise_that_no_month_proves_is_a_peak_of_several():
    counts = [10] * 8 + [25] * 4 + [10] * 8
    found = of_shares([np.eye(2)[[0] * count + [1] * (100 - count)] for count in counts])
    assert not found.single.is_raised.any()
    expected = {"label": "2020-09 to 2020-10", "documents": 200, "share": 0.25, "elsewhere": 210 / 1800}
    assert found.listing()["series"][0]["peak"] == pytest.approx(expected)
    assert np.flatnonzero(found.frame()["peak"][:20]).tolist() == [8, 9]


def grouping(values, name="date", by=None, **recipe):
    documents, recipe = (
        Mode("document", len(values), columns={name: np.array(values, object)}),
        Recipe.parse(recipe),
    )
    column = ModeColumn.parse(by) if by else usual_column(documents, recipe)
    return column and grouped(documents, column, recipe, np.ones(len(values), bool))


def times(count, step):
    return np.datetime_as_string(np.datetime64("2020-01-01T00:30") + np.arange(count) * step).tolist()


@pytest.mark.parametrize(
    ("values", "name", "first"),
    [
        (times(1000, 1), "date", "2020-01-01T00"),
        (times(1000, 30), "seen", "2020-01-01"),
        (times(3000, 120), "date", "2020-W01"),
        (times(300, 1200), "date", "2020-01"),
        (times(3000, 9000), "date", "2020"),
        (times(6, 20_000), "date", "2020-01"),
        (["2020-01", "2020-02"] * 99, "period", "2020-01"),
        (["2020-Q2", "2020-Q3"] * 99, "when", "2020-Q2"),
        (["2020-W09", "2020-W10"] * 99, "when", "2020-W09"),
        (["1999", "2000"] * 99, "Year", "1999"),
        (["1600000000", "1700000000"], "created_at", "2020"),
        (["Mon, 14 May 2001 09:39:00 -0700", "Tue, 14 May 2002 09:39:00 -0700"], "x", "2001"),
        (["1999", "2000"], "pages", None),
        (["1", "12"], "month", None),
        (["1.2.10", "1.13.11"], "version", None),
        (["Report of 2001", "May"], "title", None),
        (["", ""], "date", None),
    ],
)
def test_dates_are_found_and_binned_unasked(values, name, first):
    found = grouping(values, name)
    assert (found and found.groups.texts()[0]) == first


def test_dates_are_read_as_ingest_was_told_and_never_guessed():
    doubtful = ["01/02/2020", "03/04/2020"]
    with pytest.raises(tm.InputError, match="several ways: ingest with --date-order"):
        grouping(doubtful)
    for values, recipe, first in [
        (doubtful, {"date_order": "dmy"}, "2020-02-01"),
        (doubtful, {"time_format": "%m/%d/%Y"}, "2020-01-02"),
        (["2020-01-01T03:00:00Z"], {"timezone": "America/Chicago"}, "2019-12-31"),
    ]:
        assert grouping(values, by="date:day", **recipe).groups.texts()[0] == first


def test_dates_that_cannot_be_read_are_a_note_unless_they_are_asked_for(tmp_path):
    (file := tmp_path / "s.csv").write_text("date,text\n01/02/2020,ship\n03/04/2020,pear\n")
    model = tm.svd(tm.ingest_text(file, tmp_path / "x"), rank=1)
    assert "several ways" in tm.show(model)["warnings"][0]
    assert "several ways" in tm.report(model, tmp_path / "r.html")["warnings"][0]
    with pytest.raises(tm.InputError, match="several ways"):
        tm.show(model, by="date")


def test_the_column_and_unit_of_an_ingest_are_the_default(file, tmp_path):
    x = tm.ingest_text(file, tmp_path / "x", by="date:quarter", keep="desk", skip_bad_rows=True)
    assert tm.show(tm.svd(x, rank=2))["prevalence"]["labels"] == ["2020-Q1", "2020-Q2"]


@pytest.mark.parametrize(("tensor", "column"), [("messages", "date"), ("terms", "time")])
def test_mail_has_topics_by_month_and_by_sender(tensor, column, tmp_path):
    sent = [
        message(f"p{at % 40}@x.example", body=one["text"], date=one["date"], subject=None)
        for at, one in enumerate(stories())
    ]
    (box := tmp_path / "box").write_text(mbox(*sent))
    model = tm.lda(tm.ingest_mail(box, tmp_path / "x", tensor=tensor), rank=3)
    found = tm.show(model)["prevalence"]
    assert (found["column"], found["labels"]) == (column, list(MIXES))
    assert by_theme(found)["orchard"]["peak"]["label"] == "2020-03"
    assert tm.show(model, by="sender")["prevalence"]["groups"] == 40


def test_the_command_line_and_a_job_show_export_and_report_it(lda, file, tmp_path, capsys):
    store = str(file.parent / "lda")
    assert invoke(["show", store]) == 0
    assert "peaks in 2020-03: " in capsys.readouterr().out
    assert invoke(["show", store, "--by", "date:month"]) == 0
    assert "2020-06         3*" in capsys.readouterr().out
    assert "prevalence" not in tm.show(store, by="none")
    assert tm.export(store, tmp_path / "factors.csv")["other_parts"] == ["prevalence"]
    tm.export(store, tmp_path / "dates.parquet", part="prevalence")
    assert pl.read_parquet(tmp_path / "dates.parquet").drop("run_id").equals(tm.show(lda).tables()["topics"])
    steps = {"export": "desks.csv", "report": "desks.html"}
    (job := tmp_path / "job.toml").write_text(
        "".join(
            f'[[steps]]\nname="{command}"\ncommand="{command}"\ninput="{store}"\nby="desk"\noutput="{name}"\n'
            for command, name in steps.items()
        )
    )
    tm.run(job)
    assert set(pl.read_csv(tmp_path / "desks.csv").filter("peak")["desk"]) == {
        f"'={theme}" for theme in THEMES
    }
    assert "Topics by desk" in (tmp_path / "desks.html").read_text()
    figure = tm.figures(store)["prevalence"]
    assert ["2020-03", "45"] in [row[2:4] for row in figure.table]
    assert "2: no date" in figure.caption
    assert "up to 45" in figure.image("svg").decode()


def test_mistakes_are_named(lda, x, file, tmp_path, monkeypatch):
    undated = tm.svd(tm.ingest_text(file, tmp_path / "x", keep="desk"), rank=2)
    assert "prevalence" not in tm.show(undated)
    monkeypatch.setattr(prevalence, "_MOST_CELLS", 20)
    for call, words in [
        (lambda: tm.show(lda, by="dat"), "did you mean 'date'"),
        (lambda: tm.show(lda, by="date:decade"), "may end in :hour"),
        (lambda: tm.show(lda, by="desk:month"), "has no dates"),
        (lambda: tm.show(lda, by="date:day"), "too many: give a longer unit"),
        (lambda: tm.show(x, by="date"), "by is for"),
        (lambda: tm.report(x, tmp_path / "r.html", by="date"), "by is for"),
        (lambda: tm.export(x, tmp_path / "e.csv", by="date"), "by is for"),
        (lambda: tm.export(lda, tmp_path / "e.csv", by="date", part="nodes"), "not for nodes"),
        (lambda: tm.export(undated, tmp_path / "e.csv", part="prevalence"), "no column of dates"),
    ]:
        with pytest.raises(tm.InputError, match=words):
            call()


@pytest.mark.parametrize(
    "dates", [["0001-01-01"], ["9999-12-31"], ["0001-01-01", "9999-12-31"], ["2020-05-05"]]
)
@pytest.mark.parametrize("by", [None, "date:week", "date:hour"])
def test_any_dates_can_be_drawn(dates, by, tmp_path):
    rows = [f"{date},{word}" for date in dates for word in ("ship", "pear") * 6]
    (file := tmp_path / "s.csv").write_text("\n".join(["date,text", *rows]))
    model = tm.svd(tm.ingest_text(file, tmp_path / "x"), rank=2)
    assert "up to 12" in tm.figures(model, by=by)["prevalence"].image("svg").decode()


def test_a_burst_of_real_mail_is_there_in_its_subjects(data, tmp_path):
    box = data / "mail/linux-fpga-2019-2020.mbox.gz"
    model = tm.svd(tm.ingest_mail(box, tmp_path / "x", tensor="messages", min_df=3), rank=8)
    peak = next(
        one["burst"] for one in tm.show(model)["prevalence"]["series"] if one["words"][0] == "interrupt"
    )
    raw = [
        (
            parsedate_to_datetime(mail["date"]).astimezone(UTC).strftime("%Y-%m"),
            "interrupt" in str(mail["subject"]),
        )
        for mail in standard_messages(box, tmp_path)
    ]
    inside = [has for month, has in raw if month == peak["label"]]
    assert len(inside) == peak["documents"]
    assert np.mean(inside) > 5 * np.mean([has for month, has in raw if month != peak["label"]])

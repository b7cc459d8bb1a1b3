import re

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from support import ROOT
from tensormill.cli.main import invoke
from tensormill.spec.options.findings import ExploreOptions
from tensormill.workflow.exploring.choosing import choose_reading

LOG = ROOT / "jobs/sample/synthetic-mail.csv"


def numbers(sentence):
    return [float(found.replace(",", "")) for found in re.findall(r"\d[\d,]*(?:\.\d+)?", sentence)]


def chosen(path, **options):
    return choose_reading([str(path)], ExploreOptions.parse(options), {}).options


def shops():
    """Twelve shops by day. Four are busy at weekends, and one closes for ten days."""
    days = pl.date_range(pl.date(2023, 1, 2), pl.date(2023, 9, 30), eager=True)
    frame = pl.DataFrame({"shop": range(101, 113)}).join(days.to_frame("date"), how="cross")
    is_busy = (pl.col("shop") < 105) & (pl.col("date").dt.weekday() > 5)
    is_shut = (pl.col("shop") == 110) & pl.col("date").is_between(pl.date(2023, 7, 3), pl.date(2023, 7, 12))
    rates = frame.select(pl.when(is_shut).then(0).when(is_busy).then(300).otherwise(100)).to_series()
    return frame.with_columns(visits=np.random.default_rng(0).poisson(rates))


def test_each_planted_team_is_a_pattern_whose_rows_are_counted_right(tmp_path, where, spread):
    result = tm.explore(LOG, tmp_path, {"patterns.rank": 4, "starts": 1, "max_iter": 30}, **where)
    log, members = pl.read_csv(LOG), pl.read_csv(tmp_path / "report-patterns.csv")
    assert [one["section"] for one in result.findings] == ["Patterns"] * 4
    for finding in result.findings:
        own = dict(members.filter(pattern=finding["id"]).group_by("mode").agg("label").iter_rows())
        assert len({label.partition("@")[0][:-1] for labels in own.values() for label in labels}) == 1
        masks = [log[mode].is_in(labels) for mode, labels in own.items()]
        found = (masks[0] & masks[1]).sum()
        assert finding["sentence"].startswith(f"{found} events")
        assert f"{found / (masks[0].mean() * masks[1].sum()):.1f} times" in finding["sentence"]
        cell = finding["evidence"][0]
        rows = log.filter(
            pl.col("time").str.starts_with(cell["time"]), sender=cell["sender"], recipient=cell["recipient"]
        )
        assert len(rows) == cell["rows"]


def test_counts_give_a_weekly_pattern_and_a_closure_by_name_and_later_files_are_added(tmp_path):
    (folder := tmp_path / "in").mkdir()
    frame = shops()
    frame.filter(pl.col("date") < pl.date(2023, 7, 1)).write_csv(folder / "first.csv")
    pl.DataFrame({"shop": [110], "name": ["Harbour (old)"]}).write_csv(folder / "shops.csv")
    first = tm.explore(folder, tmp_path / "out")
    assert "modes shop, date:day, and sums the column visits" in first.choices[0]
    assert "shops.csv" in first.choices[-1]
    frame.filter(pl.col("date") >= pl.date(2023, 7, 1)).write_csv(folder / "second.csv", separator=";")
    second = tm.explore(folder, tmp_path / "out")
    (weekly,) = (one for one in second.findings if "At weekends" in one["sentence"])
    assert not weekly["new"]
    ends = frame.filter(pl.col("date").dt.weekday() > 5)
    assert sorted(numbers(weekly["sentence"])[:4]) == [101, 102, 103, 104]
    assert numbers(weekly["sentence"])[-2] == round(
        100 * ends.filter(pl.col("shop") < 105)["visits"].sum() / ends["visits"].sum()
    )
    (closure,) = (one for one in second.findings if one["id"].startswith("unusual"))
    assert closure["new"]
    assert closure["sentence"].startswith(
        "From 3 July to 12 July 2023, shop Harbour (110) has 0 visits in 10 days"
    )


@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_pattern(tmp_path, seed):
    columns = np.random.default_rng(seed).integers([40, 30, 90], size=(4000, 3))
    frame = pl.DataFrame(columns, ["user", "item", "day"]).with_columns(
        day=(pl.col("day") + 19000).cast(pl.Date)
    )
    frame.write_csv(tmp_path / "log.csv")
    result = tm.explore(tmp_path / "log.csv", tmp_path / "out", {"patterns.rank": 6})
    assert [one["sentence"] for one in result.findings if one["section"] == "Patterns"] == []


SPELLINGS = {
    "semicolons": lambda log: log.write_csv(separator=";"),
    "tabs and Windows": lambda log: "\ufeff" + log.write_csv(separator="\t", line_terminator="\r\n"),
    "a title and empty rows": lambda log: "Export of mail\n\n" + log.write_csv() + ",,\n\n",
    "quotes": lambda log: log.write_csv(quote_style="always"),
    "JSON Lines": lambda log: log.write_ndjson(),
    "other dates": lambda log: log.with_columns(
        pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M").dt.strftime("%d.%m.%Y %H:%M")
    ).write_csv(),
    "idle columns": lambda log: log.with_columns(
        id=pl.int_range(pl.len()), size=pl.int_range(pl.len()) % 97, site=pl.lit("x")
    ).write_csv(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_log_is_recognised_however_it_is_saved(tmp_path, spelling):
    (tmp_path / "log.txt").write_text(SPELLINGS[spelling](pl.read_csv(LOG)))
    assert chosen(tmp_path / "log.txt") == {
        "modes": ["sender", "recipient", "time:month"],
        "same": ["sender", "recipient"],
    }


@pytest.mark.parametrize(
    ("path", "options"),
    [
        (
            "graphs/temporal/CollegeMsg.txt.gz",
            {"modes": ["source=1", "target=2", "time=3:day"], "same": ["source", "target"]},
        ),
        ("logs/chicago-l", {"modes": ["station", "date:day"], "value": "entries"}),
        (
            "logs/football",
            {"modes": ["home_team", "away_team", "date:month"], "same": ["home_team", "away_team"]},
        ),
        ("logs/nyc-taxi.csv.gz", {"modes": ["timestamp:day"], "value": "value"}),
        ("text/bible/en.tsv.gz", {"text": ["text"]}),
        ("documents", {"format": "text", "skip_bad_rows": True}),
        *(
            (f"mail/{name}", {"tensor": "messages"})
            for name in ("", "enron-inboxes.tar.gz", "linux-fpga-2025-maildir.tar.gz")
        ),
    ],
)
def test_real_data_is_recognised(data, path, options):
    assert chosen(data / path) == options


def events(**columns):
    """2,000 events at random times of 60 days."""
    rng = np.random.default_rng(0)
    time = pl.Series(rng.integers(60 * 86_400, size=2000) + 1_704_067_200).sort()
    made = {
        name: [pattern.format(at) for at in rng.integers(10, 30, size=2000)]
        for name, pattern in columns.items()
    }
    return pl.DataFrame(made).with_columns(time=pl.from_epoch(time).dt.strftime("%Y-%m-%d %H:%M:%S"))


def test_addresses_of_hosts_are_labels_and_amounts_with_marks_are_not(tmp_path):
    events(client="10.0.3.{}", action="act {}", price="1.0{},50", weight="{}").write_csv(
        tmp_path / "a.csv", separator=";"
    )
    assert chosen(tmp_path / "a.csv") == {"modes": ["client", "action", "time:day"]}


def test_a_servers_log_is_parted_at_its_spaces(tmp_path):
    lines = (
        f'{host} - - [{time.replace(" ", "T")} +0000] "GET {page} HTTP/1.1" 200 512 "-" "Agent (a, b)"\n'
        for host, page, time in events(host="10.0.0.{}", page="/p/{}").iter_rows()
    )
    (tmp_path / "access.log").write_text("".join(lines))
    assert chosen(tmp_path / "access.log")["modes"][:2] == ["column1=1", "column6=6"]


def test_regular_readings_are_summed_and_not_counted(tmp_path):
    frame = shops().select(sensor=pl.format("s{}", "shop"), date="date", warmth=pl.col("visits") / 7 - 15)
    frame.with_columns(pressure=1000 + pl.int_range(pl.len()) % 30).write_csv(tmp_path / "a.csv")
    assert chosen(tmp_path / "a.csv") == {"modes": ["sensor", "date:day"], "value": "warmth"}


def test_one_table_of_names_among_many_logs_is_not_read_as_rows(tmp_path):
    for at, part in enumerate(events(user="u{}", action="act {}").iter_slices(10)):
        part.write_csv(tmp_path / f"day{at:03}.csv")
    pl.DataFrame({"user": ["u10"], "name": ["Ten"]}).write_csv(tmp_path / "day100-users.csv")
    reading = choose_reading([str(tmp_path)], ExploreOptions.parse({}), {})
    assert (len(reading.inputs), reading.names) == (200, [str(tmp_path / "day100-users.csv")])


def test_a_job_finds_later_tables_beside_a_readme(tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "README.txt").write_text("These are the exports of the shop.")
    first, second = events(user="u{}", action="act {}").iter_slices(1000)
    first.write_csv(folder / "a.csv")
    job = tm.explore(folder, tmp_path / "out", {"rank": 2}).job
    second.write_csv(folder / "b.csv")
    tm.run(job)
    assert tm.open(tmp_path / "out/log.zarr").summary["rows_used"] == 2000


def test_given_modes_get_a_unit_and_a_shared_set():
    assert chosen(LOG, modes="Recipient,time") == {"modes": ["Recipient", "time:month"]}
    assert chosen(LOG, modes="a=sender,b=recipient,time:week")["same"] == ["a", "b"]


def test_a_table_without_a_plain_reading_asks_for_modes_and_writes_nothing(tmp_path, capsys):
    pl.DataFrame(np.random.default_rng(0).random((50, 3)), ["x", "y", "z"]).write_csv(tmp_path / "a.csv")
    assert invoke(["explore", str(tmp_path / "a.csv"), "-o", str(tmp_path / "out")]) == 2
    assert re.search(r"a\.csv: .* x, y, z .*--modes", capsys.readouterr().err)
    assert not (tmp_path / "out").exists()


def test_an_option_of_the_ingest_is_asked_for_as_a_setting_and_then_kept(tmp_path):
    (tmp_path / "a.csv").write_text(
        "day,user\n" + "".join(f"0{1 + at % 9}/02/2024,u{at % 2}\n" for at in range(40))
    )
    with pytest.raises(tm.InputError, match=r"line 2.*--set date_order="):
        tm.explore(tmp_path / "a.csv", tmp_path / "out")
    assert (
        "1 February to 9 February 2024"
        in tm.explore(tmp_path / "a.csv", tmp_path / "out", {"date_order": "dmy"}).summary
    )
    assert "Nothing is new" in tm.explore(tmp_path / "a.csv", tmp_path / "out").news


def test_an_edited_job_stays_until_it_is_overwritten(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    job = tmp_path / "explore.toml"
    tm.explore(LOG, tmp_path, {"rank": 2})
    job.write_text(edited := job.read_text().replace("rank = 2", "rank = 4"))
    assert tm.explore(LOG, tmp_path).steps == {"log": "skipped", "patterns": "done", "report": "done"}
    with pytest.raises(tm.InputError, match="other modes"):
        tm.explore(LOG, tmp_path, modes="sender,time")
    assert job.read_text() == edited
    result = tm.explore(LOG, tmp_path, {"rank": 2}, modes="sender,time", overwrite=True)
    assert (result.news, tm.open(tmp_path / "patterns.zarr").modes) == (None, ("sender", "time"))
    assert "Nothing is new" in tm.explore(LOG, tmp_path, modes="sender,time").news
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_users_file_of_the_reports_name_is_kept(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(tm.InputError, match="already exists"):
        tm.explore(LOG, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_model_of_other_data_is_refused(tmp_path):
    x, other = (tm.ingest_table(LOG, modes=modes) for modes in ("sender,time:month", "recipient,time:month"))
    with pytest.raises(tm.InputError, match="not fitted"):
        tm.findings(x, tmp_path / "a.html", model=tm.cp(other, 2))

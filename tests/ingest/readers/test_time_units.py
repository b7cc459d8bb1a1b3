"""Bins of minutes, and times folded into a day, a week or a year."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import tensormill as tm


def cells(x):
    indices, values = x.to_coo()
    labels = zip(*(x.labels[at][rows] for at, rows in enumerate(indices)), strict=True)
    return dict(zip(labels, values.tolist(), strict=True))


def log(times):
    return "who,time\n" + "".join(f"ann,{time}\n" for time in times)


def test_cycles_follow_the_wall_clock_and_keep_their_order(table, cut, where):
    cut(2000)
    seconds = np.random.default_rng(0).integers(-(10**8), 10**9, 300).tolist()
    times = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=second) for second in seconds]
    modes = "time:weekday,time:hour_of_day,season=time:month_of_year"
    x = table(log(times), modes, timezone="America/Chicago", **where)
    local = [time.astimezone(ZoneInfo("America/Chicago")) for time in times]
    assert cells(x) == Counter((f"{time:%a}", str(time.hour), f"{time:%b}") for time in local)
    assert (x.modes, x.shape) == (("weekday", "hour_of_day", "season"), (7, 24, 12))
    assert " ".join(x.labels["weekday"]) == "Mon Tue Wed Thu Fri Sat Sun"


def test_a_cycle_keeps_its_empty_labels_through_an_append(write, tmp_path):
    files = [write("a.csv", log(["2024-01-07"])), write("b.csv", log(["2024-01-03", "2023-01-01"]))]
    options = {"modes": "who,time:weekday", "since": "2024", "append": True}
    tm.ingest_table(files, tmp_path / "x.zarr", **options)
    write("b.csv", log(["2024-01-03", "2023-01-01", "2024-01-10"]))
    x = tm.ingest_table(files, tmp_path / "x.zarr", **options)
    assert cells(x) == {("ann", "Sun"): 1, ("ann", "Wed"): 2}
    assert " ".join(x.labels["weekday"]) == "Mon Tue Wed Thu Fri Sat Sun"


def test_minutes_are_labelled_by_their_start_and_until_includes_a_whole_bin(table):
    text = log(f"2024-03-01 {clock}" for clock in ("09:14:59", "09:15:00", "09:59:59", "10:00:00"))
    x = table(text, "who,time:15min", until="2024-03-01T09:45")
    assert list(x.labels["time"]) == [f"2024-03-01T09:{minute}" for minute in ("00", "15", "30", "45")]
    assert x.to_scipy().toarray().tolist() == [[1, 1, 0, 1]]
    with pytest.raises(tm.InputError, match="minutes that divide an hour"):
        table(text, "who,time:7min")


def test_the_end_of_time_is_far_from_any_minute(table):
    x = table(
        log([*(f"2024-03-01 09:0{minute}" for minute in range(9)), "9999-12-31 00:00"]), "who,time:minute"
    )
    assert (x.shape, x.summary["rows_skipped"]) == ((1, 9), {"far-off date": 1})

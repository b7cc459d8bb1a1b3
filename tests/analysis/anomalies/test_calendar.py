"""What the calendar explains is no finding: changes of the clocks, and the weekends of a short log."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import tensormill as tm

OFFICE, ALL_DAY = np.repeat([0.1, 1, 0.1], [8, 10, 6]), np.ones(24)


def hourly(zone, start, days, profile=OFFICE, weekend=0.3):
    """Return the hours in UTC, the same by the zone's clocks, and counts that follow those."""
    utc = pl.datetime_range(start, start + timedelta(days), "1h", closed="left", time_zone="UTC", eager=True)
    local = utc.dt.convert_time_zone(zone)
    means = 2000 * profile[local.dt.hour().to_numpy()] * np.where(local.dt.weekday() > 5, weekend, 1)
    return utc, local, np.random.default_rng(0).poisson(means)


def found(folder, times, counts):
    pl.DataFrame({"time": times.dt.strftime("%Y-%m-%dT%H:%M"), "n": counts}).write_csv(folder / "log.csv")
    x = tm.ingest_table(folder / "log.csv", folder / "x", modes="time:hour", value="n")
    result = tm.anomalies(x, false_alarms=0.001)
    return [(row["kind"], row["time"], row["until"]) for row in result["findings"]], result["gaps"]


@pytest.mark.parametrize("zone", ["America/Denver", "Europe/London", "Australia/Sydney", "Asia/Tokyo"])
def test_hours_in_utc_follow_the_clocks_and_an_outage_keeps_its_time(tmp_path, zone):
    utc, _, counts = hourly(zone, datetime(2023, 1, 15), 320)
    first = (utc.dt.strftime("%m-%dT%H") == "04-05T10").arg_max()
    counts[first : first + 5] = 0
    span = ["2023-04-05T10", "2023-04-05T14"]
    assert found(tmp_path, utc, counts) == ([("drop", *span)], [span])


@pytest.mark.parametrize("days", [56, 57, 58])
def test_the_first_nights_after_a_change_of_the_clocks_are_quiet(tmp_path, days):
    utc, _, counts = hourly("Europe/Berlin", datetime(2023, 1, 30), days)
    assert found(tmp_path, utc, counts) == ([], [])


def test_the_hour_that_local_clocks_skip_is_no_outage(tmp_path):
    _, local, counts = hourly("Europe/Berlin", datetime(2023, 2, 1), 70, ALL_DAY)
    assert found(tmp_path, local, counts) == ([], [])


def test_a_cycle_that_moves_on_another_date_is_a_finding(tmp_path):
    utc, _, counts = hourly("UTC", datetime(2023, 5, 1), 60)
    counts[50 * 24 :] = counts[50 * 24 - 1 : -1].copy()
    assert ("drop", "2023-06-20T08", "2023-06-20T08") in found(tmp_path, utc, counts)[0]


def test_a_short_logs_quiet_weekends_are_no_drops_but_a_weekday_is(tmp_path):
    utc, _, counts = hourly("UTC", datetime(2023, 5, 2), 16, weekend=0.02)
    counts[8 * 24 : 9 * 24] = 0
    assert found(tmp_path, utc, counts)[0] == [("drop", "2023-05-10T00", "2023-05-10T23")]

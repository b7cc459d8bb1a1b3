"""Known events in real logs, as `anomalies` finds them and as a robust z-score by weekday does."""

import numpy as np
import polars as pl
from scipy import ndimage

import tensormill as tm
from inputs import print_header, print_row

PERIODS = {"2001 to 2008": ("2001", "2009"), "2009 to 2016": ("2009", "2017")}
TAXI_WINDOWS = {
    "marathon": ("2014-10-30T15:30", "2014-11-03T22:30"),
    "Thanksgiving": ("2014-11-25T12:00", "2014-11-29T19:00"),
    "Christmas": ("2014-12-23T11:30", "2014-12-27T18:30"),
    "New Year": ("2014-12-29T21:30", "2015-01-03T04:30"),
    "snow storm": ("2015-01-24T20:30", "2015-01-29T03:30"),
}


def weekday_z(series, window=None):
    """Return each day's distance from the median of its weekday, in robust standard deviations.

    The median is that of the `window` weeks around the day, or else of all weeks.
    """
    z = np.zeros(series.shape)
    for weekday in range(7):
        days = series[:, weekday::7]
        usual = ndimage.median_filter(days, (1, window)) if window else np.median(days, axis=1, keepdims=True)
        spread = 1.4826 * np.median(np.abs(days - usual), axis=1, keepdims=True)
        z[:, weekday::7] = (days - usual) / spread.clip(1)
    return z


def runs(is_alarm):
    """Return the row, first day and last day of each run of alarms."""
    rows, edges = np.nonzero(np.diff(is_alarm, prepend=False, append=False))
    return list(zip(rows[::2], edges[::2], edges[1::2] - 1, strict=True))


def z_drops(dense, days, stations, window, is_counted, wanted):
    """Return the z-score's drops, at the thresholds that give about the `wanted` numbers, whole and local.

    A run of days is one alarm, and so are the stations with the same run. Days on which the total has an
    alarm start none for a station.
    """

    def closest(alarms, count):
        return min(
            map(alarms, np.geomspace(2, 200, 120)), key=lambda found: abs(sum(map(is_counted, found)) - count)
        )

    total, each = weekday_z(dense.sum(axis=0, keepdims=True), window), weekday_z(dense, window)
    whole = closest(lambda limit: [(days[a], days[b], ()) for _, a, b in runs(total < -limit)], wanted[0])
    taken = {day for first, last, _ in whole for day in days[(days >= first) & (days <= last)]}

    def local(limit):
        spans = {}
        for row, first, last in runs(each < -limit):
            if not {days[first], days[last]} <= taken:
                spans.setdefault((days[first], days[last]), []).append(stations[row])
        return [(*span, named) for span, named in spans.items()]

    return whole + closest(local, wanted[1])


def overlap(drop, event):
    """Return the days that the two share, as a share of the days that either has."""
    (a, b), (c, d) = (
        np.array(span, "M8[D]").astype(int) for span in (drop[:2], (event["start"], event["end"]))
    )
    return (min(b, d) - max(a, c) + 1) / (max(b, d) - min(a, c) + 1)


def scores(drops, events):
    """Return how many days are found, how many closures have an alarm, and how many are one finding."""
    days = noticed = whole = 0
    for event in events:
        touching = [drop for drop in drops if drop[0] <= event["end"] and event["start"] <= drop[1]]
        if event["kind"] != "closure":
            days += any(not drop[2] for drop in touching)
            continue
        stations = set(event["stations"].split())
        noticed += stations <= {station for drop in touching for station in drop[2]}
        whole += any(stations <= set(drop[2]) and overlap(drop, event) >= 0.8 for drop in touching)
    return days, noticed, whole


def chicago(data, work, until=None):
    folder = data / "logs/chicago-l"
    options = {"modes": "station,date:day", "value": "entries", "until": until, "overwrite": True}
    x = tm.ingest_table(folder / "entries.csv.gz", work / "chicago.zarr", **options)
    (stations, days), dense = x.labels, np.zeros(x.shape)
    indices, values = x.to_coo()
    dense[tuple(indices)] = values
    findings = tm.anomalies(x, threads=1)["findings"]
    ours = [
        (row["time"], row["until"], row["labels"].get("station", ()))
        for row in findings
        if row["kind"] == "drop"
    ]
    listed = pl.read_csv(folder / "events.csv", schema_overrides={"stations": pl.String}).filter(
        pl.col("ratio") < 0.7
    )
    listed = listed.with_columns(end=pl.min_horizontal("end", pl.lit(days[-1])))
    print_header(
        "years",
        "method",
        "whole drops",
        "local drops",
        "holidays and storms",
        "closures with an alarm",
        "as one finding",
    )
    for name, (first, end) in PERIODS.items():
        events = listed.filter(
            pl.col("start").is_between(pl.lit(first), pl.lit(min(end, days[-1])))
        ).to_dicts()
        closures = sum(event["kind"] == "closure" for event in events)

        def is_counted(drop, first=first, end=end):
            return first <= drop[0] < end

        def counts(drops):
            return [
                sum(is_counted(drop) and bool(drop[2]) == is_local for drop in drops) for is_local in (0, 1)
            ]

        methods = {"`anomalies`": ours}
        for method, window in {"z, all weeks": None, "z, 9 weeks": 9}.items():
            methods[method] = z_drops(dense, days, stations, window, is_counted, counts(ours))
        for method, drops in methods.items() if events else ():
            totals = len(events) - closures, closures, closures
            found = (
                f"{count} of {total}" for count, total in zip(scores(drops, events), totals, strict=True)
            )
            print_row(name, method, *counts(drops), *found)


def taxi(data, work):
    file, options = data / "logs/nyc-taxi.csv.gz", {"value": "value", "overwrite": True}
    table = pl.read_csv(file).with_columns(slot=pl.col("timestamp").str.slice(11, 5))
    table.write_csv(work / "taxi.csv")
    print_header("taxi passengers", "findings", "in a window", "windows found")
    for name, modes in {
        "by half hour": "timestamp",
        "by hour": "timestamp:hour",
        "half hour x day": "slot,timestamp:day",
    }.items():
        x = tm.ingest_table(work / "taxi.csv", work / "taxi.zarr", modes=modes, **options)
        rows = tm.anomalies(x, threads=1)["findings"]
        spans = np.array([(row["time"], row["until"] or row["time"]) for row in rows], "M8[m]")
        windows = np.array(list(TAXI_WINDOWS.values()), "M8[m]")
        meets = (spans[:, :1] <= windows[:, 1]) & (spans[:, 1:] >= windows[:, 0])
        print_row(name, len(rows), meets.any(axis=1).sum(), f"{meets.any(axis=0).sum()} of {len(windows)}")

"""Modes, times, cleaning and weights, against plain Python."""

import math
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import tensormill as tm
from support import cells

BIN_LABELS = {
    "hour": lambda time: f"{time:%Y-%m-%dT%H}",
    "day": lambda time: f"{time:%Y-%m-%d}",
    "week": lambda time: f"{time:%G-W%V}",
    "month": lambda time: f"{time:%Y-%m}",
    "quarter": lambda time: f"{time.year}-Q{(time.month + 2) // 3}",
    "year": lambda time: f"{time.year}",
}


def events(count=400, seed=0):
    """(source, target, time, amount), with repeats, self-loops, rare labels, zeros and negative amounts."""
    rng = random.Random(seed)
    people = ["007", "7", "ann", "bob", "José", "Lee, M.", "NA", *(f"p{number}" for number in range(25))]
    weights = [1 / rank**1.3 for rank in range(1, len(people) + 1)]
    start = datetime(2020, 11, 20, tzinfo=UTC)
    rows = [
        (
            *rng.choices(people, weights, k=2),
            start + timedelta(hours=7 * rng.randrange(450)),
            rng.randint(-2, 9),
        )
        for _ in range(count)
    ]
    return rows + rng.choices(rows, k=count // 4)


def as_csv(rows):
    return "source,target,time,amount\n" + "".join(
        f'"{a}","{b}",{t.isoformat()},{v}\n' for a, b, t, v in rows
    )


def reference(rows, unit, options):
    """The cells of source x target x time with shared labels, and the count of rows skipped by reason."""
    skipped = Counter()

    def keep(reason, kept):
        skipped[reason] = len(rows) - len(kept)
        return kept

    rows = [(a, b, time, value if options.get("value") else 1) for a, b, time, value in rows]
    if options.get("drop_self_loops"):
        rows = keep("self-loop", [row for row in rows if row[0] != row[1]])
    rows = keep("zero", [row for row in rows if row[3]])
    if options.get("drop_repeats"):
        rows = keep("repeat", list(dict.fromkeys(rows)))
    seen = Counter(label for row in rows for label in row[:2])
    rows = keep("rare label", [r for r in rows if min(seen[r[0]], seen[r[1]]) >= options.get("min_count", 0)])

    sums, zone = defaultdict(float), ZoneInfo(options.get("timezone", "UTC"))
    for a, b, time, value in rows:
        for pair in {(a, b), (b, a)} if options.get("symmetrize") else [(a, b)]:
            sums[*pair, BIN_LABELS[unit](time.astimezone(zone))] += value
    weigh = {
        "none": lambda value: value,
        "binary": lambda value: 1,
        "log": lambda value: math.copysign(1 + math.log2(abs(value)), value),
        "log1p": lambda value: math.copysign(math.log1p(abs(value)), value),
    }[options.get("weight", "none")]
    result = {cell: weigh(value) for cell, value in sums.items() if value}
    if options.get("normalize"):
        at, squares = ["source", "target", "time"].index(options["normalize"]), Counter()
        for cell, value in result.items():
            squares[cell[at]] += value**2
        result = {cell: value / math.sqrt(squares[cell[at]]) for cell, value in result.items()}
    return result, dict(+skipped)


EVERYTHING = {
    "value": "amount",
    "drop_self_loops": True,
    "drop_repeats": True,
    "symmetrize": True,
    "min_count": 8,
    "weight": "log",
    "normalize": "time",
    "timezone": "America/Chicago",
}


def check(table, rows, unit, options, **where):
    x = table(as_csv(rows), f"source,target,time:{unit}", same="source,target", **options, **where)
    expected, skipped = reference(rows, unit, options)
    assert cells(x) == pytest.approx(expected)
    assert (x.summary["rows_read"], x.summary["rows_skipped"]) == (len(rows), skipped)
    assert x.summary["rows_used"] == len(rows) - sum(skipped.values())
    assert list(x.labels[0]) == list(x.labels[1]) == sorted(x.labels[0])
    return x


@pytest.mark.parametrize(
    "options",
    [{}, *({name: value} for name, value in EVERYTHING.items()), {"weight": "binary"}, {"weight": "log1p"}],
    ids=str,
)
def test_each_option(table, options):
    check(table, events(), "month", options)


@pytest.mark.parametrize("seed", range(8))
def test_options_together_in_any_pieces(table, cut, seed):
    rng = random.Random(seed)
    options = {name: value for name, value in EVERYTHING.items() if rng.random() < 0.6}
    cut(rng.randrange(2000, 9000), rng.randrange(40, 200))
    check(table, events(seed=seed), rng.choice(list(BIN_LABELS)), options, threads=rng.randint(1, 4))


def test_pieces_and_schedulers_change_nothing(table, cut, where):
    whole = check(table, events(), "week", EVERYTHING, threads=1)
    cut(3000)
    pieces = check(table, events(), "week", EVERYTHING, **where)
    assert len(pieces.data.partitions) > len(whole.data.partitions)
    assert (list(cells(pieces)), pieces.summary) == (list(cells(whole)), whole.summary)


@pytest.mark.parametrize("unit", BIN_LABELS)
@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_every_bin_between_the_ends_is_kept(table, unit, zone):
    rows = events(20)
    x = check(table, rows, unit, {"timezone": zone})
    first, last = min(row[2] for row in rows), max(row[2] for row in rows)
    hours = (first + timedelta(hours=n) for n in range((last - first) // timedelta(hours=1) + 1))
    assert list(x.labels["time"]) == sorted({BIN_LABELS[unit](t.astimezone(ZoneInfo(zone))) for t in hours})


def test_daylight_saving(table):
    def hours(*times, **options):
        text = "who,time\n" + "".join(f"a,{time}\n" for time in times)
        x = table(text, "who,time:hour", timezone="america/chicago", **options)
        return {hour: count for (_, hour), count in cells(x).items()}

    assert hours("2021-03-14T07:30Z", "2021-03-14T08:30Z") == {"2021-03-14T01": 1, "2021-03-14T03": 1}
    assert hours("2021-11-07T06:30Z", "2021-11-07T07:30Z", drop_repeats=True) == {"2021-11-07T01": 2}
    same_moment = "2021-07-01 12:00", "2021-07-01T17:00Z", "1625158800"
    assert hours(*same_moment, drop_repeats=True) == {"2021-07-01T12": 1}


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ({"since": "2001-05"}, "bcdef"),
        ({"until": 2001}, "abcde"),
        ({"until": "2001-Q2"}, "abcde"),
        ({"since": "2001-W20", "until": "2001-W20"}, "bcd"),
        ({"since": "2001-05-14", "until": "2001-05-14"}, "bc"),
        ({"until": "2001-05-14T09"}, "abc"),
        ({"until": "2001-05-14T09:00:00"}, "ab"),
        ({"since": "2001-05-14T11:15:00+02:00"}, "cdef"),
    ],
    ids=str,
)
def test_since_and_until(table, options, kept):
    times = "2001-04-30T23:59 2001-05-14T09:00 2001-05-14T09:30 2001-05-20T23:00 2001-06-30T23:59 2002-01-01"
    text = "who,time\n" + "".join(
        f"{who},{time}\n" for who, time in zip("abcdef", times.split(), strict=True)
    )
    x = table(text, "who,time:day", **options)
    assert "".join(x.labels["who"]) == kept
    assert sum(x.summary["rows_skipped"].values()) == 6 - len(kept)


FAR = "who,time\nold,1979-12-31\n" + "".join(f"a,2001-{month:02}-01\n" for month in range(1, 13))


def test_far_off_dates_are_set_aside_and_listed(table):
    with pytest.warns(tm.TensormillWarning, match=r"2 rows with far-off dates \(1979-12, 2044-01\)"):
        x = table(FAR + "new,2044-01-04\n", "who,time:month")
    assert (x.shape, x.summary["rows_skipped"]) == ((1, 12), {"far-off date": 2})


@pytest.mark.parametrize("options", [{"keep_far_dates": True}, {"since": "1979"}])
def test_far_off_dates_can_be_kept(table, options):
    x = table(FAR, "who,time:month", **options)
    assert (x.shape, x.summary["far_dates"]) == ((2, 22 * 12 + 1), [])


def test_placeholder_dates_at_the_ends_of_the_calendar(table):
    x = table(FAR + "b,0001-01-01T00:00Z\n", "who,time:week", timezone="Pacific/Honolulu")
    assert [far["date"] for far in x.summary["far_dates"]] == ["0001-W01", "1980-W01"]


def test_too_many_bins_are_refused(table):
    with pytest.raises(tm.InputError, match="the limit is 2,000,000"):
        table("who,time\na,1001-01-01\na,9001-01-01\n", "who,time:hour")


@pytest.mark.parametrize("order", [2, 5, 32])
def test_any_number_of_modes(table, order):
    rng = random.Random(order)
    rows = [tuple(str(rng.randrange(12)) for _ in range(order)) for _ in range(60)]
    x = table("".join(" ".join(row) + "\n" for row in rows), list(range(1, order + 1)))
    assert cells(x) == Counter(rows)
    assert x.summary["rows_merged"] == len(rows) - len(set(rows))


def test_one_column_as_two_modes_with_new_names(table):
    x = table("a=b,time\nx,2001-05-14\n", "who=a=b,year=time:year,week=time:week")
    assert (x.modes, cells(x)) == (("who", "year", "week"), {("x", "2001", "2001-W20"): 1})


def test_two_shared_label_sets(table):
    x = table("a,b,c,d\np,q,1,2\n", "a,b,c,d", same=["a,b", "c,d"])
    assert [list(labels) for labels in x.labels] == [["p", "q"], ["p", "q"], ["1", "2"], ["1", "2"]]


@pytest.mark.parametrize(
    "ids",
    [["007", "7", "10"], ["2", "10", "33"], ["+1", "0x1", "1"], ["1", "1.0", "1.00"], ["NA", "nan", "null"]],
)
def test_ids_stay_text_in_natural_order(table, ids):
    x = table("id,kind\n" + "".join(f"{id_},k\n" for id_ in ids[::-1] * 4), "id,kind")
    assert list(x.labels["id"]) == ids


def test_minimum_count_of_one_mode(table):
    x = table("a,b\np,x\np,y\nq,x\n", "a,b", min_count={"a": 2})
    assert (cells(x), x.summary["rows_skipped"]) == ({("p", "x"): 1, ("p", "y"): 1}, {"rare label": 1})


def test_zeros_are_entries_only_where_others_are_unobserved(table):
    text = "a,b,v\np,x,0\np,y,2\np,y,-2\nq,x,1\n"
    x = table(text, "a,b", value="v")
    assert (cells(x), x.summary["cells_cancelled"]) == ({("q", "x"): 1}, 1)
    x = table(text + "q,y,\n", "a,b", value="v", absent="unobserved")
    assert cells(x) == {("p", "x"): 0, ("p", "y"): 0, ("q", "x"): 1}
    assert x.summary["rows_skipped"] == {"no value": 1}


def test_a_few_heavy_labels_are_warned_of(table):
    even = "a,b\n" + "".join(f"p{number},q{number}\n" for number in range(40))
    assert table(even, "a,b").summary["warnings"] == []
    with pytest.warns(tm.TensormillWarning, match=r"in a, 71% of the weight .* 'robot'; --weight log"):
        table(even + "".join(f"robot,q{number}\n" for number in range(4)) * 5, "a,b")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"modes": []}, "at least 1"),
        ({"modes": list(range(1, 34))}, "at most 32"),
        ({"modes": "a,A"}, "two modes have one name"),
        ({"modes": "a,2"}, "every column by its header"),
        ({"modes": "0,1"}, "start at 1"),
        ({"modes": "a,t:second"}, "time bins are hour, day"),
        ({"modes": "a,b", "since": "2001"}, "need a time mode"),
        ({"header": False}, "name columns by position"),
        ({"since": "2002", "until": "2001"}, "is after until"),
        ({"since": "May 2001"}, "write it as 2001"),
        ({"same": "a,c"}, "there is no mode 'c'"),
        ({"same": "a,t"}, "cannot share labels"),
        ({"symmetrize": True}, "need a pair of modes"),
        ({"min_count": "t=2"}, "keeps its empty bins"),
        ({"min_count": "some"}, "N or MODE=N"),
        ({"min_count": 9}, "no label of a occurs 9 times"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
        ({"encoding": "klingon"}, "not a known text encoding"),
        ({"separator": "::"}, "one character"),
    ],
    ids=str,
)
def test_options_that_cannot_work(table, options, message):
    with pytest.raises(tm.InputError, match=message):
        table("a,b,t\np,q,2001-05-14\n", **{"modes": "a,b,t:day"} | options)

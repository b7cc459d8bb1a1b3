import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensormill.kernels.coordinates import Tally
from tensormill.recipes.time_bins import bin_labels, bin_numbers, main_span
from tensormill.recipes.times import TimeRule, parse_times


def read(texts, zone="UTC", **rule):
    times = parse_times(pa.array(texts, pa.string()), TimeRule(**rule))
    moments = times.wall_clock(zone).astype("M8[us]").tolist()
    return [moment if valid else None for moment, valid in zip(moments, times.valid, strict=True)]


SPELLINGS = {
    "2001-05-14T16:39:00": [
        *("2001-05-14 16:39", "2001-05-14t16:39:00z", "2001-05-14T09:39:00-07:00", "2001-05-14 18:39:00 +02"),
        *(
            "2001-05-14 16:39:00.000000001",
            "2001-05-14 16:39:00,000 UTC",
            "20010514T163900Z",
            "20010514163900",
        ),
        *("14/05/2001 16:39", "5/14/2001 4:39 PM", "14.05.01 16:39", "May 14th, 2001 at 4:39 p.m."),
        *(
            "Mon, 14 May 2001 09:39:00 -0700 (PDT)",
            "Mon May 14 11:39:00 CDT 2001",
            "14/May/2001:16:39:00 +0000",
        ),
        *("Mon May 14 2001 18:39:00 GMT+0200 (Central European Summer Time)", "2001-05-14\u00a016:39"),
        *(
            "5/14/2001 4:39\u202fPM",
            "989858340",
            " 989858340.0",
            "989858340000",
            "989858340000000",
            "9.8985834e8",
        ),
        *("989858340000000999", "2001-05-14 16:39:00 Z", "2001-05-14T18:39:00+02:00[Europe/Paris]"),
    ],
    "2001-05-14": ["2001/5/14", "14-MAY-01", "20010514", "2001年5月14日", "2001-W20", "5/14/2001 12 AM"],
    "2001-04-01": ["2001-04", "April 2001", "04/2001", "2001Q2", "Q2 2001", "200104"],
    "2001-01-01": ["2001", "2001.0"],
    "2027-01-15T09:28:20": ["1800005300"],
    "2027-01-15T10:48:21": ["1800010101"],
    "1969-12-31T23:59:59": ["-1"],
}


@pytest.mark.parametrize(("text", "iso"), [(text, iso) for iso, texts in SPELLINGS.items() for text in texts])
def test_spellings(text, iso):
    assert read([text]) == [datetime.fromisoformat(iso)]


@pytest.mark.parametrize(
    "text",
    [
        "2001-02-30",
        "2001-13-14",
        "2001-05-14 25:00",
        "2001-05-14 13:00 PM",
        "2001-05-14 16:39 IST",
        "16:39",
        "May 14",
        "5",
        "0x10",
    ],
)
def test_what_is_not_a_time_among_dates(text):
    assert read(["2001-05-14", "2001-05-15", text])[2] is None


moments = st.lists(st.datetimes(datetime(1975, 1, 1), datetime(2068, 1, 1)), min_size=1, max_size=5)


@given(moments, st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%d.%m.%y %I:%M:%S,%f %p", "%A %d %B %Y, %X.%f"]))
def test_written_times_read_back(times, pattern):
    assert read([time.strftime(pattern) for time in times], date_order="dmy") == times


@given(moments)
def test_a_given_pattern(times):
    pattern = "%j of %Y, %Hh%Mm%S"
    assert read([f"{t:{pattern}}" for t in times], pattern=pattern) == [
        t.replace(microsecond=0) for t in times
    ]


@given(moments, st.sampled_from(["America/Chicago", "Australia/Lord_Howe", "Europe/London"]))
def test_zones_agree_with_zoneinfo(times, zone):
    instants = [time.replace(tzinfo=UTC) for time in times]
    expected = [instant.astimezone(ZoneInfo(zone)).replace(tzinfo=None) for instant in instants]
    assert read([instant.isoformat() for instant in instants], zone) == expected


def test_a_stray_zero_does_not_make_day_numbers_seconds():
    times = parse_times(pa.array(["0", *map(str, range(45293, 45300))]), TimeRule())
    assert times.spellings["time_format"].doubtful_row == 1


@given(st.lists(st.datetimes(datetime(1000, 1, 8), datetime(2400, 1, 1)), min_size=1, max_size=5))
def test_bins_agree_with_the_calendar(times):
    micros = np.array(times, "M8[us]").astype(np.int64)
    for unit, pattern in {
        "hour": "%FT%H",
        "day": "%F",
        "week": "%G-W%V",
        "month": "%Y-%m",
        "year": "%Y",
    }.items():
        assert list(bin_labels(bin_numbers(micros, unit), unit)) == [time.strftime(pattern) for time in times]


@pytest.mark.parametrize(
    ("rows_by_month", "span"),
    [
        ({0: 1}, (0, 0)),
        ({0: 1, 300: 1}, (0, 300)),
        ({0: 5, 300: 500, 310: 500, 900: 2}, (300, 310)),
        ({0: 50, 300: 500, 310: 500}, (0, 310)),
        ({290: 1, 300: 1000}, (290, 300)),
        ({0: 1, 100: 500, 130: 500, 160: 500}, (0, 160)),
    ],
)
def test_only_few_and_isolated_dates_are_far_off(rows_by_month, span):
    assert (
        main_span(Tally(np.array([*rows_by_month]), np.array([*rows_by_month.values()], float)), "month")
        == span
    )


def test_damaged_times_are_read_or_marked():
    rng, texts = random.Random(0), [text for spellings in SPELLINGS.values() for text in spellings]
    splices = [*"0123456789 :-/.,+TZ\u0663²é", "", "pm", "9" * 20]
    for _ in range(150):
        column = []
        for text in rng.choices(texts, k=rng.randint(1, 4)):
            at = rng.randrange(len(text))
            column.append(text[:at] + rng.choice(splices) + text[at + rng.randrange(3) :])
        assert all(time is None or isinstance(time, datetime) for time in read(column, "Asia/Tokyo")), column


@pytest.mark.parametrize(
    ("pattern", "texts"),
    [
        ("%y%m%d", ["081109", "081110"]),
        ("%y%m%d", ["001109", "001110"]),
        ("%y%m%d", ["190105", "190106"]),
        ("%y%m%d", [f"2001{day:02}" for day in range(1, 15)]),
        ("%d%m%y", ["010299", "150399"]),
        ("%Y%j", ["2024032", "2024033"]),
        ("%y%m%d%H%M%S", ["081109203615", "081109203807"]),
        ("%y%m%d%H%M", ["2401021530", "2401021531"]),
    ],
)
def test_a_date_in_digits_is_not_taken_for_epoch_seconds(pattern, texts):
    for column in (pa.array(texts), pa.array(map(int, texts))):
        assert parse_times(column, TimeRule()).spellings["time_format"].doubtful_row == 0
        moments = parse_times(column, TimeRule(pattern)).micros.astype("M8[us]").tolist()
        assert moments == [datetime.strptime(text, pattern) for text in texts]


def test_months_in_digits_are_read_by_their_pattern():
    assert read(["190105"], pattern="%Y%m") == [datetime(1901, 5, 1)]

"""The dates in Date and Received fields. The usual forms are parsed as whole columns."""

import email.utils
import re
import time
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.charsets import Column

_USUAL = r"^(?:[A-Za-z]{3}, +)?([0-9]{1,2} [A-Za-z]{3} [12][0-9]{3} [0-9:]{8} [+-][01][0-9][0-5][0-9])(?: |$)"
_ASCTIME = r"^[A-Za-z]{3} ([A-Za-z]{3} [ 0-9]?[0-9] [0-9:]{8} [12][0-9]{3})$"
_CLOCK = re.compile(
    r"(?:(?<=\d)T|at |(?<![\d.+-])(?<!\d:))(?P<hour>\d\d?) ?(?P<mark>[:.]) ?(?P<minute>\d\d?)"
    r"(?: ?(?P=mark) ?(?P<second>\d\d?)(?:[.,]\d+)?)?(?![\d.])(?: ?(?P<half>[AP])\.?M\b\.?)?",
    re.IGNORECASE | re.ASCII,
)
_LATE_YEAR = re.compile(r"(?<= )(?:\d\d){1,2}\b")
_OFFSET = re.compile(
    r"(?<!\w)(?:GMT|UTC?)? ?([+-]|(?<=^ )(?=\d{4}))(\d\d?):?([0-5]\d)?(?!\d)", re.IGNORECASE | re.ASCII
)
_ZONE_NAME = re.compile(r'[ "(]*([A-Za-z]\w*)( DST)?')
_ZONE_HOURS = {
    name: hours
    for hours, names in {
        -10: "HST",
        -9: "AKST",
        -8: "PST AKDT",
        -7: "MST PDT",
        -6: "CST MDT",
        -5: "EST CDT",
        -4: "EDT",
        -3: "ADT BRT ART",
        -2: "BRST",
        0: "Z UT UTC GMT WET",
        1: "CET MET MEZ BST WEST WAT",
        2: "CEST MEST METDST MESZ EET SAST CAT",
        3: "EEST MSK IDT EAT",
        4: "MSD",
        5: "PKT",
        7: "WIB ICT",
        8: "HKT SGT AWST",
        9: "JST KST",
        9.5: "ACST",
        10: "AEST",
        10.5: "ACDT",
        11: "AEDT",
        12: "NZST",
        13: "NZDT",
    }.items()
    for name in names.split()
}
"""RFC 5322 gives the American ones. Others that several places share, such as IST, are not here."""
_MAX_LENGTH = 200
_HOUR, _DAY = 3600, 86_400
_YEAR = 365 * _DAY
_YEARS_1_TO_9999 = (-62_135_596_800, 253_402_300_799)


def parse_dates(dates: pl.Series) -> pl.DataFrame:
    """Return the `seconds` since 1970, or null, and whether each `has_unknown_zone` and so counts as UTC."""
    seconds = dates.str.extract(_USUAL).str.to_datetime("%d %b %Y %H:%M:%S %z", strict=False, cache=False)
    seconds, has_unknown_zone = seconds.dt.epoch("s"), np.zeros(len(dates), bool)
    if seconds.count() < dates.count():
        plain = dates.str.extract(_ASCTIME).str.to_datetime("%b %e %H:%M:%S %Y", strict=False, cache=False)
        seconds = seconds.fill_null(plain.dt.epoch("s"))
        odd = (seconds.is_null() & dates.is_not_null()).arg_true()
        parsed = [_odd_date(" ".join(text[:_MAX_LENGTH].split())) for text in dates.gather(odd)]
        seconds = seconds.scatter(odd, pl.Series([moment for moment, _ in parsed], dtype=pl.Int64))
        has_unknown_zone[odd.to_numpy()] = [is_unknown for _, is_unknown in parsed]
    return pl.DataFrame({"seconds": seconds, "has_unknown_zone": has_unknown_zone})


def is_possible(seconds: Column) -> Column:
    """Rule out times before 1971, when there was no mail and a clock was at zero, and from next year."""
    return seconds.is_between(_YEAR, int(time.time()) + _YEAR).fill_null(False)


def _odd_date(text: str) -> tuple[int | None, bool]:
    """Parse an unusual date. The clock and zone are read here, as Python passes over PM and most zones."""
    with suppress(ValueError, OverflowError, IndexError):
        if clock := _CLOCK.search(text):
            before, after = text[: clock.start()], text[clock.end() :]
            if not _has_year(before) and (year := _LATE_YEAR.search(after)):
                before, after = f"{before} {year[0]}", after[: year.start()] + after[year.end() :]
            offset, hour = _offset(after), int(clock["hour"])
            if clock["half"] and hour <= 12:
                hour = hour % 12 + (12 if clock["half"] in "Pp" else 0)
            second = min(int(clock["second"] or 0), 59)
            moment = _day(before).replace(hour=hour, minute=int(clock["minute"]), second=second)
        else:
            moment, offset = datetime.fromisoformat(text), 0
        seconds = int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) - (offset or 0)
        if _YEARS_1_TO_9999[0] <= seconds <= _YEARS_1_TO_9999[1]:
            return seconds, offset is None
    return None, False


def _has_year(day: str) -> bool:
    return len(re.findall(r"\d+", day)) > 1


def _day(text: str) -> datetime:
    if numbers := re.search(r"\b(\d{4})[-/.](\d\d?)[-/.](\d\d?)\b", text):
        return datetime(int(numbers[1]), int(numbers[2]), int(numbers[3]))
    midnight = f"{text.replace(',', ', ')} 00:00 +0000"
    if not (_has_year(text) and (parts := email.utils.parsedate_tz(midnight))):
        raise ValueError(text)
    return datetime(parts[0] + (1900 if 100 <= parts[0] < 200 else 0), *parts[1:3])  # As RFC 5322 says.


def _offset(text: str) -> int | None:
    """Return the seconds east of UTC that `text` states: 0 if it has no zone, and None if that is unknown."""
    if number := _OFFSET.search(text):
        seconds = int(number[2]) * _HOUR + int(number[3] or 0) * 60
        return None if seconds >= _DAY else -seconds if number[1] == "-" else seconds
    if not (name := _ZONE_NAME.match(text)):
        return 0
    if (hours := _ZONE_HOURS.get(name[1].upper())) is None:
        return None
    return int(hours * _HOUR) + (_HOUR if name[2] else 0)

"""The periods that `since` and `until` name."""

import re
from calendar import monthrange
from datetime import date, datetime, time, timedelta, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

_MONTHS = re.compile(r"(?P<year>\d{4})(?:-(?P<month>\d{1,2})|-?Q(?P<quarter>[1-4]))?")
_LENGTHS = {
    r"\d{4}-?W\d\d": timedelta(weeks=1),
    r"\d{4}-?(?:\d\d-?\d\d|W\d\d-?\d)": timedelta(days=1),
    r"\d{4}-?\d\d-?\d\d[T ]\d\d": timedelta(hours=1),
}
_OFFSET = re.compile(r"[+-]\d\d:\d\d")
_TICK = timedelta(microseconds=1)


def period(text: str, zone: str = "UTC") -> tuple[datetime, datetime]:
    """Return the first and last wall-clock moments in `zone` of an ISO time, or of a time bin's label."""
    text = text.upper()
    try:
        if match := _MONTHS.fullmatch(text):
            year, last = int(match["year"]), int(match["month"] or 3 * int(match["quarter"] or 4))
            first = last if match["month"] else last - 2 if match["quarter"] else 1
            last_day = date(year, last, monthrange(year, last)[1])
            return datetime(year, first, 1), datetime.combine(last_day, time.max)
        moment = datetime.fromisoformat(text)
        length = next((span for form, span in _LENGTHS.items() if re.fullmatch(form, text)), _TICK)
        if moment.tzinfo:
            moment = moment.astimezone(fixed_offset(zone) or ZoneInfo(zone)).replace(tzinfo=None)
        return moment, moment + (length - _TICK)
    except (ValueError, OverflowError):
        raise ValueError(
            "write it as 2001, 2001-Q2, 2001-05, 2001-W20, 2001-05-14 or 2001-05-14T09:30:00"
        ) from None


def checked_period(value: Any) -> Any:
    """Return a period's text, also from the date and number types that TOML and Python callers use."""
    if value is None:
        return None
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    period(text)
    return text


def fixed_offset(zone: str) -> tzinfo | None:
    """Return the zone that a name such as +05:30 stands for; None for any other name."""
    return datetime.strptime(zone, "%z").tzinfo if _OFFSET.fullmatch(zone) else None


def checked_zone(name: str) -> str:
    try:
        return name if fixed_offset(name) else ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower():
                return known
        raise ValueError("not a time zone; use a name such as UTC, America/Chicago or +05:30") from None

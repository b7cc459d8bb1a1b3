"""The periods that `since` and `until` name."""

import re
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(\d{1,2}))?")
_TICK = timedelta(microseconds=1)


def period(text: str, zone: str = "UTC") -> tuple[datetime, datetime]:
    """The first and last wall-clock moments in `zone` of a year, a month, a day or an ISO time."""
    try:
        if match := _YEAR_OR_MONTH.fullmatch(text):
            year, month = int(match[1]), int(match[2] or 12)
            last_month = datetime(year, month, 1)
            first = last_month if match[2] else datetime(year, 1, 1)
            return first, datetime(year + month // 12, month % 12 + 1, 1) - _TICK
        moment = datetime.fromisoformat(text)
        if len(text) <= len("2000-01-01"):
            return moment, moment + (timedelta(days=1) - _TICK)
        if moment.tzinfo:
            moment = moment.astimezone(ZoneInfo(zone)).replace(tzinfo=None)
    except (ValueError, OverflowError):
        raise ValueError("write it as 2001, 2001-05, 2001-05-14 or 2001-05-14T09:30:00") from None
    return moment, moment


def checked_period(value: Any) -> Any:
    """A period's text, also from the date and number types that TOML and Python callers use."""
    if value is None:
        return None
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    period(text)
    return text


def checked_zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        for known in available_timezones():
            if known.lower() == name.lower():
                return known
        raise ValueError("not a time zone; use a name such as UTC or America/Chicago") from None

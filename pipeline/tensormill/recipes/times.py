"""Times, from ISO text, other usual spellings, epoch numbers and typed columns."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.calendar_dates import parse_dates
from tensormill.recipes.columns import ROW_BY_ROW, Spelling, is_text, matches, to_numpy, try_cast
from tensormill.spec.errors import InputError
from tensormill.spec.period import fixed_offset

SECOND = 1_000_000
DAY = 86_400 * SECOND
PLAIN_TIME_TYPES = (pa.timestamp("us"), pa.timestamp("us", "UTC"), pa.int64())
"""What Arrow itself can read times as."""
PATTERNS_SHOWN = {"epoch": "epoch", "YYYYMM": "%Y%m"}
"""What numbers mean that could mean something else, once others in their column have shown it."""
_MICROS_PER = {"s": SECOND, "ms": 1000}
_EARLIEST, _LATEST = (np.datetime64(day, "us").astype(np.int64) for day in ("0001-01-01", "10000-01-01"))
_YEAR_100 = np.datetime64("0100-01-01", "us").astype(np.int64)
_EXCEL_1970 = 25_569
_EXCEL_LIKELY = (20_000, 60_000)
_LIKELY_EPOCH = (315_532_800, 2_208_988_800)
"""1980 to 2040, in seconds."""
_DATE_DIGITS = (4, 6, 8, 10, 12, 14)
_FIRST_YEARS = {4: 1000, 10: 1950}
"""The earliest year, by the count of digits. Epoch seconds have ten, and begin with 18 from 2027 on."""
_ZONE_HOURS = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2} | {
    f"{zone}{season}t": hours + 1 if season == "d" else hours
    for zone, hours in {"e": -5, "c": -6, "m": -7, "p": -8}.items()
    for season in "sd"
}
_CLOCK = (
    r"^(?<before>.*?)(?:[\st:,_]|^)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    rf"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?:(?<zone>{'|'.join(_ZONE_HOURS)})\b)?"
    r"\s*(?:(?<sign>[+-])(?<hours>\d\d?):?(?<minutes>\d\d)?\b(?:\[[a-z_/]+\])?)?"
    r"(?:\s*\([a-z ]+\))?(?<after>.*)$"
)
AFTER_CLOCK = re.compile(
    rf"[ap]\.?m\.?|{'|'.join(_ZONE_HOURS)}|[+-](?:0\d|1[0-4]):?(?:00|30|45)\]?", re.IGNORECASE
)
"""A word that belongs to the time of day before it."""


class TimeRule(NamedTuple):
    pattern: str | None = None
    date_order: str | None = None


@dataclass
class Times:
    micros: np.ndarray
    """Microseconds since 1970: in UTC where `zoned`, and on the wall clock elsewhere."""
    zoned: np.ndarray
    valid: np.ndarray
    spellings: dict[str, Spelling] = field(default_factory=dict)

    def wall_clock(self, zone: str) -> np.ndarray:
        if zone == "UTC" or not self.zoned.any():
            return self.micros
        if offset := _offset_micros(zone):
            return np.where(self.zoned, (self.micros + offset).clip(_EARLIEST, _LATEST - 1), self.micros)
        zoned = self._series().dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        local = zoned.dt.replace_time_zone(None)
        return np.where(self.zoned, local.to_physical().to_numpy().clip(_EARLIEST, _LATEST - 1), self.micros)

    def instants(self, zone: str) -> np.ndarray:
        """Return numbers that are equal for equal moments, however those were spelt."""
        if zone == "UTC" or self.zoned.all():
            return self.micros
        if offset := _offset_micros(zone):
            return np.where(self.zoned, self.micros, self.micros - offset)
        placed = self._series().dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        placed = placed.to_physical()
        return np.where(self.zoned | placed.is_null().to_numpy(), self.micros, placed.fill_null(0).to_numpy())

    def _series(self) -> Any:
        import polars as pl

        return pl.Series(self.micros).cast(pl.Datetime("us"))


def _offset_micros(zone: str) -> int:
    offset = fixed_offset(zone)
    return (offset.utcoffset(None) or timedelta()) // timedelta(microseconds=1) if offset else 0


def parse_times(column: pa.Array, rule: TimeRule) -> Times:
    times = _parse(column, rule)
    times.valid = times.valid & (times.micros >= _EARLIEST) & (times.micros < _LATEST)
    if not times.valid.all():
        times.micros = np.where(times.valid, times.micros, 0)
    return times


def _parse(column: pa.Array, rule: TimeRule) -> Times:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        zone = getattr(column.type, "tz", None)
        unit = getattr(column.type, "unit", "ms")
        ticks = column.cast(pa.timestamp(unit if unit in _MICROS_PER else "us", zone), safe=False)
        times = _from_column(ticks.cast(pa.int64()), zoned=zone is not None)
        if factor := _MICROS_PER.get(unit):  # Arrow's own cast would wrap an end-of-time marker around.
            times.micros = times.micros.clip(-(2**62) // factor, 2**62 // factor) * factor
        return times
    if rule.pattern and rule.pattern not in ("epoch", "excel"):
        return _from_pattern(column.cast(pa.string()), rule.pattern)
    if not is_text(column):
        return _from_numbers(column, rule.pattern)
    for target in PLAIN_TIME_TYPES:
        if (typed := try_cast(column, target)) is not None:
            return _parse(typed, rule)
    text = pc.utf8_trim_whitespace(column)
    numeric = matches(text, r"^-?\d+(?:[.,]\d+)?(?:[eE]\+?\d\d?)?$")
    if not numeric.any():
        return _from_text(text, rule.date_order)
    digits = pc.replace_substring(pc.if_else(pa.array(numeric), text, None), ",", ".")
    numbers = _from_numbers(digits.cast(pa.float64()), rule.pattern)
    if numeric.all():
        return numbers
    words = _from_text(pc.if_else(pa.array(numeric), None, text), rule.date_order)
    if words.valid.sum() > numeric.sum():
        # Among dates, a small number is a slip and not a moment in 1970.
        numbers.valid &= np.abs(numbers.micros) > 1000 * DAY
    return Times(
        np.where(numeric, numbers.micros, words.micros),
        np.where(numeric, numbers.zoned, words.zoned),
        np.where(numeric, numbers.valid, words.valid),
        {option: one._replace(proof=None) for option, one in (numbers.spellings | words.spellings).items()},
    )


def _from_column(micros: pa.Array, *, zoned: bool) -> Times:
    valid = to_numpy(micros.is_valid()) if micros.null_count else np.ones(len(micros), bool)
    filled = micros.fill_null(0) if micros.null_count else micros
    return Times(to_numpy(filled), np.full(len(micros), zoned), valid)


def _from_pattern(column: pa.Array, pattern: str) -> Times:
    import polars as pl

    # Polars counts %f in nanoseconds, and takes no hour without its minute.
    text, spelt = pl.Series(column).str.strip_chars(), pattern.replace(".%f", "%.f")
    if re.fullmatch("(%[yYmdjHMS])+", pattern):  # As a number, 081109 loses its first digit.
        width = len(datetime(2001, 1, 1).strftime(pattern))
        is_number = text.str.contains(rf"^\d{{{max(1, width - 3)},}}$")
        text = text.str.zfill(width).zip_with(is_number.fill_null(False), text)
    if re.search("%-?[HI]", spelt) and not re.search("%-?M", spelt):
        text, spelt = text + " 00", spelt + " %M"
    try:
        parsed = text.str.to_datetime(spelt, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"time_format {pattern!r} cannot be used: {str(error).splitlines()[0]}") from None
    times = _parse(parsed.to_arrow(), TimeRule())
    times.valid &= times.micros >= _YEAR_100  # %Y also takes two digits, as a year of the first century.
    return times


def _from_numbers(column: pa.Array, meaning: str | None) -> Times:
    numbers = to_numpy(column if pa.types.is_int64(column.type) else column.cast(pa.float64(), safe=False))
    valid = (numbers > -(2**62)) & (numbers < 2**62)
    present = numbers
    if not valid.all():
        numbers, present = np.where(valid, numbers, 0), numbers[valid]
    least, most = (present.min(), present.max()) if len(present) else (0, 0)
    spelling = ROW_BY_ROW
    if meaning is None and len(present):
        sample = present[:: max(1, len(present) // 1000)]
        digits = len(str(int(np.median(sample))))
        dates = _from_digits(sample, digits).valid.mean() if digits in _DATE_DIGITS else 0
        could_be_days = _could_be_days(sample).mean()
        # 200105 is a month, unless it stands among such numbers as 200131. 190105 is hardly one in 1901.
        is_day_likelier = digits == 6 and could_be_days > 0.75
        is_day_likelier &= could_be_days > dates or np.median(sample) // 10**4 != 20
        is_day_likelier |= digits == 4 and bool(_is_short_date(sample).all())
        if dates > 0.75 and not is_day_likelier:
            times = _from_digits(numbers, digits)
            times.spellings["time_format"] = Spelling(
                "YYYYMMDDhhmmss"[:digits], proof=lambda: valid & _are_only_dates(present, digits)
            )
            return times
        if dates >= 0.5 or could_be_days > 0.75:
            spelling = Spelling(None, int(_could_be_days(numbers).argmax()))
        else:
            spelling = Spelling("epoch", proof=lambda: valid & _are_only_epochs(present))
    if meaning == "excel":
        micros = np.rint((numbers - float(_EXCEL_1970)) * 86_400_000) * 1000
    elif max(most, -least) < 1e11:
        micros = numbers * SECOND
    else:
        # 1e11 seconds is the year 5138, so larger numbers are milli-, micro- or nanoseconds.
        size = np.abs(numbers)
        factors = np.select([size < 1e11, size < 1e14], [SECOND, 1000], 1)
        micros = np.where(size < 1e17, numbers * factors, numbers // 1000)
    if micros.dtype.kind == "f":
        micros = np.rint(micros.clip(-(2.0**62), 2.0**62)).astype(np.int64)
    return Times(micros, np.full(len(micros), meaning != "excel"), valid, {"time_format": spelling})


def _are_only_dates(numbers: np.ndarray, digits: int) -> bool:
    """Return whether all are dates of so many digits that begin with a whole year, and none is YYMMDD too."""
    return digits != 6 and bool((_from_digits(numbers, digits).valid & ~_is_short_date(numbers)).all())


def _are_only_epochs(numbers: np.ndarray) -> bool:
    """Return whether none could be a date of any kind."""
    lengths = [digits for digits in _DATE_DIGITS if numbers.min() < 10**digits <= 10.0 * numbers.max()]
    could_be_dates = any(_from_digits(numbers, digits).valid.any() for digits in lengths)
    return not (could_be_dates or _could_be_days(numbers).any())


def _could_be_days(numbers: np.ndarray) -> np.ndarray:
    """Return which are as likely a spreadsheet's day, 2001.05 or a date's digits as an unusual epoch time."""
    seconds = np.where(numbers < 1e11, numbers, numbers // 1000)
    is_unusual = (seconds < _LIKELY_EPOCH[0]) | (seconds > _LIKELY_EPOCH[1])
    if not is_unusual.any():
        return is_unusual
    year = numbers % 10**4
    year_last = _is_day_and_month(numbers // 10**6, numbers // 10**4 % 100) & (year >= 1900) & (year < 2100)
    year, day = numbers // 1000, numbers % 1000
    ordinal = (year >= 1900) & (year < 2100) & (day >= 1) & (day <= 366)
    excel = (numbers > _EXCEL_LIKELY[0]) & (numbers < _EXCEL_LIKELY[1])
    short = _is_short_date(numbers) | _is_day_and_month(numbers // 10**4, numbers // 100 % 100)
    for clock in (2, 4, 6):  # YYMMDD with hh, hhmm or hhmmss.
        has_clock = _from_digits(numbers + 20 * 10 ** (6 + clock), 8 + clock).valid
        short |= has_clock & is_unusual & (numbers >= 10 ** (4 + clock)) & (numbers < 10 ** (6 + clock))
    return excel | ((numbers >= 1900) & (numbers < 2100)) | year_last | ordinal | short


def _is_short_date(numbers: np.ndarray) -> np.ndarray:
    """Return which could be YYMMDD, which as a number has lost the zeros of the years 2000 to 2009."""
    return (numbers > 0) & (numbers < 10**6) & _from_digits(numbers + 20 * 10**6, 8).valid


def _is_day_and_month(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    low, high = np.minimum(first, second), np.maximum(first, second)
    return (low >= 1) & (low <= 12) & (high <= 31)


def _from_digits(numbers: np.ndarray, digits: int) -> Times:
    """Read numbers such as 2001, 20010514 or 20010514163900."""
    valid = (numbers % 1 == 0) & (numbers >= 10 ** (digits - 1)) & (numbers < 10**digits)
    full = np.where(valid, numbers, 0).astype(np.int64) * 10 ** (14 - digits)
    full += {4: 101, 6: 1}.get(digits, 0) * 10**6  # A year or a month begins on its first day.
    year = full // 10**10
    month, day, hour, minute, second = (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1)
    valid &= (year >= _FIRST_YEARS.get(digits, 1800)) & (year <= 2200) & (month >= 1) & (month <= 12)
    valid &= (days.astype("M8[M]") == months) & (hour < 24) & (minute < 60) & (second < 60)
    micros = days.astype(np.int64) * DAY + (hour * 3600 + minute * 60 + second) * SECOND
    return Times(micros, np.zeros(len(micros), bool), valid)


def _from_text(column: pa.Array, date_order: str | None) -> Times:
    """Take the clock and zone out of each value with one expression; what remains is a calendar date."""
    import polars as pl

    text = (
        pl.Series("text", column)
        .str.to_lowercase()
        .str.replace(r"^(\d{8})t(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
        .str.replace(r"(\s\d\d?)\s?([ap]m)$", "$1:00$2")
    )
    parts = text.str.extract_groups(_CLOCK).struct.unnest().with_columns(text)

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    half, hour = pl.col("half"), number("hour")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    offset = (number("hours") * 60 + number("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    named = pl.col("zone").replace_strict(_ZONE_HOURS, default=0, return_dtype=pl.Int64) * 60
    minutes = hour * 60 + number("minute") - pl.when(pl.col("sign").is_null()).then(named).otherwise(offset)
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    clock = parts.select(
        date=pl.coalesce(pl.col("before") + " " + pl.col("after"), "text")
        .str.strip_chars(" []")
        .fill_null(""),
        micros=(minutes * 60 + number("second").clip(0, 59)) * SECOND + fraction,
        zoned=pl.col("zone").is_not_null() | pl.col("sign").is_not_null(),
        valid=(number("hour") < pl.when(half.is_null()).then(24).otherwise(13))
        & (number("minute") < 60)
        & (number("second") <= 60)
        & (number("hours") <= 14)
        & (number("minutes") < 60),
    )
    dates = clock["date"].to_arrow(compat_level=pl.CompatLevel.oldest()).dictionary_encode()
    codes = to_numpy(dates.indices)
    days, spelling = parse_dates(dates.dictionary.to_pylist(), date_order)
    if spelling.doubtful_row is not None:
        spelling = Spelling(None, int((codes == spelling.doubtful_row).argmax()))
    if proof := spelling.proof:
        spelling = spelling._replace(proof=lambda: np.broadcast_to(proof(), len(days))[codes])
    micros = np.array([day or 0 for day in days], np.int64)[codes] * DAY + clock["micros"].to_numpy()
    valid = np.array([day is not None for day in days], bool)[codes] & clock["valid"].to_numpy()
    return Times(micros, clock["zoned"].to_numpy(), valid, {"date_order": spelling})

"""The header fields of many messages as columns, and the dates and ids in them."""

import email.errors
import email.header
import email.utils
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pyarrow as pa

from tensormill.ingest.mail.mailboxes import Messages
from tensormill.kernels.mail_lines import header_fields
from tensormill.recipes.columns import from_numpy

MAX_FIELD_BYTES = 1 << 20
_MAX_SHOWN = 998
_USUAL_DATE = (
    r"^(?:[A-Za-z]{3}, +)?([0-9]{1,2} [A-Za-z]{3} [12][0-9]{3} [0-9:]{8} [+-][01][0-9][0-5][0-9])(?: |$)"
)
_DAY = 86_400
_YEAR = 365 * _DAY
_YEARS_1_TO_9999 = (-62_135_596_800, 253_402_300_799)


class Headers:
    def __init__(self, messages: Messages, names: Sequence[str]) -> None:
        self._names, self._count = list(names), len(messages.starts)
        self._fields, self.bodies = header_fields(messages.data, messages.starts, messages.ends, names)
        bounds = np.append(self._fields[:, 2:].ravel(), len(messages.data))
        buffers = [None, pa.py_buffer(bounds), pa.py_buffer(messages.data)]
        self._spans = pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)

    def count(self, names: Sequence[str]) -> np.ndarray:
        """How many fields with these names each message has."""
        return np.bincount(self._fields[self._named(names), 0], minlength=self._count)

    def oversized(self) -> np.ndarray:
        is_long = self._fields[:, 3] - self._fields[:, 2] > MAX_FIELD_BYTES
        return np.bincount(self._fields[is_long, 0], minlength=self._count) > 0

    def every(self, names: Sequence[str]) -> pl.DataFrame:
        rows = self._named(names)
        return pl.DataFrame({"message": self._fields[rows, 0], "value": self._values(rows)})

    def first(self, name: str, wanted: np.ndarray | None = None) -> pl.Series:
        """Per message; null where there is none, or it is not `wanted`."""
        rows = self._named([name])
        rows = rows if wanted is None else rows[wanted[self._fields[rows, 0]]]
        messages, firsts = np.unique(self._fields[rows, 0], return_index=True)
        places = np.full(self._count, len(messages))
        places[messages] = np.arange(len(messages))
        return self._values(rows[firsts]).extend_constant(None, 1).gather(places)

    def _named(self, names: Sequence[str]) -> np.ndarray:
        return np.flatnonzero(np.isin(self._fields[:, 1], [self._names.index(name) for name in names]))

    def _values(self, rows: np.ndarray) -> pl.Series:
        raw = self._spans.take(from_numpy(2 * rows))
        try:
            text = pl.Series(raw.cast(pa.large_string()))
        except pa.ArrowInvalid:
            text = pl.Series([value.decode(errors="replace") for value in raw.to_pylist()], dtype=pl.String)
        return text.str.replace_all(r"\r?\n[ \t]+", " ").str.strip_chars()


def all_decoded(texts: pl.Series) -> pl.Series:
    texts = texts.str.replace_all(r"\s+", " ").str.head(_MAX_SHOWN)
    encoded = texts.str.contains("=?", literal=True).arg_true()
    return texts.scatter(encoded, pl.Series(map(decoded, texts.gather(encoded)), dtype=pl.String))


def decoded(text: str) -> str:
    """With its encoded words (RFC 2047) spelt out."""
    if "=?" in text:
        with suppress(ValueError, LookupError, email.errors.MessageError):
            text = str(email.header.make_header(email.header.decode_header(text[:_MAX_SHOWN])))
    return " ".join(text.encode(errors="replace").decode().split())


def parse_dates(dates: pl.Series) -> pl.Series:
    """Seconds since 1970 in UTC, or null. A date without a usable zone is taken to be in UTC."""
    usual = dates.str.extract(_USUAL_DATE).str.to_datetime("%d %b %Y %H:%M:%S %z", strict=False, cache=False)
    seconds = usual.dt.epoch("s")
    odd = (seconds.is_null() & dates.is_not_null()).arg_true()
    return seconds.scatter(odd, pl.Series([_odd_date(text) for text in dates.gather(odd)], dtype=pl.Int64))


def is_possible(seconds: pl.Expr) -> pl.Expr:
    """There was no mail before 1971, which rules out a clock at zero; and none comes from next year."""
    return seconds.is_between(_YEAR, int(time.time()) + _YEAR)


def _odd_date(text: str) -> int | None:
    try:
        if parts := email.utils.parsedate_tz(text):
            offset = parts[9] if parts[9] and abs(parts[9]) < _DAY else 0
            year = parts[0] + 1900 * (100 <= parts[0] < 200)  # RFC 5322 reads three digits so.
            seconds = datetime(year, *parts[1:5], min(parts[5], 59), tzinfo=UTC).timestamp() - offset
        else:
            moment = datetime.fromisoformat(text)
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
    return int(seconds) if _YEARS_1_TO_9999[0] <= seconds <= _YEARS_1_TO_9999[1] else None


def message_ids(values: pl.Series, *, last: bool = False) -> pl.Series:
    """The first or last id in each value, without its brackets; null if there is none."""
    bracketed = values.str.extract(r"<([^<>]+)>[^<]*$" if last else r"<([^<>]+)>")
    bare = values.str.extract(r"^([^ <>]+)$")
    return bracketed.zip_with(bracketed.is_not_null(), bare).str.replace_all(" ", "", literal=True)

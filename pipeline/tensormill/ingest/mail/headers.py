"""The header fields of many messages as columns, and the dates and ids in them."""

import email.errors
import email.header
import email.utils
import itertools
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tensormill.ingest.mail.mailboxes import Messages

MAX_FIELD_BYTES = 1 << 20
_MAX_SHOWN = 998
_USUAL_DATE = (
    r"^(?:[A-Za-z]{3}, +)?([0-9]{1,2} [A-Za-z]{3} [12][0-9]{3} [0-9:]{8} [+-][01][0-9][0-5][0-9])(?: |$)"
)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_UNFOLDED = pl.col("value").str.replace_all(r"\r?\n[ \t]+", " ").str.strip_chars()
_DAY = 86_400
_YEAR = 365 * _DAY
_YEARS_1_TO_9999 = (-62_135_596_800, 253_402_300_799)


class Headers:
    """A value goes on through its folded lines. A line that is no field is passed over."""

    def __init__(self, messages: Messages, names: Sequence[str]) -> None:
        data, starts, ends = messages.data, messages.starts.tolist(), messages.ends.tolist()
        blanks = map(_BLANK_LINE.search, itertools.repeat(data), starts, ends)
        self.bodies = [blank.end() if blank else end for blank, end in zip(blanks, ends, strict=True)]
        texts = [
            data[start:end].decode(errors="replace") for start, end in zip(starts, self.bodies, strict=True)
        ]
        pattern = rf"(?m)^(?i-u:{'|'.join(names)})[ \t]*:.*(?:\n[ \t].*)*"
        parts, self._count = pl.col("field").str.splitn(":", 2), len(texts)
        self._fields = (
            pl.DataFrame({"message": np.arange(len(texts)), "field": pl.Series(texts, dtype=pl.String)})
            .with_columns(pl.col("field").str.extract_all(pattern))
            .explode("field")
            .drop_nulls()
            .select(
                "message",
                name=parts.struct[0].str.strip_chars_end().str.to_lowercase(),
                value=parts.struct[1],
            )
        )

    def count(self, names: Sequence[str]) -> np.ndarray:
        """How many fields with these names each message has."""
        return self._counted(pl.col("name").is_in(names))

    def oversized(self) -> np.ndarray:
        return self._counted(pl.col("value").str.len_bytes() > MAX_FIELD_BYTES) > 0

    def every(self, names: Sequence[str]) -> pl.DataFrame:
        return self._fields.filter(pl.col("name").is_in(names)).select("message", _UNFOLDED)

    def first(self, name: str, wanted: np.ndarray | None = None) -> pl.Series:
        """Per message; null where there is none, or it is not `wanted`."""
        named = self._fields.filter(pl.col("name") == name)
        messages, rows = np.unique(named["message"].to_numpy(), return_index=True)
        if wanted is not None:
            messages, rows = messages[wanted[messages]], rows[wanted[messages]]
        places = np.full(self._count, len(messages))
        places[messages] = np.arange(len(messages))
        return named[rows].select(_UNFOLDED).to_series().extend_constant(None, 1).gather(places)

    def _counted(self, condition: pl.Expr) -> np.ndarray:
        return np.bincount(self._fields.filter(condition)["message"].to_numpy(), minlength=self._count)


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

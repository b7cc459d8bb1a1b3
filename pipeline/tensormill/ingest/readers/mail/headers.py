"""The header fields of many messages as columns, and the ids in them."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.charsets import text_of
from tensormill.ingest.readers.mail.mailboxes import Messages

MAX_FIELD_BYTES = 1 << 20
_BLANK_LINE = re.compile(rb"\n\r?\n")
_CHARSET = re.compile(rb'charset="?(?!utf|ucs|unicode|iso-10646)([\w-]+)', re.IGNORECASE)
_UNFOLDED = pl.col("value").str.replace_all(r"\r?\n[ \t]+", " ").str.strip_chars()


class Headers:
    """A value goes on through its folded lines. A line that is no field is passed over."""

    def __init__(self, messages: Messages, names: Sequence[str]) -> None:
        data, starts, ends = messages.data, messages.starts.tolist(), messages.ends.tolist()
        blanks = map(_BLANK_LINE.search, itertools.repeat(data), starts, ends)
        self.bodies = [blank.end() if blank else end for blank, end in zip(blanks, ends, strict=True)]
        texts = [_text(data[start:end]) for start, end in zip(starts, self.bodies, strict=True)]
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
        """Count each message's fields with these names."""
        return self._counted(pl.col("name").is_in(names))

    def oversized(self) -> np.ndarray:
        return self._counted(pl.col("value").str.len_bytes() > MAX_FIELD_BYTES) > 0

    def every(self, names: Sequence[str], wanted: np.ndarray | None = None) -> pl.DataFrame:
        named = self._fields.filter(pl.col("name").is_in(names))
        if wanted is not None:
            named = named.filter(wanted[named["message"].to_numpy()])
        return named.select("message", _UNFOLDED, header="name")

    def first(self, name: str, wanted: np.ndarray | None = None) -> pl.Series:
        """Return each message's first such field; null where there is none, or it is not `wanted`."""
        named = self._fields.filter(pl.col("name") == name)
        messages, rows = np.unique(named["message"].to_numpy(), return_index=True)
        if wanted is not None:
            messages, rows = messages[wanted[messages]], rows[wanted[messages]]
        if not len(messages):
            return pl.Series("value", dtype=pl.String).extend_constant(None, self._count)
        places = np.full(self._count, len(messages))
        places[messages] = np.arange(len(messages))
        return named[rows].select(_UNFOLDED).to_series().extend_constant(None, 1).gather(places)

    def _counted(self, condition: pl.Expr) -> np.ndarray:
        return np.bincount(self._fields.filter(condition)["message"].to_numpy(), minlength=self._count)


def _text(header: bytes) -> str:
    """Decode a header. Older programs write it in the character set of the body, and not in UTF-8."""
    try:
        return header.decode()
    except UnicodeError:
        declared = _CHARSET.search(header)
        return text_of(header, declared[1].decode() if declared else None)


def message_ids(values: pl.Series, *, last: bool = False) -> pl.Series:
    """Return the first or last id in each value, without its brackets; null if there is none."""
    bracketed = values.str.extract(r"<([^<>]+)>[^<]*$" if last else r"<([^<>]+)>")
    bare = values.str.extract(r"^([^ <>]+)$")
    return bracketed.zip_with(bracketed.is_not_null(), bare).str.replace_all(" ", "", literal=True)

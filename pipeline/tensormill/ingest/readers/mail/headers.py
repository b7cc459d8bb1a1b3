"""The header fields of many messages as columns, and the ids in them."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.charsets import text_of
from tensormill.ingest.readers.mail.mailboxes import Messages
from tensormill.recipes.columns import from_buffers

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
        texts = [_in_utf8(data[start:end]) for start, end in zip(starts, self.bodies, strict=True)]
        lines, owners = _logical_lines(texts)
        is_field = lines.str.contains(rf"^\n(?i-u:{'|'.join(names)})[ \t]*:")
        written, self._values = lines.filter(is_field).str.splitn(":", 2).struct.unnest()
        self._names, self._count = list(names), len(texts)
        # Per field: its position among the `names`, and its message.
        self._kinds = (
            written.str.strip_chars().str.to_lowercase().cast(pl.Enum(names)).to_physical().to_numpy()
        )
        self._messages = owners[is_field.to_numpy()]

    def count(self, names: Sequence[str]) -> np.ndarray:
        """Count each message's fields with these names."""
        return np.bincount(self._messages[self._rows(names)], minlength=self._count)

    def oversized(self) -> np.ndarray:
        is_oversized = self._values.str.len_bytes().to_numpy() > MAX_FIELD_BYTES
        return np.bincount(self._messages[is_oversized], minlength=self._count) > 0

    def every(self, names: Sequence[str], wanted: np.ndarray | None = None) -> pl.DataFrame:
        """Return the `message`, `value` and `header` of each such field of the `wanted` messages."""
        rows = self._rows(names, wanted)
        header = pl.Series(self._names).gather(self._kinds[rows])
        return pl.DataFrame(
            {"message": self._messages[rows], "value": self._unfolded(rows), "header": header}
        )

    def first(self, name: str, wanted: np.ndarray | None = None) -> pl.Series:
        """Return each message's first such field; null where there is none, or it is not `wanted`."""
        rows = self._rows([name], wanted)
        rows = rows[np.diff(self._messages[rows], prepend=-1) > 0]
        places = np.full(self._count, len(rows))
        places[self._messages[rows]] = np.arange(len(rows))
        return self._unfolded(rows).append(pl.Series([None], dtype=pl.String)).gather(places)

    def _rows(self, names: Sequence[str], wanted: np.ndarray | None = None) -> np.ndarray:
        rows = np.flatnonzero(np.array([name in names for name in self._names]).take(self._kinds))
        return rows if wanted is None else rows[wanted[self._messages[rows]]]

    def _unfolded(self, rows: np.ndarray) -> pl.Series:
        values = self._values.gather(rows).alias("value")
        return values.to_frame().select(_UNFOLDED).to_series() if len(rows) else values


def _logical_lines(headers: Sequence[bytes]) -> tuple[pl.Series, np.ndarray]:
    """Return each line with those that continue it, and its header's number. Each begins with a line feed."""
    # An empty line goes before each header, so that none can continue the last line of another.
    text = b"\n\n".join([b"", *headers, b""])
    codes = np.frombuffer(text, np.uint8)
    feeds = np.flatnonzero(codes[:-1] == ord("\n"))
    following = codes[feeds + 1]
    cuts = feeds[(following != ord(" ")) & (following != ord("\t"))]
    ends = np.cumsum([len(header) + 2 for header in headers])
    return pl.Series(from_buffers(cuts, text)), ends.searchsorted(cuts[:-1], "right")


def _in_utf8(header: bytes) -> bytes:
    """Recode a header. Older programs write it in the character set of the body, and not in UTF-8."""
    try:
        header.decode()
    except UnicodeError:
        declared = _CHARSET.search(header)
        return text_of(header, declared[1].decode() if declared else None).encode()
    return header


def message_ids(values: pl.Series, *, last: bool = False) -> pl.Series:
    """Return the first or last id in each value, without its brackets; null if there is none."""
    bracketed = values.str.extract(r"<([^<>]+)>[^<]*$" if last else r"<([^<>]+)>")
    bare = values.str.extract(r"^([^ <>]+)$")
    return bracketed.zip_with(bracketed.is_not_null(), bare).str.replace_all(" ", "", literal=True)

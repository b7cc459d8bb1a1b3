"""From the bytes of mail to text, by the labels that mail programs give their character sets."""

import email.errors
import email.header
import re
from contextlib import suppress
from functools import cache
from typing import TypeVar

import polars as pl
import webencodings

_MAX_SHOWN = 998
_UNDECLARED = ("", "us-ascii", "ascii")
_ENCODED_WORDS = re.compile(r"(?:=\?[^?\s]+\?[BbQq]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+", re.ASCII)
Column = TypeVar("Column", pl.Expr, pl.Series)


def text_of(data: bytes, charset: str | None = None) -> str:
    """Decode `data`. Without a known `charset`, each line is UTF-8 if it can be, and else Windows-1252."""
    if (label := (charset or "").lower()) not in _UNDECLARED:
        # Mail uses labels as the web does, so that gb2312 means GBK. Python has those that the web bans.
        encoding = webencodings.lookup(label)
        codec = encoding.codec_info.name if encoding and encoding.name != "replacement" else label
        with suppress(LookupError, ValueError):
            return data.decode(codec, "replace").encode(errors="replace").decode()
    return "".join(map(_undeclared, data.splitlines(keepends=True)))


def _undeclared(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeError:
        return line.decode("cp1252", "replace")


def decoded(text: str) -> str:
    """Return the text on one line, with its encoded words (RFC 2047) spelt out."""
    if "=?" in text:
        text = _ENCODED_WORDS.sub(_spelt_out, text[:_MAX_SHOWN])
    return " ".join(text.split())


def all_decoded(texts: pl.Series) -> pl.Series:
    # A lone space is left unmatched, since replacing each with itself would take most of the time.
    texts = texts.str.replace_all(r"\s{2,}|[^\S ]", " ").str.head(_MAX_SHOWN)
    encoded = texts.str.contains("=?", literal=True).arg_true()
    spelt = map(cache(decoded), texts.gather(encoded))
    return texts.scatter(encoded, pl.Series(spelt, dtype=pl.String))


def _spelt_out(words: re.Match[str]) -> str:
    """Decode neighbouring words together, as a character may lie across two. A language may follow `*`."""
    try:
        pieces = email.header.decode_header(words[0])
    except email.errors.MessageError:
        return words[0]
    return "".join(text_of(data, charset and charset.partition("*")[0]) for data, charset in pieces)

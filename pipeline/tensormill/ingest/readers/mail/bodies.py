"""The text of messages."""

import html
from collections.abc import Sequence
from itertools import compress
from typing import Any

import fast_mail_parser
import polars as pl

from tensormill.ingest.readers.mail.repairs import is_doubtful, repaired

MAX_ENCODED_WORDS = 5000
"""The parser's time grows with the square of those that are never closed."""
MAX_PARTS = 1000
"""The parser recurses into nested ones, and would overflow the stack."""


def parse_bodies(messages: Sequence[bytes]) -> list[Any]:
    """Parse messages without the GIL, and without decoding attachments. One that fails gives None."""
    allowed = list(map(_is_within_limits, messages))
    parsed = iter(fast_mail_parser.parse_many(list(compress(messages, allowed)), mode="lazy", threads=1))
    return [
        _checked(message, next(parsed)) if is_allowed else None
        for message, is_allowed in zip(messages, allowed, strict=True)
    ]


def _checked(message: bytes, mail: Any) -> Any:
    if isinstance(mail, fast_mail_parser.ParseError):
        return repaired(message) if isinstance(mail, fast_mail_parser.DecodeError) else None
    return (repaired(message) or mail) if is_doubtful(message, mail) else mail


def _is_within_limits(message: bytes) -> bool:
    has_few_parts = message.count(b"\n--") <= MAX_PARTS or message.lower().count(b"content-type") <= MAX_PARTS
    return has_few_parts and message.count(b"=?") <= MAX_ENCODED_WORDS


def texts_of(mails: Sequence[Any]) -> pl.Series:
    """Return the plain parts of each, or failing those the HTML parts without their markup."""
    texts = pl.Series(["\n".join(mail.text_plain) if mail else "" for mail in mails], dtype=pl.String)
    marked_up = [at for at in (~texts.str.contains(r"\S")).arg_true() if mails[at] and mails[at].text_html]
    bare = (
        pl.Series(["\n".join(mails[at].text_html) for at in marked_up], dtype=pl.String)
        .str.replace_all(
            r"(?is)<!--.*?(?:-->|\z)|<style\b.*?(?:</style>|\z)|<script\b.*?(?:</script>|\z)", ""
        )
        .str.replace_all(r"\s+", " ")
        .str.replace_all(r"(?i)<(/?)blockquote\b[^<>]*>", "\n\t${1}quote\n")
        .str.replace_all(r"(?i)<(?:br|/?(?:p|div|tr|li|h\d))\b[^<>]*>", "\n")
        .str.replace_all(r"(?i)</t[dh]>", " ")
        .str.replace_all(r"<[A-Za-z/!?][^<>]*>", "")
    )
    plain = pl.Series([_with_quote_marks(text) for text in bare], dtype=pl.String)
    return texts.scatter(marked_up, plain).str.replace_all("\r\n", "\n", literal=True) + "\n"


def _with_quote_marks(text: str) -> str:
    lines, depth = [], 0
    for line in text.split("\n"):
        if line.startswith("\t"):  # Only the edges of quotations have a tab left.
            depth = max(0, depth + (1 if line == "\tquote" else -1))
        elif line.strip():
            lines.append(("> " if depth else "") + html.unescape(line.strip()))
    return "\n".join(lines)

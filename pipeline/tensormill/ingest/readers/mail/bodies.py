"""The text of messages. The few that the fast parser loses or garbles get a slow, lenient reading."""

import binascii
import email
import re
from collections.abc import Iterator, Sequence
from email.message import Message
from itertools import compress
from typing import Any, NamedTuple

import fast_mail_parser
import polars as pl

from tensormill.ingest.readers.mail.charsets import decoded, text_of
from tensormill.ingest.readers.mail.markup import without_markup, without_source

MAX_ENCODED_WORDS = 5000
"""The parser's time grows with the square of those that are never closed."""
MAX_PARTS = 1000
"""The parser recurses into nested ones, and would overflow the stack."""
_GARBLED = re.compile(
    "\ufffd|[\xc2-\xf4][\x80-\xbf" + bytes(range(0x80, 0xA0)).decode("cp1252", "ignore") + "]"
)
"""A byte that had no character, or the start of a character in UTF-8 that was read as Windows-1252."""
_DELSP = re.compile(rb'=(?<=[Dd][Ee][Ll][Ss][Pp]=)"?[Yy]')
"""The parameter `delsp=yes`. The pattern begins with the rarest byte, which is quick to look for."""
_BASE64 = re.compile(rb"\s*+(?:[A-Za-z0-9+/]{20,}+=*+\s++)*+(?:[A-Za-z0-9+/]++=*+[ \t\r]*+(?:\n|\Z))?")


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
        return _repaired(message) if isinstance(mail, fast_mail_parser.DecodeError) else None
    return (_repaired(message) or mail) if _is_doubtful(message, mail) else mail


def _is_within_limits(message: bytes) -> bool:
    has_few_parts = message.count(b"\n--") <= MAX_PARTS or message.lower().count(b"content-type") <= MAX_PARTS
    return has_few_parts and message.count(b"=?") <= MAX_ENCODED_WORDS


def texts_of(mails: Sequence[Any]) -> pl.Series:
    """Return the plain parts of each, or failing those the HTML parts. HTML in either loses its markup."""
    texts = pl.Series(["\n".join(mail.text_plain) if mail else "" for mail in mails], dtype=pl.String)
    marked_up = [at for at in (~texts.str.contains(r"\S")).arg_true() if mails[at] and mails[at].text_html]
    pages = pl.Series(["\n".join(mails[at].text_html) for at in marked_up], dtype=pl.String)
    texts = without_source(texts).scatter(marked_up, without_markup(pages))
    return texts.str.replace_all("\r\n", "\n", literal=True) + "\n"


class _Attachment(NamedTuple):
    filename: str
    mimetype: str


class _Repaired(NamedTuple):
    """With the names that the fast parser gives its results."""

    text_plain: list[str]
    text_html: list[str]
    attachments: list[_Attachment]


def _is_doubtful(message: bytes, mail: Any) -> bool:
    """Return whether the text of the parsed `mail` is garbled, split in mid-word, or missing."""
    if not (texts := mail.text_plain or mail.text_html):
        kinds = [part.mimetype for part in mail.attachments]
        return all("/" not in kind or kind.startswith("multipart") for kind in kinds)
    is_garbled = any(not text.isascii() and _GARBLED.search(text) for text in texts)
    return is_garbled or bool(_DELSP.search(message))


def _repaired(message: bytes) -> _Repaired | None:
    """Parse a message leniently. Return None if this cannot decode it either."""
    result = _Repaired([], [], [])
    try:
        for part in leaves(email.message_from_bytes(message)):
            kind = _kind(part)
            if is_attachment(part):
                result.attachments.append(_Attachment(decoded(part.get_filename("")), kind))
            else:
                (result.text_plain if kind == "text/plain" else result.text_html).append(_text(part))
    except (ValueError, TypeError, RecursionError):  # Muddled parameters give a TypeError.
        return None
    return result


def _kind(part: Message) -> str:
    # A multipart without parts has lost its boundaries, and is plain text.
    return "text/plain" if part.get_content_maintype() == "multipart" else part.get_content_type()


def is_attachment(part: Message) -> bool:
    return _kind(part) not in ("text/plain", "text/html") or part.get_content_disposition() == "attachment"


def leaves(part: Message) -> Iterator[Message]:
    if part.get_content_maintype() == "multipart" and part.is_multipart():
        children: Any = part.get_payload()
        for child in children:
            yield from leaves(child)
    else:
        yield part


def _text(part: Message) -> str:
    if is_base64 := str(part.get("content-transfer-encoding")).strip().lower() == "base64":
        del part["content-transfer-encoding"]
    data: Any = part.get_payload(decode=True)
    text = text_of(_from_base64(data) if is_base64 else data, part.get_content_charset())
    is_flowed = [str(part.get_param(name)).lower() for name in ("format", "delsp")] == ["flowed", "yes"]
    return _unflowed(text) if is_flowed else text


def _from_base64(data: bytes) -> bytes:
    """Decode a part, and keep any plain footer that a list has put below it."""
    encoded = _BASE64.match(data)[0]  # type: ignore[index]
    if data.strip() and not encoded.strip():
        raise ValueError("the part is not in base64")
    runs = re.findall(rb"[^=]+", b"".join(encoded.split()))
    return b"".join(binascii.a2b_base64(run + b"==") for run in runs) + b"\n" + data[len(encoded) :]


def _unflowed(text: str) -> str:
    """Join each line that ends in a space to the next, even within a word, as `delsp=yes` (RFC 3676) says."""
    pieces, open_marks = list[str](), None
    for line in text.replace("\r\n", "\n").split("\n"):
        marks = line[: len(line) - len(line.lstrip(">"))]
        words = line[len(marks) :].removeprefix(" ")
        if marks != open_marks or words == "-- ":
            pieces.append(f"\n{marks} " if marks else "\n")
        open_marks = marks if words.endswith(" ") and words != "-- " else None
        pieces.append(words if open_marks is None else words[:-1])
    return "".join(pieces)[1:]

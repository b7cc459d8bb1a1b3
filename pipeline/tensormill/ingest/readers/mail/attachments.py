"""The text of the documents and messages that are attached to mail."""

import codecs
import email
import email.errors
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from email.message import Message
from typing import Any, Literal, NamedTuple

import polars as pl

from tensormill.ingest.formats.documents.extracted import MAX_TEXT_CHARACTERS, UnreadableError
from tensormill.ingest.formats.documents.isolation import extract_in_child
from tensormill.ingest.formats.documents.kinds import (
    BY_EXTENSION,
    HEAD_BYTES,
    kind_by_head,
    kind_by_signature,
)
from tensormill.ingest.io.files import stem_and_extension
from tensormill.ingest.readers.mail.bodies import is_attachment, leaves, parse_bodies, texts_of
from tensormill.ingest.readers.mail.charsets import decoded, text_of
from tensormill.ingest.readers.mail.quotations import own_words
from tensormill.recipes.attachments import heading

MAX_NESTING = 3
_PLAIN_EXTENSIONS = ("txt", "text", "csv", "tsv", "log")
_EXTENSION_OF_TYPE = {
    "text/plain": "txt",
    "text/csv": "csv",
    "text/html": "html",
    "text/markdown": "md",
    "application/epub+zip": "epub",
    "application/vnd.oasis.opendocument.text": "odt",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": "pptx",
}
_TOO_LONG = f"more than {MAX_TEXT_CHARACTERS:,} characters of text"


class Attached(NamedTuple):
    """What the attachments add to each message's text."""

    own: pl.Series
    """What is counted."""
    headed: pl.Series
    """The same, below the name of each attachment."""
    whole: pl.Series
    passages: pl.Series
    """What is searched but not counted."""


class _Text(NamedTuple):
    name: str
    text: str
    kind: Literal["document", "text file", "message"] = "document"
    is_quoted: bool = False


def attached_texts(
    messages: Sequence[bytes], mails: Sequence[Any], keep: Collection[str]
) -> tuple[Attached, list[Counter[str]]]:
    """Return the text, and each message's attachments by the reason why they are unread, or "" if read."""
    outcomes = [Counter[str]() for _ in messages]
    found = [list(_texts(*each, 0)) for each in zip(messages, mails, outcomes, strict=True)]
    # A text file may be a patch, but its `>65` is no quotation, nor its `--` a signature.
    kept = {"message": keep, "text file": {*keep, "quotations", "signatures"}}
    parted = {
        kind: _parted([one.text for texts in found for one in texts if one.kind == kind], kept[kind])
        for kind in kept
    }
    columns: list[list[str]] = [[] for _ in Attached._fields]
    for texts in found:
        rows = [("", "", "", "")]
        for name, text, kind, is_quoted in texts:
            own, passages = next(parted[kind]) if kind in parted else (text, "")
            if is_quoted and "quotations" not in keep:
                own, passages = "", text
            headed = heading(name) + own if own.strip() else ""
            rows.append((f"\n{own}", headed, heading(name) + text, f"\n{name}\n{passages}"))
        for column, pieces in zip(columns, zip(*rows, strict=True), strict=True):
            column.append("".join(pieces))
    return Attached(*(pl.Series(column, dtype=pl.String) for column in columns)), outcomes


def _parted(texts: Sequence[str], keep: Collection[str]) -> Iterator[tuple[str, str]]:
    """Return each text's own words and its other passages."""
    lines = pl.Series(texts, dtype=pl.String) + "\n"
    wording = own_words(pl.repeat("", len(lines), eager=True), lines, keep, with_passages=True)
    return zip(wording.own, wording.passages, strict=True)


def _texts(message: bytes, mail: Any, outcomes: Counter[str], depth: int) -> Iterator[_Text]:
    if not mail or not (mail.attachments or (mail.text_plain and mail.text_html)):
        return
    names, room = {part.filename for part in mail.attachments} - {""}, MAX_TEXT_CHARACTERS
    try:  # The fast parser does not tell an attachment's character set.
        parts = [(decoded(part.get_filename("")), part) for part in leaves(email.message_from_bytes(message))]
    except (ValueError, TypeError, RecursionError):
        outcomes["in a message that cannot be decoded"] += len(mail.attachments)
        return
    has_plain_body = any(map(str.strip, mail.text_plain))
    for name, part in parts:
        # An inline web page is the body only if there is no plain one.
        is_page = name and has_plain_body and part.get_content_type() == "text/html"
        if name in names or is_page or is_attachment(part):
            try:
                texts = _read(name, part, outcomes, depth)
                if (size := sum(len(one.text) for one in texts)) > room:
                    raise UnreadableError(_TOO_LONG)
            except UnreadableError as error:
                outcomes[str(error)] += 1
            else:
                outcomes[""] += 1
                room -= size
                yield from texts


def _read(name: str, part: Message, outcomes: Counter[str], depth: int) -> list[_Text]:
    content_type, extension = part.get_content_type(), stem_and_extension(name)[1]
    name, data = name or content_type, _content(part)
    if not data.strip():
        raise UnreadableError("empty, or not stored with its message")
    if content_type == "message/rfc822" or extension == "eml":
        return _quoted(name, data, outcomes, depth)
    known = extension if extension in (*BY_EXTENSION, *_PLAIN_EXTENSIONS) else None
    known = known or _EXTENSION_OF_TYPE.get(content_type, "")
    if kind := kind_by_signature(data) or BY_EXTENSION.get(known) or kind_by_head(data[:HEAD_BYTES]):
        if kind in ("HTML", "Markdown") and part.get_content_charset():
            data = codecs.BOM_UTF8 + _plain(part, data).encode()
        read = _Text(name, extract_in_child(kind, data, "utf-8").text)
    elif known and "\0" not in (text := _plain(part, data)):
        read = _Text(name, text, "text file")
    else:
        # A file's name may be that of someone who is left out, so only its extension or type is told.
        what = extension if 0 < len(extension) <= 4 else content_type[:40]
        raise UnreadableError(f"not a format that is read ({what})")
    if not read.text.strip():
        raise UnreadableError("no text")
    return [read]


def _content(part: Message) -> bytes:
    payload: Any = part.get_payload()
    if not part.is_multipart():
        payload = part.get_payload(decode=True)
        return bytes(payload or b"")
    try:
        return b"".join(inner.as_bytes() for inner in payload)
    except (ValueError, TypeError, RecursionError, email.errors.MessageError):
        raise UnreadableError("a message that cannot be decoded") from None


def _plain(part: Message, data: bytes) -> str:
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16", "replace") if is_wide else text_of(data, part.get_content_charset())
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def _quoted(name: str, message: bytes, outcomes: Counter[str], depth: int) -> list[_Text]:
    """Return the text of an attached message and of its own attachments, all as quotations."""
    if depth == MAX_NESTING:
        raise UnreadableError(f"a message attached more than {MAX_NESTING} deep")
    (mail,) = parse_bodies([message])
    if not mail:
        raise UnreadableError("a message that cannot be decoded")
    texts = [_Text(name, texts_of([mail])[0], "message"), *_texts(message, mail, outcomes, depth + 1)]
    return [one._replace(is_quoted=True) for one in texts]

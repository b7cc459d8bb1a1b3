"""Writing an item as an RFC 5322 message, with headers in UTF-8.

A store finds a message again by the digest of these bytes, so an item must always give the same ones.
"""

import base64
import re
from collections.abc import Iterator, Mapping
from email.utils import format_datetime, parseaddr
from typing import NamedTuple
from urllib.parse import quote

import compressed_rtf

from tensormill.ingest.formats.documents.extracted import UnreadableError
from tensormill.ingest.formats.documents.rtf import read_rtf
from tensormill.ingest.formats.outlook.items import Item, Properties, Tag

_MAIL = re.compile(r"(?:ipm)?$|(?:ipm\.note|ipm\.schedule\.meeting|report)(?:\.|$)")
_KINDS = {
    "activity": "journal entry",
    "appointment": "appointment",
    "contact": "contact",
    "distlist": "distribution list",
    "document": "document",
    "post": "post",
    "stickynote": "note",
    "task": "task",
    "taskrequest": "task",
}
_RECIPIENTS = {"To": (1, Tag.DISPLAY_TO), "Cc": (2, Tag.DISPLAY_CC), "Bcc": (3, Tag.DISPLAY_BCC)}
_FIELD = re.compile(r"^([A-Za-z][!-9;-~]*):.*(?:\n[ \t].*)*", re.MULTILINE)
_SMTP = re.compile(r"[^\s/<>@][^\s<>@]*@[^\s<>@]+")
_LEAF_TYPE = re.compile(r"(?!multipart/|message/)[a-z]+/[\w.+-]+", re.ASCII)
_ATTACHED_ITEM = 5
_BOUNDARY_MARK = b"_outlook"


class Person(NamedTuple):
    name: str
    address: str
    """As Outlook has it, which within Exchange is an X.500 name."""
    smtp: str

    def written(self, directory: Mapping[str, str]) -> str:
        """Return the name and the SMTP address, or whichever of them is known."""
        smtp = self.smtp or directory.get(self.address.lower())
        name = self.name or ("" if smtp else self.address.rpartition("=")[2])
        quoted = '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name)) if name else ""
        return f"{quoted} <{smtp}>".lstrip() if smtp else quoted


def _person(properties: Properties, name: Tag, address: Tag, *others: Tag) -> Person:
    texts = {tag: _line(properties.text(tag)).strip("'") for tag in (address, *others, name)}
    return Person(texts[name], texts[address], next(filter(_SMTP.fullmatch, texts.values()), ""))


def _senders(properties: Properties) -> tuple[Person, Person]:
    """Return the author, and whoever sent the message for them."""
    return (
        _person(properties, Tag.AUTHOR_NAME, Tag.AUTHOR_ADDRESS, Tag.AUTHOR_SMTP_ADDRESS),
        _person(properties, Tag.SENDER_NAME, Tag.SENDER_ADDRESS, Tag.SENDER_SMTP_ADDRESS),
    )


def _recipient(row: Properties) -> Person:
    return _person(row, Tag.DISPLAY_NAME, Tag.ADDRESS, Tag.SMTP_ADDRESS, Tag.ORIGINAL_ADDRESS)


def _line(text: str) -> str:
    return " ".join(text.split())


def known_addresses(item: Item) -> dict[str, str]:
    """Return the SMTP address of each X.500 name for which the item has one."""
    author, sender = _senders(item.properties)
    stated = [field for name, field in _transport_fields(item.properties) if name == "from"]
    if stated and not author.smtp and _SMTP.fullmatch(smtp := parseaddr(_line(stated[0][5:]))[1]):
        author = author._replace(smtp=smtp)
    people = (author, sender, *map(_recipient, item.recipients()))
    return {one.address.lower(): one.smtp for one in people if one.smtp and one.address.startswith("/")}


def as_message(item: Item, directory: Mapping[str, str]) -> bytes:
    """Return the message, or raise an `UnreadableError` with the kind of an item that is not mail."""
    if not _MAIL.match(item_class := item.properties.text(Tag.MESSAGE_CLASS).strip().lower()):
        kind = _KINDS.get(item_class.removeprefix("ipm.").partition(".")[0], "other")
        raise UnreadableError(f"an Outlook item that is not mail ({kind})")
    return _message(item, directory, 0)


def _message(item: Item, directory: Mapping[str, str], depth: int) -> bytes:
    transported = _transport_fields(item.properties)
    present = {name for name, _ in transported}
    fields = [field for _, field in transported]
    fields += [
        f"{name}: {value}"
        for name, value in _stored_fields(item, directory).items()
        # Even a blank item needs two fields, or it would be taken for a file that is not mail.
        if name.lower() not in present and (value or name in ("From", "Subject"))
    ]
    return "\n".join([*fields, "MIME-Version: 1.0\n"]).encode() + _content(item, directory, depth)


def _transport_fields(properties: Properties) -> list[tuple[str, str]]:
    """Return the name and the whole of each field, but for empty ones and those about the former body."""
    header = re.sub(r"\r+\n?", "\n", properties.text(Tag.TRANSPORT_HEADERS)).strip().partition("\n\n")[0]
    fields = ((match[1].lower(), match[0]) for match in _FIELD.finditer(header))
    return [
        (name, field)
        for name, field in fields
        if not name.startswith(("content-", "mime-version")) and field[len(name) + 1 :].strip()
    ]


def _stored_fields(item: Item, directory: Mapping[str, str]) -> dict[str, str]:
    properties = item.properties
    author, sender = _senders(properties)
    if not any(author) or (not author.smtp and author.name == sender.name):
        author = sender
    fields = {"From": author.written(directory)}
    # The high bits of a recipient's type are flags.
    rows = [(row.number(Tag.RECIPIENT_TYPE) & 0xF, _recipient(row)) for row in item.recipients()]
    for name, (wanted, shown) in _RECIPIENTS.items():
        people = [person for kind, person in rows if kind == wanted]
        if not rows:
            names = (_line(one).strip("'") for one in properties.text(shown).split(";"))
            people = [Person(one, "", one if _SMTP.fullmatch(one) else "") for one in names]
        fields[name] = ",\n ".join(filter(None, (person.written(directory) for person in people)))
    times = map(properties.time, (Tag.SUBMIT_TIME, Tag.DELIVERY_TIME, Tag.CREATION_TIME))
    fields["Date"] = next(map(format_datetime, filter(None, times)), "")
    # In a PST, two characters before the subject give the length of its "Re: ".
    fields["Subject"] = _line(re.sub(r"(?s)\A\x01.?", "", properties.text(Tag.SUBJECT)))
    ids = {"Message-ID": Tag.MESSAGE_ID, "In-Reply-To": Tag.IN_REPLY_TO, "References": Tag.REFERENCES}
    return fields | {name: _line(properties.text(tag)) for name, tag in ids.items()}


def _content(item: Item, directory: Mapping[str, str], depth: int) -> bytes:
    if item.properties.text(Tag.MESSAGE_CLASS).lower().endswith("smime.multipartsigned"):
        for attachment, _ in item.attachments():  # Outlook keeps the signed content whole, with its header.
            if re.match(rb"[A-Za-z-]+:", signed := attachment.data(Tag.ATTACHMENT_DATA)):
                return signed
    body = _body(item.properties)
    if not (attachments := list(_attachments(item, directory, depth))):
        return body
    boundary = b"=_%d%b" % (depth, _BOUNDARY_MARK)
    parts = b"".join(b"\n--%b\n%b" % (boundary, part) for part in (body, *attachments))
    return b'Content-Type: multipart/mixed; boundary="%b"\n%b\n--%b--\n' % (boundary, parts, boundary)


def _body(properties: Properties) -> bytes:
    if not (text := properties.text(Tag.BODY)).strip():
        if (html := properties.html()).strip():
            return _text_part("html", html)
        if rtf := properties.data(Tag.COMPRESSED_RTF):
            # In mail a paragraph is a line, and quoted headers are known by their adjacent lines.
            text = read_rtf(compressed_rtf.decompress(rtf), properties.codec).text.replace("\n\n", "\n")
    return _text_part("plain", text.encode())


def _text_part(subtype: str, data: bytes) -> bytes:
    """Return the text unencoded if it can be, so that copies which are wrapped differently still match."""
    kind = f"text/{subtype}; charset=utf-8"
    if _BOUNDARY_MARK in data:
        return _part(kind, data)
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: 8bit\n\n".encode() + data


def _attachments(item: Item, directory: Mapping[str, str], depth: int) -> Iterator[bytes]:
    for properties, inner in item.attachments():
        names = map(properties.text, (Tag.FILENAME, Tag.SHORT_FILENAME, Tag.DISPLAY_NAME))
        name = quote(next(filter(None, names), ""), safe="")
        disposition = f"Content-Disposition: attachment; filename*=utf-8''{name}\n".encode()
        if inner or properties.number(Tag.ATTACHMENT_METHOD) == _ATTACHED_ITEM:
            message = _message(inner, directory, depth + 1) if inner else b""
            yield disposition + b"Content-Type: message/rfc822\n\n" + message
        else:
            stated = _LEAF_TYPE.match(properties.text(Tag.MIME_TYPE).lower())
            kind = stated[0] if stated else "application/octet-stream"
            yield disposition + _part(kind, properties.data(Tag.ATTACHMENT_DATA))


def _part(kind: str, data: bytes) -> bytes:
    return f"Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n".encode() + base64.encodebytes(data)

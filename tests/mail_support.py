"""Made-up messages, and what the standard library finds in real ones."""

import email
import email.utils
import functools
import gzip
import itertools
import mailbox
import re
import tarfile
from collections import Counter
from datetime import UTC

_NUMBERS = itertools.count()
SEPARATOR = "From ann@a.example Mon May 14 09:39:00 2001\n"


def message(sender="ann@a.example", to="bob@b.example", body="Hello.\n", **fields):
    """A field that is None is left out. Each message has a subject and an id of its own."""
    number = next(_NUMBERS)
    usual = {
        "date": "Mon, 14 May 2001 09:39:00 -0700",
        "subject": f"n{number}",
        "message_id": f"<{number}@id>",
    }
    fields = {"from": sender, "to": to, **usual, **fields}
    lines = [
        f"{name.replace('_', '-').title()}: {value}\n" for name, value in fields.items() if value is not None
    ]
    return "".join(lines) + "\n" + body


def mbox(*messages):
    return "".join(f"{SEPARATOR}{text}\n" for text in messages)


def standard_messages(path, scratch):
    if path.is_dir():
        for file in sorted(child for child in path.rglob("*") if child.suffix in (".eml", ".gz")):
            yield from standard_messages(file, scratch)
    elif path.name.endswith(".tar.gz"):
        with tarfile.open(path) as archive:
            for member in filter(tarfile.TarInfo.isfile, archive):
                yield email.message_from_bytes(archive.extractfile(member).read().partition(b"\n\n")[0])
    elif path.suffix == ".gz":
        (plain := scratch / path.stem).write_bytes(gzip.decompress(path.read_bytes()))
        yield from (box := mailbox.mbox(plain))
        box.close()
    else:
        yield email.message_from_bytes(path.read_bytes())


def _addresses(message, *names):
    values = [value for name, value in message.raw_items() if name.lower() in names]
    return _parsed(", ".join(values))


@functools.cache
def _parsed(field):
    data = field.encode(errors="surrogateescape")
    text = data.decode("cp1252" if "\ufffd" in data.decode(errors="replace") else "utf-8", "replace")
    text = re.sub(r"^(\S+) at (\S+)", r"\1@\2", " ".join(text.split()))
    return [address.lower().strip("'") for _, address in email.utils.getaddresses([text]) if "@" in address]


def standard_counts(messages):
    """By (sender, recipient, month), with every copy counted and replies only where there is no recipient."""
    senders = [
        [*_addresses(mail, "x-original-from"), *_addresses(mail, "from"), None][0] for mail in messages
    ]
    authors = {
        str(mail["message-id"]).strip(): sender
        for mail, sender in zip(messages[::-1], senders[::-1], strict=True)
    }
    counts = Counter()
    for mail, sender in zip(messages, senders, strict=True):
        try:
            date = email.utils.parsedate_to_datetime(str(mail["date"]))
        except ValueError:
            continue
        recipients = set(_addresses(mail, "to", "cc", "bcc"))
        if not any(name in mail for name in ("to", "cc", "bcc")):
            answered, referred = (
                re.findall(r"<[^<>]+>", mail.get(name, "")) for name in ("in-reply-to", "references")
            )
            recipients = {authors.get(parent) for parent in (answered + referred[-1:])[:1]} - {None}
        month = date.replace(tzinfo=date.tzinfo or UTC).astimezone(UTC).strftime("%Y-%m")
        counts.update((sender, recipient, month) for recipient in recipients if sender)
    return counts

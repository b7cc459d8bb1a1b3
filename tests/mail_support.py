"""Made-up messages, and what the standard library finds in real ones."""

import email
import email.utils
import functools
import gzip
import itertools
import mailbox
import random
import re
import tarfile
from collections import Counter
from datetime import UTC

import numpy as np

from support import cells
from tensormill.analysis.messages.selection import message_rows
from tensormill.store.messages import MessageIndex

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


PEOPLE = [
    "Ann Lee <ann@a.example>",
    "bob@a.example",
    "Cy Poe <cy@b.example>",
    "Zelda Quuxley <zquuxley@a.example>",
    "Zelda Quuxley <zelda.q@c.example>",
    "noreply@b.example",
    "dev@lists.example",
    "Dee Roe via Dev <dee=d.example@relay.example>",
]
_WORDS = ["okapi", "gnu", "emu", "tapir", "lemur", "interest rate", "heron", "otter", "https://a.example/x"]
_ODD_DATES = [None, "nonsense", "1 Jan 1970 00:00:00 +0000", "2 Feb 1981 10:00:00 +0000"]


def random_mail(seed, count=60, *, is_archive=False):
    """Messages with copies, replies, odd dates, attachments, and a person with two addresses."""
    chance, messages = random.Random(seed), []
    for number in range(count):
        if messages and chance.random() < 0.15:
            added = chance.choice(["", f"Bcc: {chance.choice(PEOPLE)}\n", "X-Folder: sent\n"])
            messages.append(added + chance.choice(messages))
            continue
        sender = chance.choice([*PEOPLE[:6] * 4, PEOPLE[7], f"rare{number}@e.example", None])
        to = None if is_archive else ", ".join(chance.sample(PEOPLE, chance.choice([0, 1, 1, 2, 3]))) or None
        date = f"{chance.randint(1, 28)} {chance.choice(['Apr', 'May', 'Jun'])} 2001 09:39:00 -0700"
        body = ". ".join(chance.choices(_WORDS, k=chance.randint(0, 6))) + chance.choice(["\n", "\n> yak\n"])
        fields = {
            "date": chance.choice(_ODD_DATES) if chance.random() < 0.1 else date,
            "subject": chance.choice(["", f"topic{number % 7}"]),
            "message_id": f"<{number}@id>",
            "in_reply_to": f"<{chance.randrange(count)}@id>" if chance.random() < 0.8 else None,
            "list_post": "<mailto:dev@lists.example>" if chance.random() < 0.05 else None,
            "x_original_from": "Dee Roe <dee@d.example>" if sender == PEOPLE[7] else None,
        }
        if chance.random() < 0.1:
            fields["content_type"], name = "multipart/mixed; boundary=b", chance.choice(["a.txt", "a.bin"])
            attached = (
                f"Content-Type: application/octet-stream\nContent-Disposition: attachment; filename={name}"
            )
            body = f"--b\n\n{body}--b\n{attached}\n\nwombat\n--b--\n"
        messages.append(message(sender, to, body, **fields))
    return messages


def described(x):
    """Everything that a tensor of mail tells: its entries, labels, columns, index, text and summary."""
    index, contents = MessageIndex.of(x.data), x.data.contents
    everyone = np.arange(index.columns["id"].shape[0])
    rows = Counter()
    for modes, values, messages in message_rows(x.data, index):
        labels = [labels.take(codes).to_pylist() for codes, labels in modes.values()]
        rows.update(zip(*labels, values.tolist(), messages.tolist(), strict=True))
    return {
        "cells": cells(x),
        "labels": [labels.tolist() for labels in x.labels],
        "columns": {mode: {name: list(one) for name, one in x.columns(mode).items()} for mode in x.modes},
        "index": {name: column.read().tolist() for name, column in index.columns.items()},
        "rows": rows,
        "text": contents and (contents.texts_at(everyone), contents.asides_at(everyone)),
        "recipe": x.data.recipe.stored,
        "summary": dict(x.summary),
    }

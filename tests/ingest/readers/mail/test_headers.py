"""Fields and bodies as whole columns, against a plain reading of one message at a time."""

import random
import re

import numpy as np
import pytest
import xxhash

from tensormill.ingest.readers.mail import body_digests
from tensormill.ingest.readers.mail.charsets import text_of
from tensormill.ingest.readers.mail.headers import Headers
from tensormill.ingest.readers.mail.mailboxes import Messages

NAMES = ["to", "reply-to", "cc"]
PIECES = [b"\nTo:", b"\nCC \t:", b"\nreply-TO: ", b"To:", b"\nTop:", b"\n ", b"\r\n\t", b"\n", b"\r", b"\r\n"]
PIECES += [b":", b" ", b"\t", b">", b"ann", b"\0", b"\xe9", "\u00e9".encode()]


def random_messages(seed):
    rng = random.Random(seed)
    texts = [b"".join(rng.choices(PIECES, k=rng.randrange(30))) for _ in range(rng.choice([1, 2, 200]))]
    sizes = np.array(list(map(len, texts)))
    ends, zeros = np.cumsum(sizes), np.zeros_like(sizes)
    return texts, Messages(b"".join(texts), zeros, zeros, ends - sizes, ends, zeros > 0, [], {})


def fields_of(message):
    header = re.match(rb".*?\n\r?\n|.*", message, re.DOTALL)[0]
    try:
        text = header.decode()
    except UnicodeError:
        text = text_of(header)
    found = re.findall(rf"(?mi)^({'|'.join(NAMES)})[ \t]*:(.*(?:\n[ \t].*)*)", text)
    return [(re.sub(r"\r?\n[ \t]+", " ", value).strip(), name.lower()) for name, value in found]


@pytest.mark.parametrize("seed", range(20))
def test_no_field_is_lost_or_runs_into_another_message(seed):
    texts, messages = random_messages(seed)
    headers, fields = Headers(messages, NAMES), list(map(fields_of, texts))
    assert headers.every(NAMES).rows() == [(at, *field) for at, own in enumerate(fields) for field in own]
    values = [[value for value, name in own if name == "to"] for own in fields]
    assert headers.count(["to"]).tolist() == list(map(len, values))
    wanted = np.arange(len(texts)) % 3 != 1
    firsts = [own[0] if own and is_wanted else None for own, is_wanted in zip(values, wanted, strict=True)]
    assert headers.first("to", wanted).to_list() == firsts


@pytest.mark.parametrize("seed", range(20))
def test_a_body_is_hashed_without_its_spaces_and_quoting_marks(seed, monkeypatch):
    monkeypatch.setattr(body_digests, "_BATCH_BYTES", 500)
    texts, messages = random_messages(seed)
    bodies = [text[seed:] for text in texts]
    starts = np.minimum(messages.starts + seed, messages.ends)
    expected = [xxhash.xxh3_64_intdigest(body.translate(None, b" \t\r\n>")) for body in bodies]
    assert body_digests.body_digests(messages.data, starts, messages.ends).tolist() == expected

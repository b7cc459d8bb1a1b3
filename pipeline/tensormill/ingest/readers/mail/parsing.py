"""The first pass: a task reads its messages' headers, apart from those that a store has already."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tensormill.ingest.io.memory import reuse_freed_memory
from tensormill.ingest.readers.mail import authors
from tensormill.ingest.readers.mail.addresses import GARBLED_AT, folded, parse_addresses
from tensormill.ingest.readers.mail.body_digests import body_digests
from tensormill.ingest.readers.mail.dates import is_possible, parse_dates
from tensormill.ingest.readers.mail.headers import MAX_FIELD_BYTES, Headers, message_ids
from tensormill.ingest.readers.mail.mailboxes import Fault, Messages, Stretch, digests_of, read_part
from tensormill.ingest.readers.mail.scratch_tables import ScratchTable
from tensormill.store.location import Location

_RECIPIENTS = ("to", "cc", "bcc")
_OF_MAIL = ("from", "date", "subject", "message-id", "received", *_RECIPIENTS)
_OF_LISTS = ("list-post", "x-mailing-list", "x-beenthere", "mailing-list")
_FIELDS = (*_OF_MAIL, *_OF_LISTS, "list-id", "in-reply-to", "references", *authors.AUTHOR_FIELDS)
_OF_PIPERMAIL = rf"^[^ @]+ at [^ @]+\.[^ @]+(?: \(|$)|{GARBLED_AT}"
"""A sender as that archiver writes it."""
SENDER, RECIPIENT, RELAY, LIST = range(4)
"""The roles of an address in a message. A relay has its author's address for a name."""
HEADERS = {
    "messages": pl.Schema(
        {"subject": pl.String(), "label": pl.String(), "date": pl.Int64()}
        | dict.fromkeys(("is_redated", "has_recipient_field", "is_pipermail"), pl.Boolean())
        | dict.fromkeys(("id", "parent", "content"), pl.UInt64())
    ),
    "boxes": pl.Schema(
        {"message": pl.Int64(), "role": pl.Int8(), "address": pl.String(), "name": pl.String()}
    ),
}
"""All that is used of the headers. `label` is the Message-ID, and `id`, `parent` and `content` are hashes."""


class NewHeaders(NamedTuple):
    """The tables of `HEADERS`, until they are gathered."""

    messages: ScratchTable
    boxes: ScratchTable


class Found(NamedTuple):
    places: pl.DataFrame
    """Per message: its `stretch`, `start`, `size` and `digest`, and whether it `is_alone` and `is_new`."""
    headers: NewHeaders | None
    """Of the new ones."""
    faults: list[Fault]
    checksums: dict[str, int]


def parse_keys(digests: np.ndarray, is_alone: np.ndarray) -> np.ndarray:
    """Return what decides how a message is parsed. As a file of its own, it needs more fields to be mail."""
    return np.asarray(digests ^ is_alone)


def parse_part(
    part: Sequence[Stretch], recipients: Sequence[str], known: np.ndarray, folder: Location
) -> Found:
    """Find the messages, and parse those whose `parse_keys` are not among the sorted `known` ones."""
    reuse_freed_memory()
    messages = read_part(part)
    digests = messages.digests()
    keys = parse_keys(digests, messages.is_alone)
    is_new = known.searchsorted(keys) == known.searchsorted(keys, "right")
    is_mail, faults, written = ~is_new, messages.faults, None
    if is_new.any():
        new = messages.only(is_new)
        headers = Headers(new, _FIELDS)
        is_other = new.is_alone & (headers.count(_OF_MAIL) < 2)
        is_oversized = headers.oversized() & ~is_other
        faults += [Fault(part[at].file, "not mail") for at in new.stretches[is_other]]
        reason = f"a header field over {MAX_FIELD_BYTES >> 20} MiB"
        faults += [Fault(part[at].file, reason, of_messages=True) for at in new.stretches[is_oversized]]
        is_mail[is_new] = keep = ~(is_other | is_oversized)
        if keep.any():
            tables = _tables(new, digests[is_new], headers, recipients, keep)
            written = NewHeaders(*(_written(tables[name], name, folder) for name in HEADERS))
    places = {
        "stretch": messages.stretches,
        "start": messages.offsets,
        "size": messages.ends - messages.starts,
        "digest": digests,
        "is_alone": messages.is_alone,
        "is_new": is_new,
    }
    return Found(pl.DataFrame(places).filter(is_mail), written, faults, messages.checksums)


def _written(table: pl.DataFrame, name: str, folder: Location) -> ScratchTable:
    """Write a table as a store would give it back: with the types of `HEADERS`, and no null for text."""
    return ScratchTable.write(folder / name, table.select(*HEADERS[name]).cast(HEADERS[name]).fill_null(""))


def _tables(
    messages: Messages, digests: np.ndarray, headers: Headers, recipients: Sequence[str], keep: np.ndarray
) -> dict[str, pl.DataFrame]:
    """Return the `HEADERS` of the messages to `keep`."""
    fields = [*authors.SENDER_FIELDS, *(name for name in recipients if name in _RECIPIENTS)]
    stated = parse_addresses(headers.every(fields, keep))
    is_sender = stated["header"].is_in(authors.SENDER_FIELDS)
    senders = authors.of_messages(headers, stated.filter(is_sender))
    relays = authors.personal_relays(stated.filter(is_sender), senders)
    by_role = {
        SENDER: senders,
        RECIPIENT: stated.filter(~is_sender),
        RELAY: relays.select("message", address="relay", name="address"),
        LIST: _lists(headers, keep),
    }
    boxes = pl.concat(one.select("message", "address", "name", role=role) for role, one in by_role.items())
    table = (
        _columns(messages, headers)
        .with_columns(digest=digests)
        .join(senders, on="message", how="left", maintain_order="left")
        .filter(keep)
    )
    label = pl.coalesce("id", pl.format("#{}", "digest"))
    return {
        "messages": _links(table).hstack(table.select("subject", label=label)),
        "boxes": boxes.with_columns(message=(np.cumsum(keep) - 1)[boxes["message"].to_numpy()]),
    }


def _columns(messages: Messages, headers: Headers) -> pl.DataFrame:
    stated = parse_dates(headers.first("date"))
    is_sound = is_possible(stated["seconds"]) & ~stated["has_unknown_zone"]
    received = headers.first("received", ~is_sound.to_numpy()).str.extract(r"; *([^;]*)$")
    return pl.DataFrame(
        {
            "message": np.arange(len(messages.starts)),
            "stated": stated["seconds"],
            "received": parse_dates(received)["seconds"],
            "subject": headers.first("subject").fill_null(""),
            "id": message_ids(headers.first("message-id")),
            "answered": message_ids(headers.first("in-reply-to")),
            "referred": message_ids(headers.first("references"), last=True),
            "has_recipient_field": headers.count(_RECIPIENTS) > 0,
            "is_pipermail": headers.first("from").str.contains(_OF_PIPERMAIL).fill_null(False),
            "body": body_digests(messages.data, np.array(headers.bodies), messages.ends),
        }
    )


def _links(table: pl.DataFrame) -> pl.DataFrame:
    date = pl.coalesce(pl.when(is_possible(pl.col("received"))).then("received"), "stated")
    subject = pl.col("subject").str.replace_all(r"[ \t]", "")
    links = table.select(
        "id",
        "has_recipient_field",
        "is_pipermail",
        date=date,
        is_redated=date.ne_missing(pl.col("stated")),
        parent=pl.coalesce("answered", "referred"),
        content=pl.concat_str(
            "address", pl.coalesce("stated", "received"), subject, "body", separator="\n", ignore_nulls=True
        ),
    )
    return links.with_columns(_hashed(links[name]) for name in ("id", "parent", "content"))


def _hashed(texts: pl.Series) -> pl.Series:
    hashes = digests_of(texts.fill_null("").cast(pl.Binary).to_list())
    return pl.Series(texts.name, hashes).set(texts.is_null(), None)


def _lists(headers: Headers, keep: np.ndarray) -> pl.DataFrame:
    """Return the lists that each message names. A list's id is usually its address, with a dot for the @."""
    value = pl.col("value")
    of_id = value.str.extract(r"([^ <>]+)>?$").str.replace(".", "@", literal=True)
    address = pl.when(header="list-id").then(of_id).otherwise(value.str.extract(authors.LIST_ADDRESS))
    fields = headers.every([*_OF_LISTS, "list-id"], keep)
    named = fields.select("header", "value").unique().with_columns(address=address).drop_nulls()
    named = named.with_columns(address=folded(named["address"]), name=pl.lit(""))
    return fields.join(named, on=["header", "value"], maintain_order="left")

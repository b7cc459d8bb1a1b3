"""Who wrote each message. A list or relay may put its own address in From, and the author's elsewhere."""

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.addresses import folded, parse_addresses
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.headers import Headers

SENDER_FIELDS = ["from", "x-original-from"]
AUTHOR_FIELDS = ("x-original-from", "x-original-sender", "x-from", "reply-to")
VIA = r"(?:^| \(?)via "
"""In a display name, what parts the author from the relay: "Ann Lee via Dev"."""
LIST_ADDRESS = r"([^ <>:;,?]+@[A-Za-z0-9.-]+)"


def of_messages(headers: Headers, boxes: pl.DataFrame) -> pl.DataFrame:
    """Return the `address` and `name` of each `message`'s author, from the `boxes` in its `SENDER_FIELDS`."""
    is_from, is_addressed = boxes["header"] == "from", boxes["address"].str.contains("@", literal=True)
    boxes = boxes.drop("header")
    stated = _first(pl.concat([boxes.filter(is_from & is_addressed), boxes.filter(is_from & ~is_addressed)]))
    # Exports from Exchange and Notes move the sender's name to this field.
    if (exported := headers.first("x-from")).count():
        exported = exported.str.replace(r"\s*<.*", "").str.strip_chars('"').fill_null("")
        name = pl.when(pl.col("name") == "").then(exported.gather(stated["message"])).otherwise("name")
        stated = stated.with_columns(name=name)
    return _first(pl.concat([boxes.filter(~is_from & is_addressed), _behind_relays(headers, stated), stated]))


def personal_relays(boxes: pl.DataFrame, written_by: pl.DataFrame) -> pl.DataFrame:
    """Return each `message` whose From, its `relay`, spells the author's `address`.

    So does ann=a.example@relay.example. Replies go to such an address, so it is an alias.
    """
    stated = _first(boxes.filter(header="from")).select("message", relay="address")
    pairs = written_by.join(stated, on="message").filter(pl.col("address") != pl.col("relay"))
    is_spelt = [
        "@" in address and all(part in relay.rpartition("@")[0] for part in address.split("@"))
        for relay, address in pairs.select("relay", "address").iter_rows()
    ]
    return pairs.filter(pl.Series(is_spelt, dtype=pl.Boolean)).select("message", "relay", "address")


def _first(boxes: pl.DataFrame) -> pl.DataFrame:
    return boxes.unique("message", keep="first", maintain_order=True)


def _plain(names: pl.Series) -> pl.Series:
    return all_decoded(names).str.strip_chars("'\" ")


def _behind_relays(headers: Headers, stated: pl.DataFrame) -> pl.DataFrame:
    """Return mailboxes that stand for those of `stated` which are a relay's, the best evidence first."""
    posts = headers.first("list-post")
    relayed = stated.select("message", "name", relay="address", post=posts.gather(stated["message"]))
    # Only a name that has the word, or may hide it in an encoded word, is worth decoding.
    may_say_via = pl.col("name").str.contains(r"via[ _=]|\?[Bb]\?")
    relayed = relayed.filter(
        may_say_via | pl.col("post").str.to_lowercase().str.contains(pl.col("relay"), literal=True)
    )
    if len(relayed):
        shown = _plain(relayed["name"])
        relayed = relayed.select(
            "message",
            "relay",
            post=folded(pl.col("post").str.extract(LIST_ADDRESS)),
            author=shown.str.replace(f"{VIA}.*", "").str.strip_chars("'\" "),
            via=shown.str.extract(rf"{VIA}([^)]*)").str.to_lowercase(),
        ).filter(pl.col("via").is_not_null() | (pl.col("relay") == pl.col("post")))
    if relayed.is_empty():
        return stated.clear()
    is_relayed = np.bincount(relayed["message"].to_numpy(), minlength=len(posts)) > 0
    address, author, says_via = pl.col("address"), pl.col("author"), pl.col("via").is_not_null()
    fields = ["x-original-sender", "reply-to", "cc", "to"]
    others = (
        parse_addresses(headers.every(fields, is_relayed))
        .join(relayed, on="message", maintain_order="left")
        .filter(address.str.contains("@"), address != pl.col("relay"), address.ne_missing(pl.col("post")))
    )
    senders, replies, copied, addressed = (others.filter(header=field) for field in fields)
    named = pl.concat([replies, copied])
    # Where no address is left, the name at least keeps the list's authors apart.
    is_list = (pl.col("relay") == pl.col("post")) | pl.col("relay").str.starts_with(pl.col("via") + "@")
    found = [
        senders,
        named.filter(author != "", author == _plain(named["name"])),
        replies.filter(says_via).join(addressed, ["message", "address"], "anti", maintain_order="left"),
        relayed.filter(says_via, is_list, author != "").with_columns(address=folded(author)),
    ]
    return pl.concat(boxes.select("message", "address", name="author") for boxes in found)

"""Who wrote each message. A list or relay may put its own address in From, and the author's elsewhere."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.mail.addresses import folded, parse_addresses
from tensormill.ingest.mail.charsets import all_decoded
from tensormill.ingest.mail.headers import Headers

_ORIGINALS = ("x-original-from", "x-original-sender")
AUTHOR_FIELDS = ("x-from", "reply-to", *_ORIGINALS)
VIA = r"(?:^| \(?)via "
"""In a display name, what parts the author from the relay: "Ann Lee via Dev"."""
LIST_ADDRESS = r"([^ <>:;,?]+@[A-Za-z0-9.-]+)"


def authors(headers: Headers, keep: np.ndarray) -> pl.DataFrame:
    """The `address` and `name` of the author of each `message` that is kept and has one."""
    stated = _mailboxes(headers, ["from"], keep)
    stated = _first(stated.sort(~pl.col("address").str.contains("@"), maintain_order=True))
    # Exports from Exchange and Notes move the sender's name to this field.
    exported = headers.first("x-from").str.replace(r"\s*<.*", "").str.strip_chars('"').fill_null("")
    name = pl.when(pl.col("name") == "").then(exported.gather(stated["message"])).otherwise("name")
    stated = stated.with_columns(name=name)
    originals = _mailboxes(headers, _ORIGINALS[:1], keep).filter(pl.col("address").str.contains("@"))
    return _first(pl.concat([originals, _behind_relays(headers, stated, len(keep)), stated]))


def _mailboxes(headers: Headers, names: Sequence[str], wanted: np.ndarray) -> pl.DataFrame:
    return parse_addresses(headers.every(names, wanted))


def _first(boxes: pl.DataFrame) -> pl.DataFrame:
    return boxes.unique("message", keep="first", maintain_order=True)


def _plain(names: pl.Series) -> pl.Series:
    distinct = names.unique()
    return names.replace(distinct, all_decoded(distinct).str.strip_chars("'\" "))


def _behind_relays(headers: Headers, stated: pl.DataFrame, count: int) -> pl.DataFrame:
    """Mailboxes that stand for those of `stated` which are a relay's, with the best evidence first."""
    posts = headers.first("list-post").str.extract(LIST_ADDRESS).gather(stated["message"])
    shown = _plain(stated["name"])
    relayed = stated.select(
        "message",
        relay="address",
        post=folded(pl.lit(posts)),
        author=shown.str.replace(f"{VIA}.*", "").str.strip_chars("'\" "),
        via=shown.str.extract(rf"{VIA}([^)]*)").str.to_lowercase(),
    ).filter(pl.col("via").is_not_null() | (pl.col("relay") == pl.col("post")))
    if relayed.is_empty():
        return stated.clear()
    is_relayed = np.bincount(relayed["message"].to_numpy(), minlength=count) > 0
    address, author, says_via = pl.col("address"), pl.col("author"), pl.col("via").is_not_null()
    senders, replies, copied, addressed = (
        _mailboxes(headers, [name], is_relayed)
        .join(relayed, on="message", maintain_order="left")
        .filter(address.str.contains("@"), address != pl.col("relay"), address.ne_missing(pl.col("post")))
        for name in (_ORIGINALS[1], "reply-to", "cc", "to")
    )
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

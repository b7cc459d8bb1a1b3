"""Finding the addresses that are one person's. They share a full name, and something more bears that out.

Addresses are grouped by keys and never compared in pairs, so the work grows with their number.
"""

from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.addresses import GARBLED_AT
from tensormill.ingest.readers.mail.authors import VIA
from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.gathering import Parsed
from tensormill.ingest.readers.mail.robots import is_impersonal, names_no_person
from tensormill.ingest.readers.mail.surnames import COMMON, OFTEN_FIRST

SAME_MAILBOX = "the same name and mailbox in one organisation"
RARE_NAME = "the same uncommon name, which both addresses spell"
_TITLES = r"\b(?:prof|professor|dr|mr|mrs|ms|phd)\b"
_ORGANISATION = r"([^.]+\.(?:(?:ac|co|com|edu|go|gov|ne|net|or|org)\.[a-z]{2}|[^.]+))$"
_SHORTEST_SURNAME, _SHORTEST_SPELT = 5, 4
"""In letters. Shorter surnames are mostly common ones, and shorter words are in addresses by chance."""
_MOST_ADDRESSES, _MOST_NAMESAKES = 6, 0.02
"""A name is common if it has more addresses, or if its words lead one to expect more namesakes."""
_ADDRESS, _KEY, _WORDS, _MAILBOX = map(pl.col, ("address", "key", "words", "mailbox"))


def same_people(parts: Sequence[Parsed], names: pl.DataFrame, apart: Collection[str]) -> pl.DataFrame:
    """Return each `address` that is merged, with its person's `group`, the `reason`, and its uses.

    `names` says how often each `address` has each `name`, as `sent` and `seen`. Those `apart` are not merged.
    """
    named = _named(names)
    boxes = _with_mailboxes(named.filter(pl.len().over("key") > 1))
    is_rare = _KEY.is_in(_unlikely(named, boxes).implode()) & ~_KEY.is_in(_common(boxes).implode())
    boxes = boxes.with_columns(is_rare=is_rare & ~_KEY.is_in(_correspondents(parts, boxes).implode()))
    boxes = boxes.filter(~_ADDRESS.is_in(list(apart)))
    is_garbled, host, owner = map(pl.col, ("is_garbled", "host", "owner"))
    is_spelt = pl.any_horizontal(
        (word.str.len_chars() >= _SHORTEST_SPELT)
        & _MAILBOX.str.contains(pl.when(is_garbled).then(_garbled(word)).otherwise(word), literal=True)
        for word in (_WORDS.list.first(), _WORDS.list.last())
    )
    # An archive that has garbled one address of a name is compared with the others as it would write them.
    whole = _garbled(_ADDRESS.str.replace(GARBLED_AT, "@"))
    # Sister hosts, such as a provider's in two towns, may give one mailbox to two bearers of a common name.
    is_one_host = pl.col("is_rare") | (host == owner).any().over("key", "mailbox", "owner")
    place = _MAILBOX + "@" + pl.when(is_one_host).then(owner).otherwise(host)
    place = pl.when(is_garbled.any().over("key")).then(whole).otherwise(place)
    boxes = boxes.with_columns(place=place, is_strong=pl.col("is_rare") & is_spelt)
    is_strong = pl.col("is_strong").any().over("key", "place")
    group = pl.when(is_strong).then(_KEY).otherwise(_KEY + "\n" + pl.col("place"))
    merged = boxes.with_columns(group=group).filter(pl.len().over("group") > 1)
    is_one_place = pl.col("place").n_unique().over("group") == 1
    reason = pl.when(is_one_place).then(pl.lit(SAME_MAILBOX)).otherwise(pl.lit(RARE_NAME))
    return merged.select("address", "group", "sent", "seen", reason=reason)


def _named(names: pl.DataFrame) -> pl.DataFrame:
    """Return the addresses that go by one person's full name, with its `words` and their `key`."""
    names = names.group_by("address", "name").agg(pl.sum("sent"), pl.sum("seen"))
    names = names.with_columns(all_decoded(names["name"]), uses=pl.sum("seen").over("address"))
    name, sent = pl.col("name"), pl.col("sent")
    plain = (
        name.str.normalize("NFKD")
        .str.to_lowercase()
        .str.replace_all(rf"\p{{M}}|['\u2019]|\b\s*[(\[].*|{_TITLES}", "")
        .str.replace(r"^([^,]*),([^,]*\w[^,]*)$", "${2} ${1}")
    )
    names = (
        names.lazy()
        .filter(~name.str.contains(f"@|{VIA}"))
        .with_columns(plain=plain)
        .with_columns(words=pl.col("plain").str.extract_all(r"\w{2,}"))
        .filter(_WORDS.list.len() > 1)
        # What its owner signs outweighs what others call an address.
        .filter((sent > 0) | (sent.sum().over("address") == 0))
        .with_columns(key=_WORDS.list.sort().list.join(" "))
        .sort("sent", "seen", "name", descending=True)
        .collect()
    )
    # An address is shared if it also goes by a name that has not two words in common with its usual one.
    usual = names.unique("address", keep="first", maintain_order=True)
    others = names.join(usual.select("address", usual="key"), on="address").filter(pl.col("usual") != _KEY)
    shared = others.filter(_WORDS.list.set_intersection(pl.col("usual").str.split(" ")).list.len() < 2)
    is_whole = _ADDRESS.str.contains(f"^[^ @]*[^ @.]@[^ @]+$|{GARBLED_AT}")
    return (
        usual.join(shared, on="address", how="anti")
        .filter(is_whole, ~is_impersonal(_ADDRESS, name))
        .join(names.group_by("address").agg(all_sent=sent.sum()), on="address")
        .select("address", "words", "key", "plain", sent="all_sent", seen="uses")
    )


def _with_mailboxes(named: pl.DataFrame) -> pl.DataFrame:
    """Add each address's `mailbox` without its +tag, its `host`, and the `owner` of that."""
    parts = _ADDRESS.str.extract_groups(f"^([^ ]*)(?:{GARBLED_AT}|@)([^ ]*)$")
    is_garbled = _ADDRESS.str.contains(GARBLED_AT)
    named = named.with_columns(
        is_garbled=is_garbled, mailbox=parts.struct[0].str.replace(r"\+.*", ""), host=parts.struct[1]
    )
    return named.with_columns(owner=pl.coalesce(pl.col("host").str.extract(_ORGANISATION), "host"))


def _common(boxes: pl.DataFrame) -> pl.Series:
    """Return the keys of names that are common or no person's, or whose addresses show several bearers."""
    surname, initial = _WORDS.list.last(), pl.col("initial")
    is_usual = (surname.str.len_chars() < _SHORTEST_SURNAME) | surname.is_in(COMMON)
    is_usual |= _WORDS.list.first().is_in(OFTEN_FIRST) | names_no_person(_KEY)
    boxes = boxes.with_columns(
        initial=pl.col("plain").str.extract(r"\b(\w)\b"), stem=_MAILBOX.str.replace_all(r"\d", "")
    )
    # A host numbers its namesakes, as in ann.lee and ann.lee2.
    is_numbered = _MAILBOX.n_unique().over("key", "host", "stem") > 1
    # An employer tells them apart by giving one a middle initial.
    has_other_initial = (initial != initial.max().over("key")) | (initial.n_unique().over("key", "host") > 1)
    is_crowded = pl.len().over("key") > _MOST_ADDRESSES
    return boxes.filter(is_usual | is_numbered | has_other_initial | is_crowded)["key"]


def _correspondents(parts: Sequence[Parsed], boxes: pl.DataFrame) -> pl.Series:
    """Return the keys of names of which two addresses each write to the other, as two people would."""
    boxes = boxes.filter(pl.col("sent") > 0).select("address", "key").with_row_index("box")
    keys = np.append(boxes["key"].rank("dense").to_numpy(), 0)
    written, messages = [], []
    addresses = pl.concat(part.addresses for part in parts)
    found = addresses.replace_strict(boxes["address"], boxes["box"], default=-1, return_dtype=pl.Int64)
    ends = np.cumsum([len(part.addresses) for part in parts])
    for part, known in zip(parts, np.split(found.to_numpy(), ends[:-1]), strict=True):
        numbers = np.append(known, -1)
        senders = numbers[part.links["sender"].fill_null(len(known)).to_numpy()]
        messages.append(part.links.select("id", "parent", box=pl.Series(senders)).filter(senders >= 0))
        sent, recipients = part.addressed()
        pairs = np.stack([senders[sent], numbers[recipients]])
        written.append(pairs[:, (pairs[0] >= 0) & (keys[pairs[0]] == keys[pairs[1]])])
    posts = pl.concat(messages)
    replies = posts.join(posts.unique("id", keep="first"), left_on="parent", right_on="id")
    these, those = np.hstack([*written, replies.select("box", "box_right").to_numpy().T])
    is_mutual = np.isin(these << 32 | those, those << 32 | these)
    return boxes["key"].gather(these[is_mutual & (these != those) & (keys[these] == keys[those])])


def _unlikely(named: pl.DataFrame, boxes: pl.DataFrame) -> pl.Series:
    """Return the keys of `boxes` that the words of all other names would seldom make by chance."""
    everyone = named.select("key").unique().with_columns(word=_KEY.str.split(" "))
    others = everyone.explode("word").with_columns(others=pl.len().over("word") - 1)
    rarest = pl.col("others").bottom_k(2).cast(pl.Float64)
    expected = (
        others.join(boxes, on="key", how="semi").group_by("key").agg(low=rarest.min(), high=rarest.max())
    )
    return expected.filter(pl.col("low") * pl.col("high") <= _MOST_NAMESAKES * len(everyone))["key"]


def _garbled(text: pl.Expr) -> pl.Expr:
    """Return the text as Pipermail's archives of R garble it."""
    return text.str.replace_all("[as.]", "@").str.replace_all("[fil]", "|")

"""The first pass: a task reads its messages' headers, keeps them in scratch, and reports what links them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
import xxhash

from tensormill.ingest.io.memory import reuse_freed_memory
from tensormill.ingest.readers.mail import authors
from tensormill.ingest.readers.mail.addresses import folded, parse_addresses
from tensormill.ingest.readers.mail.dates import is_possible, parse_dates
from tensormill.ingest.readers.mail.headers import MAX_FIELD_BYTES, Headers, message_ids
from tensormill.ingest.readers.mail.mailboxes import MAX_MESSAGE_BYTES, Messages, Stretch, read_part
from tensormill.store.location import Location

_UNSTABLE = b" \t\r\n>"
"""The bytes that mailboxes add to a body, and take away."""
_RECIPIENTS = ("to", "cc", "bcc")
_OF_MAIL = ("from", "date", "subject", "message-id", "received", *_RECIPIENTS)
_OF_LISTS = ("list-post", "x-mailing-list", "x-beenthere", "mailing-list")
_FIELDS = (*_OF_MAIL, *_OF_LISTS, "list-id", "in-reply-to", "references", *authors.AUTHOR_FIELDS)
_PLACE = ("stretch", "start", "size", "digest")


@dataclass(frozen=True)
class Parsed:
    """Senders and recipients are positions in `addresses`."""

    folder: Location
    """The folder with the details and the recipients of the messages, so that the caller need not."""
    links: pl.DataFrame
    """Per message: `sender`, `date`, `is_redated`, and the hashes `id`, `parent` and `content`."""
    pairs: int
    """The length of `addressed`."""
    shared: list[int]
    """The stretches of files that may hold many messages."""
    addresses: pl.Series
    names: pl.DataFrame
    """How often each `address` has each `name`, as `sent` and as `seen`."""
    relays: dict[str, str]
    """The author whom each of these addresses stands for."""
    lists: set[str]
    skipped: Counter[str]
    skipped_files: Counter[str]

    def addressed(self) -> np.ndarray:
        """Return a row of messages, and one of their recipients."""
        return np.frombuffer((self.folder / "addressed").read(), np.uint32).reshape(2, -1)


def parse_part(part: Sequence[Stretch], recipients: Sequence[str], folder: Location) -> Parsed:
    reuse_freed_memory()
    messages = read_part(part)
    headers = Headers(messages, _FIELDS)
    is_other = messages.is_alone & (headers.count(_OF_MAIL) < 2)
    is_oversized = headers.oversized() & ~is_other
    keep = ~(is_other | is_oversized)

    boxes, relays = _mailboxes(headers, [name for name in recipients if name in _RECIPIENTS], keep)
    addresses = boxes["address"].unique().sort()
    boxes = boxes.join(addresses.to_frame().with_row_index("code"), on="address", maintain_order="left")
    senders = boxes.filter("sent").select("message", "address", sender="code")
    addressed = boxes.filter(~pl.col("sent"))
    pairs = np.stack([(np.cumsum(keep) - 1)[addressed["message"].to_numpy()], addressed["code"].to_numpy()])
    # Archives of lists drop To and Cc, so there the author who is answered stands for them.
    replies = (headers.count(_RECIPIENTS) == 0) | ("reply" in recipients)
    table = (
        _columns(messages, headers, replies)
        .join(senders, on="message", how="left", maintain_order="left")
        .filter(keep)
    )
    details = table.select("subject", pl.coalesce("id", pl.format("#{}", "digest")), *_PLACE)
    (folder / "details").write(details.write_ipc(None).getvalue())
    (folder / "addressed").write(pairs.astype(np.uint32).tobytes())
    names = boxes.filter(pl.col("name") != "").group_by("address", "name").agg(pl.sum("sent"), seen=pl.len())
    skipped = {
        f"larger than {MAX_MESSAGE_BYTES >> 20} MiB": messages.oversized,
        f"a header field over {MAX_FIELD_BYTES >> 20} MiB": int(is_oversized.sum()),
    }
    skipped_files = messages.skipped_files + Counter({"not mail": int(is_other.sum())})
    of_mboxes = set(messages.stretches[~messages.is_alone].tolist())
    return Parsed(
        folder,
        _links(table),
        len(addressed),
        [at for at, stretch in enumerate(part) if stretch.member.name or at in of_mboxes],
        _compact(addresses.to_frame()).to_series(),
        _compact(names),
        relays,
        _lists(headers),
        +Counter(skipped),
        skipped_files,
    )


def read_details(folder: Location, rows: np.ndarray) -> pl.DataFrame:
    """Return the `subject` and `id` of these messages of a part, as text, and their places."""
    return pl.read_ipc((folder / "details").read())[rows]


def remove_details(folders: Sequence[Location]) -> None:
    folders[0].remove_files((folder / "details").path for folder in folders)


def _compact(table: pl.DataFrame) -> pl.DataFrame:
    """Copy a table. Polars' strings are views, which would keep all the headers behind them in memory."""
    return pl.DataFrame(table.to_dict(as_series=False), table.schema)


def _mailboxes(
    headers: Headers, recipients: Sequence[str], keep: np.ndarray
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Return each message's author, which is `sent`, and then its recipients; and the authors' relays."""
    boxes = parse_addresses(headers.every([*authors.SENDER_FIELDS, *recipients], keep))
    is_sender = boxes["header"].is_in(authors.SENDER_FIELDS)
    senders = authors.of_messages(headers, stated := boxes.filter(is_sender))
    addressed = boxes.filter(~is_sender).drop("header").with_columns(sent=False)
    return pl.concat([senders.with_columns(sent=True), addressed]), authors.personal_relays(stated, senders)


def _columns(messages: Messages, headers: Headers, replies: np.ndarray) -> pl.DataFrame:
    stated = parse_dates(headers.first("date"))
    is_sound = is_possible(stated["seconds"]) & ~stated["has_unknown_zone"]
    received = headers.first("received", ~is_sound.to_numpy()).str.extract(r"; *([^;]*)$")
    bodies = map(messages.data.__getitem__, map(slice, headers.bodies, messages.ends.tolist()))
    digests = (xxhash.xxh3_64_intdigest(body.translate(None, _UNSTABLE)) for body in bodies)
    return pl.DataFrame(
        {
            "message": np.arange(len(messages.starts)),
            "stated": stated["seconds"],
            "received": parse_dates(received)["seconds"],
            "subject": headers.first("subject").fill_null(""),
            "id": message_ids(headers.first("message-id")),
            "answered": message_ids(headers.first("in-reply-to", replies)),
            "referred": message_ids(headers.first("references", replies), last=True),
            "body": np.fromiter(digests, np.uint64, len(stated)),
            "stretch": messages.stretches,
            "start": messages.offsets,
            "size": messages.ends - messages.starts,
            "digest": messages.digests(),
        }
    )


def _links(table: pl.DataFrame) -> pl.DataFrame:
    date = pl.coalesce(pl.when(is_possible(pl.col("received"))).then("received"), "stated")
    subject = pl.col("subject").str.replace_all(r"[ \t]", "")
    links = table.select(
        "sender",
        "id",
        date=date,
        is_redated=date.ne_missing(pl.col("stated")),
        parent=pl.coalesce("answered", "referred"),
        content=pl.concat_str(
            "address", pl.coalesce("stated", "received"), subject, "body", separator="\n", ignore_nulls=True
        ),
    )
    return links.with_columns(_hashed(links[name]) for name in ("id", "parent", "content"))


def _hashed(texts: pl.Series) -> pl.Series:
    hashes = map(xxhash.xxh3_64_intdigest, texts.fill_null("").cast(pl.Binary).to_list())
    return pl.Series(texts.name, np.fromiter(hashes, np.uint64, len(texts))).set(texts.is_null(), None)


def _lists(headers: Headers) -> set[str]:
    """Return the addresses of mailing lists. A list's id is usually its address, with a dot for the @."""
    posts = headers.every(_OF_LISTS)["value"].unique().str.extract(authors.LIST_ADDRESS)
    ids = headers.every(["list-id"])["value"].unique().str.extract(r"([^ <>]+)>?$")
    found = pl.concat([posts, ids.str.replace(".", "@", literal=True)]).drop_nulls()
    return set(folded(found))

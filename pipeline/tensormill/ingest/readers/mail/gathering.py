"""The headers of consecutive messages, gathered from wherever they were parsed, and what links them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tensormill.ingest.formats.batches import as_arrow
from tensormill.ingest.io.memory import reuse_freed_memory
from tensormill.ingest.readers.mail.packed_tables import Packed, pack, unpacked
from tensormill.ingest.readers.mail.parsing import HEADERS, LIST, RECIPIENT, RELAY, SENDER, NewHeaders
from tensormill.ingest.readers.mail.scratch_tables import ScratchTable
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location

Share = tuple[Packed | NewHeaders, np.ndarray, np.ndarray]
"""Parsed headers, the rows that are wanted of them, and the place of each among the gathered messages."""


@dataclass(frozen=True)
class Parsed:
    """Senders and recipients are positions in `addresses`."""

    folder: Location
    """The folder with the recipients of the messages, so that the caller need not hold them."""
    details: ScratchTable
    """Per message: its `subject` and `id`, as text."""
    links: pl.DataFrame
    """Per message: its `sender`, and the columns of `HEADERS` that are not text."""
    pairs: int
    """The length of `addressed`."""
    addresses: pl.Series
    names: pl.DataFrame
    """How often each `address` has each `name`, as `sent` and as `seen`."""
    relays: dict[str, str]
    """The author whom each of these addresses stands for."""
    lists: set[str]
    archived_lists: set[str]
    """Those that are named by messages without To, Cc or Bcc."""
    headers: Packed | None
    """If the store keeps them."""

    def addressed(self) -> np.ndarray:
        """Return a row of messages, and one of their recipients."""
        return np.frombuffer((self.folder / "addressed").read(), np.uint32).reshape(2, -1)


def gather(shares: Sequence[Share], folder: Location, kept_in: tuple[Location, str] | None) -> Parsed:
    """Return what links the messages. Their headers are also written to the group that they are `kept_in`."""
    reuse_freed_memory()
    taken = [_taken(*share) for share in shares]
    tables = {
        name: pl.concat(one[name] for one in taken).sort("message", maintain_order=True) for name in HEADERS
    }
    del taken
    messages, boxes, role = tables["messages"], tables["boxes"], pl.col("role")
    people = boxes.filter(role.is_in([SENDER, RECIPIENT])).with_columns(sent=role == SENDER)
    addresses = people["address"].unique().sort()
    people = people.join(addresses.to_frame().with_row_index("code"), on="address", maintain_order="left")
    senders, addressed = (
        people.filter("sent").select("message", sender="code"),
        people.filter(~pl.col("sent")),
    )
    links = messages.drop("subject", "label").join(senders, on="message", how="left", maintain_order="left")
    (folder / "addressed").write(
        np.stack([addressed["message"], addressed["code"]]).astype(np.uint32).tobytes()
    )
    names = people.filter(pl.col("name") != "").group_by("address", "name").agg(pl.sum("sent"), seen=pl.len())
    lists = boxes.filter(role=LIST)
    return Parsed(
        folder,
        ScratchTable.write(folder / "details", _compact(messages.select("subject", id="label"))),
        links.drop("message"),
        len(addressed),
        _compact(addresses.to_frame()).to_series(),
        _compact(names),
        dict(boxes.filter(role=RELAY).select("address", "name").unique().sort("name").iter_rows()),
        set(lists["address"].unique()),
        set(lists.join(messages.filter(has_recipient_field=False), on="message", how="semi")["address"]),
        kept_in and _kept(tables, shares, *kept_in),
    )


def _kept(tables: dict[str, pl.DataFrame], shares: Sequence[Share], folder: Location, group: str) -> Packed:
    """Write the headers. Those of a part to which an append has added nothing need only be copied."""
    (headers, rows, _), *others = shares
    if isinstance(headers, NewHeaders) or others or not np.array_equal(rows, np.arange(records_in(headers))):
        return pack(tables, HEADERS, folder, group)
    return {name: StoredArray.write(folder, f"{group}/{name}", array) for name, array in headers.items()}


def records_in(headers: Packed | NewHeaders) -> int:
    if isinstance(headers, NewHeaders):
        return headers.messages.rows
    return headers["messages"].shape[0] // len(HEADERS["messages"])


def _taken(headers: Packed | NewHeaders, rows: np.ndarray, places: np.ndarray) -> dict[str, pl.DataFrame]:
    if isinstance(headers, NewHeaders):
        messages, boxes = (table.read() for table in headers)
    else:
        messages, boxes = unpacked(headers, HEADERS).values()
    wanted = pl.DataFrame({"row": rows, "message": places})
    return {
        "messages": messages[rows].with_columns(wanted["message"]),
        "boxes": boxes.rename({"message": "row"}).join(wanted, on="row", maintain_order="left"),
    }


def _compact(table: pl.DataFrame) -> pl.DataFrame:
    """Copy a table. Polars' strings are views, which would keep all the headers behind them in memory."""
    return pl.DataFrame([pl.Series(column.name, as_arrow(column)) for column in table])

"""Where each message of the mailboxes lies, with its parsed headers. A store keeps this for appends."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.gathering import Share, records_in
from tensormill.ingest.readers.mail.packed_tables import Packed, pack, unpacked
from tensormill.ingest.readers.mail.parsing import NewHeaders, parse_keys
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import Generation
from tensormill.store.location import Location
from tensormill.store.sources import by_group

LEDGER = "sources/mailboxes"
_TEXT, _NUMBER, _HASH, _FLAG = pl.String(), pl.Int64(), pl.UInt64(), pl.Boolean()
TABLES = {
    "files": pl.Schema({"file": _TEXT, "checksum": _HASH, "members": _NUMBER}),
    "faults": pl.Schema({"file": _TEXT, "reason": _TEXT, "times": _NUMBER, "of_messages": _FLAG}),
    "messages": pl.Schema(
        {"file": _TEXT, "member": _TEXT, "ordinal": _NUMBER, "start": _NUMBER, "size": _NUMBER}
        | {"digest": _HASH, "is_alone": _FLAG, "record": _NUMBER}
    ),
}


def headers_group(number: int) -> str:
    return f"sources/headers-{number}"


def is_of(names: Collection[str]) -> pl.Expr:
    """Return whether a row is of one of these files."""
    return pl.col("file").is_in(pl.Series(list(names), dtype=pl.String).implode())


@dataclass(frozen=True)
class Ledger:
    """Its tables are those of `TABLES`. A message's `record` is its row among all the `headers` in turn."""

    files: pl.DataFrame = field(default_factory=TABLES["files"].to_frame)
    faults: pl.DataFrame = field(default_factory=TABLES["faults"].to_frame)
    messages: pl.DataFrame = field(default_factory=TABLES["messages"].to_frame)
    headers: Sequence[Packed | NewHeaders] = ()
    places: Sequence[str] = ()
    """The folders and wildcards that the files were found by."""
    withdrawn: Sequence[str] = ()

    @property
    def names(self) -> list[str]:
        return self.files["file"].to_list()

    @property
    def firsts(self) -> np.ndarray:
        """The first record of each of the `headers`, and then the number of records."""
        return np.cumsum([0, *map(records_in, self.headers)])

    def records(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted `parse_keys` of the messages, and the record of each."""
        keys = parse_keys(self.messages["digest"].to_numpy(), self.messages["is_alone"].to_numpy())
        order = np.argsort(keys)
        return keys[order], self.messages["record"].to_numpy()[order]

    def shares(self, cuts: np.ndarray) -> list[list[Share]]:
        """Return where the headers are of the messages from each cut to the next."""
        firsts, shares = self.firsts, []
        for records in np.split(self.messages["record"].to_numpy(), cuts[1:-1]):
            owners = firsts.searchsorted(records, "right") - 1
            places = {int(owner): np.flatnonzero(owners == owner) for owner in np.unique(owners)}
            shares.append(
                [(self.headers[at], records[rows] - firsts[at], rows) for at, rows in places.items()]
            )
        return shares

    def counted(self, *, of_messages: bool) -> Counter[str]:
        """Return the messages, or else the files, that are not read, by reason."""
        faults = self.faults.filter(of_messages=of_messages).group_by("reason", maintain_order=True)
        return +Counter(dict(faults.agg(pl.sum("times")).iter_rows()))

    def without(self, names: Collection[str]) -> "Ledger":
        stays = ~is_of(names)
        return replace(self, **{name: getattr(self, name).filter(stays) for name in TABLES})

    def ordered(self, names: Sequence[str]) -> "Ledger":
        rank = pl.col("file").replace_strict(pl.Series(names, dtype=pl.String), np.arange(len(names)))
        return replace(self, **{name: getattr(self, name).sort(rank, maintain_order=True) for name in TABLES})

    def write(self, folder: Location) -> tuple[dict[str, Any], list[StoredArray]]:
        """Return its description and its arrays. The headers must be in their groups of `folder` already."""
        tables = pack({name: getattr(self, name) for name in TABLES}, TABLES, folder, LEDGER)
        described = {"headers": len(self.headers), "places": self.places, "withdrawn": self.withdrawn}
        groups = [tables, *cast(Sequence[Packed], self.headers)]
        return described, [array for packed in groups for array in packed.values()]

    @classmethod
    def read(cls, generation: Generation) -> "Ledger":
        described, groups = generation.description["sources"]["ledger"], by_group(generation.arrays)
        headers = [groups[headers_group(number)] for number in range(described["headers"])]
        files, faults, messages = unpacked(groups[LEDGER], TABLES).values()
        return cls(files, faults, messages, headers, described["places"], described["withdrawn"])

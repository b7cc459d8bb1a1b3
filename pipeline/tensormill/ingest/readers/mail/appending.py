"""An append of mail: what the store has already, and what becomes of the files that are not given.

The messages of all the files are then selected and counted as in a fresh ingest. A store with filters keeps
no headers, since those name the people who are left out, so all its mailboxes are read again.
"""

import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from tensormill.ingest.append.inputs import AFRESH, check_options, withdraw, withdrawals
from tensormill.ingest.append.ordering import in_order, places_of
from tensormill.ingest.io.files import OWN_DESCRIPTOR
from tensormill.ingest.readers.mail.file_names import escaped, legible, stored_place, unescaped
from tensormill.ingest.readers.mail.ledger import Ledger, is_of
from tensormill.ingest.readers.mail.mailboxes import NO_CHECKSUM
from tensormill.ingest.readers.mail.selection import Selection
from tensormill.ingest.wording import first_few, shortened
from tensormill.spec.errors import InputError
from tensormill.spec.options.mail import MailOptions
from tensormill.spec.wording import number_of
from tensormill.store.generations import Generation, understanding
from tensormill.store.input_files import find_files
from tensormill.store.location import Location
from tensormill.store.messages import GROUP, MessageIndex
from tensormill.store.recipe import Recipe, TokenRecipe
from tensormill.store.sources import SourceRecord, StoredSources, by_group
from tensormill.store.tensors import TensorData, read_tensor


@dataclass
class Append:
    """A fresh ingest is an append to nothing."""

    files: list[Location]
    """Those to read, unless they are unchanged."""
    places: list[str]
    """The folders and wildcards that were given."""
    options: MailOptions
    root: Location
    earlier: Ledger = field(default_factory=Ledger)
    store: TensorData | None = None
    withdrawn: set[str] = field(default_factory=set)
    gone: list[str] = field(default_factory=list)
    """The files that no longer exist, and have messages that no other file has."""

    def open(self, recipe: Recipe) -> None:
        """Check the store, and take over what it knows."""
        generation = Generation.open(self.root)
        with understanding(generation.folder):
            sources = generation.description["sources"]
            check_options(generation, generation.description["recipe"], recipe.stored, self.options)
            # Headers that were kept without the index's parents lack most of them too.
            if "ledger" not in sources or "parent" not in by_group(generation.arrays)[GROUP]:
                is_derived = "traits" in sources and "ledger" not in sources
                origin = "it was made from a tensor of messages" if is_derived else None
                raise InputError(
                    f"cannot append to {self.root}: {origin or 'an earlier version made it'}; {AFRESH}"
                )
            self.earlier, self.store = Ledger.read(generation), read_tensor(generation)
        if self.options.has_filters:
            self._find_again()

    def _find_again(self) -> None:
        """Add the earlier files to those to read. The ledger names only those that it must."""
        found, given = dict[str, Location](), set(map(str, self.files))
        for place in self.earlier.places:
            if place not in self.places and (where := self.place_of(place)):
                with suppress(InputError):  # Any loss of messages is reported once the others have been read.
                    there = find_files([where.fs.unstrip_protocol(where.path)], self.root, of="mail")
                    found |= {str(file): file for file in map(legible, there)}
        taken_out = {*places_of(list(found), self.earlier.withdrawn), *self.earlier.withdrawn}
        found = {name: file for name, file in found.items() if name not in taken_out}
        for name in self.earlier.names:
            if name not in given and name not in found and (file := self.place_of(name)) and file.is_file:
                found[name] = file
        files = found | {str(file): file for file in self.files}
        earlier = [name for name in dict.fromkeys([*self.earlier.names, *found]) if name in files]
        self.files = [files[name] for name in in_order(earlier, list(map(str, self.files)), self._all_places)]

    def place_of(self, name: str) -> Location | None:
        if os.path.isabs(name):
            return stored_place(name, [])
        return stored_place(
            name, [self.root, *{posixpath.dirname(file.path): file for file in self.files}.values()]
        )

    def withdraw(self) -> None:
        if not self.options.withdraw:
            return
        records = [SourceRecord(name, 0) for name in self.earlier.names]
        sources = StoredSources(records, [], 0, [], [], withdrawn=self.earlier.withdrawn)
        self.files, _, rows = withdraw(
            list(map(escaped, self.options.withdraw)), self.files, sources, self.root
        )
        self.withdrawn = set(rows)

    @property
    def _all_places(self) -> list[str]:
        return list(dict.fromkeys([*self.earlier.places, *self.places]))

    def joined(self, read: Ledger) -> Ledger:
        """Return the ledger of all the mail, from that of the files that have been `read`."""
        given, withdrawn = list(map(str, self.files)), list(map(escaped, withdrawals(self.options)))
        if self.options.has_filters:  # Or else a folder that is searched again would bring them back.
            withdrawn = list(dict.fromkeys([*self.earlier.withdrawn, *withdrawn]))
        read = replace(read, places=self._all_places, withdrawn=withdrawn)
        if self.options.has_filters or not self.store:
            return read.ordered(given)
        pipes = set(filter(_is_pipe, read.names))  # What a pipe gave before is not replaced.
        kept = self.earlier.without({*read.names, *self.withdrawn} - pipes)
        gone = self._gone(kept.names, read.names) | pipes
        is_gone = is_of(gone)
        present = pl.concat([kept.messages.filter(~is_gone)["digest"], read.messages["digest"]])
        messages = kept.messages.filter(~(is_gone & pl.col("digest").is_in(present.implode())))
        lasting = set(messages.filter(is_gone)["file"].unique())
        self.gone = sorted(name for name in lasting if not _is_pipe(name))
        kept = replace(kept, messages=messages).without(gone - lasting)
        # Some of its messages may now count under another name, so it is read if it comes back.
        checksum = pl.when(is_gone).then(NO_CHECKSUM).otherwise("checksum").cast(pl.UInt64)
        files = pl.concat([kept.files.with_columns(checksum=checksum), read.files]).unique(
            "file", keep="last"
        )
        faults, messages = pl.concat([kept.faults, read.faults]), pl.concat([kept.messages, read.messages])
        staying = set(files["file"])
        order = in_order([name for name in self.earlier.names if name in staying], given, self._all_places)
        return replace(read, files=files, faults=faults, messages=messages).ordered(order)

    def _gone(self, earlier: Sequence[str], read: Sequence[str]) -> set[str]:
        """Return the earlier files that no longer exist, or that have been read under another path."""
        absent = list(set(earlier).difference(map(str, self.files)))
        real_folder = cache(os.path.realpath)

        def real(name: str) -> tuple[str, str]:
            folder, _, base = name.rpartition("/")
            return real_folder(folder), base

        anew = {real(name) for name in read if os.path.isabs(name)}
        local = filter(os.path.isabs, absent)
        return {
            *places_of(absent, self.places),
            *(name for name in local if real(name) in anew or not os.path.isfile(unescaped(name))),
        }

    def counted(self, digests: np.ndarray, tokens: TokenRecipe) -> np.ndarray | None:
        """Return the number under which the store has the terms of each message, or -1; None if of none."""
        if not (self.store and (stored := self.store.recipe.text)):
            return None
        index = MessageIndex.of(self.store)
        if index.batches[0].is_settled or stored | {"phrases": None} != tokens | {"phrases": None}:
            return None
        known = index.columns["digest"].read()
        order = np.argsort(known, kind="stable")
        numbers = order[known[order].searchsorted(digests).clip(max=len(known) - 1)]
        return np.where(known[numbers] == digests, numbers, -1)

    def lost(self, contents: np.ndarray) -> Counter[str]:
        """Count, by file, the store's messages that have none of these `contents`. Refuse an unmeant loss."""
        if not self.store:
            return Counter()
        columns = MessageIndex.of(self.store).columns
        is_lost = ~np.isin(columns["content"].read(), contents)
        lost = Counter(columns["file"].read()[is_lost].tolist() if is_lost.any() else ())
        replaced = {name for name in lost.keys() & map(str, self.files) if not _is_pipe(name)}
        if missing := sorted(lost.keys() - self.withdrawn - replaced):
            raise InputError(
                f"cannot append to {self.root}: a store with filters keeps nothing of those left out, "
                f"so all its mail is read again, but {number_of(len(missing), 'file')} cannot be found: "
                f"{first_few(missing)}; give them where they are now, or --withdraw them"
            )
        return lost

    def changes(self, selection: Selection, lost: Counter[str], parsed: int) -> dict[str, Any]:
        """Return what an append adds to the summary."""
        before = (
            MessageIndex.of(self.store).columns["content"].read() if self.store else np.zeros(0, np.uint64)
        )
        # A message is no newer for having a new copy, even if that copy now stands for it.
        contents, old = selection.contents.copy(), np.flatnonzero(np.isin(selection.contents, before))
        contents[selection.originals[old]] = contents[old]
        _, codes = np.unique(np.concatenate([contents[selection.keep], before]), return_inverse=True)
        signs = np.where(np.arange(len(codes)) < len(codes) - len(before), 1, -1)
        added = int(np.bincount(codes, signs).clip(0).sum())
        remarks = [f"added {number_of(added, 'message')}"]
        if self.store and self.options.has_filters:
            remarks.append("a store with filters keeps no headers, so those of all its mail were read again")
        if self.gone:
            remarks.append(
                f"{number_of(len(self.gone), 'file no longer exists', 'files no longer exist')}, whose "
                f"messages stay until --withdraw takes them out: {first_few(self.gone)}"
            )
        if self.withdrawn:
            count = sum(lost[name] for name in self.withdrawn)
            remarks.append(
                f"withdrew {number_of(count, 'message')} of {number_of(len(self.withdrawn), 'file')}"
            )
        warnings = [
            f"the tensor loses {number_of(count, 'earlier message')}, no longer in {name}"
            for name, count in lost.items()
            if name not in self.withdrawn
        ]
        counts = {"messages_added": added, "messages_parsed": parsed, "rows_removed": lost.total()}
        return counts | {"remarks": remarks, "warnings": shortened(warnings)}


def to_keep(ledger: Ledger, used: np.ndarray, options: MailOptions) -> Ledger:
    """Return what the store may keep of the ledger, whose `used` messages are in its index."""
    if not options.has_filters:
        return ledger
    # A file in a folder may be named after its one message. The folder finds it again.
    hidden = places_of(ledger.names, ledger.places).keys() - set(
        ledger.messages["file"].filter(used).unique()
    )
    files = ledger.without(hidden).files.with_columns(checksum=NO_CHECKSUM, members=0)
    return Ledger(files, places=ledger.places, withdrawn=ledger.withdrawn)


def _is_pipe(name: str) -> bool:
    return bool(OWN_DESCRIPTOR.fullmatch(name)) or (os.path.exists(name) and not os.path.isfile(name))

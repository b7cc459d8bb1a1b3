"""Handing a task the bytes and subjects of the messages whose text is to be counted."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import polars as pl

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.readers.mail.appending import Append
from tensormill.ingest.readers.mail.gathering import Parsed
from tensormill.ingest.readers.mail.mailboxes import Stretch, open_files, read_messages
from tensormill.ingest.readers.mail.scratch_tables import ScratchTable
from tensormill.ingest.wording import first_few
from tensormill.spec.errors import InputError
from tensormill.spec.wording import number_of
from tensormill.store.location import Location


class Loader:
    def __init__(
        self, messages: pl.DataFrame, wholes: Sequence[Stretch], parsed: Sequence[Parsed], firsts: np.ndarray
    ) -> None:
        """`messages` are those of a ledger, and `wholes` the files and members that are open."""
        self._messages, self._parsed, self._firsts = messages, parsed, firsts
        self._wholes = {(whole.file, whole.ordinal): whole for whole in wholes}

    def open_others(self, needed: np.ndarray, append: Append, scratch: Location, executor: Executor) -> None:
        """Open the other files of the `needed` messages, as of one that was skipped and now counts."""
        wanted = self._messages.filter(needed).select("file", "ordinal").unique(maintain_order=True).rows()
        if not (names := dict.fromkeys(key[0] for key in wanted if key not in self._wholes)):
            return
        given = {str(file): file for file in append.files}
        files = [
            file for name in names if (file := given.get(name) or append.place_of(name)) and file.is_file
        ]
        wholes = open_files(files, scratch, executor).wholes
        self._wholes |= {(whole.file, whole.ordinal): whole for whole in wholes}
        if missing := list(dict.fromkeys(key[0] for key in wanted if key not in self._wholes)):
            raise InputError(
                f"cannot append to {append.root}: it lacks the words of messages in "
                f"{number_of(len(missing), 'file')} that cannot be found: {first_few(missing)}; "
                "give them where they are now, or --withdraw them"
            )

    def __call__(self, messages: np.ndarray) -> Callable[[], tuple[list[bytes], pl.Series]]:
        """Return what reads these messages, which are all of one part."""
        part, rows = int(self._firsts.searchsorted(messages[0], "right")) - 1, self._messages[messages]
        rows = rows.with_columns(whole=pl.struct("file", "ordinal").rle_id())
        keys = rows.unique("whole", maintain_order=True).select("file", "ordinal").rows()
        places = rows.select("whole", "start", "size", "digest").cast(pl.UInt64).to_numpy()
        wholes = [self._wholes[key] for key in keys]
        return partial(_load, wholes, places, self._parsed[part].details, messages - self._firsts[part])


def _load(
    wholes: Sequence[Stretch], places: np.ndarray, details: ScratchTable, rows: np.ndarray
) -> tuple[list[bytes], pl.Series]:
    return read_messages(wholes, places), details.read()["subject"].gather(rows)

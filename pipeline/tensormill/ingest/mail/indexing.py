"""Writing the index of the messages that count."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.mail.headers import all_decoded
from tensormill.ingest.mail.mailboxes import Stretch
from tensormill.ingest.mail.parsing import Parsed
from tensormill.ingest.mail.selection import Selection
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.messages import GROUP, NO_DATE

_DETAILS = {"id": object, "subject": object, "file": object, "member": object}
_DETAILS |= {"start": np.int64, "size": np.int64, "digest": np.uint64}


def write_index(
    selection: Selection, parts: Sequence[Sequence[Stretch]], parsed: Sequence[Parsed], folder: Location
) -> dict[str, StoredArray]:
    kept = np.flatnonzero(selection.keep)
    whole = {
        "date": np.where(selection.is_dated, selection.dates, NO_DATE)[kept],
        "sender": selection.senders[kept],
        "copies": selection.copies[kept].astype(np.uint32),
        "recipient_offsets": np.append(0, np.cumsum(selection.audiences[kept])),
        "recipients": selection.recipients[selection.keep[selection.messages]],
        "people": selection.people.labels.to_numpy(),
        "names": selection.people.names.to_numpy(),
    }
    columns = {name: StoredArray.write(folder, f"{GROUP}/{name}", array) for name, array in whole.items()}
    for name, dtype in _DETAILS.items():
        array, checksums = StoredArray.create(folder, f"{GROUP}/{name}", kept.shape, dtype), []
        for rows in array.chunk_ranges:
            messages = kept[rows.start : rows.stop]
            owners = selection.firsts.searchsorted(messages, "right") - 1
            chunk = pl.concat(
                _column(name, parts[at], parsed[at], messages[owners == at] - selection.firsts[at])
                for at in np.unique(owners)
            )
            checksums.append(array.write_chunk(rows, chunk.to_numpy()))
        columns[name] = array.finished(checksums)
    return columns


def _column(name: str, part: Sequence[Stretch], parsed: Parsed, rows: np.ndarray) -> pl.Series:
    if name in ("file", "member"):
        places = pl.Series([own.file if name == "file" else own.member.name for own in part])
        return places.gather(parsed.links["stretch"].gather(rows))
    if name in parsed.links.columns and name != "id":
        return parsed.links[name].gather(rows)
    column = pl.read_ipc(parsed.file.read(), columns=[name])[name].gather(rows)
    return all_decoded(column) if name == "subject" else column

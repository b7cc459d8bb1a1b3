"""Writing the index of the messages that count."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from tensormill.ingest.readers.mail.charsets import all_decoded
from tensormill.ingest.readers.mail.mailboxes import Stretch
from tensormill.ingest.readers.mail.parsing import Parsed, read_details
from tensormill.ingest.readers.mail.selection import Selection
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.messages import GROUP, NO_DATE

_DETAILS = {"id": object, "subject": object, "file": object, "member": object}
_DETAILS |= {"start": np.int64, "size": np.int64, "digest": np.uint64}
_CHUNK_MESSAGES = 1 << 14


def write_index(
    selection: Selection, parts: Sequence[Sequence[Stretch]], parsed: Sequence[Parsed], folder: Location
) -> dict[str, StoredArray]:
    kept = np.flatnonzero(selection.keep)
    whole = {
        "date": np.where(selection.is_dated, selection.dates, NO_DATE)[kept],
        "copies": selection.copies[kept].astype(np.uint32),
        **_correspondents(selection, kept),
        **{f"alias_{column.name}": column.to_numpy() for column in selection.merges},
    }
    columns = {name: StoredArray.write(folder, f"{GROUP}/{name}", array) for name, array in whole.items()}
    arrays = {
        name: StoredArray.create(folder, f"{GROUP}/{name}", kept.shape, dtype, _CHUNK_MESSAGES)
        for name, dtype in _DETAILS.items()
    }
    checksums = defaultdict(list)
    for rows in arrays["id"].chunk_ranges:
        messages = kept[rows.start : rows.stop]
        owners = selection.firsts.searchsorted(messages, "right") - 1
        chunk = pl.concat(
            _details(parts[at], parsed[at], messages[owners == at] - selection.firsts[at])
            for at in np.unique(owners)
        )
        for name, array in arrays.items():
            checksums[name].append(array.write_chunk(rows, chunk[name].to_numpy()))
    return columns | {name: array.finished(checksums[name]) for name, array in arrays.items()}


def _correspondents(selection: Selection, kept: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that say who wrote the `kept` messages to whom. Nobody else is named in them."""
    senders, audiences = selection.senders[kept], selection.audiences[kept]
    recipients = selection.recipients[np.repeat(selection.keep, selection.audiences)]
    unwanted = np.flatnonzero(~selection.is_wanted[recipients])
    left_out = np.diff(unwanted.searchsorted(np.cumsum(audiences)), prepend=0)
    recipients = np.delete(recipients, unwanted)
    is_named = np.zeros_like(selection.is_wanted)
    is_named[senders] = is_named[recipients] = True
    numbers = np.cumsum(is_named, dtype=np.int32) - 1
    return {
        "sender": numbers[senders],
        "recipient_offsets": np.append(0, np.cumsum(audiences - left_out)),
        "recipients": numbers[recipients],
        "recipients_left_out": left_out.astype(np.uint32),
        "people": selection.people.labels.filter(is_named).to_numpy(),
        "names": selection.people.names.filter(is_named).to_numpy(),
    }


def _details(part: Sequence[Stretch], parsed: Parsed, rows: np.ndarray) -> pl.DataFrame:
    details = read_details(parsed.folder, rows)
    names = [(stretch.file, stretch.member.name) for stretch in part]
    places = pl.DataFrame(names, ["file", "member"], orient="row")
    return details.with_columns(all_decoded(details["subject"]), *places[details["stretch"]])

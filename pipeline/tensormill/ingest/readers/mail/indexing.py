"""Writing the index of the messages that count."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from tensormill.ingest.readers.mail.correspondence import Correspondence
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.messages import GROUP, NO_DATE, MessageIndex, Traits

DETAILS = {"id": object, "subject": object, "file": object, "member": object}
DETAILS |= {"start": np.int64, "size": np.int64, "digest": np.uint64, "content": np.uint64}
Details = Callable[[np.ndarray], Mapping[str, np.ndarray]]
"""Returns the `DETAILS` of the messages with these ascending numbers."""
_CHUNK_MESSAGES = 1 << 14


def write_index(selection: Correspondence, details: Details, folder: Location) -> dict[str, StoredArray]:
    kept = np.flatnonzero(selection.keep)
    whole = {
        "date": np.where(selection.is_dated, selection.dates, NO_DATE)[kept],
        "copies": selection.copies[kept].astype(np.uint32),
        "is_addressed": selection.is_addressed[kept].astype(np.uint8),
        "is_redated": selection.is_redated[kept].astype(np.uint8),
        "parent": _parents(selection, kept),
        **_correspondents(selection, kept),
        **{f"alias_{column.name}": column.to_numpy() for column in selection.merges},
    }
    columns = {name: StoredArray.write(folder, f"{GROUP}/{name}", array) for name, array in whole.items()}
    arrays = {
        name: StoredArray.create(folder, f"{GROUP}/{name}", kept.shape, dtype, _CHUNK_MESSAGES)
        for name, dtype in DETAILS.items()
    }
    checksums = defaultdict(list)
    for rows in arrays["id"].chunk_ranges:
        chunk = details(kept[rows.start : rows.stop])
        for name, array in arrays.items():
            checksums[name].append(array.write_chunk(rows, chunk[name]))
    return columns | {name: array.finished(checksums[name]) for name, array in arrays.items()}


def _parents(selection: Correspondence, kept: np.ndarray) -> np.ndarray:
    """Return the parents by their numbers in the index. One that is skipped looks like one never read."""
    numbers = np.full(len(selection.keep), MessageIndex.ABSENT, np.int64)
    numbers[kept] = np.arange(len(kept))
    parents = selection.parents[kept]
    return np.where(parents < 0, parents, numbers[parents.clip(0)])


def _correspondents(selection: Correspondence, kept: np.ndarray) -> dict[str, np.ndarray]:
    """Return the columns that say who wrote the `kept` messages to whom. Nobody else is named in them."""
    senders, audiences = selection.senders[kept], selection.audiences[kept]
    recipients = selection.recipients[np.repeat(selection.keep, selection.audiences)]
    unwanted = np.flatnonzero(~selection.is_wanted[recipients])
    left_out = np.diff(unwanted.searchsorted(np.cumsum(audiences)), prepend=0)
    recipients = np.delete(recipients, unwanted)
    is_named = np.zeros_like(selection.is_wanted)
    is_named[senders] = is_named[recipients] = True
    numbers = np.cumsum(is_named, dtype=np.int32) - 1
    columns = {
        "sender": numbers[senders],
        "recipient_offsets": np.append(0, np.cumsum(audiences - left_out)),
        "recipients": numbers[recipients],
        "recipients_left_out": left_out.astype(np.uint32),
        "people": selection.people.labels.filter(is_named).to_numpy(),
        "names": selection.people.names.filter(is_named).to_numpy(),
        "is_list": selection.is_list[is_named].astype(np.uint8),
    }
    if selection.is_inactive is not None:
        columns["is_inactive"] = selection.is_inactive[is_named].astype(np.uint8)
    return columns


def traits_of(selection: Correspondence) -> Traits:
    is_named = selection.is_archive and selection.is_wanted[selection.the_list]
    return Traits(
        is_linked_by_replies=selection.is_linked_by_replies,
        is_archive=selection.is_archive,
        the_list=selection.people.labels[selection.the_list] if is_named else None,
        remarks=selection.people.remarks,
        warnings=selection.warnings,
    )

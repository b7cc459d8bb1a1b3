"""Reading indexed messages again. Only bytes that match a message's digest are ever returned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import xxhash

from tensormill.ingest.io.files import reading
from tensormill.ingest.readers.mail.bodies import parse_bodies, texts_of
from tensormill.ingest.readers.mail.file_names import stored_place
from tensormill.ingest.readers.mail.mailboxes import MAX_MESSAGE_BYTES, find_messages, is_packed
from tensormill.ingest.readers.mail.outlook import MailArchive
from tensormill.spec.errors import InputError
from tensormill.store.location import Location


class Place(NamedTuple):
    file: str
    member: str
    start: int
    size: int
    digest: int


def fetch(places: Sequence[Place], store: Location, mailboxes: Sequence[Location]) -> list[dict[str, Any]]:
    """Return each one's `attachments` and `text`, which is None if not in its file or `mailboxes`."""
    by_file, found, changed = defaultdict(list), dict[int, bytes](), []
    for place in places:
        by_file[place.file].append(place)
    for name, in_file in by_file.items():
        if (place_then := stored_place(name, [store, *mailboxes])) and (file := _present(place_then)):
            with suppress(InputError), reading(file):
                found |= {xxhash.xxh3_64_intdigest(data): data for data in _at_places(file, in_file)}
                if any(place.digest not in found for place in in_file):
                    changed.append(file)
    wanted = {place.digest for place in places}
    found |= find_messages(mailboxes, wanted - found.keys())
    with suppress(InputError):  # Deleting one message from an mbox moves all the later ones.
        found |= find_messages(changed, wanted - found.keys())
    messages = [found.get(place.digest) for place in places]
    mails = parse_bodies([data or b"" for data in messages])
    fetched = []
    for data, mail, text in zip(messages, mails, texts_of(mails), strict=True):
        shown = data and (text.rstrip() if mail else data.decode(errors="replace"))
        attachments = [part.filename or part.mimetype for part in mail.attachments] if data and mail else []
        fetched.append({"text": shown, "attachments": attachments})
    return fetched


def _present(file: Location) -> Location | None:
    """Return where a file is now: a Maildir renames a message when it is read or flagged."""
    if file.is_file:
        return file
    if file.parent.name not in ("new", "cur") or not (read := file.parent.parent / "cur").is_folder:
        return None
    unique = file.name.partition(":")[0]
    return next((read / name for name in read.children() if name.partition(":")[0] == unique), None)


def _at_places(file: Location, places: Sequence[Place]) -> Iterator[bytes]:
    places = sorted(place for place in places if 0 <= place.size <= MAX_MESSAGE_BYTES)
    if not is_packed(file):
        yield from (file.read(place.start, place.start + place.size) for place in places)
        return
    by_member = defaultdict(list)
    for place in places:
        by_member[place.member].append(place)
    for name, blocks in MailArchive(file, by_member).members():
        if name in by_member:
            yield from _ranges(blocks, by_member[name])


def _ranges(blocks: Iterable[bytes], places: Sequence[Place]) -> Iterator[bytes]:
    pieces, position = [bytearray() for _ in places], 0
    for block in blocks:
        for piece, place in zip(pieces, places, strict=True):
            piece += block[max(0, place.start - position) : max(0, place.start + place.size - position)]
        if (position := position + len(block)) >= places[-1].start + places[-1].size:
            break
    return map(bytes, pieces)

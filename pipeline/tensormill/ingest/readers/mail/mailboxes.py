"""Where the messages lie: in mbox files, which tasks share by byte ranges, or one to a file."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xxhash

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.archives import Member, Unpacked, is_archive, unpack
from tensormill.ingest.io.files import name_parts, reading, rereadable, stem_and_extension, was_pipe
from tensormill.ingest.readers.mail.outlook import MailArchive, is_lasting, is_outlook, misnamed
from tensormill.spec.errors import InputError
from tensormill.store.location import Location
from tensormill.store.scratch import temporary_folder

PART_BYTES = 16 << 20
PART_FILES = 4096
MAX_MESSAGE_BYTES = 256 << 20
NO_CHECKSUM = 0
"""That of a file which an append must read, whether or not it has changed."""
_TITLE_BYTES = 1 << 10
_CACHED_BYTES = 1 << 20
_LOOKAHEAD = 1 << 16
"""Whether a line parts two messages depends on this much after it, and never on where a range was cut."""

_FIELD = rb"[A-Za-z][!-9;-~]{0,75}[ \t]*:"
_UP_TO_SENDER = rb"(?:(?:" + _FIELD + rb"|[ \t])[^\n]*\n)*?(?i:From)[ \t]*:"
_ASCTIME = (
    rb"[^\n]{0,320}? [A-Z][a-z]{2} +[A-Z][a-z]{2} +\d\d? +\d\d?:\d\d[^\n]*\n(?:>From [^\n]*\n)?" + _FIELD
)
_OTHER_TIME = rb"(?=[^\n]*\d{4})(?=[^\n]*\d:\d\d:\d\d)[^\n]*\d\)?\r?\n" + _UP_TO_SENDER
_DATED = b"(?:" + _ASCTIME + b"|" + _OTHER_TIME + b")"
_GIT = rb" [0-9a-f]{40,64} Mon Sep 17 00:00:00 2001"
_BARE = rb" (?:-|MAILER-DAEMON|[^\s@]+@\S+(?<!:))?[ \r]*\n" + _UP_TO_SENDER
"""A separator without a date, which Thunderbird writes among dated ones."""
_USUAL = b"(?!" + _GIT + b")" + _DATED + b"|" + _BARE
"""A body may hold prose that begins with "From ", or a whole patch with the line that git gives it."""
_SEPARATOR, *_RARER_SEPARATORS = (
    re.compile(rb"From(?= )(?:" + forms + b")")
    for forms in (_USUAL, _DATED + b"|" + _BARE, _USUAL + rb"| \S*(?<!:)[ \r]*\n" + _UP_TO_SENDER)
)
"""Git's line, and one with a single word, part messages only in a file that begins with the like."""
_LEAD = re.compile(rb"(?:\xef\xbb\xbf)?\s*")
_ONE_MESSAGE = re.compile(rb"(?:(?P<length>\d{1,18}) *\n|>?From [^\n]*\n)?(?=" + _FIELD + b")")
"""The start of a file with one message. Apple Mail puts a length first."""
_EXTENSION = re.compile(r"\.[A-Za-z]\w*$")
_MAILDIR_FLAGS = re.compile("[:!;]2,")
"""Where a filesystem forbids the colon, another mark stands for it."""


class Stretch(NamedTuple):
    """The messages that begin from `first` up to `end` in a file, or in a member of an archive."""

    file: str
    plain: Location
    member: Member
    first: int
    end: int
    ordinal: int = 0
    """The member's place in its archive, where names may recur."""

    def read(self, start: int, end: int) -> bytes:
        end = min(end, self.member.size)
        first, size = self.member.start + start, max(0, end - start)
        with reading(self.plain):
            data = self.plain.read(first, first + size)
        if len(data) != end - start:
            raise InputError(f"{self.file} shrank while it was being read")
        return data


class Fault(NamedTuple):
    """Some of a file's members, or of its messages, that are not read."""

    file: str
    reason: str
    times: int = 1
    of_messages: bool = False


class Opened(NamedTuple):
    wholes: list[Stretch]
    """Each file or member."""
    faults: list[Fault]
    checksums: dict[str, int]
    """Of the packed files and the pipes. Those of other files are found as they are read."""


def open_files(files: Sequence[Location], scratch: Location, executor: Executor | None) -> Opened:
    """Return the files and their members as stretches. Packed files go to `scratch`."""
    files = [rereadable(file, scratch / f"pipe-{number}") for number, file in enumerate(files)]
    if executor:
        executor.check_sees(files)
    packed = [number for number, file in enumerate(files) if is_packed(file)]
    calls = [(files[number], scratch / str(number), bool(executor)) for number in packed]
    results = executor.map(_unpacked, calls, "unpacking") if executor else itertools.starmap(_unpacked, calls)
    unpacked, opened = dict(zip(packed, results, strict=True)), Opened([], [], {})
    for number, file in enumerate(files):
        name = str(file)
        if number in unpacked:
            opened.checksums[name], held = unpacked[number]
            opened.faults.extend(Fault(name, *skipped) for skipped in held.skipped.items())
            if not all(map(is_lasting, held.skipped)):
                opened.checksums[name] = NO_CHECKSUM
            plain, members = held.plain, held.members
        else:
            with reading(file):
                plain, members = file, [Member("", 0, file.size)]
        if was_pipe(file):
            opened.checksums[name] = NO_CHECKSUM
        opened.wholes.extend(Stretch(name, plain, one, 0, one.size, at) for at, one in enumerate(members))
    return opened


def _unpacked(file: Location, spare: Location, with_checksum: bool) -> tuple[int, Unpacked]:
    # The checksum comes first, so that a file that changes meanwhile is seen to have changed the next time.
    return checksum_of(file) if with_checksum else NO_CHECKSUM, unpack(file, spare, MailArchive)


def checksum_of(file: Location) -> int:
    digest = xxhash.xxh3_64()
    with reading(file), open(file.path, "rb", buffering=0) if file.is_local else file.open() as stream:
        while block := stream.read(_CACHED_BYTES):
            digest.update(block)
    return digest.intdigest()


def is_packed(file: Location) -> bool:
    if not _EXTENSION.search(name := file.name):
        return False
    return is_archive(name) or is_outlook(name) or bool(name_parts(file)[2])


def in_parts(
    wholes: Sequence[Stretch], faults: list[Fault], beside: Iterable[str] = ()
) -> list[list[Stretch]]:
    """Return what each task reads: a range of a large file, or many small files.

    The paths `beside` them are not read, but may show that a folder is a Maildir.
    """
    folders = [_path(whole).rpartition("/")[0] for whole in wholes]
    distinct = map(posixpath.split, {*folders, *(path.rpartition("/")[0] for path in beside)})
    undelivered = {posixpath.join(parent, "tmp") for parent, name in distinct if name in ("cur", "new")}
    parts: list[list[Stretch]] = []
    room = 0
    for whole, folder in zip(wholes, folders, strict=True):
        if folder in undelivered:
            faults.append(Fault(whole.file, "undelivered, in a Maildir's tmp"))
            continue
        if not whole.end:
            faults.append(Fault(whole.file, "empty"))
        for first in range(0, whole.end, PART_BYTES):
            size = min(PART_BYTES, whole.end - first)
            if size > room or len(parts[-1]) == PART_FILES:
                parts.append([])
                room = PART_BYTES
            parts[-1].append(whole if size == whole.end else whole._replace(first=first, end=first + size))
            room -= size
    return parts


def cut_messages(sizes: np.ndarray, is_alone: np.ndarray) -> np.ndarray:
    """Return the first message of each task, and then their number."""
    weights = np.maximum(sizes, is_alone * (PART_BYTES // PART_FILES))
    tasks = (np.cumsum(weights) - weights) // PART_BYTES
    return np.append(np.flatnonzero(np.diff(tasks, prepend=-1)), len(sizes))


def _path(stretch: Stretch) -> str:
    return f"{stretch.file}/{stretch.member.name}".rstrip("/")


@dataclass
class Messages:
    data: bytes
    stretches: np.ndarray
    offsets: np.ndarray
    """Where each message begins in its file or member."""
    starts: np.ndarray
    ends: np.ndarray
    """Where each message begins and ends in `data`."""
    is_alone: np.ndarray
    """Whether it is a whole file, which may yet prove to be something else."""
    faults: list[Fault]
    checksums: dict[str, int]
    """Of the files that were read whole."""

    def only(self, rows: np.ndarray) -> "Messages":
        columns = (self.stretches, self.offsets, self.starts, self.ends, self.is_alone)
        stretches, offsets, starts, ends, is_alone = (column[rows] for column in columns)
        return Messages(self.data, stretches, offsets, starts, ends, is_alone, [], {})

    def digests(self) -> np.ndarray:
        return digests_of(slices(self.data, self.starts, self.ends))

    def by_digest(self, wanted: set[int]) -> dict[int, bytes]:
        rows = zip(self.digests().tolist(), self.starts.tolist(), self.ends.tolist(), strict=True)
        return {digest: self.data[start:end] for digest, start, end in rows if digest in wanted}


def slices(data: bytes | memoryview, starts: np.ndarray, ends: np.ndarray) -> Iterator[memoryview]:
    return map(memoryview(data).__getitem__, map(slice, starts.tolist(), ends.tolist()))


def digests_of(contents: Iterable[bytes | memoryview]) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh3_64_intdigest, contents), np.uint64)


def read_part(part: Sequence[Stretch]) -> Messages:
    blocks, rows, filled, faults, checksums = [], [], 0, [], {}
    for number, stretch in enumerate(part):
        base = max(0, stretch.first - 1)
        data = stretch.read(base, stretch.end + _LOOKAHEAD)
        if not (stretch.first or stretch.member.name) and stretch.end == stretch.member.size:
            checksums[stretch.file] = xxhash.xxh3_64_intdigest(data)
        head = stretch.read(0, _LOOKAHEAD) if stretch.first else data[:_LOOKAHEAD]
        lead = _LEAD.match(head).end()  # type: ignore[union-attr]
        if separator := _separator_of(head, lead, _path(stretch)):
            spans = _split(stretch, data, separator, lead)
            if not stretch.first and not separator.match(head, lead):
                spans = _unannounced(head, lead) + spans
        elif not stretch.first and (match := _ONE_MESSAGE.match(head, lead)):
            spans = [(match.end(), _end_of_only_message(stretch, match))]
        else:
            if not stretch.first:
                faults.append(Fault(stretch.file, misnamed(data) or "not mail"))
            continue
        if spans and spans[-1][1] - spans[-1][0] > MAX_MESSAGE_BYTES:
            faults.append(Fault(stretch.file, f"larger than {MAX_MESSAGE_BYTES >> 20} MiB", of_messages=True))
            spans.pop()
        if spans:
            if spans[-1][1] > base + len(data):
                data = stretch.read(base, spans[-1][1])
            shift = filled - base
            rows += [(number, start, start + shift, end + shift, not separator) for start, end in spans]
            blocks.append(data)
            filled += len(data)
    stretches, offsets, starts, ends, alone = np.array(rows, np.int64).reshape(-1, 5).T.copy()
    return Messages(b"".join(blocks), stretches, offsets, starts, ends, alone > 0, faults, checksums)


def _end_of_only_message(stretch: Stretch, opening: re.Match[bytes]) -> int:
    """Return where the message ends. In Apple Mail's .emlx, a list of properties in XML follows it."""
    end = opening.end() + int(opening["length"] or stretch.member.size)
    has_properties = end < stretch.member.size and stretch.read(end, end + 64).lstrip().startswith(b"<?xml")
    return end if has_properties else stretch.member.size


def _separator_of(head: bytes, lead: int, path: str) -> re.Pattern[bytes] | None:
    """Return the separator if the file is an mbox, which may have a few words above its first message."""
    folder, _, name = path.rpartition("/")
    if folder.endswith(("/cur", "/new")) and _MAILDIR_FLAGS.search(name):
        return None
    if begins_like_one := head.startswith(b"From ", lead):
        for separator in (_SEPARATOR, *_RARER_SEPARATORS):
            if separator.match(head, lead):
                return separator
    is_announced = begins_like_one or stem_and_extension(name)[1] in ("mbox", "mbx")
    if _ONE_MESSAGE.match(head, lead) and not is_announced:
        return None
    return _SEPARATOR if any(_separators(head, _SEPARATOR, len(head))) else None


def _unannounced(head: bytes, lead: int) -> list[tuple[int, int]]:
    """Return the span above the first separator, if it is no title but a message that has lost its own."""
    end = next(_separators(head, _SEPARATOR, len(head)))
    return [(lead, end)] if end > _TITLE_BYTES or re.search(rb"(?mi)^From:", head[lead:end]) else []


def _separators(data: bytes, separator: re.Pattern[bytes], before: int) -> Iterator[int]:
    codes = np.frombuffer(data, np.uint8)[:before]
    for first in range(1, len(codes), _CACHED_BYTES):  # Unlike `bytes.find`, this lets other threads run.
        capitals = first + np.flatnonzero(codes[first : first + _CACHED_BYTES] == ord("F"))
        for at in capitals[codes[capitals - 1] == ord("\n")].tolist():
            if separator.match(data, at, at + _LOOKAHEAD):
                yield at


def _split(stretch: Stretch, data: bytes, separator: re.Pattern[bytes], lead: int) -> list[tuple[int, int]]:
    """Return the messages' ranges, without their separators. The last may end far past the stretch."""
    base = max(0, stretch.first - 1)
    lines = set(_separators(data, separator, stretch.end - base))
    if stretch.first <= lead < stretch.end and separator.match(data, lead - base):
        lines.add(lead - base)
    if not lines:
        return []
    begins, last, step = sorted(lines), stretch.end, _LOOKAHEAD
    while last < stretch.member.size and last - stretch.end <= MAX_MESSAGE_BYTES:
        further = stretch.read(last - 1, last + step + _LOOKAHEAD)
        if found := next(_separators(further, separator, step + 1), 0):
            last += found - 1
            break
        last, step = min(last + step, stretch.member.size), min(4 * step, PART_BYTES)
    ends = [*(base + at for at in begins[1:]), last]
    return [(base + data.index(b"\n", at) + 1, end) for at, end in zip(begins, ends, strict=True)]


def read_messages(wholes: Sequence[Stretch], places: np.ndarray) -> list[bytes]:
    """Return the messages whose rows in `places` are (one of the `wholes`, start, size, digest)."""
    messages: list[bytes] = []
    for (number, _), neighbours in itertools.groupby(
        places.tolist(), lambda row: (row[0], row[1] // PART_BYTES)
    ):
        whole, rows = wholes[number], list(neighbours)
        first = min(start for _, start, _, _ in rows)
        data = whole.read(first, max(start + size for _, start, size, _ in rows))
        for _, start, size, digest in rows:
            messages.append(data[start - first : start - first + size])
            if xxhash.xxh3_64_intdigest(messages[-1]) != digest:
                raise InputError(
                    f"{whole.file} has changed since its headers were read; give it and run this again"
                )
    return messages


def find_messages(mailboxes: Sequence[Location], digests: set[int]) -> dict[int, bytes]:
    """Return the messages that have these `digests`, reading no further than the last of them."""
    found: dict[int, bytes] = {}
    if not digests:
        return found
    with temporary_folder() as scratch:
        for part in in_parts(open_files(mailboxes, scratch, None).wholes, []):
            found |= read_part(part).by_digest(digests)
            if len(found) == len(digests):
                break
    return found

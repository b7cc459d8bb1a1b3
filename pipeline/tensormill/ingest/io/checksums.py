"""Recognising a file by what it holds, whatever its name, time or compression."""

import itertools
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import xxhash

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.files import BLOCK_BYTES, Copy, name_parts, opened, reading
from tensormill.ingest.io.row_samples import PARQUET_MAGIC, TAIL_BYTES, first_lines, last_lines
from tensormill.store import files as plain_files
from tensormill.store.location import Location
from tensormill.store.sources import SourceRecord

SECTION_BYTES = 1 << 27
"""Sections are hashed apart, so that tasks can share a file. Stored checksums depend on this size."""


@dataclass(frozen=True)
class Contents:
    file: Location
    digests: dict[int, bytes]
    """By offset, the hash of the unpacked bytes from the start of its section up to it."""
    lines: list[str] | None
    last_lines: list[str] | None
    """Hashes of the lines at each end; None for Parquet, whose reader samples rows instead."""

    @property
    def size(self) -> int:
        return max(self.digests)

    def checksum(self, size: int) -> str:
        ends = [*range(SECTION_BYTES, size, SECTION_BYTES), size]
        return xxhash.xxh3_128_hexdigest(b"".join(self.digests[end] for end in ends))

    def continues(self, source: SourceRecord) -> bool:
        return source.bytes in self.digests and self.checksum(source.bytes) == source.checksum

    def record(self) -> SourceRecord:
        return SourceRecord(str(self.file), self.size, self.checksum(self.size), self.lines, self.last_lines)


@dataclass
class Hashes:
    """What a job has hashed, by each file's name and by what its filesystem said of it beforehand."""

    contents: dict[str, Contents] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)

    def checksum_of(self, file: Location, state: dict[str, Any]) -> str:
        """Return the checksum that `survey` gives a file that is not compressed."""
        if (key := _key(file, state)) not in self.contents:
            self.contents[key] = _joined(list(itertools.starmap(hashed, _sections(file, ()))))
        return self.contents[key].checksum(self.contents[key].size)

    def digest_of(self, file: Location, state: dict[str, Any], stop: threading.Event) -> str:
        """Return the `digest` of a file's bytes, which means nothing if `stop` is set meanwhile."""
        found = self.digests.get(key := _key(file, state)) or plain_files.digest(file, stop)
        if not stop.is_set():
            self.digests[key] = found
        return found


def _key(file: Location, state: dict[str, Any]) -> str:
    return f"{file} {state}"


_hashes: ContextVar[Hashes | None] = ContextVar("hashes", default=None)


@contextmanager
def remembering() -> Iterator[Hashes]:
    """Within the outermost such block, a file that stays the same is hashed only once."""
    token = _hashes.set(hashes := _hashes.get() or Hashes())
    try:
        yield hashes
    finally:
        _hashes.reset(token)


def _sections(file: Location, sizes: Collection[int]) -> list[tuple[Any, ...]]:
    edges = [0, *range(SECTION_BYTES, size := file.size, SECTION_BYTES), size]
    return [(file, *section, sizes, None) for section in itertools.pairwise(edges)]


def survey(
    files: Sequence[Location], sizes: Sequence[Collection[int]], scratch: Location, executor: Executor
) -> list[Contents]:
    """Hash each file, and its first bytes up to each of its `sizes`.

    One that is compressed is unpacked into `scratch`. This comes before parsing, so a file that grows
    meanwhile is seen to have grown the next time.
    """
    hashes, found, keys = _hashes.get(), {}, {}
    calls: dict[int, list[tuple[Any, ...]]] = {}
    for number, file in enumerate(files):
        if name_parts(file)[2]:
            spare = scratch / str(number)
            copy = Copy(spare.fs, spare.path, file, is_unpacked=True)
            calls[number] = [(file, 0, None, sizes[number], copy)]
            continue
        if hashes and not isinstance(file, Copy):
            with reading(file):
                keys[number] = _key(file, file.info())
            known = hashes.contents.get(keys[number])
            if known and all(size in known.digests or size > known.size for size in sizes[number]):
                found[number] = known
                continue
        calls[number] = _sections(file, sizes[number])
    results = iter(executor.map_brief(hashed, itertools.chain(*calls.values()), "checking"))
    found |= {at: _joined(list(itertools.islice(results, len(sections)))) for at, sections in calls.items()}
    if hashes:
        hashes.contents |= {key: found[at] for at, key in keys.items()}
    return [found[at] for at in range(len(files))]


def _joined(sections: list[Contents]) -> Contents:
    digests = {end: digest for section in sections for end, digest in section.digests.items()}
    first = sections[0]
    return Contents(first.file, digests, first.lines, first.lines and sections[-1].last_lines)


def hashed(
    file: Location, start: int, end: int | None, sizes: Collection[int], copy: Location | None = None
) -> Contents:
    digests, digest, position = {} if start else {0: b""}, xxhash.xxh3_128(), start
    head = tail = b""
    marks = sorted((size for size in sizes if size > start), reverse=True)
    with ExitStack() as stack:
        target = copy and stack.enter_context(copy.create())
        stream = stack.enter_context(opened(file))
        if start:
            stream.seek(start)
        while True:
            room = min(BLOCK_BYTES, SECTION_BYTES - position % SECTION_BYTES)
            if not (block := stream.read(room if end is None else min(room, end - position))):
                break
            if target:
                target.write(block)
            head, rest = head if position else block, memoryview(block)
            tail = (tail + block[-TAIL_BYTES:])[-TAIL_BYTES:]
            while marks and (step := marks[-1] - position) <= len(rest):
                digest.update(rest[:step])
                position, rest = marks.pop(), rest[step:]
                digests[position] = digest.digest()
            digest.update(rest)
            if (position := position + len(rest)) % SECTION_BYTES == 0:
                digests[position], digest = digest.digest(), xxhash.xxh3_128()
    digests.setdefault(position, digest.digest())
    if head.startswith(PARQUET_MAGIC):
        return Contents(copy or file, digests, None, None)
    return Contents(copy or file, digests, first_lines(head), last_lines(tail))

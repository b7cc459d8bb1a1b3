"""Recognising a file by what it holds, whatever its name, time or compression."""

import itertools
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import xxhash

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.files import BLOCK_BYTES, Copy, name_parts, opened
from tensormill.ingest.io.row_samples import PARQUET_MAGIC, TAIL_BYTES, first_lines, last_lines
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


def survey(
    files: Sequence[Location], sizes: Sequence[Collection[int]], scratch: Location, executor: Executor
) -> list[Contents]:
    """Hash each file, and its first bytes up to each of its `sizes`.

    One that is compressed is unpacked into `scratch`. This comes before parsing, so a file that grows
    meanwhile is seen to have grown the next time.
    """
    calls: list[list[tuple[Any, ...]]] = []
    for number, file in enumerate(files):
        if name_parts(file)[2]:
            spare = scratch / str(number)
            copy = Copy(spare.fs, spare.path, file, is_unpacked=True)
            calls.append([(file, 0, None, sizes[number], copy)])
        else:
            edges = [0, *range(SECTION_BYTES, size := file.size, SECTION_BYTES), size]
            calls.append([(file, *section, sizes[number], None) for section in itertools.pairwise(edges)])
    results = iter(executor.map(hashed, itertools.chain(*calls), "checking"))
    return [_joined(list(itertools.islice(results, len(sections)))) for sections in calls]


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

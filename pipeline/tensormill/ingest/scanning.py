"""The first pass: tasks read parts of files and store their rows as pieces."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from tensormill.engine.executor import Executor
from tensormill.ingest import text_files
from tensormill.ingest.batches import Batch, Part
from tensormill.ingest.labels import from_dictionary, to_dictionary
from tensormill.kernels.coordinates import Tally
from tensormill.spec.errors import InputError
from tensormill.spec.ingest_options import Absent
from tensormill.spec.modes import TimeUnit
from tensormill.store.location import Location
from tensormill.store.sources import Piece, Rows

PIECE_ROWS = 1 << 20
Convert = Callable[[Batch], Rows]
Settled = dict[tuple[str, str], str]


@dataclass(frozen=True)
class Source:
    file: Location
    parts: list[Part]
    convert: Convert
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class RawMode:
    """A mode as its reader knows it, before all the rows have been seen."""

    name: str
    kind: Literal["sorted", "listed", "time", "index"]
    """Labels to be sorted, labels in the file's order, time bins, or indices."""
    column: str = ""
    unit: TimeUnit | None = None
    length: int | None = None
    labels: np.ndarray | None = None
    """Of an index mode, if known."""


@dataclass
class Scan:
    modes: Sequence[RawMode]
    files: list[Location] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    rows: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    extents: dict[int, list[Tally]] = field(default_factory=lambda: defaultdict(list))
    """Per piece: of a time mode the rows in each bin, of an index mode the least and greatest."""
    shown: set[tuple[int, str, str, str]] = field(default_factory=set)
    assumed: set[tuple[int, str, str, str]] = field(default_factory=set)
    doubtful: bool = False
    mirrored: int = 0
    remarks: list[str] = field(default_factory=list)
    absent: Absent = "zero"
    index_base: int = 0

    def must_reread(self, settled: dict[int, Settled]) -> bool:
        return self.doubtful or any(
            settled[source].get((option, column), value) != value
            for source, option, column, value in self.assumed
        )

    def extent(self, modes: Sequence[int]) -> Tally:
        return Tally.total([tally for mode in modes for tally in self.extents[mode]])


def scan(
    sources: Sequence[Source],
    modes: Sequence[RawMode],
    folder: Location,
    executor: Executor,
    *,
    lenient: bool,
) -> Scan:
    tasks = _bundles(sources)

    def run(numbers: Sequence[int], settled: dict[int, Settled] | None) -> list[Scan]:
        calls = [(folder, number, tasks[number], modes, lenient, settled) for number in numbers]
        return executor.map(_read_bundle, calls, "reading")

    results = run(range(len(tasks)), None)
    settled = _settle(sources, {fact for result in results for fact in result.shown})
    # A task that met only dates such as 01/02/2024 runs again, with what the others have learnt.
    if again := [number for number, result in enumerate(results) if result.must_reread(settled)]:
        for piece in (piece for number in again for piece in results[number].pieces):
            (folder / piece.description()["group"]).remove()
        for number, result in zip(again, run(again, settled), strict=True):
            results[number] = result

    total = Scan(modes, [source.file for source in sources])
    total.remarks = [remark for source in sources for remark in source.remarks]
    for result in results:
        total.pieces += result.pieces
        total.rows += result.rows
        total.mirrored += result.mirrored
        total.skipped += result.skipped
        for mode, tallies in result.extents.items():
            total.extents[mode] += tallies
    if not total.pieces:
        raise no_entries(total, total.skipped)
    return total


def no_entries(scan: Scan, skipped: Counter[str]) -> InputError:
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.most_common() if count)
    files = str(scan.files[0]) + f" and {len(scan.files) - 1:,} more" * (len(scan.files) > 1)
    return InputError(
        f"no entries in {files}: {scan.rows:,} rows were read"
        + f", and these skipped: {reasons}" * bool(reasons)
    )


def _bundles(sources: Sequence[Source]) -> list[list[tuple[int, Part, Convert]]]:
    """Small files share a task and a piece, which would otherwise cost more than their rows."""
    bundles: list[list[Any]] = []
    room = 0
    for number, source in enumerate(sources):
        for at, part in enumerate(source.parts):
            if at or part.size >= room:
                bundles.append([])
                room = text_files.CHUNK_BYTES // 8
            bundles[-1].append((number, part, source.convert))
            room -= part.size + text_files.CHUNK_BYTES // 2048
    return bundles


def _settle(sources: Sequence[Source], shown: set[tuple[int, str, str, str]]) -> dict[int, Settled]:
    """Per source, the conventions that its own values prove, or else that all the other sources agree on."""
    own: dict[int, Settled] = defaultdict(dict)
    pooled: dict[tuple[str, str], set[str]] = defaultdict(set)
    for source, option, column, value in sorted(shown):
        if (other := own[source].setdefault((option, column), value)) != value:
            raise InputError(
                f"{sources[source].file}: column {column} is written both as {other!r} and as {value!r}; "
                f"pass --{option.replace('_', '-')} to find the rows that differ"
            )
        pooled[option, column].add(value)
    agreed = {key: next(iter(values)) for key, values in pooled.items() if len(values) == 1}
    return {source: agreed | own[source] for source in range(len(sources))}


def _read_bundle(
    folder: Location,
    number: int,
    bundle: list[tuple[int, Part, Convert]],
    modes: Sequence[RawMode],
    lenient: bool,
    settled: dict[int, Settled] | None,
) -> Scan:
    result = Scan(modes)
    waiting: list[tuple[int, Rows]] = []

    def flush() -> None:
        if waiting and not result.doubtful:
            rows, segments = (
                _joined([rows for _, rows in waiting]),
                [(source, len(rows)) for source, rows in waiting],
            )
            result.pieces.append(Piece.write(folder, f"{number}-{len(result.pieces)}", rows, segments))
            for at, (mode, codes) in enumerate(zip(modes, rows.codes, strict=True)):
                if mode.kind in ("time", "index") and len(codes):
                    result.extents[at].append(
                        Tally.of(codes if mode.unit else np.array([codes.min(), codes.max()]))
                    )
        waiting.clear()

    for source, part, convert in bundle:
        for batch in part.batches(lenient=lenient):
            batch.lenient, batch.settled = lenient, settled[source] if settled else {}
            rows = convert(batch) if batch.size else None
            if batch.notes.doubt and settled is not None:
                raise InputError(batch.notes.doubt())
            result.doubtful |= batch.notes.doubt is not None
            result.rows += batch.notes.rows
            result.mirrored += batch.notes.mirrored
            result.skipped += batch.notes.skipped
            result.assumed |= {(source, *fact) for fact in batch.notes.assumed}
            result.shown |= {(source, *fact) for fact in batch.notes.shown}
            if batch.notes.height:
                result.extents[0].append(Tally.of(np.array([batch.notes.height], np.int32)))
            if rows is not None and (len(rows) or any(len(own.utf8) for own in rows.dictionaries.values())):
                waiting.append((source, rows))
            if sum(len(rows) for _, rows in waiting) >= PIECE_ROWS:
                flush()
    flush()
    return result


def _joined(parts: list[Rows]) -> Rows:
    first = parts[0]
    if len(parts) == 1:
        return first
    codes, dictionaries = [], {}
    for mode in range(len(first.codes)):
        own = [rows.codes[mode] for rows in parts]
        if mode in first.dictionaries:
            label_sets = [from_dictionary(rows.dictionaries[mode]) for rows in parts]
            offsets = np.cumsum([0, *map(len, label_sets)]).tolist()
            own = [local + offset for local, offset in zip(own, offsets, strict=False)]
            dictionaries[mode] = to_dictionary(pa.concat_arrays(label_sets))
        codes.append(np.concatenate(own))
    values = [rows.values for rows in parts if rows.values is not None]
    instants = {mode: np.concatenate([rows.instants[mode] for rows in parts]) for mode in first.instants}
    return Rows(codes, dictionaries, np.concatenate(values) if values else None, instants)

"""The first pass: tasks read parts of files and store their rows as pieces."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.changes import count_withdrawn, judge_changes
from tensormill.ingest.append.inputs import Inputs
from tensormill.ingest.assembly.label_sort import Numbered
from tensormill.ingest.assembly.labels import used_only
from tensormill.ingest.assembly.resuming import Stage
from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.ingest.formats.detection import lines_of
from tensormill.ingest.formats.small_parts import NotAlikeError, joined, kind_of
from tensormill.ingest.io import text_files
from tensormill.ingest.io.exchange import Shelf
from tensormill.ingest.io.memory import limit_tasks, reuse_freed_memory
from tensormill.ingest.io.row_samples import RowLines
from tensormill.ingest.wording import by_reason, first_few
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.columns import from_dictionary, to_dictionary
from tensormill.spec.errors import InputError
from tensormill.spec.modes import ModeColumn, TimeUnit
from tensormill.spec.options.ingest import Absent
from tensormill.spec.wording import and_more
from tensormill.store.location import Location
from tensormill.store.sources import Piece, Rows, SourceRecord

PIECE_ROWS = 1 << 20
_FILES_PER_TASK, _ENOUGH_TASKS = 256, 32
"""A task takes more tiny files than this only if there are still enough tasks."""
_SPLITS = 16
"""Small files that cannot all be read together are tried again in so many groups."""
Convert = Callable[[Batch], Rows]
Settled = dict[tuple[str, str], str]


@dataclass(frozen=True)
class Source:
    file: Location
    parts: list[Part]
    convert: Convert
    remarks: list[str] = field(default_factory=list)
    sampled_rows: tuple[list[str], list[str]] | None = None
    """The hashes of the first and last rows of a file without lines."""
    zones: Collection[str] = ()
    """The time zones that its time columns state."""
    row_lines: RowLines | None = None
    """The reader of a workbook or a JSON array, whose rows are not the lines of the file."""


@dataclass(frozen=True, eq=False)
class RawMode:
    """A mode as its reader knows it, before all the rows have been seen."""

    name: str
    kind: Literal["sorted", "listed", "time", "index", "numbered"]
    """Labels to be sorted, labels in the file's order, time bins, indices, or numbered by the reader."""
    column: str = ""
    unit: TimeUnit | None = None
    length: int | None = None
    labels: Shelf | None = None
    """The labels of an index mode, if known."""

    @classmethod
    def of(cls, mode: ModeColumn) -> "RawMode":
        return cls(
            mode.name, "time" if mode.unit else "listed" if mode.cycle else "sorted", mode.column, mode.unit
        )


@dataclass
class Scan:
    modes: Sequence[RawMode]
    files: list[SourceRecord] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    extents: dict[int, list[Tally]] = field(default_factory=lambda: defaultdict(list))
    """Per piece: of a time mode the rows in each bin, of an index mode the least and greatest."""
    notes: dict[int, Notes] = field(default_factory=lambda: defaultdict(Notes))
    """What reading each source has shown."""
    doubtful: bool = False
    remarks: list[str] = field(default_factory=list)
    absent: Absent = "zero"
    index_base: int = 0
    numbered: dict[int, Numbered] = field(default_factory=dict)
    timezone: str | None = None
    """The zone of a table's time bins, which may come from its sources, and which the recipe must record."""
    first_bin: int | None = None
    """The time bin before which a window has dropped all rows."""
    removed: dict[str, int] = field(default_factory=dict)
    """In an append: the earlier rows that leave the tensor, by what they came from."""
    staying: dict[str, int] = field(default_factory=dict)
    """In an append: the earlier rows that stay although their file no longer has them."""

    @property
    def rows(self) -> int:
        return sum(record.rows for record in self.files)

    @property
    def skipped(self) -> Counter[str]:
        return sum((Counter(record.skipped) for record in self.files), Counter())

    @property
    def unread(self) -> dict[str, str]:
        """The reason why each file that could not be read was skipped, by its path."""
        return {path: why for notes in self.notes.values() for path, why in notes.unread.items()}

    @property
    def warnings(self) -> list[str]:
        return [warning for notes in self.notes.values() for warning in notes.warnings()]

    def place_warnings(self) -> None:
        """Find the lines that the warnings name, after which the files are no longer needed."""
        for notes in self.notes.values():
            if notes.first_stray:
                notes.first_stray = partial(str, notes.first_stray())

    def must_reread(self, settled: dict[int, Settled]) -> bool:
        return self.doubtful or any(_overturned(self.notes[at].assumed, settled[at]) for at in self.notes)

    def extent(self, modes: Sequence[int]) -> Tally:
        return Tally.total([tally for mode in modes for tally in self.extents[mode]])

    def add(self, other: "Scan") -> None:
        self.pieces += other.pieces
        for at, notes in other.notes.items():
            self.notes[at].add(notes)
        for mode, tallies in other.extents.items():
            self.extents[mode] += tallies

    def store(self, folder: Location, name: str, rows: Rows, segments: list[tuple[int, int]]) -> None:
        self.note(Piece.write(folder, name, rows, segments), rows)

    def note(self, piece: Piece, rows: Rows) -> None:
        self.pieces.append(piece)
        for at, (mode, codes) in enumerate(zip(self.modes, rows.codes, strict=True)):
            if mode.kind in ("time", "index") and len(codes):
                counted = codes if mode.unit else np.array([codes.min(), codes.max()])
                self.extents[at].append(Tally.of(counted))


SCAN_TYPES = (Scan, Piece, Notes, Tally)
"""What a task's `Scan` is made of, once it has no modes."""


def _overturned(assumed: Iterable[tuple[str, str, str]], settled: Settled) -> bool:
    return any(settled.get((option, column), value) != value for option, column, value in assumed)


def scan(
    inputs: Inputs,
    sources: Mapping[int, Source],
    modes: Sequence[RawMode],
    folder: Location,
    executor: Executor,
    *,
    lenient: bool,
    joins: bool = False,
) -> Scan:
    """Read the `sources` that are new or have changed, and carry over the stored rows of the others.

    `joins` says that a row's place in its batch means nothing, so that small files can share a batch.
    """
    limit_tasks(executor, len(modes))
    kept = {at: given.record for at, given in enumerate(inputs.sources) if given.change == "kept"}
    tasks = _bundles({at: source for at, source in sources.items() if at not in kept})

    def run(numbers: Sequence[int], settled: dict[int, Settled] | None) -> list[Scan]:
        calls = [(folder, number, tasks[number], modes, lenient, joins, settled) for number in numbers]
        facts = [
            [(given.record.name, given.record.checksum, given.change) for given in inputs.sources],
            [(mode.name, mode.length) for mode in modes],
            [(number, [part.size for _, part, _ in tasks[number]]) for number in numbers],
        ]
        return Stage("reading", facts, SCAN_TYPES, executor).map(_read_bundle, calls)

    results = run(range(len(tasks)), None)
    shown = {(at, *fact) for result in results for at, notes in result.notes.items() for fact in notes.shown}
    shown |= {(at, *fact) for at, record in kept.items() for fact in record.shown}
    settled = _settle([given.record.name for given in inputs.sources], shown)
    for at in [at for at, record in kept.items() if _overturned(record.assumed, settled[at])]:
        inputs.read_again(at, "another source shows that its dates or numbers are written another way")
        del kept[at]
        tasks += _bundles({at: sources[at]})
    results += [Scan(modes, doubtful=True) for _ in tasks[len(results) :]]
    # A task that met only dates such as 01/02/2024 runs again, with what the others have learnt.
    if again := [number for number, result in enumerate(results) if result.must_reread(settled)]:
        for piece in (piece for number in again for piece in results[number].pieces):
            (folder / piece.description()["group"]).remove()
        for number, result in zip(again, run(again, settled), strict=True):
            results[number] = result

    total = Scan(modes)
    carried: list[tuple[Any, ...]] = [
        (folder, f"kept-{number}", piece, modes, {at: at for at, _ in piece.segments if at in kept})
        for number, piece in enumerate(inputs.pieces)
        if any(at in kept for at, _ in piece.segments)
    ]
    fresh = [piece for result in results for piece in result.pieces]
    if withdrawn := count_withdrawn(inputs, fresh, len(modes), executor):
        total.removed["the Delta table"] = withdrawn
    remainders: list[SourceRecord] = []
    lines = {at: sources[at].row_lines or partial(lines_of, sources[at].file) for at in inputs.rewritten}
    for at, change in judge_changes(inputs, lines, fresh, len(modes), executor).items():
        if change.removed:
            total.removed[change.source.name] = change.removed
        if change.staying:
            # They become a source of their own, which no later file replaces.
            number = len(inputs.sources) + len(remainders)
            remainders.append(change.remainder)
            total.staying[change.source.name] = remainders[-1].rows
            carried += [
                (folder, f"stayed-{number}-{position}", piece, modes, {at: number}, bits)
                for position, (piece, bits) in enumerate(change.staying)
            ]

    for result in executor.map(_carry, carried, "keeping") + results:
        total.add(result)
    for at, option, column, value in shown:
        total.notes[at].shown.add((option, column, value))
    for at, given in enumerate(inputs.sources):
        record = kept.get(at) or _completed(given.record, total.notes[at], sources[at].remarks)
        if at in sources and (sample := sources[at].sampled_rows):
            record = replace(record, lines=sample[0], last_lines=sample[1])
        total.files.append(record)
    total.files += remainders
    total.remarks = [remark for record in total.files for remark in record.remarks]
    if not total.pieces:
        raise no_entries(total, total.skipped)
    return total


def _completed(record: SourceRecord, notes: Notes, remarks: list[str]) -> SourceRecord:
    return replace(
        record,
        rows=notes.rows,
        skipped=dict(+notes.skipped),
        shown=sorted(notes.shown),
        assumed=sorted(notes.assumed),
        remarks=remarks,
    )


def _carry(
    folder: Location,
    name: str,
    piece: Piece,
    modes: Sequence[RawMode],
    numbers: Mapping[int, int],
    chosen: np.ndarray | None = None,
) -> Scan:
    """Copy a piece of the last generation, with the rows of the sources that have new `numbers`.

    If there is only one such source, `chosen` may have packed bits that say which of its rows to copy.
    """
    rows, keep = piece.load(), piece.rows_of(numbers)
    segments = [(numbers[at], count) for at, count in piece.segments if at in numbers]
    if chosen is not None:
        keep[keep] = np.unpackbits(chosen, count=np.count_nonzero(keep))
        segments = [(segments[0][0], int(np.count_nonzero(keep)))]
    (result := Scan(modes)).store(folder, name, rows if keep.all() else only(rows, keep, modes), segments)
    return result


def only(rows: Rows, keep: np.ndarray, modes: Sequence[RawMode]) -> Rows:
    """Return the rows of a mask, with only their own labels."""
    codes, dictionaries = [column[keep] for column in rows.codes], dict(rows.dictionaries)
    for mode, dictionary in rows.dictionaries.items():
        if modes[mode].kind != "listed":  # A cycle keeps all its labels, in their order.
            codes[mode], labels = used_only(codes[mode], from_dictionary(dictionary))
            dictionaries[mode] = to_dictionary(labels)
    instants = {mode: times[keep] for mode, times in rows.instants.items()}
    return Rows(codes, dictionaries, None if rows.values is None else rows.values[keep], instants)


def no_entries(scan: Scan, skipped: Counter[str]) -> InputError:
    unread = by_reason(scan.unread)
    reasons = ", ".join(
        f"{count:,} {reason}" + (f" ({first_few(unread[reason], count)})" if reason in unread else "")
        for reason, count in skipped.most_common()
        if count
    )
    read = f"no entries in {scan.files[0].name}{and_more(len(scan.files) - 1)}: {scan.rows:,} rows were read"
    return InputError(f"{read}, and these skipped: {reasons}" if reasons else read)


class _Work(NamedTuple):
    source: int
    part: Part
    convert: Convert


def _bundles(sources: Mapping[int, Source]) -> list[list[_Work]]:
    """Group the parts into tasks. Small files share one, and a piece, which cost more than their rows."""
    bundles: list[list[_Work]] = []
    room, capacity = 0, text_files.CHUNK_BYTES // 8
    per_file = capacity // max(_FILES_PER_TASK, len(sources) // _ENOUGH_TASKS)
    for number, source in sources.items():
        for at, part in enumerate(source.parts):
            if at or part.size >= room:
                bundles.append([])
                room = capacity
            bundles[-1].append(_Work(number, part, source.convert))
            room -= part.size + per_file
    return bundles


def _settle(names: Sequence[str], shown: set[tuple[int, str, str, str]]) -> dict[int, Settled]:
    """Return the conventions that each source's values prove, or else that all the others agree on."""
    proved: dict[int, Settled] = defaultdict(dict)
    pooled: dict[tuple[str, str], set[str]] = defaultdict(set)
    for source, option, column, value in sorted(shown):
        if (other := proved[source].setdefault((option, column), value)) != value:
            raise InputError(
                f"{names[source]}: column {column} is written both as {other!r} and as {value!r}; "
                f"pass --{option.replace('_', '-')} to find the rows that differ"
            )
        pooled[option, column].add(value)
    agreed = {key: next(iter(values)) for key, values in pooled.items() if len(values) == 1}
    return {source: agreed | proved[source] for source in range(len(names))}


def _read_bundle(
    folder: Location,
    number: int,
    bundle: list[_Work],
    modes: Sequence[RawMode],
    lenient: bool,
    joins: bool,
    settled: dict[int, Settled] | None,
) -> Scan:
    reuse_freed_memory()
    result = Scan(modes)
    waiting: list[Rows] = []
    segments: list[tuple[int, int]] = []
    held = 0

    def flush() -> None:
        if waiting and not result.doubtful:
            result.store(folder, f"{number}-{len(result.pieces)}", _joined(waiting), segments.copy())
        waiting.clear()
        segments.clear()

    def kind(work: _Work) -> tuple[object, Convert, Settled]:
        return (
            kind_of(work.part) if joins else object(),
            work.convert,
            settled[work.source] if settled else {},
        )

    for (_, _, known), alike in itertools.groupby(bundle, kind):
        for rows, shares in _converted(list(alike), lenient, known):
            for source, _, notes in shares:
                if notes.doubt and settled is not None:
                    raise InputError(notes.doubt())
                result.doubtful |= notes.doubt is not None
                result.notes[source].add(notes)
                if notes.height:
                    result.extents[0].append(Tally.of(np.array([notes.height], np.int32)))
            if rows is not None and (len(rows) or any(len(utf8) for _, utf8 in rows.dictionaries.values())):
                waiting.append(rows)
                segments += [(source, count) for source, count, _ in shares if count or not len(rows)]
                held += len(rows)
            if held >= PIECE_ROWS:
                flush()
                held = 0
    flush()
    return replace(result, modes=())


def _converted(
    alike: list[_Work], lenient: bool, settled: Settled
) -> Iterator[tuple[Rows | None, list[tuple[int, int, Notes]]]]:
    """Yield each batch's rows and, for each of its sources in turn, the count of those and the notes."""
    source, part, convert = alike[0]
    if len(alike) == 1:
        for batch in part.batches(lenient=lenient):
            batch.lenient, batch.settled = lenient, settled
            rows = convert(batch) if batch.size else None
            yield rows, [(source, len(rows or ()), batch.notes)]
        return
    try:
        whole = joined([work.part for work in alike])
        whole.settled = settled
        rows = convert(whole)
    except (NotAlikeError, InputError):  # Alone, the file at fault names its own line.
        step = math.ceil(len(alike) / _SPLITS)
        for first in range(0, len(alike), step):
            yield from _converted(alike[first : first + step], lenient, settled)
    else:
        sources, counts = (work.source for work in alike), whole.counts(whole.keep).tolist()
        yield rows, list(zip(sources, counts, whole.notes_by_file(), strict=True))


def _joined(parts: list[Rows]) -> Rows:
    first = parts[0]
    if len(parts) == 1:
        return first
    labels = {at: [from_dictionary(rows.dictionaries[at]) for rows in parts] for at in first.dictionaries}
    codes, dictionaries = [], {at: to_dictionary(pa.concat_arrays(arrays)) for at, arrays in labels.items()}
    for mode in range(len(first.codes)):
        by_part = [rows.codes[mode] for rows in parts]
        if mode in first.dictionaries:
            offsets = np.cumsum([0, *map(len, labels[mode])]).tolist()
            by_part = [local + offset for local, offset in zip(by_part, offsets, strict=False)]
        codes.append(np.concatenate(by_part))
    values = [rows.values for rows in parts if rows.values is not None]
    instants = {mode: np.concatenate([rows.instants[mode] for rows in parts]) for mode in first.instants}
    return Rows(codes, dictionaries, np.concatenate(values) if values else None, instants)

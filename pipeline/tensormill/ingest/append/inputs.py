"""The sources of a tensor: the files that were given, after those of the store that is appended to."""

import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fsspec.utils import glob_translate

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.lineage import Lineage, identity, place_of
from tensormill.ingest.formats.partition_columns import partition_columns
from tensormill.ingest.io.checksums import survey
from tensormill.ingest.io.files import rereadable
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import suggestion
from tensormill.spec.options.ingest import (
    AppendOptions,
    IngestOptions,
    ReaderOptions,
    SourceOptions,
    TableOptions,
)
from tensormill.store.generations import Draft, Generation, understanding
from tensormill.store.input_files import FrameFile
from tensormill.store.lakehouse_tables import delta_tables, live_files
from tensormill.store.location import Location
from tensormill.store.sources import Piece, SourceRecord, StoredSources

AFRESH = "ingest every source afresh, with --overwrite in place of --append"
WITHDRAWN = -1
"""The source number of stored rows whose file a Delta table has given up."""
_TAKEN_OUT = -2
"""That of stored rows whose source the user has withdrawn."""


@dataclass
class Input:
    record: SourceRecord
    file: Location | None
    """The file, or None for an earlier source that was not given."""
    change: str = "added"
    """`added`, `replaced` or `kept`. In the last case the record is complete and the store has its rows."""


@dataclass
class Inputs:
    sources: list[Input]
    earlier: StoredSources | None = None
    """The sources of the store that is appended to. They come first, and keep their numbers."""
    warnings: list[str] = field(default_factory=list)
    rewritten: Sequence[int] = ()
    """The replaced sources that have not simply grown, so that their earlier rows must be accounted for."""
    choice: str | None = None
    """What the user said of those."""
    timezone: str | None = None
    """The zone of the store that is appended to."""
    withdrawn: dict[str, int] = field(default_factory=dict)
    """By name, the rows of the sources that the user takes out."""

    @property
    def files(self) -> dict[int, Location]:
        return {number: source.file for number, source in enumerate(self.sources) if source.file}

    @property
    def pieces(self) -> list[Piece]:
        return self.earlier.pieces if self.earlier else []

    def read_again(self, number: int, reason: str) -> None:
        source = self.sources[number]
        if source.file is None:
            name = source.record.name
            raise InputError(f"{name} must be read again, since {reason}: give it too, or {AFRESH}")
        source.change = "replaced"


def copies_in(draft: Draft) -> Location:
    """Return the folder for unpacked and converted inputs, which goes as soon as their rows are read."""
    return draft.scratch / "copies"


def gather(
    files: Sequence[Location],
    options: IngestOptions,
    recipe: Mapping[str, Any],
    draft: Draft,
    executor: Executor,
) -> Inputs:
    earlier, zone, withdrawn = None, None, dict[str, int]()
    patterns = options.withdraw if isinstance(options, AppendOptions) else ()
    if isinstance(options, AppendOptions) and options.append and draft.number > 1:
        generation = Generation.open(draft.root)
        earlier = _earlier(generation, options, recipe)
    before = earlier.files if earlier else []
    if patterns:
        files, earlier, withdrawn = withdraw(patterns, files, earlier, draft.root)
    if earlier:
        earlier = without_withdrawn(earlier, files)
        zone = generation.description["recipe"].get("timezone")
        if not all(source.checksum for source in earlier.files):
            files, earlier = _with_earlier_files(earlier, files), None
    if files and isinstance(files[0], FrameFile):
        return replace(_with_frames(files, earlier, options), timezone=zone, withdrawn=withdrawn)
    files = [rereadable(file, copies_in(draft) / f"pipe-{number}") for number, file in enumerate(files)]
    executor.check_sees(files)
    stored = earlier.files if earlier else []
    known = {identity(source.name): [source.bytes] for source in stored if not source.displaced}
    sizes = [known.get(identity(str(file)), []) if known else [] for file in files]
    given = survey(files, sizes, copies_in(draft) / "unpacked", executor)
    if earlier is None:
        return Inputs([Input(new.record(), new.file) for new in given], timezone=zone, withdrawn=withdrawn)

    assert isinstance(options, AppendOptions)
    lineage = Lineage(earlier.files, given, copies_in(draft) / "rotated", executor)
    names_matter = isinstance(options, TableOptions) and options.uses_file_names
    lineage.trace(options.rewritten, names_matter=names_matter)
    names, sources = {identity(str(contents.file)) for contents in given}, []
    for old, source in enumerate(earlier.files):
        if old not in lineage.heirs:
            displaced = source.displaced or identity(source.name) in names
            sources.append(Input(replace(source, displaced=displaced), None, "kept"))
        elif (heir := given[lineage.heirs[old]]).size == source.bytes and heir.continues(source):
            last_lines = source.last_lines or heir.last_lines
            record = replace(source, name=str(heir.file), displaced=False, last_lines=last_lines)
            sources.append(Input(record, heir.file, "kept"))
        else:
            sources.append(Input(heir.record(), heir.file, "replaced"))
    heirs = set(lineage.heirs.values())
    added = [new for at, new in enumerate(given) if at not in heirs]
    sources += [Input(new.record(), new.file) for new in added]
    lineage.warnings += [
        f"the withdrawn rows of {source.name} come back in {new.file}; withdraw that too"
        for source in before
        if source.name in withdrawn and source.rows
        for new in added
        if new.size == source.bytes and new.continues(source)
    ]
    rewritten = sorted(lineage.rewritten)
    return Inputs(sources, earlier, lineage.warnings, rewritten, options.rewritten, zone, withdrawn)


def withdrawals(options: ReaderOptions) -> list[str]:
    """Return the paths and patterns to withdraw, as a store records them."""
    return list(map(_in_full, options.withdraw)) if isinstance(options, SourceOptions) else []


def _in_full(pattern: str) -> str:
    return identity(str(Location.of(pattern)))


def withdraw(
    patterns: Sequence[str], files: Sequence[Location], earlier: StoredSources | None, root: Location
) -> tuple[list[Location], StoredSources | None, dict[str, int]]:
    """Return the files and the sources that no pattern names, and the rows of the other sources."""
    sources, names = earlier.files if earlier else [], set[str]()
    known = {identity(name) for name in (*map(str, files), *(source.name for source in sources))}
    for pattern in patterns:
        whole = _in_full(pattern)
        named = known & {whole, pattern} or {name for name in known if _is_matched(name, whole)}
        # A nightly job names it again, after its rows and its file have gone.
        if not named and not (earlier and whole in earlier.withdrawn):
            hint = suggestion(whole, known)
            raise InputError(f"cannot withdraw {pattern}: it is not, or no longer, a source of {root}{hint}")
        names |= named
    if names == known:
        raise InputError(f"withdrawing {', '.join(patterns)} would leave {root} without a source")
    rows = Counter[str]()
    for source in sources:
        if identity(source.name) in names:
            rows[source.name] += source.rows - sum(source.skipped.values())
    files = [file for file in files if identity(str(file)) not in names]
    return files, earlier and _without(earlier, names, _TAKEN_OUT), dict(rows)


def _is_matched(name: str, pattern: str) -> bool:
    """Return whether the pattern names that path, or a folder above it."""
    return bool(re.match(glob_translate(pattern), name)) or name.startswith(f"{pattern.rstrip('/')}/")


def _with_frames(frames: Sequence[Location], earlier: StoredSources | None, options: IngestOptions) -> Inputs:
    """Add the frames as new sources: they have no names by which to be known as earlier ones."""
    if isinstance(options, AppendOptions) and options.rewritten in ("merge", "replace"):
        raise InputError(f"rewritten={options.rewritten!r} is for files: the rows of a frame are all added")
    sources = [Input(source, None, "kept") for source in (earlier.files if earlier else ())]
    names = (re.fullmatch(r"frame (\d+)", source.record.name) for source in sources)
    first = 1 + max((int(name[1]) for name in names if name), default=0)
    sources += [Input(SourceRecord(f"frame {at}", 0), frame) for at, frame in enumerate(frames, first)]
    return Inputs(sources, earlier)


def without_withdrawn(earlier: StoredSources, files: Sequence[Location]) -> StoredSources:
    """Drop the sources that a given Delta table no longer counts. Compacting moves rows to new files."""
    if not (tables := delta_tables(files)):
        return earlier
    names = [identity(source.name) for source in earlier.files]
    given = {identity(str(file)) for file in files}
    withdrawn = {name for table in tables for name in _withdrawn_from(table, set(names), given)}
    return _without(earlier, withdrawn, WITHDRAWN)


def _without(earlier: StoredSources, names: set[str], mark: int) -> StoredSources:
    """Return the sources of other names, numbered anew. The rows of these get the number `mark`."""
    staying = [old for old, source in enumerate(earlier.files) if identity(source.name) not in names]
    numbers = {_TAKEN_OUT: _TAKEN_OUT} | {old: new for new, old in enumerate(staying)}
    pieces = [
        replace(piece, segments=[(numbers.get(old, mark), rows) for old, rows in piece.segments])
        for piece in earlier.pieces
    ]
    return replace(earlier, files=[earlier.files[old] for old in staying], pieces=pieces)


def _withdrawn_from(table: Location, stored: set[str], given: set[str]) -> set[str]:
    """Return the `stored` files that the table has given up, and whose rows, if they remain, are `given`."""
    prefix, live = f"{identity(str(table))}/", {identity(str(file)) for file in live_files(table)}
    dead = {name for name in stored - live if name.startswith(prefix)}

    def partition(name: str) -> frozenset[tuple[str, str]]:
        return frozenset(partition_columns(name.removeprefix(prefix)).items())

    arriving = set(map(partition, (live & given) - stored))
    unread = set(map(partition, live - given - stored))
    for name in dead:
        if partition(name) in arriving & unread:
            raise InputError(
                f"the Delta table {table} has rewritten {name}, and only some of the files that may now hold "
                f"its rows are given: give all of {posixpath.dirname(name)}, or the whole table"
            )
    return {name for name in dead if partition(name) not in unread}


def _earlier(generation: Generation, options: AppendOptions, recipe: Mapping[str, Any]) -> StoredSources:
    with understanding(generation.folder):
        check_options(generation, generation.description["recipe"], recipe, options)
        return StoredSources.read(generation.description["sources"], generation.arrays)


def check_options(
    generation: Generation, stored: Mapping[str, Any], recipe: Mapping[str, Any], options: SourceOptions
) -> None:
    """Refuse to append to a store whose `stored` recipe would read the sources another way."""
    refusal = f"cannot append to {generation.root}"
    if stored.get("reader") != recipe["reader"] or not generation.description["sources"]:
        raise InputError(f"{refusal}: it was not made by `ingest {recipe['reader']}`")
    differing = [
        f"{name} is {recipe[name]!r} and was {stored[name]!r}"
        for name in recipe
        if name not in options.after_reading
        and stored.get(name, recipe[name]) != recipe[name]
        and not (name == "timezone" and recipe[name] is None)  # The store's own zone then holds.
    ]
    if differing:
        raise InputError(f"{refusal}: {', '.join(differing)}; use the same options, or {AFRESH}")


def _with_earlier_files(earlier: StoredSources, files: Sequence[Location]) -> list[Location]:
    """Add all the earlier sources to `files`: a store without checksums cannot tell what has changed."""
    places = {}
    for source in earlier.files:
        place = place_of(source.name, files)
        if place is None or not place.is_file or place.size < source.bytes:
            raise InputError(f"{source.name} must be read again, but it is gone or has shrunk: {AFRESH}")
        places[identity(source.name)] = place
    return list((places | {identity(str(file)): file for file in files}).values())

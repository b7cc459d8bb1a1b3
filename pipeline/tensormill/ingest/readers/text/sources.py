"""From files, folders and archives to batches of documents, in columns named by their roles."""

import io
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.ordering import named_places
from tensormill.ingest.formats.batches import Batch, Part
from tensormill.ingest.formats.column_names import find_columns, fold_name, missing_columns
from tensormill.ingest.formats.delimited import delimited_parts
from tensormill.ingest.formats.detection import DELIMITED, FORMATS, table_format, table_text
from tensormill.ingest.formats.dialects import SPACES, Dialect, Sample, by_position, headers
from tensormill.ingest.formats.documents.kinds import BY_EXTENSION, kind_by_signature
from tensormill.ingest.io import text_files
from tensormill.ingest.io.archives import Archive, is_archive
from tensormill.ingest.io.checksums import hashed
from tensormill.ingest.io.files import Copy, opened, rereadable, stem_and_extension, was_pipe
from tensormill.ingest.io.text_files import TextFile, TextRange
from tensormill.ingest.readers.text.ledger import StoredTexts, TableEntry
from tensormill.ingest.readers.text.whole_files import (
    FOLDER,
    METADATA,
    Document,
    documents_of,
    file_parts,
    kind_of,
)
from tensormill.recipes.columns import from_strings
from tensormill.spec.errors import InputError
from tensormill.spec.modes import is_position
from tensormill.spec.options.text import TextOptions
from tensormill.store.generations import Draft
from tensormill.store.input_files import FrameFile, find_files
from tensormill.store.location import Location

WORK_PER_BYTE = 8
"""Tokenising takes this many times the memory and time of a log's bytes, so tasks get fewer of them."""
TABLES = FORMATS | dict.fromkeys(DELIMITED, "csv")
_BY_EXTENSION = TABLES | dict.fromkeys(BY_EXTENSION, "text")
_FILES_PER_TASK = 2000
_HEADER_BYTES = 4096
_UNNAMED = "run "
_FIELDS = re.compile(r'[\t,;|"]')
_STRAY_QUOTE = re.compile(rb'\t"(?:[^"\t\n]|"")*+(?!"(?:[\t\r\n]|\Z))')
"""A quote that begins a field and does not end it."""


class Opened(NamedTuple):
    file: Location
    parts: list[Part]
    id: str | None
    """The column that names the documents, if one does."""
    kept: list[str]
    remarks: list[str]
    zones: Collection[str] = ()
    """The time zones that the column of `by` states."""
    documents: Sequence[Document] = ()
    """Its files, if it is not a table."""
    entry: TableEntry | None = None
    """If it is a table, what is known of it before it is read."""
    plain: Location | None = None
    """The bytes of which that has the checksum."""
    is_stored: bool = False
    """Whether it is read back from the store that is appended to."""


@dataclass
class _Found:
    tables: list[Opened] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


@dataclass
class Group:
    """The files of one language, or else all that are given."""

    language: str
    files: list[Location] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    """The folders, which end in a slash, and the wildcards that were named."""
    sources: list[str] = field(default_factory=list)
    """The names under which the ledger has the files."""
    tables: list[Opened] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    texts: StoredTexts | None = None

    def sort(self, options: TextOptions) -> None:
        """Put the tables and the documents in the order that opening the `sources` gives them."""
        names = _Names(options)
        ranks = {name: (names.is_plain(name), at) for at, name in enumerate(self.sources)}
        self.tables.sort(key=lambda table: ranks[table.entry.source if table.entry else ""])
        self.documents.sort(key=lambda document: ranks[document.source])

    def opened(self, options: TextOptions) -> list[Opened]:
        """Return its tables, and then its text files.

        Ids begin at the folders that are named for a language, so they still agree if it lacks a subfolder.
        """
        if not self.documents:
            return self.tables
        folders = [place for place in self.places if self.language and place.endswith("/")]
        folders = [one for one in folders if any(name.startswith(one) for name in self.sources)]
        return [*self.tables, _open_files(self.documents, folders, options, self.texts)]


def find_groups(
    given: Sequence[Location], paths: Sequence[Any], options: TextOptions, draft: Draft
) -> list[Group]:
    """Return a group for each language, or else one of the files that the `paths` have `given`."""
    return [
        Group(language, find_files(named, outside=draft.root, of="text"), named_places(named))
        for language, named in (options.parallel or options.in_language).items()
    ] or [Group("", list(given), named_places(paths))]


def open_groups(groups: list[Group], options: TextOptions, draft: Draft, executor: Executor) -> Counter[str]:
    """Find each group's tables and text files. Count what archives hold that is no file."""
    spares = (draft.scratch / f"opened-{number}" for number in itertools.count())
    calls, names = [], _Names(options)
    for group in groups:
        files = group.files
        if files and isinstance(files[0], FrameFile):
            group.sources = [_source_name(file, draft.number) for file in files]
            frames = [file for file in files if isinstance(file, FrameFile)]
            tables = (_open_frame(file, options, next(spares), executor) for file in frames)
            group.tables = list(map(_entered, tables, group.sources))
            continue
        if len(files) <= _FILES_PER_TASK:  # Pipes are named one by one, so a large folder is spared the look.
            files = [rereadable(file, next(spares)) for file in files]
        group.sources = [_source_name(file, draft.number) for file in files]
        plain: list[Location] = []
        others: list[Location] = []
        for file in files:
            (plain if not was_pipe(file) and names.is_plain(file.path) else others).append(file)
        tasks = [[file] for file in others]
        tasks += [plain[first : first + _FILES_PER_TASK] for first in range(0, len(plain), _FILES_PER_TASK)]
        calls += [(group, (task, options, next(spares), draft.number)) for task in tasks]
    executor.check_sees([files[0] for _, (files, *_) in calls])
    skipped = Counter[str]()
    for (group, _), found in zip(
        calls, executor.map_brief(_open, [call for _, call in calls], "opening"), strict=True
    ):
        group.tables += found.tables
        group.documents += found.documents
        skipped += found.skipped
    for group in groups:  # Only among other documents is an archive skipped, as one of those would be.
        if group.documents and all(document.problem for document in group.documents):
            raise InputError(group.documents[0].problem)
    return skipped


def _source_name(file: Location, run: int) -> str:
    """Return a file's name. A pipe or a frame has none by which a later append could mean the same one."""
    return f"{_UNNAMED}{run}: {file}" if isinstance(file, FrameFile) or was_pipe(file) else str(file)


def _entered(table: Opened, source: str) -> Opened:
    """Return the table with its entry for the ledger."""
    entry = TableEntry(str(table.file), source, has_ids=bool(table.id), kept=table.kept)
    if table.plain:
        contents = hashed(table.plain, 0, None, ())
        entry = entry._replace(size=contents.size, checksum=contents.checksum(contents.size))
    return table._replace(entry=entry)


class _Names:
    """What the names of files say of their formats. A folder has few extensions, each parsed once."""

    def __init__(self, options: TextOptions) -> None:
        self._given, self._usual = options.format, None if options.names_columns else "text"

    def format(self, path: str) -> str | None:
        """Return its format; None if columns are named and no extension tells, so the contents must."""
        return self._given or _BY_EXTENSION.get(_extensions(path)[0], self._usual)

    def is_plain(self, path: str) -> bool:
        """Return whether it is likely to be one document, so that a task can open it with many others."""
        if path.startswith(_UNNAMED) or _extensions(path)[1]:
            return False
        return self.format(path) in ("text", None)


def _extensions(path: str) -> tuple[str, bool]:
    """Return its format's extension, and whether it is an archive."""
    return _parsed(*path.rpartition("/")[2].rsplit(".", 2)[1:])


@lru_cache
def _parsed(*extensions: str) -> tuple[str, bool]:
    name = ".".join(["name", *extensions])
    return stem_and_extension(name)[1], is_archive(name)


def _format_by_contents(file: Location, options: TextOptions) -> str:
    """Return a file's format. A text file has columns too, so a table must begin by naming those."""
    if (kind := table_format(file)) == "parquet":
        return kind
    with opened(file) as stream:
        head = stream.read(_HEADER_BYTES)
    if kind_by_signature(head):
        return "text"
    # Without its zero bytes, a header in UTF-16 reads like any other.
    lines = head.replace(b"\0", b"").decode("ascii", "ignore").split("\n")
    if options.text == ("text",):
        lines = lines[:1]
    elif kind == "jsonl" or options.separator or not _names_metadata(options):
        return kind
    names = set(map(fold_name, options.text))
    rows = (list(map(fold_name, _FIELDS.split(line))) for line in lines)
    return kind if any(len(row) > 1 and names.issubset(row) for row in rows) else "text"


def _names_metadata(options: TextOptions) -> bool:
    """Return whether the text is that of a whole file together with some of its metadata."""
    names = set(map(fold_name, options.text))
    return {"text"} < names <= {"text", *METADATA}


def _open(files: list[Location], options: TextOptions, spare: Location, run: int) -> _Found:
    if is_archive(files[0].name):
        return _open_archive(files[0], _source_name(files[0], run), options, spare)
    found, plain, names = _Found(), [], _Names(options)
    for file in files:
        kind = options.format or (table_format(file) if was_pipe(file) else names.format(file.name))
        if (kind := kind or _format_by_contents(file, options)) == "text":
            plain.append(file)
        else:
            table = _open_table(file, kind, options, spare / str(len(found.tables)))
            found.tables.append(_entered(table, _source_name(file, run)))
    found.documents = documents_of(plain) if plain else []
    if was_pipe(files[0]):
        found.documents = [one._replace(source=_source_name(files[0], run)) for one in found.documents]
    return found


def _open_archive(file: Location, source: str, options: TextOptions, spare: Location) -> _Found:
    archive, end, names = Archive(file), 0, _Names(options)
    found = _Found(skipped=archive.skipped)
    members = archive.members()
    try:
        first = list(itertools.islice(members, 1))
    except InputError as error:
        return _Found(documents=[Document(str(file), file, 0, source=source, problem=str(error))])
    with (plain := spare / "documents").create() as documents:
        for name, blocks in itertools.chain(first, members):
            if any(part.startswith((".", "~$")) for part in name.split("/")):
                found.skipped["hidden file"] += 1
                continue
            if (kind := names.format(name)) != "text":
                place = spare / f"table-{(number := len(found.tables))}"
                with place.create() as copy:
                    copy.writelines(blocks)
                table = Copy(place.fs, place.path, file / name, is_unpacked=True)
                if (kind := kind or _format_by_contents(table, options)) != "text":
                    member = _open_table(table, kind, options, spare / f"text-{number}")
                    found.tables.append(_entered(member, source))
                    continue
                blocks = iter([table.read()])
            head = io.BytesIO(next(blocks, b""))
            start, end = end, end + documents.write(head.getvalue()) + sum(map(documents.write, blocks))
            document = Document(f"{file}/{name}", plain, end - start, start, kind=kind_of(name, head.read))
            found.documents.append(document._replace(source=source))
    found.documents.sort(key=lambda document: document.path)
    return found


def _text_remedy(options: TextOptions) -> str:
    """Return the end of the message for a column that text files or lines cannot have."""
    if options.format:
        return f"; --format {options.format} reads no table, so leave it out if these are tables"
    return "; pass --format csv if these are tables"


def _table_remedy(header: Sequence[str], options: TextOptions, where: str) -> str:
    """Return the end of the message for a column that a table's `header` lacks."""
    if find_columns(options.text, header, where):
        return ""
    whole = "--format text" if options.text == ("text",) else "--format text --text text"
    return f"; name the one that has the text with --text, or pass {whole} if each file is one document"


def _columns(
    header: Sequence[str], options: TextOptions, where: str, *, is_table: bool = True
) -> tuple[list[str], str | None, list[str]]:
    """Return all the columns to read, the one with the ids, and those to keep."""
    if (places := find_columns(options.required, header, where)) is None:
        remedy = _table_remedy(header, options, where) if is_table else _text_remedy(options)
        raise missing_columns(options.required, header, where, remedy)
    id_column = None if options.is_numbered else options.id
    if options.id is None and (places_of_id := find_columns(["id"], header, where)):
        id_column, places = "id", places | places_of_id
    kept = list(options.keep or ())
    if kept and (by := options.by_column) and places[by.column] not in [places[name] for name in kept]:
        kept.append(by.column)  # A topic model has no third mode, and finds the value only here.
    if options.keep is None:
        used = {places[name] for name in (*options.text, id_column) if name}
        spellings = Counter(map(fold_name, header))
        kept = [
            name
            for at, name in enumerate(header)
            if at not in used and name.strip() and spellings[fold_name(name)] == 1
        ]
    return list(dict.fromkeys([*places, *kept])), id_column, kept


def _open_table(file: Location, kind: str, options: TextOptions, spare: Location) -> Opened:
    if kind == "parquet":
        from tensormill.ingest.formats.parquet import open_parquet, parquet_header

        wanted, id_column, kept = _columns(parquet_header(file, options.required), options, str(file))
        modes, lists = options.as_table().columns, _lists(wanted, options)
        found = open_parquet(file, wanted, modes, nested=lists, batch_bytes=_task_bytes())
        return Opened(file, found.parts, id_column, kept, [], zones=found.zones, plain=file)
    text = replace(table_text(file, options.encoding, spare, options.sheet), work_per_byte=WORK_PER_BYTE)
    if kind == "lines":
        _columns(["text"], options, str(file), is_table=False)
        parts: list[Part] = [_Lines(text, *span, options.text[0]) for span in text.ranges(text.start)]
        return Opened(file, parts, None, [], [], plain=text.plain)
    if kind == "jsonl":
        from tensormill.ingest.formats.json_lines import json_keys, json_parts

        if (keys := json_keys(text)) is not None:
            wanted, id_column, kept = _columns(keys, options, text.name)
            parts = json_parts(text, wanted, _lists(wanted, options))
            return Opened(file, parts, id_column, kept, [], plain=text.plain)
    elif not (sample := Sample(text, options.separator, options.quotes)).is_empty:
        dialect = _prose_dialect(sample, options)
        header = list(dialect.columns) if is_position(options.text[0]) else dialect.header or []
        wanted, id_column, kept = _columns(header, options, text.name)
        dialect = replace(dialect, columns=find_columns(wanted, header, text.name) or {})
        return Opened(
            file, delimited_parts(text, dialect), id_column, kept, dialect.remarks(file), plain=text.plain
        )
    return Opened(file, [], None, [], [f"{file} is empty"], plain=text.plain)


def _open_frame(file: FrameFile, options: TextOptions, spare: Location, executor: Executor) -> Opened:
    from tensormill.ingest.formats.frames import Frame, Reading, first_rows
    from tensormill.ingest.formats.parquet import stated_zones

    frame = Frame(file.given.native, str(file))
    wanted, id_column, kept = _columns(frame.header(options.required), options, frame.name)
    reading = Reading(frame.places(wanted), _lists(wanted, options), batch_bytes=_task_bytes())
    parts = frame.parts(reading, executor, spare)
    zones = stated_zones(first_rows(parts).schema, options.as_table().columns, frame.name)
    return Opened(file, list(parts), id_column, kept, [], zones=zones)


def _lists(wanted: Sequence[str], options: TextOptions) -> set[str]:
    """Return the columns that may hold lists."""
    single = [options.id or "id", options.language_column, options.by_column and options.by_column.column]
    return set(wanted) - {*options.text, *single}


def _task_bytes() -> int:
    return text_files.CHUNK_BYTES // WORK_PER_BYTE


@dataclass(frozen=True)
class _Lines(TextRange):
    column: str

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        lines = self.file.text(self.start, self.end).removesuffix("\n").split("\n")
        yield Batch({self.column: from_strings(lines)}, len(lines), self.place)


def _open_files(
    documents: list[Document], folders: list[str], options: TextOptions, texts: StoredTexts | None
) -> Opened:
    """Open text files, each named by its path from the folder that holds them all, and the `folders`."""
    root = posixpath.dirname(posixpath.commonprefix(folders + [document.path for document in documents]))
    first = len(root.rstrip("/")) + 1
    has_folders = any("/" in document.path[first:] for document in documents)
    header = ["id", "text", FOLDER] if has_folders else ["id", "text"]
    if _names_metadata(options) or any(document.kind for document in documents):
        header += METADATA
    wanted, id_column, kept = _columns(header, options, f"the text files of {root}", is_table=False)
    if options.keep is None:  # A title that is counted with the text still describes its document.
        kept += [name for name in options.text if fold_name(name) in METADATA]
    parts = file_parts(documents, wanted, first, options, _task_bytes(), texts)
    return Opened(Location(documents[0].file.fs, root), parts, id_column, kept, [], documents=documents)


def _prose_dialect(sample: Sample, options: TextOptions) -> Dialect:
    """Find the dialect of a table of prose, whose words and quotes mislead the rules for logs.

    If no header has the required columns, its header is what the file has instead.
    """
    if not options.separator:
        sample.separators = tuple(mark for mark in sample.separators if mark != SPACES)
    if is_position(options.text[0]):
        dialect, _ = by_position(sample, max(map(int, options.required)), header=False)
    elif found := list(headers(sample, options.required)):
        # A document may have a line that is just the word `text`.
        dialect, _ = min(found, key=lambda match: (not match[1], match[0].start, -match[0].width))
    else:
        splits = [(separator, sample.records(separator)) for separator in sample.separators]
        separator, records = max(splits, key=lambda split: len(split[1][0].fields) if split[1] else 0)
        return Dialect(separator, 0, 0, {}, records[0].fields if records else [])
    is_open = options.quotes is None and dialect.separator == "\t" and dialect.width > 1
    return replace(dialect, quoted=False) if is_open and _quotes_are_speech(sample.file, dialect) else dialect


def _quotes_are_speech(file: TextFile, dialect: Dialect) -> bool:
    """Detect speech over several rows, which looks like a quoted field, except that every line is a row."""
    has_stray = False
    for _, block in file.blocks(dialect.start, file.size, b""):
        codes = np.frombuffer(block, np.uint8)
        ends = np.append(np.flatnonzero(codes == ord("\n")), len(block))
        tabs = np.diff(np.flatnonzero(codes == ord("\t")).searchsorted(ends), prepend=0)
        if (tabs[np.diff(ends, prepend=-1) > 2] != dialect.width - 1).any():
            return False
        has_stray = has_stray or bool(_STRAY_QUOTE.search(b"\t" + block.replace(b'\n"', b'\t"')))
    return has_stray

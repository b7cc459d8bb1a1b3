"""Making the ledger of an ingest, from its sources and from what was noted as they were read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tensormill.ingest.append.ordering import places_of
from tensormill.ingest.assembly.scanning import Scan
from tensormill.ingest.formats.batches import Notes
from tensormill.ingest.formats.column_names import fold_name
from tensormill.ingest.readers.text.ledger import FileEntry, Ledger, TableEntry
from tensormill.ingest.readers.text.sources import Group, Opened
from tensormill.ingest.readers.text.whole_files import METADATA
from tensormill.spec.options.text import TextOptions


def ledger_of(
    groups: Sequence[Group],
    sources: Sequence[tuple[int, Opened]],
    found: Scan,
    cells: dict[str, str],
    options: TextOptions,
) -> Ledger:
    """Return the ledger. Each of the `sources` has the number of its group."""
    files, tables, first = list[FileEntry](), list[TableEntry](), 0
    for at, (number, source) in enumerate(sources):
        language, notes = groups[number].language, found.notes[at]
        if source.entry:
            tables.append(_table(source.entry, source, notes)._replace(language=language, first=first))
            first += tables[-1].documents
        else:
            files += _files(source, notes, language, first, options)
            first = files[-1].first + files[-1].documents
    places = {
        group.language: sorted(set(places_of(group.sources, group.places).values())) for group in groups
    }
    return Ledger(files, tables, {group.language: group.sources for group in groups}, places, cells)


def _table(entry: TableEntry, source: Opened, notes: Notes) -> TableEntry:
    parts: list[tuple[int, list[int]]] = []
    for _, fact, value in notes.facts:
        if fact == "part":
            parts.append((value, []))
        elif fact == "documents":
            parts[-1][1].append(value)
    return entry._replace(
        documents=sum(sum(counts) for _, counts in parts),
        parts=parts,
        skipped=list((+notes.skipped).items()),
        shown=sorted(notes.shown),
        remarks=source.remarks,
    )


def _files(
    source: Opened, notes: Notes, language: str, first: int, options: TextOptions
) -> Iterator[FileEntry]:
    by_path: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, fact, value in notes.facts:
        if fact == "read":
            by_path[path].update(value)
        elif fact == "documents":  # A file's excerpts may lie in two batches.
            by_path[path][fact] = by_path[path].get(fact, 0) + value
        else:
            by_path[path][fact] = value
    # What the user has chosen not to keep must not stay behind here.
    kept = METADATA if options.keep is None else set(map(fold_name, options.required))
    for document in source.documents:
        facts = by_path[document.path]
        if not options.keep_text:
            facts = {name: facts[name] for name in ("checksum", "documents") if name in facts}
        elif stated := facts.get("metadata"):
            facts["metadata"] = [
                one if name in kept else "" for name, one in zip(METADATA, stated, strict=True)
            ]
        path, size, kind = document.path, document.size, document.kind
        yield (entry := FileEntry(path, document.source, language, size, kind, first=first, **facts))
        first += entry.documents

"""An append of documents: which files the store has already, and what becomes of those that are not given.

The store's sources and the given files are then counted as in a fresh ingest. The store's text stands in for
each file that is not given, and for each that was parsed before and has not changed.
"""

import itertools
import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import AFRESH, check_options, withdraw, without_withdrawn
from tensormill.ingest.append.ordering import in_order, places_of
from tensormill.ingest.formats.documents.isolation import is_lasting
from tensormill.ingest.readers.text.documents import DOCUMENT, ID_COLUMN
from tensormill.ingest.readers.text.ledger import LEDGER, Entry, FileEntry, Ledger, StoredTexts, TableEntry
from tensormill.ingest.readers.text.marked_names import HASHES, NAMES
from tensormill.ingest.readers.text.sources import Group
from tensormill.ingest.readers.text.stored_tables import stored_tables
from tensormill.ingest.readers.text.tracing import Trace
from tensormill.ingest.readers.text.whole_files import Document
from tensormill.ingest.wording import first_few, shortened
from tensormill.spec.errors import InputError
from tensormill.spec.options.text import TextOptions
from tensormill.store.arrays import AnyArray
from tensormill.store.generations import Draft, Generation, understanding
from tensormill.store.location import Location
from tensormill.store.recipe import Recipe
from tensormill.store.sources import SourceRecord, StoredSources
from tensormill.store.tensors import read_tensor

MAX_NAMED = 1000
"""The most sources that the summary names for each kind of change."""
_NOTES = {
    "added": "added {count:,} source(s): {names}",
    "replaced": "replaced {count:,} source(s): {names}",
    "kept": "kept {count:,} source(s): {names}",
    "renamed": "followed {count:,} source(s) to a new name: {names}",
    "gone": "{count:,} source(s) no longer exist, and keep their documents until --withdraw names them: "
    "{names}",
}


@dataclass
class Append:
    options: TextOptions
    """With the store's time zone, and its languages."""
    draft: Draft
    ledger: Ledger = field(default_factory=lambda: Ledger([], [], {}, {}, {}))
    texts: StoredTexts | None = None
    columns: dict[str, AnyArray] = field(default_factory=dict)
    marks: tuple[AnyArray, AnyArray] | None = None
    """What spaCy has marked in the stored documents."""
    changes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    withdrawn: dict[str, int] = field(default_factory=dict)
    """By name, the documents of the sources that the user takes out."""
    compacted: int = 0
    """The documents of the files that a Delta table has given up."""
    heirs: list[tuple[str | None, Entry]] = field(default_factory=list)
    """The earlier entries, each with the source that now has its documents, if any has."""

    @classmethod
    def begin(cls, groups: list[Group], options: TextOptions, recipe: Recipe, draft: Draft) -> "Append":
        """Check the store, and take what is withdrawn out of it and out of the `groups`."""
        append, withdrawn = cls(options, draft), list[str]()
        if draft.number > 1:
            generation = Generation.open(draft.root)
            with understanding(generation.folder):
                append._open(generation, recipe)
                withdrawn = generation.description["sources"]["withdrawn"]
        named = {group.language: group for group in groups}
        if not named.keys() >= append.ledger.sources.keys():
            groups[:] = [named.get(language) or Group(language) for language in append.ledger.sources | named]
        append._withdraw(groups, withdrawn)
        return append

    def _open(self, generation: Generation, recipe: Recipe) -> None:
        stored, given = dict(generation.description["recipe"]), dict(recipe.stored)
        stored["text"] = stored.get("text_columns")
        for options in (stored, given):  # Their paths may differ, and a collection may gain a language.
            options["parallel"] = sorted(options.get("parallel") or ())
            options["in_language"] = "given" if options.get("in_language") else None
        check_options(generation, stored, given, self.options)
        if LEDGER not in generation.arrays:
            raise InputError(f"cannot append to {generation.root}: an earlier version made it; {AFRESH}")
        self.ledger, tensor = Ledger.read(generation), read_tensor(generation)
        self.options = self.options.model_copy(update={"timezone": stored["timezone"]})
        if tensor.contents:
            mode, cells = tensor.modes[DOCUMENT], self.ledger.cells
            self.texts = StoredTexts(tensor.contents)
            self.columns = {**mode.columns, **{name: generation.arrays[path] for name, path in cells.items()}}
            if HASHES in cells:
                self.marks = self.columns.pop(HASHES), self.columns.pop(NAMES)
            if mode.labels is not None:
                self.columns[ID_COLUMN] = mode.labels

    def _withdraw(self, groups: list[Group], withdrawn: list[str]) -> None:
        counts = Counter(dict.fromkeys(itertools.chain(*self.ledger.sources.values()), 0))
        for entry in self.ledger.entries:
            counts[entry.source] += entry.documents
        records = [SourceRecord(name, 0, rows=count) for name, count in counts.items()]
        earlier: StoredSources | None = StoredSources(records, [], 0, [], [], withdrawn=withdrawn)
        files = [file for group in groups for file in group.files]
        if self.options.withdraw:
            files, earlier, self.withdrawn = withdraw(self.options.withdraw, files, earlier, self.draft.root)
            left = set(map(str, files))
            for group in groups:
                group.files = [file for file in group.files if str(file) in left]
        assert earlier
        staying = {source.name for source in without_withdrawn(earlier, files).files}
        self.compacted = sum(source.rows for source in earlier.files if source.name not in staying)
        sources = self.ledger.sources.items()
        remaining = {language: [name for name in names if name in staying] for language, names in sources}
        self.ledger = replace(self.ledger, sources=remaining)

    def complete(self, groups: list[Group], executor: Executor) -> None:
        """Give the opened `groups` the store's other sources, and what it knows of their unchanged files."""
        parsed = {
            (entry.checksum, entry.kind): entry
            for entry in sorted(self.ledger.files, key=lambda entry: bool(entry.documents))
            if entry.is_parsed and is_lasting(entry.unread)
        }
        for number, group in enumerate(groups):
            earlier: dict[str, list[Entry]] = {
                name: [] for name in self.ledger.sources.get(group.language, ())
            }
            for entry in self.ledger.entries:
                if entry.language == group.language and entry.source in earlier:
                    earlier[entry.source].append(entry)
            trace = Trace(earlier, group, executor)
            self._note_given(group, trace, earlier)
            group.documents = [
                document._replace(known=parsed.get((trace.checksums.get(document.path, ""), document.kind)))
                for document in group.documents
            ]
            staying = self._staying(group, trace.absent)
            group.places = list(dict.fromkeys([*self.ledger.places.get(group.language, ()), *group.places]))
            group.texts = self.texts
            if staying:
                self._restore(group, staying, self.draft.scratch / f"kept-{number}", executor)
        groups[:] = [group for group in groups if group.sources]
        for option in filter(partial(getattr, self.options), ("parallel", "in_language")):
            languages = dict.fromkeys((group.language for group in groups), ())
            self.options = self.options.model_copy(update={option: languages})

    def _note_given(self, group: Group, trace: Trace, earlier: dict[str, list[Entry]]) -> None:
        for name in group.sources:
            if (old := trace.heirs.get(name)) is None:
                self.changes["added"].append(name)
                continue
            self.changes["kept" if name in trace.unchanged else "replaced"].append(name)
            if old != trace.namesakes.get(name):
                self.changes["renamed"].append(name)
            self.heirs += [(None if one.path in trace.rewritten else name, one) for one in earlier[old]]
        self.heirs += [(None, entry) for entry in trace.overwritten]

    def _staying(self, group: Group, absent: dict[str, list[Entry]]) -> dict[str, list[Entry]]:
        """Return the sources that are not given, apart from those that are gone and have no document."""
        covered, staying = places_of(list(absent), group.places), {}
        for name, entries in absent.items():
            is_gone = name in covered or (os.path.isabs(name) and not os.path.exists(name))
            if not is_gone or any(entry.documents for entry in entries):
                staying[name] = entries
                self.heirs += [(name, entry) for entry in entries]
                self.changes["kept"].append(name)
                if is_gone:
                    self.changes["gone"].append(name)
        return staying

    def _restore(
        self, group: Group, staying: dict[str, list[Entry]], folder: Location, executor: Executor
    ) -> None:
        if not self.texts:
            store = "a parallel corpus" if self.options.parallel else "a store with --no-keep-text"
            raise InputError(
                f"cannot append to {self.draft.root}: {store} has no text to count again, so every source "
                f"must be given; give or --withdraw {first_few(list(staying))}"
            )
        entries, given = list(itertools.chain(*staying.values())), set(group.sources)
        tables = [entry for entry in entries if isinstance(entry, TableEntry)]
        group.tables += stored_tables(tables, self.columns, self.texts, folder, executor)
        nowhere = Location.of("/")
        group.documents += [
            Document(one.path, nowhere, one.size, kind=one.kind, source=one.source, known=one, is_given=False)
            for one in entries
            if isinstance(one, FileEntry)
        ]
        earlier = [name for name in self.ledger.sources[group.language] if name in staying or name in given]
        group.sources = in_order(earlier, group.sources, group.places)
        group.sort(self.options)

    def note_changes(self, summary: dict[str, Any], ledger: Ledger) -> None:
        """Add to the summary what has become of each source, given the new `ledger`."""
        changes = self.changes | {"withdrawn": list(self.withdrawn)}
        listed = ["added", "replaced", "kept", *filter(changes.get, ("renamed", "gone", "withdrawn"))]
        summary["sources"] = {change: changes.get(change, [])[:MAX_NAMED] for change in listed}
        summary["remarks"] += [
            note.format(count=len(names), names=first_few(names))
            for change, note in _NOTES.items()
            if (names := changes.get(change))
        ]
        if self.changes["kept"] and not self.texts:
            summary["remarks"].append("the store has no text, so unchanged sources were read again")
        if self.withdrawn:
            count, names = sum(self.withdrawn.values()), list(self.withdrawn)
            summary["remarks"].append(
                f"withdrew {count:,} documents of {len(names):,} source(s): {first_few(names)}"
            )
        removed = self._removed(ledger) + Counter({"the Delta table": self.compacted})
        summary["rows_removed"] = removed.total() + sum(self.withdrawn.values())
        summary["warnings"] += shortened(
            [
                f"{count:,} earlier document(s) of {name} were replaced or removed, and leave the tensor"
                for name, count in removed.items()
            ]
        )

    def _removed(self, ledger: Ledger) -> Counter[str]:
        """Count the documents that have left each source. An edited file is still the same document."""
        now, removed = Counter[tuple[str, str | None, str]](), Counter[str]()
        for entry in ledger.entries:
            now[entry.language, entry.source, _member(entry)] += entry.documents
        for name, entry in self.heirs:
            left = now[entry.language, name, _member(entry)]
            if isinstance(entry, TableEntry) or not left:
                removed[entry.source] += max(0, entry.documents - left)
        return +removed


def _member(entry: Entry) -> str:
    """Return its path within its source, if that is an archive."""
    return entry.path[len(entry.source) :] if entry.path.startswith(entry.source) else ""

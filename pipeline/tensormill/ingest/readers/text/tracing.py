"""Which of a store's sources of documents each given file is, after edits, growth and new names."""

import itertools
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.lineage import identity, place_of
from tensormill.ingest.io.checksums import hashed
from tensormill.ingest.readers.text.ledger import Entry, TableEntry
from tensormill.ingest.readers.text.sources import Group
from tensormill.ingest.readers.text.whole_files import Document, checksums_of
from tensormill.store.sources import SourceRecord

_FILES_PER_TASK, _BYTES_PER_TASK = 2000, 64 << 20


class Trace:
    def __init__(self, earlier: Mapping[str, list[Entry]], group: Group, executor: Executor) -> None:
        self._group, self._files = group, dict(zip(group.sources, group.files, strict=True))
        self.checksums = _checksums(group.documents, executor) if earlier else {}
        """By path, those of the whole files. A first run has nothing to compare, and hashes as it reads."""
        self.namesakes = _namesakes(group.sources, earlier)
        self.heirs: dict[str, str] = {}
        """By given source, the earlier one that it continues."""
        self.absent = dict(earlier)
        """The earlier sources that are not given, under any name."""
        self.rewritten: set[str] = set()
        """The paths of the earlier tables that have changed other than by growing."""
        self.overwritten: list[Entry] = []
        """The entries of the sources that another has been moved over."""
        self._named = set(self.namesakes.values())
        self._follow_unchanged()
        self.unchanged = set(self.heirs)
        self._follow_changed(executor)

    def _follow(self, name: str, old: str) -> None:
        self.heirs[name] = old
        del self.absent[old]

    def _has_left(self, old: str, name: str) -> bool:
        """Return whether `name` may be that source renamed. While the source is in place, it is a copy."""
        place = None if old in self._named else place_of(old, [self._files[name]])
        return not (place and place.is_file)

    def _follow_unchanged(self) -> None:
        held: dict[str, list[str]] = {name: [] for name in self._group.sources}
        for entry in (table.entry for table in self._group.tables if table.entry):
            held[entry.source].append(entry.checksum)
        for document in self._group.documents:
            held[document.source].append(self.checksums.get(document.path, ""))
        for name, old in self.namesakes.items():
            if held[name] == [entry.checksum for entry in self.absent[old]]:
                self._follow(name, old)
        by_contents = defaultdict(list)
        for old, entries in self.absent.items():
            by_contents[tuple(entry.checksum for entry in entries)].append(old)
        # A frame has no checksum, and is always new.
        for name in [name for name in held if name not in self.heirs and all(held[name])]:
            twins = by_contents[tuple(held[name])]
            if moved := next((old for old in twins if self._has_left(old, name)), None):
                twins.remove(moved)
                self._follow(name, moved)

    def _follow_changed(self, executor: Executor) -> None:
        grown = self._grown(executor)
        for name, table in grown:
            is_free = table.path in self.absent and name not in self.heirs
            if is_free and self._has_left(table.source, name):
                self._follow(name, table.source)
        continued = {(name, table.path) for name, table in grown}
        for name, old in self.namesakes.items():
            if old in self.absent and name in self.heirs:
                self.overwritten += self.absent.pop(old)
            elif old in self.absent:
                paths = (entry.path for entry in self.absent[old] if isinstance(entry, TableEntry))
                self.rewritten |= {path for path in paths if (name, path) not in continued}
                self._follow(name, old)

    def _grown(self, executor: Executor) -> list[tuple[str, TableEntry]]:
        """Pair each changed source with the earlier tables that it has a continuation of, longest first."""
        olds = [one for one in itertools.chain(*self.absent.values()) if isinstance(one, TableEntry)]
        olds = sorted((old for old in olds if old.documents and old.checksum), key=lambda old: -old.size)
        tables = [
            (table.entry.source, table.plain)
            for table in self._group.tables
            if olds and table.entry and table.plain and table.entry.source not in self.heirs
        ]
        sizes = {old.size for old in olds}
        found = executor.map(hashed, [(plain, 0, None, sizes) for _, plain in tables], "checking")
        return [
            (name, old)
            for old in olds
            for (name, _), contents in zip(tables, found, strict=True)
            if contents.continues(SourceRecord(old.path, old.size, old.checksum))
        ]


def _namesakes(given: Sequence[str], earlier: Iterable[str]) -> dict[str, str]:
    """Return the earlier source of each given name. Its folder may have been reached through a link."""
    real_folder = cache(identity)

    def real(name: str) -> tuple[str, str]:
        folder, base = posixpath.split(name)
        return real_folder(folder), base

    known = {real(name): name for name in earlier}
    return {name: known.pop(key) for name in given if (key := real(name)) in known}


def _checksums(documents: Sequence[Document], executor: Executor) -> dict[str, str]:
    ends = itertools.accumulate(document.size + _BYTES_PER_TASK // _FILES_PER_TASK for document in documents)
    tasks = itertools.groupby(documents, lambda _: next(ends) // _BYTES_PER_TASK)
    found = executor.map(checksums_of, [(list(task),) for _, task in tasks], "checking")
    return dict(zip((document.path for document in documents), itertools.chain(*found), strict=True))

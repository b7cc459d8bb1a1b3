"""Which of a store's earlier sources each file is, after growth, corrections and log rotation."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.formats.detection import lines_of
from tensormill.ingest.formats.partition_columns import partition_columns
from tensormill.ingest.io.checksums import Contents, hashed, survey
from tensormill.ingest.io.files import OWN_DESCRIPTOR, original, was_pipe, without_compression
from tensormill.ingest.io.row_samples import Witnesses
from tensormill.store.location import Location
from tensormill.store.sources import SourceRecord


def place_of(name: str, files: Sequence[Location]) -> Location | None:
    """Return where an earlier source lay. A name in a store never makes us connect to anything new."""
    if os.path.isabs(name):
        return None if OWN_DESCRIPTOR.fullmatch(name) else Location.of(name)
    folder, base = posixpath.split(name)
    folders = (original(file).parent for file in files)
    return next((parent / base for parent in folders if str(parent) == folder), None)


def identity(name: str) -> str:
    return os.path.realpath(name) if os.path.isabs(name) else name


def _family(name: str) -> str:
    """Return what the names of a log's rotations begin with: `app` of app.log, app.log.2.gz and app.1.log."""
    return re.split(r"(?<=.)\.", posixpath.basename(name))[0]


class Lineage:
    def __init__(
        self, earlier: Sequence[SourceRecord], given: list[Contents], scratch: Location, executor: Executor
    ) -> None:
        self.earlier, self.given, self.scratch, self.executor = earlier, given, scratch, executor
        self.heirs: dict[int, int] = {}
        """By earlier source, the given file that now holds it."""
        self.rewritten: set[int] = set()
        """The earlier sources whose heirs do not begin with all their bytes."""
        self.warnings: list[str] = []
        self._holders = {
            identity(source.name): at for at, source in enumerate(earlier) if not source.displaced
        }

    def trace(self, rewritten: str | None, *, names_matter: bool) -> None:
        for at in self._unmatched():
            if (old := self._namesake(at)) is not None and self.given[at].continues(self.earlier[old]):
                self.heirs[old] = at
        self._hash_beginnings()
        self._follow_moves(names_matter=names_matter, is_added=rewritten == "add")
        self._find_rotations()
        for at in self._unmatched():
            self._settle_changed(at, rewritten)

    def _unmatched(self) -> list[int]:
        return sorted(set(range(len(self.given))) - set(self.heirs.values()))

    def _namesake(self, at: int) -> int | None:
        return self._holder(str(self.given[at].file))

    def _holder(self, name: str) -> int | None:
        """Return the earlier source of that name, unless it has an heir."""
        old = self._holders.get(identity(name))
        return None if old in self.heirs else old

    def _place(self, source: SourceRecord) -> Location | None:
        return place_of(source.name, [contents.file for contents in self.given])

    def _is_in_place(self, source: SourceRecord) -> bool:
        place = None if source.displaced else self._place(source)
        return bool(place and place.is_file and _holds(place, source))

    def _hash_beginnings(self) -> None:
        """Hash each unmatched file up to the sizes of the sources that it may continue."""
        sizes: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for source in self.earlier:
            if source.lines:  # Its last line may have been cut short.
                sizes[tuple(source.lines[:-1][:2])].add(source.bytes)
        wanted = {}
        for at in self._unmatched():
            lines = self.given[at].lines or []
            if lengths := set().union(*(sizes[tuple(lines[:count])] for count in range(3))):
                wanted[at] = lengths
        files = [self.given[at].file for at in wanted]
        surveyed = survey(files, list(wanted.values()), self.scratch, self.executor)
        for at, again in zip(wanted, surveyed, strict=True):
            self.given[at] = again

    def _follow_moves(self, *, names_matter: bool, is_added: bool) -> None:
        filled = [old for old, source in enumerate(self.earlier) if source.rows]
        waiting = self._unmatched()
        for old in sorted(filled, key=lambda old: -self.earlier[old].bytes):
            source = self.earlier[old]
            for at in [at for at in waiting if self.given[at].continues(source)]:
                name = str(self.given[at].file)
                is_related = posixpath.basename(name).startswith(_family(source.name))
                if old in self.heirs or (names_matter and not is_related) or self._is_in_place(source):
                    continue
                if _lie_in_other_partitions(name, source.name):
                    continue  # The same bytes are other rows there.
                if is_added and identity(name) == identity(source.name) and self._namesake(at) is not None:
                    continue  # One night's rows may happen to be those of an earlier night.
                self.heirs[old] = at
                waiting.remove(at)
                if not is_related:
                    self.warnings.append(f"{name} is taken to be {source.name} renamed, and counts once")

    def _find_rotations(self) -> None:
        """Look for the old log beside a source under whose name another has begun."""
        for at in self._unmatched():
            file = self.given[at].file
            if (old := self._namesake(at)) is None or was_pipe(file):
                continue
            source, known = self.earlier[old], {identity(str(contents.file)) for contents in self.given}
            place = self._place(source)
            if not source.rows or place is None:
                continue
            beside = [
                other
                for name in place.parent.children()
                if _is_rotation(name, place.name)
                and identity(str(other := place.parent / name)) not in known
                and not other.is_folder
            ]
            if found := next((other for other in beside if _holds(other, source)), None):
                self.heirs[old] = len(self.given)
                self.given += survey([found], [[source.bytes]], self.scratch / str(old), self.executor)
                self.warnings.append(
                    f"{source.name} was rotated to {found}, which is followed although it was not given; "
                    f"give {place.name}* so that no rotation is missed"
                )

    def _settle_changed(self, at: int, rewritten: str | None) -> None:
        new = self.given[at]
        if at in self.heirs.values():
            return
        old = self._namesake(at)
        if old is None:  # The file may have been compressed since.
            old = self._holder(without_compression(str(new.file)))
            if old is not None and self._is_in_place(self.earlier[old]):
                old = None
        if old is None or was_pipe(new.file):
            if twin := next((past for past in self.earlier if past.rows and new.continues(past)), None):
                self.warnings.append(f"{new.file} begins with all of {twin.name}, and both are counted")
        elif rewritten != "add":
            self.heirs[old] = self._likeliest_heir(self.earlier[old], at)
            self.rewritten.add(old)

    def _likeliest_heir(self, source: SourceRecord, namesake: int) -> int:
        """Return the file under the source's name, unless a rotation of it has more of the source's rows."""
        name = posixpath.basename(source.name)
        rotations = [at for at in self._unmatched() if _is_rotation(self.given[at].file.name, name)]
        candidates = list(dict.fromkeys([namesake, *rotations]))
        if len(candidates) == 1 or not source.rows:
            return namesake
        calls = [(source, partial(lines_of, self.given[at].file)) for at in candidates]
        witnesses = self.executor.map(Witnesses.find, calls, "checking")
        counts = [sum(seen.first + seen.last) for seen in witnesses]
        return candidates[counts.index(max(counts))]


def _lie_in_other_partitions(path: str, other_path: str) -> bool:
    values = partition_columns(path)
    return any(values.get(name, value) != value for name, value in partition_columns(other_path).items())


def _is_rotation(name: str, original: str) -> bool:
    """Match app.log.1, app.log-20240102.gz and app-2024-01-02.log to app.log; app.log.2 to app.log.1."""
    stem, extension = posixpath.splitext(re.sub(r"\.\d+$", "", without_compression(original)))
    number = r"(?:[-._]\d[-._\dT]*)?"
    pattern = re.escape(stem) + number + re.escape(extension) + number
    return re.fullmatch(pattern, without_compression(name)) is not None


def _holds(file: Location, source: SourceRecord) -> bool:
    return hashed(file, 0, source.bytes, ()).continues(source)

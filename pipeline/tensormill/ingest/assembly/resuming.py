"""Going on from the tasks that a killed ingest had finished.

Each task of a large ingest leaves a record in its draft. The next run with the same key begins a draft of its
own, takes over the files of each recorded task, checks them, and does only the other tasks. Since no two runs
write to one folder, workers that outlive their client do no harm.
"""

import json
import os
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, TypeVar

import xxhash

from tensormill.engine.execution.executor import Combine, Executor
from tensormill.ingest.assembly.task_records import UnrecordableError, decode, encode, files_of
from tensormill.ingest.io.watching import REQUESTS_AT_ONCE, states_of
from tensormill.spec import progress
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options.base import masked, named_files, recorded
from tensormill.spec.options.ingest import ReaderOptions
from tensormill.store.arrays import METADATA
from tensormill.store.commits import KEPT, KEPT_KEY, generations_of, kept_key, number_of
from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.generations import Draft
from tensormill.store.input_files import find_files
from tensormill.store.leases import LEASE, is_abandoned
from tensormill.store.location import Location
from tensormill.store.ownership import remove_generation

LEAST_BYTES = 32 << 20
"""Smaller inputs are read again in a second or two, so no records are kept of them."""
_SAMPLED_FILES = 64
_UNUSABLE = (*STORAGE_ERRORS, ValueError, KeyError, TypeError)
Result = TypeVar("Result")


def _digest(*facts: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(facts, sort_keys=True).encode())


def resume_key(reader: str, files: Sequence[Location], options: ReaderOptions) -> str | None:
    """Return a hash of the inputs' states, the options and the version; None if no work is to be kept.

    Private options are masked, or the hash would confirm a guess at whom an ingest leaves out. What they
    change is among the facts of the stages.
    """
    files = list(files)
    for pattern in named_files(type(options), dict(options)):
        with suppress(InputError):  # Whatever reads it says what is wrong.
            files += find_files([pattern], of="text")
    step = max(1, len(files) // _SAMPLED_FILES)
    states = _states(files[::step])
    if step * sum(state[0] for state in states if state) < LEAST_BYTES:
        return None
    if not all(states := _states(files) if step > 1 else states):
        return None
    settings = masked(recorded(options), type(options))
    stated = sorted(options.model_fields_set & settings.keys())  # Naming a default can change a reading.
    return _digest(version("tensormill"), reader, settings, stated, list(map(str, files)), states)


def _states(files: Sequence[Location]) -> list[tuple[int, str] | None]:
    """Return each file's size and version; None for a pipe, or if a change would go unnoticed."""
    remote = iter(states_of([file for file in files if not file.is_local]))
    states: list[tuple[int, str] | None] = []
    for file in files:
        states.append(None)
        if file.is_local:
            with suppress(OSError):
                if stat.S_ISREG((status := os.stat(file.path)).st_mode):
                    states[-1] = status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}"
        elif (state := next(remote)) and any(state.version):
            states[-1] = state.size, str(state.version)
    return states


@dataclass
class Journal:
    """The records of one ingest, and the drafts of earlier runs that it may take work from."""

    draft: Location
    key: str
    """The hash of the run and of every stage so far."""
    earlier: dict[Location, bool]
    """Per draft, whether its run has ended. Files are moved out of such a draft, and copied from another."""
    stages: int = 0
    resumed: Counter[str] = field(default_factory=Counter)
    """By stage, the tasks that were taken over."""

    def next_folder(self, facts: Any) -> str:
        """Return where the next stage's records go. Drafts that did it with other facts no longer apply."""
        if not self.stages:
            (self.draft / KEPT_KEY).write(self.key.encode())
        self.key, self.stages = _digest(self.key, facts), self.stages + 1
        name = f"{self.stages}-{self.key}"
        for draft in list(self.earlier):
            if any(
                other.startswith(f"{self.stages}-") and other != name for other in (draft / KEPT).children()
            ):
                self.give_up(draft)
        return f"{KEPT}/{name}"

    def give_up(self, draft: Location) -> None:
        if self.earlier.pop(draft):
            remove_generation(draft, committed=False)


_journal: ContextVar[Journal | None] = ContextVar("journal", default=None)


@contextmanager
def journalling(draft: Draft, key: str | None) -> Iterator[Counter[str]]:
    """Keep records of the block's stages under `key`. Yields the counts of the tasks that are taken over.

    If the block is interrupted, or fails through no fault of the input, its finished work stays.
    """
    if key is None:
        yield Counter()
        return
    journal = Journal(draft.folder, key, {})
    for other in generations_of(draft.root):
        with suppress(*STORAGE_ERRORS):  # Its run may be removing it.
            if number_of(other) == draft.number and kept_key(other) == key:
                journal.earlier[other] = is_abandoned(other)
                if journal.earlier[other]:
                    _remove_unrecorded(other)
                    if draft.permissions:
                        draft.permissions.folder.apply(other.path)
    token = _journal.set(journal)
    try:
        yield journal.resumed
    except (KeyboardInterrupt, RunError, MemoryError):
        with suppress(*STORAGE_ERRORS):
            draft.is_resumable = len((draft.folder / KEPT).children()) > 1
            if draft.is_resumable:
                _remove_unrecorded(draft.folder)
        raise
    except Exception:
        if journal.stages:
            for other in list(journal.earlier):
                journal.give_up(other)
        raise
    finally:
        _journal.reset(token)


def _remove_unrecorded(draft: Location) -> None:
    """Delete all but finished work. Copies of inputs and parsed mail hold what the ingest leaves out."""

    def named_in(path: str) -> list[str]:
        with suppress(*_UNUSABLE), Location(draft.fs, path).open() as stream:
            return files_of(stream.readline())
        return []

    records = (draft / KEPT).files()
    with ThreadPoolExecutor(REQUESTS_AT_ONCE, "tensormill-records") as pool:
        names = [name for files in pool.map(named_in, records) for name in files]
    sparing = {*records, *((draft / name).path for name in (LEASE, METADATA, *names))}
    remove_generation(draft, committed=False, sparing=sparing)


@dataclass(frozen=True)
class _Records:
    """Where the records of one stage are."""

    draft: Location
    folder: str
    types: Sequence[type]

    def once(self, number: int, function: Callable[..., Result], *args: Any) -> Result:
        """Return the recorded result, which a lost worker may have held; or else compute and record it."""
        file = self.draft / f"{self.folder}/{number}"
        with suppress(FileNotFoundError):
            result: Result = decode(file.read(), self.draft, self.types).result
            return result
        result = function(*args)
        with suppress(UnrecordableError):
            file.write(encode(result, self.draft, self.types))
        return result

    def take_over(self, number: int, earlier: dict[Location, bool], needs_files: bool) -> bool:
        """Bring a task's files and record from the first of the `earlier` drafts that has them intact."""
        name, sound = f"{self.folder}/{number}", None
        if (self.draft / name).is_file:
            return True
        for draft, has_ended in earlier.items():
            files: list[str] = []
            with suppress(*_UNUSABLE):
                recorded = decode(record := (draft / name).read(), self.draft, self.types)
                files, sound = files_of(record), record
                for path in files:
                    _bring(draft, path, self.draft, move=has_ended)
                if recorded.is_intact():
                    break
            self.draft.remove_files((self.draft / path).path for path in files)
            sound = None if needs_files else sound
        if sound:
            (self.draft / name).write(sound)
        return bool(sound)


def _bring(old: Location, path: str, new: Location, *, move: bool) -> None:
    source, target = old / path, new / path
    if not old.holds(source):  # A link leads elsewhere.
        raise FileNotFoundError(source.path)
    if not target.is_object_store:
        target.fs.makedirs(target.parent.path, exist_ok=True)
    if move:
        source.move_to(target)
    else:
        source.copy_to(target)


class Stage:
    """Tasks that are each done only once, however often the ingest is begun.

    The run's key, the stages before this one and its `facts` must together determine every result. Those are
    made of plain values, arrays and the given `types`, and name each file that their task has written.
    """

    def __init__(self, name: str, facts: Any, types: Sequence[type], executor: Executor) -> None:
        self._name, self._executor, self._journal = name, executor, _journal.get()
        self._waiting: dict[int, dict[Location, bool]] = {}
        if journal := self._journal:
            self._records = _Records(journal.draft, journal.next_folder(facts), types)
            for draft, has_ended in journal.earlier.items():
                for number in filter(str.isdecimal, (draft / self._records.folder).children()):
                    self._waiting.setdefault(int(number), {})[draft] = has_ended

    def take_over(self, numbers: Iterable[int], *, needs_files: bool = True) -> set[int]:
        """Take over these tasks from earlier runs where they were finished, and return those.

        Unless it `needs_files`, a task counts even if its files are gone; it is for the caller to look.
        """
        calls = [(at, self._waiting.pop(at), needs_files) for at in numbers if at in self._waiting]
        if not (calls and self._journal):
            return set()
        outcomes = self._executor.map(self._records.take_over, calls, "checking kept work")
        if taken := {call[0] for call, is_taken in zip(calls, outcomes, strict=True) if is_taken}:
            self._journal.resumed[self._name] += len(taken)
            progress.report("resuming", 1, 1, f"after {len(taken):,} finished task(s) of {self._name}")
        return taken

    def _once(
        self, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], first: int
    ) -> tuple[Callable[..., Result], Sequence[tuple[Any, ...]]]:
        if not self._journal:
            return function, calls
        self.take_over(range(first, first + len(calls)))
        return self._records.once, [(at, function, *args) for at, args in enumerate(calls, first)]

    def map(
        self, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], first: int = 0
    ) -> list[Result]:
        """Return the results of the tasks that are numbered from `first`."""
        return self._executor.map(*self._once(function, calls, first), self._name)

    def map_reduce(
        self, function: Callable[..., Result], calls: Sequence[tuple[Any, ...]], combine: Combine[Result]
    ) -> Result:
        return self._executor.map_reduce(*self._once(function, calls, 0), combine, self._name)

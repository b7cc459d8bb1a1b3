"""Claiming a folder, writing an immutable generation in it, and committing that in one atomic step."""

import json
import os
import re
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from tensormill.spec.errors import DamagedStoreError, InputError, OutputExistsError, RunError
from tensormill.store import commits
from tensormill.store.arrays import METADATA, StoredArray, group_paths
from tensormill.store.chunks import ArrayRecord
from tensormill.store.commits import generations_of, group_metadata, is_committed, last_commit, number_of
from tensormill.store.durability import folders_above, sync, tree
from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.file_marks import MADE_FROM, no_marks
from tensormill.store.leases import LEASE, is_held_here, leasing
from tensormill.store.location import Location
from tensormill.store.ownership import MARKER, check_surroundings, is_store, remove_generation
from tensormill.store.permissions import TreePermissions
from tensormill.store.retention import kept_count, kept_generations, remove_superseded

CHECKPOINT, CHECKPOINTS = "checkpoint", "checkpoints"
_ARRAY_PATH = re.compile(r"[\w-]+(/[\w-]+)*")
_FRAME: dict[str, dict[str, Any]] = {"": {MARKER: "store"}, "generations/": {}, "commits/": {}}
"""The groups that every generation shares, with their attributes."""


def _write_frame(root: Location) -> None:
    for prefix, attributes in _FRAME.items():
        file = root / f"{prefix}{METADATA}"
        with suppress(FileNotFoundError):
            if file.read():  # A power cut before the first commit can leave it empty.
                continue
        file.write(group_metadata(attributes))


def is_finished(root: Location) -> bool:
    return bool(last_commit(root))


@contextmanager
def understanding(folder: Location) -> Iterator[None]:
    """Report a senseless description as damage. It can match its checksum if another program wrote both."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise DamagedStoreError(f"damaged store: cannot understand {folder / METADATA}: {error!r}") from None


def check_writable(root: Location, kind: str, *, overwrite: bool) -> int:
    """Refuse a place where writing could destroy something; return its last commit's number."""
    if kind != CHECKPOINT:  # Those lie inside the store that their fit will write.
        check_surroundings(root)
    if not is_store(root):
        # Another run may be writing its marker at this moment.
        others = [name for name in root.filled_children() if not name.startswith(f".{METADATA}.")]
        if (others or (root.exists() and not root.is_folder)) and not is_store(root):
            raise OutputExistsError(f"{root} exists and is not a tensormill store; choose another output")
        return 0
    lost, last, held = commits.lost_generation(root), last_commit(root), None
    if lost:
        if not overwrite:
            raise commits.lost_commit_error(root, lost)
        last, held = number_of(lost), commits.described_kind(lost)
    elif last:
        if not overwrite:
            raise OutputExistsError(f"{root} already exists; choose another output, or pass --overwrite")
        with suppress(DamagedStoreError):
            held = commits.read_commit(root, last)["kind"]
    if held not in (None, kind):
        raise OutputExistsError(f"{root} holds a {held}, which a {kind} may not replace")
    return last


@dataclass
class Draft:
    """A generation that readers cannot see yet."""

    root: Location
    kind: str
    number: int
    folder: Location
    made_from: list[np.ndarray] = field(default_factory=list)
    """The `file_marks` of its sources, to which whatever reads one adds."""
    permissions: TreePermissions | None = None
    """Those of the generation that it replaces."""
    last_check: Callable[[], None] | None = None
    """Called before the commit, which it may prevent by raising."""
    is_resumable: bool = False
    """Whether it stays, should its run fail, for the next one to take finished work from."""
    committed: "Generation | None" = None

    @classmethod
    def of_working_tensor(cls, root: Location) -> "Draft":
        """Return the only draft of a working folder, which no other run can claim."""
        return cls(root, "tensor", 1, root / f"generations/{1:08}-{0:012}")

    @property
    def scratch(self) -> Location:
        """A folder for working files that every worker can reach. It goes when the draft ends."""
        return self.folder / "scratch"

    def commit(self, description: dict[str, Any], arrays: Iterable[StoredArray]) -> None:
        """Make this the store's content. The older one goes only once this would outlast a power cut."""
        if self.last_check:
            self.last_check()
        self.scratch.remove()
        arrays = list(arrays)
        if len(marks := np.unique(np.concatenate([no_marks(), *self.made_from]))):
            arrays.append(StoredArray.write(self.folder, MADE_FROM, marks))
        self._check_present(arrays)
        records = {array.path: array.record.stored for array in arrays}
        self.folder.write_below({f"{group}/{METADATA}": group_metadata({}) for group in group_paths(records)})
        manifest = group_metadata({**description, "kind": self.kind, "arrays": records})
        record = commits.commit_record(self.kind, self.folder, manifest)
        if self.root.is_local:
            # Before the manifest, so that this never looks like a result that has lost its commit.
            (self.folder / commits.PENDING / METADATA).write(record)
        (self.folder / METADATA).write(manifest)
        _write_frame(self.root)  # A rival that failed may have taken it away.
        self._create_commit(record)
        self.committed = Generation.described(self.root, self.folder, manifest)
        remove_superseded(self.root, self.folder)

    def _check_present(self, arrays: list[StoredArray]) -> None:
        """Refuse to replace a good store if files are missing, as when workers have separate disks."""
        present = set(self.folder.files())
        # A worker that was killed as it wrote has left these.
        self.folder.remove_files(path for path in present if path.endswith(".partial"))
        for array in arrays:
            for key in (METADATA, *array.record.chunk_keys):
                if (file := self.folder / array.path / key).path not in present:
                    raise RunError(f"{file} was written but is not there; do all workers share {self.root}?")

    def _create_commit(self, record: bytes) -> None:
        target = commits.commit_file(self.root, self.number)
        if not self.root.is_local:
            try:
                target.write_new(record)
            except (OSError, RunError):
                # A request whose answer is lost is sent again, and then fails on its own first copy.
                if not is_committed(self.root, self.folder):
                    raise
            return
        is_kept = is_held_here(self.folder)  # Any other draft is scratch.
        if is_kept:
            paths = tree(self.folder.path)
            if self.permissions:
                self.permissions.apply(paths)
            frame = [(self.root / f"{prefix}{METADATA}").path for prefix in _FRAME]
            sync([*paths, *frame, *folders_above(self.folder.path)])
        # Renaming a folder is atomic, and fails if the target holds anything.
        os.rename((self.folder / commits.PENDING).path, target.parent.path)
        if is_kept:
            sync([target.parent.parent.path, self.folder.path])


@contextmanager
def drafting(
    root: Location,
    kind: str,
    *,
    overwrite: bool,
    permissions: TreePermissions | None = None,
    key: str | None = None,
) -> Iterator[Draft]:
    """Begin a generation. Unless the block commits it, the store's content is left as it was.

    It gets the given `permissions`, or else those of the generation that it replaces. Of the drafts of
    killed runs, only those stay that keep their work under `key`.
    """
    number = check_writable(root, kind, overwrite=overwrite) + 1
    existed = root.exists()
    if existed:  # Before anything is written, since old drafts may have filled the disk.
        commits.remove_abandoned_drafts(root, lambda old: key is not None and commits.kept_key(old) == key)
    folder = root / f"generations/{number:08}-{uuid.uuid4().hex[:12]}"
    draft = Draft(root, kind, number, folder, permissions=permissions or _permissions(root, number - 1))
    try:
        _write_frame(root)
        if draft.permissions:
            os.makedirs(folder.path, 0o700)
            draft.permissions.folder.apply(folder.path)
        with leasing(folder):
            (folder / METADATA).write(group_metadata({}))
            yield draft
    except BaseException as error:
        if not (draft.committed or is_committed(root, folder)):
            is_overtaken = draft.is_resumable and last_commit(root) >= number
            if is_overtaken or not draft.is_resumable:
                _discard(draft, existed)
            if last_commit(root) >= number and isinstance(error, Exception):
                raise OutputExistsError(
                    f"another run finished writing {root} first; its result is kept"
                ) from error
        raise
    finally:
        if draft.committed:
            with suppress(*STORAGE_ERRORS):
                root.remove_files([(folder / LEASE).path])


def _permissions(root: Location, number: int) -> TreePermissions | None:
    """Return the permissions of the local generation with this number."""
    if not (root.is_local and number):
        return None
    paths = []
    for generation in generations_of(root):
        if number_of(generation) == number:
            with suppress(FileNotFoundError):  # A rival has just replaced it.
                paths += tree(generation.path)
    return TreePermissions.of(paths)


def _refuse_lost_commit(root: Location) -> None:
    if lost := commits.lost_generation(root):
        raise commits.lost_commit_error(root, lost) from None


def restore(root: Location, number: int) -> None:
    """Commit a copy of a kept generation, so that this too can be undone."""
    if not is_store(root):
        raise InputError(f"{root} is not a tensormill store")
    _refuse_lost_commit(root)
    kept = list(map(number_of, kept_generations(root)))
    if number not in kept:
        raise InputError(
            f"{root} has no generation {number}, only {', '.join(map(str, kept))}; "
            f"`tensormill info {root} --keep N` keeps the last N from now on"
        )
    if number != last_commit(root):
        Generation.numbered(root, number).copy_to(root, overwrite=True)


def repair(root: Location) -> None:
    """Commit again a generation whose record is lost, if all of it is sound."""
    if not (is_store(root) and (folder := commits.lost_generation(root))):
        return
    manifest = (folder / METADATA).read()
    generation = Generation.described(root, folder, manifest)
    _write_frame(root)
    generation.verify()
    record = commits.commit_record(generation.kind, folder, manifest)
    commits.commit_file(root, number_of(folder)).write(record, durable=True)


def remove_store(root: Location) -> None:
    """Delete the files that runs wrote, and no others. The commits go first, so that no part of it opens."""
    names = list(filter(commits.COMMIT.fullmatch, (root / "commits").children()))
    root.remove_files(commits.commit_file(root, int(name)).path for name in names)
    for name in names:
        (root / "commits" / name).remove_if_empty()
    for generation in generations_of(root):
        remove_generation(generation, committed=False)
    _remove_frame(root)
    root.remove_if_empty()


def _remove_frame(root: Location) -> None:
    groups = [root / "commits", root / "generations"]
    root.remove_files((group / METADATA).path for group in groups)
    for group in groups:
        group.remove_if_empty()
    root.remove_files([(root / METADATA).path])


def _discard(draft: Draft, root_existed: bool) -> None:
    root = draft.root
    remove_generation(draft.folder, committed=False)
    with suppress(*STORAGE_ERRORS):
        is_bare = draft.folder.parent.filled_children() == [METADATA]
        if is_bare and not (root / CHECKPOINTS).filled_children() and not last_commit(root):
            (root / CHECKPOINTS).remove_if_empty()
            _remove_frame(root)
            if not root_existed:
                root.remove_if_empty()


@dataclass(frozen=True)
class Generation:
    """A committed generation whose description matches its checksum."""

    root: Location
    folder: Location
    kind: str
    format_version: int
    description: dict[str, Any]
    arrays: dict[str, StoredArray]

    @classmethod
    def open(cls, root: Location) -> "Generation":
        if not root.exists():
            raise InputError(f"{root} does not exist")
        if not is_store(root):
            if last_commit(root):
                raise DamagedStoreError(f"damaged store: cannot read {root / METADATA}")
            raise InputError(f"{root} is not a tensormill store; `tensormill ingest` makes one from files")
        try:
            generation = cls._open_last(root)
        except DamagedStoreError:
            _refuse_lost_commit(root)
            raise
        if kept_count(root) > 1:  # An older generation must not pass for one whose commit is lost.
            _refuse_lost_commit(root)
        return generation

    @classmethod
    def _open_last(cls, root: Location) -> "Generation":
        if not (number := last_commit(root)):
            raise DamagedStoreError(f"{root} is unfinished: the run that was writing it has not completed")
        try:
            return cls.numbered(root, number)
        except DamagedStoreError:
            if last_commit(root) > number:  # A writer has just replaced it.
                return cls._open_last(root)
            raise

    @classmethod
    def numbered(cls, root: Location, number: int) -> "Generation":
        commit, record = commits.read_commit(root, number), commits.commit_file(root, number)
        folder = root / "generations" / commit["generation"]
        file, manifest = folder / METADATA, b""
        with suppress(FileNotFoundError):
            manifest = file.read()
        if xxhash.xxh3_64_hexdigest(manifest) != commit["checksum"]:
            raise DamagedStoreError(f"damaged store: {file} is missing or does not match {record}")
        generation = cls.described(root, folder, manifest, commit["format_version"])
        if generation.kind != commit["kind"]:
            raise DamagedStoreError(f"damaged store: {record} is altered")
        return generation

    @classmethod
    def described(
        cls, root: Location, folder: Location, manifest: bytes, format_version: int = commits.FORMAT_VERSION
    ) -> "Generation":
        with understanding(folder):
            description = json.loads(manifest)["attributes"]
            kind, records = description.pop("kind"), description.pop("arrays")
            if not all(map(_ARRAY_PATH.fullmatch, records)):
                raise ValueError("an array lies outside the store")
            arrays = {path: StoredArray(folder, path, ArrayRecord(**records[path])) for path in records}
        return cls(root, folder, kind, format_version, description, arrays)

    @property
    def manifest(self) -> Location:
        return self.folder / METADATA

    def verify(self) -> None:
        """Read everything, including the groups that only other Zarr readers need."""
        groups = {self.root / f"{prefix}{METADATA}": attributes for prefix, attributes in _FRAME.items()}
        groups |= {self.folder / group / METADATA: {} for group in group_paths(self.arrays)}
        for file, attributes in groups.items():
            if not file.exists() or file.read() != group_metadata(attributes):
                raise DamagedStoreError(f"damaged store: {file} is missing or altered")
        for array in self.arrays.values():
            deque(array.chunks(), maxlen=0)

    def copy_to(self, root: Location, *, overwrite: bool) -> None:
        with drafting(root, self.kind, overwrite=overwrite) as draft:
            copies = [array.copy_to(draft.folder) for array in self.arrays.values()]
            draft.commit(self.description, copies)

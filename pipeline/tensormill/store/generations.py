"""Claiming a folder, writing an immutable generation in it, and committing that in one atomic step."""

import json
import os
import re
import uuid
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xxhash

from tensormill.spec.errors import DamagedStoreError, InputError, OutputExistsError, RunError
from tensormill.store.arrays import METADATA, ArrayRecord, StoredArray, group_paths
from tensormill.store.file_marks import MADE_FROM, no_marks
from tensormill.store.location import Location
from tensormill.store.ownership import GENERATION, MARKER, check_surroundings, is_store, remove_generation

FORMAT_VERSION = 1
CHECKPOINT, CHECKPOINTS = "checkpoint", "checkpoints"
_COMMIT = re.compile(r"[0-9]{8}")
_ARRAY_PATH = re.compile(r"[\w-]+(/[\w-]+)*")
_FRAME: dict[str, dict[str, Any]] = {"": {MARKER: "store"}, "generations/": {}, "commits/": {}}
"""The groups that every generation shares, with their attributes."""


def _group(attributes: dict[str, Any]) -> bytes:
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return json.dumps(document, allow_nan=False, indent=1).encode()


def _write_frame(root: Location) -> None:
    for prefix, attributes in _FRAME.items():
        if not (file := root / f"{prefix}{METADATA}").exists():
            file.write(_group(attributes))


def _last_commit(root: Location) -> int:
    return max(map(int, filter(_COMMIT.fullmatch, (root / "commits").filled_children())), default=0)


def is_finished(root: Location) -> bool:
    return bool(_last_commit(root))


def _record(root: Location, number: int) -> Location:
    return root / f"commits/{number:08}" / METADATA


@contextmanager
def understanding(folder: Location) -> Iterator[None]:
    """A description can match its checksum and still be nonsense, if another program wrote both."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise DamagedStoreError(f"damaged store: cannot understand {folder / METADATA}: {error!r}") from None


def _read_commit(root: Location, number: int) -> dict[str, Any]:
    record = _record(root, number)
    try:
        commit = dict(json.loads(record.read())["attributes"])
        if commit["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{root} has format {commit['format_version']}, and this version reads up to "
                f"{FORMAT_VERSION}: upgrade tensormill to use it"
            )
        if not (GENERATION.fullmatch(commit["generation"]) and commit["kind"] and commit["checksum"]):
            raise KeyError("generation")
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise DamagedStoreError(f"damaged store: cannot read {record}") from None
    return commit


def _is_committed(root: Location, generation: str) -> bool:
    with suppress(DamagedStoreError):
        return bool(_read_commit(root, int(generation.partition("-")[0]))["generation"] == generation)
    return False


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
    if last := _last_commit(root):
        if not overwrite:
            raise OutputExistsError(f"{root} already exists; choose another output, or pass --overwrite")
        with suppress(DamagedStoreError):
            if (held := _read_commit(root, last)["kind"]) != kind:
                raise OutputExistsError(f"{root} holds a {held}, which a {kind} may not replace")
    return last


@dataclass(frozen=True)
class Draft:
    """A generation that readers cannot see yet."""

    root: Location
    kind: str
    number: int
    folder: Location
    made_from: list[np.ndarray] = field(default_factory=list)
    """Whatever reads a source adds its `file_marks`."""

    @property
    def scratch(self) -> Location:
        """Working files that every worker can reach. They go when the draft ends."""
        return self.folder / "scratch"

    def commit(self, description: dict[str, Any], arrays: Iterable[StoredArray]) -> None:
        self.scratch.remove()
        arrays = list(arrays)
        if len(marks := np.unique(np.concatenate([no_marks(), *self.made_from]))):
            arrays.append(StoredArray.write(self.folder, MADE_FROM, marks))
        self._check_present(arrays)
        records = {array.path: array.record._asdict() for array in arrays}
        self.folder.write_below({f"{group}/{METADATA}": _group({}) for group in group_paths(records)})
        manifest = _group({**description, "kind": self.kind, "arrays": records})
        (self.folder / METADATA).write(manifest)
        _write_frame(self.root)  # A rival that failed may have taken it away.
        record = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "generation": self.folder.name,
            "checksum": xxhash.xxh3_64_hexdigest(manifest),
        }
        self._create_commit(_group(record))
        # Older generations are superseded, and drafts with this number or less can no longer commit.
        for name in self.folder.parent.children():
            if (
                (match := GENERATION.fullmatch(name))
                and int(match[1]) <= self.number
                and name != self.folder.name
            ):
                remove_generation(self.folder.parent / name, committed=_is_committed(self.root, name))

    def _check_present(self, arrays: list[StoredArray]) -> None:
        """Workers with a disk of their own write without error, and the commit would replace a good store."""
        present = set(self.folder.files())
        for array in arrays:
            for key in (METADATA, *array.record.chunk_keys):
                if (file := self.folder / array.path / key).path not in present:
                    raise RunError(f"{file} was written but is not there; do all workers share {self.root}?")

    def _create_commit(self, record: bytes) -> None:
        target = self.root / f"commits/{self.number:08}"
        if self.root.is_local:
            # Renaming a folder is atomic, and fails if the target holds anything.
            (self.folder / "commit" / METADATA).write(record)
            os.rename((self.folder / "commit").path, target.path)
        else:
            try:
                (target / METADATA).write_new(record)
            except (OSError, RunError):
                # A request whose answer is lost is sent again, and then fails on its own first copy.
                if not _is_committed(self.root, self.folder.name):
                    raise


@contextmanager
def drafting(root: Location, kind: str, *, overwrite: bool) -> Iterator[Draft]:
    """Begin a generation. Unless the block commits it, the store is left as it was."""
    number = check_writable(root, kind, overwrite=overwrite) + 1
    existed = root.exists()
    draft = Draft(root, kind, number, root / f"generations/{number:08}-{uuid.uuid4().hex[:12]}")
    try:
        _write_frame(root)
        (draft.folder / METADATA).write(_group({}))
        yield draft
    except BaseException as error:
        if not _is_committed(root, draft.folder.name):
            _discard(draft, existed)
            if _last_commit(root) >= number and isinstance(error, Exception):
                raise OutputExistsError(
                    f"another run finished writing {root} first; its result is kept"
                ) from error
        raise


def remove_store(root: Location) -> None:
    """Delete the files that runs wrote, and no others. The commits go first, so that no part of it opens."""
    commits = list(filter(_COMMIT.fullmatch, (root / "commits").children()))
    root.remove_files(_record(root, int(name)).path for name in commits)
    for name in commits:
        (root / "commits" / name).remove_if_empty()
    for name in filter(GENERATION.fullmatch, (root / "generations").children()):
        remove_generation(root / "generations" / name, committed=False)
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
    with suppress(OSError):
        is_bare = draft.folder.parent.filled_children() == [METADATA]
        if is_bare and not (root / CHECKPOINTS).filled_children() and not _last_commit(root):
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
            if _last_commit(root):
                raise DamagedStoreError(f"damaged store: cannot read {root / METADATA}")
            raise InputError(f"{root} is not a tensormill store; `tensormill ingest` makes one from files")
        if not (number := _last_commit(root)):
            raise DamagedStoreError(f"{root} is unfinished: the run that was writing it has not completed")
        commit = _read_commit(root, number)
        folder = root / "generations" / commit["generation"]
        try:
            manifest = (folder / METADATA).read()
        except FileNotFoundError:
            if _last_commit(root) > number:  # A writer has just replaced it.
                return cls.open(root)
            manifest = b""
        if xxhash.xxh3_64_hexdigest(manifest) != commit["checksum"]:
            raise DamagedStoreError(
                f"damaged store: {folder / METADATA} is missing or does not match {_record(root, number)}"
            )
        with understanding(folder):
            description = json.loads(manifest)["attributes"]
            kind, records = description.pop("kind"), description.pop("arrays")
            if not all(map(_ARRAY_PATH.fullmatch, records)):
                raise ValueError("an array lies outside the store")
            arrays = {path: StoredArray(folder, path, ArrayRecord(**own)) for path, own in records.items()}
        if kind != commit["kind"]:
            raise DamagedStoreError(f"damaged store: {_record(root, number)} is altered")
        return cls(root, folder, kind, commit["format_version"], description, arrays)

    @property
    def manifest(self) -> Location:
        return self.folder / METADATA

    def verify(self) -> None:
        """Read everything, including the groups that only other Zarr readers need."""
        groups = {self.root / f"{prefix}{METADATA}": attributes for prefix, attributes in _FRAME.items()}
        groups |= {self.folder / group / METADATA: {} for group in group_paths(self.arrays)}
        for file, attributes in groups.items():
            if not file.exists() or file.read() != _group(attributes):
                raise DamagedStoreError(f"damaged store: {file} is missing or altered")
        for array in self.arrays.values():
            deque(array.chunks(), maxlen=0)

    def copy_to(self, root: Location, *, overwrite: bool) -> None:
        with drafting(root, self.kind, overwrite=overwrite) as draft:
            copies = [StoredArray.write(draft.folder, path, array) for path, array in self.arrays.items()]
            draft.commit(self.description, copies)

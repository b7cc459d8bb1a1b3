"""Claiming a folder, writing an immutable generation in it, and committing that in one atomic step."""

import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import xxhash

from tensormill.spec.errors import DamagedStoreError, InputError, OutputExistsError
from tensormill.store.arrays import ArrayRecord, StoredArray
from tensormill.store.location import Location

FORMAT_VERSION = 1
_METADATA = "zarr.json"
_GENERATION = re.compile(r"(\d{8})-[0-9a-f]{12}")
_COMMIT = re.compile(r"\d{8}")


def _group(attributes: dict[str, Any]) -> bytes:
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return json.dumps(document, allow_nan=False, indent=1).encode()


def _write_group(folder: Location, document: bytes = _group({})) -> None:
    with (folder / _METADATA).create() as file:
        file.write(document)


def _is_ours(root: Location) -> bool:
    # A worker that outlives a failed run can leave part of a generation after the marker has gone.
    stray = (root / "generations").children()
    if root.children() == ["generations"] and stray and all(map(_GENERATION.fullmatch, stray)):
        return True
    try:
        return "tensormill" in json.loads((root / _METADATA).read())["attributes"]
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
        return False


def _last_commit(root: Location) -> int:
    return max((int(name) for name in (root / "commits").children() if _COMMIT.fullmatch(name)), default=0)


def _read_commit(root: Location, number: int) -> dict[str, Any]:
    record = root / f"commits/{number:08}" / _METADATA
    try:
        commit = dict(json.loads(record.read())["attributes"])
        if commit["format_version"] > FORMAT_VERSION:
            raise InputError(f"{root} has format {commit['format_version']}: upgrade tensormill to use it")
        if not (_GENERATION.fullmatch(commit["generation"]) and commit["kind"] and commit["checksum"]):
            raise KeyError("generation")
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        raise DamagedStoreError(f"damaged store: cannot read {record}") from None
    return commit


def check_writable(root: Location, kind: str, *, overwrite: bool) -> int:
    """Refuse a place where writing could destroy something; return its last commit's number."""
    if not _is_ours(root):
        if root.children() or root.fs.isfile(root.path):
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

    @property
    def scratch(self) -> Location:
        """Working files that every worker can reach. They go when the draft ends."""
        return self.folder / "scratch"

    def commit(self, description: dict[str, Any], arrays: Iterable[StoredArray]) -> None:
        self.scratch.remove()
        records = {array.path: array.record._asdict() for array in arrays}
        for group in {str(parent) for path in records for parent in PurePosixPath(path).parents[:-1]}:
            _write_group(self.folder / group)
        manifest = _group({**description, "arrays": records})
        _write_group(self.folder, manifest)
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
                (match := _GENERATION.fullmatch(name))
                and int(match[1]) <= self.number
                and name != self.folder.name
            ):
                with suppress(OSError):
                    (self.folder.parent / name).remove()

    def _create_commit(self, record: bytes) -> None:
        target = self.root / f"commits/{self.number:08}"
        if self.root.is_local:
            # Renaming a folder is atomic, and fails if the target holds anything.
            _write_group(self.folder / "commit", record)
            os.rename((self.folder / "commit").path, target.path)
        else:
            self.root.fs.makedirs(target.path, exist_ok=True)
            self.root.fs.pipe_file((target / _METADATA).path, record, mode="create")

    def is_committed(self) -> bool:
        with suppress(DamagedStoreError):
            return bool(_read_commit(self.root, self.number)["generation"] == self.folder.name)
        return False


@contextmanager
def drafting(root: Location, kind: str, *, overwrite: bool) -> Iterator[Draft]:
    """Begin a generation. Unless the block commits it, the store is left as it was."""
    number = check_writable(root, kind, overwrite=overwrite) + 1
    existed = root.exists()
    if not (root / _METADATA).exists():
        _write_group(root, _group({"tensormill": "store"}))
    for group in ("generations", "commits"):
        _write_group(root / group)
    draft = Draft(root, kind, number, root / f"generations/{number:08}-{uuid.uuid4().hex[:12]}")
    _write_group(draft.folder)
    try:
        yield draft
    except BaseException as error:
        if not draft.is_committed():
            _discard(draft, existed)
            if _last_commit(root) >= number and isinstance(error, Exception):
                raise OutputExistsError(
                    f"another run finished writing {root} first; its result is kept"
                ) from error
        raise


def _discard(draft: Draft, root_existed: bool) -> None:
    with suppress(OSError):
        draft.folder.remove()
        if not _last_commit(draft.root) and draft.folder.parent.children() == [_METADATA]:
            for name in ("commits", "generations", _METADATA):
                (draft.root / name).remove()
            if not root_existed:
                draft.root.fs.rmdir(draft.root.path)


@dataclass(frozen=True)
class Generation:
    """A committed generation whose description matches its checksum."""

    root: Location
    kind: str
    format_version: int
    description: dict[str, Any]
    arrays: dict[str, StoredArray]

    @classmethod
    def open(cls, root: Location) -> "Generation":
        if not root.exists():
            raise InputError(f"{root} does not exist")
        if not _is_ours(root):
            if _last_commit(root):
                raise DamagedStoreError(f"damaged store: cannot read {root / _METADATA}")
            raise InputError(f"{root} is not a tensormill store; `tensormill ingest` makes one from files")
        if not (number := _last_commit(root)):
            raise DamagedStoreError(f"{root} is unfinished: the run that was writing it has not completed")
        commit = _read_commit(root, number)
        folder = root / "generations" / commit["generation"]
        manifest = (folder / _METADATA).read() if (folder / _METADATA).exists() else b""
        if xxhash.xxh3_64_hexdigest(manifest) != commit["checksum"]:
            raise DamagedStoreError(f"damaged store: {folder / _METADATA} is missing or altered")
        description = json.loads(manifest)["attributes"]
        records = description.pop("arrays")
        arrays = {path: StoredArray(folder, path, ArrayRecord(**record)) for path, record in records.items()}
        return cls(root, commit["kind"], commit["format_version"], description, arrays)

    def verify(self) -> None:
        for array in self.arrays.values():
            array.read()

    def copy_to(self, root: Location, *, overwrite: bool) -> None:
        with drafting(root, self.kind, overwrite=overwrite) as draft:
            copies = [
                StoredArray.write(draft.folder, path, array.read()) for path, array in self.arrays.items()
            ]
            draft.commit(self.description, copies)

"""A store's completion records, and the generations that have none: drafts, and results that lost theirs."""

import json
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import xxhash

from tensormill.spec.errors import DamagedStoreError, InputError
from tensormill.store.arrays import METADATA
from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.leases import LEASE, is_abandoned
from tensormill.store.location import Location
from tensormill.store.ownership import GENERATION, remove_generation

FORMAT_VERSION = 1
COMMIT = re.compile(r"[0-9]{8}")
PENDING = "commit"
"""In a local draft, the folder that is renamed to commit it."""
KEPT = "scratch/kept"
KEPT_KEY = f"{KEPT}/key"
"""In a draft that a later run may resume from: the records of its finished work, and what they are of."""
_LEAST_FREE_BYTES = 64 << 20
_MOST_INDENTED = 1 << 20
"""Python indents JSON many times slower than it writes it, and nobody reads more characters than this."""


def group_metadata(attributes: dict[str, Any]) -> bytes:
    document = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    text = json.dumps(document, allow_nan=False)
    return (json.dumps(document, indent=1) if len(text) < _MOST_INDENTED else text).encode()


def commit_record(kind: str, folder: Location, manifest: bytes) -> bytes:
    checksum = xxhash.xxh3_64_hexdigest(manifest)
    return group_metadata(
        {"format_version": FORMAT_VERSION, "kind": kind, "generation": folder.name, "checksum": checksum}
    )


def commit_file(root: Location, number: int) -> Location:
    return root / f"commits/{number:08}" / METADATA


def number_of(generation: Location) -> int:
    return int(generation.name.partition("-")[0])


def generations_of(root: Location) -> list[Location]:
    """Return the generations, committed or not, lowest number first."""
    parent = root / "generations"
    return [parent / name for name in filter(GENERATION.fullmatch, parent.children())]


def last_commit(root: Location) -> int:
    return max(map(int, filter(COMMIT.fullmatch, (root / "commits").filled_children())), default=0)


def read_commit(root: Location, number: int) -> dict[str, Any]:
    record = commit_file(root, number)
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


def _winner(root: Location, number: int) -> str | None:
    """Return the name of the generation that was committed with this number."""
    with suppress(DamagedStoreError):
        return str(read_commit(root, number)["generation"])
    return None


def is_committed(root: Location, generation: Location) -> bool:
    return _winner(root, number_of(generation)) == generation.name


def described_kind(generation: Location) -> str | None:
    """Return the kind in its manifest, which a draft gets only when all its arrays are written."""
    with suppress(
        FileNotFoundError, NotADirectoryError, json.JSONDecodeError, UnicodeError, KeyError, TypeError
    ):
        return str(json.loads((generation / METADATA).read())["attributes"]["kind"])
    return None


def _is_pending(generation: Location) -> bool:
    """Return whether it bears the sign that its commit takes away."""
    return (generation / PENDING).is_folder if generation.is_local else (generation / LEASE).is_file


def lost_generation(root: Location) -> Location | None:
    """Return the newest generation, if it was committed and its record is since gone or unreadable."""
    last = last_commit(root)
    for generation in reversed(generations_of(root)):
        number = number_of(generation)
        if number < last or _winner(root, number):
            return None
        # The last two are asked again, since a rival may be discarding or committing it right now.
        is_result = described_kind(generation) and not _is_pending(generation)
        if is_result and described_kind(generation) and not _winner(root, number):
            return generation
    return None


def lost_commit_error(root: Location, generation: Location) -> DamagedStoreError:
    return DamagedStoreError(
        f"damaged store: {commit_file(root, number_of(generation))} is missing or unreadable, but the data "
        f"is still there: `tensormill info {root} --repair` restores the store. To replace it instead, pass "
        "--overwrite without --append"
    )


def kept_key(generation: Location) -> str | None:
    """Return the key under which a draft keeps finished work, if it does."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return (generation / KEPT_KEY).read().decode(errors="replace")
    return None


def _may_be_resumed(draft: Location) -> bool:
    """Return whether it keeps work, and leaves room for the next run to begin."""
    is_full = draft.is_local and shutil.disk_usage(draft.path).free < _LEAST_FREE_BYTES
    return not is_full and kept_key(draft) is not None


def remove_abandoned_drafts(root: Location, spares: Callable[[Location], bool] = _may_be_resumed) -> None:
    """Delete what killed runs have left, but not what it `spares` or what may ever have been committed."""
    with suppress(*STORAGE_ERRORS):
        for generation in generations_of(root):
            with suppress(*STORAGE_ERRORS, InputError):
                # In this order: a run that has ended can no longer turn its draft into the result.
                has_ended = not is_committed(root, generation) and is_abandoned(generation)
                if has_ended and _is_draft(root, generation) and not spares(generation):
                    remove_generation(generation, committed=False)


def _is_draft(root: Location, generation: Location) -> bool:
    if is_committed(root, generation):
        return False
    if described_kind(generation):
        return _is_pending(generation)
    return (generation / LEASE).is_file or (generation / METADATA).read() == group_metadata({})

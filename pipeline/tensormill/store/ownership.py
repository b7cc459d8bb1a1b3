"""Telling our folders and files from everyone else's, so that only ours are written to or deleted."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Set
from contextlib import suppress

from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.store.arrays import METADATA, group_paths
from tensormill.store.chunks import ArrayRecord
from tensormill.store.durability import side_by_side
from tensormill.store.failures import STORAGE_ERRORS, AccessError
from tensormill.store.leases import LEASE
from tensormill.store.location import Location

MARKER = "tensormill"
GENERATION = re.compile(r"(\d{8})-[0-9a-f]{12}")
_DRAFT_FILE = re.compile(
    rf"{LEASE}|scratch/.*|([\w-]+/)*(zarr\.json|c(/\d+)+|\.?(zarr|zarr\.json|\d+)\.\w+\.partial)"
)


def is_marked(root: Location) -> bool:
    try:
        return MARKER in json.loads((root / METADATA).read())["attributes"]
    except AccessError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        return False


def is_store(root: Location) -> bool:
    if is_marked(root):
        return True
    if root.is_local and all((root / name).is_folder for name in ("generations", "commits")):
        with suppress(OSError):
            if not (root / METADATA).size:  # As a power cut before the first commit can leave it.
                return True
    # A worker that outlives a failed run can leave part of a generation after the marker has gone.
    stray = (root / "generations").filled_children()
    return bool(stray) and all(map(GENERATION.fullmatch, stray)) and root.filled_children() == ["generations"]


def check_surroundings(target: Location) -> None:
    """Refuse, before any work is done, an output that lies in a store or cannot be made."""
    if target.is_link and not target.exists():
        raise OutputExistsError(f"{target} is a link that leads nowhere; choose another output")
    with suppress(AccessError):  # Credentials may be good for one prefix only.
        if target.is_object_store and not target.bucket.exists():
            raise InputError(f"cannot write {target}: the bucket {target.bucket} does not exist")
    for folder in target.resolved.ancestors:
        with suppress(AccessError):
            if is_marked(folder):
                raise OutputExistsError(f"{target} lies inside the store {folder}; choose another output")
    if target.is_local:
        place = target.resolved
        nearest = place if place.is_folder else next(filter(Location.exists, place.ancestors))
        if not nearest.is_folder:
            raise InputError(f"cannot write {target}: {nearest} is not a folder")
        if not os.access(nearest.path, os.W_OK | os.X_OK):
            raise InputError(f"cannot write {target}: {nearest} is read-only")


def _ours_within(generation: Location, *, committed: bool) -> Callable[[str], object]:
    """Return a test for our files. A finished generation lists them; a draft's are known by their names."""
    try:
        records = json.loads((generation / METADATA).read())["attributes"]["arrays"]
        chunks = [f"{path}/{key}" for path in records for key in ArrayRecord(**records[path]).chunk_keys]
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return (lambda _: False) if committed else _DRAFT_FILE.fullmatch
    nodes = ["", "commit", *records, *group_paths(records)]
    listed = {LEASE, *chunks, *(posixpath.join(node, METADATA) for node in nodes)}
    return lambda name: name in listed or name.startswith("scratch/")


def remove_generation(generation: Location, *, committed: bool, sparing: Set[str] = frozenset()) -> None:
    """Delete what a run wrote. Links are not followed, and anything that a user put there stays."""
    if generation.is_link:
        return
    with suppress(*STORAGE_ERRORS):
        is_ours = _ours_within(generation, committed=committed)
        files, folders = generation.contents()
        ours = {path for path in files - sparing if is_ours(posixpath.relpath(path, generation.path))}
        # If this is cut short, a draft must not look whole, and its lease must be there to judge it by.
        # A committed generation needs its manifest to tell our files from the user's.
        manifest = {(generation / METADATA).path}
        first, last = (set(), manifest) if committed else (manifest, {(generation / LEASE).path})
        for group in (ours & first, ours - first - last, ours & last):
            if committed and generation.is_local:  # Deleting a file that was synced waits for the disk.
                side_by_side(generation.remove_files, list(group))
            else:
                generation.remove_files(group)
        for path in sorted(folders, reverse=True):  # A folder comes after its contents.
            Location(generation.fs, path).remove_if_empty()

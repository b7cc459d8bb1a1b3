"""Folders for the working files of one run. Those that killed runs leave are deleted by a later one."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.leases import LEASE, is_abandoned, leasing
from tensormill.store.location import Location
from tensormill.store.permissions import Permissions

_PARTIAL = re.compile(r"\.(.{1,40})\.[0-9a-f]{8}\.partial", re.DOTALL)


@contextmanager
def scratch_beside(
    place: Location, permissions: Permissions | None = None, *, private: bool = False
) -> Iterator[Location]:
    """Yield a place for files, in a hidden folder beside `place` that goes when the block ends.

    If it is `private`, only this user can enter the folder. Otherwise it has the given `permissions`, or
    admits those who may read the file at `place`.
    """
    remove_abandoned_beside(place)
    folder = place.partial()
    try:
        if folder.is_local:
            os.makedirs(folder.parent.path, exist_ok=True)
            os.mkdir(folder.path, 0o700 if private else 0o777)
            if permissions is None and (replaced := Permissions.of(place.path)):
                permissions = replaced.for_folder()
            if permissions and not private:
                permissions.apply(folder.path)
        with leasing(folder):
            yield folder / "files"
    finally:
        with suppress(*STORAGE_ERRORS):  # The result stands, and a later run tries again.
            _remove(folder)


@contextmanager
def temporary_folder() -> Iterator[Location]:
    """Yield a place for files on this machine, which only this user can read."""
    with scratch_beside(Location.of(tempfile.gettempdir()) / "tensormill", private=True) as folder:
        yield folder


def remove_abandoned_beside(place: Location) -> None:
    """Delete the hidden folders and files that this user's killed runs have left in the folder of `place`."""
    names = []
    with suppress(*STORAGE_ERRORS):
        names = place.parent.children()
    for match in filter(None, map(_PARTIAL.fullmatch, names)):
        left = place.parent / match[0]
        with suppress(*STORAGE_ERRORS):
            if left.is_local and (left.is_link or os.stat(left.path).st_uid != os.geteuid()):
                continue
            # Without a lease, only the output's own name shows that it is not another program's.
            is_ours = match[1] == place.name[:40] or (left / LEASE).is_file
            if is_ours and is_abandoned(left):
                _remove(left)


def _remove(folder: Location) -> None:
    """Delete the folder, with its lease last, so that what a kill leaves is still known to be abandoned."""
    if folder.is_local:
        (folder / "files").remove()
    folder.remove()

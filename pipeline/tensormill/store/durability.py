"""Making local files outlast a power cut.

Only our own files are synced. Syncing the whole filesystem would also wait for every other process's data.
"""

import errno
import fcntl
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

_THREADS = 8
"""Syncs that wait together share one commit of the filesystem's journal."""
_UNSUPPORTED = {errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.ENOTTY}
_REFUSED_FOR_FOLDERS = {errno.EACCES, errno.EPERM, errno.EBADF, errno.EISDIR, errno.EROFS}


def sync(paths: Sequence[str]) -> None:
    """Wait until the disk has these files, and the names in these folders."""
    side_by_side(_sync_each, paths)
    # On macOS, fsync leaves the data in the drive's cache. Emptying that is slow, and once serves for all.
    if hasattr(fcntl, "F_FULLFSYNC"):
        _sync_one(paths[0], drive_cache=True)


def side_by_side(action: Callable[[Sequence[str]], None], paths: Sequence[str]) -> None:
    """Give shares of `paths` to `action` on several threads, which then wait for the disk together."""
    if len(paths) <= 2:
        action(paths)
    else:
        with ThreadPoolExecutor(_THREADS, "tensormill-disk") as pool:
            list(pool.map(action, (paths[first::_THREADS] for first in range(min(_THREADS, len(paths))))))


def _sync_each(paths: Sequence[str]) -> None:
    for path in paths:
        _sync_one(path)


def _sync_one(path: str, *, drive_cache: bool = False) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            if drive_cache:
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined,unused-ignore]
            else:
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno in _UNSUPPORTED or (error.errno in _REFUSED_FOR_FOLDERS and os.path.isdir(path)):
            return  # This filesystem offers no more, or the folder may be passed but not read.
        raise OSError(error.errno, error.strerror, path) from None


def folders_above(path: str) -> list[str]:
    """Return the folders that lead to `path` on its filesystem, nearest first.

    One that exists may still be only in memory, so all are synced. That costs little where nothing changed.
    """
    folders = [os.path.realpath(os.path.dirname(path))]
    while not os.path.ismount(folders[-1]):
        folders.append(os.path.dirname(folders[-1]))
    return folders


def tree(folder: str) -> list[str]:
    """Return `folder`, and every file and folder below it."""
    paths = [folder]
    for entry in list(os.scandir(folder)):
        paths += tree(entry.path) if entry.is_dir(follow_symlinks=False) else [entry.path]
    return paths

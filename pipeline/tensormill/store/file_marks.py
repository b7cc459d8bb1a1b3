"""Numbers by which a file is recognised again. A store keeps those of the files that it was made from.

They are hashes, so a model that is handed on does not tell the names of those files.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np
import xxhash

MADE_FROM = "sources/made_from"
"""The path of a generation's array of marks."""


def no_marks() -> np.ndarray:
    return np.zeros(0, np.uint64)


def file_marks(names: Iterable[str]) -> np.ndarray:
    """The marks of the files with these absolute paths or URLs. Two names of one file share at least one.

    A URL is only hashed: a name in a store must never make us connect to anything.
    """
    facts = (fact.encode(errors="surrogatepass") for fact in _facts(names))
    return np.fromiter(map(xxhash.xxh3_64_intdigest, facts), np.uint64)


def _facts(names: Iterable[str]) -> Iterator[str]:
    real_folder, folder_inode = cache(os.path.realpath), cache(lambda folder: os.stat(folder).st_ino)
    for name in names:
        if not os.path.isabs(name):
            yield name
            continue
        folder, base = os.path.split(name)
        path = os.path.join(folder := real_folder(folder), base)
        try:
            if stat.S_ISLNK((status := os.lstat(path)).st_mode):
                folder, base = os.path.split(path := os.path.realpath(path))
                status = os.stat(path)
            if status.st_ino:  # Some filesystems have no inodes, and report 0 for every file.
                # The first outlasts a new name, and the second, growth in a folder that has moved.
                yield f"{status.st_ino} {status.st_size} {status.st_mtime_ns}"
                yield f"{status.st_ino} in {folder_inode(folder)} as {base.casefold()}"
        except (OSError, ValueError):
            pass  # It is gone, but its place may be filled again.
        yield path

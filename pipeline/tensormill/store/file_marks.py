"""Numbers by which a file is recognised again. A store keeps those of the files that it was made from.

They are hashes, so a model that is handed on does not tell the names of those files.
"""

import os
import stat
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import xxhash

MADE_FROM = "sources/made_from"
"""The path of a generation's array of marks."""


def no_marks() -> np.ndarray:
    return np.zeros(0, np.uint64)


def file_marks(names: Iterable[str]) -> np.ndarray:
    """Return the marks of the files at these absolute paths or URLs. Two names of one file share a mark.

    A URL is only hashed: a name in a store must never make us connect to anything.
    """
    by_folder, facts = defaultdict(list), []
    for name in names:
        if name.startswith("/"):
            folder, _, base = name.rpartition("/")
            by_folder[folder or "/"].append(base)
        else:
            facts.append(name)
    for folder, bases in by_folder.items():
        with suppress(ValueError):  # No file has such a name.
            facts += _facts(os.path.realpath(folder), bases)
    encoded = "\0".join(facts).encode(errors="surrogatepass").split(b"\0") if facts else []
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64)


def _facts(folder: str, bases: list[str]) -> list[str]:
    """Return what is hashed of these files of one folder. A file that is gone still has its path."""
    prefix = folder.rstrip("/") + "/"
    facts = [prefix + base for base in bases]
    try:
        folder_inode = os.stat(folder).st_ino
    except OSError:
        return facts
    for base in bases:
        try:
            status = os.lstat(prefix + base)
        except OSError:
            continue
        if stat.S_ISLNK(status.st_mode):
            if not os.path.islink(real := os.path.realpath(prefix + base)):  # Or else it is a loop.
                facts += _facts(os.path.dirname(real), [os.path.basename(real)])
        elif inode := status.st_ino:  # A filesystem without inodes reports 0 for every file.
            # The first outlasts a new name, and the second, growth in a folder that has moved.
            facts.append(f"{inode} {status.st_size} {status.st_mtime_ns}")
            facts.append(f"{inode} in {folder_inode} as {base.casefold()}")
    return facts

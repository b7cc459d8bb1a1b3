"""Noticing that an input was replaced while tasks read parts of it.

Its parts would then come from two files. That is no fault of either, so a scheduler should try again.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from tensormill.spec.errors import InputError, RunError
from tensormill.store.location import Location

_TAIL_BYTES = 1024
REQUESTS_AT_ONCE = 16
_VERSION_KEYS = ("ETag", "etag", "mtime", "created")


class FileState(NamedTuple):
    size: int
    version: Any
    tail: bytes | None = None
    """The last bytes of a local file, which stay in their place if it only grows."""


@contextmanager
def watching(files: Sequence[Location]) -> Iterator[Callable[[], None]]:
    """Give a check to call once all is read. Bad input in a file that was replaced becomes a `RunError`."""
    before = states_of(files)

    def check(*, must_exist: bool = False) -> None:
        for file, old, new in zip(files, before, states_of(files, before), strict=True):
            if old and (_is_replaced(old, new) if new else must_exist):
                raise RunError(f"{file} was replaced or removed while it was being read; run this again")

    try:
        yield check
    except InputError:
        check(must_exist=True)
        raise


def _is_replaced(old: FileState, new: FileState) -> bool:
    has_grown = new.size > old.size and old.tail is not None and new.tail == old.tail
    return new != old and not has_grown


def states_of(
    files: Sequence[Location], before: Sequence[FileState | None] | None = None
) -> list[FileState | None]:
    earlier = before or [None] * len(files)
    if all(file.is_local for file in files):
        return list(map(_state, files, earlier))
    with ThreadPoolExecutor(REQUESTS_AT_ONCE, "tensormill-watch") as pool:
        return list(pool.map(_state, files, earlier))


def _state(file: Location, earlier: FileState | None) -> FileState | None:
    """Return a file's state, or None for a pipe or a failure. The tail is taken where it was `earlier`."""
    with suppress(OSError):
        if not file.is_local:
            info = file.info()
            return FileState(info["size"] or 0, [info.get(key) for key in _VERSION_KEYS])
        if file.is_file:
            with open(file.path, "rb", buffering=0) as stream:
                status = os.fstat(stream.fileno())
                end = earlier.size if earlier else status.st_size
                length = min(end, _TAIL_BYTES)
                tail = os.pread(stream.fileno(), length, end - length)
                return FileState(status.st_size, status.st_mtime_ns, tail)
    return None

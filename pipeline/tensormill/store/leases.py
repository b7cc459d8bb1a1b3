"""Telling the folders of live runs from those that killed runs have left.

A run keeps a lease: a file in its folder. On the run's machine, a lock on that file ends with the process.
Other machines may not see the lock, and an object store has none, so the run also keeps the file fresh.
"""

import fcntl
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import xxhash

from tensormill.store.failures import STORAGE_ERRORS
from tensormill.store.location import Location

LEASE = "lease"
RENEWAL_SECONDS = 30
SILENCE_SECONDS = 600
"""A lease of another machine that is older than this has ended."""
UNLEASED_SECONDS = 24 * 3600
"""Earlier versions took no lease. What they wrote is abandoned if it has not changed for this long."""

_held: set[str] = set()


@cache
def _machine() -> frozenset[bytes]:
    """Return the host's name, which outlasts a restart, and the kernel's, which its containers share."""
    names = [socket.gethostname().encode()]
    with suppress(OSError):
        names.append(Path("/proc/sys/kernel/random/boot_id").read_bytes())
    return frozenset(xxhash.xxh3_64_hexdigest(name).encode() for name in names)


def is_held_here(folder: Location) -> bool:
    """Return whether this very process has the lease on `folder`."""
    return folder.path in _held


@contextmanager
def leasing(folder: Location) -> Iterator[None]:
    """Hold `folder` for this run. The lease's file stays, and is deleted with the folder or by the caller."""
    file, ended = folder / LEASE, threading.Event()
    with ExitStack() as stack:
        renew = _take_locally(file, stack) if file.is_local else _take_remotely(file)

        def keep_fresh() -> None:
            while not ended.wait(RENEWAL_SECONDS):
                with suppress(*STORAGE_ERRORS):  # The next may get through.
                    renew()

        thread = threading.Thread(target=keep_fresh, name="tensormill-lease", daemon=True)
        thread.start()
        stack.callback(thread.join)  # Or a late renewal could bring a deleted lease back.
        stack.callback(ended.set)
        _held.add(folder.path)
        stack.callback(_held.discard, folder.path)
        yield


def _take_locally(file: Location, stack: ExitStack) -> Callable[[], None]:
    os.makedirs(file.parent.path, exist_ok=True)
    descriptor = os.open(file.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
    stack.callback(os.close, descriptor)
    with suppress(OSError):  # Without locks it names no machine, and is judged by its age everywhere.
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.write(descriptor, b" ".join(_machine()))
    return lambda: os.utime(descriptor)


def _take_remotely(file: Location) -> Callable[[], None]:
    file.write(b"held")
    return lambda: file.write(b"held")


def is_abandoned(place: Location) -> bool:
    """Return whether the run that was writing this folder or file has ended."""
    lease = place / LEASE
    if not lease.is_file:
        changes = [Location(place.fs, path).modified for path in place.files()]
        return time.time() - max(changes or [place.modified]) > UNLEASED_SECONDS
    if lease.is_local:
        with open(lease.path, "rb") as stream:
            try:
                # Read first: a holder names its machine only once it has the lock.
                if _machine() & set(stream.read(100).split()):
                    fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    return True
            except BlockingIOError:
                return False
    return time.time() - lease.modified > SILENCE_SECONDS

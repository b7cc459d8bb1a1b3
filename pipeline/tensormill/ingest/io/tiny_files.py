"""Reading tiny local files on one thread.

Their work is nearly all in Python. Threads would only hand the GIL over at each system call, at a loss.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from tensormill.engine.execution.executor import Executor
from tensormill.store.location import Location

_LEAST_FILES = 64
_MEAN_BYTES = 1 << 14


@contextmanager
def one_thread_if_tiny(files: Sequence[Location], executor: Executor) -> Iterator[None]:
    resources = executor.resources
    if not (resources.shares_memory and _are_tiny(files)):
        yield
        return
    executor.resources = replace(resources, threads=1)
    try:
        yield
    finally:
        executor.resources = resources


def _are_tiny(files: Sequence[Location]) -> bool:
    if len(files) >= _LEAST_FILES and all(file.is_local for file in files):
        with suppress(OSError):  # Its reader says what is wrong.
            return sum(os.path.getsize(file.path) for file in files) < _MEAN_BYTES * len(files)
    return False

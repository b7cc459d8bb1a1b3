"""Compiling on a second core, in a first run, the kernels that a later step will need.

Numba compiles under one lock, so only another process can share the work. Its machine code arrives through
the cache. If it is late or fails, the caller compiles as it would have.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tensormill.kernels.processes import python_process

_children: dict[str, subprocess.Popen[bytes] | None] = {}
"""By module. One is None until a kernel is missed."""


@contextmanager
def compiling_ahead(module: str) -> Iterator[None]:
    """Run `module` in another process, if any kernel has to be compiled within the block."""
    _children.setdefault(module, None)
    try:
        yield
    finally:
        if child := _children.pop(module, None):
            child.kill()
            child.wait()


def note_miss() -> None:
    """Start the processes that are waiting for a sign that the cache is cold."""
    for module in [module for module, child in _children.copy().items() if child is None]:
        with suppress(OSError):
            _children[module] = python_process(["-m", module], subprocess.DEVNULL)

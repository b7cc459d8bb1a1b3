"""What a run has to work with."""

import ctypes
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import psutil

from tensormill.spec.wording import in_units

INTERPRETER_BYTES = 300 << 20
"""The size of a process with its libraries and kernels loaded."""
_WORKER_SHARE, _THREADS_SHARE = 0.7, 0.9
"""Past 70% of its limit a Dask worker spills, and past 80% it pauses."""
_MEMBERSHIPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Resources:
    workers: int
    threads: int
    """The threads of each worker. Lanes are dealt out a worker at a time."""
    memory: int
    """The limit of each worker, in bytes."""
    shares_memory: bool

    @property
    def usable(self) -> int:
        """Bytes that arrays may take on each worker."""
        return int(self.memory * self._share) - INTERPRETER_BYTES

    @property
    def task_memory(self) -> int:
        return self.usable // self.threads

    def limit_for(self, array_bytes: float) -> int:
        """Return the least `memory` in which arrays may take that much."""
        return int((array_bytes + INTERPRETER_BYTES) / self._share)

    def named_limit_for(self, array_bytes: float) -> str:
        """Return `limit_for` as text, rounded up so that the figure is enough when it is typed back."""
        limit = self.limit_for(array_bytes) + 2
        last_digit = 1000 ** max(2, int(math.log10(limit)) // 3) // 10
        return in_units(math.ceil(limit / last_digit) * last_digit)

    @property
    def _share(self) -> float:
        return _THREADS_SHARE if self.shares_memory else _WORKER_SHARE


def return_freed_memory() -> None:
    """Hand freed memory back. glibc keeps arrays of up to 32 MB for reuse, which larger ones cannot make."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def machine_memory() -> int:
    """Return the bytes that are free, or fewer within a container or a batch job."""
    return int(min([psutil.virtual_memory().available + INTERPRETER_BYTES, *_cgroup_limits()]))


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control groups and of all above them, in version 1 or 2.

    Dask's own answer is slow to import, and misses a batch job's, as it reads only the topmost group.
    """
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            names = ["memory.limit_in_bytes"] if controllers else ["memory.max", "memory.high"]
            # A container may see the host's path, and have its own group mounted at the top.
            group = Path(path.lstrip("/"))
            for folder, name in product([group, *group.parents], names):
                with suppress(OSError, ValueError):  # No limit is spelt "max".
                    yield int((_CGROUPS / controllers / folder / name).read_text())

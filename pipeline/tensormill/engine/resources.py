"""What a run has to work with."""

import ctypes
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

INTERPRETER_BYTES = 300 << 20
"""A process with its libraries and kernels loaded."""
_WORKER_SHARE, _THREADS_SHARE = 0.7, 0.9
"""Past 70% of its limit a Dask worker spills, and past 80% it pauses."""


@dataclass(frozen=True)
class Resources:
    workers: int
    threads: int
    """Per worker. Lanes are dealt out a worker at a time."""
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
        """The least `memory` in which arrays may take that much."""
        return int((array_bytes + INTERPRETER_BYTES) / self._share)

    @property
    def _share(self) -> float:
        return _THREADS_SHARE if self.shares_memory else _WORKER_SHARE


def return_freed_memory() -> None:
    """glibc keeps freed arrays of up to 32 MB for reuse, which larger ones cannot make."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def machine_memory() -> int:
    """What is free, or less within a container or a batch job. Dask's own answer is slow to import."""
    limits = [psutil.virtual_memory().available + INTERPRETER_BYTES]
    with suppress(OSError):
        own = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
        files = [folder / "memory.max" for folder in (own, *own.parents)]
        limits += [
            int(text) for file in files if file.exists() and (text := file.read_text().strip()) != "max"
        ]
    return int(min(limits))

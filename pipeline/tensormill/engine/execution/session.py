"""Choosing where a call runs: a named scheduler, new worker processes, an active Client, or threads."""

import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from tensormill.engine.execution.executor import Executor, ThreadExecutor
from tensormill.engine.execution.resources import machine_memory
from tensormill.spec.options.base import ComputeOptions


def _active_client() -> Any:
    # No client can exist unless the caller has imported `distributed`, which takes most of a second.
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    try:
        return distributed.default_client()
    except ValueError:
        return None


class _SerialBlas:
    """Keeps BLAS to one thread while any call is running, since Dask supplies the threads."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._limits: Any = None

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limits = threadpool_limits(1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.restore_original_limits()


_serial_blas = _SerialBlas()


def session(options: ComputeOptions) -> AbstractContextManager[Executor]:
    """Return a context with an executor for one call. On threads, no task is still running when it ends."""
    active = _active_client()
    if options.scheduler or options.workers or active:
        from tensormill.engine.execution.connecting import on_cluster

        return on_cluster(options, active)
    return on_threads(options)


@contextmanager
def on_threads(options: ComputeOptions) -> Iterator[Executor]:
    threads = options.threads or CPU_COUNT
    with _serial_blas, ThreadPoolExecutor(threads, "tensormill") as pool:
        yield ThreadExecutor(pool, threads, options.memory_limit or machine_memory())

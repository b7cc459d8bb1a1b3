"""Choosing where a call runs: where its options say, else on Dask's configured scheduler, else on threads."""

import sys
import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import dask.config
from dask.local import synchronous_executor
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from tensormill.engine.execution.callbacks import active_callbacks
from tensormill.engine.execution.executor import Executor, ThreadExecutor
from tensormill.engine.execution.resources import machine_memory
from tensormill.spec.errors import TensormillWarning
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.schedulers import LOCAL_SCHEDULERS, SYNCHRONOUS, THREADS, is_client


def _active_client() -> Any:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            return distributed.Client.current()
    return None


def configured_scheduler() -> Any:
    """Return the Client, or the name of the local scheduler, that `dask.compute` would use."""
    configured = dask.config.get("scheduler", None)
    if is_client(configured):
        return configured
    name = configured.lower() if isinstance(configured, str) else None
    if not configured or name in ("distributed", "dask.distributed"):
        return _active_client() or THREADS
    if name in LOCAL_SCHEDULERS:
        return name
    message = f"tensormill cannot run on Dask's configured scheduler, {configured!r}, so it uses threads"
    warnings.warn(message, TensormillWarning, stacklevel=2)
    return THREADS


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


def session(options: ComputeOptions, *, waits: bool = True) -> AbstractContextManager[Executor]:
    """Return a context with an executor for one call. On threads, no task is still running when it ends.

    Unless it `waits`, an active Client that has no worker is passed over for threads.
    """
    if not (options.scheduler or options.workers):
        scheduler = configured_scheduler()
        if is_client(scheduler) and not (waits or _has_workers(scheduler)):
            scheduler = THREADS
        checked = ComputeOptions.parse({"scheduler": scheduler}).scheduler
        options = options.model_copy(update={"scheduler": checked})
    return _on_cluster(options) if options.names_cluster else on_threads(options)


@contextmanager
def _on_cluster(options: ComputeOptions) -> Iterator[Executor]:
    from tensormill.engine.execution.connecting import on_cluster

    # The idle threads of BLAS spin, which would slow any worker on the caller's machine.
    with _serial_blas, on_cluster(options) as executor:
        yield executor


def _has_workers(client: Any) -> bool:
    return client.status == "running" and bool(client.scheduler_info().get("workers"))


@contextmanager
def on_threads(options: ComputeOptions) -> Iterator[Executor]:
    pool: AbstractContextManager[Any]
    if options.scheduler == SYNCHRONOUS:
        threads, pool = 1, nullcontext(synchronous_executor)
    else:
        threads = options.threads or dask.config.get("num_workers", None) or CPU_COUNT
        pool = ThreadPoolExecutor(threads, "tensormill")
    with _serial_blas, active_callbacks() as callbacks, pool as running:
        yield ThreadExecutor(running, threads, options.memory_limit or machine_memory(), callbacks)

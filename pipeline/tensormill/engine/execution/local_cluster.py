"""The cluster of `--workers`: worker processes on this machine, which last for one call."""

import asyncio
import importlib.util
import logging
import multiprocessing
import os
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, LocalCluster, Security, WorkerPlugin

from tensormill.engine.execution.resources import machine_memory
from tensormill.spec import progress
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import ComputeOptions

WORKLOAD_SETTINGS = {
    "distributed.scheduler.allowed-failures": 10,
    "distributed.scheduler.work-stealing": False,
    "distributed.worker.memory.target": 0.7,
    "distributed.worker.memory.spill": 0.7,
    "distributed.worker.memory.pause": 0.8,
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 32 << 20,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 64 << 20,
}
"""Those of cluster/dask.yaml, which gives the reasons, that matter on one machine."""
WORKER_TTL_SECONDS = 30
"""A worker that is silent for so long is restarted. No network lies between it and the scheduler."""
_STOP_SECONDS = 5


class _ChildProcess(WorkerPlugin):
    """Fits a worker to the terminal that it shares with the caller."""

    def setup(self, worker: Any) -> None:
        # Blosc makes a lock. Under "spawn" that has a name, which is reported as leaked after a kill.
        multiprocessing.set_start_method("fork", force=True)
        # The caller needs its workers for a last checkpoint.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


def _settings(scratch: str, options: ComputeOptions) -> dict[str, Any]:
    settings = WORKLOAD_SETTINGS | {
        "temporary-directory": scratch,
        "distributed.scheduler.worker-ttl": f"{WORKER_TTL_SECONDS}s",
        # Dask always opens its web ports, and they ask for no certificate.
        "distributed.worker.http.routes": [],
    }
    if options.dashboard is None:
        settings["distributed.scheduler.http.routes"] = []
    return settings


async def _start_workers(cluster: LocalCluster, workers: int) -> None:
    cluster.scale(workers)
    await asyncio.shield(cluster)  # Dask cannot close a cluster whose start an interrupt has cut short.


async def _stop_workers(cluster: LocalCluster) -> None:
    """Stop the workers, and kill any that is busy or frozen. Dask would first try to rescue their data."""
    await asyncio.gather(*(nanny.close(timeout=_STOP_SECONDS) for nanny in cluster.workers.values()))


@contextmanager
def local_client(workers: int, options: ComputeOptions) -> Iterator[Client]:
    """Yield a client of new workers, whose ports all ask for a certificate that only this cluster holds."""
    has_dashboard = options.dashboard is not None
    if has_dashboard and not importlib.util.find_spec("bokeh"):
        raise InputError("the dashboard needs bokeh: install tensormill with its extra `dashboard`")
    parent = dask.config.get("temporary-directory") or tempfile.gettempdir()
    os.makedirs(parent, exist_ok=True)  # Dask would make it too.
    # Workers import from their scratch folder, and Dask's usual one belongs to whichever user made it first.
    with tempfile.TemporaryDirectory(prefix="dask-", dir=parent) as scratch, ExitStack() as stack:
        with dask.config.set(_settings(scratch, options)):
            cluster = LocalCluster(
                n_workers=0,
                threads_per_worker=options.threads or max(1, CPU_COUNT // workers),
                memory_limit=int(options.memory_limit or machine_memory() // workers),
                host="127.0.0.1",
                security=Security.temporary(),
                dashboard_address=f"127.0.0.1:{options.dashboard or 0}",
                scheduler_kwargs={"dashboard": has_dashboard},
                silence_logs=logging.CRITICAL,
                plugins=[_ChildProcess()],
            )
            stack.enter_context(cluster)
            stack.callback(cluster.sync, _stop_workers, cluster)
            cluster.sync(_start_workers, cluster, workers)
        if has_dashboard:
            progress.report("serving the dashboard", 1, 1, cluster.dashboard_link)
        yield stack.enter_context(Client(cluster, set_as_default=False))

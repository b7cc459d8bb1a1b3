"""Reaching a Dask cluster, or starting one on this machine."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin
from distributed.comm import CommClosedError

from tensormill.engine.cluster import ClusterExecutor
from tensormill.engine.executor import Executor
from tensormill.engine.resources import machine_memory
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options import ComputeOptions

CONNECT_SECONDS = 5


class _LeftToTheCaller(WorkerPlugin):
    """A terminal signals the workers too, but the caller needs them for its last checkpoint."""

    def setup(self, worker: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


@contextmanager
def connected(options: ComputeOptions, active: Client | None) -> Iterator[Client]:
    if options.workers:
        cluster = LocalCluster(
            n_workers=options.workers,
            threads_per_worker=options.threads or max(1, CPU_COUNT // options.workers),
            memory_limit=int(options.memory_limit or machine_memory() // options.workers),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            plugins=[_LeftToTheCaller()],
        )
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client
    elif options.scheduler:
        try:
            client = Client(options.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except ValueError as error:
            raise InputError(f"{options.scheduler} is not a scheduler's address: {error}") from None
        except OSError:
            raise RunError(f"cannot reach a Dask scheduler at {options.scheduler}") from None
        with closing(client):
            yield client
    else:
        yield active


@contextmanager
def on_cluster(options: ComputeOptions, active: Client | None) -> Iterator[Executor]:
    with connected(options, active) as client:
        try:
            yield ClusterExecutor(client, options.memory_limit)
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise RunError(f"the cluster could not finish the work: {error}") from error

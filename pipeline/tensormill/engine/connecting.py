"""Reaching a Dask cluster, or starting one on this machine."""

import logging
import signal
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, Security, WorkerPlugin
from distributed.comm import CommClosedError

from tensormill.engine.cluster import ClusterExecutor
from tensormill.engine.executor import Executor
from tensormill.engine.resources import machine_memory
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options import ComputeOptions

CONNECT_SECONDS = 5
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


class _LeftToTheCaller(WorkerPlugin):
    """A terminal signals the workers too, but the caller needs them for its last checkpoint."""

    def setup(self, worker: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


def _local_cluster(workers: int, options: ComputeOptions) -> LocalCluster:
    # A configuration made for another cluster may demand certificates that this machine lacks.
    with dask.config.set(WORKLOAD_SETTINGS | {"distributed.comm.require-encryption": False}):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=options.threads or max(1, CPU_COUNT // workers),
            memory_limit=int(options.memory_limit or machine_memory() // workers),
            host="127.0.0.1",
            protocol="tcp://",
            security=Security(require_encryption=False, tls_ca_file=None),
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            plugins=[_LeftToTheCaller()],
        )


def _check_certificates(address: str) -> None:
    security, is_encrypted = Security(), address.startswith(("tls://", "wss://"))
    if address.startswith("tcp://") and security.require_encryption:
        raise InputError(f"Dask's configuration requires encryption, so {address} must begin with tls://")
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        files = ", ".join(filter(None, [security.tls_ca_file, security.tls_client_cert]))
        raise InputError(f"cannot load the TLS certificates that Dask is given ({files}): {error}") from None
    if is_encrypted and context is None:
        raise InputError(
            f"{address} needs TLS certificates: set distributed.comm.tls.ca-file, .client.cert and "
            ".client.key in Dask's configuration"
        )


def client_of(address: str) -> Client:
    """A client of a running scheduler, with the certificates that Dask's configuration names."""
    _check_certificates(address)
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address} is not a scheduler's address: {error}") from None
    except OSError as error:
        reason = error.__cause__ or error
        raise RunError(
            f"cannot reach a Dask scheduler at {address} ({str(reason) or 'no answer'}); "
            "check that it is running and, if it uses TLS, the tls:// address and the certificates"
        ) from None


@contextmanager
def connected(options: ComputeOptions, active: Client | None) -> Iterator[Client]:
    if options.workers:
        with _local_cluster(options.workers, options) as own, Client(own, set_as_default=False) as client:
            yield client
    elif options.scheduler:
        with closing(client_of(options.scheduler)) as client:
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

"""Reaching a Dask cluster, or starting one on this machine."""

import logging
import os
import re
import signal
import socket
import tempfile
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, Security, WorkerPlugin
from distributed.comm import CommClosedError

from tensormill.engine.execution.cluster import ClusterExecutor
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.membership import Membership
from tensormill.engine.execution.resources import machine_memory
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options.base import ComputeOptions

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
_NO_WEB_PAGES: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}
"""Dask always opens its web ports, and they ask for no certificate."""
_LOOPBACK = re.compile(r"(?:(?:tcp|tls)://)?(?:127\.0\.0\.1|localhost):(?P<port>\d+)")
_LOCAL_KEYS = "~/.local/state/tensormill/cluster-{host}-{port}"
"""Where cluster/local.sh keeps its certificates while it runs."""


class _IgnoreSignals(WorkerPlugin):
    """Makes workers ignore a terminal's signals, since the caller needs them for its last checkpoint."""

    def setup(self, worker: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)


@contextmanager
def _local_client(workers: int, options: ComputeOptions) -> Iterator[Client]:
    """Yield a client of new workers, whose ports all ask for a certificate that only this cluster holds."""
    parent = dask.config.get("temporary-directory") or tempfile.gettempdir()
    os.makedirs(parent, exist_ok=True)  # Dask would make it too.
    # Workers import from their scratch folder, and Dask's usual one belongs to whichever user made it first.
    with tempfile.TemporaryDirectory(prefix="dask-", dir=parent) as scratch:
        with dask.config.set(WORKLOAD_SETTINGS | _NO_WEB_PAGES | {"temporary-directory": scratch}):
            cluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=options.threads or max(1, CPU_COUNT // workers),
                memory_limit=int(options.memory_limit or machine_memory() // workers),
                host="127.0.0.1",
                security=Security.temporary(),
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
                plugins=[_IgnoreSignals()],
            )
        with cluster, Client(cluster, set_as_default=False) as client:
            yield client


def _route_to(address: str) -> tuple[str, Security]:
    """Return the address to dial and the certificates to show there.

    While this user's cluster/local.sh runs at `address`, they are its own. Otherwise Dask's configuration
    names them.
    """
    if on_loopback := _LOOPBACK.fullmatch(address):
        port = on_loopback["port"]
        keys = Path(os.path.expanduser(_LOCAL_KEYS.format(host=os.uname().nodename, port=port)))
        with suppress(OSError, ValueError):
            os.kill(int((keys / "scheduler.pid").read_text()), 0)  # A killed cluster leaves its keys behind.
            return f"tls://127.0.0.1:{port}", Security(
                require_encryption=True,
                tls_ca_file=str(keys / "ca.pem"),
                tls_client_cert=str(keys / "client.pem"),
                tls_client_key=str(keys / "client.key"),
            )
    return address, Security()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe, suppress(OverflowError):
        return probe.connect_ex(("127.0.0.1", port)) == 0
    return False


def _check_certificates(address: str, security: Security) -> None:
    is_encrypted = address.startswith(("tls://", "wss://"))
    if address.startswith("tcp://") and security.require_encryption:
        raise InputError(f"Dask's configuration requires encryption, so {address} must begin with tls://")
    try:
        context = security.get_connection_args("client")["ssl_context"]
    except OSError as error:
        files = ", ".join(filter(None, [security.tls_ca_file, security.tls_client_cert]))
        raise InputError(f"cannot load the TLS certificates that Dask is given ({files}): {error}") from None
    if is_encrypted and context is None:
        if (on_loopback := _LOOPBACK.fullmatch(address)) and not _is_listening(int(on_loopback["port"])):
            # The certificates of cluster/local.sh come with the cluster, so a retry may succeed.
            raise RunError(f"cannot reach a Dask scheduler at {address}; check that it is running")
        raise InputError(
            f"{address} needs TLS certificates: set distributed.comm.tls.ca-file, .client.cert and "
            ".client.key in Dask's configuration"
            + (". Only its owner can use a cluster of cluster/local.sh" if on_loopback else "")
        )


def client_of(address: str) -> Client:
    """Return a client of a running scheduler."""
    address, security = _route_to(address)
    _check_certificates(address, security)
    try:
        return Client(address, security=security, timeout=CONNECT_SECONDS, set_as_default=False)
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
        with _local_client(options.workers, options) as client:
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
            with (members := Membership(client)).reserving():
                yield ClusterExecutor(client, options.memory_limit, members)
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise RunError(f"the cluster could not finish the work: {error}") from error

"""Reaching a Dask cluster."""

import os
import re
import socket
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, Security
from distributed.comm import CommClosedError

from tensormill.engine.execution.cluster import ClusterExecutor
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.local_cluster import local_client
from tensormill.engine.execution.membership import Membership
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.schedulers import LiveAddress, is_client

CONNECT_SECONDS = 5
_LOOPBACK = re.compile(r"(?:(?:tcp|tls)://)?(?:127\.0\.0\.1|localhost):(?P<port>\d+)")
_LOCAL_KEYS = "~/.local/state/tensormill/cluster-{host}-{port}"
"""Where cluster/local.sh keeps its certificates while it runs."""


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
    """Return a new client of a running scheduler."""
    if isinstance(address, LiveAddress):
        return _new_client(address, address.source)  # A cluster object has its own certificates.
    address, security = _route_to(address)
    _check_certificates(address, security)
    return _new_client(address, address, security=security)


def _new_client(address: str, target: Any, **options: Any) -> Client:
    try:
        return Client(target, timeout=CONNECT_SECONDS, set_as_default=False, **options)
    except ValueError as error:
        raise InputError(f"{address} is not a scheduler's address: {error}") from None
    except (OSError, RuntimeError) as error:  # The latter is Dask's for a closed cluster.
        reason = error.__cause__ or error
        raise RunError(
            f"cannot reach a Dask scheduler at {address} ({str(reason) or 'no answer'}); "
            "check that it is running and, if it uses TLS, the tls:// address and the certificates"
        ) from None


def connected(options: ComputeOptions) -> AbstractContextManager[Client]:
    """Return a context with a client of the cluster that the options name. The caller's own stays open."""
    if options.workers:
        return local_client(options.workers, options)
    assert options.scheduler
    if isinstance(options.scheduler, LiveAddress) and is_client(options.scheduler.source):
        return nullcontext(options.scheduler.source)
    return closing(client_of(options.scheduler))


@contextmanager
def on_cluster(options: ComputeOptions) -> Iterator[Executor]:
    with connected(options) as client:
        try:
            with (
                (members := Membership(client)).reserving(),
                closing(ClusterExecutor(client, options.memory_limit, members)) as executor,
            ):
                yield executor
        except (KilledWorker, CancelledError, CommClosedError) as error:
            raise RunError(f"the cluster could not finish the work: {error}") from error

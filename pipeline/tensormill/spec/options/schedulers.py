"""What the option `scheduler` takes: an address, the name of a local scheduler, a Client or a cluster."""

import sys
from typing import Any, Protocol, Self, runtime_checkable

THREADS, SYNCHRONOUS = "threads", "synchronous"
LOCAL_SCHEDULERS = {
    **dict.fromkeys([THREADS, "threading"], THREADS),
    **dict.fromkeys([SYNCHRONOUS, "sync", "single-threaded"], SYNCHRONOUS),
}
"""By each of Dask's names for them."""


@runtime_checkable
class _Cluster(Protocol):
    """What Dask itself takes for a cluster. Not all are of its class: Dask Gateway's are not."""

    @property
    def scheduler_address(self) -> str: ...


class LiveAddress(str):
    """A scheduler's address, with the Client or cluster that leads there.

    Options travel inside tasks, and only the address goes with them: the object holds sockets and keys.
    """

    source: Any

    def __new__(cls, address: str, source: Any) -> Self:
        live = super().__new__(cls, address)
        live.source = source
        return live

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def is_client(value: Any) -> bool:
    # No client can exist unless the caller has imported `distributed`, which takes most of a second.
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(value, distributed.Client)


def as_scheduler(value: Any) -> str | None:
    """Return `THREADS`, `SYNCHRONOUS`, an address or None."""
    if value is None or isinstance(value, LiveAddress):
        return value
    if isinstance(value, str):
        if value.lower() in ("processes", "multiprocessing"):
            raise ValueError("to run in processes on this machine, give their number as workers")
        return LOCAL_SCHEDULERS.get(value.lower(), value)
    if is_client(value):
        if value.asynchronous:
            raise ValueError("an asynchronous Client cannot be used; give its scheduler's address")
        if value.scheduler is None:
            raise ValueError("this Client is closed")
        return LiveAddress(value.scheduler.address, value)
    if isinstance(value, _Cluster):
        return LiveAddress(value.scheduler_address, value)
    raise ValueError(f"expected an address, a Client, a cluster, {THREADS!r} or {SYNCHRONOUS!r}")


def names_cluster(scheduler: str | None) -> bool:
    return bool(scheduler) and scheduler not in LOCAL_SCHEDULERS

"""Telling an adaptive cluster how many workers our runs need.

Dask sizes such a cluster by the tasks that wait. A run has none before it has a worker to plan for, and a
fit has no more than its workers can take, so Dask alone would neither start nor grow, and would retire
workers between two graphs.
"""

import math
from typing import Any

from distributed import Client, SchedulerPlugin

from tensormill.engine.execution.preflight import ask
from tensormill.spec.errors import RunError

_NAME = "tensormill-reservations"


class _Reservations(SchedulerPlugin):
    """Raises the scheduler's adaptive target while any run has a reservation."""

    def __init__(self, scheduler: Any) -> None:
        self.threads: dict[tuple[str, str], int] = {}
        """By client and run."""
        self._scheduler, self._dasks_target = scheduler, scheduler.adaptive_target
        # Dask has no hook for the target. Cluster objects call the handler, and its HTTP API the method.
        scheduler.adaptive_target = scheduler.handlers["adaptive_target"] = self._target

    def _target(self, target_duration: float | None = None) -> int:
        target, workers = self._dasks_target(target_duration), self._scheduler.workers.values()
        if not self.threads:
            return target
        if not workers:
            return max(target, 1)  # The first worker shows how many threads each has.
        wanted = math.ceil(max(self.threads.values()) / min(worker.nthreads for worker in workers))
        return max(target, wanted, len(workers))

    def remove_client(self, scheduler: Any, client: str) -> None:
        self.threads = {key: threads for key, threads in self.threads.items() if key[0] != client}


def _reserve_on_scheduler(client: str, run: str, threads: int, dask_scheduler: Any) -> None:
    if _NAME not in dask_scheduler.plugins:
        dask_scheduler.add_plugin(_Reservations(dask_scheduler), name=_NAME)
    reserved = dask_scheduler.plugins[_NAME].threads
    if threads:
        reserved[client, run] = threads
    else:
        reserved.pop((client, run), None)


def most_workers(client: Client) -> float:
    """Return how far the client's cluster adapts; 0 if it does not, or is known only by its address."""
    adaptive = getattr(client.cluster, "_adaptive", None)  # Dask keeps it nowhere public.
    return adaptive.maximum if adaptive and adaptive.periodic_callback else 0


def reserve(client: Client, run: str, threads: int) -> None:
    """Ask for so many threads, until the client leaves or asks for none. A fixed cluster ignores it."""
    try:
        if client.status != "running":
            raise ConnectionError
        ask(client, client.run_on_scheduler, _reserve_on_scheduler, client.id, run, threads)
    except OSError:
        raise RunError("the connection to the scheduler was lost") from None

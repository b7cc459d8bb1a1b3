"""Which workers a cluster has, which lanes each runs, and waiting for them without waiting for ever."""

import asyncio
import concurrent.futures
import itertools
import sys
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from distributed import Client
from distributed.comm import CommClosedError

from tensormill.engine.execution.membership import Membership
from tensormill.engine.execution.messages import RunLostError
from tensormill.engine.execution.wiring import restart_workers
from tensormill.spec import progress
from tensormill.spec.errors import RunError

WORKER_WAIT_SECONDS = 300
"""How long a run waits while the cluster has no worker."""
GIVE_UP_SECONDS = 20
"""A worker that sends the scheduler no heartbeat for so long, while a sweep waits, is given up."""
_ROLL_CALL_SECONDS = 1
_SCHEDULER_LOST = "the connection to the scheduler was lost"


def stop_if_interrupted() -> None:
    """Raise again the interrupt for which a last checkpoint is being saved. The one before it stays."""
    if isinstance(interrupt := sys.exception(), KeyboardInterrupt):
        raise interrupt


class Roster:
    def __init__(self, client: Client, members: Membership) -> None:
        self._client, self._members = client, members
        self.workers: dict[str, Any] = {}
        self.homes: list[str] = []
        """The workers that lanes are dealt to. One that has left keeps its place until another joins."""
        self._last_call = self._last_worker = time.monotonic()

    def call(self) -> None:
        """Ask the scheduler for its workers. One that has joined takes the lanes of one that has left."""
        try:
            if self._client.status != "running":
                raise ConnectionError
            # Unlike `scheduler_info`, this fails when the scheduler is gone.
            self.workers = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
        except OSError:
            raise RunError(_SCHEDULER_LOST) from None
        self._members.review(self.workers)
        self._last_call = time.monotonic()
        if self.workers:
            self._last_worker = self._last_call
        else:
            stop_if_interrupted()
            if self._last_call - self._last_worker > WORKER_WAIT_SECONDS:
                raise RunError(f"the cluster has had no worker for {WORKER_WAIT_SECONDS} seconds")
        idle = iter(sorted(self.workers.keys() - self.homes))
        self.homes = [home if home in self.workers else next(idle, home) for home in self.homes]

    def call_if_due(self) -> bool:
        if is_due := time.monotonic() - self._last_call >= _ROLL_CALL_SECONDS:
            self.call()
        return is_due

    def wait_for_a_worker(self) -> None:
        self.call()
        while not self.workers:
            progress.report("waiting for a worker", 0, 1)
            time.sleep(_ROLL_CALL_SECONDS / 4)
            self.call()

    def living_homes(self) -> list[str]:
        """Return the homes, with the others standing in for those that have left."""
        others = itertools.cycle(sorted(self.workers))
        return [home if home in self.workers else next(others, home) for home in self.homes]

    def wait(self, work: Coroutine[Any, Any, Any], meanwhile: Callable[[], None] = lambda: None) -> Any:
        """Return the result of `work`. Dask alone would wait for ever for a worker to come back."""
        outcome = asyncio.run_coroutine_threadsafe(work, self._client.loop.asyncio_loop)
        try:
            while not concurrent.futures.wait([outcome], _ROLL_CALL_SECONDS / 4).done:
                self.call_if_due()
                meanwhile()
            return outcome.result()
        except CommClosedError:
            raise RunError(_SCHEDULER_LOST) from None
        finally:
            outcome.cancel()

    def wait_for_all(self, work: Coroutine[Any, Any, Any], needed: Sequence[str]) -> Any:
        """Like `wait`, but raise `RunLostError` if a `needed` worker leaves, or any falls silent."""
        heard: dict[str, tuple[float, int]] = {}
        looked = self._last_call

        def look() -> None:
            nonlocal looked
            if looked == self._last_call:
                return
            looked = self._last_call
            if gone := [address for address in needed if address not in self.workers]:
                raise RunLostError(f"worker {gone[0]} was lost")
            # Roll calls are counted, and not seconds, in case this process was suspended with the workers.
            for address, worker in self.workers.items():
                heartbeat, missed = heard.get(address, (None, 0))
                heard[address] = worker["last_seen"], missed + 1 if worker["last_seen"] == heartbeat else 0
            if silent := [at for at in self.workers if heard[at][1] * _ROLL_CALL_SECONDS >= GIVE_UP_SECONDS]:
                # Until the scheduler gives them up too, it will not compute their data again.
                self.wait(restart_workers(self._client, silent))
                raise RunLostError(f"worker {silent[0]} was silent for {GIVE_UP_SECONDS} seconds")

        return self.wait(work, look)

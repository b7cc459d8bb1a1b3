"""The workers of a run: checking those that join, noticing silent ones, and asking for more."""

import math
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from tensormill.engine.execution import preflight
from tensormill.engine.execution.wiring import enforce_worker_ttl, most_workers, reserve_on_scheduler
from tensormill.spec import progress
from tensormill.spec.errors import RunError, TensormillWarning
from tensormill.store.location import Location

ENTRIES_PER_THREAD = 4_000_000
"""A fit asks for a thread per so many nonzeros. With fewer, much of a sweep goes on the exchange."""
GROWTH_SECONDS = 30
"""How long a fit waits for the workers that it has asked for, which may be in a batch queue."""
RETURN_SECONDS = 60
"""A lost worker is often restarted at once, and planning without it would lay the tensor out twice more."""
SILENT_SECONDS = 10
"""Workers report to the scheduler twice a second, and in the largest clusters every five seconds."""


class Membership:
    """What one run knows of the cluster's workers. Its executor tells it of every roll call."""

    def __init__(self, client: Client) -> None:
        self._client, self._name = client, uuid.uuid4().hex
        self._heard: dict[str, tuple[float, float]] = {}
        """For each checked worker: its latest heartbeat by the scheduler's clock, and when we saw that."""
        self._paused_since: dict[str, float] = {}
        self._reported: set[str] = set()
        self._files: dict[Location, None] = {}
        self._count = 0
        self._losses: list[float] = []
        """When each worker left whose place no other has taken."""

    @property
    def expects_a_worker(self) -> bool:
        """Whether one has left so lately that it may be starting again."""
        return bool(self._losses) and time.monotonic() - self._losses[-1] < RETURN_SECONDS

    @contextmanager
    def reserving(self) -> Iterator[None]:
        """Make an adaptive cluster start a worker, and retire none until the block ends."""
        preflight.check_scheduler(self._client)
        self._reserve(1)
        try:
            yield
        finally:
            with suppress(RunError):  # The reservation also ends with the client or the scheduler.
                self._reserve(0)

    def grow_for(self, entries: int, threads_each: int, count_workers: Callable[[], int]) -> None:
        """Ask for workers to suit a fit of so many nonzeros, and wait a while if they are coming."""
        if (threads := math.ceil(entries / ENTRIES_PER_THREAD)) > 1:
            self._reserve(threads)
        wanted = int(min(math.ceil(threads / threads_each), most_workers(self._client)))
        deadline = time.monotonic() + GROWTH_SECONDS
        while (present := count_workers()) < wanted and time.monotonic() < deadline:
            progress.report("waiting for more workers", present, wanted)
            time.sleep(0.25)

    def _reserve(self, threads: int) -> None:
        """Ask for so many threads, until the client leaves or asks for none. A fixed cluster ignores it."""
        self._on_scheduler(reserve_on_scheduler, self._client.id, self._name, threads)

    def _on_scheduler(self, function: Callable[..., Any], *args: Any) -> None:
        client = self._client
        try:
            if client.status != "running":
                raise ConnectionError
            preflight.ask(client, client.run_on_scheduler, function, *args)
        except OSError:
            raise RunError("the connection to the scheduler was lost") from None

    def check_sees(self, files: Sequence[Location]) -> None:
        """Stop unless every worker, and later each that joins, finds these files as the caller does."""
        preflight.check_files(self._client, files)
        self._files |= dict.fromkeys(files)

    def review(self, workers: Mapping[str, Any]) -> None:
        """Check the new ones among the scheduler's `workers`, and warn of those that are silent or paused."""
        now = time.monotonic()
        gained, self._count = len(workers) - self._count, len(workers)
        self._losses = self._losses[gained:] if gained >= 0 else self._losses + [now] * -gained
        paused = [address for address, worker in workers.items() if worker.get("status") == "paused"]
        self._paused_since = {address: self._paused_since.get(address, now) for address in paused}
        for address, since in self._paused_since.items():
            if now - since > SILENT_SECONDS:
                self._warn_once(
                    f"worker {address} has been paused for {SILENT_SECONDS} seconds, as its memory is nearly "
                    "full; it starts no task until it has room, or is restarted"
                )
        silent = []
        for address in workers.keys() & self._heard:
            heartbeat, seen = self._heard[address]
            if workers[address]["last_seen"] != heartbeat:
                self._heard[address] = workers[address]["last_seen"], now
            elif now - seen > SILENT_SECONDS:
                silent.append(address)
        if silent:
            self._note_silence(silent)
        if joined := sorted(workers.keys() - self._heard):
            preflight.check_versions(self._client, joined)
            if self._files:
                preflight.check_files(self._client, list(self._files), joined)
            self._heard |= {address: (workers[address]["last_seen"], now) for address in joined}

    def _note_silence(self, addresses: list[str]) -> None:
        if isinstance(interrupt := sys.exception(), KeyboardInterrupt):
            # The run is saving its last checkpoint, which would wait for this worker. The one before stays.
            raise interrupt
        for address in addresses:
            self._warn_once(
                f"worker {address} has been silent for {SILENT_SECONDS} seconds; "
                "the run goes on when it answers, or when the scheduler gives it up"
            )
        self._on_scheduler(enforce_worker_ttl)

    def _warn_once(self, message: str) -> None:
        if message not in self._reported:
            self._reported.add(message)
            warnings.warn(message, TensormillWarning, stacklevel=2)

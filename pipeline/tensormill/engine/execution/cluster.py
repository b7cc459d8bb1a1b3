"""Running graphs on `distributed`. Imported only when a cluster is used."""

import asyncio
import concurrent.futures
import time
import warnings
from collections import defaultdict
from collections.abc import Coroutine, Sequence
from typing import Any

import dask
from distributed import Client
from distributed.comm import CommClosedError

from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import Graph, Key, Node, Remote
from tensormill.engine.execution.membership import Membership
from tensormill.engine.execution.resources import Resources
from tensormill.spec import progress
from tensormill.spec.errors import RunError
from tensormill.store.location import Location
from tensormill.store.spill import resident
from tensormill.store.tensors import DaskPartition, Partition, TensorData

WORKER_WAIT_SECONDS = 300
"""How long a run waits while the cluster has no worker."""
_ROLL_CALL_SECONDS = 1
_RESIZED = 1.5
_SCHEDULER_LOST = "the connection to the scheduler was lost"


class ClusterExecutor(Executor):
    def __init__(self, client: Client, memory_limit: int | None, members: Membership) -> None:
        self._client, self._memory_limit, self._members = client, memory_limit, members
        self._most_entries = 0
        self._workers: dict[str, Any] = {}
        self._homes: list[str] = []
        self._is_pass = False
        self._seen_stores: set[Location] = set()
        self._last_call = self._last_worker = time.monotonic()
        self._roll_call()
        while not self._workers:
            progress.report("waiting for a worker", 0, 1)
            time.sleep(_ROLL_CALL_SECONDS / 4)
            self._roll_call()
        self._take_stock()

    def _roll_call(self) -> None:
        """Ask the scheduler for its workers. One that has joined takes the lanes of one that has left."""
        try:
            if self._client.status != "running":
                raise ConnectionError
            # Unlike `scheduler_info`, this fails when the scheduler is gone.
            self._workers = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
        except OSError:
            raise RunError(_SCHEDULER_LOST) from None
        self._members.review(self._workers)
        self._last_call = time.monotonic()
        if self._workers:
            self._last_worker = self._last_call
        elif self._last_call - self._last_worker > WORKER_WAIT_SECONDS:
            raise RunError(f"the cluster has had no worker for {WORKER_WAIT_SECONDS} seconds")
        idle = iter(sorted(self._workers.keys() - self._homes))
        self._homes = [home if home in self._workers else next(idle, home) for home in self._homes]

    def _take_stock(self) -> None:
        self._homes, workers = sorted(self._workers), self._workers.values()
        limits = [self._memory_limit, *(worker["memory_limit"] for worker in workers)]
        memory = min(filter(None, [*limits, 2**60]))
        threads = min(worker["nthreads"] for worker in workers)
        self.resources = Resources(len(workers), threads, memory, shares_memory=False)

    def is_resized(self) -> bool:
        self._members.ask_for_workers(self._most_entries)
        self._roll_call()
        fewer, more = sorted([len(self._workers), self.resources.workers])
        if resized := 0 < _RESIZED * fewer <= more:
            self._take_stock()
        return resized

    def check_sees(self, files: Sequence[Location]) -> None:
        self._members.check_sees(files)

    def check_sees_store(self, tensor: TensorData) -> None:
        self._most_entries = max(self._most_entries, tensor.nnz)
        if tensor.origin and (manifest := tensor.origin.manifest) not in self._seen_stores:
            self.check_sees([manifest])
            self._seen_stores.add(manifest)

    def compute_pass(self, nodes: Sequence[Node], name: str, *, stage: str | None = None) -> None:
        self._is_pass = True
        try:
            self.compute(nodes, name, stage=stage)
        finally:
            self._is_pass = False

    def _run(self, graph: Graph, keys: list[Key], stage: str | None) -> Sequence[Any]:
        if time.monotonic() - self._last_call > _ROLL_CALL_SECONDS:
            self._roll_call()
        # A lane prefers one worker, so that its nonzeros never move; if that one is lost any will do.
        homes = {
            key: [self._homes[lane // self.resources.threads % len(self._homes)]]
            for key, lane in graph.lanes.items()
            if lane is not None and not (self.scratch or self._is_pass)
        }
        home_of = defaultdict(list, homes).__getitem__
        with dask.annotate(workers=home_of, allow_other_workers=True), warnings.catch_warnings():
            # A tensor may travel inside its graph, since scattered data cannot be recomputed.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures = self._client.get(graph.tasks, keys, sync=False)
        try:
            if self.scratch:
                # Handles come to the caller: a lost one could not be made again, as its inputs' files go.
                return self._gather(futures, stage)
            if stage is not None:
                self._watch(_all_done(futures), futures, stage)
        except BaseException:
            for future in futures:
                future.release()  # The traceback would keep their tasks running.
            raise
        return list(map(Remote, futures))

    def _gather(self, futures: list[Any], stage: str | None = None) -> list[Any]:
        return list(self._watch(self._client.gather(futures, asynchronous=True), futures, stage))

    def _watch(self, waiting: Coroutine[Any, Any, Any], futures: list[Any], stage: str | None) -> Any:
        """Return the result of `waiting`. Dask alone would wait for ever for a worker to come back."""
        outcome = asyncio.run_coroutine_threadsafe(waiting, self._client.loop.asyncio_loop)
        try:
            while True:
                is_done = concurrent.futures.wait([outcome], _ROLL_CALL_SECONDS / 4).done
                if stage is not None:
                    progress.report(stage, sum(future.done() for future in futures), len(futures))
                if is_done:
                    return outcome.result()
                self._roll_call()
        except CommClosedError:
            raise RunError(_SCHEDULER_LOST) from None
        finally:
            outcome.cancel()

    def values(self, nodes: Sequence[Node]) -> list[Any]:
        futures = [node.result.future for node in nodes if type(node.result) is Remote]
        fetched = iter(self._gather(futures) if futures else [])
        return [next(fetched) if type(node.result) is Remote else resident(node.result) for node in nodes]

    def load(self, partition: Partition | Node, lane: int) -> Node:
        if isinstance(partition, DaskPartition):
            return held(Remote(self._client.compute(partition.delayed)))
        return super().load(partition, lane)


async def _all_done(futures: list[Any]) -> None:
    """Raise the first error at once, and fetch no result."""

    async def done(future: Any) -> None:
        if error := await future.exception(asynchronous=True):
            raise error

    await asyncio.gather(*map(done, futures))

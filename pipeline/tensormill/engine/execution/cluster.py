"""Running graphs on `distributed`. Imported only when a cluster is used.

A single pass is plain tasks. Sweeps, and whatever reads their results, go through the exchange.
"""

import asyncio
import itertools
import random
import time
import warnings
import weakref
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import dask
from distributed import Client

from tensormill.engine.execution.exchange import Exchange, Seating
from tensormill.engine.execution.executor import Executor, Purpose, held, identity
from tensormill.engine.execution.graph import Node, Remote, Trace, trace
from tensormill.engine.execution.lineage import Resident, remake
from tensormill.engine.execution.membership import Membership
from tensormill.engine.execution.messages import RunLostError
from tensormill.engine.execution.resources import Resources
from tensormill.engine.execution.roster import Roster, stop_if_interrupted
from tensormill.engine.execution.shares import Values
from tensormill.engine.execution.tasks import as_tasks
from tensormill.engine.execution.wiring import Connection
from tensormill.spec import progress
from tensormill.spec.errors import RunError, TensormillWarning
from tensormill.store.location import Location
from tensormill.store.spill import resident
from tensormill.store.tensors import DaskPartition, Partition, TensorData

MOST_ATTEMPTS = 10
"""A graph that loses a worker so many times in a row is probably what kills them."""
_RESIZED = 1.5
_RETRY_SECONDS = 0.2


class ClusterExecutor(Executor):
    def __init__(self, client: Client, memory_limit: int | None, members: Membership) -> None:
        self._client, self._memory_limit, self._members = client, memory_limit, members
        self._seen_stores: set[Location] = set()
        self._roster = Roster(client, members)
        self._is_sweeping = False
        self._exchange: Exchange | None = None
        self._connection: Connection | None = None
        self._futures = weakref.WeakSet[Any]()
        # Small fits use few workers, so those that share a cluster should not all begin with the same.
        self._first_home = random.SystemRandom().randrange(1 << 16)
        self._roster.wait_for_a_worker()
        self._take_stock()

    def _take_stock(self) -> None:
        self._roster.homes, workers = sorted(self._roster.workers), self._roster.workers.values()
        limits = [self._memory_limit, *(worker["memory_limit"] for worker in workers)]
        memory = min(filter(None, [*limits, 2**60]))
        threads = min(worker["nthreads"] for worker in workers)
        self.resources = Resources(len(workers), threads, memory, shares_memory=False)

    def grow_for(self, entries: int) -> None:
        def count_workers() -> int:
            self._roster.wait_for_a_worker()
            return len(self._roster.workers)

        self._members.grow_for(entries, self.resources.threads, count_workers)
        self._take_stock()

    def is_resized(self) -> bool:
        self._roster.call()
        if self._members.expects_a_worker:
            return False
        fewer, more = sorted([len(self._roster.workers), self.resources.workers])
        if resized := 0 < _RESIZED * fewer <= more:
            self._end_run()
            self._take_stock()
        return resized

    def regroup(self) -> None:
        if self._exchange and self._exchange.seating.homes != self._roster.living_homes():
            self._end_run()

    def close(self) -> None:
        try:
            self._end_run()
        finally:
            for future in list(self._futures):
                future.release()  # A traceback or a cycle would keep its task running, or its data held.

    def _end_run(self) -> None:
        connection, self._exchange, self._connection = self._connection, None, None
        if connection:
            connection.close()

    @contextmanager
    def sweeping(self) -> Iterator[None]:
        was_sweeping, self._is_sweeping = self._is_sweeping, True
        try:
            yield
        finally:
            self._is_sweeping = was_sweeping

    def check_sees(self, files: Sequence[Location]) -> None:
        self._members.check_sees(files)

    def check_sees_store(self, tensor: TensorData) -> None:
        if (origin := tensor.whole.origin) and (manifest := origin.manifest) not in self._seen_stores:
            self.check_sees([manifest])
            self._seen_stores.add(manifest)

    def compute_delayed(self, tasks: Sequence[Any], stage: str) -> list[Any]:
        self._futures.update(futures := self._client.compute(list(tasks)))
        return self._gather(futures, _reporter(stage, futures, []))

    def load(self, partition: Partition | Node, lane: int) -> Node:
        if isinstance(partition, DaskPartition):
            self._futures.add(future := self._client.compute(partition.delayed))
            return held(Remote(future))
        return super().load(partition, lane)

    def values(self, nodes: Sequence[Node]) -> list[Any]:
        results = [node.result for node in nodes]
        futures = [result.future for result in results if type(result) is Remote]
        gathered = iter(self._gather(futures) if futures else [])
        copies = [
            Node(identity, held(result), lane=result.lane) for result in results if type(result) is Resident
        ]
        graph = trace(copies)
        fetched = self._exchanged(graph, graph.outputs.values(), whole=True) if copies else {}
        sources = {Remote: gathered, Resident: (fetched[graph.outputs[copy]] for copy in copies)}
        return [
            next(sources[type(result)]) if type(result) in sources else resident(result) for result in results
        ]

    def _run(self, graph: Trace, purpose: Purpose, folder: Location | None) -> Values:
        self._roster.call_if_due()
        # Factors in scratch files are not exchanged: any free thread reads them, which evens out the work.
        is_sweep = self._is_sweeping and not (purpose.is_pass or folder)
        if not (is_sweep or _held_in(graph, Resident)):
            return self._as_tasks(graph, purpose, folder)
        if purpose.stage:
            progress.report(purpose.stage, 0, 1)
        fetched = graph.outputs.keys() if folder else graph.outputs.keys() & purpose.fetched
        results = self._exchanged(graph, [graph.outputs[node] for node in fetched], bool(folder), folder)
        if purpose.stage:
            progress.report(purpose.stage, 1, 1)
        return results

    def _as_tasks(self, graph: Trace, purpose: Purpose, folder: Location | None) -> Values:
        if self._exchange:
            with suppress(RunLostError):  # The next sweep finds that out too.
                self._exchange.free_released()
        name = f"{self.name}-{purpose.name}"
        tasks, lanes, places = as_tasks(graph, name, remote=not folder, scratch=folder)
        homes: dict[Any, list[str]] = defaultdict(list)
        present, threads = sorted(self._roster.workers), self.resources.threads
        if not (folder or purpose.is_pass):
            # A lane prefers one worker, so that its nonzeros never move; if that one is lost any will do.
            seating = Seating(self._roster.homes, threads, self._first_home)
            homes |= {key: [seating.home_of(lane)] for key, lane in lanes.items()}
        elif not folder and len(set(lanes.values())) <= 2 * len(present) * threads:
            # Dask queues only larger groups. These it would all run where a shared argument lies.
            homes |= {key: [Seating(present, 1).home_of(lane)] for key, lane in lanes.items()}
        keys = list(dict.fromkeys(key for key, _ in places.values()))
        # A pass that ends in one total would show no progress, if only that were watched.
        others = list(tasks.keys() - set(keys)) if purpose.is_pass and purpose.stage else []
        with dask.annotate(workers=homes.__getitem__, allow_other_workers=True), warnings.catch_warnings():
            # A tensor may travel inside its graph, since scattered data cannot be recomputed.
            warnings.filterwarnings("ignore", "Sending large graph")
            futures, on_the_way = self._client.get(tasks, [keys, others], sync=False)
        self._futures.update([*futures, *on_the_way])
        report = _reporter(purpose.stage, futures, on_the_way)
        try:
            # With a folder, handles come here: a lost one could not be made again, as its inputs' files go.
            results = self._gather(futures, report) if folder else list(map(Remote, futures))
            if purpose.stage and not folder:
                self._watch(_all_done(futures), report)
        except BaseException:
            for future in (*futures, *on_the_way):
                future.release()  # The traceback would keep their tasks running.
            raise
        by_key = dict(zip(keys, results, strict=True))
        return {
            step: by_key[key] if item is None else by_key[key][item] for step, (key, item) in places.items()
        }

    def _gather(self, futures: list[Any], report: Callable[[], None] = lambda: None) -> list[Any]:
        return list(self._watch(self._client.gather(futures, asynchronous=True), report))

    def _watch(self, work: Any, report: Callable[[], None]) -> Any:
        result = self._roster.wait(work, report)
        report()
        return result

    def _exchanged(
        self, graph: Trace, fetched: Collection[int], whole: bool = False, folder: Location | None = None
    ) -> Values:
        """Run a graph through the exchange. If that is lost, a new one first makes the inputs again."""
        for attempt in itertools.count(1):
            try:
                exchange = self._exchange or self._open()
                if lost := [value for value in _held_in(graph, Resident) if not exchange.has(value)]:
                    remake(lost, exchange.has, self._remake)
                return self._once(graph, fetched, whole, folder)
            except RunLostError as error:
                reason = str(error)
            self._end_run()
            stop_if_interrupted()
            if attempt == MOST_ATTEMPTS:
                raise RunError(f"the cluster could not finish the work in {attempt} attempts: {reason}")
            if attempt == 1:
                message = f"{reason}; the fit repeats its sweeps since the last checkpoint, and goes on"
                warnings.warn(message, TensormillWarning, stacklevel=2)
            time.sleep(attempt * _RETRY_SECONDS)  # The scheduler may not know yet.
        raise AssertionError

    def _remake(self, nodes: list[Node]) -> None:
        progress.report("repeating lost sweeps", 0, 1)
        results = self._once(graph := trace(nodes), (), False, None)
        for node, step in graph.outputs.items():
            node.hold(results[step])

    def _once(self, graph: Trace, fetched: Collection[int], whole: bool, folder: Location | None) -> Values:
        assert self._exchange
        futures = [value.future for value in _held_in(graph, Remote) if value.future.status != "finished"]
        if futures:
            self._roster.wait_for_all(_all_done(futures), self._exchange.seating.workers)
            if any(future.cancelled() for future in futures):
                self._roster.call()  # A lost scheduler cancels them too, and has a message of its own.
                raise RunError("the run's tasks were cancelled, as they are when the cluster is restarted")
        return self._exchange.run(graph, fetched, whole=whole, scratch=folder)

    def _open(self) -> Exchange:
        self._end_run()  # An interrupt may have left one half open.
        roster = self._roster
        roster.wait_for_a_worker()
        seating = Seating(roster.living_homes(), self.resources.threads, self._first_home)
        workers = seating.workers
        self._connection = connection = Connection(self._client, f"{self.name}-sweeps", workers)
        roster.wait_for_all(connection.open(), workers)
        self._exchange = Exchange(
            seating, lambda orders: roster.wait_for_all(connection.deliver(orders), workers)
        )
        return self._exchange


def _held_in(graph: Trace, kind: type) -> list[Any]:
    return [graph.operands[number] for number in graph.held if type(graph.operands[number]) is kind]


def _reporter(stage: str | None, outputs: list[Any], on_the_way: list[Any]) -> Callable[[], None]:
    """Return a function that reports the finished tasks, and drops them from `on_the_way` to free memory."""
    total = len(outputs) + len(on_the_way)

    def report() -> None:
        on_the_way[:] = [future for future in on_the_way if not future.done()]
        if stage is not None:
            left = sum(not future.done() for future in outputs)
            progress.report(stage, total - left - len(on_the_way) if left else total, total)

    return report


async def _all_done(futures: list[Any]) -> None:
    """Raise the first error at once, and fetch no result."""

    async def done(future: Any) -> None:
        if error := await future.exception(asynchronous=True):
            raise error

    await asyncio.gather(*map(done, futures))

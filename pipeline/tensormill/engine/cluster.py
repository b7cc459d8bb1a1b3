"""Running graphs on `distributed`. Imported only when a cluster is used."""

import logging
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, as_completed
from distributed.client import FutureCancelledError

from tensormill.engine.executor import Executor, identity
from tensormill.engine.graph import Node, compile_graph, small
from tensormill.spec import progress
from tensormill.spec.errors import InputError, RunError
from tensormill.spec.options import ComputeOptions
from tensormill.store.tensors import Partition

CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 300


class ClusterExecutor(Executor):
    def __init__(self, client: Client) -> None:
        self._client = client
        if not client.nthreads():
            progress.report("waiting for a worker", 0, 1)
            try:
                client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
            except TimeoutError:
                raise RunError(f"no worker joined the cluster in {WORKER_WAIT_SECONDS} seconds") from None
        workers = client.scheduler_info(n_workers=-1)["workers"]
        self._addresses = sorted(workers)
        self.workers, self.shares_memory = len(workers), False
        self.threads = min(worker["nthreads"] for worker in workers.values())
        self.memory = sum(worker["memory_limit"] or 2**60 for worker in workers.values())

    def compute(self, nodes: Sequence[Node], name: str, *, stage: str | None = None) -> None:
        graph = compile_graph(nodes, name, remote=True)
        if not graph.tasks:
            return
        keys = [key for key, _ in graph.outputs.values()]
        # A lane prefers one worker, so that its nonzeros never move; if that one is lost any will do.
        homes = {
            key: [self._addresses[lane // self.threads % self.workers]]
            for key, lane in graph.lanes.items()
            if lane is not None
        }
        with (
            dask.annotate(workers=defaultdict(list, homes).__getitem__, allow_other_workers=True),
            _sending_data(),
        ):
            futures = self._client.get(graph.tasks, keys, sync=False)
        for node, future in zip(graph.outputs, futures, strict=True):
            node.hold(future)
        if stage is not None:
            progress.report(stage, 0, len(futures))
            for done, future in enumerate(as_completed(futures, loop=self._client.loop), 1):
                if future.status in ("error", "cancelled"):
                    try:
                        future.result()
                    finally:
                        self._client.cancel(futures)
                progress.report(stage, done, len(futures))

    def values(self, nodes: Sequence[Node]) -> list[Any]:
        return list(self._client.gather([node.result for node in nodes]))

    def cut_ancestry(self, nodes: Sequence[Node]) -> None:
        """Each value passes through the client into a task of its own, which a lost worker can run again."""
        for node in nodes:
            (value,) = self.values([node])
            copy = Node(identity, value, lane=node.lane)
            self.compute([copy], "state")
            node.hold(copy.result)

    def load(self, partition: Partition, lane: int) -> Node:
        if (delayed := getattr(partition, "delayed", None)) is None:
            return super().load(partition, lane)
        node = small(identity)
        node.hold(self._client.compute(delayed))
        return node


@contextmanager
def _sending_data() -> Iterator[None]:
    """A tensor given in memory travels inside its graph on purpose: scattered data cannot be recomputed."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


@contextmanager
def on_cluster(options: ComputeOptions, active: Client | None) -> Iterator[Executor]:
    with ExitStack() as stack:
        client = active
        if options.workers:
            cluster = LocalCluster(
                n_workers=options.workers,
                threads_per_worker=options.threads or max(1, CPU_COUNT // options.workers),
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            client = stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
        elif options.scheduler:
            try:
                client = Client(options.scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            except ValueError as error:
                raise InputError(f"{options.scheduler} is not a scheduler's address: {error}") from None
            except OSError:
                raise RunError(f"cannot reach a Dask scheduler at {options.scheduler}") from None
            stack.callback(client.close)
        try:
            yield ClusterExecutor(client)
        except (KilledWorker, FutureCancelledError) as error:
            raise RunError(f"the cluster could not finish the work: {error}") from error

"""What runs graphs: the interface, and Dask's threaded scheduler behind it."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import dask.local
import psutil

from tensormill.engine.graph import Node, compile_graph, small
from tensormill.spec import progress
from tensormill.store.tensors import Partition

Result = TypeVar("Result")
_FAN_IN = 8


class Executor(ABC):
    workers: int
    threads: int
    """Per worker. Lanes are dealt out a worker at a time."""
    memory: int
    """Bytes, over all workers."""
    shares_memory: bool

    @abstractmethod
    def compute(self, nodes: Sequence[Node], name: str, *, stage: str | None = None) -> None:
        """Run one graph and hold `nodes` where they were made. With `stage`, wait and report progress."""

    @abstractmethod
    def values(self, nodes: Sequence[Node]) -> list[Any]:
        """Bring held nodes to the caller."""

    @abstractmethod
    def cut_ancestry(self, nodes: Sequence[Node]) -> None:
        """Let the scheduler forget the tasks that led to these held nodes."""

    def load(self, partition: Partition, lane: int) -> Node:
        return Node(partition.load, lane=lane)

    def fetch(self, *nodes: Node, keep: Iterable[Node] = (), name: str = "fetch") -> list[Any]:
        """Compute `nodes` and return their values, holding `keep` from the same graph."""
        self.compute([*nodes, *keep], name)
        return self.values(nodes)

    def map(
        self, function: Callable[..., Result], calls: Iterable[tuple[Any, ...]], stage: str
    ) -> list[Result]:
        """One task per tuple of arguments. Every result comes back, so each should be small."""
        nodes = [Node(function, *args, lane=lane) for lane, args in enumerate(calls)]
        self.compute(nodes, _task_name(stage), stage=stage)
        return self.values(nodes)

    def reduce(self, nodes: Sequence[Node], combine: Callable[[list[Result]], Result], stage: str) -> Result:
        """Combine lazy values in their order, a few at a time, so that they are never all in memory."""
        lanes = itertools.count(-1, -1)
        while len(nodes) > 1:
            groups = [nodes[first : first + _FAN_IN] for first in range(0, len(nodes), _FAN_IN)]
            nodes = [Node(_combine, combine, *group, lane=next(lanes)) for group in groups]
        self.compute(nodes, _task_name(stage), stage=stage)
        result: Result = self.values(nodes)[0]
        return result

    def map_reduce(
        self,
        function: Callable[..., Result],
        calls: Iterable[tuple[Any, ...]],
        combine: Callable[[list[Result]], Result],
        stage: str,
    ) -> Result:
        return self.reduce(
            [Node(function, *args, lane=lane) for lane, args in enumerate(calls)], combine, stage
        )

    def share(self, value: Any) -> Node:
        """Send a large argument once, rather than inside each task that reads it."""
        node = small(identity, value)
        self.compute([node], "shared")
        return node


def identity(value: Any) -> Any:
    return value


def _combine(combine: Callable[[list[Result]], Result], *parts: Result) -> Result:
    return combine(list(parts))


def _task_name(stage: str) -> str:
    return stage.replace(" ", "_")


class _WorkingCaller:
    """Runs the last task of each round that Dask hands out on the scheduling thread itself.

    With a thread for every lane there is nothing to schedule meanwhile, and a hand-over to a sleeping
    thread and back takes as long as a small tensor's product.
    """

    def __init__(self, pool: ThreadPoolExecutor) -> None:
        self._pool, self._expected = pool, 0

    def expect(self, *_: object) -> None:
        self._expected += 1

    def submit(self, function: Callable[..., Any], /, *args: Any) -> Future[Any]:
        self._expected -= 1
        return (self._pool if self._expected else dask.local.synchronous_executor).submit(function, *args)


class ThreadExecutor(Executor):
    def __init__(self, pool: ThreadPoolExecutor, threads: int) -> None:
        self._pool = pool
        self.workers, self.threads, self.shares_memory = 1, threads, True
        self.memory = psutil.virtual_memory().total

    def compute(self, nodes: Sequence[Node], name: str, *, stage: str | None = None) -> None:
        graph = compile_graph(nodes, name, remote=False)
        if not graph.tasks:
            return
        keys = list({key: None for key, _ in graph.outputs.values()})
        submit, callbacks = self._pool.submit, []
        if len(set(graph.lanes.values()) - {None}) <= self.threads:
            caller = _WorkingCaller(self._pool)
            submit, callbacks = caller.submit, [(None, None, caller.expect, None, None)]
        if stage is not None:
            done = itertools.count(1)
            progress.report(stage, 0, len(graph.tasks))
            callbacks.append(
                (None, None, None, lambda *_: progress.report(stage, next(done), len(graph.tasks)), None)
            )
        values = dask.local.get_async(
            submit, self.threads, graph.tasks, keys, callbacks=callbacks, chunksize=1
        )
        results = dict(zip(keys, values, strict=True))
        for node, (key, item) in graph.outputs.items():
            node.hold(results[key] if item is None else results[key][item])

    def values(self, nodes: Sequence[Node]) -> list[Any]:
        return [node.result for node in nodes]

    def cut_ancestry(self, nodes: Sequence[Node]) -> None:
        """A value held on threads has none."""

"""What runs graphs: the interface, and Dask's threaded scheduler behind it."""

import itertools
import uuid
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import dask.local

from tensormill.engine.execution.graph import Node, Trace, small, trace
from tensormill.engine.execution.replay import replay
from tensormill.engine.execution.resources import Resources
from tensormill.engine.execution.tasks import as_tasks
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.spec import progress
from tensormill.spec.errors import TensormillError
from tensormill.store.location import Location
from tensormill.store.spill import Spilled, resident
from tensormill.store.tensors import MappedPartition, Measure, Partition, TensorData, arguments_at

Result = TypeVar("Result")
Calls = Iterable[tuple[Any, ...]]
Combine = Callable[[list[Result]], Result]
_TASKS_PER_THREAD = 64
"""Enough to even out calls of unlike lengths."""
_FAN_IN = 8


class Purpose(NamedTuple):
    """What a graph is run for."""

    name: str
    stage: str | None = None
    """If set, the caller waits and progress is reported."""
    is_pass: bool = False
    fetched: Sequence[Node] = ()
    """Nodes whose values the caller asks for next."""


class Executor(ABC):
    resources: Resources
    name = "tensormill"
    """The names of tasks begin with this."""
    scratch: Location | None = None
    """While this is set, large values live in files there, and held nodes have handles to them."""

    @property
    def has_ancestry(self) -> bool:
        """Whether a held node keeps the graphs that led to it, so that a lost worker's part can be redone."""
        return not (self.resources.shares_memory or self.scratch)

    def compute(self, nodes: Sequence[Node], name: str, *, stage: str | None = None) -> None:
        """Run one graph and hold `nodes` where they were made. With `stage`, wait and report progress."""
        self._compute(nodes, Purpose(name, stage))

    def compute_pass(self, nodes: Sequence[Node], name: str, *, stage: str | None = None) -> None:
        """Like `compute`, for lanes that any worker may run, even one that has yet to join."""
        self._compute(nodes, Purpose(name, stage, is_pass=True))

    def _compute(self, nodes: Sequence[Node], purpose: Purpose) -> None:
        if not (graph := trace(nodes)).shape:
            return
        folder = self.scratch and self.scratch / uuid.uuid4().hex
        results = self._run(graph, purpose, folder)
        for node, step in graph.outputs.items():
            node.hold(results[step])
        if folder:
            _keep_while_held(folder, list(results.values()))

    @abstractmethod
    def _run(self, graph: Trace, purpose: Purpose, folder: Location | None) -> dict[int, Any]:
        """Return the outputs' results by step. With a `folder`, large ones are there, not on workers."""

    def sweeping(self) -> AbstractContextManager[None]:
        """Return a context for many graphs in a row, each of which reads what the last has left."""
        return nullcontext()

    def regroup(self) -> None:  # noqa: B027
        """Let workers that have joined take over from lost ones. Call it when the state is loaded afresh."""

    def close(self) -> None:  # noqa: B027
        """Give up whatever this executor still has on the workers."""

    def values(self, nodes: Sequence[Node]) -> list[Any]:
        """Bring held nodes to the caller."""
        return [resident(node.result) for node in nodes]

    def check_sees(self, files: Sequence[Location]) -> None:  # noqa: B027
        """Stop unless every worker finds these files as the caller does."""

    def check_sees_store(self, tensor: TensorData) -> None:  # noqa: B027
        """Stop unless every worker finds the store of the tensor, if it has one."""

    def grow_for(self, entries: int) -> None:  # noqa: B027
        """Before a fit of so many nonzeros is planned, make an adaptive cluster grow; update `resources`."""

    def is_resized(self) -> bool:
        """Return whether so many workers have come or gone that a new plan would pay; update `resources`."""
        return False

    def load(self, partition: Partition | Node, lane: int) -> Node:
        """Return the lazy entries of a partition."""
        if isinstance(partition, Node):
            return partition
        if isinstance(partition, MappedPartition):
            return Node(partition.function, self.load(partition.source, lane), *partition.args, lane=lane)
        return Node(partition.load, lane=lane)

    def over(
        self, tensor: TensorData | Sequence[Partition | Node], function: Callable[..., Result], *args: Any
    ) -> "Pass[Result]":
        """Return the lazy `function(entries, *args)` of every partition, each in a lane of its own."""
        if isinstance(tensor, TensorData):
            self.check_sees_store(tensor)
        partitions = tensor.partitions if isinstance(tensor, TensorData) else tensor
        calls = ((self.load(source, at), *arguments_at(at, args)) for at, source in enumerate(partitions))
        return self._pass(function, calls)

    def _pass(self, function: Callable[..., Result], calls: Calls) -> "Pass[Result]":
        return Pass(self, [Node(function, *args, lane=lane) for lane, args in enumerate(calls)])

    def measured(self, view: TensorData) -> TensorData:
        """Return a `TensorData.map` with true measures, from one pass, and without its empty partitions."""
        self.check_sees_store(view)
        return replace(view, partitions=self._measured(view.partitions))

    def derive(
        self, sources: Sequence[Partition | Node], function: Callable[..., Entries], *args: Any
    ) -> list[Partition]:
        """Return the `measured` partitions `function(source, *args)`, whose sources may be held nodes."""
        unknown = Measure(0, 0, "", 0, 0)
        return self._measured([MappedPartition(source, function, args, unknown) for source in sources])

    def _measured(self, partitions: Sequence[Any]) -> list[Partition]:
        pairs = zip(partitions, self.over(partitions, Measure.of).results(), strict=True)
        return [replace(partition, measure=measure) for partition, measure in pairs if measure.nnz]

    def fetch(self, *nodes: Node, keep: Iterable[Node] = (), name: str = "fetch") -> list[Any]:
        """Compute `nodes` and return their values, holding `keep` from the same graph."""
        self._compute([*nodes, *keep], Purpose(name, fetched=nodes))
        return self.values(nodes)

    def map(self, function: Callable[..., Result], calls: Calls, stage: str) -> list[Result]:
        """Run one task per tuple of arguments. Every result comes back, so each should be small."""
        return self._pass(function, calls).results(stage)

    def map_brief(self, function: Callable[..., Result], calls: Calls, stage: str) -> list[Result]:
        """Like `map`, for calls that cost less than a task if they are many. No argument may be a node."""
        calls = list(calls)
        size = max(1, len(calls) // (_TASKS_PER_THREAD * self.resources.workers * self.resources.threads))
        runs = [(function, calls[first : first + size]) for first in range(0, len(calls), size)]
        return list(itertools.chain.from_iterable(self.map(_each, runs, stage)))

    def map_reduce(
        self, function: Callable[..., Result], calls: Calls, combine: Combine[Result], stage: str
    ) -> Result:
        return self._pass(function, calls).total(stage, combine)

    def compute_delayed(self, tasks: Sequence[Any], stage: str) -> list[Any]:
        """Run `dask.delayed` tasks, which may read a user's own collection. Each result should be small."""
        threads = self.resources.threads
        return list(dask.compute(*tasks, scheduler="threads" if threads > 1 else "sync", num_workers=threads))

    def share(self, value: Any) -> Node:
        """Send a large argument once, rather than inside each task that reads it."""
        node = small(identity, value)
        self.compute([node], "shared")
        return node


def _each(function: Callable[..., Result], calls: Calls) -> list[Result]:
    return list(itertools.starmap(function, calls))


def added(parts: list[Any]) -> Any:
    return sum(parts[1:], parts[0])


@dataclass(frozen=True)
class Pass(Generic[Result]):
    """One pass over a tensor, which runs when its results are asked for. A `stage` shows its progress."""

    executor: Executor
    nodes: list[Node]

    def results(self, stage: str | None = None) -> list[Result]:
        """Return every partition's result, so each should be small."""
        self.executor.compute_pass(self.nodes, (stage or "pass").replace(" ", "_"), stage=stage)
        return self.executor.values(self.nodes)

    def total(self, stage: str | None = None, combine: Combine[Result] = added) -> Result:
        """Combine one or more results in their order, a few at a time, so that not all are in memory."""
        nodes, lanes = self.nodes, itertools.count(-1, -1)
        while len(nodes) > 1:
            groups = [nodes[first : first + _FAN_IN] for first in range(0, len(nodes), _FAN_IN)]
            nodes = [Node(_combine, combine, *group, lane=next(lanes)) for group in groups]
        return replace(self, nodes=nodes).results(stage)[0]

    def tallies(self: "Pass[list[Tally]]", stage: str | None = None) -> list[Tally]:
        """Return the totals of the tallies that each partition's result lists."""
        return self.total(stage, _tally_totals)

    def stream(self) -> Iterator[Result]:
        """Yield the results in their order, holding no more than one for each thread."""
        resources = self.executor.resources
        while batch := self.nodes[: resources.workers * resources.threads]:
            del self.nodes[: len(batch)]
            yield from self.executor.fetch(*batch, name="pass")


def identity(value: Any) -> Any:
    return value


def held(result: Any) -> Node:
    """Return a node that holds `result` already."""
    node = small(identity)
    node.hold(result)
    return node


def _combine(combine: Combine[Result], *parts: Result) -> Result:
    return combine(list(parts))


def _tally_totals(parts: list[list[Tally]]) -> list[Tally]:
    return list(map(Tally.total, zip(*parts, strict=True)))


def _keep_while_held(folder: Location, results: Sequence[Any]) -> None:
    """Delete a graph's files: each result's when its handle goes, and the others now."""
    handles = {result.file.name: result for result in results if type(result) is Spilled}
    for name, handle in handles.items():
        weakref.finalize(handle, _remove, folder, [name])
    _remove(folder, [name for name in folder.children() if name not in handles])


def _remove(folder: Location, names: list[str]) -> None:
    with suppress(OSError, TensormillError):  # The whole scratch folder goes when the run ends.
        folder.remove_files((folder / name).path for name in names)
        folder.remove_if_empty()


class _WorkingCaller:
    """Runs the last task of each round that Dask hands out on the scheduling thread itself.

    With a thread for every lane there is nothing to schedule meanwhile, and a hand-over to a sleeping
    thread and back takes as long as a small tensor's product.
    """

    def __init__(self, pool: futures.Executor) -> None:
        self._pool, self._expected = pool, 0

    def expect(self, *_: object) -> None:
        self._expected += 1

    def submit(self, function: Callable[..., Any], /, *args: Any) -> futures.Future[Any]:
        self._expected -= 1
        return (self._pool if self._expected else dask.local.synchronous_executor).submit(function, *args)


class ThreadExecutor(Executor):
    def __init__(
        self, pool: futures.Executor, threads: int, memory: int, callbacks: Sequence[tuple[Any, ...]] = ()
    ) -> None:
        self._pool, self._callbacks = pool, callbacks
        self.resources = Resources(1, threads, memory, shares_memory=True)

    def _run(self, graph: Trace, purpose: Purpose, folder: Location | None) -> dict[int, Any]:
        if not (purpose.is_pass or purpose.stage or folder or self._callbacks):
            return replay(graph, self._pool, self.resources.threads)
        tasks, lanes, places = as_tasks(graph, f"{self.name}-{purpose.name}", remote=False, scratch=folder)
        threads, stage = self.resources.threads, purpose.stage
        submit: Callable[..., Any] = self._pool.submit
        callbacks: list[tuple[Any, ...]] = []
        if len(set(lanes.values()) - {None}) <= threads:
            caller = _WorkingCaller(self._pool)
            submit, callbacks = caller.submit, [(None, None, caller.expect, None, None)]
            threads += 1  # Or a task of small arrays would take a lane's turn.
        if stage is not None:
            done, count = itertools.count(1), len(tasks)
            progress.report(stage, 0, count)
            callbacks.append((None, None, None, lambda *_: progress.report(stage, next(done), count), None))
        callbacks += self._callbacks
        keys = [key for key, _ in places.values()]
        results = dask.local.get_async(submit, threads, tasks, keys, callbacks=callbacks, chunksize=1)
        pairs = zip(places.items(), results, strict=True)
        return {step: result if item is None else result[item] for (step, (_, item)), result in pairs}

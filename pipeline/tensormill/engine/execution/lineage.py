"""Values that a run of sweeps leaves on the workers, and how they are made again when a worker is lost.

Dask does not know these values, so their handles keep the graphs that led to them, though not those graphs'
values. The loop ends such a lineage by loading its state afresh, from a checkpoint if it has one.
"""

import heapq
import itertools
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from tensormill.engine.execution.executor import held
from tensormill.engine.execution.graph import Lane, Node, Shape, Trace

Released = deque[tuple[Hashable, Iterable[int]]]
"""The names that one run no longer needs, each with the workers that have it."""
_ages = itertools.count()


class Copies:
    """The workers of one run that have a value. They are told to drop it when this goes."""

    __slots__ = ("__weakref__", "last_read", "name", "released", "workers")

    def __init__(self, name: Hashable, workers: list[int], released: Released) -> None:
        self.name, self.workers, self.released = name, workers, released
        self.last_read = 0
        """The last graph that read it on another worker than its first."""

    def __del__(self) -> None:
        self.released.append((self.name, self.workers))


class _Origin(NamedTuple):
    record: "Record"
    step: int


class Record:
    """A graph that has run."""

    def __init__(self, graph: Trace, shape: Shape) -> None:
        """`shape` equals the graph's, and is shared by all records of its kind."""
        self.age, self.shape, self.operands = next(_ages), shape, dict(graph.operands)
        for number in graph.held:
            if type(value := graph.operands[number]) is Resident:
                self.operands[number] = _Origin(value.record, value.step)
        self.alive = weakref.WeakValueDictionary[int, Resident]()


class Resident:
    """A handle to the result of a step."""

    __slots__ = ("__weakref__", "copies", "record", "step")

    def __init__(self, record: Record, step: int, copies: Copies) -> None:
        self.record, self.step, self.copies = record, step, copies
        record.alive[step] = self

    @property
    def lane(self) -> Lane:
        return self.record.shape[self.step][0]


def remake(
    lost: Iterable[Resident], is_there: Callable[[Resident], bool], compute: Callable[[list[Node]], None]
) -> None:
    """Give the `lost` values new copies, by running again what they need of each graph, oldest first."""
    graphs = _graphs_behind(lost, is_there)
    while graphs:
        record, outputs = graphs.pop()
        compute(list(outputs.values()))
        for step, node in outputs.items():
            if value := record.alive.get(step):
                value.copies = node.result.copies


def _graphs_behind(
    lost: Iterable[Resident], is_there: Callable[[Resident], bool]
) -> list[tuple[Record, dict[int, Node]]]:
    """Return the nodes to hold of each record, latest first. Each lives only while a later one reads it."""
    wanted: dict[Record, dict[int, Node]] = {}
    waiting: list[tuple[int, Record]] = []

    def node_of(record: Record, step: int) -> Node:
        """Return a node that gets its function and arguments when its record's turn comes."""
        if (value := record.alive.get(step)) and is_there(value):
            return held(value)
        if record not in wanted:
            heapq.heappush(waiting, (-record.age, record))
        return wanted.setdefault(record, {}).setdefault(step, held(None))

    def operand(value: Any) -> Node:
        return node_of(*value) if type(value) is _Origin else held(value)

    for value in lost:
        node_of(value.record, value.step)
    graphs = []
    while waiting:
        _, record = heapq.heappop(waiting)
        for step in list(record.alive):  # Or a later graph that reads one would repeat all of this.
            node_of(record, step)
        nodes = dict(wanted[record])
        for step in reversed(range(len(record.shape))):
            if node := nodes.get(step):
                node.lane, node.streams, _, (function, *reads) = record.shape[step]
                node.function = record.operands[function]
                node.args = tuple(
                    operand(record.operands[read]) if read < 0 else nodes.setdefault(read, held(None))
                    for read in reads
                )
        graphs.append((record, wanted[record]))
    return graphs

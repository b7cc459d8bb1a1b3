"""Lazy values, and how they are packed into as few Dask tasks as their dependencies allow.

Every node names a *lane*: a thread's share of the work. Consecutive nodes of one lane become one task,
so a panel is multiplied, solved and reduced to its Gram matrix without a visit to the scheduler.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from operator import getitem
from typing import Any, NamedTuple

from dask.task_spec import Task, TaskRef

from tensormill.store.location import Location
from tensormill.store.spill import Spilled, spill

SPILLED_BYTES = 1 << 16
"""Smaller values stay in memory even when others go to disk."""

Lane = int | None
"""None is the lane of small arrays, which may run anywhere."""
Key = tuple[str, int]


class Node:
    """`function(*args)`, where any of `args` may be a Node. Once held, it forgets how it was made."""

    __slots__ = ("args", "function", "keep", "lane", "result", "streams")

    def __init__(
        self, function: Callable[..., Any], *args: Any, lane: Lane = None, streams: bool = False
    ) -> None:
        self.function: Callable[..., Any] | None = function
        self.args, self.lane = args, lane
        self.keep = False
        """Set it to hold this node whenever it is computed on the way to another."""
        self.streams = streams
        """`function` loads its `Spilled` arguments itself, one at a time. Otherwise all come loaded."""
        self.result: Any = None

    @property
    def held(self) -> bool:
        return self.function is None

    def hold(self, result: Any) -> None:
        """Keep `result`, which is the value or a `Spilled` or `Remote` one, and forget how it was made."""
        self.function, self.args, self.result = None, (), result

    def __getitem__(self, item: Any) -> "Node":
        return Node(getitem, self, item, lane=self.lane)

    __iter__ = None  # With __getitem__ alone, unpacking a node would never end.


class Remote(NamedTuple):
    """A value that a worker holds."""

    future: Any


def small(function: Callable[..., Any], *args: Any) -> Node:
    """Return a lazy value that is cheap to compute and to send, such as a rank x rank matrix."""
    return Node(function, *args)


def after(value: Any, *_awaited: Any) -> Any:
    """Return `value`. As a node's function, this makes it wait for its other arguments."""
    return value


def listed(*values: Any) -> list[Any]:
    return list(values)


@dataclass
class _Slot:
    """Where a task finds an argument: among its inputs and earlier results, perhaps inside a tuple."""

    number: int
    item: int | None = None


@dataclass
class _Program:
    """The nodes of one task."""

    exports: list[int]
    scratch: Location | None
    """If set, large exports go there as soon as they are made."""
    steps: list[tuple[Callable[..., Any], list[Any], bool, list[int]]] = field(default_factory=list)
    """Function, arguments, whether it streams, and the slots that are dead afterwards."""

    def __call__(self, *inputs: Any) -> Any:
        slots = [None] * len(self.steps) + list(inputs)
        for number, (function, args, streams, dead) in enumerate(self.steps):
            slots[number] = function(*[_read(arg, slots, streams) for arg in args])
            if self.scratch and number in self.exports:
                slots[number] = spill([slots[number]], self.scratch, SPILLED_BYTES)[0]
            for slot in dead:
                slots[slot] = None
        results = tuple(slots[slot] for slot in self.exports)
        return results[0] if len(results) == 1 else results


def _read(arg: Any, slots: list[Any], streams: bool) -> Any:
    if type(arg) is _Slot:
        arg = slots[arg.number] if arg.item is None else slots[arg.number][arg.item]
    return arg.load() if type(arg) is Spilled and not streams else arg


class Graph(NamedTuple):
    tasks: dict[Key, Task]
    lanes: dict[Key, Lane]
    outputs: dict[Node, tuple[Key, int | None]]
    """For each node to hold: its task, and its place if that task returns a tuple."""


def _in_dependency_order(outputs: Sequence[Node]) -> dict[Node, list[Node]]:
    """Return the nodes that must be computed, each after and with those that it reads."""
    ordered: dict[Node, list[Node]] = {}
    stack: list[tuple[Node, list[Node] | None]] = [(node, None) for node in outputs[::-1] if not node.held]
    while stack:
        node, inputs = stack.pop()
        if inputs is not None:
            ordered[node] = inputs
        elif node not in ordered:
            inputs = [arg for arg in node.args if isinstance(arg, Node) and arg.function is not None]
            stack.append((node, inputs))
            stack.extend((source, None) for source in reversed(inputs) if source not in ordered)
    return ordered


def _stages(inputs: dict[Node, list[Node]], users: dict[Node, list[Node]]) -> dict[Node, int]:
    """Return each node's stage.

    A stage ends wherever a value changes lanes. What only its own lane reads waits until it is needed.
    """
    stage: dict[Node, int] = {}
    for node, sources in inputs.items():
        stage[node] = max([stage[source] + (source.lane != node.lane) for source in sources], default=0)
    for node in reversed(inputs):
        if users[node] and all(user.lane == node.lane for user in users[node]):
            stage[node] = min([stage[user] for user in users[node]])
    return stage


def compile_graph(
    outputs: Sequence[Node], name: str, *, remote: bool, scratch: Location | None = None
) -> Graph:
    """Return the tasks that compute `outputs`.

    With `remote`, each value that leaves a task gets a key of its own, so that a worker which needs a
    Gram matrix is not sent the panel as well. With `scratch`, large values pass between tasks as files.
    """
    inputs = _in_dependency_order(outputs)
    users: dict[Node, list[Node]] = {node: [] for node in inputs}
    for node, sources in inputs.items():
        for source in sources:
            users[source].append(node)
    stage = _stages(inputs, users)
    groups: dict[tuple[int, Lane], list[Node]] = defaultdict(list)
    for node in inputs:
        groups[stage[node], node.lane].append(node)

    wanted = {*outputs, *(node for node in inputs if node.keep)}
    prefix = f"{name}-{uuid.uuid4().hex}"  # A key that is still alive would return its old result.
    graph = Graph({}, {}, {})
    places: dict[Node, tuple[Key, int | None]] = {}

    def add_task(group: str, lane: Lane, function: Callable[..., Any], *args: Any) -> Key:
        # Dask holds back a group that reads no other for whichever worker is free, so each stage is one.
        key = (f"{prefix}-{group}", len(graph.tasks))
        graph.tasks[key], graph.lanes[key] = Task(key, function, *args), lane
        return key

    for (at, lane), nodes in sorted(groups.items(), key=lambda group: group[0][0]):
        exported = [
            node
            for node in nodes
            if node in wanted or any(stage[user] != at or user.lane != lane for user in users[node])
        ]
        program, references = _program(nodes, exported, places, scratch)
        key = add_task(str(at), lane, program, *references)
        for item, node in enumerate(exported):
            if len(exported) == 1:
                places[node] = (key, None)
            elif remote:
                places[node] = (add_task(f"{at}-part", lane, getitem, TaskRef(key), item), None)
            else:
                places[node] = (key, item)
            if node in wanted:
                graph.outputs[node] = places[node]
    return graph


def _program(
    nodes: list[Node], exported: list[Node], places: dict[Node, Any], scratch: Location | None
) -> tuple[_Program, list[Any]]:
    numbers = {node: number for number, node in enumerate(nodes)}
    references: dict[Any, tuple[int, Any]] = {}
    last_reader: dict[int, int] = {}

    def argument(arg: Any, reader: int) -> Any:
        if not isinstance(arg, Node):
            return arg
        if arg in numbers:
            last_reader[numbers[arg]] = reader
            return _Slot(numbers[arg])
        if arg.held and type(arg.result) is not Remote:
            return arg.result
        key, item = (arg.result.future.key, None) if arg.held else places[arg]
        if key not in references:
            references[key] = (len(nodes) + len(references), arg.result.future if arg.held else TaskRef(key))
        return _Slot(references[key][0], item)

    program = _Program([numbers[node] for node in exported], scratch)
    for number, node in enumerate(nodes):
        assert node.function is not None
        program.steps.append((node.function, [argument(arg, number) for arg in node.args], node.streams, []))
    for slot, reader in last_reader.items():
        if slot not in program.exports:
            program.steps[reader][3].append(slot)
    return program, [reference for _, reference in references.values()]

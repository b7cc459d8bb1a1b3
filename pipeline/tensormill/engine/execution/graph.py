"""Lazy values, and how they are packed into as few programs as their dependencies allow.

Every node names a *lane*: a thread's share of the work. Consecutive nodes of one lane become one program,
so a panel is multiplied, solved and reduced to its Gram matrix without a wait in between.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import getitem
from typing import Any, NamedTuple

from tensormill.store.location import Location
from tensormill.store.spill import resident, spill

SPILLED_BYTES = 1 << 16
"""Smaller values stay in memory even when others go to disk."""
REMEMBERED_SHAPES = 128
"""How many compiled graphs are kept. A sweep of Lanczos has one for each block of its basis."""

Lane = int | None
"""None is the lane of small arrays, which may run anywhere."""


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
        """Keep `result`, which is the value or a handle to it, and forget how it was made."""
        self.function, self.args, self.result = None, (), result

    def __getitem__(self, item: Any) -> "Node":
        return Node(getitem, self, item, lane=self.lane)

    __iter__ = None  # With __getitem__ alone, unpacking a node would never end.


class Remote(NamedTuple):
    """The result of a Dask task, which a worker holds."""

    future: Any


def small(function: Callable[..., Any], *args: Any) -> Node:
    """Return a lazy value that is cheap to compute and to send, such as a rank x rank matrix."""
    return Node(function, *args)


def after(value: Any, *_awaited: Any) -> Any:
    """Return `value`. As a node's function, this makes it wait for its other arguments."""
    return value


def listed(*values: Any) -> list[Any]:
    return list(values)


Step = tuple[Lane, bool, bool, tuple[int, ...]]
"""A node's lane, whether it streams, whether it is to be held, and the numbers of its function and arguments.

Steps are numbered from 0, and operands from -1 downwards.
"""
Shape = tuple[Step, ...]


class Trace(NamedTuple):
    """A graph as plain data. One sweep's differs from the next in its operands, and seldom in its shape."""

    shape: Shape
    operands: dict[int, Any]
    """Functions, constant arguments and the results of held nodes."""
    held: list[int]
    """Which operands are such results."""
    outputs: dict[Node, int]
    """The step of each node to hold."""


def trace(outputs: Sequence[Node]) -> Trace:
    """Return the steps that compute `outputs`, each after those that it reads."""
    steps: list[Step] = []
    operands: dict[int, Any] = {}
    numbers: dict[Node, int] = {}
    held, kept, wanted = [], {}, set(outputs)
    for output in outputs:
        stack = [] if output.held or output in numbers else [(output, iter(output.args), list[int]())]
        while stack:
            node, args, reads = stack[-1]
            for arg in args:
                if type(arg) is not Node:
                    operands[number := ~len(operands)] = arg
                elif arg in numbers:
                    number = numbers[arg]
                elif arg.function is None:
                    operands[number := ~len(operands)] = arg.result
                    numbers[arg] = number
                    held.append(number)
                else:
                    stack.append((arg, iter(arg.args), []))
                    break
                reads.append(number)
            else:
                stack.pop()
                operands[function := ~len(operands)] = node.function
                numbers[node] = number = len(steps)
                if is_kept := node.keep or node in wanted:
                    kept[node] = number
                steps.append((node.lane, node.streams, is_kept, (function, *reads)))
                if stack:
                    stack[-1][2].append(number)
    return Trace(tuple(steps), operands, held, kept)


class Program(NamedTuple):
    """The consecutive steps of one lane, which run as one."""

    stage: int
    lane: Lane
    inputs: list[int]
    exports: list[int]
    steps: list[tuple[int, tuple[int, ...], bool, list[int]]]
    """Each one's number, what it reads, whether it streams, and the values that are dead afterwards."""

    def run(self, values: dict[int, Any], scratch: Location | None) -> dict[int, Any]:
        """Turn `values` from the inputs into the exports. With `scratch`, large ones go there at once."""
        for number, reads, streams, dead in self.steps:
            values[number] = _call(streams, *[values[read] for read in reads])
            if scratch and number in self.exports:
                values[number] = spill([values[number]], scratch, SPILLED_BYTES)[0]
            for read in dead:
                del values[read]
        return values


def _call(streams: bool, function: Callable[..., Any], *args: Any) -> Any:
    return function(*args) if streams else function(*map(resident, args))


def _stages(shape: Shape, users: list[list[int]]) -> list[int]:
    """Return each step's stage.

    A stage ends wherever a value changes lanes. What only its own lane reads waits until it is needed.
    """
    lanes, stages = [step[0] for step in shape], list[int]()
    for lane, _, _, reads in shape:
        stages.append(max([stages[read] + (lanes[read] != lane) for read in reads if read >= 0], default=0))
    for number in reversed(range(len(shape))):
        if users[number] and all(lanes[user] == lanes[number] for user in users[number]):
            stages[number] = min([stages[user] for user in users[number]])
    return stages


@lru_cache(REMEMBERED_SHAPES)
def fuse(shape: Shape) -> list[Program]:
    """Return as few programs as the dependencies allow, each after those that it reads."""
    users: list[list[int]] = [[] for _ in shape]
    for number, (_, _, _, reads) in enumerate(shape):
        for read in reads:
            if read >= 0:
                users[read].append(number)
    groups: dict[tuple[int, Lane], list[int]] = defaultdict(list)
    for number, stage in enumerate(_stages(shape, users)):
        groups[stage, shape[number][0]].append(number)
    programs = []
    for (stage, lane), numbers in sorted(groups.items(), key=lambda group: group[0][0]):
        inside = set(numbers)
        exports = [number for number in numbers if shape[number][2] or not inside.issuperset(users[number])]
        last_readers = {read: number for number in numbers for read in shape[number][3]}
        dead: dict[int, list[int]] = {number: [] for number in numbers}
        for read in last_readers.keys() - exports:
            dead[last_readers[read]].append(read)
        steps = [(number, shape[number][3], shape[number][1], dead[number]) for number in numbers]
        programs.append(
            Program(stage, lane, [read for read in last_readers if read not in inside], exports, steps)
        )
    return programs

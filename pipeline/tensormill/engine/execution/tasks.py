"""A graph as Dask tasks: one for each program."""

import uuid
from dataclasses import dataclass
from operator import getitem
from typing import Any, NamedTuple

from dask.task_spec import Task, TaskRef

from tensormill.engine.execution.graph import Lane, Program, Remote, Trace, fuse
from tensormill.store.location import Location

Key = tuple[str, int]
Place = tuple[Key, int | None]
"""The task that makes a value, and the value's place if that task returns a tuple."""


class Tasks(NamedTuple):
    tasks: dict[Key, Task]
    lanes: dict[Key, Lane]
    outputs: dict[int, Place]
    """By the step of each node to hold."""


@dataclass(repr=False)
class _Call:
    program: Program
    constants: dict[int, Any]
    sources: dict[int, tuple[int, int | None]]
    """For each other input: which argument has it, and where if that is a tuple."""
    scratch: Location | None

    def __call__(self, *args: Any) -> Any:
        values = dict(self.constants)
        for number, (at, item) in self.sources.items():
            values[number] = args[at] if item is None else args[at][item]
        self.program.run(values, self.scratch)
        results = tuple(values[number] for number in self.program.exports)
        return results[0] if len(results) == 1 else results


def as_tasks(graph: Trace, name: str, *, remote: bool, scratch: Location | None = None) -> Tasks:
    """Return the tasks of a graph.

    With `remote`, each value that leaves a task gets a key of its own, so that a worker which needs one
    is not sent the others as well. With `scratch`, large values pass between tasks as files.
    """
    prefix = f"{name}-{uuid.uuid4().hex}"  # A key that is still alive would return its old result.
    tasks: dict[Key, Task] = {}
    lanes: dict[Key, Lane] = {}
    places: dict[int, Place] = {}

    def add_task(group: str, lane: Lane, *call: Any) -> Key:
        # Dask holds back a group that reads no other for whichever worker is free, so each stage is one.
        key = (f"{prefix}-{group}", len(tasks))
        tasks[key], lanes[key] = Task(key, *call), lane
        return key

    for program in fuse(graph.shape):
        call, arguments = _Call(program, {}, {}, scratch), dict[Any, tuple[int, Any]]()
        for number in program.inputs:
            if number >= 0:
                key, item = places[number]
                reference = TaskRef(key)
            elif type(operand := graph.operands[number]) is Remote:
                key, item, reference = operand.future.key, None, operand.future
            else:
                call.constants[number] = operand
                continue
            call.sources[number] = arguments.setdefault(key, (len(arguments), reference))[0], item
        stage, lane = str(program.stage), program.lane
        key = add_task(stage, lane, call, *(reference for _, reference in arguments.values()))
        for item, number in enumerate(program.exports):
            if len(program.exports) == 1:
                places[number] = key, None
            elif remote:
                places[number] = add_task(f"{stage}-part", lane, getitem, TaskRef(key), item), None
            else:
                places[number] = key, item
    return Tasks(tasks, lanes, {step: places[step] for step in graph.outputs.values()})

"""Running a small fit's graphs inside one task, with no scheduler between its sweeps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.fibre_blocks import FibreBlocks
from tensormill.engine.execution.executor import Executor, Purpose, held
from tensormill.engine.execution.graph import Node, Trace
from tensormill.engine.execution.resources import Resources
from tensormill.store.location import Location


class InlineExecutor(Executor):
    resources = Resources(1, 1, 0, shares_memory=True)

    def _compute(self, nodes: Sequence[Node], purpose: Purpose) -> None:
        for node in nodes:
            _value(node)

    def _run(self, graph: Trace, purpose: Purpose, folder: Location | None) -> dict[int, Any]:
        raise AssertionError("nodes are evaluated without a graph")


def _value(node: Node) -> Any:
    if node.function is not None:
        node.hold(node.function(*[_value(arg) if type(arg) is Node else arg for arg in node.args]))
    return node.result


def is_one_task(x: Blocks) -> bool:
    """Return whether the plan found a sweep too short to be worth cutting up, and it reads only `x`."""
    is_all_there = not (x.plan.memory_plan.layer_entries or x.side_axes)
    return isinstance(x, StripBlocks | FibreBlocks) and x.plan.is_serial and is_all_there


def with_blocks(function: Callable[..., Any], x: Blocks, lane: int, *args: Any) -> Node:
    """Return `function(x, executor, *args)` as one node. `x` must be `is_one_task`."""
    if isinstance(x, FibreBlocks):
        return Node(_call_on_fibres, function, replace(x, blocks=[]), args, *x.blocks, lane=lane)
    assert isinstance(x, StripBlocks)
    bare = replace(x, strips=[[strip._replace(node=held(None)) for strip in mode] for mode in x.strips])
    return Node(_call, function, bare, args, *(strip.node for mode in x.strips for strip in mode), lane=lane)


def _call(function: Callable[..., Any], bare: StripBlocks, args: tuple[Any, ...], *values: Any) -> Any:
    nodes = map(held, values)
    strips = [[strip._replace(node=next(nodes)) for strip in mode] for mode in bare.strips]
    return function(replace(bare, strips=strips), InlineExecutor(), *args)


def _call_on_fibres(
    function: Callable[..., Any], bare: FibreBlocks, args: tuple[Any, ...], *values: Any
) -> Any:
    return function(replace(bare, blocks=list(map(held, values))), InlineExecutor(), *args)

"""From a tensor's partitions to blocks held on the workers."""

import math
from collections.abc import Sequence
from typing import Any

from tensormill.engine.arrays.blocks import Blocks, Placed, StripBlocks
from tensormill.engine.arrays.fibre_blocks import FibreBlock, FibreBlocks
from tensormill.engine.arrays.layers import deal_rows, stream_strips, strip_of
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, listed
from tensormill.engine.planning.costs import describe_plan
from tensormill.engine.planning.memory_plan import MemoryPlan, Requirements, plan_memory
from tensormill.engine.planning.plan import Cell, Plan, choose_plan
from tensormill.engine.planning.room import Room
from tensormill.engine.planning.survey import Survey
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.splitting import Positions, split
from tensormill.kernels.strips import StripFormat
from tensormill.spec.errors import InputError
from tensormill.store.ragged import is_ragged, stacked
from tensormill.store.tensors import TensorData

_ENTRIES_AT_ONCE = 1 << 22
"""Beyond this the modes are sorted in turn, so that the positions of only one are held."""


def lay_out(tensor: TensorData, requirements: Requirements, work: Room) -> Blocks:
    """Read `tensor`, plan, and build its blocks. Unless `products_only`, they are `StripBlocks`."""
    tensor, executor = _regular(tensor), work.executor
    executor.scratch = None
    memory_plan = _memory_plan(tensor, requirements, executor)
    work.check_room(memory_plan, sum(tensor.shape) * requirements.of_factors.row_bytes)
    in_memory = not memory_plan.layer_entries
    plan, form, partitions = _plan(tensor, requirements, memory_plan, executor, keep=in_memory)
    norm = tensor.norm * form.scale
    if not in_memory:
        strips = stream_strips(tensor.partitions, plan, form, work)
        executor.scratch = work.scratch / "panels" if memory_plan.panel_rows else None
        return StripBlocks(plan, form.scale, norm, strips)

    pieces = list(zip(plan.cells, _gather(partitions, plan, executor), strict=True))
    del partitions
    if plan.leaf is not None:
        blocks = [
            Node(FibreBlock.build, entries, list(map(len, cell.rows)), plan.leaf, form, lane=cell.lane)
            for cell, entries in pieces
        ]
        executor.compute(blocks, "block", stage="sorting")
        return FibreBlocks(plan, form.scale, norm, blocks)
    strips = [
        [strip for cell, entries in pieces for strip in _strips(entries, cell, mode, form)]
        for mode in range(len(plan.axes))
    ]
    for modes in [strips] if tensor.nnz <= _ENTRIES_AT_ONCE else [[mode] for mode in strips]:
        executor.compute([strip.node for mode in modes for strip in mode], "strip", stage="sorting")
    return StripBlocks(plan, form.scale, norm, strips)


def dry_run(tensor: TensorData, requirements: Requirements, executor: Executor) -> dict[str, Any]:
    """Read `tensor`, and return the figures of the plan that `lay_out` would follow."""
    tensor = _regular(tensor)
    memory_plan = _memory_plan(tensor, requirements, executor)
    plan, _, _ = _plan(tensor, requirements, memory_plan, executor, keep=False)
    return describe_plan(plan, tensor, requirements, executor.resources)


def _regular(tensor: TensorData) -> TensorData:
    """Return a ragged tensor as the matrix of its stacked slices, whose rows imply their slices."""
    return stacked(tensor) if is_ragged(tensor.modes) else tensor


def _memory_plan(tensor: TensorData, requirements: Requirements, executor: Executor) -> MemoryPlan:
    if not tensor.norm:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    memory_plan = plan_memory(tensor.shape, tensor.nnz, requirements, executor.resources)
    executor.check_sees_store(tensor)
    return memory_plan


def _plan(
    tensor: TensorData, requirements: Requirements, memory_plan: MemoryPlan, executor: Executor, *, keep: bool
) -> tuple[Plan, StripFormat, list[Node]]:
    scale = math.ldexp(1.0, min(-math.frexp(tensor.norm)[1], 1023))
    partitions = [executor.load(partition, lane) for lane, partition in enumerate(tensor.partitions)]
    for partition in partitions:
        partition.keep = keep
    survey = executor.over(partitions, Survey.of, tensor.shape, scale).total("loading", Survey.total)
    plan = choose_plan(tensor.shape, tensor.nnz, survey, requirements, memory_plan, executor.resources)
    dtype = "float32" if survey.exact_in_float32 else requirements.dtype
    return plan, StripFormat(scale, dtype, requirements.row_bytes, requirements.whole_rows), partitions


def _gather(partitions: list[Node], plan: Plan, executor: Executor) -> list[Node]:
    """Return, per cell, the list of its pieces, with indices counted from the cell's first rows."""
    if len(plan.cells) == 1:
        by_cell = [partitions]
    else:
        splits = executor.over(partitions, split, plan.firsts).nodes
        by_cell = [[pieces[number] for pieces in splits] for number in range(len(plan.cells))]
    gathered = [Node(listed, *parts, lane=cell.lane) for cell, parts in zip(plan.cells, by_cell, strict=True)]
    executor.compute(gathered, "cell")
    return gathered


def _strips(pieces: Node, cell: Cell, mode: int, form: StripFormat) -> list[Placed]:
    """Return a block's strips of one mode. Its lanes first deal out a part of the pieces each."""
    jobs = cell.jobs[mode]
    is_cut = len({job.rows for job in jobs}) > 1
    dealt = [
        Node(_deal_part, pieces, cell, mode, at, len(jobs), lane=job.lane) for at, job in enumerate(jobs)
    ]
    strips = []
    for job in jobs:
        parts = dealt if is_cut else [Node(deal_rows, pieces, cell, mode, lane=job.lane)]
        strip = Node(strip_of, pieces, cell, mode, job, form, *parts, lane=job.lane)
        strips.append(Placed(cell, job.rows, job.lane, strip))
    return strips


def _deal_part(
    pieces: Sequence[Entries], cell: Cell, mode: int, part: int, parts: int
) -> dict[range, list[Positions]]:
    return deal_rows(pieces[len(pieces) * part // parts : len(pieces) * (part + 1) // parts], cell, mode)

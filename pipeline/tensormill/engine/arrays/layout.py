"""From a tensor's partitions to blocks held on the workers."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tensormill.engine.arrays.blocks import Blocks, Placed, StripBlocks
from tensormill.engine.arrays.fibre_blocks import FibreBlock, FibreBlocks
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import Node, listed
from tensormill.engine.planning.costs import describe_plan
from tensormill.engine.planning.memory_plan import MemoryPlan, Requirements, plan_memory
from tensormill.engine.planning.plan import Cell, Job, Plan, choose_plan
from tensormill.engine.planning.room import Room
from tensormill.engine.planning.survey import Survey
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.splitting import share_of, split
from tensormill.kernels.strips import Strip, StripFormat, build_strip
from tensormill.spec.errors import InputError
from tensormill.store.location import Location
from tensormill.store.ragged import is_ragged, stacked
from tensormill.store.spill import Spilled, spill
from tensormill.store.tensors import Partition, TensorData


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
        strips = _stream_strips(tensor.partitions, plan, form, work)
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
        [
            Placed(cell, job.rows, job.lane, Node(_build, entries, cell.rows, mode, job, form, lane=job.lane))
            for cell, entries in pieces
            for job in cell.jobs[mode]
        ]
        for mode in range(len(plan.axes))
    ]
    executor.compute([strip.node for mode in strips for strip in mode], "strip", stage="sorting")
    return StripBlocks(plan, form.scale, norm, strips)


def dry_run(tensor: TensorData, requirements: Requirements, executor: Executor) -> dict[str, Any]:
    """Read `tensor`, and return the figures of the plan that `lay_out` would follow."""
    tensor = _regular(tensor)
    memory_plan = _memory_plan(tensor, requirements, executor)
    plan, _, _ = _plan(tensor, requirements, memory_plan, executor, keep=False)
    return describe_plan(plan, tensor.nnz, requirements, executor.resources)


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


def _build(pieces: Sequence[Entries], rows: Sequence[range], mode: int, job: Job, form: StripFormat) -> Strip:
    local = range(job.rows.start - rows[mode].start, job.rows.stop - rows[mode].start)
    positions: range | None
    if job.rows == rows[mode]:  # Every entry is within them, so none need be looked at.
        count = sum(len(piece.values) for piece in pieces)
        positions = range(count * job.share // job.shares, count * (job.share + 1) // job.shares)
    else:
        positions = None if job.shares == 1 else share_of(pieces, mode, local, job.share, job.shares)
    return build_strip(pieces, list(map(len, rows)), mode, local, form, positions)


class _Piece(NamedTuple):
    entries: int
    source: Partition | Spilled


def _stream_strips(
    partitions: Sequence[Partition], plan: Plan, form: StripFormat, work: Room
) -> list[list[Placed]]:
    """Sort each block a layer at a time into scratch files. A product adds the layers up."""
    executor, folder = work.executor, work.scratch / "pieces"
    by_cell: list[list[_Piece]] = [[] for _ in plan.cells]
    if len(plan.cells) == 1:
        by_cell[0] = [_Piece(partition.measure.nnz, partition) for partition in partitions]
    else:
        for split_up in executor.over(partitions, _split_to_disk, plan.firsts, folder).results("splitting"):
            for number, piece in split_up.items():
                by_cell[number].append(piece)

    most = math.inf if form.whole_rows is not None else plan.memory_plan.layer_entries or 0
    cells = zip(plan.cells, by_cell, strict=True)
    layers = [(cell, layer) for cell, pieces in cells for layer in _layers(pieces, most)]
    built = []
    for lane, (cell, layer) in enumerate(layers):
        sources = [piece if isinstance(piece, Spilled) else executor.load(piece, lane) for _, piece in layer]
        built.append(Node(_build_layer, cell, form, work.scratch / "strips", *sources, lane=lane))
    executor.compute(built, "layer", stage="sorting")
    strips: list[list[Placed]] = [[] for _ in plan.axes]
    for (cell, _), handles in zip(layers, executor.values(built), strict=True):
        for mode, job, handle in handles:
            strips[mode].append(Placed(cell, job.rows, job.lane, held(handle)))
    folder.remove()
    return strips


def _split_to_disk(entries: Entries, firsts: list[list[int]], folder: Location) -> dict[int, _Piece]:
    pieces = {number: piece for number, piece in enumerate(split(entries, firsts)) if len(piece.values)}
    handles = spill(list(pieces.values()), folder)
    return {
        number: _Piece(len(piece.values), handle)
        for (number, piece), handle in zip(pieces.items(), handles, strict=True)
    }


def _layers(pieces: list[_Piece], most: float) -> Iterator[list[_Piece]]:
    layer: list[_Piece] = []
    room = most
    for piece in pieces:
        if layer and piece.entries > room:
            yield layer
            layer, room = [], most
        layer.append(piece)
        room -= piece.entries
    if layer:
        yield layer


def _build_layer(
    cell: Cell, form: StripFormat, folder: Location, *pieces: Entries
) -> list[tuple[int, Job, Spilled]]:
    handles = []
    for mode, jobs in enumerate(cell.jobs):
        for job in jobs:
            if len((strip := _build(pieces, cell.rows, mode, job, form)).values):
                handles.append((mode, job, spill([strip], folder)[0]))
    return handles

"""From a tensor's partitions to blocks held on the workers."""

import math
from collections.abc import Sequence

import numpy as np

from tensormill.engine.blocks import Blocks, Placed, StripBlocks
from tensormill.engine.executor import Executor
from tensormill.engine.fibre_blocks import FibreBlock, FibreBlocks
from tensormill.engine.graph import Node
from tensormill.engine.plan import Cell, Demands, Plan, check_memory, choose_plan
from tensormill.engine.survey import Survey
from tensormill.kernels.buffers import padded_width
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.splitting import split
from tensormill.kernels.strips import Strip, StripFormat, build_strip
from tensormill.spec.errors import InputError
from tensormill.store.tensors import TensorData


def lay_out(tensor: TensorData, demands: Demands, executor: Executor) -> Blocks:
    """Read `tensor` once, plan, and build its blocks. Unless `products_only`, they are `StripBlocks`."""
    if not tensor.norm:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    check_memory(tensor.shape, tensor.nnz, demands, executor)
    scale = math.ldexp(1.0, min(-math.frexp(tensor.norm)[1], 1023))
    partitions = [executor.load(partition, lane) for lane, partition in enumerate(tensor.partitions)]
    for partition in partitions:
        partition.keep = True
    surveys = [Node(Survey.of, part, tensor.shape, scale, lane=lane) for lane, part in enumerate(partitions)]
    survey = executor.reduce(surveys, Survey.total, "loading")
    plan = choose_plan(tensor.shape, tensor.nnz, survey, demands, executor)

    pieces = _gather(partitions, plan, executor)
    del partitions, partition, surveys
    row_bytes = padded_width(demands.width) * np.dtype(demands.dtype).itemsize
    form = StripFormat(scale, "float32" if survey.exact_in_float32 else demands.dtype, row_bytes)
    if plan.leaf is not None:
        blocks = [
            Node(FibreBlock.build, own, _lengths(cell), plan.leaf, form, lane=cell.lanes[0])
            for cell, own in zip(plan.cells, pieces, strict=True)
        ]
        executor.compute(blocks, "block", stage="sorting")
        return FibreBlocks(plan, scale, tensor.norm * scale, blocks)
    strips = [_strips(plan, mode, pieces, form) for mode in range(len(tensor.shape))]
    executor.compute([strip.node for mode in strips for strip in mode], "strip", stage="sorting")
    return StripBlocks(plan, scale, tensor.norm * scale, strips)


def _lengths(cell: Cell) -> list[int]:
    return [len(rows) for rows in cell.rows]


def _as_list(*pieces: Entries) -> list[Entries]:
    return list(pieces)


def _gather(partitions: list[Node], plan: Plan, executor: Executor) -> list[Node]:
    """Per cell, the list of its pieces, with indices counted from the cell's first rows."""
    if len(plan.cells) == 1:
        by_cell = [partitions]
    else:
        firsts = [sorted({cell.rows[mode].start for cell in plan.cells}) for mode in range(len(plan.axes))]
        splits = [Node(split, partition, firsts, lane=lane) for lane, partition in enumerate(partitions)]
        by_cell = [[pieces[number] for pieces in splits] for number in range(len(plan.cells))]
    gathered = [
        Node(_as_list, *own, lane=cell.lanes[0]) for cell, own in zip(plan.cells, by_cell, strict=True)
    ]
    executor.compute(gathered, "cell")
    return gathered


def _strips(plan: Plan, mode: int, pieces: Sequence[Node], form: StripFormat) -> list[Placed]:
    strips = []
    for cell, own in zip(plan.cells, pieces, strict=True):
        segment = cell.rows[mode]
        panels = [
            (number, rows) for number, rows in enumerate(plan.axes[mode].ranges) if rows.start in segment
        ]
        shares = len(cell.lanes) if mode in plan.short else 1
        jobs = [(number, rows, share) for number, rows in panels for share in range(shares)]
        for lane, (number, rows, share) in zip(cell.lanes, jobs, strict=False):
            local = range(rows.start - segment.start, rows.stop - segment.start)
            node = Node(_build_share, own, _lengths(cell), mode, local, form, share, shares, lane=lane)
            strips.append(Placed(cell, number, lane, node))
    return strips


def _build_share(
    pieces: list[Entries],
    shape: list[int],
    mode: int,
    rows: range,
    form: StripFormat,
    share: int,
    shares: int,
) -> Strip:
    total = sum(len(piece.values) for piece in pieces)
    entries = range(total * share // shares, total * (share + 1) // shares)
    return build_strip(pieces, shape, mode, rows, form, entries)

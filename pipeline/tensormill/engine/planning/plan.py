"""Choosing the grid of blocks and the panels of each mode, from the data and the workers."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Axis
from tensormill.engine.execution.graph import Lane
from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning.cuts import ModeWork, Span, even_parts, ranges_of
from tensormill.engine.planning.exchange_costs import paying_workers
from tensormill.engine.planning.memory_plan import MemoryPlan, Requirements, grid_of
from tensormill.engine.planning.survey import Survey
from tensormill.kernels.buffers import padded_width
from tensormill.kernels.fibres import estimate_fibres
from tensormill.spec.errors import InputError
from tensormill.spec.wording import in_units

BLOCK_ENTRIES = 1 << 28
"""More blocks are used past this, which keeps positions within a block in 32 bits."""
SERIAL_SECONDS = {"threads": 0.0015, "cluster": 0.002}
"""A sweep estimated to be shorter runs as one task: scheduling more would cost more than it saves."""
SHARED_PANEL_BYTES = 1 << 19
"""Workers that add to the same rows share their solving, in panels of at least this size."""
_SECONDS_PER_ELEMENT = 0.07e-9
_FIBRE_BYTES_PER_ENTRY = 40
_SLICE_COPIES = 10
"""How many rank x rank matrices per slice are held at once."""


@dataclass(frozen=True)
class SliceRequirements(Requirements):
    """The tensor is a stack of square slices: modes 0 and 1 get one axis, and the third is never cut."""

    effort: float | None = 5


class Job(NamedTuple):
    """A lane's part in a block's product along one mode: some rows, or one of `shares` of their entries."""

    rows: range
    lane: Lane
    share: int = 0
    shares: int = 1


class Cell(NamedTuple):
    """A block: its rows in each mode, the lane that builds it, and each mode's jobs."""

    rows: tuple[range, ...]
    lane: Lane
    jobs: tuple[tuple[Job, ...], ...]


@dataclass(frozen=True)
class Plan:
    axes: tuple[Axis, ...]
    cells: tuple[Cell, ...]
    """The grid, last mode fastest."""
    memory_plan: MemoryPlan
    leaf: int | None = None
    """If set, blocks are kept as fibres along this mode, which is the only one that the grid cuts."""
    is_serial: bool = False
    """Whether a sweep is too short to be worth cutting up."""

    @property
    def exchanges_rows(self) -> bool:
        """Whether workers send each other rows of the factors."""
        return len(self.cells) > 1 and not (self.axes[0].shares_memory or self.memory_plan.panel_rows)

    @property
    def firsts(self) -> list[list[int]]:
        """Per mode, the rows at which the grid's segments begin."""
        return [sorted({cell.rows[mode].start for cell in self.cells}) for mode in range(len(self.axes))]


def choose_plan(
    shape: Sequence[int],
    nnz: int,
    survey: Survey,
    requirements: Requirements,
    memory_plan: MemoryPlan,
    resources: Resources,
) -> Plan:
    """Return the plan. That of a stack of slices is the grid of their sum, cut alike in both modes."""
    if not isinstance(requirements, SliceRequirements):
        return _plan_grid(shape, nnz, survey, requirements, memory_plan, resources)
    stack = math.prod(shape[2:]) * padded_width(requirements.width) * requirements.product_row_bytes
    if (stacks := stack * (_SLICE_COPIES + 3 * resources.threads)) > resources.usable:
        raise InputError(
            f"{math.prod(shape[2:]):,} slices at rank {requirements.width:,} need at least "
            f"{in_units(resources.limit_for(stacks))} of memory, and the limit is "
            f"{in_units(resources.memory)}: use wider time bins or a lower rank"
        )
    memory_plan = replace(memory_plan, memory=memory_plan.memory + stacks)
    either = survey._replace(counts=[survey.counts[0] + survey.counts[1]] * 2)
    plan = _plan_grid(shape[:2], nnz, either, requirements, memory_plan, resources)
    cuts = sorted({*plan.axes[0].cuts, *plan.axes[1].cuts})
    (shared,) = _axes([cuts], plan.cells, requirements.dtype, plan.axes[0].shares_memory)
    uncut = [Axis((0, length), (None,), requirements.dtype, False) for length in shape[2:]]
    cells = [
        Cell((*cell.rows, *map(range, shape[2:])), cell.lane, (*cell.jobs, *[()] * len(uncut)))
        for cell in plan.cells
    ]
    return replace(plan, axes=(shared, shared, *uncut), cells=tuple(cells))


def _plan_grid(
    shape: Sequence[int],
    nnz: int,
    survey: Survey,
    requirements: Requirements,
    memory_plan: MemoryPlan,
    resources: Resources,
) -> Plan:
    if memory_plan.panel_rows:
        return _plan_on_disk(shape, nnz, requirements, memory_plan, resources)
    order, width, per_row = len(shape), padded_width(requirements.width), row_cost(requirements)
    as_strips, solving = nnz * order * (order - 1), sum(shape) * per_row
    limit = SERIAL_SECONDS["threads" if resources.shares_memory else "cluster"]
    seconds = (requirements.effort or 1) * (as_strips + solving) * width * _SECONDS_PER_ELEMENT
    workers, threads = (1, 1) if (serial := seconds < limit) else (resources.workers, resources.threads)
    if workers > 1 and limit and requirements.effort:
        workers = paying_workers(shape, seconds, requirements, memory_plan, resources)
        serial = workers == threads == 1
        memory_plan = replace(memory_plan, memory=memory_plan.memory * resources.workers // workers)
    # Layers would cut a row's entries apart, so a model that needs them whole gets small blocks instead.
    layered = memory_plan.layer_entries and requirements.whole_rows is None
    most = memory_plan.layer_entries or BLOCK_ENTRIES
    blocks = workers if layered else workers * math.ceil(nnz / most / workers)

    is_all_products = requirements.products_only and order > 2
    fibres = estimate_fibres(survey.fibres) if is_all_products and not memory_plan.layer_entries else None

    def fibres_for(threads: int) -> tuple[int | None, float]:
        if fibres is not None:
            leaf, cost = _fibre_mode(shape, nnz, survey, fibres, blocks * threads, requirements)
            if cost < 0.8 * as_strips:
                return leaf, cost
        return None, as_strips

    def seconds_on(threads: int) -> float:
        reads = fibres_for(threads)[1] + solving
        return reads * width * _SECONDS_PER_ELEMENT / threads + threads * limit / 4

    if is_all_products and resources.shares_memory and limit:
        # Each lane adds its steps to what the one interpreter must do, so a small tensor is slower on many.
        threads = min(range(min(2, threads), threads + 1), key=seconds_on)
    if (leaf := fibres_for(threads)[0]) is not None:
        blocks, workers, threads = blocks * threads, workers * threads, 1
    grid = grid_of(shape, blocks, requirements.whole_rows if leaf is None else leaf)

    edges, spans, leaf_reads = [], [], 2 * order if requirements.reweights else 2
    for mode, (length, segments) in enumerate(zip(shape, grid, strict=True)):
        mode_work = ModeWork(
            survey.counts[mode] * (leaf_reads if mode == leaf else order - 1), length, per_row
        )
        parts = mode_work.parts(range(length), segments)
        if mode == requirements.whole_rows:
            by_segment = {rows: list(map(Span, mode_work.parts(rows, threads))) for rows in parts}
        elif segments == 1 and length * per_row * threads < nnz / 50:
            # So few rows cannot be balanced, and are cheap to sum, so the threads share all their entries.
            by_segment = {range(length): [Span(range(length), threads)]}
        else:
            by_segment = {rows: mode_work.spans(rows, threads) for rows in parts}
        firsts = [span.rows.start for span in itertools.chain(*by_segment.values())]
        sharers = 1 if resources.shares_memory else min(workers, blocks // segments)
        panels = min(sharers, length * requirements.of_factors.row_bytes // len(firsts) // SHARED_PANEL_BYTES)
        edges.append(even_parts([*firsts, length], max(1, panels)))
        spans.append(by_segment)

    one_lane = threads == 1 and all(len(segments) == 1 for segments in spans)
    cells = []
    for number, rows in enumerate(itertools.product(*spans)):
        first = number % workers * threads
        lanes: Sequence[Lane] = [None] if one_lane else range(first, first + threads)
        jobs = tuple(_jobs(segments[segment], lanes) for segments, segment in zip(spans, rows, strict=True))
        cells.append(Cell(rows, lanes[0], jobs))
    axes = _axes(edges, cells, requirements.dtype, resources.shares_memory)
    return Plan(axes, tuple(cells), memory_plan, leaf, serial and blocks == 1)


def row_cost(requirements: Requirements) -> float:
    """Return the cost of solving for a row, which grows with the rank. Costs are in factor rows read."""
    return 14 + 0.6 * padded_width(requirements.width)


def _jobs(spans: Sequence[Span], lanes: Sequence[Lane]) -> tuple[Job, ...]:
    free = iter(lanes)
    return tuple(Job(rows, next(free), share, shares) for rows, shares in spans for share in range(shares))


def _plan_on_disk(
    shape: Sequence[int], nnz: int, requirements: Requirements, memory_plan: MemoryPlan, resources: Resources
) -> Plan:
    """Plan panels of even height, each with tasks of its own, which any free thread may run."""
    assert memory_plan.panel_rows
    assert memory_plan.layer_entries
    grid = [-(-length // memory_plan.panel_rows) for length in shape]
    threads = resources.workers * resources.threads
    longest = int(np.argmax(shape)) if requirements.whole_rows is None else requirements.whole_rows
    least = threads if requirements.whole_rows is None else max(threads, nnz // memory_plan.layer_entries + 1)
    grid[longest] *= math.ceil(least / math.prod(grid))
    edges = [even_parts([0, length], count) for length, count in zip(shape, grid, strict=True)]
    lanes: dict[tuple[int, range, int], int] = {}
    dealt: dict[tuple[int, range], int] = {}

    def job(mode: int, rows: range) -> Job:
        """Deal a panel's blocks out to several lanes if its mode has few panels, to keep threads busy."""
        turn = dealt[mode, rows] = (dealt.get((mode, rows), -1) + 1) % math.ceil(threads / grid[mode])
        return Job(rows, lanes.setdefault((mode, rows, turn), len(lanes)))

    cells = [
        Cell(rows, number, tuple((job(mode, segment),) for mode, segment in enumerate(rows)))
        for number, rows in enumerate(itertools.product(*map(ranges_of, edges)))
    ]
    return Plan(_axes(edges, cells, requirements.dtype, False), tuple(cells), memory_plan)


def _fibre_mode(
    shape: Sequence[int],
    nnz: int,
    survey: Survey,
    fibres: np.ndarray,
    blocks: int,
    requirements: Requirements,
) -> tuple[int, float]:
    """Return the mode with the fewest fibres, and the cost of a sweep's products if blocks are kept so."""
    order, leaf = len(shape), int(np.argmin(fibres))
    held = blocks * fibres[leaf]  # At worst every block has a part of every fibre.
    # Reweighting an entry takes as long as reading a row, so with three modes fibres save nothing.
    reads = (
        order * (2 * nnz + held * (2 * order + 8))
        if requirements.reweights
        else 2 * nnz + held * (order**2 + 8)
    )
    cost = reads + blocks * (sum(shape) - shape[leaf]) * row_cost(requirements)
    fits = 2 * requirements.product_row_bytes * held <= _FIBRE_BYTES_PER_ENTRY * nnz
    balanced = survey.counts[leaf].max() <= nnz / blocks
    return leaf, cost if fits and balanced else math.inf


def _axes(edges: list[list[int]], cells: Sequence[Cell], dtype: str, shares_memory: bool) -> tuple[Axis, ...]:
    cuts = [tuple(dict.fromkeys(rows)) for rows in edges]
    return tuple(Axis(at, _owners(at, mode, cells), dtype, shares_memory) for mode, at in enumerate(cuts))


def _owners(cuts: Sequence[int], mode: int, cells: Sequence[Cell]) -> tuple[Lane, ...]:
    """Return each panel's lane: one that has just computed a part of its product. Those take turns."""
    if len(cuts) == 2:
        return (None,)
    adders: dict[range, list[Lane]] = {}
    for cell in cells:
        for job in cell.jobs[mode]:
            adders.setdefault(job.rows, []).append(job.lane)
    return tuple(
        next(lanes[(number + mode) % len(lanes)] for rows, lanes in adders.items() if first in rows)
        for number, first in enumerate(cuts[:-1])
    )

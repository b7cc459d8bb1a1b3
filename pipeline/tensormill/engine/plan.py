"""Choosing the grid of blocks and the panels of each mode, from the data and the workers."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.executor import Executor
from tensormill.engine.graph import Lane
from tensormill.engine.panels import Axis
from tensormill.engine.survey import Survey, bucket_shift
from tensormill.kernels.buffers import padded_width
from tensormill.kernels.fibres import estimate_fibres
from tensormill.spec.errors import InputError

BLOCK_ENTRIES = 1 << 28
"""More blocks are used past this, which keeps positions within a block in 32 bits."""
SERIAL_SECONDS = {"threads": 0.0015, "cluster": 0.01}
"""A sweep estimated to be shorter runs as one task: scheduling more would cost more than it saves."""
_SECONDS_PER_ELEMENT = 0.07e-9
_FIBRE_BYTES_PER_ENTRY = 40


@dataclass(frozen=True)
class Demands:
    """What a model needs of a plan."""

    width: int
    dtype: str = "float64"
    whole_rows: int | None = None
    """A mode whose every row, or slice, must lie within one strip of that mode."""
    products_only: bool = False
    """The model calls only `mttkrp`, so the nonzeros may be kept as fibres."""


class Cell(NamedTuple):
    """A block: its place in the grid, its rows in each mode, and the lanes that work on it."""

    position: tuple[int, ...]
    rows: tuple[range, ...]
    lanes: tuple[Lane, ...]


@dataclass(frozen=True)
class Plan:
    axes: tuple[Axis, ...]
    cells: tuple[Cell, ...]
    short: frozenset[int]
    """Modes that have one panel, for which lanes split a block's entries instead of its rows."""
    leaf: int | None
    """If set, blocks are kept as fibres along this mode, which is the only one that the grid cuts."""


def check_memory(shape: Sequence[int], nnz: int, demands: Demands, executor: Executor) -> None:
    """Refuse, before reading anything, a fit whose factors and nonzeros alone cannot be held."""
    width, order = padded_width(demands.width), len(shape)
    factors = (2 * sum(shape) * np.dtype(demands.dtype).itemsize + 8 * max(shape)) * width + 8 * (
        order + 4
    ) * width**2
    entries = nnz * (4 * order + 8 + 16)
    if factors + entries > executor.memory:
        remedy = (
            "lower the rank; if the indices are ids or times, `ingest table` turns them into labels or bins"
            if factors > entries
            else "use a cluster with more memory"
        )
        size = " x ".join(f"{length:,}" for length in shape)
        raise InputError(
            f"fitting {size} at rank {demands.width:,} needs at least {(factors + entries) / 2**30:,.1f} GiB "
            f"of memory and there are {executor.memory / 2**30:,.1f}: {remedy}"
        )


def choose_plan(shape: Sequence[int], nnz: int, survey: Survey, demands: Demands, executor: Executor) -> Plan:
    order, width = len(shape), padded_width(demands.width)
    # Costs are in factor rows read. Solving for a row costs more as the rank grows.
    row_cost = 6 + width / 2
    work = nnz * order * (order - 1) + sum(shape) * row_cost
    limit = SERIAL_SECONDS["threads" if executor.shares_memory else "cluster"]
    serial = work * width * _SECONDS_PER_ELEMENT < limit
    workers, threads = (1, 1) if serial else (executor.workers, executor.threads)
    blocks = workers * math.ceil(nnz / BLOCK_ENTRIES / workers)

    leaf = None
    if demands.products_only and order > 2:
        leaf = _fibre_mode(shape, nnz, survey, blocks * threads, width, row_cost)
    if leaf is not None:
        blocks, threads = blocks * threads, 1
    grid = _grid(shape, blocks, demands.whole_rows if leaf is None else leaf)
    short = frozenset(
        mode
        for mode in range(order)
        if grid[mode] == 1 and mode != demands.whole_rows and shape[mode] * row_cost * threads < nnz / 50
    )

    cuts, segments = [], []
    for mode in range(order):
        per_segment = 1 if mode in short else threads
        reads = 2 if mode == leaf else order - 1
        edges = _balanced_cuts(survey.counts[mode] * reads, shape[mode], row_cost, grid[mode] * per_segment)
        cuts.append(tuple(dict.fromkeys(edges)))
        segments.append([range(*pair) for pair in itertools.pairwise(dict.fromkeys(edges[::per_segment]))])

    one_lane = threads == 1 and all(len(ranges) == 1 for ranges in segments)
    cells = tuple(
        Cell(
            position,
            tuple(ranges[at] for ranges, at in zip(segments, position, strict=True)),
            (None,) if one_lane else tuple(range(number * threads, (number + 1) * threads)),
        )
        for number, position in enumerate(itertools.product(*(range(len(ranges)) for ranges in segments)))
    )
    axes = tuple(
        Axis(cuts[mode], _panel_lanes(cuts[mode], mode, cells), demands.dtype, executor.shares_memory)
        for mode in range(order)
    )
    return Plan(axes, cells, short, leaf)


def _fibre_mode(
    shape: Sequence[int], nnz: int, survey: Survey, blocks: int, width: int, row_cost: float
) -> int | None:
    """The mode along which fibres are so long that two passes over the nonzeros serve a whole sweep."""
    order, fibres = len(shape), estimate_fibres(survey.fibres)
    leaf = int(np.argmin(fibres))
    held = blocks * fibres[leaf]  # At worst every block has a part of every fibre.
    cost = 2 * nnz + held * (order**2 + 8) + blocks * (sum(shape) - shape[leaf]) * row_cost
    fits = 2 * 8 * width * held <= _FIBRE_BYTES_PER_ENTRY * nnz
    balanced = survey.counts[leaf].max() <= nnz / blocks
    return leaf if cost < 0.8 * nnz * order * (order - 1) and fits and balanced else None


def _grid(shape: Sequence[int], blocks: int, only: int | None) -> list[int]:
    """Cut whichever mode has the longest segments: that keeps the panels a block must read smallest."""
    grid, primes, divisor = [1] * len(shape), [], 2
    while blocks > 1:
        while blocks % divisor == 0:
            primes.append(divisor)
            blocks //= divisor
        divisor += 1
    for prime in reversed(primes):
        grid[int(np.argmax(np.divide(shape, grid))) if only is None else only] *= prime
    return grid


def _balanced_cuts(costs: np.ndarray, length: int, row_cost: float, parts: int) -> list[int]:
    """`parts + 1` row numbers that split the work evenly. They repeat where there are too few rows."""
    edges = np.minimum(np.arange(len(costs) + 1) << bucket_shift(length), length)
    before = np.append(0, np.cumsum(costs)) + edges * row_cost
    nearest = np.interp(np.linspace(0, before[-1], parts + 1), before, np.arange(len(edges)))
    return [int(edge) for edge in edges[np.rint(nearest).astype(int)]]


def _panel_lanes(cuts: Sequence[int], mode: int, cells: Sequence[Cell]) -> tuple[Lane, ...]:
    """Each panel is solved in a lane that has just computed a part of its product."""
    if len(cuts) == 2:
        return (None,)
    lanes = []
    for first in cuts[:-1]:
        owners = [cell for cell in cells if first in cell.rows[mode]]
        owner = owners[(owners[0].position[mode] + mode) % len(owners)]
        lanes.append(owner.lanes[cuts.index(first) - cuts.index(owner.rows[mode].start)])
    return tuple(lanes)

"""A tensor laid out on the workers, and the products that models take with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Axis, Panels, Touched, summed
from tensormill.engine.arrays.touched_rows import LEAST_ROWS, MOST_SHARE, row_numbers, touched_mask
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Lane, Node
from tensormill.engine.planning.plan import Cell, Plan
from tensormill.kernels import sparse_products
from tensormill.store.spill import resident

Factors = Sequence[Panels | None]
Kernel = Callable[..., np.ndarray]
Jobs = dict[tuple[range, Lane], list[Any]]
"""For the rows that each lane adds to: its strips, each followed by its factors."""


@dataclass(eq=False)
class Blocks(ABC):
    """A tensor on the workers. Its values are times `scale`, a power of two that brings its norm near 1."""

    plan: Plan
    scale: float
    norm: float
    side_axes: tuple[Axis, ...] = field(default=(), kw_only=True)
    """The axes of the columns of matrices that are fitted with it. A checkpoint holds their factors too."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.plan.axes

    @abstractmethod
    def mttkrp(self, factors: Factors, mode: int) -> Panels:
        """Return the tensor, unfolded along `mode`, times the Khatri-Rao product of the other factors.

        `factors[mode]` is not read. For a matrix X, mode 0 gives `X @ factors[1]` and mode 1 gives
        `X.T @ factors[0]`.
        """

    def reweighted_mttkrp(self, kernel: Kernel, factors: Factors, mode: int, width: int) -> Panels:
        """Return `mttkrp`, with each value replaced by a function of it and of the model's value there.

        `kernel(strip, factors, sum so far)` does that at any order, and its last factor is the strip's own.
        Up to `width`, it may keep totals in further columns, of which only the sums mean anything.
        """
        raise NotImplementedError

    def times(self, factor: Panels, mode: int) -> Panels:
        """Return `X @ factor` for mode 0 of a matrix, or `X.T @ factor` for mode 1, to multiply again."""
        return self.mttkrp([factor, factor], mode)

    def find_touched_rows(self, executor: Executor) -> None:  # noqa: B027
        """Learn which rows each worker needs, so that the products of the sweeps to come send no others."""

    def _others(self, factors: Factors, *skipped: int) -> dict[int, Panels]:
        others = {}
        for mode, (factor, axis) in enumerate(zip(factors, self.axes, strict=True)):
            if mode not in skipped:
                # Kernels do not check bounds, so a factor of the wrong height must stop here.
                if factor is None or factor.axis.length != axis.length:
                    raise ValueError(f"mode {mode} needs a factor of {axis.length} rows")
                others[mode] = factor
        return others


def strips_product(kernel: Kernel, step: int, *operands: Any, out: np.ndarray | None = None) -> np.ndarray:
    """Return the sum that `kernel` builds from each `step` operands: a strip and its factors.

    One strip at a time is in memory.
    """
    for first in range(0, len(operands), step):
        strip, *factors = map(resident, operands[first : first + step])
        out = kernel(strip, factors, out)
    assert out is not None
    return out


def _write_product(out: np.ndarray, *operands: Any) -> None:
    out.fill(0)
    strips_product(sparse_products.mttkrp, 2, *operands, out=out)


class Placed(NamedTuple):
    """A strip: entries of `cell` that lie within `rows` of one mode. Those are one or more whole panels."""

    cell: Cell
    rows: range
    lane: Lane
    node: Node


class RowsOf(NamedTuple):
    """An argument to `StripBlocks.map`: the rows of `factor` that a strip's indices in `mode` refer to."""

    factor: Panels
    mode: int
    only_touched: bool = False
    """Whether the rows that no entry refers to may be zero."""


@dataclass(eq=False)
class PerStrip:
    """One lazy value per strip of a mode: partial results, or state such as a sampler's labels."""

    axis: Axis
    strips: list[Placed]
    parts: list[Node]

    def __getitem__(self, item: int) -> "PerStrip":
        return PerStrip(self.axis, self.strips, [part[item] for part in self.parts])

    def total(self) -> Node:
        return summed(self.parts, None)

    def to_panels(self, width: int) -> Panels:
        """Sum parts that each hold one padded row per row of their strip."""
        return self.axis.sum_of(width, zip((strip.rows for strip in self.strips), self.parts, strict=True))


@dataclass(eq=False)
class StripBlocks(Blocks):
    """Each block's nonzeros, sorted once per mode, in memory or in scratch files."""

    strips: list[list[Placed]]
    touched: list[Touched] = field(default_factory=list, kw_only=True)
    """By mode, once they are known."""

    def find_touched_rows(self, executor: Executor) -> None:
        if self.touched or not self.plan.exchanges_rows:
            return
        candidates = [self._touched_candidates(mode) for mode in range(len(self.axes))]
        nodes = [node for of_mode in candidates for _, panels in of_mode for node in panels.values()]
        sizes = [Node(len, node, lane=node.lane) for node in nodes]
        counts = dict(zip(nodes, executor.fetch(*sizes, keep=nodes, name="rows"), strict=True))
        for axis, of_mode in zip(self.axes, candidates, strict=True):
            most, by_lane = MOST_SHARE * np.diff(axis.cuts), dict[Lane, dict[int, Node]]()
            for lanes, panels in of_mode:
                few = {at: node for at, node in panels.items() if counts[node] <= most[at]}
                by_lane |= dict.fromkeys(lanes, few)
            self.touched.append(by_lane)

    def _touched_candidates(self, mode: int) -> list[tuple[set[Lane], dict[int, Node]]]:
        """Return each worker's lanes, and the rows that it touches of each large panel of another worker."""
        axis, candidates = self.axes[mode], []
        by_worker: dict[Lane, list[Placed]] = {}
        for strip in self.strips[mode]:
            by_worker.setdefault(strip.cell.lane, []).append(strip)
        for lane, strips in by_worker.items():
            segments = {strip.cell.rows[mode] for strip in strips}
            lanes = {job.lane for strip in strips for jobs in strip.cell.jobs for job in jobs}
            span = range(min(rows.start for rows in segments), max(rows.stop for rows in segments))
            firsts, sources = [strip.rows.start for strip in strips], [strip.node for strip in strips]
            mask = Node(touched_mask, span, firsts, *sources, lane=lane, streams=True)
            panels = {}
            for at in sorted(at for rows in segments for at in axis.panels_in(rows)):
                first, end = axis.cuts[at] - span.start, axis.cuts[at + 1] - span.start
                if axis.lanes[at] not in lanes and end - first >= LEAST_ROWS:
                    panels[at] = Node(row_numbers, mask[first:end], lane=lane)
            candidates.append((lanes, panels))
        return candidates

    def map(self, kernel: Callable[..., Any], mode: int, *args: Any) -> PerStrip:
        """Return `kernel(strip, *args)` for each strip of `mode`.

        A `RowsOf` argument becomes padded rows, a `PerStrip` the strip's own part, and a Node its value.
        """
        calls = zip(self.strips[mode], self._operands(mode, args), strict=True)
        parts = [Node(kernel, *operands, lane=strip.lane) for strip, operands in calls]
        return PerStrip(self.axes[mode], self.strips[mode], parts)

    def mttkrp(self, factors: Factors, mode: int) -> Panels:
        width = next(iter(self._others(factors, mode).values())).width
        return self.product(sparse_products.mttkrp, factors, mode, width)

    def product(self, kernel: Kernel, factors: Factors, mode: int, width: int) -> Panels:
        """Return the sum over the strips of `mode` that `kernel(strip, other factors, sum so far)` builds."""
        return self._sum_jobs(kernel, len(self.axes), self._jobs(factors, mode), mode, width)

    def reweighted_mttkrp(self, kernel: Kernel, factors: Factors, mode: int, width: int) -> Panels:
        jobs = self._jobs(factors, mode, RowsOf(self._others(factors)[mode], mode))
        return self._sum_jobs(kernel, len(self.axes) + 1, jobs, mode, width)

    def times(self, factor: Panels, mode: int) -> Panels:
        """Return the product. Where each thread makes one panel they fill one array, which saves joining."""
        axis, jobs = self.axes[mode], self._jobs([factor, factor], mode)
        if axis.shares_memory and axis.dtype == "float64" and [rows for rows, _ in jobs] == axis.ranges:
            return axis.fill(factor.width, _write_product, list(jobs.values()), streams=True)
        return super().times(factor, mode)

    def _jobs(self, factors: Factors, mode: int, *further: RowsOf) -> Jobs:
        reads = [RowsOf(factor, other, True) for other, factor in self._others(factors, mode).items()]
        return self._add_jobs({}, mode, [*reads, *further])

    def _add_jobs(self, jobs: Jobs, mode: int, args: Sequence[Any]) -> Jobs:
        for strip, operands in zip(self.strips[mode], self._operands(mode, args), strict=True):
            jobs.setdefault((strip.rows, strip.lane), []).extend(operands)
        return jobs

    def _sum_jobs(self, kernel: Kernel, step: int, jobs: Jobs, mode: int, width: int) -> Panels:
        parts = [
            (rows, Node(strips_product, kernel, step, *operands, lane=lane, streams=True))
            for (rows, lane), operands in jobs.items()
        ]
        return self.axes[mode].sum_of(width, parts, self.touched[mode] if self.touched else None)

    def _is_exchanged(self, read: RowsOf) -> bool:
        return bool(self.touched) and read.factor.axis.cuts == self.axes[read.mode].cuts

    def _operands(self, mode: int, args: Sequence[Any]) -> Iterator[list[Any]]:
        joined: dict[tuple[Panels, range, Lane], Node] = {}  # The layers of a block share one copy.
        is_reread = len(self.axes) > 2  # A matrix's factor is read by only one product.
        for number, strip in enumerate(self.strips[mode]):
            operands = [strip.node]
            for arg in args:
                if isinstance(arg, RowsOf) and arg.only_touched and self._is_exchanged(arg):
                    # The threads of a worker share one copy.
                    rows, lane = strip.cell.rows[arg.mode], strip.cell.lane
                    few = self.touched[arg.mode].get(lane, {})
                    operands.append(arg.factor.touched_rows(rows, lane, few, keep=is_reread))
                    operands[-1].keep |= is_reread and self.plan.memory_plan.has_room
                elif isinstance(arg, RowsOf):
                    rows = strip.rows if arg.mode == mode else strip.cell.rows[arg.mode]
                    key = arg.factor, rows, strip.lane
                    operands.append(joined.get(key) or joined.setdefault(key, Panels.rows(*key)))
                else:
                    operands.append(arg.parts[number] if isinstance(arg, PerStrip) else arg)
            yield operands

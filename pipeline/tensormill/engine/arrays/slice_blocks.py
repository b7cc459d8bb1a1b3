"""A stack of square slices X_k laid out on the workers, and its products with one factor on both sides."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import Jobs, Placed, RowsOf, StripBlocks, strips_product
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels, summed
from tensormill.engine.execution.executor import Executor, held
from tensormill.engine.execution.graph import Lane, Node
from tensormill.engine.planning.plan import SliceRequirements
from tensormill.engine.planning.room import Room
from tensormill.kernels.buffers import allocate, padded_width
from tensormill.kernels.quadratic_forms import plus_gradients, weighted_grams
from tensormill.kernels.slice_products import compress_slices, mix_slices
from tensormill.kernels.slice_strips import SliceStrip, by_slice, row_squares
from tensormill.kernels.strips import Strip
from tensormill.store.location import Location
from tensormill.store.spill import Spilled, spill
from tensormill.store.tensors import TensorData


@dataclass(eq=False)
class SliceBlocks(StripBlocks):
    """Modes 0 and 1 share one axis, and have `SliceStrip`s. A matrix is a stack of one."""

    slices: int
    is_nonnegative: bool

    def find_touched_rows(self, executor: Executor) -> None:
        """Do nothing: with one axis for both modes, a block adds to the rows that it reads, and to others."""

    def compressed(self, factor: Panels) -> Node:
        """Return the stack of `factor' X_k factor`."""
        groups: dict[Lane, list[Any]] = {}
        reads = self._operands(0, [RowsOf(factor, 0), RowsOf(factor, 1)])
        for strip, operands in zip(self.strips[0], reads, strict=True):
            groups.setdefault(strip.lane, []).extend(operands)
        parts = [
            Node(_compressed, self.slices, factor.width, *operands, lane=lane, streams=True)
            for lane, operands in groups.items()
        ]
        return summed(parts, None)

    def mixed(self, factor: Panels, mixers: Sequence[Node]) -> Panels:
        """Return `sum(X_k @ factor @ mixers[0][k] + X_k' @ factor @ mixers[1][k])`."""
        jobs: Jobs = {}
        for mode, mixer in enumerate(mixers):
            self._add_jobs(jobs, mode, [RowsOf(factor, 1 - mode), mixer])
        return self._sum_jobs(mix_slices, 3, jobs, 0, factor.width)

    def traffic(self) -> Panels:
        """Return one column: the norm of each label's row, over all slices, plus that of its column."""
        sent, received = (self.map(row_squares, mode).to_panels(1) for mode in range(2))
        return sent.map(_summed_roots, received)

    def compressed_diagonal(self, factor: Panels, limits: Panels | None, mixers: Node | np.ndarray) -> Node:
        """Return `compressed`, were each X_k the diagonal of `factor @ mixers[k] @ factor'` in `limits`."""
        return summed(factor.axis.each(weighted_grams, factor, limits, mixers), None)

    def plus_diagonal(
        self, product: Panels, factor: Panels, limits: Panels, mixers: Node
    ) -> tuple[Panels, Node]:
        """Return `product` plus that diagonal's part of `mixed`; and the squares of it, and of its excess."""
        pairs = factor.axis.each(plus_gradients, product, factor, limits, mixers)
        sums = Panels(factor.axis, factor.width, [pair[0] for pair in pairs])
        return sums, summed([pair[1] for pair in pairs], None)


def _summed_roots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.sqrt(first) + np.sqrt(second)


def _compressed(slices: int, width: int, *operands: Any) -> np.ndarray:
    padded = padded_width(width)
    out = allocate(slices * padded, width, np.float64).reshape(slices, padded, padded)
    return np.ascontiguousarray(strips_product(compress_slices, 3, *operands, out=out)[:, :width, :width])


def _lowest(strip: SliceStrip) -> float:
    return float(strip.values.min(initial=0))


def _to_scratch(strip: Strip, slices: int, row_bytes: int, folder: Location) -> Spilled:
    return spill([by_slice(strip, slices, row_bytes)], folder)[0]


def lay_out_slices(tensor: TensorData, requirements: SliceRequirements, work: Room) -> SliceBlocks:
    x, executor = lay_out(tensor, requirements, work), work.executor
    assert isinstance(x, StripBlocks)
    slices = tensor.shape[2] if len(tensor.shape) > 2 else 1
    is_streamed, arguments = x.plan.memory_plan.layer_entries, (slices, requirements.row_bytes)
    strips: list[list[Placed]] = []
    for _ in range(2):
        plain = x.strips.pop(0)
        nodes = [
            Node(_to_scratch, strip.node, *arguments, work.scratch / "slices", lane=lane)
            if is_streamed
            else Node(by_slice, strip.node, *arguments, lane=strip.lane)
            for lane, strip in enumerate(plain)
        ]
        scratch, executor.scratch = executor.scratch, None  # These handles outlive the graph that made them.
        executor.compute(nodes, "slices", stage="sorting")
        nodes = list(map(held, executor.values(nodes))) if is_streamed else nodes
        executor.scratch = scratch
        strips.append([strip._replace(node=node) for strip, node in zip(plain, nodes, strict=True)])
    lowest = executor.fetch(*(Node(_lowest, strip.node, lane=strip.lane) for strip in strips[0]))
    return SliceBlocks(x.plan, x.scale, x.norm, strips, slices, min(lowest, default=0) >= 0)

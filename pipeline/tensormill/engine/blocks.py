"""A tensor laid out on the workers, and the products that models take with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.graph import Lane, Node
from tensormill.engine.panels import Axis, Panels, summed
from tensormill.engine.plan import Cell, Plan
from tensormill.kernels import sparse_products
from tensormill.kernels.strips import Strip


@dataclass(eq=False)
class Blocks(ABC):
    """The values are the tensor's times `scale`, a power of two that brings its norm near 1."""

    plan: Plan
    scale: float
    norm: float

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.plan.axes

    @abstractmethod
    def mttkrp(self, factors: Sequence[Panels | None], mode: int) -> Panels:
        """The tensor, unfolded along `mode`, times the Khatri-Rao product of the other factors.

        `factors[mode]` is not read. For a matrix X, mode 0 gives `X @ factors[1]` and mode 1 gives
        `X.T @ factors[0]`.
        """

    def _others(self, factors: Sequence[Panels | None], *skipped: int) -> dict[int, Panels]:
        others = {}
        for mode, (factor, axis) in enumerate(zip(factors, self.axes, strict=True)):
            if mode not in skipped:
                # Kernels do not check bounds, so a factor of the wrong height must stop here.
                if factor is None or factor.axis.length != axis.length:
                    raise ValueError(f"mode {mode} needs a factor of {axis.length} rows")
                others[mode] = factor
        return others


def strip_product(strip: Strip, *factors: np.ndarray) -> np.ndarray:
    return sparse_products.mttkrp(strip, factors)


class Placed(NamedTuple):
    """A strip: the entries of `cell` within one panel of a mode, or a share of them."""

    cell: Cell
    panel: int
    lane: Lane
    node: Node


class RowsOf(NamedTuple):
    """An argument to `StripBlocks.map`: the rows of `factor` that a strip's indices in `mode` refer to."""

    factor: Panels
    mode: int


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
        by_panel: list[list[Node]] = [[] for _ in self.axis.lanes]
        for strip, part in zip(self.strips, self.parts, strict=True):
            by_panel[strip.panel].append(part)
        return Panels(self.axis, width, list(map(summed, by_panel, self.axis.lanes)))


@dataclass(eq=False)
class StripBlocks(Blocks):
    """Each block's nonzeros, sorted once per mode."""

    strips: list[list[Placed]]

    def map(self, kernel: Callable[..., Any], mode: int, *args: Any) -> PerStrip:
        """`kernel(strip, *args)` for each strip of `mode`.

        A `RowsOf` argument becomes padded rows, a `PerStrip` the strip's own part, and a Node its value.
        """
        axis = self.axes[mode]

        def argument(arg: Any, number: int, strip: Placed) -> Any:
            if isinstance(arg, RowsOf):
                rows = axis.ranges[strip.panel] if arg.mode == mode else strip.cell.rows[arg.mode]
                return arg.factor.rows(rows, strip.lane)
            return arg.parts[number] if isinstance(arg, PerStrip) else arg

        parts = [
            Node(kernel, strip.node, *(argument(arg, number, strip) for arg in args), lane=strip.lane)
            for number, strip in enumerate(self.strips[mode])
        ]
        return PerStrip(axis, self.strips[mode], parts)

    def mttkrp(self, factors: Sequence[Panels | None], mode: int) -> Panels:
        reads = [RowsOf(factor, other) for other, factor in self._others(factors, mode).items()]
        return self.map(strip_product, mode, *reads).to_panels(reads[0].factor.width)

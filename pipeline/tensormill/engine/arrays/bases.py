"""Several panelled matrices side by side, used as one without being copied into one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tensormill.engine.arrays.panels import Panels, summed
from tensormill.engine.execution.graph import Node
from tensormill.kernels import dense_products


@dataclass(frozen=True)
class Basis:
    """One or more matrices on the same axis, side by side."""

    blocks: Sequence[Panels]

    def inner(self, other: Panels) -> Node:
        """Return `basis.T @ other`."""
        return summed(other.axis.each(_inner, other, other.width, self._widths, *self.blocks), None)

    def times(self, matrix: np.ndarray) -> Panels:
        axis = self.blocks[0].axis
        return axis.fill(matrix.shape[1], _combine, axis.calls(matrix, self._widths, *self.blocks))

    def taken_from(self, other: Panels, amounts: Node) -> Panels:
        """Return `other - basis @ amounts`."""
        calls = other.axis.calls(other, amounts, self._widths, *self.blocks)
        return other.axis.fill(other.width, _subtract, calls)

    @property
    def _widths(self) -> tuple[int, ...]:
        return tuple(block.width for block in self.blocks)


def _inner(other: np.ndarray, width: int, widths: Sequence[int], *panels: np.ndarray) -> np.ndarray:
    pairs = zip(panels, widths, strict=True)
    return np.concatenate([dense_products.inner(panel, other)[:height, :width] for panel, height in pairs])


def _combine(out: np.ndarray, matrix: np.ndarray, widths: Sequence[int], *panels: np.ndarray) -> None:
    unpadded = [panel[:, :width] for panel, width in zip(panels, widths, strict=True)]
    dense_products.multiply_joined(unpadded, matrix, out)


def _subtract(
    out: np.ndarray, base: np.ndarray, amounts: np.ndarray, widths: Sequence[int], *panels: np.ndarray
) -> None:
    for panel, negated in zip(panels, np.split(-amounts, np.cumsum(widths)[:-1]), strict=True):
        dense_products.multiply(panel, negated, out, base)
        base = out

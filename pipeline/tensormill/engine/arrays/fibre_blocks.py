"""Blocks kept as long fibres, for which a sweep reads the nonzeros twice at any order.

Number the fibres along the *leaf* mode. A block is then a sparse fibres x leaf matrix U, and a selector
tensor with a 1 at each fibre's other indices and its number. The leaf's product is U' times the
selector's product. Every other mode's is the selector's product with U @ leaf factor, which is kept
until that factor changes. A reweighted product reads U for every mode, but only one row for each entry.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, Factors, Kernel
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node
from tensormill.kernels.buffers import allocate
from tensormill.kernels.coordinates import Entries, distinct
from tensormill.kernels.fibres import number_fibres, renumbered
from tensormill.kernels.sparse_products import mttkrp
from tensormill.kernels.strips import Strip, StripFormat, build_strip


class FibreBlock(NamedTuple):
    to_fibres: Strip
    to_leaf: Strip
    selector: list[Strip]
    """One per mode. In the leaf's place, indices are fibre numbers."""

    @classmethod
    def build(cls, pieces: Sequence[Entries], shape: Sequence[int], leaf: int, form: StripFormat) -> Self:
        numbered = [number_fibres(piece.indices, leaf) for piece in pieces]
        seen = np.concatenate([fibres for _, fibres in numbered], 1)
        # Pieces numbered their own fibres. Sorting them together finds those that several pieces share.
        fibres, fibre_of = distinct(seen)
        count = fibres.shape[1]
        fibres[leaf] = np.arange(count)

        matrix, offset = [], 0
        for piece in pieces:
            numbers, found = numbered.pop(0)
            matrix.append(Entries(renumbered(numbers, fibre_of[offset:], piece.indices[leaf]), piece.values))
            offset += found.shape[1]
        lengths = [count if mode == leaf else length for mode, length in enumerate(shape)]
        ones, plain = [Entries(fibres, np.ones(count))], form._replace(scale=1.0)
        return cls(
            build_strip(matrix, (count, shape[leaf]), 0, range(count), form),
            build_strip(matrix, (count, shape[leaf]), 1, range(shape[leaf]), form),
            [build_strip(ones, lengths, mode, range(rows), plain) for mode, rows in enumerate(lengths)],
        )


def _contract_leaf(block: FibreBlock, factor: np.ndarray) -> np.ndarray:
    return mttkrp(block.to_fibres, [factor]).astype(factor.dtype, copy=False)


def _product(block: FibreBlock, mode: int, *factors: np.ndarray) -> np.ndarray:
    return mttkrp(block.selector[mode], factors)


def _leaf_product(block: FibreBlock, leaf: int, *factors: np.ndarray) -> np.ndarray:
    return mttkrp(block.to_leaf, [_product(block, leaf, *factors).astype(factors[0].dtype, copy=False)])


def _reweighted_product(
    block: FibreBlock, kernel: Kernel, leaf: int, mode: int, widths: tuple[int, int], *factors: np.ndarray
) -> np.ndarray:
    """Return a block's part of `reweighted_mttkrp`. U's two factors are `of_fibres` and the leaf's."""
    of_fibres = _product(block, leaf, *factors[:leaf], *factors[leaf + 1 :])
    if mode == leaf:
        return kernel(block.to_leaf, [of_fibres, factors[leaf]], None)
    (rank, width), operands = widths, list(factors)
    sums = kernel(block.to_fibres, [factors[leaf], of_fibres], None)
    operands[leaf] = sums[:, : of_fibres.shape[1]]
    del operands[mode]
    out = mttkrp(block.selector[mode], operands, allocate(block.selector[mode].height, width, np.float64))
    out[:1, rank:width] = sums[:, rank:width].sum(axis=0)
    return out


@dataclass(eq=False)
class FibreBlocks(Blocks):
    blocks: list[Node]
    """One per cell of the plan, and so one per panel of the leaf mode."""

    def mttkrp(self, factors: Factors, mode: int) -> Panels:
        leaf, others = self.plan.leaf, self._others(factors, mode)
        product, parts = _leaf_product if mode == leaf else _product, []
        for cell, block in zip(self.plan.cells, self.blocks, strict=True):
            operands = [
                _contracted(others[at], rows, block) if at == leaf else others[at].rows(rows, block.lane)
                for at, rows in enumerate(cell.rows)
                if at != mode
            ]
            parts.append((cell.rows[mode], Node(product, block, mode, *operands, lane=block.lane)))
        return self.axes[mode].sum_of(next(iter(others.values())).width, parts)

    def reweighted_mttkrp(self, kernel: Kernel, factors: Factors, mode: int, width: int) -> Panels:
        every, parts = self._others(factors), []
        settings = kernel, self.plan.leaf, mode, (every[mode].width, width)
        for cell, block in zip(self.plan.cells, self.blocks, strict=True):
            operands = [every[at].rows(rows, block.lane) for at, rows in enumerate(cell.rows)]
            parts.append(
                (cell.rows[mode], Node(_reweighted_product, block, *settings, *operands, lane=block.lane))
            )
        return self.axes[mode].sum_of(width, parts)


def _contracted(factor: Panels, rows: range, block: Node) -> Node:
    """Return the block's U times its `rows` of the leaf's factor, which is kept as long as that factor."""
    if block not in factor.derived:
        factor.derived[block] = Node(_contract_leaf, block, factor.rows(rows, block.lane), lane=block.lane)
        factor.derived[block].keep = True
    return factor.derived[block]

"""PARAFAC2's bases U_k = polar(P_k S_k H'), where P = X V, held as rank x rank matrices.

With R_k'R_k = P_k'P_k there is an orthonormal Q_k with P_k = Q_k R_k, which is never formed. Then
U_k = Q_k O_k, where O_k = polar(R_k S_k H'), and every inner product with U_k is one with O_k. A slice
of fewer rows than the rank is its own R_k. Directions that a slice does not reach are left out of U_k.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.panels import Panels, summed
from tensormill.engine.arrays.ragged_blocks import PanelSlices, RaggedBlocks
from tensormill.engine.execution.graph import Node
from tensormill.kernels import small_matrices
from tensormill.models.shared.algebra import reciprocal
from tensormill.store.ragged import ROW, SLICE

_UNREACHED = 1e-12
_LEAST_WEIGHT = 1e-6
"""Stands for a weight of 0, which would leave its direction out of U_k and so could never grow again."""


class _Basis(NamedTuple):
    """The bases of a batch of slices: O = R left right, and so U = P left right."""

    polar: np.ndarray
    left: np.ndarray
    right: np.ndarray


@dataclass(eq=False)
class Projected:
    """P, and each panel's list of R, a batch at a time."""

    x: RaggedBlocks
    product: Panels
    roots: list[Node]

    @classmethod
    def of(cls, x: RaggedBlocks, v: Panels) -> "Projected":
        product = x.mttkrp([None, v], ROW)
        roots = x.each(_roots, product, v.width)
        later = x.to_owners(x.each(_head_root, product, v.width), roots)
        return cls(x, product, x.each(_with_later, roots, later))

    def bases(self, h: Node | np.ndarray, w: Panels) -> "Bases":
        return Bases(self, self.x.each(_bases, self.roots, h, w))


@dataclass(eq=False)
class Bases:
    projected: Projected
    parts: list[Node]

    def h_product(self, w: Panels) -> Node:
        """Return the sum of U_k' P_k S_k."""
        return summed(self.projected.x.each(_h_product, self.projected.roots, self.parts, w), None)

    def w_product(self, h: Node | np.ndarray) -> Panels:
        """Return the matrix whose row k is the diagonal of H' U_k' P_k."""
        x = self.projected.x
        calls = x.calls(self.projected.roots, self.parts, h)
        return x.axes[SLICE].fill(self.projected.product.width, _w_product, calls)

    def overlaps(self, h: Node | np.ndarray, w: Panels) -> Node:
        """Return F'F, and below it the diagonal of F'P, where F stacks the U_k H S_k."""
        return summed(self.projected.x.each(_overlaps, self.projected.roots, self.parts, h, w), None)

    def times(self, h: Node | np.ndarray, w: Panels | None) -> Panels:
        """Return the stacked U_k H S_k. Without `w`, S_k is the identity."""
        x, product = self.projected.x, self.projected.product
        heads = x.to_heads(x.each(_last_multiplier, self.parts, h, w))
        return x.axes[ROW].fill(product.width, _times, x.calls(product, self.parts, h, w, heads))


def _head_root(layout: PanelSlices, panel: np.ndarray, rank: int) -> np.ndarray:
    return small_matrices.roots(panel[np.newaxis, : layout.head, :rank])


def _roots(layout: PanelSlices, panel: np.ndarray, rank: int) -> list[np.ndarray]:
    return [small_matrices.roots(panel[:, :rank][batch.rows]) for batch in layout.batches]


def _with_later(_: PanelSlices, roots: list[np.ndarray], later: list[np.ndarray] | None) -> list[np.ndarray]:
    return [*roots[:-1], small_matrices.roots(np.hstack([roots[-1], *later]))] if later else roots


def _weights(w: np.ndarray | None, slices: np.ndarray, rank: int) -> np.ndarray:
    return np.ones(rank) if w is None else w[slices, np.newaxis, :rank].astype(np.float64, copy=False)


def _flat(batch: np.ndarray) -> np.ndarray:
    return batch.reshape(-1, batch.shape[2])


def _times_one(batch: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply a whole batch in one product, where `@` would take one per slice."""
    return np.asarray(_flat(batch) @ matrix).reshape(batch.shape)


def _unit_scale(batch: np.ndarray) -> np.ndarray:
    """Return 1 / each matrix's norm. Scaled by that, a slice of tiny values does not underflow."""
    return reciprocal(np.sqrt(np.einsum("kir,kir->k", batch, batch)))[:, np.newaxis, np.newaxis]


def _bases(layout: PanelSlices, roots: list[np.ndarray], h: np.ndarray, w: np.ndarray) -> list[_Basis]:
    bases, h = [], h * _unit_scale(h[np.newaxis])[0]
    for batch, root in zip(layout.batches, roots, strict=True):
        weights = _weights(w, batch.slices, len(h))
        weights = weights * _unit_scale(weights)
        weights = np.where(weights == 0, _LEAST_WEIGHT, weights) * _unit_scale(root)
        right = small_matrices.orthogonal_rows(_times_one(root * weights, h.T))
        values = np.sqrt(np.einsum("kir,kir->ki", right, right))[:, :, np.newaxis]
        inverses = reciprocal(values * (values > _UNREACHED * values.max(axis=1, keepdims=True)))
        right *= inverses
        left = (_times_one(right * inverses, h) * weights).mT
        bases.append(_Basis(root @ left @ right, left, right))
    return bases


def _h_product(
    layout: PanelSlices, roots: list[np.ndarray], bases: list[_Basis], w: np.ndarray
) -> np.ndarray:
    return sum(  # type: ignore[return-value]
        _flat(basis.polar).T @ _flat(root * _weights(w, batch.slices, root.shape[2]))
        for batch, root, basis in zip(layout.batches, roots, bases, strict=True)
    )


def _w_product(
    out: np.ndarray, layout: PanelSlices, roots: list[np.ndarray], bases: list[_Basis], h: np.ndarray
) -> None:
    out[:] = 0
    for batch, root, basis in zip(layout.batches, roots, bases, strict=True):
        out[batch.slices, : len(h)] = np.einsum("kir,kir->kr", _times_one(basis.polar, h), root)


def _overlaps(
    layout: PanelSlices, roots: list[np.ndarray], bases: list[_Basis], h: np.ndarray, w: np.ndarray
) -> np.ndarray:
    sums = np.zeros((len(h) + 1, len(h)))
    for batch, root, basis in zip(layout.batches, roots, bases, strict=True):
        scores = _flat(_times_one(basis.polar, h) * _weights(w, batch.slices, len(h)))
        sums[:-1] += scores.T @ scores
        sums[-1] += np.einsum("ir,ir->r", scores, _flat(root))
    return sums


def _last_multiplier(
    layout: PanelSlices, bases: list[_Basis], h: np.ndarray, w: np.ndarray | None
) -> np.ndarray:
    return _multipliers(bases[-1], h, _weights(w, layout.batches[-1].slices, len(h)))[0]


def _multipliers(basis: _Basis, h: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.asarray(basis.left @ (_times_one(basis.right, h) * weights))


def _times(
    out: np.ndarray,
    layout: PanelSlices,
    panel: np.ndarray,
    bases: list[_Basis],
    h: np.ndarray,
    w: np.ndarray | None,
    head: np.ndarray | None,
) -> None:
    out[:, len(h) :] = 0
    out, panel = out[:, : len(h)], panel[:, : len(h)]
    if head is not None:
        np.matmul(panel[: layout.head], head, out=out[: layout.head])
    for batch, basis in zip(layout.batches, bases, strict=True):
        rows, weights = batch.rows, _weights(w, batch.slices, len(h))
        if batch.height == basis.polar.shape[1] < len(h):
            out[rows] = _times_one(basis.polar, h) * weights
        elif len(batch.slices) == 1:
            np.matmul(panel[rows], _multipliers(basis, h, weights), out=out[rows])
        else:
            out[rows] = panel[rows] @ _multipliers(basis, h, weights)

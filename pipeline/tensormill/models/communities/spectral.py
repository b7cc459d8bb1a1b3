"""Spectral clustering of the summed views S: k-means on the rows of the leading eigenvectors of

    N = (D + tau)^(-1/2) S (D + tau)^(-1/2),    D = diag(S 1)

Plain (tau = 0; Shi and Malik 2000) finds bottlenecks, in a geometric graph too. In a sparse graph it finds a
few nodes that hang by one edge, unless tau is the mean degree (regularised; Qin and Rohe 2013).

The eigenvectors come from subspace iteration with a Chebyshev filter (Zhou and Saad 2007). A long, thin graph
needs hundreds of products. Block Lanczos would orthogonalise each against a hundred columns, which costs many
times the product of a sparse graph; this holds four matrices of a little over `rank` columns.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.state import gather, nodes_of
from tensormill.kernels.buffers import padded_width
from tensormill.models.communities.views import Margins
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.k_means import k_means, nearest

_SPARE_COLUMNS = 4
_TOLERANCE = 0.01
"""A residual must be within this share of the gap to the eigenvalues that are filtered out."""
_MOST_GROWTH, _HIGHEST_DEGREE = 1e3, 100
"""What one filter may multiply a column by, so that float32 still tells the others from it."""
FEW_PRODUCTS = 150
"""Eigenvectors that need more lie among others as good, unless the graph is long and thin."""
_UNREACHED = 1e-4
"""A node is not placed if its row has under this share of the usual length."""
_SAMPLE, _K_MEANS_STARTS = 10_000, 10


def columns_held(rank: int) -> int:
    """Return how many columns of a node mode the iteration holds at once."""
    return 5 * padded_width(rank + _SPARE_COLUMNS)


@dataclass(frozen=True)
class Spectral:
    """N, which is never formed. The blocks hold the views evened out by degree, and that is undone here.

    So S is the graph as given if it has one view. Of several, a node is scaled alike in all.
    """

    x: Blocks
    executor: Executor
    rank: int
    is_plain: bool
    weights: Panels
    """A row per view, with its weight in every column."""
    diagonals: Panels
    """N = diag(a) (sum_v w_v X_v - diag(b)) diag(a). The columns are a, b and (D + tau)^(-1/2)."""
    nodes: int
    """How many have an edge."""

    @classmethod
    def of(
        cls,
        x: Blocks,
        margins: Margins,
        rank: int,
        executor: Executor,
        *,
        is_plain: bool,
        jitter: np.ndarray | float,
    ) -> "Spectral":
        """Find the degrees of S, in which each node's edges are times its `jitter`."""
        axis, is_tied = x.axes[0], margins.degrees > 0
        per_view, loops = margins.to_counts / x.scale, margins.loops
        undoing = jitter * np.sqrt(margins.degrees + margins.degrees[is_tied].mean())
        factors = [None, x.axes[1].from_array(undoing[:, None]), x.axes[2].from_array(per_view[:, None])]
        with_loops = undoing * gather(x.mttkrp(factors, 0), executor)[:, 0]
        # Where a node's edges are far lighter than its loop, taking the loop off leaves only rounding.
        degrees = (with_loops - undoing**2 * loops).clip(1e3 * np.finfo(axis.dtype).eps * with_loops)
        tau = 0 if is_plain else degrees[is_tied].mean()
        scales = np.where(is_tied, reciprocal(np.sqrt(degrees + tau)), 0)
        width = min(padded_width(rank + _SPARE_COLUMNS), axis.length)
        weights = x.axes[2].from_array(np.repeat(per_view[:, None], width, axis=1))
        diagonals = axis.from_array(np.column_stack([undoing * scales, loops, scales]))
        executor.compute(nodes_of([weights, diagonals]), "degrees")
        return cls(x, executor, rank, is_plain, weights, diagonals, int(is_tied.sum()))

    def clusters(self, vectors: Panels, seed: tuple[int, ...]) -> Panels:
        """Return a row for each node with a 1 in its cluster, or zeros if the eigenvectors miss it."""
        least = _UNREACHED * math.sqrt(self.rank / self.nodes)
        points = vectors.map(_embedded, self.diagonals, least, self.is_plain)
        lots = points.axis.random(1, (*seed, 1))
        samples = points.each(_sampled, lots, max(_SAMPLE, 50 * self.rank) / self.nodes)
        centres = small(_centres, self.rank, seed, *samples)
        rows = points.map(_assigned, centres)
        self.executor.compute(nodes_of([points, rows]), "k-means")
        return rows

    def eigenvectors(self, seed: tuple[int, ...], most_products: int) -> Iterator[Panels]:
        """Yield the leading `rank`, or the best that the allowed products give.

        If that takes more than a few products, rough ones come first, by which the caller may give up.
        """
        block, products = self.x.axes[0].random(self.weights.width, seed, signed=True), 0
        is_previewed = False
        while True:
            block, values, residuals = self._ritz_pairs(block)
            gaps, cut = values[: self.rank] - values[-1], max(values[-1], -0.5)
            is_last = (residuals[: self.rank] <= _TOLERANCE * gaps + 1e-7).all() or products >= most_products
            if is_last or (products >= FEW_PRODUCTS and not is_previewed):
                yield block.scaled(np.ones(block.width), np.arange(self.rank))
                is_previewed = True
            if is_last:
                return
            # Growth is at most that of the eigenvalue 1, which the filter's variable takes to this.
            top = max(1 + 2 * (1 - cut) / (1 + cut), 1 + 1e-9)
            degree = min(
                max(1, int(math.acosh(_MOST_GROWTH) / math.acosh(top))),
                _HIGHEST_DEGREE,
                most_products - products,
            )
            block, products = self._filtered(block, cut, degree), products + degree + 1

    def _step(self, block: Panels, earlier: Panels, factors: tuple[float, float, float]) -> Panels:
        """Return the sum of `N block`, `block` and `earlier`, each times its factor."""
        scaled = block.map(_scaled, self.diagonals).recut(self.x.axes[1])
        product = self.x.mttkrp([None, scaled, self.weights], 0)
        return product.map(_combined, block, earlier, self.diagonals, factors)

    def _filtered(self, block: Panels, cut: float, degree: int) -> Panels:
        """Return `T(N) block`, for the Chebyshev polynomial T that is small from -1 to `cut`."""
        slope, shift, earlier = 2 / (cut + 1), (1 - cut) / (cut + 1), block
        for power in range(degree):
            factors = (2 * slope, 2 * shift, -1.0) if power else (slope, shift, 0.0)
            earlier, block = block, self._step(block, earlier, factors)
            self.executor.compute(block.parts, "eigenvectors")
        return block

    def _ritz_pairs(self, block: Panels) -> tuple[Panels, np.ndarray, np.ndarray]:
        """Return the Ritz vectors in the span of `block`, their values from the highest, and residuals."""
        basis, _ = block.qr()
        image = self._step(basis, basis, (1.0, 0.0, 0.0))
        (projected,) = self.executor.fetch(basis.inner(image), keep=nodes_of([basis, image]))
        values, rotation = (found[..., ::-1].copy() for found in np.linalg.eigh(projected))
        vectors = basis @ rotation
        errors = (image @ rotation).map(_less_scaled, vectors, values)
        (squares,) = self.executor.fetch(errors.column_dots(errors), keep=vectors.parts)
        return vectors, values, np.sqrt(squares)


def _scaled(block: np.ndarray, diagonals: np.ndarray) -> np.ndarray:
    return np.asarray(block * diagonals[:, :1])


def _combined(
    product: np.ndarray,
    block: np.ndarray,
    earlier: np.ndarray,
    diagonals: np.ndarray,
    factors: tuple[float, ...],
) -> np.ndarray:
    scales, loops = diagonals[:, :1], diagonals[:, 1:2]
    out = product * (factors[0] * scales)
    out += block * (factors[1] - factors[0] * scales**2 * loops)
    out += factors[2] * earlier
    return np.asarray(out)


def _less_scaled(image: np.ndarray, vectors: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(image - vectors * values)


def _embedded(vectors: np.ndarray, diagonals: np.ndarray, least: float, is_plain: bool) -> np.ndarray:
    """Return the points to cluster: a random walk's eigenvectors if plain, and else rows of unit length."""
    lengths, scales = np.linalg.norm(vectors, axis=1, keepdims=True), diagonals[:, 2:]
    return np.where(
        (lengths > least) & (scales > 0), vectors * (scales if is_plain else reciprocal(lengths)), 0
    )


def _sampled(points: np.ndarray, lots: np.ndarray, share: float) -> np.ndarray:
    return points[points.any(axis=1) & (lots[:, 0] < share)].astype(np.float64)


def _centres(rank: int, seed: tuple[int, ...], *samples: np.ndarray) -> np.ndarray:
    points = np.concatenate(samples)
    return k_means(points, rank, _K_MEANS_STARTS, seed) if len(points) else np.eye(rank)


def _assigned(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return (nearest(points, centres)[:, None] == np.arange(len(centres))) & points.any(axis=1, keepdims=True)

"""The Tucker model by higher-order orthogonal iteration (HOOI).

    minimise  |X - G x_1 U_1 ... x_N U_N|^2 / |X|^2,  where U_n'U_n = I

Factor n is I_n x r_n, and the core G is r_1 x ... x r_N. For each mode in turn:

    Y   = X_(n) kron(U_m for every other m)
    U_n = the leading left singular vectors of Y

The core is U_N'Y, and the squared error is |X|^2 - |G|^2. A sweep reads the nonzeros once per mode. It holds
one Y at a time, which has I_n rows and a column for each combination of the other modes' components.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tensormill.engine.arrays.blocks import StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import Algorithm
from tensormill.engine.fitting.state import State
from tensormill.kernels.kronecker import kronecker_product
from tensormill.models.shared.algebra import reciprocal
from tensormill.models.shared.least_squares import error_metrics
from tensormill.models.shared.warm_start import WarmStart
from tensormill.models.svd.safeguards import rounding
from tensormill.spec.options.tucker import TuckerOptions

_RESOLVED_BY_GRAM = 1e-3
"""A singular value below this share of the first loses too many digits when it is squared."""


class Tucker(State):
    factors: list[Panels]
    core: Node | None = None


@dataclass
class Hooi(Algorithm[Tucker, Tucker]):
    x: StripBlocks
    ranks: list[int]
    options: TuckerOptions
    executor: Executor
    init: WarmStart | None

    def __post_init__(self) -> None:
        self.noise = 1e-14 if self.options.dtype == "float64" else 1e-7

    def start(self, number: int) -> Tucker:
        pairs = enumerate(zip(self.x.axes, self.ranks, strict=True))
        factors = [axis.random(rank, (self.options.seed, number, mode)) for mode, (axis, rank) in pairs]
        if self.init and not number:
            factors = self.init.fill_in(factors)
        return Tucker([factor.qr()[0] for factor in factors])

    def step(self, state: Tucker, sweep: int) -> Tucker:
        u = list(state.factors)
        for n, rank in enumerate(self.ranks[:-1]):
            _, u[n] = leading_vectors(compressed(self.x, u, n), rank, self.executor)
            self.executor.compute(u[n].parts, "sweep")  # This lets go of Y before the next is made.
        y = compressed(self.x, u, len(u) - 1)
        values, u[-1] = leading_vectors(y, self.ranks[-1], self.executor)
        explained = np.square(values / self.x.norm).sum()
        return Tucker(u, core=y.inner(u[-1]), metrics=small(error_metrics, explained))

    def answer(self, state: Tucker) -> Tucker:
        return state


def compressed(x: StripBlocks, factors: Sequence[Panels | None], mode: int) -> Panels:
    """Return Y: the tensor unfolded along `mode`, times the Kronecker product of the other factors."""
    ranks = [factor.width for at, factor in enumerate(factors) if factor and at != mode]
    return x.product(partial(kronecker_product, ranks), factors, mode, math.prod(ranks))


def leading_vectors(y: Panels, rank: int, executor: Executor) -> tuple[np.ndarray, Panels]:
    """Return the leading singular values and left vectors. A vector is zero if its value is."""
    if is_tall := y.axis.length > y.width:
        ((values, right),) = executor.fetch(small(_svd_by_gram, y.gram(), rank), keep=y.parts, name="sweep")
    if not is_tall or values[-1] <= _RESOLVED_BY_GRAM * values[0]:
        by_qr = small(_svd_by_qr, rank, *y.each(_triangle))
        ((values, right),) = executor.fetch(by_qr, keep=y.parts, name="sweep")
    values = values * (values > rounding(y.axis.dtype) * values[0])
    left = y.times(right * reciprocal(values), rank)
    return values, left @ small(_inverse_root, left.gram())


def _svd_by_gram(gram: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg import eigh

    squares, vectors = eigh(gram, subset_by_index=(len(gram) - rank, len(gram) - 1), check_finite=False)
    return np.sqrt(squares[::-1].clip(0)), vectors[:, ::-1]


def _triangle(panel: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.qr(panel, "r") if len(panel) > panel.shape[1] else panel)


def _svd_by_qr(rank: int, *triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vectors, values, _ = np.linalg.svd(np.vstack(triangles).T, full_matrices=False)
    return values[:rank], vectors[:, :rank]


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """Return `gram` to the power -1/2. It is near the identity, but for rows and columns of zeros."""
    squares, vectors = np.linalg.eigh(gram + np.diag(gram.diagonal() == 0))
    return np.asarray(vectors / np.sqrt(squares) @ vectors.T * (gram.diagonal() > 0))

"""CP from observed entries only: the loss that ALS then minimises.

    minimise  (sum_observed (x - model)^2 + ridge * density * sum_r |component_r - level_r|^2)
              / sum_observed x^2,      where the levels are constants that add up to the mean entry

Row i of a factor has its own Gram matrix, the sum of p'p over its observations, where p is the product of an
observation's rows in the other modes. The ridge draws every row alike towards one that predicts the mean, so
it decides the rows that have few observations and hardly moves the rest. A sweep reads the entries twice per
mode, and holds rank^2 / 2 numbers per row of one mode.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.state import gather
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels import row_grams
from tensormill.kernels.buffers import allocate, padded_width
from tensormill.kernels.strips import Strip
from tensormill.models.cp.state import CpState
from tensormill.models.shared.algebra import hadamard
from tensormill.models.shared.least_squares import Equations, Small, constant, squared_error
from tensormill.spec.errors import InputError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.tensors import TensorData

_LEAST_NOISE = 0.1
"""The share of noise assumed of a fit that has a parameter per observation, and so can show none."""
_LEAST_VARIATION = 1e-12
"""The least variation that is more than rounding."""


@dataclass(frozen=True)
class CompletionRequirements(Requirements):
    passes: int = 2

    @property
    def product_row_bytes(self) -> int:
        return 8 * (2 * padded_width(self.width) + padded_width(row_grams.triangle_width(self.width)))


@dataclass(frozen=True)
class RowEquations(Equations):
    """Equations in which each row has a further Gram matrix, whose lower half is its row of `triangles`."""

    triangles: Panels

    def overlaps(self, factor: Panels, gram: Small) -> Node:
        return small(np.add, super().overlaps(factor, gram), factor.total(row_grams.overlaps, self.triangles))

    def exact(self) -> Panels:
        calls = self.product.axis.calls(self.product, self.triangles, self.gram)
        return self.product.axis.fill(self.product.width, row_grams.solve_rows, calls)

    def descended(self, old: Panels, passes: int, *, signed: bool = False) -> Panels:
        calls = old.axis.calls(old, self.product, self.triangles, self.gram, passes, self.thresholds, signed)
        return old.axis.fill(old.width, row_grams.descend_rows, calls)


def triangles_of(x: Blocks, factors: Sequence[Panels | None], mode: int) -> Panels:
    """Return the lower triangle of each row's Gram matrix over its observations."""
    assert isinstance(x, StripBlocks)
    rank = next(factor.width for factor in factors if factor)
    return x.product(partial(row_grams.add_grams, rank), factors, mode, row_grams.triangle_width(rank))


@dataclass(frozen=True)
class _DrawnEquations(RowEquations):
    data_product: Panels
    """`product` without the ridge's pull towards the levels."""


@dataclass(frozen=True)
class ObservedCells:
    """The squared error over the entries that are stored."""

    ridge: float | None
    """The ridge, or None for one that follows the noise that the fit shows."""
    shape: tuple[int, ...]
    observed: int
    mean: float
    """The mean of the entries as they are laid out."""
    variation: float = 1.0
    """The share of their squares that the mean leaves unexplained."""
    rows: int = 0
    """The number of rows that have an entry, in all modes."""
    column_means: Sequence[Small] = ()
    """By mode, the means of the columns of a model that new slices are projected on."""

    @classmethod
    def of(cls, tensor: TensorData, x: Blocks, options: CpOptions, executor: Executor) -> "ObservedCells":
        assert isinstance(x, StripBlocks)
        unread = [constant(axis, np.zeros(1)) for axis in x.axes]
        counts = [x.product(_mark_rows, unread, at, 1).total(np.count_nonzero) for at in range(len(unread))]
        total, *rows = gather([x.map(_sum, 0).total(), *counts], executor)
        mean = total / tensor.nnz
        if (variation := 1 - tensor.nnz * (mean / x.norm) ** 2) < _LEAST_VARIATION:
            raise InputError(
                f"every entry is {mean / x.scale:.6g}, so completion would predict that for every cell and "
                "learn nothing. If an absent entry is something that did not happen, fit it as a zero: "
                "leave out complete, and ingest with --absent zero"
            )
        return cls(options.ridge, tuple(tensor.shape), tensor.nnz, mean, variation, int(sum(rows)))

    @property
    def density(self) -> float:
        return self.observed / math.prod(self.shape)

    def equations(self, x: Blocks, state: CpState, mode: int) -> RowEquations:
        product = x.mttkrp(state.factors, mode)
        rank, others = product.width, [at for at in range(len(self.shape)) if at != mode]
        ridge = small(self._ridge, state.metrics, rank)
        levels = small(self._levels, np.zeros(rank) if state.means is None else state.means)
        means = self.column_means or [*map(_column_means, state.factors)]
        pull = small(self._pull, ridge, self.shape[mode], levels, *(means[at] for at in others))
        penalty = small(self._penalty, ridge, *(state.grams[at] for at in others))
        triangles = triangles_of(x, state.factors, mode)
        return _DrawnEquations(product.map(np.add, pull), penalty, triangles, product)

    def summarised(self, state: CpState) -> CpState:
        """Return the state with its `means`. The factors' scale must be right, as it is after a sweep."""
        return replace(state, means=small(hadamard, *map(_column_means, state.factors)))

    def metrics(self, x: Blocks, state: CpState, mode: int, equations: Equations) -> Node:
        assert isinstance(equations, _DrawnEquations)
        factor = state.factors[mode]
        dots = equations.data_product.column_dots(factor)
        error = small(squared_error, x.norm, dots, factor.total(row_grams.overlaps, equations.triangles))
        ridge = small(self._ridge, state.metrics, factor.width)
        return small(self._metrics, error, ridge, x.norm, state.means, *state.grams)

    def _ridge(self, last: dict[str, float] | None, rank: int) -> float:
        if self.ridge is not None:
            return self.ridge
        parameters = rank * self.rows / self.observed
        unexplained = min(1.0, last["relative_error"] ** 2 / self.variation) if last else 1.0
        # The error understates the noise by the share of the observations that the parameters absorb.
        noise = parameters * (unexplained + _LEAST_NOISE * parameters**2)
        return parameters if parameters >= 1 else min(1.0, noise / (1 - parameters))

    def _penalty(self, ridge: float, *grams: np.ndarray) -> np.ndarray:
        return np.diag(ridge * self.density * hadamard(*grams).diagonal())

    def _levels(self, means: np.ndarray) -> np.ndarray:
        """Return the levels nearest to the components' `means` that add up to the mean entry."""
        return np.asarray(means + (self.mean - means.sum()) / len(means))

    def _pull(self, ridge: float, rows: int, levels: np.ndarray, *means: np.ndarray) -> np.ndarray:
        return ridge * self.observed / rows * hadamard(levels, *means)

    def _metrics(
        self, error: float, ridge: float, norm: float, means: np.ndarray, *grams: np.ndarray
    ) -> dict[str, float]:
        levels = self._levels(means)
        penalty = self._penalty(ridge, *grams).sum() + ridge * self.observed * levels @ (levels - 2 * means)
        objective = error + max(0.0, float(penalty)) / norm**2
        return {"objective": objective, "relative_error": error**0.5, "ridge": ridge}


def _sum(strip: Strip) -> float:
    return float(strip.values.sum(dtype=np.float64))


def _mark_rows(strip: Strip, _factors: Sequence[np.ndarray], out: np.ndarray | None) -> np.ndarray:
    out = allocate(strip.height, 1, np.float64) if out is None else out
    out[strip.rows, 0] = 1
    return out


def _share_of_means(panel: np.ndarray, length: int) -> np.ndarray:
    return np.asarray(panel.sum(axis=0, dtype=np.float64) / length)


def _column_means(factor: Panels) -> Node:
    return factor.total(_share_of_means, factor.axis.length)

"""CP from observed entries only: the loss that ALS then minimises, and a share held out to judge it.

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
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks, StripBlocks
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.loop import DictState
from tensormill.engine.fitting.state import gather
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels import row_grams
from tensormill.kernels.buffers import allocate, padded_width
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.strips import Strip
from tensormill.models.shared.algebra import hadamard
from tensormill.models.shared.kruskal import values_at
from tensormill.models.shared.least_squares import Equations, Small, constant, squared_error
from tensormill.spec.errors import InputError
from tensormill.spec.options.cp import CpOptions
from tensormill.store.arrays import AnyArray
from tensormill.store.tensors import Measure, Partition, TensorData

_LEAST_NOISE = 0.1
"""The share of noise assumed of a fit that has a parameter per observation, and so can show none."""
_LEAST_VARIATION = 1e-12
"""Less is rounding."""


@dataclass(frozen=True)
class CompletionRequirements(Requirements):
    passes: int = 2

    @property
    def product_row_bytes(self) -> int:
        return 8 * (2 * padded_width(self.width) + padded_width(row_grams.triangle_width(self.width)))


@dataclass(frozen=True)
class RowEquations(Equations):
    """Each row's own Gram matrix is added to `gram`."""

    triangles: Panels

    def overlaps(self, factor: Panels, gram: Small) -> Node:
        return small(np.add, super().overlaps(factor, gram), factor.total(row_grams.overlaps, self.triangles))

    def exact(self) -> Panels:
        pairs = zip(self.product.parts, self.triangles.parts, strict=True)
        return self.product.axis.fill(
            self.product.width, row_grams.solve_rows, [(*own, self.gram) for own in pairs]
        )

    def descended(
        self, old: Panels, passes: int, thresholds: Small | float = 0.0, *, signed: bool = False
    ) -> Panels:
        parts = zip(old.parts, self.product.parts, self.triangles.parts, strict=True)
        calls = [(*own, self.gram, passes, thresholds, signed) for own in parts]
        return old.axis.fill(old.width, row_grams.descend_rows, calls)


@dataclass(frozen=True)
class _DrawnEquations(RowEquations):
    data_product: Panels
    """`product` without the ridge's pull towards the levels."""


@dataclass(frozen=True)
class ObservedCells:
    """The squared error over the entries that are stored."""

    ridge: float | None
    """None follows the noise that the fit shows."""
    shape: tuple[int, ...]
    observed: int
    mean: float
    """Of the entries as they are laid out."""
    variation: float = 1.0
    """The share of their squares that the mean leaves unexplained."""
    rows: int = 0
    """That have an entry, in all modes."""

    @classmethod
    def of(cls, tensor: TensorData, x: Blocks, options: CpOptions, executor: Executor) -> "ObservedCells":
        assert isinstance(x, StripBlocks)
        unread = [constant(axis, np.zeros(1)) for axis in x.axes]
        counts = [
            x.product(_mark_rows, unread, mode, 1).total(np.count_nonzero) for mode in range(len(unread))
        ]
        total, *rows = gather([x.map(_sum, 0).total(), *counts], executor)
        mean = total / tensor.nnz
        variation = max(_LEAST_VARIATION, 1 - tensor.nnz * (mean / x.norm) ** 2)
        return cls(options.ridge, tuple(tensor.shape), tensor.nnz, mean, variation, int(sum(rows)))

    @property
    def density(self) -> float:
        return self.observed / math.prod(self.shape)

    def summary(self, state: DictState) -> DictState:
        """What the next equations need of factors whose scale is right, as it is after a sweep."""
        return {"means": small(hadamard, *map(_column_means, state["factors"]))}

    def equations(self, x: Blocks, state: DictState, mode: int) -> RowEquations:
        assert isinstance(x, StripBlocks)
        factors, product = state["factors"], x.mttkrp(state["factors"], mode)
        kernel, width = partial(row_grams.add_grams, product.width), row_grams.triangle_width(product.width)
        ridge = small(self._ridge, state.get("metrics"), product.width)
        others = [gram for at, gram in enumerate(state["grams"]) if at != mode]
        levels = small(self._levels, state.get("means", np.zeros(product.width)))
        means = state.get("column_means") or [*map(_column_means, factors)]
        pull = small(self._pull, ridge, self.shape[mode], levels, *means[:mode], *means[mode + 1 :])
        penalty, triangles = small(self._penalty, ridge, *others), x.product(kernel, factors, mode, width)
        return _DrawnEquations(product.map(np.add, pull), penalty, triangles, product)

    def metrics(self, x: Blocks, state: DictState, mode: int, equations: Equations) -> Node:
        assert isinstance(equations, _DrawnEquations)
        factor = state["factors"][mode]
        dots = equations.data_product.column_dots(factor)
        error = small(squared_error, x.norm, dots, factor.total(row_grams.overlaps, equations.triangles))
        ridge = small(self._ridge, state.get("metrics"), factor.width)
        return small(self._metrics, error, ridge, x.norm, state["means"], *state["grams"])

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
        """The nearest to the components' `means` that add up to the mean entry."""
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


@dataclass(frozen=True)
class HeldOut:
    """A share of the entries. Whether one belongs follows from the seed and its coordinates alone."""

    share: float
    seed: int

    def training(self, tensor: TensorData, executor: Executor) -> TensorData:
        """`tensor` without these entries."""
        if not self.share:
            return tensor
        nodes = [
            Node(self._measure_rest, executor.load(partition, lane), lane=lane)
            for lane, partition in enumerate(tensor.partitions)
        ]
        pairs = zip(tensor.partitions, executor.fetch(*nodes, name="holding-out"), strict=True)
        rest = replace(tensor, partitions=[_Rest(partition, self, measure) for partition, measure in pairs])
        if tensor.nnz and rest.nnz in (0, tensor.nnz):
            raise InputError(
                f"holdout {self.share} takes {'none' if rest.nnz else 'all'} of the {tensor.nnz:,} entries"
            )
        return rest

    def scores(
        self, tensor: TensorData, weights: np.ndarray, factors: Sequence[AnyArray], executor: Executor
    ) -> dict[str, Any]:
        """The RMSE on these entries of a model, and of the mean of the other entries."""
        if not self.share:
            return {}
        unit = tensor.norm  # Squares of the values themselves could overflow.
        model = executor.share((weights / unit, factors))
        nodes = [
            Node(self._sums, executor.load(partition, lane), unit, model, lane=lane)
            for lane, partition in enumerate(tensor.partitions)
        ]
        parts = executor.fetch(*nodes, name="scoring")
        count = sum(own.entries for own in parts)
        mean = sum(own.rest for own in parts) / (tensor.nnz - count)
        baseline = sum(own.scatter + own.entries * (own.mean - mean) ** 2 for own in parts)
        return {
            "held_out": count,
            "held_out_rmse": unit * math.sqrt(sum(own.errors for own in parts) / count),
            "baseline_rmse": unit * math.sqrt(baseline / count),
        }

    def has(self, indices: np.ndarray) -> np.ndarray:
        mixed = np.full(indices.shape[1], np.random.SeedSequence(self.seed).generate_state(1, np.uint64))
        for own in indices:
            for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
                mixed = (mixed + own) * np.uint64(multiplier)
                mixed ^= mixed >> np.uint64(31)
        return np.asarray(mixed < self.share * 2.0**64)

    def rest(self, entries: Entries) -> Entries:
        kept = ~self.has(entries.indices)
        return Entries(entries.indices.compress(kept, axis=1), entries.values[kept])

    def _measure_rest(self, entries: Entries) -> Measure:
        return Measure.of(self.rest(entries))

    def _sums(self, entries: Entries, unit: float, model: tuple[np.ndarray, Sequence[AnyArray]]) -> "_Sums":
        held, values = self.has(entries.indices), entries.values / unit
        own = values[held]
        errors, mean = own - values_at(*model, entries.indices[:, held]), own.sum() / max(1, len(own))
        return _Sums(len(own), errors @ errors, mean, np.square(own - mean).sum(), values[~held].sum())


class _Sums(NamedTuple):
    entries: int
    errors: float
    mean: float
    scatter: float
    rest: float
    """The total of the entries that are not held out."""


@dataclass(frozen=True)
class _Rest:
    source: Partition
    held_out: HeldOut
    measure: Measure

    def load(self) -> Entries:
        return self.held_out.rest(self.source.load())

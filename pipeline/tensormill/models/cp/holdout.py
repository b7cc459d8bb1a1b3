"""Entries that a completion leaves out, so as to be judged on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.kruskal import values_at
from tensormill.models.shared.thinning import cell_hashes
from tensormill.spec.errors import InputError
from tensormill.store.arrays import AnyArray
from tensormill.store.tensors import TensorData


@dataclass(frozen=True)
class HeldOut:
    """A share of the entries. Whether one belongs follows from the seed and its coordinates alone."""

    share: float
    seed: int

    def training(self, tensor: TensorData, executor: Executor) -> TensorData:
        """Return `tensor` without these entries."""
        if not self.share:
            return tensor
        rest = executor.measured(tensor.map(self.rest))
        if tensor.nnz and rest.nnz in (0, tensor.nnz):
            raise InputError(
                f"holdout {self.share} takes {'none' if rest.nnz else 'all'} of the {tensor.nnz:,} entries"
            )
        return rest

    def scores(
        self, tensor: TensorData, weights: np.ndarray, factors: Sequence[AnyArray], executor: Executor
    ) -> dict[str, float]:
        """Return the RMSE on these entries of a model, and of the mean of the other entries."""
        if not self.share:
            return {}
        unit = tensor.norm  # Squares of the values themselves could overflow.
        parts = executor.over(tensor, self._sums, unit, executor.share((weights / unit, factors))).results()
        count = sum(part.entries for part in parts)
        mean = sum(part.rest for part in parts) / (tensor.nnz - count)
        baseline = sum(part.scatter + part.entries * (part.mean - mean) ** 2 for part in parts)
        return {
            "held_out": count,
            "held_out_rmse": unit * math.sqrt(sum(part.errors for part in parts) / count),
            "baseline_rmse": unit * math.sqrt(baseline / count),
        }

    def has(self, indices: np.ndarray) -> np.ndarray:
        return np.asarray(cell_hashes(indices, self.seed) < self.share * 2.0**64)

    def rest(self, entries: Entries) -> Entries:
        return entries.where(~self.has(entries.indices))

    def _sums(self, entries: Entries, unit: float, model: tuple[np.ndarray, Sequence[AnyArray]]) -> "_Sums":
        held, values = self.has(entries.indices), entries.values / unit
        truth = values[held]
        errors, mean = truth - values_at(*model, entries.indices[:, held]), truth.sum() / max(1, len(truth))
        return _Sums(len(truth), errors @ errors, mean, np.square(truth - mean).sum(), values[~held].sum())


class _Sums(NamedTuple):
    entries: int
    errors: float
    mean: float
    scatter: float
    rest: float
    """The total of the entries that are not held out."""

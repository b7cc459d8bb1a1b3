"""Trials of DEDICOM's rank: two independent searches, judged on held-out events where there are events."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.coordinates import Entries
from tensormill.models.dedicom.solver import DedicomSolver
from tensormill.models.dedicom.square import observed_part
from tensormill.models.shared.rank_trials import HELD_OUT, RESOLUTION, RankTrials, Trial, paired
from tensormill.models.shared.thinning import Thinning
from tensormill.spec.options.dedicom import DedicomOptions
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_MOST_ROLES = 32
_STARTS, _SWEEPS, _TOL = 4, 60, 1e-4
_REPEATED = 0.9
_GATHERED = 1 << 20


class _Parts(NamedTuple):
    roles: np.ndarray
    flow: np.ndarray
    activity: np.ndarray

    @classmethod
    def of(cls, model: ModelData, unit: float) -> "_Parts":
        roles, _, *others = (np.asarray(factor, np.float64) for factor in model.factors)
        return cls(roles, model.arrays["flow"] / unit, others[0] if others else np.ones((1, roles.shape[1])))

    def values_at(self, indices: np.ndarray) -> np.ndarray:
        values, step = np.empty(indices.shape[1]), _GATHERED // len(self.flow)
        for first in range(0, len(values), step):
            senders, recipients, *slices = indices[:, first : first + step]
            activity = self.activity[slices[0] if slices else 0]
            sent = (self.roles[senders] * activity) @ self.flow
            values[first : first + step] = (sent * self.roles[recipients] * activity).sum(axis=1)
        return values


class DedicomTrials(RankTrials[DedicomOptions]):
    def __init__(
        self, tensor: TensorData, options: DedicomOptions, work: Workspace, starts: int | None
    ) -> None:
        observed, skips_diagonal = observed_part(tensor, options.diagonal, executor := work.executor)
        changes = {
            "diagonal": "skip" if skips_diagonal else "fit",
            "starts": options.starts or _STARTS,
            "max_iter": min(options.max_iter, _SWEEPS),
            "tol": max(options.tol, _TOL),
        }
        options = options.model_copy(update=changes)
        super().__init__(replace(observed, absent="zero"), options, replace(work, draft=None), starts)
        self.training, self.thinning = self.tensor, None
        negative, fractional = executor.over(observed, _oddities).total() if observed.nnz else (1, 1)
        # An entry of sparse data is an event too, whatever its weight. A dense measurement cannot be split.
        if not negative and (not fractional or 2 * observed.nnz < math.prod(observed.shape)):
            thinning = Thinning(HELD_OUT, options.seed)
            training = thinning.training(self.tensor, executor)
            if 0 < training.norm < observed.norm:
                self.training, self.thinning = training, thinning
        self.score = "held_out_error" if self.thinning else "relative_error"
        self.empty_loss = 1.0

    @classmethod
    def highest_rank(cls, tensor: TensorData, options: DedicomOptions) -> int:
        """With as many roles as labels, every matrix is fitted exactly."""
        return max(1, min(_MOST_ROLES, tensor.shape[0] // 2))

    def run(self, rank: int) -> Trial:
        fits = []
        for number in range(2):
            options = self.options.model_copy(
                update={"rank": rank, "seed": self.options.seed + (number << 32)}
            )
            fits.append(DedicomSolver().fit(self.training, options, self.work, None))
        best, other = sorted(fits, key=lambda fit: fit.metrics["relative_error"])
        agreement = float(paired(np.abs(np.asarray(best.factors[0]).T @ np.asarray(other.factors[0]))).mean())
        loss, noise = self._held_out(best, self.thinning) if self.thinning else self._fitted(best)
        fault = "has roles that cancel, are empty, or are one label alone" if best.warnings else ""
        noise = max(noise, _TOL * loss, RESOLUTION[self.options.dtype])
        return Trial(rank, loss, noise, agreement, agreement >= _REPEATED, fault, {self.score: loss**0.5})

    def _fitted(self, model: ModelData) -> tuple[float, float]:
        """Return the squared relative error, and what a role would gain if the residual were only noise."""
        loss, sides = model.metrics["relative_error"] ** 2, np.array(self.tensor.shape, np.float64)
        return loss, float(loss * np.sqrt(sides).sum() ** 2 / sides.prod())

    def _held_out(self, model: ModelData, thinning: Thinning) -> tuple[float, float]:
        """Return the squared relative error on the held-out events, and what chance could take from it."""
        executor, unit = self.work.executor, self.training.norm
        parts = executor.share(_Parts.of(model, unit))
        products = executor.over(self.tensor, _products, thinning, parts, unit).total()
        return thinning.squared_error(products, model.metrics["relative_error"])


def _oddities(entries: Entries) -> np.ndarray:
    return np.array([(entries.values < 0).sum(), (entries.values != np.rint(entries.values)).sum()])


def _products(entries: Entries, thinning: Thinning, parts: _Parts, unit: float) -> np.ndarray:
    return thinning.products(entries, parts.values_at(entries.indices), unit)

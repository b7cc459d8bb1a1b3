"""What to change before fitting again, where a fit's components could not be read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.cp.defaults import is_of_records
from tensormill.models.cp.heavy_pairs import HeavyPair, heavy_pairs, joined
from tensormill.models.cp.state import CpFit
from tensormill.models.shared.kruskal import DEAD, DEGENERATE
from tensormill.spec.options.cp import CpOptions
from tensormill.store.tensors import TensorData

_RIDGES = (0.001, 0.01, 0.1, 1.0)
_MOST_REFITS = 8
_CANCELLING = -0.5
"""The congruence from which two components of a table are read as one pattern that is not there."""
_EXACT = 1e-3
"""Under this relative error the components are the data's own, whatever they are like."""


class Refit(NamedTuple):
    """The changes that a fit is made with. The first fit has none."""

    number: int = 0
    ridge: float = 0.0
    pairs: Sequence[HeavyPair] = ()

    def options(self, given: CpOptions) -> CpOptions:
        return given.model_copy(update={"ridge": max(self.ridge, given.ridge or 0)}) if self.ridge else given

    def workspace(self, work: Workspace) -> Workspace:
        """Return one with checkpoints of its own. A run that resumes ends each fit again from its last."""
        if self.number and work.checkpoints:
            return replace(work, checkpoints=work.checkpoints.beside(f"refit-{self.number}"))
        return work

    def after(self, tensor: TensorData, fit: CpFit, executor: Executor) -> "Refit | None":
        """Return the changes for the next fit, or None if this one of `tensor` is to be kept."""
        if self.number == _MOST_REFITS or fit.metrics["relative_error"] < _EXACT:
            return None
        alive = fit.weights > DEAD * fit.weights[0]
        least = _CANCELLING if is_of_records(tensor) else DEGENERATE
        ridge = self.ridge
        if fit.congruence[np.ix_(alive, alive)].min(initial=0) < least:
            ridge = next((higher for higher in _RIDGES if higher > ridge), ridge)
        pairs = heavy_pairs(tensor, fit.weights, fit.factors, executor)
        if ridge == self.ridge and not pairs:
            return None
        return Refit(self.number + 1, ridge, joined([*self.pairs, *pairs]))

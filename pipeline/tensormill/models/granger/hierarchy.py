"""Hierarchical bipartition: each step splits the cluster whose division lowers the cost most."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import held
from tensormill.engine.fitting.loop import Algorithm, Outcome, iterate
from tensormill.engine.fitting.state import State
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.granger.decomposition import Decomposition, hard_cost
from tensormill.spec import progress


class _Division(NamedTuple):
    leaving: np.ndarray
    """The series of the smaller part."""
    saving: float


class _Tree(State):
    clusters: np.ndarray
    splits: list[dict[str, float]]
    """The splits so far, as the model's metrics list them."""
    cost: float


@dataclass(eq=False)
class Hierarchy(Algorithm[_Tree, _Tree]):
    whole: Decomposition
    work: Workspace
    _divisions: dict[bytes, _Division] = field(default_factory=dict)
    """The divisions found so far, by a cluster's members."""
    x, noise = None, 0.0

    def start(self, number: int) -> _Tree:
        clusters = np.zeros(len(self.whole.regressions), np.int64)
        return _Tree(clusters, [], hard_cost(self.whole.undivided, clusters, self.whole.size_penalty))

    def step(self, state: _Tree, sweep: int) -> _Tree:
        clusters, new = state.clusters.copy(), sweep + 1
        divisions = [self._divide(np.flatnonzero(clusters == cluster)) for cluster in range(new)]
        best = int(np.argmax([division.saving for division in divisions]))
        leaving, saving = divisions[best]
        clusters[leaving], cost = new, state.cost - saving
        splits = [*state.splits, {"cluster": best + 1, "new": new + 1, "saving": saving}]
        return _Tree(clusters, splits, cost, metrics=held({"objective": cost}))

    def answer(self, state: _Tree) -> _Tree:
        return state

    def _divide(self, members: np.ndarray) -> _Division:
        if len(members) < 2:
            return _Division(members[:0], -np.inf)
        if (key := members.tobytes()) not in self._divisions:
            options, penalty = self.whole.options.model_copy(update={"rank": 2}), self.whole.size_penalty
            pieces = math.ceil(self.whole.options.rank * len(members) / len(self.whole.regressions))
            part = Decomposition(self.whole.regressions.among(members), options, pieces=pieces)
            with progress.listening(lambda *_: None):
                sides = part.run(replace(self.work, checkpoints=None)).results.argmax(axis=1)
            if sides.min() == sides.max():
                sides = part.first_clusters(0)
            before = hard_cost(part.undivided, np.zeros_like(sides), penalty)
            saving = before - hard_cost(part.regressions.solve(sides), sides, penalty)
            smaller = np.bincount(sides, minlength=2).argmin()
            self._divisions[key] = _Division(members[sides == smaller], saving)
        return self._divisions[key]

    def run(self) -> Outcome[np.ndarray]:
        """Return the outcome, whose results are the shares."""
        rank = self.whole.options.rank
        steps = self.whole.options.model_copy(update={"starts": 1, "max_iter": rank - 1, "tol": 0})
        outcome = iterate(self, steps, self.work)
        metrics = outcome.metrics | {"converged": True, "splits": outcome.results.splits}
        return Outcome(np.eye(rank)[outcome.results.clusters], outcome.history, metrics)

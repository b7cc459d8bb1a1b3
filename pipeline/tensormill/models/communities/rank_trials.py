"""Trials for the number of communities: how well those found in most of the edges predict the rest.

A fifth of the pairs of nodes is held out, in all views at once. A trial takes the best answer on the rest,
from one start of each method, and scores it by a block model of the held-out edges. The rates are fitted to
those, since a sparse graph's own edges overstate them. Features have no part in it.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.kernels.coordinates import Entries
from tensormill.models.communities.attempts import GRAPHFUSE, Attempt, Methods
from tensormill.models.communities.block_model import BlockModel
from tensormill.models.communities.contest import Contest
from tensormill.models.communities.solver import CommunitySolver, views_within_memory
from tensormill.models.communities.stability import stability_of
from tensormill.models.communities.views import Ends, Views
from tensormill.models.shared.rank_trials import MOST_RANK, RankTrials, Trial
from tensormill.spec.errors import InputError
from tensormill.spec.options.communities import CommunityOptions
from tensormill.store.tensors import TensorData

_FOLDS = 5
_ENOUGH_EDGES = 2000
"""More folds are taken in turn until so many entries have been held out."""
_CHANCE_GAIN = 3.0
"""What one more community may add to the log-likelihood of all held-out edges, by chance."""
_SLIGHT_GAIN = 0.2
"""A real graph has finer groups without end. One that adds this share of the mean gain is taken as noise."""
_REPEATABLE = 1 / 3
"""At this overlap, another start keeps half of a community together."""


class _Fold(NamedTuple):
    x: Blocks
    kept: Views
    held_out: Views


class CommunityTrials(RankTrials[CommunityOptions]):
    score = "held_out_likelihood"

    @classmethod
    def highest_rank(cls, tensor: TensorData, options: CommunityOptions) -> int:
        return max(1, min(MOST_RANK, Ends.of(tensor).nodes.length // 3))

    def run(self, rank: int) -> Trial:
        found = np.array([self._on_fold(fold, rank) for fold in self._folds])
        edges, likelihoods, agreements, filled = found.T
        likelihood, agreement = float(edges @ likelihoods / edges.sum()), float(agreements.mean())
        fault = "has an empty community" if filled.mean() < 0.5 else ""
        noise = max(_CHANCE_GAIN / float(edges.sum()), _SLIGHT_GAIN * likelihood / rank)
        columns = {self.score: likelihood}
        return Trial(rank, -likelihood, noise, agreement, agreement >= _REPEATABLE, fault, columns)

    def _on_fold(self, fold: _Fold, rank: int) -> tuple[float, float, float, bool]:
        """Return the held-out edges, their likelihood, the agreement, and whether no community is empty."""
        edges, executor = sum(part.measure.nnz for part in fold.held_out.edges), self.work.executor
        if rank == 1:
            return edges, 0.0, 1.0, True
        methods = Methods(fold.x, executor, fold.kept.edges, fold.kept.margins, self.options.at_rank(rank))
        contest = Contest(methods, Attempt(GRAPHFUSE, 0), range(1, max(2, self.starts or 0)))
        best = contest.winner
        held_out = BlockModel.of(fold.held_out.edges, fold.held_out.margins, best.assignment, rank, executor)
        likelihood = held_out.likelihood() - held_out.chance_likelihood()
        stability = stability_of(best.assignment, contest.rivals(), rank)
        is_filled = bool(best.blocks.volumes[:, :rank].any(axis=0).all())
        return edges, likelihood, stability["agreement"] if stability else 0.0, is_filled

    @cached_property
    def _folds(self) -> list[_Fold]:
        count = min(_FOLDS, -(-_ENOUGH_EDGES * _FOLDS // max(1, self.tensor.nnz)))
        if not (folds := [fold for number in range(count) if (fold := self._fold(number))]):
            raise InputError("the graph has too few edges to hold some out, so give the rank as a number")
        return folds

    def _fold(self, number: int) -> _Fold | None:
        """Return the fold, unless one of its two sides has no edge."""
        tensor, executor, ends = self.tensor, self.work.executor, Ends.of(self.tensor)
        # The blocks serve every trial, so they are planned for one in the upper range.
        highest = self.options.at_rank(-(-self.highest_rank(tensor, self.options) // 2))
        wanted, shared = CommunitySolver().requirements(tensor, highest), executor.share(ends.bare)
        work = replace(self.work, scratch=self.work.scratch / f"fold-{number}")

        def side(name: str, is_known: np.ndarray | None) -> Views | None:
            part = executor.measured(
                tensor.map(_side, shared, self.options.seed, number, executor.share(is_known))
            )
            if not part.nnz:
                return None
            return views_within_memory(part, ends, wanted, replace(work, scratch=work.scratch / name))

        if (kept := side("kept", None)) and (held_out := side("held-out", kept.margins.degrees > 0)):
            return _Fold(lay_out(kept.tensor, wanted, work), kept, held_out)
        return None


def _side(entries: Entries, ends: Ends, seed: int, fold: int, is_known: np.ndarray | None) -> Entries:
    """Return the edges outside the fold; or, given the nodes that those reach, its own among them."""
    pairs = np.sort(ends.indices(entries)[:2], axis=0)
    is_held_out = _lots(pairs, seed) % _FOLDS == fold
    chosen = ~is_held_out if is_known is None else is_held_out & is_known[pairs].all(axis=0)
    chosen &= (pairs[0] != pairs[1]) & (entries.values != 0)
    return Entries(entries.indices[:, chosen], entries.values[chosen])


def _lots(pairs: np.ndarray, seed: int) -> np.ndarray:
    """Return a number for each pair that looks random, and depends on nothing but the pair and the seed."""
    keys = pairs[0].astype(np.uint64) << np.uint64(32) | pairs[1]
    for odd in np.random.default_rng(seed).integers(2**63, size=3, dtype=np.uint64) | np.uint64(1):
        keys *= odd
        keys ^= keys >> np.uint64(32)
    return keys

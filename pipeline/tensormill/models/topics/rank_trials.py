"""Trials of a number of topics: two short fits, judged on documents that they have not seen."""

import math
from typing import Any

import numpy as np

from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.shared.rank_trials import CHANCE_NATS, HELD_OUT, RankTrials, Trial, paired
from tensormill.models.topics.corpus import TERMS, Corpus
from tensormill.models.topics.ctm import CtmSolver
from tensormill.models.topics.lda import LdaSolver
from tensormill.models.topics.scores import completion
from tensormill.models.topics.solver import TopicSolver, laid_out_for, lay_out_documents
from tensormill.spec.errors import InputError
from tensormill.spec.options.topics import CtmOptions, TopicOptions
from tensormill.store.tensors import TensorData

_SWEEPS = 50
_MOST_SCORED = 5000
"""So many documents give a perplexity that is exact enough."""
_SCATTER = 1e-3
"""By about so much the log perplexities of two starts differ, though they have found the same topics."""
_REPEATED = 0.85


class LdaTrials(RankTrials[TopicOptions]):
    score = "held_out_perplexity"
    solver: TopicSolver[Any] = LdaSolver()

    def __init__(
        self, tensor: TensorData, options: TopicOptions, work: Workspace, starts: int | None
    ) -> None:
        super().__init__(tensor, options, work, starts)
        assert isinstance(tensor, Corpus)
        self.corpus, executor = tensor, work.executor
        # The documents on which the user has the final fit scored take no part in choosing its rank.
        self.is_kept = tensor.filled(executor)
        if options.held_out:
            self.is_kept &= ~tensor.held_out(options, executor)
        kept = np.flatnonzero(self.is_kept)
        count = min(_MOST_SCORED, math.ceil(HELD_OUT * len(kept)))
        self.is_scored = np.zeros_like(self.is_kept)
        self.is_scored[np.random.default_rng(options.seed).choice(kept, count, replace=False)] = True
        if count == len(kept):
            raise InputError("choosing the number of topics takes two documents or more, so give a number")

    @classmethod
    def highest_rank(cls, tensor: TensorData, options: TopicOptions) -> int:
        return min(super().highest_rank(tensor, options), tensor.shape[TERMS])

    def shortened(self, rank: int, number: int) -> TopicOptions:
        """Return the options of one start."""
        sweeps, seed = min(self.options.max_iter, _SWEEPS), self.options.seed + (number << 48)
        return self.options.model_copy(update={"rank": rank, "starts": 1, "max_iter": sweeps, "seed": seed})

    def run(self, rank: int) -> Trial:
        corpus, work, solver = self.corpus, self.work, self.solver
        starts = [self.shortened(rank, number) for number in range(2)]
        training = corpus.only(self.is_kept & ~self.is_scored)
        x = lay_out_documents(training, solver.requirements(corpus, starts[0]), work)
        fits = [solver.find_topics(corpus, x, options, work, None).results for options in starts]
        x = laid_out_for(fits[0][0], corpus.only(self.is_scored), work)
        scores = [
            completion(x, topics, solver.inference(arrays), self.options.seed, work.executor)
            for topics, arrays in fits
        ]
        perplexity = min(score["perplexity"] for score in scores)
        noise = max(_SCATTER, CHANCE_NATS / max(1, scores[0]["scored_tokens"]))
        first, second = (topics / np.linalg.norm(topics, axis=0) for topics, _ in fits)
        agreement = float(paired(first.T @ second).mean())
        columns = {self.score: perplexity}
        return Trial(rank, math.log(perplexity), noise, agreement, agreement >= _REPEATED, "", columns)


class CtmTrials(LdaTrials):
    solver = CtmSolver()

    def shortened(self, rank: int, number: int) -> TopicOptions:
        options = super().shortened(rank, number)
        assert isinstance(options, CtmOptions)
        return options.model_copy(update={"lda_sweeps": min(options.lda_sweeps, _SWEEPS)})

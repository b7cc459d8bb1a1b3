"""From fitted topics to a model, and from a model to the proportions of new documents."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from tensormill.engine.arrays.blocks import StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.loop import Outcome
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.coordinates import Entries
from tensormill.models.shared.solver import Aligned, Solver
from tensormill.models.shared.warm_start import WarmStart, lineage_of
from tensormill.models.topics.corpus import DOCUMENTS, TERMS, Corpus, as_counts, document_requirements
from tensormill.models.topics.scores import Infer, coherence, completion
from tensormill.recipes.numerals import numerals_in, without_numerals
from tensormill.spec.errors import InputError
from tensormill.spec.options.topics import TopicOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, MemoryPartition, TensorData

Topics_contra = TypeVar("Topics_contra", bound=TopicOptions, contravariant=True)
_ENTRY = Entries(np.zeros((2, 1), np.uint32), np.ones(1))
_ONE_TOKEN = TensorData((Mode("term", 1), Mode("document", 1)), [MemoryPartition(_ENTRY, Measure.of(_ENTRY))])
Topics = tuple[np.ndarray, dict[str, np.ndarray]]
"""Term x topic probabilities, and the model's other arrays."""


def largest_first(counts: np.ndarray, rank: int, eta: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the smoothed topics of term x topic counts by size, their shares, and their old columns."""
    sizes = counts[:, :rank].sum(axis=0, dtype=np.float64)
    order = np.argsort(-sizes, kind="stable")
    topics = counts.take(order, axis=1)
    topics += eta
    topics /= sizes[order] + len(topics) * eta
    return topics, sizes[order] / sizes.sum(), order


def laid_out_for(topics: np.ndarray, matrix: TensorData, work: Workspace) -> StripBlocks:
    return lay_out_documents(matrix, document_requirements(topics.shape[1], topics.dtype.name), work)


class TopicSolver(Solver[Topics_contra]):
    model: str
    weighs_numerals = False

    @abstractmethod
    def find_topics(
        self, corpus: Corpus, x: StripBlocks, options: Topics_contra, work: Workspace, init: WarmStart | None
    ) -> Outcome[Topics]:
        """Fit the documents that `x` holds."""

    @staticmethod
    @abstractmethod
    def inference(arrays: Mapping[str, np.ndarray]) -> Infer:
        """Return how a model with these arrays turns documents into proportions."""

    def prepare(self, tensor: TensorData, options: Topics_contra, executor: Executor) -> TensorData:
        counts = as_counts(tensor, executor, may_be_fractions=options.weighting != "none")
        # Numerals go after any unfolding, so that a document with nothing else keeps its place.
        words = without_numerals(counts, executor)
        return counts if words is counts else as_counts(words, executor, may_be_fractions=True)

    def fit(
        self, corpus: TensorData, options: Topics_contra, work: Workspace, init: WarmStart | None
    ) -> ModelData:
        """Find the topics. Every document then gets its proportions just as a new one would."""
        assert isinstance(corpus, Corpus)
        executor = work.executor
        is_held_out = corpus.held_out(options, executor) if options.held_out else None
        training = corpus if is_held_out is None else corpus.only(~is_held_out)
        x = lay_out_documents(training, self.requirements(corpus, options), work)
        outcome = self.find_topics(corpus, x, options, work, init)
        (topics, arrays), metrics = outcome.results, outcome.metrics
        if (numerals := numerals_in(corpus.modes[TERMS], corpus.recipe)) is not None:
            topics[numerals] = 0  # Their smoothing alone would draw new documents to the small topics.
            topics /= topics.sum(axis=0, dtype=np.float64)
        infer = self.inference(arrays)
        if is_held_out is not None:
            x = laid_out_for(topics, corpus.only(is_held_out), work)
            metrics |= completion(x, topics, infer, options.seed, executor)
            x = laid_out_for(topics, corpus, work)
        scores = coherence(x, topics, executor)
        factors = [x.axes[TERMS].from_array(topics), infer(x, topics)]
        if init:
            executor.compute([part for factor in factors for part in factor.parts], "proportions")
        ids, lineage = lineage_of(init, factors, executor)
        arrays |= {"coherence": scores, "component_ids": ids}
        metrics |= lineage | {"tokens": round(corpus.tokens), "coherence": float(scores.mean())}
        delivered = work.deliver_factors(factors)
        return ModelData(self.model, corpus.modes, delivered, arrays, outcome.history, metrics)

    def transform(
        self, model: ModelData, tensor: TensorData, mode: int, aligned: Aligned, work: Workspace
    ) -> np.ndarray:
        if mode != DOCUMENTS:
            raise InputError("a topic model takes new documents, and not new terms")
        infer, topics = self.inference(model.arrays), np.asarray(aligned[TERMS])
        if not tensor.norm:  # Nothing could be laid out, so one token of an unknown term stands in.
            stand_in = laid_out_for(topics, _ONE_TOKEN, work)
            prior = gather(infer(stand_in, np.zeros_like(topics, shape=(1, topics.shape[1]))), work.executor)
            return np.repeat(prior, tensor.shape[DOCUMENTS], axis=0)
        matrix = as_counts(tensor, work.executor, may_be_fractions=model.input.weighting is not None)
        return np.array(gather(infer(laid_out_for(topics, matrix, work), topics), work.executor))


def lay_out_documents(matrix: TensorData, requirements: Requirements, work: Workspace) -> StripBlocks:
    """Lay the matrix out so that each document is one run, of terms, in a strip of `DOCUMENTS`."""
    x = lay_out(matrix, requirements, work)
    assert isinstance(x, StripBlocks)
    if x.plan.memory_plan.layer_entries:  # What each strip yields is as large as a strip, so it streams too.
        work.executor.scratch = work.scratch / "panels"
    return x

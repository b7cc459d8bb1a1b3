"""The documents that `match` compares by their topics: a model's own, and new ones."""

from dataclasses import replace

import numpy as np

from tensormill.analysis.duplicates.counts import counts_of, new_documents
from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.topics import TopicSummary
from tensormill.analysis.topics.matcher import Documents, Matcher
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace
from tensormill.spec.options.match import MatchOptions
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode

_BYTES_PER_SHARE, _BYTES_PER_PAIR, _BYTES_PER_LISTED_PAIR = 56, 200, 2000


def new_reports(model: ModelData, options: MatchOptions, work: Workspace) -> tuple[Mode, Documents, Item]:
    """Return the new documents' names and contents, and what was skipped and how much text is known."""
    from tensormill.analysis.topics.proportions import counted_proportions

    vocabulary = Vocabulary(model)
    new = new_documents(vocabulary, options, work)
    folding = replace(work, scratch=work.scratch / "folding")
    return new.names, Documents(counted_proportions(vocabulary, new.matched, folding), new.counts), new.facts


def pair_bytes(model: ModelData, options: MatchOptions, is_listed: bool) -> int:
    """Return the memory that proportions and pairs need beside the counts."""
    length, rank = model.factors[1].shape
    pairs = min(length**2, options.listed * (length if options.each else 1))
    return _BYTES_PER_SHARE * length * rank + pairs * (
        _BYTES_PER_LISTED_PAIR if is_listed else _BYTES_PER_PAIR
    )


def matcher_of(model: ModelData, overlap: float, executor: Executor) -> Matcher:
    proportions, counts = loaded(model.factors[1]), counts_of(model, executor)
    summary = summary_of(model)
    assert isinstance(summary, TopicSummary)
    correlation = summary.correlation(np.diff(counts.indptr) > 0)
    return Matcher(Documents(proportions, counts), correlation, overlap)

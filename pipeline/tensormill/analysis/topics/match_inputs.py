"""The documents that `match` compares: a topic model's own, and new ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array, diags_array

from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.topics import TopicSummary
from tensormill.analysis.topics.matcher import Documents, Matcher
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.coordinates import Entries
from tensormill.spec import progress
from tensormill.spec.errors import InputError
from tensormill.spec.options.match import MatchOptions
from tensormill.spec.wording import in_units
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import Partition

_BYTES_PER_ENTRY, _BYTES_PER_SHARE, _BYTES_PER_PAIR = 40, 56, 200
_BYTES_PER_LISTED_PAIR = 2000


def rows_of(documents: Mode, labels: tuple[str, ...]) -> np.ndarray:
    rows = dict(zip(documents.texts().tolist(), range(documents.length), strict=True))
    if missing := [label for label in labels if label not in rows]:
        first = next(iter(rows))
        raise InputError(f"the model has no {documents.name} {missing[0]!r}; its first is {first!r}")
    return np.array([rows[label] for label in dict.fromkeys(labels)])


def new_documents(model: ModelData, options: MatchOptions, work: Workspace) -> tuple[Mode, Documents, Item]:
    """Return the new documents' names and contents, and what was skipped and how much text is known."""
    from tensormill.analysis.retrieval.new_documents import count_files, count_texts
    from tensormill.analysis.retrieval.new_terms import coverage, matched
    from tensormill.analysis.topics.proportions import counted_proportions

    vocabulary, facts = Vocabulary(model), {}
    root, work = work.scratch / "counts", replace(work, scratch=work.scratch / "folding")
    if options.files:
        counts = count_files(vocabulary, options, root, work)
        names, facts["skipped"] = counts.modes[1], counts.summary["rows_skipped"]
        columns = {name: loaded(column) for name, column in names.columns.items()}
        names = replace(names, labels=names.texts(), columns=columns)
    else:
        counts = count_texts(vocabulary, options.query, options.language)
        names = Mode("document", len(options.query), np.array(options.query, object))
    new = matched(vocabulary, counts, work.executor)
    if counts.nnz:
        facts |= coverage(vocabulary, counts.modes[0], new, work.executor)
    known = _over_model_terms(model, _counts(counts.partitions, counts.shape, work.executor), new.rows)
    return names, Documents(counted_proportions(vocabulary, new, work), known), facts


def _over_model_terms(model: ModelData, counts: csr_array, rows: np.ndarray) -> csr_array:
    """Renumber the terms. Unknown ones go to a last column, unless a frequency limit may explain them."""
    terms, recipe = model.modes[0].length, model.input.recipe.stored
    is_whole = (recipe.get("min_df"), recipe.get("max_df"), recipe.get("max_terms")) == (1, 1, None)
    places = np.arange(len(rows)), np.where(rows < 0, terms, rows)
    to_model = csr_array((1.0 * (is_whole | (rows >= 0)), places), (len(rows), terms + 1))
    has_known = counts @ (rows >= 0) > 0  # A text with no known word counts as empty.
    return csr_array(diags_array(1.0 * has_known) @ counts @ to_model)


def check_room(model: ModelData, options: MatchOptions, is_listed: bool, executor: Executor) -> None:
    (length, rank), resources = model.factors[1].shape, executor.resources
    pairs = min(length**2, options.listed * (length if options.each else 1))
    needed = _BYTES_PER_ENTRY * sum(part.measure.nnz for part in model.postings)
    needed += _BYTES_PER_SHARE * length * rank
    needed += pairs * (_BYTES_PER_LISTED_PAIR if is_listed else _BYTES_PER_PAIR)
    if needed > resources.usable:
        where = "" if resources.shares_memory else " on each worker, since each holds the whole collection"
        raise InputError(
            f"matching {length:,} documents needs about {in_units(resources.limit_for(needed))} of memory"
            f"{where}, and the limit is {in_units(resources.memory)}: raise --memory-limit, or lower --top "
            "and give an output"
        )
    if not resources.shares_memory:
        progress.report("sending the whole collection to each worker", 0, 1, in_units(needed))


def matcher_of(model: ModelData, overlap: float, executor: Executor) -> Matcher:
    proportions = loaded(model.factors[1])
    counts = _counts(model.postings, (model.modes[0].length + 1, model.modes[1].length), executor)
    summary = summary_of(model)
    assert isinstance(summary, TopicSummary)
    correlation = summary.correlation(np.diff(counts.indptr) > 0)
    return Matcher(Documents(proportions, counts), correlation, overlap)


def _counts(partitions: Sequence[Partition], shape: Sequence[int], executor: Executor) -> csr_array:
    """Return documents x terms, filled a partition at a time and in 32 bits, which halves the peak."""
    ends = np.cumsum([0, *(part.measure.nnz for part in partitions)])
    indices, values = np.empty((2, ends[-1]), np.int32), np.empty(ends[-1], np.float32)
    pieces: Iterator[Entries] = (part.load() for part in partitions)
    if executor.resources.shares_memory:  # Workers would only send them here, and may not see the store.
        pieces = executor.over(partitions, identity).stream()
    for entries, (first, end) in zip(pieces, pairwise(ends), strict=True):
        indices[::-1, first:end], values[first:end] = entries
    return csr_array((values, tuple(indices)), (shape[1], shape[0]))

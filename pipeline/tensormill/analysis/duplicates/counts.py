"""The counts that `match` compares, a collection's own and those of new documents, and their weights."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_array, diags_array

from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.counts import count_partitions
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.engine.execution.executor import Executor, identity
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.columns import from_strings, matches
from tensormill.spec import progress
from tensormill.spec.errors import InputError
from tensormill.spec.options.match import MatchOptions
from tensormill.spec.wording import in_units
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import stacked
from tensormill.store.recipe import ModelInput
from tensormill.store.tensors import Partition, TensorData

if TYPE_CHECKING:
    from tensormill.analysis.retrieval.new_terms import Matched

_UNKNOWN_ARE_FIGURES = (False, True)
"""Two columns follow the collection's terms: one for a new document's unknown words, one for its figures."""
_BYTES_PER_ENTRY = 40
_LAYOUTS = (["term", "document"], ["term", "message"])


def collection_of(store: TensorData | ModelData) -> ModelData:
    """Return a model whose postings are counts of term x document. A tensor's is one without factors."""
    if isinstance(store, ModelData) and store.kind.has_topics:
        return store
    recipe = store.input.recipe if isinstance(store, ModelData) else store.recipe
    names = [mode.name for mode in store.modes]
    has_counts = isinstance(store, TensorData) or store.has_counts
    if not (has_counts and recipe.text and names[:2] in _LAYOUTS):
        what = f"a {store.model} model" if isinstance(store, ModelData) else "a tensor"
        raise InputError(
            f"this is {what} of {' x '.join(names)}, where the words of documents are needed: give a tensor "
            "from `ingest text` or `ingest mail --tensor messages`, or its model from `fit svd`, `fit ctm` "
            "or `fit lda`"
        )
    if isinstance(store, ModelData):
        return replace(store, postings=count_partitions(store))
    if store.is_weighted:
        raise InputError("raw counts are needed, but ingest has weighted this tensor: ingest it as it is")
    matrix = stacked(store)  # A document lies in one slice.
    return ModelData("svd", matrix.modes, (), {}, input=ModelInput(recipe=recipe), postings=matrix.partitions)


def check_room(model: ModelData, other_bytes: int, executor: Executor) -> None:
    """Refuse a collection whose counts, with `other_bytes`, do not fit in memory."""
    resources = executor.resources
    needed = _BYTES_PER_ENTRY * sum(part.measure.nnz for part in model.postings) + other_bytes
    if needed > resources.usable:
        where = "" if resources.shares_memory else " on each worker, since each holds the whole collection"
        raise InputError(
            f"matching {model.modes[1].length:,} documents needs about {resources.named_limit_for(needed)} "
            f"of memory{where}, and the limit is {in_units(resources.memory)}: raise --memory-limit, or "
            "lower --top and give an output"
        )
    if not resources.shares_memory:
        progress.report("sending the whole collection to each worker", 0, 1, in_units(needed))


def rows_of(documents: Mode, labels: tuple[str, ...]) -> np.ndarray:
    rows = dict(zip(documents.texts().tolist(), range(documents.length), strict=True))
    if missing := [label for label in labels if label not in rows]:
        first = next(iter(rows))
        raise InputError(f"there is no {documents.name} {missing[0]!r}; the first is {first!r}")
    return np.array([rows[label] for label in dict.fromkeys(labels)])


def counts_of(model: ModelData, executor: Executor) -> csr_array:
    """Return documents x terms, with the columns for unknown terms."""
    terms, documents = model.modes[:2]
    return _gathered(model.postings, (terms.length + len(_UNKNOWN_ARE_FIGURES), documents.length), executor)


def figure_columns(model: ModelData) -> np.ndarray:
    """Return which columns of `counts_of` are figures. Terms that are only numbered are none."""
    terms = model.modes[0]
    known = np.zeros(terms.length, bool) if terms.labels is None else _are_figures(terms)
    return np.append(known, _UNKNOWN_ARE_FIGURES)


def _are_figures(terms: Mode) -> np.ndarray:
    return matches(from_strings(terms.texts().tolist()), r"\p{Nd}")


class WordWeights:
    """A word weighs log(1 + documents / those that hold it)."""

    def __init__(self, counts: csr_array) -> None:
        holders = np.bincount(counts.indices, minlength=counts.shape[1])
        self.terms = np.argsort(holders, kind="stable")
        """The columns of the counts, from the rarest."""
        self._weights = np.log1p(counts.shape[0] / holders.clip(1))[self.terms].astype(np.float32)

    def weigh(self, counts: csr_array) -> csr_array:
        """Return the weighted counts, with the columns in the order of `terms` and each row sorted."""
        words = counts.astype(np.float32, copy=False)[:, self.terms]
        words.sort_indices()
        words.data *= self._weights[words.indices]
        return words


class NewDocuments(NamedTuple):
    names: Mode
    counts: csr_array
    """With the columns of `counts_of`."""
    matched: "Matched"
    facts: Item
    """What was skipped, and how much of the text is known."""


def new_documents(vocabulary: Vocabulary, options: MatchOptions, work: Workspace) -> NewDocuments:
    from tensormill.analysis.retrieval.new_documents import count_files, count_texts
    from tensormill.analysis.retrieval.new_terms import coverage, matched

    facts = Item()
    if options.files:
        counts = count_files(vocabulary, options, work.scratch / "counts", work)
        names, facts["skipped"] = counts.modes[1], counts.summary["rows_skipped"]
        columns = {name: loaded(column) for name, column in names.columns.items()}
        names = replace(names, labels=names.texts(), columns=columns)
    else:
        counts = count_texts(vocabulary, options.query, options.language)
        names = Mode("document", len(options.query), np.array(options.query, object))
    new = matched(vocabulary, counts, work.executor)
    if counts.nnz:
        facts |= coverage(vocabulary, counts.modes[0], new, work.executor)
    gathered = _gathered(new.counts.partitions, new.counts.shape, work.executor)
    known = _over_model_terms(vocabulary.model, gathered, new.rows, _are_figures(counts.modes[0])[new.terms])
    return NewDocuments(names, known, new, facts)


def _over_model_terms(
    model: ModelData, counts: csr_array, rows: np.ndarray, is_figure: np.ndarray
) -> csr_array:
    """Renumber the terms. Unknown ones go to the last columns, unless a frequency limit may explain them."""
    terms, recipe = model.modes[0].length, model.input.recipe.stored
    is_whole = (recipe.get("min_df"), recipe.get("max_df"), recipe.get("max_terms")) == (1, 1, None)
    places = np.arange(len(rows)), np.where(rows < 0, terms + is_figure, rows)
    shape = len(rows), terms + len(_UNKNOWN_ARE_FIGURES)
    to_model = csr_array(((is_whole | (rows >= 0)).astype(float), places), shape)
    has_known = counts @ (rows >= 0) > 0  # A text with no known word counts as empty.
    return csr_array(diags_array(has_known.astype(float)) @ counts @ to_model)


def _gathered(partitions: Sequence[Partition], shape: Sequence[int], executor: Executor) -> csr_array:
    """Return documents x terms, filled a partition at a time and in 32 bits, which halves the peak."""
    ends = np.cumsum([0, *(part.measure.nnz for part in partitions)])
    indices, values = np.empty((2, ends[-1]), np.int32), np.empty(ends[-1], np.float32)
    pieces: Iterator[Entries] = (part.load() for part in partitions)
    if executor.resources.shares_memory:  # Workers would only send them here, and may not see the store.
        pieces = executor.over(partitions, identity).stream()
    for entries, (first, end) in zip(pieces, pairwise(ends), strict=True):
        indices[::-1, first:end], values[first:end] = entries
    return csr_array((values, tuple(indices)), (shape[1], shape[0]))

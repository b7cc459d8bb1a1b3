"""An index with more documents. They are folded in, and their new terms can be matched."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.retrieval.collection import Collection, empty_collection
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.indexing import copied, has_language_labels, labelled_by_language
from tensormill.analysis.retrieval.joining import (
    joined_factor,
    joined_modes,
    joined_postings,
    with_new_spellings,
)
from tensormill.analysis.retrieval.new_documents import count_texts
from tensormill.analysis.retrieval.new_terms import Matched, coverage, foreign_warnings, matched
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace, workspace
from tensormill.models.svd import solver as svd
from tensormill.recipes.label_alignment import take_rows
from tensormill.recipes.weighting import term_weights, weighted
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import IndexOptions
from tensormill.store.arrays import RowSelection
from tensormill.store.location import Location
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData


def add_texts(
    index: Index, texts: Sequence[str], labels: Sequence[Any] | None, options: IndexOptions
) -> ModelData:
    if index.vocabulary.languages and not isinstance(index, Collection):
        index = Collection(empty_collection(index.model, {}, centre=True))
    counts = count_texts(index.vocabulary, texts, options.language)
    if not counts.nnz:
        raise InputError("no text has a term, so there is nothing to add")
    if labels is not None:
        if isinstance(labels, str) or len(set(map(str, labels))) != len(texts) or len(labels) != len(texts):
            raise InputError(f"{len(texts):,} text(s) need a list of as many different labels")
        documents = replace(counts.modes[1], labels=np.array(list(map(str, labels)), object))
        counts = replace(counts, modes=(counts.modes[0], documents))
    with workspace(options) as work:
        return extended(index, counts, None, work)


def extended(index: Index, counts: TensorData, folder: Location | None, work: Workspace) -> ModelData:
    model, executor = index.model, work.executor
    new, documents = matched(index.vocabulary, counts, executor), _with_documents(index, counts.modes[1])
    terms = _with_terms(index, counts, new, documents.length, executor)
    matrix, vectors = fold_in(index, new, take_rows(terms.weights, terms.places), work)
    entries = joined_postings(model, matrix, terms.places, executor)
    postings, holders, norms = copied(entries, (terms.mode.length, documents.length), folder, executor)
    if isinstance(index, Collection):
        covered = coverage(index.vocabulary, counts.modes[0], new, executor)["languages"]
        model, shifts = index.recentred(vectors, new.languages, covered)
    else:
        added = {"documents_added": model.metrics.get("documents_added", 0) + len(vectors)}
        model, shifts = replace(model, metrics=model.metrics | added), None
    unfitted = np.broadcast_to(0.0, (terms.mode.length - model.modes[0].length, vectors.shape[1]))
    return replace(
        model,
        modes=(terms.mode, documents),
        factors=(
            joined_factor(model.factors[0], unfitted, folder, "factor_0"),
            joined_factor(model.factors[1], vectors, folder, "factor_1", shifts),
        ),
        arrays=model.arrays
        | {"term_weights": terms.weights, "document_counts": holders, "document_norms": norms},
        warnings=foreign_warnings(counts.modes[1], new),
        postings=postings,
    )


class _Terms(NamedTuple):
    mode: Mode
    weights: np.ndarray
    places: np.ndarray
    """Of each matched row; -1 for a term that ingest left out of the index as too common."""


def _with_terms(index: Index, counts: TensorData, new: Matched, documents: int, executor: Executor) -> _Terms:
    old, vocabulary = index.model.modes[0], index.vocabulary
    common = set(index.model.input.summary.get("common_terms", ()))
    is_wanted = np.array([label not in common for label in counts.modes[0].texts().tolist()])
    is_new, places = (new.exact_rows < 0) & is_wanted[new.terms], new.exact_rows.copy()
    added, numbers = np.unique(new.terms[is_new], return_inverse=True)
    places[is_new] = old.length + numbers
    weights = term_weights(counts, vocabulary.scheme, executor, documents)[added]
    mode = with_new_spellings(joined_modes(old, counts.modes[0], added), counts.modes[0], new.terms, places)
    return _Terms(mode, np.append(vocabulary.weights, weights), places)


def _with_documents(index: Index, new: Mode) -> Mode:
    """Those without ids are numbered on from the index's count."""
    old = index.model.modes[1]
    if new.labels is None:
        new = replace(new, first_label=old.length + (old.first_label if old.labels is None else 1))
    elif has_language_labels(index.model):
        new = labelled_by_language(new)
    known = set(old.texts().tolist())
    if taken := [label for label in new.texts().tolist() if label in known]:
        raise InputError(
            f"the index already has {len(taken):,} of these documents, such as {taken[0]!r}; "
            "a new document needs an id of its own"
        )
    return joined_modes(old, new, np.arange(new.length))


def fold_in(
    index: Index, new: Matched, weights: np.ndarray, work: Workspace
) -> tuple[TensorData, np.ndarray]:
    """The documents weighted, and their vectors."""
    matrix = weighted(new.counts, index.vocabulary.scheme, work.executor, (0, weights)).tensor
    folded = svd.SvdSolver().transform(
        index.model, matrix, 1, [RowSelection(index.model.factors[0], new.rows), None], work
    )
    return matrix, index.space.finished(folded, new.languages)

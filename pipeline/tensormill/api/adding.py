"""`add` and `index`: an index with more documents. They are folded in, and their new terms can be matched."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.api.collection import Collection, empty_collection
from tensormill.api.folding import fold_in
from tensormill.api.index import Index
from tensormill.api.indexing import copied, has_language_labels, labelled_by_language
from tensormill.api.joining import joined_factor, joined_modes, joined_postings, with_new_spellings
from tensormill.api.matching import take_rows
from tensormill.api.model import Model
from tensormill.api.new_documents import count_files, count_texts, named_layout
from tensormill.api.new_terms import Matched, coverage, foreign_warnings, matched
from tensormill.api.opening import committed_model
from tensormill.api.provenance import made_from
from tensormill.api.runs import Run
from tensormill.api.searching import index_of
from tensormill.api.weighting import term_weights
from tensormill.engine.executor import Executor
from tensormill.engine.workspace import Workspace, workspace
from tensormill.spec.errors import InputError, OutputExistsError
from tensormill.spec.options import recorded
from tensormill.spec.search_options import CollectionOptions, IndexOptions, NewDocumentOptions
from tensormill.store.generations import drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, commit_model
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData


def add(store: Any, output: PathLike, options: NewDocumentOptions, run: Run) -> Model:
    # The draft comes first: if a rival then adds to the same store, one of the two is refused.
    with (
        drafting(Location.of(output), "model", overwrite=options.overwrite) as draft,
        workspace(options) as work,
    ):
        index, work = index_of(store, options.memory_limit), replace(work, scratch=draft.scratch / "folding")
        if isinstance(options, CollectionOptions):
            if not isinstance(store, Model) and Location.of(store).resolved == draft.root.resolved:
                raise OutputExistsError(f"{draft.root} is the model itself; choose another output")
            projecting = index.projecting(options).model
            index = Collection(empty_collection(projecting, named_layout(options), centre=options.centre))
        elif index.vocabulary.languages and not isinstance(index, Collection):
            raise InputError("this model was fitted to a parallel corpus: `index` makes a collection with it")
        counts = count_files(index.vocabulary, options, draft.scratch / "counts", work)
        model = _extended(index, counts, draft.folder, work)
        skipped = [f"{count:,} skipped: {reason}" for reason, count in counts.summary["rows_skipped"].items()]
        described = model.input | {"added": recorded(options)}
        draft.made_from.append(made_from(store, options))
        commit_model(draft, model := replace(model, input=described, warnings=model.warnings + skipped))
    return committed_model(draft, model)


def add_texts(
    index: Index, texts: Sequence[str], labels: Sequence[Any] | None, options: IndexOptions
) -> Model:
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
        return Model(_extended(index, counts, None, work))


def _extended(index: Index, counts: TensorData, folder: Location | None, work: Workspace) -> ModelData:
    model, executor = index.model, work.executor
    new, documents = matched(index.vocabulary, counts, executor), _with_documents(index, counts.modes[1])
    terms = _with_terms(index, counts, new, documents.length, executor)
    matrix, vectors = fold_in(index, new, take_rows(terms.weights, terms.places), work)
    entries = joined_postings(model.postings, matrix.partitions, terms.places, model.modes[1].length)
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
    common = set(index.model.input.get("summary", {}).get("common_terms", ()))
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

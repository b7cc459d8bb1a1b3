"""An index with more documents. They are folded in, and their new terms can be matched."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tensormill.analysis.retrieval import encodings
from tensormill.analysis.retrieval.build_index import document_norms, labelled_by_language, with_lists
from tensormill.analysis.retrieval.collection import Collection, Shifts, empty_collection
from tensormill.analysis.retrieval.counts import count_partitions
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.language_space import shifted
from tensormill.analysis.retrieval.new_documents import count_texts
from tensormill.analysis.retrieval.new_terms import Matched, coverage, foreign_warnings, matched
from tensormill.engine.execution.executor import Executor
from tensormill.engine.fitting.workspace import Workspace, workspace
from tensormill.kernels.coordinates import Entries
from tensormill.models.svd import solver as svd
from tensormill.recipes.columns import from_strings, to_dictionary
from tensormill.recipes.label_alignment import take_rows
from tensormill.recipes.spellings import UNACCENTED, unaccented_column, unaccented_words
from tensormill.recipes.weighting import term_weights, weighted
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import IndexOptions
from tensormill.store.arrays import AnyArray, RowSelection, StoredArray, loaded, take
from tensormill.store.contents import Contents
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.models import ModelData, has_language_labels
from tensormill.store.modes import Mode
from tensormill.store.tensors import Each, Partition, TensorData


def add_texts(
    index: Index, texts: Sequence[str], labels: Sequence[Any] | None, options: IndexOptions
) -> ModelData:
    if index.vocabulary.languages and not isinstance(index, Collection):
        index = Collection(empty_collection(index.model, {}, centre=True))
    counts = count_texts(index.vocabulary, texts, options.language)
    if not counts.nnz:
        raise InputError("no text has a term, so there is nothing to add")
    column = from_strings(texts)
    kept = column, index.vocabulary.tokeniser.set_aside(column)[1]
    counts = replace(counts, contents=Contents.of(*map(to_dictionary, kept)))
    if labels is not None:
        if isinstance(labels, str) or len(set(map(str, labels))) != len(texts) or len(labels) != len(texts):
            raise InputError(f"{len(texts):,} text(s) need a list of as many different labels")
        documents = replace(counts.modes[1], labels=np.array(list(map(str, labels)), object))
        counts = replace(counts, modes=(counts.modes[0], documents))
    with workspace(options) as work:
        return extended(index, counts, None, work)


def extended(index: Index, counts: TensorData, draft: Draft | None, work: Workspace) -> ModelData:
    model, executor, folder = index.model, work.executor, draft.folder if draft else None
    new, documents = matched(index.vocabulary, counts, executor), _with_documents(index, counts.modes[1])
    terms, weights, places = _with_terms(index, counts, new, documents.length, executor)
    matrix, vectors = fold_in(index, new, take_rows(weights, places), work)
    norms = np.append(model.arrays["document_norms"], document_norms(matrix, executor))
    if isinstance(index, Collection):
        covered = coverage(index.vocabulary, counts.modes[0], new, executor)["languages"]
        model, shifts = index.recentred(vectors, new.languages, covered)
    else:
        added = {"documents_added": model.metrics.get("documents_added", 0) + len(vectors)}
        model, shifts = replace(model, metrics=model.metrics | added), None
    unfitted = np.broadcast_to(0.0, (terms.length - model.modes[0].length, vectors.shape[1]))
    larger = replace(
        model,
        modes=(terms, documents),
        factors=(
            _joined_factor(model.factors[0], unfitted, folder, "factor_0", None),
            _joined_factor(model.factors[1], vectors, folder, "factor_1", shifts),
        ),
        arrays=model.arrays | {"term_weights": weights, "document_norms": norms},
        warnings=foreign_warnings(counts.modes[1], new),
    )
    # An index that keeps no text, as none of version 0.1 does, keeps none of its new documents either.
    contents = model.contents and counts.contents and Contents.joined([model.contents, counts.contents])
    texts = contents and [(part, None) for part in contents.split()]
    larger = with_lists(larger, _joined_counts(index.model, new.counts, places), texts, draft, executor)
    if not (model.lists and larger.lists and counts.contents) or model.lists.encodings is None:
        return larger
    encoded = loaded(encodings.encoded_documents(counts.contents, model.metrics["encoder"], None, executor))
    joined = _joined_factor(model.lists.encodings, encoded, folder, encodings.PATH, None)
    return replace(larger, lists=larger.lists._replace(encodings=joined))


def _with_terms(
    index: Index, counts: TensorData, new: Matched, documents: int, executor: Executor
) -> tuple[Mode, np.ndarray, np.ndarray]:
    """Return all the terms, their weights, and each matched row's place: -1 if ingest found it too common."""
    old, terms, vocabulary = index.model.modes[0], counts.modes[0], index.vocabulary
    common = set(index.model.input.summary.get("common_terms", ()))
    is_wanted = np.array([label not in common for label in terms.texts().tolist()])
    is_new, places = (new.exact_rows < 0) & is_wanted[new.terms], new.exact_rows.copy()
    added, numbers = np.unique(new.terms[is_new], return_inverse=True)
    places[is_new] = old.length + numbers
    weights = term_weights(counts, vocabulary.scheme, executor, documents)[added]
    mode = _with_new_spellings(_joined_modes(old, terms, added), terms, new.terms, places)
    return mode, np.append(vocabulary.weights, weights), places


def _with_documents(index: Index, new: Mode) -> Mode:
    """Return the index's documents and then the new ones. If these lack ids, its count is continued."""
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
    return _joined_modes(old, new, np.arange(new.length))


def fold_in(
    index: Index, new: Matched, weights: np.ndarray, work: Workspace
) -> tuple[TensorData, np.ndarray]:
    """Return the documents weighted, and their vectors."""
    matrix = weighted(new.counts, index.vocabulary.scheme, work.executor, (0, weights)).tensor
    aligned = [RowSelection(index.model.factors[0], new.rows), None]
    folded = svd.SvdSolver().transform(index.model, matrix, 1, aligned, work)
    return matrix, index.space.finished(folded, new.languages)


def _joined_modes(old: Mode, new: Mode, rows: np.ndarray) -> Mode:
    """Return `old` and then these `rows` of `new`. A column that one side lacks is blank there."""

    def column(columns: Mapping[str, AnyArray], name: str, length: int) -> np.ndarray:
        found = next((array for key, array in columns.items() if key.casefold() == name.casefold()), None)
        return np.full(length, "", object) if found is None else loaded(found).astype(object)

    names = {name.casefold(): name for name in (*new.columns, *old.columns)}.values()
    columns = {
        name: np.append(column(old.columns, name, old.length), column(new.columns, name, new.length)[rows])
        for name in names
    }
    labels = np.append(old.texts(), new.texts(rows))
    return replace(old, length=len(labels), labels=labels, columns=columns).detached()


def _with_new_spellings(mode: Mode, new: Mode, terms: np.ndarray, places: np.ndarray) -> Mode:
    """Return the `mode` of terms, with the unaccented words of these `terms` of `new` at `places`."""
    if UNACCENTED not in new.columns:
        return mode
    is_kept = places >= 0
    column = loaded(new.columns[UNACCENTED])[terms[is_kept]]
    rows, words = unaccented_words(mode.columns[UNACCENTED])
    new_rows, new_words = unaccented_words(column)
    owners, words = np.append(rows, places[is_kept][new_rows]), pa.concat_arrays([words, new_words])
    joined = np.array(unaccented_column(mode.length, owners, words).to_pylist(), object)
    return replace(mode, columns={**mode.columns, UNACCENTED: joined})


def _joined_factor(
    old: AnyArray, new: np.ndarray, folder: Location | None, path: str, shifts: Shifts | None
) -> AnyArray:
    """Return one array above the other, written to `folder` a chunk at a time."""
    length = old.shape[0]

    def chunk(rows: range) -> np.ndarray:
        upper = take(old, range(min(rows.start, length), min(rows.stop, length)))
        joined = np.concatenate([upper, new[max(0, rows.start - length) : max(0, rows.stop - length)]])
        joined = shifted(joined, shifts[0], shifts[1][rows.start : rows.stop]) if shifts else joined
        return joined.astype(old.dtype, copy=False)

    if folder is None:
        return chunk(range(length + len(new)))
    array = StoredArray.create(folder, path, (length + len(new), old.shape[1]), old.dtype)
    return array.finished(array.write_chunk(rows, chunk(rows)) for rows in array.chunk_ranges)


def _renumbered(entries: Entries, places: np.ndarray, first_term: int, first_document: int) -> Entries:
    """Number new documents' entries as the index will. `places` begins at the partition's `first_term`."""
    (terms, documents), values = entries
    terms = places[terms - np.uint32(first_term)]
    indices = np.stack([terms, documents + np.uint32(first_document)])[:, terms >= 0]
    return Entries(indices.astype(np.uint32), values[terms >= 0])


def _joined_counts(model: ModelData, new: TensorData, places: np.ndarray) -> list[Partition]:
    """Return the partitions of both. `places` has the index's row for each row of `new`, or -1."""
    firsts = Each(part.measure.first_row for part in new.partitions)
    spans = Each(places[part.measure.first_row : part.measure.last_row + 1] for part in new.partitions)
    return [*count_partitions(model), *new.map(_renumbered, spans, firsts, model.modes[1].length).partitions]

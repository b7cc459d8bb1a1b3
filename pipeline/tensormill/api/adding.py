"""`add` and `index`: an index with more documents. They are folded in, and their new terms can be matched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tensormill.analysis.languages import shifted
from tensormill.api.collection import Collection, empty_collection, labelled_by_language
from tensormill.api.folding import count_files, count_texts, fold_in
from tensormill.api.index import Index
from tensormill.api.indexing import copied
from tensormill.api.matching import take_rows
from tensormill.api.model import Model
from tensormill.api.new_terms import coverage, foreign_warnings, matched
from tensormill.api.opening import as_model
from tensormill.api.runs import Run
from tensormill.api.searching import index_of
from tensormill.api.weighting import term_weights
from tensormill.engine.workspace import Workspace, workspace
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.spec.options import recorded
from tensormill.spec.search_options import CollectionOptions, IndexOptions, NewDocumentOptions
from tensormill.store import tensors
from tensormill.store.arrays import AnyArray, StoredArray, loaded, take
from tensormill.store.generations import drafting
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData, commit_model
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, Partition, TensorData


def add(store: Any, output: PathLike, options: NewDocumentOptions, run: Run) -> Model:
    # The draft comes first: if a rival then adds to the same store, one of the two is refused.
    with (
        drafting(Location.of(output), "model", overwrite=options.overwrite) as draft,
        workspace(options) as work,
    ):
        index, work = index_of(store, options.memory_limit), replace(work, scratch=draft.scratch / "folding")
        if isinstance(options, CollectionOptions):
            index = Collection(empty_collection(index.projecting(options).model, centre=options.centre))
        elif index.vocabulary.languages and not isinstance(index, Collection):
            raise InputError("this model was fitted to a parallel corpus: `index` makes a collection with it")
        counts = count_files(index, options, draft.scratch / "counts", work)
        model = _extended(index, counts, draft.folder, work)
        skipped = [f"{count:,} skipped: {reason}" for reason, count in counts.summary["rows_skipped"].items()]
        described = model.input | {"added": recorded(options)}
        commit_model(draft, replace(model, input=described, warnings=model.warnings + skipped))
    return as_model(output)


def add_texts(
    index: Index, texts: Sequence[str], labels: Sequence[Any] | None, options: IndexOptions
) -> Model:
    if index.vocabulary.languages and not isinstance(index, Collection):
        index = Collection(empty_collection(index.model, centre=True))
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
    model, vocabulary, executor = index.model, index.vocabulary, work.executor
    (terms, documents), (new_terms, new_documents) = model.modes, counts.modes
    is_collection, new = isinstance(index, Collection), matched(vocabulary, counts, executor)
    all_documents = _with_documents(
        index, labelled_by_language(new_documents) if is_collection else new_documents
    )
    common = set(model.input.get("summary", {}).get("common_terms", ()))
    is_new = (new.rows < 0) & np.array([label not in common for label in new_terms.texts().tolist()])[
        new.terms
    ]
    fresh = term_weights(counts, vocabulary.scheme, executor, all_documents.length)
    weights = np.where(is_new, fresh[new.terms], take_rows(vocabulary.weights, new.rows))
    matrix, vectors = fold_in(index, new, weights, work)

    places, (added, numbers) = new.rows.copy(), np.unique(new.terms[is_new], return_inverse=True)
    places[is_new] = terms.length + numbers
    moved = [
        _Moved(own, places[own.measure.first_row : own.measure.last_row + 1], documents.length, own.measure)
        for own in matrix.partitions
    ]
    shape = terms.length + len(added), all_documents.length
    postings, holders, norms = copied(_gathered([*model.postings, *moved]), shape, folder, executor)
    arrays = {
        "term_weights": np.append(vocabulary.weights, fresh[added]),
        "document_counts": holders,
        "document_norms": norms,
    }
    metrics, shifts = {"documents_added": model.metrics.get("documents_added", 0) + len(vectors)}, None
    if isinstance(index, Collection):
        centring = index.recentred(vectors, new.languages)
        covered = coverage(vocabulary, new_terms, new, executor)["languages"]
        arrays, metrics = (
            arrays | centring,
            {"languages": index.described(centring["language_counts"], covered)},
        )
        moves = model.arrays["language_offsets"] - centring["language_offsets"]
        shifts = moves, np.append(index.languages, new.languages)
    factors = (
        _below(model.factors[0], np.broadcast_to(0.0, (len(added), vectors.shape[1])), folder, "factor_0"),
        _below(model.factors[1], vectors, folder, "factor_1", shifts),
    )
    return replace(
        model,
        modes=(_joined(terms, new_terms, added), all_documents),
        factors=factors,
        arrays=model.arrays | arrays,
        metrics=model.metrics | metrics,
        warnings=foreign_warnings(new_documents, new),
        postings=postings,
    )


def _with_documents(index: Index, new: Mode) -> Mode:
    """Those without ids are numbered on from the index's count."""
    old = index.model.modes[1]
    if new.labels is None:
        new = replace(new, first_label=old.length + (old.first_label if old.labels is None else 1))
    if taken := [label for label in new.texts().tolist() if label in index.document_rows]:
        raise InputError(
            f"the index already has {len(taken):,} of these documents, such as {taken[0]!r}; "
            "a new document needs an id of its own"
        )
    return _joined(old, new, np.arange(new.length))


def _joined(old: Mode, new: Mode, rows: np.ndarray) -> Mode:
    """A column that one side lacks is blank there."""

    def column(own: Mapping[str, AnyArray], name: str, length: int) -> np.ndarray:
        found = next((array for key, array in own.items() if key.casefold() == name.casefold()), None)
        return np.full(length, "", object) if found is None else loaded(found).astype(object)

    names = {name.casefold(): name for name in (*new.columns, *old.columns)}.values()
    columns = {
        name: np.append(column(old.columns, name, old.length), column(new.columns, name, new.length)[rows])
        for name in names
    }
    labels = np.append(old.texts(), new.texts(rows))
    return replace(old, length=len(labels), labels=labels, columns=columns)


def _below(
    old: AnyArray,
    new: np.ndarray,
    folder: Location | None,
    path: str,
    shifts: tuple[np.ndarray, np.ndarray] | None = None,
) -> AnyArray:
    """One array above the other, written to `folder` a chunk at a time.

    `shifts` are what to add in each language, and each row's language.
    """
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


@dataclass(frozen=True, eq=False)
class _Moved:
    """New documents' entries, numbered as the index will have them."""

    source: Partition
    terms: np.ndarray
    """From the partition's first term on; -1 for one that is left out."""
    first_document: int
    measure: Measure

    def load(self) -> Entries:
        (terms, documents), values = self.source.load()
        terms = self.terms[terms - np.uint32(self.measure.first_row)]
        indices = np.stack([terms, documents + np.uint32(self.first_document)])[:, terms >= 0]
        return Entries(indices.astype(np.uint32), values[terms >= 0])


@dataclass(frozen=True)
class _Together:
    parts: tuple[Partition, ...]
    measure: Measure

    def load(self) -> Entries:
        indices, values = zip(*(own.load() for own in self.parts), strict=True)
        return Entries(np.concatenate(indices, axis=1), np.concatenate(values))


def _gathered(partitions: Sequence[Partition]) -> list[Partition]:
    """Small neighbours become one, or every addition would leave a file more for each query to read."""
    groups: list[_Together] = []
    for own in partitions:
        if groups and (nnz := groups[-1].measure.nnz + own.measure.nnz) <= tensors.PARTITION_ENTRIES:
            groups[-1] = _Together((*groups[-1].parts, own), replace(own.measure, nnz=nnz))
        else:
            groups.append(_Together((own,), own.measure))
    return list(groups)

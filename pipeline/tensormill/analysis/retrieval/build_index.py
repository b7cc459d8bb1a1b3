"""Making the SVD of a text tensor an index: it keeps its own copy of the counts, and of the text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.retrieval.asides import aside_lists
from tensormill.analysis.retrieval.encodings import encoded_documents
from tensormill.analysis.retrieval.inverting import listed
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally, merge
from tensormill.recipes.encoder import EncoderName
from tensormill.recipes.tokens import Tokeniser
from tensormill.store.arrays import loaded
from tensormill.store.contents import Contents
from tensormill.store.generations import Draft
from tensormill.store.lists import Lists
from tensormill.store.location import Location
from tensormill.store.models import ModelData, is_parallel
from tensormill.store.modes import Mode
from tensormill.store.ragged import stacked
from tensormill.store.tensors import Each, Partition, TensorData, partition_in
from tensormill.store.term_lists import TermLists

ContentParts = Sequence[tuple[Contents, np.ndarray | None]]
"""Segments, each with the rows that are wanted of it unless all are."""


def labelled_by_language(documents: Mode) -> Mode:
    """Return the documents labelled language:id, since translations share an id."""
    if documents.labels is None:
        return documents
    return replace(documents, labels=loaded(documents.columns["language"]) + ":" + documents.texts())


def indexed(
    model: ModelData,
    counts: TensorData,
    fitted: TensorData,
    texts: ContentParts | None,
    encoder: EncoderName | None,
    draft: Draft | None,
    executor: Executor,
) -> ModelData:
    """Return the model as an index. `fitted` is the matrix of `counts` with its terms weighted."""
    terms, documents, *_ = model.modes
    is_mixed = not is_parallel(model) and "language" in documents.columns
    if is_mixed and len(set(documents.texts().tolist())) < documents.length:
        modes = terms, labelled_by_language(documents)
        model = replace(model, modes=modes, input=replace(model.input, language_labels=True))
    model = replace(model, arrays=model.arrays | {"document_norms": document_norms(fitted, executor)})
    model = with_lists(model, stacked(counts).partitions, texts, draft, executor)
    if not encoder:
        return model
    assert model.lists and model.contents
    encodings = encoded_documents(model.contents, encoder, draft.folder if draft else None, executor)
    lists = model.lists._replace(encodings=encodings)
    return replace(model, lists=lists, metrics=model.metrics | {"encoder": encoder})


def document_norms(weighted: TensorData, executor: Executor) -> np.ndarray:
    return np.sqrt(executor.over(weighted, _squares).total("indexing", Tally.total).dense(weighted.shape[1]))


def _squares(entries: Entries) -> Tally:
    return Tally.of(entries.indices[1], np.square(entries.values))


def with_lists(
    model: ModelData,
    counts: Sequence[Any],
    texts: ContentParts | None,
    draft: Draft | None,
    executor: Executor,
) -> ModelData:
    """Return the model with the lists of these partitions of `counts`, in the draft or else in memory."""
    assert model.input.recipe.text
    terms, documents = (mode.length for mode in model.modes[:2])
    holders, sizes, lengths = executor.over(counts, _tallies).tallies("indexing")
    document_counts, contents = holders.dense(terms).astype(np.int64), None
    if texts is not None:
        calls = [(part, rows, draft and draft.folder, at) for at, (part, rows) in enumerate(texts)]
        contents = Contents.joined(executor.map(_copy_texts, calls, "keeping the text"))
    lists = TermLists(
        listed(counts, 0, document_counts, "by_term", draft, executor),
        listed(counts, 1, sizes.dense(documents).astype(np.int64), "by_document", draft, executor),
        lengths.dense(documents).astype(np.float32),
        *aside_lists(contents, Tokeniser(model.input.recipe.text), draft, executor),
    )
    arrays = model.arrays | {"document_counts": document_counts}
    return replace(model, postings=(), lists=lists, contents=contents, arrays=arrays)


def _tallies(entries: Entries) -> list[Tally]:
    terms, documents = entries.indices
    return [Tally.of(terms), Tally.of(documents), Tally.of(documents, entries.values)]


def _copy_texts(part: Contents, rows: np.ndarray | None, folder: Location | None, number: int) -> Contents:
    return (part.detached(Lists.loaded) if rows is None else part.only(rows)).stored_in(folder, number)


def copied(counts: TensorData, folder: Location | None, executor: Executor) -> list[Partition]:
    """Return a copy of the entries, each partition sorted by term: in `folder`, or else in memory."""
    numbers = Each(range(len(counts.partitions)))
    return executor.over(counts, _copy, counts.shape, folder, numbers).results("indexing")


def _copy(entries: Entries, shape: tuple[int, ...], folder: Location | None, number: int) -> Partition:
    return partition_in(folder, number, Entries(*merge(*entries)), shape)

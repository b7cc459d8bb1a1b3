"""Making the SVD of a text tensor an index: it keeps its own copy of the weighted entries."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally, merge
from tensormill.store.arrays import loaded
from tensormill.store.location import Location
from tensormill.store.models import ModelData, is_parallel
from tensormill.store.modes import Mode
from tensormill.store.ragged import stacked
from tensormill.store.tensors import Each, Measure, MemoryPartition, Partition, StoredPartition, TensorData

_Copied = tuple[list[Partition], Tally, Tally]


def has_term_rows(model: ModelData) -> bool:
    return is_parallel(model) or (model.kind.indexes_text and model.modes[0].name.casefold() == "term")


def labelled_by_language(documents: Mode) -> Mode:
    """Return the documents labelled language:id, since translations share an id."""
    if documents.labels is None:
        return documents
    return replace(documents, labels=loaded(documents.columns["language"]) + ":" + documents.texts())


def has_language_labels(model: ModelData) -> bool:
    """Return whether new documents are to be labelled language:id."""
    return is_parallel(model) or bool(model.input.language_labels)


def indexed(model: ModelData, matrix: TensorData, folder: Location | None, executor: Executor) -> ModelData:
    """Return the model with a copy of the `matrix` that was fitted, in `folder` or else in memory."""
    matrix = stacked(matrix)
    postings, counts, norms = copied(matrix.partitions, matrix.shape, folder, executor)
    arrays, (terms, documents, *_) = {"document_counts": counts, "document_norms": norms}, model.modes
    is_mixed = not is_parallel(model) and "language" in documents.columns
    if is_mixed and len(set(documents.texts().tolist())) < documents.length:
        modes = terms, labelled_by_language(documents)
        model = replace(model, modes=modes, input=replace(model.input, language_labels=True))
    return replace(model, postings=postings, arrays=model.arrays | arrays)


def copied(
    partitions: Sequence[Any], shape: tuple[int, ...], folder: Location | None, executor: Executor
) -> tuple[list[Partition], np.ndarray, np.ndarray]:
    """Return postings sorted by term, how many documents hold each term, and each document's norm."""
    copies = executor.over(partitions, _copy, shape, folder, Each(range(len(partitions))))
    postings, terms, squares = copies.total("indexing", _totals)
    return postings, terms.dense(shape[0]).astype(np.int64), np.sqrt(squares.dense(shape[1]))


def _copy(entries: Entries, shape: tuple[int, ...], folder: Location | None, number: int) -> _Copied:
    entries = Entries(*merge(*entries))
    partition: Partition = (
        StoredPartition.write(folder, number, entries, shape)
        if folder
        else MemoryPartition(entries, Measure.of(entries))
    )
    terms, documents = entries.indices
    return [partition], Tally.of(terms), Tally.of(documents, np.square(entries.values))


def _totals(parts: list[_Copied]) -> _Copied:
    postings, terms, squares = zip(*parts, strict=True)
    return [part for group in postings for part in group], Tally.total(terms), Tally.total(squares)

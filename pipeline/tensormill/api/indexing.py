"""Making the SVD of a text tensor an index: it keeps its own copy of the weighted entries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormill.engine.executor import Executor
from tensormill.engine.graph import Node
from tensormill.kernels.coordinates import Entries, Tally, merge
from tensormill.store.location import Location
from tensormill.store.models import ModelData
from tensormill.store.ragged import stacked
from tensormill.store.tensors import Measure, MemoryPartition, Partition, StoredPartition, TensorData


def is_parallel(model: ModelData) -> bool:
    """Whether its rows are the terms of several languages, one language after another."""
    return bool(model.input.get("recipe", {}).get("parallel")) and model.modes[0].row_offsets is not None


def has_term_rows(model: ModelData) -> bool:
    return is_parallel(model) or (model.model == "svd" and model.modes[0].name.casefold() == "term")


def indexed(model: ModelData, matrix: TensorData, folder: Location | None, executor: Executor) -> ModelData:
    """`matrix` is what was fitted. Its copy goes to `folder`, or else to memory."""
    matrix = stacked(matrix)
    postings, counts, norms = copied(matrix.partitions, matrix.shape, folder, executor)
    arrays = {"document_counts": counts, "document_norms": norms}
    return replace(model, postings=postings, arrays=model.arrays | arrays)


def copied(
    partitions: Sequence[Partition], shape: tuple[int, ...], folder: Location | None, executor: Executor
) -> tuple[list[Partition], np.ndarray, np.ndarray]:
    """Postings sorted by term; the number of documents that hold each term; and each document's norm."""
    nodes = [
        Node(_copy, executor.load(own, number), shape, folder, number, lane=number)
        for number, own in enumerate(partitions)
    ]
    postings, terms, squares = executor.reduce(nodes, _totals, "indexing")
    return postings, terms.dense(shape[0]).astype(np.int64), np.sqrt(squares.dense(shape[1]))


_Copied = tuple[list[Partition], Tally, Tally]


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
    return [own for group in postings for own in group], Tally.total(terms), Tally.total(squares)

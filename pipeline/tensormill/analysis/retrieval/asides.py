"""Indexing the text that ingest set aside, such as quotations and URLs. It has no part in the model."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.analysis.retrieval.inverting import listed
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.columns import from_dictionary, from_strings, positions_in
from tensormill.recipes.tokens import Tokeniser
from tensormill.store.contents import Contents, strings_of
from tensormill.store.generations import Draft
from tensormill.store.lists import Lists
from tensormill.store.location import Location
from tensormill.store.tensors import MappedPartition, Partition, partition_in


def aside_lists(
    contents: Contents | None, tokeniser: Tokeniser, draft: Draft | None, executor: Executor
) -> tuple[np.ndarray, Lists]:
    """Return the sorted terms of the asides, and each one's documents."""
    folder, calls = draft and draft.scratch / "asides", []
    if contents:
        parts = enumerate(zip(contents.split(), contents.asides.firsts.tolist(), strict=False))
        calls = [(part.asides, first, tokeniser.of_words, folder, at) for at, (part, first) in parts]
    counted = list(filter(None, executor.map(_count, calls, "indexing")))
    terms = pc.unique(pa.concat_arrays([from_strings([]), *(labels for labels, *_ in counted)])).sort()
    sizes, partitions = np.zeros(len(terms), np.int64), []
    for labels, holders, partition in counted:
        rows = positions_in(labels, terms).astype(np.uint32)
        sizes[rows] += holders
        partitions.append(MappedPartition(partition, _renumbered, (rows,), partition.measure))
    return np.array(terms.to_pylist(), object), listed(partitions, 0, sizes, "by_aside_term", draft, executor)


def _count(
    asides: Lists, first: int, tokeniser: Tokeniser, folder: Location | None, number: int
) -> tuple[pa.Array, np.ndarray, Partition] | None:
    """Return the terms of one segment, how many documents have each, and its entries."""
    if not len((strings := strings_of(asides)).utf8):
        return None
    documents, terms, counts, labels = tokeniser.count(from_dictionary(strings))
    if not len(counts):
        return None
    entries = Entries(np.stack([terms, documents + first]).astype(np.uint32), counts.astype(np.float64))
    shape = len(labels), first + len(strings.offsets)
    return labels, np.bincount(terms, minlength=len(labels)), partition_in(folder, number, entries, shape)


def _renumbered(entries: Entries, rows: Sequence[int]) -> Entries:
    terms, documents = entries.indices
    return Entries(np.stack([np.take(rows, terms), documents]), entries.values)

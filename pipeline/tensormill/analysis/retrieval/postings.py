"""The inverted index: which documents hold a term, and with what weight."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.vectors import Kept
from tensormill.engine.execution.executor import Executor, added
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.weights import divided_by_norms
from tensormill.store.tensors import Partition


class Postings:
    """The weighted entries of an index. The matrices that it returns hold each document at unit length."""

    def __init__(
        self, partitions: Sequence[Partition], terms: int, norms: np.ndarray, *, keeps: bool
    ) -> None:
        self._parts = [(part.measure, Kept(part.load, keeps)) for part in partitions]
        self._terms, self._norms = terms, norms

    def of_terms(self, terms: np.ndarray, executor: Executor) -> csr_array:
        """Return terms x documents for these sorted terms, from just the partitions that could hold them."""
        calls = []
        for measure, load in self._parts:
            first, end = terms.searchsorted([measure.first_row, measure.last_row + 1])
            if first < end:
                calls.append((load, terms[first:end].astype(np.uint32), first))
        (rows, documents), values = _joined(executor.map(_with_terms, calls, "matching"))
        values = divided_by_norms(values, self._norms[documents])
        return csr_array((values, (rows, documents)), shape=(len(terms), len(self._norms)))

    def of_documents(self, documents: np.ndarray, executor: Executor) -> csr_array:
        """Return documents x terms, from a pass over every partition."""
        distinct, places = np.unique(documents, return_inverse=True)
        calls = [(load, distinct) for _, load in self._parts]
        (terms, found), values = _joined(executor.map(_with_documents, calls, "reading documents"))
        entries = divided_by_norms(values, self._norms[found]), (distinct.searchsorted(found), terms)
        return csr_array(entries, shape=(len(distinct), self._terms))[places]

    def by_group(self, groups: np.ndarray, count: int, executor: Executor) -> csr_array:
        """Return groups x terms: how many of each group's documents hold a term. Group -1 is left out."""
        shared = executor.share(groups)
        calls = [(load, shared, (count, self._terms)) for _, load in self._parts]
        return executor.map_reduce(_holders, calls, added, "describing")


def _holders(load: Kept[Entries], groups: np.ndarray, shape: tuple[int, int]) -> csr_array:
    terms, documents = load().indices
    numbers = groups[documents]
    return csr_array((1.0 * (numbers >= 0), (numbers.clip(0), terms)), shape)


def _with_terms(load: Kept[Entries], terms: np.ndarray, first: int) -> Entries:
    """Return the entries of these terms, which are numbered on from `first`."""
    (held, documents), values = load()
    starts = held.searchsorted(terms)
    counts = held.searchsorted(terms, "right") - starts
    places = np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)
    rows = np.repeat(np.arange(first, first + len(terms), dtype=np.uint32), counts)
    return Entries(np.stack([rows, documents[places]]), values[places])


def _with_documents(load: Kept[Entries], documents: np.ndarray) -> Entries:
    indices, values = load()
    wanted = np.isin(indices[1], documents)
    return Entries(indices[:, wanted], values[wanted])


def _joined(pieces: list[Entries]) -> Entries:
    return Entries.joined([Entries(np.zeros((2, 0), np.uint32), np.zeros(0)), *pieces])

"""The lists of an index as a search reads them: which documents hold a term, and which terms a document."""

from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.vectors import Kept
from tensormill.engine.execution.executor import identity
from tensormill.store.arrays import loaded
from tensormill.store.term_lists import TermLists

SATURATION, LENGTH_SHARE = 1.5, 0.75
"""BM25's k1 and b."""


class Postings:
    def __init__(self, lists: TermLists, *, keeps: bool) -> None:
        """If it `keeps` them, each of the lists is read whole on its first use."""
        self.lists, self.documents = lists, int(lists.lengths.shape[0])
        self._by_term, self._by_document, self._by_aside_term = (
            Kept(one.loaded if keeps else partial(identity, one), keeps)
            for one in (lists.by_term, lists.by_document, lists.by_aside_term)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return _unkept, (self.lists,)

    @cached_property
    def _halves(self) -> np.ndarray:
        """For each document, the count at which BM25 gives a term half of its full weight."""
        lengths = loaded(self.lists.lengths)
        usual = np.float32(lengths.sum(dtype=np.float64) / max(1, np.count_nonzero(lengths)) or 1)
        return np.asarray(SATURATION * (1 - LENGTH_SHARE + LENGTH_SHARE * lengths / usual), np.float32)

    def saturated(self, counts: np.ndarray, documents: np.ndarray | int) -> np.ndarray:
        """Return BM25's weight of these counts in these documents, from 0 to 1."""
        return np.asarray(counts / (counts + self._halves.take(documents)))

    def rarity(self, holders: np.ndarray | int) -> np.ndarray:
        """Return BM25's inverse document frequency of terms that so many documents hold."""
        return np.asarray(np.log1p((self.documents - holders + 0.5) / (holders + 0.5)))

    def by_term(self, terms: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """Return each term's documents, and its counts in them."""
        return self._by_term().take(terms)

    def by_aside_term(self, rows: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        return self._by_aside_term().take(rows) if len(rows) else []

    def by_document(self, documents: np.ndarray) -> list[tuple[np.ndarray, ...]]:
        """Return each document's terms, and their counts."""
        return self._by_document().take(documents)

    def of_terms(self, terms: np.ndarray) -> csr_array:
        """Return the counts of terms x documents."""
        return _matrix(self.by_term(terms), self.documents)

    def of_documents(self, documents: np.ndarray) -> csr_array:
        """Return the counts of documents x terms."""
        return _matrix(self.by_document(documents), int(self.lists.by_term.firsts[-1]))

    def aside_rows(self, label: str, *, is_prefix: bool = False) -> np.ndarray:
        """Return the row of a term among those of the asides, if it is there; or of all that begin so."""
        end = label + "\U0010ffff" if is_prefix else label
        return np.arange(self.aside_terms.searchsorted(label), self.aside_terms.searchsorted(end, "right"))

    @cached_property
    def aside_terms(self) -> np.ndarray:
        return loaded(self.lists.aside_terms)


def _unkept(lists: TermLists) -> Postings:
    return Postings(lists, keeps=False)


def _matrix(lists: list[tuple[np.ndarray, ...]], width: int) -> csr_array:
    indices, counts = map(np.concatenate, zip((np.zeros(0, np.int64), np.zeros(0)), *lists, strict=True))
    return csr_array((counts, indices, np.cumsum([0, *(len(one) for one, _ in lists)])), (len(lists), width))

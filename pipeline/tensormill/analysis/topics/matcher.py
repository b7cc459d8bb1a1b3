"""The nearest documents: duplicates, then rewordings, then those closest in their topics.

Topic proportions a become p = K'a, where K is T^R for the topics' correlations R, with rows that sum to 1.
Two documents' divergence is (KL(p|q) + KL(q|p)) / 2. Their overlap is the share of their words that they have
in common, each word weighing log(1 + documents / its holders). Only the first of a group of duplicates is
compared. Memory follows the documents and the pairs that are asked for, and never all pairs.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import xxhash
from scipy.sparse import csr_array

from tensormill.analysis.duplicates.counts import WordWeights
from tensormill.analysis.topics.match_search import Described, Pairs, Search, ranks_within
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import sort_order

RELATIONS = ("duplicate", "reworded", "topical")
_SHARED_TOPICS, _SHARED_WORDS, _LEAST_SHARE = 3, 6, 0.05


class Documents(NamedTuple):
    proportions: np.ndarray
    """documents x topics"""
    counts: csr_array
    """documents x terms"""


def correlation_transform(correlation: np.ndarray) -> np.ndarray:
    """Return K. A topic related to no other keeps about half of its share, however many topics there are."""
    spread = np.power(float(len(correlation)), correlation)
    return np.asarray(spread / spread.sum(axis=1, keepdims=True))


class Evidence(NamedTuple):
    """Why documents were paired."""

    divergences: np.ndarray
    overlaps: np.ndarray
    topics: csr_array
    """pairs x topics: the smaller of the two proportions, for the few largest, in that order."""
    words: csr_array
    """pairs x the model's terms, likewise."""


class Matcher:
    def __init__(self, documents: Documents, correlation: np.ndarray, least_overlap: float) -> None:
        self.weights = WordWeights(documents.counts)
        self._transform, self._least_overlap = correlation_transform(correlation), least_overlap
        self.documents = self.describe(documents)
        self._groups: dict[bytes, int] = {}
        for key in filter(None, self.documents.keys):
            self._groups.setdefault(key, len(self._groups))
        self.groups = self._groups_of(self.documents)
        """Each document's group of duplicates, or -1 if it is empty."""
        members = np.argsort(self.groups, kind="stable")[np.count_nonzero(self.groups < 0) :]
        self._sizes = np.bincount(self.groups[members])
        starts = np.cumsum(self._sizes) - self._sizes
        self._firsts, self._seconds = members[starts], members[starts + (self._sizes > 1)]

    def describe(self, documents: Documents) -> Described:
        words = self.weights.weigh(documents.counts)
        terms, values = words.indices.astype(np.int32, copy=False), words.data
        keys = [
            xxhash.xxh3_128_digest(terms[a:b].tobytes() + values[a:b].tobytes()) if a < b else b""
            for a, b in pairwise(words.indptr.tolist())
        ]
        proportions = documents.proportions.astype(np.float64, copy=False)
        return Described(proportions, proportions @ self._transform, words, keys)

    def copies(self, rows: np.ndarray) -> np.ndarray:
        """Return how many documents of the collection have the counts of each of these."""
        return np.asarray(self._sizes[self.groups[rows]])

    def duplicates(self) -> dict[str, int]:
        sizes = self._sizes[self._sizes > 1]
        return {"groups": len(sizes), "documents": int(sizes.sum())}

    def closest(self, top: int, executor: Executor) -> Pairs:
        """Return up to `top` pairs of each relation. A group of duplicates is one pair; the largest lead."""
        repeated = np.argsort(-self._sizes, kind="stable")[: min(top, np.count_nonzero(self._sizes > 1))]
        twins = Pairs(self._firsts[repeated], self._seconds[repeated], np.zeros(len(repeated), np.int64))
        numbers = np.arange(len(self._firsts))
        search = Search(self.documents, self._firsts, min(top, len(numbers) ** 2), self._least_overlap, True)
        found = search.best(self.documents, self._firsts, numbers, executor)
        return _joined(twins, found._replace(first=self._firsts[found.first]))

    def neighbours(
        self, top: int, executor: Executor, rows: np.ndarray | None = None, new: Described | None = None
    ) -> Pairs:
        """Return the `top` nearest of these `rows` of the collection, or of `new` documents, in order."""
        queries = new or self.documents
        rows = np.arange(len(queries.keys)) if rows is None else rows
        groups = (self._groups_of(new) if new else self.groups)[rows]
        known = np.flatnonzero(groups >= 0)
        twins = self._firsts[groups[known]]
        if not new:
            twins = np.where(twins == rows[known], self._seconds[groups[known]], twins)
            known, twins = known[twins != rows[known]], twins[twins != rows[known]]
        live = np.flatnonzero(queries.lengths[rows] > 0)
        search = Search(self.documents, self._firsts, min(top, len(self._firsts)), self._least_overlap, False)
        found = search.best(queries, rows[live], groups[live], executor)
        found = _joined(Pairs(known, twins, np.zeros_like(known)), found._replace(first=live[found.first]))
        found = found.take(np.argsort(found.first, kind="stable"))
        found = found.take(ranks_within(found.first) < top)
        return found._replace(first=rows[found.first])

    def explain(self, pairs: Pairs, queries: Described) -> Evidence:
        (first, second, relation), documents = pairs, self.documents
        p, q = queries.shares[first], documents.shares[second]
        common = queries.words[first].minimum(documents.words[second])
        lengths = queries.lengths[first] + documents.lengths[second]
        overlaps = 2 * common.astype(np.float64).sum(axis=1) / lengths
        topics = np.minimum(queries.proportions[first], documents.proportions[second])
        is_shared = topics >= np.minimum(_LEAST_SHARE, topics.max(axis=1, keepdims=True))
        words = _largest(common, _SHARED_WORDS)
        return Evidence(
            np.where(relation, np.einsum("ij,ij->i", p - q, np.log(p) - np.log(q)) / 2, 0),
            np.where(relation, overlaps, 1),
            _largest(csr_array(topics * is_shared), _SHARED_TOPICS),
            csr_array((words.data, self.weights.terms[words.indices], words.indptr), words.shape),
        )

    def _groups_of(self, documents: Described) -> np.ndarray:
        return np.array([self._groups.get(key, -1) for key in documents.keys], np.int64)


def _largest(matrix: csr_array, most: int) -> csr_array:
    """Return each row's largest entries, in that order."""
    sizes = np.diff(matrix.indptr)
    rows = np.repeat(np.arange(len(sizes)), sizes)
    # Positive floats are ordered as their bits are.
    keys = np.stack([rows.astype(np.uint32), ~matrix.data.astype(np.float32).view(np.uint32)])
    kept = sort_order(keys)[ranks_within(rows) < most]
    starts = np.append(0, np.cumsum(sizes.clip(max=most)))
    return csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


def _joined(*parts: Pairs) -> Pairs:
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))

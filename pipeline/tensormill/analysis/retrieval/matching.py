"""BM25: how well each document matches the terms of a query."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.analysis.retrieval.postings import Postings

_ASIDE_SHARE = 0.3
"""What a word counts for in a quotation or a URL, beside one mention in a text of the usual length."""
_ONE_MENTION = 0.4


class Term(NamedTuple):
    """A word of a query. A prefix, or a word that is spelt with various accents, has several rows."""

    rows: np.ndarray
    aside_rows: np.ndarray
    uses: float = 1.0
    label: str = ""

    @property
    def is_known(self) -> bool:
        return bool(len(self.rows) or len(self.aside_rows))


class Holders(NamedTuple):
    """The documents that have a term in their own words, its counts there, and those that have it aside."""

    documents: np.ndarray
    counts: np.ndarray
    aside: np.ndarray


class Matches(NamedTuple):
    """Each array has an entry for every document."""

    bm25: np.ndarray
    coverage: np.ndarray
    """The share of the query's rarity that lies on terms of the document."""
    own_terms: np.ndarray
    any_terms: np.ndarray
    """How many of the query's terms are in its own words, and how many are anywhere in it."""
    terms: int
    sole_holder: int
    """The only document with a term that has most of the query's rarity, or -1."""


def holders_of(terms: Sequence[Term], postings: Postings) -> list[Holders]:
    nothing = np.zeros(0, np.int64)
    own = iter(postings.by_term(np.concatenate([nothing, *(term.rows for term in terms)])))
    aside = iter(postings.by_aside_term(np.concatenate([nothing, *(term.aside_rows for term in terms)])))
    return [
        Holders(*_summed([next(own) for _ in term.rows]), _summed([next(aside) for _ in term.aside_rows])[0])
        for term in terms
    ]


def _summed(lists: Sequence[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, np.ndarray]:
    if len(lists) == 1:
        return lists[0][0].astype(np.intp), lists[0][1]
    if not lists:
        return np.zeros(0, np.intp), np.zeros(0, np.float32)
    documents, counts = map(np.concatenate, zip(*lists, strict=True))
    totals = np.bincount(documents, counts)
    return (held := np.flatnonzero(totals)), totals[held].astype(np.float32)


def matches(terms: Sequence[Term], postings: Postings) -> Matches:
    bm25, coverage = np.zeros((2, postings.documents), np.float32)
    own_terms, any_terms = np.zeros((2, postings.documents), np.min_scalar_type(len(terms)))
    total, rarest, one = 0.0, (0.0, -1), own_terms.dtype.type(1)
    for term, (documents, counts, aside) in zip(terms, holders_of(terms, postings), strict=True):
        rarity = np.float32(postings.rarity(len(documents) or len(aside)))
        total += float(rarity)
        if len(documents) == 1:
            rarest = max(rarest, (float(rarity), int(documents[0])))
        np.add.at(bm25, documents, postings.saturated(counts, documents) * np.float32(rarity * term.uses))
        np.add.at(coverage, documents, rarity)
        np.add.at(own_terms, documents, one)
        if len(aside):
            aside = aside[~np.isin(aside, documents, kind="table")]
            bm25[aside] += rarity * term.uses * _ASIDE_SHARE * _ONE_MENTION
            coverage[aside] += rarity
            any_terms[aside] += one
    coverage /= total or 1
    return Matches(
        bm25,
        coverage,
        own_terms,
        any_terms + own_terms,
        len(terms),
        rarest[1] if rarest[0] > total / 2 else -1,
    )


def weighted_matches(rows: np.ndarray, weights: np.ndarray, postings: Postings) -> np.ndarray:
    """Return every document's BM25 for these terms, whose `weights` include their rarity."""
    scores = np.zeros(postings.documents, np.float32)
    for (indices, counts), weight in zip(postings.by_term(rows), weights.astype(np.float32), strict=True):
        documents = indices.astype(np.intp)
        np.add.at(scores, documents, postings.saturated(counts, documents) * weight)
    return scores

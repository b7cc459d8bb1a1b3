"""The default ranking: BM25, with feedback from its best documents and the latent space on top.

    score = B^2 (1 + coverage^2) + 1.5 F + w latent + 5 encoded,    w = 4 sqrt(c) clip(15 rank / n, 0.1, 1)

B is BM25 over the best document's. A first score, without F, chooses ten documents. F is the BM25 of their 40
heaviest terms, again over the best, and the query's latent vector moves towards theirs. c is the share of
the query's squared weights that the latent space captures, so a rare name is matched and not smoothed. With
many of the n documents to each dimension, the space tells only broad topics apart, and counts for less.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.analysis.retrieval.conditions import Condition, admitted
from tensormill.analysis.retrieval.matching import Matches, Term, matches, weighted_matches
from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.ranking import Hits, leading
from tensormill.analysis.retrieval.vectors import NOISE, Vectors, inverse_norms, unit
from tensormill.store.contents import Contents

_LATENT_WEIGHT, _DOCUMENTS_PER_DIMENSION, _LEAST_RESOLUTION = 4, 15, 0.1
_FEEDBACK_WEIGHT, _FEEDBACK_DOCUMENTS, _FEEDBACK_TERMS = 1.5, 10, 40
_FEEDBACK_POWER = 3
"""Of the documents' first scores. Where one document stands out, it is nearly all of the feedback."""
_LATENT_PULL = 3
_ENCODED_WEIGHT = 5
_FIRST_POOL, _POOL = 200, 1000
"""Only so many documents, the best by the other parts of the score, have their latent vectors read."""
_LEAST_VERIFIED = 30
"""How many documents with a phrase are found before they are ranked, if fewer hits are wanted."""


class Question(NamedTuple):
    terms: Sequence[Term]
    vector: np.ndarray
    """In the latent space, of unit length or zero."""
    captured: float
    itself: int = -1
    """The document that it is, and which is no hit."""
    conditions: Sequence[Condition] = ()
    encoding: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Scorer:
    postings: Postings
    contents: Contents | None
    holders: np.ndarray
    """How many documents hold each term."""
    vectors: Vectors
    scale: np.ndarray
    encodings: Vectors | None
    allowed: np.ndarray | None
    """A mask of the documents that may be hits, unless all may."""

    def matched(self, question: Question, top: int) -> tuple[Matches, np.ndarray]:
        """Return the matches, with BM25 over the best one's, and a mask of the documents that may be hits."""
        found = matches(question.terms, self.postings)
        allowed = np.ones(len(found.bm25), bool) if self.allowed is None else self.allowed.copy()
        if question.itself >= 0:
            allowed[question.itself] = False
        if question.conditions:
            enough = max(top, _LEAST_VERIFIED)
            allowed = admitted(question.conditions, allowed, found.bm25, enough, self.postings, self.contents)
            if not found.terms and any(need == "required" for _, need in question.conditions):
                # A phrase of stop words has no term to rank by.
                found.bm25[:] = 1
        return found._replace(bm25=_over_best(found.bm25, allowed)), allowed

    def by_matching(self, questions: Sequence[Question], top: int) -> list[Hits]:
        return [_best(self.matched(question, top)[0].bm25, top) for question in questions]

    def by_default(self, questions: Sequence[Question], top: int) -> list[Hits]:
        cosines: Sequence[np.ndarray | None] = [None] * len(questions)
        if self.encodings and questions[0].encoding is not None:
            cosines = list(self.encodings.products(np.array([question.encoding for question in questions])))
        return [self._ranked(*pair, top) for pair in zip(questions, cosines, strict=True)]

    def _ranked(self, question: Question, encoded: np.ndarray | None, top: int) -> Hits:
        found, allowed = self.matched(question, top)
        scores = np.square(found.bm25) * (1 + np.square(found.coverage))
        resolution = _DOCUMENTS_PER_DIMENSION * self.vectors.width / len(scores)
        weight = _LATENT_WEIGHT * question.captured**0.5 * min(1, max(_LEAST_RESOLUTION, resolution))
        most = 2 + _FEEDBACK_WEIGHT + weight
        if encoded is not None:
            scores += _ENCODED_WEIGHT * encoded.clip(min=0) * allowed
            most += _ENCODED_WEIGHT
        if not len(rows := _best(scores, _FIRST_POOL).rows):
            return Hits(rows, np.zeros(0))
        units = unit(self.vectors.take(rows), self.scale)
        first = leading(
            np.arange(len(rows)),
            scores[rows] + weight * (units @ question.vector).clip(min=0),
            _FEEDBACK_DOCUMENTS,
        )
        shares = (first.scores / first.scores[0]) ** _FEEDBACK_POWER
        feedback = _over_best(self._feedback(rows[first.rows], shares), allowed)
        if weight < 1:  # The documents that are like those with a rare name are not about that name.
            feedback *= np.maximum(found.bm25 > 0, np.float32(weight))
        scores += _FEEDBACK_WEIGHT * feedback
        moved = unit(question.vector + _LATENT_PULL * unit(shares[None] @ units[first.rows]))[0]

        rows = _pool(scores, found, allowed, top)
        pool = scores[rows].astype(np.float64)
        if weight:
            vectors = self.vectors.take(rows)
            pool += weight * (vectors @ (moved * self.scale) * inverse_norms(vectors, self.scale)).clip(min=0)
        _keep_matches_ahead(pool, rows, found)
        return leading(rows[pool > NOISE], pool[pool > NOISE] / most, top)

    def _feedback(self, documents: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """Return every document's BM25 for the heaviest terms of these."""
        lists = self.postings.by_document(documents)
        sizes = [len(terms) for terms, _ in lists]
        terms, counts = map(np.concatenate, zip(*lists, strict=True))
        weights = self.postings.saturated(counts, np.repeat(documents, sizes)) * np.repeat(shares, sizes)
        distinct, places = np.unique(terms, return_inverse=True)
        holders = self.holders[distinct]
        # A term of one document could only lift that document.
        totals = np.bincount(places, weights, len(distinct)) * self.postings.rarity(holders) * (holders > 1)
        heaviest = leading(distinct, totals, _FEEDBACK_TERMS)
        return weighted_matches(*heaviest, self.postings)


def _over_best(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    scores *= allowed
    scores /= scores.max(initial=0) or 1
    return scores


def _best(scores: np.ndarray, top: int) -> Hits:
    # The best of a sample are no better than the best of all, so they bound those from below.
    sample = scores[:: max(1, int((len(scores) / top) ** 0.5))]
    least = np.sort(sample)[-top] if len(sample) >= top else 0
    rows = np.flatnonzero(scores >= least if least > 0 else scores > 0)
    return leading(rows, scores[rows].astype(np.float64), top)


def _pool(scores: np.ndarray, found: Matches, allowed: np.ndarray, top: int) -> np.ndarray:
    """Return the documents whose latent vectors are read: the best so far, and the best with every word."""
    if np.count_nonzero(allowed) <= _POOL:
        return np.flatnonzero(allowed)
    whole = np.flatnonzero((found.any_terms == found.terms) & (found.bm25 > 0))
    return np.union1d(
        _best(scores, max(top, _POOL)).rows, leading(whole, scores[whole], max(top, _POOL)).rows
    )


def _keep_matches_ahead(scores: np.ndarray, rows: np.ndarray, found: Matches) -> None:
    """Lower the scores of these rows where likeness would lift a document over a plainly better match."""
    for counted in (found.own_terms[rows], found.any_terms[rows]):
        _put_below(scores, counted == 0, (counted == found.terms) & (counted > 0))
    coverage = found.coverage[rows]
    if np.count_nonzero(is_fullest := coverage >= coverage.max() - 1e-6) == 1:
        _put_below(scores, ~is_fullest, is_fullest & ((found.bm25[rows] == 1) | (rows == found.sole_holder)))


def _put_below(scores: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    """Scale the `lower` scores down, if need be, until the best is just under the least of the `upper`."""
    if lower.any() and upper.any() and (best := scores[lower].max()) >= (least := scores[upper].min()) > 0:
        scores[lower] *= 0.99 * least / best

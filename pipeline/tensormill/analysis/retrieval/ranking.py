"""From vectors to ranked hits, a block of candidates at a time.

With a fixed blend b, a score is  b latent + (1 - b) matching,  of two cosines. The default is

    (w latent + matching + 0.75 coverage^4) / (w + 1.75),   w = 8 c min(1, e / 0.3)

where c and e are the shares of the query's and the corpus's squared weights that the latent space captures,
and coverage is the query's share on terms of the document. A rare name has c near 0, so it is matched;
and a document with nearly all of a query's terms is not outranked by those that only share its topic.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.vectors import NOISE, Block, Vectors
from tensormill.engine.execution.executor import Executor

_LATENT_WEIGHT, _ENOUGH_EXPLAINED = 8, 0.3
_COVERAGE_WEIGHT, _COVERAGE_POWER = 0.75, 4
_QUERIES_AT_ONCE = 256
_SCORES_AT_ONCE = 1 << 21


class Hits(NamedTuple):
    """Candidates and their scores, best first. Equal scores go by row."""

    rows: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Hits"]) -> "Hits":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True, eq=False)
class Queries:
    vectors: np.ndarray
    """queries x rank, of unit length or zero"""
    selves: np.ndarray
    """For each query, the candidate that it is itself, and which is no hit; or -1."""
    terms: csr_array | None = None
    """queries x terms, of unit length. Without them the latent cosine alone is the score."""
    mix: np.ndarray | None = None
    """queries x 3: the weights of the latent cosine, the matching cosine and the coverage"""

    def __getitem__(self, part: slice) -> "Queries":
        return Queries(*(None if field is None else field[part] for field in vars(self).values()))  # type: ignore[arg-type]


def mix_for(captured: np.ndarray, explained: float, blend: float | None) -> np.ndarray:
    ones = np.ones(len(captured))
    if blend is not None:
        return np.outer(ones, [blend, 1 - blend, 0])
    latent = _LATENT_WEIGHT * captured * min(1, explained / _ENOUGH_EXPLAINED)
    weights = np.column_stack([latent, ones, _COVERAGE_WEIGHT * ones])
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


class Candidates(NamedTuple):
    vectors: Vectors
    scale: np.ndarray
    """The scale of each column."""
    postings: Postings | None = None
    allowed: np.ndarray | None = None
    """A mask of the rows that may be hits, unless all may."""

    def best(self, queries: Queries, top: int, executor: Executor, floor: float = NOISE) -> Iterator[Hits]:
        """Yield, for each query, its best candidates among those that score above `floor`."""
        for first in range(0, len(queries.selves), _QUERIES_AT_ONCE):
            batch, matches = queries[first : first + _QUERIES_AT_ONCE], None
            if self.postings and batch.terms is not None:
                used = np.unique(batch.terms.indices)
                matches = self.postings.of_terms(used, executor)
                batch = replace(batch, terms=batch.terms[:, used])
            calls = []
            for block in self.vectors.blocks:
                part = slice(block.rows.start, block.rows.stop)
                matching = None if matches is None else matches[:, part]
                allowed = None if self.allowed is None else self.allowed[part]
                calls.append((block, self.scale, batch, matching, allowed, top, floor))
            for found in zip(*executor.map(_best_in, calls, "ranking"), strict=True):
                yield leading(*Hits.joined(found), top)


def leading(rows: np.ndarray, scores: np.ndarray, top: int) -> Hits:
    if len(scores) > top:
        is_high = scores >= np.partition(scores, -top)[-top] - 1e-12
        rows, scores = rows[is_high], scores[is_high]
    # A product's last bits depend on a row's place in it, which must not order twin documents.
    order = np.lexsort((rows, -scores.round(12)))[:top]
    return Hits(rows[order], scores[order])


def _best_in(
    block: Block,
    scale: np.ndarray,
    queries: Queries,
    matches: csr_array | None,
    allowed: np.ndarray | None,
    top: int,
    floor: float,
) -> list[Hits]:
    hits, step = [], max(1, _SCORES_AT_ONCE // len(block.rows))
    cosines = block.comparer(scale)
    for first in range(0, len(queries.selves), step):
        part = queries[first : first + step]
        for scores, itself in zip(_scores(cosines, part, matches), part.selves.tolist(), strict=True):
            is_hit = scores > floor if allowed is None else (scores > floor) & allowed
            if itself in block.rows:
                is_hit[itself - block.rows.start] = False
            rows = np.flatnonzero(is_hit)
            hits.append(leading(rows + block.rows.start, scores[rows], top))
    return hits


def _scores(
    cosines: Callable[[np.ndarray], np.ndarray], queries: Queries, matches: csr_array | None
) -> np.ndarray:
    if matches is None or queries.terms is None or queries.mix is None:
        return cosines(queries.vectors)
    latent, matching, coverage = queries.mix.T[:, :, None]
    scores = (queries.terms @ matches).toarray() * matching
    if coverage.any():
        scores += (queries.terms.power(2) @ matches.sign()).power(_COVERAGE_POWER).toarray() * coverage
    if latent.any():
        scores += cosines(queries.vectors * latent)
    return np.asarray(scores)

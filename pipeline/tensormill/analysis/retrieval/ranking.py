"""From vectors to ranked hits, a block of candidates at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tensormill.analysis.retrieval.vectors import NOISE, Block, Vectors
from tensormill.engine.execution.executor import Executor

_QUERIES_AT_ONCE = 256
_SCORES_AT_ONCE = 1 << 21


class Hits(NamedTuple):
    """Candidates and their scores, best first. Equal scores go by row."""

    rows: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Hits"]) -> "Hits":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class Queries(NamedTuple):
    vectors: np.ndarray
    """queries x rank. A candidate scores its cosine with one, times the length of that."""
    selves: np.ndarray
    """For each query, the candidate that it is itself, and which is no hit; or -1."""
    added: np.ndarray | None = None
    """queries x candidates: what is added to each score"""

    def part(self, queries: slice, candidates: slice = slice(None)) -> "Queries":
        added = None if self.added is None else self.added[queries, candidates]
        return Queries(self.vectors[queries], self.selves[queries], added)


class Candidates(NamedTuple):
    vectors: Vectors
    scale: np.ndarray
    """The scale of each column."""
    allowed: np.ndarray | None = None
    """A mask of the rows that may be hits, unless all may."""

    def best(self, queries: Queries, top: int, executor: Executor, floor: float = NOISE) -> Iterator[Hits]:
        """Yield, for each query, its best candidates among those that score above `floor`."""
        for first in range(0, len(queries.selves), _QUERIES_AT_ONCE):
            batch, calls = slice(first, first + _QUERIES_AT_ONCE), []
            for block in self.vectors.blocks:
                part = slice(block.rows.start, block.rows.stop)
                allowed = None if self.allowed is None else self.allowed[part]
                calls.append((block, self.scale, queries.part(batch, part), allowed, top, floor))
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
    block: Block, scale: np.ndarray, queries: Queries, allowed: np.ndarray | None, top: int, floor: float
) -> list[Hits]:
    hits, step = [], max(1, _SCORES_AT_ONCE // len(block.rows))
    cosines = block.comparer(scale)
    for first in range(0, len(queries.selves), step):
        vectors, selves, added = queries.part(slice(first, first + step))
        totals = cosines(vectors) if added is None else cosines(vectors) + added
        for scores, itself in zip(totals, selves.tolist(), strict=True):
            is_hit = scores > floor if allowed is None else (scores > floor) & allowed
            if itself in block.rows:
                is_hit[itself - block.rows.start] = False
            rows = np.flatnonzero(is_hit)
            hits.append(leading(rows + block.rows.start, scores[rows], top))
    return hits

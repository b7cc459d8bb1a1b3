"""The best pairs of documents by overlap and by divergence, found in tiles and never all held."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.buffers import frozen
from tensormill.kernels.nearest_pairs import Heaps, Side, Words, offer

_TILE_ROWS, _TILE_COLUMNS, _TASK_ROWS = 256, 8192, 1024
_Block = tuple[Side, Words, np.ndarray]
"""Some candidates, the holders of each word among them, and their `_right`."""


@dataclass(frozen=True, eq=False)
class Described:
    """Documents as they are compared."""

    proportions: np.ndarray
    shares: np.ndarray
    words: csr_array
    keys: list[bytes]
    """A hash of each one's counts, which is empty if it has none."""

    @cached_property
    def lengths(self) -> np.ndarray:
        """The total weight of each one's words, summed in float64 as what two documents share is."""
        lengths, filled = np.zeros(len(self.keys)), np.flatnonzero(np.diff(self.words.indptr))
        lengths[filled] = np.add.reduceat(self.words.data, self.words.indptr[filled], dtype=np.float64)
        return lengths

    def side(self, rows: np.ndarray, numbers: np.ndarray, words: csr_array) -> Side:
        """Return these `rows`, whose `words` the caller has sliced, as the kernel takes them."""
        shares = self.shares[rows]
        return Side(numbers, shares, np.log(shares), _words(words), self.lengths[rows])


class Pairs(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    relation: np.ndarray
    """A place in `RELATIONS`."""

    def take(self, places: np.ndarray | slice) -> "Pairs":
        return Pairs(*(column[places] for column in self))


class _Best(NamedTuple):
    """What `Heaps` held."""

    keys: np.ndarray
    pairs: np.ndarray
    kinds: np.ndarray


class Search(NamedTuple):
    documents: Described
    candidates: np.ndarray
    """Rows of `documents`."""
    top: int
    least_overlap: float
    is_joint: bool
    """Whether the queries are the candidates, and `top` is of all pairs and not of each query's."""

    def best(self, queries: Described, rows: np.ndarray, numbers: np.ndarray, executor: Executor) -> Pairs:
        """Return pairs of a place in `rows` and a candidate, by relation and then best first.

        `numbers` has the place in `candidates` that each of `rows` must not be paired with, or -1.
        """
        if not len(rows):
            return Pairs(*np.zeros((3, 0), np.int64))
        blocks, calls = [], []
        for first in range(0, len(self.candidates), _TILE_COLUMNS):
            words = self.documents.words[columns := self.candidates[first : first + _TILE_COLUMNS]]
            side = self.documents.side(columns, first + np.arange(len(columns)), words)
            blocks.append(executor.share((side, _words(words.tocsc()), _right(side))))
        for first in range(0, len(rows), _TASK_ROWS):
            part = slice(first, first + _TASK_ROWS)
            side = queries.side(rows[part], numbers[part], queries.words[rows[part]])
            met = blocks[first // _TILE_COLUMNS :] if self.is_joint else blocks
            calls.append((side, first, self.top, self.least_overlap, self.is_joint, *met))
        merge = partial(_merged, self.top if self.is_joint else None)
        _, pairs, kinds = executor.map_reduce(_best, calls, merge, "matching")
        places, others = np.divmod(pairs, 1 << 32)
        return Pairs(places, self.candidates[others], kinds + 1)


def ranks_within(groups: np.ndarray) -> np.ndarray:
    """Return each item's place, from 0, within its run of equal values."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return np.asarray(np.arange(len(groups)) - np.repeat(starts, np.diff(starts, append=len(groups))))


def _words(matrix: csr_array | csc_array) -> Words:
    return Words(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)


def _negentropies(side: Side) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->i", side.shares, side.logs))


def _left(side: Side) -> np.ndarray:
    """Return what, times `_right`, is the divergence: (p.log p + q.log q - p.log q - q.log p) / 2."""
    columns = [side.shares, side.logs, _negentropies(side), np.ones(len(side.logs))]
    return np.column_stack(columns).astype(np.float32) / 2


def _right(side: Side) -> np.ndarray:
    columns = [-side.logs, -side.shares, np.ones(len(side.logs)), _negentropies(side)]
    return np.column_stack(columns).astype(np.float32)


def _read_only(value: Any) -> Any:
    """Return a `Side` or `Words` with read-only arrays, so that the kernel compiles once."""
    return type(value)(*(_read_only(part) if isinstance(part, Words) else frozen(part) for part in value))


def _best(
    queries: Side, first: int, top: int, least_overlap: float, is_joint: bool, *blocks: _Block
) -> _Best:
    """Return the best pairs of some queries, which are numbered on from `first`."""
    left, candidates = _left(queries), sum(len(right) for *_, right in blocks)
    shape = (1, 2, min(top, len(left) * candidates)) if is_joint else (len(left), 2, top)
    heaps = Heaps(np.full(shape, np.inf), np.zeros(shape, np.int64))
    tile = np.empty(_TILE_ROWS * _TILE_COLUMNS, np.float32)
    for side, holders, right in blocks:
        # Every term of the product is rounded, and their sizes sum to at most twice the largest logarithm.
        largest = -min(side.logs.min(), queries.logs.min())
        error = (left.shape[1] + 4) * float(np.finfo(np.float32).eps) * largest
        operands = tuple(map(_read_only, (queries, side, holders)))
        for row in range(0, len(left), _TILE_ROWS):
            rows = left[row : row + _TILE_ROWS]
            estimates = np.matmul(rows, right.T, out=tile[: len(rows) * len(right)].reshape(len(rows), -1))
            offer(estimates, error, row, *operands, least_overlap, is_joint, heaps)
    filled = np.nonzero(np.isfinite(heaps.keys))
    return _merged(None, [_Best(heaps.keys[filled], heaps.pairs[filled] + (first << 32), filled[1])])


def _merged(top: int | None, parts: list[_Best]) -> _Best:
    """Return the pairs by kind and then best first, up to `top` of each kind."""
    keys, pairs, kinds = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((pairs, keys, kinds))
    order = order if top is None else order[ranks_within(kinds[order]) < top]
    return _Best(keys[order], pairs[order], kinds[order])

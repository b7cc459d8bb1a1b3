"""The closest pairs in one tile of documents x documents, by their words and by their topics.

Both measures are screened by a cheap bound, and computed exactly only for the pairs that pass it.
"""

from typing import NamedTuple

import numpy as np

from tensormill.kernels.compiling import kernel, subroutine

REWORDED, TOPICAL = 0, 1
_SLACK = 1 - 1e-3
"""For the rounding of weights that are summed in float32."""


class Words(NamedTuple):
    """A compressed sparse matrix of word weights. Terms are numbered from the rarest, and in order."""

    starts: np.ndarray
    indices: np.ndarray
    weights: np.ndarray


class Side(NamedTuple):
    """The documents on one side of a tile."""

    numbers: np.ndarray
    """Each one's place among the candidates, or -1."""
    shares: np.ndarray
    logs: np.ndarray
    words: Words
    lengths: np.ndarray
    """The sum of each one's weights."""


class Heaps(NamedTuple):
    """lists x 2 kinds x size. The first of each heap is its worst; an empty place has an infinite key."""

    keys: np.ndarray
    pairs: np.ndarray
    """The query's row in the upper 32 bits, and the candidate's number in the lower."""


@kernel
def offer(
    estimates: np.ndarray,
    error: float,
    first_row: int,
    queries: Side,
    candidates: Side,
    holders: Words,
    least_overlap: float,
    is_joint: bool,
    heaps: Heaps,
) -> None:
    """Offer pairs to `heaps`. Row r of `estimates` has query `first_row + r`'s divergences, to `error`.

    `holders` is the candidates' words by term. If `is_joint`, all queries share one list and meet only
    later candidates. A rewording's key is minus its overlap, and any other pair's is its divergence.
    """
    count = estimates.shape[1]
    common, needs = np.empty(count, np.float32), np.empty(count, np.float32)
    lengths = candidates.lengths.astype(np.float32)
    half = np.float32(_SLACK * least_overlap / 2)
    flags = np.zeros(-(-count // 8) * 8, np.uint8)
    eights = flags.view(np.uint64)
    for row in range(first_row, first_row + len(estimates)):
        query, at, scores = queries.numbers[row], 0 if is_joint else row, estimates[row - first_row]
        length = np.float32(queries.lengths[row])
        # The shortest document that could be a rewording still shares more than this.
        enough = 0.7 * length * least_overlap / (2 - least_overlap)
        rest = np.float32(_share_rarest(queries.words, row, queries.lengths[row], enough, holders, common))
        limit = np.float32(heaps.keys[at, TOPICAL, 0] + error)
        for column in range(count):
            needs[column] = half * (length + lengths[column])
            is_near = (common[column] + rest >= needs[column]) & (lengths[column] >= needs[column])
            flags[column] = is_near | (scores[column] <= limit)
        for eight in range(len(eights)):
            if not eights[eight]:
                continue
            for column in range(8 * eight, 8 * eight + 8):
                if not flags[column]:
                    continue
                other = candidates.numbers[column]
                if other == query or (is_joint and other < query):
                    continue
                pair = row << 32 | other
                if min(common[column] + rest, lengths[column]) >= needs[column]:
                    shared = _shared(queries.words, row, candidates.words, column)
                    overlap = 2 * shared / (queries.lengths[row] + candidates.lengths[column])
                    if overlap >= least_overlap:
                        _push(heaps.keys[at, REWORDED], heaps.pairs[at, REWORDED], -overlap, pair)
                        continue
                if scores[column] <= heaps.keys[at, TOPICAL, 0] + error:
                    total = 0.0
                    for t in range(queries.shares.shape[1]):
                        gap = queries.logs[row, t] - candidates.logs[column, t]
                        total += (queries.shares[row, t] - candidates.shares[column, t]) * gap
                    _push(heaps.keys[at, TOPICAL], heaps.pairs[at, TOPICAL], total / 2, pair)


@subroutine
def _share_rarest(
    words: Words, row: int, rest: float, enough: float, holders: Words, common: np.ndarray
) -> float:
    """Set what each candidate shares of the row's rarest words, which few hold; return the rest's weight."""
    common[:] = 0
    for entry in range(words.starts[row], words.starts[row + 1]):
        if rest < enough:
            break
        term, weight = words.indices[entry], words.weights[entry]
        for held in range(np.uint64(holders.starts[term]), np.uint64(holders.starts[term + 1])):
            common[holders.indices[held]] += min(weight, holders.weights[held])
        rest -= weight
    return rest


@subroutine
def _shared(left: Words, row: int, right: Words, column: int) -> float:
    total, one, other = 0.0, left.starts[row], right.starts[column]
    while one < left.starts[row + 1] and other < right.starts[column + 1]:
        first, second = left.indices[one], right.indices[other]
        total += min(left.weights[one], right.weights[other]) * (first == second)
        one += first <= second
        other += second <= first
    return total


@subroutine
def _push(keys: np.ndarray, pairs: np.ndarray, key: float, pair: int) -> None:
    """Replace the worst, if this is better. Equal keys go by the pair, so the tiling never shows."""
    if (key, pair) >= (keys[0], pairs[0]):
        return
    at = 0
    while 2 * at + 1 < len(keys):
        child = 2 * at + 1
        if child + 1 < len(keys) and (keys[child + 1], pairs[child + 1]) > (keys[child], pairs[child]):
            child += 1
        if (keys[child], pairs[child]) <= (key, pair):
            break
        keys[at], pairs[at], at = keys[child], pairs[child], child
    keys[at], pairs[at] = key, pair

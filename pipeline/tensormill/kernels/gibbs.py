"""Collapsed Gibbs sampling of topic labels, with every topic's chance of a token held in vectors.

Each document is sampled against the term x topic table of the sweep before, from a random stream of its own.
So the labels do not depend on which documents share a strip.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.buffers import allocate, frozen, operand
from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.mixtures import STEP, STEP_PACKS
from tensormill.kernels.strips import Strip
from tensormill.kernels.vectors import (
    add,
    broadcast,
    count_at_most,
    load,
    minus,
    prefetch,
    running_sums,
    store,
    times,
)

UNLABELLED = 0xFFFF
_SLOTS = 4
_EXACT, _PER_OCTAVE = 64, 16
BIN_VALUES = np.append(np.arange(_EXACT), _EXACT * 2 ** ((np.arange(34 * _PER_OCTAVE) + 0.5) / _PER_OCTAVE))
"""Counts below 2**40 are tallied in these bins. Whole numbers add up alike in any order."""


class Chances(NamedTuple):
    """Topic t is drawn in proportion to (n_dt + alpha[t]) (table[w, t] + eta) / totals[t]."""

    alpha: np.ndarray
    eta: float
    totals: np.ndarray
    itself: np.ndarray
    """For each topic, how much of the table and of its total a token itself accounts for."""


class Sampled(NamedTuple):
    labels: np.ndarray
    moves: np.ndarray
    """For each token whose label changed: its term, and its old label above its new one."""
    spread: np.ndarray
    """topics x bins: how many documents have each count of a topic. The last row is for their lengths."""
    sizes: np.ndarray
    """The tokens of each topic."""
    log_likelihood: float
    """Of each token, given all the others."""


class Tokens(NamedTuple):
    """Document number `documents[k]` has the tokens `starts[k]:starts[k + 1]`, and at least one."""

    documents: np.ndarray
    starts: np.ndarray
    terms: np.ndarray

    @classmethod
    def of(cls, strip: Strip, first: int, scale: float) -> "Tokens":
        """Expand a strip's counts into tokens. A fraction counts as a whole token."""
        counts = np.ceil(strip.values.astype(np.float64) / scale).astype(np.int64)
        starts = np.append(0, np.cumsum(counts))[strip.starts]
        filled = np.flatnonzero(np.diff(starts))
        terms = np.repeat(strip.indices[: len(counts), 0].astype(np.uint32), counts)
        return cls(strip.rows[filled] + np.int64(first), np.append(starts[filled], len(terms)), terms)


def sample(
    tokens: Tokens, labels: np.ndarray | None, table: np.ndarray, chances: Chances, key: int
) -> Sampled:
    """Draw every token once. Without `labels`, for the first time."""
    rank, table = len(chances.alpha), operand(table)
    labels = np.full(len(tokens.terms), UNLABELLED, np.uint16) if labels is None else labels.copy()
    moves, spread = np.empty((len(labels), 2), np.uint32), np.zeros((rank + 1, len(BIN_VALUES)), np.int64)
    sizes, width = np.zeros(rank, np.int64), table.shape[1]
    # Rounding can carry a draw into the padding, or past the end.
    topic_at = np.append(np.arange(width).reshape(-1, STEP).T, width).clip(max=rank - 1).astype(np.uint64)
    scratch = topic_at, allocate(_SLOTS, width, table.dtype), allocate(width // STEP + 1, STEP, table.dtype)
    alpha, eta, totals, itself = chances
    chances = Chances(frozen(alpha), float(eta), frozen(totals), frozen(itself))
    tokens, sampled = Tokens(*map(frozen, tokens)), (labels, moves, spread, sizes)
    moved, log_likelihood = _sample(tokens, table, chances, np.uint64(key), sampled, scratch, STEP_PACKS)
    return Sampled(labels, moves[:moved], spread, sizes, log_likelihood)


def apply_moves(table: np.ndarray, first: int, moves: np.ndarray) -> None:
    """Apply `moves` to `table`, whose rows are those of the terms from number `first`."""
    _apply_moves(table, first, frozen(moves))


def spread_of(table: np.ndarray) -> np.ndarray:
    """Return how many of the table's counts fall in each bin."""
    return np.asarray(_spread_of(frozen(table).reshape(-1), np.zeros((8, len(BIN_VALUES)), np.int64)).sum(0))


@subroutine
def _scrambled(bits: Any) -> Any:
    """Apply the output function of SplitMix64."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


@subroutine
def _bin(count: int) -> Any:
    return np.uint64(count if count < _EXACT else _EXACT + int(_PER_OCTAVE * math.log2(count / _EXACT)))


@kernel
def _sample(
    corpus: Tokens, table: np.ndarray, chances: Chances, key: Any, sampled: Any, scratch: Any, packs: Any
) -> tuple[Any, float]:
    """Draw every token. A draw waits for the one before, so a few documents take turns, each in a slot.

    Each vector element keeps running sums of its topics' chances; a draw counts those below a random number.
    """
    (documents, starts, terms), (alpha, eta, totals, itself) = corpus, chances
    (labels, moves, spread, sizes), (topic_at, weights, running) = sampled, scratch
    steps, smoothing = table.shape[1] // STEP, broadcast(eta, table, packs)
    rank, one, inverse, prior = len(alpha), np.uint64(1), 1 / totals, alpha.sum()
    tallies, (tokens, ends, streams) = np.zeros((_SLOTS, rank), np.int64), np.zeros((3, _SLOTS), np.uint64)
    waiting, left, turn, moved, product, log_likelihood = 0, len(terms), 0, np.uint64(0), 1.0, 0.0
    while left:
        slot, turn = np.uint64(turn & (_SLOTS - 1)), turn + 1
        token = tokens[slot]
        if token < ends[slot]:
            term, old = terms[token], labels[token]
            streams[slot] += np.uint64(0x9E3779B97F4A7C15)
            sums = broadcast(0, table, packs)
            for step in range(steps):
                smoothed = add(load(table, term, step * STEP, packs), smoothing)
                sums = add(sums, times(smoothed, load(weights, slot, step * STEP, packs)))
                store(running, step, 0, sums)
            through = running_sums(sums)
            store(running, steps, 0, through)
            total, bits = running[steps, STEP - 1], _scrambled(streams[slot]) >> np.uint64(41)
            target = broadcast(np.float32(np.int32(bits)) * np.float32(2**-23) * total, table, packs)
            limits, passed = add(minus(target, through), sums), 0
            for step in range(steps):
                passed += count_at_most(load(running, step, 0, packs), limits)
            new = topic_at[np.uint64(passed)]
            if old != UNLABELLED:
                weights[slot, old] = (tallies[slot, old] + alpha[old]) * inverse[old]
            tallies[slot, new] += 1
            weights[slot, new] = (tallies[slot, new] + alpha[new]) * inverse[new]
            labels[token], moves[moved, 0], moves[moved, 1] = new, term, np.uint64(old) << 16 | new
            token, left, product = token + one, left - 1, product * total
            moved += np.uint64(new != old)
            if not 1e-200 < product < 1e200:
                log_likelihood, product = log_likelihood + math.log(product), 1.0
            if token == ends[slot]:
                for topic in range(rank):
                    spread[topic, _bin(tallies[slot, topic])] += 1
                    sizes[topic] += tallies[slot, topic]
                    tallies[slot, topic] = 0
        if token == ends[slot] and waiting < len(documents):
            token, ends[slot] = np.uint64(starts[waiting]), starts[waiting + 1]
            length = starts[waiting + 1] - starts[waiting]
            streams[slot], waiting = _scrambled(key ^ _scrambled(np.uint64(documents[waiting]))), waiting + 1
            spread[rank, _bin(length)] += 1
            log_likelihood -= length * math.log(length - 1 + prior)
            for at in range(token, ends[slot]):
                if labels[at] != UNLABELLED:
                    tallies[slot, labels[at]] += 1
            for topic in range(rank):
                weights[slot, topic] = (tallies[slot, topic] + alpha[topic]) * inverse[topic]
        tokens[slot] = token
        if token < ends[slot] and labels[token] != UNLABELLED:
            old, coming = labels[token], terms[min(token + one, ends[slot] - one)]
            for step in range(steps):
                prefetch(table, coming, step * STEP, packs)
            # The next token leaves the counts: all three corrections go into one weight.
            tallies[slot, old] -= 1
            cell, taken = table[terms[token], old] + eta, itself[old]
            in_document = tallies[slot, old] + alpha[old]
            weights[slot, old] = in_document * (cell - taken) / (cell * (totals[old] - taken))
    return moved, log_likelihood + math.log(product)


@kernel
def _apply_moves(table: np.ndarray, first: int, moves: np.ndarray) -> None:
    mine = np.empty(1024, np.uint64)
    for begin in range(0, len(moves), len(mine)):
        found = np.uint64(0)  # Whose move it is cannot be predicted, so they are picked out without a branch.
        for move in range(begin, min(begin + len(mine), len(moves))):
            mine[found] = move
            found += np.uint64(np.uint64(moves[np.uint64(move), 0] - first) < np.uint64(len(table)))
        for move in mine[:found]:
            row, change = np.uint64(moves[move, 0] - first), moves[move, 1]
            table[row, np.uint16(change)] += 1
            if change >> 16 != UNLABELLED:
                table[row, np.uint16(change >> 16)] -= 1


@kernel
def _spread_of(counts: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Tally `counts` in eight rows by turns: most are zero, and one tally of those would wait on itself."""
    for at in range(len(counts)):
        spreads[at & 7, _bin(np.int64(counts[at]))] += 1
    return spreads

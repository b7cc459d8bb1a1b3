"""The documents that are near-duplicates of one, found exactly by prefix filtering.

Terms are numbered from the rarest. Two documents with an overlap of t share t / (2 - t) of either one's
weight. So the rarest twentieth of what they share lies in the *prefix* of each: the terms that have 95% of
that much from themselves on. Two documents are compared once their prefixes have met in such a twentieth.
"""

from typing import NamedTuple

import numpy as np

from tensormill.kernels.compiling import inlined, kernel

NONE = -1
_SLACK = 1 - 1e-3
"""Bounds are kept in float32, and must let through whatever the exact test would."""
_SIGN = 0.05
"""That twentieth. One rare word in common would be enough to be exact, but most such pairs are far apart."""
_SAMPLED = 64
"""One meeting in so many is compared at once, which finds a crowd of copies without walking through it."""
_CORRECTION = 0.01
"""Figures that weigh no more than this share of a document may be replaced, however few it has."""


class Texts(NamedTuple):
    """A compressed sparse matrix of documents x word weights, with each row's terms in order."""

    starts: np.ndarray
    terms: np.ndarray
    weights: np.ndarray
    lengths: np.ndarray
    """The sum of each one's weights."""
    figures: np.ndarray
    """The same, of the terms that are figures."""
    is_figure: np.ndarray
    """By term."""


class Prefixes(NamedTuple):
    """For each term, the documents that have it in their prefix, in order."""

    starts: np.ndarray
    documents: np.ndarray
    rests: np.ndarray
    """The document's weight from this term on."""
    lengths: np.ndarray


class Scratch(NamedTuple):
    weights: np.ndarray
    """The query's, by term. All are zero between queries."""
    met_by: np.ndarray
    """The last query that met each document."""
    met_in: np.ndarray
    """The weight of that query's terms in which they met, or minus infinity once they are compared."""
    found: np.ndarray
    overlaps: np.ndarray

    @classmethod
    def of(cls, documents: Texts) -> "Scratch":
        count, weights = len(documents.lengths), np.zeros(len(documents.is_figure), np.float32)
        met_by, met_in = np.full(count, NONE, np.int32), np.zeros(count, np.float32)
        return cls(weights, met_by, met_in, np.empty(count, np.int32), np.empty(count))


@kernel
def totals(
    starts: np.ndarray, terms: np.ndarray, weights: np.ndarray, is_figure: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `lengths` and `figures`. They are summed as shared weights are, so a copy's overlap is 1."""
    lengths, figures = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for row in range(len(lengths)):
        for entry in range(starts[row], starts[row + 1]):
            lengths[row] += weights[entry]
            if is_figure[terms[entry]]:
                figures[row] += weights[entry]
    return lengths, figures


@inlined
def _prefix_end(texts: Texts, row: int, least: float) -> int:
    rest, entry = texts.lengths[row], texts.starts[row]
    enough = _SLACK * (1 - _SIGN) * rest * least / (2 - least)
    while entry < texts.starts[row + 1] and rest >= enough:
        rest -= texts.weights[entry]
        entry += 1
    return int(entry)


@kernel
def prefixes_of(texts: Texts, least: float) -> Prefixes:
    starts = np.zeros(len(texts.is_figure) + 1, np.int64)
    for row in range(len(texts.lengths)):
        for entry in range(texts.starts[row], _prefix_end(texts, row, least)):
            starts[texts.terms[entry] + 1] += 1
    for term in range(len(texts.is_figure)):
        starts[term + 1] += starts[term]
    count, places = starts[-1], starts.copy()
    documents, rests, lengths = (
        np.empty(count, np.int32),
        np.empty(count, np.float32),
        np.empty(count, np.float32),
    )
    for row in range(len(texts.lengths)):
        rest = texts.lengths[row]
        for entry in range(texts.starts[row], _prefix_end(texts, row, least)):
            at = places[texts.terms[entry]]
            documents[at], rests[at], lengths[at] = row, rest, texts.lengths[row]
            places[texts.terms[entry]] += 1
            rest -= texts.weights[entry]
    return Prefixes(starts, documents, rests, lengths)


@inlined
def _overlap(
    weights: np.ndarray, length: float, figures: float, documents: Texts, other: int, least: float
) -> float:
    """Return the overlap of a query with the `other` document if they are near-duplicates, or else 0."""
    both = length + documents.lengths[other]
    spare, shared, shared_figures = documents.lengths[other] - _SLACK * least * both / 2, 0.0, 0.0
    for entry in range(documents.starts[other], documents.starts[other + 1]):
        term, weight = documents.terms[entry], documents.weights[entry]
        common = np.float64(min(weight, weights[term]))
        spare -= weight - common
        if spare < 0:
            return 0.0
        shared += common
        if documents.is_figure[term]:
            shared_figures += common
    # Figures that only one of them adds replace nothing, so the one that has fewer is the measure.
    fewer = min(figures, documents.figures[other])
    allowed = max((1 - least) / 2 * fewer, _CORRECTION * min(length, documents.lengths[other]))
    overlap = 2 * shared / both
    return overlap if overlap >= least and fewer - shared_figures <= allowed else 0.0


@kernel
def near(
    queries: Texts,
    row: int,
    documents: Texts,
    prefixes: Prefixes,
    least: float,
    before: int,
    leaders: np.ndarray,
    is_first_enough: bool,
    scratch: Scratch,
) -> int:
    """Put a query's near-duplicates among the documents `before` one in `scratch`; return how many.

    Those that have one of `leaders`, which may be empty, are passed over. If `is_first_enough`, only the
    lowest in number is found and none after it is compared, so a crowd of copies costs little each.
    """
    first, end = queries.starts[row], queries.starts[row + 1]
    for entry in range(first, end):
        scratch.weights[queries.terms[entry]] = queries.weights[entry]
    length, figures, count = queries.lengths[row], queries.figures[row], 0
    rest, half, meetings = length, _SLACK * least / 2, 0
    for entry in range(first, _prefix_end(queries, row, least)):
        term = queries.terms[entry]
        for at in range(prefixes.starts[term], prefixes.starts[term + 1]):
            other = prefixes.documents[at]
            if other >= before:
                break
            needed = half * (length + prefixes.lengths[at])
            if min(rest, prefixes.rests[at]) < (1 - _SIGN) * needed:
                continue
            if len(leaders) and leaders[other] != NONE:
                continue
            if scratch.met_by[other] != row:
                scratch.met_by[other], scratch.met_in[other] = row, 0
            elif scratch.met_in[other] < 0:
                continue
            scratch.met_in[other] += queries.weights[entry]
            meetings += 1
            if scratch.met_in[other] < _SIGN * needed and meetings % _SAMPLED:
                continue
            scratch.met_in[other] = -np.inf
            overlap = _overlap(scratch.weights, length, figures, documents, other, least)
            if overlap:
                if is_first_enough:
                    before, count = other, 0
                scratch.found[count], scratch.overlaps[count] = other, overlap
                count += 1
        rest -= queries.weights[entry]
    for entry in range(first, end):
        scratch.weights[queries.terms[entry]] = 0
    return count


@kernel
def first_near(
    documents: Texts, prefixes: Prefixes, least: float, first: int, end: int, scratch: Scratch
) -> tuple[np.ndarray, np.ndarray]:
    """Return for each of these documents its first near-duplicate among earlier ones, and their overlap."""
    firsts, overlaps = np.full(end - first, NONE, np.int32), np.ones(end - first)
    for row in range(first, end):
        if near(documents, row, documents, prefixes, least, row, firsts[:0], np.bool_(True), scratch):
            firsts[row - first], overlaps[row - first] = scratch.found[0], scratch.overlaps[0]
    return firsts, overlaps


@kernel
def follow_leaders(
    documents: Texts,
    prefixes: Prefixes,
    least: float,
    leaders: np.ndarray,
    overlaps: np.ndarray,
    scratch: Scratch,
) -> None:
    """Turn `first_near` into each document's first near-duplicate that itself follows none."""
    for row in range(len(leaders)):
        if leaders[row] == NONE or leaders[leaders[row]] == NONE:
            continue
        if near(documents, row, documents, prefixes, least, row, leaders, np.bool_(True), scratch):
            leaders[row], overlaps[row] = scratch.found[0], scratch.overlaps[0]
        else:
            leaders[row], overlaps[row] = NONE, 1

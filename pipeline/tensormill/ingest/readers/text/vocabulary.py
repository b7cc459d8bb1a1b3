"""Choosing the terms to keep, and their usual spellings, a range of the sorted terms to a task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.label_sort import Lookup, Numbered, lookups, sort_labels
from tensormill.ingest.assembly.slice_totals import DROPPED
from tensormill.ingest.assembly.stored_labels import labels_of, shelved_labels, texts_at, write_texts
from tensormill.ingest.io.exchange import LABEL_TYPES, Inbox, Shelf, inboxes, post
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.columns import from_dictionary, from_numpy, from_strings, to_dictionary
from tensormill.recipes.spellings import UNACCENTED, distinct_pairs, split_spellings, unaccented_column
from tensormill.spec.errors import InputError
from tensormill.spec.options.tokens import TokenOptions
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.sources import Dictionary, Piece

SPELLINGS = 100
"""The number of the dictionary in which a piece has the spellings for each label of its terms."""
RANGE_TERMS = 1 << 17
LISTED_COMMON = 10_000
_USES = ("u4", "u4", "u4", *LABEL_TYPES)
"""Ranks, their places in the sender's dictionary, their documents, and spellings."""


class Corpus(NamedTuple):
    """Documents that share a vocabulary. Each row of a piece is one term of one document."""

    pieces: Sequence[Piece]
    documents: int


class Vocabulary(NamedTuple):
    terms: Numbered
    """The terms of each corpus in turn, with lookups for the pieces of each in turn."""
    offsets: np.ndarray
    """The row at which each corpus begins, and then the length."""
    dropped: int
    common: list[str]
    """The first of the terms that `max_df` has dropped."""


class _Limits(NamedTuple):
    least: int
    most: float
    ties: int | None = None
    """How many of the terms that are in exactly `least` documents to keep, if not all."""


class _Chosen(NamedTuple):
    """What a task has made of one range of terms."""

    terms: int
    bounds: dict[str, np.ndarray]
    """The bounds of what it has shelved: the labels, and each column of the mode."""
    has_unaccented: bool
    replies: np.ndarray
    common: list[str]


def choose_terms(
    corpora: Sequence[Corpus], mode: int, options: TokenOptions, draft: Draft, executor: Executor
) -> Vocabulary:
    folder, by_piece, offsets, dropped = draft.scratch / "terms", [], [0], 0
    shelved: list[_Chosen] = []
    common: list[str] = []
    for number, (pieces, documents) in enumerate(corpora):
        work = folder / str(number)
        ((labels, ranks),) = sort_labels(pieces, [([mode], True)], {}, work, executor)
        firsts = range(0, max(1, len(labels)), RANGE_TERMS)
        ranges = [range(first, min(first + RANGE_TERMS, len(labels))) for first in firsts]
        posts = [(piece, mode, ranks[at], firsts, work / "uses", at) for at, piece in enumerate(pieces)]
        uses = inboxes(work / "uses", _USES, executor.map(_post_uses, posts, "counting terms"))
        limits = _limits(uses, ranges, documents, options, executor)
        calls = [
            (uses[at], rows, limits[at], labels, folder, len(shelved) + at, work / "answers", at)
            for at, rows in enumerate(ranges)
        ]
        shelved += (chosen := executor.map(_choose, calls, "choosing terms"))
        counts, replies = [one.terms for one in chosen], [one.replies for one in chosen]
        starts = offsets[-1] + np.cumsum([0, *counts])
        by_piece += lookups([mode], work / "answers", replies, starts)
        common += [term for one in chosen for term in one.common][: LISTED_COMMON - len(common)]
        offsets.append(int(starts[-1]))
        dropped += len(labels) - sum(counts)
    if not offsets[-1]:
        raise InputError(f"no entries: all {dropped:,} terms lie outside the frequency limits")
    columns = ["word", UNACCENTED] if any(one.has_unaccented for one in shelved) else ["word"]
    paths = {"labels": f"labels_{mode}"} | {name: f"columns_{mode}/{at}" for at, name in enumerate(columns)}
    counts = [one.terms for one in shelved]
    pending = {
        path: shelved_labels(folder / name, [one.bounds[name] for one in shelved], counts)
        for name, path in paths.items()
    }
    terms, *spelt = write_texts(pending, draft.folder, executor)
    term_mode = Mode("", offsets[-1], terms, columns=dict(zip(columns, spelt, strict=True)))
    return Vocabulary(Numbered(term_mode, by_piece), np.array(offsets), dropped, common)


def _post_uses(
    piece: Piece, mode: int, ranks: Lookup, firsts: range, folder: Location, number: int
) -> np.ndarray:
    terms, words = ranks.by_mode(piece)[mode], labels_of(piece, SPELLINGS)
    documents = np.bincount(piece.arrays[f"codes_{mode}"].read(), minlength=len(terms)).astype(np.uint32)
    receivers = (terms // firsts.step).astype(np.min_scalar_type(len(firsts)))  # NumPy sorts these by radix.
    order = np.argsort(receivers, kind="stable").astype(np.uint32)
    messages = (
        [terms[places], places, documents[places], *to_dictionary(words.take(from_numpy(places)))]
        for places in np.split(order, receivers[order].searchsorted(range(1, len(firsts))))
    )
    return post(folder, number, messages)


def _frequencies(uses: Inbox, rows: range) -> np.ndarray:
    totals = np.zeros(len(rows), np.int64)
    for ranks, _, documents, *_ in uses:
        np.add.at(totals, ranks - np.uint32(rows.start), documents.astype(np.int64))
    return totals


def _histogram(uses: Inbox, rows: range, limits: _Limits) -> Tally:
    totals = _frequencies(uses, rows)
    return Tally.of(totals[(totals >= limits.least) & (totals <= limits.most)])


def _limits(
    uses: Sequence[Inbox], ranges: Sequence[range], documents: int, options: TokenOptions, executor: Executor
) -> list[_Limits]:
    """Return each range's limits. Of terms in equally many documents, `max_terms` keeps the first."""
    # The allowance is for a share such as 0.29, of which 100 times is below 29.
    limits = _Limits(options.min_df, options.max_df * (documents if options.max_df <= 1 else 1) + 1e-6)
    if options.max_terms:
        calls = [(*pair, limits) for pair in zip(uses, ranges, strict=True)]
        total = Tally.total(histograms := executor.map(_histogram, calls, "ranking terms"))
        if (over := np.flatnonzero(np.cumsum(total.sums[::-1])[::-1] > options.max_terms)).size:
            least, room = int(total.indices[over[-1]]), options.max_terms - total.sums[over[-1] + 1 :].sum()
            before = np.cumsum([0, *(tally.sums[tally.indices == least].sum() for tally in histograms[:-1])])
            return [_Limits(least, limits.most, int(max(0, room - taken))) for taken in before]
    return [limits] * len(ranges)


def _spellings(uses: Inbox, rows: range) -> tuple[pa.Array, pa.Array]:
    """Return each term's commonest spelling in the batch with most of its documents, and unaccented words."""
    most, chosen = np.zeros(len(rows), np.uint32), np.zeros(len(rows), np.intp)
    words = from_strings([""])
    owners, unaccented = [np.zeros(0, np.uint32)], [from_strings([])]
    for ranks, _, documents, *spellings in uses:
        before = most[places := ranks - np.uint32(rows.start)]
        np.maximum.at(most, places, documents)
        better = np.flatnonzero((documents > before) & (documents == most[places]))
        usual, terms, others = split_spellings(from_dictionary(Dictionary(*spellings)))
        chosen[places[better]] = len(words) + np.arange(len(better))
        words = pa.concat_arrays([words, usual.take(from_numpy(better))])
        if len(words) > 2 * len(rows):  # Most of them have been bettered.
            words, chosen = words.take(from_numpy(chosen)), np.arange(len(rows))
        owners.append(places[terms])
        unaccented.append(others)
        # Every piece repeats the common words, so those are dropped before they can pile up.
        if sum(map(len, owners[1:])) > max(RANGE_TERMS, len(owners[0])):
            terms, others = distinct_pairs(np.concatenate(owners), pa.concat_arrays(unaccented))
            owners, unaccented = [terms], [others]
    column = unaccented_column(len(rows), np.concatenate(owners), pa.concat_arrays(unaccented))
    return words.take(from_numpy(chosen)), column


def _choose(
    uses: Inbox,
    rows: range,
    limits: _Limits,
    labels: Shelf,
    shelves: Location,
    place: int,
    answers: Location,
    number: int,
) -> _Chosen:
    totals = _frequencies(uses, rows)
    if limits.ties is not None:
        totals[np.flatnonzero(totals == limits.least)[limits.ties :]] = 0
    kept = np.flatnonzero((totals >= limits.least) & (totals <= limits.most))
    positions = np.full(len(rows), DROPPED, np.uint32)
    positions[kept] = np.arange(len(kept))
    replies = ([places, positions[ranks - np.uint32(rows.start)]] for ranks, places, *_ in uses)
    words, unaccented = _spellings(uses, rows)
    texts = {
        "labels": texts_at(labels, kept + rows.start),
        "word": words.take(from_numpy(kept)),
        UNACCENTED: unaccented.take(from_numpy(kept)),
    }
    return _Chosen(
        len(kept),
        {name: post(shelves / name, place, [to_dictionary(column)]) for name, column in texts.items()},
        bool(len(to_dictionary(texts[UNACCENTED]).utf8)),
        post(answers, number, replies),
        texts_at(labels, np.flatnonzero(totals > limits.most)[:LISTED_COMMON] + rows.start).to_pylist(),
    )

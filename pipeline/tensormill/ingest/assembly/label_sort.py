"""Numbering labels by a bucketed sort, so that no task and no client holds them all.

Pieces deal their dictionaries into ranges of labels. Each range is sorted, and tells the pieces the ranks.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.labels import are_numbers, first_codes, natural_order
from tensormill.ingest.assembly.slice_totals import shifted
from tensormill.ingest.assembly.stored_labels import labels_of
from tensormill.ingest.io.exchange import LABEL_TYPES, Inbox, Shelf, inboxes, post
from tensormill.recipes.columns import from_dictionary, from_numpy, to_dictionary, to_numpy
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.sources import Dictionary, Piece, Rows

BUCKET_BYTES = 128 << 20
"""A bucket's labels, as often as pieces hold them, each with `_BYTES_BESIDE` for offset, code and hash."""
_BYTES_BESIDE = 32
_WORKING_COPIES = 4
_SAMPLES_PER_BUCKET = 256
_DEALT = (*LABEL_TYPES, "u4")
Spans = dict[int, tuple[int, int]]
"""The first and last bins that are kept of each time mode with far-off dates."""


def in_span(rows: Rows, spans: Spans) -> np.ndarray:
    inside = np.ones(len(rows), bool)
    for mode, (first, last) in spans.items():
        inside &= (rows.codes[mode] >= first) & (rows.codes[mode] <= last)
    return inside


@dataclass(frozen=True, eq=False)
class Lookup:
    """Where one piece finds the indices of its labels in one set. A row with a `DROPPED` one is left out."""

    modes: list[int]
    replies: Inbox
    """Places in the modes' joined dictionaries, and their indices counted from the sender's first."""
    firsts: np.ndarray

    def by_mode(self, piece: Piece) -> dict[int, np.ndarray]:
        ends = np.cumsum([piece.dictionary_size(mode)[0] for mode in self.modes])
        indices = np.zeros(ends[-1], np.uint32)
        for first, reply in zip(self.firsts.tolist(), self.replies, strict=False):
            if reply:
                indices[reply[0]] = shifted(reply[1], first)
        return dict(zip(self.modes, np.split(indices, ends[:-1]), strict=True))


class Numbered(NamedTuple):
    """A mode that its reader has numbered, with a lookup for each piece."""

    mode: Mode
    lookups: Sequence[Lookup]


def lookups(
    modes: list[int], folder: Location, bounds: Sequence[np.ndarray], firsts: np.ndarray
) -> list[Lookup]:
    """Return each piece's lookup, from the `bounds` of the replies that were posted to `folder`."""
    return [Lookup(modes, inbox, firsts) for inbox in inboxes(folder, ("u4", "u4"), bounds)]


class _Plan(NamedTuple):
    modes: list[int]
    folder: Location
    is_sorted: bool
    """Whether labels are sorted. Otherwise they stay in order of first appearance, in one bucket."""
    compiled: bool
    """Whether the input is large enough to have loaded compiled kernels."""
    fences: Dictionary | None = None
    """The last label of each bucket but the last."""
    by_value: bool | None = None
    """Whether labels are ordered as numbers. None leaves it to the only bucket."""


def sort_labels(
    pieces: Sequence[Piece],
    sets: Sequence[tuple[list[int], bool]],
    spans: Spans,
    scratch: Location,
    executor: Executor,
    *,
    compiled: bool = False,
) -> list[tuple[Shelf, list[Lookup]]]:
    """Return the labels of each of the `sets` of (modes, whether to sort), with a lookup for each piece."""
    plans = [
        _fenced(_Plan(modes, scratch / f"labels-{modes[0]}", is_sorted, compiled), pieces, spans, executor)
        for modes, is_sorted in sets
    ]
    calls = [(piece, number, plans, spans) for number, piece in enumerate(pieces)]
    dealt = zip(*executor.map(_deal, calls, "listing labels"), strict=True) if plans else ()
    buckets = [
        [(plan, at, inbox) for at, inbox in enumerate(inboxes(plan.folder / "dealt", _DEALT, bounds))]
        for plan, bounds in zip(plans, dealt, strict=True)
    ]
    results = iter(executor.map(_sort_bucket, itertools.chain(*buckets), "labelling"))
    sorted_sets = []
    for plan, of_plan in zip(plans, buckets, strict=True):
        counts, labels, replies = zip(*itertools.islice(results, len(of_plan)), strict=True)
        shelf = Shelf.of(plan.folder / "sorted", LABEL_TYPES, labels, counts)
        sorted_sets.append((shelf, lookups(plan.modes, plan.folder / "ranks", replies, shelf.firsts)))
    return sorted_sets


def _fenced(plan: _Plan, pieces: Sequence[Piece], spans: Spans, executor: Executor) -> _Plan:
    count, utf8 = np.sum([piece.dictionary_size(mode) for piece in pieces for mode in plan.modes], axis=0)
    bucket_bytes = min(BUCKET_BYTES, executor.resources.task_memory // _WORKING_COPIES)
    buckets = math.ceil((utf8 + count * _BYTES_BESIDE) / bucket_bytes)
    if buckets < 2 or not plan.is_sorted:
        return plan
    share = min(1.0, buckets * _SAMPLES_PER_BUCKET / count)
    calls = [(piece, number, plan.modes, spans, share) for number, piece in enumerate(pieces)]
    samples, numeric = zip(*executor.map(_sample, calls, "sampling labels"), strict=True)
    sample = pa.concat_arrays(list(map(from_dictionary, samples)))
    if not len(sample):
        return plan
    picked = natural_order(sample, by_value=all(numeric))[np.arange(1, buckets) * len(sample) // buckets]
    return plan._replace(fences=to_dictionary(sample.take(from_numpy(picked))), by_value=all(numeric))


def _labels(piece: Piece, modes: list[int], spans: Spans) -> tuple[pa.Array, np.ndarray]:
    """Return the labels of rows that are not far off, and their places in the modes' joined dictionaries."""
    by_mode = [labels_of(piece, mode) for mode in modes]
    labels = by_mode[0] if len(by_mode) == 1 else pa.concat_arrays(by_mode)
    if not spans:
        return labels, np.arange(len(labels), dtype=np.uint32)
    inside = in_span(rows := piece.load(labels=False), spans)
    uses = [np.bincount(rows.codes[at][inside], minlength=len(by_mode[n])) for n, at in enumerate(modes)]
    places = np.flatnonzero(np.concatenate(uses)).astype(np.uint32)
    return labels.take(from_numpy(places)), places


def _sample(piece: Piece, seed: int, modes: list[int], spans: Spans, share: float) -> tuple[Dictionary, bool]:
    labels, _ = _labels(piece, modes, spans)
    chosen = np.flatnonzero(np.random.default_rng(seed).random(len(labels)) < share)
    return to_dictionary(labels.take(from_numpy(chosen))), are_numbers(labels)


def _deal(piece: Piece, number: int, plans: Sequence[_Plan], spans: Spans) -> list[np.ndarray]:
    return [
        post(plan.folder / "dealt", number, _by_bucket(*_labels(piece, plan.modes, spans), plan))
        for plan in plans
    ]


def _by_bucket(labels: pa.Array, places: np.ndarray, plan: _Plan) -> Iterator[list[np.ndarray]]:
    cuts = [0, len(labels)]
    if plan.fences is not None:
        fences = from_dictionary(plan.fences)
        if plan.by_value:
            buckets = to_numpy(fences.cast(pa.float64())).searchsorted(to_numpy(labels.cast(pa.float64())))
        else:
            import polars as pl

            buckets = pl.Series(fences).search_sorted(pl.Series(labels), "left").to_numpy()
        # NumPy sorts 16-bit keys by radix.
        order = np.argsort(buckets.astype(np.min_scalar_type(len(fences))), kind="stable")
        labels, places = labels.take(from_numpy(order)), places[order]
        cuts = [0, *np.cumsum(np.bincount(buckets, minlength=len(fences) + 1)).tolist()]
    for first, end in itertools.pairwise(cuts):
        yield [*to_dictionary(labels[first:end]), places[first:end]] if first < end else []


def _sort_bucket(plan: _Plan, number: int, inbox: Inbox) -> tuple[int, np.ndarray, np.ndarray]:
    """Return how many labels it has, and where it has posted them and their ranks."""
    messages = list(inbox)
    dealt = [from_dictionary(Dictionary(*message[:2])) for message in messages if message]
    codes, labels = np.zeros(0, np.int32), pa.nulls(0, pa.large_string())
    if dealt:
        codes, labels = first_codes(pa.chunked_array(dealt), compiled=plan.compiled)
    ranks = np.arange(len(labels), dtype=np.uint32)
    if plan.is_sorted:
        by_value = are_numbers(labels) if plan.by_value is None else plan.by_value
        order = natural_order(labels, by_value=by_value)
        labels, ranks[order] = labels.take(from_numpy(order)), ranks.copy()
    by_message = iter(np.split(codes, np.cumsum([len(texts) for texts in dealt], dtype=np.intp)))
    replies = ([message[2], ranks.take(next(by_message))] if message else [] for message in messages)
    return (
        len(labels),
        post(plan.folder / "sorted", number, [to_dictionary(labels)]),
        post(plan.folder / "ranks", number, replies),
    )

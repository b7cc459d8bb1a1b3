"""An external sort: each piece becomes a sorted run, and each bucket merges one range of all runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tensormill.ingest.assembly.domains import Numbering
from tensormill.ingest.assembly.label_sort import in_span
from tensormill.ingest.assembly.slice_totals import DROPPED
from tensormill.kernels.coordinates import count_before, group_starts, merge, merge_sorted, sort_order
from tensormill.store import tensors
from tensormill.store.location import Location
from tensormill.store.sources import Piece, Rows

_FENCES_PER_PARTITION = 4096


class RowRules(NamedTuple):
    order: int
    pair: tuple[int, ...]
    """The two modes that self-loops and directions are about."""
    drop_self_loops: bool
    symmetrize: bool
    drop_repeats: bool
    drop_zeros: bool
    count_rows: bool
    """Whether to carry, beside each value, the number of input rows behind it."""


@dataclass(frozen=True)
class Run:
    """A file of sorted keys, one after another, and then the amounts."""

    file: Location
    size: int
    key_types: list[str]
    amount_types: list[str]

    @classmethod
    def write(cls, file: Location, keys: np.ndarray, amounts: np.ndarray) -> "Run":
        """Write each column in the narrowest type that is exact, which halves the traffic of most runs."""
        types = []
        with file.create() as stream:
            for column in map(_narrowed, (*keys, *amounts)):
                stream.write(column.data)
                types.append(column.dtype.str)
        return cls(file, keys.shape[1], types[: len(keys)], types[len(keys) :])

    def read_into(self, first: int, keys: np.ndarray, amounts: np.ndarray) -> None:
        with self.file.open(cache_type="none") as stream:
            offset, types = 0, map(np.dtype, self.key_types + self.amount_types)
            for out, dtype in zip((*keys, *amounts), types, strict=True):
                stream.seek(offset + first * dtype.itemsize)
                out[:] = np.frombuffer(stream.read(len(out) * dtype.itemsize), dtype, len(out))
                offset += self.size * dtype.itemsize


def _narrowed(column: np.ndarray) -> np.ndarray:
    if column.min(initial=0) >= 0 and (largest := column.max(initial=0)) < 2**32:
        narrow = column.astype(np.min_scalar_type(int(largest)), copy=False)
        if column.dtype.kind == "u" or (narrow == column).all():
            return narrow
    return column


class Sorted(NamedTuple):
    run: Run
    rules: RowRules
    step: int
    fences: np.ndarray
    """The coordinates of every `step`th entry."""
    rows: int
    largest: float
    skipped: Counter[str]


def _identity_keys(rows: Rows) -> list[np.ndarray]:
    """Return what tells two rows of one cell apart: their exact times and values, as 32-bit halves."""
    words = [*rows.instants.values(), *([] if rows.values is None else [rows.values + 0.0])]
    return [half for word in words for half in word.view(np.uint32).reshape(-1, 2).T[::-1]]


def sort_piece(piece: Piece, numbering: Numbering, rules: RowRules, file: Location) -> Sorted:
    rows, skipped = piece.load(labels=False), Counter[str]()
    extra: list[Any] = _identity_keys(rows) if rules.drop_repeats else []
    if rules.drop_repeats and rules.symmetrize:
        extra.append(0)  # A mirror image has 1 here.
    keys = np.empty((rules.order + len(extra), len(rows)), np.uint32)
    numbering.write_indices(piece, rows, keys)
    for at, key in enumerate(extra, rules.order):
        keys[at] = key
    amounts = np.ones((2 if rules.count_rows else 1, len(rows)))
    if rows.values is not None:
        amounts[0] = rows.values

    keep = in_span(rows, numbering.spans)
    skipped["far-off date"] = len(rows) - int(np.count_nonzero(keep))
    loops = keys[rules.pair[0]] == keys[rules.pair[1]] if rules.drop_self_loops else False
    zeros = amounts[0] == 0 if rules.drop_zeros else False
    dropped = [("term outside the limits", keys[mode] == DROPPED) for mode in numbering.numbered]
    for reason, unwanted in (*dropped, ("self-loop", loops), ("zero", zeros)):
        skipped[reason] += int(np.count_nonzero(keep & unwanted))
        keep &= np.logical_not(unwanted)
    if not keep.all():
        keys, amounts = keys.compress(keep, axis=1), amounts.compress(keep, axis=1)
    used = keys.shape[1]
    if rules.symmetrize:
        keys, amounts = _with_mirrors(keys, amounts, rules)

    keys, amounts = merge(keys, amounts, add=not rules.drop_repeats)
    step = max(1, tensors.PARTITION_ENTRIES // _FENCES_PER_PARTITION)
    largest = float(max(amounts[0].max(initial=0), -amounts[0].min(initial=0)))
    run = Run.write(file, keys, amounts)
    return Sorted(run, rules, step, keys[: rules.order, ::step].copy(), used, largest, +skipped)


def _with_mirrors(keys: np.ndarray, amounts: np.ndarray, rules: RowRules) -> tuple[np.ndarray, np.ndarray]:
    first, second = rules.pair
    off_diagonal = keys[first] != keys[second]
    mirrored, copies = keys.compress(off_diagonal, axis=1), amounts.compress(off_diagonal, axis=1)
    mirrored[[first, second]] = mirrored[[second, first]]
    copies[1] = 0
    if rules.drop_repeats:
        mirrored[-1] = 1  # A row's mirror image is not a repeat of the row that really goes that way.
    return np.concatenate([keys, mirrored], axis=1), np.concatenate([amounts, copies], axis=1)


@dataclass(frozen=True, eq=False)
class Bucket:
    """The cells from `low` up to `high`, and the stretch of each run that may hold some."""

    stretches: np.ndarray
    """Per run, the first and end entries."""
    low: list[int] | None
    high: list[int] | None
    rules: RowRules

    def load(self, runs: Sequence[Run]) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct coordinates in order, and their summed amounts."""
        run, total = runs[0], int(np.diff(self.stretches).sum())
        keys = np.empty((len(run.key_types), total), np.uint32)
        amounts, filled = np.empty((len(run.amount_types), total)), 0
        for run, (first, end) in zip(runs, self.stretches.tolist(), strict=True):
            if first < end:
                window = slice(filled, filled := filled + end - first)
                run.read_into(first, keys[:, window], amounts[:, window])
        keys, amounts = merge(keys, amounts, add=not self.rules.drop_repeats)
        within = slice(self.low and count_before(keys, self.low), self.high and count_before(keys, self.high))
        keys, amounts = keys[: self.rules.order, within], amounts[:, within]
        return merge_sorted(keys, amounts) if self.rules.drop_repeats else (keys, amounts)


def plan_buckets(runs: Sequence[Sorted]) -> list[Bucket]:
    """Cut the cells into even ranges, each of at most about one partition."""
    fences = np.concatenate([piece.fences for piece in runs], axis=1)
    order = sort_order(fences)
    fences, ranks = fences[:, order], np.empty(len(order), np.int64)
    ranks[order] = ascending = np.cumsum(group_starts(fences))
    sizes, steps = np.array([(piece.run.size, piece.step) for piece in runs]).T
    count = -(-int(sizes.sum()) // tensors.PARTITION_ENTRIES)
    picked = np.unique(ascending[np.arange(1, count) * len(order) // count])
    bounds = [None, *fences[:, ascending.searchsorted(picked)].T.tolist(), None]
    by_run = np.split(ranks, np.cumsum([piece.fences.shape[1] for piece in runs])[:-1])
    before = np.stack([of_run.searchsorted([0, *picked, len(order) + 1]) for of_run in by_run], axis=1)
    firsts, ends = np.maximum(before[:-1] - 1, 0) * steps, np.minimum(before[1:] * steps, sizes)
    return [
        Bucket(stretches, bounds[at], bounds[at + 1], runs[0].rules)
        for at, stretches in enumerate(np.stack([firsts, ends], axis=2))
        if np.diff(stretches).any()
    ]

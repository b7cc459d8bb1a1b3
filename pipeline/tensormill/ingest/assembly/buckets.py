"""The second half of the external sort: ranges of cells, each of which is merged from all runs.

If rows come in no order, every run has a little of every bucket. Many runs are therefore first regrouped: a
task copies a range of buckets from a group of runs into one file. With sqrt(n) of n runs in a group, the
reads grow as n^1.5 and not as n^2. Nothing is added up on the way, so the sums keep their order.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.resuming import Stage
from tensormill.ingest.assembly.shuffle import RowRules, Run, Sorted
from tensormill.kernels.coordinates import count_before, group_starts, merge, merge_sorted, sort_order
from tensormill.store import tensors
from tensormill.store.location import Location

MOST_STRETCHES = 128
"""Where a bucket would read more runs than this on average, copying its entries once costs less."""
_WAVES = 8
"""Runs are regrouped and deleted in so many parts, so that the disk never holds them all twice."""
Bound = list[int] | None
"""The coordinates at which a bucket begins; None before the first and after the last."""


class Stretch(NamedTuple):
    run: Run
    first: int
    end: int


def _read(stretches: Sequence[Stretch]) -> tuple[np.ndarray, np.ndarray]:
    """Return the keys and the amounts of the stretches, one after another."""
    run, total = stretches[0].run, sum(end - first for _, first, end in stretches)
    keys = np.empty((len(run.key_types), total), np.uint32)
    amounts, filled = np.empty((len(run.amount_types), total)), 0
    for run, first, end in stretches:
        window = slice(filled, filled := filled + end - first)
        run.read_into(first, keys[:, window], amounts[:, window])
    return keys, amounts


@dataclass(frozen=True, eq=False)
class Bucket:
    """The cells from `low` up to `high`, and the stretches of runs that may hold some."""

    stretches: list[Stretch]
    low: Bound
    high: Bound
    rules: RowRules

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct coordinates in order, and their summed amounts."""
        keys, amounts = merge(*_read(self.stretches), add=not self.rules.drop_repeats)
        within = slice(self.low and count_before(keys, self.low), self.high and count_before(keys, self.high))
        keys, amounts = keys[: self.rules.order, within], amounts[:, within]
        return merge_sorted(keys, amounts) if self.rules.drop_repeats else (keys, amounts)


class _Cuts:
    """Even ranges of the cells, each of at most about one partition, and where they lie in each run."""

    def __init__(self, runs: Sequence[Sorted]) -> None:
        fences = np.concatenate([piece.fences for piece in runs], axis=1)
        order = sort_order(fences)
        fences, ranks = fences[:, order], np.empty(len(order), np.int64)
        ranks[order] = ascending = np.cumsum(group_starts(fences))
        count = -(-sum(piece.run.size for piece in runs) // tensors.PARTITION_ENTRIES)
        picked = np.unique(ascending[np.arange(1, count) * len(order) // count])
        self._inner: list[list[int]] = fences[:, ascending.searchsorted(picked)].T.tolist()
        self._runs, self._edges = runs, np.concatenate([[0], picked, [len(order) + 1]])
        self._ranks = np.split(ranks, np.cumsum([piece.fences.shape[1] for piece in runs])[:-1])
        self.bounds: list[Bound] = [None, *self._inner, None]

    def before(self, number: int) -> np.ndarray:
        """Return, for each bound, how many entries of a run come before it, rounded up to a fence."""
        return self._ranks[number].searchsorted(self._edges) * self._runs[number].step

    def spans(self, number: int, edges: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the first and end entries of a run that may lie between each two of these bounds."""
        piece, before = self._runs[number], self.before(number)[edges]
        firsts, ends = np.maximum(before[:-1] - piece.step, 0), np.minimum(before[1:], piece.run.size)
        is_past = np.asarray(edges[:-1]) > bisect.bisect_right(self._inner, piece.last)
        return np.stack([firsts, np.where(is_past, firsts, ends)], axis=1)

    def stretches(self, numbers: range, edges: Sequence[int] | np.ndarray) -> list[list[Stretch]]:
        """Return, between each two of these bounds, the stretches of these runs that are not empty."""
        found: list[list[Stretch]] = [[] for _ in edges[1:]]
        for number in numbers:
            spans = self.spans(number, edges)
            for at in np.flatnonzero(np.diff(spans)).tolist():
                found[at].append(Stretch(self._runs[number].run, *spans[at].tolist()))
        return found


def plan_buckets(
    runs: Sequence[Sorted], restore: Callable[[range], None], folder: Location, executor: Executor
) -> list[Bucket]:
    """Return the buckets. `restore` writes again the files of some runs, if a kill has left them gone."""
    cuts, every = _Cuts(runs), range(len(runs))
    edges = np.arange(len(cuts.bounds))
    if sum(np.count_nonzero(np.diff(cuts.spans(at, edges))) for at in every) > MOST_STRETCHES * len(edges):
        stretches = _regrouped(runs, cuts, restore, folder, executor)
    else:
        restore(every)
        stretches = cuts.stretches(every, edges)
    return [
        Bucket(found, low, high, runs[0].rules)
        for found, (low, high) in zip(stretches, itertools.pairwise(cuts.bounds), strict=True)
        if found
    ]


def _regrouped(
    runs: Sequence[Sorted],
    cuts: _Cuts,
    restore: Callable[[range], None],
    folder: Location,
    executor: Executor,
) -> list[list[Stretch]]:
    """Copy the runs into files that have each bucket's entries together; return each bucket's stretches."""
    every, size = range(len(runs)), math.isqrt(len(runs) - 1) + 1
    stage = Stage("regrouping", [size, _WAVES], [Run], executor)
    found: list[list[Stretch]] = [[] for _ in cuts.bounds[1:]]
    done, step = 0, size * math.ceil(len(runs) / size / _WAVES)
    for wave in (every[first : first + step] for first in every[::step]):
        calls, lowest = list[tuple[list[Stretch], list[Bound], Location]](), []
        for group in (wave[first : first + size] for first in range(0, len(wave), size)):
            filled = np.sum([cuts.before(at) for at in group], axis=0)[:-1] // tensors.PARTITION_ENTRIES
            edges = [*np.flatnonzero(np.diff(filled, prepend=-1)).tolist(), len(found)]
            for stretches, (low, high) in zip(
                cuts.stretches(group, edges), itertools.pairwise(edges), strict=True
            ):
                if stretches:
                    calls.append((stretches, cuts.bounds[low : high + 1], folder / str(done + len(calls))))
                    lowest.append(low)
        if len(stage.take_over(range(done, done + len(calls)))) < len(calls):
            restore(wave)
        for low, (run, offsets) in zip(lowest, stage.map(_regroup, calls, done), strict=True):
            for at, (first, end) in enumerate(itertools.pairwise(offsets), low):
                if first < end:
                    found[at].append(Stretch(run, first, end))
        folder.remove_files(runs[at].run.file.place.path for at in wave)
        done += len(calls)
    return found


def _regroup(stretches: list[Stretch], bounds: list[Bound], file: Location) -> tuple[Run, list[int]]:
    """Write the entries by bucket and then by run. Returns the file, and where each bucket begins in it."""
    keys, amounts = _read(stretches)
    cuts = []
    for first, end in itertools.pairwise(np.cumsum([0, *(end - first for _, first, end in stretches)])):
        places = [bound and first + count_before(keys[:, first:end], bound) for bound in bounds]
        cuts.append([places[0] or first, *places[1:-1], end if places[-1] is None else places[-1]])
    table = np.array(cuts).T
    windows = list(map(slice, table[:-1].ravel().tolist(), table[1:].ravel().tolist()))
    keys, amounts = (np.concatenate([whole[:, at] for at in windows], axis=1) for whole in (keys, amounts))
    by_column = zip(*(run.key_types + run.amount_types for run, _, _ in stretches), strict=True)
    types = [np.result_type(*set(kinds)) for kinds in by_column]
    return Run.write(file, keys, amounts, types), (table - table[0]).sum(axis=1).tolist()

"""From merged buckets to stored partitions: minimum counts, weights and slice norms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly import slice_totals
from tensormill.ingest.assembly.buckets import Bucket
from tensormill.ingest.assembly.domains import Domains, label_sets, mode_number
from tensormill.ingest.assembly.resuming import Stage
from tensormill.ingest.assembly.scanning import RawMode
from tensormill.ingest.assembly.slice_totals import DROPPED, Answers, post_tally, ranges_of
from tensormill.ingest.assembly.stored_labels import PendingLabels, write_labels
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.weights import divided_by_norms, slice_norms, weigh
from tensormill.spec.errors import InputError
from tensormill.spec.options.ingest import IngestOptions
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, StoredPartition, too_large

MAX_NORMALIZED_SLICES = 100_000_000
HEAVY_SLICES = 1 << 14


@dataclass(frozen=True)
class Finish:
    """What is done to one bucket."""

    bucket: Bucket
    weight: str
    scale: float
    """About the size of the largest weighted value."""
    kept: dict[int, Answers] = field(default_factory=dict)
    """The new indices of each mode that has a minimum count."""
    norms: tuple[int, Answers] | None = None

    def apply(self) -> tuple[Entries, Counter[str]]:
        keys, amounts = self.bucket.load()
        if not np.isfinite(amounts[0]).all():
            raise too_large("the sum of one cell")
        counts = Counter(distinct=_rows(amounts))
        for mode, kept in self.kept.items():
            keys[mode] = kept.of(keys[mode])
            keep = keys[mode] != DROPPED
            keys, amounts = keys.compress(keep, axis=1), amounts.compress(keep, axis=1)
        counts.update(
            frequent=_rows(amounts),
            cells=int(np.count_nonzero(amounts[1])) if len(amounts) > 1 else keys.shape[1],
        )
        if self.bucket.rules.drop_zeros and not (keep := amounts[0] != 0).all():
            counts["cancelled"] = len(keep) - int(keep.sum())
            keys, amounts = keys.compress(keep, axis=1), amounts.compress(keep, axis=1)
        values = weigh(amounts[0], self.weight)
        if self.norms is not None:
            values = divided_by_norms(values, self.norms[1].of(keys[self.norms[0]]))
        return Entries(keys, values), counts


def _rows(amounts: np.ndarray) -> int:
    return int(amounts[1].sum()) if len(amounts) > 1 else 0


class Written(NamedTuple):
    partitions: list[StoredPartition]
    counts: Counter[str]
    """Rows that are `distinct`, and also `frequent`; the `cells` that they fill; cells that `cancelled`."""
    heavy: list[Tally]
    """Per mode, the squared norms of the heaviest slices, which may lack small parts."""
    squares: float

    @classmethod
    def total(cls, parts: Sequence["Written"]) -> "Written":
        partitions, counts, heavy, squares = zip(*parts, strict=True)
        return cls(
            [one for written in partitions for one in written],
            sum(counts, Counter()),
            [Tally.total(tallies).heaviest(HEAVY_SLICES) for tallies in zip(*heavy, strict=True)],
            sum(squares),
        )


def finish(
    buckets: Sequence[Bucket],
    largest: float,
    domains: Domains,
    options: IngestOptions,
    draft: Draft,
    executor: Executor,
) -> tuple[list[Mode], Written]:
    """Write the labels and partitions. Each total over all buckets merges them again, so none is held."""
    raws, modes = domains.raws, list(domains.modes)
    scale = float(weigh(np.array([largest]), options.weight)[0]) or 1.0
    steps = [Finish(bucket, options.weight, scale) for bucket in buckets]
    pending = {at: PendingLabels(shelf) for at, shelf in domains.labels.items()}
    if counted := [
        _Counted(group, least, modes[group[0]].length, draft.scratch / f"counts-{group[0]}")
        for group, least in _thresholds(raws, options)
    ]:
        calls = [(bucket, number, counted) for number, bucket in enumerate(buckets)]
        posted = executor.map(_post_occurrences, calls, "counting")
        for (group, least, length, folder), bounds in zip(counted, zip(*posted, strict=True), strict=True):
            kept, answers = slice_totals.renumber_frequent(bounds, length, least, folder, executor)
            if not kept:
                raise InputError(f"no entries: no label of {raws[group[0]].name} occurs {least:,} times")
            pending[group[0]] = PendingLabels(domains.labels.get(group[0], modes[group[0]]), kept)
            for step, answer in zip(steps, answers, strict=True):
                step.kept.update(dict.fromkeys(group, answer))
    labels = write_labels(pending, draft.folder, executor)
    for group in label_sets(raws, options):
        if array := labels.get(group[0]):
            for at in group:
                modes[at] = replace(modes[at], length=array.shape[0], labels=array)
    if options.normalize:
        at = mode_number(options.normalize, raws)
        modes[at], steps = _normalized(modes[at], at, steps, draft, executor)
    shape = tuple(mode.length for mode in modes)
    writes = [(step, draft.folder, number, shape) for number, step in enumerate(steps)]
    writing = Stage("writing", shape, [Written, StoredPartition, Measure, Tally], executor)
    return modes, writing.map_reduce(_write, writes, Written.total)


def _normalized(
    mode: Mode, at: int, steps: Sequence[Finish], draft: Draft, executor: Executor
) -> tuple[Mode, list[Finish]]:
    if mode.length > MAX_NORMALIZED_SLICES:
        raise InputError(
            f"normalize would store {mode.length:,} norms ({mode.length * 8 / 2**30:,.0f} GiB), "
            f"where the limit is {MAX_NORMALIZED_SLICES:,}; --min-count 1 drops empty slices"
        )
    norms = StoredArray.create(draft.folder, f"slice_norms_{at}", (mode.length,), np.float64)
    folder, ranges = draft.scratch / "norms", norms.chunk_ranges
    calls = [(step, at, ranges, folder, number) for number, step in enumerate(steps)]
    bounds = executor.map(_post_norms, calls, "weighing")
    norms, answers = slice_totals.write_norms(bounds, norms, folder, executor)
    steps = [replace(step, norms=(at, answers[number]), scale=1.0) for number, step in enumerate(steps)]
    return replace(mode, slice_norms=norms), steps


class _Counted(NamedTuple):
    modes: list[int]
    least: int
    length: int
    folder: Location


def _post_occurrences(bucket: Bucket, number: int, counted: Sequence[_Counted]) -> list[np.ndarray]:
    """Post how often each label occurs in a bucket, over all the modes that share it."""
    (keys, amounts), bounds = bucket.load(), []
    for modes, _, length, folder in counted:
        # A tally leaves out sums of 0, as of mirror images, yet every index needs its answer.
        tally = Tally.total([Tally.of(keys[at], np.maximum(amounts[1], 1e-30)) for at in modes])
        bounds.append(post_tally(tally, ranges_of(length), folder, number))
    return bounds


def _thresholds(raws: Sequence[RawMode], options: IngestOptions) -> Iterator[tuple[list[int], int]]:
    """Yield each set of modes that has a minimum count, with that count."""
    general, named = 0, {}
    for text in options.min_count:
        name, _, count = (part.strip() for part in text.rpartition("="))
        if not name:
            general = int(count)
        elif raws[at := mode_number(name, raws)].unit:
            raise InputError(f"min_count cannot apply to {name}: a time mode keeps its empty bins")
        else:
            named[at] = int(count)
    for group in label_sets(raws, options):
        usual = 0 if raws[group[0]].unit else general
        if least := max([named[at] for at in group if at in named], default=usual):
            yield group, least


def _post_norms(
    steps: Finish, mode: int, ranges: Sequence[range], folder: Location, number: int
) -> np.ndarray:
    return post_tally(slice_norms(steps.apply()[0], mode), ranges, folder, number)


def _write(steps: Finish, folder: Location, number: int, shape: tuple[int, ...]) -> Written:
    entries, counts = steps.apply()
    partitions = [StoredPartition.write(folder, number, entries, shape)] if len(entries.values) else []
    squares = np.square(entries.values / steps.scale)
    heavy = [Tally.of(indices, squares).heaviest(HEAVY_SLICES) for indices in entries.indices]
    return Written(partitions, counts, heavy, float(squares.sum()))

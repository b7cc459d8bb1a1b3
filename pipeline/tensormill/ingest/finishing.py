"""From merged buckets to stored partitions: minimum counts, weights and slice norms."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tensormill.engine.executor import Executor
from tensormill.ingest.domains import label_sets, mode_number
from tensormill.ingest.scanning import RawMode
from tensormill.ingest.shuffle import Bucket
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.recipes.weights import rescale_slices, slice_squares, weigh
from tensormill.spec.errors import InputError
from tensormill.spec.ingest_options import IngestOptions
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.tensors import StoredPartition

MAX_NORMALIZED_SLICES = 100_000_000


@dataclass(frozen=True)
class Finish:
    weight: str
    scale: float
    """About the size of the largest weighted value."""
    kept: dict[int, np.ndarray] = field(default_factory=dict)
    """Of modes with a minimum count, the indices that reach it."""
    norms: tuple[int, np.ndarray] | None = None

    def apply(self, bucket: Bucket) -> tuple[Entries, Counter[str]]:
        keys, amounts = bucket.load()
        if not np.isfinite(amounts[0]).all():
            raise InputError("the values of one cell add up to more than a float64 can hold")
        counts = Counter(distinct=_rows(amounts))
        for mode, kept in self.kept.items():
            position = kept.searchsorted(keys[mode]).astype(np.uint32)
            keep = kept.take(position, mode="clip") == keys[mode]
            keys[mode] = position
            keys, amounts = keys.compress(keep, axis=1), amounts.compress(keep, axis=1)
        counts.update(
            frequent=_rows(amounts),
            cells=int(np.count_nonzero(amounts[1])) if len(amounts) > 1 else keys.shape[1],
        )
        if bucket.rules.drop_zeros and not (keep := amounts[0] != 0).all():
            counts["cancelled"] = len(keep) - int(keep.sum())
            keys, amounts = keys.compress(keep, axis=1), amounts.compress(keep, axis=1)
        entries = Entries(keys, weigh(amounts[0], self.weight))
        return (entries if self.norms is None else rescale_slices(entries, *self.norms)), counts


def _rows(amounts: np.ndarray) -> int:
    return int(amounts[1].sum()) if len(amounts) > 1 else 0


class Written(NamedTuple):
    partitions: list[StoredPartition]
    counts: Counter[str]
    """Rows that are `distinct`, and also `frequent`; the `cells` that they fill; cells that `cancelled`."""
    squares: list[Tally]
    """Per mode, each slice's squared norm."""

    @classmethod
    def total(cls, parts: Sequence["Written"]) -> "Written":
        partitions, counts, squares = zip(*parts, strict=True)
        return cls([one for own in partitions for one in own], sum(counts, Counter()), _totals(squares))


def finish(
    buckets: Sequence[Bucket],
    modes: Sequence[Mode],
    raws: Sequence[RawMode],
    largest: float,
    options: IngestOptions,
    folder: Location,
    executor: Executor,
) -> tuple[list[Mode], Written]:
    """Each step that needs a total over all buckets merges them once more, and so holds none for long."""
    modes = list(modes)
    steps = Finish(options.weight, float(weigh(np.array([largest]), options.weight)[0]) or 1.0)
    if options.min_count:
        occurrences = executor.map_reduce(
            _occurrences, [(bucket,) for bucket in buckets], _totals, "counting"
        )
        steps = replace(steps, kept=_frequent(occurrences, raws, options))
        for group in label_sets(raws, options):
            if (kept := steps.kept.get(group[0])) is not None:
                labels = modes[group[0]].texts(kept)
                for at in group:
                    modes[at] = replace(modes[at], length=len(kept), labels=labels)
    if options.normalize:
        at, shared = mode_number(options.normalize, raws), executor.share(steps)
        if (length := modes[at].length) > MAX_NORMALIZED_SLICES:
            raise InputError(
                f"normalize would store {length:,} norms ({length * 8 / 2**30:,.0f} GiB), "
                f"where the limit is {MAX_NORMALIZED_SLICES:,}; --min-count 1 drops empty slices"
            )
        squares = executor.map_reduce(
            _squares, [(bucket, shared, at) for bucket in buckets], Tally.total, "weighing"
        )
        norms = Tally(squares.indices, np.sqrt(squares.sums) * steps.scale).dense(length)
        steps, modes[at] = replace(steps, norms=(at, norms), scale=1.0), replace(modes[at], slice_norms=norms)
    shape, shared = tuple(mode.length for mode in modes), executor.share(steps)
    calls = [(bucket, shared, folder, number, shape) for number, bucket in enumerate(buckets)]
    return modes, executor.map_reduce(_write, calls, Written.total, "writing")


def _totals(results: Sequence[list[Tally]]) -> list[Tally]:
    return [Tally.total(tallies) for tallies in zip(*results, strict=True)]


def _occurrences(bucket: Bucket) -> list[Tally]:
    keys, amounts = bucket.load()
    return [Tally.of(indices, amounts[1]) for indices in keys]


def _frequent(
    occurrences: list[Tally], raws: Sequence[RawMode], options: IngestOptions
) -> dict[int, np.ndarray]:
    """A label's occurrences are counted over all the modes that share it."""
    general, named = 0, {}
    for text in options.min_count:
        name, _, count = (part.strip() for part in text.rpartition("="))
        if not name:
            general = int(count)
        elif raws[at := mode_number(name, raws)].unit:
            raise InputError(f"min_count cannot apply to {name}: a time mode keeps its empty bins")
        else:
            named[at] = int(count)
    kept: dict[int, np.ndarray] = {}
    for group in label_sets(raws, options):
        least = max([named[at] for at in group if at in named], default=0 if raws[group[0]].unit else general)
        if least:
            total = Tally.total([occurrences[at] for at in group])
            if not (frequent := total.indices[total.sums >= least]).size:
                raise InputError(f"no entries: no label of {raws[group[0]].name} occurs {least:,} times")
            kept |= dict.fromkeys(group, frequent)
    return kept


def _squares(bucket: Bucket, steps: Finish, mode: int) -> Tally:
    return slice_squares(steps.apply(bucket)[0], mode, steps.scale)


def _write(bucket: Bucket, steps: Finish, folder: Location, number: int, shape: tuple[int, ...]) -> Written:
    entries, counts = steps.apply(bucket)
    partitions = [StoredPartition.write(folder, number, entries, shape)] if len(entries.values) else []
    return Written(
        partitions, counts, [slice_squares(entries, mode, steps.scale) for mode in range(len(shape))]
    )

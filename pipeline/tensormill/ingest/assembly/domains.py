"""What each mode ranges over, once all rows have been seen, and how a piece's codes become indices."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypedDict

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.label_sort import Lookup, Spans, sort_labels
from tensormill.ingest.assembly.scanning import RawMode, Scan
from tensormill.ingest.assembly.stored_labels import PendingLabels, write_labels
from tensormill.ingest.io.exchange import Shelf
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.time_bins import bin_labels, main_span
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.ingest import IngestOptions, TableOptions
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.sources import Piece, Rows

MAX_TIME_BINS = 2_000_000
_LISTED_DATES = 100


class FarDate(TypedDict):
    mode: str
    date: str
    rows: int


@dataclass
class Numbering:
    """Per mode, a lookup for a piece's codes, or the offset to subtract from them."""

    offsets: dict[int, int] = field(default_factory=dict)
    spans: Spans = field(default_factory=dict)
    lookups: Sequence[Lookup] = ()
    numbered: Sequence[int] = ()
    """The modes that the reader has numbered, of which it may have dropped labels."""

    def write_indices(self, piece: Piece, rows: Rows, out: np.ndarray) -> None:
        """Turn the codes of `rows` into indices in `out`. Those of rows outside `spans` are meaningless."""
        for lookup in self.lookups:
            for mode, indices in lookup.by_mode(piece).items():
                indices.take(rows.codes[mode], out=out[mode], mode="clip")
        for mode, offset in self.offsets.items():
            np.subtract(rows.codes[mode], offset, out=out[mode].view(np.int32))


class Domains(NamedTuple):
    raws: Sequence[RawMode]
    modes: tuple[Mode, ...]
    labels: dict[int, Shelf]
    """By the first mode of each set, the labels that `modes` do not have yet."""
    numberings: list[Numbering]
    """The numbering of each piece."""
    far_dates: list[FarDate]


def mode_number(reference: str, modes: Sequence[RawMode]) -> int:
    return find_mode(reference, [mode.name for mode in modes], [mode.column for mode in modes])


def label_sets(modes: Sequence[RawMode], options: IngestOptions) -> list[list[int]]:
    """Return the modes, grouped by the label set that they share."""
    if len({mode.name.casefold() for mode in modes}) < len(modes):
        raise InputError(f"two modes have one name: {', '.join(mode.name for mode in modes)}")
    groups = [{at} for at in range(len(modes))]
    for names in options.same:
        named = {mode_number(name, modes) for name in names}
        if len(named) < len(names):
            raise InputError(f"same names one mode twice: {','.join(names)}")
        if len({(modes[at].kind, modes[at].unit) for at in named}) > 1:
            raise InputError(f"{','.join(names)} cannot share labels: they are not the same kind of mode")
        shared = set().union(*(group for group in groups if group & named))
        groups = [*(group for group in groups if not group & named), shared]
    return sorted(sorted(group) for group in groups)


def resolve(scan: Scan, options: IngestOptions, scratch: Location, executor: Executor) -> Domains:
    numbering, far_dates = Numbering(numbered=list(scan.numbered)), list[FarDate]()
    modes = {at: given.mode for at, given in scan.numbered.items()}
    lookups = [given.lookups for given in scan.numbered.values()]
    groups = label_sets(scan.modes, options)
    labels: dict[int, Shelf] = {}
    labelled = [group for group in groups if scan.modes[group[0]].kind in ("sorted", "listed")]
    for group in groups:
        if scan.modes[group[0]].kind == "time":
            assert isinstance(options, TableOptions)
            modes[group[0]] = _time_mode(scan, group, options, numbering, far_dates)
        elif scan.modes[group[0]].kind == "index":
            modes[group[0]], mapped = _index_mode(scan, group, scratch, executor)
            labels |= {group[0]: mapped} if mapped else {}
            numbering.offsets |= dict.fromkeys(group, scan.index_base)
    sets = [(group, scan.modes[group[0]].kind == "sorted") for group in labelled]
    compiled = any(notes.compiled for notes in scan.notes.values())
    sorted_sets = sort_labels(scan.pieces, sets, numbering.spans, scratch, executor, compiled=compiled)
    for group, (shelf, by_piece) in zip(labelled, sorted_sets, strict=True):
        modes[group[0]], labels[group[0]] = Mode("", len(shelf)), shelf
        lookups.append(by_piece)
    for group in groups:
        shared = scan.modes[group[0]].name if len(group) > 1 else None
        modes |= {at: replace(modes[group[0]], name=scan.modes[at].name, label_set=shared) for at in group}
    numberings = [
        replace(numbering, lookups=[by_piece[at] for by_piece in lookups]) for at in range(len(scan.pieces))
    ]
    return Domains(scan.modes, tuple(modes[at] for at in range(len(modes))), labels, numberings, far_dates)


def time_span(
    raw: RawMode, rows: Tally, options: TableOptions, bounded: bool, far_dates: list[FarDate]
) -> tuple[int, int]:
    """Return the first and last bins to keep. Those outside are added to `far_dates`."""
    assert raw.unit
    first, last = int(rows.indices[0]), int(rows.indices[-1])
    if not options.keep_far_dates:
        usual = main_span(rows, raw.unit)
        # A bound that the user gave already says which dates are wanted on that side.
        first = first if bounded and options.since else usual[0]
        last = last if bounded and options.until else usual[1]
    if (far := np.flatnonzero((rows.indices < first) | (rows.indices > last))[:_LISTED_DATES]).size:
        listed = zip(bin_labels(rows.indices[far], raw.unit), rows.sums[far], strict=True)
        far_dates += [FarDate(mode=raw.name, date=label, rows=int(count)) for label, count in listed]
    return first, last


def _time_mode(
    scan: Scan, group: list[int], options: TableOptions, numbering: Numbering, far_dates: list[FarDate]
) -> Mode:
    raw, rows = scan.modes[group[0]], scan.extent(group)
    assert raw.unit
    bounded = raw is next(mode for mode in scan.modes if mode.unit)
    first, last = time_span(raw, rows, options, bounded, far_dates)
    if first > rows.indices[0] or last < rows.indices[-1]:
        numbering.spans |= dict.fromkeys(group, (first, last))
    if last - first >= MAX_TIME_BINS:
        ends = " to ".join(bin_labels(np.array([first, last]), raw.unit))
        raise InputError(
            f"{raw.name} runs from {ends}: {last - first + 1:,} bins, where the limit is {MAX_TIME_BINS:,}; "
            "use longer bins, or --since and --until"
        )
    numbering.offsets |= dict.fromkeys(group, first)
    return Mode("", last - first + 1, bin_labels(np.arange(first, last + 1), raw.unit), unit=raw.unit)


def _index_mode(
    scan: Scan, group: list[int], scratch: Location, executor: Executor
) -> tuple[Mode, Shelf | None]:
    raws = [scan.modes[at] for at in group]
    maps = [raw.labels for raw in raws if raw.labels is not None]
    if not any(scan.extents[at] for at in group):
        raise InputError("no entries: every cell is blank")
    reached = int(scan.extent(group).indices[-1]) + 1 - scan.index_base
    length = max(reached, *(raw.length or 0 for raw in raws))
    compared = dict(enumerate(map(PendingLabels, maps))) if len(maps) > 1 else {}
    written = write_labels(compared, scratch / f"maps-{group[0]}", executor)
    versions = {array.record.checksums for array in written.values()}
    if len(versions) > 1 or any(len(labels) != length for labels in maps):
        names = ",".join(raw.name for raw in raws)
        raise InputError(f"{names} cannot share labels: their maps or lengths differ")
    return Mode("", length, first_label=scan.index_base), maps[0] if maps else None

"""What each mode ranges over, once all rows have been seen, and how a piece's codes become indices."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.engine.executor import Executor
from tensormill.ingest.labels import from_dictionary, in_natural_order, union, used_only
from tensormill.ingest.scanning import RawMode, Scan
from tensormill.recipes.columns import to_numpy
from tensormill.recipes.time_bins import bin_labels, main_span
from tensormill.spec.errors import InputError
from tensormill.spec.ingest_options import IngestOptions, TableOptions
from tensormill.spec.modes import find_mode
from tensormill.store.modes import Mode
from tensormill.store.sources import Piece, Rows

MAX_TIME_BINS = 2_000_000
_LISTED_DATES = 100


@dataclass
class Numbering:
    """Per mode, the labels to look codes up in, or the number to take from them."""

    labels: dict[int, pa.Array] = field(default_factory=dict)
    offsets: dict[int, int] = field(default_factory=dict)
    spans: dict[int, tuple[int, int]] = field(default_factory=dict)
    """Of time modes with far-off dates, the first and last bins that are kept."""

    def in_span(self, rows: Rows) -> np.ndarray:
        inside = np.ones(len(rows), bool)
        for mode, (first, last) in self.spans.items():
            inside &= (rows.codes[mode] >= first) & (rows.codes[mode] <= last)
        return inside

    def write_indices(self, rows: Rows, out: np.ndarray) -> None:
        """Those of rows that are not `in_span` are meaningless."""
        for mode, codes in enumerate(rows.codes):
            if mode in self.labels:
                found = pc.index_in(from_dictionary(rows.dictionaries[mode]), self.labels[mode])
                indices = to_numpy(found.fill_null(0) if found.null_count else found).view(np.uint32)
                indices.take(codes, out=out[mode], mode="clip")
            else:
                np.subtract(codes, self.offsets[mode], out=out[mode].view(np.int32))


def mode_number(reference: str, modes: Sequence[RawMode]) -> int:
    return find_mode(reference, [mode.name for mode in modes], [mode.column for mode in modes])


def label_sets(modes: Sequence[RawMode], options: IngestOptions) -> list[list[int]]:
    """The modes, grouped by the label set that they share."""
    if len({mode.name.casefold() for mode in modes}) < len(modes):
        raise InputError(f"two modes have one name: {', '.join(mode.name for mode in modes)}")
    groups = [{at} for at in range(len(modes))]
    for names in options.same:
        named = {mode_number(name, modes) for name in names}
        if len(named) < len(names):
            raise InputError(f"same names one mode twice: {','.join(names)}")
        if len({(modes[at].kind, modes[at].unit) for at in named}) > 1:
            raise InputError(f"{','.join(names)} cannot share labels: they are not the same kind of mode")
        groups = [group for group in groups if not group & named] + [
            set().union(*(g for g in groups if g & named))
        ]
    return sorted(sorted(group) for group in groups)


def resolve(
    scan: Scan, options: IngestOptions, executor: Executor
) -> tuple[tuple[Mode, ...], Numbering, list[dict[str, Any]]]:
    """The modes, their numbering, and the far-off dates that are set aside."""
    numbering, far_dates, modes = Numbering(), list[dict[str, Any]](), {}
    groups = label_sets(scan.modes, options)
    labelled = [group for group in groups if scan.modes[group[0]].kind in ("sorted", "listed")]
    for group in groups:
        if scan.modes[group[0]].kind == "time":
            assert isinstance(options, TableOptions)
            modes[group[0]] = _time_mode(scan, group, options, numbering, far_dates)
        elif scan.modes[group[0]].kind == "index":
            modes[group[0]] = _index_mode(scan, group)
            numbering.offsets |= dict.fromkeys(group, scan.index_base)
    if labelled:
        calls = [(piece, labelled, Numbering(spans=numbering.spans)) for piece in scan.pieces]
        for group, labels in zip(
            labelled, executor.map_reduce(_labels_of, calls, _unions, "labelling"), strict=True
        ):
            labels = in_natural_order(labels) if scan.modes[group[0]].kind == "sorted" else labels
            numbering.labels |= dict.fromkeys(group, labels)
            modes[group[0]] = Mode("", len(labels), np.array(labels.to_pylist(), object))
    for group in groups:
        shared = scan.modes[group[0]].name if len(group) > 1 else None
        modes |= {at: replace(modes[group[0]], name=scan.modes[at].name, label_set=shared) for at in group}
    return tuple(modes[at] for at in range(len(modes))), numbering, far_dates


def _time_mode(
    scan: Scan, group: list[int], options: TableOptions, numbering: Numbering, far_dates: list[dict[str, Any]]
) -> Mode:
    raw, rows = scan.modes[group[0]], scan.extent(group)
    assert raw.unit
    first, last = int(rows.indices[0]), int(rows.indices[-1])
    if not options.keep_far_dates:
        usual = main_span(rows, raw.unit)
        # A bound that the user gave already says which dates are wanted on that side.
        bounded = raw is next(mode for mode in scan.modes if mode.unit)
        first = first if bounded and options.since else usual[0]
        last = last if bounded and options.until else usual[1]
    if (far := np.flatnonzero((rows.indices < first) | (rows.indices > last))[:_LISTED_DATES]).size:
        numbering.spans |= dict.fromkeys(group, (first, last))
        listed = zip(bin_labels(rows.indices[far], raw.unit), rows.sums[far], strict=True)
        far_dates += [{"mode": raw.name, "date": label, "rows": int(count)} for label, count in listed]
    if last - first >= MAX_TIME_BINS:
        ends = " to ".join(bin_labels(np.array([first, last]), raw.unit))
        raise InputError(
            f"{raw.name} runs from {ends}: {last - first + 1:,} bins, where the limit is {MAX_TIME_BINS:,}; "
            "use longer bins, or --since and --until"
        )
    numbering.offsets |= dict.fromkeys(group, first)
    return Mode("", last - first + 1, bin_labels(np.arange(first, last + 1), raw.unit), unit=raw.unit)


def _index_mode(scan: Scan, group: list[int]) -> Mode:
    raws = [scan.modes[at] for at in group]
    maps = [raw.labels for raw in raws if raw.labels is not None]
    if not any(scan.extents[at] for at in group):
        raise InputError("no entries: every cell is blank")
    length = max(
        int(scan.extent(group).indices[-1]) + 1 - scan.index_base, *(raw.length or 0 for raw in raws)
    )
    if any(len(labels) != length or (labels != maps[0]).any() for labels in maps):
        raise InputError(
            f"{','.join(raw.name for raw in raws)} cannot share labels: their maps or lengths differ"
        )
    return Mode("", length, maps[0] if maps else None, first_label=scan.index_base)


def _labels_of(piece: Piece, groups: list[list[int]], numbering: Numbering) -> list[pa.Array]:
    labels = {mode: from_dictionary(piece.dictionary(mode)) for group in groups for mode in group}
    if numbering.spans:
        rows = piece.load()
        inside = numbering.in_span(rows)
        labels = {mode: used_only(rows.codes[mode][inside], own)[1] for mode, own in labels.items()}
    return [union([labels[mode] for mode in group]) for group in groups]


def _unions(results: list[list[pa.Array]]) -> list[pa.Array]:
    return [union(label_sets) for label_sets in zip(*results, strict=True)]

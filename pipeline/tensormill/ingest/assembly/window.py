"""A rolling window: the rows before a table's last time bins leave the tensor and its stored sources."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.append.inputs import Inputs
from tensormill.ingest.assembly.scanning import RawMode, Scan, only
from tensormill.kernels.coordinates import Tally
from tensormill.recipes.time_bins import BINS_PER_YEAR, bin_labels, inner_ends
from tensormill.spec.errors import InputError
from tensormill.spec.modes import TimeUnit
from tensormill.store.location import Location
from tensormill.store.sources import BEFORE_WINDOW, Piece

_WEEKEND = 3


def last_bin(rows: Tally, window: int) -> int:
    """Return where the window ends. A few rows long after the rest may be mistyped, and must not empty it."""
    bins, (_, usual) = rows.indices.astype(np.int64), inner_ends(rows)
    gaps = _gaps(bins, window)
    return int(bins[gaps[gaps >= usual].min(initial=len(bins) - 1)])


def _gaps(bins: np.ndarray, window: int) -> np.ndarray:
    """Return the positions of the bins after which no row comes for long."""
    return np.flatnonzero(np.diff(bins) > max(_WEEKEND, window // 4))


def _check_leap(rows: Tally, first: int, window: int, unit: TimeUnit, inputs: Inputs) -> None:
    """Stop or warn if rows after a gap push out most of a store, as a night with the wrong year would."""
    stored = sum(count for piece in inputs.pieces for source, count in piece.segments if source >= 0)
    bins = rows.indices.astype(np.int64)
    start = int(np.searchsorted(bins, first))
    gaps, leaving = _gaps(bins, window), int(rows.sums[:start].sum())
    if not (0 < stored < 2 * leaving and (gaps := gaps[gaps >= start - 1]).size):
        return
    at = gaps[np.diff(bins)[gaps].argmax()]
    before, after = bin_labels(bins[at : at + 2], unit)
    leap = f"the rows leap from {before} to {after}"
    if bins[at + 1] - bins[at] > max(window, BINS_PER_YEAR[unit] // 4):
        raise InputError(
            f"{leap}, so the window would drop all {leaving:,} earlier rows for good. Correct or --withdraw "
            "the file with the later dates; if they are right, pass --overwrite in place of --append"
        )
    inputs.warnings.append(f"{leap}, and the window has dropped {leaving:,} earlier rows for good")


def roll(scan: Scan, inputs: Inputs, window: int, folder: Location, executor: Executor) -> None:
    """Keep the rows of the first time mode's last `window` bins, and count the others as skipped."""
    mode, unit = next((at, raw.unit) for at, raw in enumerate(scan.modes) if raw.unit)
    if not scan.extents[mode]:
        return
    last = last_bin(rows := scan.extent([mode]), window)
    if late := int(rows.sums[rows.indices > last].sum()):
        (label,) = bin_labels(np.array([last]), unit)
        scan.remarks.append(f"{late:,} row(s) long after {label} are kept, and do not move the window")
    if (first := last + 1 - window) <= rows.indices[0]:
        return
    _check_leap(rows, first, window, unit, inputs)
    calls = [(folder, f"window-{at}", piece, scan.modes, mode, first) for at, piece in enumerate(scan.pieces)]
    earlier, scan.pieces, scan.first_bin = scan.pieces, [], first
    scan.extents.clear()
    for piece, (trimmed, left) in zip(earlier, executor.map(_trim, calls, "rolling"), strict=True):
        scan.add(trimmed)
        for source, count in left.items():
            skipped = Counter(scan.files[source].skipped) + Counter({BEFORE_WINDOW: count})
            scan.files[source] = replace(scan.files[source], skipped=dict(skipped))
        if left:
            (folder / piece.description()["group"]).remove()


def _trim(
    folder: Location, name: str, piece: Piece, modes: Sequence[RawMode], mode: int, first: int
) -> tuple[Scan, Counter[int]]:
    """Return the piece from the bin `first` on, and the rows that each source has lost."""
    rows, result = piece.load(labels=False), Scan(modes)
    keep, left, segments = rows.codes[mode] >= first, Counter[int](), []
    shares = np.split(keep, np.cumsum([count for _, count in piece.segments])[:-1])
    for (source, count), share in zip(piece.segments, shares, strict=True):
        segments.append((source, kept := int(np.count_nonzero(share))))
        left[source] += count - kept
    if keep.all():
        result.note(piece, rows)
    elif keep.any():
        filled = [segment for segment in segments if segment[1]]
        result.store(folder, name, only(piece.load(), keep, modes), filled)
    return result, +left

"""The numbers of a finding, counted in the data as it was before any weighting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.findings import Finding, Peak
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, sort_order
from tensormill.recipes.raw_amounts import needs_whole
from tensormill.recipes.selected_entries import selected
from tensormill.recipes.weights import unweigh
from tensormill.store.arrays import loaded
from tensormill.store.tensors import TensorData

_EXACT_INTEGERS = 2.0**53
_FINEST_GRAIN = 1e-4
"""Of a bin's total, for values that are no counts."""


def unweighted(tensor: TensorData, executor: Executor) -> TensorData:
    """Return a view with the weights of ingest undone. They depend on all the data, and so would findings."""
    if tensor.selection and needs_whole(tensor):
        whole = unweighted(tensor.whole, executor)
        return tensor if whole is tensor.whole else selected(replace(tensor.selection, whole=whole), executor)
    divisors = {
        at: loaded(mode.slice_norms) for at, mode in enumerate(tensor.modes) if mode.slice_norms is not None
    }
    if tensor.recipe.is_mail and (scales := tensor.modes[0].columns.get("scale")) is not None:
        divisors = dict.fromkeys((0, 1), 1 / loaded(scales))
    if not divisors and tensor.recipe.weight == "none":
        return tensor
    return executor.measured(tensor.map(_unweighted, executor.share(divisors), tensor.recipe.weight))


def _unweighted(entries: Entries, divisors: dict[int, np.ndarray], weight: str) -> Entries:
    indices, values = entries
    for mode, divisor in divisors.items():
        values = values * divisor[indices[mode]]
    # Rounding restores whole numbers, and keeps the rest from depending on the weights in their last digits.
    fractions, exponents = np.frexp(unweigh(values, weight))
    return Entries(indices, np.ldexp(np.round(fractions * 2.0**36) / 2.0**36, exponents))


def sizes(entries: Entries) -> Entries:
    return Entries(entries.indices, np.abs(entries.values))


class Totals(NamedTuple):
    """For each bin."""

    sums: np.ndarray
    """Of absolute values."""
    least: np.ndarray
    fractions: np.ndarray
    """How many values are not whole numbers."""
    negatives: np.ndarray

    @classmethod
    def of(cls, tensor: TensorData, time: int, timeline: Timeline, executor: Executor) -> "Totals":
        clock = executor.share(timeline.clock)
        return executor.over(tensor, _totals, time, clock).total("counting", _joined)

    def grain(self, bins: int) -> float:
        """Return the smallest amount that can occur, as the first `bins` with data show it: 1 for counts."""
        first = np.flatnonzero(self.sums)[:bins]
        if not self.fractions[first].any():
            return 1.0
        least, sums = float(self.least[first].min()), self.sums[first]
        finest = _FINEST_GRAIN * float(np.median(sums))
        is_scaled_count = least > finest * _FINEST_GRAIN and np.allclose(
            sums / least, np.rint(sums / least), 0, 1e-6
        )
        return least if is_scaled_count else finest


def _totals(entries: Entries, time: int, clock: np.ndarray) -> Totals:
    bins, values, count = clock[entries.indices[time]], np.abs(entries.values), int(clock.max()) + 1
    least = np.full(count, np.inf)
    np.minimum.at(least, bins, values)
    is_fraction = (values != np.rint(values)) | (values > _EXACT_INTEGERS)
    sums, fractions, negatives = (
        np.bincount(bins, each, count) for each in (values, is_fraction, entries.values < 0)
    )
    return Totals(sums, least, fractions, negatives)


def _joined(parts: list[Totals]) -> Totals:
    sums, least, fractions, negatives = np.stack(parts, axis=1)
    return Totals(sums.sum(axis=0), least.min(axis=0), fractions.sum(axis=0), negatives.sum(axis=0))


def count(
    findings: Sequence[Finding], tensor: TensorData, time: int, timeline: Timeline, executor: Executor
) -> None:
    """Set each finding's `found`, `usual` and `peak` from the cells that it names, in one pass."""
    if not findings:
        return
    references = [reference_bins(finding, findings, timeline) for finding in findings]
    wanted = [
        (finding.rows, np.union1d(np.arange(finding.first, finding.last + 1), reference))
        for finding, reference in zip(findings, references, strict=True)
    ]
    sums = series_of(wanted, tensor, time, timeline, executor)
    for finding, reference, (_, bins), series in zip(findings, references, wanted, sums, strict=True):
        span = np.arange(finding.first, finding.last + 1)
        found, compared = series[bins.searchsorted(span)], series[bins.searchsorted(reference)]
        # Over whole cycles it is the mean that is usual: the medians of small counts would sum to too little.
        typical = np.mean if finding.length >= max(timeline.period, 7) else np.median
        by_phase = np.zeros(timeline.period)
        for phase in np.unique(reference % timeline.period):
            by_phase[phase] = typical(compared[reference % timeline.period == phase])
        usual = by_phase[span % timeline.period]
        at = int(np.argmax(finding.sign * (np.sqrt(found) - np.sqrt(usual))))
        finding.peak = Peak(finding.first + at, float(found[at]), float(usual[at]))
        finding.found, finding.usual = float(found.sum()), float(usual.sum())


def date_shifts(
    findings: Sequence[Finding], tensor: TensorData, time: int, timeline: Timeline, executor: Executor
) -> None:
    """Move each counted shift to the likeliest bin nearby, as the sum of its labels shows it, and recount.

    One label, or the whole log, can show a step some bins before or after the group that made it does.
    """
    (period, _, lasting), has_moved = timeline.spans, False
    shifts = [finding for finding in findings if finding.kind == "shift" and finding.found]
    if not shifts:
        return
    slack = lasting // 4
    wanted = [
        (
            shift.rows,
            np.arange(min(max(shift.first - slack, shift.since + period), shift.first), shift.last + 1),
        )
        for shift in shifts
    ]
    sums = series_of(wanted, tensor, time, timeline, executor)
    for shift, (_, bins), series in zip(shifts, wanted, sums, strict=True):
        phases, is_after = bins % period, bins >= shift.first
        means = np.bincount(phases, series * is_after) / np.bincount(phases, is_after)
        levels = np.outer([1, shift.usual / shift.found], means[phases])
        # Clipping keeps a holiday or a burst nearby from counting for more than one bin.
        gains = shift.sign * (series.clip(levels.min(axis=0), levels.max(axis=0)) - levels.mean(axis=0))
        from_then_on, at = np.cumsum(gains[::-1])[::-1], shift.first - bins[0]
        best = int(from_then_on[: at + slack + 1].argmax())
        if from_then_on[best] > from_then_on[at] + _FINEST_GRAIN * levels.max():
            shift.first, has_moved = int(bins[best]), True
    if has_moved:
        count(findings, tensor, time, timeline, executor)


def series_of(
    wanted: list[tuple[dict[int, np.ndarray], np.ndarray]],
    tensor: TensorData,
    time: int,
    timeline: Timeline,
    executor: Executor,
) -> list[np.ndarray]:
    """Return the sums of each choice of rows in each of its bins."""
    shared = executor.share(timeline.clock), executor.share(wanted)
    sums = executor.over(tensor, _sums, time, *shared).total("counting")
    return np.split(sums, np.cumsum([len(bins) for _, bins in wanted])[:-1])


def reference_bins(finding: Finding, findings: Sequence[Finding], timeline: Timeline) -> np.ndarray:
    """Return the bins that say what is usual: the latest before it at each of its places in the cycle.

    They are in no other drop or burst of the whole log or of its leading label. Where too few lie before it,
    the following ones make up the number.
    """
    period, depth, lasting = timeline.spans
    end = finding.first
    if not finding.lasts:
        end = max(end, min(finding.since + (lasting if finding.since else depth * period), timeline.bins))
    is_ordinary = np.ones(end, bool)
    for other in findings:
        if other.first < end and not other.lasts and _is_about(other, finding):
            is_ordinary[other.first : other.last + 1] = False
    bins = [np.zeros(0, int)]
    for phase in np.unique(np.arange(finding.first, finding.last + 1) % period):
        earliest = finding.since + (phase - finding.since) % period
        bins.append(earliest + period * np.flatnonzero(is_ordinary[earliest::period])[-depth:])
    return np.concatenate(bins)


def _is_about(other: Finding, finding: Finding) -> bool:
    return all(mode in finding.rows and finding.rows[mode][0] in rows for mode, rows in other.rows.items())


def by_bin(
    entries: Entries, time: int, clock: np.ndarray
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Return a function that gives the entries in some bins, and the place of each one's bin among those."""
    times = clock[entries.indices[time]]
    order = sort_order(times.astype(np.uint32)[np.newaxis])
    starts = np.append(0, np.cumsum(np.bincount(times, minlength=clock.max() + 1)))

    def in_bins(bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = starts[bins + 1] - starts[bins]
        slots = np.repeat(np.arange(len(bins)), lengths)
        return order[np.arange(len(slots)) + (starts[bins] - np.cumsum(lengths) + lengths)[slots]], slots

    return in_bins


def _sums(
    entries: Entries, time: int, clock: np.ndarray, wanted: list[tuple[dict[int, np.ndarray], np.ndarray]]
) -> np.ndarray:
    """Return, one after another, the sums of each choice of rows in each of its bins."""
    in_bins = by_bin(entries, time, clock)
    sums: list[np.ndarray] = [np.zeros(0)]
    for rows, bins in wanted:
        chosen, slots = in_bins(bins)
        for mode, members in rows.items():
            is_member = np.isin(entries.indices[mode, chosen], members)
            chosen, slots = chosen[is_member], slots[is_member]
        sums.append(np.bincount(slots, entries.values[chosen], len(bins)))
    return np.concatenate(sums)

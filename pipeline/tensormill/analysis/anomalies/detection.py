"""Drops, bursts, shifts, changes of partners and unusual slices of a tensor, on one scale.

A finding's score is about log10 of the number of bins in which this log's own ordinary variation would
give one as strong. Every test looks only backwards, so that what is appended leaves old findings as they are.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.attribution import attribute
from tensormill.analysis.anomalies.changes import Change, changes, signs_of
from tensormill.analysis.anomalies.counting import Totals, count, date_shifts, sizes, unweighted
from tensormill.analysis.anomalies.cuts import windows
from tensormill.analysis.anomalies.duplicates import distinct
from tensormill.analysis.anomalies.findings import Finding
from tensormill.analysis.anomalies.histories import Excess, Histories, blocks_of
from tensormill.analysis.anomalies.levels import Series, local_findings
from tensormill.analysis.anomalies.rarity import TESTS
from tensormill.analysis.anomalies.timeline import Timeline, check_length, runs_of
from tensormill.engine.fitting.workspace import Workspace
from tensormill.kernels.episodes import LEAST_RATIO
from tensormill.spec.errors import InputError
from tensormill.store.tensors import TensorData

_ADDED_TO_VOLUME, _SWING = 0.25, 0.5
_PICKED_Z = 4.0


class Detected(NamedTuple):
    timeline: Timeline
    findings: list[Finding]
    gaps: list[tuple[int, int]]
    """The first and last bins of each time that the whole log was all but empty."""
    is_signed: bool = False


def detect(tensor: TensorData, time: int, timeline: Timeline, rate: float, work: Workspace) -> Detected:
    """Return the findings that noise would give in less than the share `rate` of the bins."""
    if not tensor.nnz:
        raise InputError("the tensor has no nonzero entries")
    executor, least = work.executor, float(-np.log10(rate))
    tensor = unweighted(tensor, executor)
    totals = Totals.of(tensor, time, timeline, executor)
    check_length(timeline.mode, int(np.count_nonzero(totals.sums)))
    if is_signed := bool(totals.negatives.any()):
        tensor = tensor.map(sizes)
    plain, timeline = timeline, timeline.with_cycle_of(totals.sums).by_the_calendar(totals.sums)
    if not np.array_equal(plain.clock, timeline.clock):
        totals = Totals.of(tensor, time, timeline, executor)
    grain = 1.0 if tensor.recipe.counts_rows else totals.grain(timeline.spans.lasting)
    whole = Series(totals.sums / grain, timeline)
    findings, signs = whole.findings(least), list[Change]()
    others = [at for at, length in enumerate(tensor.shape) if at != time and length > 1]
    rivals = len(others) * (len(others) - 1) * len(windows(timeline))
    for mode in others:
        histories = Histories(tensor, mode, time, timeline, grain, work)
        watched = histories.watch(whole.as_whole)
        findings += local_findings(mode, watched, len(others), whole.past, timeline, least)
        for partners, (before, after) in product(others, windows(timeline)):
            if partners != mode:
                cuts = histories.cuts(partners, before, after)
                signs += signs_of(mode, partners, cuts, timeline, least, rivals)
        if mode == others[-1]:
            excess = blocks_of(*histories.excess(), time, others, timeline, work)
            findings += _group_bursts(excess, others, whole, least)
            findings += _unusual_mixes(excess, whole, grain, least) if len(others) > 1 else ()
        del histories
    findings = [each for each in findings if not timeline.explains(each.first, each.last, each.sign)]
    attribute(findings, tensor, time, timeline, grain, executor)
    signed = [finding for finding in findings if finding.sign]
    count(signed, tensor, time, timeline, executor)
    date_shifts(signed, tensor, time, timeline, executor)
    findings = distinct(
        [finding for finding in findings if _is_material(finding, grain)], tensor.modes, timeline
    )
    findings += changes(signs, tensor, time, timeline, least, executor)
    drops = [finding for finding in findings if finding.kind == "drop"]
    gaps = [(a, b) for a, b in whole.gaps if any(drop.first <= b and a <= drop.last for drop in drops)]
    return Detected(timeline, findings, gaps, is_signed)


def _is_material(finding: Finding, grain: float) -> bool:
    """Return whether the counts bear the finding out: by a margin that matters."""
    if not finding.peak:
        return finding.found > LEAST_RATIO * finding.usual
    more, less = (finding.found, finding.usual)[:: finding.sign]
    # A group is the pick of many cells, so its counts must lie well beyond Poisson's spread.
    if finding.kind == "burst" and finding.rows and 2 * (more**0.5 - less**0.5) < _PICKED_Z * grain**0.5:
        return False
    return more > LEAST_RATIO * less


def _is_added(excess: Excess, whole: Series) -> np.ndarray:
    """Return where the block may add to its slice's volume, and does not just replace other entries."""
    rise, beyond = excess.block - whole.past.usual(excess.block), whole.values - whole.usual
    # Where the volume swings by more than the block has, a quiet day can hide it.
    swing = whole.past.busy_level(np.abs(beyond))
    return np.asarray((beyond.clip(0) >= _ADDED_TO_VOLUME * rise) | (swing >= _SWING * rise) & (rise > 0))


def _group_bursts(excess: Excess, modes: list[int], whole: Series, least: float) -> Iterator[Finding]:
    # Mass mailings are common, and would hide a group: so a block is also judged without its leading row.
    judged = excess.block, excess.block * (1 - excess.lead**2).clip(0)
    rarities = np.maximum(*(whole.past.rarity_of_rise(size, whole.past.usual(size)) for size in judged))
    rarities -= np.log10(TESTS)
    for run in runs_of((rarities > least) & _is_added(excess, whole)):
        for first, last in _same_groups(run, excess.members):
            peak = first + int(rarities[first : last + 1].argmax())
            rows = {mode: rows[rows >= 0] for mode, rows in zip(modes, excess.members[peak], strict=True)}
            yield Finding("burst", 1, float(rarities[peak]), first, last, rows)


def _unusual_mixes(excess: Excess, whole: Series, grain: float, least: float) -> Iterator[Finding]:
    """Yield the slices whose usual volume lies in other cells than usual."""
    past, volume = whole.past, np.minimum(whole.values, whole.usual)
    moved = (excess.total - (whole.values - volume)).clip(0)
    # In a sparse log all cells are unusual ones, so it is their share of the volume that must rise.
    expected, usual = past.usual(moved / volume.clip(1e-9)) * volume, past.usual(excess.total)
    rarities = past.rarity_of_rise(moved, expected) - np.log10(TESTS)
    for run in runs_of((rarities > least) & (moved > LEAST_RATIO * expected) & ~_is_added(excess, whole)):
        found, before = (grain * float(series[run].sum()) for series in (excess.total, usual))
        yield Finding(
            "slice", 0, float(rarities[run].max()), run.start, run.stop - 1, found=found, usual=before
        )


def _same_groups(run: slice, members: np.ndarray) -> Iterator[tuple[int, int]]:
    """Cut a run of bins wherever a block's leaders were not in the block before."""
    first = run.start
    for at in range(run.start + 1, run.stop):
        if not (members[at - 1] == members[at, :, :1]).any(axis=1).all():
            yield first, at - 1
            first = at
    yield first, run.stop - 1

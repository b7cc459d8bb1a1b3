"""Entities that turn to other partners."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.findings import Finding, Turn
from tensormill.analysis.anomalies.rarity import TESTS, among_earlier
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.store.tensors import TensorData

_CERTAIN = 8.0
"""The z of a change. Days are not independent, so it is far above what chance alone would need."""
_FEW_KEPT, _HARDLY_ANY_KEPT = 0.5, 0.1
"""How much of the likeness of its days may reach across a change that is rare, and across any other."""
_AS_GOOD_AS_NONE = 0.005
_ORDINARY_STRENGTH = 2
_FIRST_CUTS = 200
_LEAST_SCALE = 0.5
_NEW = 3
"""A partner is new if its share has grown this many times."""
_SETTLED = 4
"""A change's score can rise until this many times the span that showed it has passed."""


class Cuts(NamedTuple):
    """The table of the kernel `turnovers`, for the entities of `mode` and their partners in another."""

    mode: int
    partners: int
    after: int
    table: np.ndarray


class Change(NamedTuple):
    sure: int
    """When the data first showed it."""
    partners: int
    finding: Finding


def windows(timeline: Timeline) -> list[tuple[int, int]]:
    """Return the most active bins that are compared before a change, and their number after it.

    The short window finds a change soon, and the long one tells a lasting change from a passing one.
    """
    return [(60, 10), (200, 30)] if timeline.is_daily else [(24, 8)]


def changes(
    signs: Sequence[Change],
    tensor: TensorData,
    time: int,
    timeline: Timeline,
    least: float,
    executor: Executor,
) -> list[Finding]:
    """Return the changes, with their new partners. The first sign of each gives its date and its numbers."""
    findings, partners, known = [], [], dict[tuple[str | int, int], list[Finding]]()
    for _, partner, finding in sorted(signs, key=lambda change: (change.sure, -change.finding.rarity)):
        ((mode, rows),) = finding.rows.items()
        earlier = known.setdefault((tensor.modes[mode].label_set or mode, int(rows[0])), [])
        if same := next((each for each in earlier if _are_one(each, finding)), None):
            same.rarity = max(same.rarity, finding.rarity)
        else:
            earlier.append(finding)
            findings.append(finding)
            partners.append(partner)
    # Some turnover is certain and yet ordinary, as people come and go.
    partners = [mode for mode, finding in zip(partners, findings, strict=True) if finding.rarity > least]
    findings = [finding for finding in findings if finding.rarity > least]
    if findings:
        shared = executor.share(timeline.clock), executor.share(findings), partners
        tallies = executor.over(tensor, _partner_sums, time, *shared).tallies("counting")
        for finding, mode, before, after in zip(findings, partners, tallies[::2], tallies[1::2], strict=True):
            finding.turn = turn = _turn(mode, before, after)
            finding.usual, finding.found = np.divide(turn.to_new, turn.to_all).tolist()
    return [finding for finding in findings if finding.found > 0]


def _are_one(earlier: Finding, later: Finding) -> bool:
    return abs(earlier.first - later.first) < earlier.length


def signs_of(cuts: Cuts, timeline: Timeline, least: float, rivals: int) -> Iterator[Change]:
    """Yield the cuts that are certain, and at which the partners change wholly, or far more than others'."""
    _, since, first, last, sure, early, late, across, held = cuts.table.T
    within, pairs = np.sqrt(early.clip(0) * late.clip(0)), held * cuts.after
    # Partners in common can be missed by chance, the more so where bins have little in common anyway.
    kept = (across.clip(0) + 1 / pairs) / (within + 1 / pairs)
    z = (within - across).clip(0) / np.sqrt(within / pairs + 1e-12)
    # Partners drift, so a turnover counts for less if the active bins that show it lie far apart.
    density = (held + cuts.after) / (last - since + 1)
    window = cuts.after / windows(timeline)[-1][1]
    strength = (-np.log(kept + _AS_GOOD_AS_NONE) * np.sqrt(z * np.sqrt(density) * window)).round(9)
    order, among_peers = np.lexsort((strength, first, sure)), np.zeros(len(sure))
    among_peers[order] = among_earlier(strength[order], _FIRST_CUTS, _LEAST_SCALE)
    tried = np.maximum(np.searchsorted(sure[order], sure, "right"), min(_FIRST_CUTS, len(sure)))
    bins = np.maximum(sure, sure[order][:_FIRST_CUTS].max(initial=0)) * timeline.day + 1
    is_rare = among_peers - np.log10(TESTS * rivals * tried / bins) > least + 1
    for at in np.flatnonzero((z > _CERTAIN) & (kept < np.where(is_rare, _FEW_KEPT, _HARDLY_ANY_KEPT))):
        row, *days = cuts.table[at, :4].astype(int).tolist()
        begin, start, end = (day * timeline.day for day in days)
        end = min(end + timeline.day, timeline.bins) - 1
        # The peers of an early change are few, so the order of changes is left to their own strength.
        rarity = float(strength[at] / np.log(10) - _ORDINARY_STRENGTH)
        finding = Finding("change", 0, rarity, start, end, {cuts.mode: np.array([row])}, begin)
        finding.is_open = start + _SETTLED * finding.length > timeline.bins
        yield Change(int(sure[at]), cuts.partners, finding)


def _partner_sums(
    entries: Entries, time: int, clock: np.ndarray, findings: list[Finding], partners: list[int]
) -> list[Tally]:
    """Return two tallies of each finding's partners: before its change, and from then on."""
    indices, values = entries
    involved = np.zeros(len(values), bool)
    for mode in {mode for finding in findings for mode in finding.rows}:
        involved |= np.isin(indices[mode], [each.rows[mode][0] for each in findings if mode in each.rows])
    indices, values, tallies = indices[:, involved], values[involved], []
    for finding, partner in zip(findings, partners, strict=True):
        ((mode, rows),) = finding.rows.items()
        own = np.flatnonzero(indices[mode] == rows[0])
        times = clock[indices[time, own]]
        for first, end in pairwise((finding.since, finding.first, finding.last + 1)):
            chosen = own[(first <= times) & (times < end)]
            tallies.append(Tally.of(indices[partner, chosen], values[chosen]))
    return tallies


def _turn(mode: int, before: Tally, after: Tally) -> Turn:
    totals, earlier = (float(before.sums.sum()), float(after.sums.sum())), before.at(after.indices)
    is_new = after.sums / totals[1] > _NEW * earlier / totals[0]
    old = before.indices[np.argsort(-before.sums, kind="stable")]
    new = after.indices[is_new][np.argsort(-after.sums[is_new], kind="stable")]
    return Turn(mode, old, new, (float(earlier[is_new].sum()), float(after.sums[is_new].sum())), totals)

"""Entities that turn to other partners."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.counting import series_of
from tensormill.analysis.anomalies.cuts import Cuts
from tensormill.analysis.anomalies.findings import Finding, Turn
from tensormill.analysis.anomalies.rarity import TESTS
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

_HARDLY_ANY_KEPT = 0.1
"""How much of the likeness of its days may reach across a change that is not rare among others."""
_ORDINARY_STRENGTH = 2
_NEW = 3
"""A partner is new if its share has grown this many times."""
_SETTLED = 4
"""A change's score can rise until this many times the span that showed it has passed."""
Entity = tuple[str | int, int]


class Change(NamedTuple):
    sure: int
    """When the data first showed it."""
    partners: int
    finding: Finding


def changes(
    signs: Sequence[Change],
    tensor: TensorData,
    time: int,
    timeline: Timeline,
    least: float,
    executor: Executor,
) -> list[Finding]:
    """Return the changes, with their new partners. The first sign of each gives its date and its numbers."""
    strong, known = dict[Finding, Change](), dict[Entity, list[Change]]()
    for sign in sorted(signs, key=lambda change: (change.sure, -change.finding.rarity)):
        earlier = known.setdefault(_entity(sign.finding.rows, tensor.modes), [])
        first = next((each for each in earlier if _are_one(each.finding, sign.finding)), sign)
        if first is sign:
            earlier.append(sign)
        first.finding.rarity = max(first.finding.rarity, sign.finding.rarity)
        # Some turnover is certain and yet ordinary, as people come and go.
        if first.finding.rarity > least:
            strong.setdefault(first.finding, first)
    if not strong:
        return []
    findings, partners = list(strong), [change.partners for change in strong.values()]
    _count_turns(findings, partners, tensor, time, timeline, executor)
    if _date_turns(findings, tensor, time, timeline, executor):
        _count_turns(findings, partners, tensor, time, timeline, executor)
    for finding in findings:
        finding.is_open = finding.first + _SETTLED * finding.length > timeline.bins
    return _leaders([finding for finding in findings if finding.found > 0], tensor.modes)


def _count_turns(
    findings: list[Finding],
    partners: list[int],
    tensor: TensorData,
    time: int,
    timeline: Timeline,
    executor: Executor,
) -> None:
    """Set each finding's `turn`, and the new partners' shares. `partners` has their mode for each."""
    shared = executor.share(timeline.clock), executor.share(findings), partners
    tallies = executor.over(tensor, _partner_sums, time, *shared).tallies("counting")
    for finding, mode, before, after in zip(findings, partners, tallies[::2], tallies[1::2], strict=True):
        finding.turn = turn = _turn(mode, before, after)
        finding.usual, finding.found = np.divide(turn.to_new, turn.to_all).tolist()


def _date_turns(
    findings: list[Finding], tensor: TensorData, time: int, timeline: Timeline, executor: Executor
) -> bool:
    """Move each change back over the bins that its new partners already led, and return whether any moved.

    A cut is best where the days after it are most alike, which can be weeks after the first of them.
    """
    wanted = [
        (rows, np.arange(finding.since, finding.first))
        for finding in findings
        if finding.turn
        for rows in (finding.rows, finding.rows | {finding.turn.mode: finding.turn.new})
    ]
    sums, has_moved = series_of(wanted, tensor, time, timeline, executor), False
    for finding, to_all, to_new in zip(findings, sums[::2], sums[1::2], strict=True):
        active = np.flatnonzero(to_all)
        gains = to_new[active] / to_all[active] - (finding.usual + finding.found) / 2
        # The earlier half stays, so that something is left to compare with.
        back = np.cumsum(gains[::-1][: len(active) // 2]).round(9)
        if back.max(initial=0) > 0:
            finding.first, has_moved = finding.since + int(active[-1 - back.argmax()]), True
    return has_moved


def _entity(rows: dict[int, np.ndarray], modes: Sequence[Mode]) -> Entity:
    """Return the leading one of some rows of a mode. Modes with the same labels have the same entities."""
    ((mode, members),) = rows.items()
    return modes[mode].label_set or mode, int(members[0])


def _leaders(findings: list[Finding], modes: Sequence[Mode]) -> list[Finding]:
    """Return one change for all who turn to one partner, such as a newcomer.

    It is that partner's own change if it has one, and otherwise the first of the `findings`.
    """
    turns = {each: each.turn for each in findings if each.turn}
    partners = {each: _entity({turn.mode: turn.new}, modes) for each, turn in turns.items()}
    turning_to, led_by = defaultdict[Entity, list[Finding]](list), defaultdict[Entity, list[Finding]](list)
    for finding, partner in partners.items():
        turning_to[partner].append(finding)
    drawn = {
        each: sum(_is_in_time(each, other) for other in turning_to[_entity(each.rows, modes)])
        for each in findings
    }
    leaders = []
    for finding in sorted(findings, key=lambda each: -drawn[each]):
        leader = next((each for each in led_by[partners[finding]] if _are_one(each, finding)), None)
        if leader is None or drawn[finding] >= max(drawn[leader], 1):
            leaders.append(finding)
            for cause in (partners[finding], _entity(finding.rows, modes)):
                led_by[cause].append(finding)
        elif _is_in_time(leader, finding):
            ((mode, rows),), turn = finding.rows.items(), turns[finding]
            leader.rarity = max(leader.rarity, finding.rarity)
            leader.followers.setdefault((mode, turn.mode, int(turn.new[0])), []).append(int(rows[0]))
    return leaders


def _is_in_time(leader: Finding, other: Finding) -> bool:
    """Return whether two changes coincide, and the other shows while the leader may still be altered."""
    return _are_one(leader, other) and other.last < leader.first + (_SETTLED - 1) * leader.length


def _are_one(earlier: Finding, later: Finding) -> bool:
    return abs(earlier.first - later.first) < earlier.length


def signs_of(
    mode: int, partners: int, cuts: Cuts, timeline: Timeline, least: float, rivals: int
) -> Iterator[Change]:
    """Yield the certain cuts at which the partners change wholly, or far more than others' do."""
    is_rare = cuts.rarities() - np.log10(TESTS * rivals / timeline.day) > least + 1
    for *facts, _, strength in cuts.certain[is_rare | (cuts.certain[:, 5] < _HARDLY_ANY_KEPT)].tolist():
        row, *days, sure = map(int, facts)
        begin, start, end = (day * timeline.day for day in days)
        end = min(end + timeline.day, timeline.bins) - 1
        # The peers of an early change are few, so the order of changes is left to their own strength.
        rarity = float(strength / np.log(10) - _ORDINARY_STRENGTH)
        finding = Finding("change", 0, rarity, start, end, {mode: np.array([row])}, begin)
        yield Change(sure, partners, finding)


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

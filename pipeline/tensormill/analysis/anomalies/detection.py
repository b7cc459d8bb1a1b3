"""Bursts, level shifts, changes of community and badly explained slices, on one scale.

A finding's score is about log10 of the number of bins in which this log's own ordinary variation would
give one as strong.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from tensormill.analysis.anomalies.histories import Excess, Slices, Splits, splits
from tensormill.analysis.anomalies.rarity import LEAST_PEERS, Rises, Tail, steps
from tensormill.analysis.anomalies.timeline import Timeline, runs_of
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.shared.algebra import gram_of, hadamard
from tensormill.models.shared.kruskal import DEAD
from tensormill.spec.options.anomalies import AnomalyOptions
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData

_TESTS = 5
"""How many tests share the rate of false alarms: blocks, groups, components, residuals, and what lasts."""
_MOVED, _MOVED_TO_NEW_PARTNERS, _NEW_PARTNERS = 0.5, 0.3, 0.6
_SEARCHED_CUTS = 10
"""How many independent cuts a history has in effect, since neighbouring ones give much the same test."""
_LEAST_STEP = 1.25
_STEP_AS_BURST = 3
_LEAST_CHANGE_SCALE = 0.1
_ADDED_TO_VOLUME = 0.25
"""A block that adds less of itself to its slice's volume has only taken the place of other entries."""
_ASSUMED_CELLS = 100
"""The cells in a slice of a model that does not know its input."""
_ROUNDING = 1e-6


@dataclass
class Finding:
    kind: str
    rarity: float
    """-log10 of how many findings as strong a bin has by chance."""
    bins: np.ndarray
    """Rows of the time mode, in order. Of what lasts, only its first."""
    usual: float = 0
    found: float = 0
    column: int | None = None
    from_column: int | None = None
    rows: dict[int, np.ndarray] = field(default_factory=dict)
    """By mode, the rows that are involved, unless they are the component's leaders."""

    @property
    def score(self) -> float:
        return float(np.logaddexp(0, self.rarity * np.log(10)) / np.log(10))


class _Test(NamedTuple):
    """One way to look for a rise, with its result in each observed bin."""

    kind: str
    rises: Rises
    rarity: np.ndarray
    is_apt: np.ndarray
    """Whether it would describe the most of what happened."""
    column: int | None = None

    def precedence(self, at: int) -> tuple[Any, ...]:
        return self.is_apt[at], self.column is not None, self.kind == "burst", self.rarity[at]


def detect(
    model: ModelData,
    tensor: TensorData | None,
    time: int,
    clock: np.ndarray,
    options: AnomalyOptions,
    work: Workspace,
) -> tuple[Timeline, list[Finding]]:
    """Return the findings, rarest first. Without its tensor, a model shows only bursts and shifts."""
    rate = options.false_alarms
    others = [at for at in range(len(model.modes)) if at != time]
    overlaps = hadamard(*(gram_of(model.factors[at]) for at in others))
    profiles = loaded(model.factors[time]) * model.arrays["weights"]
    norm = (tensor.norm if tensor else float(np.abs(profiles).max())) or 1.0
    profiles = profiles / norm
    # A component's activity is the norm that it adds to a slice, on the side where it mostly lies.
    sides = np.where(profiles.sum(axis=0) < 0, -1, 1) * np.sqrt(overlaps.diagonal())
    activities = (profiles * sides).clip(0)
    if tensor is None:
        volume, cells = activities.sum(axis=1), model.input.nnz or _ASSUMED_CELLS * len(clock)
        timeline = Timeline.of(model.modes[time], clock, volume * cells / (volume.sum() or 1), volume)
        grain = (model.input.norm or norm) / norm / cells**0.5
        tests = _component_tests(activities, timeline, grain)
        findings = [finding for finding, _ in _episodes(tests, timeline, rate)]
    else:
        slices = Slices(tensor, model, time, work)
        timeline = Timeline.of(model.modes[time], clock, slices.cells, slices.volume)
        usual = np.zeros(profiles.shape)
        usual[timeline.observed] = timeline.usual(profiles[timeline.observed])
        excess, residuals = slices.excess(usual, options.labels), slices.residuals(profiles, overlaps)
        volume, grain = slices.volume, max(excess.total.sum() / (excess.cells.sum() or 1), _ROUNDING)
        del slices
        tests = _component_tests(activities, timeline, grain)
        block, *more = _slice_tests(tests, excess, residuals, volume, timeline, grain)
        findings = []
        for finding, peak in _episodes([block, *more], timeline, rate):
            if finding.column is None or block.rarity[peak] > -np.log10(rate):
                members = zip(others, excess.members[timeline.observed[peak]], strict=True)
                finding.rows = {mode: rows[rows >= 0] for mode, rows in members}
            findings.append(finding)
    findings += _shifts(tests, timeline, grain, rate)
    for finding in findings:
        finding.usual, finding.found = finding.usual * norm, finding.found * norm
    if tensor:
        by_mode = {mode: splits(tensor, model, mode, time, timeline, work) for mode in others}
        findings += _changes(by_mode, model, timeline, rate)
    return timeline, sorted(findings, key=lambda found: (-round(found.rarity, 6), clock[found.bins[0]]))


def _component_tests(activities: np.ndarray, timeline: Timeline, grain: float) -> list[_Test]:
    alive = np.flatnonzero(activities.max(axis=0) > DEAD * activities.max()).tolist()
    rises = [Rises(activities[timeline.observed, column], timeline, grain) for column in alive]
    return [
        _Test("burst", rise, rise.rarity() - np.log10(len(alive)), rise.excess > 0, column)
        for column, rise in zip(alive, rises, strict=True)
    ]


def _slice_tests(
    components: list[_Test],
    excess: Excess,
    residuals: np.ndarray,
    volume: np.ndarray,
    timeline: Timeline,
    grain: float,
) -> Iterator[_Test]:
    """Yield the test of the blocks, that of the residuals, and the components' in the light of both."""
    size = excess.block**2
    # Mass mailings are common, and would hide a group: so a block is also judged without its leading row.
    shared = size * (1 - excess.lead**2).clip(0)
    block, group, residual, total, *rivals = (
        Rises(series[timeline.observed], timeline, grain)
        for series in (size, shared, residuals, volume, excess.largest, excess.block * grain**0.5)
    )
    rarity = np.maximum(block.rarity(), group.rarity())
    yield _Test("burst", block, rarity, total.excess >= _ADDED_TO_VOLUME * block.excess)
    yield _Test("slice", residual, residual.rarity(), residual.excess > 0)
    unexplained = np.sqrt(residual.excess * (residual.series + residual.usual))
    for test in components:
        # A component can be fitted to a chance peak, so it must stand out among cells and blocks too.
        among = np.min([rival.rarity(test.rises.excess) for rival in rivals], axis=0)
        among -= np.log10(len(components))
        yield test._replace(rarity=np.minimum(test.rarity, among), is_apt=test.rises.excess >= unexplained)


def _episodes(tests: list[_Test], timeline: Timeline, rate: float) -> Iterator[tuple[Finding, int]]:
    """Yield each run of alarms and its peak, as told by the most specific test that is apt there."""
    seen, least = timeline.observed, -np.log10(rate)
    rarities = np.reshape([test.rarity for test in tests], (len(tests), len(seen))) - np.log10(_TESTS)
    strongest = rarities.max(axis=0, initial=0)
    for run in runs_of(strongest > least):
        peak = run.start + int(strongest[run].argmax())
        alarmed = [test for test, rarity in zip(tests, rarities[:, peak], strict=True) if rarity > least]
        test = max(alarmed, key=lambda test: test.precedence(peak))
        sizes = float(test.rises.usual[peak]), float(test.rises.series[peak])
        yield Finding(test.kind, strongest[peak], seen[run], *sizes, test.column), peak


def _shifts(components: list[_Test], timeline: Timeline, grain: float, rate: float) -> Iterator[Finding]:
    """Yield steps of level. Many bins prove even a slight one, so it is scored by height, as a burst is."""
    for test in components:
        for at, before, after, chance in steps(test.rises.series, timeline):
            low, high = sorted((before, after))
            if chance * len(components) < rate and high > _LEAST_STEP * low + grain / 2:
                rarity = test.rises.rarity(_STEP_AS_BURST * (high - low))[at]
                rarity -= np.log10(_TESTS * len(components))
                yield Finding("shift", rarity, timeline.observed[at : at + 1], before, after, test.column)


def _changes(by_mode: dict[int, Splits], model: ModelData, timeline: Timeline, rate: float) -> list[Finding]:
    """Return changes of community. An entity in two modes, as sender and recipient, is reported once."""
    entities, rank = sum(len(cuts.rows) for cuts in by_mode.values()), len(model.component_ids)
    bins, order = len(timeline.observed), timeline.clock.argsort()
    found: dict[tuple[str | int, int], Finding] = {}
    for mode, cuts in by_mode.items():
        correlation = cuts.correlation.clip(0, 0.9)
        independent = (1 - correlation) / (1 + correlation)
        ratio = cuts.ratio.clip(0) * independent
        chances = special.chdtrc((cuts.communities - 1).clip(1), 2 * ratio) * entities
        rarities = -np.log10(chances.clip(1e-300) * _TESTS / bins)
        if len(ratio) >= LEAST_PEERS:
            # The model sees some communities better than others, so the partners themselves set the score.
            strength = np.sqrt(cuts.evidence * independent) * cuts.turnover**2
            tail = Tail.of(strength, _LEAST_CHANGE_SCALE)
            rarities = tail.rarity(strength) - np.log10(_TESTS * entities / bins)
        is_new = cuts.turnover > _NEW_PARTNERS
        least_move = np.where(is_new, _MOVED_TO_NEW_PARTNERS, _MOVED)
        has_moved = (cuts.moved >= least_move) & (chances < rate / _SEARCHED_CUTS)
        # A busy entity can have a component to itself, which holds its old and its new partners alike.
        has_turned = is_new & (chances < rate * entities) & (rarities > -np.log10(rate))
        for at in np.flatnonzero(has_moved | has_turned):
            first, rows = order[[int(cuts.turn[at])]], {mode: cuts.rows[at : at + 1]}
            finding = Finding("change", rarities[at], first, found=cuts.turnover[at], rows=rows)
            if has_moved[at]:
                finding.usual, finding.found = cuts.before[at], cuts.after[at]
                finding.from_column, finding.column = (
                    None if column[at] == rank else int(column[at]) for column in (cuts.left, cuts.joined)
                )
            key = model.modes[mode].label_set or mode, int(cuts.rows[at])
            found[key] = max(found.get(key, finding), finding, key=lambda one: one.rarity)
    return list(found.values())

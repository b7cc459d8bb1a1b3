"""Drops, bursts and shifts of a series: the whole log's, a label's, or that of labels that move together."""

from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.findings import Finding, Kind
from tensormill.analysis.anomalies.histories import Watched
from tensormill.analysis.anomalies.rarity import TESTS, Past, by_student
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.kernels.episodes import BRIEF, CLOSED, FIELDS, LONG, watch_whole

_LEAST_LOG_SCALE = 0.1
_HEAVY_TAILED = 6
"""Degrees of freedom. Real logs have deep drops and shifts more often than their everyday noise implies, so
these score no higher than under such tails, and do not outrank every burst."""
_MOST_ENDS, _ALARMS_AS_ONE = 12, 2.5
_JOINING = 3.0
"""The rarity with which a label joins a finding that another label has made sure."""


class Episode(NamedTuple):
    """A row of the kernel's table."""

    row: int
    first: int
    last: int
    sign: int
    is_shift: bool
    z: float
    freedom: float
    peak: int
    found: float
    usual: float
    since: int
    is_open: bool

    @property
    def ratio(self) -> float:
        return (self.found + 1e-9) / (self.usual + 1e-9)

    def finding(self, rarity: float) -> Finding:
        kind: Kind = "shift" if self.is_shift else "burst" if self.sign > 0 else "drop"
        return Finding(
            kind,
            self.sign,
            rarity,
            self.first,
            self.last,
            {},
            self.since,
            self.found,
            self.usual,
            self.is_open,
        )


def _episodes(table: np.ndarray) -> list[Episode]:
    types = Episode.__annotations__.values()
    return [
        Episode._make(cast(value) for cast, value in zip(types, row, strict=True)) for row in table.tolist()
    ]


class Series:
    """One series, in grains, with what is usual for it and its episodes."""

    def __init__(self, values: np.ndarray, timeline: Timeline) -> None:
        self._timeline, self.values, bins = timeline, values, len(values)
        self._table, self.usual, self._scores = watch_whole(values, timeline.spans)
        self._state, is_running = np.zeros(bins), np.arange(bins) >= np.argmax(values > 0)
        self.gaps: list[tuple[int, int]] = []
        for episode in _episodes(self._table):
            span = slice(episode.first, episode.last + 1)
            if not episode.is_shift:
                self._state[span] = BRIEF if episode.last - episode.first + 1 < timeline.period else LONG
            if episode.ratio <= CLOSED and not episode.is_shift:
                is_running[span] = False
                self.gaps.append((episode.first, episode.last))
        self.past = Past(timeline, is_running, self.usual)

    @property
    def as_whole(self) -> np.ndarray:
        """It as `watch_rows` takes the sum of its rows."""
        return np.stack([self.values, self.usual, self._state])

    def findings(self, least: float, rivals: float = 1) -> list[Finding]:
        """Return those rarer than `least`, if `rivals` such series are tried."""
        rarities = _rarities(self._table, self._scores, self.past, np.ones(len(self.values))) - np.log10(
            rivals
        )
        episodes = zip(_episodes(self._table), rarities.tolist(), strict=True)
        return [
            episode.finding(rarity)
            for episode, rarity in _joined(list(episodes), self._timeline)
            if rarity > least
        ]


def _rarities(table: np.ndarray, highest: np.ndarray, past: Past, rivals: np.ndarray) -> np.ndarray:
    """Return the rarity of each episode, given each bin's highest z and the number of series that it has.

    The roots of counts have a light lower tail, so Student's t is safe for drops, and for what lasts.
    The upper tail can be as heavy as it likes, so a burst must also be rare among earlier bins' highest.
    """
    column = dict(zip(FIELDS, table.T, strict=True))
    first, peak = column["first"].astype(int), column["peak"].astype(int)
    rarities = by_student(column["z"], column["freedom"]) - np.log10(rivals[first].clip(1))
    # A run could have ended at any of its bins, although those tests are far from independent.
    lengths = column["last"] - first + 1
    ends = np.sqrt(lengths.clip(max=_MOST_ENDS))
    # And unless it is a closure or a shift, it raises an alarm in each of them.
    is_one_alarm = (column["is_shift"] > 0) | (column["found"] <= CLOSED * column["usual"])
    rarities -= np.log10(np.where(is_one_alarm, ends, np.maximum(ends, lengths / _ALARMS_AS_ONE)))
    in_tail = past.rarity(np.log1p(highest.clip(0)), _LEAST_LOG_SCALE)[peak]
    is_burst = (column["sign"] > 0) & (column["is_shift"] == 0)
    most = np.where(is_burst, in_tail - np.log10(TESTS), by_student(column["z"], _HEAVY_TAILED))
    return np.asarray(np.minimum(rarities - np.log10(TESTS), most))


def _joined(episodes: list[tuple[Episode, float]], timeline: Timeline) -> list[tuple[Episode, float]]:
    """Join each row's episodes of one sign that touch, or lie within a quarter of a day of one another.

    A closure of a cycle or more stays apart from what is less deep, so that its dates are its own. Those that
    the calendar explains are left out.
    """
    joined: list[tuple[Episode, float]] = []
    for episode, rarity in episodes:
        if timeline.explains(episode.first, episode.last, episode.sign):
            continue
        if joined and _continues(before := joined[-1][0], episode, timeline):
            found, usual = before.found + episode.found, before.usual + episode.usual
            longer = before._replace(
                last=episode.last,
                is_open=episode.is_open,
                z=max(before.z, episode.z),
                found=found,
                usual=usual,
            )
            joined[-1] = longer, max(rarity, joined[-1][1])
        else:
            joined.append((episode, rarity))
    return joined


def _continues(before: Episode, after: Episode, timeline: Timeline) -> bool:
    if (before.row, before.sign) != (after.row, after.sign) or before.is_shift or after.is_shift:
        return False
    is_closed = [each.ratio <= CLOSED for each in (before, after)]
    is_long = [each.last - each.first >= max(timeline.period, 3) for each in (before, after)]
    if is_closed[0] != is_closed[1] and is_long[is_closed.index(True)]:
        return False
    return after.first - before.last - 1 <= timeline.day // 4


def local_findings(
    mode: int, watched: Watched, modes: int, past: Past, timeline: Timeline, least: float
) -> list[Finding]:
    """Return the findings of the labels of one of so many `modes`. Coinciding episodes make one."""
    table = watched.episodes[np.lexsort((watched.episodes[:, 1], watched.episodes[:, 0]))]
    rarities = _rarities(table, watched.highest, past, modes * np.cumsum(watched.watched))
    column = dict(zip(FIELDS, table.T, strict=True))
    is_kept = (rarities > least) | (by_student(column["z"], column["freedom"]) > _JOINING)
    episodes = _joined(
        list(zip(_episodes(table[is_kept]), rarities[is_kept].tolist(), strict=True)), timeline
    )
    # The order of rows must not decide, since an append can change it.
    episodes.sort(key=lambda pair: (-round(pair[1], 6), -round(pair[0].z, 6), -pair[0].usual))
    firsts, is_free = np.array([episode.first for episode, _ in episodes]), np.ones(len(episodes), bool)
    findings = []
    for at, (lead, rarity) in enumerate(episodes):
        if rarity <= least or not is_free[at]:
            continue
        slack = (
            timeline.spans.lasting // 4
            if lead.is_shift
            else min((lead.last - lead.first) // 6, 3 * timeline.day)
        )
        near = np.flatnonzero(is_free & (np.abs(firsts - lead.first) <= slack)).tolist()
        group = [other for other in near if _coincide(lead, episodes[other][0], slack)]
        is_free[group] = False
        finding = lead.finding(rarity)
        finding.rows = {mode: np.array(list(dict.fromkeys(episodes[other][0].row for other in group)))}
        findings.append(finding)
    return findings


def _coincide(lead: Episode, other: Episode, slack: int) -> bool:
    if (lead.sign, lead.is_shift) != (other.sign, other.is_shift) or abs(lead.last - other.last) > slack:
        return False
    # A station that is shut must not be summed with one that is only quiet.
    if lead.sign < 0:
        return abs(lead.ratio**0.5 - other.ratio**0.5) < 0.35
    return lead.is_shift or other.z > lead.z / 2

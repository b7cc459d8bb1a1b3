"""One finding for each event, although it shows in the whole log, in its labels and in their partners."""

from collections.abc import Sequence

import numpy as np

from tensormill.analysis.anomalies.findings import Finding
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.kernels.episodes import CLOSED
from tensormill.store.modes import Mode

_MOST = 0.5
"""A part stands for what contains it if it has this share of the difference, and less of what is usual."""
_SAME_SPAN = 0.7


def distinct(findings: list[Finding], modes: Sequence[Mode], timeline: Timeline) -> list[Finding]:
    """Return the findings that no other tells better. Each has the highest rarity of those it stands for."""
    findings = sorted(findings, key=lambda finding: (finding.first, -round(finding.rarity, 6)))
    dropped: set[Finding] = set()
    # The whole log comes first, so that on a holiday its labels do not vie with one another.
    for of_whole in (True, False):
        for at, one in enumerate(findings):
            for other in findings[at + 1 :]:
                if other.first > one.last or one in dropped:
                    break
                if other in dropped or one.sign != other.sign or of_whole == bool(one.rows and other.rows):
                    continue
                if pair := _better_and_worse(one, other, findings, modes):
                    better, worse = pair
                    dropped.add(worse)
                    if _have_one_span(better, worse):
                        better.rarity = max(better.rarity, worse.rarity)
    kept = [finding for finding in findings if finding not in dropped]
    return [finding for finding in kept if not _is_return(finding, kept, timeline)]


def _have_one_span(one: Finding, other: Finding) -> bool:
    return one.overlap(other) >= _SAME_SPAN * max(one.length, other.length)


def _lies_in(inner: Finding, outer: Finding) -> bool:
    # What lasts does not stand for a burst or a drop that happens meanwhile.
    if outer.lasts:
        return inner.overlap(outer) >= _MOST * max(inner.length, outer.length)
    if inner.peak and outer.first <= inner.peak.at <= outer.last:
        share = (inner.peak.found - inner.peak.usual) / (inner.found - inner.usual)
        if share >= _SAME_SPAN:
            return True
    return inner.overlap(outer) >= _SAME_SPAN * inner.length


def _difference(finding: Finding, within: Finding) -> float:
    """Return how far it is from usual, in the bins that it shares with another."""
    return abs(finding.found - finding.usual) * finding.overlap(within) / finding.length


def _stands_for(part: Finding, larger: Finding) -> bool:
    is_small = part.usual / part.length < _MOST * larger.usual / larger.length or not part.usual
    return is_small and _difference(part, larger) >= _MOST * _difference(larger, larger)


def _better_and_worse(
    one: Finding, other: Finding, findings: list[Finding], modes: Sequence[Mode]
) -> tuple[Finding, Finding] | None:
    """Return the two in that order, if they tell of one event."""
    if not one.rows and not other.rows:
        return None
    if not one.rows or not other.rows:
        part, whole = (one, other) if one.rows else (other, one)
        if _stands_for(part, whole):
            return part, whole
        is_told = any(_stands_for(each, whole) for each in findings if each.rows and each.sign == whole.sign)
        return (whole, part) if _lies_in(part, whole) and not is_told else None
    if _share_labels(one, other, modes) or one.rows.keys() != other.rows.keys():
        ranked = sorted((one, other), key=_precision, reverse=True)
        for better, worse in (ranked, ranked[::-1]):
            is_related = _share_labels(better, worse, modes) or _have_one_span(better, worse)
            if (
                is_related
                and _lies_in(worse, better)
                and _difference(better, worse) >= _MOST * _difference(worse, worse)
            ):
                return better, worse
    return None


def _precision(finding: Finding) -> tuple[float, ...]:
    """Order findings by how narrowly they place an event: by the modes that they name, then by depth."""
    more, less = (finding.found, finding.usual)[:: finding.sign]
    return len(finding.rows), round(1 - less / more, 1), -min(finding.rows)


def _share_labels(one: Finding, other: Finding, modes: Sequence[Mode]) -> bool:
    return any(
        np.isin(rows, others).any()
        for mode, rows in one.rows.items()
        for at, others in other.rows.items()
        if at == mode or (modes[at].label_set and modes[at].label_set == modes[mode].label_set)
    )


def _is_return(finding: Finding, findings: list[Finding], timeline: Timeline) -> bool:
    """Return whether a burst is only the old volume, back after a closure that its cells had got used to."""
    period, depth, _ = timeline.spans
    return finding.kind == "burst" and any(
        drop.kind == "drop"
        and 0 < finding.first - drop.last <= period * depth
        and drop.length > period * depth / 2
        and drop.found <= CLOSED * drop.usual
        and all(mode in finding.rows and finding.rows[mode][0] in rows for mode, rows in drop.rows.items())
        and finding.found / finding.length < 2 * drop.usual / drop.length
        for drop in findings
    )

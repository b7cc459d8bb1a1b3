"""What a CP model adds: the component of a finding, and without the tensor, its components' own findings."""

from collections.abc import Iterable

import numpy as np

from tensormill.analysis.anomalies.detection import Detected
from tensormill.analysis.anomalies.findings import Finding
from tensormill.analysis.anomalies.levels import Series
from tensormill.analysis.anomalies.rarity import TESTS
from tensormill.analysis.anomalies.timeline import Timeline, check_length
from tensormill.models.shared.kruskal import DEAD
from tensormill.store.arrays import chunks_of, loaded, take
from tensormill.store.models import ModelData

_ASSUMED_CELLS = 100
"""The cells in a slice of a model that does not know its input."""
_MOST = 0.5


def _masses(model: ModelData) -> list[np.ndarray]:
    """Return each factor's column sums of absolute values."""
    return [
        np.sum([np.abs(chunk).sum(axis=0) for _, chunk in chunks_of(each)], axis=0) for each in model.factors
    ]


def name_components(findings: Iterable[Finding], model: ModelData) -> None:
    """Give each finding the component that has most of what the model puts in its labels, if one has."""
    masses = _masses(model)
    weights = np.abs(model.arrays["weights"])
    sizes = weights / (weights.max() or 1) * np.prod(masses, axis=0)

    def column_of(rows: dict[int, np.ndarray]) -> int | None:
        shares = sizes
        for mode, chosen in rows.items():
            shares = (
                shares * np.abs(take(model.factors[mode], chosen)).sum(axis=0) / masses[mode].clip(1e-300)
            )
        return int(shares.argmax()) if rows and shares.max() > _MOST * shares.sum() else None

    for finding in findings:
        if turn := finding.turn:
            finding.from_column, finding.column = (
                column_of({turn.mode: rows}) for rows in (turn.old, turn.new)
            )
        else:
            finding.column = column_of(finding.rows)


def component_findings(model: ModelData, time: int, timeline: Timeline, rate: float) -> Detected:
    """Return the bursts and shifts of the components' activities, which are their sums over each slice."""
    profiles = loaded(model.factors[time]) * model.arrays["weights"]
    masses = np.prod([mass for mode, mass in enumerate(_masses(model)) if mode != time], axis=0)
    activities = np.zeros((timeline.bins, profiles.shape[1]))
    # A component is active on the side where it mostly lies.
    activities[timeline.clock] = (profiles * np.where(profiles.sum(axis=0) < 0, -masses, masses)).clip(0)
    totals = activities.sum(axis=1)
    check_length(timeline.mode, int(np.count_nonzero(totals)))
    timeline = timeline.with_cycle_of(totals)
    grain = totals.sum() / (model.input.nnz or _ASSUMED_CELLS * timeline.bins)
    alive, findings = np.flatnonzero(activities.max(axis=0) > DEAD * activities.max()).tolist(), []
    # Only two of the kinds of test are made, so they share the whole rate.
    rivals = len(alive) * 2 / TESTS
    for column in alive:
        for finding in Series(activities[:, column] / grain, timeline).findings(-np.log10(rate), rivals):
            finding.column, finding.found, finding.usual = (
                column,
                finding.found * grain,
                finding.usual * grain,
            )
            if finding.kind != "drop":
                findings.append(finding)
    return Detected(timeline, findings, Series(totals / grain, timeline).gaps)

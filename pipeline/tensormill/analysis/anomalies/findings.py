"""Findings as people read them, with their dates and labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tensormill.analysis.anomalies.detection import Finding
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.parts import as_columns
from tensormill.analysis.summaries.top_labels import strong_items
from tensormill.store.models import ModelData

_LEADING = 0.3
"""A component's labels are those that load at least this share of its first one's loading."""
_COLUMNS = {
    "kind": str,
    "score": float,
    "time": str,
    "until": str,
    "component": int,
    "from_component": int,
    "mode": str,
    "label": str,
    "usual": float,
    "found": float,
    "summary": str,
    "labels": str,
}


class Describer:
    def __init__(self, model: ModelData, time: int, timeline: Timeline, labels: int, is_mail: bool) -> None:
        self._model, self._time, self._timeline, self._is_mail = model, time, timeline, is_mail
        self._components = summary_of(model).components(labels)
        self.times = model.modes[time].texts()

    def row(self, finding: Finding) -> dict[str, Any]:
        component, earlier = (
            None if column is None else self._components[column]["component"]
            for column in (finding.column, finding.from_column)
        )
        labels, is_change = self._labels(finding), finding.kind == "change"
        row = {
            "kind": finding.kind,
            "score": finding.score,
            "time": self.times[finding.bins[0]],
            "until": self.times[finding.bins[-1]] if finding.kind in ("burst", "slice") else None,
            "component": component,
            "from_component": earlier,
            "mode": next(iter(labels)) if is_change else None,
            "label": next(iter(labels.values()))[0] if is_change else None,
            "usual": float(finding.usual),
            "found": float(finding.found),
            "labels": labels,
        }
        row["summary"] = _summary(row)
        return row | ({"where": self._where(finding, labels)} if self._is_mail else {})

    def table(self, findings: Iterable[Finding]) -> dict[str, Any]:
        return as_columns([row | {"labels": _listed(row)} for row in map(self.row, findings)], _COLUMNS)

    def _labels(self, finding: Finding) -> dict[str, list[str]]:
        modes = self._model.modes
        if finding.rows or finding.column is None:
            return {modes[at].name: modes[at].texts(rows).tolist() for at, rows in finding.rows.items()}
        return {
            name: [item["label"] for item in strong_items(items, _LEADING)]
            for name, items in self._components[finding.column]["modes"].items()
            if name != modes[self._time].name
        }

    def _where(self, finding: Finding, labels: dict[str, list[str]]) -> list[str]:
        """Return the conditions of `records`. Of what lasts, they take a few bins on its busier side."""
        bins, seen = finding.bins, self._timeline.observed
        if finding.kind in ("shift", "change"):
            clock, count = self._timeline.clock, max(3, min(7, self._timeline.period))
            earlier, later = np.split(seen, [clock[seen].searchsorted(clock[bins[0]])])
            bins = earlier[-count:] if finding.found < finding.usual else np.union1d(bins, later[:count])
        named = {"time": self.times[bins].tolist()} | labels
        return [f"{name}={label}" for name, texts in named.items() for label in texts]


def _listed(row: dict[str, Any]) -> str:
    return "; ".join(f"{mode}: {', '.join(labels)}" for mode, labels in row["labels"].items())


def _summary(row: dict[str, Any]) -> str:
    usual, found, component = f"{row['usual']:.3g}", f"{row['found']:.3g}", row["component"]
    if row["kind"] == "change":
        if not (component or row["from_component"]):
            return f"{row['mode']} {row['label']} turns to new partners: the turnover is {row['found']:.0%}"
        left, joined = (
            f"component {number}" if number else "no component"
            for number in (row["from_component"], component)
        )
        return (
            f"{row['mode']} {row['label']} moves from {left} to {joined}, whose share of its partners goes "
            f"from {row['usual']:.0%} to {row['found']:.0%}"
        )
    if row["kind"] == "shift":
        moves = "rises" if row["found"] > row["usual"] else "falls"
        return f"component {component} {moves} from {usual} to {found}"
    if row["kind"] == "slice":
        return f"the slice lies {found} from the model, where {usual} is usual"
    if component:
        return f"component {component} reaches {found}, where {usual} is usual"
    return f"one group has {found} more than expected, where up to {usual} is usual"

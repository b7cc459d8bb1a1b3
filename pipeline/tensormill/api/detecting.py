"""`anomalies`: from a tensor or a CP model to ranked findings, with their dates and labels."""

from dataclasses import replace
from typing import Any

import numpy as np

from tensormill.analysis.anomalies import Finding, detect
from tensormill.analysis.timeline import Timeline, clock_of
from tensormill.analysis.top_labels import components
from tensormill.api.fitting import fit_in
from tensormill.api.opening import as_tensor, fitted_tensor, tensor_or_model
from tensormill.api.runs import Run
from tensormill.api.weighting import scheme_for, weighted_like
from tensormill.engine.workspace import workspace
from tensormill.models import cp
from tensormill.recipes.time_axis import time_mode
from tensormill.spec.errors import InputError
from tensormill.spec.finding_options import DEFAULT_RANK, AnomalyOptions
from tensormill.store.location import PathLike
from tensormill.store.models import ModelData
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import TensorData

_LEADING = 0.3
"""A component's labels are those that load at least this share of its first one's loading."""
_WITHOUT_TENSOR = (
    "the model's tensor was not found, so only bursts and shifts of components were sought, and chance "
    "peaks that the model has fitted may be among them; give it with --tensor"
)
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


def anomalies(store: Any, output: PathLike | None, options: AnomalyOptions, run: Run) -> dict[str, Any]:
    subject = tensor_or_model(store)
    model, tensor = _given(subject.data, store, options)
    modes = (model or subject.data).modes
    time = time_mode(modes, options.time)
    recipe = tensor.recipe if tensor else model.input.get("recipe", {}) if model else {}
    clock = clock_of(modes[time], is_sorted_text=recipe.get("reader") == "table")
    with workspace(options) as work:
        if model is None:
            assert tensor
            rank = options.rank or min(DEFAULT_RANK, max(2, max(np.delete(tensor.shape, time)) // 4))
            settings = options.of_fit(int(rank))
            model = fit_in(cp, tensor, scheme_for(tensor, settings), settings, work, None)
        if tensor and "weighting" in model.input:
            tensor = weighted_like(model, tensor, work.executor)
        timeline, findings = detect(model, tensor, time, clock, options.false_alarms, options.labels, work)
    teller = _Teller(model, time, timeline, options.labels, is_mail=recipe.get("reader") == "mail")
    rows = [teller.row(own) for own in (findings if output else findings[: options.top])]
    result = {
        "kind": "anomalies",
        "time_mode": modes[time].name,
        "rank": len(model.component_ids),
        "bins": len(timeline.observed),
        "period": timeline.period if timeline.period > 1 else None,
        "gaps": [teller.times[gap[[0, -1]]].tolist() for gap in timeline.gaps],
        "false_alarms": options.false_alarms,
        "alarmed_bins": len({row for own in findings for row in own.bins.tolist()}),
        "sought": ["burst", "shift", "slice", "change"] if tensor else ["burst", "shift"],
        "found": len(findings),
        "findings": rows[: options.top],
        "warnings": [] if tensor else [_WITHOUT_TENSOR],
    }
    if output is None:
        return result
    from tensormill.api.result_tables import as_columns, write_table

    flat = [
        row | {"labels": "; ".join(f"{name}: {', '.join(own)}" for name, own in row["labels"].items())}
        for row in rows
    ]
    return write_table([as_columns(flat, _COLUMNS)], output, options, run, result)


def _given(
    subject: ModelData | TensorData, store: Any, options: AnomalyOptions
) -> tuple[ModelData | None, TensorData | None]:
    if isinstance(subject, TensorData):
        if options.tensor is not None:
            raise InputError("tensor is for a model, and this is a tensor")
        return None, _checked(subject)
    if subject.model != "cp" or len(subject.modes) < 3:
        raise InputError(
            f"anomalies needs a tensor or a CP model with 3 or more modes, and this is a {subject.model} "
            f"model with {len(subject.modes)}"
        )
    if options.rank is not None:
        raise InputError("rank is for a tensor, and this model has been fitted already")
    tensor = fitted_tensor(subject, store, options.tensor)
    if tensor is None and options.tensor is not None:
        tensor = as_tensor(options.tensor).data
        # A model that another library has fitted knows its tensor only by the shape.
        if subject.input or tensor.shape != tuple(mode.length for mode in subject.modes):
            raise InputError("the given tensor is not the one that this model was fitted to")
        subject = replace(subject, modes=tensor.modes)
    return subject, tensor and _checked(tensor)


def _checked(tensor: TensorData) -> TensorData:
    refuse_ragged(tensor, "anomalies")
    if len(tensor.modes) < 3:
        raise InputError(
            f"anomalies needs time and 2 or more other modes; this tensor has {len(tensor.modes)} in all"
        )
    tensor.refuse_unobserved("anomalies")
    return tensor


class _Teller:
    def __init__(
        self, model: ModelData, time: int, timeline: Timeline, labels: int, *, is_mail: bool
    ) -> None:
        self._model, self._time, self._timeline, self._is_mail = model, time, timeline, is_mail
        self._components = components(model, labels)
        self.times = model.modes[time].texts()

    def row(self, finding: Finding) -> dict[str, Any]:
        own, earlier = (
            None if column is None else self._components[column]["component"]
            for column in (finding.column, finding.from_column)
        )
        labels, is_change = self._labels(finding), finding.kind == "change"
        row = {
            "kind": finding.kind,
            "score": finding.score,
            "time": self.times[finding.bins[0]],
            "until": self.times[finding.bins[-1]] if finding.kind in ("burst", "slice") else None,
            "component": own,
            "from_component": earlier,
            "mode": next(iter(labels)) if is_change else None,
            "label": next(iter(labels.values()))[0] if is_change else None,
            "usual": float(finding.usual),
            "found": float(finding.found),
            "labels": labels,
        }
        row["summary"] = _summary(row)
        return row | ({"where": self._where(finding, labels)} if self._is_mail else {})

    def _labels(self, finding: Finding) -> dict[str, list[str]]:
        modes = self._model.modes
        if finding.rows or finding.column is None:
            return {modes[at].name: modes[at].texts(rows).tolist() for at, rows in finding.rows.items()}
        return {
            name: [
                own["label"] for own in items if abs(own["loading"]) >= _LEADING * abs(items[0]["loading"])
            ]
            for name, items in self._components[finding.column]["modes"].items()
            if name != modes[self._time].name
        }

    def _where(self, finding: Finding, labels: dict[str, list[str]]) -> list[str]:
        """The conditions of `records`. Of what lasts, they take a few bins on its busier side."""
        bins, seen = finding.bins, self._timeline.observed
        if finding.kind in ("shift", "change"):
            clock, count = self._timeline.clock, max(3, min(7, self._timeline.period))
            earlier, later = np.split(seen, [clock[seen].searchsorted(clock[bins[0]])])
            bins = earlier[-count:] if finding.found < finding.usual else np.union1d(bins, later[:count])
        named = {"time": self.times[bins].tolist()} | labels
        return [f"{name}={label}" for name, own in named.items() for label in own]


def _summary(row: dict[str, Any]) -> str:
    usual, found, component = f"{row['usual']:.3g}", f"{row['found']:.3g}", row["component"]
    if row["kind"] == "change":
        if not (component or row["from_component"]):
            return f"{row['mode']} {row['label']} turns to new partners: the turnover is {row['found']:.0%}"
        left, joined = (
            f"component {own}" if own else "no component" for own in (row["from_component"], component)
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

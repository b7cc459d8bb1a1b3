"""Findings as people read them: what, where, when, how many, and how many are usual."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xxhash

from tensormill.analysis.anomalies.detection import Detected
from tensormill.analysis.anomalies.findings import Finding, Turn
from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.parts import as_columns
from tensormill.analysis.summaries.top_labels import strong_items
from tensormill.spec.wording import and_more
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.recipe import Recipe

_LEADING = 0.3
"""A component's labels are those that load at least this share of its first one's loading."""
_SPELT_OUT = 12
"""The most labels of a mode that a sentence names."""
_FORESEEABLE = 2
"""What is usual is summed over at most this many times the span that it was learnt from."""
_NO_UNITS = ("", "value", "values", "count", "counts", "n", "total")
_SINGULARS = {
    "active cells": "active cell",
    "deliveries": "delivery",
    "events": "event",
    "messages": "message",
    "words": "word",
}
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
    "ongoing": bool,
    "id": str,
}
Row = dict[str, Any]


def unit_of(recipe: Recipe, *, is_signed: bool) -> str:
    """Return what a tensor's values count, to follow a number. It is empty if nothing says so."""
    if recipe.weight == "binary":
        return "active cells"
    if recipe.text is not None:
        return "words"
    if recipe.is_mail:
        return "messages" if recipe.share else "deliveries"
    if recipe.counts_rows:
        return "events"
    name = "" if (recipe.value or "").isdigit() else recipe.value or ""
    if is_signed:
        return f"in absolute {name or 'value'}"
    if name.lower() in _NO_UNITS:
        return ""
    return name if name.endswith("s") else f"in {name}"


def _number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e15 else f"{value:.3g}"


class Describer:
    def __init__(
        self,
        detected: Detected,
        modes: Sequence[Mode],
        recipe: Recipe,
        model: ModelData | None,
        labels: int | None,
    ) -> None:
        self._timeline, self._modes, self._model, self._labels = detected.timeline, modes, model, labels
        self._is_mail = recipe.is_mail
        self.unit = unit_of(recipe, is_signed=detected.is_signed)

    def row(self, finding: Finding) -> Row:
        timeline, turn = self._timeline, finding.turn
        named = {
            self._modes[at].name: self._modes[at].texts(rows).tolist() for at, rows in finding.rows.items()
        }
        component, earlier = map(self._component, (finding.column, finding.from_column))
        is_modelled = component is not None and not named
        bins = finding.length if finding.kind == "shift" else 1
        # A finding can grow longer, and its group larger, and still be the same one.
        lead = component if is_modelled else [[name, texts[0]] for name, texts in named.items()][:1]
        identity = json.dumps([finding.sign, finding.lasts, timeline.label(finding.first), lead])
        labels = self._leaders(finding) if is_modelled else named
        row: Row = {
            "kind": finding.kind,
            "score": finding.score,
            "time": timeline.label(finding.first),
            "until": None if finding.lasts else timeline.label(finding.last),
            "component": component,
            "from_component": earlier,
            "mode": next(iter(named)) if turn else None,
            "label": next(iter(named.values()))[0] if turn else None,
            "usual": finding.usual / bins,
            "found": finding.found / bins,
            "labels": {name: texts[: self._labels] for name, texts in labels.items()},
            "summary": self._summary(finding, self._named(labels), component if is_modelled else None),
            "what": self._what(finding),
            "ongoing": finding.kind != "shift" and (finding.is_open or finding.last >= timeline.bins - 2),
            "id": "f" + xxhash.xxh3_64_hexdigest(identity.encode()),
        }
        return row | ({"where": self._where(finding, row["labels"])} if self._is_mail else {})

    def _component(self, column: int | None) -> int | None:
        return None if column is None or self._model is None else int(self._model.component_ids[column])

    def _leaders(self, finding: Finding) -> dict[str, list[str]]:
        assert self._model
        assert finding.column is not None
        component = summary_of(self._model).components(self._labels or 5)[finding.column]
        return {
            name: [item["label"] for item in strong_items(items, _LEADING)]
            for name, items in component["modes"].items()
            if name != self._timeline.mode.name
        }

    def _named(self, labels: dict[str, list[str]]) -> str:
        most = self._labels or _SPELT_OUT
        return "; ".join(
            f"{name} {', '.join(texts[:most])}{and_more(len(texts) - most)}" for name, texts in labels.items()
        )

    def _amount(self, value: float) -> str:
        unit = _SINGULARS.get(self.unit, self.unit) if value == 1 else self.unit
        return f"{_number(value)} {unit}".rstrip()

    def _summary(self, finding: Finding, who: str, component: int | None) -> str:
        what = self._what(finding)
        if finding.turn:
            return f"{who} {what}"
        if component is not None:
            who = f"the model's component {component} ({who})"
        return f"{who}: {what}" if who else f"the total {what}" if finding.kind == "shift" else what

    def _what(self, finding: Finding) -> str:
        timeline, found, usual = self._timeline, self._amount(finding.found), _number(finding.usual)
        if finding.turn:
            return self._turn(finding, finding.turn) + self._followers(finding)
        length, each = timeline.length(finding.length), timeline.length(1).removeprefix("1 ")
        if finding.kind == "slice":
            what = f"an unusual mix: cells exceed their medians by {found}, where {usual} is usual"
        elif finding.kind == "shift":
            moves = "rises" if finding.sign > 0 else "falls"
            found, usual = (
                self._amount(finding.found / finding.length),
                _number(finding.usual / finding.length),
            )
            what = f"{moves} to {found} per {each} over {length}, where {usual} was usual"
        elif finding.length > _FORESEEABLE * timeline.period * timeline.spans.depth:
            rate = _number(finding.usual / finding.length)
            what = f"{found} in {length}, where {rate} per {each} was usual before"
        elif finding.length == 1:
            what = f"{found}, where {usual} is usual{timeline.place_in_cycle(finding.first)}"
        else:
            what = f"{found} in {length}, where {usual} is usual"
            if (peak := finding.peak) and finding.found > 0.1 * finding.usual:
                what += (
                    f"; {timeline.label(peak.at)} has {_number(peak.found)}, where {_number(peak.usual)} is "
                    f"usual{timeline.place_in_cycle(peak.at)}"
                )
        return what

    def _turn(self, finding: Finding, turn: Turn) -> str:
        partners, label = self._modes[turn.mode], self._timeline.label
        (was, now), of_early, of_late = map(_number, turn.to_new), _number(turn.to_all[0]), turn.to_all[1]
        return (
            f"turns to new partners, {self._named({partners.name: partners.texts(turn.new).tolist()})}: they "
            f"have {now} of its {self._amount(of_late)} up to {label(finding.last)}, and had {was} of "
            f"{of_early} since {label(finding.since)}"
        )

    def _followers(self, finding: Finding) -> str:
        """Return the words for the other entities that turn to its leading partner, or to itself."""
        words = ""
        for (mode, target_mode, target), rows in finding.followers.items():
            names, (label,) = self._modes[mode], self._modes[target_mode].texts(np.array([target]))
            who = self._named({names.name: names.texts(np.array(rows)).tolist()})
            words += f"; {who} {'turns' if len(rows) == 1 else 'turn'} to {label} at about that time"
        return words

    def _where(self, finding: Finding, labels: dict[str, list[str]]) -> list[str]:
        """Return the conditions of `records`. Of what lasts or is missing, they take a few busy bins."""
        timeline, bins = self._timeline, np.arange(finding.first, finding.last + 1)
        few = max(3, min(7, timeline.period))
        if finding.sign < 0:
            bins = np.arange(max(0, finding.first - few), finding.first)
        elif finding.lasts:
            bins = bins[:few]
        named = {"time": list(map(timeline.label, bins.tolist()))} | labels
        return [f"{name}={label}" for name, texts in named.items() for label in texts]


def table_of(rows: Iterable[Row]) -> dict[str, Any]:
    return as_columns([row | {"labels": _listed(row)} for row in rows], _COLUMNS)


def _listed(row: Row) -> str:
    return "; ".join(f"{mode}: {', '.join(labels)}" for mode, labels in row["labels"].items())

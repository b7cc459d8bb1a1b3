"""CP: when each component is active, and what stands out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tensormill.report.figure import Figure
from tensormill.report.names import cut
from tensormill.report.subject import Subject, View
from tensormill.report.views.common import weights
from tensormill.report.views.profiles import Mark, profile, profiles
from tensormill.spec.errors import InputError
from tensormill.store.models import ModelData

_MOST_FINDINGS = 15
_KINDS = {
    "burst": ("o", "burst"),
    "shift": ("s", "shift of level"),
    "drop": ("v", "drop"),
    "change": ("D", "change of partners"),
    "slice": ("X", "unusual mix"),
}


def _time_profile(subject: Subject, at: int) -> Figure:
    """Return the first time profile, with the anomalies or with the reason why it has none."""
    modes = subject.model.modes
    try:
        found = subject.inquiry.anomalies(_MOST_FINDINGS)
    except InputError as error:
        return _unmarked(subject, at, str(error))
    if found is None:
        return profile(subject, at)
    subject.notes.extend(f"Anomalies: {warning}" for warning in found["warnings"])
    if (along := found["time_mode"]) != modes[at].name:
        return _unmarked(subject, at, f"{found['found']:,} lie along {along}, which is not drawn")
    return _with_anomalies(subject, at, found)


def _unmarked(subject: Subject, at: int, reason: str) -> Figure:
    subject.notes.append(f"No anomalies are marked: {reason}")
    figure = profile(subject, at)
    return replace(figure, caption=f"{figure.caption} Anomalies are not marked; a warning says why.")


def _row(finding: dict[str, Any]) -> tuple[str, ...]:
    when = " to ".join(dict.fromkeys(filter(None, (finding["time"], finding["until"]))))
    return cut(when, 40), f"{finding['score']:.1f}", finding["kind"], cut(finding["summary"], 600)


def _with_anomalies(subject: Subject, at: int, found: dict[str, Any]) -> Figure:
    findings, times = found["findings"], subject.model.modes[at].texts().tolist()
    columns = {number: column for column, number in enumerate(subject.model.component_ids.tolist())}
    marks = [
        Mark(columns.get(finding["component"]), times.index(finding["time"]), *_KINDS[finding["kind"]])
        for finding in findings
        if finding["time"] in times  # An outage can begin at a time that has no rows, and so no label.
    ]
    figure = profile(subject, at, marks=marks)
    caption = figure.caption
    if "drop" not in found["sought"]:
        caption += " Without the tensor, only bursts and shifts of the components were sought"
        caption += "." if findings else ", and they have none."
    elif not findings:
        caption += " No anomaly was found."
    if not findings:
        return replace(figure, caption=caption)
    caption += (
        f" The strongest {len(findings)} of {found['found']:,} anomalies are marked, on a dotted line if "
        "they belong to no component. A score of 3 is as rare as one bin in a thousand."
    )
    return replace(figure, caption=caption, table=[("when", "score", "kind", "what"), *map(_row, findings)])


def _figures(subject: Subject) -> Iterator[Figure]:
    for number, at in enumerate(subject.timelines):
        yield profile(subject, at) if number else _time_profile(subject, at)
    yield weights(subject)


def _coupled_figures(subject: Subject) -> Iterator[Figure]:
    yield from profiles(subject)
    yield weights(subject)


CP = View("CP model", _figures)
CMTF = View("CP model with side matrices", _coupled_figures, prepared=ModelData.with_sides)

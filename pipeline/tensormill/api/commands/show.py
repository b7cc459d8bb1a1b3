"""`show`: the top labels of a tensor, or what a model's kind says of it."""

from typing import Any

from tensormill.analysis.scanning import scanning
from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.parts import as_columns
from tensormill.analysis.summaries.top_labels import heaviest_labels
from tensormill.api.commands.info import describe
from tensormill.api.model import Model
from tensormill.api.opening import tensor_or_model
from tensormill.api.prevalence import asked_prevalence
from tensormill.api.results import Item, Result
from tensormill.spec.options.stores import ShowOptions


class Listing(Result):
    """A tensor's heaviest labels, or the `Summary.listing` of a model."""

    modes: dict[str, list[Item]] | None = None
    components: list[Item] | None = None
    prevalence: Item | None = None
    """Of topics whose documents have dates, or by the column that was asked for. It is also the table."""
    warnings: list[str] | None = None


def unsaved(model: Model) -> Listing:
    """Return all that a command which clusters has found, since no store will keep it."""
    assignment = dict(zip(model.labels[0], (model.assignment + 1).tolist(), strict=True))
    found: Item = {**describe(model), **show(model, ShowOptions.parse({})), "assignment": assignment}
    return Listing(**found)


def show(store: Any, options: ShowOptions) -> Listing:
    subject = tensor_or_model(store)
    notes: list[str] = []
    found = asked_prevalence(subject.data, options, notes)
    if isinstance(subject, Model):
        summary = summary_of(subject.data.with_sides())
        result = Listing(**summary.listing(options.top), warnings=[*subject.warnings, *notes])
        if found is None:
            return result.with_table(lambda: [_leaders(summary.components(options.top))])
        result["prevalence"] = found.listing() | {"is_asked": options.by is not None}
        return result.with_table(lambda: [found.frame()], {found.groups.name: found.groups.unit})
    with scanning(subject.data, options) as scan:
        modes = heaviest_labels(scan, options.top)
    columns = {"mode": str, "label": str, "share": float}
    return Listing(kind="labels", modes=modes).with_table(lambda: [as_columns(_rows(modes), columns)])


def _rows(modes: dict[str, list[Item]]) -> list[Item]:
    return [item | {"mode": name} for name, items in modes.items() for item in items]


def _leaders(components: list[Item]) -> dict[str, Any]:
    rows = [component | row for component in components for row in _rows(component["modes"])]
    return as_columns(rows, {"component": int, "weight": float, "mode": str, "label": str, "loading": float})

"""`show`: the top labels of a tensor, or what a model's kind says of it."""

from typing import Any

from tensormill.analysis.summaries.communities import described
from tensormill.analysis.summaries.dedicom import roles
from tensormill.analysis.summaries.granger import systems
from tensormill.analysis.summaries.parts import largest_entries, tables
from tensormill.analysis.summaries.top_labels import components, heaviest_labels
from tensormill.analysis.summaries.topics import listed_edges
from tensormill.api.commands.info import describe
from tensormill.api.model import Model
from tensormill.api.opening import tensor_or_model
from tensormill.spec.options.stores import ShowOptions
from tensormill.spec.options.topics import TOPIC_MODELS


def unsaved(model: Model) -> dict[str, Any]:
    """All that a command which clusters has found, since no store will keep it."""
    assignment = dict(zip(model.labels[0], (model.assignment + 1).tolist(), strict=True))
    return describe(model) | show(model, ShowOptions.parse({})) | {"assignment": assignment}


def show(store: Any, options: ShowOptions) -> dict[str, Any]:
    subject = tensor_or_model(store)
    if not isinstance(subject, Model):
        return {"kind": "labels", "modes": heaviest_labels(subject.data, options.top)}
    model, top, warnings = subject.data.with_sides(), options.top, list(subject.warnings)
    if model.model == "dedicom":
        return {"kind": "roles", **roles(model, top), "warnings": warnings}
    if model.model == "communities":
        return {"kind": "communities", **described(model, top), "warnings": warnings}
    if model.model == "granger":
        return {"kind": "systems", **systems(model, top), "warnings": warnings}
    if model.model in TOPIC_MODELS:
        scored = zip(components(model, top), model.arrays["coherence"].tolist(), strict=True)
        topics = [topic | {"coherence": score} for topic, score in scored]
        graph = {"edges": listed_edges(model)} if model.model == "ctm" else {}
        return {"kind": "topics", "components": topics, **graph, "warnings": warnings}
    parts = {name: largest_entries(table, top) for name, table in tables(model).items()}
    return {"kind": "components", "components": components(model, top), "parts": parts, "warnings": warnings}

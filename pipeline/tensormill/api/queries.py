"""`info` and `show`: plain dicts, which the command line prints as text or as JSON."""

import os
from copy import deepcopy
from typing import Any

from tensormill.analysis.communities import described
from tensormill.analysis.parts import largest_entries, shown_weights, tables
from tensormill.analysis.roles import roles
from tensormill.analysis.systems import systems
from tensormill.analysis.top_labels import components, heaviest_labels
from tensormill.analysis.topic_graph import listed_edges
from tensormill.api.model import Model
from tensormill.api.opening import tensor_or_model
from tensormill.api.tensor import Tensor
from tensormill.spec.query_options import InfoOptions, ShowOptions
from tensormill.spec.topic_options import TOPIC_MODELS
from tensormill.store.generations import Generation, repair
from tensormill.store.location import Location


def info(store: Any, options: InfoOptions) -> dict[str, Any]:
    if options.repair and isinstance(store, str | os.PathLike):
        repair(Location.of(store))
    subject = tensor_or_model(store)
    # A model is read whole when it is opened, so it keeps no tie to its store.
    origin = subject.data.origin if isinstance(subject, Tensor) else None
    if options.verify and isinstance(store, str | os.PathLike):
        origin = origin or Generation.open(Location.of(store))
    if options.verify and origin:
        origin.verify()
    return deepcopy(describe(subject)) | {"verified": options.verify and origin is not None}


def describe(subject: Tensor | Model) -> dict[str, Any]:
    common: dict[str, Any] = {"shape": list(subject.shape), "modes": list(subject.modes)}
    if (offsets := subject.row_offsets) is not None:
        heights = offsets[1:] - offsets[:-1]
        common["rows_per_slice"] = {"least": int(heights.min()), "most": int(heights.max())}
    if isinstance(subject, Model):
        model = subject.data
        return {
            "kind": "model",
            "model": model.model,
            "rank": subject.rank,
            **common,
            **model.metrics,
            "weights": shown_weights(model).tolist(),
            "component_ids": subject.component_ids.tolist(),
            "warnings": model.warnings,
            "options": model.options,
            "input": model.input,
        }
    tensor = subject.data
    spans = {mode.name: mode.texts()[[0, -1]].tolist() for mode in tensor.modes if mode.unit}
    facts = {
        name: getattr(tensor, name) for name in ("nnz", "norm", "absent", "fingerprint", "recipe", "summary")
    }
    return {"kind": "tensor", **common, "time_spans": spans, **facts}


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

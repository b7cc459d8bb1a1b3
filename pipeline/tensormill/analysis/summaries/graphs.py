"""The graph that a model describes, as a table of nodes and a table of edges."""

from collections.abc import Mapping
from pkgutil import resolve_name
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from tensormill.store.models import ModelData

Frame = dict[str, np.ndarray]
"""Columns of one length. Object arrays are text, and NaN or the empty text stands for no value."""

_BUILDERS: dict[str, str] = {
    "ctm": "topics:topic_graph",
    "dedicom": "dedicom:role_graph",
    "granger": "granger:granger_graph",
}
"""By kind of model, the function in this folder that gives its graph."""


class Graph(NamedTuple):
    nodes: Frame
    """With a `label` column."""
    edges: Frame
    """Its `source` and `target` are row numbers of `nodes`."""
    directed: bool
    more: Mapping[str, Frame] = MappingProxyType({})
    """Other tables that go with it, by name."""

    def tables(self) -> dict[str, Frame]:
        ends = {end: self.nodes["label"][self.edges[end]] for end in ("source", "target")}
        return {"nodes": self.nodes, "edges": self.edges | ends, **self.more}


def records_of(frame: Frame) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in frame.values()), strict=True)
    return [dict(zip(frame, row, strict=True)) for row in rows]


def graph_of(model: ModelData) -> Graph | None:
    builder = _BUILDERS.get(model.model)
    return resolve_name(f"tensormill.analysis.summaries.{builder}")(model) if builder else None

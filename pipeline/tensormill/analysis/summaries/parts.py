"""The forms in which a model's parts are shown: frames, tables between components, and graphs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.labels import Frame
from tensormill.spec.wording import unlike


class Table(NamedTuple):
    """An array that ties components together, such as a core or a flow matrix."""

    axes: tuple[str, ...]
    ids: list[np.ndarray]
    """Per axis, the component at each position."""
    values: np.ndarray

    def frame(self) -> Frame:
        """Return one row for each entry."""
        names = *self.axes, unlike("value", list(self.axes))
        columns = *np.meshgrid(*self.ids, indexing="ij"), self.values
        return {name: column.ravel() for name, column in zip(names, columns, strict=True)}

    def largest_entries(self, top: int) -> dict[str, Any]:
        places = np.argsort(-np.abs(self.values), axis=None, kind="stable")[:top]
        indices = zip(self.ids, np.unravel_index(places, self.values.shape), strict=True)
        components = np.transpose([ids[positions] for ids, positions in indices]).tolist()
        entries = zip(components, self.values.flat[places].tolist(), strict=True)
        return {
            "axes": list(self.axes),
            "shape": list(self.values.shape),
            "largest": [{"components": ids, "value": value} for ids, value in entries],
        }


class Graph(NamedTuple):
    nodes: Frame
    """A row for each node, with a `label` column."""
    edges: Frame
    """A row for each edge, whose `source` and `target` are row numbers of `nodes`."""
    directed: bool

    def labelled_edges(self) -> Frame:
        return self.edges | {end: self.nodes["label"][self.edges[end]] for end in ("source", "target")}


def as_columns(rows: Sequence[Mapping[str, Any]], types: Mapping[str, Any]) -> dict[str, Any]:
    """Return a piece of a table, from rows in which any value may be None."""
    import polars as pl  # A command that writes no table never needs it.

    columns = {name: [row[name] for row in rows] for name in types}
    return {
        name: np.array(values, object) if types[name] is str else pl.Series(values, dtype=types[name])
        for name, values in columns.items()
    }

"""A graph as GraphML, which Gephi, Cytoscape, igraph and NetworkX read."""

from collections.abc import Iterator
from html import escape
from typing import Any

import numpy as np
import polars as pl

from tensormill.analysis.labels import Frame
from tensormill.analysis.summaries.parts import Graph
from tensormill.spec.wording import printable

_OPENING = '<?xml version="1.0" encoding="utf-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
_TYPES = {"O": "string", "b": "boolean", "i": "long", "u": "long", "f": "double"}
_ROWS_PER_PIECE = 1 << 16


def write_graphml(graph: Graph, run_id: str, stream: Any) -> int:
    """Write the graph, and return its count of edges. Nodes go by label, or by number if two are alike."""
    ids = _cells(graph.nodes["label"])
    if ids.is_duplicated().any():
        ids = _cells(np.arange(len(ids)))
    edges = {name: column for name, column in graph.edges.items() if name not in ("source", "target")}
    elements = {
        "node": (graph.nodes, {"id": np.arange(len(ids))}),
        "edge": (edges, {end: graph.edges[end] for end in ("source", "target")}),
    }
    keys = "".join(
        f'<key id="{tag}{at}" for="{tag}" attr.name="{_text(name)}" '
        f'attr.type="{_TYPES[column.dtype.kind]}"/>\n'
        for tag, (frame, _) in elements.items()
        for at, (name, column) in enumerate(frame.items())
    )
    stream.write(
        f'{_OPENING}{keys}<key id="run" for="graph" attr.name="run_id" attr.type="string"/>\n'
        f'<graph edgedefault="{"directed" if graph.directed else "undirected"}">\n'
        f'<data key="run">{_text(run_id)}</data>\n'.encode()
    )
    for tag, (frame, nodes) in elements.items():
        for lines in _lines(tag, frame, nodes, ids):
            stream.write(lines.encode())
    stream.write(b"</graph>\n</graphml>\n")
    return len(graph.edges["source"])


def _text(text: str) -> str:
    """Escape it. XML cannot hold most control characters, so they are spelt out."""
    return escape(printable(text))


def _cells(column: np.ndarray) -> pl.Series:
    if column.dtype == object:
        return pl.Series(list(map(_text, column)), dtype=pl.String)
    return pl.Series(column, nan_to_null=True).cast(pl.String)


def _lines(tag: str, frame: Frame, nodes: Frame, ids: pl.Series) -> Iterator[str]:
    """Yield an element for each row, a piece at a time, with the ids of its `nodes` and its known values."""
    for first in range(0, max(map(len, nodes.values())), _ROWS_PER_PIECE):
        rows = slice(first, first + _ROWS_PER_PIECE)
        named = [f' {name}="' + ids.gather(places[rows]) + '"' for name, places in nodes.items()]
        values = (_cells(column[rows]).replace("", None) for column in frame.values())
        data = [f'<data key="{tag}{at}">' + cells + "</data>" for at, cells in enumerate(values)]
        parts = map(pl.lit, [f"<{tag}", *named, ">", *data, f"</{tag}>\n"])
        yield pl.select(pl.concat_str(parts, ignore_nulls=True).str.join("")).item()

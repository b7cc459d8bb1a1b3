"""A model's graph as GraphML, which Gephi, Cytoscape, igraph and NetworkX read."""

from collections.abc import Iterator
from typing import Any

import networkx as nx

from tensormill.analysis.labels import Frame, records_of
from tensormill.analysis.summaries.parts import Graph
from tensormill.spec.wording import printable


def write_graphml(graph: Graph, run_id: str, stream: Any) -> int:
    """Write the graph, and return its count of edges. Nodes go by label, or by number if two are alike."""
    labels = list(map(printable, graph.nodes["label"]))
    ids = labels if len(set(labels)) == len(labels) else range(len(labels))
    network = (nx.DiGraph if graph.directed else nx.Graph)(run_id=run_id)
    network.add_nodes_from(zip(ids, _attributes(graph.nodes), strict=True))
    network.add_edges_from(
        (ids[edge.pop("source")], ids[edge.pop("target")], edge) for edge in _attributes(graph.edges)
    )
    nx.write_graphml_xml(network, stream)
    return len(graph.edges["source"])


def _attributes(frame: Frame) -> Iterator[dict[str, Any]]:
    """Yield each row's known values. XML cannot hold most control characters, so they are spelt out."""
    for record in records_of(frame):
        known = {name: value for name, value in record.items() if value == value and value != ""}
        yield {name: printable(value) if isinstance(value, str) else value for name, value in known.items()}

"""A model's graph as GraphML, which Gephi, Cytoscape, igraph and NetworkX read."""

from collections.abc import Iterator
from typing import Any

import networkx as nx

from tensormill.analysis.summaries.parts import Frame, Graph, records_of
from tensormill.spec.wording import printable


def write_graphml(graph: Graph, run_id: str, stream: Any) -> int:
    """Nodes go by their labels, or by number if two are alike. Returns the count of edges."""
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
    """XML cannot hold most control characters even as references, so they are spelt out."""
    for record in records_of(frame):
        known = {name: own for name, own in record.items() if own == own and own != ""}
        yield {name: printable(own) if isinstance(own, str) else own for name, own in known.items()}

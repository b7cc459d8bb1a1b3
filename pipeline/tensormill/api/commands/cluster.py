"""`cluster`: the documents of an index or a collection in groups."""

from typing import Any

from tensormill.analysis.retrieval.clustering import cluster_documents
from tensormill.api.opening import index_of
from tensormill.api.outputs import Output
from tensormill.api.results import Item, Result
from tensormill.engine.execution.session import session
from tensormill.spec.options.retrieval import ClusterOptions


class Clusters(Result, kind="clusters"):
    clusters: list[Item]
    unclustered: int
    assignment: dict[str, int] | None = None
    """Each document's cluster, unless those go to an output."""


def cluster(store: Any, output: Output | None, options: ClusterOptions) -> Clusters:
    index = index_of(store, options.memory_limit)
    with session(options) as executor:
        clusters, table = cluster_documents(index, options, executor)
    result = Clusters(clusters=clusters, unclustered=int((table["cluster"] == 0).sum()))
    if output is None:
        result["assignment"] = dict(zip(table["document"], table["cluster"].tolist(), strict=True))
    return result.with_table(lambda: [table])

"""A Granger model as people read it: its clusters, who drives whom, and what was left out."""

from typing import Any

import numpy as np

from tensormill.analysis.summaries.graphs import Frame, Graph, records_of
from tensormill.analysis.summaries.top_labels import described_rows
from tensormill.spec.options.granger import LEFT_OUT
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData

_TEST_COLUMNS = ("f", "p", "q", "effect")


def granger_graph(model: ModelData) -> Graph:
    parts, count = model.arrays, model.modes[0].length
    sources, targets = parts["edges"].T
    nodes = {
        **described_rows(model.modes, 0, np.arange(count)),
        "cluster": parts["assignment"] + 1,
        "membership": loaded(model.factors[0]).max(axis=1).astype(np.float64),
        "drives": np.bincount(sources, minlength=count),
        "driven_by": np.bincount(targets, minlength=count),
        "intercept": parts["intercepts"],
        **({"stability": parts["stability"]} if "stability" in parts else {}),
        "left_out": np.array(["", *LEFT_OUT.values()], object)[parts["left_out"]],
    }
    edges = {"source": sources, "target": targets} | {name: parts[f"edge_{name}"] for name in _TEST_COLUMNS}
    return Graph(nodes, edges, directed=True, more={"coefficients": _coefficients(model, nodes["label"])})


def _coefficients(model: ModelData, labels: np.ndarray) -> Frame:
    values = model.arrays["coefficients"]
    targets, slots, lags = places = np.nonzero(values)
    sources = model.arrays["parents"][targets, slots]
    return {
        "source": labels[sources],
        "target": labels[targets],
        "lag": lags + 1,
        "coefficient": values[places],
    }


def systems(model: ModelData, top: int) -> dict[str, Any]:
    """Each cluster's members are those that drive the most series, and then the most stable."""
    (nodes, edges, *_), metrics = granger_graph(model), model.metrics
    clusters, rank = model.arrays["assignment"], len(model.arrays["weights"])
    stability = nodes.get("stability", np.zeros(len(clusters)))
    order = np.lexsort((-nodes["membership"], -stability, -nodes["drives"]))
    shown = {name: nodes[name] for name in ("label", "name", "word", "drives", "stability") if name in nodes}
    flow = np.zeros((rank, rank), np.int64)
    np.add.at(flow, (clusters[edges["source"]], clusters[edges["target"]]), 1)
    strongest = Graph(nodes, {name: own[:top] for name, own in edges.items()}, True).tables()["edges"]
    members = [order[clusters[order] == own] for own in range(rank)]
    absent = {why: nodes["label"][nodes["left_out"] == why].tolist() for why in LEFT_OUT.values()}
    return {
        "clusters": [
            {
                "cluster": own + 1,
                "size": len(rows),
                "stability": float(stability[rows].mean()) if "stability" in nodes and len(rows) else None,
                "members": records_of({name: column[rows[:top]] for name, column in shown.items()}),
            }
            for own, rows in enumerate(members)
        ],
        "lags": metrics["lags"],
        "fdr": model.options["fdr"],
        "tests": metrics["tests"],
        "edge_count": metrics["edges"],
        "edges": records_of(strongest),
        "flow": flow.tolist(),
        "splits": metrics.get("splits", []),
        "stability": metrics.get("stability"),
        "left_out": {why: {"count": len(own), "labels": own} for why, own in absent.items() if own},
    }

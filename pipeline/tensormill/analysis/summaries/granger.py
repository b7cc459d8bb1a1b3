"""A Granger model as people read it: its clusters, who drives whom, and what was left out."""

from typing import Any

import numpy as np

from tensormill.analysis.labels import Frame, described_rows, records_of
from tensormill.analysis.summaries.base import GraphSummary, RankOneTerm, Tables
from tensormill.analysis.summaries.parts import Graph
from tensormill.spec.options.granger import LEFT_OUT
from tensormill.store.arrays import loaded

_TEST_COLUMNS = ("f", "p", "q", "effect")


class GrangerSummary(GraphSummary):
    def listing(self, top: int) -> dict[str, Any]:
        """List the clusters. Their members go by how many series they drive, and then by stability."""
        model = self.model
        (nodes, edges, _), metrics = self.graph, model.metrics
        clusters, rank = model.arrays["assignment"], len(model.arrays["weights"])
        is_rated, stability = "stability" in nodes, nodes.get("stability", np.zeros(len(clusters)))
        order = np.lexsort((-nodes["membership"], -stability, -nodes["drives"]))
        shown = [name for name in ("label", "name", "word", "drives", "stability") if name in nodes]
        flow = np.zeros((rank, rank), np.int64)
        np.add.at(flow, (clusters[edges["source"]], clusters[edges["target"]]), 1)
        strongest = self.graph._replace(edges={name: column[:top] for name, column in edges.items()})
        members = [order[clusters[order] == cluster] for cluster in range(rank)]
        out = {why: nodes["label"][nodes["left_out"] == why].tolist() for why in LEFT_OUT.values()}
        return {
            "kind": "systems",
            "clusters": [
                {
                    "cluster": cluster + 1,
                    "size": len(rows),
                    "stability": float(stability[rows].mean()) if is_rated and len(rows) else None,
                    "members": records_of({name: nodes[name][rows[:top]] for name in shown}),
                }
                for cluster, rows in enumerate(members)
            ],
            "lags": metrics["lags"],
            "fdr": model.options["fdr"],
            "detrended": metrics.get("detrended", 0),
            "common_level": metrics.get("common_level", 0),
            "tests": metrics["tests"],
            "edge_count": metrics["edges"],
            "edges": records_of(strongest.labelled_edges()),
            "flow": flow.tolist(),
            "splits": metrics.get("splits", []),
            "stability": metrics.get("stability"),
            "left_out": {why: {"count": len(found), "labels": found} for why, found in out.items() if found},
        }

    def _graph(self) -> Graph:
        model = self.model
        parts, count = model.arrays, model.modes[0].length
        sources, targets = parts["edges"].T
        nodes: dict[str, np.ndarray] = {
            **described_rows(model.modes, 0, np.arange(count)),
            "cluster": parts["assignment"] + 1,
            "membership": loaded(model.factors[0]).max(axis=1).astype(np.float64),
            "drives": np.bincount(sources, minlength=count),
            "driven_by": np.bincount(targets, minlength=count),
            "intercept": parts["intercepts"],
            **{
                name: parts[name]
                for name in ("stability", "baseline_pieces", "baseline_period")
                if name in parts
            },
            "left_out": np.array(["", *LEFT_OUT.values()], object)[parts["left_out"]],
        }
        tests = {name: parts[f"edge_{name}"] for name in _TEST_COLUMNS}
        return Graph(nodes, {"source": sources, "target": targets, **tests}, directed=True)

    def tables(self) -> Tables:
        return super().tables() | {"coefficients": self._coefficients}

    def _coefficients(self) -> Frame:
        values, labels = self.model.arrays["coefficients"], self.model.modes[0].texts()
        targets, slots, lags = places = np.nonzero(values)
        sources = self.model.arrays["parents"][targets, slots]
        ends = {"source": labels[sources], "target": labels[targets]}
        return ends | {"lag": lags + 1, "coefficient": values[places]}

    def evidence(self, column: int) -> list[RankOneTerm]:
        """Return the cluster's series, over all the times that were fitted."""
        return [(1.0, [self._members(column), np.ones(self.model.modes[1].length)])]

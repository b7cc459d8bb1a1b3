"""A model of communities as people read it: who belongs where, and which views say so."""

from typing import Any

import numpy as np

from tensormill.analysis.labels import Frame, described_rows, items_at, records_of
from tensormill.analysis.summaries.base import RankOneTerm, Summary, Tables
from tensormill.store.arrays import loaded


class CommunitySummary(Summary):
    """Communities are numbered from 1, and the umbrella is 0."""

    has_one_node_mode = True
    default_table = "nodes"

    def listing(self, top: int) -> dict[str, Any]:
        """List each community's surest members and most influential views, and the umbrella's first nodes."""
        model = self.model
        assignment, memberships = model.arrays["assignment"], loaded(model.factors[0])
        strengths, communities = memberships.max(axis=1), []
        stability = model.metrics.get("stability")
        order = np.lexsort((-model.arrays["degrees"], -strengths.round(9)))
        for number, component in enumerate(self.components(top)):
            rows = order[assignment[order] == number][:top]
            members = records_of(described_rows(model.modes, 0, rows) | {"membership": strengths[rows]})
            leaders = component["modes"][model.modes[1].name]
            views = [{"label": view["label"], "influence": view["loading"]} for view in leaders]
            size = int(component["weight"])
            agreement = stability["communities"][number] if stability else None
            facts = {"community": number + 1, "size": size, "agreement": agreement}
            communities.append(facts | {"members": members, "views": views})
        outside = np.flatnonzero(assignment < 0)
        umbrella = {"size": len(outside), "members": items_at(model.modes, 0, outside[:top])}
        return {
            "kind": "communities",
            "stability": stability,
            "communities": communities,
            "umbrella": umbrella,
            "scores": model.metrics.get("scores"),
        }

    def tables(self) -> Tables:
        return {"nodes": self._nodes, "influence": self._influence}

    def _nodes(self) -> Frame:
        memberships = loaded(self.model.factors[0]).astype(np.float64)
        return {
            **described_rows(self.model.modes, 0, np.arange(len(memberships))),
            "community": self.model.arrays["assignment"] + 1,
            "membership": memberships.max(axis=1),
            **{f"in_{number}": column for number, column in enumerate(memberships.T, 1)},
        }

    def _influence(self) -> Frame:
        influence = loaded(self.model.factors[1]).astype(np.float64)
        views, columns = np.indices(influence.shape).reshape(2, -1)
        labels = self.model.modes[1].texts(views)
        return {"view": labels, "community": columns + 1, "influence": influence.ravel()}

    def evidence(self, column: int) -> list[RankOneTerm]:
        return [(1.0, [self._members(column)] * 2)]

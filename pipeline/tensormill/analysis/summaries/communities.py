"""A model of communities as people read it: who belongs where, and which views say so."""

from typing import Any

import numpy as np

from tensormill.analysis.summaries.graphs import Frame
from tensormill.analysis.summaries.top_labels import components, described_rows, items_at
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData


def described(model: ModelData, top: int) -> dict[str, Any]:
    """Each community's surest members and most influential views, and the first nodes of the umbrella."""
    assignment, memberships = model.arrays["assignment"], loaded(model.factors[0])
    strengths, communities = memberships.max(axis=1), []
    order = np.lexsort((-model.arrays["degrees"], -strengths.round(9)))
    for number, component in enumerate(components(model, top)):
        rows = order[assignment[order] == number][:top]
        members = zip(items_at(model.modes, 0, rows), strengths[rows].tolist(), strict=True)
        communities.append(
            {
                "community": number + 1,
                "size": int(component["weight"]),
                "members": [node | {"membership": share} for node, share in members],
                "views": [
                    {"label": view["label"], "influence": view["loading"]}
                    for view in component["modes"][model.modes[1].name]
                ],
            }
        )
    outside = np.flatnonzero(assignment < 0)
    umbrella = {"size": len(outside), "members": items_at(model.modes, 0, outside[:top])}
    return {"communities": communities, "umbrella": umbrella, "scores": model.metrics.get("scores")}


def community_tables(model: ModelData) -> dict[str, Frame]:
    """Communities are numbered from 1, and the umbrella is 0."""
    memberships, influence = (loaded(factor).astype(np.float64) for factor in model.factors)
    views, columns = np.indices(influence.shape).reshape(2, -1)
    nodes = {
        **described_rows(model.modes, 0, np.arange(len(memberships))),
        "community": model.arrays["assignment"] + 1,
        "membership": memberships.max(axis=1),
        **{f"in_{number}": column for number, column in enumerate(memberships.T, 1)},
    }
    by_view = {"view": model.modes[1].texts(views), "community": columns + 1, "influence": influence.ravel()}
    return {"nodes": nodes, "influence": by_view}

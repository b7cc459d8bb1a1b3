"""What a DEDICOM model says: who has each role, how traffic flows between roles, and when."""

from typing import Any

import numpy as np

from tensormill.analysis.top_labels import components
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData


def asymmetries(flow: np.ndarray, ids: list[int], top: int) -> list[dict[str, Any]]:
    """The pairs of roles with the largest net flow, each named in the direction of that flow."""
    net = flow - flow.T
    pairs = np.argwhere(net > 1e-9 * np.abs(flow).max())
    pairs = pairs[np.argsort(-net[tuple(pairs.T)], kind="stable")[:top]]
    return [
        {
            "from": ids[p],
            "to": ids[q],
            "sent": flow.item(p, q),
            "returned": flow.item(q, p),
            "net": net.item(p, q),
        }
        for p, q in pairs
    ]


def roles(model: ModelData, top: int) -> dict[str, Any]:
    flow, profiles = model.arrays["flow"], None
    if len(model.modes) > 2:
        profiles = {
            "mode": model.modes[2].name,
            "labels": model.modes[2].texts().tolist(),
            "activity": loaded(model.factors[2]).T.tolist(),
        }
    return {
        "components": components(model, top),
        "flow": flow.tolist(),
        "asymmetries": asymmetries(flow, model.component_ids.tolist(), top),
        "profiles": profiles,
    }

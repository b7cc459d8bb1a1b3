"""The tables that tie a model's components together, such as a core or a flow matrix."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.role_traffic import traffic_weights
from tensormill.store.arrays import chunks_of
from tensormill.store.models import ModelData

_AXES = {"flow": ("from", "to"), "h": ("row", "column"), "correlation": ("first", "second")}


class Table(NamedTuple):
    axes: tuple[str, ...]
    ids: list[np.ndarray]
    """Per axis, the component at each position."""
    values: np.ndarray


class Columns(NamedTuple):
    """What is known of each column of a factor."""

    ids: np.ndarray
    weights: np.ndarray
    drifts: list[float | None]
    """None where no earlier model had it."""


def has_core(model: ModelData) -> bool:
    """Then each mode has components of its own."""
    return "core" in model.arrays


def shown_weights(model: ModelData) -> np.ndarray:
    """The model's weights. A role's follows from its traffic, though older stores hold the size of its R."""
    return traffic_weights(model.arrays["traffic"]) if "traffic" in model.arrays else model.arrays["weights"]


def columns_of(model: ModelData, mode: int) -> Columns:
    """With a core, a column weighs as much as its slice of that."""
    if has_core(model):
        core = np.moveaxis(model.arrays["core"], mode, 0)
        weights = np.hypot.reduce(core.reshape(len(core), -1), axis=1, initial=0)
        return Columns(np.arange(1, len(core) + 1), weights, [None] * len(core))
    ids = model.component_ids
    return Columns(ids, shown_weights(model), model.metrics.get("drift") or [None] * len(ids))


def loadings_of(model: ModelData, mode: int) -> Iterator[tuple[range, np.ndarray]]:
    """A factor in chunks. PARAFAC2's first holds the bases U_k, and its components load as U_k H."""
    for rows, chunk in chunks_of(model.factors[mode]):
        yield rows, chunk @ model.arrays["h"] if "h" in model.arrays and not mode else chunk


def tables(model: ModelData) -> dict[str, Table]:
    if has_core(model):
        core = model.arrays["core"]
        names = tuple(mode.name for mode in model.modes)
        return {"core": Table(names, [np.arange(1, length + 1) for length in core.shape], core)}
    ids = model.component_ids
    return {
        name: Table(_AXES[name], [ids, ids], model.arrays[name]) for name in _AXES if name in model.arrays
    }


def largest_entries(table: Table, top: int) -> dict[str, Any]:
    places = np.argsort(-np.abs(table.values), axis=None, kind="stable")[:top]
    indices = zip(table.ids, np.unravel_index(places, table.values.shape), strict=True)
    components = np.transpose([ids[own] for ids, own in indices]).tolist()
    entries = zip(components, table.values.flat[places].tolist(), strict=True)
    return {
        "axes": list(table.axes),
        "shape": list(table.values.shape),
        "largest": [{"components": own, "value": value} for own, value in entries],
    }

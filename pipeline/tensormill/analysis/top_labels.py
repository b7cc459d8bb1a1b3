"""The labels that matter most to each component of a model, or to a tensor."""

from typing import Any

import numpy as np

from tensormill.kernels.coordinates import Tally
from tensormill.recipes.weights import slice_squares
from tensormill.store.arrays import AnyArray, chunks_of
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData


def _largest(sizes: np.ndarray, top: int) -> np.ndarray:
    """Positions of the `top` largest nonzero sizes, largest first, and of equal ones the earliest."""
    least = np.partition(sizes, -top)[-top] if len(sizes) > top else 0
    candidates = np.flatnonzero((sizes >= least) & (sizes > 0))
    return candidates[np.argsort(-sizes[candidates], kind="stable")[:top]]


def drifts(model: ModelData) -> list[float | None]:
    """Per component; None where no earlier model had it."""
    return model.metrics.get("drift") or [None] * len(model.component_ids)


def _leaders(mode: Mode, factor: AnyArray, top: int) -> list[list[dict[str, Any]]]:
    """Per component, its largest loadings, from one pass over the factor and one over the labels."""
    best = [(np.zeros(0, np.int64), np.zeros(0))] * factor.shape[1]
    for held, chunk in chunks_of(factor):
        for column, (rows, loadings) in enumerate(best):
            found = _largest(np.abs(chunk[:, column]), top)
            rows, loadings = np.r_[rows, found + held.start], np.r_[loadings, chunk[found, column]]
            kept = _largest(np.abs(loadings), top)
            best[column] = rows[kept], loadings[kept]
    labels = iter(mode.texts(np.concatenate([rows for rows, _ in best])))
    return [[{"label": next(labels), "loading": own} for own in loadings.tolist()] for _, loadings in best]


def components(model: ModelData, top: int) -> list[dict[str, Any]]:
    """By magnitude, since a strongly negative loading says as much as a positive one."""
    leaders = {
        mode.name: _leaders(mode, factor, top)
        for mode, factor in zip(model.modes, model.factors, strict=True)
    }
    facts = zip(model.component_ids.tolist(), model.arrays["weights"].tolist(), drifts(model), strict=True)
    return [
        {
            "component": number,
            "weight": weight,
            "drift": drift,
            "modes": {name: own[column] for name, own in leaders.items()},
        }
        for column, (number, weight, drift) in enumerate(facts)
    ]


def heaviest_labels(tensor: TensorData, top: int) -> dict[str, list[dict[str, Any]]]:
    """Per mode, the labels with the greatest share of the squared norm."""
    totals = [Tally(np.zeros(0, np.uint32), np.zeros(0)) for _ in tensor.modes]
    for partition in tensor.partitions if tensor.norm else ():
        entries = partition.load()
        totals = [
            Tally.total([total, slice_squares(entries, at, tensor.norm)]) for at, total in enumerate(totals)
        ]
    described = {}
    for mode, total in zip(tensor.modes, totals, strict=True):
        heaviest = _largest(total.sums, top)
        pairs = zip(mode.texts(total.indices[heaviest]), total.sums[heaviest].tolist(), strict=True)
        described[mode.name] = [{"label": label, "share": share} for label, share in pairs]
    return described

"""The labels that matter most to each component of a model, or to a tensor."""

from typing import Any

import numpy as np

from tensormill.kernels.coordinates import Tally
from tensormill.recipes.weights import slice_squares
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData
from tensormill.store.tensors import TensorData


def _largest(sizes: np.ndarray, top: int) -> np.ndarray:
    """Positions of the `top` largest nonzero sizes, largest first, and of equal ones the earliest."""
    least = np.partition(sizes, -top)[-top] if len(sizes) > top else 0
    candidates = np.flatnonzero((sizes >= least) & (sizes > 0))
    return candidates[np.argsort(-sizes[candidates], kind="stable")[:top]]


def components(model: ModelData, top: int) -> list[dict[str, Any]]:
    """By magnitude, since a strongly negative loading says as much as a positive one."""
    described, factors = [], list(map(loaded, model.factors))
    for column, weight in enumerate(model.arrays["weights"].tolist()):
        modes = {}
        for mode, factor in zip(model.modes, factors, strict=True):
            rows = _largest(np.abs(factor[:, column]), top)
            pairs = zip(mode.texts(rows), factor[rows, column].tolist(), strict=True)
            modes[mode.name] = [{"label": label, "loading": loading} for label, loading in pairs]
        described.append({"component": column + 1, "weight": weight, "modes": modes})
    return described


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

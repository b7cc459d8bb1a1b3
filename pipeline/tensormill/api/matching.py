"""Lining a model's rows up with another tensor's, for warm starts and projections."""

from collections.abc import Sequence

import numpy as np

from tensormill.spec.errors import InputError
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode


def counterparts(model: ModelData, modes: Sequence[Mode]) -> list[int]:
    """For each of `modes`, the model's: the one of the same name if all names match, else the same place."""
    own, names = [mode.name for mode in model.modes], [mode.name for mode in modes]
    if len(own) != len(names):
        raise InputError(f"the model has {len(own)} modes and the tensor has {len(names)}")
    return [own.index(name) for name in names] if set(own) == set(names) else list(range(len(own)))


def match_rows(known: Mode, wanted: Mode) -> np.ndarray:
    """For each row of `wanted`, the row of `known` with its label, or -1. Unlabelled rows go by position."""
    rows = np.arange(wanted.length)
    if known.labels is None and wanted.labels is None:
        return np.where(rows < known.length, rows, -1)
    if known.labels is None or wanted.labels is None:
        if known.length == wanted.length:
            return rows
        if (known if known.labels is None else wanted).first_label == 0:
            raise InputError(
                f"{wanted.name} has {wanted.length:,} rows and the model has {known.length:,}; "
                "both need labels to be matched"
            )
    own, others = known.texts(), wanted.texts()
    if np.array_equal(own, others):
        return rows
    places = {label: row for row, label in enumerate(own.tolist())}
    return np.fromiter((places.get(label, -1) for label in others.tolist()), np.int64, len(others))


def take_rows(factor: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Zeros stand for rows that the model does not have."""
    taken = factor[rows]
    taken[rows < 0] = 0
    return taken


def warm_start(model: ModelData, modes: Sequence[Mode], rank: int) -> list[np.ndarray]:
    """The model's heaviest `rank` components on the rows of `modes`. What it lacks is zero."""
    weights = model.arrays["weights"]
    columns = np.sort(np.argsort(-np.abs(weights), kind="stable")[:rank])
    factors, shared = [], False
    for mode, at in zip(modes, counterparts(model, modes), strict=True):
        rows = match_rows(model.modes[at], mode)
        shared |= bool(rows.max() >= 0)
        factor = take_rows(model.factors[at], rows)[:, columns]
        largest = np.abs(factor).max(axis=0)
        factors.append(np.pad(factor / np.where(largest > 0, largest, 1), ((0, 0), (0, rank - len(columns)))))
    if not shared:
        raise InputError("the model given as init shares no label with the tensor")
    return factors

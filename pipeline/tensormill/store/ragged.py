"""Ragged tensors: (row, column, slice), where each slice owns a range of the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.store.arrays import loaded
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

ROW, COLUMN, SLICE = range(3)


def is_ragged(modes: Sequence[Mode]) -> bool:
    return modes[ROW].row_offsets is not None


def refuse_ragged(tensor: TensorData, model: str) -> None:
    if is_ragged(tensor.modes):
        raise InputError(
            f"{model} needs slices with the same rows, but this tensor is ragged: "
            "fit parafac2, tucker1 or svd"
        )


def offsets_of(mode: Mode) -> np.ndarray:
    assert mode.row_offsets is not None
    return loaded(mode.row_offsets).astype(np.int64, copy=False)


def slices_of(offsets: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return offsets.searchsorted(rows, "right") - 1


def numbered_within(offsets: np.ndarray) -> np.ndarray:
    """Return the labels of rows that were given none: each slice counts its own from 0."""
    heights = np.diff(offsets)
    numbers = Mode("", int(heights.max())).texts()
    return numbers[np.arange(offsets[-1]) - np.repeat(offsets[:-1], heights)]


def slice_labels(modes: Sequence[Mode], at: int, rows: np.ndarray) -> np.ndarray | None:
    """Return the label of each row's slice, if mode `at` is ragged. A row's label is unique only with it."""
    over = modes[at].ragged_over
    if over is None or over >= len(modes):
        return None
    return modes[over].texts(slices_of(offsets_of(modes[at]), rows))


def _without_slices(entries: Entries) -> Entries:
    return Entries(entries.indices[:SLICE], entries.values)


def stacked(tensor: TensorData) -> TensorData:
    """Return a ragged tensor's slices, one below another, as a lazy matrix."""
    return replace(tensor.map(_without_slices), modes=tensor.modes[:SLICE])

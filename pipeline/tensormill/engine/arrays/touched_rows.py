"""The rows of a panel that a worker's blocks touch, which are all that need travel to or from it."""

from typing import Any, NamedTuple

import numpy as np

from tensormill.kernels.strips import Strip
from tensormill.store.spill import resident

LEAST_ROWS = 4096
"""A shorter panel is sent whole."""
MOST_SHARE = 0.5
"""Picking a row out and putting it back costs about as much as sending it, so no larger share is picked."""


class SomeRows(NamedTuple):
    """A panel whose other rows are zero, or are not read."""

    height: int
    numbers: np.ndarray
    rows: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.rows.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.rows.dtype


def picked(panel: np.ndarray, numbers: np.ndarray) -> SomeRows:
    return SomeRows(len(panel), numbers, panel.take(numbers, axis=0))


def touched_mask(rows: range, firsts: list[int], *strips: Any) -> np.ndarray:
    """Return which of `rows` have an entry in the strips, whose own rows are counted from `firsts`."""
    mask = np.zeros(len(rows), bool)
    for first, source in zip(firsts, strips, strict=True):
        strip: Strip = resident(source)
        mask[first - rows.start :][strip.rows] = True
    return mask


def row_numbers(mask: np.ndarray) -> np.ndarray:
    return np.flatnonzero(mask).astype(np.uint32)

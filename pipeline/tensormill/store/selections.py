"""Which rows and modes of a tensor a selection keeps."""

from typing import NamedTuple

import numpy as np

from tensormill.kernels.coordinates import Entries

Rows = range | np.ndarray
"""In rising order."""


class Cut(NamedTuple):
    rows: tuple[Rows, ...]
    """For each mode of the whole tensor."""
    kept: tuple[int, ...]
    """The modes that are not summed over."""

    @property
    def is_summed(self) -> bool:
        return len(self.kept) < len(self.rows)

    def apply(self, entries: Entries) -> Entries:
        """Return the chosen entries with their new indices. If modes are summed over, a cell may recur."""
        for at, rows in enumerate(self.rows):
            if not (inside := _among(entries.indices[at], rows)).all():
                entries = entries.where(inside)
        indices = np.array([places_in(self.rows[at], entries.indices[at]) for at in self.kept], np.uint32)
        return Entries(indices, entries.values)


def _among(indices: np.ndarray, rows: Rows) -> np.ndarray:
    if isinstance(rows, range):
        return (indices >= rows.start) & (indices < rows.stop)
    return np.isin(indices, rows)


def places_in(rows: Rows, indices: np.ndarray) -> np.ndarray:
    """Return how many of the `rows` lie before each index."""
    if isinstance(rows, range):
        return indices.clip(rows.start, rows.stop) - rows.start
    return rows.searchsorted(indices)

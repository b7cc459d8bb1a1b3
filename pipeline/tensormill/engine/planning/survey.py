"""One pass over a tensor that learns what the planner needs to know."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.kernels.coordinates import Entries
from tensormill.kernels.counting import bucket_counts, is_exact_in_float32
from tensormill.kernels.fibres import sketch_fibres

_BUCKET_BITS = 12


def bucket_shift(length: int) -> int:
    """Return log2 of the rows in a bucket, chosen so that a survey stays small however long the mode."""
    return max(0, (length - 1).bit_length() - _BUCKET_BITS)


class Survey(NamedTuple):
    counts: list[np.ndarray]
    """Per mode, the nonzeros in each bucket of rows."""
    fibres: np.ndarray
    exact_in_float32: bool
    """Whether float32 holds the values at no loss, as it does counts. They then take half the memory."""

    @classmethod
    def of(cls, entries: Entries, shape: Sequence[int], scale: float) -> "Survey":
        counts = []
        for indices, length in zip(entries.indices, shape, strict=True):
            shift = bucket_shift(length)
            counts.append(bucket_counts(indices, shift, ((length - 1) >> shift) + 1))
        return cls(counts, sketch_fibres(entries.indices), is_exact_in_float32(entries.values, scale))

    @classmethod
    def total(cls, surveys: Sequence["Survey"]) -> "Survey":
        counts, fibres, exact = zip(*surveys, strict=True)
        totals = [np.sum(mode, axis=0) for mode in zip(*counts, strict=True)]
        return cls(totals, np.min(fibres, axis=0), all(exact))

"""Single passes that describe entries, with no temporary as long as they are."""

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel


def bucket_counts(indices: np.ndarray, shift: int, buckets: int) -> np.ndarray:
    """Return `np.bincount(indices >> shift, minlength=buckets)`, for indices known to be in range."""
    counts = np.zeros(buckets, np.int64)
    _count(frozen(indices), shift, counts)
    return counts


def is_exact_in_float32(values: np.ndarray, scale: float) -> bool:
    return bool(_count_inexact(frozen(values), scale) == 0)


@kernel
def _count(indices: np.ndarray, shift: int, counts: np.ndarray) -> None:
    for entry in range(len(indices)):
        counts[np.uint64(indices[entry] >> shift)] += 1


@kernel
def _count_inexact(values: np.ndarray, scale: float) -> int:
    inexact = 0
    for entry in range(len(values)):
        inexact += np.float32(values[entry] * scale) != values[entry] * scale
    return inexact

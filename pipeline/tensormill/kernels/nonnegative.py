"""Non-negative least squares for many rows that share one Gram matrix."""

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel

_PASSES = 8


def descend(rows: np.ndarray, products: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """`rows`, each moved by coordinate descent towards the least `a G a' - 2 a m'` with `a >= 0` (HALS)."""
    out = np.maximum(rows, 0, dtype=np.float64, order="C")
    _descend(out, np.ascontiguousarray(products - out @ gram), frozen(gram))
    return np.asarray(out)


@kernel
def _descend(rows: np.ndarray, slopes: np.ndarray, gram: np.ndarray) -> None:
    for row in range(len(rows)):
        for _ in range(_PASSES):
            for column in range(len(gram)):
                curvature, old = gram[column, column], rows[row, column]
                new = max(0.0, old + slopes[row, column] / curvature) if curvature > 0 else old
                if new != old:
                    rows[row, column] = new
                    for other in range(len(gram)):
                        slopes[row, other] -= (new - old) * gram[column, other]

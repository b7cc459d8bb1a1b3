"""Row sums of the squares of a product of binary matrices, without forming it."""

import numpy as np
from scipy.sparse import csc_array, csr_array

from tensormill.kernels.compiling import kernel


def squared_overlaps(left: csr_array, others: csc_array) -> np.ndarray:
    """Return `((left @ others.T) ** 2).sum(axis=1)`, where every stored value counts as 1."""
    starts = (matrix.indptr.astype(np.uint64) for matrix in (left, others))
    indices = (matrix.indices.astype(np.uint32) for matrix in (left, others))
    return np.asarray(_squared_overlaps(*starts, *indices, np.zeros(others.shape[0], np.int64)))


@kernel
def _squared_overlaps(
    row_starts: np.ndarray, column_starts: np.ndarray, columns: np.ndarray, rows: np.ndarray, met: np.ndarray
) -> np.ndarray:
    """Return the sums. `met` counts from a floor that rises with each row, which saves clearing it."""
    sums, floor = np.zeros(len(row_starts) - 1), 0
    for row in range(len(sums)):
        filled = columns[row_starts[row] : row_starts[row + 1]]
        for column in filled:
            others, earlier = rows[column_starts[column] : column_starts[column + 1]], 0
            if len(filled) > 1:
                for other in others:
                    count = max(met[other], floor)
                    met[other], earlier = count + 1, earlier + count - floor
            sums[row] += 2 * earlier + len(others)  # A count that goes from n to n + 1 adds 2n + 1.
        floor += len(filled)
    return sums

"""The cost of soft memberships, given the `forms` of `masked_ridge`, and the simplex on which they lie."""

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel


def cost(
    forms: np.ndarray, parents: np.ndarray, shares: np.ndarray, size_penalty: float
) -> tuple[float, np.ndarray]:
    """Return the prediction errors plus the size term, and their gradient in `shares`."""
    sizes = shares.sum(axis=0)
    gradient = np.tile(2 * size_penalty * sizes, (len(shares), 1))
    errors = _errors(frozen(forms), frozen(parents), frozen(shares), gradient)
    return float(errors + size_penalty * sizes @ sizes), gradient


@kernel
def _errors(forms: np.ndarray, parents: np.ndarray, shares: np.ndarray, gradient: np.ndarray) -> float:
    """Return the errors' sum, and add its gradient. Most shares are 0, as are most rows of the forms."""
    width, rank, total = parents.shape[1], shares.shape[1], 0.0
    slots, masks = np.empty((rank, width), np.uint64), np.empty((rank, width))
    counts, product = np.empty(rank, np.uint64), np.empty(width)
    for series in range(len(forms)):
        form = forms[series]
        counts.fill(0)
        for slot in range(1, width):
            if form[slot, slot]:
                parent = np.uint64(parents[series, slot])
                for cluster in range(rank):
                    at, mask = counts[cluster], shares[parent, cluster]
                    slots[cluster, at], masks[cluster, at] = slot, mask
                    counts[cluster] += mask > 0
        for cluster in range(rank):
            for slot in range(width):
                product[slot] = form[0, slot]
            for at in range(counts[cluster]):
                mask, row = masks[cluster, at], slots[cluster, at]
                for slot in range(width):
                    product[slot] += mask * form[row, slot]
            error, share = product[0], shares[series, cluster]
            for at in range(counts[cluster]):
                error += masks[cluster, at] * product[slots[cluster, at]]
            gradient[series, cluster] += error
            total += share * error
            if share:
                for slot in range(1, width):
                    gradient[np.uint64(parents[series, slot]), cluster] += 2 * share * product[slot]
    return total


def onto_simplex(rows: np.ndarray) -> np.ndarray:
    """Return the nearest rows that are non-negative and sum to 1."""
    out = np.array(rows, order="C")
    _project_rows(out)
    return out


@kernel
def _project_rows(rows: np.ndarray) -> None:
    """Project each row in place, by Michelot's method."""
    for row in rows:
        level = -np.inf
        for _ in range(len(row)):
            total, count = -1.0, 0
            for share in row:
                if share > level:
                    total, count = total + share, count + 1
            if total / count <= level:
                break
            level = total / count
        total = 0.0
        for at in range(len(row)):
            row[at] = max(0.0, row[at] - level)
            total += row[at]
        for at in range(len(row)):
            row[at] /= total

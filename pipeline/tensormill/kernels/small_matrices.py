"""Factorisations of a batch of matrices, which lie along the first axis."""

from contextlib import suppress

import numpy as np

from tensormill.kernels.compiling import kernel, subroutine

_LARGE_ELEMENTS = 1 << 12
_CHOLESKY_CONDITION = 1e4
"""Up to this condition of a Gram matrix at unit diagonal, its Cholesky factor is as good as a QR's."""
_JACOBI_WIDTH, _JACOBI_COUNT = 32, 12
_SLOTS = 64
_MOST_SWEEPS = 40


def roots(batch: np.ndarray) -> np.ndarray:
    """Return, for each P, an R of min(P.shape) rows with R'R = P'P. For a short P that is P itself."""
    _, height, width = batch.shape
    if height <= width:
        return np.ascontiguousarray(batch)
    if height * width > _LARGE_ELEMENTS:
        grams = batch.mT @ batch
        norms = np.sqrt(grams.diagonal(axis1=1, axis2=2))[:, np.newaxis]
        with suppress(np.linalg.LinAlgError):
            if norms.min() > 1e-100:
                triangles = np.linalg.cholesky(grams / (norms * norms.mT), upper=True)
                if np.square(np.linalg.inv(triangles)).sum(axis=2).max() < _CHOLESKY_CONDITION:
                    return np.asarray(triangles * norms)
    return np.asarray(np.linalg.qr(batch, "r"))


def orthogonal_rows(batch: np.ndarray) -> np.ndarray:
    """Return, for each T, no taller than wide, its right singular vectors as rows, each times its value."""
    if batch.shape[2] <= _JACOBI_WIDTH and len(batch) >= _JACOBI_COUNT:
        out = np.array(batch, np.float64, order="C")
        _jacobi(out)
        return out
    _, values, vectors = np.linalg.svd(batch, full_matrices=False)
    return np.asarray(vectors * values[:, :, np.newaxis])


@kernel
def _jacobi(batch: np.ndarray) -> None:
    """Run one-sided Jacobi with a matrix in each SIMD slot, which beats LAPACK severalfold at these sizes."""
    count, height, width = batch.shape
    blocks = -(-count // _SLOTS)
    slots = -(-count // (8 * blocks)) * 8
    work, squares = np.zeros((height, width, slots)), np.empty((height, slots))
    dots, cosines, sines = np.empty(slots), np.empty(slots), np.empty(slots)
    for first in range(0, count, slots):
        block = batch[first : first + slots]
        for slot in range(len(block)):
            for row in range(height):
                for column in range(width):
                    work[row, column, slot] = block[slot, row, column]
        for _ in range(_MOST_SWEEPS):
            for row in range(height):
                _dots(work[row], work[row], squares[row])
            unsettled = 0
            for upper in range(height):
                for lower in range(upper + 1, height):
                    _dots(work[upper], work[lower], dots)
                    unsettled += _angles(squares[upper], squares[lower], dots, cosines, sines)
                    _rotate(work[upper], work[lower], cosines, sines)
            if not unsettled:
                break
        for slot in range(len(block)):
            for row in range(height):
                for column in range(width):
                    block[slot, row, column] = work[row, column, slot]


@subroutine
def _dots(upper: np.ndarray, lower: np.ndarray, out: np.ndarray) -> None:
    for slot in range(len(out)):
        out[slot] = 0
    for column in range(len(upper)):
        for slot in range(len(out)):
            out[slot] += upper[column, slot] * lower[column, slot]


@subroutine
def _angles(
    upper: np.ndarray, lower: np.ndarray, dots: np.ndarray, cosines: np.ndarray, sines: np.ndarray
) -> int:
    """Find the rotations, update the squared norms, and count the pairs that may need another."""
    unsettled = 0
    for slot in range(len(dots)):
        first, second, dot = upper[slot], lower[slot], dots[slot]
        unsettled += dot * dot > 1e-18 * abs(first * second) + 1e-48 * (first + second) ** 2 + 1e-120
        gap = second - first
        tangent = 2 * dot / (gap + np.copysign(np.sqrt(gap * gap + 4 * dot * dot + 1e-280), gap))
        cosines[slot] = cosine = 1 / np.sqrt(1 + tangent * tangent)
        sines[slot] = cosine * tangent
        upper[slot], lower[slot] = first - tangent * dot, second + tangent * dot
    return unsettled


@subroutine
def _rotate(upper: np.ndarray, lower: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    for column in range(len(upper)):
        for slot in range(len(cosines)):
            first, second = upper[column, slot], lower[column, slot]
            upper[column, slot] = cosines[slot] * first - sines[slot] * second
            lower[column, slot] = sines[slot] * first + cosines[slot] * second

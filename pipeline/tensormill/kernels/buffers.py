"""The memory layout that vector kernels expect: padded rows that start on a cache line."""

import numpy as np
from numpy.typing import DTypeLike

from tensormill.kernels.recycling import raw_bytes

PACK = 4
"""Kernels work on multiples of this many columns."""
_CACHE_LINE = 64


def padded_width(width: int) -> int:
    """Return `width` with padding.

    Rows of up to 12 columns touch as few cache lines packed as aligned. Wider ones are aligned.
    """
    step = PACK if width <= 3 * PACK else 2 * PACK
    return -(-width // step) * step


def vector_length(width: int) -> int:
    """Return the longest vectors that rows of this padded width are made of."""
    return PACK if width % (2 * PACK) else 2 * PACK


def allocate(rows: int, width: int, dtype: DTypeLike, *, zeroed: bool = True) -> np.ndarray:
    """Return a `rows` x `padded_width(width)` array. Misaligned rows halve a kernel's speed."""
    size = rows * padded_width(width) * np.dtype(dtype).itemsize
    raw = raw_bytes(size + _CACHE_LINE)
    if zeroed:
        raw.fill(0)  # Pages from `np.zeros` fault twice when they are read before they are written.
    skip = -_address(raw) % _CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(rows, padded_width(width))


def frozen(array: np.ndarray) -> np.ndarray:
    """Return a read-only, contiguous view, as arrays from other workers are, so that kernels compile once."""
    flags = array.flags
    view = array.view() if flags.c_contiguous and flags.aligned else array.copy()
    view.flags.writeable = False
    return view


def operand(matrix: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """Return `matrix` as a kernel reads it, copied only if it is unpadded, misaligned or of another type."""
    rows, width = matrix.shape
    wanted = matrix.dtype if dtype is None else np.dtype(dtype)
    alignment = vector_length(width) * wanted.itemsize
    if (
        width != padded_width(width)
        or matrix.dtype != wanted
        or not matrix.flags.c_contiguous
        or _address(matrix) % alignment
    ):
        copy = allocate(rows, width, wanted)
        copy[:, :width] = matrix
        matrix = copy
    return frozen(matrix)


def _address(array: np.ndarray) -> int:
    return int(array.__array_interface__["data"][0])

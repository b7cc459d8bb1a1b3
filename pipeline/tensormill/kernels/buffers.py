"""The memory layout that vector kernels expect: padded rows that start on a cache line."""

import numpy as np
from numpy.typing import DTypeLike

from tensormill.kernels.recycling import raw_bytes

LANES = 4
"""Kernels work on multiples of this many columns."""
_CACHE_LINE = 64


def padded_width(width: int) -> int:
    """Rows of up to 12 columns touch as few cache lines packed as aligned. Wider ones are aligned."""
    step = LANES if width <= 3 * LANES else 2 * LANES
    return -(-width // step) * step


def vector_length(width: int) -> int:
    """The longest vectors that rows of this padded width are made of."""
    return LANES if width % (2 * LANES) else 2 * LANES


def allocate(rows: int, width: int, dtype: DTypeLike, *, zeroed: bool = True) -> np.ndarray:
    """A `rows` x `padded_width(width)` array. Misaligned rows halve a kernel's speed."""
    size = rows * padded_width(width) * np.dtype(dtype).itemsize
    raw = raw_bytes(size + _CACHE_LINE)
    if zeroed:
        raw.fill(0)  # Pages from `np.zeros` fault twice when they are read before they are written.
    skip = -_address(raw) % _CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(rows, padded_width(width))


def frozen(array: np.ndarray) -> np.ndarray:
    """A read-only, contiguous view. Arrays from other workers are read-only, and one type compiles once."""
    flags = array.flags
    view = array.view() if flags.c_contiguous and flags.aligned else array.copy()
    view.flags.writeable = False
    return view


def operand(matrix: np.ndarray, dtype: DTypeLike | None = None) -> np.ndarray:
    """`matrix` as a kernel reads it, copied only if it is unpadded, misaligned or of another type."""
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

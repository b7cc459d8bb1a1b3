"""The rows of a factor in blocks, which stay in memory between queries if there is room."""

from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from scipy.sparse import csr_array

from tensormill.store.arrays import AnyArray, StoredArray, take

NOISE = 1e-7
"""A vector that is shorter than this, beside those of unit length, has no direction."""
_BLOCK_ELEMENTS = 1 << 22
_FEW_ROWS = 32
"""So many are read by their pages sooner than one block is."""

Value = TypeVar("Value")


class Kept(Generic[Value]):
    """A value that is read on use. A worker is sent the way to read it, never the kept copy."""

    def __init__(self, read: Callable[[], Value], keeps: bool) -> None:
        self._read, self._keeps = read, keeps
        self._value: Value | None = None

    def __call__(self) -> Value:
        value = self._read() if self._value is None else self._value
        if self._keeps:
            self._value = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return Kept, (self._read, False)


def inverse_norms(rows: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return 1 / the norm of each of `rows * scale`, and zero for a row with no direction."""
    norms = np.sqrt(np.einsum("ij,ij,j->i", rows, rows, np.square(scale)))
    is_real = (np.einsum("ij,ij->i", rows, rows) > NOISE**2) & (norms > 0)
    return np.asarray(np.divide(1, norms, out=np.zeros(len(norms)), where=is_real))


def unit(rows: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
    scale = np.ones(rows.shape[1]) if scale is None else scale
    return np.asarray(rows * scale * inverse_norms(rows, scale)[:, None])


def grouping(groups: np.ndarray, count: int) -> csr_array:
    """Return the matrix that sums rows by their groups."""
    return csr_array((np.ones(len(groups), np.int64), (groups, np.arange(len(groups)))), (count, len(groups)))


class Block:
    def __init__(self, rows: range, values: Kept[np.ndarray]) -> None:
        self.rows, self.values = rows, values
        self._norms = (b"", np.zeros(0))

    def comparer(self, scale: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from unit vectors to their cosines with these rows times `scale`."""
        values, (scaled_by, inverse) = self.values(), self._norms
        if scaled_by != scale.tobytes():
            inverse = inverse_norms(values, scale)
            self._norms = scale.tobytes(), inverse
        return lambda units: (units * scale).astype(values.dtype) @ values.T * inverse


class Vectors:
    def __init__(self, factor: AnyArray, *, keeps: bool) -> None:
        length, self.width = factor.shape[0], int(factor.shape[1])
        self._factor, self._keeps = factor, keeps
        if isinstance(factor, StoredArray):
            self._step = factor.record.chunk_rows
            reads = [partial(_chunk, factor, number) for number in range(len(factor.chunk_ranges))]
        else:
            self._step = step = max(1, _BLOCK_ELEMENTS // self.width)
            reads = [partial(np.asarray, factor[first : first + step]) for first in range(0, length, step)]
        self.blocks = [
            Block(range(first, min(first + self._step, length)), Kept(read, keeps))
            for first, read in zip(range(0, length, self._step), reads, strict=True)
        ]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Vectors, keeps=False), (self._factor,)

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """Return each of the `vectors` times every row."""
        return np.hstack([vectors @ block.values().T for block in self.blocks])

    def take(self, rows: np.ndarray) -> np.ndarray:
        factor = self._factor
        if (
            not isinstance(factor, StoredArray)
            or not self._keeps
            or (factor.record.page_rows and len(rows) <= _FEW_ROWS)
        ):
            return take(factor, rows).astype(np.float64, copy=False)
        taken, (numbers, places) = np.empty((len(rows), self.width)), np.divmod(rows, self._step)
        for number in np.unique(numbers).tolist():
            here = numbers == number
            taken[here] = self.blocks[number].values()[places[here]]
        return taken


def _chunk(array: StoredArray, number: int) -> np.ndarray:
    return next(array.chunks([number]))[1]

"""Arrays in as few bits as their range needs, for scratch files. Unpickling one gives the array back.

Each column of 16- or 32-bit words is stored less its least word, and without the bits that are then always 0.
A float64 counts as two columns, so nothing is rounded.
"""

from typing import Any

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel
from tensormill.kernels.strips import LOOKAHEAD, Strip

_FIRST, _STEP, _LEAST, _SHIFT, _BITS = range(5)
"""What is known of a column: where its words lie in the flat array, and how they are narrowed."""
_ONE, _LAST_BIT, _WORD_SHIFT = np.uint64(1), np.uint64(63), np.uint64(6)


def _words(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint16 if array.itemsize == 2 else np.uint32)


class Packed:
    """An array whose entries run along `axis`. Its last `spare` rows are zeros, and are not stored."""

    def __init__(self, array: np.ndarray, axis: int = 0, spare: int = 0) -> None:
        self._array, self._count = frozen(array), array.shape[axis] - spare
        words = _words(self._array)
        width = len(words) // max(1, array.shape[axis])
        self._columns = np.zeros((width, 5), np.uint64)
        self._columns[:, _FIRST] = np.arange(width) * (self._count if axis else 1)
        self._columns[:, _STEP] = 1 if axis else width
        _measure(words, self._count, self._columns)
        self.words = width * self._count
        """How many must be unpacked."""
        self.nbytes = 8 * sum(self._count * bits // 64 + 2 for bits in self._columns[:, _BITS].tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        packed = np.empty(self.nbytes // 8, np.uint64)
        _pack(_words(self._array), self._count, self._columns, packed)
        return _unpacked, (
            packed,
            self._count,
            self._columns.tolist(),
            self._array.shape,
            self._array.dtype.str,
        )


def _unpacked(packed: np.ndarray, count: int, columns: Any, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    words = _words(array := np.empty(shape, dtype))
    words[count * len(columns) :] = 0
    _unpack(frozen(packed), count, np.array(columns, np.uint64).reshape(-1, 5), words)
    return array


class _PackedSteps(Packed):
    """An ascending array, of which the differences are stored."""

    def __init__(self, array: np.ndarray) -> None:
        super().__init__(np.diff(array, prepend=array.dtype.type(0)))

    def __reduce__(self) -> tuple[Any, ...]:
        return _summed, super().__reduce__()[1]


def _summed(*packed: Any) -> np.ndarray:
    steps = _unpacked(*packed)
    return np.cumsum(steps, dtype=steps.dtype, out=steps)


def packed_within(strip: Strip, most_bytes: float) -> Strip:
    """Return a strip to be spilled, with no more of its arrays packed than it takes to fit, if it can."""
    arrays = {name: getattr(strip, name) for name in ("starts", "rows", "indices", "values")}
    excess = sum(array.nbytes for array in arrays.values()) - most_bytes
    if excess <= 0:
        return strip
    packed = {
        "starts": _PackedSteps(strip.starts),
        "rows": Packed(strip.rows),
        "indices": Packed(strip.indices, spare=LOOKAHEAD),
        "values": Packed(strip.values),
    }
    saved = {name: arrays[name].nbytes - packed[name].nbytes for name in packed}
    chosen: dict[str, Any] = {}
    for name in sorted(packed, key=lambda name: -saved[name] / max(1, packed[name].words)):
        if excess > 0 and saved[name] > 0:
            chosen[name], excess = packed[name], excess - saved[name]
    return strip._replace(**chosen)


@kernel
def _measure(words: np.ndarray, count: int, columns: np.ndarray) -> None:
    for column in columns:
        if not count:
            continue
        first, step = column[_FIRST], column[_STEP]
        least = most = one = words[first]
        differing = one ^ one
        for entry in range(count):
            word = words[first + np.uint64(entry) * step]
            least, most, differing = min(least, word), max(most, word), differing | (word ^ one)
        column[_LEAST] = least
        while differing and not np.uint64(differing) >> column[_SHIFT] & _ONE:
            column[_SHIFT] += _ONE
        while np.uint64(most - least) >> column[_SHIFT] >> column[_BITS]:
            column[_BITS] += _ONE


@kernel
def _pack(words: np.ndarray, count: int, columns: np.ndarray, packed: np.ndarray) -> None:
    at = np.uint64(0)
    for column in columns:
        first, step, least, shift, bits = column
        pending = used = np.uint64(0)
        for entry in range(count if bits else 0):
            word = (np.uint64(words[first + np.uint64(entry) * step]) - least) >> shift
            pending |= word << used
            used += bits
            if used > _LAST_BIT:
                packed[at] = pending
                at, used = at + _ONE, used & _LAST_BIT
                pending = word >> (bits - used)
        packed[at], packed[at + _ONE] = pending, 0  # Unpacking always reads two.
        at += _ONE + _ONE


@kernel
def _unpack(packed: np.ndarray, count: int, columns: np.ndarray, words: np.ndarray) -> None:
    start = np.uint64(0)
    for column in columns:
        first, step, least, shift, bits = column
        mask = (_ONE << bits) - _ONE
        for entry in range(count):
            position = np.uint64(entry) * bits
            at, used = start + (position >> _WORD_SHIFT), position & _LAST_BIT
            word = packed[at] >> used | packed[at + _ONE] << _ONE << (_LAST_BIT - used)
            words[first + np.uint64(entry) * step] = ((word & mask) << shift) + least
        start += (np.uint64(count) * bits >> _WORD_SHIFT) + _ONE + _ONE

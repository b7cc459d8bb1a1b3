"""Reusing the memory of large arrays from one sweep to the next.

The system hands out large arrays as fresh pages, and faulting those in can take longer than the product that
fills them.
"""

import threading
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_LEAST_BYTES = 1 << 22
_ALLOWANCE = 1.4
"""Idle buffers and lent ones together stay within this many times the most that were ever lent at once."""
_GRADE_BITS = 4
"""Sizes are rounded up to this many leading bits, so that panels of nearly one height share buffers."""


class _Pool:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # A finalizer may run inside `lend`, so it only appends here, and takes no lock.
        self._returned: deque[np.ndarray] = deque()
        self._idle: list[np.ndarray] = []
        self._lent = self._most_lent = 0

    def lend(self, size: int) -> np.ndarray:
        grade = 1 << size.bit_length() - _GRADE_BITS
        buffer = self._take(-(-size // grade) * grade)
        # Through a memoryview, every later view keeps `lease` alive rather than `buffer`.
        lease = np.frombuffer(buffer.data, np.uint8, size)
        weakref.finalize(lease, self._give_back, weakref.ref(self), buffer).atexit = False
        return lease

    @staticmethod
    def _give_back(reference: "weakref.ref[_Pool]", buffer: np.ndarray) -> None:
        if pool := reference():
            pool._returned.append(buffer)

    def _take(self, size: int) -> np.ndarray:
        with self._lock:
            while self._returned:
                self._idle.append(self._returned.popleft())
                self._lent -= len(self._idle[-1])
            self._lent += size
            self._most_lent = max(self._most_lent, self._lent)
            for place in reversed(range(len(self._idle))):  # The latest is likeliest to be in a cache.
                if len(self._idle[place]) == size:
                    return self._idle.pop(place)
            while self._lent + sum(map(len, self._idle)) > _ALLOWANCE * self._most_lent:
                del self._idle[0]
        return np.empty(size, np.uint8)


_pools: list[_Pool] = []


@contextmanager
def recycling() -> Iterator[None]:
    """Reuse large buffers within the block, and free the idle ones when it ends."""
    _pools.append(pool := _Pool())
    try:
        yield
    finally:
        _pools.remove(pool)


def raw_bytes(size: int) -> np.ndarray:
    """Return uninitialised bytes, which are recycled while any thread is within `recycling`."""
    if size >= _LEAST_BYTES and (pools := _pools[-1:]):
        return pools[0].lend(size)
    return np.empty(size, np.uint8)

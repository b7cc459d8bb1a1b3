"""What the caller and the workers of a run send each other, as pickles whose large arrays are not copied."""

import pickle
from typing import Any

import cloudpickle
import numpy as np
from distributed.protocol import to_serialize

_APART_BYTES = 1 << 15
"""Larger arrays travel beside the pickle."""
Packed = dict[str, Any]


class RunLostError(Exception):
    """A worker or a connection has gone, and the run with it."""


def pack(value: Any) -> Packed:
    buffers: list[Any] = []

    def is_inside(buffer: pickle.PickleBuffer) -> bool:
        if (raw := buffer.raw()).nbytes < _APART_BYTES:
            return True
        buffers.append(to_serialize(np.frombuffer(raw, np.uint8)))
        return False

    try:
        pickled = pickle.dumps(value, 5, buffer_callback=is_inside)
    except (pickle.PicklingError, AttributeError, TypeError):
        pickled = b"__main__"
    if b"__main__" in pickled:  # A script's own functions, and closures, must go by value.
        buffers.clear()
        pickled = cloudpickle.dumps(value, 5, buffer_callback=is_inside)
    return {"pickled": pickled, "buffers": buffers}


def unpack(packed: Packed) -> Any:
    return pickle.loads(packed["pickled"], buffers=packed["buffers"])

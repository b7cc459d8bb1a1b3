"""Writing panels to Zarr from where they are held."""

from collections.abc import Mapping

import numpy as np

from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location


def write_panels(matrices: Mapping[str, Panels], folder: Location, executor: Executor) -> list[StoredArray]:
    """Write one array per path. A chunk's one writer is the lane that holds its first row."""
    arrays, chunks = [], []
    for path, matrix in matrices.items():
        axis = matrix.axis
        arrays.append(StoredArray.create(folder, path, (axis.length, matrix.width), axis.dtype))
        for rows in arrays[-1].chunk_ranges:
            lane = axis.lanes[int(np.searchsorted(axis.cuts, rows.start, "right")) - 1]
            chunks.append(Node(_write_chunk, arrays[-1], rows, matrix.rows(rows, lane), lane=lane))
    checksums = iter(executor.fetch(*chunks, name="write"))
    return [array.finished(next(checksums) for _ in array.chunk_ranges) for array in arrays]


def _write_chunk(array: StoredArray, rows: range, padded: np.ndarray) -> str:
    return array.write_chunk(rows, np.ascontiguousarray(padded[:, : array.shape[1]], array.dtype))

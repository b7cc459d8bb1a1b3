"""The nodes' features, weighted to be fitted beside the views."""

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.models.shared.algebra import reciprocal
from tensormill.store.tensors import TensorData


def weighted_features(matrix: TensorData, executor: Executor) -> tuple[TensorData, np.ndarray]:
    """Return the matrix free of units, with rare features counting more and rows of like length.

    With it comes a mask of the rows that have any feature.
    """
    (height, width), norm = matrix.shape, matrix.norm
    sizes = executor.over(matrix, _column_sizes, norm).tallies("weighting")
    counts, squares = (tally.dense(width) for tally in sizes)
    by_column = (1 + np.log(height / counts.clip(1))) * np.sqrt(counts * reciprocal(squares)) / norm
    shared = executor.share(by_column)
    squares = executor.over(matrix, _row_squares, shared).tallies("weighting")[0].dense(height)
    # Rows of exactly one length would leave nothing of a single feature.
    by_row = executor.share((squares + squares[squares > 0].mean()) ** -0.5)
    return executor.measured(matrix.map(_scaled, by_row, shared)), squares > 0


def _column_sizes(entries: Entries, norm: float) -> list[Tally]:
    return [Tally.of(entries.indices[1]), Tally.of(entries.indices[1], (entries.values / norm) ** 2)]


def _row_squares(entries: Entries, by_column: np.ndarray) -> list[Tally]:
    return [Tally.of(entries.indices[0], (entries.values * by_column[entries.indices[1]]) ** 2)]


def _scaled(entries: Entries, by_row: np.ndarray, by_column: np.ndarray) -> Entries:
    rows, columns = entries.indices
    return Entries(entries.indices, entries.values * by_column[columns] * by_row[rows])

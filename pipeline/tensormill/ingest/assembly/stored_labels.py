"""Reading labels from pieces and scratch files, and writing them to the store, a chunk to a task."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.io.exchange import LABEL_TYPES, Shelf
from tensormill.recipes.columns import from_dictionary, from_numpy
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.sources import Dictionary, Piece


class PendingLabels(NamedTuple):
    labels: Shelf | Mode
    """Text, or a mode whose rows are numbered."""
    kept: Shelf | None = None
    """The rows that remain, if not all do."""

    @property
    def length(self) -> int:
        source = self.labels if self.kept is None else self.kept
        return source.length if isinstance(source, Mode) else len(source)

    def texts(self, wanted: range) -> np.ndarray:
        rows = np.arange(wanted.start, wanted.stop)
        if self.kept is not None:
            rows = np.concatenate([part[0][places] for part, places in self.kept.holding(rows)])
        if isinstance(self.labels, Mode):
            return self.labels.texts(rows)
        return np.array(texts_at(self.labels, rows).to_pylist(), object)


def shelved_labels(folder: Location, bounds: Sequence[np.ndarray], counts: Sequence[int]) -> PendingLabels:
    return PendingLabels(Shelf.of(folder, LABEL_TYPES, bounds, counts))


def labels_of(piece: Piece, mode: int) -> pa.Array:
    return from_dictionary(piece.dictionary(mode))


def texts_at(shelf: Shelf, rows: np.ndarray) -> pa.Array:
    parts = [
        from_dictionary(Dictionary(*part)).take(from_numpy(places)) for part, places in shelf.holding(rows)
    ]
    return pa.chunked_array(parts, pa.large_string())


def write_labels(
    pending: Mapping[int, PendingLabels], folder: Location, executor: Executor
) -> dict[int, StoredArray]:
    by_path = {f"labels_{at}": labels for at, labels in pending.items()}
    return dict(zip(pending, write_texts(by_path, folder, executor), strict=True))


def write_texts(
    pending: Mapping[str, PendingLabels], folder: Location, executor: Executor
) -> list[StoredArray]:
    arrays = [StoredArray.create(folder, path, (labels.length,), object) for path, labels in pending.items()]
    calls = [(array, rows, pending[array.path]) for array in arrays for rows in array.chunk_ranges]
    checksums = iter(executor.map(_write_chunk, calls, "writing labels"))
    return [array.finished([next(checksums) for _ in array.chunk_ranges]) for array in arrays]


def _write_chunk(array: StoredArray, rows: range, pending: PendingLabels) -> str:
    return array.write_chunk(rows, pending.texts(rows))

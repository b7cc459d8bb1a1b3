"""The index of the messages behind a tensor: who wrote each to whom, when, and where it lies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensormill.spec.errors import InputError
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import understanding
from tensormill.store.sources import Piece, by_group
from tensormill.store.tensors import TensorData

GROUP = "sources/messages"
NO_DATE = np.iinfo(np.int64).min


@dataclass(frozen=True)
class MessageIndex:
    columns: dict[str, StoredArray]
    pieces: list[Piece]
    """The tensor's rows before they were summed. Each has the number of its `message`."""

    def description(self) -> dict[str, Any]:
        return {"messages": GROUP, "pieces": [piece.description()["group"] for piece in self.pieces]}

    @property
    def arrays(self) -> list[StoredArray]:
        return [*self.columns.values(), *(array for piece in self.pieces for array in piece.arrays.values())]

    def aliases(self) -> dict[str, np.ndarray]:
        """Return the `person` for whom each merged `address` counts, and the `reason`, if there are any."""
        columns = {name: self.columns.get(f"alias_{name}") for name in ("person", "address", "reason")}
        return {
            name: np.zeros(0, object) if found is None else found.read() for name, found in columns.items()
        }

    @classmethod
    def of(cls, tensor: TensorData) -> "MessageIndex":
        origin = tensor.whole.origin
        if origin is None or "messages" not in (sources := origin.description["sources"] or {}):
            raise InputError("this tensor has no index of messages; only `ingest mail` keeps one")
        groups = by_group(origin.arrays)
        with understanding(origin.folder):
            return cls(groups[sources["messages"]], [Piece(groups[path], []) for path in sources["pieces"]])

"""The index of the messages behind a tensor: who wrote each to whom, when, and where it lies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypedDict

import numpy as np

from tensormill.spec.errors import InputError
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import understanding
from tensormill.store.sources import Piece, by_group
from tensormill.store.tensors import TensorData

GROUP = "sources/messages"
NO_DATE = np.iinfo(np.int64).min


class Traits(TypedDict):
    """What holds for the mail as a whole, and is needed to make another tensor from its index."""

    is_linked_by_replies: bool
    is_archive: bool
    the_list: str | None
    remarks: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class TextBatch:
    """What one task has counted in the text of the messages from `first` up to `end`."""

    first: int
    end: int
    terms: Piece | None
    """Their rows, if they have any."""
    tallies: Piece
    """Message x what is tallied, such as the bytes of quotations."""
    is_settled: bool = False
    """Whether phrases and the types of entities have been chosen, so that no message can be added."""

    @property
    def pieces(self) -> list[Piece]:
        return [self.tallies, *filter(None, [self.terms])]

    def description(self) -> dict[str, Any]:
        return vars(self) | {"terms": self.terms and _group(self.terms), "tallies": _group(self.tallies)}

    @classmethod
    def read(cls, described: Mapping[str, Any], groups: Mapping[str, dict[str, StoredArray]]) -> "TextBatch":
        pieces = {name: Piece(groups[path], []) for name in ("terms", "tallies") if (path := described[name])}
        return cls(**{**described, **pieces})


def _group(piece: Piece) -> str:
    return str(piece.description()["group"])


@dataclass(frozen=True)
class MessageIndex:
    ABSENT: ClassVar[int] = -1
    """The parent of a message that answers one which is not in the index."""
    UNSTATED: ClassVar[int] = -2
    """The parent of a message with neither In-Reply-To nor References."""

    columns: dict[str, StoredArray]
    pieces: list[Piece]
    """The tensor's rows before they were summed. Each has the number of its `message`."""
    traits: Traits | None = None
    """None in a store of an earlier version."""
    batches: Sequence[TextBatch] = ()

    def description(self) -> dict[str, Any]:
        return {
            "messages": GROUP,
            "pieces": list(map(_group, self.pieces)),
            "traits": self.traits,
            "batches": [batch.description() for batch in self.batches],
        }

    @property
    def arrays(self) -> list[StoredArray]:
        pieces = [*self.pieces, *(piece for batch in self.batches for piece in batch.pieces)]
        by_path = {array.path: array for piece in pieces for array in piece.arrays.values()}
        return [*self.columns.values(), *by_path.values()]

    def parents(self) -> np.ndarray:
        """Return a new int64 array of the message that each one answers, or `ABSENT` or `UNSTATED`.

        A store of an earlier version has only `UNSTATED`.
        """
        if "parent" not in self.columns:
            return np.full(self.columns["date"].shape, self.UNSTATED, np.int64)
        return np.array(self.columns["parent"].read(), np.int64)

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
            pieces = [Piece(groups[path], []) for path in sources["pieces"]]
            batches = [TextBatch.read(batch, groups) for batch in sources.get("batches", ())]
            return cls(groups[sources["messages"]], pieces, sources.get("traits"), batches)

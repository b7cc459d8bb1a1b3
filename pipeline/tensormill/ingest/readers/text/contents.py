"""Moving the documents' text from their pieces to the store."""

from collections.abc import Sequence

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.readers.text.documents import ASIDES, TEXTS
from tensormill.store.contents import Contents
from tensormill.store.location import Location
from tensormill.store.sources import Piece


def store_contents(pieces: Sequence[Piece], folder: Location, executor: Executor) -> Contents:
    """Write a segment for each piece. Their documents are in the order of the tensor's."""
    calls = [(piece, folder, number) for number, piece in enumerate(pieces)]
    return Contents.joined(executor.map(_store, calls, "keeping the text"))


def _store(piece: Piece, folder: Location, number: int) -> Contents:
    return Contents.of(*map(piece.stored_dictionary, (TEXTS, ASIDES))).stored_in(folder, number)

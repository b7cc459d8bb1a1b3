"""The names that spaCy marks in each document. A store keeps them, since finding them is so slow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import xxhash

from tensormill.recipes.columns import from_numpy, from_strings, positions_in
from tensormill.recipes.entities import Mentions
from tensormill.recipes.tokens import Tokeniser
from tensormill.store.arrays import AnyArray, chunks_of, take

CELLS = HASHES, NAMES = "the hash of the text", "the names that spaCy marks"
"""Each document's cells. The second has a line for each mention."""


class _Marker(Tokeniser):
    def names(self, texts: pa.Array) -> list[str]:
        lines: list[list[str]] = [[] for _ in range(len(texts))]
        for at, spelling in self._spacy_mentions(self.recipe["spacy"] or "", texts):
            lines[at].append(spelling)
        return list(map("\n".join, lines))


@dataclass(eq=False)
class MarkedNames:
    """Takes the part of spaCy from a tokeniser, and runs it only on texts that the store has not seen."""

    whole: Tokeniser
    earlier: tuple[AnyArray, AnyArray] | None
    """The `CELLS` of the store that is appended to."""

    @cached_property
    def tokeniser(self) -> Tokeniser:
        """The tokeniser of all else."""
        return Tokeniser(self.whole.recipe | {"spacy": None}, is_ingesting=True)

    def cells(self, texts: pa.Array) -> list[pa.Array]:
        hashes = from_strings(map(xxhash.xxh3_64_hexdigest, texts.cast(pa.large_binary()).to_pylist()))
        names, is_new = np.full(len(texts), "", object), np.ones(len(texts), bool)
        if self.earlier:
            rows = np.full(len(texts), -1)
            for held, chunk in chunks_of(self.earlier[0]):
                places = positions_in(hashes, from_strings(chunk))
                rows[places >= 0] = held.start + places[places >= 0]
            is_new = rows < 0
            names[~is_new] = take(self.earlier[1], rows[~is_new])
        if is_new.any():
            marker = _Marker(self.whole.recipe, is_ingesting=True)
            names[is_new] = marker.names(texts.take(from_numpy(np.flatnonzero(is_new))))
        return [hashes, from_strings(names)]


def mentions_in(names: pa.Array) -> Mentions:
    cells = enumerate(names.to_pylist())
    return Mentions.of((row, spelling) for row, cell in cells if cell for spelling in cell.split("\n"))

"""Batches cut to what a task can tokenise at once."""

import copy
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from tensormill.ingest.formats.batches import Batch, Notes, Part
from tensormill.recipes.columns import from_dictionary, is_text, joined, to_dictionary, to_numpy

PORTION_BYTES = 10 << 20
"""The most ASCII text that is tokenised at once."""


@dataclass(frozen=True)
class Portioned:
    """A file's size understates the work of Chinese text, and of the repeated texts of Parquet."""

    part: Part
    text: tuple[str, ...]
    """The columns to tokenise."""
    size: int
    """The size that decides whether it shares a task."""

    def batches(self, *, lenient: bool) -> Iterator[Batch]:
        for batch in self.part.batches(lenient=lenient):
            cuts = 1 + np.flatnonzero(np.diff(np.cumsum(self._work(batch)) // PORTION_BYTES))
            for first, end in itertools.pairwise([0, *cuts.tolist(), batch.size]):
                yield _sliced(batch, first, end)

    def _work(self, batch: Batch) -> np.ndarray:
        """Weigh each row. Measured: a byte of Chinese, a third of a character, costs nine of English."""
        work = np.zeros(batch.size)
        for name in self.text if batch.size else ():
            if is_text(column := joined(batch.columns[name])):
                filled = from_dictionary(to_dictionary(column))
                sizes, characters = to_numpy(pc.binary_length(filled)), to_numpy(pc.utf8_length(filled))
                work += sizes * (sizes / characters.clip(min=1)) ** 2
        return work


def _sliced(batch: Batch, first: int, end: int) -> Batch:
    """Return some rows of a batch. The first slice has the notes of the whole."""
    portion = copy.copy(batch)
    portion.columns = {name: column.slice(first, end - first) for name, column in batch.columns.items()}
    portion.size, portion.keep = end - first, batch.keep[first:end]
    portion.where, portion.notes = lambda row: batch.where(first + row), Notes() if first else batch.notes
    return portion

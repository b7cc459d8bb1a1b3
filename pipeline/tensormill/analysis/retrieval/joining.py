"""The labels, factors and postings of an index, with those of new documents after them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tensormill.analysis.retrieval.languages import shifted
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.spellings import UNACCENTED, unaccented_column, unaccented_words
from tensormill.store import tensors
from tensormill.store.arrays import AnyArray, StoredArray, loaded, take
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.tensors import Measure, Partition


def joined_modes(old: Mode, new: Mode, rows: np.ndarray) -> Mode:
    """A column that one side lacks is blank there."""

    def column(own: Mapping[str, AnyArray], name: str, length: int) -> np.ndarray:
        found = next((array for key, array in own.items() if key.casefold() == name.casefold()), None)
        return np.full(length, "", object) if found is None else loaded(found).astype(object)

    names = {name.casefold(): name for name in (*new.columns, *old.columns)}.values()
    columns = {
        name: np.append(column(old.columns, name, old.length), column(new.columns, name, new.length)[rows])
        for name in names
    }
    labels = np.append(old.texts(), new.texts(rows))
    return replace(old, length=len(labels), labels=labels, columns=columns).detached()


def with_new_spellings(mode: Mode, new: Mode, terms: np.ndarray, places: np.ndarray) -> Mode:
    """The `mode` of terms, with the unaccented words of these `terms` of `new` in its rows at `places`."""
    if UNACCENTED not in new.columns:
        return mode
    is_kept = places >= 0
    column = loaded(new.columns[UNACCENTED])[terms[is_kept]]
    rows, words = unaccented_words(mode.columns[UNACCENTED])
    new_rows, new_words = unaccented_words(column)
    owners, words = np.append(rows, places[is_kept][new_rows]), pa.concat_arrays([words, new_words])
    joined = np.array(unaccented_column(mode.length, owners, words).to_pylist(), object)
    return replace(mode, columns={**mode.columns, UNACCENTED: joined})


def joined_factor(
    old: AnyArray,
    new: np.ndarray,
    folder: Location | None,
    path: str,
    shifts: tuple[np.ndarray, np.ndarray] | None = None,
) -> AnyArray:
    """One array above the other, written to `folder` a chunk at a time.

    `shifts` are what to add in each language, and each row's language.
    """
    length = old.shape[0]

    def chunk(rows: range) -> np.ndarray:
        upper = take(old, range(min(rows.start, length), min(rows.stop, length)))
        joined = np.concatenate([upper, new[max(0, rows.start - length) : max(0, rows.stop - length)]])
        joined = shifted(joined, shifts[0], shifts[1][rows.start : rows.stop]) if shifts else joined
        return joined.astype(old.dtype, copy=False)

    if folder is None:
        return chunk(range(length + len(new)))
    array = StoredArray.create(folder, path, (length + len(new), old.shape[1]), old.dtype)
    return array.finished(array.write_chunk(rows, chunk(rows)) for rows in array.chunk_ranges)


@dataclass(frozen=True, eq=False)
class _Moved:
    """New documents' entries, numbered as the index will have them."""

    source: Partition
    terms: np.ndarray
    """From the partition's first term on; -1 for one that is left out."""
    first_document: int
    measure: Measure

    def load(self) -> Entries:
        (terms, documents), values = self.source.load()
        terms = self.terms[terms - np.uint32(self.measure.first_row)]
        indices = np.stack([terms, documents + np.uint32(self.first_document)])[:, terms >= 0]
        return Entries(indices.astype(np.uint32), values[terms >= 0])


@dataclass(frozen=True)
class _Together:
    parts: tuple[Partition, ...]
    measure: Measure

    def load(self) -> Entries:
        return Entries.joined([own.load() for own in self.parts])


def joined_postings(
    old: Sequence[Partition], new: Sequence[Partition], terms: np.ndarray, first_document: int
) -> list[Partition]:
    """`terms` has the place of each row of `new`, or -1 to leave it out."""
    moved = [
        _Moved(own, terms[own.measure.first_row : own.measure.last_row + 1], first_document, own.measure)
        for own in new
    ]
    # Small neighbours become one, or every addition would leave a file more for each query to read.
    groups: list[_Together] = []
    partitions: list[Partition] = [*old, *moved]
    for own in partitions:
        if groups and (nnz := groups[-1].measure.nnz + own.measure.nnz) <= tensors.PARTITION_ENTRIES:
            groups[-1] = _Together((*groups[-1].parts, own), replace(own.measure, nnz=nnz))
        else:
            groups.append(_Together((own,), own.measure))
    return list(groups)

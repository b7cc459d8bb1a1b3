"""The labels, factors and postings of an index, with those of new documents after them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from tensormill.analysis.retrieval.languages import shifted
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.spellings import UNACCENTED, unaccented_column, unaccented_words
from tensormill.store import tensors
from tensormill.store.arrays import AnyArray, StoredArray, loaded, take
from tensormill.store.location import Location
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.tensors import Each, TensorData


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


def _renumbered(entries: Entries, places: np.ndarray, first_term: int, first_document: int) -> Entries:
    """Number new documents' entries as the index will. `places` begins at the partition's `first_term`."""
    (terms, documents), values = entries
    terms = places[terms - np.uint32(first_term)]
    indices = np.stack([terms, documents + np.uint32(first_document)])[:, terms >= 0]
    return Entries(indices.astype(np.uint32), values[terms >= 0])


def _together(*pieces: Entries) -> Entries:
    return Entries.joined(pieces)


def joined_postings(model: ModelData, new: TensorData, places: np.ndarray, executor: Executor) -> list[Node]:
    """Return the lazy entries of both. `places` has the index's row for each row of `new`, or -1."""
    firsts = Each(part.measure.first_row for part in new.partitions)
    spans = Each(places[part.measure.first_row : part.measure.last_row + 1] for part in new.partitions)
    # Small neighbours become one, or every addition would leave a file more for each query to read.
    groups: list[list[Node]] = []
    room = 0
    for part in (*model.postings, *new.map(_renumbered, spans, firsts, model.modes[1].length).partitions):
        if not groups or part.measure.nnz > room:
            groups.append([])
            room = tensors.PARTITION_ENTRIES
        groups[-1].append(executor.load(part, len(groups) - 1))
        room -= part.measure.nnz
    return [Node(_together, *group, lane=lane) for lane, group in enumerate(groups)]

"""Giving documents their rows, in the order in which they first appear, and storing their columns.

Tasks sort the ids. The caller then holds five bytes for each document, and no text.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.ingest.assembly.label_sort import Lookup, Numbered, lookups, sort_labels
from tensormill.ingest.assembly.slice_totals import DROPPED
from tensormill.ingest.assembly.stored_labels import labels_of, shelved_labels, write_texts
from tensormill.ingest.io.exchange import post
from tensormill.ingest.readers.text.documents import DOCUMENT, IDS, THIRD
from tensormill.kernels.coordinates import Entries
from tensormill.recipes.columns import from_numpy, to_dictionary
from tensormill.spec.errors import InputError
from tensormill.store.generations import Draft
from tensormill.store.location import Location
from tensormill.store.modes import Mode
from tensormill.store.sources import Piece
from tensormill.store.tensors import TensorData

LISTED_GAPS = 20


class Aligned(NamedTuple):
    documents: Numbered
    gaps: list[np.ndarray]
    """For each group, the first few rows that it lacks."""
    empty: list[int]
    """For each group, its documents that have no term."""


def documents_in(piece: Piece) -> int:
    return piece.dictionary_size(DOCUMENT)[0]


def align(
    groups: Sequence[Sequence[Piece]],
    columns: Sequence[str],
    repeated: Callable[[int, str], InputError] | None,
    draft: Draft,
    executor: Executor,
) -> Aligned:
    """Number the documents. An id names one in all groups, and is `repeated` if a group has it twice.

    With None, a document's place in its group is its id.
    """
    folder, pieces = draft.scratch / "documents", [piece for group in groups for piece in group]
    ranks: Iterator[np.ndarray]
    if repeated:
        ((distinct, by_id),) = sort_labels(pieces, [([DOCUMENT], True)], {}, folder, executor)
        ranks = (lookup.by_mode(piece)[DOCUMENT] for lookup, piece in zip(by_id, pieces, strict=True))
        length = len(distinct)
    else:
        ends = [np.cumsum([0, *map(documents_in, group)]).tolist() for group in groups]
        ranks = (np.arange(*span) for of_group in ends for span in itertools.pairwise(of_group))
        length = max(of_group[-1] for of_group in ends)
    rows, firsts, gaps = np.full(length, DROPPED, np.uint32), [0], []

    def messages() -> Iterator[list[np.ndarray]]:
        for number, group in enumerate(groups):
            seen = np.zeros(length, bool)
            for piece, ids in zip(group, ranks, strict=False):
                is_first = np.zeros(len(ids), bool)
                is_first[np.unique(ids, return_index=True)[1]] = True
                if repeated and (again := seen[ids] | ~is_first).any():
                    raise repeated(number, labels_of(piece, IDS)[int(again.argmax())].as_py())
                seen[ids], new = True, ids[rows[ids] == DROPPED]
                rows[new] = np.arange(firsts[-1], firsts[-1] + len(new))
                firsts.append(firsts[-1] + len(new))
                yield [np.arange(len(ids), dtype=np.uint32), rows[ids]]
            gaps.append(np.flatnonzero(~seen)[:LISTED_GAPS])

    by_piece = lookups([DOCUMENT], folder / "rows", [post(folder / "rows", 0, messages())], np.zeros(1))
    paths = {IDS: f"labels_{DOCUMENT}"} if repeated else {}
    paths |= {IDS + 1 + at: f"columns_{DOCUMENT}/{at}" for at in range(len(columns))}
    calls = [(piece, by_piece[at], firsts[at], list(paths), folder, at) for at, piece in enumerate(pieces)]
    empty, posted = zip(*executor.map(_shelve, calls, "listing documents"), strict=True)
    pending = {
        path: shelved_labels(folder / str(key), [bounds[key] for bounds in posted], np.diff(firsts).tolist())
        for key, path in paths.items()
    }
    arrays = write_texts(pending, draft.folder, executor)
    labels = arrays.pop(0) if repeated else None
    mode = Mode("", length, labels, int(not repeated), columns=dict(zip(columns, arrays, strict=True)))
    counts = iter(empty)
    return Aligned(
        Numbered(mode, by_piece),
        [np.sort(rows[missing]) for missing in gaps],
        [sum(next(counts) for _ in group) for group in groups],
    )


def _shelve(
    piece: Piece, lookup: Lookup, first: int, keys: list[int], folder: Location, number: int
) -> tuple[int, dict[int, np.ndarray]]:
    """Post each column of a piece's new documents. Return its number of empty ones, and the bounds."""
    rows = lookup.replies.message(0)[1]
    new = from_numpy(np.flatnonzero(rows >= first))
    filled = np.count_nonzero(np.bincount(piece.arrays[f"codes_{DOCUMENT}"].read()))
    columns = {key: to_dictionary(labels_of(piece, key).take(new)) for key in keys}
    bounds = {key: post(folder / str(key), number, [column]) for key, column in columns.items()}
    return len(rows) - int(filled), bounds


def filled_documents(tensor: TensorData, corpora: int, executor: Executor) -> list[int]:
    """Count the documents of each corpus that have an entry."""
    # Booleans add as `or`.
    marks = executor.over(tensor, _filled, corpora, tensor.shape[DOCUMENT]).total("counting")
    return list(marks.sum(axis=1).tolist())


def _filled(entries: Entries, corpora: int, documents: int) -> np.ndarray:
    indices, marks = entries.indices, np.zeros((corpora, documents), bool)
    marks[indices[THIRD] if corpora > 1 else 0, indices[DOCUMENT]] = True
    return marks

"""What is kept of the words behind each term: the usual one, and those that had accents.

A stemmer that reads accents may cut a word elsewhere when they are missing. So a term keeps such words,
folded, and a query that is typed without accents finds it by them.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_numpy, from_strings, positions_in, string_buffers, to_numpy
from tensormill.store.arrays import AnyArray, loaded

UNACCENTED = "unaccented"
"""The column that lists, for each term, its words that were stemmed with their marks, now without them."""


def with_unaccented(spellings: pa.Array, owners: np.ndarray, words: pa.Array) -> pa.Array:
    """Return each spelling, followed on lines of their own by the `words` of which it is the owner."""
    owners = np.append(np.arange(len(spellings)), owners)
    order = np.argsort(owners, kind="stable")[np.count_nonzero(owners < 0) :]
    lines = pa.concat_arrays([spellings, words]).take(from_numpy(order))
    return _joined_by_owner(len(spellings), owners.take(order), lines, "\n")


def split_spellings(spellings: pa.Array) -> tuple[pa.Array, np.ndarray, pa.Array]:
    """Return each term's usual spelling, and the owners and the words that `with_unaccented` has added."""
    if ord("\n") not in string_buffers(spellings)[1]:
        return spellings, np.zeros(0, np.intp), spellings[:0]
    lines = pc.split_pattern(spellings, "\n")
    offsets = to_numpy(lines.offsets)
    others = np.delete(np.arange(len(lines.values)), offsets[:-1])
    owners = offsets.searchsorted(others, "right") - 1
    return lines.values.take(from_numpy(offsets[:-1])), owners, lines.values.take(from_numpy(others))


def distinct_pairs(owners: np.ndarray, words: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Return each pair of an owner and a word once, in order of owner and then of word."""
    distinct = pc.unique(words)
    ordered = distinct.take(pc.sort_indices(distinct))
    keys = np.unique(owners.astype(np.int64) << 32 | positions_in(words, ordered))
    return keys >> 32, ordered.take(from_numpy(keys & 0xFFFFFFFF))


def unaccented_column(terms: int, owners: np.ndarray, words: pa.Array) -> pa.Array:
    """Return for each of so many terms the distinct `words` that it owns, between spaces."""
    return _joined_by_owner(terms, *distinct_pairs(owners, words), " ")


def unaccented_words(column: AnyArray) -> tuple[np.ndarray, pa.Array]:
    """Return the owners and the words from which `unaccented_column` has made this one."""
    rows = np.flatnonzero((cells := loaded(column)) != "")
    lists = pc.split_pattern(from_strings(cells[rows]), " ")
    return np.repeat(rows, np.diff(to_numpy(lists.offsets))), lists.values


def spelling_columns(spellings: pa.Array) -> dict[str, np.ndarray]:
    """Return the columns of a mode of terms, from what `Tokeniser.count_and_spell` has given."""
    usual, owners, words = split_spellings(spellings)
    columns = {"word": usual}
    if len(words):
        columns[UNACCENTED] = unaccented_column(len(usual), owners, words)
    return {name: np.array(column.to_pylist(), object) for name, column in columns.items()}


def _joined_by_owner(terms: int, owners: np.ndarray, words: pa.Array, separator: str) -> pa.Array:
    offsets = from_numpy(owners.searchsorted(np.arange(terms + 1)))
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, words), from_strings([separator])[0])

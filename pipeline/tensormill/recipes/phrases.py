"""Phrases: two or three words in a row, which are a term as well, labelled by their terms between spaces."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_numpy, from_strings, to_numpy
from tensormill.recipes.numerals import is_numeral
from tensormill.recipes.words import UNSPACED, Words, as_large_strings, split_words

_IN_A_WORD = r"\p{L}\p{M}\p{N}\p{Cf}'`\u2018\u2019"
_BREAK = rf"[^{_IN_A_WORD}\s\-]|{UNSPACED}|\t|\n\s*\n|\s[\-'`\u2018]|[\-'\u2019]\s|--"
"""Punctuation other than a hyphen or an apostrophe within a word, a tab, or a blank line."""


def clause_words(texts: Sequence[str] | pa.Array) -> tuple[Words, np.ndarray]:
    """Return the words of the stretches that a phrase cannot leave, and the text of each stretch."""
    import polars as pl

    column = pl.Series(from_strings(texts) if isinstance(texts, Sequence) else texts).fill_null("")
    clauses = column.str.replace_all(f"(?:{_BREAK})+", "\0").str.split("\0")
    owners = np.repeat(np.arange(len(column), dtype=np.int32), clauses.list.len().to_numpy())
    return split_words(as_large_strings(clauses).values), owners


def runs_of_words(
    words: Words, terms: pa.Array, may_link: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray, pa.Array, pa.Array]]:
    """Return for two words and for three: each run's clause and code, and each code's label and spelling.

    A run begins and ends with a term that is no numeral. Its middle may instead be a word that `may_link`,
    as in "Bank of England". `terms` and `may_link` go by the codes of the words.
    """
    is_term = to_numpy(pc.binary_length(terms)) > 0
    is_end = is_term & ~is_numeral(terms)
    is_middle = is_end | (may_link & ~is_term & (to_numpy(pc.binary_length(words.folded)) > 0))
    parts = pc.if_else(from_numpy(is_term.view(np.uint8)).cast(pa.bool_()), terms, words.folded)
    codes, same = words.codes, to_numpy(pc.dictionary_encode(parts).indices).take(words.codes)
    goes_on = (np.diff(words.documents) == 0) & (np.diff(same) != 0) & ~np.isin(codes[:-1], words.joins)
    ends, middles = is_end.take(codes), is_middle.take(codes)
    pairs = np.flatnonzero(goes_on & ends[:-1] & ends[1:])
    triples = np.flatnonzero(goes_on[:-1] & goes_on[1:] & ends[:-2] & middles[1:-1] & ends[2:])
    spelt, space, found = pc.utf8_lower(words.spelt), from_strings([" "])[0], []
    for length, starts in ((2, pairs), (3, triples)):
        numbers, firsts = codes.take(starts), np.zeros(0, np.intp)
        for step in range(1, length):
            keys = numbers.astype(np.int64) << 32 | codes.take(starts + step)
            _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
        members = [from_numpy(codes.take(starts.take(firsts) + step)) for step in range(length)]
        labels, spellings = (
            pc.binary_join_element_wise(*map(column.take, members), space) for column in (parts, spelt)
        )
        found.append((words.documents.take(starts), numbers, labels, spellings))
    return found

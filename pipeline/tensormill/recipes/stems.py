"""Snowball's stems of words, with the accents and other marks taken off."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import Stemmer

from tensormill.recipes.columns import from_numpy, from_strings, from_utf8, to_numpy
from tensormill.recipes.numbering import numbered
from tensormill.recipes.words import Words, fold

_ALL_MARKS = frozenset("ca cs da de eo es et eu fi fr ga hu it lt nl no pl pt ro sr sv tr".split())  # noqa: SIM905
"""The languages whose stemmers know accented endings, or count accented letters as vowels."""
_SOME_MARKS = {"ar": "\u0624\u0626", "fa": "\u200c"}
"""Hamza on waw and yeh, and the non-joiner after a prefix. Writers put in or leave out the other marks."""
_REMEMBERED_PER_WORD = 2
_remembered: dict[str, tuple[pa.Array, pa.Array]] = {}
"""By language, distinct words in the order in which they were first met, and their stems."""


def stemmer_for(language: str) -> Any:
    """Return a new stemmer, since threads cannot share one; or None if the language has none."""
    try:
        return Stemmer.Stemmer(language, 0) if language.isascii() else None
    except KeyError:
        return None


def reads_marks(language: str) -> bool:
    """Return whether the language's stemmer needs marks that folding removes."""
    return (language in _ALL_MARKS or language in _SOME_MARKS) and stemmer_for(language) is not None


def with_marks(words: Words, language: str) -> pa.Array:
    """Return each word in lower case, with the marks that the language's stemmer reads."""
    if language in _SOME_MARKS:
        return fold(words.spelt, keeping=_SOME_MARKS[language])
    spelt = pc.replace_substring(words.spelt, "I", "\u0131") if language == "tr" else words.spelt
    return pc.utf8_lower(spelt)


def stems_of(words: pa.Array, language: str) -> pa.Array:
    """Return the stem of each word, as the stemmer gives it. A language without one keeps its words.

    The stemmer is slow and holds the GIL, and a batch has mostly the words of those before it. So the
    earliest words are remembered, as many as can be searched in less time than stemming these would take.
    """
    if not (stemmer := stemmer_for(language)):
        return words
    nothing, most = from_strings([]), _REMEMBERED_PER_WORD * len(words)
    known, stems = (column[:most] for column in _remembered.get(language, (nothing, nothing)))
    codes, distinct = numbered(pa.concat_arrays([known, words.cast(pa.large_string())]))
    new = distinct[len(known) :].cast(pa.large_binary()).to_pylist()
    stems = pa.concat_arrays([stems, from_utf8(stemmer.stemWords(new))])
    _remembered[language] = distinct, stems
    return stems.take(from_numpy(codes[len(known) :]))


def folded_stems(words: pa.Array, language: str) -> pa.Array:
    """Return the stem of each word, folded after the stemmer has seen the word's marks."""
    stems = stems_of(words, language)
    is_foreign = ~to_numpy(pc.string_is_ascii(stems))
    if not is_foreign.any():
        return stems
    foreign = fold(stems.take(from_numpy(np.flatnonzero(is_foreign))))
    places = np.where(is_foreign, len(stems) - 1 + np.cumsum(is_foreign), np.arange(len(stems)))
    return pa.concat_arrays([stems, foreign]).take(from_numpy(places))

"""The words to leave out of a text: function words, contractions, and those that a user lists."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.recipes.columns import from_numpy, from_strings, positions_in, to_numpy
from tensormill.recipes.words import Words, split_words

_SHORTENED = {
    "ca": "d' l' m' n' s' t' 'l 'ls 'm 'n 'ns 's 't",
    "de": "'s",
    "en": "'d 'll 'm 're 's 't 've",
    "fr": "c' d' j' l' m' n' qu' s'",
    "ga": "b' d' m'",
    "it": "c' d' l' m' n' s' t' v'",
    "nl": "'n 's 't",
    "pt": "d'",
}
"""Function words that an apostrophe joins to any word. Alone they mean something else, as in vitamin D."""
_LACKING = {"en": ("re",), "fr": ("ils", "les")}
_HALVES = {"en": ("don",)}
"""Words that Snowball lists only for the sake of contractions."""
_AT_PUNCTUATION = re.compile(r"^[\0-/:-@\[-`{-\x7f]|[\0-/:-@\[-`{-\x7f]$")


class StopList(NamedTuple):
    """What to leave out, in folded words."""

    words: pa.Array
    """Left out wherever they stand."""
    contractions: pa.Array
    """Left out at an apostrophe: both words of `won't`, the first of `l'eau` by `l'`, the second by `'s`."""

    def joined_with(self, other: "StopList") -> "StopList":
        return StopList(*map(pa.concat_arrays, zip(self, other, strict=True)))

    def contracted(self, words: Words) -> np.ndarray:
        """Return the codes of the words that are left out because of an apostrophe beside them."""
        if not (len(words.joins) and len(self.contractions)):
            return words.joins[:0]
        before, after = _around_apostrophes(words)
        nothing = from_strings([""])[0]
        both, first, second = (
            positions_in(_with_apostrophe(*sides), self.contractions) >= 0
            for sides in ((before, after), (before, nothing), (nothing, after))
        )
        return np.append(words.joins[both | first], words.joins[both | second] + 1)


def _around_apostrophes(words: Words) -> tuple[pa.Array, pa.Array]:
    return words.folded.take(from_numpy(words.joins)), words.folded.take(from_numpy(words.joins + 1))


def _with_apostrophe(before: pa.Array | pa.Scalar, after: pa.Array | pa.Scalar) -> pa.Array:
    return pc.binary_join_element_wise(before, after, from_strings(["'"])[0])


def listed_stop_words(entries: Iterable[str], *, whole_contractions: bool) -> StopList:
    """Return a user's list. Without `whole_contractions`, `won't` stands for `won` and for `t`."""
    words = split_words(["", *entries])
    if not whole_contractions:
        return StopList(words.folded.take(from_numpy(words.codes)), from_strings([]))
    alone = np.setdiff1d(words.codes, [words.joins, words.joins + 1])
    return StopList(words.folded.take(from_numpy(alone)), _with_apostrophe(*_around_apostrophes(words)))


@cache
def snowball_lists() -> dict[str, list[str]]:
    """Return Snowball's stop words, by each code or name of a language."""
    lists = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    return {name: entry["words"].split() for code, entry in lists.items() for name in (code, *entry["names"])}


def function_words(language: str, *, whole_contractions: bool) -> list[str]:
    """Return them as spelt, from Snowball if it has a list: stopwords-iso has nouns such as `world`."""
    import stopwordsiso

    listed = set(stopwordsiso.stopwords(language))
    contractions = {word for word in listed if "'" in word[1:]}
    if snowball := snowball_lists().get(language):
        listed = {*snowball, *_LACKING.get(language, ())}
    if not whole_contractions:
        halves = {word.split("'")[0 if word.endswith("n't") else 1] for word in contractions}
        return sorted(listed | halves if language == "en" else listed)
    shortened = _SHORTENED.get(language, "").split()
    # In `let's` or `one's` only the ending is a function word.
    endings = tuple(word for word in shortened if word.startswith("'") and word != "'t")
    listed |= {word for word in contractions if not word.endswith(endings)}
    halves = {*(word.strip("'") for word in shortened), *_HALVES.get(language, ())}
    return sorted(listed - halves | set(_LACKING.get(language, ())))


@cache
def stop_words(language: str, *, whole_contractions: bool) -> StopList:
    """Return a language's list. Without `whole_contractions`, each half of one is left out anywhere."""
    entries = function_words(language, whole_contractions=whole_contractions)
    # An abbreviation such as `etc.` is not the same as its letters alone.
    words = split_words([entry for entry in entries if not _AT_PUNCTUATION.search(entry)])
    # The words of a phrase may have a meaning alone.
    is_word = to_numpy(pc.binary_length(words.folded)).take(words.codes) > 0
    is_alone = np.bincount(words.documents, is_word).take(words.documents) == 1
    alone = words.folded.take(from_numpy(words.codes[is_alone]))
    if not whole_contractions:
        return StopList(alone, from_strings([]))
    shortened = from_strings(_SHORTENED.get(language, "").split())
    return StopList(alone, pa.concat_arrays([_with_apostrophe(*_around_apostrophes(words)), shortened]))

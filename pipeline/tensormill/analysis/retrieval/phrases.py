"""Finding a phrase in texts: its words in a row, whatever their case, accents and punctuation."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from tensormill.analysis.retrieval.query_syntax import Wanted
from tensormill.recipes.columns import from_numpy, from_strings, positions_in, to_numpy
from tensormill.recipes.words import Words, split_words


def folded_words(text: str) -> list[str]:
    words = split_words([text])
    return list(filter(None, words.folded.take(from_numpy(words.codes)).to_pylist()))


def _fits(words: Words, phrase: Wanted) -> Iterator[np.ndarray]:
    """Yield, for each word of the phrase, a mask of the codes that spell it."""
    wanted = folded_words(phrase.text + phrase.prefix)
    for at, word in enumerate(wanted, 1):
        if phrase.prefix and at == len(wanted):
            yield to_numpy(pc.starts_with(words.folded, word))
        else:
            yield positions_in(words.folded, from_strings([word])) >= 0


def saying(words: Words, phrase: Wanted, texts: int) -> np.ndarray:
    """Return which of the texts have the phrase."""
    is_word = (to_numpy(pc.binary_length(words.folded)) > 0).take(words.codes)
    documents, codes, fits = words.documents[is_word], words.codes[is_word], list(_fits(words, phrase))
    starts = np.arange(max(0, len(codes) - len(fits) + 1))
    for step, is_fitting in enumerate(fits):
        starts = starts[
            is_fitting.take(codes[starts + step]) & (documents[starts + step] == documents[starts])
        ]
    return np.bincount(documents[starts], minlength=texts) > 0


def pattern_of(words: Words, phrase: Wanted) -> re.Pattern[str]:
    """Return a pattern for the phrase as these texts spell it. Words do not keep their places in a text."""
    spellings = (
        words.spelt.take(from_numpy(np.flatnonzero(fits))).to_pylist() for fits in _fits(words, phrase)
    )
    choices = [
        "|".join(map(re.escape, sorted(set(some), key=len, reverse=True))) or "(?!)" for some in spellings
    ]
    # In a script without spaces the words overlap, so there the phrase stands for itself.
    typed = re.escape((phrase.text + phrase.prefix).strip()) or "(?!)"
    return re.compile("|".join([r"[\W_]+".join(f"(?:{choice})" for choice in choices) or "(?!)", typed]))

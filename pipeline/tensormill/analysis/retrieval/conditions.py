"""Which documents a query admits: by the lists of its terms, and for a phrase by their text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from tensormill.analysis.retrieval.matching import Term, holders_of
from tensormill.analysis.retrieval.postings import Postings
from tensormill.recipes.columns import positions_in, to_numpy
from tensormill.recipes.words import Words, split_words
from tensormill.store.contents import Contents

_FIRST_READ, _MOST_READ = 32, 2048


class Test(NamedTuple):
    """A document passes if it has all the terms, and the phrase if there is one."""

    terms: Sequence[Term]
    phrase: str | None = None


class Condition(NamedTuple):
    """A document must pass one of the tests; or, if they exclude, none."""

    tests: Sequence[Test]
    excludes: bool


def admitted(
    conditions: Sequence[Condition],
    allowed: np.ndarray,
    merits: np.ndarray,
    enough: int,
    postings: Postings,
    contents: Contents | None,
) -> np.ndarray:
    """Return a mask of the `allowed` documents that meet the conditions.

    Phrases are looked for in the order of the documents' `merits`, until `enough` have passed.
    """
    allowed, unsettled = allowed.copy(), []
    for tests, excludes in conditions:
        pairs = [(_having(test.terms, postings), test.phrase if contents else None) for test in tests]
        if excludes:
            # Without the text, a phrase of stop words would exclude every document.
            settled = [
                held for (held, phrase), test in zip(pairs, tests, strict=True) if test.terms and not phrase
            ]
            allowed &= ~np.any(settled, axis=0)
        else:
            allowed &= np.any([held for held, _ in pairs], axis=0)
        if any(phrase for _, phrase in pairs):
            unsettled.append((pairs, excludes))
    if not (unsettled and contents):
        return allowed
    rows, passed, size = np.flatnonzero(allowed), np.zeros(0, np.intp), _FIRST_READ
    rows = rows[np.argsort(-merits[rows], kind="stable")]
    while len(rows) and len(passed) < enough:
        batch, rows, size = rows[:size], rows[size:], min(2 * size, _MOST_READ)
        words, passes = split_words(contents.texts_at(batch)), np.ones(len(batch), bool)
        for pairs, excludes in unsettled:
            found = [
                held[batch] & (_saying(words, phrase, len(batch)) if phrase else True)
                for held, phrase in pairs
            ]
            passes &= np.any(found, axis=0) != excludes
        passed = np.append(passed, batch[passes])
    allowed[:] = False
    allowed[passed[:enough]] = True
    return allowed


def _having(terms: Sequence[Term], postings: Postings) -> np.ndarray:
    """Return a mask of the documents that have all the terms, in their own words or aside."""
    has_all = np.ones(postings.documents, bool)
    for documents, _, aside in holders_of(terms, postings):
        has_term = np.zeros(postings.documents, bool)
        has_term[documents] = has_term[aside] = True
        has_all &= has_term
    return has_all


def _saying(words: Words, phrase: str, texts: int) -> np.ndarray:
    """Return which texts have the phrase's words in a row, whatever their case, accents and punctuation."""
    wanted = split_words([phrase])
    sequence = _numbered(wanted, wanted)[1]
    documents, known = _numbered(words, wanted)
    starts = np.arange(max(0, len(known) - len(sequence) + 1))
    for step, word in enumerate(sequence.tolist()):
        starts = starts[(known[starts + step] == word) & (documents[starts + step] == documents[starts])]
    return np.bincount(documents[starts], minlength=texts) > 0


def _numbered(words: Words, wanted: Words) -> tuple[np.ndarray, np.ndarray]:
    """Return each word's text, and its place among the `wanted` or -1."""
    is_word = (to_numpy(pc.binary_length(words.folded)) > 0).take(words.codes)
    return words.documents[is_word], positions_in(words.folded, wanted.folded).take(words.codes[is_word])

"""Which documents a query admits: by the lists of its terms, and for a phrase by their text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.analysis.retrieval.matching import Term, holders_of
from tensormill.analysis.retrieval.phrases import saying
from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.query_syntax import Need, Wanted
from tensormill.recipes.words import split_words
from tensormill.store.contents import Contents

_FIRST_READ, _MOST_READ = 32, 2048


class Test(NamedTuple):
    """A document passes if it has all the terms, and the phrase if there is one."""

    terms: Sequence[Term]
    phrase: Wanted | None = None


class Condition(NamedTuple):
    """Tests of which a document must pass one, or none."""

    tests: Sequence[Test]
    need: Need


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
    binding = [condition for condition in conditions if condition.need != "preferred"]
    found = _meeting(conditions if contents else binding, allowed, merits, enough, postings, contents)
    if found.any() or len(binding) == len(conditions):
        return found
    return _meeting(binding, allowed, merits, enough, postings, contents) if binding else allowed


def _meeting(
    conditions: Sequence[Condition],
    allowed: np.ndarray,
    merits: np.ndarray,
    enough: int,
    postings: Postings,
    contents: Contents | None,
) -> np.ndarray:
    allowed, unsettled = allowed.copy(), []
    for tests, need in conditions:
        excludes = need == "excluded"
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
                held[batch] & (saying(words, phrase, len(batch)) if phrase else True)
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

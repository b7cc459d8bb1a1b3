"""Finding a store's terms for words that are written with other accents than its documents had, or none."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain

from tensormill.recipes.spellings import UNACCENTED, unaccented_words
from tensormill.recipes.tokens import Tokeniser
from tensormill.store.modes import Mode


class AccentVariants:
    """`mode` has the terms that `tokeniser` has made."""

    def __init__(self, tokeniser: Tokeniser, mode: Mode) -> None:
        self._tokeniser, self._mode = tokeniser, mode

    def exist(self, language: str | None) -> bool:
        """Return whether a word can have any term but the one that it gives as it is written."""
        return UNACCENTED in self._mode.columns or self._tokeniser.stems_with_marks(language)

    @cached_property
    def _terms_by_word(self) -> dict[str, list[str]]:
        if UNACCENTED not in self._mode.columns:
            return {}
        rows, words = unaccented_words(self._mode.columns[UNACCENTED])
        found: dict[str, list[str]] = {}
        for word, term in zip(words.to_pylist(), self._mode.texts(rows).tolist(), strict=True):
            found.setdefault(word, []).append(term)
        return found

    def of(self, texts: Sequence[str], language: str | None = None) -> list[dict[str, list[str]]]:
        """Return for each text, by term other than an entity, the terms that it may stand for.

        They are the term itself, those that its words gave in documents where they had accents, and those
        that its words give without any. The mode need not have them.
        """
        found = self._tokeniser.words_by_term(texts, language)
        if not self.exist(language):
            return [{term: [term] for term in terms} for terms in found]
        words = sorted({word for terms in found for spelt in terms.values() for word in spelt})
        bare = dict(zip(words, self._tokeniser.words_by_term(words, language), strict=True))

        def variants(term: str, spelt: set[str]) -> list[str]:
            others = ([*self._terms_by_word.get(word, ()), *bare[word]] for word in sorted(spelt))
            return list(dict.fromkeys(chain([term], *others)))

        return [{term: variants(term, spelt) for term, spelt in terms.items()} for terms in found]

"""Text to counts of terms, by a recipe that a store keeps, so that new text is treated as its own was."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import starmap
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tensormill.kernels.coordinates import merge
from tensormill.recipes.columns import from_numpy, from_strings, positions_in, to_numpy
from tensormill.recipes.entities import (
    UNSETTLED,
    Mentions,
    NameList,
    entity_label,
    entity_spelling,
    entity_types,
    settled_spelling,
    spacy_names,
)
from tensormill.recipes.links import no_links, split_links
from tensormill.recipes.numbering import numbered
from tensormill.recipes.phrases import clause_words, runs_of_words
from tensormill.recipes.short_forms import joined_names
from tensormill.recipes.spellings import with_unaccented
from tensormill.recipes.stems import folded_stems, reads_marks, stems_of, with_marks
from tensormill.recipes.stop_words import StopList, function_words, listed_stop_words, stop_words
from tensormill.recipes.words import Words, split_words
from tensormill.spec.errors import InputError
from tensormill.spec.languages import language_code
from tensormill.store.modes import Mode
from tensormill.store.recipe import TokenRecipe

RULES = 3
"""Which rules a new recipe follows, under its key `rules`. A recipe without that key follows the first.

1. Words are folded before they are stemmed, and the halves of a contraction are stop words anywhere.
2. A stemmer sees the marks that it needs, and a contraction is left out only as a whole.
3. A document's URLs and e-mail addresses are set aside before it is counted. Of the names that spaCy
   finds, short forms join the full one, and each has one type.
"""


class TermCounts(NamedTuple):
    """One entry for each term of each text."""

    documents: np.ndarray
    terms: np.ndarray
    counts: np.ndarray
    labels: pa.Array


class _Tokens(NamedTuple):
    documents: np.ndarray
    codes: np.ndarray
    labels: pa.Array
    """The term of each code, with the empty string for what is left out."""
    spelt: pa.Array


class Tokeniser:
    def __init__(self, recipe: TokenRecipe, *, is_ingesting: bool = False) -> None:
        """While it `is_ingesting`, terms that depend on the whole corpus are left for `settle_terms`."""
        self.recipe, self.rules, self._is_ingesting = recipe, recipe.get("rules", 1), is_ingesting
        if self.rules not in range(1, RULES + 1):
            raise InputError(
                "this store's terms follow rules of a later version: upgrade tensormill to use it"
            )

    @classmethod
    def of_terms(cls, recipe: TokenRecipe, terms: Mode) -> "Tokeniser":
        """Return the tokeniser of a store, which gives an entity the type that it has among `terms`."""
        return cls(
            recipe | {"entity_types": entity_types(terms)} if cls(recipe)._unifies_entities else recipe
        )

    @property
    def needs_settling(self) -> bool:
        """Whether some of its terms depend on the whole corpus."""
        return self._unifies_entities or self.recipe.get("phrases", []) is None

    @cached_property
    def of_words(self) -> "Tokeniser":
        """The same, but finding neither phrases nor entities, which are slow with spaCy."""
        return Tokeniser(self.recipe | {"spacy": None, "names": {}, "phrases": []})

    def set_aside(self, texts: pa.Array) -> tuple[pa.Array, pa.Array]:
        """Return documents without their URLs and e-mail addresses, and those of each between spaces.

        Counting leaves nothing out, since queries and what is set aside are counted too.
        """
        return split_links(texts) if self.rules > 2 else (texts, no_links(len(texts)))

    def count(self, texts: Sequence[str] | pa.Array, language: str | None = None) -> TermCounts:
        return self.count_and_spell(texts, language)[0]

    def count_and_spell(
        self, texts: Sequence[str] | pa.Array, language: str | None = None, listed: Sequence[Mentions] = ()
    ) -> tuple[TermCounts, pa.Array]:
        """Return the counts, and for each label its spellings as one text, which `split_spellings` reads.

        `listed` entities come from beside the text. Each counts once, unless the text names it too.
        """
        words = split_words(texts)
        found = [self._names.find(words)] if self.recipe["names"] else []
        if self.recipe["spacy"]:
            found.append(Mentions.of(self._spacy_mentions(self.recipe["spacy"], texts)))
        terms, is_marked = self._terms(words, language)
        sources = [_Tokens(words.documents, words.codes, terms, pc.utf8_lower(words.spelt))]
        for documents, codes, names in (*found, *listed):
            labels = from_strings(map(entity_label, names))
            sources.append(_Tokens(documents, codes, labels, from_strings(names)))
        counts, spellings = _counted([*sources, *self._phrase_tokens(texts, language)])
        if len(marked := from_numpy(np.flatnonzero(is_marked))):
            owners = positions_in(terms.take(marked), counts.labels)
            spellings = with_unaccented(spellings, owners, words.folded.take(marked))
        return counts, spellings

    def terms_of(self, words: Words, language: str | None) -> pa.Array:
        """Return by code each word's term, or the empty string."""
        return self._terms(words, language)[0]

    def words_by_term(self, texts: Sequence[str], language: str | None = None) -> list[dict[str, set[str]]]:
        """Return each text's terms other than entities, each with the folded words that gave it."""
        words = split_words(texts)
        terms, folded = self.terms_of(words, language).to_pylist(), words.folded.to_pylist()
        found: list[dict[str, set[str]]] = [{} for _ in texts]
        for text, code in zip(words.documents.tolist(), words.codes.tolist(), strict=True):
            if terms[code]:
                found[text].setdefault(terms[code], set()).add(folded[code])
        return found

    def as_phrase(self, text: str, language: str | None = None) -> str | None:
        """Return the term that the whole text is, if it is one of the recipe's phrases."""
        labels = (
            label for found in self._phrase_tokens([text], language) for label in found.labels.to_pylist()
        )
        return next((label for label in labels if label and len(label.split()) == len(text.split())), None)

    def phrases_for(self, entity: str) -> list[str]:
        """Return the entity's name, and each of its aliases."""
        return [entity.partition(":")[2], *self._aliases.get(entity_label(entity), ())]

    def function_terms(self, language: str) -> list[str]:
        """Return the terms that the language's stop words give where they are kept."""
        words = function_words(language, whole_contractions=False)
        return list(self.count([word for word in words if " " not in word], language).labels.to_pylist())

    def stems_with_marks(self, language: str | None) -> bool:
        """Return whether a word may give another term when it is written without its accents."""
        return bool(self.rules > 1 and self.recipe["stem"] and reads_marks(self._code(language)))

    @property
    def _unifies_entities(self) -> bool:
        return self.rules > 2 and bool(self.recipe["spacy"])

    def _spacy_mentions(self, pipeline: str, texts: Sequence[str] | pa.Array) -> Iterator[tuple[int, str]]:
        types, mark = self.recipe.get("entity_types", {}), UNSETTLED if self._is_ingesting else ""
        for at, names in spacy_names(pipeline, texts):
            if not self._unifies_entities:
                yield from ((at, entity_spelling(*name)) for name in names)
                continue
            for spelling in starmap(entity_spelling, joined_names(names)):
                yield at, settled_spelling(spelling, types) or mark + spelling

    def _phrase_tokens(self, texts: Sequence[str] | pa.Array, language: str | None) -> Iterator[_Tokens]:
        """Yield the recipe's phrases, or while those are to be found, every run of words that may be one."""
        takes_all = self._is_ingesting and self.recipe.get("phrases", []) is None
        if not (takes_all or self.recipe.get("phrases")):
            return
        words, owners = clause_words(texts)
        may_link = positions_in(words.folded, self._stop_list.words) < 0
        for clauses, codes, labels, spelt in runs_of_words(words, self._terms(words, language)[0], may_link):
            if not takes_all:
                labels = pc.if_else(pc.is_in(labels, self._phrases), labels, from_strings([""])[0])
            yield _Tokens(owners.take(clauses), codes, labels, spelt)

    @cached_property
    def _phrases(self) -> pa.Array:
        return from_strings(self.recipe.get("phrases") or ())

    def _code(self, language: str | None) -> str:
        return language_code(language or self.recipe["language"])

    @cached_property
    def _aliases(self) -> dict[str, list[str]]:
        return {entity_label(spelling): phrases for spelling, phrases in self.recipe["names"].items()}

    @cached_property
    def _names(self) -> NameList:
        return NameList(self.recipe["names"])

    @cached_property
    def _stop_list(self) -> StopList:
        return listed_stop_words(self.recipe["stop_list"], whole_contractions=self.rules > 1)

    def _terms(self, words: Words, language: str | None) -> tuple[pa.Array, np.ndarray]:
        """Return by code each word's term or the empty string, and whether it was stemmed with marks."""
        language, left_out = self._code(language), self._stop_list
        if self.recipe["stop_words"]:
            left_out = left_out.joined_with(stop_words(language, whole_contractions=self.rules > 1))
        is_kept = positions_in(words.folded, left_out.words) < 0
        is_kept[left_out.contracted(words)] = False
        has_marks = self.stems_with_marks(language)
        forms = with_marks(words, language) if has_marks else words.folded
        terms = forms.take(from_numpy(np.flatnonzero(is_kept)))
        if self.recipe["stem"]:
            terms = (folded_stems if has_marks else stems_of)(terms, language)
        places = np.where(is_kept, np.cumsum(is_kept), 0)
        terms = pa.concat_arrays([from_strings([""]), terms]).take(from_numpy(places))
        if not has_marks:
            return terms, np.zeros(len(is_kept), bool)
        return terms, is_kept & to_numpy(pc.not_equal(forms, words.folded))


def _counted(sources: Sequence[_Tokens]) -> tuple[TermCounts, pa.Array]:
    """Count the terms. If two sources find one in a text, they saw the same mentions: the larger holds."""
    stems, labels = numbered(pa.concat_arrays([source.labels for source in sources]))
    uses = np.concatenate([np.bincount(source.codes, minlength=len(source.labels)) for source in sources])
    uses[to_numpy(pc.binary_length(labels)).take(stems) == 0] = 0
    # Of a term's commonest spellings, the first holds.
    most, commonest = np.zeros(len(labels), np.intp), np.full(len(labels), len(uses))
    np.maximum.at(most, stems, uses)
    leading = np.flatnonzero(uses == most.take(stems))
    np.minimum.at(commonest, stems.take(leading), leading)
    used = np.flatnonzero(most)
    numbers = np.full(len(labels), len(used))
    numbers[used] = np.arange(len(used))

    parts, first = [], 0
    for source in sources:
        by_code = numbers.take(stems[first : (first := first + len(source.labels))])
        parts.append(_uses_by_document(source, by_code, len(used)))
    keys, counts = parts[0]
    if len(parts) > 1:
        more, amounts = (np.concatenate(arrays, axis=-1) for arrays in zip(*parts[1:], strict=True))
        order = np.argsort(-amounts, kind="stable")
        more, amounts = merge(more[:, order], amounts[order], add=False)
        keys, counts = np.concatenate([keys, more], axis=1), np.concatenate([counts, amounts])
    terms, documents = keys.view(np.int32)
    spelt = pa.concat_arrays([source.spelt for source in sources]).take(from_numpy(commonest.take(used)))
    return TermCounts(documents, terms, counts, labels.take(from_numpy(used))), spelt


def _uses_by_document(source: _Tokens, terms: np.ndarray, left_out: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct (term, document) pairs in order, and their counts.

    `terms` has the number of each code's term, or else `left_out`, which is larger than them all.
    """
    bits = int(source.documents.max(initial=0)).bit_length()
    # A batch's pairs usually fit 32 bits, which are sorted twice as fast as 64.
    keys = (terms << bits).astype(np.int32 if (left_out + 1) << bits < 2**31 else np.int64).take(source.codes)
    keys |= source.documents
    keys, counts = np.unique(keys, return_counts=True)
    keys = keys[: np.count_nonzero(keys < left_out << bits)]
    pairs = np.stack([keys >> bits, keys & (1 << bits) - 1], dtype=np.uint32, casting="unsafe")
    return pairs, counts[: len(keys)].astype(np.int32)

"""From texts to vectors: tokenised, weighted and folded in as a model's own documents were."""

import re
import warnings
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, pairwise, repeat, starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from tensormill.analysis.labels import words_of
from tensormill.analysis.retrieval.vectors import Vectors
from tensormill.recipes.accents import AccentVariants
from tensormill.recipes.columns import from_strings, to_numpy
from tensormill.recipes.entities import entity_label
from tensormill.recipes.spellings import spelling_columns
from tensormill.recipes.term_weights import Scheme
from tensormill.recipes.tokens import TermCounts, Tokeniser
from tensormill.recipes.weights import divided_by_norms
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.languages import language_code
from tensormill.spec.wording import some_of
from tensormill.store.models import ModelData, has_term_rows, is_parallel
from tensormill.store.ragged import offsets_of

Weighed = tuple[csr_array, list[list[str]]]
"""A matrix of texts x the model's terms, and for each text the words that were dropped."""


def text_list(texts: Any) -> list[str]:
    listed = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str | bytes) else [texts]
    if wrong := [type(text).__name__ for text in listed if not isinstance(text, str)]:
        raise InputError(f"expected a list of texts, but one item is a {wrong[0]}")
    return listed


def warn_of_unknown(unknown: Iterable[Iterable[str]]) -> None:
    if words := sorted({word for dropped in unknown for word in dropped}):
        message = f"terms that the model does not know are dropped: {some_of(words)}"
        warnings.warn(message, TensormillWarning, stacklevel=3)


def row_norms(matrix: csr_array) -> np.ndarray:
    return np.asarray(np.sqrt(matrix.power(2).sum(axis=1)))


def unit_rows(matrix: csr_array) -> csr_array:
    values = divided_by_norms(matrix.data, np.repeat(row_norms(matrix), np.diff(matrix.indptr)))
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def terms_within(terms: csr_array, span: range) -> csr_array:
    """Return a copy with just the entries whose columns lie in `span`."""
    kept = terms.copy()
    kept.data *= (kept.indices >= span.start) & (kept.indices < span.stop)
    kept.eliminate_zeros()
    return kept


def _plain(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.strip().lower()))


class EntityRows(NamedTuple):
    by_type: dict[str, list[int]]
    by_name: dict[str, list[int]]

    def called(self, name: str) -> list[int]:
        """Return the rows of a name, with or without a type. Spaces, hyphens and underscores are alike."""
        return self.by_name.get(_plain(name), [])


class LookedUp(NamedTuple):
    texts: int
    counted: TermCounts
    words: list[str]
    """How each of its labels was spelt."""
    entries: np.ndarray
    rows: np.ndarray
    """Pairs of an entry of `counted`, in ascending order, and a row of the model that it stands for."""

    @property
    def variants(self) -> np.ndarray:
        """How many rows each entry stands for."""
        return np.bincount(self.entries, minlength=len(self.counted.terms))

    def words_of(self, entries: np.ndarray) -> list[list[str]]:
        """Return for each text the words of those entries that the mask has."""
        words: list[list[str]] = [[] for _ in range(self.texts)]
        for entry in np.flatnonzero(entries).tolist():
            words[self.counted.documents[entry]].append(self.words[self.counted.terms[entry]])
        return words


class Vocabulary:
    """The terms of any model of text, and their weights. Those of a parallel corpus go by language."""

    def __init__(self, model: ModelData) -> None:
        if not (tokens := model.input.recipe.text):
            raise InputError(
                f"this {model.model} model was not fitted to text, so it has no words: "
                "use `ingest text`, and then `fit svd`"
            )
        self.mode, self.tokeniser = model.modes[0], Tokeniser.of_terms(tokens, model.modes[0])
        self.scheme = Scheme.of(model.input)
        if self.scheme.name == "none":  # Ingest may have damped the counts instead.
            self.scheme = self.scheme._replace(name=model.input.recipe.weight)
        self.weights = model.arrays.get("term_weights", np.ones(self.mode.length))
        self.model = model
        self._rows: dict[int, dict[str, int]] = {}

    @cached_property
    def labels(self) -> np.ndarray:
        return self.mode.texts()

    @cached_property
    def languages(self) -> dict[str, range]:
        """Each language's rows, if the corpus was parallel."""
        if not is_parallel(self.model):
            return {}
        names = map(language_code, self.model.input.recipe.parallel)
        return dict(zip(names, starmap(range, pairwise(offsets_of(self.mode).tolist())), strict=True))

    @cached_property
    def trained(self) -> int:
        """The number of the model's own rows. Those of terms that only a collection has come after them."""
        return max((span.stop for span in self.languages.values()), default=self.mode.length)

    @cached_property
    def _untrained(self) -> dict[str, int]:
        """The later rows by usual spelling, since each language's stemmer cuts a name in its own way."""
        rows = np.arange(self.trained, self.mode.length)
        return dict(zip(words_of(self.mode, rows), rows.tolist(), strict=True)) if len(rows) else {}

    def numbers_of(self, languages: Sequence[str] | np.ndarray) -> np.ndarray:
        """Return each language's place among the model's, or -1."""
        places = {name: number for number, name in enumerate(self.languages)}
        return np.fromiter(map(places.get, languages, repeat(-1)), np.int64, len(languages))

    def number_of(self, language: str | None) -> int:
        if (number := int(self.numbers_of([language_code(language or "")])[0])) < 0:
            problem = f"the model has no language {language}" if language else "give the text's language"
            raise InputError(f"{problem}: it must be one of {', '.join(self.languages)}")
        return number

    def rows(self, labels: Sequence[str], language: str | None) -> np.ndarray:
        """Return the row of each term, or -1."""
        return self.rows_in(labels, self.number_of(language) if self.languages else 0)

    def rows_in(self, labels: Sequence[str], language: int) -> np.ndarray:
        """Return `rows` for a language by number. One that the model lacks has only a collection's terms."""
        if language not in self._rows:
            spans = [*(self.languages.values() or [range(self.trained)]), range(0)]
            rows = np.r_[self.trained : self.mode.length, spans[language].start : spans[language].stop]
            self._rows[language] = dict(zip(self.labels[rows].tolist(), rows.tolist(), strict=True))
        return np.fromiter(map(self._rows[language].get, labels, repeat(-1)), np.int64, len(labels))

    def find(self, name: str, language: str | None) -> int:
        """Return the row of an entity, of a word or of a stem as it is stored; or -1."""
        if ":" in name:
            return int(self.rows([entity_label(name)], language)[0])
        if phrase := self.tokeniser.as_phrase(name, language):
            return int(self.rows([phrase], language)[0])
        words = self.tokeniser.of_words.count([name], language).labels.to_pylist()
        rows = self.rows([*(words if len(words) == 1 else []), name.strip().lower()], language).tolist()
        if len(words) == 1:
            rows[1:1] = self.rows_by_term([name], language)[0][words[0]]
        return next((row for row in rows if row >= 0), -1)

    @cached_property
    def _variants(self) -> AccentVariants:
        return AccentVariants(self.tokeniser, self.mode)

    def rows_by_term(self, texts: Sequence[str], language: str | None) -> list[dict[str, list[int]]]:
        """Return for each text, by term but no entity: its row, and those of its words with other accents."""
        found = self._variants.of(texts, language)
        labels = list({label for terms in found for variants in terms.values() for label in variants})
        rows = dict(zip(labels, self.rows(labels, language).tolist(), strict=True))
        return [
            {term: [rows[name] for name in variants if rows[name] >= 0] for term, variants in terms.items()}
            for terms in found
        ]

    def with_stand_ins(self, rows: np.ndarray, words: Sequence[str], language: str | None) -> np.ndarray:
        """Return the `rows` of terms spelt as `words`. One without a vector gives way, if it can, to the
        row of its word with other accents."""
        lacking = np.flatnonzero((rows < 0) | (rows >= self.trained)).tolist()
        if not (lacking and self._variants.exist(language)):
            return rows
        lacking, rows = [at for at in lacking if not {":", " "} & set(words[at])], rows.copy()
        found = self.rows_by_term([words[at] for at in lacking], language)
        for at, terms in zip(lacking, found, strict=True):
            rows[at] = next((row for row in chain(*terms.values()) if row < self.trained), rows[at])
        return rows

    def entities(self, language: str | None) -> EntityRows:
        labels = list(dict.fromkeys(label for label in self.labels.tolist() if ":" in label))
        found = EntityRows({}, {})
        for label, row in zip(labels, self.rows(labels, language).tolist(), strict=True):
            kind, _, name = label.partition(":")
            if row >= 0:
                found.by_type.setdefault(kind, []).append(row)
                for key in (_plain(name), f"{kind}:{_plain(name)}"):
                    found.by_name.setdefault(key, []).append(row)
        return found

    def look_up(self, texts: Sequence[str], language: str | None, *, as_queries: bool = False) -> LookedUp:
        """Return the terms of documents; or of queries, whose words match with any accents."""
        column = texts if as_queries else self.tokeniser.set_aside(from_strings(texts))[0]
        counted, spellings = self.tokeniser.count_and_spell(column, language)
        labels, words = counted.labels.to_pylist(), spelling_columns(spellings)["word"].tolist()
        rows = self.rows(labels, language)
        rows = np.where(rows < 0, [self._untrained.get(word, -1) for word in words], rows).astype(np.int64)
        if as_queries and self._variants.exist(language):
            entries, rows = self._widened(texts, counted, rows, language)
        else:
            rows = self.with_stand_ins(rows, words, language)[counted.terms]
            entries = np.flatnonzero(rows >= 0)
            rows = rows[entries]
        return LookedUp(len(texts), counted, words, entries, rows)

    def weigh(self, texts: Sequence[str], language: str | None) -> Weighed:
        """Return the weighted terms of documents."""
        found = self.look_up(texts, language)
        terms = self.weighted(found)
        return unit_rows(terms) if self.scheme.unit_length else terms, found.words_of(found.variants == 0)

    def weighted(self, found: LookedUp) -> csr_array:
        """Return the weights of texts x terms, not scaled to unit length."""
        texts, counted, _, entries, rows = found
        # A word that stands for several terms weighs no more than another.
        values = self.scheme.local(counted.counts[entries].astype(np.float64)) / np.sqrt(
            found.variants[entries]
        )
        places = counted.documents[entries], rows
        return csr_array((values * self.weights[rows], places), (texts, self.mode.length))

    def weighted_counts(self, counts: csr_array) -> csr_array:
        """Return the weights of the counts of texts x terms, not scaled to unit length."""
        values = self.scheme.local(counts.data) * self.weights[counts.indices]
        return csr_array((values, counts.indices, counts.indptr), counts.shape)

    def beginning_with(self, prefix: str, language: str | None) -> np.ndarray:
        """Return the rows of the words whose stem or usual spelling begins so."""
        rows = np.flatnonzero(np.any([to_numpy(pc.starts_with(one, prefix)) for one in self._spelt], axis=0))
        labels = [label for label in self.labels[rows].tolist() if not {":", " "} & set(label)]
        rows = self.rows(labels, language)
        return np.unique(rows[rows >= 0])

    @cached_property
    def _spelt(self) -> list[pa.Array]:
        """The terms, and their usual words: a prefix may be longer than its word's stem."""
        return [from_strings(self.labels), from_strings(words_of(self.mode, np.arange(self.mode.length)))]

    def _widened(
        self, texts: Sequence[str], counted: TermCounts, rows: np.ndarray, language: str | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return pairs of an entry of `counted` and a row: its term's in `rows`, and each variant's."""
        variants, labels = self.rows_by_term(texts, language), counted.labels.to_pylist()
        counts = zip(counted.documents.tolist(), counted.terms.tolist(), strict=True)
        pairs = [
            (entry, row)
            for entry, (text, term) in enumerate(counts)
            for row in {int(rows[term]), *variants[text].get(labels[term], ())} - {-1}
        ]
        entries, found = np.array(pairs, np.int64).reshape(-1, 2).T
        return entries, found


class TextSpace:
    """The latent space of an SVD of term x document."""

    def __init__(self, model: ModelData, *, keeps: bool) -> None:
        self.vocabulary = Vocabulary(model)
        if not has_term_rows(model):
            modes = " x ".join(mode.name for mode in model.modes)
            raise InputError(
                f"texts need an SVD whose rows are terms, and this is a {model.model} model of {modes}: "
                "use `fit svd` on its tensor, with --unfold term if that has three modes"
            )
        self.values, self.terms = model.arrays["weights"], Vectors(model.factors[0], keeps=keeps)

    def power(self, exponent: float) -> np.ndarray:
        """Return the singular values to this power. A zero one stays zero."""
        is_live = self.values > 0
        return np.asarray(np.power(self.values, exponent, out=np.zeros(len(is_live)), where=is_live))

    def project(self, terms: csr_array, first: int = 0) -> np.ndarray:
        """Return U'x for each row x, which begins at the `first` term. Only the rows of U in use are read."""
        used = np.unique(terms.indices)
        return np.asarray(terms[:, used] @ self.terms.take(used + first))

    def fold(self, terms: csr_array, projected: np.ndarray) -> np.ndarray:
        """Return U'x / sigma, given U'x. For one of the model's documents that is its row of V."""
        return np.asarray(projected * self.power(-1))

    def finished(self, folded: np.ndarray, languages: np.ndarray) -> np.ndarray:
        """Return the vectors to give out for U'x / sigma, where each x is in one language."""
        return folded

    def vectors(self, terms: csr_array, language: str | None) -> np.ndarray:
        number = self.vocabulary.number_of(language) if self.vocabulary.languages else 0
        return self.finished(self.project(terms) * self.power(-1), np.full(terms.shape[0], number))

    def transform(self, texts: Sequence[str], language: str | None) -> np.ndarray:
        terms, unknown = self.vocabulary.weigh(texts, language)
        warn_of_unknown(unknown)
        return self.vectors(terms, language)

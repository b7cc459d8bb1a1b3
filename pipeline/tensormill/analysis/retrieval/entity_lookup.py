"""Choosing entities, looking for their names in the text, and explaining pairs."""

from collections.abc import Sequence, Sized
from difflib import get_close_matches
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, vstack

from tensormill.analysis.labels import Item, described_documents, words_of
from tensormill.analysis.retrieval.entity_pairs import Entities, Pair, Relations, relations
from tensormill.analysis.retrieval.hits import sought_by
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.matching import Term
from tensormill.analysis.retrieval.ranking import Candidates, Queries
from tensormill.analysis.retrieval.snippets import matches_in, readable, shared_sentence
from tensormill.analysis.retrieval.text_space import warn_of_unknown
from tensormill.analysis.retrieval.vectors import grouping, unit
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.session import session
from tensormill.spec.errors import InputError
from tensormill.spec.options.base import suggestion
from tensormill.spec.options.retrieval import RelateOptions
from tensormill.spec.wording import some_of

_NAMES_AT_ONCE = 1024
_DOCUMENTS_READ, _USUAL_SENTENCE = 30, 150
_WORD = "word:"
_USUAL_TYPES = frozenset(
    ("person", "people", "per", "org", "organisation", "organization", "place", "location", "loc", "gpe")
)
_CLOSE = 0.75
"""How alike a name must be to a type to be taken for a slip of the hand."""


def _singular_and_plural(kind: str) -> list[str]:
    return [kind, f"{kind}s", kind.removesuffix("s")]


class Relating:
    def __init__(self, index: Index, options: RelateOptions, executor: Executor) -> None:
        if not index.model.kind.is_fitted:
            raise InputError("relate needs a model that was fitted to these documents: `fit svd` makes one")
        self.index, self.options, self.executor = index, options, executor
        self.unknown: list[str] = []
        self.rare: set[int] = set()
        self._known = index.vocabulary.entities(options.language)
        self.rows = self._entities(options.rows, options.rows_file)
        has_columns = options.columns or options.columns_file
        self.columns = self._entities(options.columns, options.columns_file) if has_columns else self.rows

    def _of_type(self, name: str) -> list[int] | None:
        spellings = _singular_and_plural(name.strip().lower().removesuffix(":"))
        if (rows := next(filter(None, map(self._known.by_type.get, spellings)), None)) is None:
            return None
        counts = self.index.document_counts
        self.rare.update(row for row in rows if counts[row] < self.options.min_documents)
        return sorted((row for row in rows if row not in self.rare), key=lambda row: -counts[row])

    def _refuse_if_meant_as_type(self, name: str) -> None:
        """Refuse a type that the index lacks. It would be taken for a common word, or be dropped."""
        kind = name.strip().lower().removesuffix(":")
        if ":" in kind or self._known.called(name):
            return
        vocabulary, language = self.index.vocabulary, self.options.language
        row, spellings = vocabulary.find(kind, language), _singular_and_plural(kind)
        columns = [column for column in self.index.model.modes[1].columns if column.casefold() in spellings]
        close = get_close_matches(kind, self._known.by_type, 1, _CLOSE)
        # `palace` is a word, but `persn` is none, and `persone` has only the stem of `person`.
        is_mistyped = close and (row < 0 or row == vocabulary.find(close[0], language))
        looks_like_type = name.rstrip().endswith(":") or _USUAL_TYPES.intersection(spellings)
        if not (is_mistyped or columns or looks_like_type):
            return
        parts = [f"the index has no type {kind!r}{suggestion(kind, close)}", self._types()]
        if columns and not self._known.by_type:
            parts[1] = f"it has no entities: ingest with --entities {kind}={columns[0]}, and fit again"
        if row >= 0:
            parts.append(f"for the plain word, write {_WORD}{kind}")
        raise InputError("; ".join(parts))

    def _types(self) -> str:
        """Return the index's types, or else how to give it some."""
        if types := ", ".join(f"{kind} ({len(rows):,})" for kind, rows in self._known.by_type.items()):
            return f"its types are {types}"
        is_mail = self.index.model.input.recipe.is_mail
        flags = "--names or --spacy" if is_mail else "--entities, --names or --spacy"
        return f"it has no entities: ingest with {flags}, and fit again"

    def _called(self, name: str) -> list[int]:
        """Return the rows of an entity by its label or its bare name, or else that of a word."""
        row = self.index.vocabulary.find(name, self.options.language)
        if ":" in name and row >= 0:
            return [row]
        if name.strip().lower().startswith(_WORD):
            row = self.index.vocabulary.find(name.partition(":")[2], self.options.language)
        if not (rows := self._known.called(name) or ([row] if row >= 0 else [])):
            self.unknown.append(name)
        return rows

    def _entities(self, names: Sequence[str], file: str | None) -> Entities:
        chosen = []
        for name in filter(None, names):
            if (rows := self._of_type(name)) is None:
                self._refuse_if_meant_as_type(name)
                rows = self._called(name)
            chosen += rows
        if file:
            from tensormill.ingest.readers.small_files import read_names

            chosen += [row for name in read_names(file) for row in self._called(name)]
        if not chosen:
            raise InputError(self._why_none_is_chosen())
        terms, space = np.array(list(dict.fromkeys(chosen))), self.index.space
        tagged = self._holders(terms)
        batches = np.split(terms, range(_NAMES_AT_ONCE, len(terms), _NAMES_AT_ONCE))
        in_words, searched = zip(*map(self._name_holders, batches), strict=True)
        return Entities(
            terms,
            words_of(self.index.model.modes[0], terms).tolist(),
            unit(space.terms.take(terms), space.power(self.options.exponent)),
            tagged,
            (tagged + vstack(in_words)).sign(),
            np.concatenate(searched),
        )

    def _why_none_is_chosen(self) -> str:
        if self.unknown:
            return f"the index does not know {some_of(self.unknown)}; {self._types()}"
        if self.rare:
            return f"no such entity is in {self.options.min_documents} documents: lower --min-documents"
        return f"name the types or the entities of the index to relate; {self._types()}"

    def _holders(self, terms: np.ndarray) -> csr_array:
        """Return terms x documents, with 1 where a document has the term."""
        found = self.index.postings.of_terms(terms)
        return csr_array((np.ones(found.nnz, np.int64), found.indices, found.indptr), shape=found.shape)

    def _name_holders(self, terms: np.ndarray) -> tuple[csr_array, np.ndarray]:
        """Return the documents with all words of a name or alias, anywhere; and which names have words."""
        vocabulary, language = self.index.vocabulary, self.options.language
        has_limits = self.index.model.input.summary.get("terms_dropped")
        labels = vocabulary.labels[terms].tolist()
        searched = np.array([":" not in label for label in labels])
        phrases_for = vocabulary.tokeniser.phrases_for
        names = [(at, name) for at in np.flatnonzero(~searched) for name in phrases_for(labels[at])]
        found = vocabulary.rows_by_term([name for _, name in names], language)
        owners, phrases = [], []
        for (at, _), by_term in zip(names, found, strict=True):
            # A word that the index lacks is in no text, unless a frequency limit may have dropped it.
            words = [rows for rows in by_term.values() if rows or not has_limits]
            searched[at] |= bool(words)
            if words and all(words):
                owners.append(at)
                phrases.append(words)
        words = list(chain(*phrases))
        with_word = _sums(words, self._holders(np.fromiter(chain(*words), np.int64))).sign()
        held = _sums(phrases, with_word)
        held.data //= np.repeat(np.fromiter(map(len, phrases), np.int64), np.diff(held.indptr))
        held.eliminate_zeros()
        return grouping(np.array(owners, np.int64), len(terms)) @ held, searched

    def explanation(self, pair: Pair, top: int) -> dict[str, list[Item]]:
        """Return the documents that name both; and those that name one, by closeness to the other."""
        index, sides = self.index, ((self.rows, pair.row), (self.columns, pair.column))
        first, second = (side.named[[at]].toarray()[0] > 0 for side, at in sides)
        scale = index.space.power(self.options.exponent / 2)
        vectors = unit(index.space.terms.take(np.array([side.terms[at] for side, at in sides])), scale)
        groups = {
            "both": (first & second, vectors.mean(axis=0)),
            "row_only": (first & ~second, vectors[1]),
            "column_only": (second & ~first, vectors[0]),
        }
        found = {}
        for name, (allowed, vector) in groups.items():
            candidates = Candidates(index.documents, scale, allowed=allowed)
            (hits,) = candidates.best(Queries(vector[None], np.array([-1])), top, self.executor, -np.inf)
            found[name] = described_documents(index.model.modes[1], hits.rows, score=hits.scores)
            if name == "both":
                for item, sentence in zip(found[name], self._sentences(pair, hits.rows), strict=True):
                    item["sentence"] = sentence
        return found

    def meeting(self, pair: Pair) -> Item:
        """Return a `sentence` that names both, and the document that it is in; or None for each."""
        first, second = self.rows.named[[pair.row]], self.columns.named[[pair.column]]
        tagged = self.rows.tagged[[pair.row]].multiply(self.columns.tagged[[pair.column]])
        both = first.multiply(second) + tagged
        rows = both.indices[np.argsort(-both.data, kind="stable")[:_DOCUMENTS_READ]]
        found = [
            (sentence, row)
            for sentence, row in zip(self._sentences(pair, rows), rows, strict=True)
            if sentence
        ]
        if not found:
            return {"sentence": None, "sentence_in": None}
        # The shortest may be a headline, but the longest is often a table.
        sentence, row = min(found, key=lambda one: abs(len(one[0]) - _USUAL_SENTENCE))
        return {"sentence": sentence, "sentence_in": self.index.model.modes[1].texts(np.array([row]))[0]}

    def _sentences(self, pair: Pair, documents: np.ndarray) -> list[str | None]:
        """Return for each document the sentence in which the two meet, if the index has its text."""
        if not (contents := self.index.model.contents) or not len(documents):
            return [None] * len(documents)
        rows = self.rows.terms[[pair.row]], self.columns.terms[[pair.column]]
        sought = sought_by(self.index, [Term(row, row[:0]) for row in rows])
        texts = list(map(readable, contents.texts_at(documents)))
        found = matches_in(texts, sought, self.index.vocabulary.tokeniser, self.options.language)
        return list(map(shared_sentence, texts, found))


def _sums(groups: Sequence[Sized], rows: csr_array) -> csr_array:
    """Return, for each group in turn, the sum of as many of the `rows` as it has members."""
    sizes = np.fromiter(map(len, groups), np.int64)
    return grouping(np.repeat(np.arange(len(groups)), sizes), len(groups)) @ rows


def matrices(index: Index, options: RelateOptions) -> Relations:
    with session(options) as executor:
        relating = Relating(index, options, executor)
    warn_of_unknown([relating.unknown])
    return relations(relating.rows, relating.columns)

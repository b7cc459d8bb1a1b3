"""From what a user asks for, a text, a document or a term, to the rows of an index."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.conditions import Condition, Test
from tensormill.analysis.retrieval.matching import Term
from tensormill.analysis.retrieval.phrases import folded_words
from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.query_syntax import Need, Query, Wanted
from tensormill.analysis.retrieval.ranking import leading
from tensormill.analysis.retrieval.text_space import LookedUp, Vocabulary
from tensormill.recipes.words import split_words

_LIKENESS_TERMS = 100
"""A document is matched by its heaviest terms. The others would cost most of the time, and change little."""
_LEAST_STEM, _LONGEST_ENDING, _DOCUMENTS_SAMPLED = 2, 6, 50
_LATENT_WORDS = 20
_TYPED = re.compile(r"[^\W\d]\w*:[^\s/:]")
_NO_ROWS = np.zeros(0, np.int64)


class Asked(NamedTuple):
    """Queries of one kind."""

    kind: str
    weighted: csr_array
    """queries x terms, as the latent space takes them"""
    terms: list[list[Term]]
    """Each one's terms, as BM25 takes them."""
    unknown: list[list[str]]
    rows: np.ndarray
    """The row of each query that is a document or a term of the index, or -1."""
    language: str | None = None
    queries: Sequence[Query] = ()
    conditions: Sequence[Sequence[Condition]] = ()
    """These two are of texts alone."""

    def phrases(self, query: int, needs: Collection[Need]) -> list[Wanted]:
        """Return what a query with one of these needs looks for in the text itself."""
        conditions = self.conditions[query] if self.conditions else ()
        return [test.phrase for tests, need in conditions if need in needs for test in tests if test.phrase]


class Asking(NamedTuple):
    vocabulary: Vocabulary
    postings: Postings
    language: str | None

    def texts(self, queries: Sequence[Query]) -> Asked:
        texts = [
            " ".join(item.text for item in query.sought if self._entity(item) is None) for query in queries
        ]
        found = self.vocabulary.look_up(texts, self.language, as_queries=True)
        (terms, unknown), weighted = self._terms(found), self.vocabulary.weighted(found)
        for at, item in ((at, item) for at, query in enumerate(queries) for item in query.sought):
            term = self._prefix(item.prefix) if item.prefix else self._entity(item)
            if term and term.is_known:
                terms[at].append(term)
                weighted = weighted + self._weights_of(term, at, len(queries))
            elif term:
                unknown[at].append(f"{item.prefix}*")
        known = [[term for term in some if term.is_known] for some in terms]
        conditions, nowhere = list(map(self._conditions, queries)), np.full(len(queries), -1)
        return Asked("text", weighted, known, unknown, nowhere, self.language, queries, conditions)

    def documents(self, rows: np.ndarray) -> Asked:
        counts = self.postings.of_documents(rows)
        weighted, terms = self.vocabulary.weighted_counts(counts), []
        for first, end in zip(counts.indptr[:-1], counts.indptr[1:], strict=True):
            places = leading(np.arange(first, end), weighted.data[first:end], _LIKENESS_TERMS).rows
            terms.append([Term(counts.indices[[at]], _NO_ROWS, float(counts.data[at])) for at in places])
        return Asked("document", weighted, terms, [[] for _ in rows], rows)

    def terms(self, names: Sequence[str], holders: np.ndarray) -> Asked:
        """Return a query for each word or entity. `holders` has how many documents hold each term."""
        rows = np.array([self.vocabulary.find(name, self.language) for name in names])
        if rows.min() < 0:  # No word, but perhaps an entity's bare name: the commonest of that name.
            entities = self.vocabulary.entities(self.language)
            for at in np.flatnonzero(rows < 0).tolist():
                rows[at] = max(entities.called(names[at]), key=holders.item, default=-1)
        (known,) = np.nonzero(rows >= 0)
        weighted = csr_array((np.ones(len(known)), (known, rows[known])), (len(rows), len(holders)))
        terms, unknown = [], []
        for name, row in zip(names, rows.tolist(), strict=True):
            labels = [self.vocabulary.labels[row]] if row >= 0 else self._labels(name)
            aside = self.postings.aside_rows(labels[0]) if len(labels) == 1 else _NO_ROWS
            term = Term(np.array([row]) if row >= 0 else _NO_ROWS, aside)
            terms.append([term] if term.is_known else [])
            unknown.append([] if term.is_known else [name])
        return Asked("term", weighted, terms, unknown, rows, self.language)

    def _labels(self, text: str) -> list[str]:
        return list(self.vocabulary.tokeniser.of_words.count([text], self.language).labels.to_pylist())

    def _terms(self, found: LookedUp) -> tuple[list[list[Term]], list[list[str]]]:
        """Return each text's terms, known or not, and its unknown words."""
        counted, labels = found.counted, found.counted.labels.to_pylist()
        asides = list(map(self.postings.aside_rows, labels))
        groups = np.split(found.rows, np.cumsum(found.variants))
        entries = [
            Term(rows, asides[label], float(uses), labels[label])
            for rows, label, uses in zip(
                groups, counted.terms.tolist(), counted.counts.tolist(), strict=False
            )
        ]
        terms: list[list[Term]] = [[] for _ in range(found.texts)]
        for text, term in zip(counted.documents.tolist(), entries, strict=True):
            terms[text].append(term)
        return terms, found.words_of(np.array([not term.is_known for term in entries], bool))

    def _entity(self, item: Wanted) -> Term | None:
        """Return the entity that the item names as type:name, if the index has it."""
        row = (
            self.vocabulary.find(item.text, self.language)
            if _TYPED.match(item.text) and not item.prefix
            else -1
        )
        return Term(np.array([row]), _NO_ROWS) if row >= 0 else None

    def _prefix(self, text: str) -> Term:
        prefix = next(iter(folded_words(text)), text)
        stems = [prefix[:end] for end in range(max(_LEAST_STEM, len(prefix) - _LONGEST_ENDING), len(prefix))]
        rows = [row for row in self.vocabulary.rows(stems, self.language).tolist() if row >= 0]
        rows = [row for row in rows if self._has_spelling(row, prefix)]
        begun = np.union1d(self.vocabulary.beginning_with(prefix, self.language), np.array(rows, np.int64))
        asides = [self.postings.aside_rows(label) for label in self.vocabulary.labels[rows]]
        return Term(begun, np.concatenate([self.postings.aside_rows(prefix, is_prefix=True), *asides]))

    def _has_spelling(self, row: int, prefix: str) -> bool:
        """Return whether a shorter stem has words that begin so, as `ship` has "shipping" for `shipp`."""
        stem = self.vocabulary.labels[row]
        if not (contents := self.vocabulary.model.contents):
            return self._labels(prefix) == [stem]
        ((documents, counts),) = self.postings.by_term(np.array([row]))
        words = split_words(contents.texts_at(leading(documents, counts, _DOCUMENTS_SAMPLED).rows))
        terms = self.vocabulary.tokeniser.terms_of(words, self.language)
        return stem in terms.filter(pc.starts_with(words.folded, prefix)).to_pylist()

    def _weights_of(self, term: Term, query: int, queries: int) -> csr_array:
        """Return the weights, in one query, of the commonest words that the term stands for."""
        holders = self.vocabulary.model.arrays["document_counts"][term.rows]
        rows = leading(term.rows, holders, _LATENT_WORDS).rows
        counts = csr_array(
            (np.ones(len(rows)), (np.full(len(rows), query), rows)), (queries, self.vocabulary.mode.length)
        )
        return self.vocabulary.weighted_counts(counts) / np.sqrt(max(1, len(rows)))

    def _conditions(self, query: Query) -> list[Condition]:
        conditions = [
            Condition(list(filter(None, map(self._test, items))), need)
            for need, items in query.clauses
            if need != "optional"
        ]
        return [condition for condition in conditions if condition.tests]

    def _test(self, item: Wanted) -> Test | None:
        """Return what a document needs to have the item; None if that is only punctuation."""
        if entity := self._entity(item):
            return Test([entity])
        if not (words := folded_words(item.text + item.prefix)):
            return None
        labels, fitted = self._labels(item.text), self.vocabulary.model.input
        (terms,), _ = self._terms(self.vocabulary.look_up([item.text], self.language, as_queries=True))
        terms = [term for term in terms if term.label in labels]
        terms += [self._prefix(item.prefix)] if item.prefix else []
        if (
            fitted.summary.get("terms_dropped") or fitted.selection
        ):  # The text may have a word that is no term.
            terms = [term for term in terms if len(term.rows)]
        return Test(terms, item if item.is_phrase or not len(terms) == len(words) == 1 else None)

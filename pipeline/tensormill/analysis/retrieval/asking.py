"""From what a user asks for, a text, a document or a term, to the rows of an index."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.conditions import Condition, Test
from tensormill.analysis.retrieval.matching import Term
from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.query_syntax import Item, Query
from tensormill.analysis.retrieval.ranking import leading
from tensormill.analysis.retrieval.text_space import LookedUp, Vocabulary
from tensormill.recipes.columns import from_strings
from tensormill.recipes.words import fold

_LIKENESS_TERMS = 100
"""A document is matched by its heaviest terms. The others would cost most of the time, and change little."""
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


class Asking(NamedTuple):
    vocabulary: Vocabulary
    postings: Postings
    language: str | None

    def texts(self, queries: Sequence[Query]) -> Asked:
        found = self.vocabulary.look_up([query.words for query in queries], self.language, as_queries=True)
        terms, unknown = self._terms(found)
        for at, query in enumerate(queries):
            for prefix in (item.text for item in query.sought if item.kind == "prefix"):
                if (term := self._prefix(prefix)).is_known:
                    terms[at].append(term)
                else:
                    unknown[at].append(f"{prefix}*")
        known = [[term for term in some if term.is_known] for some in terms]
        weighted, nowhere = self.vocabulary.weighted(found), np.full(len(queries), -1)
        conditions = list(map(self._conditions, queries))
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

    def _prefix(self, text: str) -> Term:
        prefix = text.lower() if text.isascii() else fold(from_strings([text]))[0].as_py()
        rows = self.vocabulary.beginning_with(prefix, self.language)
        return Term(rows, self.postings.aside_rows(prefix, is_prefix=True))

    def _conditions(self, query: Query) -> list[Condition]:
        conditions = [
            Condition(list(filter(None, map(self._test, items))), need == "excluded")
            for need, items in query.clauses
            if need != "optional"
        ]
        return [condition for condition in conditions if condition.tests]

    def _test(self, item: Item) -> Test | None:
        """Return what a document needs to have the item; None if that is only punctuation."""
        if item.kind == "prefix":
            return Test([self._prefix(item.text)])
        if not any(map(str.isalnum, item.text)):
            return None
        labels = self._labels(item.text)
        (terms,), _ = self._terms(self.vocabulary.look_up([item.text], self.language, as_queries=True))
        terms = [term for term in terms if term.label in labels]
        if self.vocabulary.model.input.summary.get("terms_dropped"):  # The text may still have such a word.
            terms = [term for term in terms if len(term.rows)]
        is_word = item.kind == "words" and len(terms) == len(labels) == 1
        return Test(terms, None if is_word else item.text)

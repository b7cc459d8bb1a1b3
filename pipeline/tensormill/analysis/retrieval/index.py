"""A text index: queries by text, document or term become vectors, and those are ranked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.build_index import has_language_labels
from tensormill.analysis.retrieval.language_space import LanguageSpace, projecting
from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.ranking import Candidates, Hits, Queries, mix_for
from tensormill.analysis.retrieval.text_space import TextSpace, unit_rows
from tensormill.analysis.retrieval.vectors import NOISE, Vectors, unit
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import machine_memory
from tensormill.spec.errors import InputError
from tensormill.spec.languages import language_code
from tensormill.spec.options.retrieval import ProjectionOptions
from tensormill.spec.wording import some_of
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData, is_parallel

Scaled = tuple[Queries, np.ndarray]
"""Queries, and the scale of each column in comparing them with the candidates."""
_KEPT_SHARE = 0.5


class Asked(NamedTuple):
    """Queries of one kind."""

    kind: str
    terms: csr_array
    """queries x terms, weighted"""
    unknown: list[list[str]]
    rows: np.ndarray
    """The row of each query that is a document or a term of the index, or -1."""
    language: str | None = None


class Index:
    def __init__(self, model: ModelData, memory: int | None = None) -> None:
        """Open the index. What it reads is kept for later queries, if all would fit well in `memory`."""
        size = sum(factor.shape[0] * factor.shape[1] * factor.dtype.itemsize for factor in model.factors)
        size += 16 * sum(part.measure.nnz for part in model.postings)
        keeps = size < _KEPT_SHARE * (machine_memory() if memory is None else memory)
        self.model = model
        self.space = (LanguageSpace if is_parallel(model) else TextSpace)(model, keeps=keeps)
        self.vocabulary, self.documents = self.space.vocabulary, Vectors(model.factors[1], keeps=keeps)
        self.document_counts, norms = model.arrays["document_counts"], model.arrays["document_norms"]
        self.postings = Postings(model.postings, model.modes[0].length, norms, keeps=keeps)

    def projecting(self, options: ProjectionOptions) -> "Index":
        return self if options.is_usual else Index(projecting(self.model, options), 0)

    @cached_property
    def document_rows(self) -> dict[str, int]:
        """Each label's row. A label language:id also goes by its id, if no other language has that."""
        labels = self.model.modes[1].texts().tolist()
        rows = dict(zip(labels, range(len(labels)), strict=True))
        ids = [label.partition(":")[2] for label in labels] if has_language_labels(self.model) else []
        uses = Counter(ids)
        return rows | {id_: row for row, id_ in enumerate(ids) if id_ and uses[id_] == 1 and id_ not in rows}

    def by_text(self, texts: Sequence[str], language: str | None) -> Asked:
        weighed = self.vocabulary.weigh(texts, language, as_queries=True)
        return Asked("text", *weighed, np.full(len(texts), -1), language)

    def by_document(self, labels: Sequence[str], executor: Executor) -> Asked:
        if missing := [label for label in labels if label not in self.document_rows]:
            noun, first = self.model.modes[1].name, next(iter(self.document_rows))
            raise InputError(f"the index has no {noun} {missing[0]!r}; its first is {first!r}")
        rows = np.array([self.document_rows[label] for label in labels])
        return Asked("document", self.postings.of_documents(rows, executor), [[] for _ in labels], rows)

    def by_term(self, names: Sequence[str], language: str | None) -> Asked:
        rows = np.array([self.vocabulary.find(name, language) for name in names])
        if rows.min() < 0:  # No word, but perhaps an entity's bare name: the commonest of that name.
            entities = self.vocabulary.entities(language)
            for at in np.flatnonzero(rows < 0).tolist():
                rows[at] = max(entities.called(names[at]), key=self.document_counts.item, default=-1)
        (known,) = np.nonzero(rows >= 0)
        shape = len(rows), self.model.modes[0].length
        terms = csr_array((np.ones(len(known)), (known, rows[known])), shape)
        unknown = [[name] if row < 0 else [] for name, row in zip(names, rows, strict=True)]
        return Asked("term", terms, unknown, rows, language)

    def stated_languages(self) -> np.ndarray | None:
        """Return the code of each document's language, if they have such a column."""
        columns = {name.casefold(): column for name, column in self.model.modes[1].columns.items()}
        if "language" not in columns:
            return None
        return np.array(list(map(cache(language_code), loaded(columns["language"]))), object)

    def in_languages(self, names: Sequence[str]) -> np.ndarray:
        """Return a mask of the documents that are in any of these languages."""
        if (languages := self.stated_languages()) is None:
            raise InputError("only is for documents that were read with their languages")
        wanted = set(map(language_code, names))
        if absent := sorted(wanted - (present := set(languages))):
            raise InputError(f"no document is in {absent[0]}; their languages are {some_of(sorted(present))}")
        return np.isin(languages, list(wanted))

    def document_scale(self, exponent: float) -> np.ndarray:
        """Return the scale of each column in comparing two documents."""
        return self.space.power(exponent)

    def best_documents(
        self,
        asked: Asked,
        top: int,
        exponent: float,
        blend: float | None,
        executor: Executor,
        allowed: np.ndarray | None = None,
    ) -> Iterator[Hits]:
        queries, scale = self._document_queries(asked, exponent, blend)
        postings = None if blend == 1 else self.postings
        return Candidates(self.documents, scale, postings, allowed).best(queries, top, executor)

    def _document_queries(self, asked: Asked, exponent: float, blend: float | None) -> Scaled:
        terms, is_term = unit_rows(asked.terms), asked.kind == "term"
        scale = self.space.power(exponent / 2 if is_term else exponent)
        vectors, captured = self._vectors(terms, is_term, scale)
        mix = mix_for(captured, 1 - self.model.metrics["relative_error"] ** 2, blend)
        return Queries(vectors, np.full(len(vectors), -1) if is_term else asked.rows, terms, mix), scale

    def best_terms(
        self, asked: Asked, top: int, exponent: float, min_documents: int, executor: Executor
    ) -> Iterator[Hits]:
        is_term = asked.kind == "term"
        scale = self.space.power(exponent if is_term else exponent / 2)
        vectors, _ = self._vectors(unit_rows(asked.terms), is_term, scale)
        queries = Queries(vectors, asked.rows if is_term else np.full(len(vectors), -1))
        allowed = self.document_counts >= min_documents
        return Candidates(self.space.terms, scale, allowed=allowed).best(queries, top, executor)

    def _vectors(self, terms: csr_array, is_term: bool, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return unit vectors (a term's row of U, a text's of V), and how much of each U captures."""
        projected = self.space.project(terms)
        captured = np.square(projected).sum(axis=1)
        vectors = unit(projected if is_term else self.space.fold(terms, projected), scale)
        return vectors, captured * (captured > NOISE**2)

"""A text index: queries by text, document or term become terms and vectors, and documents are ranked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import chain

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.asking import Asked, Asking
from tensormill.analysis.retrieval.counts import count_partitions
from tensormill.analysis.retrieval.language_space import LanguageSpace, projecting
from tensormill.analysis.retrieval.postings import Postings
from tensormill.analysis.retrieval.query_syntax import Query
from tensormill.analysis.retrieval.ranking import Candidates, Hits, Queries
from tensormill.analysis.retrieval.scoring import Question, Scorer
from tensormill.analysis.retrieval.text_space import TextSpace, unit_rows
from tensormill.analysis.retrieval.vectors import NOISE, Vectors, unit
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import machine_memory
from tensormill.engine.execution.session import on_threads
from tensormill.recipes.encoder import encoder_of
from tensormill.spec.errors import InputError
from tensormill.spec.languages import language_code
from tensormill.spec.options.base import ComputeOptions
from tensormill.spec.options.retrieval import ProjectionOptions
from tensormill.spec.wording import some_of
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData, has_language_labels, is_parallel

_KEPT_SHARE = 0.5
_SCORES_AT_ONCE = 1 << 24
_QUERIES_PER_TASK = 32


class Index:
    def __init__(self, model: ModelData, memory: int | None = None) -> None:
        """Open the index. What it reads is kept for later queries, if all would fit well in `memory`."""
        encodings = model.lists.encodings if model.lists else None
        matrices = [*model.factors, *([] if encodings is None else [encodings])]
        size = sum(matrix.shape[0] * matrix.shape[1] * matrix.dtype.itemsize for matrix in matrices)
        size += 2 * model.lists.by_term.nbytes + model.lists.by_aside_term.nbytes if model.lists else 0
        self._keeps = keeps = size < _KEPT_SHARE * (machine_memory() if memory is None else memory)
        self.model = model
        self.space = (LanguageSpace if is_parallel(model) else TextSpace)(model, keeps=keeps)
        self.vocabulary, self.documents = self.space.vocabulary, Vectors(model.factors[1], keeps=keeps)
        self.document_counts = model.arrays["document_counts"]
        self._encodings = None if encodings is None else Vectors(encodings, keeps=keeps)

    @cached_property
    def postings(self) -> Postings:
        """The lists. Those of an index of version 0.1 are made now, in memory."""
        if not (lists := self.model.lists):
            from tensormill.analysis.retrieval.build_index import with_lists

            with on_threads(ComputeOptions.parse({})) as executor:
                lists = with_lists(self.model, count_partitions(self.model), None, None, executor).lists
        assert lists
        return Postings(lists, keeps=self._keeps)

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

    def by_text(self, queries: Sequence[Query], language: str | None) -> Asked:
        return Asking(self.vocabulary, self.postings, language).texts(queries)

    def by_document(self, labels: Sequence[str]) -> Asked:
        if missing := [label for label in labels if label not in self.document_rows]:
            noun, first = self.model.modes[1].name, next(iter(self.document_rows))
            raise InputError(f"the index has no {noun} {missing[0]!r}; its first is {first!r}")
        rows = np.array([self.document_rows[label] for label in labels])
        return Asking(self.vocabulary, self.postings, None).documents(rows)

    def by_term(self, names: Sequence[str], language: str | None) -> Asked:
        return Asking(self.vocabulary, self.postings, language).terms(names, self.document_counts)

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
        """Yield each query's hits. A `blend` is the share of the latent cosine, beside BM25 over the best."""
        vectors, captured, scale = self._document_queries(asked, exponent)
        selves = asked.rows if asked.kind == "document" else np.full(len(vectors), -1)
        encodings = self._encoded(asked) if blend is None else None
        questions = [
            Question(
                asked.terms[at],
                vectors[at],
                captured[at],
                selves[at],
                asked.conditions[at] if asked.conditions else (),
                None if encodings is None else encodings[at],
            )
            for at in range(len(vectors))
        ]
        model, holders = self.model, self.document_counts
        scorer = Scorer(
            self.postings, model.contents, holders, self.documents, scale, self._encodings, allowed
        )
        return self._ranked(asked, questions, scorer, top, blend, executor)

    def _ranked(
        self,
        asked: Asked,
        questions: list[Question],
        scorer: Scorer,
        top: int,
        blend: float | None,
        executor: Executor,
    ) -> Iterator[Hits]:
        if blend:
            return self._blended(questions, scorer, np.full(len(questions), blend), None, top, executor)
        rank = Scorer.by_default if blend is None else Scorer.by_matching
        if len(questions) == 1:  # It reads a few lists and rows, which is no work for a task.
            return iter(rank(scorer, questions, top))
        shared, threads = executor.share(scorer), executor.resources.workers * executor.resources.threads
        step = max(
            1, min(_QUERIES_PER_TASK, len(questions) // threads, _SCORES_AT_ONCE // self.postings.documents)
        )
        calls = [(shared, questions[first : first + step], top) for first in range(0, len(questions), step)]
        return chain.from_iterable(executor.map(rank, calls, "ranking"))

    def _blended(
        self,
        questions: list[Question],
        scorer: Scorer,
        shares: np.ndarray,
        others: csr_array | None,
        top: int,
        executor: Executor,
    ) -> Iterator[Hits]:
        """Yield the best by `shares` of the latent cosine, and the rest of BM25 or else of the `others`."""
        step = max(1, _SCORES_AT_ONCE // self.postings.documents)
        for first in range(0, len(questions), step):
            batch = questions[first : first + step]
            added = np.empty((len(batch), self.postings.documents))
            for at, question in enumerate(batch, first):
                found, allowed = scorer.matched(question, top)
                matching = found.bm25 if others is None else others[[at]].toarray()[0]
                added[at - first] = np.where(allowed, (1 - shares[at]) * matching, -np.inf)
            vectors = np.array([question.vector for question in batch]) * shares[first : first + step, None]
            queries = Queries(vectors, np.full(len(batch), -1), added)
            yield from Candidates(self.documents, scorer.scale).best(queries, top, executor)

    def _document_queries(self, asked: Asked, exponent: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the queries' unit vectors, how much of each the space captures, and the columns' scale."""
        is_term = asked.kind == "term"
        scale = self.space.power(exponent / 2 if is_term else exponent)
        return *self._vectors(unit_rows(asked.weighted), is_term, scale), scale

    def _encoded(self, asked: Asked) -> np.ndarray | None:
        if self._encodings is None or asked.kind == "term":
            return None
        if asked.kind == "document":
            return self._encodings.take(asked.rows).astype(np.float32)
        texts = [" ".join(item.text + item.prefix for item in query.sought) for query in asked.queries]
        return encoder_of(self.model.metrics["encoder"]).encode(texts, as_queries=True)

    def best_terms(
        self, asked: Asked, top: int, exponent: float, min_documents: int, executor: Executor
    ) -> Iterator[Hits]:
        is_term = asked.kind == "term"
        scale = self.space.power(exponent if is_term else exponent / 2)
        vectors, _ = self._vectors(unit_rows(asked.weighted), is_term, scale)
        queries = Queries(vectors, asked.rows if is_term else np.full(len(vectors), -1))
        allowed = self.document_counts >= min_documents
        return Candidates(self.space.terms, scale, allowed=allowed).best(queries, top, executor)

    def _vectors(self, terms: csr_array, is_term: bool, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return unit vectors (a term's row of U, a text's of V), and how much of each U captures."""
        projected = self.space.project(terms)
        captured = np.square(projected).sum(axis=1)
        vectors = unit(projected if is_term else self.space.fold(terms, projected), scale)
        return vectors, captured * (captured > NOISE**2)

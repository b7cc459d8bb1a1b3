"""A user's documents in several languages, indexed by a model of a parallel corpus."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tensormill.analysis.labels import Item
from tensormill.analysis.retrieval.asking import Asked
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.language_space import LEAST_DOCUMENTS, offsets, shifted
from tensormill.analysis.retrieval.ranking import Hits
from tensormill.analysis.retrieval.scoring import Question, Scorer
from tensormill.analysis.retrieval.text_space import row_norms, terms_within, unit_rows
from tensormill.analysis.retrieval.vectors import grouping, unit
from tensormill.engine.execution.executor import Executor
from tensormill.recipes.unfolding import stacked_rows
from tensormill.spec.errors import InputError
from tensormill.store.arrays import loaded
from tensormill.store.contents import Contents
from tensormill.store.lists import Lists
from tensormill.store.models import ModelData, is_parallel
from tensormill.store.modes import Mode
from tensormill.store.ragged import SLICE

Shifts = tuple[np.ndarray, np.ndarray]
"""How far each language's vectors must move, and the language of every document."""
_COVERAGE_POWER = 4
_INHERITED = ("weights", "component_ids", "term_weights", "language_maps", "language_means", "whitening")


def open_index(model: ModelData, memory: int | None = None) -> Index:
    return (Index if model.kind.is_fitted else Collection)(model, memory)


def empty_collection(model: ModelData, layout: dict[str, Any], *, centre: bool) -> ModelData:
    """Return a collection with no documents, which keeps all that it needs of `model`."""
    if not model.kind.is_fitted:
        raise InputError("this is a collection already: `add` gives it more documents")
    if not is_parallel(model):
        raise InputError(
            f"a collection is indexed by a model of a parallel corpus, which this {model.model} is not: "
            "use `ingest text --parallel`, and then `fit parafac2`; `add` extends an index"
        )
    terms = stacked_rows(model.modes) if len(model.modes) > SLICE else model.modes[0]
    languages, rank = model.arrays["language_means"].shape
    arrays = {name: model.arrays[name] for name in _INHERITED if name in model.arrays} | {
        "language_offsets": np.zeros((languages, rank)),
        "language_sums": np.zeros((languages, rank)),
        "language_counts": np.zeros(languages, np.int64),
        "document_counts": np.zeros(terms.length, np.int64),
        "document_norms": np.zeros(0),
    }
    return ModelData(
        "collection",
        (terms, Mode("document", 0, np.zeros(0, object), columns={"language": np.zeros(0, object)})),
        (model.factors[0], np.zeros((0, rank), model.factors[0].dtype)),
        arrays,
        metrics={"indexed_by": model.model, "centre": centre, "languages": {}},
        options=model.options,
        input=replace(model.input, layout=layout),
        contents=Contents(Lists([]), Lists([])),
    )


class Collection(Index):
    @cached_property
    def languages(self) -> np.ndarray:
        """The number of each document's language in the model, or -1."""
        return self.vocabulary.numbers_of(loaded(self.model.modes[1].columns["language"]))

    def recentred(self, vectors: np.ndarray, numbers: np.ndarray, covered: Item) -> tuple[ModelData, Shifts]:
        """Return the model with the means and coverage of these documents too, centred as its own are."""
        arrays, has_vector = self.model.arrays, vectors.any(axis=1)
        members = grouping(numbers[has_vector], len(arrays["language_counts"]))
        uncentred = shifted(vectors, arrays["language_offsets"], numbers)
        sums = arrays["language_sums"] + members @ uncentred[has_vector]
        counts = arrays["language_counts"] + members.sum(axis=1)
        means = offsets(sums, counts) if self.model.metrics["centre"] else np.zeros(sums.shape)
        model = replace(
            self.model,
            arrays=arrays | {"language_sums": sums, "language_counts": counts, "language_offsets": means},
            metrics=self.model.metrics | {"languages": self._described(counts, covered)},
        )
        return model, (arrays["language_offsets"] - means, np.append(self.languages, numbers))

    def _described(self, counts: np.ndarray, covered: Item) -> Item:
        """Return each language's documents and coverage, given that of the newest documents."""
        described = dict(self.model.metrics["languages"])
        for name, new in covered.items():
            old = described.get(name, {"words": 0, "known_share": 0, "unknown": []})
            words, count = old["words"] + new["words"], int(counts[self.vocabulary.number_of(name)])
            described[name] = {
                "documents": count,
                "centred": self.model.metrics["centre"] and count >= LEAST_DOCUMENTS,
                "words": words,
                "known_share": sum(part["words"] * part["known_share"] for part in (old, new)) / words,
                "unknown": (old if old["words"] > new["words"] else new)["unknown"],
            }
        return described

    def document_scale(self, exponent: float) -> np.ndarray:
        if exponent != 1:
            raise InputError("exponent does not apply to a collection, whose vectors are whitened")
        return np.ones(self.documents.width)

    def _document_queries(self, asked: Asked, exponent: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scale = self.document_scale(exponent)
        if asked.kind == "document":
            vectors = self.documents.take(asked.rows)
        else:
            vectors = self.space.vectors(unit_rows(asked.weighted), asked.language)
        return unit(vectors, scale), np.ones(len(vectors)), scale

    def _ranked(
        self,
        asked: Asked,
        questions: list[Question],
        scorer: Scorer,
        top: int,
        blend: float | None,
        executor: Executor,
    ) -> Iterator[Hits]:
        """Yield the hits. By default only untrained words match, as others favour their language."""
        if blend is not None:
            return super()._ranked(asked, questions, scorer, top, blend, executor)
        terms = unit_rows(asked.weighted)
        untrained = terms_within(terms, range(self.vocabulary.trained, terms.shape[1]))
        used = np.unique(untrained.indices)
        coverage = unit_rows(untrained)[:, used].power(2) @ self.postings.of_terms(used).sign()
        shares = 1 - np.square(row_norms(untrained))
        blended = self._blended(questions, scorer, shares, coverage.power(_COVERAGE_POWER), top, executor)
        # A word that is only in URLs is no term of the model, so it has neither a vector nor a coverage.
        return (
            hits if has_terms else scorer.by_matching([question], top)[0]
            for hits, question, has_terms in zip(blended, questions, np.diff(terms.indptr), strict=True)
        )

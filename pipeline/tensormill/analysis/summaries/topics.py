"""What a topic model says: the words of each topic, and which topics go together."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tensormill.analysis.labels import Frame, words_of
from tensormill.analysis.summaries.base import GraphSummary, Summary
from tensormill.analysis.summaries.parts import Graph, Table
from tensormill.analysis.summaries.top_labels import Namer
from tensormill.recipes.weights import divided_by_norms
from tensormill.store.arrays import chunks_of, loaded
from tensormill.store.models import ModelData

_NEIGHBOURS, _LEAST_CORRELATION, _WORDS = 3, 0.1, 3


def distinctiveness(model: ModelData) -> Iterator[np.ndarray]:
    """Yield, for each topic, how likely each term is in it, times how much more so than in the collection."""
    topics = loaded(model.factors[0])
    usual = topics @ model.arrays["weights"]
    return (divided_by_norms(topic * topic, usual) for topic in topics.T)


def topic_words(model: ModelData) -> list[list[str]]:
    """Return the few words by which each topic is known."""
    namer = Namer(model)
    rows = [namer.leading(sizes, _WORDS) for sizes in distinctiveness(model)]
    words = iter(words_of(model.modes[0], np.concatenate(rows)).tolist())
    return [list(islice(words, len(some))) for some in rows]


def topic_edges(model: ModelData) -> Frame:
    """Return edges, strongest first, that join each topic to the few with which it is most correlated."""
    correlation = model.arrays["correlation"] - 2 * np.eye(len(model.component_ids))
    joined = np.zeros(correlation.shape, bool)
    np.put_along_axis(joined, np.argsort(-correlation, axis=1, kind="stable")[:, :_NEIGHBOURS], True, axis=1)
    source, target = np.nonzero(np.triu((joined | joined.T) & (correlation >= _LEAST_CORRELATION)))
    order = np.argsort(-correlation[source, target], kind="stable")
    return {"source": source[order], "target": target[order], "weight": correlation[source, target][order]}


def with_root_correlation(model: ModelData) -> ModelData:
    """Return an LDA model with the `correlation` that a report draws: that of the roots of the shares.

    Roots give little weight to the tiny shares of topics that a document lacks. `TopicSummary.correlation`
    takes logarithms instead, since `match` uses it in place of a CTM's, which is one of logarithms.
    """
    count, rank = model.factors[1].shape
    sums, products = np.zeros(rank), np.zeros((rank, rank))
    for _, shares in chunks_of(model.factors[1]):
        roots = np.sqrt(shares, dtype=np.float64)
        sums, products = sums + roots.sum(axis=0), products + roots.T @ roots
    covariance = (products - np.outer(sums, sums) / count) / count
    spreads = np.sqrt(covariance.diagonal().clip(1e-12))
    return replace(model, arrays=model.arrays | {"correlation": covariance / np.outer(spreads, spreads)})


class TopicSummary(Summary):
    def listing(self, top: int) -> dict[str, Any]:
        scored = zip(self.components(top), self.model.arrays["coherence"].tolist(), strict=True)
        return {"kind": "topics", "components": [topic | {"coherence": score} for topic, score in scored]}

    def correlation(self, is_counted: np.ndarray) -> np.ndarray:
        """Return the correlation of the topics' log shares in the documents that count."""
        from tensormill.models.topics.ctm import correlation_of

        shares = loaded(self.model.factors[1])[is_counted]
        logs = np.log(shares.clip(np.finfo(np.float32).tiny), dtype=float)
        return correlation_of(np.atleast_2d(np.cov(logs, rowvar=False, bias=True)))


class CtmSummary(TopicSummary, GraphSummary):
    def parts(self) -> dict[str, Table]:
        return {"correlation": self._square("correlation", ("first", "second"))}

    def correlation(self, is_counted: np.ndarray) -> np.ndarray:
        return self.model.arrays["correlation"]

    def listing(self, top: int) -> dict[str, Any]:
        ids, words = self.model.component_ids.tolist(), self.graph.nodes["words"]
        links = zip(*(column.tolist() for column in self.graph.edges.values()), strict=True)
        edges = [
            {"source": ids[p], "target": ids[q], "correlation": weight, "words": [words[p], words[q]]}
            for p, q, weight in links
        ]
        return super().listing(top) | {"edges": edges}

    def _graph(self) -> Graph:
        words = np.array([" ".join(words) for words in topic_words(self.model)], object)
        nodes = {"label": self._id_labels(), "words": words, "share": self.weights()}
        return Graph(nodes, topic_edges(self.model), directed=False)

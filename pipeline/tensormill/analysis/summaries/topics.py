"""Which topics go together."""

from typing import Any

import numpy as np

from tensormill.analysis.summaries.graphs import Frame, Graph
from tensormill.analysis.summaries.top_labels import described_rows, largest
from tensormill.store.arrays import loaded
from tensormill.store.models import ModelData

_NEIGHBOURS, _LEAST_CORRELATION, _WORDS = 3, 0.1, 3


def words_of(model: ModelData, rows: np.ndarray) -> np.ndarray:
    """Terms as people know them: a stem's usual spelling."""
    described = described_rows(model.modes, 0, rows)
    words = described.get("word", described["label"])
    return np.where(words == "", described["label"], words)


def topic_words(model: ModelData) -> list[list[str]]:
    """The few words by which each topic is known: likely in it, and more so than in the collection."""
    topics = loaded(model.factors[0])
    usual = topics @ model.arrays["weights"]
    rows = np.array([largest(own * own / usual, _WORDS) for own in topics.T])
    return list(words_of(model, rows.ravel()).reshape(rows.shape).tolist())


def topic_edges(model: ModelData) -> Frame:
    """Each topic is joined to those few with which it is most correlated. The strongest edge is first."""
    correlation = model.arrays["correlation"] - 2 * np.eye(len(model.component_ids))
    joined = np.zeros(correlation.shape, bool)
    np.put_along_axis(joined, np.argsort(-correlation, axis=1, kind="stable")[:, :_NEIGHBOURS], True, axis=1)
    source, target = np.nonzero(np.triu((joined | joined.T) & (correlation >= _LEAST_CORRELATION)))
    order = np.argsort(-correlation[source, target], kind="stable")
    return {"source": source[order], "target": target[order], "weight": correlation[source, target][order]}


def topic_graph(model: ModelData) -> Graph:
    nodes = {
        "label": model.component_ids.astype(str).astype(object),
        "words": np.array([" ".join(words) for words in topic_words(model)], object),
        "share": model.arrays["weights"],
    }
    return Graph(nodes, topic_edges(model), directed=False)


def listed_edges(model: ModelData) -> list[dict[str, Any]]:
    """For `show`."""
    nodes, edges, *_ = topic_graph(model)
    ids, words = model.component_ids.tolist(), nodes["words"]
    return [
        {"source": ids[one], "target": ids[other], "correlation": weight, "words": [words[one], words[other]]}
        for one, other, weight in zip(*(own.tolist() for own in edges.values()), strict=True)
    ]

"""Clusters of documents, each with its words and its centre."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.answers import described_documents
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.kmeans import cluster_vectors
from tensormill.analysis.retrieval.ranking import leading
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.engine.execution.executor import Executor
from tensormill.spec.options.retrieval import ClusterOptions

_WORDS = 10


def _marking_words(holders: csr_array, documents: int, usual: np.ndarray) -> np.ndarray:
    """Those that many of a cluster's documents hold, and more of them than is `usual`."""
    is_marking = holders.data / documents > usual[holders.indices]
    terms, shares = holders.indices[is_marking], holders.data[is_marking] / documents
    return leading(terms, shares * np.log(shares / usual[terms]), _WORDS).rows


def _function_words(vocabulary: Vocabulary) -> np.ndarray:
    """Their rows. A parallel corpus keeps them, but they say nothing of a topic."""
    rows = [np.zeros(0, np.int64)]
    for language in vocabulary.languages:
        rows.append(vocabulary.rows(vocabulary.tokeniser.function_terms(language), language))
    return np.setdiff1d(np.concatenate(rows), -1)


def cluster_documents(
    index: Index, options: ClusterOptions, executor: Executor
) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
    """Return the clusters, and a table of the documents, in which those without a vector have cluster 0."""
    documents, scale = index.model.modes[1], index.document_scale(options.exponent)
    found = cluster_vectors(index.documents, scale, options.clusters, options.seed, options.starts, executor)
    holders = index.postings.by_group(found.clusters, len(found.sums), executor)
    languages = index.stated_languages()
    order = np.argsort(found.clusters, kind="stable")
    _, *groups = np.split(order, found.clusters[order].searchsorted(np.arange(len(found.sums))))
    usual = index.document_counts / documents.length
    usual[_function_words(index.vocabulary)] = 1
    words = [_marking_words(held, len(rows), usual) for held, rows in zip(holders, groups, strict=True)]
    central = [leading(rows, found.cosines[rows], options.top) for rows in groups]
    spelt = iter(index.vocabulary.spellings(np.concatenate(words)))
    described = iter(described_documents(documents, np.concatenate([hits.rows for hits in central])))
    clusters = [
        {
            "cluster": at + 1,
            "documents": len(rows),
            "languages": {} if languages is None else dict(Counter(languages[rows]).most_common()),
            "words": list(dict.fromkeys(next(spelt) for _ in words[at])),
            "central": [next(described) | {"score": score} for score in central[at].scores.tolist()],
        }
        for at, rows in enumerate(groups)
    ]
    table = {"document": documents.texts(), "cluster": found.clusters + 1, "cosine": found.cosines}
    return clusters, table | ({} if languages is None else {"language": languages})

"""`cluster`: the documents of an index or a collection in groups, each with its words and its centre."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.clustering import cluster_vectors
from tensormill.analysis.ranking import leading
from tensormill.api.runs import Run
from tensormill.api.searching import described_documents, index_of
from tensormill.api.text_space import Vocabulary
from tensormill.engine.session import session
from tensormill.spec.search_options import ClusterOptions
from tensormill.store.location import PathLike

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


def cluster(store: Any, output: PathLike | None, options: ClusterOptions, run: Run) -> dict[str, Any]:
    index = index_of(store, options.memory_limit)
    documents, scale = index.model.modes[1], index.document_scale(options.exponent)
    with session(options) as executor:
        found = cluster_vectors(
            index.documents, scale, options.clusters, options.seed, options.starts, executor
        )
        holders = index.postings.by_group(found.clusters, len(found.sums), executor)
    languages = index.stated_languages()
    order = np.argsort(found.clusters, kind="stable")
    without_vector, *groups = np.split(order, found.clusters[order].searchsorted(np.arange(len(found.sums))))
    usual = index.document_counts / documents.length
    usual[_function_words(index.vocabulary)] = 1
    words = [_marking_words(own, len(rows), usual) for own, rows in zip(holders, groups, strict=True)]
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
    result: dict[str, Any] = {"kind": "clusters", "clusters": clusters, "unclustered": len(without_vector)}
    table = {"document": documents.texts(), "cluster": found.clusters + 1, "cosine": found.cosines}
    if output is None:
        return result | {"assignment": dict(zip(table["document"], table["cluster"].tolist(), strict=True))}
    from tensormill.api.result_tables import write_table

    return write_table(
        [table | ({} if languages is None else {"language": languages})], output, options, run, result
    )

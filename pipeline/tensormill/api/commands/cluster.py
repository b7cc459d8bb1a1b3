"""`cluster`: the documents of an index or a collection in groups."""

from collections import Counter
from typing import Any

import numpy as np

from tensormill.analysis.retrieval.answers import described_documents
from tensormill.analysis.retrieval.clusters import function_words, marking_words
from tensormill.analysis.retrieval.kmeans import cluster_vectors
from tensormill.analysis.retrieval.ranking import leading
from tensormill.api.opening import index_of
from tensormill.api.runs import Run
from tensormill.engine.execution.session import session
from tensormill.spec.options.retrieval import ClusterOptions
from tensormill.store.location import PathLike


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
    usual[function_words(index.vocabulary)] = 1
    words = [marking_words(own, len(rows), usual) for own, rows in zip(holders, groups, strict=True)]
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

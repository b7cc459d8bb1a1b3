"""Scoring a collection, in which documents that share an id are translations."""

from typing import Any

import numpy as np

from tensormill.analysis.retrieval.collection import Collection
from tensormill.analysis.retrieval.languages import shifted
from tensormill.analysis.retrieval.translation_scores import NEAREST, Found, sums_found
from tensormill.analysis.retrieval.vectors import unit
from tensormill.engine.execution.executor import Executor, added
from tensormill.spec.errors import InputError

_MOST_QUERIES, _QUERIES_PER_TASK = 10_000, 1_000


def translation_results(collection: Collection, scale: np.ndarray, executor: Executor) -> dict[str, Any]:
    names, model = list(collection.vocabulary.languages), collection.model
    rows = np.flatnonzero(collection.languages >= 0)
    rows = rows[np.argsort(collection.languages[rows], kind="stable")]
    languages = collection.languages[rows]
    queries, versions = _versions(model.modes[1].texts(rows), languages, len(names))

    def found_by(vectors: np.ndarray) -> Found:
        units = executor.share(unit(vectors, scale))
        parts = [
            slice(first, first + _QUERIES_PER_TASK) for first in range(0, len(queries), _QUERIES_PER_TASK)
        ]
        calls = [(units, languages, queries[part], versions[part]) for part in parts]
        return Found(*executor.map_reduce(sums_found, calls, added, "scoring"))

    vectors, offsets = collection.documents.take(rows), model.arrays["language_offsets"]
    found = found_by(vectors)
    uncentred = found_by(shifted(vectors, offsets, languages)) if offsets.any() else found
    pairs = [
        {"from": names[pair[0]], "to": names[pair[1]], "queries": int(sought)}
        | {name: float(own[pair] / sought) for name, own in zip(("p1", "p0", "mp5"), found[1:], strict=True)}
        for pair, sought in np.ndenumerate(found.sought)
        if sought and pair[0] != pair[1]
    ]
    return {
        "documents": len(rows),
        "queries": len(queries),
        **found.overall(),
        "best_mp5": float((versions >= 0).sum(axis=1).clip(max=NEAREST).mean() / NEAREST),
        "uncentred": uncentred.overall(),
        "pairs": pairs,
    }


def translation_groups(labels: np.ndarray) -> np.ndarray:
    """A number for each label language:id, which the versions of one document share."""
    ids = np.array([label.partition(":")[2] or f":{label}" for label in labels], object)
    return np.unique(ids, return_inverse=True)[1]


def _versions(labels: np.ndarray, languages: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have a translation, or a sample of them; and each one's row in every language, or -1."""
    sizes = np.bincount(groups := translation_groups(labels))
    if not len(queries := np.flatnonzero(sizes[groups] > 1)):
        raise InputError(
            "no id occurs in two languages of the collection, so it has no translations to look for; "
            "give --queries and --qrels"
        )
    queries = np.sort(
        np.random.default_rng(0).choice(queries, min(len(queries), _MOST_QUERIES), replace=False)
    )
    table = np.full((len(sizes), count), -1)
    table[groups, languages] = np.arange(len(groups))
    return queries, table[groups[queries]]

"""How well documents find their own translations (Chew, Bader, Kolda and Abdelali 2007).

    P1   the share of documents whose translation is the nearest document of its language
    P0   the mean of 1 / that translation's rank there
    MP5  of a document's five nearest in all languages, itself included, the share that are its versions

Documents that share an id are translations. A tie counts against the translation, so a document with no
known word finds nothing.
"""

from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.retrieval.collection import Collection
from tensormill.analysis.retrieval.language_space import shifted
from tensormill.analysis.retrieval.vectors import unit
from tensormill.engine.execution.executor import Executor, added
from tensormill.spec.errors import InputError

NEAREST, _SCORES = 5, ("p1", "p0", "mp5")
_SCORES_AT_ONCE = 1 << 22
_TIE = 1e-9
_MOST_QUERIES, _QUERIES_PER_TASK = 10_000, 1_000


class ScoreSums(NamedTuple):
    """Sums over queries, by the language of the query and that of the version sought."""

    sought: np.ndarray
    first: np.ndarray
    reciprocal_ranks: np.ndarray
    among_nearest: np.ndarray

    def overall(self) -> dict[str, float]:
        across = ~np.eye(len(self.sought), dtype=bool)
        pairs, queries = self.sought[across].sum(), self.sought.trace()
        return {
            "p1": float(self.first[across].sum() / pairs),
            "p0": float(self.reciprocal_ranks[across].sum() / pairs),
            "mp5": float(self.among_nearest.sum() / queries / NEAREST),
        }


def sums_found(
    units: np.ndarray, languages: np.ndarray, queries: np.ndarray, versions: np.ndarray
) -> np.ndarray:
    """Return the parts of a `ScoreSums`. `units` are in order of their `languages`.

    `versions` has, for each of the rows `queries`, its document's row in every language, or -1.
    """
    count = versions.shape[1]
    edges = languages.searchsorted(np.arange(count + 1))
    sums = np.zeros((len(ScoreSums._fields), count, count))
    step = max(1, _SCORES_AT_ONCE // len(units))
    for first in range(0, len(queries), step):
        rows, sought = queries[first : first + step], versions[first : first + step]
        cosines = units[rows] @ units.T
        sixth = np.partition(cosines, -NEAREST - 1)[:, -NEAREST - 1] if len(units) > NEAREST else -np.inf
        for language in np.flatnonzero(np.diff(edges)):
            least = cosines[np.arange(len(rows)), sought[:, language]] - _TIE
            exists = sought[:, language] >= 0
            ranks = (cosines[:, edges[language] : edges[language + 1]] >= least[:, None]).sum(axis=1).clip(1)
            for total, values in zip(sums, (1, ranks == 1, 1 / ranks, least > sixth), strict=True):
                total[:, language] += np.bincount(languages[rows], exists * values, count)
    return sums


def translation_results(collection: Collection, scale: np.ndarray, executor: Executor) -> dict[str, Any]:
    names, model = list(collection.vocabulary.languages), collection.model
    rows = np.flatnonzero(collection.languages >= 0)
    rows = rows[np.argsort(collection.languages[rows], kind="stable")]
    languages = collection.languages[rows]
    queries, versions = versions_of(translation_groups(model.modes[1].texts(rows)), languages, len(names))
    if not len(queries):
        raise InputError(
            "no id occurs in two languages of the collection, so it has no translations to look for; "
            "give --queries and --qrels"
        )

    def found_by(vectors: np.ndarray) -> ScoreSums:
        units = executor.share(unit(vectors, scale))
        cuts = range(_QUERIES_PER_TASK, len(queries), _QUERIES_PER_TASK)
        batches = zip(np.split(queries, cuts), np.split(versions, cuts), strict=True)
        calls = [(units, languages, *batch) for batch in batches]
        return ScoreSums(*executor.map_reduce(sums_found, calls, added, "scoring"))

    vectors, offsets = collection.documents.take(rows), model.arrays["language_offsets"]
    found = found_by(vectors)
    uncentred = found_by(shifted(vectors, offsets, languages)) if offsets.any() else found
    pairs = [
        {"from": names[pair[0]], "to": names[pair[1]], "queries": int(sought)}
        | {name: float(sums[pair] / sought) for name, sums in zip(_SCORES, found[1:], strict=True)}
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
    """Return a number for each label language:id, which the versions of one document share."""
    ids = np.array([label.partition(":")[2] or f":{label}" for label in labels], object)
    return np.unique(ids, return_inverse=True)[1]


def versions_of(groups: np.ndarray, languages: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that have a translation, and each one's row in each of `count` languages, or -1.

    Of very many such rows, it returns a sample.
    """
    sizes = np.bincount(groups)
    if len(queries := np.flatnonzero(sizes[groups] > 1)) > _MOST_QUERIES:
        queries = np.sort(np.random.default_rng(0).choice(queries, _MOST_QUERIES, replace=False))
    table = np.full((len(sizes), count), -1)
    table[groups, languages] = np.arange(len(groups))
    return queries, table[groups[queries]]

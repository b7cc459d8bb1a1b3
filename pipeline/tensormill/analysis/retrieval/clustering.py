"""Clusters of documents, each with its words and its centre, by spherical k-means (Dhillon and Modha 2001).

Starts are tried on a sample, each seeded by greedy k-means++. The best then goes on over all the vectors,
which are read a block at a time.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.labels import Frame, Item, described_documents, words_of
from tensormill.analysis.retrieval.counts import count_partitions
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.ranking import Hits, leading
from tensormill.analysis.retrieval.text_space import Vocabulary
from tensormill.analysis.retrieval.vectors import Block, Vectors, grouping, unit
from tensormill.analysis.summaries.top_labels import Namer
from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.spec.options.retrieval import ClusterOptions

_WORDS = 10
_SAMPLE, _SAMPLE_PER_CLUSTER = 20_000, 10
_MOST_UNASKED = 100
_COSINES_AT_ONCE = 1 << 21
_TOLERANCE, _MOST_ROUNDS = 1e-5, 100


def _marking_words(holders: csr_array, documents: int, usual: np.ndarray, namer: Namer) -> np.ndarray:
    """Return the terms that many of a cluster's documents hold, and more of them than is `usual`."""
    is_marking = holders.data / documents > usual[holders.indices]
    terms, shares = holders.indices[is_marking], holders.data[is_marking] / documents
    return terms[namer.leading(shares * np.log(shares / usual[terms]), _WORDS, terms)]


def _holders(entries: Entries, clusters: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """Return clusters x terms: how many of each one's documents hold a term. Cluster -1 is left out."""
    terms, documents = entries.where(clusters[entries.indices[1]] >= 0).indices
    return csr_array((np.ones(len(terms)), (clusters[documents], terms)), shape)


def _function_words(vocabulary: Vocabulary) -> np.ndarray:
    """Return the rows of function words. A parallel corpus keeps them, but they say nothing of a topic."""
    rows = [vocabulary.rows(vocabulary.tokeniser.function_terms(name), name) for name in vocabulary.languages]
    return np.setdiff1d(np.concatenate([[-1], *rows]), -1)


def cluster_documents(index: Index, options: ClusterOptions, executor: Executor) -> tuple[list[Item], Frame]:
    """Return the clusters, and a table of the documents, in which those without a vector have cluster 0."""
    documents, scale = index.model.modes[1], index.document_scale(options.exponent)
    found = _kmeans(index.documents, scale, options, executor)
    shape = len(found.sums), index.model.modes[0].length
    holders = executor.over(
        count_partitions(index.model), _holders, executor.share(found.clusters), shape
    ).total("describing")
    languages = index.stated_languages()
    order = np.argsort(found.clusters, kind="stable")
    _, *groups = np.split(order, found.clusters[order].searchsorted(np.arange(len(found.sums))))
    usual = index.document_counts / documents.length
    usual[_function_words(index.vocabulary)] = 1
    namer = Namer(index.model)
    words = [
        _marking_words(held, len(rows), usual, namer) for held, rows in zip(holders, groups, strict=True)
    ]
    central = [leading(rows, found.cosines[rows], options.top) for rows in groups]
    spelt = iter(words_of(index.model.modes[0], np.concatenate(words)))
    listed, scores = Hits.joined(central)
    described = iter(described_documents(documents, listed, score=scores))
    clusters = [
        {
            "cluster": at + 1,
            "documents": len(rows),
            "languages": {} if languages is None else dict(Counter(languages[rows]).most_common()),
            "words": list(dict.fromkeys(next(spelt) for _ in words[at])),
            "central": [next(described) for _ in central[at].rows],
        }
        for at, rows in enumerate(groups)
    ]
    table = {"document": documents.texts(), "cluster": found.clusters + 1, "cosine": found.cosines}
    return clusters, table | ({} if languages is None else {"language": languages})


class Assignment(NamedTuple):
    clusters: np.ndarray
    """Each vector's cluster, or -1 for a zero vector."""
    cosines: np.ndarray
    """Each vector's cosine with its cluster's centre."""
    sums: np.ndarray


def _kmeans(vectors: Vectors, scale: np.ndarray, options: ClusterOptions, executor: Executor) -> Assignment:
    """Return the clusters of the vectors, numbered from the largest."""
    length = vectors.blocks[-1].rows.stop
    count = options.clusters or min(round((length / 2) ** 0.5), _MOST_UNASKED)
    size = max(_SAMPLE, _SAMPLE_PER_CLUSTER * count)
    rows = np.sort(np.random.default_rng(options.seed).choice(length, min(length, size), replace=False))
    sample = unit(vectors.take(rows), scale)
    sample = sample[sample.any(axis=1)]
    if len(sample) < count:
        raise InputError(f"{len(sample):,} document(s) with known words cannot form {count:,} clusters")
    shared = executor.share(sample)
    starts = [(shared, count, (options.seed, start)) for start in range(options.starts)]
    _, centres = max(executor.map(_from_one_start, starts, "starting"), key=lambda tried: round(tried[0], 9))

    def assign(centres: np.ndarray) -> Assignment:
        calls = [(block, scale, centres) for block in vectors.blocks]
        return executor.map_reduce(_assign_block, calls, _joined, "clustering")

    found = _converged(centres, assign)
    sizes = np.bincount(found.clusters[found.clusters >= 0], minlength=count)
    order = np.argsort(-sizes, kind="stable")
    numbers = np.append(np.argsort(order), -1)
    return Assignment(numbers[found.clusters], found.cosines, found.sums[order][: np.count_nonzero(sizes)])


def _from_one_start(units: np.ndarray, count: int, seed: tuple[int, int]) -> tuple[float, np.ndarray]:
    found = _converged(_seeds(units, count, np.random.default_rng(seed)), partial(_assign, units))
    return float(found.cosines.mean()), unit(found.sums)


def _seeds(units: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Return first centres. Each is the best of a few, drawn in proportion to distance from those before."""
    chosen, distances = [], np.full(len(units), 2.0)
    for _ in range(count):
        ends = np.cumsum(distances)
        drawn = ends.searchsorted(generator.random(2 + int(np.log(count))) * ends[-1])
        trials = np.minimum(distances, (1 - units[drawn] @ units.T).clip(0))
        best = int(trials.sum(axis=1).round(9).argmin())
        chosen.append(drawn[best])
        distances = trials[best]
    return units[chosen]


def _converged(centres: np.ndarray, assign: Callable[[np.ndarray], Assignment]) -> Assignment:
    found = assign(centres)
    for _ in range(_MOST_ROUNDS):
        before, found = found.cosines.mean(), assign(unit(found.sums))
        if found.cosines.mean() - before <= _TOLERANCE * abs(before):
            break
    return found


def _assign_block(block: Block, scale: np.ndarray, centres: np.ndarray) -> Assignment:
    return _assign(unit(block.values(), scale), centres)


def _assign(units: np.ndarray, centres: np.ndarray) -> Assignment:
    clusters, cosines = np.empty(len(units), np.int64), np.empty(len(units))
    step = max(1, _COSINES_AT_ONCE // len(centres))
    for first in range(0, len(units), step):
        tile = units[first : first + step] @ centres.T
        clusters[first : first + step], cosines[first : first + step] = tile.argmax(axis=1), tile.max(axis=1)
    sums = grouping(clusters, len(centres)) @ units
    return Assignment(np.where(units.any(axis=1), clusters, -1), cosines, sums)


def _joined(parts: list[Assignment]) -> Assignment:
    clusters, cosines, sums = zip(*parts, strict=True)
    return Assignment(np.concatenate(clusters), np.concatenate(cosines), np.sum(sums, axis=0))

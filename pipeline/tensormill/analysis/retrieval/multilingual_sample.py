"""A seeded sample of a multilingual model's documents, each with all its versions."""

from typing import NamedTuple

import numpy as np

from tensormill.analysis.retrieval.collection import Collection
from tensormill.analysis.retrieval.index import Index
from tensormill.analysis.retrieval.text_space import terms_within
from tensormill.analysis.retrieval.translation_scores import translation_groups
from tensormill.analysis.retrieval.vectors import unit


class Sample(NamedTuple):
    """Some documents of a multilingual model, in random order, with the versions of each side by side."""

    vectors: np.ndarray
    """Their latent vectors, of unit length."""
    labels: np.ndarray
    groups: np.ndarray
    """Versions of one document have one number, counted from 0."""
    languages: np.ndarray
    language_names: list[str]


def sample_documents(index: Index, most: int) -> Sample:
    """Return up to `most` documents. Those with no known word have no vector, and are left out."""
    if isinstance(index, Collection):
        rows, groups = _collected(index, most)
        vectors, languages = index.documents.take(rows), index.languages[rows]
    else:
        rows, groups, vectors, languages = _trained_on(index, most)
    vectors = unit(vectors)
    kept = vectors.any(axis=1)
    labels, numbers = index.model.modes[1].texts(rows[kept]), np.unique(groups[kept], return_inverse=True)[1]
    return Sample(vectors[kept], labels, numbers, languages[kept], list(index.vocabulary.languages))


def _collected(collection: Collection, most: int) -> tuple[np.ndarray, np.ndarray]:
    rows = np.flatnonzero(collection.languages >= 0)
    groups = translation_groups(collection.model.modes[1].texts(rows))
    groups = np.random.default_rng(0).permutation(len(rows))[groups]
    chosen = np.argsort(groups, kind="stable")[:most]
    return rows[chosen], groups[chosen]


def _trained_on(index: Index, most: int) -> tuple[np.ndarray, ...]:
    """Sample the training documents. Each holds all languages, whose terms are projected separately."""
    spans, length = index.vocabulary.languages, index.model.modes[1].length
    rows = np.random.default_rng(0).choice(length, min(length, max(1, most // len(spans))), replace=False)
    terms = index.vocabulary.weighted_counts(index.postings.of_documents(rows))
    vectors = [index.space.vectors(terms_within(terms, span), name) for name, span in spans.items()]
    groups, languages = np.divmod(np.arange(len(rows) * len(spans)), len(spans))
    return rows[groups], groups, np.array(vectors)[languages, groups], languages

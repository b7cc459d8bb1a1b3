"""Clusters of documents, each with its words and its centre."""

import numpy as np
from scipy.sparse import csr_array

from tensormill.analysis.retrieval.ranking import leading
from tensormill.analysis.retrieval.text_space import Vocabulary

_WORDS = 10


def marking_words(holders: csr_array, documents: int, usual: np.ndarray) -> np.ndarray:
    """Those that many of a cluster's documents hold, and more of them than is `usual`."""
    is_marking = holders.data / documents > usual[holders.indices]
    terms, shares = holders.indices[is_marking], holders.data[is_marking] / documents
    return leading(terms, shares * np.log(shares / usual[terms]), _WORDS).rows


def function_words(vocabulary: Vocabulary) -> np.ndarray:
    """Their rows. A parallel corpus keeps them, but they say nothing of a topic."""
    rows = [np.zeros(0, np.int64)]
    for language in vocabulary.languages:
        rows.append(vocabulary.rows(vocabulary.tokeniser.function_terms(language), language))
    return np.setdiff1d(np.concatenate(rows), -1)

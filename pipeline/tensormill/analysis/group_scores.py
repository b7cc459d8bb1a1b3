"""How well two partitions of the same items agree. Groups may have any names: numbers or text."""

import numpy as np
from scipy.sparse import coo_array


def _contingency(first: np.ndarray, second: np.ndarray) -> coo_array:
    """Return how many items each pair of groups shares."""
    rows, columns = (np.unique(groups, return_inverse=True)[1] for groups in (first, second))
    counts = coo_array((np.ones(len(rows)), (rows, columns)))
    counts.sum_duplicates()
    return counts


def _entropy(counts: np.ndarray) -> float:
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def nmi(first: np.ndarray, second: np.ndarray) -> float:
    """Return the normalised mutual information, 2 I(U;V) / (H(U) + H(V)), or 1 if both have one group."""
    counts = _contingency(first, second)
    apart = _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1))
    return float(np.clip(2 * (1 - _entropy(counts.data) / apart), 0, 1)) if apart else 1.0


def accuracy(first: np.ndarray, second: np.ndarray) -> float:
    """Return the share of items that agree, under the best one-to-one matching of the groups."""
    from scipy.optimize import linear_sum_assignment

    counts = _contingency(first, second).toarray()
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(first))

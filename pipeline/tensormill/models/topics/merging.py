"""Fewer topics from more, by joining those that are most alike."""

import numpy as np


def merged(topics: np.ndarray, shares: np.ndarray, rank: int) -> np.ndarray:
    """Join topics by Ward's method on the square roots of their chances: twins and slight ones first."""
    roots, sizes = np.sqrt(topics, dtype=np.float64), shares + 1e-12
    gram, joined = roots.T @ roots, topics.copy()
    is_gone = np.zeros(len(sizes), bool)
    for _ in range(len(sizes) - rank):
        squares = np.where(is_gone, np.inf, gram.diagonal())
        costs = (squares[:, None] + squares - 2 * gram) / (1 / sizes[:, None] + 1 / sizes)
        np.fill_diagonal(costs, np.inf)
        kept, gone = pair = list(divmod(costs.argmin(), len(sizes)))
        parts = sizes[pair] / sizes[pair].sum()
        for columns in (joined, gram, gram.T):
            columns[:, kept] = columns[:, pair] @ parts
        sizes[kept], is_gone[gone] = sizes[pair].sum(), True
    return joined[:, ~is_gone]

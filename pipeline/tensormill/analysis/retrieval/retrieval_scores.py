"""How good one ranking is, by the measures of trec_eval."""

import numpy as np

MEASURES = ("map", "ndcg_10", "precision_10", "reciprocal_rank", "recall")
_CUT = 10


def measures(found: np.ndarray, relevant: np.ndarray) -> list[float]:
    """`found` has each hit's grade, 0 if it is not relevant; `relevant` has all the positive grades."""
    ranks = np.flatnonzero(found) + 1
    return [
        float((np.arange(1, len(ranks) + 1) / ranks).sum() / len(relevant)),
        _discounted(found) / _discounted(np.sort(relevant)[::-1]),
        float((ranks <= _CUT).sum() / _CUT),
        float(1 / ranks[0]) if len(ranks) else 0.0,
        len(ranks) / len(relevant),
    ]


def _discounted(grades: np.ndarray) -> float:
    first = grades[:_CUT]
    return float((first / np.log2(np.arange(len(first)) + 2)).sum())

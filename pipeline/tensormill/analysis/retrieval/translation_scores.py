"""How well documents find their own translations (Chew, Bader, Kolda and Abdelali 2007).

    P1   the share of documents whose translation is the nearest document of its language
    P0   the mean of 1 / that translation's rank there
    MP5  of a document's five nearest in all languages, itself included, the share that are its versions

A tie counts against the translation, so a document with no known word finds nothing.
"""

from typing import NamedTuple

import numpy as np

NEAREST = 5
_SCORES_AT_ONCE = 1 << 22
_TIE = 1e-9


class Found(NamedTuple):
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
    """The parts of a `Found`. `units` are in order of their `languages`.

    `versions` has, for each of the rows `queries`, its document's row in every language, or -1.
    """
    count = versions.shape[1]
    edges, sums = languages.searchsorted(np.arange(count + 1)), np.zeros((len(Found._fields), count, count))
    step = max(1, _SCORES_AT_ONCE // len(units))
    for first in range(0, len(queries), step):
        rows, sought = queries[first : first + step], versions[first : first + step]
        cosines = units[rows] @ units.T
        sixth = np.partition(cosines, -NEAREST - 1)[:, -NEAREST - 1] if len(units) > NEAREST else -np.inf
        for language in np.flatnonzero(np.diff(edges)):
            own, exists = cosines[np.arange(len(rows)), sought[:, language]] - _TIE, sought[:, language] >= 0
            ranks = (cosines[:, edges[language] : edges[language + 1]] >= own[:, None]).sum(axis=1).clip(1)
            for total, values in zip(sums, (1, ranks == 1, 1 / ranks, own > sixth), strict=True):
                total[:, language] += np.bincount(languages[rows], exists * values, count)
    return sums

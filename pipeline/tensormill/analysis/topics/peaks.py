"""Where a topic's share of the documents stands above its share of all the others."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import stdtrit

_FEW_DOCUMENTS, _THIN_PERIOD = 10, 0.1
_FALSE_PEAKS = 0.05
"""The chance of any peak in the whole table, if the groups do not differ."""
_LEAST_ODDS = 1.5
"""In a large corpus any difference is beyond chance, so a peak also multiplies a share's odds by this."""
_RUNS = (1, 2, 4, 8)
"""The numbers of periods that are taken together. A slow rise may be too faint to show in any one."""


class Moments(NamedTuple):
    """A row for each group, and a last one for all documents."""

    documents: np.ndarray
    sums: np.ndarray
    """Of the documents' shares, with a column for each series."""
    squares: np.ndarray
    thread_squares: np.ndarray
    """For each group alone, the sum of its threads' squared lengths. Without threads, its documents."""


class Peak(NamedTuple):
    first: int
    last: int
    """Its groups, which are one unless it is a run of periods."""
    documents: int
    share: float
    elsewhere: float


class Comparison(NamedTuple):
    """Each run of `length` groups against the other documents. Its tables are runs x series."""

    length: int
    documents: np.ndarray
    shares: np.ndarray
    elsewhere: np.ndarray
    is_raised: np.ndarray
    """Where a share is well above that elsewhere, and beyond chance."""

    def peak(self, column: int) -> Peak | None:
        """Return the run with the highest share, of those in which this series is raised."""
        if not (is_raised := self.is_raised[:, column]).any():
            return None
        at = int(np.where(is_raised, self.shares[:, column], 0).argmax())
        shares = self.shares.item(at, column), self.elsewhere.item(at, column)
        return Peak(at, at + self.length - 1, self.documents.item(at), *shares)


def few_documents(counts: np.ndarray, *, are_periods: bool) -> np.ndarray:
    """Return which groups have too few for a peak: under ten, or in a period under a tenth of the mean."""
    return np.asarray(counts < max(_FEW_DOCUMENTS, _THIN_PERIOD * counts.mean() if are_periods else 0))


def compared(moments: Moments, has_few: np.ndarray, *, are_periods: bool) -> list[Comparison]:
    """Return the comparison of each group, and then of longer runs, up to a quarter of the periods."""
    lengths = [length for length in _RUNS if length == 1 or (are_periods and 4 * length <= len(has_few))]
    tests = max(1, int(np.count_nonzero(~has_few))) * len(lengths) * moments.sums.shape[1]
    return [_welch(moments, has_few, length, _FALSE_PEAKS / tests) for length in lengths]


def _welch(moments: Moments, has_few: np.ndarray, length: int, chance: float) -> Comparison:
    """Test each run. Its variance is at least that of all documents, since a few may happen to agree.

    A thread's documents are much alike, so they count as one weighted document (Kish's effective size).
    """

    def by_run(values: np.ndarray) -> np.ndarray:
        return np.asarray(sliding_window_view(values, length, axis=0).sum(axis=-1))

    documents, sums, squares = (by_run(part[:-1]) for part in moments[:3])
    total, all_sums, all_squares = (part[-1] for part in moments[:3])
    counts, others = documents[:, np.newaxis], total - documents[:, np.newaxis]
    shares, elsewhere = sums / counts, (all_sums - sums).clip(0) / others.clip(1)
    usual = (all_squares / total - np.square(all_sums / total)).clip(0)
    variances = np.maximum(squares / counts - np.square(shares), usual)
    effective = np.square(counts) / by_run(moments.thread_squares)[:, np.newaxis]
    errors = np.sqrt(variances / (effective - 1).clip(1) + usual / others.clip(1))
    least = -stdtrit(np.minimum(counts, others).clip(2) - 1, chance) * errors
    is_tested = (by_run(has_few) == 0)[:, np.newaxis] & (others >= _FEW_DOCUMENTS)
    is_large = shares * (1 - elsewhere) >= _LEAST_ODDS * elsewhere * (1 - shares)
    is_raised = is_tested & is_large & (shares - elsewhere > least.clip(1e-6))
    return Comparison(length, documents, shares, elsewhere, is_raised)

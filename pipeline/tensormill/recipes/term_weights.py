"""Term weighting: a count f of term i in document j becomes local(f) * weight_i / norm_j.

    tf-idf       local = 1 + ln f     weight = 1 + ln((n + 1) / (documents_i + 1))
    log-entropy  local = ln(1 + f)    weight = 1 + sum_j p_ij ln p_ij / ln(n + 1),  p_ij = f_ij / sum_j f_ij

higher-order has local = f, and weights from `path_counts`, which needs the whole matrix.
binary-entropy has the weights of log-entropy, and local = 1.
All count one document more than the n that there are, so that no weight is zero, even in a corpus of one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.kernels.coordinates import Tally
from tensormill.recipes.weights import unweigh, weigh
from tensormill.store.recipe import ModelInput

_ENTROPIES = {"log-entropy": "log1p", "binary-entropy": "binary"}
"""The schemes that weight by entropy, with their local weights."""
_LOCALS = _ENTROPIES | {"higher-order": "none"}


class Scheme(NamedTuple):
    name: str = "none"
    """One of those above, or a weight of ingest, which is local alone."""
    exponent: float = 1.0
    """The power to which the terms' weights are raised."""
    unit_length: bool = False

    @classmethod
    def of(cls, fitted: ModelInput) -> "Scheme":
        """Return how a model's fit weighted its terms, which may be not at all."""
        return cls(**fitted.weighting["scheme"]) if fitted.weighting else cls()

    def local(self, counts: np.ndarray) -> np.ndarray:
        if self.name != "tf-idf":
            return weigh(counts, _LOCALS.get(self.name, self.name))
        sizes = np.abs(counts)  # Those below 1 stay as they are, so that none changes its sign.
        return np.copysign(np.minimum(sizes, 1) + np.log(np.maximum(sizes, 1)), counts)

    def counts(self, local: np.ndarray) -> np.ndarray:
        """Return the counts, of 1 or more, that have these local weights. Binary ones are all 1."""
        return (
            np.exp(local - 1) if self.name == "tf-idf" else unweigh(local, _LOCALS.get(self.name, self.name))
        )

    def tally(self, terms: np.ndarray, counts: np.ndarray) -> list[Tally]:
        """Return the sums, by term, that `weights` needs."""
        if self.name not in _ENTROPIES:
            return [Tally.of(terms)]
        sizes = np.abs(counts)
        return [Tally.of(terms, sizes), Tally.of(terms, sizes * np.log(np.where(sizes > 0, sizes, 1)))]

    def weights(self, tallies: Sequence[Tally], terms: int, documents: int) -> np.ndarray:
        sums = [tally.dense(terms) for tally in tallies]
        if self.name not in ("tf-idf", *_ENTROPIES):
            return np.ones(terms)
        if self.name == "tf-idf":
            return (1 + np.log((documents + 1) / (sums[0] + 1))) ** self.exponent
        totals = np.where(sums[0] > 0, sums[0], 1)
        entropy = np.log(totals) - sums[1] / totals
        return (1 - entropy / np.log(documents + 1)).clip(0, 1) ** self.exponent

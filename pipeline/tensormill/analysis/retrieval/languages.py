"""Taking the language out of a document's vector.

A vector of unit length v, in language k, becomes  (v - mean_k) W - offset_k.  The means and the whitening W
are learnt from the training corpus. W shrinks the directions in which translations of one passage differ.
The offsets are the means that then remain in a searched collection, whose subject and style have their own.
"""

from typing import NamedTuple

import numpy as np

LEAST_DOCUMENTS = 20
"""The mean of fewer documents holds more of their topics than of their language."""
_SHRINKAGE = 1.0
"""Times the mean variance, this is added in every direction, so that none is magnified without bound."""


class Whitening(NamedTuple):
    language_means: np.ndarray
    whitening: np.ndarray

    @classmethod
    def none(cls, languages: int, rank: int) -> "Whitening":
        return cls(np.zeros((languages, rank)), np.eye(rank))

    @classmethod
    def learnt_from(cls, passages: np.ndarray) -> "Whitening":
        """`passages` is languages x passages x rank, with a zero vector where a language lacks one."""
        exists = passages.any(axis=2, keepdims=True)
        means = passages.sum(axis=1) / exists.sum(axis=1).clip(1)
        centred = (passages - means[:, None]) * exists
        differences = (centred - centred.sum(axis=0) / exists.sum(axis=0).clip(1)) * exists
        flat = differences.reshape(-1, passages.shape[2])
        variances, directions = np.linalg.eigh(flat.T @ flat / len(flat))
        if variances.mean() < np.finfo(np.float32).eps ** 2:  # The translations agree but for rounding.
            return cls.none(*means.shape)
        scales = (variances / variances.mean() + _SHRINKAGE) ** -0.5
        return cls(means, directions * scales @ directions.T)

    def applied(self, units: np.ndarray, languages: np.ndarray) -> np.ndarray:
        return np.asarray(shifted(units, -self.language_means, languages) @ self.whitening)


def shifted(vectors: np.ndarray, shifts: np.ndarray, languages: np.ndarray) -> np.ndarray:
    """Each vector plus its language's shift. A zero vector stands for no known word, and stays zero."""
    return np.asarray(vectors + shifts[languages] * vectors.any(axis=1, keepdims=True))


def offsets(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each language's mean. One with too few documents takes the others', to stay level with them."""
    is_sound = counts >= LEAST_DOCUMENTS
    if not is_sound.any():
        return np.zeros(sums.shape)
    means = sums / counts.clip(1)[:, None]
    return np.asarray(np.where(is_sound[:, None], means, means[is_sound].mean(axis=0)))

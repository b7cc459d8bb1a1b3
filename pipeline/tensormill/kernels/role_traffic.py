"""Giving each label to one DEDICOM role, and summing the model's cells from role to role."""

from collections.abc import Iterator

import numpy as np

LEAST_LOADING = 1e-9
"""In a unit column, less than this is rounding."""
_TIE = 1e-9
_BATCH_ROWS = 1 << 14


def _batches(loadings: np.ndarray) -> Iterator[np.ndarray]:
    for first in range(0, len(loadings), _BATCH_ROWS):
        yield np.asarray(loadings[first : first + _BATCH_ROWS], np.float64)


def strongest_roles(loadings: np.ndarray) -> np.ndarray:
    """Return each row's first column of largest magnitude. A row of zeros gets the rank."""
    rank, found = loadings.shape[1], [np.zeros(0, np.int32)]
    for sizes in map(np.abs, _batches(loadings)):
        peaks = sizes.max(axis=1)
        strongest = (sizes >= (1 - _TIE) * peaks[:, None]).argmax(axis=1)
        found.append(np.where(peaks > LEAST_LOADING, strongest, rank).astype(np.int32))
    return np.concatenate(found)


def member_sums(loadings: np.ndarray, mixer: np.ndarray) -> np.ndarray:
    """Return, per role, the sum of its members' rows a, and in one more column that of `a @ mixer @ a`."""
    rank = len(mixer)
    sums = np.zeros((rank, rank + 1))
    for rows in _batches(loadings):
        members = strongest_roles(rows) == np.arange(rank)[:, None]
        sums += members @ np.column_stack([rows, np.einsum("ip,ip->i", rows @ mixer, rows)])
    return sums


def summed_mixer(flow: np.ndarray, activity: np.ndarray) -> np.ndarray:
    """Return the sum of D_k R D_k over all slices."""
    return np.asarray(flow * np.matmul(activity.T, activity, dtype=np.float64))


def traffic_from(sums: np.ndarray, mixer: np.ndarray, skips_diagonal: bool) -> np.ndarray:
    """Return at [p, q] the sum of `A @ mixer @ A'` from role p to role q, given the `member_sums`."""
    traffic = sums[:, :-1] @ mixer @ sums[:, :-1].T
    if skips_diagonal:
        traffic -= np.diag(sums[:, -1])
    # A role of one member has no cell but the skipped one, and is left with the rounding of that.
    rounding = 1e-12 * (np.abs(sums[:, :-1]) @ np.abs(mixer) @ np.abs(sums[:, :-1].T))
    return np.where(np.abs(traffic) > rounding, traffic, 0.0)


def traffic_weights(traffic: np.ndarray) -> np.ndarray:
    """Return, per role, the mean of what it sends and what it receives, each pair of roles by magnitude."""
    halves = np.abs(traffic) / 2
    return np.asarray(halves.sum(axis=0) + halves.sum(axis=1))

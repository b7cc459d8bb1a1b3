"""Vector autoregressions with planted clusters, and the grid of cases on which their recovery is scored."""

from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import eigs

RADIUS, DISCARDED = 0.9, 200


class Case(NamedTuple):
    series: int
    clusters: int
    points: int
    across: float
    """The chance of an edge between clusters."""
    inside: float = 0.5
    lags: int = 1
    growth: float = 1
    """Each cluster is this many times the size of the one before."""
    missing: float = 0


# Both lists and the seeds were fixed before any default was tuned. Tuning uses seeds from 1,000 up.
GRID = [
    Case(*size, points, across)
    for size, points, across in product([(32, 4), (96, 6), (256, 8)], [100, 300, 1000], [0.03, 0.08, 0.15])
]
VARIANTS = [
    Case(96, 4, 300, 0.03, growth=1.7),
    Case(96, 4, 300, 0.03, lags=2),
    Case(96, 4, 300, 0.03, missing=0.2),
    Case(256, 4, 300, 0.005, inside=0.08),
]
SEEDS = range(3)


def generate(case, seed):
    """Series x time with its gaps masked, each series' cluster, and the true graph as effect x cause."""
    generator = np.random.default_rng([seed, case.series, case.points, round(1000 * case.across)])
    ends = np.cumsum(case.growth ** np.arange(case.clusters))
    truth = generator.permutation(
        np.searchsorted(ends / ends[-1], (np.arange(case.series) + 0.5) / case.series)
    )
    chances = (np.where(truth == cluster, case.inside, case.across) for cluster in truth)
    graph = scipy.sparse.vstack(
        [scipy.sparse.csr_array([generator.random(case.series) < row]) for row in chances]
    )
    effects = [graph.astype(float) for _ in range(case.lags)]
    for effect in effects:
        effect.data = generator.uniform(0.3, 1, effect.nnz) * generator.choice([-1, 1], effect.nnz)
    shift = scipy.sparse.eye_array((case.lags - 1) * case.series, case.lags * case.series)
    scale = RADIUS / _spectral_radius(scipy.sparse.vstack([scipy.sparse.hstack(effects), shift]))
    # Scaling lag u by the u-th power scales every eigenvalue of the companion matrix alike.
    step = scipy.sparse.hstack([effect * scale**lag for lag, effect in enumerate(effects, 1)], "csr")
    values = generator.normal(size=(DISCARDED + case.points, case.series))
    for at in range(case.lags, len(values)):
        values[at] += step @ values[at - case.lags : at][::-1].ravel()
    values = values[DISCARDED:].T
    return np.ma.array(values, mask=generator.random(values.shape) < case.missing), truth, graph


def _spectral_radius(matrix):
    if matrix.shape[0] <= 1000:
        return np.abs(np.linalg.eigvals(matrix.toarray())).max()
    return np.abs(eigs(matrix, 6, v0=np.ones(matrix.shape[0]), tol=1e-2, return_eigenvectors=False)).max()

"""A flat map of a few hundred vectors, by t-SNE (van der Maaten and Hinton 2008)."""

import numpy as np
from scipy.spatial import KDTree

_PERPLEXITY, _BISECTIONS = 30, 25
_ROUNDS, _EXAGGERATED_ROUNDS, _EXAGGERATION = 350, 100, 6
_NUDGES, _LEAST_GAP = 30, 0.012


def _affinities(units: np.ndarray) -> np.ndarray:
    """Return t-SNE's P. Each row's Gaussian is narrowed until it spans about `_PERPLEXITY` neighbours."""
    count = len(units)
    distances = 1 - units @ units.T + 2 * np.eye(count, dtype=units.dtype)
    distances -= distances.min(axis=1, keepdims=True)
    wanted, log_sharpness = np.log(min(_PERPLEXITY, max(1, count / 4))), np.zeros((count, 1), units.dtype)
    for step in 8 * 0.6 ** np.arange(_BISECTIONS, dtype=units.dtype):
        energies = (distances * np.exp(log_sharpness)).clip(max=50)
        near = np.exp(-energies)
        np.fill_diagonal(near, 0)
        total = near.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (near * energies).sum(axis=1, keepdims=True) / total
        log_sharpness += np.where(entropy > wanted, step, -step)
    near /= total
    return np.asarray((near + near.T) / (2 * count))


def _parted(points: np.ndarray) -> np.ndarray:
    """Return the points nudged apart, since near twins would be drawn one on top of another."""
    points = points / (np.ptp(points, axis=0) + 1e-9)
    for _ in range(_NUDGES):
        first, second = KDTree(points).query_pairs(_LEAST_GAP, output_type="ndarray").T
        apart = points[first] - points[second]
        push = apart * (_LEAST_GAP / np.linalg.norm(apart, axis=1, keepdims=True).clip(1e-9) - 1) / 4
        np.add.at(points, first, push)
        np.subtract.at(points, second, push)
    return points


def embedded(units: np.ndarray) -> np.ndarray:
    """Return two coordinates for each of two or more unit vectors."""
    affinities = _affinities(units.astype(np.float32))
    points = np.random.default_rng(0).normal(0, 1e-2, (len(units), 2)).astype(np.float32)
    move, rate = np.zeros_like(points), len(units) / _EXAGGERATION
    for number in range(_ROUNDS):
        is_early = number < _EXAGGERATED_ROUNDS
        squares = np.square(points).sum(axis=1)
        kernel = 1 / (1 + (squares + squares[:, None] - 2 * points @ points.T).clip(0))
        np.fill_diagonal(kernel, 0)
        pull = ((_EXAGGERATION if is_early else 1) * affinities - kernel / kernel.sum()) * kernel
        gradient = pull.sum(axis=1, keepdims=True) * points - pull @ points
        move = (0.5 if is_early else 0.9) * move - rate * (1 if is_early else 4) * gradient
        points += move
    return _parted(points)

"""The start of a decomposition: spectral clusters of the squared coefficients of one regression."""

import numpy as np
import scipy.linalg
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigsh

from tensormill.models.shared.k_means import lloyd, nearest

_DENSE_ROWS = 400


def affinities(parents: np.ndarray, coefficients: np.ndarray) -> csr_array:
    count, width = parents.shape
    weights = np.square(coefficients[:, 1:]).sum(axis=2).ravel()
    places = np.repeat(np.arange(count), width - 1), parents[:, 1:].ravel()
    directed = csr_array((weights, places), (count, count))
    return directed + directed.T


def embedding(affinity: csr_array, rank: int) -> np.ndarray:
    """Return the leading eigenvectors of the normalised affinities.

    The mean degree is added to each, or a few series that only touch each other would take an eigenvector.
    """
    count = affinity.shape[0]
    degrees = affinity.sum(axis=1)
    if not degrees.any():
        return np.eye(rank)[np.arange(count) % rank]
    scales = (degrees + degrees.mean()) ** -0.5
    affinity = (affinity * scales * scales[:, None]).tocsr()
    if count <= max(_DENSE_ROWS, 4 * rank):
        return scipy.linalg.eigh(affinity.toarray(), subset_by_index=(count - rank, count - 1))[1]
    start = np.random.default_rng(0).random(count)
    return eigsh(affinity, rank, which="LA", v0=start, tol=1e-6)[1]


def spectral_clusters(vectors: np.ndarray, seed: tuple[int, ...] | None = None) -> np.ndarray:
    """Cluster the rows at unit length by k-means, from the pivots of their QR factors or random rows."""
    count, rank = vectors.shape
    if seed is None:
        firsts = scipy.linalg.qr(vectors.T, mode="r", pivoting=True)[1][:rank]
    else:
        firsts = np.random.default_rng(seed).choice(count, rank, replace=False)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return nearest(units, lloyd(units, units[firsts]))


def filled(clusters: np.ndarray, affinity: csr_array, rank: int) -> np.ndarray:
    """Return the clusters, with the largest split in two for each one that is empty."""
    clusters = clusters.copy()
    for empty in np.setdiff1d(np.arange(rank), clusters):
        members = np.flatnonzero(clusters == np.bincount(clusters).argmax())
        clusters[members[halves(affinity[members][:, members], 2) == 1]] = empty
    return clusters


def halves(affinity: csr_array, pieces: int) -> np.ndarray:
    """Return spectral clusters, joined by average linkage until two are left.

    Of three or more clusters, a single eigenvector would often cut through one.
    """
    _, clusters = np.unique(spectral_clusters(embedding(affinity, pieces)), return_inverse=True)
    if clusters.max() < 2:
        return clusters
    means = np.eye(clusters.max() + 1)[clusters] / np.bincount(clusters)
    links = (means.T @ (affinity @ means))[np.triu_indices(means.shape[1], 1)]
    return cut_tree(linkage(links.max() - links, "average"), 2)[clusters, 0]

"""Groups of items that pairs link."""

import numpy as np


def first_linked(count: int, these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """For each of `count` items, the first that a chain of the given pairs leads to."""
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(these), bool), (these, those)), shape=(count, count))
    groups = csgraph.connected_components(links, directed=False)[1]
    return np.asarray(np.unique(groups, return_index=True)[1][groups])

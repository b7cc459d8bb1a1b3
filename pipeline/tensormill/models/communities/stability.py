"""How well other starts agree with an answer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.models.shared.algebra import reciprocal


def overlaps(assignment: np.ndarray, other: np.ndarray, rank: int) -> np.ndarray:
    """Return each community's Jaccard overlap with the likest in the `other` assignment (Hennig 2007)."""
    width = rank + 1
    shared = np.bincount(assignment % width * width + other % width, minlength=width**2).reshape(width, -1)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return np.asarray((shared * reciprocal(either))[:rank, :rank].max(axis=1))


def stability_of(assignment: np.ndarray, others: Sequence[np.ndarray], rank: int) -> dict[str, Any] | None:
    """Return the mean overlap with the `others`, for each community and over the nodes that have one."""
    sizes = np.bincount(assignment[assignment >= 0], minlength=rank)
    if not others or not sizes.any():
        return None
    by_community = np.mean([overlaps(assignment, other, rank) for other in others], axis=0)
    return {
        "agreement": float(by_community @ sizes / sizes.sum()),
        "starts": len(others),
        "communities": by_community.tolist(),
    }

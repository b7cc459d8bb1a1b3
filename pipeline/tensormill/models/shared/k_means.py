"""k-means on points that one task can hold."""

import numpy as np

_MOST_ROUNDS = 30


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the number of each point's nearest centre."""
    return np.asarray((2 * points @ centres.T - np.square(centres).sum(axis=1)).argmax(axis=1))


def lloyd(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Return the centres that these first ones move to. One that loses all its points stays where it is."""
    # SciPy's kmeans2 never stops early, and it warns of an empty cluster.
    clusters = nearest(points, centres)
    for _ in range(_MOST_ROUNDS):
        members = np.eye(len(centres))[clusters]
        sizes = members.sum(axis=0)[:, None]
        centres = np.where(sizes, members.T @ points / sizes.clip(1), centres)
        before, clusters = clusters, nearest(points, centres)
        if (before == clusters).all():
            break
    return centres


def k_means(points: np.ndarray, count: int, starts: int, seed: tuple[int, ...]) -> np.ndarray:
    """Return the centres that lie closest to the points, of several starts by greedy k-means++."""
    generator = np.random.default_rng(seed)
    tried = np.array([lloyd(points, _first_centres(points, count, generator)) for _ in range(starts)])
    errors = np.array([np.square(points - centres[nearest(points, centres)]).sum() for centres in tried])
    return np.asarray(tried[_first_lowest(errors)])


def _first_centres(points: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    """Return points of which each is the best of a few, drawn by squared distance from those before."""
    squares, chosen = np.square(points).sum(axis=1), list[int]()
    distances = np.full(len(points), 4 * squares.max())
    for _ in range(count):
        ends = np.cumsum(distances)
        lots = generator.random(2 + int(np.log(count)) if chosen else 1)
        drawn = np.asarray(ends.searchsorted(lots * ends[-1]))
        trials = (squares[drawn, None] + squares - 2 * points[drawn] @ points.T).clip(0, distances)
        best = _first_lowest(trials.sum(axis=1))
        chosen.append(drawn[best])
        distances = trials[best]
    return points[chosen]


def _first_lowest(errors: np.ndarray) -> int:
    """Return the first that is lowest but for rounding, so that a tie does not fall with the plan."""
    return int(np.argmax(errors <= errors.min() * (1 + 1e-6)))

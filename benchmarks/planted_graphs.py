"""Graphs with planted communities. Each maker takes a generator, and returns the views and the groups."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array, triu
from sklearn import datasets
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph

NODES = 800
UNEQUAL = (0.5, 0.27, 0.15, 0.08)


def _drawn(generator, rates, degree):
    edges = generator.random(rates.shape) < rates * degree / rates.sum(axis=1).mean()
    return csr_array(np.triu(edges, 1) * 1.0)


def blocks(generator, views, shares=(0.25,) * 4, *, skewed=False, nodes=NODES):
    """A block model. Each view is a mean degree, and how much likelier an edge is within each block."""
    groups = generator.choice(len(shares), nodes, p=shares)
    activity = np.minimum(1 + generator.pareto(1.8, nodes), 30) if skewed else np.ones(nodes)
    pairs, found = np.outer(activity, activity), []
    for degree, ratio in views:
        rates = 1 + np.eye(len(shares)) * (np.asarray(ratio) - 1)
        found.append(_drawn(generator, rates[groups][:, groups] * pairs, degree))
    return found, groups


def nearest_neighbours(points, count=10):
    graph = kneighbors_graph(points, count)
    return csr_array(triu(graph.maximum(graph.T), 1))


def shapes(generator, make, **options):
    points, groups = make(NODES, random_state=int(generator.integers(1000)), **options)
    return [nearest_neighbours(points)], groups


def _clouds(generator, shares, apart):
    groups = generator.choice(len(shares), NODES, p=shares)
    centres = apart * np.column_stack(np.divmod(np.arange(len(shares)), 2))
    return centres[groups] + generator.normal(size=(NODES, 2)), groups


def clouds(generator, shares, apart=5.5, views=1):
    points, groups = _clouds(generator, shares, apart)
    seen = [points + 0.3 * generator.normal(size=points.shape) if at else points for at in range(views)]
    return [nearest_neighbours(view) for view in seen], groups


def geometric(generator):
    points, groups = _clouds(generator, (0.25,) * 4, 5)
    return [csr_array(triu(radius_neighbors_graph(points, 0.9), 1))], groups


def kernel(generator):
    points, groups = datasets.make_moons(400, noise=0.07, random_state=int(generator.integers(1000)))
    distances = radius_neighbors_graph(points, 0.6, mode="distance")
    distances.data = np.exp(-((distances.data / 0.12) ** 2))
    return [csr_array(triu(distances, 1))], groups


def _joined(generator, sources, targets, groups):
    """The graph of these edges, with its nodes numbered at random."""
    numbers = generator.permutation(len(groups))
    graph = csr_array((np.ones(len(sources)), (numbers[sources], numbers[targets])), (len(groups),) * 2)
    return [graph], groups[np.argsort(numbers)]


def bands(generator, sizes, reach, *, closed):
    """Chains or rings in which a node is tied to the next few. One edge joins each to the next."""
    firsts, pairs = np.cumsum([0, *sizes]), []
    for first, size in zip(firsts, sizes, strict=False):
        for step in range(1, reach + 1):
            rows = np.arange(size if closed else size - step)
            pairs.append([first + rows, first + (rows + step) % size])
    pairs.append([firsts[1:-1] - 1, firsts[1:-1]])
    return _joined(generator, *np.hstack(pairs), np.repeat(range(len(sizes)), sizes))


def chain(generator):
    rows = np.arange(1999)
    return _joined(generator, rows, rows + 1, np.arange(2000) // 500)


def grids(generator, widths, height=20, bridges=3):
    """Grids side by side, with a few of the edges that would make them one."""
    columns = np.repeat(range(len(widths)), widths)
    nodes = np.arange(len(columns) * height).reshape(-1, height)
    kept = (np.diff(columns) == 0)[:, None] | (generator.permutation(height) < bridges)
    sources, targets = (
        np.r_[nodes[:, :-1].ravel(), nodes[:-1][kept]],
        np.r_[nodes[:, 1:].ravel(), nodes[1:][kept]],
    )
    return _joined(generator, sources, targets, np.repeat(columns, height))


THREE = [(7, 5)] * 3
PLANTED = {
    "equal sizes": partial(blocks, views=THREE),
    "unequal sizes": partial(blocks, views=THREE, shares=UNEQUAL),
    "skewed degrees": partial(blocks, views=THREE, skewed=True),
    "partial views": partial(blocks, views=[(7, np.roll([10, 10, 1, 1], at)) for at in range(3)]),
    "dense noise": partial(blocks, views=[*THREE, (40, 1)]),
    "sparse noise": partial(blocks, views=[*THREE, (2, 1)]),
    "one good view of four": partial(blocks, views=[(25, 5), (3, 1), (3, 1), (3, 1)]),
    "sparse": partial(blocks, views=[(4, 18)], nodes=1500),
    "sparse and skewed": partial(blocks, views=[(5, 15)], skewed=True, nodes=1500),
    "sparse and unequal": partial(blocks, views=[(6, 20)], shares=UNEQUAL, nodes=1500),
    "one tenth apart": partial(blocks, views=[(20, (5, 25))], shares=(0.9, 0.1)),
    "twenty blocks": partial(blocks, views=[(14, 25)], shares=(0.05,) * 20, skewed=True),
    "moons": partial(shapes, make=datasets.make_moons, noise=0.09),
    "circles": partial(shapes, make=datasets.make_circles, noise=0.07, factor=0.5),
    "clouds": partial(clouds, shares=(0.125,) * 8),
    "unequal clouds": partial(clouds, shares=(0.7, 0.15, 0.1, 0.05)),
    "clouds in two views": partial(clouds, shares=UNEQUAL, views=2),
    "geometric": geometric,
    "Gaussian kernel": kernel,
    "rings": partial(bands, sizes=(300, 300, 300), reach=2, closed=True),
    "unequal rings": partial(bands, sizes=(500, 200, 100), reach=4, closed=True),
    "chains": partial(bands, sizes=(500, 400, 500, 400), reach=3, closed=False),
    "one long chain": chain,
    "grids": partial(grids, widths=(30, 15, 10)),
}


def generate(kind, seed):
    return PLANTED[kind](np.random.default_rng([seed, *kind.encode()]))

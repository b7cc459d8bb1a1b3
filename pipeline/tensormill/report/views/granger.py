"""Granger models: which series drive which, cluster by cluster."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensormill.analysis.labels import items_at
from tensormill.report.charts.matrix import draw_adjacency, heat_map
from tensormill.report.charts.ring import Edge, Nodes, draw_ring
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import brief
from tensormill.report.style import MUTED, colour
from tensormill.report.subject import Subject, View
from tensormill.report.views.profiles import profiles
from tensormill.store.models import ModelData

_MOST_NODES, _MOST_ARROWS, _MOST_CLUSTERS = 64, 120, 40
_LEAST_PER_CLUSTER, _MOST_CELLS = 3, 160


def _degrees(model: ModelData) -> np.ndarray:
    return np.bincount(model.arrays["edges"].ravel(), minlength=model.modes[0].length)


def _prepared(model: ModelData) -> ModelData:
    modes = replace(model.modes[0], name="series"), replace(model.modes[1], name="time")
    return replace(model, modes=modes)


def _chosen(clusters: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return by cluster all series, or the ends of the most significant edges and a few others of each."""
    each = _MOST_NODES if len(clusters) <= _MOST_NODES else _LEAST_PER_CLUSTER
    others = [np.flatnonzero(clusters == at)[:each] for at in range(min(clusters.max() + 1, _MOST_NODES))]
    rows = np.concatenate([pairs[: _MOST_NODES**2].ravel(), *others])
    rows = rows[np.sort(np.unique(rows, return_index=True)[1])][:_MOST_NODES]
    return np.asarray(rows[np.argsort(clusters[rows], kind="stable")])


def _graph(subject: Subject) -> Figure:
    model = subject.model
    clusters, pairs, degrees = model.arrays["assignment"], model.arrays["edges"], _degrees(model)
    rows = _chosen(clusters, pairs)
    places = dict(zip(rows.tolist(), range(len(rows)), strict=True))
    drawn = np.flatnonzero(np.isin(pairs, rows).all(axis=1))[:_MOST_ARROWS]
    evidence = np.sqrt(model.arrays["edge_f"][drawn].clip(1, 400))
    strengths = np.copysign(evidence / evidence.max(initial=1), model.arrays["edge_effect"][drawn])
    edges = [
        Edge(places[p], places[q], strength, colour(clusters[p]) if clusters[p] == clusters[q] else MUTED)
        for (p, q), strength in zip(pairs[drawn].tolist(), strengths, strict=True)
    ]
    names = brief(items_at(model.modes, 0, rows), 30)
    diameters = 10 + 4 * np.sqrt(degrees[rows] / max(1, degrees.max()))
    nodes = Nodes(names, list(map(colour, clusters[rows])), diameters, list(map(str, clusters[rows] + 1)))

    def draw(canvas: Canvas) -> None:
        draw_ring(canvas.subplots(), nodes, edges, directed=True, widest=1.6)

    caption = (
        "An arrow leads from a series to one that its past helps to predict, which is no proof of cause. "
        "It is wider the stronger the evidence, dashed if the effect is negative, and grey between clusters. "
        f"Shown are {len(rows)} of {len(clusters):,} series, with their clusters' numbers, "
        f"and {len(drawn)} of {len(pairs):,} significant edges."
    )
    return Figure("graph", "The clustered graph", caption, max(3.5, 0.125 * len(rows)), draw)


def _cells(groups: np.ndarray, degrees: np.ndarray, count: int, pooled: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's place along an axis, and each group's length there. No cell pools two groups."""
    sizes, order = np.bincount(groups, minlength=count), np.lexsort((-degrees, groups))
    lengths, cells = -(-sizes // pooled), np.empty(len(groups), np.int64)
    within = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    cells[order] = np.repeat(np.cumsum(lengths) - lengths, sizes) + within // pooled
    return cells, lengths


def _counts(pairs: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(np.histogramdd(pairs, side, [(-0.5, side - 0.5)] * 2)[0])


def _blocks(subject: Subject) -> Figure:
    model = subject.model
    clusters, pairs = model.arrays["assignment"], model.arrays["edges"]
    numbers, pooled = list(map(str, model.component_ids)), -(-len(clusters) // _MOST_CELLS)
    groups, count = len(numbers) + 1, min(len(numbers), _MOST_CLUSTERS)
    cells, lengths = _cells(clusters % groups, _degrees(model), groups, pooled)

    def draw(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        draw_adjacency(left, _counts(cells[pairs], lengths.sum()), lengths, numbers)
        left.set(title="every edge", xlabel="effect, by cluster", ylabel="cause, by cluster")
        heat_map(right, _counts(clusters[pairs], count), numbers[:count], numbers[:count], pattern=",.0f")
        right.set(title="edges between clusters", xlabel="effect", ylabel="cause", box_aspect=1)

    caption = "All series, in order of their clusters. Good clusters keep most edges inside the squares."
    if pooled > 1:
        caption += f" A cell pools {pooled:,} series each way."
    return Figure("blocks", "Edges within and between clusters", caption, 4.6, draw)


def _figures(subject: Subject) -> Iterator[Figure]:
    yield _graph(subject)
    yield _blocks(subject)
    meaning = "The mean of each cluster's standardised series."
    yield from profiles(subject, "The course of each cluster", meaning)


GRANGER = View(
    "Granger model",
    _figures,
    "cluster",
    "membership",
    "size",
    unlisted_mode=1,
    prepared=_prepared,
    precedence=_degrees,
)

"""The graph of a tensor, and that of the groups which a model's components make."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tensormill.analysis.labels import Frame, described_rows
from tensormill.analysis.summaries.base import Summary
from tensormill.analysis.summaries.parts import Graph
from tensormill.kernels.coordinates import Entries
from tensormill.spec.errors import InputError
from tensormill.store.dimensions import COMPONENT
from tensormill.store.modes import Mode
from tensormill.store.tensors import Selection, TensorData

_LEAST_LOADING = 0.1
"""Of a component's largest in that mode. A row with less does not belong to it."""


def _are_alike(first: Mode, second: Mode) -> bool:
    if first.label_set or second.label_set:
        return first.label_set == second.label_set
    return first.length == second.length and np.array_equal(first.texts(), second.texts())


def _pairs_alike(selection: Selection) -> list[tuple[int, int]]:
    """Return the pairs of its modes that have one set of labels, or had before rows were selected."""
    modes = [selection.whole.modes[at] for at in selection.cut.kept]
    return [(a, b) for a, b in combinations(range(len(modes)), 2) if _are_alike(modes[a], modes[b])]


def ends_of(selection: Selection) -> tuple[int, int]:
    """Return the modes that edges join: the first two with one set of labels, or else the first two."""
    if len(selection.modes) < 2:
        raise InputError("a graph needs two modes, and this tensor has one")
    return next(iter(_pairs_alike(selection)), (0, 1))


def _nodes(modes: Sequence[Mode], at: int, rows: np.ndarray) -> Frame:
    return described_rows(modes, at, rows) | {"mode": np.full(len(rows), modes[at].name, object)}


def _stacked(frames: Sequence[Frame]) -> Frame:
    """Return their rows in one frame. A column that one lacks is text, and blank there."""
    blanks = [np.full(len(frame["label"]), "", object) for frame in frames]
    return {
        name: np.concatenate([frame.get(name, blank) for frame, blank in zip(frames, blanks, strict=True)])
        for name in dict.fromkeys(name for frame in frames for name in frame)
    }


def tensor_graph(matrix: TensorData, entries: Entries) -> Graph:
    """Return an edge for each entry. It is directed within one set of labels, and else bipartite."""
    nodes = _stacked([_nodes(matrix.modes, at, np.arange(length)) for at, length in enumerate(matrix.shape)])
    sources, targets = entries.indices[0], entries.indices[1] + matrix.shape[0]
    if is_one_set := bool(_pairs_alike(Selection.of(matrix))):
        _, firsts, places = np.unique(nodes["label"], return_index=True, return_inverse=True)
        nodes = {name: column[firsts] for name, column in nodes.items() if name != "mode"}
        sources, targets = places[sources], places[targets]
    return Graph(nodes, {"source": sources, "target": targets, "weight": entries.values}, directed=is_one_set)


def group_graph(summary: Summary) -> Graph:
    """Return a node for each component and for each row that belongs to one, joined by their loadings."""
    model, nodes, edges, count = summary.model, list[Frame](), list[Frame](), 0
    for together in summary.mode_groups(list(range(len(model.modes)))):
        ids, hub = summary.columns(together[0]).ids, count
        of_mode = "" if summary.modes_share_components else f" of {model.modes[together[0]].name}"
        labels = np.array([f"{COMPONENT} {number}{of_mode}" for number in ids.tolist()], object)
        nodes.append({"label": labels, "mode": np.full(len(ids), COMPONENT, object), COMPONENT: ids})
        count += len(ids)
        for at in together:
            loadings = np.concatenate([chunk for _, chunk in summary.loadings(at)]).astype(np.float64)
            sizes = np.abs(loadings)
            belongs = (sizes > 0) & (sizes >= _LEAST_LOADING * sizes.max(axis=0))
            groups = np.where(belongs, sizes, 0).argmax(axis=1)
            if not at and (assignment := model.arrays.get("assignment")) is not None:
                belongs, groups = assignment[:, None] == np.arange(len(ids)), assignment
            rows = np.flatnonzero(belongs.any(axis=1))
            members, columns = np.nonzero(belongs[rows])
            values = loadings[rows[members], columns]
            nodes.append(_nodes(model.modes, at, rows) | {COMPONENT: ids[groups[rows]]})
            edges.append(
                {
                    "source": count + members,
                    "target": hub + columns,
                    "weight": np.abs(values),
                    "loading": values,
                }
            )
            count += len(rows)
    joined = {name: np.concatenate([frame[name] for frame in edges]) for name in edges[0]}
    return Graph(_stacked(nodes), joined, directed=False)

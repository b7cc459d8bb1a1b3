"""A tensor of edges as the views that GraphFuse fits: undirected, evened out by degree, and of one norm."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor, added, held, identity
from tensormill.engine.execution.graph import Node
from tensormill.engine.execution.resources import Resources
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import LEAST_TASK_BYTES, MemoryPlan
from tensormill.kernels.coordinates import Entries, Tally, merge
from tensormill.models.shared.algebra import reciprocal
from tensormill.recipes.label_alignment import match_rows
from tensormill.spec.errors import InputError
from tensormill.store.modes import Mode
from tensormill.store.ragged import refuse_ragged
from tensormill.store.tensors import PARTITION_ENTRIES, Partition, TensorData

HELD_BYTES_PER_EDGE = 52
"""The bytes of an edge, and of a scale for each of its ends."""
_TASK_BYTES_PER_EDGE = 500
"""A task sorts both directions of a pile's edges, and their copies linger in its thread's heap."""
_BYTES_PER_DEGREE = 200
"""The degrees of a batch of views are added up in one place, and brought to the caller."""


@dataclass(frozen=True, eq=False)
class Ends:
    """Where a tensor has each edge's two nodes and its view."""

    places: tuple[int, ...]
    nodes: Mode
    views: Mode
    targets: np.ndarray | None = None
    """The node of each row of the second mode, if its labels are not the first's."""

    @classmethod
    def of(cls, tensor: TensorData) -> "Ends":
        refuse_ragged(tensor, "communities")
        if len(modes := tensor.modes) > 3:
            raise InputError(f"communities needs node x node, or node x node x view, not {len(modes)} modes")
        pairs = combinations(range(len(modes)), 2)
        alike = ((a, b) for a, b in pairs if modes[a].label_set == modes[b].label_set is not None)
        pair = next(alike, (0, 1))
        places = (*pair, *sorted(set(range(len(modes))) - set(pair)))
        first, second, views, *_ = *(modes[at] for at in places), Mode("view", 1, first_label=1)
        nodes, targets = _united(first, second, are_ids=bool(tensor.recipe))
        name = first.name if views.name.casefold() == "node" else "node"
        return cls(places, replace(nodes, name=name, label_set=None, slice_norms=None), views, targets)

    @property
    def bare(self) -> "Ends":
        """These ends without the labels, which workers do not need."""
        return replace(self, nodes=Mode("", 0), views=Mode("", 0))

    def most_degrees(self, edges: int) -> int:
        """Return how many pairs of node and view the edges can touch. Each gets an entry on the diagonal."""
        return min(2 * edges, self.nodes.length * self.views.length)

    def indices(self, entries: Entries) -> np.ndarray:
        """Return each entry's source, target and view."""
        found = np.zeros((3, len(entries.values)), np.uint32)
        found[: len(self.places)] = entries.indices[list(self.places)]
        if self.targets is not None:
            found[1] = self.targets[found[1]]
        return found


def _united(first: Mode, second: Mode, *, are_ids: bool) -> tuple[Mode, np.ndarray | None]:
    """Return the first mode's nodes followed by those that only the second has, and `Ends.targets`."""
    needed = f"communities needs the same nodes in its first two modes, but {first.name} and {second.name}"
    if first.labels is None or second.labels is None:
        if first.length != second.length and not (are_ids and first.labels is second.labels):
            raise InputError(f"{needed} have {first.length:,} and {second.length:,} rows")
        return max(first, second, key=lambda mode: (mode.length, mode.labels is not None)), None
    if first.label_set is not None and first.label_set == second.label_set:
        return first, None
    if (extra := (rows := match_rows(first, second, "the graph")) < 0).all():
        raise InputError(f"{needed} have no label in common")
    if not extra.any():
        return first, rows
    rows[extra] = first.length + np.arange(extra.sum())
    labels = np.concatenate([first.texts(), second.texts()[extra]])
    return Mode(first.name, len(labels), labels), rows


class Margins(NamedTuple):
    """Sums by view and by node. An edge's *count* is its weight over the mean weight in its view."""

    totals: np.ndarray
    """The sum of each view's entries."""
    mean_weights: np.ndarray
    to_counts: np.ndarray
    """The factor at which each view's entries off the diagonal add up to its edges' counts."""
    loops: np.ndarray
    """Each node's entries on the diagonal, at those factors."""
    degrees: np.ndarray
    """Each node's counts, in all views."""


class Views(NamedTuple):
    tensor: TensorData
    margins: Margins
    edges: list[Partition]
    """Each edge once, with its weight as given, over the input's norm."""
    self_loops: int
    """The number of the input's loops, which are left out."""


def views_of(tensor: TensorData, ends: Ends, work: Workspace, *, in_scratch: bool) -> Views:
    """Return the views. An edge weighs as the heavier of its two directions, so it may be listed twice.

    With `in_scratch`, the edges and their scales are kept in files.
    """
    executor, count = work.executor, ends.views.length
    executor.check_sees_store(tensor)
    if in_scratch:
        work.check_room(MemoryPlan(0, scratch=tensor.nnz * HELD_BYTES_PER_EDGE), 0)
        executor.scratch = work.scratch / "edges"
    batches, self_loops = _undirected(tensor, ends, executor) if tensor.norm else ([], 0)
    if not any(batches):
        raise InputError("the graph has no edge between two nodes, so there is nothing to fit")
    partitions, margins = [], None
    for edges in filter(None, batches):
        entries, more = _normalised(edges, ends.nodes.length, count, executor)
        partitions += entries
        margins = more if margins is None else Margins(*map(np.add, margins, more))
    assert margins
    executor.scratch = None
    prepared = TensorData((ends.nodes, ends.nodes, ends.views), partitions)
    return Views(prepared, margins, added(batches), self_loops)


def _normalised(
    edges: list[Partition], length: int, count: int, executor: Executor
) -> tuple[list[Partition], Margins]:
    """Return the entries to fit for these edges, and their margins over `length` nodes and `count` views."""
    degrees, sizes = executor.over(edges, _degrees, count).tallies("weighting")
    nodes, views = np.divmod(degrees.indices, count)
    totals = np.bincount(views, degrees.sums, count)
    mean_degrees = totals * reciprocal(np.bincount(views, minlength=count))
    # Adding the view's mean degree keeps a pair of otherwise isolated nodes from outweighing a community.
    scales = Tally(degrees.indices, (degrees.sums + mean_degrees[views]) ** -0.5)
    # The model has a diagonal, and zeros there would count against small communities.
    mean_weights = totals * reciprocal(2 * sizes.dense(count))
    diagonal = mean_weights[views] * scales.sums**2

    shared = executor.share(scales)
    moments = executor.over(edges, _moments, shared, count).tallies("weighting")
    sums, squares = (2 * tally.dense(count) for tally in moments)
    per_view = reciprocal(np.sqrt(squares + np.bincount(views, diagonal**2, count)))
    step = 2 * _pile_size(executor.resources)
    spans = [held(slice(first, first + step)) for first in range(0, len(views), step)]
    partitions = [
        *executor.derive(edges, _both_ways, shared, per_view),
        *executor.derive(spans, _diagonal, shared, mean_weights * per_view),
    ]
    to_counts = 2 * sizes.dense(count) * reciprocal(sums)
    return partitions, Margins(
        per_view * (sums + np.bincount(views, diagonal, count)),
        mean_weights,
        to_counts * reciprocal(per_view),
        np.bincount(nodes, diagonal * to_counts[views], length),
        np.bincount(nodes, degrees.sums / mean_weights[views], length),
    )


def _pile_size(resources: Resources) -> int:
    return min(PARTITION_ENTRIES, max(resources.task_memory, LEAST_TASK_BYTES) // _TASK_BYTES_PER_EDGE)


class _Piles(NamedTuple):
    """Views go in batches, and a batch's edges in piles, such that both directions of an edge meet in one."""

    batch_of_view: np.ndarray
    bounds: np.ndarray
    """The first pile of each batch, and last the number of piles."""

    @classmethod
    def of(cls, tensor: TensorData, ends: Ends, executor: Executor) -> "_Piles":
        """Make one batch, unless the degrees of all views would not fit in memory together."""
        nodes, count = ends.nodes.length, ends.views.length
        room = max(executor.resources.usable, LEAST_TASK_BYTES) // _BYTES_PER_DEGREE
        batch_of_view, sizes = np.zeros(count, np.int64), np.array([tensor.nnz])
        if count > 1 and ends.most_degrees(tensor.nnz) > room:
            by_view = executor.over(tensor, _view_sizes, ends.places[2]).tallies("weighting")[0].dense(count)
            degrees = np.minimum(2 * by_view, nodes)
            _, batch_of_view = np.unique((degrees.cumsum() - degrees) // room, return_inverse=True)
            sizes = np.bincount(batch_of_view, by_view)
        piles = np.ceil(sizes / _pile_size(executor.resources)).clip(1).astype(np.int64)
        return cls(batch_of_view, np.append(0, piles.cumsum()))


def _view_sizes(entries: Entries, place: int) -> list[Tally]:
    return [Tally.of(entries.indices[place])]


def _undirected(tensor: TensorData, ends: Ends, executor: Executor) -> tuple[list[list[Partition]], int]:
    """Return each edge once, from its lower node, by batch of views; and the number of self-loops."""
    piles = _Piles.of(tensor, ends, executor)
    shared, count = executor.share(ends.bare), int(piles.bounds[-1])
    dealt = executor.over(tensor, _deal, shared, tensor.norm, piles).nodes
    merged = [Node(_heavier, *(split[at] for split in dealt), lane=len(dealt) + at) for at in range(count)]
    self_loops = executor.fetch(*(split[count] for split in dealt), keep=merged, name="merging-edges")
    batches = [executor.derive(merged[first:end], identity) for first, end in pairwise(piles.bounds)]
    return batches, sum(self_loops)


def _deal(entries: Entries, ends: Ends, norm: float, piles: _Piles) -> list[Entries | int]:
    """Return the entries of each pile, and last the number of self-loops.

    An entry that runs downwards is turned round, and its sign says so.
    """
    if (lowest := entries.values.min(initial=0)) < 0:
        raise InputError(f"communities needs weights of zero or more, and an edge has {lowest:g}")
    indices, values, count = ends.indices(entries), entries.values / norm, int(piles.bounds[-1])
    source, target, view = indices
    np.negative(values, out=values, where=source >= target)
    source[:], target[:] = np.minimum(source, target), np.maximum(source, target)
    firsts = piles.bounds[piles.batch_of_view].astype(np.uint32)
    widths = np.diff(piles.bounds)[piles.batch_of_view].astype(np.uint32)
    places = (firsts[view] + (source + target) % widths[view]).astype(np.min_scalar_type(count))
    places[(source == target) | (values == 0)] = count
    sizes = np.bincount(places, minlength=count + 1)
    groups = np.split(np.argsort(places, kind="stable"), np.cumsum(sizes)[:-1])[:count]
    loops = int(np.count_nonzero(values[source == target]))
    return [*(Entries(indices.take(group, axis=1), values[group]) for group in groups), loops]


def _heavier(*piles: Entries) -> Entries:
    indices, values = Entries.joined(piles)
    indices, directions = merge(indices, np.maximum([values, -values], 0))
    return Entries(indices, directions.max(axis=0))


def _keys(entries: Entries, views: int) -> np.ndarray:
    """Return, for both ends of each edge, a number for the pair of node and view."""
    return np.asarray(entries.indices[:2].astype(np.int64) * views + entries.indices[2])


def _degrees(entries: Entries, views: int) -> list[Tally]:
    return [Tally.of(_keys(entries, views).ravel(), np.tile(entries.values, 2)), Tally.of(entries.indices[2])]


def _evened(entries: Entries, scales: Tally, views: int) -> np.ndarray:
    first, second = map(scales.at, _keys(entries, views))
    return np.asarray(entries.values * first * second)


def _moments(entries: Entries, scales: Tally, views: int) -> list[Tally]:
    values = _evened(entries, scales, views)
    return [Tally.of(entries.indices[2], powers) for powers in (values, values**2)]


def _both_ways(entries: Entries, scales: Tally, per_view: np.ndarray) -> Entries:
    indices = entries.indices
    values = _evened(entries, scales, len(per_view)) * per_view[indices[2]]
    return Entries(np.concatenate([indices, indices[[1, 0, 2]]], axis=1), np.tile(values, 2))


def _diagonal(span: slice, scales: Tally, weights: np.ndarray) -> Entries:
    """Return a loop of its view's weight for each pair of node and view in this `span` of the `scales`."""
    nodes, views = np.divmod(scales.indices[span], len(weights))
    return Entries(np.array([nodes, nodes, views], np.uint32), weights[views] * scales.sums[span] ** 2)

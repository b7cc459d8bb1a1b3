"""Higher-order LDA: the sampler's table holds path counts h_wt in place of the counts n_wt.

Topic t's paths are those of its partial documents: the terms of the tokens that it labels. A topic that has
none keeps its counts. This is a heuristic, with no known posterior.
"""

import math
from itertools import chain
from typing import Any

import numpy as np

from tensormill.engine.arrays.blocks import PerStrip
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.graph import Node, small
from tensormill.engine.fitting.inline import InlineExecutor
from tensormill.kernels.coordinates import Entries, merge
from tensormill.recipes.path_counts import BAND_ENTRIES, path_counts
from tensormill.store.spill import resident
from tensormill.store.tensors import Measure, MemoryPartition


def paths_by_topic(tokens: PerStrip, labels: PerStrip, terms: int, rank: int, total: float) -> list[Node]:
    """Return the term x topic path counts of `total` tokens, in groups of topics that each fit a task."""
    shape, lanes = (terms, tokens.axis.length), len({strip.lane for strip in tokens.strips})
    size = math.ceil(rank / max(lanes, max(total, rank * max(shape)) / BAND_ENTRIES))
    sources = list(chain(*zip(tokens.parts, labels.parts, strict=True)))
    return [
        Node(_paths, range(rank)[first : first + size], shape, *sources, lane=lane, streams=True)
        for lane, first in enumerate(range(0, rank, size))
    ]


def path_table(
    groups: list[Node], counts: Panels, sizes: Node, *, rescaled: bool
) -> tuple[Panels, Node, Node]:
    """Return the table, its columns' totals, and for each topic whether it kept its counts."""
    totals = small(_side_by_side, *(Node(np.sum, group, 0, lane=group.lane) for group in groups))
    scales = small(_scales, totals, sizes, rescaled)
    calls = [
        (part, scales, *(group[rows.start : rows.stop] for group in groups))
        for part, rows in zip(counts.parts, counts.axis.ranges, strict=True)
    ]
    table = counts.axis.fill(counts.width, _write_table, calls)
    return table, small(_totals, totals, scales, sizes), small(np.equal, totals, 0)


def _paths(topics: range, shape: tuple[int, int], *sources: Any) -> np.ndarray:
    """Return term x topic paths, in one count for which each topic gets separate terms and documents."""
    pieces = []
    for held in zip(sources[::2], sources[1::2], strict=True):
        tokens, labels = map(resident, held)
        kept = np.flatnonzero((labels >= topics.start) & (labels < topics.stop))
        documents = tokens.documents[tokens.starts.searchsorted(kept, "right") - 1]
        places = np.stack([tokens.terms[kept], documents])
        pieces.append((places + np.outer(shape, labels[kept] - topics.start)).astype(np.uint32))
    indices = np.concatenate(pieces, axis=1)
    pairs = Entries(*merge(indices, np.ones(indices.shape[1])))
    lengths = [len(topics) * length for length in shape]
    paths = path_counts([MemoryPartition(pairs, Measure.of(pairs))], lengths, InlineExecutor())
    return paths.reshape(len(topics), -1).T


def _side_by_side(*parts: np.ndarray) -> np.ndarray:
    return np.hstack(parts)


def _scales(totals: np.ndarray, sizes: np.ndarray, rescaled: bool) -> np.ndarray:
    """Return what each topic's paths are multiplied by, which is zero if it has none."""
    return (totals > 0) * (sizes / np.maximum(totals, 1) if rescaled else 1.0)


def _totals(totals: np.ndarray, scales: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.where(scales, totals * scales, sizes)


def _write_table(out: np.ndarray, counts: np.ndarray, scales: np.ndarray, *paths: np.ndarray) -> None:
    out[:] = counts
    np.copyto(out[:, : len(scales)], np.hstack(paths) * scales, where=scales > 0)

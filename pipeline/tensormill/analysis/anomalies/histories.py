"""The passes over a tensor for its labels' series, its slices' blocks, and its entities' partners."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tensormill.analysis.anomalies.cuts import Cuts, windows
from tensormill.analysis.anomalies.timeline import Timeline
from tensormill.engine.arrays.blocks import PerStrip, StripBlocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.execution.graph import Node
from tensormill.engine.fitting.state import gather
from tensormill.engine.fitting.workspace import Workspace
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.kernels.coordinates import Entries, Tally, group_starts, sort_order
from tensormill.kernels.episodes import Spans, watch_rows
from tensormill.kernels.histories import cell_excess, strongest_blocks, turnovers
from tensormill.kernels.strips import Strip
from tensormill.store.tensors import TensorData

MOST_MEMBERS = 100
"""The most labels of one mode that a block can have."""
_WORKING_BYTES = 120
"""For each nonzero: the excess is made and laid out while the tensor's own strips are held."""
_PIECE_ENTRIES = 1 << 18
"""A pass sorts copies of about this many nonzeros at a time."""


class Watched(NamedTuple):
    """What `watch_rows` gives for a whole mode."""

    episodes: np.ndarray
    highest: np.ndarray
    watched: np.ndarray


class Excess(NamedTuple):
    """For each bin, how its cells exceed what is usual for them."""

    total: np.ndarray
    """What they have above their medians."""
    block: np.ndarray
    """The squared norm of the best rank-one fit to the square roots of what they have above their highs."""
    lead: np.ndarray
    """The largest of the block's loads. It is 1 if a mode has one row there, as in a mass mailing."""
    members: np.ndarray
    """bins x other modes x `MOST_MEMBERS`: the block's leading rows, and then -1."""


def _whole_rows(tensor: TensorData, mode: int, work: Workspace) -> StripBlocks:
    x = lay_out(tensor, Requirements(1, whole_rows=mode, state_bytes=_WORKING_BYTES), work)
    assert isinstance(x, StripBlocks)
    return x


def _pieces(strip: Strip, mode: int, unit: float) -> Iterator[Entries]:
    """Yield a strip's entries by whole rows, with its numbers for them, and values in `unit`s."""
    firsts = np.flatnonzero(np.diff(strip.starts[:-1].astype(np.int64) // _PIECE_ENTRIES)) + 1
    for first, end in pairwise([0, *firsts.tolist(), len(strip.rows)]):
        rows = np.repeat(strip.rows[first:end], np.diff(strip.starts[first : end + 1]))
        span = slice(int(strip.starts[first]), int(strip.starts[end]))
        indices = np.insert(strip.indices[span].T.astype(np.uint32), mode, rows, axis=0)
        yield Entries(indices, strip.values[span].astype(np.float64) / unit)


def _grouped(
    keys: Sequence[np.ndarray] | np.ndarray, leading: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the order that sorts by `keys`, the sorted keys, and where the `leading` ones change."""
    stacked = np.array(keys, np.uint32)
    order = sort_order(stacked)
    stacked = stacked.take(order, axis=1)
    return order, stacked, np.append(np.flatnonzero(group_starts(stacked[:leading])), len(order))


class Histories:
    """A tensor that is laid out with each label of one mode in one piece. Values are counted in `grain`s."""

    def __init__(
        self, tensor: TensorData, mode: int, time: int, timeline: Timeline, grain: float, work: Workspace
    ) -> None:
        self._tensor, self._mode, self._timeline, self._work = tensor, mode, timeline, work
        self._x = _whole_rows(tensor, mode, work)
        self._reading = mode, time, work.executor.share(timeline.clock), grain * self._x.scale

    def watch(self, whole: np.ndarray) -> Watched:
        shared = self._work.executor.share(whole)
        parts = self._x.map(_watch, self._mode, *self._reading, shared, self._timeline.spans)
        highest, watched = zip(*gather(parts[1], self._work.executor), strict=True)
        return Watched(self._rows(parts[0]), np.max(highest, axis=0), np.sum(watched, axis=0))

    def cuts(self, partners: int, before: int, after: int) -> Cuts:
        """Return the cuts of the kernel `turnovers`. Bins shorter than a day are taken by the day."""
        _, longest = windows(self._timeline)[-1]
        sizes = self._tensor.shape[partners], self._timeline.day, before, after, longest
        parts = self._x.map(_cuts, self._mode, *self._reading, partners, *sizes)
        return Cuts(self._rows(parts[0]), Tally.total(gather(parts[1], self._work.executor)))

    def excess(self) -> tuple[TensorData, np.ndarray]:
        """Return the tensor of what cells have above their recent highs, and `Excess.total`."""
        parts = self._x.map(_cell_excess, self._mode, *self._reading, self._timeline.spans)
        pairs = zip(parts[0].strips, parts[0].parts, strict=True)
        nodes = [Node(_shifted, part, self._mode, strip.rows.start, lane=strip.lane) for strip, part in pairs]
        above = replace(self._tensor, partitions=self._work.executor.derive(nodes, Entries._make))
        return above, np.sum(gather(parts[1], self._work.executor), axis=0)

    def _rows(self, parts: PerStrip) -> np.ndarray:
        """Join the strips' tables, whose first column has their own numbers of rows."""
        tables = gather(parts, self._work.executor)
        joined = np.concatenate(tables)
        joined[:, 0] += np.repeat([strip.rows.start for strip in parts.strips], list(map(len, tables)))
        return joined


def _watch(
    strip: Strip, mode: int, time: int, clock: np.ndarray, unit: float, whole: np.ndarray, spans: Spans
) -> tuple[np.ndarray, np.ndarray]:
    tables, tallies, whole = [], np.zeros((2, whole.shape[1])), np.array(whole)
    for indices, values in _pieces(strip, mode, unit):
        order, (rows, times), starts = _grouped([indices[mode], clock[indices[time]]], 1)
        episodes, highest, watched = watch_rows(starts, times, values[order], whole, spans)
        tallies[:] = np.maximum(tallies[0], highest), tallies[1] + watched
        episodes[:, 0] = rows[starts[episodes[:, 0].astype(int)]]
        tables.append(episodes)
    return np.concatenate(tables), tallies


def _cuts(
    strip: Strip, mode: int, time: int, clock: np.ndarray, unit: float, partners: int, *sizes: int
) -> Cuts:
    parts, (length, day, before, after, longest) = list[Cuts](), sizes
    for indices, _ in _pieces(strip, mode, unit):
        keys = [indices[mode], clock[indices[time]] // day, indices[partners]]
        _, (rows, days, others), starts = _grouped(keys, 1)
        table = turnovers(starts, days, others, length, before, after)
        table[:, 0] = rows[starts[table[:, 0].astype(int)]]
        parts = [Cuts.total([*parts, Cuts.of(table, after, longest)])]
    return parts[0]


def _cell_excess(
    strip: Strip, mode: int, time: int, clock: np.ndarray, unit: float, spans: Spans
) -> tuple[Entries, np.ndarray]:
    cells, amounts, total = [], [], np.zeros(int(clock.max()) + 1)
    for indices, values in _pieces(strip, mode, unit):
        order, keys, starts = _grouped([*np.delete(indices, time, axis=0), clock[indices[time]]], -1)
        times = keys[-1].astype(np.int64)
        excess = cell_excess(starts, times, values[order], len(total), spans.period, spans.depth)
        excess[excess <= 1e-9 * values[order]] = 0
        total += np.bincount(times, excess[0], len(total))
        is_above = excess[1] > 0
        cells.append(indices.take(order[is_above], axis=1))
        amounts.append(excess[1, is_above])
    return Entries(np.concatenate(cells, axis=1), np.concatenate(amounts)), total


def _shifted(entries: Entries, mode: int, first: int) -> Entries:
    indices = entries.indices.copy()
    indices[mode] += first
    return Entries(indices, entries.values)


def blocks_of(
    excess: TensorData, total: np.ndarray, time: int, modes: list[int], timeline: Timeline, work: Workspace
) -> Excess:
    """Return the strongest blocks, in these `modes`, of the slices of `Histories.excess`."""
    lengths = np.take(excess.shape, modes)
    facts = np.zeros((timeline.bins, 2))
    members = np.full((timeline.bins, len(lengths), min(MOST_MEMBERS, lengths.max())), -1, np.int32)
    if excess.nnz:
        # A layout clears its scratch folder, and the excess is read from the strips of the one before.
        x = _whole_rows(excess, time, replace(work, scratch=work.scratch / "excess"))
        parts = x.map(_blocks, time, time, modes, x.scale, lengths, members.shape[2])
        for strip, (rows, *found) in zip(parts.strips, gather(parts, work.executor), strict=True):
            bins = timeline.clock[rows.astype(np.int64) + strip.rows.start]
            facts[bins], members[bins] = found
    return Excess(total, facts[:, 0] ** 2, facts[:, 1], members)


def _blocks(
    strip: Strip, time: int, modes: list[int], unit: float, lengths: np.ndarray, most: int
) -> tuple[np.ndarray, ...]:
    found = [_blocks_in(piece, time, modes, lengths, most) for piece in _pieces(strip, time, unit)]
    return tuple(map(np.concatenate, zip(*found, strict=True)))


def _blocks_in(
    entries: Entries, time: int, modes: list[int], lengths: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    indices, values = entries
    order, keys, starts = _grouped(indices[[time, *modes]], 1)
    firsts, values = np.cumsum(lengths) - lengths, values[order]
    facts, members = np.zeros((len(starts) - 1, 2)), np.full((len(starts) - 1, len(lengths), most), -1)
    places = np.ascontiguousarray(keys[1:].T + firsts)
    strongest_blocks(starts, places, np.sqrt(values), int(lengths.sum()), facts, members)
    return keys[0, starts[:-1]], facts, np.maximum(members - firsts[:, None], -1)

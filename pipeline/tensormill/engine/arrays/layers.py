"""Strips that do not fit in memory: each block is sorted a layer at a time into scratch files."""

import math
import uuid
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tensormill.engine.arrays.blocks import Placed
from tensormill.engine.execution.executor import held
from tensormill.engine.execution.graph import Node
from tensormill.engine.planning.plan import Cell, Job, Plan
from tensormill.engine.planning.room import Room
from tensormill.kernels.coordinates import Entries
from tensormill.kernels.packing import Packed, packed_within
from tensormill.kernels.splitting import Positions, deal, share_of, split
from tensormill.kernels.strips import Strip, StripFormat, build_strip, scratch_bytes
from tensormill.store.location import Location
from tensormill.store.spill import Spilled, spill
from tensormill.store.tensors import Each, Partition

_FILES_PER_PARTITION = 16
"""Each holds the pieces of some blocks, and is deleted when those are sorted."""
_WAVES = 5
_PACKED_ENTRIES = 1 << 12
"""A smaller piece is not worth packing."""
_PADDING_BYTES = 256


def deal_rows(pieces: Sequence[Entries], cell: Cell, mode: int) -> dict[range, list[Positions]]:
    """Return, for the rows of each of a mode's jobs, where their entries lie in each piece."""
    spans = list(dict.fromkeys(job.rows for job in cell.jobs[mode]))
    firsts = [rows.start - cell.rows[mode].start for rows in spans]
    dealt = [deal(piece.indices[mode], firsts) for piece in pieces]
    return {rows: [parts[at] for parts in dealt] for at, rows in enumerate(spans)}


def strip_of(
    pieces: Sequence[Entries],
    cell: Cell,
    mode: int,
    job: Job,
    form: StripFormat,
    *dealt: dict[range, list[Positions]],
) -> Strip:
    """Return a job's strip. Each of `dealt` is what `deal_rows` found in the next few pieces."""
    first = cell.rows[mode].start
    local = range(job.rows.start - first, job.rows.stop - first)
    positions = [of_piece for part in dealt for of_piece in part[job.rows]]
    selection = share_of(pieces, positions, job.share, job.shares)
    return build_strip(pieces, list(map(len, cell.rows)), mode, local, form, selection)


class _Piece(NamedTuple):
    entries: int
    source: Partition | Spilled


class _Layer(NamedTuple):
    number: int
    cell: Cell
    pieces: list[_Piece]

    @property
    def entries(self) -> int:
        return sum(piece.entries for piece in self.pieces)


def stream_strips(
    partitions: Sequence[Partition], plan: Plan, form: StripFormat, work: Room
) -> list[list[Placed]]:
    """Return each mode's strips, which are in scratch files. A product adds the layers up."""
    # Files are named after their tasks, so one that is run again after a worker's loss takes no more room.
    executor, folder = work.executor, work.scratch / f"strips/{uuid.uuid4().hex}"
    by_cell: list[list[_Piece]] = [[] for _ in plan.cells]
    if len(plan.cells) == 1:
        by_cell[0] = [_Piece(partition.measure.nnz, partition) for partition in partitions]
    else:
        numbers = Each(range(len(partitions)))
        splits = executor.over(partitions, _split_to_disk, plan.firsts, folder / "pieces", numbers)
        for split_up in splits.results("splitting"):
            for number, piece in split_up.items():
                by_cell[number].append(piece)

    most = math.inf if form.whole_rows is not None else plan.memory_plan.layer_entries or 0
    cut = [
        (cell, part) for cell, pieces in zip(plan.cells, by_cell, strict=True) for part in _cut(pieces, most)
    ]
    layers = [_Layer(number, *layer) for number, layer in enumerate(cut)]
    waves = [layers]
    if len(plan.cells) > 1:
        waves = _waves(layers, executor.resources.workers * executor.resources.threads)
    spent = _spent_files(waves)
    entry_bytes = _entry_bytes(waves, spent, len(plan.axes))
    strips: list[list[Placed]] = [[] for _ in plan.axes]
    for wave, files in zip(waves, spent, strict=True):
        built = []
        for lane, cell, pieces in wave:
            sources = [at if isinstance(at, Spilled) else executor.load(at, lane) for _, at in pieces]
            built.append(Node(_build_layer, cell, form, entry_bytes, folder, lane, *sources, lane=lane))
        executor.compute_pass(built, "layer", stage="sorting")
        for layer, handles in zip(wave, executor.values(built), strict=True):
            for mode, job, handle in handles:
                strips[mode].append(Placed(layer.cell, job.rows, job.lane, held(handle)))
        folder.remove_files(files)
    return strips


def _split_to_disk(
    entries: Entries, firsts: list[list[int]], folder: Location, partition: int
) -> dict[int, _Piece]:
    pieces, kept = split(entries, firsts), dict[int, _Piece]()
    step = math.ceil(len(pieces) / _FILES_PER_PARTITION)
    for first in range(0, len(pieces), step):
        filled = {
            at: piece for at, piece in enumerate(pieces[first : first + step], first) if len(piece.values)
        }
        handles = spill(list(map(_packed, filled.values())), folder, name=f"{partition}-{first}")
        kept |= {
            at: _Piece(len(filled[at].values), handle) for at, handle in zip(filled, handles, strict=True)
        }
    return kept


def _packed(piece: Entries) -> Entries:
    if len(piece.values) < _PACKED_ENTRIES:
        return piece
    return Entries._make([Packed(piece.indices, axis=1), Packed(piece.values)])


def _cut(pieces: list[_Piece], most: float) -> Iterator[list[_Piece]]:
    layer: list[_Piece] = []
    room = most
    for piece in pieces:
        if layer and piece.entries > room:
            yield layer
            layer, room = [], most
        layer.append(piece)
        room -= piece.entries
    if layer:
        yield layer


def _waves(layers: list[_Layer], threads: int) -> list[list[_Layer]]:
    """Return the layers in waves that halve, so that few pieces are left when most strips are there."""
    waves: list[list[_Layer]] = []
    while len(waves) < _WAVES - 1 and len(layers) > threads:
        size = math.ceil(len(layers) / threads / 2) * threads
        waves.append(layers[:size])
        layers = layers[size:]
    return [*waves, layers]


def _spent_files(waves: list[list[_Layer]]) -> list[dict[str, int]]:
    """Return, for each wave, the paths and sizes of the files of pieces that no later wave reads."""
    last: dict[str, tuple[int, int]] = {}
    for number, wave in enumerate(waves):
        for source in (piece.source for layer in wave for piece in layer.pieces):
            if isinstance(source, Spilled):
                last[source.file.path] = number, source.spans[-1].stop
    return [{path: size for path, (at, size) in last.items() if at == number} for number in range(len(waves))]


def _entry_bytes(waves: list[list[_Layer]], spent: list[dict[str, int]], order: int) -> float:
    """Return what an entry's strips may take, if they and the pieces are never to exceed `scratch_bytes`."""
    entries = [sum(layer.entries for layer in wave) for wave in waves]
    room, sizes = scratch_bytes(order) * sum(entries), [sum(files.values()) for files in spent]
    return min((room - sum(sizes[at:])) / sum(entries[: at + 1]) for at in range(len(waves)))


def _build_layer(
    cell: Cell, form: StripFormat, entry_bytes: float, folder: Location, number: int, *pieces: Entries
) -> list[tuple[int, Job, Spilled]]:
    handles: list[tuple[int, Job, Spilled]] = []
    entries = sum(len(piece.values) for piece in pieces)
    room, waiting = entry_bytes * entries, entries * sum(map(bool, cell.jobs))
    for mode, jobs in enumerate(cell.jobs):
        dealt = deal_rows(pieces, cell, mode) if jobs else {}
        for job in jobs:
            if size := len((strip := strip_of(pieces, cell, mode, job, form, dealt)).values):
                strip = packed_within(strip, room * size / waiting - _PADDING_BYTES)
                (handle,) = spill([strip], folder, name=f"{number}-{len(handles)}")
                handles.append((mode, job, handle))
                room, waiting = room - handle.spans[-1].stop, waiting - size
    return handles

"""A ragged tensor laid out as its stacked slices, with a third axis that has a row per slice.

Row panels are cut for balance, with no regard to slices. A slice belongs to the panel in which it begins,
so a panel's rows are a *head*, which continues an earlier panel's last slice, and then its own slices.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tensormill.engine.arrays.blocks import Blocks
from tensormill.engine.arrays.layout import lay_out
from tensormill.engine.arrays.panels import Panels
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node, after, listed, small
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.engine.planning.room import Room
from tensormill.store.ragged import ROW, SLICE, offsets_of, slices_of
from tensormill.store.tensors import TensorData

_BATCH_ELEMENTS = 1 << 16
"""A batch's temporaries stay in the cache."""


class Batch(NamedTuple):
    """Slices of one height, with their numbers and first rows counted within the panel."""

    slices: np.ndarray
    firsts: np.ndarray
    height: int

    @property
    def rows(self) -> Any:
        """An index that gives slices x height x columns of a panel; of a single slice, as a view."""
        if len(self.firsts) == 1:
            return np.newaxis, slice(self.firsts[0], self.firsts[0] + self.height)
        return self.firsts[:, np.newaxis] + np.arange(self.height)


class PanelSlices(NamedTuple):
    head: int
    heights: np.ndarray
    """The heights of its own slices, within the panel."""
    batches: list[Batch]
    """Its slices that have rows. One that goes on in later panels is the last batch, alone."""

    @classmethod
    def of(cls, offsets: np.ndarray, height: int, width: int) -> "PanelSlices":
        bounds, goes_on = offsets.clip(max=height), offsets[-1] > height and len(offsets) > 1
        heights = np.diff(bounds)
        order, groups = np.argsort(heights[:-1] if goes_on else heights, kind="stable"), []
        for alike in np.split(order, np.flatnonzero(np.diff(heights[order])) + 1):
            if len(alike) and (elements := len(alike) * heights[alike[0]] * width):
                groups += np.array_split(alike, min(len(alike), -(-elements // _BATCH_ELEMENTS)))
        if goes_on:
            groups.append(np.array([len(heights) - 1]))
        batches = [Batch(group, bounds[group], int(heights[group[0]])) for group in groups]
        return cls(int(bounds[0]), heights, batches)


@dataclass(eq=False)
class RaggedBlocks(Blocks):
    matrix: Blocks
    layouts: list[Node]
    """Each row panel's `PanelSlices`."""
    owners: list[int | None]
    """For each row panel that has a head, the panel whose last slice it continues."""

    def mttkrp(self, factors: Sequence[Panels | None], mode: int) -> Panels:
        """Return a product of the stacked matrix, so there are two factors."""
        return self.matrix.mttkrp(factors, mode)

    def find_touched_rows(self, executor: Executor) -> None:
        self.matrix.find_touched_rows(executor)

    def each(self, function: Callable[..., Any], *args: Any) -> list[Node]:
        """Return `function(layout, *args)` per row panel. Of `Panels` and lists it gets the panel's part."""
        return self.axes[ROW].each(function, self.layouts, *args)

    def calls(self, *args: Any) -> list[list[Any]]:
        return self.axes[ROW].calls(self.layouts, *args)

    def to_owners(self, heads: Sequence[Node], meanwhile: Sequence[Node] = ()) -> list[Node | None]:
        """Return, for each panel, the list of the `heads` that continue its last slice, if any do.

        The panels' other work, `meanwhile`, goes into the same tasks as the heads, which evens those out.
        """
        found: dict[int, list[Node]] = {}
        for head, owner in zip(heads, self.owners, strict=True):
            if owner is not None:
                found.setdefault(owner, []).append(head)
        lists = [
            Node(listed, *found[at], lane=lane) if at in found else None
            for at, lane in enumerate(self.axes[ROW].lanes)
        ]
        return self._in_step(lists, [*itertools.chain(*found.values()), *meanwhile])

    def to_heads(self, lasts: Sequence[Node]) -> list[Node | None]:
        """Return, for each head, the value of its slice, given `lasts` for the panels' last slices."""
        sent = [None if owner is None else lasts[owner] for owner in self.owners]
        return self._in_step(sent, [last for last in sent if last])

    def _in_step(self, received: list[Node | None], sent: Sequence[Node]) -> list[Node | None]:
        """Make every lane wait. One that did not would go on within its sending task, and hold others up."""
        if not any(received):
            return received
        done = small(after, None, *(Node(after, None, value, lane=value.lane) for value in sent))
        return list(self.axes[ROW].each(after, received, done))

    def squares(self, rows: Panels) -> Panels:
        """Return, per slice, the squared norms of its part of each column."""
        pairs = self.each(_squares, rows)
        later = self.to_owners([pair[0] for pair in pairs])
        return Panels(self.axes[SLICE], rows.width, self.each(_joined, [pair[1] for pair in pairs], later))

    def times_slices(self, rows: Panels, scales: Panels) -> Panels:
        """Return each row times its slice's row of `scales`, elementwise."""
        heads = self.to_heads([part[-1] for part in scales.parts])
        return self.axes[ROW].fill(rows.width, _times_slices, self.calls(rows, scales, heads))


def lay_out_ragged(tensor: TensorData, requirements: Requirements, work: Room) -> RaggedBlocks:
    matrix, offsets = lay_out(tensor, requirements, work), offsets_of(tensor.modes[ROW])
    rows = matrix.axes[ROW]
    cuts = (*offsets[:-1].searchsorted(rows.cuts[:-1]).tolist(), len(offsets) - 1)
    slices = replace(rows, cuts=cuts)
    pairs = zip(slices.ranges, rows.ranges, strict=True)
    local = [offsets[owned.start : owned.stop + 1] - panel.start for owned, panel in pairs]
    layouts = rows.each(PanelSlices.of, local, list(map(len, rows.ranges)), requirements.width)
    work.executor.compute(layouts, "slices")
    owners = [
        int(slices_of(np.array(cuts), np.array(cut - 1))) if offsets[cut] > first else None
        for cut, first in zip(cuts[:-1], rows.cuts[:-1], strict=True)
    ]
    plan = replace(matrix.plan, axes=(*matrix.axes, slices))
    return RaggedBlocks(plan, matrix.scale, matrix.norm, matrix, layouts, owners)


def _squares(layout: PanelSlices, panel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, head = np.zeros((len(layout.heights), panel.shape[1])), panel[: layout.head]
    for batch in layout.batches:
        rows = panel[batch.rows]
        sums[batch.slices] = np.einsum("kir,kir->kr", rows, rows, dtype=np.float64)
    return np.einsum("ir,ir->r", head, head, dtype=np.float64), sums


def _joined(_: PanelSlices, sums: np.ndarray, later: list[np.ndarray] | None) -> np.ndarray:
    return sums if later is None else np.vstack([sums[:-1], sum(later, sums[-1])])


def _times_slices(
    out: np.ndarray, layout: PanelSlices, panel: np.ndarray, scales: np.ndarray, head: np.ndarray | None
) -> None:
    if head is not None:
        np.multiply(panel[: layout.head], head, out=out[: layout.head])
    for batch in layout.batches:
        out[batch.rows] = panel[batch.rows] * scales[batch.slices, np.newaxis]

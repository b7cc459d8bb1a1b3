"""A tensor before any model: its course over time, its busiest corner, and how its entries are spread."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tensormill.analysis.labels import items_at
from tensormill.analysis.scanning import Scan
from tensormill.analysis.summaries.top_labels import heaviest, squares_by_mode
from tensormill.kernels.coordinates import Entries, Tally
from tensormill.report.charts.axes import logarithmic
from tensormill.report.charts.bars import Panel, bar_figure, room_in
from tensormill.report.charts.matrix import colour_key, heat_map
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import brief, short
from tensormill.report.style import BLUE, colour
from tensormill.report.timeline import Timeline, timelines_of
from tensormill.store.tensors import TensorData

_MOST_ROWS, _CURVE_POINTS, _PANEL_COLUMNS = 30, 200, 4
SHARES_CAPTION = "Each label's share of the squared norm, which is its pull on a least-squares fit."


class Marginals(NamedTuple):
    """What one pass over a tensor's entries tells of each label, and of the values."""

    entries: list[Tally]
    """For each mode, how many entries each label has."""
    sums: list[Tally]
    shares: list[Tally]
    """For each mode, each label's share of the squared norm."""
    magnitudes: Tally
    """How many nonzero values lie in size from 2^k up to 2^(k + 1)."""

    @classmethod
    def of(cls, scan: Scan) -> "Marginals":
        order, totals = len(scan.tensor.modes), scan.tallies(_tallies, scan.tensor.norm)
        return cls(totals[:order], totals[order : 2 * order], totals[2 * order : -1], totals[-1])


def _tallies(entries: Entries, norm: float) -> list[Tally]:
    indices, values = entries
    return [
        *(Tally.of(rows) for rows in indices),
        *(Tally.of(rows, values) for rows in indices),
        *squares_by_mode(entries, norm),
        Tally.of(np.frexp(values[values != 0])[1] - 1),
    ]


def _over_time(name: str, mode: str, timeline: Timeline, sums: Tally) -> Figure:
    length = len(timeline.steps)
    bounds = timeline.envelope([(range(length), sums.dense(length)[:, None])], 1)[:, :, 0]

    def draw(canvas: Canvas) -> None:
        timeline.fill(axes := canvas.subplots(), bounds, BLUE)
        timeline.label(axes)
        axes.set(ylabel="sum of values", ymargin=0)
        axes.grid(axis="y")

    caption = "The sum of the stored values in each time bin. Gaps and steps may be faults of the source."
    return Figure(name, f"Total by {short(mode, 40)}", caption + timeline.remark, 2.6, draw)


def _corner_sums(entries: Entries, pair: list[int], chosen: list[np.ndarray]) -> np.ndarray:
    """Return the sums over the other modes, at the `chosen` rows of a `pair` of modes."""
    indices, sums = entries.indices[pair], np.zeros(tuple(map(len, chosen)))
    kept = np.isin(indices[0], chosen[0]) & np.isin(indices[1], chosen[1])
    places = (
        order[rows.searchsorted(found, sorter=order)]
        for rows, order, found in zip(chosen, map(np.argsort, chosen), indices[:, kept], strict=True)
    )
    np.add.at(sums, tuple(places), entries.values[kept])
    return sums


def _corner(scan: Scan, marginals: Marginals, pair: list[int]) -> Figure:
    tensor = scan.tensor
    first, second = (tensor.modes[at] for at in pair)
    shares = [marginals.shares[at] for at in pair]
    if first.label_set and first.label_set == second.label_set:
        shares = [Tally.total(shares)] * 2
    chosen = [heaviest(tally, _MOST_ROWS).indices for tally in shares]
    sums = np.asarray(sum(scan.stream(_corner_sums, pair, chosen)))
    rows, columns = (brief(items_at(tensor.modes, pair[side], chosen[side]), 24) for side in (0, 1))

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        colour_key(heat_map(axes, sums, rows, columns), axes, "sum of values")
        axes.set(ylabel=short(first.name, 30), xlabel=short(second.name, 30))

    caption = "The heaviest labels of two modes against each other"
    if len(tensor.modes) > 2:
        caption += ", summed over the rest"
    caption += ". A few dark cells in a pale field will dominate a least-squares fit."
    return Figure("heaviest", "The busiest corner", caption, 2 + 0.16 * len(rows), draw)


def _spread(tensor: TensorData, marginals: Marginals) -> Figure:
    def draw(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        curves = []
        for at, counts in enumerate(marginals.entries):
            ranks = np.unique(np.geomspace(1, len(counts.sums), _CURVE_POINTS).round().astype(np.int64))
            marker = "." if len(ranks) < 20 else ""
            curves += left.plot(ranks, np.sort(counts.sums)[-ranks], color=colour(at), marker=marker)
        left.legend(curves, [short(mode.name, 20) for mode in tensor.modes[:8]], fontsize=8)
        left.set(title="entries of each label", xlabel="labels, fullest first")
        lows = np.ldexp(1.0, marginals.magnitudes.indices)
        right.bar(lows, marginals.magnitudes.sums, 0.9 * lows, align="edge", color=BLUE)
        right.set(title="entries of each size", xlabel="absolute value")
        for axes in (left, right):
            logarithmic(axes, "x")
            logarithmic(axes, "y")
            axes.grid(axis="y")

    caption = (
        "Both are on logarithmic axes. A steep curve on the left means that a few labels hold most entries. "
        "On the right each bar spans a doubling; values over many doublings call for a logarithmic weight."
    )
    return Figure("spread", "How the entries are spread", caption, 3, draw)


def _top_labels(tensor: TensorData, marginals: Marginals, top: int) -> Figure:
    columns, panels = min(len(tensor.modes), _PANEL_COLUMNS), []
    for at, mode in enumerate(tensor.modes):
        rows, shares = heaviest(marginals.shares[at], top)
        names = brief(items_at(tensor.modes, at, rows), room_in(columns))
        panels.append(Panel(short(mode.name, 22), colour(at), names, shares.tolist()))
    return bar_figure("labels", "Heaviest labels", SHARES_CAPTION, panels, columns, ".1%")


def figures_of(scan: Scan, marginals: Marginals, top: int) -> Iterator[Figure]:
    tensor = scan.tensor
    if tensor.norm:
        timelines = timelines_of(tensor.modes)
        for number, (at, timeline) in enumerate(timelines.items()):
            name = f"time-{number + 1}" if number else "time"
            yield _over_time(name, tensor.modes[at].name, timeline, marginals.sums[at])
        if len(tensor.modes) > 1:
            yield _corner(scan, marginals, sorted(range(len(tensor.modes)), key=timelines.__contains__)[:2])
        yield _spread(tensor, marginals)
    yield _top_labels(tensor, marginals, top)

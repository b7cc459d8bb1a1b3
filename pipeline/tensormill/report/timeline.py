"""A time mode as an axis: its rows in order, on real dates, in no more steps than can be seen."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from tensormill.recipes.time_axis import MOST_STEPS, moments_of, time_modes
from tensormill.report.charts.axes import counting
from tensormill.store.modes import Mode

_MOST_DRAWN, _MOST_VECTOR_STEPS = 1000, 120
_LAST_DAY = dates.date2num(np.datetime64("9999-12-31"))


class Timeline(NamedTuple):
    is_dated: bool
    steps: np.ndarray
    """The step in which each row is drawn."""
    edges: np.ndarray

    @classmethod
    def of(cls, mode: Mode) -> "Timeline | None":
        if mode.row_offsets is not None or not 0 < mode.length <= MOST_STEPS:
            return None
        if (moments := moments_of(mode, np.arange(mode.length))) is None:
            return None
        is_dated = moments.dtype.kind == "M"
        starts = dates.date2num(moments) if is_dated else moments
        distinct, places = np.unique(starts, return_inverse=True)
        stride = -(-len(distinct) // _MOST_DRAWN)
        end = distinct[-1] + (np.diff(distinct).min() if len(distinct) > 1 else 1)
        edges = np.append(distinct[::stride], min(end, _LAST_DAY + 0.99) if is_dated else end)
        return cls(is_dated, places // stride, edges)

    @property
    def remark(self) -> str:
        stride = -(-len(self.steps) // (len(self.edges) - 1))
        return f" Each step shows the extremes of {stride:,} bins." if stride > 1 else ""

    def middle(self, row: int) -> float:
        return float(self.edges[self.steps[row] : self.steps[row] + 2].mean())

    def envelope(self, chunks: Iterable[tuple[range, np.ndarray]], columns: int) -> np.ndarray:
        """Return the least and the greatest of zero and the values in each step: 2 x steps x columns."""
        bounds = np.zeros((2, len(self.edges) - 1, columns))
        for rows, chunk in chunks:
            steps = self.steps[rows.start : rows.stop]
            for column in range(columns):
                np.minimum.at(bounds[0, :, column], steps, chunk[:, column])
                np.maximum.at(bounds[1, :, column], steps, chunk[:, column])
        return bounds

    def fill(self, axes: Axes, bounds: np.ndarray, colour: str) -> None:
        low, high = np.column_stack([bounds, bounds[:, -1]])
        is_heavy = len(low) > _MOST_VECTOR_STEPS
        axes.fill_between(self.edges, low, high, step="post", color=colour, linewidth=0, rasterized=is_heavy)

    def label(self, axes: Axes) -> None:
        axes.set_xlim(self.edges[0], self.edges[-1])
        axes.grid(axis="x")
        if self.is_dated:
            locator = dates.AutoDateLocator(minticks=4, maxticks=12)
            forms = ["%Y", "%b\n%Y", "%d %b\n%Y", "%H:%M\n%d %b %Y", "%H:%M\n%d %b %Y", "%H:%M"]
            style = dates.ConciseDateFormatter(locator, formats=forms, zero_formats=forms, show_offset=False)
            axes.xaxis.set(major_locator=locator, major_formatter=style)
        else:
            counting(axes.xaxis)


def timelines_of(modes: Sequence[Mode]) -> dict[int, Timeline]:
    """Return the time modes that can be drawn, by place. The one that commands take for time is first."""
    return {at: timeline for at in time_modes(modes) if (timeline := Timeline.of(modes[at]))}

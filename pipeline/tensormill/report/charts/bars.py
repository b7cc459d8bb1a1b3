"""Lists of labels, each on a bar as long as its value."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.collections import PolyCollection

from tensormill.report.figure import Canvas, Figure
from tensormill.report.style import MUTED

_LINE_HEIGHT, _HEADING_LINES, _GAP = 0.2, 2, 0.06


class Panel(NamedTuple):
    heading: str
    colour: str
    names: Sequence[str]
    values: Sequence[float]


def _lines(panels: Sequence[Panel]) -> int:
    return max(len(panel.names) for panel in panels) + _HEADING_LINES


def room_in(columns: int) -> int:
    """Return how many letters of a name fit in one of so many columns."""
    return 112 // columns - 6


def bar_figure(
    name: str, title: str, caption: str, panels: Sequence[Panel], columns: int, pattern: str
) -> Figure:
    height = -(-len(panels) // columns) * _lines(panels) * _LINE_HEIGHT + 0.1
    return Figure(name, title, caption, height, lambda canvas: _draw(canvas, panels, columns, pattern))


def _draw(canvas: Canvas, panels: Sequence[Panel], columns: int, pattern: str) -> None:
    """Draw the panels on one pair of axes, since a pair for each would take many times as long."""
    axes, lines = canvas.subplots(), _lines(panels)
    axes.set(xlim=(0, columns - _GAP), ylim=(-(-len(panels) // columns) * lines, 0))
    axes.set_axis_off()
    for place, panel in enumerate(panels):
        left, top = place % columns, place // columns * lines + 1
        axes.text(left, top, panel.heading, weight="bold", va="center", in_layout=False)
        peak, bars = max(map(abs, panel.values), default=1), []
        for y, (name, value) in enumerate(zip(panel.names, panel.values, strict=True), top + 1):
            right = left + (1 - _GAP) * abs(value) / peak
            bars.append([(left, y - 0.42), (right, y - 0.42), (right, y + 0.42), (left, y + 0.42)])
            style = {"va": "center_baseline", "size": 8, "in_layout": False}
            axes.text(left + 0.015, y, name, **style)
            axes.text(left + 0.985 - _GAP, y, format(value, pattern), ha="right", **style)
        colours = [panel.colour if value > 0 else MUTED for value in panel.values]
        axes.add_collection(PolyCollection(bars, facecolors=colours, alpha=0.28), autolim=False)

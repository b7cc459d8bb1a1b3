"""A graph with its nodes on two facing arcs, so that every name has a line to itself."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from tensormill.report.names import width_of

_NAME_POINTS = 5
"""The width of a usual letter in a name."""
_NAME_STYLE = {"textcoords": "offset points", "va": "center", "size": 8, "in_layout": False}


class Nodes(NamedTuple):
    """The nodes of a ring, clockwise from the top."""

    names: Sequence[str]
    colours: Sequence[str]
    diameters: np.ndarray
    """Their diameters, in points."""
    numbers: Sequence[str] = ()
    """What is written inside them."""


class Edge(NamedTuple):
    source: int
    target: int
    strength: float
    """Its weight, which is at most 1 in size. A negative one is dashed."""
    colour: str


def _places(count: int) -> np.ndarray:
    arcs = []
    for side, nodes in ((1, count - count // 2), (-1, count // 2)):
        heights = side * np.linspace(1, -1, nodes) * (0.95 - 0.3 / nodes) if nodes > 1 else np.zeros(nodes)
        arcs.append(np.column_stack([side * np.sqrt(1 - heights**2), heights]))
    return np.concatenate(arcs)


def draw_ring(axes: Axes, nodes: Nodes, edges: Sequence[Edge], *, directed: bool, widest: float) -> None:
    """Draw the graph. `widest` is the width of the strongest edge, in points."""
    places, (width, height) = _places(len(nodes.names)), axes.bbox.size / axes.figure.dpi * 72
    # Names lie outside the arcs, which take the room that those leave, up to that of a circle.
    names = _NAME_POINTS * max(width_of(line) for name in nodes.names for line in name.split("\n"))
    radius = min(0.6 * height, width / 2 - names - nodes.diameters.max() / 2) / np.abs(places[:, 0]).max()
    axes.set(xlim=(-width / 2 / radius, width / 2 / radius), ylim=(-1.02, 1.02))
    axes.set_axis_off()
    for edge in sorted(edges, key=lambda edge: abs(edge.strength)):
        start, end = places[edge.source], places[edge.target]
        along, size = end - start, abs(edge.strength)
        # Neighbours bow inwards, and the two ways between a pair bow apart.
        inwards = np.clip(-0.3 * (start + end) @ (along[1], -along[0]) / (along @ along), -1.5, 1.5)
        apart = np.clip(0.18 / np.linalg.norm(along), 0.13, 0.45) if directed else 0.0
        stroke = 0.4 + widest * size
        style = f"-|>,head_length={3.5 + 0.8 * stroke},head_width={1.6 + 0.4 * stroke}" if directed else "-"
        arrow = FancyArrowPatch(
            start,
            end,
            arrowstyle=style,
            connectionstyle=f"arc3,rad={inwards + apart if len(places) > 6 else apart}",
            shrinkA=nodes.diameters[edge.source] / 2 + 1,
            shrinkB=nodes.diameters[edge.target] / 2 + 1,
            color=edge.colour,
            linewidth=stroke,
            linestyle="solid" if edge.strength > 0 else (0, (3, 2)),
            alpha=0.45 + 0.5 * size,
            capstyle="butt",
            joinstyle="miter",
            in_layout=False,
        )
        axes.add_artist(arrow)
    axes.scatter(*places.T, nodes.diameters**2, nodes.colours, edgecolors="white", zorder=3, clip_on=False)
    for place, number, diameter in zip(places, nodes.numbers, nodes.diameters, strict=False):
        size = min(10, 0.55 * diameter)
        axes.text(*place, number, color="white", weight="bold", size=size, ha="center", va="center_baseline")
    for place, name, diameter in zip(places, nodes.names, nodes.diameters, strict=True):
        side = np.sign(place[0])
        offset, align = (side * (diameter / 2 + 4), 0), "left" if side > 0 else "right"
        axes.annotate(name, place, offset, ha=align, **_NAME_STYLE)

"""Names beside the points of a scatter plot, none on top of another."""

from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from tensormill.report.style import MUTED

_REACHES = (7, 16, 28, 40, 56)
"""The distances that are tried from a point to its name, in points."""
_DIRECTIONS = [(1, 0), (-1, 0), (0.7, 0.7), (0.7, -0.7), (-0.7, 0.7), (-0.7, -0.7), (0, 1), (0, -1)]


def name_points(axes: Axes, points: np.ndarray, names: list[str], others: np.ndarray, size: float) -> None:
    """Put each name in turn in the nearest free place that hides few `others`, or else leave it out."""
    pixels, scale = axes.transData.transform(points), axes.figure.dpi / 72
    dots = axes.transData.transform(others)
    taken = [Bbox([pixel - 2 * scale, pixel + 2 * scale]) for pixel in pixels]
    style = {"textcoords": "offset points", "ha": "center", "va": "center", "size": size}
    for point, pixel, name in zip(points, pixels, names, strict=True):
        text = axes.annotate(name, point, (0, 0), **style)
        half = text.get_window_extent().size / 2 + (2.5 * scale, scale)
        places = []
        for reach, direction in product(_REACHES, _DIRECTIONS):
            offset = np.multiply(direction, reach * scale) + np.sign(direction) * half
            box = Bbox([pixel + offset - half, pixel + offset + half])
            if axes.bbox.contains(*box.p0) and axes.bbox.contains(*box.p1) and not box.count_overlaps(taken):
                places.append((reach + 5 * box.count_contains(dots), reach, direction, offset, box))
        if not places:
            text.remove()
            continue
        _, reach, direction, offset, box = min(places, key=lambda place: place[0])
        text.set_position(offset / scale)
        taken.append(box)
        end = axes.transData.inverted().transform(pixel + np.multiply(direction, (reach + 1) * scale))
        line = np.transpose([point, end])
        axes.plot(*line, color=MUTED, linewidth=0.4, zorder=0, scalex=False, scaley=False)

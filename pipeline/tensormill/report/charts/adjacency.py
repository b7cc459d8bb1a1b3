"""A graph's matrix with its nodes in order of their groups."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from tensormill.report.style import GREYS, INK, MUTED, colour

_MOST_OUTLINED = 60
_LEAST_NAMED = 0.06
"""A group with a smaller share of an axis has no room for its number."""


def draw_adjacency(axes: Axes, cells: np.ndarray, sizes: np.ndarray, names: Sequence[str]) -> None:
    """Draw the cells. `sizes` are the groups' lengths along an axis, and then that of the nodes in none."""
    edges, tied = np.r_[0, np.cumsum(sizes)] / sizes.sum(), cells[cells > 0]
    # A lone edge must be seen, and one crowded cell must not bleach the rest.
    full = np.quantile(tied, 0.98) if len(tied) else 1
    shades = np.where(cells > 0, 0.15 + 0.85 * np.sqrt((cells / full).clip(0, 1)), 0)
    axes.imshow(shades, GREYS, vmin=0, vmax=1.1, extent=(0, 1, 1, 0), interpolation="none")
    shares = np.diff(edges)
    for group in np.flatnonzero(shares)[:_MOST_OUTLINED]:
        square = Rectangle((edges[group],) * 2, shares[group], shares[group], fill=False, clip_on=False)
        square.set(edgecolor=colour(group) if group < len(names) else MUTED, linewidth=1.5)
        axes.add_artist(square)
    named = np.flatnonzero(shares >= _LEAST_NAMED)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks((edges[:-1] + shares / 2)[named], np.array([*names, "\u2013"])[named], color=INK)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)

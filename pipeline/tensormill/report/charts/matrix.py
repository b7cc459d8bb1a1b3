"""Heat maps, and a graph's matrix with its nodes in order of their groups."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from tensormill.report.style import DIVERGING, GREYS, INK, MUTED, SEQUENTIAL, colour

_MOST_WRITTEN = 12
"""Cells of a larger matrix have no room for their numbers."""
_MOST_NAMED, _SMALLEST_FONT = 48, 5.5
_MOST_OUTLINED = 60
_LEAST_NAMED = 0.06
"""A group with a smaller share of an axis has no room for its number."""


def heat_map(
    axes: Axes,
    values: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    *,
    limits: np.ndarray | None = None,
    pattern: str | None = None,
) -> AxesImage:
    """Draw positive values blue, negative ones orange and NaN blank. Of very many names, some are written.

    The colours span `limits`, or else the values.
    """
    limits = values if limits is None else limits
    peak = float(np.abs(limits).max()) or 1
    colours, least = (DIVERGING, -peak) if limits.min() < -1e-9 * peak else (SEQUENTIAL, 0)
    image = axes.imshow(values, colours, vmin=least, vmax=peak, aspect="auto", interpolation="none")
    for axis, names in ((axes.yaxis, rows), (axes.xaxis, columns)):
        step = -(-len(names) // _MOST_NAMED) or 1
        axis.set_ticks(range(0, len(names), step), names[::step], color=INK)
    if max(map(len, columns), default=0) * len(columns) > 30:
        axes.tick_params("x", labelrotation=90)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    if pattern and max(values.shape) <= _MOST_WRITTEN:
        texts = {at: format(value, pattern) for at, value in np.ndenumerate(values) if np.isfinite(value)}
        size = min(8, cell_width(axes, values) / 0.6 / max(map(len, texts.values()), default=1))
        if size >= _SMALLEST_FONT:
            write_cells(axes, values / peak, texts, size)
    return image


def cell_width(axes: Axes, values: np.ndarray) -> float:
    return float(axes.bbox.width / axes.figure.dpi * 72 / values.shape[1])


def write_cells(axes: Axes, shades: np.ndarray, texts: dict[tuple[int, ...], str], size: float) -> None:
    """Write each text in its cell, in white where the shade, which is at most 1 in size, is dark."""
    for (row, column), text in texts.items():
        ink = "white" if abs(shades[row, column]) > 0.65 else INK
        axes.text(column, row, text, color=ink, ha="center", va="center", size=size)


def colour_key(image: AxesImage, axes: Axes | Sequence[Axes], label: str) -> None:
    key = image.figure.colorbar(image, ax=axes, label=label, shrink=0.6, aspect=25, pad=0.02)
    key.outline.set_visible(False)


def fixed_point(peak: float) -> str:
    """Return a format that gives the largest value three digits, and the rest as many decimals."""
    return f"z.{max(0, 2 - int(np.floor(np.log10(peak))))}f" if 0.01 <= peak < 1e5 else ".0e"


def seriated(similarities: np.ndarray) -> np.ndarray:
    """Return an order that puts similar rows side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(similarities) < 3:
        return np.arange(len(similarities))
    distances = (similarities.max() - similarities)[np.triu_indices(len(similarities), 1)]
    return np.asarray(leaves_list(linkage(distances, "average", optimal_ordering=True)))


def draw_adjacency(axes: Axes, cells: np.ndarray, sizes: np.ndarray, names: Sequence[str]) -> None:
    """Draw a graph. `sizes` are the groups' lengths along an axis, and then that of the nodes in none."""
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

"""Tucker: how the core ties the modes' components together."""

from collections.abc import Iterator

import numpy as np

from tensormill.report.charts.axes import panel_grid
from tensormill.report.charts.matrix import colour_key, heat_map
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import short
from tensormill.report.subject import Subject, View
from tensormill.report.views.common import plot_weights
from tensormill.report.views.profiles import profiles

_MOST_PANELS, _PANEL_COLUMNS, _MOST_COMPONENTS = 8, 4, 12


def _core(subject: Subject) -> Figure:
    """Return the heaviest slices, over every combination of the modes past the second."""
    core, names = subject.model.arrays["core"], [short(mode.name, 16) for mode in subject.model.modes]
    slices = np.moveaxis(core.reshape(*core.shape[:2], -1), 2, 0)
    shown = np.sort(np.argsort(-np.abs(slices).max(axis=(1, 2)), kind="stable")[:_MOST_PANELS])
    values = slices[shown, :_MOST_COMPONENTS, :_MOST_COMPONENTS]
    rows, columns = ([str(at + 1) for at in range(length)] for length in values.shape[1:])
    lines = -(-len(shown) // _PANEL_COLUMNS)

    def draw(canvas: Canvas) -> None:
        panels = panel_grid(canvas, len(shown), _PANEL_COLUMNS)
        for axes, matrix, number in zip(panels, values, shown, strict=True):
            image = heat_map(axes, matrix, rows, columns, limits=values)
            place = zip(names[2:], np.unravel_index(number, (*core.shape[2:], 1)), strict=False)
            axes.set(xlabel=names[1], ylabel=names[0], box_aspect=1)
            axes.set_title(short(", ".join(f"{name} {at + 1}" for name, at in place), 22))
        colour_key(image, panels, "entry of the core")

    caption = (
        "Each cell joins one component of every mode. Dark cells are the combinations that make up the data."
    )
    if values.size < core.size:
        caption += " Only the heaviest part of the core is shown."
    return Figure("core", "The core", caption, 2.6 * lines, draw)


def _weights(subject: Subject) -> Figure:
    modes = subject.model.modes[:_PANEL_COLUMNS]

    def draw(canvas: Canvas) -> None:
        for at, axes in enumerate(canvas.subplots(1, len(modes))):
            plot_weights(axes, *subject.summary.columns(at)[:2], "component")
            axes.set_title(short(modes[at].name, 22))

    caption = (
        "The norm of each component's slice of the core. A mode whose last are very light needs a lower rank."
    )
    return Figure("weights", "Weights", caption, 2.3, draw)


def _figures(subject: Subject) -> Iterator[Figure]:
    yield _core(subject)
    yield from profiles(subject)
    yield _weights(subject)


TUCKER = View("Tucker model", _figures)

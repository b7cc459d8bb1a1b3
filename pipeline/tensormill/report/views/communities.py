"""Communities: each view's ties in their order, and how much each view speaks for each."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensormill.analysis.labels import items_at
from tensormill.report.charts.axes import panel_grid
from tensormill.report.charts.matrix import draw_adjacency
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import brief
from tensormill.report.style import MUTED
from tensormill.report.subject import Subject, View
from tensormill.report.views.common import plot_weights, strengths, weights
from tensormill.report.views.profiles import profiles
from tensormill.spec.options.communities import STABLE

_COLUMNS = 3


def _adjacency(subject: Subject) -> Figure:
    model, views = subject.model, subject.model.arrays["adjacency_views"]
    nodes, total = (mode.length for mode in model.modes)
    sizes = np.r_[model.arrays["weights"], nodes - model.arrays["weights"].sum()]
    pictures, titles = model.arrays["adjacency"], brief(items_at(model.modes, 1, views), 26)
    columns = 2 if len(views) in (1, 2, 4) else _COLUMNS
    lines = -(-len(views) // columns)

    def draw(canvas: Canvas) -> None:
        for axes, cells, title in zip(panel_grid(canvas, len(views), columns), pictures, titles, strict=True):
            draw_adjacency(axes, cells, sizes, list(map(str, model.component_ids)))
            axes.set_title(title)

    caption = (
        "Who is tied to whom, with the nodes in order of their communities. A view agrees with them where "
        "its ties lie inside the squares. Darker cells have more weight, on a scale for each view."
    )
    if sizes[-1]:
        caption += " The last, grey square is the umbrella of nodes in no community."
    if pictures.shape[1] < nodes:
        caption += f" The {nodes:,} nodes are pooled into {pictures.shape[1]} bins."
    if len(views) < total:
        caption += f" These are the most influential {len(views)} of {total:,} views."
    return Figure("adjacency", "Ties in each view", caption, lines * 9.6 / columns + 0.2, draw)


def _agreement(subject: Subject) -> Iterator[Figure]:
    if not (stability := subject.model.metrics.get("stability")):
        return

    def draw(canvas: Canvas) -> None:
        axes, shares = canvas.subplots(), np.array(stability["communities"])
        plot_weights(axes, subject.model.component_ids, shares, subject.view.noun)
        axes.axhline(STABLE, color=MUTED, linestyle="--", linewidth=1)
        axes.set(ylabel="agreement", yscale="linear", ylim=(0, 1.05))

    caption = (
        f"The best {stability['starts']} other attempt(s) agree with this by {stability['agreement']:.2f}. "
        "A community's agreement is the overlap of its members with those of the likest one there. "
        f"Under the line at {STABLE}, it is unstable: another seed may draw it otherwise."
    )
    yield Figure("agreement", "Agreement between starts", caption, 2.2, draw)


def _figures(subject: Subject) -> Iterator[Figure]:
    yield _adjacency(subject)
    caption = "How much each view speaks for each community. A column sums to 1."
    yield replace(strengths(subject, 1, "Influence of each view", caption), name="influence")
    yield from profiles(subject, "Influence over time", "When each community's ties were made.")
    yield replace(weights(subject), title="Sizes", caption="How many nodes are strongest in each community.")
    yield from _agreement(subject)


COMMUNITIES = View(
    "Communities", _figures, "community", "share", "size", precedence=lambda model: model.arrays["degrees"]
)

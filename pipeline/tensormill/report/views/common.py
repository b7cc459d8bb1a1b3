"""The figures that any model has."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
from matplotlib.axes import Axes

from tensormill.analysis.labels import items_at
from tensormill.report.charts.axes import counting, logarithmic, over_counts
from tensormill.report.charts.bars import Panel, bar_figure, room_in
from tensormill.report.charts.matrix import colour_key, fixed_point, heat_map
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import brief, short
from tensormill.report.style import BLUE, MUTED, PALETTE, RED, colour
from tensormill.report.subject import Subject
from tensormill.store.arrays import take

_MOST_PANELS, _PANEL_COLUMNS = 24, 4
_MOST_BARS, _MOST_SWEEPS, _MOST_SLICES, _MOST_COLUMNS = 40, 1000, 40, 40
_TRACES = ("relative_error", "perplexity", "objective")


def top_labels(subject: Subject, modes: Sequence[int] | None = None) -> Figure:
    """Return a row of panels for each component, or with one mode a panel for each."""
    model, view = subject.model, subject.view
    modes = (subject.modes if modes is None else modes)[:_PANEL_COLUMNS]
    total, columns = max(len(subject.listed[at]) for at in modes), len(modes) if modes[1:] else _PANEL_COLUMNS
    count, room = min(total, _MOST_PANELS // len(modes)), room_in(columns)

    def panels_of(at: int) -> Iterator[Panel]:
        suffix = f" · {short(model.modes[at].name, room - 14)}" if len(modes) > 1 else ""
        components = zip(range(count), subject.summary.columns(at).ids, subject.leaders(at), strict=False)
        for column, number, leaders in components:
            heading, items = f"{view.noun.capitalize()} {number}{suffix}", leaders[: subject.top]
            yield Panel(heading, colour(column), brief(items, room), [item["loading"] for item in items])

    panels = list(chain(*zip_longest(*map(panels_of, modes), fillvalue=Panel("", MUTED, [], []))))
    caption = f"A bar's length is the {view.measure}, beside the largest in its list."
    if any(value < 0 for panel in panels for value in panel.values):
        caption += " Grey bars are negative."
    caption += subject.of_the_first(count, total)
    title = f"{view.nouns.capitalize()} by their top labels"
    return bar_figure("components", title, caption, panels, columns, ".3f")


def strengths(subject: Subject, at: int, title: str, caption: str) -> Figure:
    """Return a short mode's factor as a heat map. Of a long one, the rows that are strongest."""
    model, ids = subject.model, subject.summary.columns(at).ids
    norms = np.concatenate([np.linalg.norm(chunk, axis=1) for _, chunk in subject.summary.loadings(at)])
    rows = np.sort(np.argsort(-norms, kind="stable")[:_MOST_SLICES])
    values = take(model.factors[at], rows)[:, :_MOST_COLUMNS]
    names = brief(items_at(model.modes, at, rows), 28)

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        image = heat_map(axes, values, names, list(map(str, ids[:_MOST_COLUMNS])), pattern=fixed_point(1))
        axes.tick_params("x", labelrotation=0)
        axes.set(xlabel=subject.view.noun, ylabel=short(model.modes[at].name, 20))
        colour_key(image, axes, subject.view.measure)

    if len(rows) < len(norms):
        caption += f" The strongest {len(rows)} of {len(norms):,} are shown."
    caption += subject.of_the_first(values.shape[1], len(ids))
    return Figure("slices", title, caption, max(1.9, 0.9 + 0.2 * len(rows)), draw)


def plot_weights(axes: Axes, ids: np.ndarray, weights: np.ndarray, noun: str) -> None:
    if len(weights) <= _MOST_BARS:
        places = range(len(ids))
        axes.bar(places, weights, 0.7, color=list(map(colour, places)) if len(ids) <= len(PALETTE) else BLUE)
        step = -(-len(ids) // 20)
        axes.set_xticks(places[::step], list(map(str, ids[::step])))
        axes.set(xlabel=noun, xlim=(-0.7, max(len(ids), 4) - 0.3))
    else:
        axes.plot(np.arange(1, len(weights) + 1), weights, color=BLUE)
        axes.set(xlabel=f"{noun}, heaviest first", ylim=(min(0, weights.min()), None))
        counting(axes.xaxis)
    axes.grid(axis="y")


def weights(subject: Subject) -> Figure:
    model, view = subject.model, subject.view
    sizes, label, whole = model.arrays["weights"], view.weight, "model"
    # A weight is a norm, so a Poisson component that is spread thin can be light and yet hold many events.
    if model.metrics.get("share_of") == "total":
        sizes, label, whole = 100 * np.array(model.metrics["shares"]), "% of the total", "data"

    def draw(canvas: Canvas) -> None:
        plot_weights(axes := canvas.subplots(), model.component_ids, sizes, view.noun)
        axes.set_ylabel(label)
        if view.weight == "size":
            counting(axes.yaxis)

    caption = (
        f"How much of the {whole} each {view.noun} carries. A tail of very light ones suggests a lower rank."
    )
    return Figure("weights", "Weights", caption, 2.2, draw)


def convergence(subject: Subject) -> Iterator[Figure]:
    history, starts = subject.model.history, subject.model.metrics.get("start_objectives", ())
    if not len(sweeps := history.get("sweep", ())):
        return
    trace = next(name for name in _TRACES if name in history)
    if "residual" in history:
        step, sizes = "residual", history["residual"]
    else:
        before = np.abs(history["objective"][:-1])
        step = "relative change of the objective"
        sizes = np.r_[0, np.abs(np.diff(history["objective"])) / np.where(before > 0, before, 1)]
    shown = np.unique(np.linspace(0, len(sweeps) - 1, _MOST_SWEEPS).astype(np.int64))
    moving, tolerance = shown[sizes[shown] > 0], subject.model.options.get("tol")

    def draw(canvas: Canvas) -> None:
        panels = iter(canvas.subplots(1, 1 + bool(len(moving)) + (len(starts) > 1), squeeze=False)[0])
        _plot_sweeps(next(panels), sweeps[shown], history[trace][shown], trace.replace("_", " "))
        if len(moving):
            _plot_sweeps(axes := next(panels), sweeps[moving], sizes[moving], step)
            if tolerance:
                axes.axhline(tolerance, color=RED, linestyle="dashed", linewidth=1)
            logarithmic(axes, "y")
        for axes in panels:
            axes.plot(np.arange(1, len(starts) + 1), sorted(starts), "o", color=MUTED, markersize=3.5)
            over_counts(axes, title="last objective of each start", xlabel="start, best first")

    caption = "The best start, sweep by sweep. A curve that has flattened has little more to gain."
    if tolerance and len(moving):
        caption += " The dashed line is the tolerance at which it stops."
    if len(starts) > 1:
        caption += " If several starts end level with the best, a better fit is unlikely to be found."
    yield Figure("convergence", "Convergence", caption, 2.6, draw)


def _plot_sweeps(axes: Axes, sweeps: np.ndarray, values: np.ndarray, title: str) -> None:
    axes.plot(sweeps, values, color=BLUE, marker="o" if len(sweeps) < 30 else "", markersize=3)
    over_counts(axes, title=title, xlabel="sweep")

"""A factor of a time mode, as one curve for each component."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import short
from tensormill.report.style import FAINT, INK, MUTED, colour
from tensormill.report.subject import Subject
from tensormill.report.timeline import Timeline

_TITLE, _MEANING = "Time profiles", "When each component is active."
_MOST_PROFILES, _NAMING_MODES = 32, 3
_CURVE_SHARE, _HEADING_AT = 0.6, 0.81
"""The curve's height and the heading's place, as shares of the height of a component's strip."""
_HEADING = {"va": "center_baseline", "textcoords": "offset points"}


class Mark(NamedTuple):
    column: int | None
    """Its component's column, or None if it concerns all."""
    row: int
    marker: str
    meaning: str


def profile(
    subject: Subject, at: int, title: str = _TITLE, meaning: str = _MEANING, marks: Sequence[Mark] = ()
) -> Figure:
    model, timeline, ids = subject.model, subject.timelines[at], subject.summary.columns(at).ids
    count, number = min(len(ids), _MOST_PROFILES), list(subject.timelines).index(at)
    others = [mode for mode in subject.modes if mode not in subject.timelines]
    naming = others[:_NAMING_MODES] if subject.summary.modes_share_components else []
    gists = [subject.gists(mode, 128 // len(naming) - 8, count) for mode in naming]
    bounds = timeline.envelope(subject.summary.loadings(at), count)
    lows, highs = bounds[0].min(axis=0), bounds[1].max(axis=0)
    spans = np.where(highs > lows, highs - lows, 1) / _CURVE_SHARE
    floors = np.arange(count)[::-1]
    heights = floors + (bounds - lows) / spans

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        axes.hlines(floors - lows / spans, *timeline.edges[[0, -1]], FAINT, linewidth=0.8, zorder=0.9)
        for column, floor in enumerate(floors):
            timeline.fill(axes, heights[:, :, column], colour(column))
            place = {"xy": (0, floor + _HEADING_AT), "xycoords": axes.get_yaxis_transform(), **_HEADING}
            axes.annotate(str(ids[column]), xytext=(-6, 0), ha="right", weight="bold", **place)
            heading = "  |  ".join(lines[column] for lines in gists)
            axes.annotate(heading, xytext=(2, 0), size=8, in_layout=False, **place)
        _mark(axes, timeline, heights[1], marks)
        axes.set(ylim=(-0.05, count + 0.1 if marks else count), yticks=[])
        axes.spines["left"].set_visible(False)
        timeline.label(axes)

    caption = f"{meaning} Each is scaled to its own peak, so compare shapes and not heights."
    if naming:
        names = " | ".join(short(model.modes[mode].name, 30) for mode in naming)
        caption += " Above each stand its leading labels" + (f" ({names})." if len(naming) > 1 else ".")
    caption += timeline.remark + subject.of_the_first(count, len(ids))
    if len(subject.timelines) > 1:
        title += f", by {short(model.modes[at].name, 40)}"
    height = 0.5 + count * (0.72 if count > 4 else 1) + (0.3 if marks else 0)
    return Figure(f"time-{number + 1}" if number else "time", title, caption, height, draw)


def profiles(subject: Subject, title: str = _TITLE, meaning: str = _MEANING) -> Iterator[Figure]:
    """Yield a figure for each time mode."""
    return (profile(subject, at, title, meaning) for at in subject.timelines)


def _mark(axes: Axes, timeline: Timeline, tops: np.ndarray, marks: Sequence[Mark]) -> None:
    """Put each mark on its component's curve, or else at the top of a line through all of them."""
    count = tops.shape[1]
    points: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for column, row, marker, meaning in marks:
        x, y = timeline.middle(row), count + 0.1
        if column is not None and column < count:
            y = tops[timeline.steps[row], column]
        else:
            axes.axvline(x, color=MUTED, linewidth=0.7, linestyle="dotted", zorder=0.9)
        points.setdefault((marker, meaning), []).append((x, y))
    for (marker, meaning), places in points.items():
        style = {"edgecolors": INK, "linewidths": 1.1, "zorder": 3, "clip_on": False}
        axes.scatter(*np.transpose(places), 24, "white", marker=marker, label=meaning, **style)
    if marks:
        axes.figure.legend(loc="outside lower center", ncols=len(points), fontsize=8, handletextpad=0.1)

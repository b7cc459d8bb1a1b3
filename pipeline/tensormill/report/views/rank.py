"""The sweep that `rank` makes."""

from collections.abc import Mapping

import numpy as np

from tensormill.report.charts.axes import over_counts
from tensormill.report.facts import said
from tensormill.report.figure import Canvas, Figure
from tensormill.report.style import BLUE, PALETTE, RED

_SCORES = {
    "relative_error": ("relative error", (None, None)),
    "core_consistency": ("core consistency", (-4, 104)),
    "factor_match": ("agreement of the starts", (-0.04, 1.04)),
}
COLUMNS = ("rank", *_SCORES, "degenerate", "recommended")


def rank_sweep(sweep: Mapping[str, np.ndarray], reason: str) -> Figure:
    """Return the figure of a sweep that has the `COLUMNS`, with NaN for a score that was not computed."""
    ranks, is_degenerate = sweep["rank"], sweep["degenerate"] > 0
    recommended = ranks[sweep["recommended"] > 0]
    scores = {name: look for name, look in _SCORES.items() if np.isfinite(sweep[name]).any()} or _SCORES

    def draw(canvas: Canvas) -> None:
        for axes, name in zip(canvas.subplots(1, len(scores), squeeze=False)[0], scores, strict=True):
            values, (title, limits) = sweep[name].clip(0), scores[name]
            axes.plot(ranks, values, color=BLUE, marker="o", markersize=3.5)
            axes.plot(ranks[is_degenerate], values[is_degenerate], "X", color=RED, markersize=7)
            for rank in recommended:
                axes.axvline(rank, color=PALETTE[2], linestyle="dashed", linewidth=1.2)
            over_counts(axes, title=title, xlabel="rank", ylim=limits)

    caption = (
        "The error falls with every rank. A rank is too high once the core consistency collapses "
        "(negative values are drawn as 0), or different starts no longer find the same components. "
    )
    if len(recommended):
        caption += "The dashed line is the recommended rank."
    if is_degenerate.any():
        caption += " A cross marks a fit whose components cancel each other."
    caption += f" {said(reason)}"
    return Figure("ranks", "Rank sweep", caption, 2.7, draw)

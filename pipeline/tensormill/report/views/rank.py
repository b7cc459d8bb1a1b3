"""The trials that `rank` or a fit with `--rank auto` has made."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tensormill.report.charts.axes import over_counts
from tensormill.report.facts import said
from tensormill.report.figure import Canvas, Figure
from tensormill.report.style import BLUE, PALETTE, RED
from tensormill.spec.wording import in_words

_AGREEMENTS = {
    "core_consistency": ("core consistency", (-4, 104)),
    "factor_match": ("agreement of the starts", (-0.04, 1.04)),
}


def rank_sweep(choice: Mapping[str, Any]) -> Figure:
    """Return the figure of a choice: its `ranks`, the column that is their `score`, and its `reason`."""

    def column(name: str) -> np.ndarray:
        return np.array([row.get(name) for row in choice["ranks"]], np.float64)

    ranks, is_degenerate = column("rank"), column("degenerate") > 0
    recommended, score = ranks[column("recommended") > 0], choice["score"]
    panels = {score: (in_words(score), (None, None))}
    agreements = {name: look for name, look in _AGREEMENTS.items() if np.isfinite(column(name)).any()}

    def draw(canvas: Canvas) -> None:
        looks: dict[str, Any] = panels | agreements
        for axes, name in zip(canvas.subplots(1, len(looks), squeeze=False)[0], looks, strict=True):
            values, (title, limits) = column(name), looks[name]
            values = values.clip(0) if name in agreements else values
            axes.plot(ranks, values, color=BLUE, marker="o", markersize=3.5)
            axes.plot(ranks[is_degenerate], values[is_degenerate], "X", color=RED, markersize=7)
            for rank in recommended:
                axes.axvline(rank, color=PALETTE[2], linestyle="dashed", linewidth=1.2)
            over_counts(axes, title=title, xlabel="rank", ylim=limits)

    caption = (
        "A rank is too high once the fit stops improving, or different starts find different components."
    )
    if "core_consistency" in agreements:
        caption += " The core consistency then collapses (negative values are drawn as 0)."
    if len(recommended):
        caption += " The dashed line is the recommended rank."
    if is_degenerate.any():
        caption += " A cross marks a fit whose components cancel each other."
    return Figure("ranks", "Rank sweep", f"{caption} {said(choice['reason'])}", 2.7, draw)

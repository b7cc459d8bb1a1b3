"""The page of findings: sentences first, and then each with its chart and its evidence."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from tensormill.analysis.findings.finding import Chapter, Finding, Overview, Series
from tensormill.analysis.findings.news import News
from tensormill.analysis.findings.sentences import clipped, number
from tensormill.report.templating import TEMPLATES, asset
from tensormill.spec.wording import printable

_MOST_BARS, _HEIGHT = 240, 100


class Chart(NamedTuple):
    series: Series
    bars: int
    paths: list[str]
    """The outlines of the plain bars, and of the marked ones."""
    highest: str
    stride: int


def _chart(series: Series) -> Chart:
    """Return the bars. One for several periods has their mean, or if some are marked, the mean of those."""
    stride = -(-len(series.amounts) // _MOST_BARS)
    bars = np.arange(len(series.amounts)) // stride
    is_marked = np.bincount(bars, series.is_marked) > 0
    is_shown = series.is_marked == is_marked[bars]
    means = (np.bincount(bars, series.amounts * is_shown) / np.bincount(bars, is_shown)).clip(0)
    heights = np.maximum(_HEIGHT * means / (means.max() or 1), 3 * is_marked + (means > 0))
    paths = [
        "".join(
            f"M{at} {_HEIGHT}v-{heights[at]:.0f}h.9V{_HEIGHT}z" for at in np.flatnonzero(chosen * heights)
        )
        for chosen in (~is_marked, is_marked)
    ]
    return Chart(series, len(means), paths, number(means.max()), stride)


def _cell(value: Any) -> str:
    return number(value) if isinstance(value, float) else printable(clipped(str(value), 300))


def leading(chapters: Sequence[Chapter]) -> list[Finding]:
    """Return the findings that the page opens with."""
    return [finding for chapter in chapters for finding in chapter.findings[: chapter.leading]]


def html(
    overview: Overview, chapters: Sequence[Chapter], news: News, notes: Sequence[str], *, has_evidence: bool
) -> str:
    findings = [finding for chapter in chapters for finding in chapter.findings]
    return TEMPLATES.get_template("findings.html").render(
        overview=overview,
        leading=leading(chapters),
        chapters=[chapter for chapter in chapters if chapter.findings],
        new=list(filter(news.is_new, findings)),
        change=news.sentence(overview, findings),
        before=news.before,
        notes=notes,
        has_evidence=has_evidence,
        chart=_chart,
        cell=_cell,
        plain=printable,
        amount=number,
        style=asset("page.css") + asset("findings.css"),
        version=version("tensormill"),
    )

"""Topics over time, or by category: each one's mean share of the documents, and where it peaks."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib import dates
from matplotlib.ticker import PercentFormatter

from tensormill.analysis.topics.prevalence import Prevalence
from tensormill.recipes.time_bins import bin_starts
from tensormill.report.charts.matrix import colour_key, heat_map
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import cut, joined, short
from tensormill.report.style import FAINT, INK, MUTED, colour
from tensormill.report.subject import Subject
from tensormill.report.timeline import Timeline
from tensormill.spec.modes import MINUTES

_MOST_SERIES, _MOST_VECTOR_BARS = 32, 120
_LENGTHS = {
    **{unit: (minutes, "m") for unit, minutes in MINUTES.items()},
    "hour": (1, "h"),
    "day": (1, "D"),
    "week": (7, "D"),
    "month": (1, "M"),
    "quarter": (3, "M"),
    "year": (1, "Y"),
}
_LAST_HOUR = np.datetime64("9999-12-31T23")
_BAR_SHARE, _HEADING_AT = 0.62, 0.8
"""The tallest bar's height and the heading's place, as shares of the height of a strip."""


def prevalence(subject: Subject) -> Iterator[Figure]:
    """Yield the figure, if the documents have dates or a column was asked for."""
    if (found := subject.inquiry.prevalence(subject.notes)) is None:
        return
    columns, name = found.listed_columns[:_MOST_SERIES], short(found.groups.name, 40)
    caption = f"Each {subject.view.noun}'s mean share of a document, over {found.documents[-1]:,} documents."
    if found.series[0]["side"]:
        caption += (
            " A component sets the words of its + side against those of its - side, so each side is counted"
            " apart, by its squared cosine with the documents that lean to it."
        )
    if found.skipped:
        reasons = "; ".join(f"{count:,}: {cut(reason, 60)}" for reason, count in found.skipped.items())
        caption += f" Some documents are left out ({reasons})."
    if len(columns) < len(found.listed_columns):
        caption += f" These are the first {len(columns)} of {len(found.listed_columns):,} series."
    table, nouns = list(_peaks(found, columns, subject.view.noun)), subject.view.nouns.capitalize()
    if unit := found.groups.unit:
        caption += (
            f" The top strip counts the documents of each {unit}. Every strip has its own scale, and a dotted"
            " line at its overall share. Rings mark the peak: the highest bar, or else run of bars, that"
            " chance does not explain. A pale bar has too few documents for that, and may be cut short."
        )
        if far := found.documents[:-1][~_is_near(found)].sum():
            caption += f" Periods far from the rest, with {far:,} document(s) in all, are not drawn."
        draw, height, title = _over_time, 1.1 + 0.62 * len(columns), f"{nouns} over time, by {name}"
    else:
        caption += " Each value has its number of documents, with a star if those are too few for a peak."
        if found.listed_groups < found.groups.length:
            caption += f" The largest {found.listed_groups} of {found.groups.length:,} are shown."
        draw, height, title = _by_category, 2.6 + 0.2 * found.listed_groups, f"{nouns} by {name}"
    yield Figure("prevalence", title, caption, height, lambda canvas: draw(canvas, found, columns), table)


def _words(found: Prevalence, column: int, room: int) -> str:
    return joined([short(word, 28) for word in found.series[column]["words"]] or [""], room)


def _peaks(found: Prevalence, columns: Sequence[int], noun: str) -> Iterator[list[str]]:
    yield [noun, "words", "peak", "documents there", "share there", "share elsewhere"]
    pattern = ".2%" if found.series[0]["side"] else ".1%"
    for column in columns:
        cells = ["none", "", "", f"{found.overall[column]:{pattern}}"]
        if peak := found.peak(column) or found.burst(column):
            shares = (f"{share:{pattern}}" for share in (peak.share, peak.elsewhere))
            remark = "" if found.peak(column) else ", a burst of a few threads"
            cells = [cut(found.label_of(peak), 60) + remark, f"{peak.documents:,}", *shares]
        yield [found.series[column]["name"], _words(found, column, 60), *cells]


def _spans(found: Prevalence) -> tuple[np.ndarray, np.ndarray]:
    """Return where each period begins and ends, in Matplotlib's days."""
    unit = found.groups.unit
    assert unit
    starts, (length, code) = bin_starts(found.groups.texts(), unit), _LENGTHS[unit]
    ends = np.minimum((starts.astype(f"M8[{code}]") + length).astype(starts.dtype), _LAST_HOUR)
    return dates.date2num(starts), dates.date2num(ends)


def _is_near(found: Prevalence) -> np.ndarray:
    """Return the periods to draw. A stray date would otherwise press all the others into a corner."""
    lefts, rights = _spans(found)
    if found.has_few.all():
        return found.has_few
    first, last = lefts[~found.has_few][0], rights[~found.has_few][-1]
    return np.asarray((rights > first - (last - first) / 2) & (lefts < last + (last - first) / 2))


def _over_time(canvas: Canvas, found: Prevalence, columns: Sequence[int]) -> None:
    axes = canvas.subplots()
    (lefts, rights), is_near = _spans(found), _is_near(found)
    # A step for each period and one for what follows it, which is a gap if the next has no documents.
    edges, counts = np.column_stack([lefts, rights]).ravel(), found.documents[:-1]
    is_solid = ~found.has_few if (~found.has_few).any() else found.has_few

    def strip(floor: int, values: np.ndarray, ink: str, number: str, heading: str, pattern: str) -> float:
        top = float(values[is_solid].max()) or 1
        heights = _BAR_SHARE * (values / top).clip(max=1)
        for is_drawn, alpha in ((~found.has_few, 1), (found.has_few, 0.25)):
            tops = floor + np.column_stack([np.where(is_drawn, heights, 0), 0 * heights]).ravel()
            style = {
                "color": ink,
                "alpha": alpha,
                "linewidth": 0,
                "rasterized": len(lefts) > _MOST_VECTOR_BARS,
            }
            axes.fill_between(edges, floor, tops, step="post", **style)
        place = {
            "xycoords": axes.get_yaxis_transform(),
            "textcoords": "offset points",
            "va": "center_baseline",
        }
        y, small = floor + _HEADING_AT, {"size": 8, "in_layout": False, **place}
        axes.annotate(number, (0, y), (-6, 0), ha="right", weight="bold", **place)
        axes.annotate(heading, (0, y), (2, 0), **small)
        axes.annotate(f"up to {top:{pattern}}", (1, y), (-2, 0), ha="right", color=MUTED, **small)
        return _BAR_SHARE / top

    strip(len(columns), counts, MUTED, "", "documents", ",.0f")
    numbers = list(dict.fromkeys(series["component"] for series in found.series))
    for floor, column in zip(reversed(range(len(columns))), columns, strict=True):
        series, shares = found.series[column], found.shares[:, column]
        ink = colour(numbers.index(series["component"]))
        scale = strip(floor, shares, ink, series["name"], _words(found, column, 100), ".1%")
        usual = floor + min(_BAR_SHARE, scale * found.overall[column])
        axes.hlines(usual, edges[0], edges[-1], INK, "dotted", linewidth=0.7)
        if peak := found.peak(column):
            rows = slice(peak.first, peak.last + 1)
            middles, heights = (lefts[rows] + rights[rows]) / 2, floor + scale * shares[rows]
            axes.scatter(
                middles, heights, 24, "white", edgecolors=INK, linewidths=1.1, zorder=3, clip_on=False
            )
    axes.hlines(range(len(columns) + 1), edges[0], edges[-1], FAINT, linewidth=0.8, zorder=0.9)
    axes.set(ylim=(-0.05, len(columns) + 1), yticks=[])
    axes.spines["left"].set_visible(False)
    Timeline(True, np.zeros(0), np.array([lefts[is_near][0], rights[is_near][-1]])).label(axes)


def _by_category(canvas: Canvas, found: Prevalence, columns: Sequence[int]) -> None:
    axes, count = canvas.subplots(), found.listed_groups
    shares, has_few = found.shares[:count, columns], found.has_few[:count]
    rows = [
        f"{short(label, 30)} ({documents:,}{'*' if is_few else ''})"
        for label, documents, is_few in zip(found.groups.texts(), found.documents, has_few, strict=False)
    ]
    names = [f"{found.series[column]['name']} {_words(found, column, 20)}" for column in columns]
    image = heat_map(
        axes, shares, rows, names, limits=None if has_few.all() else shares[~has_few], pattern=".0%"
    )
    colour_key(image, axes, "mean share")
    assert image.colorbar
    image.colorbar.formatter = PercentFormatter(1)

"""DEDICOM: the traffic between roles, who has each, and when."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from tensormill.analysis.labels import items_at
from tensormill.analysis.summaries.dedicom import DedicomSummary, asymmetries, borne_out, disagreement, units
from tensormill.analysis.summaries.top_labels import largest
from tensormill.report.charts.axes import panel_grid
from tensormill.report.charts.matrix import cell_width, heat_map, write_cells
from tensormill.report.charts.points import name_points
from tensormill.report.charts.ring import Edge, Nodes, draw_ring
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import brief
from tensormill.report.style import FAINT, colour
from tensormill.report.subject import Subject, View
from tensormill.report.views.common import strengths
from tensormill.report.views.profiles import profiles
from tensormill.spec.wording import amount
from tensormill.store.arrays import loaded, take
from tensormill.store.models import ModelData

_MOST_ROLES, _MOST_ARROWS, _LEAST_FLOW = 12, 24, 0.01
_MOST_BESIDE = 6
"""With more roles, the table needs the whole width, and goes under the diagram."""
_MOST_POINTS, _NAMED_PER_ROLE = 3000, 7


def _prepared(model: ModelData) -> ModelData:
    """Return the model with just the size of each activity, since a role's traffic goes with its square."""
    modes = replace(model.modes[0], name="member"), *model.modes[1:]
    factors = *model.factors[:2], *(np.abs(loaded(activity)) for activity in model.factors[2:])
    return replace(model, modes=modes, factors=factors)


def _write_amounts(axes: Axes, traffic: np.ndarray, counted: np.ndarray | None) -> None:
    """Write in each cell the model's traffic, and under it what was counted."""
    peak, texts = np.abs(traffic).max() or 1, {}
    for place, value in np.ndenumerate(traffic):
        texts[place] = amount(float(value), peak)
        if counted is not None:
            texts[place] += f"\n({amount(counted.item(place), np.abs(counted).max())})"
    longest = max(len(line) for text in texts.values() for line in text.split("\n"))
    write_cells(axes, traffic / peak, texts, min(8, cell_width(axes, traffic) / 0.58 / max(longest, 4)))


def _traffic_words(model: ModelData) -> str:
    """Return the table's units, what it lacks, and the pair of roles whose traffic is most one-sided."""
    unit = units(model)
    words = f" The table has the model's traffic, in {unit['traffic']}"
    if "counted" in model.arrays:
        words += f", and in brackets what was counted in the data, in {unit['counted']}"
    words += "."
    if without_role := model.metrics.get("counted_without_role"):
        words += f" It leaves out the {amount(without_role)} counted from or to those with no role."
    if sentence := disagreement(model):
        words += f" Beware: {sentence}."
    least = _LEAST_FLOW * np.abs(model.arrays["traffic"]).max()
    if pair := next((pair for pair in asymmetries(model, 1) if abs(pair["net"]) >= least), None):
        if "counted" in model.arrays:
            words += " Of the model's net traffic that the data bears out, the largest"
            source, sent, returned = "data", pair["counted_sent"], pair["counted_returned"]
        else:
            words += " The largest net traffic"
            source, sent, returned = "model", pair["sent"], pair["returned"]
        words += (
            f" is from role {pair['from']} to role {pair['to']}: in the {source}, "
            f"{amount(sent)} sent and {amount(returned)} returned."
        )
    return words


def _lists_words(subject: Subject, count: int) -> str:
    """Return a sentence for each role that is mostly a list or a robot, since people name it all the same."""
    assert isinstance(subject.summary, DedicomSummary)
    roles = zip(subject.model.component_ids[:count], subject.summary.lists_and_robots(1), strict=False)
    return "".join(
        f" Most of role {role} is no person, but {item['label']}."
        for role, items in roles
        for item in items
        if item["loading"] ** 2 > 0.5
    )


def _flow(subject: Subject) -> Figure:
    arrays, ids, shown = subject.model.arrays, subject.model.component_ids, slice(_MOST_ROLES)
    traffic, weights = arrays["traffic"][shown, shown], subject.summary.weights()[shown]
    counted, count = arrays["counted"][shown, shown] if "counted" in arrays else None, len(traffic)
    between = borne_out(traffic - np.diag(traffic.diagonal()), counted)
    # Beside the traffic within roles too, or a few stray mails would be drawn as a torrent.
    between /= np.abs(traffic).max() or 1
    pairs = zip(*np.unravel_index(largest(np.abs(between).ravel(), _MOST_ARROWS), traffic.shape), strict=True)
    edges = [Edge(p, q, between[p, q], colour(p)) for p, q in pairs if abs(between[p, q]) >= _LEAST_FLOW]
    members = ["\n".join(names[:3]) for names in subject.namesakes(0, 19, count)]
    diameters = 16 + (22 if count <= 6 else 12) * np.sqrt(weights / (weights.max() or 1))
    numbers = list(map(str, ids[:count]))

    def draw(canvas: Canvas) -> None:
        if count <= _MOST_BESIDE:
            ring, table = canvas.subplots(1, 2, width_ratios=(1.8, 1))
            table.set_box_aspect(1)
        else:
            ring, table = canvas.subplots(2, 1)
        nodes = Nodes(members, list(map(colour, range(count))), diameters, numbers)
        draw_ring(ring, nodes, edges, directed=True, widest=5 if count <= 4 else 3)
        heat_map(table, traffic, numbers, numbers)
        _write_amounts(table, traffic, counted)
        table.set(xlabel="to role", ylabel="from role")

    caption = (
        "Each member is given to its strongest role. A circle is a role, sized by its traffic, with its "
        "leading members. An arrow has the colour of the sender, and is wider the more it carries. "
        "It is left out if it is faint, or if the data does not bear it out."
    )
    if any(edge.strength < 0 for edge in edges):
        caption += " A dashed arrow is negative."
    caption += _lists_words(subject, count)
    caption += _traffic_words(subject.model) + subject.of_the_first(count, len(ids))
    height = 3.7 if count <= _MOST_BESIDE else 2 + 0.6 * count
    return Figure("flow", "Traffic between roles", caption, height, draw)


def _biplots(subject: Subject) -> Iterator[Figure]:
    model, ids = subject.model, subject.model.component_ids
    if (count := min(len(ids), _MOST_ROLES)) < 2:
        return
    peaks = np.concatenate([np.abs(chunk[:, :count]).max(axis=1) for _, chunk in subject.summary.loadings(0)])
    rows = largest(peaks, _MOST_POINTS)
    loadings, names = take(model.factors[0], rows), brief(items_at(model.modes, 0, rows), 22)
    colours, is_heavy = list(map(colour, np.abs(loadings).argmax(axis=1))), len(rows) > 400
    pairs = [(first, (first + 1) % count) for first in range(0, count, 2)]
    lines = -(-len(pairs) // 2)

    def draw(canvas: Canvas) -> None:
        panels = panel_grid(canvas, len(pairs), 2)
        for axes, (p, q) in zip(panels, pairs, strict=True):
            axes.axhline(0, color=FAINT, linewidth=0.8, zorder=0)
            axes.axvline(0, color=FAINT, linewidth=0.8, zorder=0)
            axes.scatter(*loadings[:, [p, q]].T, 16, colours, alpha=0.8, linewidths=0, rasterized=is_heavy)
            axes.set(xlabel=f"role {ids[p]}", ylabel=f"role {ids[q]}")
            axes.margins(0.08)
        canvas.draw_without_rendering()  # Fix where the axes lie, so that room in them can be measured.
        canvas.set_layout_engine("none")
        for axes, pair in zip(panels, pairs, strict=True):
            points = loadings[:, pair]
            best = [largest(np.abs(axis), _NAMED_PER_ROLE) for axis in points.T]
            named = list(dict.fromkeys(row for rank in zip(*best, strict=False) for row in rank))
            name_points(axes, points[named], [names[row] for row in named], points, size=7.5)

    caption = (
        "Each point is a member, placed by its loadings on two roles and coloured by its strongest of all. "
        "Those along an axis have that role alone, and those between the axes bridge the two."
    )
    if len(rows) == _MOST_POINTS:
        caption += f" The strongest {len(rows):,} are drawn."
    caption += subject.of_the_first(count, len(ids))
    yield Figure("roles", "Who has which role", caption, 4.2 * lines, draw)


def _figures(subject: Subject) -> Iterator[Figure]:
    yield _flow(subject)
    yield from _biplots(subject)
    yield from profiles(subject, "Activity over time", "When each role is active.")
    if len(subject.model.modes) > 2 and 2 not in subject.timelines:
        yield strengths(subject, 2, "Activity by slice", "How active each role is in each slice.")


DEDICOM = View("DEDICOM model", _figures, "role", weight="traffic", unlisted_mode=1, prepared=_prepared)

"""Topic models: each topic's words, its size and coherence, and which topics go together."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.ticker import PercentFormatter

from tensormill.analysis.summaries.topics import topic_edges, with_root_correlation
from tensormill.report.charts.matrix import seriated
from tensormill.report.charts.ring import Edge, Nodes, draw_ring
from tensormill.report.figure import Canvas, Figure
from tensormill.report.style import BLUE, MUTED
from tensormill.report.subject import Subject, View
from tensormill.report.views.common import plot_weights, top_labels

_MOST_TOPICS = 60


def _graph(subject: Subject, source: str) -> Figure:
    model, links = subject.model, topic_edges(subject.model)
    order = seriated(model.arrays["correlation"][:_MOST_TOPICS, :_MOST_TOPICS])
    places, shares = np.argsort(order), model.arrays["weights"][order]
    gists, numbers = subject.gists(0, 30, len(order)), list(map(str, model.component_ids[order]))
    edges = [
        Edge(places[p], places[q], weight, MUTED)
        for p, q, weight in zip(links["source"], links["target"], links["weight"], strict=True)
        if max(p, q) < len(order)
    ]
    diameters = 13 + 6 * np.sqrt(shares / shares.max())
    nodes = Nodes([gists[topic] for topic in order], [BLUE] * len(order), diameters, numbers)

    def draw(canvas: Canvas) -> None:
        draw_ring(canvas.subplots(), nodes, edges, directed=False, widest=3)

    caption = (
        f"A line joins topics that occur in the same documents, and is wider the higher {source}. "
        "Each topic is joined to those few that are most correlated with it, if any are."
    )
    caption += subject.of_the_first(len(order), len(model.component_ids))
    return Figure("correlations", "Which topics go together", caption, max(2.5, 0.15 * len(order)), draw)


def _sizes(subject: Subject) -> Figure:
    model = subject.model

    def draw(canvas: Canvas) -> None:
        left, right = canvas.subplots(1, 2)
        plot_weights(left, model.component_ids, model.arrays["weights"], "topic")
        left.set_title("share of the words")
        left.yaxis.set_major_formatter(PercentFormatter(1))
        plot_weights(right, model.component_ids, model.arrays["coherence"], "topic")
        right.set_title("coherence (NPMI)")

    caption = (
        "A topic is coherent if its top words occur in the same documents. One near zero is a mixed bag."
    )
    return Figure("weights", "Size and coherence", caption, 2.5, draw)


def _figures(subject: Subject, source: str) -> Iterator[Figure]:
    yield replace(top_labels(subject, [0]), name="words", title="The words of each topic")
    yield _graph(subject, source)
    yield _sizes(subject)


_of_model = partial(_figures, source="their correlation in the model")
_of_roots = partial(_figures, source="the correlation of the square roots of their shares")
CTM = View("Correlated topic model", _of_model, "topic", "probability")
LDA = View("LDA topic model", _of_roots, "topic", "probability", prepared=with_root_correlation)

"""SVD and LSI: the spectrum, and which entities lie close together."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import PercentFormatter

from tensormill.analysis.labels import items_at
from tensormill.analysis.retrieval.vectors import unit
from tensormill.analysis.summaries.top_labels import Namer, largest
from tensormill.report.charts.axes import over_counts
from tensormill.report.charts.matrix import colour_key, heat_map, seriated
from tensormill.report.figure import Canvas, Figure
from tensormill.report.names import brief
from tensormill.report.style import BLUE
from tensormill.report.subject import Subject, View
from tensormill.report.views.profiles import profiles
from tensormill.store.arrays import chunks_of, take
from tensormill.store.models import ModelData, is_parallel

_MOST_ENTITIES = 42


def spectrum(subject: Subject) -> Figure:
    values, error = subject.model.arrays["weights"], subject.model.metrics["relative_error"]
    squares = np.cumsum(np.square(values / (values.max() or 1)))
    curves = {
        "singular value": values,
        "share of the squared norm, so far": squares / (squares[-1] or 1) * (1 - error**2),
    }

    def draw(canvas: Canvas) -> None:
        for axes, (title, curve) in zip(canvas.subplots(1, 2), curves.items(), strict=True):
            marker = "o" if len(curve) <= 40 else ""
            axes.plot(np.arange(1, len(curve) + 1), curve, color=BLUE, marker=marker, markersize=3)
            over_counts(axes, title=title, xlabel="component", ylim=(0, 1.06 * curve.max() or 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))

    caption = (
        f"The {len(values):,} component(s) hold {1 - error**2:.1%} of the squared norm of what was fitted. "
        "A sharp drop on the left marks a natural rank. Text has none as a rule, and falls off slowly."
    )
    return Figure("spectrum", "Spectrum", caption, 2.8, draw)


def _commonest_entities(model: ModelData) -> np.ndarray:
    """Return the rows of the commonest entities. Types take turns, so that one does not fill the map."""
    by_type: dict[str, list[int]] = {}
    counts, labels = model.arrays["document_counts"], model.modes[0].labels
    for rows, chunk in () if labels is None else chunks_of(labels):
        for row, label in zip(rows, chunk.tolist(), strict=True):
            if ":" in label:
                by_type.setdefault(label.partition(":")[0], []).append(row)
    ranked = [
        (place, -counts[rows[at]], rows[at])
        for rows in by_type.values()
        for place, at in enumerate(largest(counts[rows], _MOST_ENTITIES))
    ]
    return np.array([row for *_, row in sorted(ranked)[:_MOST_ENTITIES]], np.int64)


def _relations(subject: Subject) -> Figure:
    model = subject.model
    rows, noun = _commonest_entities(model), "entities"
    if len(rows) < 2:
        rows, noun = Namer(model).leading(model.arrays["document_counts"], _MOST_ENTITIES), "terms"
    vectors = unit(take(model.factors[0], rows), model.arrays["weights"])
    order = seriated(vectors @ vectors.T)
    cosines, names = vectors[order] @ vectors[order].T, brief(items_at(model.modes, 0, rows[order]), 24)

    def draw(canvas: Canvas) -> None:
        axes = canvas.subplots()
        colour_key(heat_map(axes, cosines, names, names, pattern="z.2f"), axes, "cosine")
        axes.set_box_aspect(1)

    caption = (
        f"The cosines among the {len(rows)} commonest {noun} in the latent space, like beside like. "
        "A dark block is a group that occurs in similar documents, though its members may never share one."
    )
    return Figure(noun, f"Which {noun} belong together", caption, max(4, 1.6 + 0.16 * len(rows)), draw)


def _figures(subject: Subject) -> Iterator[Figure]:
    yield spectrum(subject)
    if subject.model.has_counts and not is_parallel(subject.model):
        yield _relations(subject)
    yield from profiles(subject)


SVD = View("Truncated SVD", _figures)

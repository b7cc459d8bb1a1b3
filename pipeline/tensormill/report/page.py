"""The report: one HTML file that holds everything it shows."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from markupsafe import Markup

from tensormill.analysis.scanning import scanning
from tensormill.report import facts, listing, views
from tensormill.report.figure import Figure
from tensormill.report.names import with_titles
from tensormill.report.subject import Subject
from tensormill.report.templating import TEMPLATES, asset
from tensormill.report.views import tensor as tensor_views
from tensormill.report.views.rank import rank_sweep
from tensormill.spec.options.report import FigureOptions
from tensormill.spec.progress import report
from tensormill.store.tensors import TensorData

_PAGE_BYTES, _FIGURE_BYTES, _CARD_BYTES = 4_700_000, 1_800_000, 1_500_000
_MOST_WARNINGS, _OPEN_CARDS = 20, 12
_AS_CARDS = ("components", "labels")
"""The page shows what these figures do as cards, which can be searched."""
# Matplotlib escapes the < of any text, so these match only its own markup.
_SVG_CLUTTER = re.compile(r'(?s)\A.*?(?=<svg)|(?<=<g) id="[^"]*"|(?<=>)\n *(?=<)')


class Report(NamedTuple):
    title: str
    headlines: facts.Facts
    warnings: Sequence[str]
    figures: dict[str, Figure]
    listing: listing.Listing
    facts: dict[str, facts.Facts]
    notes: Sequence[str] = ()
    """Those of the warnings that concern the report itself."""


def of_tensor(tensor: TensorData, options: FigureOptions, more: Sequence[Figure]) -> Report:
    tensor = replace(tensor, modes=tuple(map(with_titles, tensor.modes)))
    with scanning(tensor, options) as scan:
        marginals = tensor_views.Marginals.of(scan)
        figures = [*tensor_views.figures_of(scan, marginals, options.top), *more]
    return Report(
        "Tensor",
        facts.tensor_headlines(tensor),
        tensor.summary.get("warnings", []),
        {figure.name: figure for figure in figures},
        listing.tensor_listing(tensor, marginals.shares, options.top),
        facts.data_facts(tensor.modes, tensor.recipe, tensor.summary),
    )


def of_model(subject: Subject, more: Sequence[Figure]) -> Report:
    if not more and (choice := subject.stored.metrics.get("rank_choice")):
        more = [rank_sweep(choice)]
    model, figures = subject.stored, {figure.name: figure for figure in (*views.figures_of(subject), *more)}
    return Report(
        subject.view.title,
        facts.model_headlines(model),
        [*model.warnings, *subject.notes, *model.input.summary.get("warnings", [])],
        figures,
        listing.model_listing(subject),
        facts.model_facts(model),
        subject.notes,
    )


def _drawn(figures: Sequence[Figure]) -> list[tuple[Figure, Markup | None]]:
    """Return each figure's SVG; or None if it would overfill the page, which then says how to get it."""
    drawn, room = [], _FIGURE_BYTES
    for done, figure in enumerate(figures, 1):
        svg = _SVG_CLUTTER.sub("", figure.image("svg", titled=False).decode())
        if fits := (size := len(svg.encode())) <= room:
            room -= size
        drawn.append((figure, Markup(svg) if fits else None))
        report("drawing", done, len(figures))
    return drawn


def _within(pieces: Iterable[str], room: int) -> Iterator[Markup]:
    for piece in pieces:
        if (room := room - len(piece.encode())) < 0:
            return
        yield Markup(piece)


def html(contents: Report, name: str) -> str:
    """Return the page. The search box gets the room that the rest leaves."""
    card, page = map(TEMPLATES.get_template, ("card.html", "page.html"))
    script = asset("search.js")
    fixed: dict[str, Any] = {
        "report": contents,
        "name": facts.said(name),
        "version": version("tensormill"),
        "warnings": list(map(facts.said, contents.warnings[:_MOST_WARNINGS])),
        "figures": _drawn([figure for figure in contents.figures.values() if figure.name not in _AS_CARDS]),
        "cards": list(_within((card.render(card=item) for item in contents.listing.cards), _CARD_BYTES)),
        "open_cards": _OPEN_CARDS,
        "longest_label": listing.LONGEST_LABEL,
        "style": asset("page.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    room = _PAGE_BYTES - len(page.render(fixed, modes=[]).encode())
    return page.render(fixed, modes=listing.searchable(contents.listing.sources, room))

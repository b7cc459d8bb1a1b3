"""The cards of top labels in a page, and the labels that its search box can find."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from tensormill.analysis.labels import Item, items_at
from tensormill.analysis.summaries.top_labels import heaviest, is_listed_by_slice, largest
from tensormill.kernels.coordinates import Tally
from tensormill.report.names import cut
from tensormill.report.style import colour
from tensormill.report.subject import Subject
from tensormill.report.views.tensor import SHARES_CAPTION
from tensormill.spec.explained import account
from tensormill.spec.wording import spelt
from tensormill.store.modes import Mode
from tensormill.store.tensors import TensorData

LONGEST_LABEL = 160
_PLACES = 3
"""How many components are given for a label."""
_LEAST_ENTRY_BYTES = 42
"""The size that is assumed of an entry for the search box. Shorter ones would leave some room unused."""

_compact = partial(htmlsafe_json_dumps, dumps=json.dumps, ensure_ascii=False, separators=(",", ":"))


class Line(NamedTuple):
    label: str
    value: str
    bar: int
    """The bar's length in per cent of the longest, with the value's sign."""


class Card(NamedTuple):
    anchor: str
    title: str
    detail: str
    colour: str
    lists: list[tuple[str, list[Line]]]


class Source(NamedTuple):
    """A mode that can be searched."""

    mode: Mode
    anchor: str
    """The anchor of a card, but for the component's id."""
    entries: Callable[[int], Iterable[list[Any]]]
    """Gives so many of its strongest labels, in order: each with a text, or with pairs of id and value."""


class Searchable(NamedTuple):
    name: str
    anchor: str
    total: int
    held: int
    entries: Markup


class Listing(NamedTuple):
    heading: str
    caption: str
    noun: str
    cards: list[Card]
    sources: list[Source]


def _label(item: Item) -> str:
    """Return a row's text. A name or a title comes first, since a card may have room for no more."""
    if item.get("name"):
        item = item | {"word": item["name"], "name": item["label"]}
    return cut(spelt(item), LONGEST_LABEL)


def _searched(item: Item) -> str:
    """Return the text by which a row is found. That of a word also has its stem, which is its label."""
    text = _label(item)
    is_hidden = item.get("word") and item["label"] not in text.casefold()
    return f"{text} [{cut(item['label'], 40)}]" if is_hidden else text


def _lines(items: Sequence[Item], values: Sequence[float], pattern: str) -> list[Line]:
    peak = max(map(abs, values), default=1)
    pairs = zip(items, values, strict=True)
    return [Line(_label(item), format(value, pattern), round(100 * value / peak)) for item, value in pairs]


def tensor_listing(tensor: TensorData, shares: Sequence[Tally], top: int) -> Listing:
    def entries(at: int, count: int) -> Iterator[list[Any]]:
        rows, sizes = heaviest(shares[at], count)
        # Labels with no entry come last. They are among the first `count`, if there is room for any.
        idle = np.setdiff1d(np.arange(min(count, tensor.shape[at])), rows)[: count - len(rows)]
        items = items_at(tensor.modes, at, np.r_[rows, idle])
        pairs = zip(items, np.r_[sizes, 0 * idle], strict=True)
        return ([_searched(item), f"{100 * share:.2g}%"] for item, share in pairs)

    cards = []
    for at, mode in enumerate(tensor.modes):
        rows, sizes = heaviest(shares[at], top)
        lines = _lines(items_at(tensor.modes, at, rows), sizes.tolist(), ".1%")
        detail = f"{mode.length:,} labels"
        cards.append(Card(f"mode-{at}", cut(mode.name, 60), detail, colour(at), [("", lines)]))
    sources = [Source(mode, "", partial(entries, at)) for at, mode in enumerate(tensor.modes)]
    return Listing("Heaviest labels", SHARES_CAPTION, "mode", cards, sources)


def _anchor(subject: Subject, at: int) -> str:
    return "component-" if subject.summary.modes_share_components else f"component-{at}-"


def _lists(mode: Mode, items: list[Item]) -> Iterator[tuple[str, list[Line]]]:
    is_split = is_listed_by_slice(mode)
    for name, group in groupby(items, lambda item: item.get("slice") if is_split else None):
        shown = [{key: item[key] for key in item if key != "slice" or not is_split} for item in group]
        heading = f"{mode.name}, {name}" if name else mode.name
        yield cut(heading, 60), _lines(shown, [item["loading"] for item in shown], "z.3f")


def _cards(subject: Subject) -> Iterator[Card]:
    model = subject.model
    for together in subject.summary.mode_groups(subject.modes):
        components = zip(*subject.summary.columns(together[0]), strict=True)
        for column, (number, weight, drift) in enumerate(components):
            lists = [pair for at in together for pair in _lists(model.modes[at], subject.listed[at][column])]
            title = f"{subject.view.noun.capitalize()} {number}"
            shown = np.rint(weight) if 1000 <= weight < 1e12 else weight  # Not 1.663e+04 beside 9,792.
            detail = f"{subject.view.weight} {shown:,.{4 if shown % 1 else 12}g}"
            if drift is not None:
                detail += f", drift {drift:.3f}"
            detail = "; ".join([detail, *account(subject.summary.account(column))])
            yield Card(f"{_anchor(subject, together[0])}{number}", title, detail, colour(column), lists)


def _two_digits(values: np.ndarray) -> np.ndarray:
    scales = 10 ** (1 - np.floor(np.log10(np.abs(values).clip(1e-20))))
    return np.asarray(np.round(values * scales) / scales)


def _largest_columns(sizes: np.ndarray, count: int) -> np.ndarray:
    """Return each row's largest, in order. It spoils `sizes`, and at a high rank beats a sort by far."""
    columns = []
    for _ in range(count):
        columns.append(sizes.argmax(axis=1))
        sizes[np.arange(len(sizes)), columns[-1]] = -1
    return np.transpose(columns)


def _strongest_rows(subject: Subject, at: int, count: int) -> list[list[Any]]:
    """Return entries for the search box, from a pass that keeps only each row's few largest loadings."""
    ids = subject.summary.columns(at).ids
    width = min(_PLACES, len(ids))
    rows, columns, values = np.zeros(0, np.int64), np.zeros((0, width), np.int64), np.zeros((0, width))
    for held, chunk in subject.summary.loadings(at):
        # Adding one lets in the rows of zeros, after all the others.
        found = largest(np.maximum(chunk.max(axis=1), -chunk.min(axis=1)) + np.float64(1), count)
        strongest = _largest_columns(np.abs(chunk[found]), width)
        rows, columns = np.r_[rows, held.start + found], np.r_[columns, strongest]
        values = np.r_[values, chunk[found[:, None], strongest]]
        kept = largest(np.abs(values[:, 0]) + 1, count)
        rows, columns, values = rows[kept], columns[kept], values[kept]
    places = np.empty((len(rows), 2 * width), object)
    places[:, ::2], places[:, 1::2] = ids[columns], _two_digits(values)
    labels = map(_searched, items_at(subject.model.modes, at, rows))
    return [[label, *place] for label, place in zip(labels, places.tolist(), strict=True)]


def model_listing(subject: Subject) -> Listing:
    model, view = subject.model, subject.view
    caption = (
        f"The labels with the largest {view.measure} in each {view.noun}. A bar is scaled to the longest "
        f"in its list, and is grey if negative. A search gives the {view.nouns} where a label is strongest."
    )
    sources = [
        Source(model.modes[at], _anchor(subject, at), partial(_strongest_rows, subject, at))
        for at in subject.modes
    ]
    heading = f"{view.nouns.capitalize()} by their top labels"
    return Listing(heading, caption, view.noun, list(_cards(subject)), sources)


def searchable(sources: Sequence[Source], room: int) -> list[Searchable]:
    """Return what fits in `room` bytes. The sources share it evenly, but for what a short mode leaves."""
    found = {}
    for done, at in enumerate(sorted(range(len(sources)), key=lambda at: sources[at].mode.length)):
        (mode, anchor, strongest), share = sources[at], room // (len(sources) - done)
        entries = list(strongest(max(1, share // _LEAST_ENTRY_BYTES)))
        while (size := len((text := _compact(entries)).encode())) > share and entries:
            del entries[int(0.99 * len(entries) * share / size) :]
        found[at] = Searchable(cut(mode.name, 60), anchor, mode.length, len(entries), text)
        room -= size
    return [found[at] for at in range(len(sources))]

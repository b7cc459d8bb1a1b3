"""What a notebook shows of a tensor, a model or a result."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.summaries.top_labels import strong_items
from tensormill.spec.wording import printable, spelt
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode

if TYPE_CHECKING:
    import polars as pl

_ROWS, _LABELS, _CHARACTERS = 20, 5, 300
_LEADING = 0.1
"""A component lists the labels that load at least this share of what its first one does."""


def _text(value: Any) -> str:
    text = "" if value is None else f"{value:,.6g}" if isinstance(value, float) else str(value)
    return escape(printable(text if len(text) <= _CHARACTERS else f"{text[:_CHARACTERS]}…"))


def _row(tag: str, cells: Iterable[Any]) -> str:
    return (
        "<tr>" + "".join(f'<{tag} style="text-align: left">{_text(cell)}</{tag}>' for cell in cells) + "</tr>"
    )


def _table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], notes: Iterable[str] = ()
) -> str:
    body = "".join(_row("td", row) for row in rows)
    below = "".join(f"<p>{_text(note)}</p>" for note in notes)
    # Without these classes, Jupyter sets whatever lies between two dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_text(title)}</b></p>'
        f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>{below}</div>"
    )


def _some_labels(mode: Mode) -> str:
    if mode.length <= _LABELS:
        return ", ".join(mode.texts())
    *first, last = mode.texts(np.r_[: _LABELS - 1, mode.length - 1])
    return ", ".join([*first, "…", last])


def of_modes(title: str, modes: Sequence[Mode]) -> str:
    rows = ((mode.name, f"{mode.length:,}", _some_labels(mode)) for mode in modes)
    return _table(title, ["mode", "length", "labels"], rows)


def of_model(title: str, model: ModelData) -> str:
    model = model.with_sides()
    components, names = summary_of(model).components(_LABELS), [mode.name for mode in model.modes]
    rows = (
        [
            component["component"],
            component["weight"],
            *(
                ", ".join(map(spelt, strong_items(component["modes"].get(name, []), _LEADING)))
                for name in names
            ),
        ]
        for component in components[:_ROWS]
    )
    more = [f"The first {_ROWS} of {len(components):,} components."] if len(components) > _ROWS else []
    return _table(title, ["component", "weight", *names], rows, [*more, *model.warnings])


def of_table(title: str, table: "pl.DataFrame", has_more: bool, warnings: Iterable[str]) -> str:
    more = ["These are the first rows. to_pandas() has all."] if has_more or table.height > _ROWS else []
    return _table(title, table.columns, table.head(_ROWS).rows(), [*more, *warnings])

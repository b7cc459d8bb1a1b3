"""How rows are named to people: by their labels, usual words, names and titles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.store.arrays import AnyArray, take
from tensormill.store.modes import Mode
from tensormill.store.ragged import slice_labels

Item = dict[str, Any]
_SPELLINGS = ("name", "word")
_TITLES = ("title", "subject")


def described_rows(modes: Sequence[Mode], at: int, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Return the rows' `label`, and where the mode has them their `slice`, `name` and usual `word`."""
    mode = modes[at]
    found = {"label": mode.texts(rows), "slice": slice_labels(modes, at, rows)}
    if mode.row_offsets is not None and "language" in mode.columns:  # Stacked, with no mode of languages.
        found["slice"] = take(mode.columns["language"], rows)
    found |= {name: take(mode.columns[name], rows) for name in _SPELLINGS if name in mode.columns}
    return {name: texts for name, texts in found.items() if texts is not None}


def items_at(modes: Sequence[Mode], at: int, rows: np.ndarray) -> list[Item]:
    return records_of(described_rows(modes, at, rows))


def titles_of(documents: Mode) -> AnyArray | None:
    return next((column for name, column in documents.columns.items() if name.casefold() in _TITLES), None)


def described_documents(mode: Mode, rows: np.ndarray, **more: np.ndarray) -> list[Item]:
    """Return each document's label, its title if they have those, and its entry of each of `more`."""
    titles = {} if (column := titles_of(mode)) is None else {"title": take(column, rows)}
    return records_of({"label": mode.texts(rows), **titles, **more})


def words_of(terms: Mode, rows: np.ndarray) -> np.ndarray:
    """Return terms as people know them: a stem by its usual word, and an entity with its own capitals."""
    labels = terms.texts(rows)
    words = take(terms.columns["word"], rows) if "word" in terms.columns else labels
    return np.where(words == "", labels, words)


Frame = dict[str, np.ndarray]
"""Columns of one length. Object arrays are text, and NaN or the empty text stands for no value."""


def records_of(frame: Frame) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in frame.values()), strict=True)
    return [dict(zip(frame, row, strict=True)) for row in rows]

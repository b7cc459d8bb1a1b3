"""How rows are named to people: by their labels, usual words, names and titles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tensormill.analysis.summaries.parts import records_of
from tensormill.store.arrays import take
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import slice_labels

Item = dict[str, Any]
_SPELLINGS = ("name", "word")


def described_rows(modes: Sequence[Mode], at: int, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The rows' `label`, and where the mode has them their `slice`, display `name` and usual `word`."""
    mode = modes[at]
    found = {"label": mode.texts(rows), "slice": slice_labels(modes, at, rows)}
    if mode.row_offsets is not None and "language" in mode.columns:  # Stacked, with no mode of languages.
        found["slice"] = take(mode.columns["language"], rows)
    found |= {name: take(mode.columns[name], rows) for name in _SPELLINGS if name in mode.columns}
    return {name: texts for name, texts in found.items() if texts is not None}


def items_at(modes: Sequence[Mode], at: int, rows: np.ndarray) -> list[Item]:
    return records_of(described_rows(modes, at, rows))


_TITLES = ("title", "subject")


def described_documents(mode: Mode, rows: np.ndarray) -> list[dict[str, Any]]:
    """Each one's label, and its title if the documents have those."""
    title = next((own for name, own in mode.columns.items() if name.casefold() in _TITLES), None)
    columns = {"label": mode.texts(rows)} | ({} if title is None else {"title": take(title, rows)})
    values = zip(*(own.tolist() for own in columns.values()), strict=True)
    return [dict(zip(columns, own, strict=True)) for own in values]


def words_of(model: ModelData, rows: np.ndarray) -> np.ndarray:
    """Terms as people know them: a stem's usual spelling."""
    described = described_rows(model.modes, 0, rows)
    words = described.get("word", described["label"])
    return np.where(words == "", described["label"], words)

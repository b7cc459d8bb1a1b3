"""A model's values at given labels."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tensormill.ingest.assembly.labels import encode
from tensormill.models.shared.kruskal import values_at
from tensormill.recipes.label_alignment import match_rows
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode

Column = tuple[np.ndarray, np.ndarray]
"""Each cell's code in one mode, and the labels that the codes stand for."""
_NAMED = 5


class Predictor:
    def __init__(self, model: ModelData) -> None:
        if not model.kind.predicts:
            raise InputError(f"only a CP model predicts, and this is a {model.model} model")
        self._model, self._known = model, [replace(mode, labels=mode.texts()) for mode in model.modes]
        self.unknown: dict[str, set[str]] = {mode.name: set() for mode in model.modes}
        self.cells = self.unpredicted = 0

    def values(self, columns: Sequence[Column]) -> np.ndarray:
        """NaN where a label is unknown."""
        indices = np.empty((len(columns), len(columns[0][0])), np.int64)
        for own, mode, (codes, labels) in zip(indices, self._known, columns, strict=True):
            rows = match_rows(mode, Mode(mode.name, len(labels), labels))
            self.unknown[mode.name].update(labels[rows < 0])
            own[:] = rows[codes]
        is_known, values = indices.min(axis=0) >= 0, np.full(indices.shape[1], np.nan)
        values[is_known] = values_at(self._model.arrays["weights"], self._model.factors, indices[:, is_known])
        self.cells, self.unpredicted = self.cells + len(values), self.unpredicted + int((~is_known).sum())
        return values

    def warnings(self) -> list[str]:
        messages = [
            f"{len(labels):,} label(s) of {name} are unknown to the model, so cells lack a prediction: "
            + ", ".join(map(repr, sorted(labels)[:_NAMED]))
            + ", ..." * (len(labels) > _NAMED)
            for name, labels in self.unknown.items()
            if labels
        ]
        recipe = self._model.input.recipe
        if recipe.weight != "none" or recipe.normalize or self._model.input.weighting is not None:
            messages.append(
                "the tensor was weighted or normalised, and the predictions are on that scale too"
            )
        return messages


def predict_cells(model: ModelData, cells: Any) -> np.ndarray:
    predictor, names = Predictor(model), [mode.name for mode in model.modes]
    if hasattr(cells, "keys") or hasattr(cells, "columns"):
        keys = {str(key).casefold(): key for key in (cells.columns if hasattr(cells, "columns") else cells)}
        given = [
            np.atleast_1d(np.array(cells[keys[own]], object))
            for own in map(str.casefold, names)
            if own in keys
        ]
    else:
        rows = np.array(list(cells) if isinstance(cells, Iterator) else cells, object)
        given = list(np.atleast_2d(rows).T) if rows.size else [rows.ravel()] * len(names)
    if len(given) != len(names) or len({own.shape for own in given}) > 1 or given[0].ndim != 1:
        raise InputError(f"each cell needs one label for each of {', '.join(names)}")
    values = predictor.values([_encoded(own) for own in given]) if len(given[0]) else np.empty(0)
    for message in predictor.warnings():
        warnings.warn(message, TensormillWarning, stacklevel=3)
    return values


def _encoded(given: np.ndarray) -> Column:
    """Labels are cleaned as those of a table are."""
    try:
        column = pa.array(given)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers beside text.
        column = pa.array(map(str, given))
    codes, labels, _ = encode(column)
    return codes, labels.to_numpy(zero_copy_only=False)

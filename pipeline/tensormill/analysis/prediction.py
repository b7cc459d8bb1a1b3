"""A model's values at given labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tensormill.models.shared.kruskal import values_at
from tensormill.recipes.columns import from_dictionary
from tensormill.recipes.label_alignment import match_rows
from tensormill.recipes.time_bins import bin_labels
from tensormill.spec.errors import InputError
from tensormill.spec.modes import FILE_COLUMN, SERIES_COLUMN, ModeColumn
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.predict import READING, PredictOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.sources import Rows

Column = tuple[np.ndarray, np.ndarray]
"""Each cell's code in one mode, and the labels that the codes stand for."""
_NAMED = 5
_ON_ANOTHER_SCALE = "the tensor was weighted or normalised, and the predictions are on that scale too"


class Predictor:
    def __init__(self, model: ModelData) -> None:
        if not model.kind.predicts:
            raise InputError(f"only a CP model predicts, and this is a {model.model} model")
        self._model, self.known = model, [replace(mode, labels=mode.texts()) for mode in model.modes]
        self.unknown: dict[str, set[str]] = {mode.name: set() for mode in model.modes}
        self.cells = self.unpredicted = 0

    def values(self, columns: Sequence[Column]) -> np.ndarray:
        """Return the model's value at each cell, or NaN where a label is unknown."""
        indices = np.empty((len(columns), len(columns[0][0])), np.int64)
        for mode_indices, mode, (codes, labels) in zip(indices, self.known, columns, strict=True):
            rows = match_rows(mode, Mode(mode.name, len(labels), labels))
            self.unknown[mode.name].update(labels[rows < 0])
            mode_indices[:] = rows[codes]
        is_known, values = indices.min(axis=0) >= 0, np.full(indices.shape[1], np.nan)
        values[is_known] = values_at(self._model.arrays["weights"], self._model.factors, indices[:, is_known])
        self.cells, self.unpredicted = self.cells + len(values), self.unpredicted + int((~is_known).sum())
        return values

    def warnings(self) -> list[str]:
        messages = [
            f"{len(labels):,} label(s) of {name} are unknown to the model, so cells lack a prediction: "
            + ", ".join(map(repr, sorted(labels)[:_NAMED]))
            + (", ..." if len(labels) > _NAMED else "")
            for name, labels in self.unknown.items()
            if labels
        ]
        recipe = self._model.input.recipe
        if recipe.weight != "none" or recipe.normalize or self._model.input.weighting is not None:
            messages.append(_ON_ANOTHER_SCALE)
        return messages


def reading_for(model: ModelData, options: PredictOptions) -> TableOptions:
    """Return the options that read a table of cells as the model's own table was read."""
    recipe, names = model.input.recipe, [mode.name for mode in model.modes]
    usual = recipe.modes if recipe.reader == "table" else names
    columns = [ModeColumn.parse(text).column for text in options.modes or usual]
    if len(columns) == 1 and len(recipe.modes) == 1:
        columns = [SERIES_COLUMN, *columns]
    if len(columns) != len(names):
        raise InputError(f"modes needs one column for each of {', '.join(names)}")
    if not options.modes and FILE_COLUMN in columns:
        columns = names
    units = {mode.name: mode.cycle for mode in map(ModeColumn.parse, usual)}
    modes = [
        f"{mode.name}={column}:{unit}"
        if (unit := mode.unit or units.get(mode.name))
        else f"{mode.name}={column}"
        for mode, column in zip(model.modes, columns, strict=True)
    ]
    inherited = {name: value for name in ("timezone", "date_order") if (value := getattr(recipe, name))}
    given = options.model_dump(include={*READING}, exclude_none=True)
    return TableOptions.parse(inherited | given | {"modes": modes})


def columns_of(rows: Rows, modes: Sequence[Mode]) -> Iterator[Column]:
    for at, (mode, codes) in enumerate(zip(modes, rows.codes, strict=True)):
        if mode.unit:
            bins, places = np.unique(codes, return_inverse=True)
            yield places, bin_labels(bins, mode.unit)
        else:
            yield codes, from_dictionary(rows.dictionaries[at]).to_numpy(zero_copy_only=False)

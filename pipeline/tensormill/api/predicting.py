"""A model's values at given labels: `Model.predict`, and `predict`, which reads them from tables."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tensormill.api.export import unlike
from tensormill.api.matching import match_rows
from tensormill.api.opening import as_model
from tensormill.api.result_tables import write_table
from tensormill.api.runs import Run
from tensormill.engine.session import session
from tensormill.ingest import table
from tensormill.ingest.inputs import gather
from tensormill.ingest.labels import encode, from_dictionary
from tensormill.models.kruskal import values_at
from tensormill.recipes.time_bins import bin_labels
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.ingest_options import TableOptions
from tensormill.spec.modes import FILE_COLUMN, ModeColumn
from tensormill.spec.predict_options import READING, PredictOptions
from tensormill.store.arrays import METADATA
from tensormill.store.generations import Draft
from tensormill.store.input_files import find_files
from tensormill.store.location import Location, PathLike
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.scratch import scratch_beside
from tensormill.store.sources import Rows

Column = tuple[np.ndarray, np.ndarray]
"""Each cell's code in one mode, and the labels that the codes stand for."""
_NAMED = 5


class _Predictor:
    def __init__(self, model: ModelData) -> None:
        if model.model not in ("cp", "cmtf"):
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
        recipe = self._model.input.get("recipe", {})
        if (
            recipe.get("weight", "none") != "none"
            or recipe.get("normalize")
            or "weighting" in self._model.input
        ):
            messages.append(
                "the tensor was weighted or normalised, and the predictions are on that scale too"
            )
        return messages


def predict_cells(model: ModelData, cells: Any) -> np.ndarray:
    predictor, names = _Predictor(model), [mode.name for mode in model.modes]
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


def _reading(model: ModelData, options: PredictOptions) -> TableOptions:
    recipe, names = model.input.get("recipe", {}), [mode.name for mode in model.modes]
    usual = recipe["modes"] if recipe.get("reader") == "table" else names
    columns = [ModeColumn.parse(own).column for own in options.modes or usual]
    if len(columns) != len(names):
        raise InputError(f"modes needs one column for each of {', '.join(names)}")
    if not options.modes and FILE_COLUMN in columns:
        columns = names
    modes = [
        f"{mode.name}={column}" + f":{mode.unit}" * bool(mode.unit)
        for mode, column in zip(model.modes, columns, strict=True)
    ]
    inherited = {name: recipe[name] for name in ("timezone", "date_order") if recipe.get(name)}
    return TableOptions.parse(
        inherited | options.model_dump(include={*READING}, exclude_none=True) | {"modes": modes}
    )


def _columns(rows: Rows, modes: Sequence[Mode]) -> Iterator[Column]:
    for at, (mode, codes) in enumerate(zip(modes, rows.codes, strict=True)):
        if mode.unit:
            bins, places = np.unique(codes, return_inverse=True)
            yield places, bin_labels(bins, mode.unit)
        else:
            yield codes, from_dictionary(rows.dictionaries[at]).to_numpy(zero_copy_only=False)


def predict(store: Any, output: PathLike, options: PredictOptions, run: Run) -> dict[str, Any]:
    model, target = as_model(store).data, Location.of(output)
    predictor, reading = _Predictor(model), _reading(model, options)
    files, names = find_files(options.files), [mode.name for mode in model.modes]
    with scratch_beside(target) as scratch:
        with session(options) as executor:
            draft = Draft(scratch, "tensor", 1, scratch / "rows")
            (draft.folder / METADATA).write(b"{}")
            executor.check_sees([draft.folder / METADATA])
            scan = table.read(gather(files, reading, {}, draft, executor), reading, draft, executor)
        result: dict[str, Any] = {"kind": "predictions", "skipped": dict(scan.skipped)}

        def pieces() -> Iterator[dict[str, np.ndarray]]:
            for piece in scan.pieces:
                columns = list(_columns(piece.load(), model.modes))
                labels = {name: own[codes] for name, (codes, own) in zip(names, columns, strict=True)}
                yield labels | {unlike("prediction", names): predictor.values(columns)}
            # The result is recorded once the table is written, and these are known only then.
            unknown = {name: len(own) for name, own in predictor.unknown.items()}
            result.update(cells=predictor.cells, unpredicted=predictor.unpredicted, unknown_labels=unknown)
            result["warnings"] = scan.remarks + predictor.warnings()

        return write_table(pieces(), output, options, run, result)

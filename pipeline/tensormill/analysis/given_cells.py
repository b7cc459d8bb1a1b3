"""A model's values at cells that a Python caller gives: tuples of labels, a dict of columns, or a frame."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tensormill.analysis.prediction import Column, Predictor, reading_for
from tensormill.ingest.assembly.labels import encode, used_only
from tensormill.ingest.formats.batches import Batch, all_batches
from tensormill.ingest.formats.column_names import find_columns
from tensormill.ingest.formats.pandas_columns import spelt
from tensormill.ingest.readers.table import Converter
from tensormill.recipes.columns import from_strings, positions_in
from tensormill.recipes.time_bins import CYCLE_LABELS, bin_labels
from tensormill.recipes.times import TimeRule, parse_times
from tensormill.spec.errors import InputError, TensormillWarning
from tensormill.spec.frames import is_frame
from tensormill.spec.modes import SERIES_COLUMN, ModeColumn, is_position
from tensormill.spec.options.ingest import TableOptions
from tensormill.spec.options.predict import PredictOptions
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode


def predict_cells(model: ModelData, cells: Any) -> np.ndarray:
    """Return one value for each cell, in their order."""
    predictor, values = Predictor(model), [np.empty(0)]
    modes, reading = _modes(model)
    for batch, sources in _batches(cells, modes):
        columns = [
            _labelled(batch, mode._replace(column=source), known, reading, is_raw=source == mode.column)
            for mode, source, known in zip(modes, sources, predictor.known, strict=True)
        ]
        values.append(predictor.values(columns))
    for message in predictor.warnings():
        warnings.warn(message, TensormillWarning, stacklevel=3)
    return np.concatenate(values)


def _modes(model: ModelData) -> tuple[Sequence[ModeColumn], TableOptions]:
    """Return how the model's modes were read, if from a table."""
    recipe = model.input.recipe
    if recipe.reader == "table" and len(TableOptions.parse({"modes": recipe.modes}).columns) == len(
        model.modes
    ):
        options = PredictOptions.parse({"files": "cells", "time_format": recipe.stored.get("time_format")})
        return (reading := reading_for(model, options)).columns, reading
    modes = [ModeColumn(mode.name, mode.name, mode.unit) for mode in model.modes]
    return modes, TableOptions.parse({"modes": "row,column", "timezone": recipe.timezone})


def _batches(cells: Any, modes: Sequence[ModeColumn]) -> Iterator[tuple[Batch, list[str]]]:
    """Yield the cells, with the column of each mode."""
    names = [mode.name for mode in modes]
    misfit = InputError(f"each cell needs one label for each of {', '.join(names)}")

    def sources_in(header: list[str]) -> tuple[list[str], dict[str, int]]:
        for sources in ([mode.column for mode in modes], names):
            wanted = [source for source in sources if source != SERIES_COLUMN]
            if places := find_columns(wanted, header, "cells"):
                return sources, places
        raise misfit

    if is_frame(cells):
        from tensormill.ingest.formats.frames import Frame, Reading

        header = (frame := Frame(cells)).header()
        if is_position(modes[-1].column) and not find_columns(names, header, frame.name):
            header = frame.header([mode.column for mode in modes])
        sources, places = sources_in(header)
        yield from ((batch, sources) for batch in all_batches(frame.parts(Reading(places))))
        return
    if hasattr(cells, "keys"):
        sources, places = sources_in(list(map(str, keys := list(cells))))
        given = {name: np.atleast_1d(_objects(cells[keys[at]])) for name, at in places.items()}
    else:
        rows = np.array(list(cells) if isinstance(cells, Iterator) else cells, object)
        by_mode = list(np.atleast_2d(rows).T) if rows.size else [rows.ravel()] * len(names)
        if len(by_mode) != len(names):
            raise misfit
        sources, given = names, dict(zip(names, by_mode, strict=True))
    if len(shapes := {labels.shape for labels in given.values()}) > 1 or len(shape := shapes.pop()) != 1:
        raise misfit
    if shape[0]:
        columns = {name: _column(labels) for name, labels in given.items()}
        yield Batch(columns, shape[0], lambda row: f"cell {row} (from 0)"), sources


def _objects(labels: Any) -> np.ndarray:
    """As objects, NumPy's nanoseconds would be plain numbers."""
    is_times = isinstance(labels, np.ndarray) and labels.dtype.kind == "M"
    return np.array(labels.astype("M8[us]") if is_times else labels, object)


def _column(labels: np.ndarray) -> pa.Array:
    try:
        return pa.array(labels, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # Numbers beside text.
        return from_strings(map(spelt, labels))


def _labelled(batch: Batch, mode: ModeColumn, known: Mode, reading: TableOptions, *, is_raw: bool) -> Column:
    """Return the codes of the cells' labels, which are cleaned and binned as those of a table are.

    Unless it `is_raw`, the column is not the one that was ingested, so it has a cycle's labels, not times.
    """
    if mode.column == SERIES_COLUMN:
        return np.zeros(batch.size, np.int32), known.texts()
    column = batch.columns[mode.column]
    is_typed = pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)
    if is_typed and mode.reads_times:
        codes, labels = np.zeros(batch.size, np.int64), from_strings([""])
        rest = np.ones(batch.size, bool)
    else:
        with batch.reading(mode.column, "labels"):
            codes, labels, _ = encode(column)
        if is_typed:
            labels = _same_moments(labels, known)
        is_time = mode.unit or (mode.cycle and is_raw)
        rest = (
            (positions_in(labels, from_strings(known.texts())) < 0)[codes] if is_time else np.zeros(0, bool)
        )
    if rest.any():
        rows = np.flatnonzero(rest)
        times = Batch(
            {mode.column: column.take(rows)}, len(rows), lambda row: batch.where(rows[row]), lenient=True
        )
        found, _ = Converter(reading).times(times, mode)
        if times.notes.doubt:
            raise InputError(f"{times.notes.doubt().partition('; pass')[0]}; give datetimes or ISO dates")
        bins, places = np.unique(found[times.keep], return_inverse=True)
        texts = (
            bin_labels(bins, mode.unit) if mode.unit else np.take(CYCLE_LABELS[mode.cycle or "weekday"], bins)
        )
        codes[rows[times.keep]] = len(labels) + places
        codes, labels = used_only(codes, pa.concat_arrays([labels, from_strings(texts)]))
    return codes, labels.to_numpy(zero_copy_only=False)


def _same_moments(labels: pa.Array, known: Mode) -> pa.Array:
    """Respell times as the mode does, whose labels may have more or fewer digits."""
    texts = known.texts()
    given, held = (parse_times(some, TimeRule()) for some in (labels, from_strings(texts)))
    by_moment = dict(zip(held.micros[held.valid].tolist(), texts[held.valid], strict=True))
    pairs = zip(given.micros.tolist(), labels.to_pylist(), strict=True)
    return from_strings(label and by_moment.get(moment, label) for moment, label in pairs)

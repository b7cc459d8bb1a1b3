"""Tensors, factors and tables as pandas objects, in which times are times."""

import re
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tensormill.analysis.summaries.base import summary_of
from tensormill.analysis.tables.csv_and_parquet import frame_of
from tensormill.api.arrays.to_arrays import all_entries
from tensormill.recipes.time_axis import moments_of
from tensormill.recipes.time_bins import CYCLE_LABELS
from tensormill.spec.errors import InputError
from tensormill.spec.modes import TimeUnit, find_mode
from tensormill.spec.wording import unlike
from tensormill.store.dimensions import COMPONENT
from tensormill.store.models import ModelData
from tensormill.store.modes import Mode
from tensormill.store.ragged import slice_labels
from tensormill.store.tensors import TensorData

if TYPE_CHECKING:
    import pandas as pd

Times = Mapping[str, TimeUnit | None]
"""The columns of a table that hold the labels of a time mode, with that mode's unit."""
_ISO_DATE = re.compile(r"\d{4}-(\d\d(-\d\d([T ][\d:.]+Z?)?)?|W\d\d|Q[1-4])")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def optional(package: str) -> Any:
    """Import a package that tensormill does not install."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        if error.name != package:
            raise
        raise InputError(f"this needs {package}: pip install 'tensormill[{package}]'") from None


def typed_labels(mode: Mode) -> np.ndarray:
    """Return the first moment of each time bin or ISO date, whole numbers as such, or else text."""
    rows = np.arange(mode.length)
    if mode.labels is None:
        return rows + mode.first_label
    labels = mode.texts()
    if mode.length and not mode.unit and all(map(_INTEGER.fullmatch, labels)):
        return labels.astype(np.int64)
    # Other spellings would be a guess: 200112 may be an id, and 01/02/2003 has two readings.
    is_dated = mode.length and (mode.unit or all(map(_ISO_DATE.fullmatch, labels)))
    moments = moments_of(mode, rows) if is_dated else None
    return labels if moments is None or len(np.unique(moments)) < mode.length else moments


def entries_frame(tensor: TensorData) -> "pd.DataFrame":
    pandas, (indices, values) = optional("pandas"), all_entries(tensor)
    columns = {
        mode.name: rows + mode.first_label if mode.labels is None else _column(typed_labels(mode), rows)
        for mode, rows in zip(tensor.modes, indices, strict=True)
    }
    frame: pd.DataFrame = pandas.DataFrame(columns | {unlike("value", list(columns)): values}, copy=False)
    return frame


def _column(labels: np.ndarray, rows: np.ndarray) -> Any:
    """Return `labels[rows]`. Text is converted once for each label, and not for each row."""
    pandas = optional("pandas")
    for cycle in CYCLE_LABELS.values():
        if len(labels) == len(cycle) and labels.tolist() == cycle:  # Or Friday would be sorted first.
            return pandas.Categorical.from_codes(rows, cycle, ordered=True)
    return pandas.Index(labels).array.take(rows)


def _row_index(modes: Sequence[Mode], at: int) -> "pd.Index":
    pandas, mode = optional("pandas"), modes[at]
    index: pd.Index = pandas.Index(typed_labels(mode), name=mode.name)
    if (slices := slice_labels(modes, at, np.arange(mode.length))) is not None:
        index = pandas.MultiIndex.from_arrays([slices, index], names=["slice", mode.name])
    return index


def model_frame(model: ModelData, wanted: int | str) -> "pd.DataFrame":
    """Return the loadings of the mode with this number or name, or else the table with this name."""
    if not isinstance(wanted, str):
        return _factor_frame(model, wanted)
    names = [mode.name for mode in model.modes]
    if wanted.casefold() in map(str.casefold, names):
        return _factor_frame(model, find_mode(wanted, names))
    tables = {"history": lambda: model.history, **summary_of(model).tables()}
    if wanted not in tables:
        raise InputError(
            f"there is no mode or table {wanted!r}; this model has {', '.join([*names, *tables])}"
        )
    return table_frame(frame_of(tables[wanted]()), {})


def _factor_frame(model: ModelData, at: int) -> "pd.DataFrame":
    pandas, summary = optional("pandas"), summary_of(model)
    loadings = np.concatenate([chunk for _, chunk in summary.loadings(at)])
    components = pandas.Index(summary.columns(at).ids, name=COMPONENT)
    frame: pd.DataFrame = pandas.DataFrame(loadings, _row_index(model.modes, at), components)
    return frame


def table_frame(table: pl.DataFrame, times: Times) -> "pd.DataFrame":
    pandas = optional("pandas")
    frame: pd.DataFrame = table.to_pandas()
    for name, unit in times.items():
        if not table[name].dtype.is_(pl.String):  # A column of figures has taken the name.
            continue
        rows, found = pandas.factorize(frame[name])
        labels = typed_labels(Mode(name, len(found), found.to_numpy(object), unit=unit))
        if labels.dtype.kind == "M" or not len(labels):
            frame[name] = pandas.array(labels.astype("M8[us]")).take(rows, allow_fill=True)
    return frame

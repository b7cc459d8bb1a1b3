"""From any tensor with a time mode to one matrix of series, with its times in order."""

import math
from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.kernels.coordinates import Entries, merge
from tensormill.recipes import time_axis
from tensormill.recipes.columns import from_dictionary, from_strings, positions_in
from tensormill.recipes.time_bins import bin_labels
from tensormill.spec.errors import InputError
from tensormill.spec.modes import find_mode
from tensormill.spec.options.granger import GrangerOptions
from tensormill.store.modes import Mode
from tensormill.store.ragged import is_ragged
from tensormill.store.sources import Piece, StoredSources
from tensormill.store.tensors import Measure, MemoryPartition, TensorData

STEP = "step"
"""The column of the time mode that holds each row's place on the even axis."""
UNDATED = "undated"
"""The key, in a gathered tensor's summary, of the labels that were left out because they are no times."""
_ITEMS = ("document", "message")
"""The modes that ingest gives to texts. Their ids may look like steps or years."""


def series_and_time(tensor: TensorData, options: GrangerOptions) -> tuple[int, int]:
    names = [mode.name for mode in tensor.modes]
    if is_ragged(tensor.modes):
        raise InputError("the slices of a ragged tensor share no time axis: ingest it without --ragged")
    time = time_axis.time_mode(tensor.modes, options.time)
    series = int(time == 0) if options.series is None else find_mode(options.series, names)
    if options.time is None and names[time] in _ITEMS:
        raise InputError(
            f"the labels of {names[time]} are ids and no times: "
            "ingest with a time mode, such as --by date:week, or name it with --time if they are in order"
        )
    if series == time:
        raise InputError(f"{names[time]} cannot be both the series and the time: name the other with --time")
    if tensor.shape[time] > time_axis.MOST_STEPS:
        raise InputError(
            f"{names[time]} has {tensor.shape[time]:,} steps, and the limit is {time_axis.MOST_STEPS:,}; "
            "if the indices are times, `ingest table` makes them bins"
        )
    return series, time


def is_measured(tensor: TensorData) -> bool:
    """Return whether it holds a table's value column, and nobody has said that a missing row is a zero."""
    return bool(tensor.recipe.value) and not tensor.recipe.absent


def gathered(tensor: TensorData, options: GrangerOptions, executor: Executor) -> TensorData:
    """Return series x time, in one partition. A time at which nothing was observed has no row."""
    pair = series_and_time(tensor, options)
    series, time = (tensor.modes[at] for at in pair)
    is_summed = math.prod(tensor.shape) > series.length * time.length
    absent = options.absent or ("unobserved" if is_measured(tensor) and not is_summed else tensor.absent)
    if not tensor.partitions:
        raise InputError("the tensor has no nonzero entries, so there is nothing to fit")
    parts = executor.over(tensor, _projected, pair, is_summed).results("gathering series")
    has_zeros = tensor.summary.get("cells_cancelled") or tensor.summary.get("rows_skipped", {}).get("zero")
    if (absent, tensor.absent) == ("unobserved", "zero") and has_zeros:
        parts, is_summed = [*parts, *_cells_with_rows(tensor, pair, executor)], True
    indices, amounts = (np.concatenate(pieces, axis=1) for pieces in zip(*parts, strict=True))
    del parts
    if is_summed:
        indices, amounts = merge(indices, amounts)
    # A sum would count the entries that were not observed as zeros.
    values = amounts[0] / amounts[1].clip(1) if absent == "unobserved" else amounts[0]

    columns = np.arange(time.length) if absent == "zero" else np.flatnonzero(np.bincount(indices[1]))
    columns, moments, undated = _dated(time, columns)
    columns, steps = _in_order(time, columns, moments, tensor, options)
    places = np.full(time.length, -1, np.int32)
    places[columns] = np.arange(len(columns))
    if not (kept := (moved := places[indices[1]]) >= 0).all():
        indices, values, moved = indices[:, kept], values[kept], moved[kept]
    indices[1] = moved
    entries = Entries(indices, np.ascontiguousarray(values))
    is_whole = np.array_equal(steps, np.arange(len(steps))) and columns[-1] - columns[0] == steps[-1]
    unit = time.unit if is_whole else None
    time = Mode(time.name, len(columns), time.texts(columns), unit=unit, columns={STEP: steps})
    return replace(
        tensor,
        modes=(replace(series, label_set=None), time),
        partitions=[MemoryPartition(entries, Measure.of(entries))],
        absent=absent,
        summary=tensor.summary | {UNDATED: undated},
    )


def _projected(entries: Entries, pair: tuple[int, int], is_summed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each (series, time), with the sum and the count of its entries."""
    indices, amounts = entries.indices[list(pair)], np.stack([entries.values, np.ones_like(entries.values)])
    return merge(indices, amounts) if is_summed else (indices, amounts)


def _cells_with_rows(
    tensor: TensorData, pair: tuple[int, int], executor: Executor
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the cells that were measured. Ingest stores no zeros, but its sources still have them."""
    if not (tensor.origin and tensor.recipe.reader == "table" and tensor.origin.description["sources"]):
        raise InputError(
            "this tensor's zeros cannot be told from its gaps: ingest it with --absent unobserved"
        )
    sources = StoredSources.read(tensor.origin.description["sources"], tensor.origin.arrays)
    modes = executor.share({at: tensor.modes[at] for at in pair})
    return executor.map(_cells_of, [(piece, modes) for piece in sources.pieces], "finding zeros")


def _cells_of(piece: Piece, modes: dict[int, Mode]) -> tuple[np.ndarray, np.ndarray]:
    rows, places = piece.load(), []
    for at, mode in modes.items():
        if mode.unit:
            bins, codes = np.unique(rows.codes[at], return_inverse=True)
            labels = from_strings(bin_labels(bins, mode.unit))
        else:
            labels, codes = from_dictionary(rows.dictionaries[at]), rows.codes[at]
        places.append(positions_in(labels, from_strings(mode.texts()))[codes])
    indices = np.array(places)
    indices = indices[:, (indices >= 0).all(axis=0)].astype(np.uint32)
    return indices, np.zeros((2, indices.shape[1]))


def _dated(time: Mode, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Return `columns` less words among dates, such as Average; their moments, if any; and those words."""
    moments = time_axis.moments_of(time, columns)
    if moments is not None or not (strays := time_axis.among_dates(time, columns)).any():
        return columns, moments, []
    words = list(time.texts(columns[strays]))
    if misspelt := [label for label in words if any(map(str.isdigit, label))]:
        raise time_axis.not_a_date(misspelt[0], time)
    return columns[~strays], time_axis.moments_of(time, columns[~strays]), words


def _in_order(
    time: Mode, columns: np.ndarray, moments: np.ndarray | None, tensor: TensorData, options: GrangerOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Return those of `columns` that lie in the period, earliest first, and their steps."""
    if moments is None:
        if tensor.recipe.reader == "table" or options.since or options.until:
            raise InputError(
                f"the labels of {time.name} are neither dates nor numbers, so their times are unknown: "
                f"`ingest table` reads other spellings with {time.name}:day and --time-format"
            )
        moments = columns.astype(np.float64)
    inside = np.flatnonzero(time_axis.within(moments, options.since, options.until))
    if len(inside) < options.min_points:
        points = "point(s) in this period" if len(inside) < len(columns) else "point(s)"
        raise InputError(f"{time.name} has {len(inside)} {points}, and min_points is {options.min_points}")
    order = inside[np.argsort(moments[inside])]
    return columns[order], time_axis.steps_of(moments[order], time.name, weekends=False)

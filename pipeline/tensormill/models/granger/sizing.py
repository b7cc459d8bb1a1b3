"""The defaults that depend on the data, and the memory that a fit with them takes."""

from typing import NamedTuple

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.engine.execution.resources import Resources
from tensormill.kernels.segments import CYCLES, MOST_PIECES
from tensormill.models.granger import selection
from tensormill.models.granger.baselines import detrended
from tensormill.models.granger.common_level import with_common_level
from tensormill.models.granger.gathering import STEP, series_and_time
from tensormill.models.granger.lagged import TILE_ELEMENTS, Series
from tensormill.spec.errors import InputError
from tensormill.spec.options.granger import LEFT_OUT, TOO_FEW_POINTS, GrangerOptions
from tensormill.spec.wording import in_units
from tensormill.store.arrays import loaded
from tensormill.store.tensors import TensorData

_MOST_CANDIDATES, _MOST_TERMS = 48, 128
_RESAMPLES, _FEW_SERIES, _FEW_POINTS = 20, 500, 50
_BYTES_PER_ENTRY, _BYTES_PER_STEP, _BYTES_PER_TEST = 90, 120, 100
_BYTES_PER_COPIED_ENTRY = 32
_LAGGED_TILES, _PAIR_TILES, _SQUARES = 6, 4, 6
"""What a task holds at once: tiles of lagged series and of sums by pair, and one regression's moments."""


class Extent(NamedTuple):
    series: int
    steps: int
    """The steps of the time axis, with those that were skipped."""
    entries: int

    @classmethod
    def of(cls, gathered: TensorData, series: int) -> "Extent":
        return cls(series, int(loaded(gathered.modes[1].columns[STEP])[-1]) + 1, gathered.nnz)


def check_gathering(tensor: TensorData, options: GrangerOptions, resources: Resources) -> None:
    pair = series_and_time(tensor, options)
    count, length = (tensor.shape[at] for at in pair)
    # Partitions follow the first mode. If that is summed, each of them may hold every point.
    repeats = 1 if 0 in pair else len(tensor.partitions)
    entries = min(tensor.nnz, repeats * count * length)
    needed = entries * _BYTES_PER_ENTRY + count * (40 + 8 * options.rank) + length * _BYTES_PER_STEP
    _check_memory(needed, Extent(count, length, min(entries, count * length)), options, resources)


def choose_defaults(
    tensor: TensorData, options: GrangerOptions, executor: Executor
) -> tuple[Series, Node, GrangerOptions, np.ndarray]:
    """Return the series, here and shared; `options` with every default; and why each row is left out."""
    series, reasons = selection.usable_series(tensor, options)
    _check_count(reasons, options)
    assert series
    extent, resources = Extent.of(tensor, len(series)), executor.resources
    _check_memory(_selection_memory(extent, options, resources), extent, options, resources)
    shared = executor.share(series)
    if options.detrend:
        adjusted = with_common_level(detrended(series, shared, executor))
        if adjusted is not series:
            series, shared = adjusted, executor.share(adjusted)
    lags = options.lags or selection.choose_lags(series, shared, options, executor)
    points = series.windows(np.arange(len(series)), lags)
    if (is_short := points < 2 * lags + 2).any():
        reasons[np.flatnonzero(reasons == 0)[is_short]] = TOO_FEW_POINTS
        _check_count(reasons, options)
        series, points = series.among(~is_short), points[~is_short]
        shared = executor.share(series)
    options = _with_defaults(options, lags, len(series), int(np.median(points)))
    extent = Extent.of(tensor, len(series))
    _check_memory(fit_memory(extent, options, resources), extent, options, resources)
    return series, shared, options, reasons


def _with_defaults(options: GrangerOptions, lags: int, count: int, usual: int) -> GrangerOptions:
    """Fill in the defaults for `count` series, of which the median one has `usual` points to predict."""
    candidates = options.candidates or min(_MOST_CANDIDATES, max(3, min(_MOST_TERMS, usual // 2) // lags))
    if (resamples := options.resamples) is None:
        resamples = _RESAMPLES if count <= _FEW_SERIES and usual + lags < _FEW_POINTS else 0
    ridge = 0.1 + 8 / usual if options.ridge is None else options.ridge
    chosen = {"lags": lags, "candidates": min(candidates, count - 1), "ridge": ridge}
    return options.model_copy(update=chosen | {"resamples": resamples if options.rank > 1 else 0})


def _check_count(reasons: np.ndarray, options: GrangerOptions) -> None:
    if (count := int((reasons == 0).sum())) < max(2, options.rank):
        counts = (f"{(reasons == code).sum():,} ({why})" for code, why in LEFT_OUT.items() if code in reasons)
        message = f"{count:,} series can be fitted, and rank {options.rank:,} needs {max(2, options.rank):,}"
        raise InputError(f"{message}; left out: {', '.join(counts)}" if reasons.any() else message)


def fit_memory(extent: Extent, options: GrangerOptions, resources: Resources) -> float:
    """Return the bytes on the worker that moves the memberships, which holds every series' form twice."""
    width, lags = (options.candidates or 0) + 1, options.lags or 1
    tests = _BYTES_PER_TEST * min(extent.series, max(options.max_causes, width))
    moments = 8 * (width * lags + 1) ** 2 * (3 if options.hierarchical else 1) / resources.workers
    per_series = tests + moments + 8 * (2 * width**2 + options.rank * (width + 24))
    fits = 1 + resources.threads if options.resamples else 1
    tasks = resources.threads * _task_memory(extent, width, lags)
    courses = 40 * options.rank * extent.steps
    per_fit = extent.series * per_series + 24 * extent.steps
    return _held_memory(extent) + fits * per_fit + max(tasks, courses)


def peak_memory(extent: Extent, asked: GrangerOptions, chosen: GrangerOptions, resources: Resources) -> float:
    """Return the most bytes that a stage takes. `chosen` are the `asked` options with their defaults."""
    gathering = extent.entries * _BYTES_PER_ENTRY + extent.steps * _BYTES_PER_STEP
    return max(gathering, _selection_memory(extent, asked, resources), fit_memory(extent, chosen, resources))


def _held_memory(extent: Extent) -> float:
    baselines = 8 * extent.series * (3 * MOST_PIECES + min(max(CYCLES), extent.steps))
    return extent.entries * _BYTES_PER_ENTRY / 2 + extent.steps * _BYTES_PER_STEP + baselines


def _selection_memory(extent: Extent, options: GrangerOptions, resources: Resources) -> float:
    """Return the bytes to choose lags: a sample's tests at the most lags, then all its moments, twice."""
    if options.lags:
        return 0
    lags, width = (
        selection.most_lags(extent.steps, options),
        min(extent.series, selection.SAMPLED_PARENTS) + 1,
    )
    task = _task_memory(extent, width, lags)
    moments = 8 * min(extent.series, selection.SAMPLED_TARGETS) * (width * lags + 1) ** 2
    return _held_memory(extent) + max(resources.threads * task, moments + max(task, 1.25 * moments))


def _task_memory(extent: Extent, width: int, lags: int) -> float:
    count, steps, entries = extent
    tile = min(TILE_ELEMENTS, count * steps * (lags + 2) ** 2)
    # A test takes at least a whole pair of series, however long.
    testing = _LAGGED_TILES * max(tile, steps * (lags + 2))
    testing += _PAIR_TILES * min(TILE_ELEMENTS, (count * (lags + 2)) ** 2)
    multiplying = 8 * (_LAGGED_TILES * tile + _SQUARES * (width * lags + 1) ** 2)
    if count * steps > 2 * entries:  # Sparse series are copied to be cut along time.
        multiplying += _BYTES_PER_COPIED_ENTRY * min(entries, width * steps)
    return max(8 * testing, multiplying)


def _check_memory(needed: float, extent: Extent, options: GrangerOptions, resources: Resources) -> None:
    """Refuse a stage that needs too much, and name a limit that does for the later ones too."""
    if needed <= resources.usable:
        return
    orders = [options.lags] if options.lags else range(1, selection.most_lags(extent.steps, options) + 1)
    choices = [_with_defaults(options, lags, extent.series, max(1, extent.steps - lags)) for lags in orders]
    enough = max(needed, *(peak_memory(extent, options, chosen, resources) for chosen in choices))
    raise InputError(
        f"fitting {extent.series:,} series needs at least {in_units(resources.limit_for(needed))} of memory, "
        f"and the limit is {in_units(resources.memory)}: raise it to {resources.named_limit_for(enough)}, or "
        "use fewer threads, series, lags or candidates, or wider bins"
    )

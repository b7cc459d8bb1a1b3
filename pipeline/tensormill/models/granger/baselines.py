"""Taking shifts, trends and seasons out of series, so that two which merely share them get no edge."""

from dataclasses import replace

import numpy as np

from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import Node
from tensormill.kernels.segments import CYCLES, MOST_PIECES, fit_pieces, fit_seasons
from tensormill.models.granger.lagged import Baselines, Series, are_spiky, tasks_of
from tensormill.models.shared.algebra import reciprocal

_FEWEST_ROWS, _MOST_ROWS = 32, 256
_FEW_EVENTS = 10
"""A spiky series with fewer points above its floor stays spiky, though a baseline may smear them."""
_COPIES = 4
"""A task holds several copies of its series, so it takes a tile divided by this."""


def detrended(series: Series, shared: Node, executor: Executor) -> Series:
    """Return the series, each less its baseline; or the same object, if none has one."""
    tiles = tasks_of(np.arange(len(series)), _COPIES * len(series.times), _FEWEST_ROWS, _MOST_ROWS)
    found = executor.map(_baselines, [(shared, rows) for rows in tiles], "finding shifts")
    *arrays, is_spiky = map(np.concatenate, zip(*found, strict=True))
    baselines = Baselines(*arrays)
    if not baselines.exist.any():
        return series
    baselines = baselines._replace(
        pieces=baselines.pieces[:, : max(1, baselines.counts.max())].copy(),
        seasons=baselines.seasons[:, : baselines.periods.max()].copy(),
    )
    is_spiky = np.where(baselines.exist, is_spiky, series.is_spiky)
    return replace(series, baselines=baselines, steps=np.flatnonzero(series.times >= 0), is_spiky=is_spiky)


def _baselines(series: Series, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the arrays of these series' `Baselines`, and whether what those leave is spiky."""
    values, count, steps = series.read(rows), len(rows), np.arange(len(series.times))
    pieces, seasons = np.zeros((count, MOST_PIECES, 3)), np.zeros((count, min(max(CYCLES), len(steps))))
    baselines = Baselines(pieces, np.zeros(count, np.int64), seasons, np.zeros(count), np.ones(count))
    fit_seasons(adjusted := np.array(values, order="C"), baselines.periods, seasons)
    fit_pieces(adjusted, pieces)
    left = np.nan_to_num(baselines.taken_off(values, steps))
    if baselines.periods.any():
        swelling = left - np.nan_to_num(baselines._replace(swells=np.ones(count)).taken_off(values, steps))
        baselines.swells[:] = np.vecdot(left, swelling) * reciprocal(np.vecdot(swelling, swelling))
        left = np.nan_to_num(baselines.taken_off(values, steps))
    spreads = np.sqrt(np.vecdot(left, left) / np.count_nonzero(~np.isnan(values), axis=1))
    np.copyto(baselines.spreads, spreads, where=baselines.exist & (spreads > 0))
    has_few = np.count_nonzero(values > np.nanmin(values, axis=1, keepdims=True), axis=1) < _FEW_EVENTS
    return *baselines, _are_spiky(left / baselines.spreads[:, None]) | (has_few & series.is_spiky[rows])


def _are_spiky(left: np.ndarray) -> np.ndarray:
    # Before a series starts and after it stops, nothing is left. Those zeros would make any series spiky.
    points, squares = np.count_nonzero(left, axis=1).clip(1), np.square(left)
    second, third, fourth = (
        np.vecdot(*pair) / points for pair in ((left, left), (squares, left), (squares, squares))
    )
    return are_spiky(points, np.where(second, second, 1), third, fourth)

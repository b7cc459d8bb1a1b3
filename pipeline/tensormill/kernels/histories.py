"""Loops over all the entries of one time slice, or of one entity, at a time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tensormill.kernels.compiling import kernel
from tensormill.kernels.coordinates import group_starts, sort_order
from tensormill.kernels.strips import Strip

_POWER_STEPS = 8
_MEMBER = 0.3
"""A row belongs to a block if it loads this share of the most that any row of its mode does."""


class Grouped(NamedTuple):
    """Entries `starts[k]:starts[k + 1]` are all those of row `rows[k]`."""

    rows: np.ndarray
    starts: np.ndarray
    times: np.ndarray
    places: np.ndarray
    """entries x other modes, as rows of `stack`"""
    values: np.ndarray
    stack: np.ndarray
    """The other modes' factors, one below another, so that one compiled loop serves any order."""


def grouped(
    strip: Strip, factors: Sequence[np.ndarray], width: int, time: tuple[int, np.ndarray] | None = None
) -> Grouped:
    """Group entries by row. `time` is a column of indices that has no factor, and each of its rows' turn."""
    indices = strip.indices[: len(strip.values)]
    rows = np.repeat(strip.rows, np.diff(strip.starts))
    keys = np.stack([rows, time[1].astype(np.uint32)[indices[:, time[0]]]] if time else [rows])
    order = sort_order(keys)
    keys = keys.take(order, axis=1)
    starts = np.flatnonzero(group_starts(keys[:1]))
    others = np.delete(indices, time[0] if time else [], axis=1).take(order, axis=0)
    return Grouped(
        keys[0, starts],
        np.append(starts, len(order)),
        keys[-1],
        others + np.cumsum([0, *map(len, factors[:-1])]).astype(np.uint32),
        strip.values[order].astype(np.float64),
        np.concatenate([factor[:, :width] for factor in factors], dtype=np.float64),
    )


@kernel
def excess_blocks(
    starts: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    stack: np.ndarray,
    usual: np.ndarray,
    facts: np.ndarray,
    members: np.ndarray,
) -> None:
    """Find what each slice has above the model at its `usual` activities. `values` are overwritten.

    A slice's block is the best rank-one fit to the square roots of its excess. `facts` get the block's
    norm, the largest excess of a cell, the sum and number of all of them, and the largest load of a row.
    `members` get each mode's leading rows of the block.
    """
    modes, loads, terms = places.shape[1], np.zeros(len(stack)), np.empty(stack.shape[1])
    for k in range(len(starts) - 1):
        cells, roots = places[starts[k] : starts[k + 1]], values[starts[k] : starts[k + 1]]
        for entry in range(len(cells)):
            for r in range(len(terms)):
                terms[r] = usual[k, r]
            for mode in range(modes):
                row = cells[entry, mode]
                loads[row] = 1
                for r in range(len(terms)):
                    terms[r] *= stack[row, r]
            excess = roots[entry]
            for r in range(len(terms)):
                excess -= terms[r]
            excess = max(excess, 0.0)
            roots[entry] = np.sqrt(excess)
            facts[k, 1] = max(facts[k, 1], excess)
            facts[k, 2] += excess
            facts[k, 3] += excess > 0
        if facts[k, 1] == 0:
            continue
        for step in range(_POWER_STEPS * modes):
            facts[k, 0] = _power_step(cells, roots, loads, step % modes)
        for mode in range(modes):
            facts[k, 4] = max(facts[k, 4], _list_members(cells, loads, mode, members[k, mode]))


@kernel
def _power_step(places: np.ndarray, roots: np.ndarray, loads: np.ndarray, mode: int) -> float:
    """Refit the loads of `mode`, scale them to unit length, and return the length that they had."""
    sums, square = np.empty(len(places)), 0.0
    for entry in range(len(places)):
        loads[places[entry, mode]] = 0
    for entry in range(len(places)):
        term = roots[entry]
        for other in range(places.shape[1]):
            if other != mode:
                term *= loads[places[entry, other]]
        before = loads[places[entry, mode]]
        loads[places[entry, mode]] = before + term
        square += term * (2 * before + term)
    length = np.sqrt(square)
    for entry in range(len(places)):
        sums[entry] = loads[places[entry, mode]] / length
    for entry in range(len(places)):
        loads[places[entry, mode]] = sums[entry]
    return float(length)


@kernel
def _list_members(places: np.ndarray, loads: np.ndarray, mode: int, leaders: np.ndarray) -> float:
    """Put the rows of `mode` with the largest loads in `leaders`, and return the largest load."""
    most = 0.0
    for entry in range(len(places)):
        most = max(most, loads[places[entry, mode]])
    for entry in range(len(places)):
        row = np.int64(places[entry, mode])
        if loads[row] < _MEMBER * most:
            continue
        for at in range(len(leaders)):
            held = leaders[at]
            if held == row or row < 0:
                break
            # Loads that differ by rounding are equal, or the order would depend on the plan.
            gain = 1.0 if held < 0 else loads[row] - loads[held]
            if gain > 1e-9 or (gain > -1e-9 and row < held):
                leaders[at], row = row, held
    return most


@kernel
def best_splits(
    starts: np.ndarray,
    times: np.ndarray,
    places: np.ndarray,
    values: np.ndarray,
    stack: np.ndarray,
    clock: np.ndarray,
    least_bins: int,
    least_span: int,
    facts: np.ndarray,
) -> None:
    """Cut each entity's history where its mix of communities differs most between the two sides.

    `stack` holds memberships, whose last column is for rows that have none. In each of an entity's
    bins, its mix is the mean membership of its partners. `facts` are those of `_compare`, and then the
    bins that the cut is worth, the `_turnover` and the first bin after the cut. They stay zero if no cut
    leaves enough on both sides.
    """
    width = stack.shape[1]
    mixes, bins = np.empty((len(clock), width)), np.empty(len(clock), np.int64)
    total, early, ties = np.empty(width), np.empty(width), np.zeros((len(stack), 2))
    for k in range(len(starts) - 1):
        if starts[k + 1] - starts[k] < 2 * least_bins:
            continue
        count = 0
        for entry in range(starts[k], starts[k + 1]):
            if count == 0 or times[entry] != bins[count - 1]:
                bins[count] = times[entry]
                for r in range(width):
                    mixes[count, r] = 0
                count += 1
            weight = np.sqrt(abs(values[entry])) + 1e-300
            for mode in range(places.shape[1]):
                for r in range(width):
                    mixes[count - 1, r] += weight * stack[places[entry, mode], r]
        for r in range(width):
            total[r] = early[r] = 0
        for at in range(count):
            mass = 0.0
            for r in range(width):
                mass += mixes[at, r]
            for r in range(width):
                mixes[at, r] /= mass
                total[r] += mixes[at, r]
        best, most = 0, 0.0
        for cut in range(1, count - least_bins + 1):
            between = 0.0
            for r in range(width):
                early[r] += mixes[cut - 1, r]
                between += (early[r] - total[r] * cut / count) ** 2
            between /= cut * (count - cut)
            span = min(clock[bins[cut - 1]] - clock[bins[0]], clock[bins[count - 1]] - clock[bins[cut]])
            if cut >= least_bins and span >= least_span and between > most * (1 + 1e-9):
                best, most = cut, between
        if best:
            _compare(mixes[:count], best, facts[k])
            first, end = starts[k], starts[k + 1]
            facts[k, -3] = best * (count - best) / count
            facts[k, -2] = _turnover(times[first:end], places[first:end], bins[best], ties)
            facts[k, -1] = bins[best]


@kernel
def _turnover(times: np.ndarray, places: np.ndarray, cut: int, ties: np.ndarray) -> float:
    """Return how far the partners change at `cut`, in the mode where they change most.

    It is the squared Hellinger distance: 0 for the same partners on both sides, as often, and 1 for none in
    common. `ties` is scratch, of zeros.
    """
    most = 0.0
    for mode in range(places.shape[1]):
        late = shared = 0.0
        for entry in range(len(times)):
            ties[places[entry, mode], int(times[entry] >= cut)] += 1
            late += times[entry] >= cut
        for entry in range(len(times)):
            row = places[entry, mode]
            shared += np.sqrt(ties[row, 0] * ties[row, 1])
            ties[row, 0] = ties[row, 1] = 0
        most = max(most, 1 - shared / np.sqrt(late * (len(times) - late)))
    return most


@kernel
def _compare(mixes: np.ndarray, cut: int, facts: np.ndarray) -> None:
    """Compare the mixes on both sides of `cut`. `facts` get, in this order:

    The log likelihood ratio of two mixes against one, each bin being one draw; the communities in use;
    the correlation of successive bins; the share that moved; the communities that lost and gained most;
    and the latter's share before and after.
    """
    count, lost, gained, lagged, square = len(mixes), 0.0, 0.0, 0.0, 1e-12
    for r in range(mixes.shape[1]):
        before = after = last = 0.0
        for at in range(cut):
            before += mixes[at, r] / cut
        for at in range(cut, count):
            after += mixes[at, r] / (count - cut)
        for at in range(count):
            deviation = mixes[at, r] - (before if at < cut else after)
            lagged, square, last = lagged + deviation * last, square + deviation**2, deviation
        draws = cut * before + (count - cut) * after
        if before > 0:
            facts[0] += cut * before * np.log(before * count / draws)
        if after > 0:
            facts[0] += (count - cut) * after * np.log(after * count / draws)
        facts[1] += min(draws, 1.0)
        facts[3] += max(after - before, 0.0)
        if before - after > lost:
            lost, facts[4] = before - after, r
        if after - before > gained:
            gained, facts[5], facts[6], facts[7] = after - before, r, before, after
    facts[2] = lagged / square

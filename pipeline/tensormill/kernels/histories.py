"""Loops over all the entries of one cell, of one time slice, or of one entity, at a time."""

import numpy as np

from tensormill.kernels.compiling import kernel, subroutine
from tensormill.kernels.episodes import median

_POWER_STEPS = 8
_MEMBER = 0.3
"""A row belongs to a block if it loads this share of the most that any row of its mode does."""
_CUTS_COMPARED = 5
"""A cut must be better than this many on either side of it."""


@kernel
def cell_excess(
    starts: np.ndarray, times: np.ndarray, values: np.ndarray, bins: int, period: int, depth: int
) -> np.ndarray:
    """Return two rows: how far each entry exceeds the median of its cell in the `depth` cycles before it, and
    how far it exceeds the highest value there.

    Cell k has the entries `starts[k]:starts[k + 1]`. The first cycles are compared with one another.
    """
    excess, series = np.empty((2, len(values))), np.zeros(bins)
    earlier, scratch = np.empty(depth), np.empty(depth)
    for k in range(len(starts) - 1):
        entries = range(starts[k], starts[k + 1])
        if len(entries) == 1 and bins > 3 * period:
            excess[0, starts[k]] = excess[1, starts[k]] = values[starts[k]]
            continue
        for entry in entries:
            series[times[entry]] = max(series[times[entry]], values[entry])
        for entry in entries:
            first, highest = max(times[entry] - depth * period, times[entry] % period), 0.0
            for cycle in range(depth):
                t = first + cycle * period
                earlier[cycle] = series[t] if t < bins else np.nan
                if t < bins and t != times[entry]:
                    highest = max(highest, series[t])
            excess[0, entry] = max(values[entry] - median(earlier, scratch, -1), 0.0)
            excess[1, entry] = max(values[entry] - highest, 0.0)
        for entry in entries:
            series[times[entry]] = 0
    return excess


@kernel
def strongest_blocks(
    starts: np.ndarray,
    places: np.ndarray,
    roots: np.ndarray,
    rows: int,
    facts: np.ndarray,
    members: np.ndarray,
) -> None:
    """Find each slice's block, the best rank-one fit to its `roots`. `places` number the rows of all modes.

    `facts` get the block's norm and the largest load of a row, and `members` each mode's leading rows.
    """
    modes, loads = places.shape[1], np.zeros(rows)
    for k in range(len(starts) - 1):
        cells = places[starts[k] : starts[k + 1]]
        for entry in range(len(cells)):
            for mode in range(modes):
                loads[cells[entry, mode]] = 1
        for step in range(_POWER_STEPS * modes):
            facts[k, 0] = _power_step(cells, roots[starts[k] : starts[k + 1]], loads, step % modes)
        for mode in range(modes):
            facts[k, 1] = max(facts[k, 1], _list_members(cells, loads, mode, members[k, mode]))


@subroutine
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


@subroutine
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
def turnovers(
    starts: np.ndarray, times: np.ndarray, partners: np.ndarray, rows: int, before: int, after: int
) -> np.ndarray:
    """Return the cuts in each entity's history at which its partners differ most from those before.

    Entity k has the entries `starts[k]:starts[k + 1]`, sorted by time and partner. Each of its active bins is
    a unit vector over the partners. A cut compares the `after` bins from it on with up to `before` earlier
    ones, by the mean inner product of two bins on the early side, on the late side, and across.
    A row has the entity; the first time, that of the cut, the last, and that at which the cut was sure;
    the three means; and the number of early bins.
    """
    early, late = np.zeros(rows), np.zeros(rows)
    found, count = np.empty((len(times) // _CUTS_COMPARED + 1, 9)), 0
    for k in range(len(starts) - 1):
        if starts[k + 1] - starts[k] < after + after // 2 + _CUTS_COMPARED:
            continue
        edges = np.empty(starts[k + 1] - starts[k] + 1, np.int64)
        active = size = 0
        members, moments = np.empty(len(edges), np.int64), np.empty(len(edges), np.int64)
        for entry in range(starts[k], starts[k + 1]):
            is_new_bin = entry == starts[k] or times[entry] != times[entry - 1]
            if is_new_bin:
                edges[active], moments[active] = size, times[entry]
                active += 1
            if is_new_bin or partners[entry] != partners[entry - 1]:
                members[size] = partners[entry]
                size += 1
        edges[active] = size
        sums, means = np.zeros(3), np.zeros((active + 1, 4))
        for end in range(active):
            cut = end + 1 - after
            _move(members[edges[end] : edges[end + 1]], 1, late, early, sums, 1)
            if cut > 0:
                _move(members[edges[cut - 1] : edges[cut]], -1, late, early, sums, 1)
                _move(members[edges[cut - 1] : edges[cut]], 1, early, late, sums, 0)
            if cut > before:
                _move(members[edges[cut - before - 1] : edges[cut - before]], -1, early, late, sums, 0)
            held = min(cut, before)
            if held >= after // 2:
                means[cut, 0] = (sums[0] - held) / (held * (held - 1))
                means[cut, 1] = (sums[1] - after) / (after * (after - 1))
                means[cut, 2] = sums[2] / (held * after)
                means[cut, 3] = means[cut, 0] + means[cut, 1] - 2 * means[cut, 2]
        for at in range(size):
            early[members[at]] = late[members[at]] = 0
        for cut in range(after // 2, active + 1 - after - _CUTS_COMPARED):
            is_best = means[cut, 3] > 1e-9
            for other in range(max(cut - _CUTS_COMPARED, 0), cut + _CUTS_COMPARED + 1):
                if means[cut, 3] < means[other, 3] + (1e-9 if other < cut else -1e-9):
                    is_best = False
            if is_best:
                held = min(cut, before)
                found[count, 0], found[count, 8] = k, held
                for at, place in enumerate(
                    (cut - held, cut, cut + after - 1, cut + after - 1 + _CUTS_COMPARED)
                ):
                    found[count, 1 + at] = moments[place]
                for at in range(3):
                    found[count, 5 + at] = means[cut, at]
                count += 1
    return found[:count]


@subroutine
def _move(
    members: np.ndarray, sign: int, side: np.ndarray, other: np.ndarray, sums: np.ndarray, at: int
) -> None:
    """Add a bin's unit vector to a side, or take it away. Keep its squared norm and the sides' product."""
    step = sign / np.sqrt(len(members))
    for member in members:
        sums[at] += step * (2 * side[member] + step)
        sums[2] += step * other[member]
        side[member] += step

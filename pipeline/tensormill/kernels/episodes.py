"""Following a series through time, and marking the runs of bins that leave its usual course.

A bin is judged by the bins before it, so later data cannot change what was found. Values are in units of
the smallest amount that can occur, and are compared by their square roots, which steady the spread of counts.
Loops stand in place of array expressions and copies of slices, since those take Numba seconds to compile.
"""

from typing import NamedTuple

import numpy as np

from tensormill.kernels.compiling import kernel, subroutine

LEAST_RATIO = 1.25
"""What is found must differ from what is usual by this factor, however certain the difference is."""
CLOSED = 0.1
"""A series at no more than this share of what is usual is closed, and has not moved to a new level."""
FIELDS = (
    "row",
    "first",
    "last",
    "sign",
    "is_shift",
    "z",
    "freedom",
    "peak",
    "found",
    "usual",
    "since",
    "is_open",
)
BRIEF, LONG = 1, 2
"""The state of a bin in an episode shorter than the cycle, and in any other. An ordinary bin has 0."""

_LEAST_SOUGHT = 1.4
"""The least ratio that a run is tested for. Bins that are half as far from usual keep it going."""
_ANSCOMBE = 0.375
_POISSON_SPREAD = 0.5
_HUBER, _OUTAGE = 2.5, 5.0
_NOTED = 3.0
"""Runs with at least this z are returned, and are kept out of what is usual."""
_MOST_GAIN, _PATIENCE, _MOST_PATIENCE = 2.0, 3.0, 15.0
_MEDIAN_VARIANCE = 2.0
"""Times the variance of a mean. The bins of a run share this error of what is usual."""
_MEMORY_CYCLES, _LEAST_MEMORY = 26, 60
_MOST_FREEDOM = 30.0
_SPARE = 4096
"""About this many episodes are found in one call of the kernel."""


class Spans(NamedTuple):
    """Lengths of time, in bins."""

    period: int
    depth: int
    """How many cycles say what is usual."""
    lasting: int
    """A run this long is a new level."""


def watch_whole(values: np.ndarray, spans: Spans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the episodes of one series, however seldom it is active; what is usual; and each bin's z."""
    times, work = np.flatnonzero(values), np.zeros((5, len(values)))
    rows = np.array([0, len(times)]), times.astype(np.uint32), values[times]
    return _episodes(rows, np.zeros((3, len(values))), spans, work, is_whole=True), work[1], work[2]


def watch_rows(
    starts: np.ndarray, times: np.ndarray, values: np.ndarray, whole: np.ndarray, spans: Spans
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the episodes of each row that is often active, with the columns `FIELDS`; each bin's largest z;
    and the number of rows that are followed from each bin.

    Row k has `values[starts[k]:starts[k + 1]]` at those sorted `times`. `whole` has the sum of all rows, what
    is usual for it, and its state.
    """
    work = np.zeros((5, whole.shape[1]))
    return _episodes((starts, times, values), whole, spans, work, is_whole=False), work[3], work[4]


def _episodes(
    rows: tuple[np.ndarray, ...], whole: np.ndarray, spans: Spans, work: np.ndarray, *, is_whole: bool
) -> np.ndarray:
    tables, row, found = [np.empty((0, len(FIELDS)))], 0, np.empty((whole.shape[1] + _SPARE, len(FIELDS)))
    while row < len(rows[0]) - 1:
        row, count = watch_from(row, rows, whole, tuple(spans), is_whole, tuple(work), found)
        tables.append(found[:count].copy())
    return np.concatenate(tables)


@kernel
def watch_from(
    first: int,
    rows: tuple[np.ndarray, ...],
    whole: np.ndarray,
    spans: tuple[int, int, int],
    is_whole: bool,
    work: tuple[np.ndarray, ...],
    found: np.ndarray,
) -> tuple[int, int]:
    """Follow rows while `found` has room for another's episodes. Return the next row, and their number."""
    (starts, times, values), (series, usual, scores, highest, watched) = rows, work
    bins, count = len(series), 0
    for k in range(first, len(starts) - 1):
        if count + bins > len(found):
            return k, count
        start = regular_from(times[starts[k] : starts[k + 1]], bins, spans)
        if start < 0 and not is_whole:
            continue
        for t in range(bins):
            series[t] = 0
        for entry in range(starts[k], starts[k + 1]):
            series[times[entry]] += values[entry]
        # A newcomer's first cycles are not judged, or the findings of those weeks would change afterwards.
        judged = start = max(start, 0)
        if start and not is_whole:
            judged += spans[0] * spans[1]
        added = watch(series, start, judged, whole, spans, usual, scores, found[count:])
        for at in range(count, count + added):
            found[at, 0] = k
        count += added
        watched[min(judged, bins - 1)] += 1
        for t in range(judged, bins):
            highest[t] = max(highest[t], scores[t])
    return len(starts) - 1, count


@subroutine
def regular_from(times: np.ndarray, bins: int, spans: tuple[int, int, int]) -> int:
    """Return the first of the sorted `times` after which a sixth of the bins are among them, or else -1."""
    window = min(spans[0] * spans[1], bins)
    needed, active, end = max(4, window // 6), 0, 0
    for at in range(len(times)):
        if at and times[at] == times[at - 1]:
            continue
        start = 0 if times[at] < spans[0] else np.int64(times[at])
        if start + window > bins:
            break
        while end < len(times) and times[end] < start + window:
            active += end == 0 or times[end] != times[end - 1]
            end += 1
        if active >= needed:
            return int(start)
        active -= 1
    return -1


@subroutine
def median(values: np.ndarray, scratch: np.ndarray, skipped: int) -> float:
    """Return the median of a few values, without those that are NaN and the one at `skipped`; or 0."""
    count = 0
    for at in range(len(values)):
        if at != skipped and not np.isnan(values[at]):
            place = count
            while place and scratch[place - 1] > values[at]:
                scratch[place] = scratch[place - 1]
                place -= 1
            scratch[place] = values[at]
            count += 1
    return (scratch[(count - 1) // 2] + scratch[count // 2]) / 2 if count else 0.0


@subroutine
def _root(value: float) -> float:
    return float(np.sqrt(value + _ANSCOMBE))


@subroutine
def _first_noise(
    series: np.ndarray, start: int, recent: np.ndarray, end: int
) -> tuple[float, float, float, float, float]:
    """Return the first drift, and the noise of the first cycles: variance, lag-one correlation, and the sums
    of the bins' weights and of their squares. Each bin is compared with the others at its place in the cycle.
    """
    period, count, scratch = len(recent), end - start, np.empty(recent.shape[1])
    roots, expected, weights, ratios = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    total = squares = mean = variance = lagged = 0.0
    for at in range(count):
        phase = (start + at) % period
        roots[at] = _root(series[start + at])
        expected[at] = _root(median(recent[phase], scratch, at // period))
        weights[at] = 0.0 if np.isnan(recent[phase, at // period]) else expected[at] ** 2
        ratios[at] = roots[at] / expected[at]
        total, squares, mean = total + weights[at], squares + weights[at] ** 2, mean + expected[at]
        variance += weights[at] * (roots[at] - expected[at]) ** 2
    opening = min(max(period, 3), count)
    first_drift = median(ratios[:opening], np.empty(opening), -1)
    total, rate = max(total, _ANSCOMBE), 1 / (max(8, period) * (mean / count))
    variance /= total
    for _ in range(8):
        limit = _HUBER * max(np.sqrt(variance), _POISSON_SPREAD)
        drift, last, variance, lagged = first_drift, 0.0, 0.0, 0.0
        for at in range(count):
            if weights[at]:
                error = min(max(roots[at] - drift * expected[at], -limit), limit)
                variance += weights[at] * error**2 / total
                lagged += weights[at] * error * last / total
                drift, last = drift + rate * error, error
    return first_drift, variance, lagged, total, max(squares, _ANSCOMBE**2)


@subroutine
def _set_outages_aside(series: np.ndarray, start: int, recent: np.ndarray, end: int) -> None:
    """Take the bins that lie far below the others out of the first cycles.

    An outage can be a third of a short log, and would then make the spread so wide that it hid itself.
    """
    period, scratch, rest = len(recent), np.empty(recent.shape[1]), np.empty(recent.shape)
    for phase in range(period):
        limit = median(recent[phase], scratch, -1) / 2
        for at in range(recent.shape[1]):
            rest[phase, at] = np.nan if recent[phase, at] < limit else recent[phase, at]
    spread = max(np.sqrt(_first_noise(series, start, rest, end)[1]), _POISSON_SPREAD)
    for phase in range(period):
        limit = _root(median(rest[phase], scratch, -1)) - _OUTAGE * spread
        for at in range(recent.shape[1]):
            if np.isnan(rest[phase, at]) and _root(recent[phase, at]) < limit:
                recent[phase, at] = np.nan


@subroutine
def _expected(value: float, usual: float, drift: float, whole: np.ndarray, t: int, sign: int) -> float:
    """Return the root that a bin must pass in the direction of `sign`: the furthest of what is usual, of
    that with the recent drift, and of what the other rows' own rise or fall would lead one to expect.
    """
    rest = (max(whole[0, t] - value, 0.0) + 1) / (max(whole[1, t] - usual, 0.0) + 1)
    plain = _root(usual)
    return float(sign * max(sign * plain, sign * plain * drift, sign * _root(usual * rest)))


@subroutine
def _run(
    series: np.ndarray,
    first: int,
    end: int,
    sign: int,
    course: tuple[np.ndarray, np.ndarray, float, float, np.ndarray],
    lasting: int,
) -> tuple[int, float, bool]:
    """Return the last bin of the run that begins at `first`, or -1; its ratio to what is expected; and
    whether more data could make it longer.

    This is Page's cumulative sum, against the ratio that the run has had so far. If the run goes on to be
    so much stronger that its first bins do not belong to it, only those are returned.
    """
    levels, variances, variance, drift, whole = course
    last, ratio, is_open = -1, 1.0, False
    while end > first:
        gain = best = found = expected = 0.0
        last, ratio, is_open = -1, 1.0, False
        for t in range(first, end):
            usual = _expected(series[t], levels[t % len(levels)], drift, whole, t, sign)
            found, expected = found + series[t], expected + max(usual**2 - _ANSCOMBE, 0.1)
            if last < 0:
                ratio = found / expected
            spread = np.sqrt(max(variance, variances[t % len(levels)], _POISSON_SPREAD**2))
            gain += _gain(series[t], usual, ratio, spread, sign)
            if gain > best:
                if last - first + 1 >= lasting and found / expected > CLOSED:
                    break
                best, last, ratio = gain, t, found / expected
                if last - first + 1 >= lasting and (sign > 0 or ratio > CLOSED):
                    break
            elif gain <= 0 or best - gain > min(_PATIENCE + (last - first) / 4, _MOST_PATIENCE):
                break
            is_open = t >= len(series) - 2
        gain, least, head = 0.0, 0.0, first
        for t in range(first, last):
            usual = _expected(series[t], levels[t % len(levels)], drift, whole, t, sign)
            spread = np.sqrt(max(variance, variances[t % len(levels)], _POISSON_SPREAD**2))
            gain += _gain(series[t], usual, ratio, spread, sign)
            if gain < least:
                least, head = gain, t + 1
        if head == first:
            break
        end = head
    return last, ratio, is_open


@subroutine
def _gain(value: float, usual: float, ratio: float, spread: float, sign: int) -> float:
    """Return the bounded log likelihood ratio of a bin for `ratio` times what is usual, against usual."""
    ratio = max(ratio, _LEAST_SOUGHT) if sign > 0 else min(ratio, 1 / _LEAST_SOUGHT)
    other = _root(ratio * max(usual**2 - _ANSCOMBE, 0.1 if sign > 0 else 0.0))
    gain = (other - usual) * (_root(value) - (usual + other) / 2) / spread**2
    return float(min(max(gain, -_MOST_GAIN), _MOST_GAIN))


@subroutine
def watch(
    series: np.ndarray,
    start: int,
    judged: int,
    whole: np.ndarray,
    spans: tuple[int, int, int],
    usual: np.ndarray,
    scores: np.ndarray,
    episodes: np.ndarray,
) -> int:
    """Write the episodes of `series` that begin at `judged` or later, and return their number.

    It is read from `start` on, and `whole` is as in `watch_rows`.
    `usual` gets the median of the latest ordinary bins at each bin's place in the cycle, and `scores` each
    bin's z above it. The first cycles are judged by one another. The first and last bins may be unfinished,
    so they show no drop.
    """
    period, depth, lasting = spans
    bins, settled = len(series), min(start + period * depth, len(series))
    recent, scratch = np.full((period, depth), np.nan), np.empty(depth)
    for t in range(start, settled):
        if not whole[2, t]:
            recent[t % period, (t - start) // period] = series[t]
    _set_outages_aside(series, start, recent, settled)
    levels, oldest, mean_root = np.empty(period), np.zeros(period, np.int64), 0.0
    for phase in range(period):
        levels[phase] = median(recent[phase], scratch, -1)
        mean_root += _root(levels[phase]) / period
    drift, variance, lagged, weights, squares = _first_noise(series, start, recent, settled)
    variances, kept = np.full(period, variance), 1 - 1 / max(_MEMORY_CYCLES * period, _LEAST_MEMORY)
    count, since, previous, resumed, may_shift = 0, start, 0.0, start, start
    streaks, repeated, state = np.zeros(period, np.int64), np.empty((period, lasting // period)), 0
    for t in range(start):
        usual[t], scores[t] = series[t], 0.0
    for t in range(start, bins):
        phase, value = t % period, series[t]
        spread = np.sqrt(max(variance, variances[phase], _POISSON_SPREAD**2))
        usual[t] = level = levels[phase]
        scores[t] = (_root(value) - _expected(value, level, drift, whole, t, 1)) / spread
        sign = 1 if value > level else -1
        z = sign * (_root(value) - _expected(value, level, drift, whole, t, sign)) / spread
        is_judged = t >= resumed
        if is_judged and z > 0.5 and t >= judged and (sign > 0 or start < t < bins - 1):
            course = levels, variances, variance, drift, whole
            last, ratio, is_open = _run(series, t, bins if sign > 0 else bins - 1, sign, course, lasting)
            is_shift = last - t + 1 >= lasting and (sign > 0 or ratio > CLOSED)
            z, most, peak, found, expected = _evidence(series, t, last, sign, course, lagged, depth)
            z = z if is_shift else max(z, most)
            if z > _NOTED and not (is_shift and t < may_shift):
                if (
                    last == bins - 2
                    and ratio <= CLOSED
                    and series[-1] <= CLOSED * levels[(last + 1) % period]
                ):
                    last += 1
                freedom = min(weights**2 / squares / 1.5, _MOST_FREEDOM)
                facts = (0.0, 1.0 * t, 1.0 * last, 1.0 * sign, 1.0 * is_shift, z, freedom, peak)
                for at, fact in enumerate((*facts, found, expected, 1.0 * since, 1.0 * is_open)):
                    episodes[count, at] = fact
                count += 1
                if is_shift:
                    # The run's own cycles become what is usual, and its bins are judged again by them.
                    recent[:], oldest[:], mean_root = np.nan, 0, 0.0
                    settled = min(last + 1, t + period * depth)
                    for at in range(t, settled):
                        recent[at % period, (at - t) // period] = series[at]
                    for at in range(period):
                        levels[at] = median(recent[at], scratch, -1)
                        oldest[at] = (settled - t) // period % depth
                        mean_root += _root(levels[at]) / period
                    _, noise, linked, _, _ = _first_noise(series, t, recent, settled)
                    variance, lagged, drift = max(variance, noise), max(lagged, linked), 1.0
                    streaks[:] = 0
                    since, may_shift, usual[t], scores[t] = t, last + 1, levels[phase], 0.0
                    continue
                resumed, state = last + 1, BRIEF if last - t + 1 < period else LONG
        # What happens at one place in every cycle, as when a shop begins to close on Sundays, becomes usual.
        if max(state if t < resumed else 0, whole[2, t]) == BRIEF:
            repeated[phase, streaks[phase]] = value
            streaks[phase] += 1
            if streaks[phase] == repeated.shape[1]:
                recent[phase], streaks[phase] = np.nan, 0
                known = min(repeated.shape[1], depth)
                for at in range(known):
                    recent[phase, at] = repeated[phase, at - known]
                oldest[phase] = known % depth
                levels[phase] = median(recent[phase], scratch, -1)
                mean_root += (_root(levels[phase]) - _root(level)) / period
        else:
            streaks[phase] = 0
        if whole[2, t] or not is_judged:
            continue
        error = min(max(_root(value) - drift * _root(level), -_HUBER * spread), _HUBER * spread)
        if t >= settled:
            weight = level + _ANSCOMBE
            weights, squares = kept * weights + weight, kept**2 * squares + weight**2
            variance += (error**2 - variance) * weight / weights
            lagged += (error * previous - lagged) * weight / weights
            variances[phase] += (error**2 - variances[phase]) / _MEMORY_CYCLES
        if t >= resumed:
            drift, previous = drift + error / (max(8, period) * mean_root), error
            if t >= settled:
                recent[phase, oldest[phase]], oldest[phase] = value, (oldest[phase] + 1) % depth
                levels[phase] = median(recent[phase], scratch, -1)
                mean_root += (_root(levels[phase]) - _root(level)) / period
    return count


@subroutine
def _evidence(
    series: np.ndarray,
    first: int,
    last: int,
    sign: int,
    course: tuple[np.ndarray, np.ndarray, float, float, np.ndarray],
    lagged: float,
    depth: int,
) -> tuple[float, float, float, float, float]:
    """Return a run's z, given the correlation of its bins; its strongest bin's z and place; and its sum, with
    the usual one.
    """
    levels, variances, variance, drift, whole = course
    shared = _MEDIAN_VARIANCE / (depth * len(levels))
    correlation = min(shared + max(lagged, 0.0) / max(variance, _POISSON_SPREAD**2), 1.0)
    pooled = total = weights = squares = most = peak = found = expected = 0.0
    for t in range(first, last + 1):
        usual = _expected(series[t], levels[t % len(levels)], drift, whole, t, sign)
        spread = np.sqrt(max(variance, variances[t % len(levels)], _POISSON_SPREAD**2))
        z, weight = sign * (_root(series[t]) - usual) / spread, usual - (_root(0.0) if sign < 0 else 0.0)
        total, weights, squares = total + weight * z, weights + weight, squares + weight**2
        found, expected = found + series[t], expected + levels[t % len(levels)]
        if z > most:
            most, peak = z, t
        # A closure's evidence must not wane as it goes on. A shift is not proved by its first bins.
        so_far = total / np.sqrt((1 - correlation) * squares + correlation * weights**2 + 1e-12)
        pooled = max(pooled, so_far) if sign < 0 else so_far
    return pooled, most, peak, found, expected

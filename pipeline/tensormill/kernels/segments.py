"""A series' baseline: a season, and straight pieces between breaks, where those explain more than its past.

Breaks are added one at a time where they lower the squared error most (binary segmentation), and each is then
moved to its best place between its neighbours (Bai 1997). Of these fits, and none, that of least BIC is
taken. The error in it is what an autoregression leaves, or every slow swing would look like a shift.
"""

import numpy as np

from tensormill.kernels.compiling import kernel, subroutine

MOST_PIECES = 24
CYCLES = (4, 5, 7, 12, 24, 48, 52, 96, 168, 288, 336, 365)
"""The steps in a day, a week or a year, at the usual widths of bins."""
_LEAST_CYCLES = 3
_SHORTEST, _POINTS_PER_PIECE = 4, 8
_BREAK = 3
"""A break costs this many parameters: its jump, and two for its place, which was searched for."""
_FIRST = 1
"""Having any piece costs this many more, so that a steady series is seldom touched."""
_EXACT = 1e-18
"""An error this small, in a series of unit variance, is rounding."""


@kernel
def fit_pieces(values: np.ndarray, pieces: np.ndarray) -> None:
    """Write the pieces of each standardised series, which has NaN in its gaps, into its row of `pieces`.

    That is series x `MOST_PIECES` x 3, and zero at first. A piece is the step before which it ends, its value
    at step 0, and its slope. A series that needs no piece has none.
    """
    for row in range(len(values)):
        steps = np.flatnonzero(~np.isnan(values[row]))
        points = values[row][steps]
        sums, count = _running_sums(steps, points), len(points)
        bounds, trial = np.zeros(MOST_PIECES + 1, np.int64), np.zeros((MOST_PIECES, 3))
        least, paid, weight = _innovations(steps, points, trial, 0)[0], -_FIRST, float(count)
        for is_sloped in (False, True):
            bounds[1], size = count, 1
            while size:
                if size > 1 or is_sloped:
                    _write_pieces(steps, points, bounds, size, is_sloped, trial)
                    terms = _BREAK * (size - 1) + (size if is_sloped else 0)
                    variance, effective = _innovations(steps, points, trial, size)
                    if weight * np.log(least / variance) > (terms - paid) * np.log(count):
                        least, paid, weight = variance, terms, effective
                        for piece in range(MOST_PIECES):
                            for at in range(3):
                                pieces[row, piece, at] = trial[piece, at] if piece < size else 0.0
                        pieces[row, size - 1, 0] = values.shape[1]
                has_room = size < min(MOST_PIECES, count // _POINTS_PER_PIECE)
                size = size + 1 if has_room and _add_break(sums, bounds, size, is_sloped) else 0


@subroutine
def _running_sums(steps: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the sums of t, t^2, y and t y before each point."""
    sums = np.zeros((len(points) + 1, 4))
    for at in range(len(points)):
        time = float(steps[at] - steps[len(steps) // 2])
        sums[at + 1, 0], sums[at + 1, 1] = sums[at, 0] + time, sums[at, 1] + time * time
        sums[at + 1, 2], sums[at + 1, 3] = sums[at, 2] + points[at], sums[at, 3] + time * points[at]
    return sums


@subroutine
def _explained(sums: np.ndarray, first: int, end: int, is_sloped: bool) -> float:
    """Return the sum of squares that one piece explains."""
    count, total = end - first, sums[end, 2] - sums[first, 2]
    if not is_sloped:
        return float(total * total / count)
    times = sums[end, 0] - sums[first, 0]
    # In a long series, rounding can lose a short piece's spread. It is at least that of consecutive steps.
    spread = max(sums[end, 1] - sums[first, 1] - times * times / count, (float(count) ** 3 - count) / 12)
    return float(
        total * total / count + (sums[end, 3] - sums[first, 3] - times * total / count) ** 2 / spread
    )


@subroutine
def _best_break(sums: np.ndarray, first: int, end: int, is_sloped: bool) -> tuple[float, int]:
    """Return what the best break between two points gains, and its place."""
    whole, best, place = _explained(sums, first, end, is_sloped), -1.0, 0
    for at in range(first + _SHORTEST, end - _SHORTEST + 1):
        gain = _explained(sums, first, at, is_sloped) + _explained(sums, at, end, is_sloped) - whole
        if gain > best + 1e-9:
            best, place = gain, at
    return best, place


@subroutine
def _add_break(sums: np.ndarray, bounds: np.ndarray, size: int, is_sloped: bool) -> bool:
    """Add a break to the `size` pieces between `bounds`, unless it gains no more than it would in noise."""
    best, place, chosen, error = 0.0, 0, 0, float(bounds[size])
    for piece in range(size):
        gain, at = _best_break(sums, bounds[piece], bounds[piece + 1], is_sloped)
        error -= _explained(sums, bounds[piece], bounds[piece + 1], is_sloped)
        if gain > best + 1e-9:
            best, place, chosen = gain, at, piece
    if not place or best < np.log(bounds[size]) * error / bounds[size]:
        return False
    for at in range(size, chosen, -1):
        bounds[at + 1] = bounds[at]
    bounds[chosen + 1] = place
    for at in range(max(1, chosen), min(size, chosen + 2) + 1):
        bounds[at] = _best_break(sums, bounds[at - 1], bounds[at + 1], is_sloped)[1]
    return True


@subroutine
def _write_pieces(
    steps: np.ndarray, points: np.ndarray, bounds: np.ndarray, size: int, is_sloped: bool, pieces: np.ndarray
) -> None:
    for piece in range(size):
        first, end = bounds[piece], bounds[piece + 1]
        middle, level, spread, product = steps[first:end].mean(), points[first:end].mean(), 0.0, 0.0
        if is_sloped:
            for at in range(first, end):
                spread += (steps[at] - middle) ** 2
                product += (steps[at] - middle) * (points[at] - level)
        slope = product / spread if spread else 0.0
        pieces[piece, 0], pieces[piece, 1], pieces[piece, 2] = (
            steps[end - 1] + 1,
            level - slope * middle,
            slope,
        )


@subroutine
def _innovations(steps: np.ndarray, points: np.ndarray, pieces: np.ndarray, size: int) -> tuple[float, float]:
    """Return the variance that the first `size` pieces and then the two points before each leave.

    With it comes the effective number of points, which leaves out those at which the series is silent.
    """
    piece, last, earlier, sizes = 0, 0.0, 0.0, 0.0
    now_now = now_last = now_earlier = last_last = last_earlier = earlier_earlier = 0.0
    for at in range(len(points)):
        now = points[at]
        if size:
            if steps[at] >= pieces[piece, 0]:
                piece += 1
            now -= pieces[piece, 1] + pieces[piece, 2] * steps[at]
        if at > 1:
            now_now, now_last, now_earlier = (
                now_now + now**2,
                now_last + now * last,
                now_earlier + now * earlier,
            )
            last_last, last_earlier = last_last + last**2, last_earlier + last * earlier
            earlier_earlier, sizes = earlier_earlier + earlier**2, sizes + abs(now)
        last, earlier = now, last
    if now_now < _EXACT * len(points):
        return _EXACT, float(len(points))
    slope = last_earlier / (last_last + _EXACT)
    left = now_now - now_last**2 / (last_last + _EXACT)
    left -= (now_earlier - slope * now_last) ** 2 / max(
        earlier_earlier - slope * last_earlier, 1e-9 * now_now
    )
    return max(left, 1e-9 * now_now) / len(points), min(len(points), np.pi / 2 * sizes**2 / now_now)


@kernel
def fit_seasons(values: np.ndarray, periods: np.ndarray, seasons: np.ndarray) -> None:
    """Write each standardised series' period and its mean at each phase, and take those off `values`.

    The period is the one of `CYCLES` that most lowers what an autoregression leaves, beyond chance.
    """
    no_pieces = np.zeros((1, 3))
    for row in range(len(values)):
        steps = np.flatnonzero(~np.isnan(values[row]))
        points, best = values[row][steps], 0.0
        before, weight = _innovations(steps, points, no_pieces, 0)
        for period in CYCLES:
            if _LEAST_CYCLES * period > len(steps):
                break
            season = _phase_means(steps, points, period)
            after, terms = _innovations(steps, points - season[steps % period], no_pieces, 0)[0], period - 1
            # Chi-squared passes this with a chance under 1 / points (Laurent and Massart 2000).
            chance = terms + 2 * np.sqrt(terms * np.log(len(steps))) + 2 * np.log(len(steps))
            gain = (weight - terms / 2) * np.log(before / after) - chance
            if gain > best:
                best, periods[row] = gain, period
                for phase in range(period):
                    seasons[row, phase] = season[phase]
        if periods[row]:
            for step in steps:
                values[row, step] -= seasons[row, step % periods[row]]


@subroutine
def _phase_means(steps: np.ndarray, points: np.ndarray, period: int) -> np.ndarray:
    """Return the mean at each phase of what a moving average over one period leaves. They sum to 0."""
    sums, counts = np.zeros(period), np.zeros(period)
    first, end, total = 0, 0, 0.0
    for at in range(len(steps)):
        start = max(steps[0], min(steps[at] - period // 2, steps[-1] + 1 - period))
        while end < len(steps) and steps[end] < start + period:
            total, end = total + points[end], end + 1
        while steps[first] < start:
            total, first = total - points[first], first + 1
        phase = steps[at] % period
        sums[phase] += points[at] - total / (end - first)
        counts[phase] += 1
    for phase in range(period):
        sums[phase] /= max(1.0, counts[phase])
    return sums - sums.mean()


@kernel
def subtract_baselines(
    values: np.ndarray,
    steps: np.ndarray,
    pieces: np.ndarray,
    periods: np.ndarray,
    seasons: np.ndarray,
    swells: np.ndarray,
    spreads: np.ndarray,
) -> None:
    """Take each series' baseline off, in place, and divide by its spread. `steps` are the columns'.

    The baseline is level + season x (1 + swell x level), since a season of counts grows with their level.
    """
    for row in range(len(values)):
        if not (pieces[row, 0, 0] or periods[row]):
            continue
        piece = 0
        for at in range(len(steps)):
            if at and steps[at] < steps[at - 1]:  # The times were shuffled.
                piece = 0
            while 0 < pieces[row, piece, 0] <= steps[at]:
                piece += 1
            level = pieces[row, piece, 1] + pieces[row, piece, 2] * steps[at]
            left = values[row, at] - level
            if periods[row]:
                left -= seasons[row, steps[at] % periods[row]] * (1 + swells[row] * level)
            values[row, at] = 0.0 if left * left < _EXACT else left / spreads[row]

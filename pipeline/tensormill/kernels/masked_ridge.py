"""The regressions of a decomposed autoregression.

Series i is predicted from the series `parents[i]`, of which the first is itself. `moments[i]` is the
covariance of their lags and, last, of the series itself. In cluster k its mask s has 1 for itself and
`shares[j, k]` for each other parent j, and its error is the quadratic form `s' forms[i] s`.
"""

import numpy as np

from tensormill.kernels.buffers import frozen
from tensormill.kernels.compiling import kernel, subroutine

_SINGULAR = 1e-11

Fit = tuple[np.ndarray, np.ndarray]
"""The coefficients, as series x parents x lags; and each series' error plus its ridge penalty."""


def regress(moments: np.ndarray, parents: np.ndarray, shares: np.ndarray, ridge: float) -> Fit:
    """Return the generalised ridge regression of every series."""
    count, width = parents.shape
    empty = np.zeros((count, width, (moments.shape[1] - 1) // width)), np.zeros(count)
    return regress_again(empty, np.arange(count), moments, parents, shares, ridge)


def regress_again(
    earlier: Fit, rows: np.ndarray, moments: np.ndarray, parents: np.ndarray, shares: np.ndarray, ridge: float
) -> Fit:
    """Return `earlier`, with the series in `rows` fitted again."""
    coefficients, costs = map(np.array, earlier)
    _regress(*map(frozen, (rows, moments, parents, shares)), float(ridge), coefficients, costs)
    return coefficients, costs


@kernel
def _regress(
    rows: np.ndarray,
    moments: np.ndarray,
    parents: np.ndarray,
    shares: np.ndarray,
    ridge: float,
    coefficients: np.ndarray,
    costs: np.ndarray,
) -> None:
    _, width, lags = coefficients.shape
    target = width * lags
    room, solved, masks = np.empty(target * (target + 1)), np.empty(target), np.ones(target + 1)
    terms, owners = np.empty(target + 1, np.uint64), np.empty(target, np.uint64)
    right = np.empty(target)
    for series in rows:
        itself, size = parents[series, 0], 0
        # A parent that shares no cluster with the series drops out.
        for slot in range(width):
            overlap = 0.0
            for cluster in range(shares.shape[1]):
                overlap += shares[itself, cluster] * shares[parents[series, slot], cluster]
            for lag in range(lags):
                coefficients[series, slot, lag] = 0
                terms[size], owners[size] = slot * lags + lag, parents[series, slot]
                size += overlap > 0
        terms[size], masks[size] = target, 1
        system = room[: size * (size + 1)].reshape(size, size + 1)
        system.fill(0)
        for cluster in range(shares.shape[1]):
            if shares[itself, cluster]:
                for row in range(lags, size):
                    masks[row] = shares[owners[row], cluster]
                for row in range(size):
                    weight = shares[itself, cluster] * masks[row]
                    for column in range(np.uint64(row), np.uint64(size + 1)):
                        system[row, column] += weight * masks[column]
        for row in range(size):
            for column in range(np.uint64(row), np.uint64(size + 1)):
                system[row, column] *= moments[series, terms[row], terms[column]]
            system[row, row] += ridge
            right[row] = system[row, size]
        _solve(system, solved[:size])
        costs[series], flat = moments[series, target, target], coefficients[series].reshape(target)
        for row in range(size):
            flat[terms[row]] = solved[row]
            costs[series] -= solved[row] * right[row]


@subroutine
def _solve(system: np.ndarray, solved: np.ndarray) -> None:
    """Solve a semidefinite system, given as its upper half and right side. A repeated term gets 0."""
    size = len(solved)
    above = np.empty(size + 1)  # A copy cannot overlap the row that it is taken from, so the loop vectorises.
    for row in range(size):
        solved[row] = _SINGULAR * system[row, row]
    for pivot in range(size):
        if system[pivot, pivot] > solved[pivot]:
            for column in range(size + 1):
                above[column] = system[pivot, column] / system[pivot, pivot]
            for row in range(pivot + 1, size):
                factor = system[pivot, row]
                if factor:
                    for column in range(np.uint64(row), np.uint64(size + 1)):
                        system[row, column] -= factor * above[column]
    for row in range(size - 1, -1, -1):
        rest = system[row, size]
        for column in range(row + 1, size):
            rest -= system[row, column] * solved[column]
        solved[row] = rest / system[row, row] if system[row, row] > solved[row] else 0.0


def forms_of(moments: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    count, width, _ = coefficients.shape
    forms = np.zeros((count, width, width))
    _fill_forms(frozen(moments), frozen(coefficients), forms)
    return forms


@kernel
def _fill_forms(moments: np.ndarray, coefficients: np.ndarray, forms: np.ndarray) -> None:
    count, width, lags = coefficients.shape
    target = width * lags
    terms, slots, values = np.empty(target, np.uint64), np.empty(target, np.uint64), np.empty(target)
    for series in range(count):
        size = 0
        for slot in range(width):
            for lag in range(lags):
                terms[size], slots[size] = slot * lags + lag, slot
                values[size] = coefficients[series, slot, lag]
                size += values[size] != 0
        forms[series, 0, 0] = moments[series, target, target]
        for row in range(size):
            slot, value, covariances = slots[row], values[row], moments[series, terms[row]]
            forms[series, 0, slot] -= value * covariances[target]
            forms[series, slot, 0] -= value * covariances[target]
            for column in range(size):
                forms[series, slot, slots[column]] += value * covariances[terms[column]] * values[column]

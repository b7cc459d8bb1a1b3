"""Vector autoregressions with planted clusters, and the grid of cases on which their recovery is scored."""

from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy import signal
from scipy.sparse.linalg import eigs

RADIUS, DISCARDED = 0.9, 200


class Case(NamedTuple):
    series: int
    clusters: int
    points: int
    across: float
    """The chance of an edge between clusters."""
    inside: float = 0.5
    lags: int = 1
    growth: float = 1
    """Each cluster is this many times the size of the one before."""
    missing: float = 0


# Both lists and the seeds were fixed before any default was tuned. Tuning uses seeds from 1,000 up.
GRID = [
    Case(*size, points, across)
    for size, points, across in product([(32, 4), (96, 6), (256, 8)], [100, 300, 1000], [0.03, 0.08, 0.15])
]
VARIANTS = [
    Case(96, 4, 300, 0.03, growth=1.7),
    Case(96, 4, 300, 0.03, lags=2),
    Case(96, 4, 300, 0.03, missing=0.2),
    Case(256, 4, 300, 0.005, inside=0.08),
]
SEEDS = range(3)


def generate(case, seed):
    """Series x time with its gaps masked, each series' cluster, and the true graph as effect x cause."""
    generator = np.random.default_rng([seed, case.series, case.points, round(1000 * case.across)])
    ends = np.cumsum(case.growth ** np.arange(case.clusters))
    truth = generator.permutation(
        np.searchsorted(ends / ends[-1], (np.arange(case.series) + 0.5) / case.series)
    )
    chances = (np.where(truth == cluster, case.inside, case.across) for cluster in truth)
    graph = scipy.sparse.vstack(
        [scipy.sparse.csr_array([generator.random(case.series) < row]) for row in chances]
    )
    effects = [graph.astype(float) for _ in range(case.lags)]
    for effect in effects:
        effect.data = generator.uniform(0.3, 1, effect.nnz) * generator.choice([-1, 1], effect.nnz)
    shift = scipy.sparse.eye_array((case.lags - 1) * case.series, case.lags * case.series)
    scale = RADIUS / _spectral_radius(scipy.sparse.vstack([scipy.sparse.hstack(effects), shift]))
    # Scaling lag u by the u-th power scales every eigenvalue of the companion matrix alike.
    step = scipy.sparse.hstack([effect * scale**lag for lag, effect in enumerate(effects, 1)], "csr")
    values = generator.normal(size=(DISCARDED + case.points, case.series))
    for at in range(case.lags, len(values)):
        values[at] += step @ values[at - case.lags : at][::-1].ravel()
    values = values[DISCARDED:].T
    return np.ma.array(values, mask=generator.random(values.shape) < case.missing), truth, graph


def drifts(generator, count, points):
    """Kinds of independent series whose levels change at about the same times, as in real logs."""
    times = np.arange(points)

    def draw(low, high):
        return generator.uniform(low, high, (count, 1))

    def noise(memory=0.0):
        return signal.lfilter([1], [1, -memory], generator.normal(size=(count, 50 + points)))[:, 50:]

    def since():
        return times - points * 0.4 - draw(0, 8)

    def bump(width):
        return np.exp(-((since() / width) ** 2))

    def wave(period):
        return draw(1, 4) * np.sin(2 * np.pi * (times / period + draw(0, 0.3)))

    week = np.where(times % 7 < 5, 1, 0.2)
    return {
        "shifts": noise() + draw(2, 10) * (since() > 0),
        "small shifts": noise() + draw(0.5, 2) * (since() > 0),
        "shifts, AR(1)": noise(0.6) + draw(2, 10) * (since() > 0),
        "starts": (since() > 0) * (draw(3, 10) + noise()),
        "counts that start and stop": generator.poisson(draw(1, 30) * (since() > 0) * (since() < points / 3)),
        "trends": noise(0.3) + draw(-10, 10) * times / points,
        "growth": np.exp(draw(1, 4) * times / points + 0.15 * noise()),
        "ramps": noise() + draw(3, 15) * (since() / draw(2, points / 5)).clip(0, 1),
        "bumps": noise() + draw(3, 15) * bump(draw(2, points / 8)),
        "bursts of counts": generator.poisson(
            0.3 + draw(10, 200) * bump(draw(2, points / 8)) * np.exp(0.3 * noise())
        ),
        "one spike": noise() + draw(5, 30) * (np.floor(since()) == 0),
        "weeks of counts": generator.poisson(draw(3, 50) * week),
        "weeks that start": generator.poisson(draw(3, 50) * week * (since() > 0)),
        "weeks that swell": generator.poisson(draw(3, 50) * week * np.exp(0.3 * noise(0.95))),
        "season of 12, trends": noise() + wave(12) + draw(-10, 10) * times / points,
        "season of 52.18": noise() + wave(52.18),
        "season of 9.3": noise() + wave(9.3),
        "walks with drift": (noise() + draw(-0.5, 0.5)).cumsum(axis=1),
        "walks with noise": 0.5 * noise().cumsum(axis=1) + noise(),
    }


def driven(generator, pairs, points):
    """Kinds of series in which i drives i + pairs, each as it is and as it would be without its drift."""
    times, count = np.arange(points), 2 * pairs

    def draw(low, high):
        return generator.uniform(low, high, (count, 1))

    def linked(regressive=(1,), common=0.0):
        shocks = generator.normal(size=(count, 50 + points)) + common * generator.normal(size=50 + points)
        causes = signal.lfilter([1], regressive, shocks[:pairs])
        shocks[pairs:, 1:] += 3.5 / np.sqrt(points) * causes[:, :-1] * shocks.std() / causes.std()
        return np.vstack([causes, signal.lfilter([1], regressive, shocks[pairs:])])[:, 50:]

    def echoed(rates):
        counts = generator.poisson(rates)
        counts[pairs:, 1:] += generator.binomial(counts[:pairs, :-1], min(1, 6 / np.sqrt(points)))
        return counts

    shifts = draw(2, 10) * (times > points * 0.4 + draw(0, 8))
    added = {
        "white": (linked(), 0),
        "AR(1), 0.7": (linked([1, -0.7]), 0),
        "AR(2)": (linked([1, -0.5, 0.6]), 0),
        "shifts": (linked(), shifts),
        "shifts, shared noise": (linked([1, -0.5], common=1), shifts),
        "trends": (linked(), draw(-10, 10) * times / points),
        "season of 12": (linked(), draw(1, 4) * np.sin(2 * np.pi * (times / 12 + draw(0, 0.3)))),
    }
    kinds = {name: (steady + drift, steady) for name, (steady, drift) in added.items()}
    rates = np.full((count, points), 5.0)
    kinds["weeks of counts"] = echoed(rates * np.where(times % 7 < 5, 1, 0.2)), echoed(rates)
    steady, level = linked(), signal.lfilter([0.6], [1, -0.8], generator.normal(size=points))
    return kinds | {"a common level": (steady + draw(0.5, 1.5) * level, steady)}


def shared(generator, count, points):
    """Kinds of series that move together, for a cause that is none of them."""
    times = np.arange(points)

    def draw(low, high):
        return generator.uniform(low, high, (count, 1))

    def noise(memory=0.0, rows=count):
        shocks = np.sqrt(1 - memory**2) * generator.normal(size=(rows, 50 + points))
        return signal.lfilter([1], [1, -memory], shocks)[:, 50:]

    def spells(every, longest):
        starts = generator.integers(0, points, (max(1, points // every), 1))
        return ((starts <= times) & (times < starts + generator.integers(1, longest + 1, starts.shape))).any(
            0
        )

    week, level = np.where(times % 7 < 5, 1, 0.2), noise(0.8, 1)
    days_off = week * np.where(spells(50, 10), 0.1, 1)
    return {
        "days off": generator.poisson(draw(3, 50) * days_off * np.exp(0.3 * noise())),
        "days off, busy spells": generator.poisson(draw(3, 50) * days_off * np.exp(0.3 * noise(0.6))),
        "outages": (draw(3, 8) + noise()) * ~spells(60, 6),
        "rushes": noise() + draw(2, 5) * spells(40, 4),
        "a level": noise() + draw(0.5, 1.5) * level,
        "a level, either sign": noise() + draw(0.5, 1.5) * np.sign(draw(-1, 1)) * level,
        "a level, AR(1)": noise(0.5) + draw(0.5, 1.5) * level,
        "a level of counts": generator.poisson(np.exp(draw(-1, 3) + 0.5 * level)),
    }


def led(generator, count, points):
    """Kinds of series with true edges that make them move together, each with its (cause, effect) rows."""

    def linked(causes, memory, strength):
        step = memory * np.eye(count)
        step[np.arange(1, count), causes] = strength * np.sqrt(1 - memory**2)
        values = generator.normal(size=(50 + points, count))
        for at in range(1, len(values)):
            values[at] += step @ values[at - 1]
        return values[50:].T, np.column_stack([causes, np.arange(1, count)])

    hub, chain, weak = np.zeros(count - 1, int), np.arange(count - 1), 3.5 / np.sqrt(points)
    return {
        "a hub": linked(hub, 0, weak),
        "a strong hub": linked(hub, 0, 1),
        "a hub, AR(1)": linked(hub, 0.7, weak),
        "a strong hub, AR(1)": linked(hub, 0.7, 1),
        "a chain, AR(1)": linked(chain, 0.7, weak),
    }


def _spectral_radius(matrix):
    if matrix.shape[0] <= 1000:
        return np.abs(np.linalg.eigvals(matrix.toarray())).max()
    return np.abs(eigs(matrix, 6, v0=np.ones(matrix.shape[0]), tol=1e-2, return_eigenvectors=False)).max()

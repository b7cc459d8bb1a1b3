"""How often `--rank auto` finds a planted rank, and its processor time over a fit's at that rank.

Both end in a fit with four starts, so the ratio is at least about 1.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import tensormill as tm
from inputs import print_header, print_row, zipf

RANKS = (2, 3, 4, 5, 7, 8, 10, 12, 13, 16)


def product(weights, factors):
    operands = [item for mode, factor in enumerate(factors) for item in (factor, [mode + 1, 0])]
    return np.einsum(weights, [0], *operands, list(range(1, len(factors) + 1)), optimize=True)


def _sides(generator, low, high, order=3):
    return tuple(generator.integers(low, high, order))


def _mixture(generator, rank, shape, concentration, spread=3):
    """Return a sum of components that each sum to between 1 and `spread`."""
    factors = [generator.dirichlet(np.full(side, concentration), rank).T for side in shape]
    return product(np.geomspace(1, spread, rank), factors)


def _noisy(generator, signal, noise):
    return signal + generator.normal(size=signal.shape) * noise * np.sqrt(np.square(signal).mean())


def sparse_counts(generator, rank):
    return generator.poisson(1000 * _mixture(generator, rank, _sides(generator, 60, 160), 0.1))


def overlapping_counts(generator, rank):
    return generator.poisson(5000 * _mixture(generator, rank, _sides(generator, 30, 70), 0.7))


def four_way_counts(generator, rank):
    return generator.poisson(1500 * _mixture(generator, rank, _sides(generator, 15, 40, 4), 0.3))


def nonnegative(generator, rank):
    return _noisy(generator, _mixture(generator, rank, _sides(generator, 30, 60), 0.5), 0.3)


def uniform(generator, rank):
    factors = [generator.random((side, rank)) for side in _sides(generator, 30, 60)]
    return _noisy(generator, product(np.ones(rank), factors), 0.05)


def log(generator, rank):
    """Return a row for each event. A component has its own Zipf laws of people, and a season."""
    people, weeks = generator.integers(300, 1500), generator.integers(20, 100)
    events = []
    for count in generator.poisson(np.geomspace(1500, 6000, rank)):
        pair = [generator.permutation(people)[zipf(generator, people // 4, count)] for _ in range(2)]
        week = generator.normal(generator.uniform(0, weeks), weeks / 6, count).astype(int) % weeks
        events.append(np.array([*pair, week]))
    return pl.DataFrame(np.hstack(events), ["sender", "recipient", "week"], orient="col")


def short_mode(generator, rank):
    shape = (generator.integers(150, 300), generator.integers(20, 40), 5)
    factors = [generator.gamma(0.5, size=(side, rank)) for side in shape]
    return generator.poisson(product(np.geomspace(0.5, 2, rank), factors))


def sparse_factors(generator, rank):
    """Most of each column is zero, and the noise is a fifth of each value."""
    sides = _sides(generator, 50, 110)
    factors = [generator.exponential(size=(n, rank)) * (generator.random((n, rank)) < 0.2) for n in sides]
    return product(np.geomspace(1, 3, rank), factors) * generator.lognormal(0, 0.2, sides)


def four_way_measurements(generator, rank):
    factors = [generator.gamma(1, size=(side, rank)) for side in _sides(generator, 10, 22, 4)]
    return _noisy(generator, product(np.ones(rank), factors), 0.2).clip(0)


def signed(generator, rank):
    factors = [generator.normal(size=(side, rank)) for side in _sides(generator, 30, 60)]
    return _noisy(generator, product(np.geomspace(1, 3, rank), factors), 0.3)


def incomplete(generator, rank):
    dense = signed(generator, rank)
    return np.where(generator.random(dense.shape) < 0.3, dense, 0)


def roles(generator, rank):
    people, slices = generator.integers(100, 200), generator.integers(8, 20)
    members = generator.dirichlet(np.full(people, 0.1), rank).T
    flow = np.eye(rank) + generator.random((rank, rank)) * (generator.random((rank, rank)) < 2 / rank)
    activity = generator.uniform(0.3, 1.5, (slices, rank))
    means = np.einsum("ip,kp,pq,kq,jq->ijk", members, activity, flow, activity, members, optimize=True)
    return generator.poisson(200 * means)


def documents(generator, rank):
    topics = generator.dirichlet(np.full(generator.integers(400, 800), 0.05), rank)
    proportions = generator.dirichlet(np.full(rank, 0.15), generator.integers(600, 1200))
    return generator.poisson(80 * proportions @ topics).T


FAMILIES = {
    "Poisson, sparse": (sparse_counts, tm.cp, {"loss": "poisson"}),
    "Poisson, overlapping": (overlapping_counts, tm.cp, {"loss": "poisson"}),
    "Poisson, 4 modes": (four_way_counts, tm.cp, {"loss": "poisson"}),
    "Poisson, a log by default": (log, tm.cp, {}),
    "Poisson, a mode of 5": (short_mode, tm.cp, {"loss": "poisson"}),
    "non-negative, noise 0.3": (nonnegative, tm.cp, {"nonnegative": True}),
    "non-negative, uniform factors": (uniform, tm.cp, {"nonnegative": True}),
    "non-negative, sparse counts": (sparse_counts, tm.cp, {"nonnegative": True}),
    "non-negative, a log": (log, tm.cp, {"nonnegative": True}),
    "non-negative, sparse factors": (sparse_factors, tm.cp, {"nonnegative": True}),
    "non-negative, 4 modes": (four_way_measurements, tm.cp, {"nonnegative": True}),
    "least squares": (signed, tm.cp, {}),
    "completion": (incomplete, tm.cp, {"complete": True}),
    "DEDICOM": (roles, tm.dedicom, {"nonnegative": True}),
    "LDA": (documents, tm.lda, {}),
    "CTM": (documents, tm.ctm, {}),
}


def as_tensor(planted, work):
    if isinstance(planted, np.ndarray):
        return tm.tensor(planted)
    planted.write_parquet(work / "log.parquet")
    return tm.ingest_table(work / "log.parquet", work / "log.zarr", modes=planted.columns, overwrite=True)


def timed(fit, *args, **options):
    began = time.process_time()
    return fit(*args, threads=1, **options), time.process_time() - began


def outcomes(family, first_seed, count, work):
    """Yield the planted rank, the chosen one, and the ratio of the costs."""
    make, fit, options = FAMILIES[family]
    for case, seed in enumerate(range(first_seed, first_seed + count)):
        rank = RANKS[case % len(RANKS)]
        x = as_tensor(make(np.random.default_rng(seed), rank), work)
        if not case:  # Kernels are compiled for each width.
            for width in (1, *range(2, 33, 2)):
                fit(x, width, max_iter=2, starts=2, threads=1, **options)
        model, seconds = timed(fit, x, "auto", starts=4, **options)
        yield rank, model.rank, seconds / timed(fit, x, rank, starts=4, **options)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=len(RANKS), help="of each family")
    parser.add_argument("--seed", type=int, default=4000, help="the search was tuned on seeds below 4000")
    parser.add_argument("--only", default="", help="the families whose names begin so")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print_header("family", "found", "missed (planted: chosen)", "cost, median", "cost, highest")
    for family in FAMILIES:
        if family.startswith(options.only):
            with tempfile.TemporaryDirectory() as work:
                found = list(outcomes(family, options.seed, options.cases, Path(work)))
            planted, chosen, costs = np.array(found).T
            missed = [
                f"{true:.0f}: {got:.0f}" for true, got in zip(planted, chosen, strict=True) if true != got
            ]
            hits = f"{len(planted) - len(missed)} of {len(planted)}"
            print_row(family, hits, ", ".join(missed), f"{np.median(costs):.1f}", f"{costs.max():.1f}")


if __name__ == "__main__":
    main()

"""How often `--rank auto` finds a planted rank, and its processor time over a fit's with four starts."""

import argparse
import time
import warnings

import numpy as np

import tensormill as tm
from inputs import print_header, print_row
from rank_choice import product

RANKS = (2, 3, 4, 5, 7, 8, 10, 12, 13, 16)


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
    "non-negative, noise 0.3": (nonnegative, tm.cp, {"nonnegative": True}),
    "non-negative, uniform factors": (uniform, tm.cp, {"nonnegative": True}),
    "non-negative, sparse counts": (sparse_counts, tm.cp, {"nonnegative": True}),
    "least squares": (signed, tm.cp, {}),
    "completion": (incomplete, tm.cp, {"complete": True}),
    "DEDICOM": (roles, tm.dedicom, {"nonnegative": True}),
    "LDA": (documents, tm.lda, {}),
    "CTM": (documents, tm.ctm, {}),
}


def timed(fit, *args, **options):
    began = time.process_time()
    return fit(*args, threads=1, **options), time.process_time() - began


def outcomes(family, first_seed, count):
    """Yield the planted rank, the chosen one, and the ratio of the costs."""
    make, fit, options = FAMILIES[family]
    for case, seed in enumerate(range(first_seed, first_seed + count)):
        rank = RANKS[case % len(RANKS)]
        x = tm.tensor(make(np.random.default_rng(seed), rank))
        fit(x, "auto", max_iter=2, threads=1, **options)  # Kernels are loaded for each width.
        model, seconds = timed(fit, x, "auto", **options)
        yield rank, model.rank, seconds / timed(fit, x, rank, starts=4, **options)[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=len(RANKS), help="of each family")
    parser.add_argument("--seed", type=int, default=1000, help="the search was tuned on seeds below 1000")
    parser.add_argument("--only", default="", help="the families whose names begin so")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print_header("family", "found", "missed (planted: chosen)", "cost, median", "cost, highest")
    for family in FAMILIES:
        if family.startswith(options.only):
            planted, chosen, costs = np.array(list(outcomes(family, options.seed, options.cases))).T
            missed = [
                f"{true:.0f}: {got:.0f}" for true, got in zip(planted, chosen, strict=True) if true != got
            ]
            found = f"{len(planted) - len(missed)} of {len(planted)}"
            print_row(family, found, ", ".join(missed), f"{np.median(costs):.1f}", f"{costs.max():.1f}")


if __name__ == "__main__":
    main()

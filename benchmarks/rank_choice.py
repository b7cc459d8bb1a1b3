"""How often `rank` recommends the planted rank, in families of noisy tensors."""

import argparse

import numpy as np

import tensormill as tm
from inputs import print_header, print_row


def product(weights, factors):
    operands = [item for mode, factor in enumerate(factors) for item in (factor, [mode + 1, 0])]
    return np.einsum(weights, [0], *operands, list(range(1, len(factors) + 1)))


def gaussian(generator, rank, noise, shape=(30, 25, 20), spread=2, cosine=0.0):
    """`noise` is the noise's norm over the signal's, and `spread` the heaviest weight over the lightest."""
    factors = [
        (1 - cosine) ** 0.5 * generator.normal(size=(side, rank))
        + cosine**0.5 * generator.normal(size=(side, 1))
        for side in shape
    ]
    signal = product(
        np.geomspace(1, spread, rank), [factor / np.linalg.norm(factor, axis=0) for factor in factors]
    )
    return signal + generator.normal(size=shape) * noise * np.sqrt(np.square(signal).mean())


def counts(generator, rank, events, shape=(60, 50, 40)):
    factors = [generator.dirichlet(np.full(side, 0.3), rank).T for side in shape]
    return generator.poisson(product(np.geomspace(1, 2, rank) * events / 1.5, factors))


FAMILIES = {
    "noise 0.1 of the signal": lambda *case: gaussian(*case, 0.1),
    "noise 0.5": lambda *case: gaussian(*case, 0.5),
    "noise 2": lambda *case: gaussian(*case, 2),
    "weights 20 to 1, noise 0.1": lambda *case: gaussian(*case, 0.1, spread=20),
    "cosines of 0.7, noise 0.1": lambda *case: gaussian(*case, 0.1, cosine=0.7),
    "4 modes, noise 0.5": lambda *case: gaussian(*case, 0.5, (12, 11, 10, 9)),
    "a mode of 3 rows, noise 0.2": lambda *case: gaussian(*case, 0.2, (40, 40, 3)),
    "sparse counts": lambda *case: counts(*case, 1500),
}


def cases(family, first_seed, count):
    for seed in range(first_seed, first_seed + count):
        rank = 2 + seed % 4
        yield rank, FAMILIES[family](np.random.default_rng(seed), rank)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=10, help="of each family")
    parser.add_argument("--seed", type=int, default=1000, help="the rule was chosen on seeds below 1000")
    options = parser.parse_args()
    print_header("family", "found", "too low", "too high")
    for family in FAMILIES:
        errors = np.array(
            [
                (tm.rank(dense, threads=1)["recommended"] or 0) - rank
                for rank, dense in cases(family, options.seed, options.cases)
            ]
        )
        print_row(family, (errors == 0).sum(), (errors < 0).sum(), (errors > 0).sum())


if __name__ == "__main__":
    main()

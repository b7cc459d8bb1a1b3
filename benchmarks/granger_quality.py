"""How well planted clusters of series are recovered, and how often independent noise gives a false edge.

Accuracy is the share of series placed right under the best matching of clusters. Every fit has its defaults.
Cor_Ncut is the normalised cut (Shi and Malik 2000) of the absolute correlations that are significant at 5%.
Dcut (Zhou, Huang and Schoelkopf 2005) is given the true directed graph.
"""

import argparse
import itertools
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
from scipy import signal, special
from sklearn.cluster import KMeans, spectral_clustering

import tensormill as tm
from inputs import print_header, print_row
from planted_series import GRID, SEEDS, VARIANTS, drifts, driven, generate, led, shared
from tensormill.analysis.known_groups import accuracy
from tensormill.models.granger.spectral import affinities, embedding, spectral_clusters

METHODS = ("mwis", "newton", "hierarchical", "spectral start", "Cor_Ncut", "Dcut")
TELEPORT = 0.01
LENGTHS, PAIRS = (40, 120, 400), 4


def cor_ncut(values, clusters):
    standard = ((values.T - values.mean(axis=1)) / values.std(axis=1)).T
    seen, filled = 1.0 - np.ma.getmaskarray(standard), standard.filled(0)
    points = seen @ seen.T
    weights = np.abs(filled @ filled.T / points).clip(max=1)
    weights[special.betainc(points / 2 - 1, 0.5, 1 - weights**2) > 0.05] = 0
    np.fill_diagonal(weights, 0)
    return spectral_clustering(weights, n_clusters=clusters, random_state=0)


def dcut(graph, clusters):
    walk = graph.T.toarray() + 1e-12
    walk = (1 - TELEPORT) * walk / walk.sum(axis=1, keepdims=True) + TELEPORT / len(walk)
    roots = np.sqrt(np.linalg.solve(np.eye(len(walk)) - walk.T + 1, np.ones(len(walk))))
    scaled = roots[:, None] * walk / roots
    vectors = np.linalg.eigh(scaled + scaled.T)[1][:, -clusters:]
    return KMeans(clusters, n_init=10, random_state=0).fit_predict(vectors / roots[:, None])


def scores(case, seed):
    values, truth, graph = generate(case, seed)
    # At unit variance, the coefficients of one cluster are those from which a fit starts.
    x = tm.tensor(values / values.std(axis=1, keepdims=True), absent="unobserved")
    whole = tm.granger(x, 1)
    fits = ({"method": "mwis"}, {"method": "newton"}, {"hierarchical": True})
    found = [
        tm.granger(x, case.clusters, lags=tm.info(whole)["lags"], **options).assignment for options in fits
    ]
    start = spectral_clusters(
        embedding(affinities(whole.parts["parents"], whole.parts["coefficients"]), case.clusters)
    )
    found += [start, cor_ncut(values, case.clusters), dcut(graph, case.clusters)]
    return [100 * accuracy(clusters, truth) for clusters in found]


def recovery(cases, seeds):
    print_header("case", *METHODS)
    table = []
    for case in cases:
        table.append(np.mean([scores(case, seed) for seed in seeds], axis=0))
        unusual = {
            name: value for name, value in case._asdict().items() if case._field_defaults.get(name) != value
        }
        print_row(", ".join(f"{name} {value}" for name, value in unusual.items()), *table[-1].round(1))
    print_row("mean", *np.mean(table, axis=0).round(1))
    print()


def noises(generator, shape):
    def filtered(moving, regressive):
        return signal.lfilter(moving, regressive, generator.normal(size=(shape[0], 100 + shape[1])))[:, 100:]

    return {
        "white": filtered([1], [1]),
        "AR(1), 0.7": filtered([1], [1, -0.7]),
        "AR(2)": filtered([1], [1, -0.5, 0.6]),
        "MA(1), 0.9": filtered([1, 0.9], [1]),
        "random walks": filtered([1], [1, -1]),
        "AR(1), a fifth missing": np.ma.array(filtered([1], [1, -0.7]), mask=generator.random(shape) < 0.2),
        "counts, mean 0.1": generator.poisson(0.1, shape),
    }


def false_edges(runs):
    """With no true edge, the false-discovery rate is the share of runs that find any."""
    for number, points in enumerate((30, 200)):
        found = []
        for run in range(runs):
            kinds = noises(np.random.default_rng([run, points]), (20, points))
            fits = (
                tm.granger(tm.tensor(series, absent="unobserved"), threads=1) for series in kinds.values()
            )
            found.append([len(model.parts["edges"]) > 0 for model in fits])
        if not number:
            print_header("points", *kinds)
        print_row(points, *(100 * np.mean(found, axis=0)).round(1))


def edges(series, **options):
    return tm.granger(series, threads=1, **options).parts["edges"]


def print_kinds(title, kinds_at, measure, runs):
    """Print for each kind of series and each length the mean percentages that `measure` gives."""
    found = defaultdict(lambda: defaultdict(list))
    for points, run in itertools.product(LENGTHS, range(runs)):
        for name, kind in kinds_at(np.random.default_rng([run, points]), points=points).items():
            found[name][points].append(measure(kind))
    print()
    print_header(title, *LENGTHS)
    for name, by_length in found.items():
        means = (100 * np.mean(measures, axis=0) for measures in by_length.values())
        print_row(name, *(" / ".join(f"{mean:.0f}" for mean in row) for row in means))


def any_edge(series):
    """By default, and without detrending."""
    return len(edges(series)) > 0, len(edges(series, detrend=False)) > 0


def true_edges(kind):
    """The share found by default, and without detrending in the series that never drifted."""
    return [
        (np.diff(found) == PAIRS).sum() / PAIRS for found in (edges(kind[0]), edges(kind[1], detrend=False))
    ]


def led_edges(kind):
    """The share found by default, and without detrending."""
    series, truth = kind
    founds = edges(series), edges(series, detrend=False)
    return [(truth[:, None] == found).all(axis=2).any(axis=1).mean() for found in founds]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["clusters", "edges", "drifts", "shared"])
    parser.add_argument("--runs", type=int, default=25, help="of each kind of drift")
    parser.add_argument("--small", action="store_true", help="a few cases, to see that it runs")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.only in (None, "clusters"):
        for cases in (GRID, VARIANTS):
            recovery(cases[:1] if args.small else cases, SEEDS)
    if args.only in (None, "edges"):
        false_edges(2 if args.small else 400)
    runs = 1 if args.small else args.runs
    if args.only in (None, "drifts"):
        print_kinds(
            "any edge", lambda generator, points: drifts(generator, 2 * PAIRS, points), any_edge, runs
        )
        print_kinds(
            "true edges", lambda generator, points: driven(generator, PAIRS, points), true_edges, runs
        )
    if args.only in (None, "shared"):
        for count in (3, 2 * PAIRS):
            print_kinds(f"any edge among {count}", partial(shared, count=count), any_edge, runs)
            print_kinds(f"true edges among {count}", partial(led, count=count), led_edges, runs)


if __name__ == "__main__":
    main()

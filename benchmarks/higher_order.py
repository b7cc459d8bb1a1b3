"""Higher-order LDA against LDA, and higher-order against ordinary naive Bayes. Nothing here is timed.

Synthetic documents have 50 tokens over 500 terms and come from LDA itself, with 5 topics. Samples of
20 Newsgroups are drawn from all of its groups. Each cell is a mean and its standard error over the seeds.
"""

from typing import get_args

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csc_array
from scipy.special import rel_entr

import tensormill as tm
from inputs import arguments, print_header, print_row
from lda import corpus_counts, perplexity
from tensormill.analysis.topics.naive_bayes import log_odds, train
from tensormill.engine.fitting.inline import InlineExecutor
from tensormill.spec.options.topics import BayesMethod

KINDS = (None, "rescaled", "raw")
TESTED = 1000


def synthetic(generator, documents, topics=5, terms=500, length=50):
    """Counts; each document's largest topic, as its class; and the topics."""
    planted, shares = (
        generator.dirichlet([0.1] * terms, topics),
        generator.dirichlet([0.3] * topics, documents),
    )
    return csc_array(generator.multinomial(length, shares @ planted).T), shares.argmax(axis=1), planted.T


def divergence(planted, found):
    """The mean KL divergence of each planted topic from its match."""
    costs = rel_entr(planted[:, :, None], found[:, None, :]).sum(axis=0)
    return costs[linear_sum_assignment(costs)].mean()


def accuracies(counts, classes, size):
    """Trained on the first `size` documents and tested on the others."""
    matrix, executor = tm.tensor(counts).data, InlineExecutor()
    known = np.where(np.arange(len(classes)) < size, classes, -1)
    classifiers = (
        train(matrix, known, classes.max() + 1, method, executor) for method in get_args(BayesMethod)
    )
    return [
        100 * np.mean((log_odds(classifier, matrix, executor).argmax(axis=1) == classes)[size:])
        for classifier in classifiers
    ]


def topic_models(counts, rank, seed, sweeps):
    return [tm.lda(counts, rank, seed=seed, max_iter=sweeps, tol=0, higher_order=kind) for kind in KINDS]


def on_synthetic(size, seed, sweeps):
    counts, classes, planted = synthetic(np.random.default_rng([size, seed]), size + TESTED)
    models = topic_models(counts[:, :size], planted.shape[1], seed, sweeps)
    return [divergence(planted, model.factors[0]) for model in models] + accuracies(counts, classes, size)


def on_newsgroups(counts, classes, size, seed, sweeps):
    chosen = np.random.default_rng([size, seed]).permutation(len(classes))[: size + TESTED]
    counts = counts[:, chosen]
    counts = counts[np.flatnonzero(counts[:, :size].sum(axis=1))]
    models = topic_models(counts[:, :size], 20, seed, sweeps)
    scores = [perplexity(model.factors[0], model.parts["alpha"], counts[:, size:]) for model in models]
    return scores + accuracies(counts, classes[chosen], size)


def print_means(name, size, trials, digits):
    means, errors = np.mean(trials, axis=0), np.std(trials, axis=0, ddof=1) / len(trials) ** 0.5
    places = [digits] * len(KINDS) + [1] * len(get_args(BayesMethod))
    cells = (
        f"{mean:.{digits}f} ± {error:.{digits}f}"
        for mean, error, digits in zip(means, errors, places, strict=True)
    )
    print_row(name, size, *cells)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 300, 1000])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--sweeps", type=int, default=100)
    args = parser.parse_args()
    tensor = corpus_counts(args, "20news")
    indices, values = tensor.to_coo()
    counts = csc_array((values, tuple(indices)), tensor.shape)
    classes = np.unique(tensor.columns("document")["label"], return_inverse=True)[1]
    print_header("data", "documents", "LDA", "rescaled", "raw", *get_args(BayesMethod))
    seeds = range(args.seeds)
    for size in args.sizes:
        print_means(
            "synthetic: KL, % right", size, [on_synthetic(size, seed, args.sweeps) for seed in seeds], 3
        )
    for size in args.sizes:
        trials = [on_newsgroups(counts, classes, size, seed, args.sweeps) for seed in seeds]
        print_means("20 Newsgroups: perplexity, % right", size, trials, 0)


if __name__ == "__main__":
    main()

"""`fit ctm` with its defaults against 200 sweeps of tomotopy's CTModel, at 50 topics.

A tenth of the documents is held out. Both tools' results go through the same two scorers, which infer
proportions from a random half of a held-out document and score the other half. One uses the tool's own normal
prior, and the other only its topics, with a Dirichlet prior of 0.1. Our time is that of a whole call, with
its LDA and every document's proportions; tomotopy's is that of its training alone.
"""

import time
import warnings

import numpy as np
import tomotopy

import tensormill as tm
from inputs import THREADS, arguments, machine, print_header, print_row
from lda import CORPORA, corpus_counts, split_counts
from tensormill.engine.fitting.workspace import workspace
from tensormill.models.topics import ctm, lda
from tensormill.models.topics.scores import completion
from tensormill.models.topics.solver import laid_out_for
from tensormill.spec.options.base import ComputeOptions

RANK, PEER_SWEEPS, SWEEPS_AT_ONCE = 50, 200, 4


def perplexities(topics, normal, test):
    topics = np.ascontiguousarray(topics / topics.sum(axis=0))
    scorers = ctm.CtmSolver.inference(normal), lda.LdaSolver.inference({"alpha": np.full(RANK, 0.1)})
    with workspace(ComputeOptions()) as work:
        x = laid_out_for(topics, tm.tensor(test).data, work)
        return [round(completion(x, topics, infer, 0, work.executor)["perplexity"]) for infer in scorers]


def peer(train, samples, threads, budget):
    """Its sweeps, their seconds, its topics and its prior."""
    model = tomotopy.CTModel(k=RANK, seed=0)
    model.num_beta_samples, model.num_tmn_samples = samples
    for first, end in zip(train.indptr, train.indptr[1:], strict=False):
        tokens = np.repeat(train.indices[first:end], train.data[first:end].astype(int))
        model.add_doc(tokens.astype(str).tolist())
    began = time.perf_counter()
    while model.global_step < PEER_SWEEPS and time.perf_counter() - began < budget:
        model.train(SWEEPS_AT_ONCE, workers=threads)
    seconds, topics = time.perf_counter() - began, np.empty((train.shape[0], RANK))
    topics[list(map(int, model.used_vocabs))] = np.transpose([*map(model.get_topic_word_dist, range(RANK))])
    normal = {"mean": np.array(model.prior_mean, float), "covariance": np.array(model.prior_cov, float)}
    return model.global_step, seconds, topics, normal


def main():
    parser = arguments(__doc__)
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=CORPORA)
    parser.add_argument("--documents", type=int, help="use a random sample of this many")
    parser.add_argument("--threads", type=int, default=THREADS)
    parser.add_argument(
        "--samples",
        type=int,
        nargs=2,
        default=(1, 1),
        help="tomotopy's num_beta_samples and num_tmn_samples: 1 1 is its fastest, and 10 5 its default",
    )
    parser.add_argument(
        "--budget", type=float, default=3, help="stop tomotopy at this multiple of our time; inf for never"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine(), "\n")
    print_header("corpus", "tool", "sweeps", "seconds", "for 200 sweeps", "own prior", "Dirichlet prior")
    for name in args.corpora:
        train, test = split_counts(corpus_counts(args, name), args.documents)
        tm.ctm(tm.tensor(train[:, :100]), RANK, lda_sweeps=20, max_iter=1)  # Loads or compiles the kernels.
        x, began = tm.tensor(train), time.perf_counter()
        model = tm.ctm(x, RANK, threads=args.threads)
        seconds, scores = time.perf_counter() - began, perplexities(model.factors[0], model.parts, test)
        print_row(name, "tensormill", len(model.history), f"{seconds:.1f}", "", *scores)
        sweeps, seconds, *found = peer(train, args.samples, args.threads, args.budget * seconds)
        whole = "about " * (sweeps < PEER_SWEEPS) + f"{seconds * PEER_SWEEPS / sweeps:.0f}"
        print_row(name, "tomotopy", sweeps, f"{seconds:.1f}", whole, *perplexities(*found, test))


if __name__ == "__main__":
    main()

"""What non-negative and Poisson sweeps cost, and how soon they do as well as a peer or an earlier version."""

import itertools
import json
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import tensormill as tm
from inputs import CASES, HELD_OUT, THREADS, arguments, machine, print_header, print_row, tns_file
from processes import PLAIN, python

POISSON_RANK = 10
MODELS = {"non-negative": {"nonnegative": True}, "Poisson": {"loss": "poisson"}}
EARLIER = """
import json, sys, time, tensormill as tm
store, options, fits = sys.argv[1], json.loads(sys.argv[2]), []
tm.cp(store, max_iter=2, **options)
for seed in range(int(sys.argv[3])):
    began = time.perf_counter()
    objective = tm.cp(store, seed=seed, **options).history["objective"][-1]
    fits.append([time.perf_counter() - began, objective])
print(json.dumps(fits))
"""
# A peer starts from uniform factors whose model has the counts' total, which suits both better than their
# own starts. Its loading is not timed.
PEER = """
import os, sys, time, numpy as np, pyttb, tensormill as tm
x, rank, budget = tm.open(sys.argv[1]).to_pyttb(), int(sys.argv[2]), float(sys.argv[3])
factors = [np.random.default_rng(mode).random((side, rank)) for mode, side in enumerate(x.shape)]
total = np.prod([factor.sum(axis=0) for factor in factors], axis=0).sum()
scale = (x.vals.sum() / total) ** (1 / len(factors))
start = pyttb.ktensor([np.asfortranarray(scale * factor) for factor in factors])
{prepare}
began = time.perf_counter()
model = {fit}[0]
seconds = time.perf_counter() - began
{finish}
np.savez(sys.argv[4], *model.factor_matrices, weights=model.weights, seconds=seconds)
os._exit(0)
"""
PEERS = {
    # One inner iteration gains the most per second; the default is 10.
    "pyttb cp_apr": PEER.format(
        prepare="",
        fit="pyttb.cp_apr(x, rank, init=start, maxinneriters=1, stoptime=budget, printitn=0)",
        finish="",
    ),
    # By default it samples every nonzero in each step, and takes minutes for an epoch. It has no clock
    # to stop by, and an epoch of these takes about two seconds on enron-words.
    "pygenten gcp_sgd": PEER.format(
        prepare="import pygenten\n"
        "x, start = pygenten.import_sptensor(sys.argv[1][:-4] + 'tns', 1), pygenten.make_gt_ktensor(start)",
        fit="""pygenten.gcp_sgd(
            x, init=start, rank=rank, loss_function_type="poisson",
            maxiters=round(budget / 2) or 1, epoch_iters=50,
            num_samples_nonzeros_grad=30_000, num_samples_zeros_grad=30_000, seed=1, gcp_seed=1, printitn=0,
        )""",
        finish="model = pygenten.make_ttb_ktensor(model)",
    ),
}


def log_likelihood(x, weights, factors):
    """The one scorer. A rate has the floor that the peers give it."""
    indices, counts = x.to_coo()
    total = -weights @ np.prod([factor.sum(axis=0) for factor in factors], axis=0)
    for first in range(0, len(counts), 1 << 16):
        part, terms = slice(first, first + (1 << 16)), weights
        for factor, rows in zip(factors, indices, strict=True):
            terms = terms * factor[rows[part]]
        total += counts[part] @ np.log(terms.sum(axis=1).clip(1e-10))
    return total


def stored(case, args):
    file = tns_file(case, args)
    store = file.with_suffix(".zarr")
    return store, tm.open(store) if store.exists() else tm.ingest_tns(file, store)


def sweeps(args):
    print_header("tensor", "rank", "ms a sweep", "non-negative", "ratio", "Poisson", "ratio")
    for case in args.cases:
        x = stored(case, args)[1]
        for rank in args.ranks:
            fit = partial(tm.cp, x, rank, solver="plain", max_iter=8, tol=0, threads=THREADS)
            medians = [
                [np.median(fit(**options).history["seconds"][1:]) for options in ({}, *MODELS.values())]
                for _ in range(args.rounds)
            ]
            plain, *others = 1000 * np.min(medians, axis=0)
            print_row(
                case,
                rank,
                f"{plain:.1f}",
                *(cell for ms in others for cell in (f"{ms:.1f}", f"{ms / plain:.2f}")),
            )


def against_earlier(args):
    """Medians over the seeds, of an earlier version's whole fits and of our calls that stop once as good."""
    print_header("tensor", "model", "objective", "earlier, s", "our sweeps", "tensormill, s", "sooner")
    environment, seeds = PLAIN | {"PYTHONPATH": str(args.earlier / "pipeline")}, range(args.rounds)
    for case, (name, options) in itertools.product(args.cases, MODELS.items()):
        store, options = stored(case, args)[0], options | {"rank": POISSON_RANK, "threads": THREADS}
        text = python(EARLIER, store, json.dumps(options), args.rounds, environment=environment)[1]
        theirs, wanted = np.median(json.loads(text), axis=0)
        counts, seconds = [], []
        for seed in seeds:
            fit = partial(tm.cp, store, seed=seed, **options)
            reached = np.flatnonzero(fit().history["objective"] <= wanted)
            counts.append(int(reached[0]) + 1 if len(reached) else None)
            seconds.append(
                timeit.timeit(partial(fit, max_iter=counts[-1]), number=1) if counts[-1] else np.inf
            )
        ours, listed = np.median(seconds), ", ".join(str(count or "never") for count in counts)
        print_row(case, name, f"{wanted:.4f}", f"{theirs:.2f}", listed, f"{ours:.2f}", f"{theirs / ours:.1f}")


def reaching(x, wanted):
    """The seconds of a whole call, with reading and sorting, that scores at least `wanted`; and its score."""
    for count in (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128):
        began = time.perf_counter()
        model = tm.cp(x, POISSON_RANK, loss="poisson", max_iter=count, tol=0, threads=THREADS)
        seconds, score = time.perf_counter() - began, log_likelihood(x, model.weights, model.factors)
        if score >= wanted:
            break
    return seconds, score


def poisson(args):
    store, x = stored(args.counts, args)
    reaching(x, -np.inf)  # Compiles.
    print_header("peer", "seconds", "log-likelihood", "tensormill seconds", "log-likelihood", "sooner")
    threads = {"OMP_NUM_THREADS": str(THREADS), "OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}
    for name, code in PEERS.items():
        python(code, store, POISSON_RANK, args.budget, args.work / "peer.npz", environment=PLAIN | threads)
        with np.load(args.work / "peer.npz") as saved:
            factors = [saved[f"arr_{mode}"] for mode in range(len(x.shape))]
            theirs, wanted = float(saved["seconds"]), log_likelihood(x, saved["weights"], factors)
        ours, score = reaching(x, wanted)
        ratio = f"{theirs / ours:.1f}" if score >= wanted else "not reached"
        print_row(name, f"{theirs:.1f}", f"{wanted:,.0f}", f"{ours:.2f}", f"{score:,.0f}", ratio)


def main():
    parser = arguments(__doc__)
    cases = CASES + HELD_OUT
    parser.add_argument(
        "--cases", nargs="*", default=["fb15k-237", "enron-words-3", "enron-words-4"], choices=cases
    )
    parser.add_argument("--ranks", nargs="+", type=int, default=[10, 16, 32, 100])
    parser.add_argument("--counts", default="enron-words-4", choices=cases, help="the tensor for Poisson CP")
    parser.add_argument("--budget", type=float, default=20, help="seconds for each peer; 0 skips Poisson CP")
    parser.add_argument("--earlier", type=Path, help="a checkout of an earlier version, to compare with")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    sweeps(args)
    if args.earlier:
        print()
        against_earlier(args)
    if args.budget:
        print()
        poisson(args)


if __name__ == "__main__":
    main()

"""What a non-negative sweep costs, and how soon Poisson CP reaches the likelihood that each peer does."""

import time
import warnings

import numpy as np

import tensormill as tm
from inputs import CASES, HELD_OUT, THREADS, arguments, machine, print_header, print_row, tns_file
from processes import PLAIN, python

POISSON_RANK = 10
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
    print_header("tensor", "rank", "ms a sweep", "non-negative", "ratio")
    for case in args.cases:
        x = stored(case, args)[1]
        for rank in args.ranks:
            medians = [
                np.median(model.history["seconds"][1:])
                for nonnegative in (False, True) * args.rounds
                for model in [
                    tm.cp(
                        x, rank, solver="plain", nonnegative=nonnegative, max_iter=8, tol=0, threads=THREADS
                    )
                ]
            ]
            plain, held = min(medians[::2]), min(medians[1::2])
            print_row(case, rank, f"{1000 * plain:.1f}", f"{1000 * held:.1f}", f"{held / plain:.2f}")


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
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    sweeps(args)
    if args.budget:
        print()
        poisson(args)


if __name__ == "__main__":
    main()

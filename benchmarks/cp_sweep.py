"""Milliseconds per CP-ALS sweep in float64: `tm.cp`, SPLATT and pygenten, timed in turn."""

import statistics
import warnings

import numpy as np

import tensormill as tm
from inputs import CASES, HELD_OUT, THREADS, arguments, machine, print_header, print_row, tns_file
from processes import PLAIN, best_splatt_setting, python, splatt, splatt_binary_file

PYGENTEN = """
import os, sys, pygenten
x = pygenten.import_sptensor(sys.argv[1], 1)
for rank in map(int, sys.argv[2:]):
    history = pygenten.cp_als(x, rank=rank, maxiters=2, tol=1e-30, printitn=0)[-1]
    times = [history[at].cum_time for at in range(3)]
    print("seconds", times[2] - times[1], flush=True)
os._exit(0)
"""


def pygenten_seconds(file, ranks):
    threads = {"OMP_NUM_THREADS": str(THREADS), "OMP_PROC_BIND": "spread", "OMP_PLACES": "threads"}
    text = python(PYGENTEN, file, *ranks, environment=PLAIN | threads)[1]
    return [float(line.split()[1]) for line in text.splitlines() if line.startswith("seconds")]


def compare(x, binary_file, rank, args):
    """Each side's best median over the rounds."""
    setting, guess = best_splatt_setting(args.splatt, binary_file, rank)
    sweeps = int(np.clip(1 / guess, 4, 60))
    ours, theirs = [], [guess]
    for _ in range(args.rounds):
        model = tm.cp(x, rank, max_iter=sweeps, tol=0, threads=THREADS)
        ours.append(np.median(model.history["seconds"][1:]))
        theirs.append(splatt(setting, binary_file, rank, sweeps).sweep_seconds)
    return min(ours), min(theirs)


def main():
    parser = arguments(__doc__, splatt=True)
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES + HELD_OUT)
    parser.add_argument("--ranks", nargs="+", type=int, default=[10, 16, 32, 100])
    parser.add_argument("--no-pygenten", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    print_header("tensor", "nonzeros", "rank", "tensormill", "SPLATT", "pygenten", "SPLATT / tensormill")
    ratios = []
    for case in args.cases:
        file = tns_file(case, args)
        x = tm.ingest_tns(file, file.with_suffix(".zarr"), overwrite=True)
        binary_file = splatt_binary_file(args.splatt, file)
        others = [None] * len(args.ranks) if args.no_pygenten else pygenten_seconds(file, args.ranks)
        for rank, other in zip(args.ranks, others, strict=True):
            ours, theirs = compare(x, binary_file, rank, args)
            ratios.append(theirs / ours)
            times = [f"{1000 * seconds:,.1f}" if seconds else "" for seconds in (ours, theirs, other)]
            print_row(case, f"{x.nnz / 1e6:.1f} M", rank, *times, f"{ratios[-1]:.1f}")
    print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


if __name__ == "__main__":
    main()

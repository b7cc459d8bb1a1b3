"""Seconds until `tm.cp`, with its defaults, has the relative error of SPLATT's 50th sweep.

That error is SPLATT's median over the seeds, to the five places that it prints. Our time is a whole call
that stops at the first sweep as good, from opening the store to having the factors. SPLATT's is both
a whole process and its 50 sweeps alone.
"""

import math
import statistics
import time
import warnings

import numpy as np

import tensormill as tm
from inputs import CASES, HELD_OUT, THREADS, arguments, machine, print_header, print_row, tns_file
from processes import known_splatt_setting, splatt, splatt_binary_file

SWEEPS = 50


def sweeps_to(error, store, rank, seed):
    """None if the fit ends above `error`. A fit with fewer sweeps is the beginning of one with more."""
    for most in (3, 25, 500):
        model = tm.cp(store, rank, seed=seed, max_iter=most, threads=THREADS)
        if len(reached := np.flatnonzero(model.history["relative_error"].round(5) <= round(error, 5))):
            return int(reached[0]) + 1
        if model.converged:
            break
    return None


def seconds_for(sweeps, store, rank, seed):
    if sweeps is None:
        return math.inf
    began = time.perf_counter()
    tm.cp(store, rank, seed=seed, max_iter=sweeps, threads=THREADS)
    return time.perf_counter() - began


def main():
    parser = arguments(__doc__, splatt=True)
    parser.add_argument("--cases", nargs="+", default=CASES, choices=CASES + HELD_OUT)
    parser.add_argument("--ranks", nargs="+", type=int, default=[10, 32, 100])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    print_header(
        "tensor",
        "rank",
        "error",
        "SPLATT",
        "its sweeps",
        "our sweeps",
        "tensormill",
        "sooner",
        "than its sweeps",
    )
    ratios, seeds = [], range(1, args.seeds + 1)
    for case in args.cases:
        file = tns_file(case, args)
        tm.ingest_tns(file, store := file.with_suffix(".zarr"), overwrite=True)
        binary_file = splatt_binary_file(args.splatt, file)
        for rank in args.ranks:
            setting = known_splatt_setting(args.splatt, binary_file, rank)
            runs = [splatt(setting, binary_file, rank, SWEEPS, seed=seed) for seed in seeds]
            whole, sweep, error = np.median(runs, axis=0)
            counts = {seed: sweeps_to(error, store, rank, seed) for seed in seeds}
            ours = statistics.median(seconds_for(count, store, rank, seed) for seed, count in counts.items())
            ratios.append((whole / ours, SWEEPS * sweep / ours))
            times = [f"{seconds:.2f}" for seconds in (whole, SWEEPS * sweep, ours)]
            listed = ", ".join(str(count or "never") for count in counts.values())
            sooner = [f"{ratio:.1f}" for ratio in ratios[-1]]
            print_row(case, rank, f"{error:.5f}", *times[:2], listed, times[2], *sooner)
    print("\nmedians {:.1f} and {:.1f}".format(*np.median(ratios, axis=0)))


if __name__ == "__main__":
    main()

"""Nanoseconds a nonzero, for ingest and a sweep at rank 16, as the tensor grows and moves to workers."""

import shutil
import time
import warnings

import numpy as np

import tensormill as tm
from inputs import LARGE, THREADS, arguments, machine, print_header, print_row, tns_pieces

PLACES = {
    "threads": {"threads": THREADS},
    "workers": {"workers": THREADS, "threads": 1},
    "threads, 1 GB": {"threads": THREADS, "memory_limit": "1GB"},
}


def ingest_seconds(files, store):
    """In this process, so that importing does not flatter the larger tensor."""
    shutil.rmtree(store, ignore_errors=True)
    began = time.perf_counter()
    tm.ingest_tns(files, store, threads=THREADS)
    return time.perf_counter() - began


def sweep_seconds(store, place):
    return np.median(tm.cp(store, 16, max_iter=10, tol=0, **place).history["seconds"][1:])


def main():
    args = arguments(__doc__).parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    print_header("nonzeros", "ingest", *(f"sweep, {name}" for name in PLACES))
    store, rows = args.work / "growth.zarr", []
    ingest_seconds(tns_pieces(LARGE, 1, args), store)
    for count in (1, 10):
        files = tns_pieces(LARGE, count, args)
        rounds = [
            [ingest_seconds(files, store), *(sweep_seconds(store, place) for place in PLACES.values())]
            for _ in range(args.rounds)
        ]
        nnz = tm.open(store).nnz
        rows.append(np.min(rounds, axis=0) / nnz * 1e9)
        print_row(f"{nnz / 1e6:.1f} M", *(f"{cost:.1f}" for cost in rows[-1]))
    print_row("growth", *(f"{ratio:.2f}" for ratio in rows[1] / rows[0]))
    print(f"\nworkers / threads on the larger tensor: {rows[1][2] / rows[1][1]:.2f}")


if __name__ == "__main__":
    main()

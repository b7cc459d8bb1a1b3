"""How near a CP sweep comes to what the machine can do.

Small loops measure its multiply-add rate, and how fast it reads rows at random from each cache and in order
from memory. A sweep's floor is then the longer of reading its factor rows from the second-level cache and its
nonzeros from memory, plus the multiply-adds of its solves and Gram matrices.
"""

import time
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numba
import numpy as np

import tensormill as tm
from inputs import CASES, THREADS, arguments, machine, print_header, print_row, tns_file
from tensormill.kernels import sparse_products
from tensormill.kernels.buffers import allocate, padded_width
from tensormill.kernels.compiling import has_wide_registers
from tensormill.kernels.vectors import add, broadcast, load, packs_for, store, times

WIDTH = 32
TABLE_BYTES = {
    "first level": 24 << 10,
    "second level": 256 << 10,
    "third level": 4 << 20,
    "memory": 512 << 20,
}
FIRST_LEVEL_BYTES = 32 << 10
"""Rows of a smaller factor count as free."""


@numba.njit(nogil=True)
def multiply_add(table, repeats, packs):
    total, term = load(table, 0, 0, packs), broadcast(table[1, 0], table, packs)
    for _ in range(repeats):
        total = add(times(total, term), term)
    store(table, 0, 0, total)


@numba.njit(nogil=True)
def read_rows(table, rows, repeats, packs):
    even = odd = broadcast(0, table, packs)
    for _ in range(repeats):
        for at in range(len(rows)):
            even = add(even, load(table, rows[at, 0], 0, packs))
            odd = add(odd, load(table, rows[at, 1], 0, packs))
    store(table, 0, 0, add(even, odd))


def rate(amount, function, make_arguments):
    """Of all threads together, at best."""
    calls, seconds = [make_arguments() for _ in range(THREADS)], []
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in range(10):
            began = time.perf_counter()
            list(pool.map(lambda args: function(*args), calls))
            seconds.append(time.perf_counter() - began)
    return THREADS * amount / min(seconds)


def reading_rate(size, *, in_order):
    height = size // (8 * WIDTH)
    count = max(height, 1 << 14)
    rows = np.arange(count) % height if in_order else np.random.default_rng(0).integers(0, height, count)
    pairs, repeats = rows.astype(np.uint32).reshape(-1, 2), max(1, 2**22 // count)
    return rate(
        8 * WIDTH * count * repeats,
        read_rows,
        lambda: (allocate(height, WIDTH, np.float64), pairs, repeats, packs_for(WIDTH)),
    )


def multiply_add_rate():
    width, repeats = 96 if has_wide_registers() else 48, 10**7
    return rate(
        width * repeats, multiply_add, lambda: (allocate(2, width, np.float64), repeats, packs_for(width))
    )


def bytes_read(x, rank):
    """By the products of one sweep: of factor rows, and of nonzeros."""
    accumulate = sparse_products._accumulate

    def total(sweeps):
        calls = []

        def counting(runs, factors, *rest):
            far = sum(factor.nbytes > FIRST_LEVEL_BYTES for factor in factors)
            strip = sum(array.nbytes for array in runs)
            columns = 4 * len(rest[-1])
            calls.append(Counter(rows=8 * columns * far * len(runs[3]), nonzeros=strip))
            accumulate(runs, factors, *rest)

        with patch.object(sparse_products, "_accumulate", counting):
            tm.cp(x, rank, max_iter=sweeps, tol=0, threads=THREADS)
        return sum(calls, Counter())

    return total(3) - total(2)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--ranks", nargs="+", type=int, default=[16, 100])
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    at_random = {name: reading_rate(size, in_order=False) for name, size in TABLE_BYTES.items()}
    streaming, peak = reading_rate(TABLE_BYTES["memory"], in_order=True), multiply_add_rate()
    print_header("multiply-adds, G/s", *(f"{name}, GB/s" for name in [*at_random, "memory in order"]))
    print_row(*(f"{size / 1e9:.0f}" for size in (peak, *at_random.values(), streaming)))
    print()
    print_header(
        "tensor", "rank", "factor rows", "nonzeros", "multiply-adds", "floor", "sweep", "floor / sweep"
    )
    for case in CASES:
        file = tns_file(case, args)
        x = tm.ingest_tns(file, file.with_suffix(".zarr"), overwrite=True)
        for rank in args.ranks:
            read = bytes_read(x, rank)
            rows, nonzeros = read["rows"] / at_random["second level"], read["nonzeros"] / streaming
            dense = 1.5 * sum(x.shape) * padded_width(rank) * rank / peak
            fits = [tm.cp(x, rank, max_iter=8, tol=0, threads=THREADS) for _ in range(args.rounds)]
            floor = max(rows, nonzeros) + dense
            sweep = min(np.median(model.history["seconds"][1:]) for model in fits)
            parts = [f"{1000 * seconds:.1f}" for seconds in (rows, nonzeros, dense, floor, sweep)]
            print_row(case, rank, *parts, f"{floor / sweep:.0%}")


if __name__ == "__main__":
    main()

"""Peak resident memory of a fit and of an ingest, each in a process of its own (Linux)."""

from inputs import CASES, HELD_OUT, THREADS, arguments, log_file, machine, print_header, print_row, tns_file
from processes import TENSORMILL, python, run

PEAK = """
def peak():
    return 1024 * int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""
FIT = f"""{PEAK}
import sys, numpy as np, tensormill as tm
x, rank = tm.open(sys.argv[1]), int(sys.argv[2])
tm.cp(np.ones((2,) * len(x.shape)), rank, max_iter=2)
x.data.partitions[0].arrays[0].read()
interpreter = peak()
tm.cp(x, rank, max_iter=5, tol=0, threads={THREADS})
print(x.nnz, 8 * rank * sum(x.shape), interpreter, peak())
"""
INGEST = f"""{PEAK}
import sys, tensormill as tm
tm.ingest_table(*sys.argv[1:], modes="sender,recipient,time:month", overwrite=True, threads={THREADS})
print(peak())
"""


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES[1:], choices=CASES + HELD_OUT)
    parser.add_argument("--rank", type=int, default=32)
    args = parser.parse_args()
    print(machine(), "\n")
    print_header("fit", "peak MB", "interpreter MB", "factors MB", "the rest, bytes a nonzero")
    for case in args.cases:
        file = tns_file(case, args)
        run([*TENSORMILL, "ingest", "tns", file, "-o", file.with_suffix(".zarr"), "--overwrite"])
        for _ in range(2):  # The first run may compile.
            nnz, factors, interpreter, peak = map(
                int, python(FIT, file.with_suffix(".zarr"), args.rank)[1].split()
            )
        sizes = [f"{size / 1e6:,.0f}" for size in (peak, interpreter, factors)]
        print_row(case, *sizes, f"{(peak - interpreter - factors) / nnz:.0f}")
    print()
    print_header("ingest, rows", "file MB", "peak MB")
    for rows in (5_000_000, 20_000_000):
        file = log_file("text", rows, args)
        peak = int(python(INGEST, file, args.work / "log.zarr")[1])
        print_row(f"{rows:,}", f"{file.stat().st_size / 1e6:,.0f}", f"{peak / 1e6:,.0f}")


if __name__ == "__main__":
    main()

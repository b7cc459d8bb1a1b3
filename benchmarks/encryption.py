"""What the certificates of `--workers` cost: a whole tiny fit, and a sweep, against a cluster without TLS."""

import statistics

import tensormill as tm
from inputs import CASES, HELD_OUT, SYNTHETIC, THREADS, arguments, machine, print_header, print_row, tns_file
from processes import python

RANK, SWEEPS = 32, 12
FIT = f"""
import statistics, sys, time
import numpy as np, tensormill as tm
from distributed import Security

kind, store = sys.argv[1:]
if kind == "plain":
    Security.temporary = lambda: Security(require_encryption=False)
ends = []
with tm.listening(lambda stage, *_: stage == "fitting" and ends.append(time.perf_counter())):
    x = store or np.arange(24.0).reshape(2, 3, 4)
    options = dict(max_iter={SWEEPS}, tol=0, starts=1, solver="plain", workers={THREADS}, threads=1)
    tm.cp(x, {RANK} if store else 2, **options)
print(statistics.median(np.diff(ends)))
"""


def compare(name, seconds_of, rounds):
    """Print a row. The two kinds take turns, so that a drift of the machine meets both."""
    seconds_of("tls")  # Fills the kernel cache.
    pairs = [(seconds_of("plain"), seconds_of("tls")) for _ in range(rounds)]
    plain, tls = map(statistics.median, zip(*pairs, strict=True))
    print_row(name, f"{plain:.3f}", f"{tls:.3f}", f"{tls / plain:.2f}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="*", default=list(SYNTHETIC), choices=CASES + HELD_OUT)
    args = parser.parse_args()
    print(machine(), "\n")
    print_header("seconds", "without TLS", "with TLS", "ratio")
    compare("start, a tiny fit, and stop", lambda kind: python(FIT, kind, "")[0], args.rounds)
    for case in args.cases:
        store = args.work / "encryption.zarr"
        tm.ingest_tns(tns_file(case, args), store, overwrite=True)
        compare(f"a sweep of {case}", lambda kind, x=store: float(python(FIT, kind, x)[1]), args.rounds)


if __name__ == "__main__":
    main()

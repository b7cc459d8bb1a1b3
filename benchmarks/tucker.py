"""Seconds per HOOI sweep, from one start: `tm.tucker` and pyttb's `tucker_als`, timed in turn.

pyttb's products are dense in all modes but one, so each tensor is cut to its heaviest rows until they fit.
Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE first, since they slow the peer's NumPy.
"""

import math
import time
import warnings

import numpy as np
import pyttb
import scipy.sparse
from threadpoolctl import threadpool_limits

import tensormill as tm
from inputs import CASES, THREADS, arguments, machine, print_header, print_row, tns_file

SWEEPS = 2


def heaviest(x, rank, elements):
    """The longest mode is halved until the dense result of any first product has at most `elements`."""
    (indices, values), shape = x.to_coo(), list(x.shape)
    while max(math.prod(shape) // min(shape) * rank, max(shape) ** 2 * 8) > elements:
        shape[np.argmax(shape)] //= 2
    places = np.array([np.argsort(np.argsort(-np.bincount(rows), kind="stable"))[rows] for rows in indices])
    kept = (shape > places.T).all(axis=1)
    return tm.tensor(scipy.sparse.coo_array((values[kept], tuple(places[:, kept])), shape=shape))


def ours(x, rank, **options):
    model = tm.tucker(x, rank, max_iter=SWEEPS, tol=0, threads=THREADS, **options)
    return model.history["seconds"].mean(), model.relative_error


def theirs(x, start):
    tensor, factors = x.to_pyttb(), start.to_pyttb().factor_matrices
    began = time.perf_counter()
    *_, facts = pyttb.tucker_als(
        tensor, start.parts["core"].shape, stoptol=0, maxiters=SWEEPS, init=factors, printitn=0
    )
    return (time.perf_counter() - began) / SWEEPS, 1 - facts["fit"]


def main():
    parser = arguments(__doc__)
    parser.add_argument(
        "--cases", nargs="+", default=["fb15k-237", "enron-words-3", "babynames-3"], choices=CASES
    )
    parser.add_argument("--rank", type=int, default=10)
    parser.add_argument("--elements", type=float, default=1e7, help="of pyttb's largest dense product")
    parser.set_defaults(rounds=1)
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    print_header("tensor", "shape", "nonzeros", "tensormill", "pyttb", "ratio", "errors")
    for case in args.cases:
        file = tns_file(case, args)
        whole = tm.ingest_tns(file, file.with_suffix(".zarr"), overwrite=True)
        x = heaviest(whole, args.rank, args.elements)
        start = tm.tucker(x, args.rank, max_iter=1, tol=0)
        with threadpool_limits(THREADS):
            rounds = [(ours(x, args.rank, init=start), theirs(x, start)) for _ in range(args.rounds)]
        (fast, error), (slow, other) = map(min, zip(*rounds, strict=True))
        figures = f"{fast:.3f}", f"{slow:.2f}", f"{slow / fast:.0f}", f"{error:.8f}, {other:.8f}"
        print_row(f"{case}, cut", x.shape, f"{x.nnz:,}", *figures)
        seconds = min(ours(whole, args.rank)[0] for _ in range(args.rounds + 1))
        print_row(case, whole.shape, f"{whole.nnz:,}", f"{seconds:.3f}", "", "", "")


if __name__ == "__main__":
    main()

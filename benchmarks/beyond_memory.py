"""Ingest and fit at rank 16 under a memory limit, as whole processes, with their peak memory (Linux)."""

import json
import shutil

import numpy as np

import tensormill as tm
from inputs import LARGE, LONG, THREADS, arguments, machine, print_header, print_row, tns_pieces
from processes import TENSORMILL, watched

CASES = {"large": (LARGE, 31), "long": (LONG, 5)}
PLACES = {
    "2 workers, 1.5 GB each": ["--workers", THREADS, "--threads", 1, "--memory-limit", "1.5GB"],
    "2 threads, 3 GB": ["--threads", THREADS, "--memory-limit", "3GB"],
}
SWEEPS = 3


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    args = parser.parse_args()
    print(machine(), "\n")
    print_header("nonzeros", "on", "step", "seconds", "a sweep", "main process MB", "largest worker MB")
    tensor, model = args.work / "beyond-x.zarr", args.work / "beyond-m.zarr"
    for case in args.cases:
        files, weights = tns_pieces(*CASES[case], args), []
        for place, flags in PLACES.items():
            fit = ["fit", "cp", tensor, "--rank", 16, "--max-iter", SWEEPS, "--tol", 0, "-o", model]
            fit += ["--solver", "plain"]
            for step in (["ingest", "tns", *files, "-o", tensor], fit):
                seconds, output, *peaks = watched([*TENSORMILL, *step, *flags, "--json", "--quiet"])
                sweep = f"{np.median(tm.open(model).history['seconds']):.1f}" if step is fit else ""
                sizes = [f"{peak / 1e6:,.0f}" if peak else "" for peak in peaks]
                print_row(
                    f"{tm.open(tensor).nnz / 1e6:.0f} M", place, step[0], f"{seconds:.0f}", sweep, *sizes
                )
            weights.append(json.loads(output)["weights"])
            shutil.rmtree(tensor)
            shutil.rmtree(model)
        np.testing.assert_allclose(*weights, rtol=1e-9)


if __name__ == "__main__":
    main()

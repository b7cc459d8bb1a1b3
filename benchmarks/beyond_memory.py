"""Ingest and fit at rank 16 under a memory limit, as whole processes, with their peak memory (Linux).

With --nonzeros, so many are generated, ingested and fitted by two workers, from a cold page cache and with a
kill in each step. That takes about 50 bytes of disk a nonzero, which are freed at the end.
"""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import tensormill as tm
from inputs import LARGE, LONG, THREADS, arguments, machine, print_header, print_row, tns_pieces
from killed_run import evict, measured
from processes import TENSORMILL, watched
from tensormill.ingest.assembly.buckets import MOST_STRETCHES

CASES = {"large": (LARGE, 31), "long": (LONG, 5)}
PLACES = {
    "2 workers, 1.5 GB each": ["--workers", THREADS, "--threads", 1, "--memory-limit", "1.5GB"],
    "2 threads, 3 GB": ["--threads", THREADS, "--memory-limit", "3GB"],
}
SWEEPS = 3
FILE_LINES = 10_000_000
SMALL = 100_000_000
"""Up to this size the limits are scaled down, and the result is compared with an unbroken run's."""


def fit_line(tensor, sweeps):
    return ["fit", "cp", tensor, "--rank", 16, "--max-iter", sweeps, "--tol", 0, "--solver", "plain"]


def compare_places(args):
    print_header("nonzeros", "on", "step", "seconds", "a sweep", "main process MB", "largest worker MB")
    tensor, model = args.work / "beyond-x.zarr", args.work / "beyond-m.zarr"
    for case in args.cases:
        files, weights = tns_pieces(*CASES[case], args), []
        for place, flags in PLACES.items():
            fit = [*fit_line(tensor, SWEEPS), "-o", model]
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


@numba.njit(nogil=True)
def spell_lines(first, end, nonzeros, generator, text):
    """Write these lines of a tensor of shape LARGE, in no order. Returns their bytes and `sums_of` them.

    Each round through all pairs of the last two modes has first indices of its own, so no cell comes twice.
    Those follow a power law within each of 20 communities.
    """
    pairs, at, sums = LARGE[1] * LARGE[2], 0, np.zeros(4, np.int64)
    rounds = -(-nonzeros // pairs)
    height = LARGE[0] // rounds
    for line in range(first, end):
        pair = line % pairs * 61_803_399 % pairs
        column, time_bin = pair // LARGE[2], pair % LARGE[2]
        rank = (int(generator.random() ** 4 * height) + column % 20 * (height // 20)) % height
        row = (rank * rounds + line // pairs) * 1_000_003 % LARGE[0]
        value = 1 + (column + time_bin * (column % 20)) % 5
        for field, number in enumerate((row + 1, column + 1, time_bin + 1, value)):
            sums[field] += value * (number if field < 3 else 1)
            digits = 1 + (number > 9) + (number > 99) + (number > 999) + (number > 9_999) + (number > 99_999)
            left = np.uint32(number)
            for place in range(at + digits - 1, at - 1, -1):
                text[place], left = ord("0") + left % np.uint32(10), np.uint32(left // np.uint32(10))
            text[at + digits] = ord(" ") if field < 3 else ord("\n")
            at += digits + 1
    return at, sums


def generate(folder, nonzeros):
    """Write the files, and return the sums that their tensor must have."""

    def write(first):
        text = np.empty(24 * FILE_LINES, np.uint8)
        end, generator = min(first + FILE_LINES, nonzeros), np.random.default_rng(first)
        size, sums = spell_lines(first, end, nonzeros, generator, text)
        text[:size].tofile(folder / f"{first // FILE_LINES:04}.tns")
        return sums

    folder.mkdir(parents=True)
    with ThreadPoolExecutor(THREADS) as pool:
        return sum(pool.map(write, range(0, nonzeros, FILE_LINES)))


def sums_of(partition):
    """The sum of the values times each mode's index from 1, and the sum of the values."""
    indices, values = partition.load()
    return np.array([*(((mode + 1) * values).sum() for mode in indices), values.sum()], np.int64)


def report(step, victim, run, nonzeros, usual_seconds=0):
    cost = f"{victim}: {max(0, run.kill_seconds - usual_seconds):.1f} s" if victim else "none"
    memory = (f"{peak / 1e6:,.0f}" for peak in (run.client_memory, run.worker_memory))
    stages = ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in run.stages.items() if seconds >= 0.5)
    times = f"{run.seconds:.0f}", f"{run.processor_seconds:.0f}"
    print_row(step, *times, cost, f"{run.scratch / nonzeros:.1f}", *memory, stages)


def with_kills(args, work):
    nonzeros, began = int(args.nonzeros), time.monotonic()
    is_small = nonzeros <= SMALL
    limit = args.memory_limit or ("1GB" if is_small else "4GB")
    flags = ["--workers", THREADS, "--threads", 1, "--memory-limit", limit]
    scaled = {"most_stretches": 2 if is_small else MOST_STRETCHES}
    inputs, tensor, model = work / "input", work / "x.zarr", work / "m.zarr"
    sums = generate(inputs, nonzeros)
    evict(inputs)
    print(f"{nonzeros:,} nonzeros, generated in {time.monotonic() - began:.0f} s, {limit} a worker\n")
    sizes = "scratch, bytes a nonzero", "client MB", "worker MB"
    print_header("step", "seconds", "processor seconds", "kill", *sizes, "seconds by stage")

    ingest = ["ingest", "tns", inputs, *flags]
    run = measured(ingest, tensor, victim=args.kill_in_ingest, stage="sorting", **scaled)
    report("ingest", args.kill_in_ingest, run, nonzeros)
    assert run.result["nnz"] == run.result["summary"]["rows_used"] == nonzeros
    assert ("resumed" in run.result["summary"]) == (args.kill_in_ingest == "client")
    if is_small:
        report("ingest", None, unbroken := measured(ingest, work / "unbroken-x.zarr", **scaled), nonzeros)
        assert unbroken.result["fingerprint"] == run.result["fingerprint"]
    shutil.rmtree(inputs)
    with ThreadPoolExecutor(THREADS) as pool:
        np.testing.assert_array_equal(sum(pool.map(sums_of, tm.open(tensor).data.partitions)), sums)

    fit = [*fit_line(tensor, 4), "--checkpoint-seconds", 0, *flags]
    run = measured(fit, model, victim=args.kill_in_fit, stage="fitting", **scaled)
    history = tm.open(model).history
    report("fit", args.kill_in_fit, run, nonzeros, np.median(history["seconds"]))
    assert len(history["objective"]) == 4
    assert (np.diff(history["objective"]) <= 0).all()
    assert args.kill_in_fit == "worker" or "resumed_from" in run.result
    if is_small:
        report("fit", None, measured(fit, unbroken := work / "unbroken-m.zarr", **scaled), nonzeros)
        np.testing.assert_allclose(history["objective"], tm.open(unbroken).history["objective"], rtol=1e-9)
    print(f"\nSweeps took {np.round(history['seconds'], 1).tolist()} s, to {history['objective'].tolist()}.")
    print(f"The counts and sums are right. In all: {time.monotonic() - began:.0f} s.")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    parser.add_argument("--nonzeros", type=float, help="such as 1e9; at least 5e6")
    parser.add_argument("--memory-limit", help="of each worker; by default 4GB, or 1GB up to 1e8 nonzeros")
    parser.add_argument("--kill-in-ingest", choices=["client", "worker"], default="client")
    parser.add_argument("--kill-in-fit", choices=["client", "worker"], default="worker")
    args = parser.parse_args()
    print(machine(), "\n")
    if args.nonzeros is None:
        compare_places(args)
        return
    (work := args.work.resolve() / "beyond-killed").mkdir(parents=True)
    try:
        with_kills(args, work)
    finally:
        shutil.rmtree(work)


if __name__ == "__main__":
    main()

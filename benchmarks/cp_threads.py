"""How a CP sweep scales with threads: measured up to the cores at hand, and projected for more.

A projection runs the plan for that many threads one task at a time, and times each. It is the time of the
longest chain of tasks, plus all the time in which one thread describes them. So it shows what
skewed rows and serial steps cost, but not what cores lose by sharing memory. Times are in milliseconds.
"""

import tempfile
import time
import warnings

import numpy as np
from dask.system import CPU_COUNT

import tensormill as tm
from inputs import SYNTHETIC, arguments, machine, print_header, print_row, tns_file, tns_pieces
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.graph import fuse
from tensormill.engine.execution.resources import Resources, machine_memory
from tensormill.engine.fitting.workspace import Workspace
from tensormill.models.cp import solver as cp
from tensormill.spec.options.cp import CpOptions
from tensormill.store.location import Location

SWEEPS = 8


class OneAtATime(Executor):
    """For each sweep, keeps the seconds of all its tasks and of their longest chain."""

    def __init__(self, threads):
        self.resources, self.sweeps = Resources(1, threads, machine_memory(), shares_memory=True), []

    def _run(self, graph, purpose, folder):
        values, ends, total = dict(graph.operands), {}, 0
        for program in fuse(graph.shape):
            began = time.perf_counter()
            made = program.run({number: values[number] for number in program.inputs}, None)
            total += (seconds := time.perf_counter() - began)
            ends |= dict.fromkeys(made, max(ends.get(number, 0) for number in program.inputs) + seconds)
            values |= made
        if purpose.name == "sweep":
            self.sweeps.append((total, max(ends.values())))
        return values


def projected(x, rank, threads):
    """Median seconds of a sweep's tasks, of their longest chain, and outside them."""
    executor, options = (
        OneAtATime(threads),
        CpOptions(rank=rank, loss="squares", starts=1, max_iter=SWEEPS, tol=0),
    )
    with tempfile.TemporaryDirectory() as scratch:
        whole = (
            cp.CpSolver()
            .fit(x.data, options, Workspace(executor, Location.of(scratch)), None)
            .history["seconds"]
        )
    tasks, chain = np.transpose(executor.sweeps)
    return [np.median(seconds[1:]) for seconds in (tasks, chain, whole - tasks)]


def measured(x, rank, threads):
    return np.median(tm.cp(x, rank, max_iter=SWEEPS, tol=0, threads=threads).history["seconds"][1:])


def main():
    parser = arguments(__doc__)
    parser.add_argument("--cases", nargs="+", default=["large", "hubs", "zipf-flat", "enron-words-4"])
    parser.add_argument("--rank", type=int, default=32)
    parser.add_argument("--threads", type=int, default=16, help="to project for")
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    print(machine(), "\n")
    names = "1 thread", f"{CPU_COUNT} threads", "speed-up", "all tasks", "longest chain", "serial"
    print_header("tensor", "nonzeros", *names, f"projected on {args.threads}")
    for case in args.cases:
        if not (store := args.work / f"{case}.zarr").exists():
            files = tns_pieces(SYNTHETIC["zipf-cube"], 11, args) if case == "large" else tns_file(case, args)
            tm.ingest_tns(files, store)
        x = tm.open(store)
        one, every = (measured(x, args.rank, threads) for threads in (1, CPU_COUNT))
        tasks, chain, serial = projected(x, args.rank, args.threads)
        times = [f"{1000 * seconds:,.1f}" for seconds in (one, every, tasks, chain, serial)]
        ratios = f"{one / every:.1f}", f"{one / (chain + serial):.1f}"
        print_row(case, f"{x.nnz / 1e6:.1f} M", *times[:2], ratios[0], *times[2:], ratios[1])


if __name__ == "__main__":
    main()

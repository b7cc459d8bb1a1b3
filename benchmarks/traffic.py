"""Bytes that workers send each other in a sweep, against the cost model; and its plan for a large cluster."""

import math
import time
import warnings

import dask
import numpy as np
from distributed import Client, LocalCluster

import tensormill as tm
from inputs import LARGE, arguments, print_header, print_row, tns_pieces
from tensormill.cli.views.render import render
from tensormill.engine.arrays.blocks import Placed, StripBlocks
from tensormill.engine.execution.executor import held
from tensormill.engine.execution.graph import compile_graph
from tensormill.engine.execution.resources import Resources
from tensormill.engine.fitting.state import nodes_of
from tensormill.engine.planning.costs import describe_plan
from tensormill.engine.planning.memory_plan import Requirements, plan_memory
from tensormill.engine.planning.plan import choose_plan
from tensormill.engine.planning.survey import Survey, bucket_shift
from tensormill.models.cp.plain import PlainCp
from tensormill.spec.options.cp import CpOptions

RANK, SWEEPS = 16, 12


def formula(shape, grid):
    """Each row's partial products come in from the other blocks that touch it, and the new row goes back."""
    return sum(
        2 * 8 * RANK * side * (math.prod(grid) / cuts - 1) for side, cuts in zip(shape, grid, strict=True)
    )


def measured(x, client):
    """Per sweep: bytes sent, tasks, and the CPU seconds of this process, which is client and scheduler."""
    totals = []

    def count(stage, *_):
        if stage == "fitting":
            sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
            totals.append([sum(sent.values()), client.cluster.scheduler.n_tasks, time.process_time()])

    with tm.listening(count):
        tm.cp(x, RANK, max_iter=SWEEPS, tol=0, solver="plain")
    return np.diff(totals, axis=0)[1:].mean(axis=0)


def projected(shape, nnz, resources):
    """The planner's answer for nonzeros that are spread evenly, and the tasks of one of its sweeps."""
    buckets = [((side - 1) >> bucket_shift(side)) + 1 for side in shape]
    survey = Survey([np.full(count, nnz / count) for count in buckets], None, True)
    requirements = Requirements(RANK)
    plan = choose_plan(
        shape, nnz, survey, requirements, plan_memory(shape, nnz, requirements, resources), resources
    )
    strips = [
        [Placed(cell, job.rows, job.lane, held(None)) for cell in plan.cells for job in cell.jobs[mode]]
        for mode in range(len(shape))
    ]
    cp = PlainCp(StripBlocks(plan, 1, 1, strips), CpOptions(rank=RANK, solver="plain"), None)
    for node in nodes_of(state := cp.step(cp.start(0), 0)):
        node.hold(None)
    tasks = compile_graph(nodes_of(cp.step(state, 1)), "sweep", remote=True).tasks
    return describe_plan(plan, nnz, requirements, resources), len(tasks)


def main():
    args = arguments(__doc__).parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    dask.config.set({"distributed.scheduler.work-stealing": False})  # As docs/clusters.md advises.
    x = tm.ingest_tns(tns_pieces(LARGE, 1, args), args.work / "traffic.zarr", overwrite=True)
    print_header("workers", "grid", "formula MB", "dry run MB", "measured MB", "tasks", "CPU ms a task")
    for workers in (2, 4, 8):
        cluster = LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        with cluster, Client(cluster) as client:
            plan, (sent, tasks, seconds) = tm.cp(x, RANK, dry_run=True), measured(x, client)
        sizes = formula(x.shape, plan["grid"]), plan["network_bytes_per_sweep"], sent
        cells = *(f"{size / 1e6:.1f}" for size in sizes), f"{tasks:.0f}", f"{1000 * seconds / tasks:.1f}"
        print_row(workers, " x ".join(map(str, plan["grid"])), *cells)
    for threads in (1, 4):
        plan, tasks = projected((10**7, 10**7, 1000), 10**10, Resources(100, threads, 32 * 10**9, False))
        print(f"\n{render(plan)}\n{tasks:,} tasks a sweep")


if __name__ == "__main__":
    main()

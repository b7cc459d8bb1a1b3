"""Bytes that workers send each other in a sweep, against the cost model; and its plan for a large cluster."""

import math
import warnings

import numpy as np
from distributed import Client, LocalCluster

import tensormill as tm
from inputs import LARGE, arguments, print_header, print_row, tns_pieces
from tensormill.cli.render import render
from tensormill.engine.costs import describe_plan
from tensormill.engine.holding import Demands, choose_holding
from tensormill.engine.plan import choose_plan
from tensormill.engine.resources import Resources
from tensormill.engine.survey import Survey, bucket_shift

RANK, SWEEPS = 16, 12


def formula(shape, grid):
    """Each row's partial products come in from the other blocks that touch it, and the new row goes back."""
    return sum(
        2 * 8 * RANK * side * (math.prod(grid) / cuts - 1) for side, cuts in zip(shape, grid, strict=True)
    )


def measured(x, client):
    totals = []

    def count(stage, *_):
        if stage == "fitting":
            sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
            totals.append(sum(sent.values()))

    with tm.listening(count):
        tm.cp(x, RANK, max_iter=SWEEPS, tol=0)
    return np.diff(totals)[1:].mean()


def projected(shape, nnz, resources):
    """The planner's answer for nonzeros that are spread evenly and form no fibres."""
    buckets = [((side - 1) >> bucket_shift(side)) + 1 for side in shape]
    survey = Survey([np.full(count, nnz / count) for count in buckets], None, True)
    demands = Demands(RANK)
    holding = choose_holding(shape, nnz, demands, resources)
    return describe_plan(
        choose_plan(shape, nnz, survey, demands, holding, resources), nnz, demands, resources
    )


def main():
    args = arguments(__doc__).parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    x = tm.ingest_tns(tns_pieces(LARGE, 1, args), args.work / "traffic.zarr", overwrite=True)
    print_header("workers", "grid", "formula MB", "dry run MB", "measured MB", "measured / formula")
    for workers in (2, 4, 8):
        cluster = LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        )
        with cluster, Client(cluster) as client:
            plan = tm.cp(x, RANK, dry_run=True)
            sizes = formula(x.shape, plan["grid"]), plan["network_bytes_per_sweep"], measured(x, client)
        grid = " x ".join(map(str, plan["grid"]))
        print_row(workers, grid, *(f"{size / 1e6:.1f}" for size in sizes), f"{sizes[2] / sizes[0]:.2f}")
    print()
    print(render(projected((10**7, 10**7, 1000), 10**10, Resources(100, 4, 32 * 10**9, shares_memory=False))))


if __name__ == "__main__":
    main()

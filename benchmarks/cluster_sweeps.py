"""Sweeps on running workers: against threads and SPLATT, what the exchange costs, and the cost model.

sweeps  a CP sweep on two one-thread workers, on two threads and, with --splatt-mpi, on two ranks of SPLATT
fits    whole fits of the other models on the real data, on two workers and on two threads
scale   tasks, messages, bytes and processor time of a sweep on more and more workers, beside the model
large   the model's times for ten billion nonzeros, and the time that the caller takes for such a sweep
"""

import logging
import shlex
import statistics
import time
import warnings
from contextlib import contextmanager

import dask
import numpy as np
import scipy.sparse
from distributed import Client, LocalCluster

import tensormill as tm
from inputs import CASES, LARGE, THREADS, arguments, machine, print_header, print_row, tns_file, tns_pieces
from processes import SplattSetting, splatt, splatt_binary_file
from tensormill.engine.arrays.blocks import Placed, StripBlocks
from tensormill.engine.execution.exchange import Exchange, Seating
from tensormill.engine.execution.executor import held
from tensormill.engine.execution.graph import trace
from tensormill.engine.execution.local_cluster import WORKLOAD_SETTINGS
from tensormill.engine.execution.messages import pack
from tensormill.engine.execution.resources import Resources
from tensormill.engine.execution.wiring import PLUGIN
from tensormill.engine.fitting.state import nodes_of
from tensormill.engine.planning.costs import sweep_cost
from tensormill.engine.planning.memory_plan import Requirements, plan_memory
from tensormill.engine.planning.plan import SERIAL_SECONDS, choose_plan
from tensormill.engine.planning.survey import Survey, bucket_shift
from tensormill.models.cp.plain import PlainCp
from tensormill.spec.options.cp import CpOptions

RANK = 16
CP = {"tol": 0, "loss": "squares", "starts": 1}
GENERATED = {"generated-10M": 1, "generated-100M": 10}
MPI_SETTINGS = [[], ["--tile"]]


@contextmanager
def running(workers):
    """The address of one-thread workers with the settings of cluster/dask.yaml, and their cluster."""
    with dask.config.set(WORKLOAD_SETTINGS):
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.ERROR,
        )
    with cluster:
        yield cluster


def tensor_of(case, args):
    files = tns_pieces(LARGE, GENERATED[case], args) if case in GENERATED else [tns_file(case, args)]
    store = args.work / f"cluster-{case}.zarr"
    return tm.open(store) if store.exists() else tm.ingest_tns(files, store)


def sweep_seconds(x, **where):
    sweeps = int(np.clip(3e8 / x.nnz, 6, 60))
    return np.median(tm.cp(x, RANK, max_iter=sweeps, **CP, **where).history["seconds"][1:])


def mpi_seconds(x, case, args):
    """SPLATT's best layout on two ranks. It reads the summed tensor, as one file."""
    if not (file := args.work / f"cluster-{case}.tns").exists():
        tm.export(x, file)
    launcher, binary = args.work / "splatt-on-two-ranks", shlex.quote(args.splatt_mpi)
    launcher.write_text(f'#!/bin/sh\nexec mpirun --allow-run-as-root -n {THREADS} {binary} "$@"\n')
    launcher.chmod(0o755)
    binary_file = splatt_binary_file([args.splatt_mpi], file)
    settings = [SplattSetting(launcher, [*flags, "-t", 1]) for flags in MPI_SETTINGS]
    sweeps = int(np.clip(1e8 / x.nnz, 4, 40))
    return min(splatt(one, binary_file, RANK, sweeps).sweep_seconds for one in settings)


def sweeps(args):
    print_header(
        "tensor", "nonzeros", "threads, ms", "workers", "1.2 x threads + 15", "SPLATT", "SPLATT / workers"
    )
    ratios = []
    with running(THREADS) as cluster:
        for case in args.cases:
            x, places = (
                tensor_of(case, args),
                [{"threads": THREADS}, {"scheduler": cluster.scheduler_address}],
            )
            rounds = [[sweep_seconds(x, **place) for place in places] for _ in range(args.rounds)]
            threads, workers = 1000 * np.min(rounds, axis=0)
            cells = [f"{figure:,.1f}" for figure in (threads, workers, 1.2 * threads + 15)] + ["", ""]
            if args.splatt_mpi and x.nnz >= 3e6:
                ratios.append((theirs := 1000 * mpi_seconds(x, case, args)) / workers)
                cells[3:] = f"{theirs:,.1f}", f"{ratios[-1]:.1f}"
            print_row(case, f"{x.nnz / 1e6:.1f} M", *cells)
    if ratios:
        print(f"\ngeometric mean {statistics.geometric_mean(ratios):.2f}, least {min(ratios):.2f}")


def fit_of(name, args):
    """The data's name, and its fit as that model's own benchmark makes it."""
    if name == "svd":
        from svd import matrix_of

        x = tm.tensor(matrix_of("newsgroups", args.data))
        return "newsgroups, rank 200", lambda **where: tm.svd(x, 200, **where)
    if name == "parafac2":
        from parafac2 import bible_slices

        x = tm.tensor(bible_slices(args))
        return "Bibles, rank 60, 20 sweeps", lambda **where: tm.parafac2(x, 60, max_iter=20, tol=0, **where)
    if name == "dedicom":
        files = sorted((args.data / "graphs/temporal").glob("sx-mathoverflow-*"))
        x = tm.ingest_table(files, args.work / "months.zarr", modes="1,2,3:month", same="1,2", overwrite=True)
        return "MathOverflow, rank 10", lambda **where: tm.dedicom(x, 10, **where)
    if name == "lda":
        from lda import corpus_counts

        x = corpus_counts(args, "reuters")
        return "Reuters, rank 50", lambda **where: tm.lda(x, 50, **where)
    from communities import real

    views, _, _ = real(args.data / "graphs/multiview/acm")
    return "ACM, rank 3", lambda **where: tm.communities(views, 3, **where)


def processor_seconds(client):
    """Of this process, which is the caller and the scheduler, and of each worker."""
    return np.array([time.process_time(), *client.run(time.process_time).values()])


def fits(args):
    print_header("model", "data", "threads, s", "workers, s", "ratio", "threads, CPU s", "cluster, CPU s")
    with running(THREADS) as cluster, Client(cluster, set_as_default=False) as client:
        for name in args.models:
            data, fit = fit_of(name, args)
            rounds = []
            for _ in range(args.rounds + 1):  # The first loads the kernels.
                rounds.append([])
                for where in ({"threads": THREADS}, {"scheduler": cluster.scheduler_address}):
                    used, began = processor_seconds(client), time.perf_counter()
                    fit(**where)
                    wall, used = time.perf_counter() - began, processor_seconds(client) - used
                    rounds[-1].append([wall, used.sum() if "scheduler" in where else used[0]])
            walls, used = np.min(rounds[1:], axis=0).T
            print_row(name, data, *(f"{figure:.2f}" for figure in (*walls, walls[1] / walls[0], *used)))


def worker_counts(dask_worker):
    """Messages and bytes sent; the processor seconds of the event loop; and those of all threads."""
    (run,) = dask_worker.plugins[PLUGIN].runs.values()
    return run.sent_messages, run.sent_bytes, time.thread_time(), time.process_time()


def counts_per_sweep(x, options, cluster, client):
    """Tasks, the caller's processor seconds, and `worker_counts` in all, less what an idle cluster uses."""
    first, last, marks = 2, 19, []  # No checkpoint comes before the twentieth.

    def mark():
        counts = np.sum(list(client.run(worker_counts).values()), axis=0)
        caller = time.process_time() - client.run_on_scheduler(time.thread_time)  # They share a process.
        marks.append([time.perf_counter(), cluster.scheduler.n_tasks, caller, *counts])

    def listen(stage, sweep, *_):
        if stage == "fitting" and sweep in (first, last):
            mark()
            if sweep == last:
                time.sleep(marks[1][0] - marks[0][0])
                mark()

    with tm.listening(listen):
        tm.cp(x, RANK, max_iter=last, **options)
    busy, idle = np.diff(marks, axis=0)[:, 1:]
    return (busy - idle) / (last - first)


def even_plan(shape, nnz, resources):
    """The planner's answer for nonzeros that are spread evenly."""
    buckets = [((side - 1) >> bucket_shift(side)) + 1 for side in shape]
    survey = Survey([np.full(count, nnz / count) for count in buckets], None, True)
    wanted = Requirements(RANK)
    return choose_plan(shape, nnz, survey, wanted, plan_memory(shape, nnz, wanted, resources), resources)


def scale(args):
    x = tensor_of(args.scale_case, args)
    SERIAL_SECONDS["cluster"] = 0  # Or the plan would leave out the workers that do not pay.
    columns = (
        "tasks a worker",
        "messages a worker",
        "MB",
        "caller, ms",
        "a worker's exchange, ms",
    )
    print("Each figure is per sweep, and has the model's in brackets.\n")
    print_header("workers", "grid", *columns, "a worker in all, ms")
    for workers in args.workers:
        with running(workers) as cluster, Client(cluster, set_as_default=False) as client:
            options = CP | {"solver": "plain", "scheduler": cluster.scheduler_address}
            tasks, caller, messages, sent, exchange, used = counts_per_sweep(x, options, cluster, client)
            grid = tm.cp(x, RANK, dry_run=True, **options)["grid"]
        resources = Resources(workers, 1, 2**60, False)
        model = sweep_cost(even_plan(x.shape, x.nnz, resources), x.nnz, Requirements(RANK), resources)
        print_row(
            workers,
            " x ".join(map(str, grid)),
            f"{tasks / workers:.2f}",
            f"{messages / workers:.0f} ({model.messages / workers:.0f})",
            f"{sent / 1e6:.1f} ({model.network_bytes / 1e6:.1f})",
            f"{1000 * caller:.1f} ({1000 * model.caller:.1f})",
            f"{1000 * exchange / workers:.1f} ({1000 * model.exchange:.1f})",
            f"{1000 * used / workers:.1f} ({1000 * (model.exchange + model.products):.1f})",
        )


def caller_seconds(plan, resources):
    """The processor time to describe one sweep, and to make and pack every worker's order."""
    strips = [
        [Placed(cell, job.rows, job.lane, held(None)) for cell in plan.cells for job in cell.jobs[mode]]
        for mode in range(len(plan.axes))
    ]
    x = StripBlocks(plan, 1, 1, strips, touched=[{} for _ in plan.axes])
    cp = PlainCp(x, CpOptions(rank=RANK, solver="plain", loss="squares"), None)

    def deliver(orders):
        for order in orders.values():
            pack(order)
        return {}

    exchange = Exchange(Seating(range(resources.workers), resources.threads), deliver)
    state, seconds = cp.start(0), []
    for sweep in range(6):
        began = time.process_time()
        state = cp.step(state, sweep)
        results = exchange.run(graph := trace(nodes_of(state)), (), whole=False, scratch=None)
        for node, step in graph.outputs.items():
            node.hold(results[step])
        seconds.append(time.process_time() - began)
    return statistics.median(seconds[3:])


def block_seconds(args):
    """A sweep of one worker's block of the large tensor on 100 workers: measured, and by the model."""
    shape, nnz, store = (10**6, 10**6, 1000), 10**8, args.work / "cluster-block.zarr"
    if not store.exists():
        generator = np.random.default_rng(0)
        indices = tuple(generator.integers(0, side, nnz, np.int32) for side in shape)
        tm.tensor(scipy.sparse.coo_array((np.ones(nnz), indices), shape)).save(store)
    resources = Resources(1, THREADS, 2**60, True)
    model = sweep_cost(even_plan(shape, nnz, resources), nnz, Requirements(RANK), resources)
    return sweep_seconds(tm.open(store), threads=THREADS, solver="plain"), model.products


def large(args):
    shape, nnz = (10**7, 10**7, 1000), 10**10
    print("One block on two threads takes {:.2f} s, and by the model {:.2f}.\n".format(*block_seconds(args)))
    parts = "products", "network", "exchange", "caller", "(measured, without sending)", "sweep, s"
    print_header("workers of 4 threads", "grid", "GB a worker", "GB sent", *parts)
    for workers in (16, 25, 36, 49, 64, 81, 100, 144):
        resources = Resources(workers, 4, 256 * 10**9, False)
        plan = even_plan(shape, nnz, resources)
        cost = sweep_cost(plan, nnz, Requirements(RANK), resources)
        sizes = resources.limit_for(plan.memory_plan.memory) / 1e9, cost.network_bytes / 1e9
        times = cost.products, cost.network, cost.exchange, cost.caller, caller_seconds(plan, resources)
        grid = " x ".join(str(len(firsts)) for firsts in plan.firsts)
        print_row(
            workers,
            grid,
            *(f"{size:.0f}" for size in sizes),
            *(f"{part:.2f}" for part in (*times, cost.seconds)),
        )


def main():
    parts = {part.__name__: part for part in (sweeps, fits, scale, large)}
    models, cases = ["svd", "parafac2", "dedicom", "lda", "communities"], [*CASES, *GENERATED]
    parser = arguments(__doc__)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts)
    parser.add_argument("--splatt-mpi", help="path of a build of splatt with MPI; mpirun must be Open MPI's")
    parser.add_argument("--cases", nargs="+", default=cases, choices=cases)
    parser.add_argument("--models", nargs="+", default=models, choices=models)
    parser.add_argument("--workers", nargs="+", type=int, default=[2, 8, 32])
    parser.add_argument("--scale-case", default="generated-10M", choices=cases)
    args = parser.parse_args()
    warnings.simplefilter("ignore", tm.TensormillWarning)
    args.work.mkdir(parents=True, exist_ok=True)
    print(machine())
    for name in args.only:
        print()
        parts[name](args)


if __name__ == "__main__":
    main()

"""A frame to a tensor, beside pandas' factorize and groupby; and a Dask frame larger than its workers.

python benchmarks/frames.py [--rows 20000000] [--threads N] [--repeats 3]
python benchmarks/frames.py --dask [--rows 100000000] [--limit 800MB] [--scratch FOLDER]
"""

import argparse
import tempfile
import time

import numpy as np
import pandas as pd
import polars as pl

import tensormill as tm

MODES = ["user", "item", "time:day"]
PARTITION_ROWS = 500_000


def events(rows, seed=0, users=100_000, items=10_000):
    """Return a year of events of users and items, some far more common than others."""
    random = np.random.default_rng(seed)

    def names(prefix, count):
        known = pd.array([f"{prefix}{number}" for number in range(count)], "str")
        return known.take((count * random.random(rows) ** 3).astype(np.int64))

    times = np.datetime64("2024-01-01", "us") + random.integers(0, 366 * 86_400, rows).astype("m8[s]")
    return pd.DataFrame({"user": names("user", users), "item": names("item", items), "time": times})


def with_pandas(frame):
    """Return the number of cells, found with sorted labels as one would without tensormill."""
    columns = {"user": frame["user"], "item": frame["item"], "time": frame["time"].dt.floor("D")}
    codes = pd.DataFrame({name: pd.factorize(column, sort=True)[0] for name, column in columns.items()})
    return len(codes.groupby(list(columns)).size())


def timed(function, repeats):
    """Return the result, and the least seconds on the clock and on the processors."""
    clock, processor = [], []
    for _ in range(repeats):
        started = time.perf_counter(), time.process_time()
        result = function()
        clock.append(time.perf_counter() - started[0])
        processor.append(time.process_time() - started[1])
    return result, min(clock), min(processor)


def in_memory(rows, threads, repeats):
    frame, few = events(rows), events(rows, users=100, items=100)
    categorical = frame.astype({"user": "category", "item": "category"})
    print("| frame | pandas, s | tensormill, s | times as fast | processor s: pandas | tensormill |")
    print("| --- " * 6 + "|")
    for name, given, theirs in (
        ("pandas, text", frame, frame),
        ("pandas, categorical", categorical, categorical),
        ("pandas, text, 100 users and items", few, few),
        ("Polars, text", pl.from_pandas(frame), frame),
    ):
        cells, usual, usual_processor = timed(lambda theirs=theirs: with_pandas(theirs), repeats)
        nnz, ours, processor = timed(
            lambda given=given: tm.tensor(given, modes=MODES, threads=threads).nnz, repeats
        )
        assert nnz == cells, (nnz, cells)
        figures = (usual, ours, usual / ours, usual_processor, processor)
        print(f"| {name} |", *(f"{figure:.2f} |" for figure in figures))


def _peak_bytes():
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def beyond_memory(rows, limit, scratch):
    import dask.dataframe as dd
    from distributed import Client

    seeds = range(rows // PARTITION_ROWS)
    frame = dd.from_map(events, [PARTITION_ROWS] * len(seeds), seeds, meta=events(0))
    size = events(PARTITION_ROWS).memory_usage(deep=True).sum() * len(seeds)
    with (
        Client(n_workers=2, threads_per_worker=1, memory_limit=limit, dashboard_address=None) as client,
        tempfile.TemporaryDirectory(dir=scratch) as folder,
    ):
        workers, started = set(client.nthreads()), time.perf_counter()
        x = tm.ingest_table(frame, f"{folder}/x.zarr", modes=MODES)
        seconds, peaks = time.perf_counter() - started, client.run(_peak_bytes)
    assert x.summary["rows_used"] == len(seeds) * PARTITION_ROWS
    assert set(peaks) == workers, "a worker was restarted"
    print(
        f"{x.summary['rows_used']:,} rows, {size / 1e6:,.0f} MB as a frame, {x.nnz:,} cells, {seconds:.0f} s"
    )
    print(f"2 workers of {limit}; the higher peak was {max(peaks.values()) / 1e6:,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dask", action="store_true")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--limit", default="800MB")
    parser.add_argument("--scratch")
    given = parser.parse_args()
    if given.dask:
        beyond_memory(given.rows or 100_000_000, given.limit, given.scratch)
    else:
        in_memory(given.rows or 20_000_000, given.threads, given.repeats)

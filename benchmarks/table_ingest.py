"""Seconds to count CSV logs by sender, recipient and month, as whole processes, against three peers.

Each peer numbers the labels and counts the cells in memory, on two threads, and prints how many cells there
are. None sorts the labels or the cells, hashes the files or writes anything.
"""

import shutil
import statistics

from inputs import THREADS, arguments, log_file, machine, print_header, print_row, small_logs
from processes import PLAIN, TENSORMILL, python, run

# With `parse_dates`, Arrow's parser would take nearly twice the work.
PANDAS = """
import glob, sys, pandas as pd
pattern, kind, engine = sys.argv[1:]
logs = [pd.read_csv(file, engine=engine) for file in sorted(glob.glob(pattern))]
log = logs[0] if len(logs) == 1 else pd.concat(logs)
times = pd.to_datetime(log["time"]).to_numpy() if kind == "text" else log["time"].to_numpy().astype("M8[s]")
codes = {name: pd.factorize(log[name])[0] for name in ("sender", "recipient")}
cells = pd.DataFrame({**codes, "month": times.astype("M8[M]").astype("int64")})
print(len(cells.groupby([*codes, "month"], sort=False).size()))
"""
# Counting first and numbering afterwards reads the files once, and joins fewer rows.
DUCKDB = f"""
import sys, duckdb
pattern, kind = sys.argv[1:]
label, time = ("varchar", "timestamp") if kind == "text" else ("integer", "bigint")
moment = "time" if kind == "text" else "make_timestamp(time * 1000000)"
columns = dict(sender=label, recipient=label, time=time)
db = duckdb.connect(config=dict(threads={THREADS}, preserve_insertion_order=False))
print(db.execute(f'''
    set enable_progress_bar = false;
    create table counts as select sender, recipient, date_trunc('month', {{moment}}) as month, count(*) as n
        from read_csv('{{pattern}}', header = true, auto_detect = false, columns = {{columns}}) group by all;
    create table senders as
        select sender, row_number() over () as i from (select distinct sender from counts);
    create table recipients as
        select recipient, row_number() over () as j from (select distinct recipient from counts);
    create table cells as
        select i, j, month, n from counts join senders using (sender) join recipients using (recipient);
    select count(*) from cells
''').fetchone()[0])
"""
POLARS = """
import sys, polars as pl
pattern, kind, engine = sys.argv[1:]
names = ["sender", "recipient"]
if kind == "text":  # Converting text afterwards is faster than converting it in the parser.
    schema = dict.fromkeys([*names, "time"], pl.String)
    time = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S", cache=False)
else:
    schema, time = dict.fromkeys(names, pl.Int32) | {"time": pl.Int64}, pl.from_epoch("time")
log = pl.scan_csv(pattern, schema=schema).select(*names, month=time.dt.truncate("1mo"))
cells = log.group_by(*names, "month").len().collect(engine=engine)

def codes(name):
    if kind == "text":
        return pl.col(name).cast(pl.Categorical(pl.Categories(name))).to_physical()
    ids = cells[name].unique()
    return pl.col(name).replace_strict(ids, pl.int_range(len(ids), eager=True))

cells = cells.lazy().with_columns(map(codes, names)).collect(engine=engine)
print(len(cells))
"""
LIMITED = PLAIN | dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS"], str(THREADS))


def peers(pattern, kind):
    """By name, each peer's programs and their arguments. Its fastest one counts."""
    parsers = ["c"] if "*" in str(pattern) else ["c", "pyarrow"]  # Arrow's takes longer to start on a file.
    return {
        "pandas": [(PANDAS, pattern, kind, parser) for parser in parsers],
        "DuckDB": [(DUCKDB, pattern, kind)],
        "Polars": [(POLARS, pattern, kind, engine) for engine in ("streaming", "in-memory")],
    }


def ingest(source, output):
    shutil.rmtree(output, ignore_errors=True)
    modes = ["--modes", "sender,recipient,time:month"]
    return run([*TENSORMILL, "ingest", "table", source, *modes, "--threads", THREADS, "-o", output])


def compare(name, source, kind, args):
    output, pattern = args.work / "log.zarr", source / "*.csv" if source.is_dir() else source
    if source.is_file():
        ingest(source, output)  # A first run compiles the kernels.
    ours, theirs = [], {}
    for _ in range(args.rounds):
        seconds, summary = ingest(source, output)
        ours.append(seconds)
        for peer, programs in peers(pattern, kind).items():
            for program in programs:
                seconds, cells = python(*program, environment=LIMITED)
                assert f"{int(cells):,}" in summary, f"{peer} disagrees on the number of nonzeros"
                theirs.setdefault(peer, {}).setdefault(program, []).append(seconds)
    median = statistics.median(ours)
    best = [min(map(statistics.median, times.values())) for times in theirs.values()]
    print_row(name, f"{median:.1f}", *(f"{seconds:.1f} ({seconds / median:.1f}x)" for seconds in best))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--files", type=int, default=50_000, help="how many small files, of 20 rows each")
    args = parser.parse_args()
    print(machine(), "\n\nIn brackets: the peer's time / tensormill's.\n")
    print_header("input", "tensormill", "pandas", "DuckDB", "Polars")
    for kind in ("text", "integers"):
        compare(f"{args.rows:,} rows of {kind}", log_file(kind, args.rows, args), kind, args)
    compare(f"{args.files:,} files of 20 rows", small_logs(args.files, args), "text", args)


if __name__ == "__main__":
    main()

"""Seconds to count a CSV log by sender, recipient and month, as whole processes, against pandas."""

import shutil
import statistics

from inputs import THREADS, arguments, log_file, machine, print_header, print_row
from processes import TENSORMILL, python, run

PANDAS = """
import sys, pandas as pd
file, kind, engine = sys.argv[1:]
log = pd.read_csv(file, engine=engine, parse_dates=["time"] if kind == "text" else None)
times = log["time"].to_numpy()
months = (times if kind == "text" else times.astype("M8[s]")).astype("M8[M]").astype("int64")
codes = {name: pd.factorize(log[name])[0] for name in ("sender", "recipient")}
print(len(pd.DataFrame({**codes, "month": months}).groupby([*codes, "month"], sort=False).size()))
"""


def main():
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    args = parser.parse_args()
    print(machine(), "\n")
    print_header(
        "fields", "tensormill", "pandas, C parser", "pandas, Arrow parser", "tensormill / best pandas"
    )
    for kind in ("text", "integers"):
        file = log_file(kind, args.rows, args)
        command = [*TENSORMILL, "ingest", "table", file, "--modes", "sender,recipient,time:month"]
        command += ["--threads", THREADS, "-o", args.work / "log.zarr"]
        rounds = []
        for _ in range(args.rounds):
            shutil.rmtree(args.work / "log.zarr", ignore_errors=True)
            runs = [run(command), *(python(PANDAS, file, kind, engine) for engine in ("c", "pyarrow"))]
            assert f"{int(runs[1][1]):,}" in runs[0][1], "the two disagree on the number of nonzeros"
            rounds.append([seconds for seconds, _ in runs])
        ours, *theirs = map(statistics.median, zip(*rounds, strict=True))
        print_row(kind, *(f"{seconds:.1f}" for seconds in (ours, *theirs)), f"{ours / min(theirs):.2f}")


if __name__ == "__main__":
    main()

"""Seconds from a .tns file through 50 sweeps at rank 32 to a saved model, as whole processes."""

import shutil
import statistics

from inputs import CASES, HELD_OUT, SYNTHETIC, THREADS, arguments, machine, print_header, print_row, tns_file
from processes import TENSORMILL, best_splatt_setting, python, run, splatt

RANK, SWEEPS = 32, 50
JOB = f"""
[defaults]
threads = {THREADS}
[[steps]]
name = "tensor"
command = "ingest tns"
output = "job-x.zarr"
[[steps]]
command = "fit cp"
input = "@tensor"
output = "job-m.zarr"
rank = {RANK}
max_iter = {SWEEPS}
tol = 0
"""
SCRIPT = f"""
import sys, tensormill as tm
x = tm.ingest_tns(sys.argv[1], sys.argv[2], threads={THREADS})
tm.cp(x, {RANK}, max_iter={SWEEPS}, tol=0, threads={THREADS}, output=sys.argv[3])
"""


def contenders(file, args):
    job, tensor, model = args.work / "job.toml", args.work / "job-x.zarr", args.work / "job-m.zarr"
    job.write_text(JOB)
    setting, _ = best_splatt_setting(args.splatt, file, RANK)
    common = ["--threads", THREADS]
    ingest = [*TENSORMILL, "ingest", "tns", file, "-o", tensor, *common]
    fit = [
        *TENSORMILL,
        "fit",
        "cp",
        tensor,
        "--rank",
        RANK,
        "--max-iter",
        SWEEPS,
        "--tol",
        0,
        "-o",
        model,
        *common,
    ]
    whole = [*TENSORMILL, "run", job, "--set", f"tensor.input={file}"]
    return {
        "SPLATT": lambda: splatt(setting, file, RANK, SWEEPS, write_to=args.work / "splatt-").seconds,
        "job file": lambda: run(whole)[0],
        "Python": lambda: python(SCRIPT, file, tensor, model)[0],
        "two commands": lambda: run(ingest)[0] + run(fit)[0],
        "job file, 2 workers": lambda: run([*whole, "--workers", THREADS, "--threads", 1])[0],
    }


def afresh(timer, args):
    """With no earlier output, so that no step is skipped."""
    for store in args.work.glob("job-*.zarr"):
        shutil.rmtree(store)
    return timer()


def main():
    parser = arguments(__doc__, splatt=True)
    parser.add_argument("--cases", nargs="+", default=list(SYNTHETIC), choices=CASES + HELD_OUT)
    args = parser.parse_args()
    print(machine(), "\n")
    for number, case in enumerate(args.cases):
        timers = contenders(tns_file(case, args), args)
        afresh(timers["job file"], args)  # Fills the kernel cache.
        rounds = [[afresh(timer, args) for timer in timers.values()] for _ in range(args.rounds)]
        theirs, *ours = map(statistics.median, zip(*rounds, strict=True))
        if not number:
            print_header("tensor", *timers)
        print_row(case, f"{theirs:.1f}", *(f"{seconds:.1f} ({seconds / theirs:.2f})" for seconds in ours))


if __name__ == "__main__":
    main()

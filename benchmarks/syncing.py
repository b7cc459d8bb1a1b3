"""What syncing costs a small ingest, fit and job: their wall time with it, over that without it.

Runs with and without alternate, as whole processes and as calls in a running one. All is then repeated while
another process keeps writing to the same filesystem. `--work` must lie on the disk that is to be measured.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from io import StringIO

import numpy as np

from inputs import THREADS, arguments, machine, print_header, print_row
from processes import python
from tensormill.cli.main import invoke
from tensormill.store.durability import sync

# Several modules import `sync` by name, so it is switched off by replacing its code.
CODES = {True: sync.__code__, False: (lambda paths: None).__code__}
COMMAND = """
import sys
from tensormill.store.durability import sync
from tensormill.cli.main import main
if sys.argv.pop(1) == "False":
    sync.__code__ = (lambda paths: None).__code__
main()
"""
WRITER = """
import sys
block = bytes(1 << 20)
while True:
    with open(sys.argv[1], "wb") as file:
        for _ in range(int(sys.argv[2])):
            file.write(block)
        print(flush=True)
"""
JOB = """
steps = [
  {name = "x", command = "ingest table", input = "log.csv", modes = "a,b,c", output = "job/x.zarr"},
  {name = "m", command = "fit cp", input = "@x", rank = 5, max_iter = 20, tol = 0, output = "job/m.zarr"},
  {name = "table", command = "export", input = "@m", output = "job/factors.csv"},
]
"""
CASES = {
    "ingest": "ingest table log.csv --modes a,b,c -o x.zarr --overwrite",
    "fit": "fit cp x.zarr --rank 5 --max-iter 20 --tol 0 -o m.zarr --overwrite",
    "job of three steps": "run job.toml --force",
}


def as_process(line, syncs):
    return python(COMMAND, syncs, *line)[0]


def as_call(line, syncs):
    sync.__code__ = CODES[syncs]
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        began = time.perf_counter()
        assert invoke(line) == 0, line
        return time.perf_counter() - began


@contextmanager
def another_writer(megabytes):
    process = subprocess.Popen(
        [sys.executable, "-c", WRITER, "dirty", str(megabytes)], stdout=subprocess.PIPE
    )
    try:
        process.stdout.readline()
        yield
    finally:
        process.kill()
        process.communicate()
        os.remove("dirty")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--dirty", type=int, default=1000, help="MiB that the other process keeps writing")
    parser.set_defaults(rounds=9)
    args = parser.parse_args()
    (folder := args.work.resolve() / "syncing").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    rows = np.random.default_rng(0).integers(0, [200, 200, 24], (args.rows, 3))
    (folder / "log.csv").write_text("a,b,c\n" + "".join(f"a{a},b{b},c{c}\n" for a, b, c in rows))
    (folder / "job.toml").write_text(JOB)
    print(machine(), "\n")
    print_header("work", "run as", "disk", "without, ms", "with, ms", "with / without")
    for disk, load in {"idle": nullcontext(), "busy": another_writer(args.dirty)}.items():
        with load:
            for name, text in CASES.items():
                line = [*text.split(), "--quiet", "--threads", str(THREADS)]
                for kind, timed in {"process": as_process, "call": as_call}.items():
                    timed(line, True)  # Compiles, and leaves an output to replace.
                    pairs = [(timed(line, False), timed(line, True)) for _ in range(args.rounds)]
                    times = [f"{1000 * statistics.median(column):.0f}" for column in zip(*pairs, strict=True)]
                    ratio = statistics.median(synced / plain for plain, synced in pairs)
                    print_row(name, kind, disk, *times, f"{ratio:.3f}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()

"""Running tensormill and its peers as child processes, each with the environment that suits it."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from inputs import THREADS
from tensormill.kernels.compiling import has_wide_registers

TENSORMILL = [sys.executable, "-m", "tensormill"]
SPLATT_SETTINGS = [
    ["--csf=two"],
    ["--csf=all"],
    ["--csf=one"],
    ["--csf=two", "--tile"],
    ["--csf=all", "--tile"],
]
# These two slow a current NumPy, if the machine sets them.
PLAIN = {
    name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
}


def run(command, environment=PLAIN):
    """Wall seconds and standard output."""
    began = time.perf_counter()
    done = subprocess.run(
        list(map(str, command)), env=environment, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - began, done.stdout


def watched(command):
    """Wall seconds, standard output, and the peak resident bytes of the process and of its largest child."""
    began, peaks = time.perf_counter(), {}
    with tempfile.TemporaryFile("w+") as output:
        process = psutil.Popen(list(map(str, command)), env=PLAIN, stdout=output)
        while process.poll() is None:
            with suppress(psutil.Error, OSError, TypeError):  # A process has just ended.
                for own in [process, *process.children()]:
                    status = Path(f"/proc/{own.pid}/status").read_text()
                    peaks[own.pid] = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
            time.sleep(0.1)
        if process.returncode:
            sys.exit(f"{command} failed")
        output.seek(0)
        return (
            time.perf_counter() - began,
            output.read(),
            peaks.pop(process.pid),
            max(peaks.values(), default=0),
        )


def python(code, *args, environment=PLAIN):
    return run([sys.executable, "-W", "ignore", "-c", code, *args], environment)


def splatt(binary, file, rank, sweeps, setting, *, write_to=None):
    """Wall seconds of the process, and its median seconds a sweep."""
    flags, blas_threads = setting
    core = "SkylakeX" if has_wide_registers() else "Haswell"
    environment = PLAIN | {"OPENBLAS_CORETYPE": core, "OPENBLAS_NUM_THREADS": str(blas_threads)}
    output = ["--stem", write_to] if write_to else ["--nowrite"]
    command = [binary, "cpd", file, "-r", rank, "-t", THREADS, "--tol", 0, "-i", sweeps, *flags, *output]
    seconds, text = run(command, environment)
    times = sorted(float(found) for found in re.findall(r"its = +\d+ \(([\d.]+)s\)", text)[1:])
    # Times are printed in whole milliseconds, so short sweeps take the mean of the middle half.
    middle = times[len(times) // 4 : len(times) - len(times) // 4]
    return seconds, statistics.mean(middle) if middle[0] < 0.02 else statistics.median(times)


def best_splatt_setting(binary, file, rank):
    """The fastest of its tensor layouts, and then of one or two BLAS threads; and that sweep's seconds."""
    trials = [(splatt(binary, file, rank, 3, (flags, 1))[1], (flags, 1)) for flags in SPLATT_SETTINGS]
    threaded = (min(trials)[1][0], THREADS)
    seconds, setting = min([*trials, (splatt(binary, file, rank, 3, threaded)[1], threaded)])
    return setting, seconds

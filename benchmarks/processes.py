"""Running tensormill and its peers as child processes, each with the environment that suits it."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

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
                for member in [process, *process.children()]:
                    status = Path(f"/proc/{member.pid}/status").read_text()
                    peaks[member.pid] = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])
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


class SplattSetting(NamedTuple):
    binary: str
    flags: list[str]
    blas_threads: int = 1


class SplattRun(NamedTuple):
    seconds: float
    """Of the whole process."""
    sweep_seconds: float
    relative_error: float


def splatt(setting, file, rank, sweeps, *, write_to=None, seed=1):
    core = "SkylakeX" if has_wide_registers() else "Haswell"
    environment = PLAIN | {"OPENBLAS_CORETYPE": core, "OPENBLAS_NUM_THREADS": str(setting.blas_threads)}
    output = ["--stem", write_to] if write_to else ["--nowrite"]
    command = [setting.binary, "cpd", file, "-r", rank, "-t", THREADS, "--tol", 0, "-i", sweeps]
    seconds, text = run([*command, "--seed", seed, *setting.flags, *output], environment)
    times = sorted(float(found) for found in re.findall(r"its = +\d+ \(([\d.]+)s\)", text)[1:])
    # Times are printed in whole milliseconds, so short sweeps take the mean of the middle half.
    middle = times[len(times) // 4 : len(times) - len(times) // 4]
    sweep = statistics.mean(middle) if middle[0] < 0.02 else statistics.median(times)
    return SplattRun(seconds, sweep, 1 - float(re.search(r"Final fit: (\S+)", text)[1]))


def splatt_binary_file(binaries, file):
    """`file` in SPLATT's own format, which it reads fastest."""
    run([binaries[0], "convert", "-t", "bin", file, file.with_suffix(".bin")])
    return file.with_suffix(".bin")


def best_splatt_setting(binaries, file, rank):
    """The fastest layout, then build, then number of BLAS threads; and a sweep's seconds."""
    sweeps = 3 if file.stat().st_size > 10**7 else 20

    def fastest(settings, *earlier):
        return min(
            [
                *earlier,
                *((splatt(setting, file, rank, sweeps).sweep_seconds, setting) for setting in settings),
            ]
        )

    best = fastest(SplattSetting(binaries[0], flags) for flags in SPLATT_SETTINGS)
    best = fastest([best[1]._replace(binary=other) for other in binaries[1:]], best)
    seconds, setting = fastest([best[1]._replace(blas_threads=THREADS)], best)
    _setting_file(file, rank).write_text(json.dumps(setting))
    return setting, seconds


def known_splatt_setting(binaries, file, rank):
    """The setting that an earlier benchmark found among these builds, or else the best one now."""
    saved = _setting_file(file, rank)
    setting = SplattSetting(*json.loads(saved.read_text())) if saved.exists() else None
    return setting if setting and setting.binary in binaries else best_splatt_setting(binaries, file, rank)[0]


def _setting_file(file, rank):
    return file.with_suffix(f".{rank}.{'wide' if has_wide_registers() else 'narrow'}.json")

"""A tensormill command that notes its progress and scratch, and kills itself or a worker on the way (Linux).

Run as `killed_run.py SETTINGS COMMAND...` by `measured`, in a process group of its own.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from processes import PLAIN


class Measured(NamedTuple):
    seconds: float
    """Of all attempts."""
    processor_seconds: float
    """Of all their processes, up to the last report of progress."""
    stages: dict[str, float]
    kill_seconds: float | None
    """From the kill until the work was further than it had been."""
    scratch: int
    client_memory: int
    worker_memory: int
    result: dict


def evict(folder):
    """Drop the files below `folder`, and no others, from the page cache."""
    for file in filter(Path.is_file, folder.rglob("*")):
        with file.open("rb") as stream:
            os.fdatasync(stream.fileno())  # Pages that are not written yet would stay.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measured(command, output, *, most_stretches, victim=None, stage=None):
    """Run the command from a cold cache. Half way through `stage` the victim, "client" or "worker", dies."""
    notes, seconds = output.with_suffix(".notes"), 0.0
    notes.unlink(missing_ok=True)
    for attempt in [victim, None] if victim == "client" else [victim]:
        evict(output.parent)
        settings = json.dumps([str(output), str(notes), most_stretches, attempt, stage, seconds])
        line = [
            sys.executable,
            __file__,
            settings,
            *map(str, command),
            "-o",
            str(output),
            "--json",
            "--quiet",
        ]
        began = time.monotonic()
        done = subprocess.run(line, env=PLAIN, stdout=subprocess.PIPE, process_group=0, check=False)
        seconds += time.monotonic() - began
        if done.returncode != (-signal.SIGKILL if attempt == "client" else 0):
            sys.exit(f"{command[:2]} ended with {done.returncode}")
    events = list(map(json.loads, notes.read_text().splitlines()))
    notes.unlink()
    steps, stages, before, cost = [event for event in events if "stage" in event], {}, 0.0, None
    for step in steps:
        stages[step["stage"]], before = stages.get(step["stage"], 0) + step["at"] - before, step["at"]
    stages["the rest"] = seconds - before
    if victim:
        kill = next(step for step in steps if step["kills"])
        later = [step for step in steps if step["stage"] == stage and step["at"] > kill["at"]]
        further = next(step for step in later if step["done"] > kill["done"] or step["done"] == step["total"])
        cost = further["at"] - kill["at"]
    peaks = (max(event.get(name, 0) for event in events) for name in ("scratch", "client", "worker"))
    used = {pid: spent for event in events for pid, spent in event["processor"].items()}
    return Measured(seconds, sum(used.values()), stages, cost, *peaks, json.loads(done.stdout))


def _peak_memory(process):
    with suppress(OSError, TypeError):  # It has just ended.
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
    return 0


def _processor_seconds():
    """By process, since the system gives the parent no account of one that is killed with its group."""
    used = {}
    for process in [psutil.Process(), *_workers()]:
        with suppress(psutil.Error):
            used[process.pid] = sum(process.cpu_times()[:2])
    return used


def _workers():
    workers = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            workers += [child] if "spawn_main" in " ".join(child.cmdline()) else []
    return workers


def _scratch_bytes(output):
    total = 0
    for scratch in output.glob("generations/*/scratch"):
        for folder, _, names in os.walk(scratch):
            for name in names:
                with suppress(FileNotFoundError):
                    total += os.stat(f"{folder}/{name}").st_size
    return total


def main():
    from tensormill.cli.main import main as run_command
    from tensormill.ingest.assembly import buckets
    from tensormill.spec.progress import listening
    from tensormill.store.location import Location

    output, notes, buckets.MOST_STRETCHES, victim, fatal_stage, earlier = json.loads(sys.argv.pop(1))
    began = psutil.Process().create_time() - earlier

    def note(**facts):
        usage = {
            "processor": _processor_seconds(),
            "client": _peak_memory(psutil.Process()),
            "worker": max(map(_peak_memory, _workers()), default=0),
        }
        with open(notes, "a") as stream:
            print(json.dumps({"at": time.time() - began, **usage, **facts}), file=stream)

    def measuring_first(remove):
        def measured_remove(place, *args):
            if "scratch" in place.path.removeprefix(output):  # Scratch only grows until something is deleted.
                note(scratch=_scratch_bytes(Path(output)))
            remove(place, *args)

        return measured_remove

    def listen(stage, done, total, _):
        nonlocal victim
        kills = victim if stage == fatal_stage and 2 * done >= total else None
        note(stage=stage, done=done, total=total, kills=kills)
        if kills == "client":
            note(scratch=_scratch_bytes(Path(output)))
            os.killpg(os.getpid(), signal.SIGKILL)
        elif kills:
            _workers()[0].kill()
            victim = None

    Location.remove, Location.remove_files = map(measuring_first, (Location.remove, Location.remove_files))
    with listening(listen):
        run_command()


if __name__ == "__main__":
    main()

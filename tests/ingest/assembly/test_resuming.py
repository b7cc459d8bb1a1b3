"""A killed ingest goes on from its finished tasks, and gives the store of an unbroken run."""

import gzip
import os
import signal
import stat
import subprocess
import sys
import time
import uuid
from collections import Counter
from contextlib import contextmanager
from pkgutil import resolve_name

import numpy as np
import pytest
from distributed import Client, WorkerPlugin

import tensormill as tm
from support import local_cluster
from tensormill.ingest.assembly import build, scanning, task_records
from tensormill.ingest.assembly.shuffle import Run
from tensormill.ingest.assembly.task_records import CheckedFile
from tensormill.ingest.readers import tns
from tensormill.store.location import Location

RESUMABLE = {("ingest.assembly.resuming", "LEAST_BYTES"): 0}
REGROUPED = {("ingest.assembly.buckets", "MOST_STRETCHES"): 2}
OPTIONS = {"modes": "a,b,t:day", "value": "v", "threads": 1}


@pytest.fixture
def log(write, cut):
    """About eight pieces, whose cells have several fractions each, so that the order of sums shows."""
    generator = np.random.default_rng(0)
    rows = zip(*generator.integers(1, 9, (3, 600)), generator.random(600), strict=True)
    cut(2500, 100, RESUMABLE)
    return write("log.csv", "a,b,t,v\n" + "".join(f"p{a},q{b},2024-01-0{t},{v:.9f}\n" for a, b, t, v in rows))


def stored(url):
    """Every file of the only generation."""
    (name,) = set((root := Location.of(url) / "generations").filled_children()) - {"zarr.json"}
    folder = root / name
    return {path.removeprefix(folder.path): Location(folder.fs, path).read() for path in folder.files()}


@contextmanager
def stopped_at(stage, tasks, error=KeyboardInterrupt):
    def stop(name, done, *_):
        if name == stage and done >= tasks:
            raise error("stopped")

    with pytest.raises(error), tm.listening(stop):
        yield


@pytest.fixture
def calls(monkeypatch):
    """Counts of the parts that are parsed and of the pieces that are sorted."""
    counts = Counter()

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: counts.update([name]) or function(*args))

    count(scanning, "_read_bundle")
    count(build, "sort_piece")
    return counts


def test_each_task_is_done_once_over_many_kills(log, cut, calls, tmp_path):
    tm.ingest_table(log, tmp_path / "whole", **OPTIONS)
    needed = calls.copy()
    calls.clear()
    cut(2500, 100, REGROUPED)
    for stage in ("reading", "sorting", "regrouping", "writing"):
        with stopped_at(stage, 2):
            tm.ingest_table(log, tmp_path / "x", **OPTIONS)
    x = tm.ingest_table(log, tmp_path / "x", **OPTIONS | {"threads": 2})
    assert calls == needed
    assert list(x.summary["resumed"]) == ["reading", "sorting", "regrouping", "writing"]
    assert x.summary["remarks"][-1].startswith("resumed an earlier run")
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


@pytest.mark.parametrize(
    "pattern",
    [
        "sources/*/values/c/0",
        "scratch/runs/*",
        "scratch/regrouped/*",
        "scratch/kept/*/*",
        "entries/*/values/c/0",
    ],
)
def test_damaged_work_is_done_again(log, cut, tmp_path, pattern):
    tm.ingest_table(log, tmp_path / "whole", **OPTIONS)
    if "runs" not in pattern:
        cut(2500, 100, REGROUPED)
    with stopped_at("writing", 2):
        tm.ingest_table(log, tmp_path / "x", **OPTIONS)
    first, *others = sorted(tmp_path.glob(f"x/generations/*/{pattern}"))
    content = first.read_bytes()
    first.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    others[-1].unlink()
    assert tm.ingest_table(log, tmp_path / "x", **OPTIONS).summary["resumed"]
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


@pytest.mark.parametrize("change", ["input", "option", "version"])
def test_work_that_no_longer_applies_is_removed_first(log, tmp_path, monkeypatch, change):
    with stopped_at("sorting", 2):
        tm.ingest_table(log, tmp_path / "x", **OPTIONS)
    (draft,) = tmp_path.glob("x/generations/*/")
    if change == "input":
        before = log.stat()
        log.write_text(log.read_text().replace("p1", "p9"))
        os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    elif change == "version":
        monkeypatch.setattr("tensormill.ingest.assembly.resuming.version", lambda _: "9")
    seen = []
    with tm.listening(lambda *_: seen.append(draft.exists())):
        x = tm.ingest_table(log, tmp_path / "x", **OPTIONS, weight="log" if change == "option" else "none")
    assert not any(seen)
    assert "resumed" not in x.summary


def test_small_inputs_and_bad_ones_keep_nothing(log, cut, tmp_path):
    with stopped_at("sorting", 2, tm.InputError):
        tm.ingest_table(log, tmp_path / "x", **OPTIONS)
    cut(2500, 100, {("ingest.assembly.resuming", "LEAST_BYTES"): log.stat().st_size + 1})
    with stopped_at("sorting", 2):
        tm.ingest_table(log, tmp_path / "x", **OPTIONS)
    assert not (tmp_path / "x").exists()


def test_a_run_that_may_be_alive_is_copied_from_and_not_robbed(log, tmp_path):
    url = f"memory://{tmp_path}"
    tm.ingest_table(log, f"{url}/whole", **OPTIONS)
    with stopped_at("writing", 1, tm.RunError):
        tm.ingest_table(log, f"{url}/x", **OPTIONS)
    before = set(Location.of(f"{url}/x").files())
    with stopped_at("writing", 2):
        tm.ingest_table(log, f"{url}/x", **OPTIONS)
    assert before < set(Location.of(f"{url}/x").files())
    assert tm.ingest_table(log, f"{url}/x", **OPTIONS).summary["resumed"]["writing"] >= 2
    assert stored(f"{url}/x") == stored(f"{url}/whole")


def test_an_append_in_a_job_resumes_with_the_permissions_of_its_store(log, write, tmp_path):
    first = write("first.csv", "a,b,t,v\np1,q1,2024-01-01,1\n")
    for name in ("whole", "x"):
        tm.ingest_table(first, tmp_path / name, **OPTIONS)
    tm.ingest_table(log, tmp_path / "whole", **OPTIONS, append=True)
    for path in tmp_path.glob("x/generations/*/**/*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    step = 'command = "ingest table", input = "log.csv", modes = "a,b,t:day", value = "v", append = true'
    job = write("job.toml", f'steps = [{{name = "x", output = "x", {step}}}]')
    with stopped_at("sorting", 2):
        tm.run(job, threads=1)
    (draft,) = tmp_path.glob("x/generations/00000002-*")
    assert stat.S_IMODE(draft.stat().st_mode) == 0o700
    assert tm.run(job)["steps"][0]["result"]["summary"]["resumed"]["sorting"] >= 2
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


@pytest.mark.parametrize("reader", ["tns", "matrix", "text", "ragged"])
def test_every_reader_resumes(reader, write, cut, tmp_path):
    rows, options = np.random.default_rng(0).integers(1, 30, (150, 4)).tolist(), {"threads": 1}
    if reader == "text":
        content = "".join(f"{' '.join(f'word{chr(97 + n % 26)}' for n in row)}\n" for row in rows)
        options["format"] = "lines"
    elif reader == "matrix":
        content = "id,w,x,y,z\n" + "".join(f"r{at},{str(row)[1:-1]}\n" for at, row in enumerate(rows))
    else:
        content = "".join(f"{' '.join(map(str, row))}\n" for row in rows)
        options |= {"modes": "1,2,3", "ragged": True} if reader == "ragged" else {"min_count": 2}
    file = write("input.gz", gzip.compress(content.encode()))
    cut(60_000 if reader == "text" else 800, 60, RESUMABLE)
    ingest = tm.ingest_table if reader == "ragged" else getattr(tm, f"ingest_{reader}")
    ingest(file, tmp_path / "whole", **options)
    with stopped_at("writing", 1):
        ingest(file, tmp_path / "x", **options)
    assert list(ingest(file, tmp_path / "x", **options).summary["resumed"]) == [
        "reading",
        "sorting",
        "writing",
    ]
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


def test_dates_that_are_read_twice_resume(write, cut, tmp_path):
    rows = "".join(f"p{n % 7},0{1 + n % 9}/02/2024\n" for n in range(200))
    file = write("log.csv", f"a,t\n{rows}q,13/02/2024\n")
    cut(1000, 60, RESUMABLE)
    tm.ingest_table(file, tmp_path / "whole", modes="a,t:day")
    with stopped_at("sorting", 1):
        tm.ingest_table(file, tmp_path / "x", modes="a,t:day")
    assert tm.ingest_table(file, tmp_path / "x", modes="a,t:day").summary["resumed"]
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


KILLED = """
import os, signal, sys
import tensormill as tm
from tensormill.ingest.assembly import resuming, scanning
from tensormill.ingest.io import text_files
from tensormill.store import tensors

resuming.LEAST_BYTES, scanning.PIECE_ROWS, tensors.PARTITION_ENTRIES = 0, 100, 100
text_files.CHUNK_BYTES, text_files.READ_BYTES = 2500, 1250
kill = lambda stage, done, *_: (stage, done) == ("sorting", 3) and os.kill(os.getpid(), signal.SIGKILL)
with tm.listening(kill):
    tm.ingest_table(*sys.argv[1:], modes="a,b,t:day", value="v", threads=2)
"""


def test_a_killed_process_is_resumed(log, tmp_path):
    tm.ingest_table(log, tmp_path / "whole", **OPTIONS)
    killed = subprocess.run([sys.executable, "-c", KILLED, log, tmp_path / "x"], check=False, timeout=120)
    assert killed.returncode == -signal.SIGKILL
    assert tm.ingest_table(log, tmp_path / "x", **OPTIONS).summary["resumed"]["sorting"] >= 3
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


def test_a_late_worker_joins_in_and_a_lost_one_costs_only_its_running_task(write, cut, tmp_path):
    class Gated(tns.IndexedRows):
        """Notes who reads each part. The first worker stays in its third until the second has read two."""

        def __call__(self, batch):
            (notes / f"{os.getpid()}-{uuid.uuid4().hex}").touch()
            while os.getpid() == first and len(os.listdir(notes)) >= 3:
                if sum(not name.startswith(f"{first}-") for name in os.listdir(notes)) >= 2:
                    os.kill(first, signal.SIGKILL)
                time.sleep(0.02)
            return super().__call__(batch)

    class Sizes(WorkerPlugin):
        def setup(self, worker):
            resolve_name("tensormill.store.tensors").PARTITION_ENTRIES = 200
            resolve_name("tensormill.ingest.io.text_files").CHUNK_BYTES = 700

    (notes := tmp_path / "notes").mkdir()
    file = write("x.tns", "".join(f"{1 + n % 7} {1 + n % 11} {1 + n % 13} 0.{n}\n" for n in range(600)))
    cut(700, 200, RESUMABLE | REGROUPED)
    tm.ingest_tns(file, tmp_path / "whole")
    parts = len(list(tmp_path.glob("whole/generations/*/sources/*-0")))
    with (
        local_cluster(1) as cluster,
        Client(cluster, set_as_default=False) as client,
        pytest.MonkeyPatch.context() as patch,
    ):
        (first,) = client.run(os.getpid).values()
        client.register_plugin(Sizes())
        patch.setattr(tns, "IndexedRows", Gated)
        with tm.listening(lambda stage, done, *_: stage == "reading" and done and cluster.scale(2)):
            tm.ingest_tns(file, tmp_path / "x", scheduler=cluster.scheduler_address)
    assert len(os.listdir(notes)) == parts + 1
    assert stored(tmp_path / "x") == stored(tmp_path / "whole")


def test_a_record_names_no_other_type_and_no_file_elsewhere(tmp_path):
    draft = Location.of(tmp_path / "draft")
    with pytest.raises(ValueError, match="outside the draft"):
        task_records.decode(task_records.encode(CheckedFile(draft / "../x", ""), draft, []), draft, [])
    with pytest.raises(KeyError, match="Run"):
        task_records.decode(task_records.encode(Run(None, 0, [], []), draft, [Run]), draft, [])

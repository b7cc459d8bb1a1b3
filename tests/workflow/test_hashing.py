"""A job reads an input once to hash it, and once for each step that parses it."""

import os
from collections import Counter

import pytest
from fsspec.implementations.local import LocalFileOpener

import tensormill as tm
from tensormill.store.location import Location

STEP = '{{name = "{0}", command = "ingest table", input = "log.csv", modes = "a,b", output = "{0}.zarr"}}'


@pytest.fixture
def passes(tmp_path, monkeypatch):
    """Run a job of these steps, and return their statuses and how often the log was read."""
    read, read_range = Counter(), Location.read

    def counted(stream, *args):
        read[os.path.basename(stream.path)] += len(content := stream.f.read(*args))
        return content

    def counted_range(file, *args):
        read[file.name] += len(content := read_range(file, *args))
        return content

    def passes(*names):
        (job := tmp_path / "job.toml").write_text(f"steps = [{', '.join(map(STEP.format, names))}]")
        read.clear()
        statuses = [step["status"] for step in tm.run(job, threads=1)["steps"]]
        return statuses, read["log.csv"] / log.stat().st_size

    monkeypatch.setattr(LocalFileOpener, "read", counted)
    monkeypatch.setattr(Location, "read", counted_range)
    monkeypatch.setattr("tensormill.ingest.io.text_files.BLOCK_BYTES", 1 << 14)  # The look at its top.
    (log := tmp_path / "log.csv").write_text("a,b\n" + "a long label,another long label\n" * 100_000)
    return passes


def test_a_step_hashes_once_whether_it_runs_or_not(passes, tmp_path):
    assert passes("x") == (["done"], pytest.approx(2, abs=0.2))
    assert passes("x") == (["skipped"], 1)
    (log := tmp_path / "log.csv").write_text(log.read_text().replace("long", "LONG", 1))
    assert passes("x") == (["done"], pytest.approx(2, abs=0.2))


def test_steps_that_read_one_file_share_its_hash(passes):
    assert passes("x", "y") == (["done"] * 2, pytest.approx(3, abs=0.3))
    assert passes("x", "y") == (["skipped"] * 2, 1)

"""Passes over a tensor that has many partitions run on the threads or workers, with the same results."""

import os
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import tensormill as tm
from support import random_sparse
from tensormill.api.tensor import Tensor
from tensormill.engine.execution.cluster import ClusterExecutor
from tensormill.engine.execution.executor import Executor
from tensormill.engine.execution.resources import Resources
from tensormill.kernels.coordinates import Entries
from tensormill.store.tensors import Each, Measure, MemoryPartition

DENSE = np.rint(10 * random_sparse((14, 12, 9), 0.6))
LABELS = {"who": [f"={row}" for row in range(14)], "what": None, "when": list("abcdefghi")}


@pytest.fixture
def x(spread, tmp_path):
    x = tm.tensor(DENSE, labels=LABELS).save(tmp_path / "x.zarr")
    assert len(x.data.partitions) > 8
    return x


@pytest.fixture
def whole(x):
    """The same tensor in one partition, which the caller reads itself."""
    entries = Entries.joined([part.load() for part in x.data.partitions])
    return Tensor(replace(x.data, partitions=[MemoryPartition(entries, Measure.of(entries))]))


def watched(x, folder, where):
    """Return a view of `x`, and a function that checks where its partitions were read."""
    folder.mkdir()

    def note(entries):
        (folder / f"{os.getpid()} {threading.current_thread().name}").touch()
        return entries

    def check():
        processes, threads = zip(*(file.name.split(" ", 1) for file in folder.iterdir()), strict=True)
        if "scheduler" in where:
            assert len(set(processes)) == 2
            assert str(os.getpid()) not in processes
        else:
            assert any(name.startswith("tensormill") for name in threads)

    return Tensor(x.data.map(note)), check


@pytest.mark.parametrize("name", ["x.csv", "x.tns", "x.parquet"])
def test_an_export_is_formatted_in_tasks_and_written_in_order(x, whole, where, tmp_path, name):
    def written(subject, folder, **options):
        result = tm.export(subject, tmp_path / folder / name, **options)
        assert result["rows"] == x.nnz
        if name.endswith("parquet"):
            return pl.read_parquet(result["files"][0]).drop("run_id").rows()
        run_id = result["run_id"].encode()
        return {file.name: file.read_bytes().replace(run_id, b"") for file in (tmp_path / folder).iterdir()}

    view, check = watched(x, tmp_path / "readers", where)
    assert written(view, "many", **where) == written(whole, "one")
    check()


def test_top_labels_are_summed_in_tasks(x, whole, where, tmp_path):
    view, check = watched(x, tmp_path / "readers", where)
    assert tm.show(view, top=3, **where)["modes"] == {
        mode: [item | {"share": pytest.approx(item["share"], rel=1e-12)} for item in items]
        for mode, items in tm.show(whole, top=3)["modes"].items()
    }
    check()


def test_a_report_is_summed_in_tasks(x, whole, where, tmp_path):
    view, check = watched(x, tmp_path / "readers", where)
    found, expected = tm.figures(view, **where), tm.figures(whole)
    assert list(found) == list(expected)
    for name in ("heaviest", "spread"):
        assert found[name].image("svg") == expected[name].image("svg")
    check()


@pytest.mark.parametrize(("room", "held"), [(0.5, 1), (2.5, 2), (99, 4)])
def test_an_export_holds_no_more_partitions_than_fit_in_the_memory_limit(
    x, tmp_path, monkeypatch, room, held
):
    usable = Resources(1, 4, 10**9, shares_memory=True).usable
    most = max(part.measure.nnz for part in x.data.partitions)
    monkeypatch.setattr("tensormill.analysis.scanning._TASK_BYTES_PER_ENTRY", int(usable / room / most))
    batches, fetch = [], Executor.fetch

    def counted(executor, *nodes, **options):
        batches.append(len(nodes))
        return fetch(executor, *nodes, **options)

    monkeypatch.setattr(Executor, "fetch", counted)
    assert tm.export(x, tmp_path / "x.csv", threads=4, memory_limit=10**9)["rows"] == x.nnz
    assert max(batches) == held


def test_an_export_that_fails_midway_leaves_no_file(x, where, tmp_path):
    def fail(entries, number):
        if number == 5:
            raise tm.InputError("the sixth partition")
        return entries

    view = Tensor(x.data.map(fail, Each(range(len(x.data.partitions)))))
    with pytest.raises(tm.InputError, match="the sixth partition"):
        tm.export(view, tmp_path / "x.csv", **where)
    assert [file.name for file in tmp_path.iterdir()] == ["x.zarr"]


def test_an_interrupted_export_leaves_no_file(x, tmp_path):
    def interrupt(entries, number):
        if number == 5:
            raise KeyboardInterrupt
        return entries

    with pytest.raises(KeyboardInterrupt):
        tm.export(Tensor(x.data.map(interrupt, Each(range(99)))), tmp_path / "x.csv", threads=2)
    assert [file.name for file in tmp_path.iterdir()] == ["x.zarr"]


def test_workers_must_see_the_store(x, cluster, monkeypatch):
    asked = []
    monkeypatch.setattr(ClusterExecutor, "check_sees", lambda _, files: asked.extend(files))
    tm.show(x, scheduler=cluster.scheduler_address)
    assert asked == [x.data.origin.manifest]


def test_a_model_or_a_single_partition_needs_no_dask(tmp_path):
    tm.tensor(DENSE, labels=LABELS).save(tmp_path / "x")
    tm.model([np.eye(2), np.eye(2)]).save(tmp_path / "m")
    code = """
import sys, tensormill as tm
for store in "xm":
    tm.info(store), tm.show(store, workers=2), tm.export(store, f"{store}.csv", workers=2)
tm.export("x", "x.tns")
assert not {"dask", "distributed"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)

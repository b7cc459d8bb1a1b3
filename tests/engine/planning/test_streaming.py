import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse

import tensormill as tm
from support import assert_same_model, on_sweep, random_sparse
from tensormill.engine.execution.resources import Resources
from tensormill.engine.planning.memory_plan import Requirements, plan_memory

DENSE = random_sparse((40, 20, 10))
OPTIONS = {"rank": 3, "max_iter": 9, "tol": 0, "extrapolate": True, "starts": 2}
GB = 10**9


@pytest.fixture(scope="module")
def reference():
    return tm.cp(DENSE, **OPTIONS)


def scattered(shape, count):
    generator = np.random.default_rng(0)
    indices = tuple(generator.integers(0, side, count) for side in shape)
    return tm.tensor(scipy.sparse.coo_array((generator.random(count), indices), shape=shape))


def test_where_things_are_held_does_not_change_the_model(reference, spread, held_in, where, tmp_path):
    assert_same_model(tm.cp(DENSE, **OPTIONS, **where, output=tmp_path / "m.zarr"), reference)
    assert sorted(path.name for path in (tmp_path / "m.zarr").iterdir()) == [
        "commits",
        "generations",
        "zarr.json",
    ]


@pytest.mark.parametrize(
    ("shape", "count", "factors_in"),
    [((300, 300, 300), 1_000_000, "memory"), ((400_000, 50, 50), 400_000, "scratch")],
)
def test_a_fit_stays_within_its_limit(shape, count, factors_in, tmp_path, monkeypatch):
    for name, value in {
        "engine.execution.resources.INTERPRETER_BYTES": 0,
        "engine.planning.memory_plan.LEAST_TASK_BYTES": 0,
        "store.tensors.PARTITION_ENTRIES": 30_000,
        "store.arrays._CHUNK_ELEMENTS": 1 << 17,
    }.items():
        monkeypatch.setattr(f"tensormill.{name}", value)
    x, options = (
        scattered(shape, count).save(tmp_path / "x.zarr"),
        {"rank": 16, "max_iter": 3, "tol": 0, "threads": 2},
    )
    plan = tm.cp(x, **options, memory_limit="30MB", dry_run=True)
    assert (plan["nonzeros_in"], plan["factors_in"]) == ("scratch", factors_in)
    tm.cp(x, **options, memory_limit="30MB", output=tmp_path / "compiled.zarr")
    peaks, models = [], []
    for limit in ("30MB", "8GB"):
        tracemalloc.start()
        models.append(tm.cp(x, **options, memory_limit=limit, output=tmp_path / limit))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < 30e6 < peaks[1]
    assert_same_model(*models)


def test_the_estimate_allows_for_starts_and_extrapolation(monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.resources.INTERPRETER_BYTES", 0)
    x = scattered((100_000, 20, 20), 5000)
    options = {"rank": 16, "max_iter": 9, "tol": 0, "threads": 1, "starts": 2, "extrapolate": True}
    options["init"] = tm.cp(x, **options)
    tracemalloc.start()
    tm.cp(x, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tm.cp(x, **options, dry_run=True)["memory_bytes"]


@pytest.mark.parametrize("held_in", ["streamed"], indirect=True)
@pytest.mark.parametrize("elsewhere", [False, True])
def test_a_twin_that_fails_takes_no_file_of_a_running_fit(reference, held_in, tmp_path, elsewhere):
    options = OPTIONS | {"output": tmp_path / "m.zarr", "scratch": tmp_path / "s" if elsewhere else None}
    twins = []

    def stop(stage, *_):
        if stage.startswith("start"):
            raise ZeroDivisionError

    def run_twin(stage, *_):
        if stage.startswith("start") and not twins:
            with tm.listening(stop), pytest.raises(ZeroDivisionError) as failure:
                tm.cp(DENSE, **options)
            twins.append(failure)

    with tm.listening(run_twin):
        assert_same_model(tm.cp(DENSE, **options), reference)
    assert twins
    assert not list(tmp_path.rglob("strips"))


def test_scratch_files_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr("tensormill.engine.execution.resources.INTERPRETER_BYTES", 0)
    monkeypatch.setattr("tensormill.engine.planning.memory_plan.LEAST_TASK_BYTES", 0)
    files, where = [], {"scratch": tmp_path / "scratch", "output": tmp_path / "m.zarr", "memory_limit": "4MB"}
    with on_sweep(lambda _: files.append(len(list(where["scratch"].rglob("panels/*/*"))))):
        tm.cp(scattered((40_000, 20, 20), 20_000), 8, max_iter=12, tol=0, threads=2, **where)
    assert 0 < max(files[6:]) <= max(files[:3])
    assert not list(where["scratch"].iterdir())


@pytest.mark.parametrize(
    ("shape", "nnz", "resources", "streams"),
    [
        ((10**5,) * 3, 10**7, Resources(1, 8, 16 * GB, True), (False, False)),
        ((10**5,) * 3, 3 * 10**8, Resources(1, 2, 3 * GB, True), (True, False)),
        ((10**5,) * 3, 3 * 10**8, Resources(2, 1, 3 * GB // 2, False), (True, False)),
        ((2 * 10**7, 1000, 1000), 10**8, Resources(2, 1, 3 * GB // 2, False), (True, True)),
    ],
)
def test_what_streams_follows_from_the_sizes(shape, nnz, resources, streams):
    memory_plan = plan_memory(shape, nnz, Requirements(16), resources)
    assert (bool(memory_plan.layer_entries), bool(memory_plan.panel_rows)) == streams
    assert memory_plan.memory <= resources.usable


def test_a_limit_that_is_too_low_is_refused_with_one_that_works(tmp_path):
    with pytest.raises(tm.InputError, match=r"needs at least [\d.]+ MB.*--memory-limit") as refusal:
        tm.cp(DENSE, 3, memory_limit="100MB", output=tmp_path / "m.zarr")
    assert not list(tmp_path.iterdir())
    needed = float(str(refusal.value).partition("at least ")[2].split()[0])
    assert tm.cp(DENSE, 3, max_iter=1, memory_limit=f"{needed + 0.1}MB").rank == 3


@pytest.mark.parametrize("held_in", ["streamed"], indirect=True)
def test_a_disk_that_is_too_small_is_refused(held_in, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(tm.InputError, match=r"scratch files.*0.0 MB free: pass --scratch"):
        tm.cp(DENSE, 3)


@pytest.mark.parametrize("held_in", ["streamed"], indirect=True)
def test_a_cut_scratch_file_is_an_error(held_in, tmp_path):
    def cut(_):
        next(tmp_path.rglob("strips/*/0-0")).write_bytes(b"cut")

    with on_sweep(cut), pytest.raises(tm.RunError, match="scratch file"):
        tm.cp(DENSE, 3, scratch=tmp_path)


def test_a_dry_run_writes_nothing_and_gives_the_traffic(spread, cluster, tmp_path):
    x = random_sparse((600, 500, 2), 0.004)
    plan = tm.cp(x, 8, dry_run=True, output=tmp_path / "m.zarr", scheduler=cluster.scheduler_address)
    assert plan["grid"] == [2, 1, 1]
    assert plan["network_bytes_per_sweep"] == 2 * (500 + 2) * 8 * 8
    assert not list(tmp_path.iterdir())


def test_large_factors_stay_in_their_store_and_can_start_a_fit(tmp_path, monkeypatch, where):
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 21)
    first = tm.cp(DENSE, 3, max_iter=4, tol=0, solver="plain", output=tmp_path / "m.zarr", **where)
    assert not isinstance(first.data.factors[0], np.ndarray)
    second = tm.cp(
        DENSE, 3, max_iter=4, tol=0, init=first, output=tmp_path / "m.zarr", overwrite=True, **where
    )
    assert_same_model(second, tm.cp(DENSE, 3, max_iter=8, tol=0, solver="plain"))

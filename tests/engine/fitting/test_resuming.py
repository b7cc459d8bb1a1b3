"""Whatever stops a fit, running it again ends in the model of an undisturbed run."""

import errno
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import psutil
import pytest
from distributed import Client

import tensormill as tm
from support import assert_same_model, local_cluster, on_sweep, random_sparse
from tensormill.engine.arrays import layout
from tensormill.engine.arrays.blocks import Blocks, PerStrip
from tensormill.engine.execution.graph import small
from tensormill.engine.fitting.checkpoints import Checkpoints
from tensormill.engine.fitting.loop import Algorithm, iterate
from tensormill.engine.fitting.state import SAVED_TYPES, Saved, State, gather
from tensormill.engine.fitting.workspace import remove_checkpoints, resumable
from tensormill.engine.planning.memory_plan import Requirements
from tensormill.spec.options.fit import FitOptions
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import CHECKPOINT, drafting
from tensormill.store.location import Location

pytestmark = pytest.mark.usefixtures("spread")
DENSE = random_sparse((20, 15, 10))
OPTIONS = {"rank": 3, "max_iter": 12, "tol": 0, "extrapolate": True}

# Sends itself a signal at the given call of the given function.
DISTURBED = """
import itertools, os, pkgutil, sys
from tensormill.cli.main import main
from tensormill.engine.planning import plan

if __name__ == "__main__":
    target, when, number = sys.argv[1].rsplit(".", 1), int(sys.argv[2]), int(sys.argv[3])
    owner = pkgutil.resolve_name("tensormill." + target[0])
    original, calls = getattr(owner, target[1]), itertools.count(1)

    def disturbed(*args, **options):
        if next(calls) == when:
            os.killpg(0, number)
        return original(*args, **options)

    setattr(owner, target[1], disturbed)
    plan.SERIAL_SECONDS = dict.fromkeys(plan.SERIAL_SECONDS, 0)
    del sys.argv[1:4]
    main()
"""


class StoppedError(Exception):
    pass


@pytest.fixture(scope="module")
def reference():
    return tm.cp(DENSE, **OPTIONS)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "m.zarr"


def stop_after(sweeps, x=DENSE, **options):
    """Fail in the given sweep, counted over all starts, with a checkpoint of the one before."""
    seen = []

    def listener(stage, *_):
        seen.extend([stage] * stage.startswith(("fitting", "start")))
        if len(seen) == sweeps:
            raise StoppedError

    with tm.listening(listener), pytest.raises(StoppedError):
        tm.cp(x, **OPTIONS | options, checkpoint_seconds=0)


def resumed_after(model):
    return tm.info(model).get("resumed_from", {}).get("sweep")


def assert_unfinished(output):
    with pytest.raises(tm.InputError, match=r"unfinished|does not exist"):
        tm.open(output)


def disturb(tmp_path, *how, flags=()):
    tm.tensor(DENSE).save(tmp_path / "x.zarr")
    line = [
        "fit",
        "cp",
        "x.zarr",
        "-o",
        "m.zarr",
        "--rank=3",
        "--max-iter=12",
        "--tol=0",
        "--extrapolate",
        *flags,
    ]
    arguments = [sys.executable, "-c", DISTURBED, *map(str, how), *line]
    return subprocess.run(
        arguments, cwd=tmp_path, capture_output=True, text=True, start_new_session=True, check=False
    )


def test_a_fit_goes_on_under_any_plan(reference, output, held_in, where):
    stop_after(9, output=output, **where)
    assert_unfinished(output)
    sweeps = []
    with on_sweep(sweeps.append):
        model = tm.cp(DENSE, **OPTIONS, output=output, threads=3)
    assert sweeps == [9, 10, 11, 12]
    assert_same_model(model, reference)
    np.testing.assert_allclose(model.history["objective"], reference.history["objective"])
    assert not (output / "checkpoints").exists()


def test_earlier_starts_are_not_repeated(output):
    stop_after(29, output=output, starts=4)
    model, expected = tm.cp(DENSE, **OPTIONS, starts=4, output=output), tm.cp(DENSE, **OPTIONS, starts=4)
    assert tm.info(model)["resumed_from"] == {"start": 2, "sweep": 4}
    assert tm.info(model)["start_objectives"] == tm.info(expected)["start_objectives"]
    assert_same_model(model, expected, tolerance=0)


@pytest.mark.parametrize("change", ["seed", "ridge", "dtype", "values", "init"])
def test_other_data_or_options_never_resume(change, output):
    starts = [tm.cp(DENSE, 3, seed=seed, max_iter=1) for seed in range(2)]
    stop_after(5, output=output, init=starts[0])
    x = np.where(DENSE.max() == DENSE, 1.0, DENSE) if change == "values" else DENSE
    changes = {"seed": 1, "ridge": 0.1, "dtype": "float32", "init": starts[1]}
    options = OPTIONS | {"init": starts[0]} | {name: changes[name] for name in changes.keys() & {change}}
    model = tm.cp(x, **options, output=output)
    assert resumed_after(model) is None
    assert_same_model(model, tm.cp(x, **options), tolerance=0)


def test_a_damaged_checkpoint_is_reported_and_not_used(reference, output):
    stop_after(5, output=output)
    next(output.glob("checkpoints/*/generations/*/panels_0/c/0/0")).unlink()
    with pytest.warns(tm.TensormillWarning, match="starting again.*panels_0"):
        assert_same_model(tm.cp(DENSE, **OPTIONS, output=output), reference)


def test_the_old_model_opens_until_the_new_one_is_whole(reference, output):
    old = tm.cp(DENSE, 2, max_iter=1, output=output)
    stop_after(5, output=output, overwrite=True)
    assert_same_model(tm.open(output), old, tolerance=0)
    model = tm.cp(DENSE, **OPTIONS, output=output, overwrite=True)
    assert resumed_after(model) == 4
    assert_same_model(model, reference)


@pytest.mark.parametrize(
    ("function", "call", "last_saved"),
    [
        ("models.shared.least_squares.gram_inverse", 14, 4),
        ("store.arrays:StoredArray.write_chunk", 16, 2),
        ("store.generations:Draft._create_commit", 4, 3),
        ("store.models.write_modes", 1, 12),
        ("store.generations:Draft._create_commit", 13, 12),
    ],
    ids=["sweep", "checkpoint", "checkpoint's commit", "final write", "final commit"],
)
def test_a_killed_client(reference, tmp_path, output, function, call, last_saved):
    done = disturb(tmp_path, function, call, signal.SIGKILL.value, flags=["--checkpoint-seconds=0"])
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert_unfinished(output)
    model = tm.cp(tmp_path / "x.zarr", **OPTIONS, output=output)
    assert resumed_after(model) == last_saved
    assert_same_model(model, reference)
    assert len(list(output.glob("*/*/"))) == 2, "one commit and one generation"


@pytest.mark.parametrize("flags", [[], ["--workers=2"]], ids=["threads", "workers"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_every_finished_sweep(reference, tmp_path, output, number, flags):
    done = disturb(tmp_path, "engine.fitting.loop._sweep", 6, number.value, flags=flags)
    assert done.returncode == 128 + number, done.stderr
    assert "Traceback" not in done.stderr
    model = tm.cp(tmp_path / "x.zarr", **OPTIONS, output=output)
    assert resumed_after(model) == 5
    assert_same_model(model, reference)


@pytest.mark.parametrize("full_from", ["checkpoints", "factor_1"])
def test_a_full_disk(reference, output, monkeypatch, full_from):
    write, sweeps = StoredArray.write_chunk, []

    def failing(array, *args):
        if len(sweeps) > 4 and full_from in str(array.generation / array.path):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(array, *args)

    with monkeypatch.context() as patch, on_sweep(sweeps.append), pytest.raises(OSError, match="No space"):
        patch.setattr(StoredArray, "write_chunk", failing)
        tm.cp(DENSE, **OPTIONS, output=output, checkpoint_seconds=0)
    assert_unfinished(output)
    model = tm.cp(DENSE, **OPTIONS, output=output)
    assert resumed_after(model) >= 4
    assert_same_model(model, reference)


def test_a_worker_killed_in_mid_sweep(reference, output, held_in):
    with local_cluster() as private:
        victim = psutil.Process(private.workers[0].pid)

        def kill_soon(sweep):
            if sweep == 5:
                threading.Timer(0.03, os.kill, (victim.pid, signal.SIGKILL)).start()

        with on_sweep(kill_soon):
            model = tm.cp(
                DENSE, **OPTIONS, output=output, checkpoint_seconds=1, scheduler=private.scheduler_address
            )
        assert not victim.is_running()
    assert_same_model(model, reference)


def test_workers_that_join_are_put_to_work(reference, output, monkeypatch):
    blocks, choose = [], layout.choose_plan

    def recording(*args):
        blocks.append(len((plan := choose(*args)).cells))
        return plan

    monkeypatch.setattr(layout, "choose_plan", recording)
    with local_cluster(workers=1) as private, Client(private) as client:

        def resize(sweep):
            if sweep == 8:  # So far, it has waited for the lost worker to be restarted.
                assert blocks == [1, 2]
                monkeypatch.setattr("tensormill.engine.execution.membership.RETURN_SECONDS", 0)
            if count := {3: 2, 6: 1}.get(sweep):
                private.scale(count)
                while len(client.nthreads()) != count:
                    time.sleep(0.05)

        with on_sweep(resize):
            model = tm.cp(DENSE, **OPTIONS, output=output, checkpoint_seconds=0)
    assert blocks == [1, 2, 1]
    assert_same_model(model, reference)


@contextmanager
def dask_processes(file):
    """A scheduler and one worker, as `dask scheduler` and `dask worker` start them."""
    common = [
        "--scheduler-file",
        file,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    flags = {"scheduler": ["--port", "0"], "worker": ["--no-nanny", "--nthreads", "2"]}
    processes = {
        name: subprocess.Popen([sys.executable, "-m", "dask", name, *common, *extra])
        for name, extra in flags.items()
    }
    try:
        with Client(scheduler_file=file, set_as_default=False, timeout=120) as client:
            client.wait_for_workers(1)
            address = client.scheduler.address
        yield address, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


@pytest.mark.parametrize("lost", ["scheduler", "worker"])
def test_a_lost_cluster_is_an_error_and_a_new_one_goes_on(
    reference, tmp_path, output, cluster, monkeypatch, lost
):
    monkeypatch.setattr("tensormill.engine.execution.roster.WORKER_WAIT_SECONDS", 1)
    with (
        dask_processes(str(tmp_path / "scheduler.json")) as (address, processes),
        on_sweep(lambda sweep: sweep == 5 and processes[lost].kill()),
        pytest.raises(tm.RunError, match=lost),
    ):
        tm.cp(DENSE, **OPTIONS, output=output, checkpoint_seconds=0, scheduler=address)
    assert_unfinished(output)
    model = tm.cp(DENSE, **OPTIONS, output=output, scheduler=cluster.scheduler_address)
    # Workers can still save the fifth sweep just after the scheduler has gone.
    assert resumed_after(model) in {"worker": [4], "scheduler": [4, 5]}[lost]
    assert_same_model(model, reference)


class Tally(Saved):
    sweeps: np.ndarray
    by_name: dict


class Halves(State):
    values: PerStrip
    tallies: list[Tally]


@dataclass
class Halving(Algorithm[Halves, list[Tally]]):
    """A model whose state is a number per nonzero, as a sampler's is."""

    x: Blocks
    noise = 0.0

    def start(self, number):
        return Halves(self.x.map(lambda strip: np.abs(strip.values), 0), [])

    def step(self, state, sweep):
        values = self.x.map(lambda _, part: part / 2, 0, state.values)
        total = self.x.map(lambda _, part: part.sum(), 0, values).total()
        tally = Tally(np.arange(sweep + 1), {"total": total, "rows": self.x.axes[0].random(2, (sweep,))})
        metrics = small(lambda total: {"objective": float(total)}, total)
        return Halves(values, [*state.tallies, tally], metrics=metrics)

    def answer(self, state):
        return state.tallies


@contextmanager
def halving(output, threads=2):
    options = FitOptions(rank=1, max_iter=6, tol=0, checkpoint_seconds=0, threads=threads)
    with resumable(options, Location.of(output), "key") as work:
        x = layout.lay_out(tm.tensor(DENSE).data, Requirements(1), work)
        yield iterate(Halving(x), options, work), x, work.executor


@pytest.fixture
def stopped(output):
    """An output with a checkpoint of three sweeps of `Halving`."""

    def stop(sweep):
        if sweep == 4:
            raise StoppedError

    with on_sweep(stop), pytest.raises(StoppedError), halving(output):
        pass
    return output


@pytest.mark.parametrize(("threads", "resumes"), [(2, True), (3, False)])
def test_state_per_strip_resumes_only_on_the_same_strips(stopped, threads, resumes):
    with halving(stopped, threads) as (outcome, x, _):
        assert ("resumed_from" in outcome.metrics) == resumes
        assert outcome.metrics["objective"] == pytest.approx(np.abs(DENSE).sum() * x.scale / 2**6)


def test_a_checkpoint_restores_nested_types(stopped):
    with halving(stopped) as (outcome, x, executor):
        assert outcome.metrics["resumed_from"]["sweep"] == 3
        assert [type(tally) for tally in outcome.results] == [Tally] * 6
        for sweep, tally in enumerate(outcome.results):
            np.testing.assert_array_equal(tally.sweeps, np.arange(sweep + 1))
            assert gather(tally.by_name["total"], executor) == outcome.history["objective"][sweep]
            expected = x.axes[0].random(2, (sweep,))
            np.testing.assert_array_equal(*gather([tally.by_name["rows"], expected], executor))


def test_a_checkpoint_of_an_unknown_type_is_reported_and_not_used(stopped, monkeypatch):
    monkeypatch.delitem(SAVED_TYPES, Tally.saved_name())
    with pytest.warns(tm.TensormillWarning, match="starting again.*Tally"), halving(stopped) as (outcome, *_):
        assert "resumed_from" not in outcome.metrics


def test_a_checkpoint_of_untyped_state_is_reported_and_not_used(reference, output):
    stop_after(5, output=output)
    (folder,) = (output / "checkpoints").iterdir()
    position = [[], None, {"dict": {"factors": []}}, {"dict": {"sweep": [1]}}, False]
    with drafting(Location.of(folder), CHECKPOINT, overwrite=True) as draft:
        draft.commit({"state": position, "layout": None}, [])
    with pytest.warns(tm.TensormillWarning, match="starting again"):
        assert_same_model(tm.cp(DENSE, **OPTIONS, output=output), reference)


def test_a_checkpoint_that_another_run_removes_names_that_run(output, where, monkeypatch):
    stop_after(5, output=output)
    resume = Checkpoints.resume

    def overtaken(checkpoints, x):
        saved = resume(checkpoints, x)
        remove_checkpoints(Location.of(output))
        return saved

    monkeypatch.setattr(Checkpoints, "resume", overtaken)
    with pytest.raises(tm.OutputExistsError, match="another run of this same fit"):
        tm.cp(DENSE, **OPTIONS, output=output, **where)

"""What killed runs leave is deleted; what live runs write, and data that lost its commit, is not."""

import errno
import fcntl
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tensormill as tm
from support import cells, on_sweep
from tensormill.cli.main import invoke
from tensormill.store import leases
from tensormill.store.files import Staged
from tensormill.store.generations import Draft, drafting
from tensormill.store.location import Location
from tensormill.store.scratch import scratch_beside
from tensormill.store.tensors import commit_tensor

FIT = {"rank": 1, "max_iter": 1, "tol": 0}
RIVAL = """
import sys
from contextlib import ExitStack
from tensormill.store.files import Staged
from tensormill.store.generations import drafting
from tensormill.store.location import Location
from tensormill.store.scratch import scratch_beside, temporary_folder

with ExitStack() as stack:
    enter, at = stack.enter_context, Location.of
    stores = {"x.zarr": "tensor", "m.zarr": "model", "m.zarr/checkpoints/other": "checkpoint"}
    places = [enter(drafting(at(name), kind, overwrite=True)).scratch for name, kind in stores.items()]
    for place in [*places, enter(scratch_beside(at("scratch/tensormill"))), enter(temporary_folder())]:
        (place / "large").write(b"left")
    stream = enter(enter(Staged(at("out/monday.csv"))).writing(at("out/monday.csv")))
    stream.write(b"left")
    stream.flush()
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    for name, row in {"1.csv": "x,y,z", "2.csv": "u,v,w"}.items():
        Path(name).write_text(f"a,b,c\n{row}\n")


def left():
    return [file for file in Path().rglob("*") if file.is_file() and file.read_bytes() == b"left"]


def age(folder, seconds):
    for path in (folder, *Path(folder).rglob("*")):
        os.utime(path, (time.time() - seconds,) * 2)


def begin_and_stop(url):
    with pytest.raises(KeyboardInterrupt), drafting(Location.of(url), "tensor", overwrite=True):
        raise KeyboardInterrupt


def test_a_rerun_first_frees_what_a_killed_run_left_and_spares_a_live_one():
    def stop(_):
        raise KeyboardInterrupt

    def use_each_place():
        """No store is committed, so that the room is seen to be freed beforehand."""
        begin_and_stop("x.zarr")
        with pytest.raises(KeyboardInterrupt), on_sweep(stop):
            tm.cp(x, output="m.zarr", scratch="scratch", **FIT | {"max_iter": 9})
        tm.export(tm.cp(x, **FIT), "out/tuesday.csv", overwrite=True)

    x = tm.ingest_table("1.csv", "x.zarr", modes="a,b,c")
    with subprocess.Popen(
        [sys.executable, "-c", RIVAL], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as rival:
        try:
            rival.stdout.readline()
            age(".", 2 * leases.UNLEASED_SECONDS)  # On its own machine, even a frozen run is known to live.
            use_each_place()
            assert len(left()) == 6
        finally:
            rival.kill()
    use_each_place()
    assert left() == []
    assert [os.listdir(name) for name in ("out", "scratch", "tmp")] == [["tuesday.csv"], [], []]
    assert cells(tm.open("x.zarr")) == {("x", "y", "z"): 1}


@pytest.mark.parametrize(
    ("lease", "seconds"), [(b"another-host", leases.SILENCE_SECONDS), (None, leases.UNLEASED_SECONDS)]
)
def test_another_machine_or_an_earlier_version_is_judged_by_its_silence(lease, seconds):
    tm.tensor([[1]]).save("x.zarr")
    draft, partial = Path("x.zarr/generations/00000002-0123456789ab"), Path(".x.csv.0123abcd.partial")
    for folder in (draft / "scratch", partial):
        folder.mkdir(parents=True)
        (folder / "large").write_bytes(b"left")
    shutil.copy("x.zarr/commits/zarr.json", draft)
    for folder in (draft, partial) if lease else ():
        (folder / "lease").write_bytes(lease)
    Path(".theirs.0123abcd.partial").write_bytes(b"left")
    for silence, count in ((seconds - 60, 3), (seconds + 60, 1)):
        age(".", silence)
        begin_and_stop("x.zarr")
        tm.export("x.zarr", "x.csv", overwrite=True)
        assert len(left()) == count


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_a_lease_without_a_lock_is_kept_fresh(tmp_path, monkeypatch, scheme):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(leases, "RENEWAL_SECONDS", 0.01)
    with scratch_beside(Location.of(f"{scheme}{tmp_path}/x.csv")) as scratch:
        first = (lease := scratch.parent / "lease").modified
        while lease.modified == first:
            time.sleep(0.01)
        assert not leases.is_abandoned(scratch.parent)
    assert not lease.exists()


def test_two_exports_to_one_folder_leave_each_other_alone():
    with Staged(target := Location.of("x.csv")) as staged:
        with staged.writing(target) as stream:
            stream.write(b"slow")
        tm.export(tm.tensor([[1]]), "x.csv")
        staged.publish(lambda _: True)
    assert Path("x.csv").read_bytes() == b"slow"


def test_a_run_that_was_killed_just_before_its_commit_has_lost_nothing(monkeypatch):
    def copy_and_stop(*_):
        shutil.copytree("x.zarr", "killed.zarr")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Draft, "_create_commit", copy_and_stop)
        tm.ingest_table("1.csv", "x.zarr", modes="a,b,c")
    assert cells(tm.ingest_table("2.csv", "killed.zarr", modes="a,b,c", append=True)) == {("u", "v", "w"): 1}


LOSSES = {
    "all": lambda store: (store / "commits").remove(),
    "the last": lambda store: (store / "commits/00000002").remove(),
    "emptied": lambda store: (store / "commits/00000002/zarr.json").write(b""),
}


@pytest.mark.parametrize("scheme", ["", "memory://"])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_store_that_lost_its_commit_is_refused_until_it_is_repaired(tmp_path, loss, scheme):
    url = f"{scheme}{tmp_path}/x.zarr"
    for _ in range(2):
        tm.ingest_table("1.csv", url, modes="a,b,c", overwrite=True)
    LOSSES[loss](Location.of(url))
    age(".", 2 * leases.UNLEASED_SECONDS)
    for attempt in (
        lambda: tm.ingest_table("2.csv", url, modes="a,b,c", append=True),
        lambda: tm.ingest_table("2.csv", url, modes="a,b,c"),
        lambda: tm.cp(url, **FIT),
    ):
        with pytest.raises(tm.DamagedStoreError, match=r"tensormill info \S+ --repair") as caught:
            attempt()
    with pytest.raises(tm.OutputExistsError, match="holds a tensor"):
        tm.cp([[[1]]], output=url, overwrite=True, **FIT)
    begin_and_stop(url)
    assert invoke(str(caught.value).split("`")[1].split()[1:]) == 0
    x = tm.ingest_table("2.csv", url, modes="a,b,c", append=True)
    assert cells(x) == {("x", "y", "z"): 1, ("u", "v", "w"): 1}
    assert tm.info(url, verify=True)["verified"]


def test_overwrite_replaces_a_store_that_lost_its_commits_and_repair_vouches_for_no_damage():
    tm.tensor([[1]]).save("x.zarr")
    shutil.rmtree("x.zarr/commits")
    next(Path().rglob("values/c/0")).unlink()
    with pytest.raises(tm.DamagedStoreError, match="values/c/0: it is missing"):
        tm.info("x.zarr", repair=True)
    with drafting(Location.of("x.zarr"), "tensor", overwrite=True) as draft:
        commit_tensor(draft, tm.tensor([[2]]).data)
    assert tm.open("x.zarr").norm == 2
    assert len(list(Path("x.zarr").glob("generations/*/"))) == 1


@pytest.mark.parametrize("lost", ["x.zarr", "m.zarr"])
def test_a_job_names_the_remedy_and_is_up_to_date_after_it(lost):
    Path("job.toml").write_text("""steps = [
{name = "x", command = "ingest table", input = "1.csv", modes = "a,b,c", append = true, output = "x.zarr"},
{name = "m", command = "fit cp", input = "@x", rank = 1, output = "m.zarr"}]""")
    tm.run("job.toml")
    shutil.rmtree(f"{lost}/commits")
    with pytest.raises(tm.InputError, match=f"{lost} --repair"):
        tm.run("job.toml")
    tm.info(lost, repair=True)
    assert [step["status"] for step in tm.run("job.toml")["steps"]] == ["skipped"] * 2

"""What a disk holds when the power goes: a copy of the image of a filesystem that is still mounted."""

import errno
import fcntl
import os
import posix
import shutil
import stat
import subprocess
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import pytest

import tensormill as tm
from support import assert_same_model, cells, on_sweep, random_sparse
from tensormill.store import retention
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import drafting
from tensormill.store.location import Location

FIT = {"rank": 2, "max_iter": 4, "tol": 0}
JOB = """
steps = [
  {name = "x", command = "ingest table", input = "log.csv", modes = "a,b", output = "out/x.zarr"},
  {name = "table", command = "export", input = "@x", output = "out/x.csv"},
]
"""


@pytest.fixture(autouse=True)
def syncing(monkeypatch):
    monkeypatch.setattr(os, "fsync", posix.fsync)


class Disk:
    def __init__(self, folder, stack):
        self._folder, self._stack, self._numbers = folder, stack, count()
        with (image := folder / "image").open("wb") as file:
            file.truncate(16 << 20)
        try:
            subprocess.run(["mkfs.ext4", "-q", "-b", "4096", image], check=True, capture_output=True)
            self.root = self._mount(image)
        except (OSError, subprocess.CalledProcessError) as error:
            pytest.skip(f"cannot mount an ext4 image here: {getattr(error, 'stderr', error)}")

    def _mount(self, image):
        (place := image.with_suffix(".mounted")).mkdir()
        self._stack.callback(image.unlink)
        # The journal is never committed on a timer, which would hide a missing sync now and then.
        subprocess.run(["mount", "-o", "loop,commit=600", image, place], check=True, capture_output=True)
        self._stack.callback(subprocess.run, ["umount", "--lazy", place], check=True)
        return place

    def after_cut(self, *, journal_written=False):
        """The root after a restart. A written journal keeps new names and deletions, but not the data."""
        if journal_written:
            with (self.root / f"other-{next(self._numbers)}").open("wb") as file:
                os.fsync(file.fileno())
        copy = shutil.copyfile(self._folder / "image", self._folder / f"copy-{next(self._numbers)}")
        return self._mount(copy)

    def after_cuts(self):
        return [self.after_cut(), self.after_cut(journal_written=True)]


@pytest.fixture
def disk(tmp_path):
    with ExitStack() as stack:
        yield Disk(tmp_path, stack)


def test_an_append_is_whole_before_the_old_generation_goes(disk, tmp_path, monkeypatch, where):
    store, roots, remove = "new/folders/x.zarr", [], retention.remove_generation
    for night, row in enumerate(["x,y", "v,w"]):
        (tmp_path / f"{night}.csv").write_text(f"a,b\n{row}\n")
    tm.ingest_table(tmp_path / "0.csv", disk.root / store, modes="a,b", **where)
    assert cells(tm.open(disk.after_cut() / store)) == {("x", "y"): 1}

    def cut_and_remove(*args, **options):
        roots.append(disk.after_cut())
        remove(*args, **options)

    monkeypatch.setattr(retention, "remove_generation", cut_and_remove)
    tm.ingest_table(tmp_path / "1.csv", disk.root / store, modes="a,b", append=True, **where)
    assert len(roots) == 1
    for root in (*roots, disk.after_cut(journal_written=True)):
        assert tm.info(root / store, verify=True)["verified"]
        assert cells(tm.open(root / store)) == {("x", "y"): 1, ("v", "w"): 1}


def test_an_export_and_its_maps_are_whole(disk):
    x = tm.tensor([[1, 2]], labels=[["a"], ["b", "c"]])
    files = [Path(name) for name in tm.export(x, disk.root / "new/x.tns")["files"]]
    assert len(files) == 3
    for root in disk.after_cuts():
        assert [(root / "new" / file.name).read_bytes() for file in files] == list(
            map(Path.read_bytes, files)
        )


def test_a_fit_goes_on_from_its_checkpoint(disk):
    dense, roots = random_sparse((6, 5, 4)), []
    with on_sweep(lambda sweep: sweep == 3 and roots.extend(disk.after_cuts())):
        whole = tm.cp(dense, output=disk.root / "m.zarr", checkpoint_seconds=0, **FIT)
    for root in roots:
        model = tm.cp(dense, output=root / "m.zarr", **FIT)
        assert tm.info(root / "m.zarr", verify=True)["resumed_from"]["sweep"] == 2
        assert_same_model(model, whole)
    assert_same_model(tm.open(disk.after_cut() / "m.zarr"), whole)


def test_a_job_keeps_its_record_and_knows_its_outputs(disk):
    (disk.root / "log.csv").write_text("a,b\nx,y\n")
    (disk.root / "job.toml").write_text(JOB)
    tm.run(disk.root / "job.toml")
    for root in disk.after_cuts():
        assert tm.status(root / "out/.tensormill/runs")["status"] == "done"
        for name in ("log.csv", "job.toml"):
            shutil.copyfile(disk.root / name, root / name)
        assert tm.run(root / "job.toml")["status"] == "done"


def test_a_first_run_that_is_cut_short_can_be_run_again(disk):
    with drafting(Location.of(disk.root / "x.zarr"), "tensor", overwrite=False):
        store = disk.after_cut(journal_written=True) / "x.zarr"
    assert (store / "zarr.json").read_bytes() == b""
    tm.tensor([[1, 2]]).save(store)
    assert tm.info(store, verify=True)["nnz"] == 2


@pytest.mark.parametrize("as_job", [False, True])
def test_a_disk_that_a_killed_ingest_filled_is_freed_by_the_next(disk, as_job):
    (disk.root / "log.csv").write_text("a,b\nx,y\n")
    (disk.root / "job.toml").write_text(JOB)
    with (
        drafting(Location.of(disk.root / "out/x.zarr"), "tensor", overwrite=False) as draft,
        (draft.scratch / "large").create() as large,
    ):
        for size in (1 << 20, 1 << 12):
            with suppress(OSError):
                while True:
                    os.write(large.fileno(), bytes(size))
        subprocess.run(["sync", "--file-system", disk.root], check=True)
        root = disk.after_cut()
    with pytest.raises(OSError, match="No space"):
        (root / "probe").write_bytes(bytes(1 << 20))
    if as_job:
        tm.run(root / "job.toml")
    else:
        tm.ingest_table(root / "log.csv", root / "out/x.zarr", modes="a,b")
    assert cells(tm.open(root / "out/x.zarr")) == {("x", "y"): 1}


def fail_syncs(monkeypatch, number, is_failing):
    def fsync(descriptor):
        if is_failing(os.fstat(descriptor)):
            raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", fsync)


@pytest.mark.parametrize("number", [errno.EINVAL, errno.EBADF, errno.ENOTSUP])
def test_a_filesystem_may_refuse_to_sync_folders(tmp_path, monkeypatch, number):
    fail_syncs(monkeypatch, number, lambda status: stat.S_ISDIR(status.st_mode))
    assert tm.export(tm.tensor([[1, 2]]).save(tmp_path / "x.zarr"), tmp_path / "x.csv")["rows"] == 2


def test_a_failed_sync_keeps_what_was_there(tmp_path, monkeypatch):
    tm.export(tm.tensor([[1]]).save(store := tmp_path / "x.zarr"), table := tmp_path / "x.csv")
    before = sorted(tmp_path.rglob("*")), table.read_bytes()
    fail_syncs(monkeypatch, errno.EIO, lambda status: stat.S_ISREG(status.st_mode))
    with pytest.raises(OSError, match=r"Input/output error.*x\.zarr"):
        tm.tensor([[2]]).save(store, overwrite=True)
    with pytest.raises(OSError, match="Input/output error"):
        tm.export(tm.tensor([[2]]), table, overwrite=True)
    assert (sorted(tmp_path.rglob("*")), table.read_bytes()) == before


def test_macos_empties_the_drives_cache_before_and_after_the_commit(tmp_path, monkeypatch):
    commits = []
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda *_: commits.append(len(list(tmp_path.glob("*/commits/0*")))))
    tm.tensor([[1]]).save(tmp_path / "x.zarr")
    assert commits == [0, 1]


def test_a_worker_syncs_what_it_writes_itself(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    with drafting(Location.of(tmp_path / "x.zarr"), "tensor", overwrite=False) as draft:
        StoredArray.write(draft.folder, "ours", random_sparse((3,)))
        monkeypatch.setattr("tensormill.store.leases._held", set())  # As in another process.
        StoredArray.write(draft.scratch, "passing", random_sparse((3,)))
        StoredArray.write(draft.folder, "theirs", random_sparse((3,)))
    written = [file for file in Path(draft.folder.path, "theirs").rglob("*") if file.is_file()]
    assert sorted(synced) == sorted(file.stat().st_ino for file in written)

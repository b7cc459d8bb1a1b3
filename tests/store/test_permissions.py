"""New content is never more readable than what it replaces."""

import errno
import os
import struct
from pathlib import Path

import pytest

import tensormill as tm
from support import on_sweep, random_sparse
from tensormill.store.files import Staged
from tensormill.store.location import Location

ACL = "system.posix_acl_access"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only the superuser can give files away")


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def mode(path):
    return path.stat().st_mode & 0o777


def readable_by_others(top):
    """The files that a stranger who has reached `top` can read."""
    if top.is_file():
        return [top] if mode(top) & 0o004 else []
    return [file for child in top.iterdir() if mode(top) & 0o001 for file in readable_by_others(child)]


def acl_for_user(user):
    entries = [(0x01, 6, -1), (0x02, 4, user), (0x04, 0, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("wanted", [0o600, 0o640, 0o400, 0o664])
def test_a_file_keeps_its_mode_and_gives_it_to_new_maps(tmp_path, wanted):
    tm.export(tm.tensor([[1]]), file := tmp_path / "x.tns")
    assert mode(file) == 0o644
    file.chmod(wanted)
    written = tm.export(tm.tensor([[2]], labels=[["a"], None]), file, overwrite=True)["files"]
    assert [mode(Path(name)) for name in written] == [wanted] * 2


def test_nobody_else_can_read_a_file_while_it_is_written(tmp_path):
    tmp_path.chmod(0o755)
    with Staged(target := Location.of(tmp_path / "x.csv")) as staged, staged.writing(target):
        assert readable_by_others(tmp_path) == []


@as_root
def test_the_owner_and_group_stay_or_else_the_group_gets_nothing(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    tm.export(x := tm.tensor([[1]]), file := tmp_path / "x.csv")
    os.chown(file, 1234, 5678)
    file.chmod(0o640)
    tm.export(x, file, overwrite=True)
    assert (file.stat().st_uid, file.stat().st_gid, mode(file)) == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    tm.export(x, file, overwrite=True)
    assert mode(file) == 0o600


def test_an_acl_is_kept_and_none_is_gained_from_the_folder(tmp_path):
    for name in ("with.csv", "without.csv"):
        tm.export(x := tm.tensor([[1]]), tmp_path / name)
    (tmp_path / "without.csv").chmod(0o640)
    try:
        os.setxattr(tmp_path / "with.csv", ACL, acl_for_user(1234))
        os.setxattr(tmp_path, "system.posix_acl_default", acl_for_user(5678))
    except (OSError, AttributeError):
        pytest.skip("this filesystem has no POSIX ACLs")
    for name in ("with.csv", "without.csv"):
        tm.export(x, tmp_path / name, overwrite=True)
    assert os.getxattr(tmp_path / "with.csv", ACL) == acl_for_user(1234)
    assert ACL not in os.listxattr(tmp_path / "without.csv")


@pytest.mark.parametrize("held_in", ["streamed"], indirect=True)
@pytest.mark.parametrize(
    "closed", ["generations/*/", "generations/*/**/zarr.json", "generations/*/factor_0/"]
)
def test_a_closed_store_stays_closed_with_its_checkpoints_and_scratch(tmp_path, held_in, closed):
    def exposed():
        files = readable_by_others(store) + readable_by_others(tmp_path / "scratch")
        return {file for file in files if file.name != "zarr.json"}

    dense, options, seen = random_sparse((4, 3, 2)), {"max_iter": 2, "tol": 0, "checkpoint_seconds": 0}, set()
    options |= {"output": (store := tmp_path / "m.zarr"), "scratch": tmp_path / "scratch"}
    tm.cp(dense, 1, **options)
    for path in store.glob(closed):
        path.chmod(mode(path) & 0o700)
    before = exposed()
    with on_sweep(lambda _: seen.update(exposed())):
        tm.cp(dense, 2, overwrite=True, **options)
    assert seen == before
    assert exposed() == set()


def test_an_append_keeps_the_modes_of_a_store(tmp_path, where):
    for name in ("1.csv", "2.csv"):
        (tmp_path / name).write_text(f"a,b\nx,{name}\n")
    tm.ingest_table(tmp_path / "1.csv", store := tmp_path / "x.zarr", modes="a,b")
    for path in store.rglob("*"):
        path.chmod(0o750 if path.is_dir() else 0o640)
    tm.ingest_table(tmp_path / "2.csv", store, modes="a,b", append=True, **where)
    assert {(path.is_dir(), mode(path)) for path in store.rglob("*")} == {(True, 0o750), (False, 0o640)}

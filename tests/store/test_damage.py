import re
import shutil
import subprocess
import sys

import pytest

import tensormill as tm


def alter(file):
    content = bytearray(file.read_bytes())
    if file.name == "zarr.json":
        # Still JSON, so that only a comparison can find it.
        for old, new in [(b'"kind": "', b'"kind": "x'), (b"lz4", b"zstd"), (b"group", b"array")]:
            if old in content:
                return file.write_bytes(content.replace(old, new))
    content[len(content) // 2] ^= 1
    return file.write_bytes(content)


DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:-5]),
    "altered": alter,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_to_any_file_is_named_and_never_gives_a_wrong_number(make, contents, tmp_path, damage):
    make().save(store := tmp_path / "s.zarr")
    files = [file for file in store.rglob("*") if file.is_file()]
    assert len(files) > 15
    for file in files:
        original = file.read_bytes()
        DAMAGE[damage](file)
        with pytest.raises(tm.DamagedStoreError, match=re.escape(str(file))):
            tm.info(store, verify=True)
        try:
            assert contents(tm.open(store)) == contents(make())
        except tm.DamagedStoreError as error:
            assert str(file) in str(error)
        file.write_bytes(original)


def test_a_sound_chunk_from_another_store_is_noticed(make, contents, tmp_path):
    chunks = []
    for level in (1, 2):
        make(level).save(store := tmp_path / str(level))
        chunks += [*store.rglob("values/c/0"), *store.rglob("weights/c/0")]
    shutil.copy(*chunks)
    with pytest.raises(tm.DamagedStoreError, match="c/0: it is altered"):
        contents(tm.open(tmp_path / "2"))


def test_a_fit_names_a_lost_chunk_and_writes_nothing(tmp_path, where):
    tm.tensor([[[1, 2], [3, 4]]] * 2).save(tmp_path / "x.zarr")
    next(tmp_path.rglob("values/c/0")).unlink()
    with pytest.raises(tm.DamagedStoreError, match="values/c/0: it is missing"):
        tm.cp(tmp_path / "x.zarr", 1, output=tmp_path / "m.zarr", **where)
    assert not (tmp_path / "m.zarr").exists()


def test_losing_the_last_commit_does_not_bring_back_old_numbers(make, tmp_path):
    make().save(store := tmp_path / "s.zarr")
    make(2).save(store, overwrite=True)
    shutil.rmtree(store / "commits/00000002")
    with pytest.raises(tm.DamagedStoreError, match="is missing"):
        tm.open(store)


KILLED_WRITER = """
import os, sys, numpy
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import drafting
from tensormill.store.location import Location
with drafting(Location.of(sys.argv[1]), sys.argv[3], overwrite=False) as first:
    with drafting(Location.of(sys.argv[2]), sys.argv[3], overwrite=True) as second:
        for draft in (first, second):
            StoredArray.write(draft.folder, "entries/0/values", numpy.ones(3))
            (draft.scratch / "run-0.bin").write(b"x")
        os._exit(9)
"""


def test_a_killed_writer_leaves_the_old_store_or_an_unfinished_one(make, contents, tmp_path):
    new, old = tmp_path / "new.zarr", tmp_path / "old.zarr"
    make().save(old)
    assert subprocess.call([sys.executable, "-c", KILLED_WRITER, new, old, tm.info(old)["kind"]]) == 9
    assert contents(tm.open(old)) == contents(make())
    with pytest.raises(tm.DamagedStoreError, match=r"new\.zarr is unfinished"):
        tm.open(new)
    for store in (new, old):
        make(2).save(store, overwrite=store == old)
        assert contents(tm.open(store)) == contents(make(2))
        assert len(list(store.glob("generations/*/"))) == 1


def test_a_tensor_that_was_replaced_while_open_says_so(tmp_path):
    x = tm.tensor([[1, 2]]).save(tmp_path / "x.zarr")
    tm.tensor([[3, 4]]).save(tmp_path / "x.zarr", overwrite=True)
    with pytest.raises(tm.DamagedStoreError, match="replaced or removed after it was opened"):
        x.to_coo()

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import tensormill as tm
from support import lose_a_race
from tensormill.store.arrays import StoredArray
from tensormill.store.generations import drafting
from tensormill.store.location import Location


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_store_is_replaced_only_on_request(make, tmp_path):
    make().save(tmp_path / "s.zarr")
    before = snapshot(tmp_path)
    with pytest.raises(tm.OutputExistsError, match="--overwrite"):
        make(2).save(tmp_path / "s.zarr")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "output",
    ["folder", "file", "theirs.zarr", "link", "dangling", "file/below", "s.zarr/in", "alias/a/b", "."],
)
def test_what_is_not_ours_is_never_touched(make, tmp_path, output):
    (tmp_path / "folder").mkdir()
    for name in ("file", "folder/.notes"):
        (tmp_path / name).write_text("mine")
    zarr.create_array(tmp_path / "theirs.zarr", name="a", data=np.ones(3))
    make().save(tmp_path / "s.zarr")
    for link, target in {"link": "folder", "dangling": "nowhere", "alias": "s.zarr/generations"}.items():
        (tmp_path / link).symlink_to(target)
    before = snapshot(tmp_path)
    with pytest.raises(tm.InputError, match=r"not a tensormill store|inside the store|nowhere|not a folder"):
        make(2).save(tmp_path / output, overwrite=True)
    assert snapshot(tmp_path) == before


def test_files_put_inside_a_store_outlive_overwrites(make, contents, tmp_path):
    make().save(store := tmp_path / "s.zarr")
    make(5).save(tmp_path / "other.zarr")
    (generation,) = store.glob("generations/*/")
    before = snapshot(store)
    for folder in (store, store / "generations", store / "commits", generation, generation / "labels_0/c"):
        (folder / "notes.txt").write_text("mine")
        shutil.copytree(tmp_path / "other.zarr", folder / "nested")
    (generation / "link").symlink_to(tmp_path / "other.zarr")
    mine = {file: content for file, content in snapshot(store).items() if file not in before}
    for level in (2, 3):
        make(level).save(store, overwrite=True)
        assert contents(tm.open(store)) == contents(make(level))
        assert mine.items() <= snapshot(store).items()
    assert not (generation / "labels_1").exists()
    assert contents(tm.open(generation / "link")) == contents(make(5))


def test_a_generation_that_links_to_another_store_is_left_there(make, contents, tmp_path):
    make().save(first := tmp_path / "first.zarr")
    shutil.copytree(first, second := tmp_path / "second.zarr")
    (generation,) = second.glob("generations/*/")
    shutil.rmtree(generation)
    generation.symlink_to(first / "generations" / generation.name)
    make(2).save(second, overwrite=True)
    assert contents(tm.open(first)) == contents(make())


def test_an_empty_folder_and_a_link_to_a_store_are_fine(make, contents, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    make().save(tmp_path / "link")
    make(2).save(tmp_path / "link", overwrite=True)
    assert (tmp_path / "link").is_symlink()
    assert contents(tm.open(tmp_path / "real")) == contents(make(2))


def test_an_output_that_is_the_input_loses_nothing(tmp_path):
    (log := tmp_path / "log.csv").write_text("a,b,c\nx,y,z\nu,v,w\n")
    tm.ingest_table(log, store := tmp_path / "x.zarr", modes="a,b,c")
    shutil.copy(log, store / "log.csv")
    before = snapshot(tmp_path)
    for attempt in (
        lambda: tm.ingest_table(log, log, modes="a,b", overwrite=True),
        lambda: tm.ingest_table(store / "log.csv", store, modes="a,b", overwrite=True),
        lambda: tm.cp(store, 1, output=store, overwrite=True),
        lambda: tm.export(store, log, overwrite=True),
        lambda: tm.export(store, store / "zarr.json", format="csv", overwrite=True),
    ):
        with pytest.raises(tm.InputError, match=r"choose another output|may not replace"):
            attempt()
        assert snapshot(tmp_path) == before
    assert tm.open(store).save(store, overwrite=True).to_coo()[1].tolist() == [1, 1]


@pytest.mark.parametrize("existing", [False, True])
def test_a_failed_write_leaves_things_as_they_were(tmp_path, existing):
    if existing:
        tm.tensor([[1]]).save(tmp_path / "x.zarr")
    before = sorted(tmp_path.rglob("*"))
    (bad := tmp_path / "bad.tns").write_text("1 1 1\n1 2 nan\n")
    with pytest.raises(tm.InputError, match="line 2"):
        tm.ingest_tns(bad, tmp_path / "x.zarr", overwrite=True)
    bad.unlink()
    assert sorted(tmp_path.rglob("*")) == before


def test_workers_that_do_not_share_the_output_cannot_replace_it(tmp_path, cluster):
    (tmp_path / "x.tns").write_text("1 1 5\n")
    tm.tensor([[1, 2]]).save(url := f"memory://{tmp_path}/x.zarr")  # Each process has its own memory.
    with pytest.raises(tm.TensormillError):
        tm.ingest_tns(tmp_path / "x.tns", url, overwrite=True, scheduler=cluster.scheduler_address)
    assert tm.open(url).to_coo()[1].tolist() == [1, 2]


def test_a_draft_that_lost_a_chunk_is_not_committed(tmp_path):
    root = Location.of(tmp_path / "x.zarr")
    with (
        pytest.raises(tm.RunError, match="a/c/0 was written"),
        drafting(root, "tensor", overwrite=True) as draft,
    ):
        array = StoredArray.write(draft.folder, "a", np.ones(3))
        (draft.folder / "a/c/0").remove()
        draft.commit({}, [array])
    assert not root.exists()


@pytest.mark.parametrize("scheme", ["", "memory://"])
def test_the_second_of_two_overlapping_writers_loses(tmp_path, scheme):
    url = f"{scheme}{tmp_path}/x.zarr"
    lose_a_race(url)
    assert tm.open(url).to_coo()[1].tolist() == [1, 2]
    assert len((Location.of(url) / "generations").children()) == 2


@pytest.mark.parametrize("overwrite", [False, True])
def test_racing_writers_never_mix(make, contents, tmp_path, overwrite):
    together = threading.Barrier(4)

    def write(store, level):
        subject = make(level)
        together.wait()
        try:
            subject.save(store, overwrite=overwrite)
        except tm.OutputExistsError:
            return None
        return contents(subject)

    for attempt in range(4):
        store = tmp_path / f"{attempt}.zarr"
        with ThreadPoolExecutor(4) as pool:
            winners = list(filter(None, pool.map(write, [store] * 4, [1, 2, 3, 4])))
        assert overwrite or len(winners) == 1
        assert contents(tm.open(store)) in winners
        assert tm.info(store, verify=True)["verified"]

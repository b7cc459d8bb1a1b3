import shutil

import numpy as np
import pytest

import tensormill as tm
from tensormill.cli.views.render import render
from tensormill.spec.errors import DamagedStoreError, InputError


def save(store, length):
    tm.tensor(np.ones((length, 2))).save(store, overwrite=True)


def lengths(store, **options):
    return {kept["number"]: kept["shape"][0] for kept in tm.info(store, **options).generations or ()}


@pytest.fixture(params=["disk", "memory"])
def store(request, tmp_path):
    store = tmp_path / "x.zarr" if request.param == "disk" else f"memory://{tmp_path}/x.zarr"
    save(store, 1)
    tm.info(store, keep=3)
    for length in range(2, 6):
        save(store, length)
    return store


def test_the_last_generations_are_kept_and_restored(store):
    assert lengths(store) == {3: 3, 4: 4, 5: 5}
    assert lengths(store, restore=3) == {4: 4, 5: 5, 6: 3}
    assert tm.info(store, verify=True).shape == [3, 2]
    assert tm.info(store, restore=5).shape == [5, 2]
    assert "generations    the last 3 are kept" in render(tm.info(store))


def test_a_restored_model_still_opens_in_xarray(tmp_path):
    import xarray as xr

    store, x = tmp_path / "m.zarr", np.random.default_rng(0).random((5, 4))
    first = tm.svd(x, rank=2, output=store)
    tm.info(store, keep=2)
    tm.svd(x, rank=1, output=store, overwrite=True)
    tm.info(store, restore=1)
    (folder,) = store.glob("generations/00000003-*")
    assert np.array_equal(xr.open_zarr(folder, consolidated=False).factor_0, first.factors[0])


def test_keeping_fewer_deletes_the_others_at_once(store):
    assert lengths(store, keep=2) == {4: 4, 5: 5}
    assert lengths(store, keep=1) == {}
    with pytest.raises(InputError, match="no generation 4, only 5"):
        tm.info(store, restore=4)
    assert tm.open(store).shape == (5, 2)


@pytest.mark.parametrize("store", ["disk"], indirect=True)
def test_an_older_generation_does_not_pass_for_one_whose_commit_is_lost(store):
    shutil.rmtree(store / "commits/00000005")
    with pytest.raises(DamagedStoreError, match="--repair"):
        tm.open(store)
    assert lengths(store, repair=True) == {3: 3, 4: 4, 5: 5}


@pytest.mark.parametrize("store", ["disk"], indirect=True)
def test_a_damaged_generation_is_not_restored(store):
    next(store.glob("generations/00000003-*/entries/0/values/c/0")).write_bytes(b"rot")
    with pytest.raises(DamagedStoreError):
        tm.info(store, restore=3)
    assert lengths(store) == {3: 3, 4: 4, 5: 5}


@pytest.mark.parametrize("store", ["disk"], indirect=True)
def test_a_damaged_generation_is_replaced_by_an_earlier_one(store):
    next(store.glob("generations/00000005-*/zarr.json")).write_bytes(b"rot")
    assert tm.info(store, restore=4, verify=True).shape == [4, 2]


def test_a_model_and_an_appended_tensor_go_back(tmp_path):
    def append(name, row):
        (file := tmp_path / name).write_text(f"a,b,c\n{row}\n")
        return tm.ingest_table(file, tmp_path / "x.zarr", modes="a,b,c", append=True)

    first = tm.cp(append("0.csv", "p,q,r"), 1, output=tmp_path / "m.zarr")
    for name in ("x.zarr", "m.zarr"):
        tm.info(tmp_path / name, keep=2)
    tm.cp(append("1.csv", "bad,q,r"), 1, output=tmp_path / "m.zarr", overwrite=True)
    for name in ("x.zarr", "m.zarr"):
        tm.info(tmp_path / name, restore=1)
    np.testing.assert_array_equal(tm.open(tmp_path / "m.zarr").factors[0], first.factors[0])
    assert list(append("2.csv", "s,q,r").labels[0]) == ["p", "s"]


def test_a_folder_that_is_no_store_is_left_alone(tmp_path):
    with pytest.raises(InputError, match="not a tensormill store"):
        tm.info(tmp_path, keep=2)
    assert not list(tmp_path.iterdir())

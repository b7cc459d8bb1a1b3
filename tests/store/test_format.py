import json

import numpy as np
import pytest
import xxhash
import zarr
from hypothesis import given
from hypothesis import strategies as st

import tensormill as tm
from tensormill.store.arrays import StoredArray
from tensormill.store.location import Location


def rewrite_manifest(store, change):
    """Edit the description and its checksum, as another program could."""
    (manifest,) = store.glob("generations/*/zarr.json")
    (commit,) = store.glob("commits/*/zarr.json")
    document, record = json.loads(manifest.read_text()), json.loads(commit.read_text())
    change(document["attributes"], record["attributes"])
    manifest.write_text(json.dumps(document))
    record["attributes"]["checksum"] = xxhash.xxh3_64_hexdigest(manifest.read_bytes())
    commit.write_text(json.dumps(record))


@pytest.mark.parametrize("scheme", ["", "file://", "memory://"])
def test_what_is_saved_comes_back(make, contents, tmp_path, scheme):
    url = f"{scheme}{tmp_path}/a [b]/s.zarr"
    make().save(url)
    assert contents(tm.open(url)) == contents(make())
    make(2).save(url, overwrite=True)
    assert contents(tm.open(url)) == contents(make(2))
    assert len((Location.of(url) / "generations").children()) == 2
    assert tm.info(url, verify=True)["verified"]


def test_plain_zarr_reads_every_array(tmp_path):
    x = tm.tensor([[0, 5], [7, 0]], labels=[["a", "é"], None]).save(tmp_path / "x.zarr")
    root = zarr.open_group(tmp_path / "x.zarr", mode="r")
    commit = root["commits"][max(root["commits"])].attrs
    generation = root["generations"][commit["generation"]]
    assert (root.metadata.zarr_format, commit["format_version"]) == (3, 1)
    assert generation.attrs["shape"] == list(x.shape)
    arrays = {
        name: node[:].tolist()
        for name, node in generation.members(max_depth=None)
        if isinstance(node, zarr.Array)
    }
    assert arrays == {
        "labels_0": ["a", "é"],
        "entries/0/indices_0": [0, 1],
        "entries/0/indices_1": [1, 0],
        "entries/0/values": [5, 7],
    }


def test_any_unicode_label_is_kept(tmp_path_factory):
    @given(st.lists(st.text(), max_size=6))
    def check(texts):
        labels = [*texts, "", "a\0", " 007 ", "e\u0301", "🙂", "\n", "nan", "x" * 5000]
        folder = Location.of(tmp_path_factory.mktemp("labels"))
        assert StoredArray.write(folder, "labels", np.array(labels, object)).read().tolist() == labels

    check()


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8", "int32", "uint32", "int64", "bool"])
@pytest.mark.parametrize("shape", [(0,), (23,), (11, 3)])
def test_arrays_of_several_chunks(tmp_path, monkeypatch, dtype, shape):
    monkeypatch.setattr("tensormill.store.arrays._CHUNK_ELEMENTS", 10)
    array = (np.arange(np.prod(shape)).reshape(shape) // 12).astype(dtype)
    for _ in range(2):  # A retried task writes again.
        stored = StoredArray.write(Location.of(tmp_path), "a", array)
    np.testing.assert_array_equal(stored.read(), array, strict=True)
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a", mode="r")[...], array, strict=True)


def test_a_copy_keeps_the_recipe_and_the_sources(tmp_path):
    (tmp_path / "log.csv").write_text("a,b\nx,y\nx,y\nz,y\n")
    x = tm.ingest_table(tmp_path / "log.csv", tmp_path / "x.zarr", modes="a,b")
    copy = x.save(tmp_path / "copy.zarr")
    assert tm.info(copy, verify=True) == tm.info(x, verify=True)
    assert any(path.startswith("sources/") for path in copy.data.origin.arrays)


def test_a_newer_format_is_neither_read_nor_replaced(make, tmp_path):
    make().save(store := tmp_path / "s.zarr")
    rewrite_manifest(store, lambda _, commit: commit.update(format_version=2))
    for attempt in (lambda: tm.open(store), lambda: make().save(store, overwrite=True)):
        with pytest.raises(tm.InputError, match=r"has format 2.*upgrade tensormill"):
            attempt()


def test_a_store_cannot_name_a_codec(make, contents, tmp_path):
    make().save(store := tmp_path / "s.zarr")
    (file,) = store.glob("generations/*/labels_0/zarr.json")
    file.write_text(file.read_text().replace("vlen-utf8", "numcodecs.pickle"))
    with pytest.raises(tm.DamagedStoreError, match=r"labels_0/zarr\.json: it is altered"):
        contents(tm.open(store))


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest, _: manifest["arrays"].update({"../../../out": manifest["arrays"]["labels_0"]}),
        lambda manifest, _: manifest["arrays"].pop("labels_0"),
        lambda manifest, _: manifest.pop("modes"),
    ],
)
def test_a_description_that_makes_no_sense_is_refused(make, tmp_path, change):
    make().save(store := tmp_path / "s.zarr")
    rewrite_manifest(store, change)
    with pytest.raises(tm.DamagedStoreError, match="cannot understand"):
        tm.open(store)


def test_an_index_past_its_mode_never_reaches_a_kernel(tmp_path):
    tm.tensor(np.ones((3, 3, 3))).save(store := tmp_path / "x.zarr")
    rewrite_manifest(store, lambda manifest, _: manifest["modes"][1].update(length=2))
    with pytest.raises(tm.DamagedStoreError, match="indices_1 indexes past 2"):
        tm.cp(store, 1)

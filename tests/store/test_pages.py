"""Arrays whose chunks are shards, and lists of values by row."""

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import tensormill as tm
from tensormill.store.arrays import StoredArray, take, take_ranges
from tensormill.store.lists import Lists, Segment
from tensormill.store.location import Location

ARRAYS = {
    "matrix": np.random.default_rng(0).normal(size=(403, 3)),
    "bytes": np.random.default_rng(0).integers(256, size=5000).astype(np.uint8),
    "texts": np.array([f"é{number}" * (number % 4) for number in range(301)], object),
}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = Location.of(tmp_path_factory.mktemp("pages"))
    (folder / "zarr.json").write(b"{}")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "PAGE_BYTES": 50,
            "PAGE_LABELS": 3,
            "LEAST_PAGES": 2,
            "CHUNK_ELEMENTS": 500,
            "CHUNK_LABELS": 100,
        }.items():
            patch.setattr(f"tensormill.store.arrays._{name}", value)
        return {name: StoredArray.write(folder, name, array, paged=True) for name, array in ARRAYS.items()}


@pytest.mark.parametrize("name", ARRAYS)
def test_zarr_reads_what_we_write(written, name):
    stored = written[name]
    assert stored.record.page_rows
    assert len(stored.chunk_ranges) > 2
    np.testing.assert_array_equal(stored.read(), ARRAYS[name])
    assert zarr.open_array(f"{stored.generation}/{name}", mode="r")[:].tolist() == ARRAYS[name].tolist()


@settings(deadline=None)
@given(st.sampled_from(list(ARRAYS)), st.data())
def test_any_rows_and_ranges_are_read(written, name, data):
    array = ARRAYS[name]
    rows = np.array(data.draw(st.lists(st.integers(0, len(array) - 1))), np.int64)
    np.testing.assert_array_equal(take(written[name], rows), array[rows])
    ends = np.minimum(rows + data.draw(st.integers(0, 300)), len(array))
    for first, end, taken in zip(rows, ends, take_ranges(written[name], rows, ends), strict=True):
        np.testing.assert_array_equal(taken, array[first:end])


def test_a_row_costs_one_page_and_damage_in_it_is_named(tmp_path, monkeypatch):
    (folder := Location.of(tmp_path) / "g").write_below({"zarr.json": b"{}"})
    stored = StoredArray.write(folder, "a", matrix := np.random.default_rng(0).normal(size=(4000, 100)))
    sizes, read = [], Location.read
    monkeypatch.setattr(Location, "read", lambda *args: sizes.append(len(content := read(*args))) or content)
    np.testing.assert_array_equal(take(stored, np.array([3999])), matrix[-1:])
    assert sum(sizes) < 70_000
    whole = (file := tmp_path / "g/a/c/0/0").read_bytes()
    for damaged in (whole[:-9], whole[:-9] + bytes(9), b"\1" + whole[1:], b""):
        file.write_bytes(damaged)
        with pytest.raises(tm.DamagedStoreError, match="a/c/0/0: it is altered"):
            take(stored, np.array([3999]))


def test_a_copy_is_verified_and_not_compressed_again(tmp_path, monkeypatch):
    source, target = Location.of(tmp_path / "source"), Location.of(tmp_path / "target")
    (source / "zarr.json").write(b"{}")
    values = np.random.default_rng(0).integers(256, size=5 << 20).astype(np.uint8)
    stored = StoredArray.write(source, "a", values, paged=True)
    monkeypatch.delattr("tensormill.store.arrays.encoded")
    copy = StoredArray.write(target, "b", stored)
    np.testing.assert_array_equal(copy.read(), values)
    np.testing.assert_array_equal(zarr.open_array(f"{target}/b", mode="r")[:], values)
    (source / "a/c/1").write((source / "a/c/0").read())
    with pytest.raises(tm.DamagedStoreError, match="a/c/1: it is altered"):
        StoredArray.write(target, "c", stored)


def test_lists_are_read_by_row_across_segments(tmp_path):
    rows = [[1, 2], [], [3], [], [], [4, 5, 6]]
    segments = [
        Segment(
            np.cumsum([0, *map(len, some)]), {"v": np.array([one for row in some for one in row], np.uint32)}
        )
        for some in (rows[:3], rows[3:5], rows[5:])
    ]
    described, arrays = Lists(segments).write(Location.of(tmp_path), "l")
    stored = Lists.read(described, {array.path: array for array in arrays})
    for lists in (stored, stored.loaded()):
        assert [values.tolist() for (values,) in lists.take(np.array([5, 0, 3, 2, 0]))] == [
            rows[at] for at in (5, 0, 3, 2, 0)
        ]

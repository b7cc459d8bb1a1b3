import traceback

import fsspec
import pytest

import tensormill as tm
from tensormill.store.files import Staged
from tensormill.store.input_files import find_files
from tensormill.store.location import Location


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "data [2024]"
    (folder / "deep").mkdir(parents=True)
    for name in ("a.csv", "b.csv", "._a.csv", "_SUCCESS", "deep/c.csv"):
        (folder / name).write_text("")
    (folder / "same.csv").symlink_to("a.csv")
    tm.tensor([[1]]).save(folder / "x.zarr")
    return folder


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        ([""], ["a.csv", "b.csv", "c.csv"]),
        (["*.csv"], ["a.csv", "b.csv"]),
        (["**/*.csv"], ["a.csv", "b.csv", "c.csv"]),
        (["b.csv", "deep/../*.csv"], ["b.csv", "a.csv"]),
    ],
)
def test_each_file_is_found_once_and_stores_are_passed_over(folder, patterns, names):
    assert [file.name for file in find_files([folder / pattern for pattern in patterns])] == names


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("*.tsv", "no file matches"), ("x.zarr", "is a tensormill store"), ("\0", "a path")],
)
def test_an_unusable_input_is_named(folder, pattern, message):
    with pytest.raises(tm.InputError, match=message):
        find_files([folder / "a.csv", folder / pattern])


def test_a_file_that_appears_during_a_write_is_kept(tmp_path):
    target = tmp_path / "out.csv"
    with Staged(Location.of(target)) as staged:
        with staged.writing(Location.of(target)) as stream:
            stream.write(b"ours")
        target.write_text("theirs")
        with pytest.raises(tm.OutputExistsError):
            staged.publish(lambda _: False)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["theirs"]


@pytest.fixture(
    params=["memory://ana:hunter2@{}/{}", "memory://ana:hun/ter2+@{}/{}", "memory://{}/{}?sig=hunter2"]
)
def url(request, tmp_path):
    return lambda name: request.param.format(tmp_path.name, name)


def test_credentials_never_reach_a_store(tmp_path, url):
    for name, text in {"x.tns": "1 1 1 2\n2 2 2 3\n", "names.map": "a\nb\n"}.items():
        with fsspec.open(url(name), "w", expand=False) as file:
            file.write(text)
    x = tm.ingest_tns(url("x.tns"), tmp_path / "x.zarr", labels=[url("names.map")] * 3)
    tm.cp(x, 1, output=tmp_path / "m.zarr")
    assert x.labels[0].tolist() == ["a", "b"]
    stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"names.map" in stored
    assert b"ter2" not in stored


@pytest.mark.parametrize("call", [tm.open, tm.run, lambda url: tm.ingest_tns(url, "memory://unused")])
def test_credentials_never_reach_an_error(url, call):
    with pytest.raises(tm.InputError, match="missing") as caught:
        call(url("missing"))
    assert "ter2" not in "".join(traceback.format_exception(caught.value))


def test_credentials_are_taken_out_of_other_libraries_errors(monkeypatch, url):
    def refuse(place):
        raise PermissionError(f"403 for {place.path}")

    monkeypatch.setattr(Location, "exists", refuse)
    with pytest.raises(tm.RunError, match="403") as caught:
        tm.open(url("x.zarr"))
    assert "ter2" not in "".join(traceback.format_exception(caught.value))

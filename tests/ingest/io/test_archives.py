import gzip
import io
import tarfile
import zipfile

import pytest

from tensormill.ingest.io import archives
from tensormill.spec.errors import InputError
from tensormill.store.location import Location

FILES = {"a/one.txt": b"one", "../two.txt": b"two" * 1000, "empty": b""}


def tar_of(files, compression=""):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            (member := tarfile.TarInfo(name)).size = len(content or b"")
            if content is None:
                member.type, member.linkname = tarfile.SYMTYPE, "elsewhere"
            archive.addfile(member, io.BytesIO(content or b""))
    return out.getvalue()


def zip_of(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def unpacked(folder, name, content):
    (folder / name).write_bytes(content)
    found = archives.unpack(Location.of(folder / name), Location.of(folder / "spare"))
    plain = found.plain.read()
    return {
        member.name: plain[member.start : member.start + member.size] for member in found.members
    }, found.skipped


@pytest.mark.parametrize(
    ("name", "compression"), [("x.tar", ""), ("x.TAR.GZ", "gz"), ("x.tgz", "gz"), ("x.tar.xz", "xz")]
)
def test_members_go_to_one_file_whatever_their_names(tmp_path, name, compression):
    found, skipped = unpacked(tmp_path, name, tar_of(FILES | {"link": None, "a/._one": b"x"}, compression))
    assert (found, skipped) == (FILES, {"link or device in an archive": 1})
    assert {path.name for path in tmp_path.iterdir()} == {name, "spare"}
    assert not (tmp_path.parent / "two.txt").exists()


def test_nested_and_compressed_members_are_opened(tmp_path):
    inner = tar_of({"c.gz": gzip.compress(b"c"), "d.zip": zip_of({"e": b"e"}), "f": b"f"}, "gz")
    found, _ = unpacked(tmp_path, "x.zip", zip_of({"b.tgz": inner, "g": b"g"}))
    assert found == {"b.tgz/c.gz": b"c", "b.tgz/d.zip/e": b"e", "b.tgz/f": b"f", "g": b"g"}


def test_limits_are_kept(tmp_path, monkeypatch):
    deep = b"text"
    for name in ("a", "b.zip", "c.zip", "d.zip"):
        deep = zip_of({name: deep})
    with pytest.raises(InputError, match="more than 3 deep"):
        unpacked(tmp_path, "deep.zip", deep)
    monkeypatch.setattr("tensormill.ingest.io.files.FREE_BYTES", 1000)
    with pytest.raises(InputError, match="200 times its size"):
        unpacked(tmp_path, "zeros.tar.gz", tar_of({"zeros": bytes(3 << 20)}, "gz"))
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    with pytest.raises(InputError, match="more than 2 members"):
        unpacked(tmp_path, "many.tar", tar_of(FILES))


@pytest.mark.parametrize("end", [100, 1024, 1100, 2000])
def test_a_cut_archive_is_refused(tmp_path, end):
    with pytest.raises(InputError, match=r"cannot read .*cut\.tar"):
        unpacked(tmp_path, "cut.tar", tar_of(FILES)[:end])

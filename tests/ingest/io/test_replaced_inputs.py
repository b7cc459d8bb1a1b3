"""An input that is replaced while it is read fails the run, so that it is tried again."""

import pytest

import tensormill as tm
from support import cells
from tensormill.ingest.io.text_files import TextFile
from tensormill.store.location import Location

LOG = b"a,b\n" + b"fox,y\n" * 10


@pytest.fixture
def changing(monkeypatch):
    """Gives a file other content just before its first range is read."""

    def arrange(file, content):
        def read(*args):
            monkeypatch.setattr(TextFile, "read", original)
            file.remove() if content is None else file.write(content)
            return original(*args)

        original = TextFile.read
        file.write(LOG)
        monkeypatch.setattr(TextFile, "read", read)

    return arrange


@pytest.mark.parametrize("scheme", ["", "memory://"])
@pytest.mark.parametrize("content", [b"a,b\nfox,y\n", b"a,b\n" + b"hen,v\n" * 20], ids=["shorter", "longer"])
@pytest.mark.parametrize(
    ("ingest", "options"),
    [(tm.ingest_table, {"modes": "a,b"}), (tm.ingest_text, {"text": "a"})],
)
def test_a_replaced_input_commits_nothing(tmp_path, changing, scheme, content, ingest, options):
    changing(log := Location.of(f"{scheme}{tmp_path}/log.csv"), content)
    with pytest.raises(tm.RunError, match=r"log\.csv was replaced"):
        ingest(str(log), tmp_path / "x.zarr", **options)
    assert not (tmp_path / "x.zarr").exists()


def test_a_log_may_grow_meanwhile(tmp_path, changing):
    changing(Location.of(tmp_path / "log.csv"), LOG + b"u,v\n")
    assert cells(tm.ingest_table(tmp_path / "log.csv", tmp_path / "x.zarr", modes="a,b")) == {
        ("fox", "y"): 10
    }

import errno

import pytest
from fsspec.implementations.local import LocalFileOpener

import tensormill as tm


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ConnectionResetError("reset"), tm.RunError),
        (OSError(errno.EIO, "Input/output error"), tm.RunError),
        (PermissionError(errno.EACCES, "Permission denied"), tm.InputError),
    ],
)
def test_only_a_failure_that_would_recur_is_bad_input(tmp_path, monkeypatch, error, kind):
    (log := tmp_path / "log.csv").write_text("a,b\nx,y\n")
    original = LocalFileOpener._open

    def failing(file):
        if file.path == str(log):
            raise error
        original(file)

    monkeypatch.setattr(LocalFileOpener, "_open", failing)
    with pytest.raises(kind, match=r"log\.csv"):
        tm.ingest_table(log, tmp_path / "x.zarr", modes="a,b")

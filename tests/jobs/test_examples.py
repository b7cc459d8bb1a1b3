import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

import tensormill as tm
from support import ROOT


def files_in(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_wheel_carries_what_examples_copies(tmp_path, monkeypatch):
    assert "quickstart.toml" in tm.examples(tmp_path / "from-checkout")["jobs"]
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    monkeypatch.setattr("tensormill.workflow.examples._PACKAGE", tmp_path / "site/tensormill")
    tm.examples(tmp_path / "from-wheel")
    copied = files_in(tmp_path / "from-wheel")
    assert "sample/synthetic-mail.csv" in copied
    assert copied == files_in(tmp_path / "from-checkout") == files_in(tmp_path / "site/tensormill/jobs")


def test_edited_examples_are_not_replaced(tmp_path):
    (tmp_path / "quickstart.toml").write_text("mine")
    with pytest.raises(tm.OutputExistsError):
        tm.examples(tmp_path)
    assert files_in(tmp_path) == {"quickstart.toml": b"mine"}

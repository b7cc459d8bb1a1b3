import shlex
from types import SimpleNamespace

import pytest

import tensormill as tm
from tensormill.cli.main import invoke

LOG = """sender,recipient,time
ana,ben,2024-01-05
ana,ben,2024-01-09
ben,chen,2024-02-11
chen,ana,2024-04-02
ana,ben,2024-04-20
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with log.csv and its tensor x.zarr."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text(LOG)
    tm.ingest_table("log.csv", "x.zarr", modes="sender,recipient,time:month", same="sender,recipient")
    return tmp_path


@pytest.fixture
def cli(capsys):
    """Runs a command line in this process, which saves importing everything again."""

    def run(line):
        code = invoke(shlex.split(line))
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run

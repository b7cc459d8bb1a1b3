from pathlib import Path

import pytest

LOG = "sender,recipient,time\nana,ben,2024-01-05\nana,ben,2024-01-09\nben,ana,2024-02-11\nben,cy,2024-03-01\n"
JOB = """
[parameters]
log = "logs/*.csv"
out = "out"

[[steps]]
name = "tensor"
command = "ingest table"
input = "${log}"
output = "${out}/x.zarr"
modes = "sender,recipient,time:month"

[[steps]]
name = "model"
command = "fit cp"
input = "@tensor"
output = "${out}/m.zarr"
rank = 2
max_iter = 4
tol = 0

[[steps]]
name = "table"
command = "export"
input = "@model"
output = "${out}/factors.csv"
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working folder, with logs/a.csv and a job.toml that ingests, fits and exports it."""
    (tmp_path / "project/logs").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    Path("logs/a.csv").write_text(LOG)
    Path("job.toml").write_text(JOB)
    return Path.cwd()

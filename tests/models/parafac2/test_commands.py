"""PARAFAC2, Tucker and Tucker1 from the command line and a job file, and after a kill."""

import signal
import subprocess
import sys

import numpy as np

import tensormill as tm
from support import assert_same_model, random_sparse
from tensormill.cli.views.render import render

DENSE = random_sparse((12, 10, 8), 0.7)
KILLED = """
import os, signal
from tensormill.cli.main import main
from tensormill.engine.fitting.checkpoints import Checkpoints

save, saves = Checkpoints.save, []

def dying(*args):
    saves.append(save(*args))
    if len(saves) == 4:
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoints.save = dying
main()
"""


def test_a_killed_fit_resumes(tmp_path):
    x = tm.tensor(DENSE).save(tmp_path / "x.zarr")
    flags = ["--rank=3", "--max-iter=7", "--tol=0", "--checkpoint-seconds=0", "-o", "m.zarr"]
    line = [sys.executable, "-c", KILLED, "fit", "parafac2", "x.zarr", *flags]
    assert subprocess.run(line, cwd=tmp_path, capture_output=True, check=False).returncode == -signal.SIGKILL
    resumed = tm.parafac2(x, 3, max_iter=7, tol=0, output=tmp_path / "m.zarr")
    assert tm.info(resumed)["resumed_from"]["sweep"] == 4
    assert_same_model(resumed, tm.parafac2(x, 3, max_iter=7, tol=0))


JOB = """
[[steps]]
name = "slices"
command = "ingest table"
input = "log.csv"
modes = "user,session,item"
value = "n"
ragged = true
output = "ragged.zarr"

[[steps]]
name = "parafac2"
command = "fit parafac2"
input = "@slices"
rank = 3
nonnegative = true
tol = 1e-2
output = "parafac2.zarr"

[[steps]]
name = "tucker1"
command = "fit tucker1"
input = "x.zarr"
rank = 3
slices = 1
output = "tucker1.zarr"

[[steps]]
name = "tucker"
command = "fit tucker"
input = "x.zarr"
rank = [3, 4, 2]
tol = 1e-2
output = "tucker.zarr"
"""


def test_a_job_fits_all_three(tmp_path):
    dense = DENSE[:5]
    tm.tensor(dense).save(tmp_path / "x.zarr")
    rows = [f"{a},{b},{c},{dense[a, b, c]:.17g}" for a, b, c in np.argwhere(dense)]
    (tmp_path / "log.csv").write_text("\n".join(["user,session,item,n", *rows]))
    (tmp_path / "job.toml").write_text(JOB)
    tm.run(tmp_path / "job.toml")
    assert_same_model(
        tm.open(tmp_path / "parafac2.zarr"), tm.parafac2(list(dense), 3, nonnegative=True, tol=1e-2)
    )
    assert_same_model(tm.open(tmp_path / "tucker1.zarr"), tm.tucker1(list(dense), 3))
    assert_same_model(tm.open(tmp_path / "tucker.zarr"), tm.tucker(dense, (3, 4, 2), tol=1e-2))
    assert "tucker of rank 3 x 4 x 2" in render(tm.info(tmp_path / "tucker.zarr"))
    assert "each slice has 10 to 10" in render(tm.info(tmp_path / "ragged.zarr"))

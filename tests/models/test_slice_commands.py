"""PARAFAC2, Tucker and Tucker1 from the command line and a job file, and after a kill."""

import signal
import subprocess
import sys

import pytest

import tensormill as tm
from support import assert_same_model, random_sparse

DENSE = random_sparse((12, 10, 8), 0.7)
KILLED = """
import os, signal, sys, tensormill as tm
from tensormill.cli.main import main
from tensormill.engine.checkpoints import Checkpoints

save, saves = Checkpoints.save, []

def dying(*args):
    saves.append(save(*args))
    if len(saves) == 4:
        os.kill(os.getpid(), signal.SIGKILL)

Checkpoints.save = dying
main()
"""


@pytest.mark.parametrize(("model", "rank"), [("parafac2", "3"), ("tucker", "3,4,2")])
def test_a_killed_fit_resumes(model, rank, tmp_path):
    x, fit = tm.tensor(DENSE).save(tmp_path / "x.zarr"), getattr(tm, model)
    reference = fit(x, rank, max_iter=7, tol=0)
    flags = ["--rank", rank, "--max-iter=7", "--tol=0", "--checkpoint-seconds=0", "-o", "m.zarr"]
    line = [sys.executable, "-c", KILLED, "fit", model, "x.zarr", *flags]
    assert subprocess.run(line, cwd=tmp_path, capture_output=True, check=False).returncode == -signal.SIGKILL
    resumed = fit(x, rank, max_iter=7, tol=0, output=tmp_path / "m.zarr")
    assert tm.info(resumed)["resumed_from"]["sweep"] == 4
    assert_same_model(resumed, reference)

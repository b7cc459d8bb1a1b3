import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tensormill

FIT = """
import numpy as np, tensormill as tm
from numba.core import event
with event.install_recorder("numba:compile") as compilations:
    tm.cp(np.arange(24.0).reshape(2, 3, 4), 2, max_iter=2, tol=0)
print(tm.__file__, len(compilations.buffer))
"""


@pytest.mark.parametrize("read_only", [False, True])
def test_a_second_run_compiles_nothing(tmp_path, read_only):
    package = tmp_path / "site" / "tensormill"
    shutil.copytree(Path(tensormill.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    if read_only:
        # Permissions do not stop root, but no user can make a folder where a file is.
        (package / "kernels" / "__pycache__").touch()
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}

    def compilations():
        line = [sys.executable, "-W", "ignore", "-c", FIT]
        file, count = subprocess.check_output(line, env=environment, text=True).split()
        assert Path(file).parent == package
        return int(count)

    assert compilations() > 0
    assert compilations() == 0
    assert bool(list(package.rglob("*.nbi"))) != read_only

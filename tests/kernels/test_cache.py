import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import psutil
import pytest

import tensormill
from tensormill.cli.progress import showing_progress
from tensormill.kernels.ahead import compiling_ahead
from tensormill.kernels.compiling import kernel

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
    assert bool(list(package.rglob("*.nbc"))) != read_only


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def new_kernel():
    """The same kernel each time, with nothing in memory, as a new process has it."""

    def halved(value):
        return value / 2

    return kernel(halved)


@pytest.mark.parametrize("quiet", [False, True])
def test_the_command_line_says_why_a_first_run_pauses(cache_folder, capsys, quiet):
    for lines in (0 if quiet else 1, 0):
        with showing_progress(quiet=quiet):
            compilations_of(new_kernel())
        assert capsys.readouterr().err.count("compiling kernels") == lines


def compilations_of(halved):
    assert (halved(3), halved(5.5)) == (1.5, 2.75)
    return sum(halved.stats.cache_misses.values())


def with_one_bit_changed(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


DAMAGES = {
    "empty": lambda content, other: b"",
    "cut": lambda content, other: content[: len(content) // 2],
    "zeros": lambda content, other: bytes(len(content)),
    "a bit of machine code": lambda content, other: with_one_bit_changed(content, len(content) // 3),
    "another signature's code": lambda content, other: other,
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_bad_cache_is_a_miss_and_mends_itself(cache_folder, damage):
    assert compilations_of(new_kernel()) == 2
    files = [file for file in cache_folder.rglob("*") if file.is_file()]
    contents = [file.read_bytes() for file in files]
    for file, content, other in zip(files, contents, reversed(contents), strict=True):
        file.write_bytes(DAMAGES[damage](content, other))
    assert compilations_of(new_kernel()) == 2
    assert compilations_of(new_kernel()) == 0


def test_simultaneous_saves_keep_each_signatures_code(cache_folder, monkeypatch):
    first, second, replace = new_kernel(), new_kernel(), os.replace

    def let_the_other_save_first(source, target):
        monkeypatch.setattr(os, "replace", replace)
        second(5.5)
        replace(source, target)

    monkeypatch.setattr(os, "replace", let_the_other_save_first)
    assert first(3) == 1.5
    assert second.signatures == [(numba.float64,)]
    assert compilations_of(new_kernel()) == 0


def test_a_cache_that_cannot_be_written_fails_nothing(cache_folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail)
        assert compilations_of(new_kernel()) == 2
    assert not [file for file in cache_folder.rglob("*") if file.is_file()]

    halved = new_kernel()
    shutil.rmtree(cache_folder)
    cache_folder.touch()
    assert compilations_of(halved) == 2


def test_another_numba_does_not_load_this_ones_code(cache_folder, monkeypatch):
    assert compilations_of(new_kernel()) == 2
    with monkeypatch.context() as patch:
        patch.setattr(numba, "__version__", "0.1")
        assert compilations_of(new_kernel()) == 2
    assert compilations_of(new_kernel()) == 0


EXPLORE = """
import sys, tensormill
from tensormill.kernels.anomaly_signatures import SIGNATURES
tensormill.explore(*sys.argv[1:])
print(all(compiled.signatures == [signature] for compiled, signature in SIGNATURES.items()))
"""


def test_what_is_compiled_ahead_is_what_explore_calls(tmp_path):
    # In this process, earlier tests may have called the kernels too.
    log = Path(__file__).parents[2] / "jobs/sample/synthetic-mail.csv"
    line = [sys.executable, "-W", "ignore", "-c", EXPLORE, log, tmp_path / "explored"]
    assert subprocess.check_output(line, text=True).split() == ["True"]


def test_only_a_miss_starts_the_process_that_compiles_ahead_and_it_ends_with_the_block(
    cache_folder, tmp_path, monkeypatch
):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(300)")
    monkeypatch.syspath_prepend(tmp_path)

    def running():
        return [child for child in psutil.Process().children() if "slow" in child.cmdline()]

    with compiling_ahead("slow"):
        new_kernel()(1.0)
        new_kernel()(1)
        assert len(running()) == 1
    assert not running()
    with compiling_ahead("slow"):
        new_kernel()(1.0)
        assert not running()
